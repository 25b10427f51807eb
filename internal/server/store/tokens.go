package store

import (
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// The values of the column role that are no roles.
const agentToken, sessionToken = "agent", "session"

// FirstAdmin is the name of the token that the server sets up. A person may choose its value, and offer it again
// at any later start, so the rows of its earlier values are kept for good.
const FirstAdmin = "admin"

const firstAdminToken = `name = '` + FirstAdmin + `' AND role = 'admin' AND workspace = '' AND parent = ''`

// Token is what a token stands for.
type Token struct {
	Name string
	// Workspace is the one place where it is good, or auth.Everywhere.
	Workspace string
	Roles     []v1.Role
	PlanOnly  bool
	// Cluster is the UUID of an agent's cluster.
	Cluster string
	// Session tells that a user has signed in, whose roles come from bindings to the name and the groups.
	Session bool
	Groups  []string
	// Parent is set for a browser's session that a sign-in link began. It is the hash of the token that made the link.
	Parent string
	// ExpiresAt is zero for never.
	CreatedAt, ExpiresAt time.Time
}

const liveToken = `revoked_at IS NULL AND (expires_at IS NULL OR expires_at > ?)`

// SaveToken stores the hash of a new token. It fails for one that is known, so a revoked token never comes back.
func (t *Tx) SaveToken(secret string, token Token) error {
	var roles []string
	for _, role := range token.Roles {
		roles = append(roles, string(role))
	}
	hash, groups := seal.TokenHash(secret), any(nil)
	if token.Session {
		roles, groups = []string{sessionToken}, t.seal("groups "+hash, token.Groups)
	} else if token.Cluster != "" {
		roles = []string{agentToken}
	}
	return t.exec(`
		INSERT INTO tokens (hash, name, role, cluster_id, workspace, plan_only, sealed_groups, parent, created_at, expires_at)
		VALUES (?, ?, ?, NULLIF(?, ''), ?, ?, ?, ?, ?, ?)`,
		hash, token.Name, strings.Join(roles, ","), token.Cluster, token.Workspace, token.PlanOnly, groups, token.Parent, t.now(), moment{token.ExpiresAt})
}

// Token returns what a hash stands for, unless that has expired or been revoked.
func (t *Tx) Token(hash string) (*Token, error) { return one(t.tokens(`hash = ?`, hash)) }

// KnowsToken reports whether a hash is stored, even if it has expired or been revoked.
func (t *Tx) KnowsToken(hash string) (known bool, err error) {
	err = t.get(&known, `SELECT EXISTS (SELECT 1 FROM tokens WHERE hash = ?)`, hash)
	return known, err
}

// Tokens returns the live tokens and sessions of a workspace, or of auth.Everywhere, but not those of agents.
// A token stands for the sessions that its links began.
func (t *Tx) Tokens(workspace string) ([]*Token, error) {
	return t.tokens(`workspace = ? AND cluster_id IS NULL AND (parent = '' OR role = ?) ORDER BY name, created_at`, workspace, sessionToken)
}

// NamedTokens returns the live tokens that are no session and no agent's: those of a workspace, or for auth.Everywhere all.
func (t *Tx) NamedTokens(workspace string) ([]*Token, error) {
	var where conditions
	where.add(true, `cluster_id IS NULL AND parent = '' AND role <> ?`, sessionToken)
	where.add(workspace != auth.Everywhere, `workspace = ?`, workspace)
	return t.tokens(where.String()+` ORDER BY workspace, name`, where.args...)
}

func (t *Tx) tokens(condition string, args ...any) ([]*Token, error) {
	var rows []struct {
		Hash, Name, Role, Cluster, Workspace string
		PlanOnly                             bool   `db:"plan_only"`
		Groups                               []byte `db:"sealed_groups"`
		Parent                               string
		Created, Expires                     moment
	}
	err := t.list(&rows, `
		SELECT hash, name, role, COALESCE(cluster_id, '') AS cluster, workspace, plan_only, sealed_groups, parent, created_at AS created, expires_at AS expires
		FROM tokens WHERE role <> ? AND `+liveToken+` AND `+condition, append([]any{linkToken, t.now()}, args...)...)
	tokens := make([]*Token, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		row := rows[i]
		tokens[i] = &Token{
			Name: row.Name, Workspace: row.Workspace, PlanOnly: row.PlanOnly, Cluster: row.Cluster, Session: row.Role == sessionToken,
			Parent: row.Parent, CreatedAt: row.Created.Time, ExpiresAt: row.Expires.Time,
		}
		if row.Role != sessionToken && row.Role != agentToken {
			for role := range strings.SplitSeq(row.Role, ",") {
				tokens[i].Roles = append(tokens[i].Roles, v1.Role(role))
			}
		}
		err = t.unseal("groups "+row.Hash, row.Groups, &tokens[i].Groups)
	}
	return tokens, err
}

// RevokeToken ends one token, its sign-in links, the sessions from those, and so on.
func (t *Tx) RevokeToken(hash string) error {
	return t.exec(`
		WITH RECURSIVE family (hash) AS (
			SELECT hash FROM tokens WHERE hash = ? UNION SELECT t.hash FROM tokens t JOIN family f ON t.parent = f.hash
		)
		UPDATE tokens SET revoked_at = ? WHERE revoked_at IS NULL AND hash IN (SELECT hash FROM family)`, hash, t.now())
}

// RevokeNamed ends the tokens or sessions of a name in a workspace, and reports whether there were any.
func (t *Tx) RevokeNamed(workspace, name string) (bool, error) {
	return t.changed(`UPDATE tokens SET revoked_at = ? WHERE workspace = ? AND name = ? AND cluster_id IS NULL AND `+liveToken, t.now(), workspace, name, t.now())
}

// RevokeAgents ends the tokens of a cluster's agents.
func (t *Tx) RevokeAgents(clusterID string) error {
	return t.exec(`UPDATE tokens SET revoked_at = ? WHERE cluster_id = ? AND revoked_at IS NULL`, t.now(), clusterID)
}
