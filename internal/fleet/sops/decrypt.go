package sops

import (
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/pattern"
)

const (
	wasEdited = "the file was edited after SOPS encrypted it; restore it, and make the change with sops edit"
	joined    = "this document was not encrypted together with the first one of its file; give it a file of its own"
)

// Decrypt opens the values and verifies the MAC. No problem quotes what is hidden.
func (f *File) Decrypt(keys *Keys) v1.Problems {
	if f.flaw != nil {
		return f.flaw
	}
	refuse := func(at v1.Position, format string, args ...any) v1.Problems {
		for _, l := range f.leaves {
			l.Node = nil
		}
		return v1.Problems{v1.NewProblem(at, Field, format, args...)}
	}
	metadataAt := f.metadata.Where("mac")
	encrypts, err := ruleOf(f.metadata)
	if err == nil {
		f.dataKey, err = keys.dataKey(f.metadata)
	}
	if err != nil {
		return refuse(metadataAt, "%v", err)
	}

	sum, coversPlain := sha512.New(), f.CoversPlainValues()
	if !coversPlain {
		start := sha256.Sum256([]byte("sops"))
		sum.Write(start[:])
	}
	for _, l := range f.leaves {
		switch {
		case l.isComment || l.written == "":
			// The type is not authenticated, but a value that claims to be a comment is then missing from the MAC.
		case encrypts(l):
			plain, valueType, ok := open(l.written, f.dataKey, contextOf(l.keys))
			l.Node = typed(plain, valueType)
			if !ok || l.Node == nil {
				return refuse(f.at(l.Line), "this value was not encrypted for this place: %s", wasEdited)
			}
			sum.Write([]byte(plain))
		case coversPlain:
			sum.Write([]byte(l.written))
		}
	}

	modified, _ := time.Parse(time.RFC3339, f.metadata.TextOf("lastmodified")) // The MAC does not open with a wrong one.
	stored, _, ok := open(f.metadata.TextOf("mac"), f.dataKey, modified.Format(time.RFC3339))
	if !ok || subtle.ConstantTimeCompare([]byte(stored), fmt.Appendf(nil, "%X", sum.Sum(nil))) != 1 {
		return refuse(metadataAt, "the MAC does not match: %s", wasEdited)
	}
	return nil
}

// ruleOf returns what tells whether a value has to be encrypted.
func ruleOf(metadata *v1.Node) (func(*leaf) bool, error) {
	if metadata.TextOf("encrypted_comment_regex") != "" || metadata.TextOf("unencrypted_comment_regex") != "" {
		// The MAC covers no comment, so a value's form says as much as those.
		return func(l *leaf) bool { return strings.HasPrefix(l.written, hidden.CiphertextPrefix) }, nil
	}
	for _, option := range []string{"encrypted_regex", "unencrypted_regex", "encrypted_suffix", "unencrypted_suffix"} {
		setting := metadata.TextOf(option)
		if setting == "" {
			continue
		}
		if strings.HasSuffix(option, "suffix") {
			setting = regexp.QuoteMeta(setting) + "$"
		}
		matcher, err := pattern.Compile(setting)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", option, err)
		}
		return matching(matcher, strings.HasPrefix(option, "encrypted")), nil
	}
	return func(l *leaf) bool {
		return !slices.ContainsFunc(l.keys, func(key string) bool { return strings.HasSuffix(key, "_unencrypted") })
	}, nil
}

// matching returns the rule that encrypts what is below a key that matches, or all else.
func matching(matcher *pattern.Pattern, encrypts bool) func(*leaf) bool {
	known := map[string]bool{}
	matches := func(key string) bool {
		result, ok := known[key]
		if !ok {
			result, _ = matcher.Match(key) // Past the limit it does not match, and the MAC has the last word.
			known[key] = result
		}
		return result
	}
	return func(l *leaf) bool { return slices.ContainsFunc(l.keys, matches) == encrypts }
}
