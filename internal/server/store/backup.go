package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// A backup is a SQLite database, whichever kind it was taken from. So the
// migrations that open an old database open an old backup too.

// Backup writes one moment of a database, which may be in use, to a file. It needs no key, and what is sealed stays so.
func Backup(ctx context.Context, location, file string) error {
	if _, err := os.Stat(location); err != nil && !IsURL(location) {
		return err
	}
	source, err := open(ctx, engineAt(location, false), nil, func(s *Store, ctx context.Context) error {
		_, current, err := s.schema(ctx)
		if err == nil && !current {
			err = errors.New("no server of this release has used it yet; back it up with the release that runs on it")
		}
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(beside(file, func(scratch string) error {
		target, err := open(ctx, sqlite{scratch}, nil, func(s *Store, ctx context.Context) error {
			provider, _, err := s.schema(ctx)
			if err == nil {
				_, err = provider.Up(ctx)
			}
			return err
		})
		if err != nil {
			return err
		}
		if err := errors.Join(target.copyOf(ctx, source), target.Close()); err != nil {
			return err
		}
		// Reading a database that keeps a write-ahead log takes files beside it, which a read-only medium has no room for.
		db, err := sqlx.ConnectContext(ctx, "sqlite", sqlite{scratch}.source()+"?_pragma=journal_mode(DELETE)")
		if err != nil {
			return err
		}
		if err := db.Close(); err != nil {
			return err
		}
		if err := appendChecksum(scratch); err != nil {
			return fmt.Errorf("add the checksum: %w", err)
		}
		return os.Rename(scratch, file)
	}), source.Close())
}

// beside gives a function the path of a scratch file in the same file system as another.
func beside(file string, use func(scratch string) error) error {
	dir, err := os.MkdirTemp(filepath.Dir(file), ".slipway-")
	if err != nil {
		return err
	}
	return errors.Join(use(filepath.Join(dir, "slipway.db")), os.RemoveAll(dir))
}

// ErrNotEmpty tells that a restore would replace clusters or templates.
var ErrNotEmpty = errors.New("the database is not empty")

// Restored is the outcome of a restore.
type Restored struct {
	// Held counts the clusters.
	Held int
	// Forgotten are the clusters that Slipway has built since the backup, by their new names. Their machines still run.
	Forgotten []v1.ClusterName
}

// Restore makes a database, which may be in use, what a backup has, in one
// transaction. It starts a new epoch, and holds every cluster.
// A damaged backup changes nothing. The database's audit log and what it says of access and of machines are kept.
func Restore(ctx context.Context, file, location string, box *seal.Box, replace bool) (restored Restored, err error) {
	source, closeSource, err := openBackup(ctx, file, box)
	if err != nil {
		return restored, err
	}
	defer func() { err = errors.Join(err, closeSource()) }()
	if err := source.Read(ctx, Scope{}, (*Tx).verifySealed); err != nil {
		return restored, fmt.Errorf("%s is not a whole backup: %w", file, err)
	}
	target, err := Open(ctx, location, box)
	if err != nil {
		return restored, err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	var before struct{ Epoch, Things int64 }
	err = target.readers.GetContext(ctx, &before, `SELECT epoch, (SELECT COUNT(*) FROM templates) + (SELECT COUNT(*) FROM catalogs) AS things FROM installation`)
	if err != nil || before.Things > 0 && !replace {
		return restored, cmp.Or(err, ErrNotEmpty)
	}
	restored.Forgotten, err = target.replaceWith(ctx, source, func(t *Tx) error {
		t.Now, t.notices = time.Now(), []Notice{{}}
		ofBackup, err := t.Epoch()
		// The clock stands in for the epochs of earlier restores, which neither database may have seen.
		epoch := max(ofBackup+1, before.Epoch+1, t.Now.Unix())
		return errors.Join(err,
			t.exec(`UPDATE installation SET epoch = ?`, epoch),
			t.exec(`UPDATE clusters SET held = TRUE WHERE archived_at IS NULL`),
			t.exec(`UPDATE clusters SET lost_releases = ? WHERE held AND lost_releases = ?`, string(LostUnknown), string(NoneLost)),
			t.exec(`UPDATE machines SET holder = '', leased_until = 0`),
			t.get(&restored.Held, `SELECT COUNT(*) FROM clusters WHERE held`),
			t.Audit(v1.AuditEntry{Workspace: auth.Everywhere, Actor: "slipway restore", Action: "restore", Kind: "installation"}))
	})
	return restored, err
}

// openBackup opens a copy, since opening migrates.
func openBackup(ctx context.Context, file string, box *seal.Box) (_ *Store, closeIt func() error, err error) {
	dir, err := os.MkdirTemp("", "slipway-restore-")
	if err != nil {
		return nil, nil, err
	}
	scratch := filepath.Join(dir, "backup.db")
	db, err := sqlx.Open("sqlite", sqlite{file}.source()+"?mode=ro")
	if err == nil {
		if err = verifyFile(ctx, file, db); err == nil {
			_, err = db.ExecContext(ctx, `VACUUM INTO ?`, scratch)
		}
		err = errors.Join(err, db.Close())
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s is not a whole backup: %w", file, err), os.RemoveAll(dir))
	}
	s, err := Open(ctx, scratch, box)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("read %s: %w", file, err), os.RemoveAll(dir))
	}
	return s, func() error { return errors.Join(s.Close(), os.RemoveAll(dir)) }, nil
}

// copyOf makes the tables those of another store.
func (s *Store) copyOf(ctx context.Context, source *Store) error {
	return source.Read(ctx, Scope{}, func(from *Tx) error {
		return s.Write(ctx, Scope{}, func(to *Tx) error { return to.copyTables(from) })
	})
}

// replaceWith makes the tables those of a scratch copy of a backup, then runs a function in the same transaction.
// What outlasts a restore is read in that transaction too, so a revocation cannot fall between the two.
func (s *Store) replaceWith(ctx context.Context, scratch *Store, then func(*Tx) error) (forgotten []v1.ClusterName, err error) {
	err = scratch.Write(ctx, Scope{Now: time.Now()}, func(backup *Tx) error {
		carry, err := newCarryOver(backup)
		if err != nil {
			return err
		}
		return s.Write(ctx, Scope{}, func(to *Tx) error {
			if err := carry.from(to); err != nil {
				return fmt.Errorf("%w; if the database is damaged, restore into an empty one", err)
			}
			if err := to.copyTables(backup); err != nil {
				return err
			}
			forgotten = carry.forgotten
			return then(to)
		})
	})
	return forgotten, err
}

func (t *Tx) copyTables(from *Tx) error {
	for _, table := range slices.Backward(tables()) {
		if err := t.exec(`DELETE FROM ` + table.name); err != nil {
			return fmt.Errorf("empty %s: %w", table.name, err)
		}
	}
	for _, table := range tables() {
		err := from.each(`SELECT * FROM `+table.name, nil, func(columns []string, row []any) error {
			return t.exec(`INSERT `+namedRow{columns, row}.into(table.name), row...)
		})
		if err != nil {
			return fmt.Errorf("copy %s: %w", table.name, err)
		}
	}
	return nil
}

// each visits the rows of a query, as values that either database takes.
func (t *Tx) each(query string, args []any, visit func(columns []string, row []any) error) (err error) {
	rows, err := t.db.QueryxContext(t.ctx, sqlx.Rebind(sqlx.DOLLAR, query), args...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close(), rows.Err()) }()
	types, err := rows.ColumnTypes()
	columns := make([]string, len(types))
	for err == nil && rows.Next() {
		var row []any
		row, err = rows.SliceScan()
		for i, value := range row {
			if number, ok := value.(int64); ok && types[i].DatabaseTypeName() == "BOOLEAN" { // SQLite has none.
				row[i] = number != 0
			}
			columns[i] = types[i].Name()
		}
		if err == nil {
			err = visit(columns, row)
		}
	}
	return err
}
