package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// RevokeToken ends a token, or all of a user's sessions, with their sign-in links and the sessions from those.
// It returns the live tokens that come from that name, or nil if there are none. Pipelines may depend on them, so only
// cascade revokes them too. That works after the maker has been revoked or has expired as well.
func (f *Fleet) RevokeToken(ctx context.Context, global bool, name string, cascade bool) (made *v1.DerivedTokens, err error) {
	workspace, right := f.managed(global)
	name = userName(name)
	err = f.write(ctx, right, keepingAnAdmin(func(c *change) error {
		if made, err = f.madeBy(c.Tx, workspace, name); err != nil {
			return err
		}
		found, err := c.revokeNamed(workspace, name)
		if err != nil {
			return err
		}
		if !found {
			if err := checkEndedMaker(c.Tx, workspace, name, made, cascade); err != nil {
				return err
			}
		}
		if made == nil || !cascade {
			return nil
		}
		for _, token := range made.Tokens {
			if _, err := c.revokeNamed(token.Workspace, token.Name, changed("comesFrom", nil, name)); err != nil {
				return err
			}
		}
		made.Revoked = true
		return nil
	}))
	return made, err
}

func (c *change) revokeNamed(workspace, name string, changes ...v1.AuditChange) (found bool, err error) {
	if found, err = c.RevokeNamed(workspace, name); err != nil {
		return false, fmt.Errorf("revoke the token %s: %w", name, err)
	}
	if !found {
		return false, nil
	}
	return true, c.auditIn(workspace, "revoke", "token", name, changes...)
}

// checkEndedMaker refuses a name that has no live token in a workspace, unless what it made is to be revoked.
// A name that is live elsewhere is refused even then: the caller would believe that it is revoked.
func checkEndedMaker(tx *store.Tx, workspace, name string, made *v1.DerivedTokens, cascade bool) error {
	named, err := tx.NamedTokens(auth.Everywhere)
	if err != nil {
		return fmt.Errorf("list the tokens: %w", err)
	}
	elsewhere := slices.ContainsFunc(named, func(t *store.Token) bool {
		return t.Name == name && (workspace == auth.Everywhere || t.Workspace == auth.Everywhere)
	})
	switch {
	case elsewhere || made == nil || len(made.Tokens) == 0:
		return refuse(ErrNotFound, "no token %s; see slipway get tokens, with and without --global", problem.Quote(name))
	case !cascade:
		return refuse(ErrNotFound, "%s has no live token or session, but has made %s; see slipway get tokens, and pass --cascade to revoke them",
			problem.Quote(name), problem.Count(len(made.Tokens), "live token"))
	}
	return nil
}

// RemoveBinding takes a role away. If a user loses the role admin, it returns the live tokens that come from them, or nil.
func (f *Fleet) RemoveBinding(ctx context.Context, global bool, b v1.RoleBinding) (*v1.DerivedTokens, error) {
	if err := f.SetBinding(ctx, global, b, false); err != nil || b.Kind != "user" || b.Role != v1.RoleAdmin {
		return nil, err
	}
	workspace, right := f.managed(global)
	return query(ctx, f, right, func(tx *store.Tx) (*v1.DerivedTokens, error) { return f.madeBy(tx, workspace, userName(b.Subject)) })
}

// madeBy returns the live tokens of a workspace, or of all, that a name has made, or that those have made; or nil.
// It leaves out the caller's own token and what that has made, so that an admin can retire the token that made theirs.
func (f *Fleet) madeBy(tx *store.Tx, workspace, maker string) (*v1.DerivedTokens, error) {
	named, err := tx.NamedTokens(workspace)
	if err != nil {
		return nil, fmt.Errorf("list the tokens: %w", err)
	}
	search, made := makerSearch{tx: tx, maker: maker, caller: f.by.Name}, &v1.DerivedTokens{}
	for _, token := range named {
		if token.Name == f.by.Name || token.Name == maker && token.Workspace == workspace {
			continue
		}
		found, err := search.madeToken(token.Workspace, token.Name, store.LogEnd)
		if err != nil {
			return nil, err
		}
		if found {
			made.Tokens = append(made.Tokens, showToken(*token))
		}
	}
	if made.AgentTokens, err = search.agentTokens(workspace); err != nil {
		return nil, err
	}
	if len(made.Tokens)+len(made.AgentTokens) == 0 {
		return nil, nil
	}
	return made, nil
}

// makerSearch follows tokens back through the audit log, to see whether they come from one maker.
type makerSearch struct {
	tx            *store.Tx
	maker, caller string
}

// madeToken takes the last token with a name that was made before an audit entry.
func (s makerSearch) madeToken(workspace, name string, before int64) (bool, error) {
	creation, err := s.tx.TokenCreation(workspace, name, before)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("find who made the token %s: %w", name, err)
	}
	return s.isOrMade(workspace, creation.Actor, creation.ID)
}

// isOrMade takes the actor of an audit entry, whose token was good in that workspace or everywhere.
func (s makerSearch) isOrMade(workspace, actor string, entry int64) (bool, error) {
	switch actor {
	case s.maker:
		return true, nil
	case s.caller, firstAdmin:
		return false, nil
	}
	found, err := s.madeToken(workspace, actor, entry)
	if found || err != nil || workspace == auth.Everywhere {
		return found, err
	}
	return s.madeToken(auth.Everywhere, actor, entry)
}

func (s makerSearch) agentTokens(workspace string) (clusters []v1.ClusterName, err error) {
	creations, err := s.tx.AgentTokenCreations(workspace)
	if err != nil {
		return nil, fmt.Errorf("find who made the agents' tokens: %w", err)
	}
	for _, creation := range creations {
		found, err := s.isOrMade(creation.Workspace, creation.Actor, creation.ID)
		if err != nil {
			return nil, err
		}
		if found {
			clusters = append(clusters, v1.ClusterName{Workspace: creation.Workspace, Name: creation.Cluster})
		}
	}
	return slices.Compact(clusters), nil
}
