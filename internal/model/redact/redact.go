// Package redact masks the passwords of URLs and connection strings, wherever those stand in a text.
package redact

import (
	"bytes"
	"encoding/json"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// HasPassword reports whether URLs would mask anything in a text.
func HasPassword(text string) bool { return v1.RedactURLs(text) != text }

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
	return v1.RedactURLs(url)[len(url)-len(address):]
}

// Value is URLs for each string in a value that JSON can hold. It never changes its argument:
// if there is anything to mask it returns a copy, which has only what JSON carries.
func Value[T any](value T) T {
	text, _ := json.Marshal(value) // The caller vouches for it.
	masked := v1.RedactJSON(text)
	if bytes.Equal(masked, text) {
		return value
	}
	var copied T
	_ = json.Unmarshal(masked, &copied) // Only the contents of strings differ from what was written.
	return copied
}
