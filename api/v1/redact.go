package v1

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// passwordMask stands in place of a password, as it does in net/url.
const passwordMask = "xxxxx"

// RedactURLs returns a text with the password or token of each URL and connection string in it masked.
func RedactURLs(text string) string {
	secrets := findSecrets(text)
	if secrets == nil {
		return text
	}
	var masked strings.Builder
	done := 0
	for _, secret := range secrets {
		masked.WriteString(text[done:secret.start] + passwordMask)
		done = secret.end
	}
	return masked.String() + text[done:]
}

// RedactJSON is RedactURLs for each string in some JSON.
func RedactJSON(text []byte) []byte {
	if !mayHoldSecret(string(text)) {
		return text
	}
	masked := make([]byte, 0, len(text))
	for start, end := nextString(text); start >= 0; start, end = nextString(text) {
		masked = append(masked, text[:start]...)
		masked = append(masked, redactString(text[start:end])...)
		text = text[end:]
	}
	return append(masked, text...)
}

// nextString returns the bounds of the first JSON string in a text, with its quotes. start is -1 if there is none.
func nextString(text []byte) (start, end int) {
	start = bytes.IndexByte(text, '"')
	for end = start + 1; start >= 0 && end < len(text); end++ {
		switch text[end] {
		case '\\':
			end++
		case '"':
			return start, end + 1
		}
	}
	return -1, 0
}

func redactString(quoted []byte) []byte {
	var plain string
	if !mayHoldSecret(string(quoted)) || json.Unmarshal(quoted, &plain) != nil || RedactURLs(plain) == plain {
		return quoted
	}
	masked, _ := json.Marshal(RedactURLs(plain)) // A string always encodes.
	return masked
}

// IsRedacted reports whether a URL in a text has the mask for its password.
func IsRedacted(text string) bool {
	return strings.Contains(text, passwordMask) &&
		slices.ContainsFunc(findSecrets(text), func(s span) bool { return text[s.start:s.end] == passwordMask })
}
