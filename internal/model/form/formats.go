package form

import (
	"net/mail"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// format is what a string's format means.
type format struct {
	// wants describes a good value.
	wants string
	// canonical returns the one spelling of all that mean the same, so that a
	// unique value cannot be taken twice by typing it differently.
	canonical func(string) (string, bool)
	// openAPI or pattern has the API server check it, no more strictly.
	openAPI, pattern string
}

// emoji matches pictographs, flags and keycaps, with their modifiers and joiners.
const emoji = `^(?:[0-9#*]\x{FE0F}?\x{20E3}|` +
	`[\x{A9}\x{AE}\x{203C}\x{2049}\x{2122}\x{2139}\x{2194}-\x{21AA}\x{231A}-\x{23FF}\x{24C2}\x{25AA}-\x{27BF}` +
	`\x{2934}\x{2935}\x{2B05}-\x{2B55}\x{3030}\x{303D}\x{3297}\x{3299}\x{1F000}-\x{1FAFF}]` +
	`[\x{200D}\x{FE0F}\x{E0020}-\x{E007F}]*)+$`

var formats = map[string]format{
	"date-time": {wants: "a date and time such as 2026-03-01T10:00:00Z", openAPI: "date-time", canonical: func(text string) (string, bool) {
		t, err := time.Parse(time.RFC3339, text)
		return t.UTC().Format(time.RFC3339Nano), err == nil
	}},
	"url": {wants: "a URL such as https://example.org/path", pattern: `^[A-Za-z][A-Za-z0-9+.-]*://[^ ]+$`, canonical: func(text string) (string, bool) {
		u, err := url.Parse(text)
		return text, err == nil && u.Scheme != "" && u.Hostname() != "" && !strings.Contains(text, " ")
	}},
	"email": {wants: "an email address such as ops@example.org", openAPI: "email", canonical: func(text string) (string, bool) {
		address, err := mail.ParseAddress(text)
		_, domain, _ := strings.Cut(text, "@")
		return strings.ToLower(text), err == nil && address.Address == text && strings.Contains(domain, ".")
	}},
	"uuid":  matching("a UUID such as 6f1c2a34-9b0e-4d55-8a77-0123456789ab", `(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`),
	"cuid":  matching("a CUID: c, then at least 8 lower-case letters and digits", `^c[0-9a-z]{8,}$`),
	"cuid2": matching("a CUID2: 2 to 32 lower-case letters and digits", `^[0-9a-z]{2,32}$`),
	"ulid":  matching("a ULID of 26 characters", `^[0-7][0-9A-HJKMNP-TV-Za-hjkmnp-tv-z]{25}$`),
	"emoji": matching("an emoji", emoji),
	"ipv4": {wants: "an IPv4 address such as 192.0.2.10", openAPI: "ipv4", canonical: func(text string) (string, bool) {
		address, err := netip.ParseAddr(text)
		return text, err == nil && address.Is4()
	}},
	"ipv6": {wants: "an IPv6 address such as 2001:db8::10", openAPI: "ipv6", canonical: func(text string) (string, bool) {
		address, err := netip.ParseAddr(text)
		return address.String(), err == nil && address.Is6() && address.Zone() == ""
	}},
	"cidr": {wants: "an address range such as 10.4.0.0/16", openAPI: "cidr", canonical: func(text string) (string, bool) {
		prefix, err := netip.ParsePrefix(text)
		return prefix.Masked().String(), err == nil
	}},
	"hostname": {wants: "a host name such as shop.example.org", pattern: hostname, canonical: func(text string) (string, bool) {
		name := strings.ToLower(strings.TrimSuffix(text, "."))
		valid := len(name) <= validation.DNS1123SubdomainMaxLength && !strings.ContainsFunc(text, func(r rune) bool { return r > '~' })
		for label := range strings.SplitSeq(name, ".") {
			valid = valid && len(validation.IsDNS1123Label(label)) == 0
		}
		return name, valid
	}},
}

// hostname stands in for Kubernetes' format of that name, which is stricter than the form.
const hostname = `^[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?(\.[A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?)*\.?$`

func matching(wants, pattern string) format {
	expression := regexp.MustCompile(pattern)
	return format{
		wants:     wants,
		pattern:   pattern,
		canonical: func(text string) (string, bool) { return strings.ToLower(text), expression.MatchString(text) },
	}
}

// Canonical returns the spelling under which a valid value is compared with others for unique.
func Canonical(f *v1.FormField, text string) string {
	format, ok := formats[f.Format]
	if ok {
		text, _ = format.canonical(text)
	}
	return text
}

// IsHostname reports whether text has the format hostname.
func IsHostname(text string) bool {
	_, valid := formats["hostname"].canonical(text)
	return valid
}
