package fleet

import (
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// keepingAnAdmin guards a transaction that takes access away: it fails if that leaves nobody to manage the installation.
// A binding counts only for a user who has a session, since it may name nobody, or there may be no provider.
func keepingAnAdmin(run func(*change) error) func(*change) error {
	return func(c *change) error {
		own, err := c.Token(c.by.Token)
		if errors.Is(err, store.ErrNotFound) || !c.by.May(auth.Govern) { // The server itself, or one who cannot touch a global admin.
			return run(c)
		}
		if err != nil {
			return fmt.Errorf("read the caller's token: %w", err)
		}
		if err := run(c); err != nil {
			return err
		}
		left, err := c.Tokens(auth.Everywhere)
		if err != nil {
			return fmt.Errorf("list the global tokens: %w", err)
		}
		if own.Session { // A user who ends their own sessions can sign in again.
			left = append(left, own)
		}
		for _, token := range left {
			if admin, err := isGlobalAdmin(c.Tx, token); admin || err != nil {
				return err
			}
		}
		return refuse(ErrConflict, "%s is the last global admin, and would be locked out; first run slipway token create NAME --role admin --global, "+
			"or have another global admin sign in", c.by.Name)
	}
}

// isGlobalAdmin takes a token that is good everywhere, or a session.
func isGlobalAdmin(tx *store.Tx, token *store.Token) (bool, error) {
	if !token.Session {
		return !token.PlanOnly && slices.Contains(token.Roles, v1.RoleAdmin), nil
	}
	bindings, err := tx.BindingsOf(token.Name, token.Groups)
	if err != nil {
		return false, fmt.Errorf("read the roles of %s: %w", token.Name, err)
	}
	return slices.Contains(rolesIn(bindings, auth.Everywhere), v1.RoleAdmin), nil
}
