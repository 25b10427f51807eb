// Package store is the database, SQLite or PostgreSQL: its migrations and its
// one set of queries. It encrypts what it writes, and decides nothing.
//
// Writers take turns on both, so a transaction that writes sees no other's
// changes while it runs. Readers have a snapshot, and wait for no one.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"golang.org/x/sync/singleflight"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNotFound tells that a row is not there.
var ErrNotFound = errors.New("not found")

// mostReaders bounds the connections that read.
const mostReaders = 8

// Store is an open database.
type Store struct {
	engine
	// writer has one connection. queue is River's.
	writer, readers, queue *sqlx.DB
	inserter               *river.Client[*sql.Tx]
	box                    *seal.Box
	key                    atomic.Pointer[revision.Key]
	batch                  batch
	peeks                  sync.Map
	probing                singleflight.Group
	hearers                []func([]Notice)
}

// engine is all that differs between the two databases.
type engine interface {
	fmt.Stringer
	connect(ctx context.Context, s *Store) error
	dialect() goose.Dialect
	driver(*sql.DB) riverdriver.Driver[*sql.Tx]
	// alone runs a function while no other replica migrates.
	alone(ctx context.Context, s *Store, run func() error) error
	// turn waits until a transaction is the only one that writes.
	turn(*Tx) error
	// publish has other replicas hear of a transaction's notices when it commits.
	publish(*Tx) error
	// listen passes what other replicas publish on, until the context ends.
	listen(ctx context.Context, s *Store, trouble func(error))
	statement(t *Tx, query string) (statement, error)
	// probe fails if the database cannot take writes.
	probe(ctx context.Context, s *Store) error
}

// IsURL reports whether a location is a PostgreSQL URL, and not the path of a SQLite file.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// Open opens a database, creating and migrating its tables as needed.
func Open(ctx context.Context, location string, box *seal.Box) (*Store, error) {
	return open(ctx, engineAt(location, true), box, (*Store).prepare)
}

// engineAt returns the engine for a location. One that is not for writing may use a standby.
func engineAt(location string, writes bool) engine {
	if IsURL(location) {
		return newPostgres(location, writes)
	}
	return sqlite{location}
}

func open(ctx context.Context, e engine, box *seal.Box, then func(*Store, context.Context) error) (*Store, error) {
	s := &Store{box: box, engine: e}
	err := s.connect(ctx, s)
	if err == nil {
		err = s.alone(ctx, s, func() error { return then(s, ctx) })
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", s.engine, err), s.Close())
	}
	return s, nil
}

func (s *Store) prepare(ctx context.Context) error {
	provider, _, err := s.schema(ctx)
	if err != nil {
		return err
	}
	// With the wrong key, nothing must be touched. That there is no table to ask yet is found out next.
	if err := s.Refresh(ctx); errors.Is(err, seal.ErrWrongKey) {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	if err := s.openQueue(ctx); err != nil {
		return err
	}
	fresh := make([]byte, 32)
	rand.Read(fresh)
	err = s.Write(ctx, Scope{}, func(tx *Tx) error {
		err := tx.exec(`INSERT INTO installation VALUES (1, 1, ?) ON CONFLICT DO NOTHING`, s.box.Seal("the database", fresh))
		return errors.Join(err, tx.proveKeys(), tx.indexClusters())
	})
	return errors.Join(err, s.Refresh(ctx))
}

// schema refuses a database from a newer release, and reports whether it is from this one.
func (s *Store) schema(ctx context.Context) (provider *goose.Provider, current bool, err error) {
	files, err := fs.Sub(migrations, "migrations")
	if err == nil {
		provider, err = goose.NewProvider(s.dialect(), s.writer.DB, files)
	}
	if err != nil {
		return nil, false, err
	}
	version, newest, err := provider.GetVersions(ctx)
	if err == nil && version > newest {
		err = fmt.Errorf("its schema is version %d, but this release knows only %d; run a newer Slipway", version, newest)
	}
	return provider, version == newest, err
}

// Refresh reads the digest key, which a restore may have replaced. That also proves that the encryption key is the right one.
func (s *Store) Refresh(ctx context.Context) error {
	var sealed []byte
	if err := s.readers.GetContext(ctx, &sealed, `SELECT sealed_digest_key FROM installation`); err != nil {
		return err
	}
	key, err := s.box.Open("the database", sealed)
	if err == nil {
		s.key.Store(new(revision.Key(key)))
	}
	return err
}

// Key makes the digests that name revisions and unique values.
func (s *Store) Key() revision.Key { return *s.key.Load() }

// Hear has a function called with the notices of every commit. It must be called before the store is shared.
func (s *Store) Hear(hear func([]Notice)) { s.hearers = append(s.hearers, hear) }

func (s *Store) heard(notices []Notice) {
	for _, hear := range s.hearers {
		hear(notices)
	}
}

// Seal encrypts what is handed to a client and comes back, for one purpose.
func (s *Store) Seal(purpose string, plain []byte) []byte {
	return s.box.Seal("handed out: "+purpose, plain)
}

// Unseal is the reverse of Seal.
func (s *Store) Unseal(purpose string, sealed []byte) ([]byte, error) {
	return s.box.Open("handed out: "+purpose, sealed)
}

// Listen hears the commits of other replicas too, until the context ends.
func (s *Store) Listen(ctx context.Context, trouble func(error)) { s.listen(ctx, s, trouble) }

// Close closes the database.
func (s *Store) Close() (err error) {
	for _, db := range []*sqlx.DB{s.readers, s.queue, s.writer} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return err
}

// Epoch returns the number that a restore from backup raises.
func (t *Tx) Epoch() (epoch int64, err error) {
	err = t.get(&epoch, `SELECT epoch FROM installation`)
	return epoch, err
}

// Secret returns what all replicas share under a name. The first to ask makes it.
func (t *Tx) Secret(name string, create func() ([]byte, error)) (value []byte, err error) {
	switch err = t.get(&value, `SELECT sealed_value FROM secrets WHERE name = ?`, name); {
	case err == nil:
		return t.store.box.Open("secret "+name, value)
	case !errors.Is(err, ErrNotFound):
		return nil, err
	}
	if value, err = create(); err != nil {
		return nil, err
	}
	return value, t.exec(`INSERT INTO secrets VALUES (?, ?)`, name, t.store.box.Seal("secret "+name, value))
}
