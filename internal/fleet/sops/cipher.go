package sops

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// ciphertext is one value in AES-GCM, with the type that it had.
type ciphertext struct {
	data, iv, tag []byte
	valueType     string
}

var ciphertextSyntax = regexp.MustCompile(`^ENC\[AES256_GCM,data:([^,]*),iv:([^,]+),tag:([^,]+),type:(\w+)\]$`)

func parseCiphertext(text string) (c ciphertext, ok bool) {
	match := ciphertextSyntax.FindStringSubmatch(text)
	if match == nil {
		return c, false
	}
	for i, part := range []*[]byte{&c.data, &c.iv, &c.tag} {
		var err error
		if *part, err = base64.StdEncoding.DecodeString(match[i+1]); err != nil {
			return c, false
		}
	}
	c.valueType = match[4]
	return c, true
}

// open decrypts a text that was encrypted for a context, and returns its type too.
func open(text string, dataKey []byte, context string) (plain, valueType string, ok bool) {
	c, ok := parseCiphertext(text)
	block, err := aes.NewCipher(dataKey)
	if !ok || err != nil {
		return "", "", false
	}
	gcm, err := cipher.NewGCMWithNonceSize(block, len(c.iv))
	if err != nil {
		return "", "", false
	}
	opened, err := gcm.Open(nil, c.iv, slices.Concat(c.data, c.tag), []byte(context))
	return string(opened), c.valueType, err == nil
}

// contextOf binds a value to its keys, so that it cannot be moved to others.
func contextOf(keys []string) string { return strings.Join(keys, ":") + ":" }

// typed returns a decrypted value as a scalar, or nil if it is not of its type.
func typed(plain, valueType string) *v1.Node {
	switch valueType {
	case "str", "bytes", "time":
		return tree.Text(plain)
	case "bool":
		if truth, err := strconv.ParseBool(plain); err == nil {
			return &v1.Node{Kind: v1.BoolNode, Text: strconv.FormatBool(truth)}
		}
	case "int", "float":
		var number v1.Node
		if number.UnmarshalJSON([]byte(plain)) == nil && number.Kind == v1.NumberNode {
			return &number
		}
		if _, err := strconv.ParseFloat(plain, 64); err == nil { // JSON has no infinity.
			return tree.Text(plain)
		}
	}
	return nil
}

// spell returns a scalar that is not encrypted as it goes into the MAC.
func spell(value any) string {
	switch value := value.(type) {
	case bool:
		if value {
			return "True"
		}
		return "False"
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case time.Time:
		return value.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}

// text returns a leaf's value, whether or not it was encrypted.
func (l *leaf) text() string {
	if l.Node != nil {
		return l.Node.Text
	}
	return l.written
}

// decryptComments takes lines that start with #. The MAC covers no comment, so one that does not open stays as it is.
func (f *File) decryptComments(comments string, keys []string) string {
	lines := strings.Split(comments, "\n")
	for i, line := range lines {
		// Depending on the indentation, a parser gives a comment to an inner map, or to the outer one.
		for depth := len(keys); depth >= 0 && line != ""; depth-- {
			if plain, _, ok := open(line[1:], f.dataKey, contextOf(keys[:depth])); ok {
				lines[i] = "#" + plain
				break
			}
		}
	}
	return strings.Join(lines, "\n")
}
