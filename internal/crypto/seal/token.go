package seal

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const tokenPrefix = "slipway_"

// NewToken returns a token with 130 random bits. Its prefix lets secret scanners find it.
func NewToken(kind string) string { return tokenPrefix + kind + "_" + strings.ToLower(rand.Text()) }

// TokenKind returns the kind that NewToken was given. It returns "" for a token that a person has chosen, which may be
// guessable.
func TokenKind(token string) string {
	const randomLetters = 26
	rest, ours := strings.CutPrefix(token, tokenPrefix)
	kind, random, _ := strings.Cut(rest, "_")
	if ours && len(random) == randomLetters {
		return kind
	}
	return ""
}

// TokenHash returns what is stored of a token. Tokens are random, so a fast hash is enough.
func TokenHash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}
