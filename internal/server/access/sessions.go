package access

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

const (
	// sessionLife bounds how long a user keeps a group that the provider has taken away.
	sessionLife = 12 * time.Hour
	// linkLife is how long a sign-in link waits to be used.
	linkLife = 10 * time.Minute
)

// SignIn starts a session for a user whom the sign-in provider has vouched for.
func (s *Service) SignIn(ctx context.Context, name string, groups []string, address string) (*v1.AccessToken, error) {
	t := token{Name: userName(name), Session: true, Groups: groups, ExpiresAt: s.db.Now().Add(sessionLife)}
	var session *v1.AccessToken
	err := s.write(ctx, auth.GlobalAdmin, func(tx *db.Tx) (err error) {
		session, err = startSession(tx, t, address, "sign in", audit.Changed("groups", nil, groups))
		return err
	})
	return session, err
}

func startSession(tx *db.Tx, t token, address, action string, changes ...v1.AuditChange) (*v1.AccessToken, error) {
	shown := t.show()
	shown.Token = seal.NewToken("session")
	if err := saveToken(tx, shown.Token, t); err != nil {
		return nil, err
	}
	tx.Caller.Name, tx.Caller.Address = t.Name, address
	return &shown, audit.RecordIn(tx, t.Workspace, action, t.holderKind(), t.Name, changes...)
}

// SignOut ends the caller's session, and those that its links began. A token that is no session stays good, since others may be using it.
func (s *Service) SignOut(ctx context.Context) error {
	return s.write(ctx, auth.SignedIn, func(tx *db.Tx) error {
		t, err := liveToken(tx, tx.Caller.Token)
		if err != nil || !t.Session && t.Parent == "" {
			return err
		}
		if err := revokeFamily(tx, t.Hash); err != nil {
			return err
		}
		return audit.RecordIn(tx, t.Workspace, "sign out", t.holderKind(), t.Name)
	})
}

// CreateLink returns a code that signs one browser in as the caller, and when it expires.
func (s *Service) CreateLink(ctx context.Context) (code string, expires time.Time, err error) {
	code = seal.NewToken("link")
	expires = s.db.Now().UTC().Truncate(time.Second).Add(linkLife)
	err = s.write(ctx, auth.SignedIn, func(tx *db.Tx) error {
		maker, err := liveToken(tx, tx.Caller.Token)
		if err != nil {
			return err
		}
		err = tx.Exec(`INSERT INTO tokens (hash, name, role, workspace, parent, expires_at, created_at) VALUES (?, ?, ?, ?, ?, ?, @now)`,
			seal.TokenHash(code), maker.Name, linkRole, maker.Workspace, maker.Hash, db.At(expires))
		return db.Wrap(err, "store the sign-in link")
	})
	return code, expires, err
}

// RedeemLink uses a link up, and starts a session with the name and the roles of the token that made it.
// The session does not outlast that token, and is revoked with it, since tokens are revoked by name.
func (s *Service) RedeemLink(ctx context.Context, code, address string) (*v1.AccessToken, error) {
	var session *v1.AccessToken
	err := s.useLink(ctx, code, func(tx *db.Tx, t token) (err error) {
		if latest := tx.Now.Add(sessionLife); t.ExpiresAt.IsZero() || t.ExpiresAt.After(latest) {
			t.ExpiresAt = latest
		}
		session, err = startSession(tx, t, address, "sign in by link")
		return err
	})
	return session, err
}

// DiscardLink uses a link up, and starts no session.
func (s *Service) DiscardLink(ctx context.Context, code string) error {
	return s.useLink(ctx, code, func(*db.Tx, token) error { return nil })
}

// useLink revokes a link, and in the same transaction calls a function with what the link stands for.
func (s *Service) useLink(ctx context.Context, code string, then func(*db.Tx, token) error) error {
	ctx = auth.AsServer(ctx, auth.Everywhere) // The code is the credential.
	// Anyone can send a code, so a wrong one must take no lock.
	if _, err := db.Query(ctx, s.db, auth.GlobalAdmin, func(tx *db.Tx) (*token, error) { return linked(tx, code) }); err != nil {
		return err
	}
	return s.write(ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		t, err := linked(tx, code)
		if err != nil {
			return err
		}
		if err := revokeFamily(tx, seal.TokenHash(code)); err != nil {
			return err
		}
		return then(tx, *t)
	})
}

// linked returns a child of the token that made a link, if both are live.
func linked(tx *db.Tx, code string) (*token, error) {
	t, err := db.First(liveTokens(tx, `hash = (SELECT parent FROM tokens WHERE hash = ? AND role = ? AND `+isLive+`)`, seal.TokenHash(code), linkRole))
	if errors.Is(err, db.ErrNotFound) {
		return nil, refusal.New(refusal.ErrUnauthenticated, "this link has been used or has expired; for a new one, run slipway console")
	}
	if err != nil {
		return nil, err
	}
	t.Parent = t.Hash
	return t, nil
}

// ticket is a value that a client carries for the server, so that any replica can take it back.
type ticket struct {
	Value   json.RawMessage
	Expires time.Time
}

// IssueTicket seals a value for a while, for one purpose.
func (s *Service) IssueTicket(purpose string, value any, life time.Duration) string {
	content, _ := json.Marshal(value) // Its callers pass only strings and numbers.
	text, _ := json.Marshal(ticket{content, s.db.Now().Add(life)})
	return base64.RawURLEncoding.EncodeToString(s.db.Box.Seal("handed out: "+purpose, text))
}

// RedeemTicket is the reverse of IssueTicket. It reports false for what is forged, for another purpose, or too old.
func (s *Service) RedeemTicket(purpose, encoded string, into any) bool {
	sealed, _ := base64.RawURLEncoding.DecodeString(encoded) // What is not base64 does not open either.
	text, err := s.db.Box.Open("handed out: "+purpose, sealed)
	var t ticket
	if err != nil || json.Unmarshal(text, &t) != nil {
		return false
	}
	return s.db.Now().Before(t.Expires) && json.Unmarshal(t.Value, into) == nil
}
