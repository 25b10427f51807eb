package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

const agentKind = "agent"

// Credentials is what a request says about who makes it.
type Credentials struct {
	Token string
	// Workspace may be empty, for the token's own or the default one.
	Workspace, Address string
}

// ErrUnknownToken is the ErrUnauthenticated of a token that the server has no record of, which may be a guess.
var ErrUnknownToken = fmt.Errorf("unknown token: %w", ErrUnauthenticated)

const noLiveToken = "the server does not know this token, or it has expired or been revoked"

func unknownToken() error { return refuse(ErrUnauthenticated, noLiveToken) }

// refuseToken gives the reason why a hash is no live token's. The caller reads the same message for either.
func refuseToken(tx *store.Tx, hash string) error {
	known, err := tx.KnowsToken(hash)
	if err != nil {
		return fmt.Errorf("look for a token that has ended: %w", err)
	}
	if known {
		return unknownToken()
	}
	return refuse(ErrUnknownToken, noLiveToken)
}

// Authenticate returns the fleet as the owner of a token has it. Roles are looked up for each request, so taking one away holds at once.
func (f *Fleet) Authenticate(ctx context.Context, given Credentials) (*Fleet, error) {
	if given.Token == "" {
		return nil, refuse(ErrUnauthenticated, "a token is required; send it as Authorization: Bearer TOKEN")
	}
	by := auth.Caller{Token: seal.TokenHash(given.Token), Address: given.Address}
	identify := func(tx *store.Tx) error { return identify(tx, &by, given.Workspace) }
	var err error
	if seal.TokenKind(given.Token) == agentKind {
		err = f.peek(ctx, identify)
	} else {
		err = f.store.Peek(ctx, f.scope(), identify)
	}
	return f.As(by), err
}

func identify(tx *store.Tx, by *auth.Caller, workspace string) error {
	token, err := tx.Token(by.Token)
	if errors.Is(err, store.ErrNotFound) {
		return refuseToken(tx, by.Token)
	} else if err != nil {
		return err
	}
	by.Name, by.PlanOnly, by.Cluster = token.Name, token.PlanOnly, token.Cluster
	by.Workspace = cmp.Or(workspace, token.Workspace, auth.DefaultWorkspace)
	switch {
	case token.Cluster != "":
		by.Workspace = token.Workspace
		return nil
	case token.Session:
		bindings, err := tx.BindingsOf(token.Name, token.Groups)
		if err != nil {
			return err
		}
		by.Roles, by.Global = rolesIn(bindings, by.Workspace), rolesIn(bindings, auth.Everywhere)
	case token.Workspace == auth.Everywhere:
		by.Global = token.Roles
	case token.Workspace == by.Workspace:
		by.Roles = token.Roles
	}
	if !by.May(auth.Read) { // It will be refused, and learn nothing of which workspaces there are.
		return nil
	}
	if _, err = tx.WorkspaceNamed(by.Workspace); errors.Is(err, store.ErrNotFound) {
		return refuse(ErrNotFound, "no workspace %s; see slipway get workspaces", problem.Quote(by.Workspace))
	}
	return err
}

func rolesIn(bindings []v1.RoleBinding, workspace string) (roles []v1.Role) {
	for _, b := range bindings {
		if b.Workspace == workspace {
			roles = append(roles, b.Role)
		}
	}
	return roles
}

// Identity tells who the caller is.
func (f *Fleet) Identity(context.Context) (*v1.Identity, error) {
	roles := append([]v1.Role{}, slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.by.Roles, f.by.Global))))...)
	return &v1.Identity{Name: f.by.Name, Workspace: f.by.Workspace, Roles: roles, PlanOnly: f.by.PlanOnly, Rights: f.by.Rights()}, f.May(auth.SignedIn)
}

// userName is how the names of users are compared: providers do not agree on the case of an e-mail address.
func userName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
