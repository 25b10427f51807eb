package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// linkLife is how long a sign-in link waits to be used.
const linkLife = 10 * time.Minute

// NewLink returns a code that signs one browser in as the caller, and when it expires.
func (f *Fleet) NewLink(ctx context.Context) (code string, expires time.Time, err error) {
	code, expires = seal.NewToken("link"), f.Now().UTC().Truncate(time.Second).Add(linkLife)
	err = f.write(ctx, auth.SignedIn, func(c *change) error { return c.SaveLink(code, c.by.Token, expires) })
	return code, expires, err
}

// RedeemLink uses a link up, and starts a session with the name and the roles of the token that made it.
// The session does not outlast that token, and is revoked with it, since tokens are revoked by name.
func (f *Fleet) RedeemLink(ctx context.Context, code, address string) (*v1.AccessToken, error) {
	var shown v1.AccessToken
	err := f.useLink(ctx, code, func(c *change, session store.Token) error {
		latest := c.Now.Add(sessionLife)
		if session.ExpiresAt.IsZero() || session.ExpiresAt.After(latest) {
			session.ExpiresAt = latest
		}
		shown = showToken(session)
		shown.Token = seal.NewToken("session")
		if err := c.SaveToken(shown.Token, session); err != nil {
			return fmt.Errorf("store the session of %s: %w", session.Name, err)
		}
		c.by.Name, c.by.Address = session.Name, address
		return c.auditIn(session.Workspace, "sign in by link", holderKind(&session), session.Name)
	})
	return &shown, err
}

// DiscardLink uses a link up, and starts no session.
func (f *Fleet) DiscardLink(ctx context.Context, code string) error {
	return f.useLink(ctx, code, func(*change, store.Token) error { return nil })
}

// useLink revokes a link, and in the same transaction calls a function with what the link stands for.
func (f *Fleet) useLink(ctx context.Context, code string, then func(*change, store.Token) error) error {
	// Anyone can send a code, so a wrong one must not take the writers' turn.
	if _, err := query(ctx, f, auth.Govern, func(tx *store.Tx) (*store.Token, error) { return linked(tx, code) }); err != nil {
		return err
	}
	return f.write(ctx, auth.Govern, func(c *change) error {
		token, err := linked(c.Tx, code)
		if err != nil {
			return err
		}
		if err := c.Tx.RevokeToken(seal.TokenHash(code)); err != nil {
			return fmt.Errorf("use up the link of %s: %w", token.Name, err)
		}
		return then(c, *token)
	})
}

// linked returns a child of the token that made a link, if both are live.
func linked(tx *store.Tx, code string) (*store.Token, error) {
	var token *store.Token
	parent, err := tx.LinkParent(code)
	if err == nil {
		token, err = tx.Token(parent)
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil, refuse(ErrUnauthenticated, "this link has been used or has expired; for a new one, run slipway console")
	}
	if err != nil {
		return nil, fmt.Errorf("read a sign-in link: %w", err)
	}
	token.Parent = parent
	return token, nil
}

// holderKind is what the audit log calls the owner of a session.
func holderKind(session *store.Token) string {
	if session.Session {
		return "user"
	}
	return "token"
}
