package db

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	sqlitedriver "modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"
)

// probeSize is the room, in bytes, without which a disk counts as full.
const probeSize = 256 << 10

// Outage says why the database takes no writes, if an error is of that sort, and otherwise returns "".
// The text names no host or path, so anyone may read it.
func Outage(err error) string {
	switch code := sqlState(err); {
	case code == codeDiskFull, sqliteFull(err), errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return "the database's disk is full"
	case code == codeReadOnly, errors.Is(err, pgconn.ErrReadOnlyConnection), errors.Is(err, syscall.EROFS):
		return "the database is read-only"
	}
	return ""
}

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

func sqliteFull(err error) bool {
	failure, ok := errors.AsType[*sqlitedriver.Error](err)
	return ok && failure.Code() == sqlitecodes.SQLITE_FULL
}

// Writable fails if the database cannot take writes. It waits for no writer, and callers at one time share a probe.
func (d *DB) Writable(ctx context.Context) error {
	_, err, _ := d.probing.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
		defer cancel()
		return nil, d.engine.probe(ctx, d)
	})
	return err
}

// probe writes a file beside the database. A small transaction would prove nothing, as it fits into pages that exist.
func (e sqlite) probe(context.Context, *DB) error {
	file, err := os.CreateTemp(filepath.Dir(e.path), ".probe-")
	if err != nil {
		return fmt.Errorf("create a file beside the database: %w", err)
	}
	if err := os.Remove(file.Name()); err != nil { // At once, so that a crash leaves nothing.
		return errors.Join(err, file.Close())
	}
	content := make([]byte, probeSize)
	rand.Read(content) // A file system may compress.
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// probe looks for room only once a write has found none, since PostgreSQL does not tell how much it has.
func (e *postgres) probe(ctx context.Context, d *DB) error {
	generation := e.primary.current()
	var readOnly bool
	if err := d.queue.GetContext(ctx, &readOnly, `SELECT current_setting('transaction_read_only') = 'on'`); err != nil {
		return fmt.Errorf("ask whether the database takes writes: %w", err)
	}
	if readOnly {
		e.primary.drop(generation)
		return pgconn.ErrReadOnlyConnection
	}
	if !e.diskFull.Load() {
		return nil
	}
	tx, err := d.queue.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("look for room in the database: %w", err)
	}
	defer func() { _ = tx.Rollback() }() // The table is never committed, also if this fails.
	const rowSize = 1024
	_, err = tx.ExecContext(ctx, fmt.Sprintf(`CREATE UNLOGGED TABLE probe_%s AS SELECT repeat('x', %d) FROM generate_series(1, %d)`,
		rand.Text(), rowSize, probeSize/rowSize))
	if err != nil {
		return fmt.Errorf("look for room in the database: %w", err)
	}
	e.diskFull.Store(false)
	return nil
}

// watchDisk notes the writes that find no room, on any connection.
func (e *postgres) watchDisk() {
	next := e.config.OnPgError
	e.config.OnPgError = func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		if err.Code == codeDiskFull {
			e.diskFull.Store(true)
		}
		return next(conn, err)
	}
}
