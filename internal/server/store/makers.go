package store

import (
	"math"
	"time"

	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// Who made a token is read from the audit log. Unlike the token's own row it is never pruned, and it
// tells apart the tokens that have had one name.

// LogEnd is a place in the audit log that is after every entry.
const LogEnd int64 = math.MaxInt64

// TokenCreation is the audit entry of a token's making.
type TokenCreation struct {
	ID    int64
	Actor string
}

// TokenCreations returns the last making of a token with a name, before an entry and up to a time, unless that is zero.
// There are two if the workspace and the installation have each had such a token.
func (t *Tx) TokenCreations(name string, before int64, until time.Time) (creations []TokenCreation, err error) {
	var where conditions
	where.add(true, `name = ? AND id < ? AND kind = 'token' AND action = 'create' AND workspace IN (?, ?)`, name, before, t.Workspace, auth.Everywhere)
	where.add(!until.IsZero(), `created_at <= ?`, until.UnixMilli())
	err = t.list(&creations, `SELECT id, actor FROM audit WHERE id IN (SELECT MAX(id) FROM audit WHERE `+where.String()+` GROUP BY workspace)`, where.args...)
	return creations, err
}

// TokenCreation returns the last making of a token with a name, in one workspace or auth.Everywhere, before an entry.
func (t *Tx) TokenCreation(workspace, name string, before int64) (creation TokenCreation, err error) {
	err = t.get(&creation, `
		SELECT id, actor FROM audit WHERE name = ? AND id < ? AND kind = 'token' AND action = 'create' AND workspace = ?
		ORDER BY id DESC LIMIT 1`, name, before, workspace)
	return creation, err
}

// AgentTokenCreation is the audit entry of the making of an agent's token.
type AgentTokenCreation struct {
	TokenCreation
	Workspace, Cluster string
}

// AgentTokenCreations returns those of the live tokens of a workspace, or for auth.Everywhere of all, by cluster.
func (t *Tx) AgentTokenCreations(workspace string) (creations []AgentTokenCreation, err error) {
	var where conditions
	where.add(true, `t.revoked_at IS NULL AND a.action = 'make agent token'`)
	where.add(workspace != auth.Everywhere, `c.workspace = ?`, workspace)
	// The concatenation keeps SQLite from reading a workspace's whole log for each token.
	err = t.list(&creations, `
		SELECT a.id, a.actor, c.workspace, c.name AS cluster FROM tokens t
		JOIN clusters c ON c.id = t.cluster_id
		JOIN audit a ON a.name = c.name AND a.created_at = t.created_at AND a.workspace || '' = c.workspace
		WHERE `+where.String()+` ORDER BY c.workspace, c.name`, where.args...)
	return creations, err
}

// StartEntry returns the audit entry of a plan's start, or LogEnd if there is none.
func (t *Tx) StartEntry(plan, starter string) (int64, error) {
	var ids []int64
	err := t.list(&ids, `SELECT id FROM audit WHERE name = ? AND kind = 'plan' AND actor = ? AND workspace = @workspace ORDER BY id LIMIT 1`, plan, starter)
	if len(ids) == 0 {
		return LogEnd, err
	}
	return ids[0], err
}
