// Package redact masks the passwords of URLs and connection strings, wherever those stand in a text.
package redact

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// mask stands in place of a password, as it does in net/url.
const mask = "xxxxx"

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// URLs returns a text with the password or token of each URL and connection string in it masked.
func URLs(text string) string {
	secrets := find(text)
	if secrets == nil {
		return text
	}
	var masked strings.Builder
	done := 0
	for _, secret := range secrets {
		masked.WriteString(text[done:secret.start] + mask)
		done = secret.end
	}
	return masked.String() + text[done:]
}

// HasPassword reports whether URLs would mask anything in a text.
func HasPassword(text string) bool { return URLs(text) != text }

// IsMasked reports whether a URL in a text has the mask for its password.
func IsMasked(text string) bool {
	return strings.Contains(text, mask) && slices.ContainsFunc(find(text), func(s span) bool { return text[s.start:s.end] == mask })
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
	if !mayHold(string(text)) {
		return text
	}
	return jsonString.ReplaceAllFunc(text, func(quoted []byte) []byte {
		var plain string
		if !mayHold(string(quoted)) || json.Unmarshal(quoted, &plain) != nil || !HasPassword(plain) {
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
