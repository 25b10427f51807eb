package chart

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha3"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"text/template"

	"github.com/google/uuid"

	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// Entropy is what one cluster has in place of randomness and a clock.
type Entropy struct {
	// Seed is a secret from which random text is derived. If it is a Placeholder, that text says so.
	Seed        string
	Placeholder bool
	// Kept holds the results that no seed can give, such as RSA keys, by digest. A render adds to it what Make makes.
	// Without Make, placeholders stand in for those that it lacks.
	Kept map[string]string
	Make func(Call) (string, error)
	// Draws are those of the cluster's last render, and Rotate names the ones to make anew. Both need Make.
	Draws  []Draw
	Rotate []string

	assigned assignment
	// shifted has every random result differ from the real one, and shift only some.
	shifted bool
	shift   map[position]bool
}

// drawing are the functions whose results come from a cluster's Entropy.
var drawing = strings.Fields(`randAlphaNum randAlpha randNumeric randAscii randBytes randInt shuffle uuidv4 now bcrypt htpasswd encryptAES
	genPrivateKey genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey`)

// draw names a call by its file, by what its result is for and by its function, and only then by its turn.
// So neither other lines nor other calls that a new version of the chart adds above it change its result.
//
// Stored clusters depend on these names, and on how text is derived from them: changing either changes their passwords.
func (r *run) draw(function string, args ...any) []byte {
	place := fmt.Sprintf("%q %q %q %q", r.in.Namespace, strings.TrimPrefix(r.file, r.chart.Name), r.site, function)
	c := r.nextCall(place, function)
	digest := r.digest(fmt.Sprintf("%s %d %q%s", place, c.Turn, fmt.Sprintln(args...), c.Salt))
	c.Kept, r.shifted = keptKey(digest), r.in.Entropy.shifted || r.in.Entropy.shift[c.position]
	if !r.trial && len(r.calls) <= mostDraws {
		r.calls = append(r.calls, c)
	}
	return digest
}

func (r *run) digest(name string) []byte {
	mac := hmac.New(sha256.New, []byte(r.in.Entropy.Seed))
	mac.Write([]byte(name))
	return mac.Sum(nil)
}

// numbers returns a call's endless series, each below a bound.
func (r *run) numbers(function string, args ...any) func(below uint64) uint64 {
	stream := sha3.NewSHAKE256()
	_, _ = stream.Write(r.draw(function, args...)) // A hash does not fail.
	return func(below uint64) uint64 {
		var next [8]byte
		_, _ = stream.Read(next[:])
		n := binary.BigEndian.Uint64(next[:]) % below
		if r.shifted {
			n = (n + 1) % below
		}
		return n
	}
}

const (
	digits      = "0123456789"
	letters     = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	placeholder = "PLACEHOLDER"
)

func (r *run) randomText(function, alphabet string, length int) (string, error) {
	if err := r.check(r.meter.Spend(min(max(length, 0), engine.MaxWork) + 50)); err != nil {
		return "", err
	}
	next, text := r.numbers(function, length), make([]byte, max(length, 0))
	for i := range text {
		text[i] = alphabet[next(uint64(len(alphabet)))]
	}
	if r.in.Entropy.Placeholder && alphabet != digits {
		const distinct = 5 // These tell one placeholder from another.
		copy(text[:max(0, length-distinct)], placeholder)
	}
	return string(text), nil
}

func (r *run) randomFunctions() template.FuncMap {
	between := func(first, last int) string {
		var alphabet []byte
		for c := first; c <= last; c++ {
			alphabet = append(alphabet, byte(c))
		}
		return string(alphabet)
	}
	return template.FuncMap{
		"randAlphaNum": func(length int) (string, error) { return r.randomText("randAlphaNum", letters+digits, length) },
		"randAlpha":    func(length int) (string, error) { return r.randomText("randAlpha", letters, length) },
		"randNumeric":  func(length int) (string, error) { return r.randomText("randNumeric", digits, length) },
		"randAscii":    func(length int) (string, error) { return r.randomText("randAscii", between(' ', '~'), length) },
		"randBytes": func(length int) (string, error) {
			text, err := r.randomText("randBytes", between(0, 255), length)
			return base64.StdEncoding.EncodeToString([]byte(text)), err
		},
		"uuidv4": func() (string, error) {
			text, err := r.randomText("uuidv4", between(0, 255), len(uuid.UUID{}))
			if err != nil {
				return "", err
			}
			id, err := uuid.NewRandomFromReader(strings.NewReader(text))
			if r.in.Entropy.Placeholder {
				clear(id[:10])
			}
			return id.String(), err
		},
		"randInt": func(least, bound int) (int, error) {
			if bound <= least {
				return 0, errors.New("the second number must be above the first")
			}
			return least + int(r.numbers("randInt", least, bound)(uint64(bound-least))), r.check(r.meter.Spend(50))
		},
		"shuffle": func(text string) (string, error) {
			if err := r.check(r.meter.Spend(len(text) + 50)); err != nil {
				return "", err
			}
			next, runes := r.numbers("shuffle"), []rune(text)
			for i := len(runes) - 1; i > 0; i-- {
				j := next(uint64(i + 1))
				runes[i], runes[j] = runes[j], runes[i]
			}
			return string(runes), nil
		},
	}
}
