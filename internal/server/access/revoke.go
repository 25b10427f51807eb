package access

import (
	"context"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// RevokeToken ends a token, or all of a user's sessions, with their sign-in links and the sessions from those.
// It returns the live tokens that come from that name, or nil if there are none. Pipelines may depend on them, so only
// cascade revokes them too. That works after their maker has been revoked or has expired as well.
func (s *Service) RevokeToken(ctx context.Context, global bool, name string, cascade bool) (*v1.DerivedTokens, error) {
	workspace, right := auth.CallerOf(ctx).Scope(global)
	name = userName(name)
	var derived *v1.DerivedTokens
	err := s.write(ctx, right, keepingAnAdmin(func(tx *db.Tx) (err error) {
		if derived, err = derivedFrom(tx, workspace, name); err != nil {
			return err
		}
		found, err := revokeAndLog(tx, workspace, name)
		if err != nil {
			return err
		}
		if !found {
			if err := checkEndedMaker(tx, workspace, name, derived, cascade); err != nil {
				return err
			}
		}
		if derived == nil || !cascade {
			return nil
		}
		for _, t := range derived.Tokens {
			if _, err := revokeAndLog(tx, t.Workspace, t.Name, audit.Changed("comesFrom", nil, name)); err != nil {
				return err
			}
		}
		derived.Revoked = true
		return nil
	}))
	return derived, err
}

func revokeAndLog(tx *db.Tx, workspace, name string, changes ...v1.AuditChange) (bool, error) {
	found, err := revokeByName(tx, workspace, name)
	if err != nil || !found {
		return false, err
	}
	return true, audit.RecordIn(tx, workspace, "revoke", "token", name, changes...)
}

// checkEndedMaker refuses a name that has no live token in a workspace, unless what it made is to be revoked.
// A name that is live elsewhere is refused even then: the caller would believe that it is revoked.
func checkEndedMaker(tx *db.Tx, workspace, name string, derived *v1.DerivedTokens, cascade bool) error {
	named, err := namedTokens(tx, auth.Everywhere)
	if err != nil {
		return err
	}
	elsewhere := slices.ContainsFunc(named, func(t *token) bool {
		return t.Name == name && (workspace == auth.Everywhere || t.Workspace == auth.Everywhere)
	})
	switch {
	case elsewhere || derived == nil || len(derived.Tokens) == 0:
		return refusal.NotFound("no token %s; see slipway get tokens, with and without --global", problem.Quote(name))
	case !cascade:
		return refusal.NotFound("%s has no live token or session, but has made %s; see slipway get tokens, and pass --cascade to revoke them",
			problem.Quote(name), problem.Count(len(derived.Tokens), "live token"))
	}
	return nil
}

// keepingAnAdmin guards a transaction that takes access away: it fails if that leaves nobody to manage the installation.
// A binding counts only for a user who has a session, since it may name nobody, or there may be no provider.
func keepingAnAdmin(run func(*db.Tx) error) func(*db.Tx) error {
	return func(tx *db.Tx) error {
		own, err := db.Optional(liveToken(tx, tx.Caller.Token))
		if err != nil {
			return err
		}
		if err := run(tx); err != nil {
			return err
		}
		if own == nil || !tx.Caller.May(auth.GlobalAdmin) { // The server itself, or one who cannot touch a global admin.
			return nil
		}
		left, err := tokensIn(tx, auth.Everywhere)
		if err != nil {
			return err
		}
		if own.Session { // A user who ends their own sessions can sign in again.
			left = append(left, own)
		}
		for _, t := range left {
			if admin, err := isGlobalAdmin(tx, t); admin || err != nil {
				return err
			}
		}
		return refusal.Conflict("%s is the last global admin, and would be locked out; first run slipway token create NAME --role admin --global, "+
			"or have another global admin sign in", tx.Caller.Name)
	}
}

// isGlobalAdmin takes a token that is good everywhere, or a session.
func isGlobalAdmin(tx *db.Tx, t *token) (bool, error) {
	if !t.Session {
		return !t.PlanOnly && slices.Contains(t.Roles, v1.RoleAdmin), nil
	}
	bindings, err := bindingsOf(tx, t)
	return slices.Contains(rolesIn(bindings, auth.Everywhere), v1.RoleAdmin), err
}
