// Package backup copies a database to a file and back.
//
// A backup is a SQLite database, whichever kind it was taken from. So the migrations that open an old database open an old backup too.
package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/jmoiron/sqlx"

	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Write writes one moment of a database, which may be in use, to a file. It needs no key, and what is sealed stays so.
func Write(ctx context.Context, location, file string) (err error) {
	ctx = auth.AsServer(ctx, auth.Everywhere)
	if _, err := os.Stat(location); err != nil && !db.IsURL(location) {
		return err
	}
	source, err := db.OpenSource(ctx, location)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	dir, err := os.MkdirTemp(filepath.Dir(file), ".slipway-") // In the same file system, for the rename.
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	scratch := filepath.Join(dir, "slipway.db")
	if err := copyToFile(ctx, source, scratch); err != nil {
		return err
	}
	if err := dropJournal(ctx, scratch); err != nil {
		return fmt.Errorf("finish the backup: %w", err)
	}
	if err := appendChecksum(scratch); err != nil {
		return fmt.Errorf("add the checksum: %w", err)
	}
	return os.Rename(scratch, file)
}

func copyToFile(ctx context.Context, source *db.DB, file string) (err error) {
	target, err := db.OpenEmpty(ctx, file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	return source.Read(ctx, auth.GlobalAdmin, func(from *db.Tx) error {
		return target.WriteAlone(ctx, func(to *db.Tx) error { return copyTables(from, to) })
	})
}

// dropJournal ends the write-ahead log. Reading a database that keeps one takes files beside it, which a read-only medium has no room for.
func dropJournal(ctx context.Context, file string) error {
	connection, err := sqlx.ConnectContext(ctx, "sqlite", db.FileURL(file)+"?_pragma=journal_mode(DELETE)")
	if err != nil {
		return err
	}
	return connection.Close()
}

func copyTables(from, to *db.Tx) error {
	for _, table := range slices.Backward(db.Tables()) {
		if err := to.Exec(`DELETE FROM ` + table.Name); err != nil {
			return fmt.Errorf("empty %s: %w", table.Name, err)
		}
	}
	for _, table := range db.Tables() {
		err := from.Each(`SELECT * FROM `+table.Name, nil, func(row db.Row) error { return to.Exec(`INSERT `+row.Into(table.Name), row.Values...) })
		if err != nil {
			return fmt.Errorf("copy %s: %w", table.Name, err)
		}
	}
	return nil
}
