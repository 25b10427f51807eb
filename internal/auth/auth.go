// Package auth says who is calling. Tokens are stored only as hashes.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Role is what a token is for.
type Role string

// An admin may use all of the API, and an agent only the agent's, for its one cluster.
const (
	Admin Role = "admin"
	Agent Role = "agent"
)

// Caller is the owner of a token.
type Caller struct {
	Name string `db:"name"`
	Role Role   `db:"role"`
	// Cluster is the UUID of an agent's cluster.
	Cluster string `db:"cluster_id"`
}

// NewToken returns a token with 130 random bits. Its prefix lets secret scanners find it.
func NewToken(role Role) string {
	return "slipway_" + string(role) + "_" + strings.ToLower(rand.Text())
}

// Hash returns what is stored of a token. Tokens are random, so a fast hash is enough.
func Hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}
