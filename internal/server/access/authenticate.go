package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Credentials is what a request says about who makes it.
type Credentials struct {
	Token string
	// Workspace may be empty, for the token's own or the default one.
	Workspace, Address string
}

// ErrUnknownToken is the refusal.ErrUnauthenticated of a token that the server has no record of, which may be a guess.
var ErrUnknownToken = fmt.Errorf("unknown token: %w", refusal.ErrUnauthenticated)

// noLiveToken is the same whatever the reason.
const noLiveToken = "the server does not know this token, or it has expired or been revoked"

// EndedToken refuses a token that has expired or been revoked.
func EndedToken() error { return refusal.New(refusal.ErrUnauthenticated, noLiveToken) }

// Authenticate returns the owner of a token. Roles are looked up for each request, so taking one away holds at once.
func (s *Service) Authenticate(ctx context.Context, given Credentials) (auth.Caller, error) {
	if given.Token == "" {
		return auth.Caller{}, refusal.New(refusal.ErrUnauthenticated, "a token is required; send it as Authorization: Bearer TOKEN")
	}
	caller := auth.Caller{Token: seal.TokenHash(given.Token), Address: given.Address}
	if seal.TokenKind(given.Token) == agentKind { // Thousands call at once, so they are looked up together.
		t, err := s.agentTokens.Do(caller.Token)
		if err != nil {
			return auth.Caller{}, err
		}
		if t != nil && t.Cluster != "" {
			return agent(caller, t), nil
		}
	}
	err := s.db.Peek(auth.AsServer(ctx, auth.Everywhere), auth.GlobalAdmin, func(tx *db.Tx) error {
		return identify(tx, &caller, given.Workspace)
	})
	if err != nil {
		return auth.Caller{}, err
	}
	return caller, nil
}

func (s *Service) readAgentTokens(hashes []string) ([]*token, error) {
	found := make([]*token, len(hashes))
	err := s.db.Peek(auth.AsServer(context.Background(), auth.Everywhere), auth.GlobalAdmin, func(tx *db.Tx) error {
		live, err := liveTokens(tx, `hash IN (@list)`, hashes)
		for i, hash := range hashes {
			if j := slices.IndexFunc(live, func(t *token) bool { return t.Hash == hash }); j >= 0 {
				found[i] = live[j]
			}
		}
		return err
	})
	return found, err
}

func agent(caller auth.Caller, t *token) auth.Caller {
	caller.Name, caller.Workspace, caller.Cluster = t.Name, t.Workspace, t.Cluster
	return caller
}

// identify fills in a caller that has only its token's hash.
func identify(tx *db.Tx, caller *auth.Caller, workspace string) error {
	t, err := liveToken(tx, caller.Token)
	if errors.Is(err, db.ErrNotFound) {
		return refuseToken(tx, caller.Token)
	}
	if err != nil {
		return err
	}
	caller.Name, caller.PlanOnly = t.Name, t.PlanOnly
	caller.Workspace = cmp.Or(workspace, t.Workspace, auth.DefaultWorkspace)
	switch {
	case t.Cluster != "":
		*caller = agent(*caller, t)
		return nil
	case t.Session:
		bindings, err := bindingsOf(tx, t)
		if err != nil {
			return err
		}
		caller.Roles = rolesIn(bindings, caller.Workspace)
		caller.Global = rolesIn(bindings, auth.Everywhere)
		for _, b := range bindings {
			if b.Workspace == caller.Workspace && b.Addon != "" {
				caller.AddonRoles = append(caller.AddonRoles, auth.AddonRole{Role: b.Role, AddonRole: b.scope()})
			}
		}
	case t.Workspace == auth.Everywhere:
		caller.Global = t.Roles
	case t.Workspace != caller.Workspace:
	case t.Scope.Addon == "":
		caller.Roles = t.Roles
	default:
		for _, role := range t.Roles {
			caller.AddonRoles = append(caller.AddonRoles, auth.AddonRole{Role: role, AddonRole: t.Scope})
		}
	}
	if !caller.May(auth.Read) { // It will be refused, and learn nothing of which workspaces there are.
		return nil
	}
	_, err = requireWorkspace(tx, caller.Workspace)
	return err
}

// refuseToken gives the reason why a hash is no live token's.
func refuseToken(tx *db.Tx, hash string) error {
	known, err := knowsToken(tx, hash)
	if err != nil {
		return err
	}
	if known {
		return EndedToken()
	}
	return refusal.New(ErrUnknownToken, noLiveToken)
}

// Identity tells who the caller is.
func (s *Service) Identity(ctx context.Context) (*v1.Identity, error) {
	caller := auth.CallerOf(ctx)
	if err := caller.Require(auth.SignedIn); err != nil {
		return nil, err
	}
	roles := append([]v1.Role{}, slices.Compact(slices.Sorted(slices.Values(slices.Concat(caller.Roles, caller.Global))))...)
	return &v1.Identity{
		Name: caller.Name, Workspace: caller.Workspace, Roles: roles, PlanOnly: caller.PlanOnly, Rights: caller.Rights(), Addons: addonRights(caller),
	}, nil
}
