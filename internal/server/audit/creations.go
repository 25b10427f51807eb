package audit

import (
	"errors"
	"math"
	"time"

	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Who made a token is read from the log. Unlike the token's own row it is never pruned, and it
// tells apart the tokens that have had one name.

// End is a place in the log that is after every entry.
const End int64 = math.MaxInt64

// Creation is the entry of a token's creation.
type Creation struct {
	ID    int64
	Actor string
}

// TokenCreations returns the last creation of a token with a name, before an entry and up to a time, unless that is zero.
// There are two if the workspace and the installation have each had such a token.
func TokenCreations(tx *db.Tx, name string, before int64, until time.Time) ([]Creation, error) {
	var where db.Where
	where.Add(`name = ? AND id < ? AND kind = 'token' AND action = 'create' AND workspace IN (@workspace, '')`, name, before)
	if !until.IsZero() {
		where.Add(`created_at <= ?`, until.UnixMilli())
	}
	var creations []Creation
	err := tx.Select(&creations, `SELECT id, actor FROM audit WHERE id IN (SELECT MAX(id) FROM audit WHERE `+where.String()+` GROUP BY workspace)`, where.Args...)
	return creations, db.Wrap(err, "find who made the token %s", name)
}

// TokenCreation returns the last creation of a token with a name, in one workspace or auth.Everywhere, before an entry.
func TokenCreation(tx *db.Tx, workspace, name string, before int64) (Creation, error) {
	var creation Creation
	err := tx.Get(&creation, `
		SELECT id, actor FROM audit WHERE name = ? AND id < ? AND kind = 'token' AND action = 'create' AND workspace = ?
		ORDER BY id DESC LIMIT 1`, name, before, workspace)
	return creation, db.Wrap(err, "find who made the token %s", name)
}

// TokenCreators returns, by name, who last made each of some tokens.
func TokenCreators(tx *db.Tx, workspace string, names []string) (map[string]string, error) {
	var rows []struct{ Name, Actor string }
	err := tx.Select(&rows, `
		SELECT name, actor FROM audit WHERE name IN (@list) AND kind = 'token' AND action = 'create' AND workspace || '' = ? ORDER BY id`,
		names, workspace)
	creators := map[string]string{}
	for _, row := range rows {
		creators[row.Name] = row.Actor
	}
	return creators, db.Wrap(err, "find who made the tokens")
}

// AgentTokenCreation is the entry of the creation of an agent's token.
type AgentTokenCreation struct {
	Creation
	Workspace, Cluster string
}

// AgentTokenCreations returns those of the live tokens of a workspace, or for auth.Everywhere of all, by cluster.
func AgentTokenCreations(tx *db.Tx, workspace string) ([]AgentTokenCreation, error) {
	var where db.Where
	where.Add(`t.revoked_at IS NULL AND a.action = 'make agent token'`)
	where.Equal("c.workspace", workspace)
	var creations []AgentTokenCreation
	// The concatenation keeps SQLite from reading a workspace's whole log for each token.
	err := tx.Select(&creations, `
		SELECT a.id, a.actor, c.workspace, c.name AS cluster FROM tokens t
		JOIN clusters c ON c.id = t.cluster_id
		JOIN audit a ON a.name = c.name AND a.created_at = t.created_at AND a.workspace || '' = c.workspace
		WHERE `+where.String()+` ORDER BY c.workspace, c.name`, where.Args...)
	return creations, db.Wrap(err, "find who made the agents' tokens")
}

// PlanStart returns the entry of a plan's start, or End if there is none.
func PlanStart(tx *db.Tx, plan, starter string) (int64, error) {
	id := End
	err := tx.Get(&id, `SELECT id FROM audit WHERE name = ? AND kind = 'plan' AND actor = ? AND workspace = @workspace ORDER BY id LIMIT 1`, plan, starter)
	if errors.Is(err, db.ErrNotFound) {
		return End, nil
	}
	return id, db.Wrap(err, "find the start of plan %s", plan)
}
