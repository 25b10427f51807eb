package access

import (
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// agentKind is in the value of an agent's token.
const agentKind = "agent"

// NewAgentToken stores a token for a cluster's agent, and returns its value. It refuses a caller whose own token has ended.
func NewAgentToken(tx *db.Tx, c *clusterdb.Row) (string, error) {
	if err := RequireLiveCaller(tx); err != nil {
		return "", err
	}
	secret := seal.NewToken(agentKind)
	return secret, saveToken(tx, secret, token{Name: c.AgentName(), Workspace: tx.Workspace, Cluster: c.ID})
}

// IsAgentToken reports whether a value is a live token of a cluster's agent.
func IsAgentToken(tx *db.Tx, secret, clusterID string) (bool, error) {
	t, err := db.Optional(liveToken(tx, seal.TokenHash(secret)))
	return t != nil && t.Cluster == clusterID, err
}

// LiveAgentTokens returns those of some hashes that have not been revoked.
func LiveAgentTokens(tx *db.Tx, hashes []string) (sets.Set[string], error) {
	var live []string
	err := tx.Select(&live, `SELECT hash FROM tokens WHERE hash IN (@list) AND revoked_at IS NULL`, hashes)
	return sets.New(live...), db.Wrap(err, "read the agents' tokens")
}

// RevokeAgentTokens ends those of a cluster.
func RevokeAgentTokens(tx *db.Tx, c *clusterdb.Row) error {
	err := tx.Exec(`UPDATE tokens SET revoked_at = @now WHERE cluster_id = ? AND revoked_at IS NULL`, c.ID)
	return db.Wrap(err, "revoke the tokens of cluster %s", c.Name)
}

// RequireLiveCaller refuses a caller whose token has ended since the request began, and keeps it from ending before the
// transaction does. Otherwise a slow request could make a token that the revocation has not named.
func RequireLiveCaller(tx *db.Tx) error {
	if tx.Caller.Token == "" {
		return nil
	}
	if err := tx.LockAccess(); err != nil {
		return err
	}
	_, err := liveToken(tx, tx.Caller.Token)
	if errors.Is(err, db.ErrNotFound) {
		return EndedToken()
	}
	return err
}
