package store

import (
	"time"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
)

// linkToken is the role of a sign-in link's code. That is no token, but is revoked, restored and pruned as one.
const linkToken = "link"

// SaveLink stores the hash of a sign-in link's code, for the token with the hash parent.
func (t *Tx) SaveLink(code, parent string, expires time.Time) error {
	maker, err := t.Token(parent)
	if err != nil {
		return err
	}
	return t.exec(`INSERT INTO tokens (hash, name, role, workspace, parent, created_at, expires_at) VALUES `+placeholders(1, 7),
		seal.TokenHash(code), maker.Name, linkToken, maker.Workspace, parent, t.now(), moment{expires})
}

// LinkParent returns the hash of the token that made a link, unless the link has expired or been revoked.
func (t *Tx) LinkParent(code string) (parent string, err error) {
	err = t.get(&parent, `SELECT parent FROM tokens WHERE hash = ? AND role = ? AND `+liveToken, seal.TokenHash(code), linkToken, t.now())
	return parent, err
}
