package chart

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha3"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"strings"
	"text/template"

	"github.com/google/uuid"

	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// generator provides the functions that need randomness or the clock, and answers them from the cluster's Entropy.
type generator struct{ *run }

// Entropy is a cluster's repeatable replacement for randomness and the clock.
type Entropy struct {
	// Seed is the secret that random text is derived from. If Placeholder is set, that text says that it is a
	// placeholder.
	Seed        string
	Placeholder bool
	// Kept holds the results that no seed can give, such as RSA keys, by digest. A render adds to it what Make makes.
	// Without Make, the missing ones are placeholders.
	Kept map[string]string
	Make func(Call) (string, error)
	// Made collects what Make has made, so that a render which is repeated need not make it again. It may be nil.
	Made map[string]string
	// Draws are those of the cluster's last render, and Rotate names the ones to regenerate. Both need Make.
	Draws  []Draw
	Rotate []string
	// Reseeded tells that the Seed replaces another, to rotate all results.
	Reseeded bool

	assigned assignment
	// shifted makes every random result differ from the real one, and shift only those of some calls.
	shifted bool
	shift   map[position]bool
}

// drawing are the functions whose results come from a cluster's Entropy.
var drawing = strings.Fields(`randAlphaNum randAlpha randNumeric randAscii randBytes randInt shuffle uuidv4 now bcrypt htpasswd encryptAES
	genPrivateKey genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey`)

// draw returns the digest that a call's result is derived from. It identifies the call by its file, by what its result
// is for, by its function, and only then by its sequence number. So lines and calls that a new version of the chart
// adds above it do not change its result.
//
// Stored clusters depend on these names, and on how text is derived from them: changing either changes their passwords.
func (g generator) draw(function string, args ...any) []byte {
	place := fmt.Sprintf("%q %q %q %q", g.in.Namespace, strings.TrimPrefix(g.file, g.chart.Name), g.site, function)
	c := g.nextCall(place, function)
	g.effects.varies = true
	digest := g.digest(fmt.Sprintf("%s %d %q%s", place, c.Turn, fmt.Sprintln(args...), c.Salt))
	c.Kept = keptKey(digest)
	g.shifted = g.in.Entropy.shifted || g.in.Entropy.shift[c.position]
	if !g.trial && len(g.calls) <= maxDraws {
		g.calls = append(g.calls, c)
	}
	return digest
}

func (r *run) digest(name string) []byte {
	mac := hmac.New(sha256.New, []byte(r.in.Entropy.Seed))
	mac.Write([]byte(name))
	return mac.Sum(nil)
}

// numbers returns a generator of a call's pseudo-random numbers.
func (g generator) numbers(function string, args ...any) func(below uint64) uint64 {
	stream := sha3.NewSHAKE256()
	_, _ = stream.Write(g.draw(function, args...)) // A hash does not fail.
	return func(below uint64) uint64 {
		var next [8]byte
		_, _ = stream.Read(next[:])
		n := binary.BigEndian.Uint64(next[:]) % below
		if g.shifted {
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

func (g generator) randomText(function, alphabet string, length int) (string, error) {
	if err := g.check(g.meter.Spend(min(max(length, 0), engine.MaxWork) + 50)); err != nil {
		return "", err
	}
	next := g.numbers(function, length)
	text := make([]byte, max(length, 0))
	for i := range text {
		text[i] = alphabet[next(uint64(len(alphabet)))]
	}
	if g.in.Entropy.Placeholder && alphabet != digits {
		const distinct = 5 // The last characters distinguish the placeholders.
		copy(text[:max(0, length-distinct)], placeholder)
	}
	return string(text), nil
}

func (g generator) randomFunctions() template.FuncMap {
	between := func(first, last int) string {
		var alphabet []byte
		for c := first; c <= last; c++ {
			alphabet = append(alphabet, byte(c))
		}
		return string(alphabet)
	}
	return template.FuncMap{
		"randAlphaNum": func(length int) (string, error) {
			return g.randomText("randAlphaNum", letters+digits, length)
		},
		"randAlpha":   func(length int) (string, error) { return g.randomText("randAlpha", letters, length) },
		"randNumeric": func(length int) (string, error) { return g.randomText("randNumeric", digits, length) },
		"randAscii": func(length int) (string, error) {
			return g.randomText("randAscii", between(' ', '~'), length)
		},
		"randBytes": func(length int) (string, error) {
			text, err := g.randomText("randBytes", between(0, 255), length)
			if err != nil {
				return "", err
			}
			return base64.StdEncoding.EncodeToString([]byte(text)), nil
		},
		"uuidv4": func() (string, error) {
			text, err := g.randomText("uuidv4", between(0, 255), len(uuid.UUID{}))
			if err != nil {
				return "", err
			}
			id, err := uuid.NewRandomFromReader(strings.NewReader(text))
			if err != nil {
				return "", err
			}
			if g.in.Entropy.Placeholder {
				clear(id[:10])
			}
			return id.String(), nil
		},
		"randInt": func(least, bound int) (int, error) {
			if bound <= least {
				return 0, errors.New("the second number must be above the first")
			}
			if err := g.check(g.meter.Spend(50)); err != nil {
				return 0, err
			}
			next := g.numbers("randInt", least, bound)
			return least + int(next(uint64(bound-least))), nil
		},
		"shuffle": func(text string) (string, error) {
			if err := g.check(g.meter.Spend(len(text) + 50)); err != nil {
				return "", err
			}
			next := g.numbers("shuffle")
			runes := []rune(text)
			for i := len(runes) - 1; i > 0; i-- {
				j := next(uint64(i + 1))
				runes[i], runes[j] = runes[j], runes[i]
			}
			return string(runes), nil
		},
	}
}

// nextCall returns the next call at a place, with the draw that is assigned to it, or else a new sequence number.
func (g generator) nextCall(place, function string) call {
	id := shortDigest(place)
	c := call{position: position{id, g.draws[id]}, ordinal: g.drawsInItem[id]}
	g.draws[id]++
	g.drawsInItem[id]++
	if last := len(g.sources) - 1; last >= 0 {
		g.sources[last].index++
		c.source = g.sources[last]
	}
	assigned := g.in.Entropy.assigned[id]
	if c.index < len(assigned) {
		c.Draw = assigned[c.index]
	} else {
		if g.lastTurns[id] == 0 {
			g.lastTurns[id] = lastTurn(assigned)
		}
		g.lastTurns[id]++
		c.Turn = g.lastTurns[id]
	}
	c.Place = id
	c.Function = function
	c.InRange = c.InRange || g.ranges > 0
	c.Unused = false
	file := strings.TrimSuffix(strings.TrimPrefix(g.file, g.chart.Name), path.Ext(g.file))
	file = strings.ReplaceAll(strings.ReplaceAll(file, "/templates/", "/"), "/charts/", "/")
	c.label = strings.TrimPrefix(file, "/") + "/" + cmp.Or(strings.TrimPrefix(g.site, "$"), function)
	return c
}
