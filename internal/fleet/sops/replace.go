package sops

import (
	"regexp"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// quotedCiphertext matches a value as it is written, with its quotes if it has any.
var quotedCiphertext = regexp.MustCompile(`"ENC\[AES256_GCM,[^\]\s]*\]"|'ENC\[AES256_GCM,[^\]\s]*\]'|ENC\[AES256_GCM,[^\]\s]*\]`)

// structuredFormat is YAML or JSON.
type structuredFormat interface {
	withoutMetadata(text string) string
}

// IsStructured reports whether the file was encrypted as YAML or JSON, and not as binary or dotenv.
func (f *File) IsStructured() bool {
	_, ok := f.format.(structuredFormat)
	return ok
}

// Replace returns a file of YAML or JSON without the metadata, and with a scalar in place of each hidden value.
// All keeps its line. The text is the same each time that the same content is encrypted.
func (f *File) Replace(replace func(Value) *v1.Node) (string, v1.Problems) {
	structured, ok := f.format.(structuredFormat)
	if !ok {
		const message = "SOPS has encrypted this file as binary or dotenv, so it holds no YAML; encrypt it with --input-type yaml --output-type yaml"
		return "", v1.Problems{v1.NewProblem(f.at(1), Field, message)}
	}
	// An edit with sops gives equal items of a list the same ciphertext.
	waiting := map[string][]Value{}
	for _, l := range f.leaves {
		if l.Node != nil {
			waiting[l.written] = append(waiting[l.written], l.Value)
		}
	}
	return quotedCiphertext.ReplaceAllStringFunc(structured.withoutMetadata(string(f.text)), func(written string) string {
		ciphertext := strings.Trim(written, `"'`)
		values := waiting[ciphertext]
		if len(values) == 0 {
			return written
		}
		waiting[ciphertext] = values[1:]
		return string(replace(values[0]).AppendJSON(nil))
	}), nil
}

// Length returns how many bytes a ciphertext hides, which takes no key, or -1 for any other text.
func Length(text string) int {
	c, ok := parseCiphertext(text)
	if !ok {
		return -1
	}
	return len(c.data)
}
