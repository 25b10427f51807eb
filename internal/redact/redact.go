// Package redact masks the passwords of URLs, wherever those stand in a text.
package redact

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// mask stands in place of a password, as it does in net/url.
const mask = "xxxxx"

var (
	// userPassword matches up to the last @ before the path. People also write passwords with a
	// bare /, ? or #, so the second choice takes those, unless what follows the colon is a port.
	userPassword = regexp.MustCompile(`(://[^\s/?#:"\[]*:)(?:[^\s/?#"]+|[0-9]*[^0-9\s/?#@",;'{$][^\s@"]*)@`)
	// queryPassword matches the password of a JDBC or libpq URL.
	queryPassword  = regexp.MustCompile(`(?i)(://[^\s"]*?[?&;](?:(?:ssl)?password|passwd|pwd)=)[^\s&;"]+`)
	maskedPassword = regexp.MustCompile(`(?i)://(?:[^\s/?#:"]*:` + mask + `@|[^\s"]*[?&;](?:(?:ssl)?password|passwd|pwd)=` + mask + `(?:$|[\s&;"]))`)
	jsonString     = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

// URLs returns a text with the password of each URL in it masked.
func URLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	if strings.Contains(text, "@") {
		text = userPassword.ReplaceAllString(text, "${1}"+mask+"@")
	}
	if strings.Contains(text, "=") {
		text = queryPassword.ReplaceAllString(text, "${1}"+mask)
	}
	return text
}

// HasPassword reports whether URLs would mask anything in a text.
func HasPassword(text string) bool { return URLs(text) != text }

// IsMasked reports whether a URL in a text has the mask for its password.
func IsMasked(text string) bool {
	return strings.Contains(text, mask) && maskedPassword.MatchString(text)
}

// WithScheme returns an address that may lack its scheme, such as an image repository, as a URL.
// Other text must not be read so: oidc:alice@example.org is the name of a user.
func WithScheme(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "://" + address
}

// Address is URLs for an address that may lack its scheme.
func Address(address string) string {
	url := WithScheme(address)
	return URLs(url)[len(url)-len(address):]
}

// JSON is URLs for each string in some JSON.
func JSON(text []byte) []byte {
	if !bytes.Contains(text, []byte("://")) {
		return text
	}
	return jsonString.ReplaceAllFunc(text, func(quoted []byte) []byte {
		var plain string
		if !bytes.Contains(quoted, []byte("://")) || json.Unmarshal(quoted, &plain) != nil || !HasPassword(plain) {
			return quoted
		}
		masked, _ := json.Marshal(URLs(plain)) // A string always encodes.
		return masked
	})
}

// Value is URLs for each string in a value that JSON can hold. It never changes its argument:
// if there is anything to mask it returns a copy, which has only what JSON carries.
func Value[T any](value T) T {
	text, _ := json.Marshal(value) // The caller vouches for it.
	masked := JSON(text)
	if bytes.Equal(masked, text) {
		return value
	}
	var copied T
	_ = json.Unmarshal(masked, &copied) // Only the contents of strings differ from what was written.
	return copied
}
