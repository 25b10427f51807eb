package access

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// tokenLife is a token's unless another is asked for.
const tokenLife = 90 * 24 * time.Hour

// ErrTokenUsed tells that a value cannot become the first admin's token.
var ErrTokenUsed = errors.New("its value has been revoked or replaced, or is another token's")

// HasAdmin reports whether anyone has a token or a role that manages the installation.
func (s *Service) HasAdmin(ctx context.Context) (bool, error) {
	return db.Query(ctx, s.db, auth.GlobalAdmin, func(tx *db.Tx) (bool, error) {
		tokens, err := tokensIn(tx, auth.Everywhere)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(tokens, func(t *token) bool { return !t.PlanOnly && slices.Contains(t.Roles, v1.RoleAdmin) }) {
			return true, nil
		}
		bindings, err := bindingsIn(tx, auth.Everywhere)
		return slices.Contains(rolesIn(bindings, auth.Everywhere), v1.RoleAdmin), err
	})
}

// SetAdminToken makes a value the first admin's only token. For ErrTokenUsed it changes nothing.
func (s *Service) SetAdminToken(ctx context.Context, secret string) error {
	hash := seal.TokenHash(secret)
	return s.write(ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		live, err := db.Optional(liveToken(tx, hash))
		if err != nil {
			return err
		}
		if live != nil && live.Name == firstAdmin && !live.Session && live.Parent == "" {
			return nil // Every replica does this at each start.
		}
		known, err := knowsToken(tx, hash)
		if err != nil {
			return err
		}
		if known {
			return ErrTokenUsed
		}
		if _, err := revokeByName(tx, auth.Everywhere, firstAdmin); err != nil {
			return err
		}
		if err := saveToken(tx, secret, token{Name: firstAdmin, Roles: []v1.Role{v1.RoleAdmin}}); err != nil {
			return err
		}
		return audit.RecordIn(tx, auth.Everywhere, "create", "token", firstAdmin)
	})
}

// Tokens returns the live tokens of the workspace, or those and the sessions that are good everywhere.
func (s *Service) Tokens(ctx context.Context, global bool) ([]v1.AccessToken, error) {
	workspace, right := auth.CallerOf(ctx).Scope(global)
	return db.Query(ctx, s.db, right, func(tx *db.Tx) ([]v1.AccessToken, error) {
		tokens, err := tokensIn(tx, workspace)
		if err != nil {
			return nil, err
		}
		names := make([]string, len(tokens))
		for i, t := range tokens {
			names[i] = t.Name
		}
		creators, err := audit.TokenCreators(tx, workspace, names)
		if err != nil {
			return nil, err
		}
		shown := make([]v1.AccessToken, len(tokens))
		for i, t := range tokens {
			shown[i] = t.show()
			if !t.Session {
				shown[i].CreatedBy = creators[t.Name]
			}
		}
		return shown, nil
	})
}

// CreateToken makes a token that has some roles in the workspace, or everywhere.
func (s *Service) CreateToken(ctx context.Context, global bool, request v1.AccessToken) (*v1.AccessToken, error) {
	workspace, right := auth.CallerOf(ctx).Scope(global)
	now := s.db.Now().UTC().Truncate(time.Second)
	t := token{
		Name: request.Name, Workspace: workspace, Roles: request.Roles, Scope: request.AddonRole, PlanOnly: request.PlanOnly,
		CreatedAt: now, ExpiresAt: cmp.Or(request.ExpiresAt, now.Add(tokenLife)),
	}
	shown := t.show()
	shown.Token = seal.NewToken("token")
	err := s.write(ctx, right, func(tx *db.Tx) error {
		if err := RequireLiveCaller(tx); err != nil {
			return err
		}
		if err := checkNewToken(tx, t); err != nil {
			return err
		}
		if err := saveToken(tx, shown.Token, t); err != nil {
			return err
		}
		changes := []v1.AuditChange{audit.Changed("roles", nil, t.Roles), audit.Changed("planOnly", nil, t.PlanOnly), audit.Changed("expiresAt", nil, t.ExpiresAt)}
		return audit.RecordIn(tx, workspace, "create", "token", t.Name, append(changes, auditScope(t.Scope)...)...)
	})
	if err != nil {
		return nil, err
	}
	return &shown, nil
}

func checkNewToken(tx *db.Tx, t token) error {
	others, err := tokensIn(tx, t.Workspace)
	switch {
	case err != nil:
		return err
	case len(validation.IsDNS1123Label(t.Name)) > 0 || t.Name == firstAdmin:
		return refusal.Invalid("a token's name is at most 63 lower-case letters, digits and -, and is not %s", firstAdmin)
	case !t.ExpiresAt.After(t.CreatedAt):
		return refusal.Invalid("the token would have expired already")
	case slices.ContainsFunc(others, func(other *token) bool { return other.Name == t.Name }):
		return refusal.Conflict("there is a token %s; revoke it first, or choose another name", t.Name)
	}
	return cmp.Or(checkRoles(t.Roles...), checkScope(t.Workspace, t.Scope, t.Roles...))
}

func checkRoles(roles ...v1.Role) error {
	var known []string
	for _, role := range v1.Roles() {
		known = append(known, string(role))
	}
	for _, role := range roles {
		if !slices.Contains(known, string(role)) {
			return refusal.Invalid("no role %s%s", problem.Quote(string(role)), problem.Suggest(string(role), known))
		}
	}
	if len(roles) == 0 {
		return refusal.Invalid("give a role: %s", strings.Join(known, ", "))
	}
	return nil
}
