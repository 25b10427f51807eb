package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jmoiron/sqlx"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/maintenance"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// ErrNotEmpty tells that a restore would replace clusters or templates.
var ErrNotEmpty = errors.New("the database is not empty")

// Restored is the outcome of a restore.
type Restored struct {
	// Held counts the clusters.
	Held int
	// Forgotten are the clusters that Slipway has built since the backup, by their new names. Their machines still run.
	Forgotten []v1.ClusterName
}

// Restore makes a database, which may be in use, what a backup has, in one transaction. It starts a new epoch, and holds every cluster.
// A damaged backup changes nothing. The database's audit log and what it says of access and of machines are kept.
func Restore(ctx context.Context, file, location string, box *seal.Box, replace bool) (restored Restored, err error) {
	ctx = auth.WithCaller(ctx, auth.System("slipway restore", auth.Everywhere))
	dir, err := os.MkdirTemp("", "slipway-restore-")
	if err != nil {
		return restored, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	scratch, err := openCopy(ctx, file, filepath.Join(dir, "backup.db"), box)
	if err != nil {
		return restored, err
	}
	defer func() { err = errors.Join(err, scratch.Close()) }()
	if err := scratch.Read(ctx, auth.GlobalAdmin, verifySealed); err != nil {
		return restored, fmt.Errorf("%s is not a whole backup: %w", file, err)
	}
	if err := maintenance.Upgrade(ctx, scratch); err != nil {
		return restored, fmt.Errorf("read %s: %w", file, err)
	}
	target, err := db.Open(ctx, db.Config{Location: location, Box: box})
	if err != nil {
		return restored, err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	inUse, err := db.Query(ctx, target, auth.GlobalAdmin, func(tx *db.Tx) (bool, error) {
		return tx.Exists(`SELECT 1 FROM templates UNION ALL SELECT 1 FROM catalogs`)
	})
	if err != nil {
		return restored, fmt.Errorf("look into the database: %w", err)
	}
	if inUse && !replace {
		return restored, ErrNotEmpty
	}
	return replaceTables(ctx, scratch, target)
}

// openCopy opens a copy of a backup, since opening migrates.
func openCopy(ctx context.Context, file, copied string, box *seal.Box) (*db.DB, error) {
	if err := verifyAndCopy(ctx, file, copied); err != nil {
		return nil, fmt.Errorf("%s is not a whole backup: %w", file, err)
	}
	scratch, err := db.Open(ctx, db.Config{Location: copied, Box: box})
	return scratch, db.Wrap(err, "read %s", file)
}

func verifyAndCopy(ctx context.Context, file, copied string) (err error) {
	connection, err := sqlx.Open("sqlite", db.FileURL(file)+"?mode=ro")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, connection.Close()) }()
	if err := verifyFile(ctx, file, connection); err != nil {
		return err
	}
	_, err = connection.ExecContext(ctx, `VACUUM INTO ?`, copied)
	return err
}

// replaceTables reads what outlasts a restore in the transaction that restores, so a revocation cannot fall between the two.
func replaceTables(ctx context.Context, scratch, target *db.DB) (restored Restored, _ error) {
	err := scratch.WriteAlone(ctx, func(backup *db.Tx) error {
		carry, err := newCarryOver(backup)
		if err != nil {
			return err
		}
		return target.WriteAlone(ctx, func(tx *db.Tx) error {
			lastEpoch, err := db.Epoch(tx)
			if err != nil {
				return err
			}
			if err := carry.from(tx); err != nil {
				return fmt.Errorf("%w; if the database is damaged, restore into an empty one", err)
			}
			if err := copyTables(backup, tx); err != nil {
				return err
			}
			restored.Forgotten = carry.forgotten
			restored.Held, err = beginEpoch(tx, lastEpoch)
			return err
		})
	})
	return restored, err
}

// beginEpoch holds every cluster, and counts them.
func beginEpoch(tx *db.Tx, last int64) (held int, _ error) {
	ofBackup, err := db.Epoch(tx)
	if err != nil {
		return 0, err
	}
	// The clock stands in for the epochs of earlier restores, which neither database may have seen.
	if err := tx.Exec(`UPDATE installation SET epoch = ?`, max(ofBackup+1, last+1, tx.Now.Unix())); err != nil {
		return 0, fmt.Errorf("begin a new epoch: %w", err)
	}
	for _, statement := range []string{
		`UPDATE clusters SET held = TRUE WHERE archived_at IS NULL`,
		`UPDATE clusters SET lost_releases = '` + string(clusterdb.LostUnknown) + `' WHERE held AND lost_releases = '` + string(clusterdb.NoneLost) + `'`,
		`UPDATE machines SET holder = '', leased_until = 0`,
		// Rollouts must notice that their clusters are held.
		`UPDATE members SET due_at = @now WHERE plan IN (SELECT plan FROM rollouts WHERE ended_at IS NULL)`,
		`UPDATE rollouts SET due_at = @now, timer_at = 0 WHERE ended_at IS NULL`,
	} {
		if err := tx.Exec(statement); err != nil {
			return 0, fmt.Errorf("hold the clusters: %w", err)
		}
	}
	// A destroy runs on a held cluster too, and a new cluster would not be held.
	if err := plandb.AbortAllStarts(tx); err != nil {
		return 0, err
	}
	if err := tx.Get(&held, `SELECT COUNT(*) FROM clusters WHERE held`); err != nil {
		return 0, fmt.Errorf("count the clusters: %w", err)
	}
	if err := tx.ResetAuditIDs(); err != nil {
		return 0, err
	}
	tx.Notify("", "")
	return held, audit.RecordIn(tx, auth.Everywhere, "restore", "installation", "")
}
