// Package store is the database: its migrations and its queries. It encrypts
// what it writes, and decides nothing.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river"
	_ "modernc.org/sqlite" // The driver.

	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/seal"
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNotFound tells that a row is not there.
var ErrNotFound = errors.New("not found")

// mostReaders bounds the connections that read. Readers never wait for the writer.
const mostReaders = 8

// Store is an open database.
type Store struct {
	// Key makes the digests that name revisions and unique values.
	Key revision.Key

	writer, readers *sqlx.DB
	inserter        *river.Client[*sql.Tx]
	box             *seal.Box
}

// Open opens a SQLite database, creating and migrating it as needed.
func Open(ctx context.Context, path string, box *seal.Box) (*Store, error) {
	s := &Store{box: box}
	if err := s.open(ctx, path); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), s.Close())
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, path string) error {
	// SQLite would create the file readable by all.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	// synchronous(FULL) makes a commit survive the loss of power, not only of the process.
	source := "file:" + (&url.URL{Path: path}).EscapedPath() +
		"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)"
	if s.writer, err = sqlx.Open("sqlite", source+"&_txlock=immediate"); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	if s.readers, err = sqlx.Open("sqlite", source+"&_pragma=query_only(1)"); err != nil {
		return err
	}
	s.readers.SetMaxOpenConns(mostReaders)
	s.readers.SetMaxIdleConns(mostReaders)
	if err := s.migrate(ctx); err != nil {
		return err
	}
	if err := s.openQueue(ctx); err != nil {
		return err
	}
	return s.Write(ctx, time.Time{}, s.loadKey)
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.writer.DB, files)
	if err != nil {
		return err
	}
	current, newest, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > newest {
		return fmt.Errorf("its schema is version %d, but this release knows only %d; run a newer Slipway", current, newest)
	}
	_, err = provider.Up(ctx)
	return err
}

// loadKey reads the digest key, which also proves that the encryption key is the right one.
func (s *Store) loadKey(tx *Tx) error {
	fresh := make([]byte, 32)
	rand.Read(fresh)
	if err := tx.exec(`INSERT INTO installation VALUES (1, 1, ?) ON CONFLICT DO NOTHING`, s.box.Seal("the database", fresh)); err != nil {
		return err
	}
	var sealed []byte
	err := tx.get(&sealed, `SELECT sealed_digest_key FROM installation`)
	if err == nil {
		s.Key, err = s.box.Open("the database", sealed)
	}
	return err
}

// Close closes the database.
func (s *Store) Close() (err error) {
	for _, db := range []*sqlx.DB{s.readers, s.writer} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return err
}

// Tx is one transaction, at one time.
type Tx struct {
	Now time.Time

	ctx   context.Context
	tx    *sqlx.Tx
	store *Store
	// statements saves preparing a query again for each of thousands of clusters.
	statements map[string]*sqlx.Stmt
}

// Read runs a function on one snapshot of the database.
func (s *Store) Read(ctx context.Context, now time.Time, run func(*Tx) error) error {
	return s.transact(ctx, s.readers, now, run)
}

// Write runs a function alone among writers, and commits unless it fails.
func (s *Store) Write(ctx context.Context, now time.Time, run func(*Tx) error) error {
	return s.transact(ctx, s.writer, now, run)
}

func (s *Store) transact(ctx context.Context, db *sqlx.DB, now time.Time, run func(*Tx) error) error {
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // It fails only after a commit, or with a connection that is gone.
	if err := run(&Tx{Now: now, ctx: ctx, tx: tx, store: s, statements: map[string]*sqlx.Stmt{}}); err != nil {
		return err
	}
	return tx.Commit()
}

func (t *Tx) exec(query string, args ...any) error {
	_, err := t.changed(query, args...)
	return err
}

// prepare returns a statement that lasts as long as the transaction.
func (t *Tx) prepare(query string) (statement *sqlx.Stmt, err error) {
	if statement = t.statements[query]; statement == nil {
		if statement, err = t.tx.PreparexContext(t.ctx, t.tx.Rebind(query)); err == nil {
			t.statements[query] = statement
		}
	}
	return statement, err
}

// changed reports whether a statement touched a row.
func (t *Tx) changed(query string, args ...any) (bool, error) {
	statement, err := t.prepare(query)
	if err != nil {
		return false, err
	}
	result, err := statement.ExecContext(t.ctx, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

func (t *Tx) get(into any, query string, args ...any) error {
	statement, err := t.prepare(query)
	if err == nil {
		err = statement.GetContext(t.ctx, into, args...)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

func (t *Tx) list(into any, query string, args ...any) error {
	statement, err := t.prepare(query)
	if err != nil {
		return err
	}
	return statement.SelectContext(t.ctx, into, args...)
}

// listIn is list for a query with a slice among its arguments, as in IN (?).
func (t *Tx) listIn(into any, query string, args ...any) error {
	query, args, err := sqlx.In(query, args...)
	if err != nil {
		return err
	}
	return t.list(into, query, args...)
}

func (t *Tx) now() int64 { return t.Now.UnixMilli() }

// moment is a column of milliseconds since 1970. Null is the zero time.
type moment struct{ time.Time }

func (m *moment) Scan(column any) error {
	var milliseconds sql.NullInt64
	err := milliseconds.Scan(column)
	if milliseconds.Valid {
		m.Time = time.UnixMilli(milliseconds.Int64).UTC()
	}
	return err
}

// sealed is a query argument that is stored as encrypted JSON.
type sealed struct {
	box   *seal.Box
	place string
	value any
}

func (t *Tx) seal(place string, value any) sealed { return sealed{t.store.box, place, value} }

func (s sealed) Value() (driver.Value, error) {
	text, err := json.Marshal(s.value)
	return s.box.Seal(s.place, text), err
}

// unseal reads what seal stored. It leaves into alone if the column is null.
func (t *Tx) unseal(place string, column []byte, into any) error {
	if column == nil {
		return nil
	}
	text, err := t.store.box.Open(place, column)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// Epoch returns the number that a restore from backup raises.
func (t *Tx) Epoch() (epoch int64, err error) {
	err = t.get(&epoch, `SELECT epoch FROM installation`)
	return epoch, err
}
