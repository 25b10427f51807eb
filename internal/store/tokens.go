package store

import "github.com/slipway-fleet/slipway/internal/auth"

// SaveToken stores the hash of a token.
func (t *Tx) SaveToken(token string, owner auth.Caller) error {
	return t.exec(`
		INSERT INTO tokens (hash, name, role, cluster_id, created_at) VALUES (?, ?, ?, NULLIF(?, ''), ?)
		ON CONFLICT (hash) DO UPDATE SET revoked_at = NULL`, auth.Hash(token), owner.Name, owner.Role, owner.Cluster, t.now())
}

// Caller returns the owner of a token that is not revoked.
func (t *Tx) Caller(token string) (caller auth.Caller, err error) {
	err = t.get(&caller, `SELECT name, role, COALESCE(cluster_id, '') AS cluster_id FROM tokens WHERE hash = ? AND revoked_at IS NULL`, auth.Hash(token))
	return caller, err
}

// HasToken reports whether someone has a token that is not revoked.
func (t *Tx) HasToken(owner auth.Caller) (found bool, err error) {
	err = t.get(&found, `SELECT COUNT(*) > 0 FROM tokens WHERE `+ownedBy, owner.Name, owner.Role, owner.Cluster)
	return found, err
}

// RevokeTokens ends all of someone's tokens.
func (t *Tx) RevokeTokens(owner auth.Caller) error {
	return t.exec(`UPDATE tokens SET revoked_at = ? WHERE `+ownedBy, t.now(), owner.Name, owner.Role, owner.Cluster)
}

const ownedBy = `name = ? AND role = ? AND COALESCE(cluster_id, '') = ? AND revoked_at IS NULL`
