package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

const (
	firstAdmin = store.FirstAdmin
	// tokenLife is a token's unless another is asked for. sessionLife bounds how long a user keeps a group that the provider has taken away.
	tokenLife, sessionLife = 90 * 24 * time.Hour, 12 * time.Hour
)

// HasAdmin reports whether anyone has a token that manages the installation.
func (f *Fleet) HasAdmin(ctx context.Context) (bool, error) {
	tokens, err := query(ctx, f, auth.Govern, func(tx *store.Tx) ([]*store.Token, error) { return tx.Tokens(auth.Everywhere) })
	if err != nil || slices.ContainsFunc(tokens, func(t *store.Token) bool { return !t.PlanOnly && slices.Contains(t.Roles, v1.RoleAdmin) }) {
		return err == nil, err
	}
	bindings, err := f.Bindings(ctx, true)
	return slices.Contains(rolesIn(bindings, auth.Everywhere), v1.RoleAdmin), err
}

// ErrTokenUsed tells that a value cannot become the first admin's token.
var ErrTokenUsed = errors.New("its value has been revoked or replaced, or is another token's")

// SetAdminToken makes a token the first admin's only one. For ErrTokenUsed it changes nothing.
func (f *Fleet) SetAdminToken(ctx context.Context, secret string) error {
	hash := seal.TokenHash(secret)
	return f.write(ctx, auth.Govern, func(c *change) error {
		live, err := c.Token(hash)
		if err == nil && live.Name == firstAdmin && !live.Session && live.Parent == "" {
			return nil // Every replica does this at each start.
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf("read the admin token: %w", err)
		}
		known, err := c.KnowsToken(hash)
		if err != nil {
			return fmt.Errorf("look for a token that has ended: %w", err)
		}
		if known {
			return ErrTokenUsed
		}
		if _, err := c.RevokeNamed(auth.Everywhere, firstAdmin); err != nil {
			return fmt.Errorf("revoke the earlier admin token: %w", err)
		}
		if err := c.SaveToken(secret, store.Token{Name: firstAdmin, Roles: []v1.Role{v1.RoleAdmin}}); err != nil {
			return fmt.Errorf("store the admin token: %w", err)
		}
		return c.auditIn(auth.Everywhere, "create", "token", firstAdmin)
	})
}

// managed returns the workspace whose members and tokens are meant, and the right that managing those takes.
func (f *Fleet) managed(global bool) (string, auth.Right) {
	if global {
		return auth.Everywhere, auth.Govern
	}
	return f.by.Workspace, auth.Manage
}

func checkRoles(roles ...v1.Role) error {
	var known []string
	for _, role := range v1.Roles() {
		known = append(known, string(role))
	}
	for _, role := range roles {
		if !slices.Contains(known, string(role)) {
			return refuse(ErrInvalid, "no role %s%s", problem.Quote(string(role)), problem.Suggest(string(role), known))
		}
	}
	if len(roles) == 0 {
		return refuse(ErrInvalid, "give a role: %s", strings.Join(known, ", "))
	}
	return nil
}

// Tokens returns the live tokens of the workspace, or those and the sessions that are good everywhere.
func (f *Fleet) Tokens(ctx context.Context, global bool) ([]v1.AccessToken, error) {
	workspace, right := f.managed(global)
	return query(ctx, f, right, func(tx *store.Tx) ([]v1.AccessToken, error) {
		tokens, err := tx.Tokens(workspace)
		if err != nil {
			return nil, fmt.Errorf("list the tokens: %w", err)
		}
		shown := make([]v1.AccessToken, len(tokens))
		for i, token := range tokens {
			shown[i] = showToken(*token)
			if token.Session {
				continue
			}
			creation, err := tx.TokenCreation(workspace, token.Name, store.LogEnd)
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				return nil, fmt.Errorf("find who made the token %s: %w", token.Name, err)
			}
			shown[i].CreatedBy = creation.Actor
		}
		return shown, nil
	})
}

func showToken(t store.Token) v1.AccessToken {
	return v1.AccessToken{Name: t.Name, Workspace: t.Workspace, Roles: t.Roles, PlanOnly: t.PlanOnly, Session: t.Session, CreatedAt: t.CreatedAt, ExpiresAt: t.ExpiresAt}
}

// NewToken makes a token that has some roles in the workspace, or everywhere.
func (f *Fleet) NewToken(ctx context.Context, global bool, request v1.AccessToken) (*v1.AccessToken, error) {
	workspace, right := f.managed(global)
	now, secret := f.Now().UTC().Truncate(time.Second), seal.NewToken("token")
	token := store.Token{
		Name: request.Name, Workspace: workspace, Roles: request.Roles, PlanOnly: request.PlanOnly,
		CreatedAt: now, ExpiresAt: cmp.Or(request.ExpiresAt, now.Add(tokenLife)),
	}
	shown := showToken(token)
	err := f.write(ctx, right, func(c *change) error {
		if err := c.checkLive(); err != nil {
			return err
		}
		others, err := c.Tokens(workspace)
		switch {
		case err != nil:
			return err
		case len(validation.IsDNS1123Label(token.Name)) > 0 || token.Name == firstAdmin:
			return refuse(ErrInvalid, "a token's name is at most 63 lower-case letters, digits and -, and is not %s", firstAdmin)
		case !token.ExpiresAt.After(now):
			return refuse(ErrInvalid, "the token would have expired already")
		case slices.ContainsFunc(others, func(other *store.Token) bool { return other.Name == token.Name }):
			return refuse(ErrConflict, "there is a token %s; revoke it first, or choose another name", token.Name)
		}
		return cmp.Or(checkRoles(token.Roles...), errors.Join(c.SaveToken(secret, token),
			c.auditIn(workspace, "create", "token", token.Name, changed("roles", nil, token.Roles), changed("planOnly", nil, token.PlanOnly), changed("expiresAt", nil, token.ExpiresAt))))
	})
	shown.Token = secret
	return &shown, err
}

// checkLive refuses a caller whose token has ended since the request began. Otherwise a slow request could
// make a token that the revocation has not named.
func (c *change) checkLive() error {
	if c.by.Token == "" {
		return nil
	}
	_, err := c.Token(c.by.Token)
	if errors.Is(err, store.ErrNotFound) {
		return unknownToken()
	}
	return err
}

// SignIn starts a session for a user whom the sign-in provider has vouched for.
func (f *Fleet) SignIn(ctx context.Context, name string, groups []string, address string) (*v1.AccessToken, error) {
	secret, token := seal.NewToken("session"), store.Token{Name: userName(name), Session: true, Groups: groups, ExpiresAt: f.Now().Add(sessionLife)}
	shown := showToken(token)
	shown.Token = secret
	return &shown, f.write(ctx, auth.Govern, func(c *change) error {
		c.by.Name, c.by.Address = token.Name, address
		return errors.Join(c.SaveToken(secret, token), c.auditIn(auth.Everywhere, "sign in", "user", token.Name, changed("groups", nil, groups)))
	})
}

// SignOut ends the caller's session, and those that its links began. A token that is no session stays good, since others may be using it.
func (f *Fleet) SignOut(ctx context.Context) error {
	return f.write(ctx, auth.SignedIn, func(c *change) error {
		token, err := c.Token(c.by.Token)
		if err != nil || !token.Session && token.Parent == "" {
			return err
		}
		return errors.Join(c.Tx.RevokeToken(c.by.Token), c.auditIn(token.Workspace, "sign out", holderKind(token), c.by.Name))
	})
}

func agentName(c *store.Cluster) string { return "agent of " + c.Spec.Name }

// NewAgentToken makes a token that is good for one cluster. Earlier ones stay
// good unless they are revoked, so that an agent can change over without a gap.
func (f *Fleet) NewAgentToken(ctx context.Context, name string, request v1.AgentTokenRequest) (*v1.AgentToken, error) {
	token := &v1.AgentToken{Token: seal.NewToken(agentKind), URL: f.URL.String(), CABundle: f.caBundle(), AgentImage: f.AgentImage}
	return token, f.changeCluster(ctx, auth.Reveal, name, func(c *change, stored *store.Cluster) (err error) {
		if err := c.checkLive(); err != nil {
			return err
		}
		if request.RevokeOthers || request.Rebind {
			if err := f.May(auth.Change); err != nil {
				return err
			}
			err = c.RevokeAgents(stored.ID)
		}
		if request.Rebind {
			err, stored.Site = errors.Join(err, c.Detach(stored.ID)), ""
		}
		if err := cmp.Or(err, c.bind(stored, request.ClusterUID)); err != nil {
			return err
		}
		if current, err := c.Token(seal.TokenHash(request.Current)); err == nil && current.Cluster == stored.ID {
			token.Token = request.Current
			return nil
		} else if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		request.Current = "" // The request is logged.
		return errors.Join(c.SaveToken(token.Token, store.Token{Name: agentName(stored), Workspace: c.Workspace, Cluster: stored.ID}),
			c.audit("make agent token", "cluster", name, changed("options", nil, request)))
	})
}
