package fleet

import (
	"context"
	"errors"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

func firstAdmin() auth.Caller { return auth.Caller{Name: "admin", Role: auth.Admin} }

func agentName(c *store.Cluster) string { return "agent of " + c.Spec.Name }

func agentOf(c *store.Cluster) auth.Caller {
	return auth.Caller{Name: agentName(c), Role: auth.Agent, Cluster: c.ID}
}

// Authenticate returns the owner of a token, who must have the given role.
func (f *Fleet) Authenticate(ctx context.Context, token string, role auth.Role) (caller auth.Caller, err error) {
	err = f.read(ctx, func(tx *store.Tx) error {
		caller, err = authenticate(tx, token, role)
		return err
	})
	return caller, err
}

func authenticate(tx *store.Tx, token string, role auth.Role) (auth.Caller, error) {
	caller, err := tx.Caller(token)
	switch {
	case token == "":
		return caller, refuse(ErrUnauthenticated, "a token is required; send it as Authorization: Bearer TOKEN")
	case errors.Is(err, store.ErrNotFound):
		return caller, refuse(ErrUnauthenticated, "the server does not know this token, or it has been revoked")
	case err == nil && caller.Role != role:
		return caller, refuse(ErrForbidden, "this needs an %s token, not an %s token", role, caller.Role)
	}
	return caller, err
}

// HasAdmin reports whether the first admin has a token.
func (f *Fleet) HasAdmin(ctx context.Context) (found bool, err error) {
	err = f.read(ctx, func(tx *store.Tx) error {
		found, err = tx.HasToken(firstAdmin())
		return err
	})
	return found, err
}

// SetAdminToken makes a token the first admin's only one.
func (f *Fleet) SetAdminToken(ctx context.Context, token string) error {
	return f.write(ctx, func(c *change) error {
		return errors.Join(c.RevokeTokens(firstAdmin()), c.SaveToken(token, firstAdmin()))
	})
}

// NewAgentToken makes a token that is good for one cluster. Earlier ones stay
// good unless they are revoked, so that an agent can change over without a gap.
func (f *Fleet) NewAgentToken(ctx context.Context, name string, request wire.TokenRequest) (*wire.Token, error) {
	token := &wire.Token{Token: auth.NewToken(auth.Agent), URL: f.URL.String(), CABundle: f.CABundle}
	return token, f.changeCluster(ctx, name, func(c *change, stored *store.Cluster) (err error) {
		if request.RevokeOthers || request.Rebind {
			err = c.RevokeTokens(agentOf(stored))
		}
		if request.Rebind {
			err = errors.Join(err, c.Unbind(stored.ID))
		}
		return errors.Join(err, c.SaveToken(token.Token, agentOf(stored)))
	})
}
