// Package vaultref reads references to secrets in Vault or OpenBao, and holds them against the paths that are allowed.
package vaultref

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// MaxLength is the limit, in bytes, on a reference and on an allowed path.
const MaxLength = 512

// Reference names one key of a secret.
type Reference struct {
	// Path is as Vault's HTTP API has it after /v1/, so with data/ for KV version 2.
	Path, Key string
}

// String returns it as it is written.
func (r Reference) String() string { return r.Path + "#" + r.Key }

// Parse reads PATH#KEY. A reference has only one spelling, so texts can be compared.
// Its errors do not repeat the text, which may be a password in the wrong place.
func Parse(text string) (Reference, error) {
	if len(text) > MaxLength {
		return Reference{}, fmt.Errorf("it exceeds the limit of %d bytes", MaxLength)
	}
	path, key, _ := strings.Cut(text, "#")
	if key == "" || !strings.Contains(path, "/") {
		return Reference{}, errors.New("write MOUNT/PATH#KEY, as in secret/data/shop#token")
	}
	if err := CheckPath(path); err != nil {
		return Reference{}, err
	}
	isOdd := func(r rune) bool { return r == '#' || !unicode.IsPrint(r) }
	if !utf8.ValidString(key) || strings.ContainsFunc(key, isOdd) || strings.TrimSpace(key) != key {
		return Reference{}, errors.New("the key may have no #, no control character and no space at either end")
	}
	return Reference{Path: path, Key: key}, nil
}

// CheckPath refuses a path that a client, a proxy or Vault might read as another one.
func CheckPath(path string) error {
	if len(path) > MaxLength {
		return fmt.Errorf("it exceeds the limit of %d bytes", MaxLength)
	}
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" {
			return errors.New("the path may not be empty, start or end with /, or have //")
		}
		if strings.Trim(segment, ".") == "" {
			return errors.New("the path may not have . or .. as a segment")
		}
		for _, r := range segment {
			if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.@=:", r) {
				return fmt.Errorf("the path may have only letters, digits and - _ . @ = : between slashes, not %s", problem.Quote(string(r)))
			}
		}
	}
	return nil
}

// Allows reports whether a path is one of some allowed ones, or lies below one.
func Allows(allowed []string, path string) bool {
	return slices.ContainsFunc(allowed, func(prefix string) bool { return path == prefix || strings.HasPrefix(path, prefix+"/") })
}
