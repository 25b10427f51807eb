package store

import (
	"context"
	"database/sql"
	"net/url"
	"os"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // The driver.
)

// sqlite is a file that one server has to itself.
type sqlite struct{ path string }

func (e sqlite) String() string { return e.path }

func (e sqlite) source() string { return "file:" + (&url.URL{Path: e.path}).EscapedPath() }

func (e sqlite) connect(_ context.Context, s *Store) error {
	// SQLite would create the file readable by all.
	file, err := os.OpenFile(e.path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	// synchronous(FULL) makes a commit survive the loss of power, not only of the process.
	source := e.source() + "?_pragma=busy_timeout(120000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)"
	if s.writer, err = sqlx.Open("sqlite", source+"&_txlock=immediate&_pragma=cache_size(-32000)"); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	if s.readers, err = sqlx.Open("sqlite", source+"&_pragma=query_only(1)"); err != nil {
		return err
	}
	s.readers.SetMaxOpenConns(mostReaders)
	s.readers.SetMaxIdleConns(mostReaders)
	s.queue = s.writer
	return nil
}

func (sqlite) dialect() goose.Dialect                                    { return goose.DialectSQLite3 }
func (sqlite) driver(db *sql.DB) riverdriver.Driver[*sql.Tx]             { return riversqlite.New(db) }
func (sqlite) alone(_ context.Context, _ *Store, run func() error) error { return run() }
func (sqlite) turn(*Tx) error                                            { return nil } // BEGIN IMMEDIATE has taken it.
func (sqlite) publish(*Tx) error                                         { return nil }
func (sqlite) listen(context.Context, *Store, func(error))               {}

// statement prepares a query once for a transaction, which may run it for each
// of thousands of clusters; and once for good if it is one of the few that Peek runs.
func (sqlite) statement(t *Tx, query string) (_ statement, err error) {
	if t.tx == nil {
		if known, ok := t.store.peeks.Load(query); ok {
			return known.(*sqlx.Stmt), nil
		}
		prepared, err := t.store.readers.PreparexContext(t.ctx, query) // The database's end closes it.
		if err == nil {
			t.store.peeks.Store(query, prepared)
		}
		return prepared, err
	}
	if t.statements[query] == nil {
		if t.statements[query], err = t.tx.PreparexContext(t.ctx, query); err != nil { // The transaction's end closes it.
			return nil, err
		}
	}
	return t.statements[query], nil
}
