package pattern_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/pattern"
)

func TestMatchesAgreeWithPackageRegexp(t *testing.T) {
	t.Parallel()
	parts := []string{"", "a", "^", "$", ".", "(?s:.)", `\b`, `\B`, "(?m:^)", "(?m:$)", "(?i:k)", "[^a]", "(a|b*)*", "a{2,3}", "é?", "|", `\pL+?`, `[^\x00-\x{10FFFF}]`}
	texts := []string{"", "a", "aa", "aaab", "b a", "\n", "a\nb", "é", "K", "\u212a", "\xff", "ba\n"}
	for _, first := range parts {
		for _, second := range parts {
			for _, third := range parts {
				source := first + second + third
				p, err := pattern.Compile(source)
				if err != nil {
					t.Fatal(err)
				}
				reference := regexp.MustCompile(source)
				for _, text := range texts {
					if got, err := p.Match(text); err != nil || got != reference.MatchString(text) {
						t.Fatalf("%s on %q: got %v, %v", source, text, got, err)
					}
				}
			}
		}
	}
}

func TestOnlyCostlyMatchesMeetTheLimit(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]error{`[a-z]{1,1000}[0-9]`: pattern.ErrTooCostly, `^[a-z]{1,1000}[0-9]`: nil, `^([a-z]{4})*$`: nil} {
		p, err := pattern.Compile(source)
		if err == nil {
			_, err = p.Match(strings.Repeat("a", 100_000))
		}
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", source, err, want)
		}
	}
	if _, err := pattern.Compile(strings.Repeat("a{1000}", 200)); !errors.Is(err, pattern.ErrTooLarge) {
		t.Errorf("got %v for a large expression", err)
	}
}
