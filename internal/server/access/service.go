// Package access knows who is calling, and keeps tokens, sessions, roles and workspaces.
package access

import (
	"context"
	"strings"

	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/batch"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Service is safe for concurrent use.
type Service struct {
	db          *db.DB
	agentTokens *batch.Batcher[string, *token]
}

// New returns the service of a database.
func New(database *db.DB) *Service {
	s := &Service{db: database}
	s.agentTokens = batch.ForReads(s.readAgentTokens)
	return s
}

// write runs a change to tokens, roles or workspaces. Those wait for each other in all workspaces,
// so that a revocation cannot miss a token that is being made.
func (s *Service) write(ctx context.Context, right auth.Right, run func(*db.Tx) error) error {
	return s.db.Write(ctx, right, func(tx *db.Tx) error {
		if err := tx.LockAccess(); err != nil {
			return err
		}
		return run(tx)
	})
}

// userName is how the names of users are compared: providers do not agree on the case of an e-mail address.
func userName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
