package db

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/url"
	"os"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riversqlite"
)

// sqlite is a file that one server has to itself. It has one writer at a time, so all locks are the same.
type sqlite struct{ path string }

// FileURL returns the name under which SQLite's driver opens a file.
func FileURL(path string) string { return "file:" + (&url.URL{Path: path}).EscapedPath() }

func (e sqlite) String() string { return e.path }

func (e sqlite) connect(_ context.Context, d *DB) error {
	// SQLite would create the file readable by all.
	file, err := os.OpenFile(e.path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	pool := func(options string, connections int) *sqlx.DB {
		// synchronous(FULL) makes a commit survive the loss of power, not only of the process.
		const common = "?_pragma=busy_timeout(120000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)"
		pool := sql.OpenDB(sqliteConnector{FileURL(e.path) + common + options})
		pool.SetMaxOpenConns(connections)
		pool.SetMaxIdleConns(connections)
		return sqlx.NewDb(pool, "sqlite")
	}
	d.writers = pool("&_txlock=immediate&_pragma=cache_size(-16000)", 1)
	d.readers = pool("&_pragma=query_only(1)", maxReaders)
	d.queue = d.writers
	return nil
}

func (sqlite) dialect() goose.Dialect                                     { return goose.DialectSQLite3 }
func (sqlite) jobDriver(pool *sql.DB) riverdriver.Driver[*sql.Tx]         { return riversqlite.New(pool) }
func (sqlite) migrating(_ context.Context, _ *DB, run func() error) error { return run() }
func (sqlite) localLock(lock) string                                      { return "" }
func (sqlite) lock(*Tx, lock) error                                       { return nil } // BEGIN IMMEDIATE has taken it.
func (sqlite) resetAuditIDs(*Tx) error                                    { return nil }
func (sqlite) publish(*Tx) error                                          { return nil }
func (sqlite) listen(context.Context, *DB, func(error))                   {}

func (sqlite) macros() *strings.Replacer {
	return strings.NewReplacer(
		"IN (@list)", "IN (SELECT value FROM json_each(?))",
		"@clock", "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
		"@skip_locked", "")
}

func (sqlite) list(items []string) any {
	text, _ := json.Marshal(append([]string{}, items...)) // It holds only strings.
	return string(text)
}

func (sqlite) execEach(tx *Tx, query string, rows [][]any) error {
	for _, row := range rows {
		if _, err := tx.sql.ExecContext(tx.ctx, query, row...); err != nil {
			return err
		}
	}
	return nil
}

func (sqlite) nextAuditIDs(tx *Tx, count int) ([]int64, error) {
	var last int64
	if err := tx.Get(&last, `SELECT COALESCE(MAX(id), 0) FROM audit`); err != nil {
		return nil, err
	}
	ids := make([]int64, count)
	for i := range ids {
		ids[i] = last + 1 + int64(i)
	}
	return ids, nil
}
