package sourcedb

import (
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Whoever holds a Git source's lease plans its commits, and writes to its forge. Leases go by the database's clock.

// Placed names a source of any workspace.
type Placed struct{ Workspace, Name string }

// All returns the Git sources of all workspaces that have not been deleted.
func All(tx *db.Tx) (all []Placed, _ error) {
	err := tx.Select(&all, `
		SELECT d.workspace, d.name FROM documents d JOIN workspaces w ON w.name = d.workspace
		WHERE d.kind = ? AND w.archived_at IS NULL`, v1.KindSource)
	return all, db.Wrap(err, "list the sources")
}

// HasGitSources reports whether the transaction's workspace has any.
func HasGitSources(tx *db.Tx) (bool, error) {
	found, err := tx.Exists(`SELECT 1 FROM documents WHERE kind = ? AND workspace = @workspace`, v1.KindSource)
	return found, db.Wrap(err, "look for sources")
}

// Leased reports whether anyone holds the lease.
func Leased(tx *db.Tx, source string) (bool, error) {
	leased, err := tx.Exists(`SELECT 1 FROM git_sources WHERE name = ? AND workspace = @workspace AND leased_until >= @clock`, source)
	return leased, db.Wrap(err, "read the lease of source %s", source)
}

// TakeLease reports whether the lease was free.
func TakeLease(tx *db.Tx, source, holder string, duration time.Duration) (bool, error) {
	taken, err := tx.Changed(`
		INSERT INTO git_sources (name, holder, leased_until, workspace) VALUES (?, ?, @clock + ?, @workspace)
		ON CONFLICT (name, workspace) DO UPDATE SET holder = excluded.holder, leased_until = excluded.leased_until
		WHERE git_sources.leased_until < @clock`, source, holder, duration.Milliseconds())
	return taken, db.Wrap(err, "take the lease of source %s", source)
}

// RenewLease reports whether the lease is still the holder's.
func RenewLease(tx *db.Tx, source, holder string, duration time.Duration) (bool, error) {
	held, err := tx.Changed(`UPDATE git_sources SET leased_until = @clock + ? WHERE name = ? AND holder = ? AND workspace = @workspace`,
		duration.Milliseconds(), source, holder)
	return held, db.Wrap(err, "renew the lease of source %s", source)
}

// ReleaseLease gives it up.
func ReleaseLease(tx *db.Tx, source, holder string) error {
	err := tx.Exec(`UPDATE git_sources SET holder = '', leased_until = 0 WHERE name = ? AND holder = ? AND workspace = @workspace`, source, holder)
	return db.Wrap(err, "give up the lease of source %s", source)
}
