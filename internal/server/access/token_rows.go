package access

import (
	"fmt"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// The values of the column role that are no roles. A link's code is no token, but is revoked, restored and pruned as one.
const (
	agentRole   = "agent"
	sessionRole = "session"
	linkRole    = "link"
)

// firstAdmin is the name of the token that the server sets up.
const firstAdmin = "admin"

// FirstAdminRows is the condition for that token's rows. A person may choose its value, and offer it again
// at any later start, so the rows of its earlier values are kept for good.
const FirstAdminRows = `name = '` + firstAdmin + `' AND role = 'admin' AND workspace = '' AND parent = ''`

const isLive = `revoked_at IS NULL AND (expires_at IS NULL OR expires_at > @now)`

// token is what a token stands for. Only the hash of its value is stored.
type token struct {
	Hash, Name string
	// Workspace is the one place where it is good, or auth.Everywhere.
	Workspace string
	Roles     []v1.Role
	Scope     v1.AddonRole
	PlanOnly  bool
	// Cluster is the ID of an agent's cluster.
	Cluster string
	// Session tells that a user has signed in, whose roles come from bindings to the name and the groups.
	Session bool
	Groups  []string
	// Parent is set for a browser's session that a sign-in link began. It is the hash of the token that made the link.
	Parent string
	// ExpiresAt is zero for never.
	CreatedAt, ExpiresAt time.Time
}

func (t *token) show() v1.AccessToken {
	return v1.AccessToken{
		Name: t.Name, Workspace: t.Workspace, Roles: t.Roles, PlanOnly: t.PlanOnly, Session: t.Session, CreatedAt: t.CreatedAt, ExpiresAt: t.ExpiresAt,
		AddonRole: t.Scope,
	}
}

// holderKind is what the audit log calls the owner of a session.
func (t *token) holderKind() string {
	if t.Session {
		return "user"
	}
	return "token"
}

// saveToken stores a new token. It fails for a value that is known, so a revoked token never comes back.
func saveToken(tx *db.Tx, secret string, t token) error {
	hash := seal.TokenHash(secret)
	var roles []string
	var groups db.Sealed
	switch {
	case t.Session:
		roles = []string{sessionRole}
		groups = tx.Seal("groups "+hash, t.Groups)
	case t.Cluster != "":
		roles = []string{agentRole}
	default:
		for _, role := range t.Roles {
			roles = append(roles, string(role))
		}
	}
	scope := storeScope(t.Scope)
	err := tx.Exec(`
		INSERT INTO tokens (hash, name, role, cluster_id, workspace, plan_only, sealed_groups, parent, expires_at, addon, namespaces, created_at)
		VALUES (?, ?, ?, NULLIF(?, ''), ?, ?, ?, ?, ?, ?, ?, @now)`,
		hash, t.Name, strings.Join(roles, ","), t.Cluster, t.Workspace, t.PlanOnly, groups, t.Parent, db.At(t.ExpiresAt), scope.Addon, scope.Namespaces)
	return db.Wrap(err, "store the token of %s", t.Name)
}

// liveToken returns what a hash stands for, or db.ErrNotFound if that has expired or been revoked.
func liveToken(tx *db.Tx, hash string) (*token, error) {
	return db.First(liveTokens(tx, `hash = ?`, hash))
}

// knowsToken reports whether a hash is stored, even if it has expired or been revoked.
func knowsToken(tx *db.Tx, hash string) (bool, error) {
	known, err := tx.Exists(`SELECT 1 FROM tokens WHERE hash = ?`, hash)
	return known, db.Wrap(err, "look for a token that has ended")
}

// tokensIn returns the live tokens and sessions of a workspace, or of auth.Everywhere, but not those of agents.
// A token stands for the sessions that its links began.
func tokensIn(tx *db.Tx, workspace string) ([]*token, error) {
	return liveTokens(tx, `workspace = ? AND cluster_id IS NULL AND (parent = '' OR role = ?) ORDER BY name, created_at`, workspace, sessionRole)
}

// namedTokens returns the live tokens that are no session and no agent's: those of a workspace, or for auth.Everywhere all.
func namedTokens(tx *db.Tx, workspace string) ([]*token, error) {
	var where db.Where
	where.Add(`cluster_id IS NULL AND parent = '' AND role <> ?`, sessionRole)
	where.Equal("workspace", workspace)
	return liveTokens(tx, where.String()+` ORDER BY workspace, name`, where.Args...)
}

func liveTokens(tx *db.Tx, clause string, args ...any) ([]*token, error) {
	var rows []struct {
		Hash, Name, Role, Cluster, Workspace, Parent string
		PlanOnly                                     bool      `db:"plan_only"`
		Groups                                       db.Sealed `db:"sealed_groups"`
		Created, Expires                             db.Time
		storedScope
	}
	err := tx.Select(&rows, `
		SELECT hash, name, role, COALESCE(cluster_id, '') AS cluster, workspace, plan_only, sealed_groups, parent, addon, namespaces,
			created_at AS created, expires_at AS expires
		FROM tokens WHERE role <> '`+linkRole+`' AND `+isLive+` AND `+clause, args...)
	if err != nil {
		return nil, fmt.Errorf("read tokens: %w", err)
	}
	tokens := make([]*token, len(rows))
	for i, row := range rows {
		t := &token{
			Hash: row.Hash, Name: row.Name, Workspace: row.Workspace, PlanOnly: row.PlanOnly, Cluster: row.Cluster, Scope: row.scope(),
			Session: row.Role == sessionRole, Parent: row.Parent, CreatedAt: row.Created.Time, ExpiresAt: row.Expires.Time,
		}
		if row.Role != sessionRole && row.Role != agentRole {
			for role := range strings.SplitSeq(row.Role, ",") {
				t.Roles = append(t.Roles, v1.Role(role))
			}
		}
		if err := tx.Unseal("groups "+row.Hash, row.Groups, &t.Groups); err != nil {
			return nil, err
		}
		tokens[i] = t
	}
	return tokens, nil
}

// revokeFamily ends one token, its sign-in links, the sessions from those, and so on.
func revokeFamily(tx *db.Tx, hash string) error {
	err := tx.Exec(`
		WITH RECURSIVE family (hash) AS (
			SELECT hash FROM tokens WHERE hash = ? UNION SELECT t.hash FROM tokens t JOIN family f ON t.parent = f.hash
		)
		UPDATE tokens SET revoked_at = @now WHERE revoked_at IS NULL AND hash IN (SELECT hash FROM family)`, hash)
	return db.Wrap(err, "revoke the token")
}

// revokeByName ends the tokens or sessions of a name in a workspace, and reports whether there were any.
func revokeByName(tx *db.Tx, workspace, name string) (bool, error) {
	found, err := tx.Changed(`UPDATE tokens SET revoked_at = @now WHERE workspace = ? AND name = ? AND cluster_id IS NULL AND `+isLive, workspace, name)
	return found, db.Wrap(err, "revoke the token %s", name)
}
