package validate

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// rule is one of Kubernetes' checks of a name. It returns the violations.
//
// Kubernetes uses regular expressions, which cost more than all other checks of an object. So each rule here accepts
// the names that are plainly valid, and asks Kubernetes about the rest.
type rule func(name string) []string

func dnsLabel(name string) []string {
	if isPlain(name, '-') {
		return nil
	}
	return validation.IsDNS1123Label(name)
}

func dnsSubdomain(name string) []string {
	if isPlain(name, '.') {
		return nil
	}
	return validation.IsDNS1123Subdomain(name)
}

func qualifiedName(name string) []string {
	first, second, prefixed := strings.Cut(name, "/")
	if isPlain(first, '.') && (!prefixed || isPlain(second, '.')) {
		return nil
	}
	return validation.IsQualifiedName(name)
}

func labelValue(value string) []string {
	if isPlain(value, '.') {
		return nil
	}
	return validation.IsValidLabelValue(value)
}

func configMapKey(key string) []string {
	if isPlain(key, '.') {
		return nil
	}
	return validation.IsConfigMapKey(key)
}

func portName(name string) []string {
	const maxLength = 15
	if len(name) <= maxLength && isPlain(name, '-') && name[0] >= 'a' {
		return nil
	}
	return validation.IsValidPortName(name)
}

// isPlain reports whether a name is at most as long as a DNS label, and consists of words of lowercase letters and
// digits, with one hyphen or one separator between them.
func isPlain(name string, separator byte) bool {
	if len(name) > validation.DNS1123LabelMaxLength {
		return false
	}
	inWord := false
	for _, c := range []byte(name) {
		switch {
		case 'a' <= c && c <= 'z' || '0' <= c && c <= '9':
			inWord = true
		case inWord && (c == '-' || c == separator):
			inWord = false
		default:
			return false
		}
	}
	return inWord
}
