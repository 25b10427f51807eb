// Package db is the server's database, SQLite or PostgreSQL: connections, transactions, locks, migrations and blobs.
// Each service has its own SQL, which both databases understand.
//
// The writers of one workspace wait for each other, so a transaction that writes sees no other change to its
// workspace. Readers have a snapshot, and wait for no one. No transaction that writes may grow with the fleet:
// larger work is done in chunks, with WriteChunk.
package db

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNotFound tells that a row does not exist.
var ErrNotFound = errors.New("not found")

const (
	// maxReaders bounds the connections that read.
	maxReaders = 8
	// defaultChunkSize keeps a chunk at about 25 ms.
	defaultChunkSize = 50
	closeTimeout     = 10 * time.Second
)

// Config tells which database to open.
type Config struct {
	// Location is a PostgreSQL URL, or the path of a SQLite file.
	Location string
	Box      *seal.Box
	// Now is the clock, and time.Now if it is nil.
	Now func() time.Time
	// ChunkSize is how many clusters one transaction works on. Zero is the default.
	ChunkSize int
}

// DB is an open database.
type DB struct {
	*Codec
	Now       func() time.Time
	ChunkSize int

	engine engine
	// queue is River's pool.
	writers, readers, queue *sqlx.DB
	jobs                    *river.Client[*sql.Tx]
	// writeLocks and chunkLocks put this replica's writers in a line, before they take a connection.
	writeLocks, chunkLocks keyedLock
	probing                singleflight.Group
	subscribers            []func([]Notice)
}

// engine is all that differs between the two databases.
type engine interface {
	fmt.Stringer
	connect(ctx context.Context, d *DB) error
	dialect() goose.Dialect
	jobDriver(*sql.DB) riverdriver.Driver[*sql.Tx]
	// migrating runs a function while no other replica migrates.
	migrating(ctx context.Context, d *DB, run func() error) error
	// localLock names the line in which this replica's holders of a lock wait.
	localLock(lock) string
	// lock waits until a transaction has a lock.
	lock(*Tx, lock) error
	// macros returns what the macros of a query stand for.
	macros() *strings.Replacer
	// list encodes the argument of IN (@list).
	list([]string) any
	execEach(tx *Tx, query string, rows [][]any) error
	// nextAuditIDs and resetAuditIDs are described on Tx.
	nextAuditIDs(tx *Tx, count int) ([]int64, error)
	resetAuditIDs(*Tx) error
	// publish sends a transaction's notices to the other replicas when it commits.
	publish(*Tx) error
	// listen receives what other replicas publish, until the context ends.
	listen(ctx context.Context, d *DB, onError func(error))
	// probe fails if the database cannot take writes.
	probe(ctx context.Context, d *DB) error
}

// IsURL reports whether a location is a PostgreSQL URL, and not the path of a SQLite file.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// Open opens a database, and creates or migrates its tables.
func Open(ctx context.Context, config Config) (*DB, error) {
	return open(ctx, config, true, (*DB).prepare)
}

// OpenSource opens a database to copy from. It needs no key, migrates nothing, and accepts a standby.
func OpenSource(ctx context.Context, location string) (*DB, error) {
	return open(ctx, Config{Location: location}, false, func(d *DB, ctx context.Context) error {
		_, current, err := d.schema(ctx)
		if err == nil && !current {
			return errors.New("no server of this release has used it yet; back it up with the release that runs on it")
		}
		return err
	})
}

// OpenEmpty creates a database to copy into. It needs no key.
func OpenEmpty(ctx context.Context, location string) (*DB, error) {
	return open(ctx, Config{Location: location}, true, func(d *DB, ctx context.Context) error {
		provider, _, err := d.schema(ctx)
		if err != nil {
			return err
		}
		_, err = provider.Up(ctx)
		return err
	})
}

func open(ctx context.Context, config Config, writes bool, prepare func(*DB, context.Context) error) (*DB, error) {
	d := &DB{Codec: &Codec{Box: config.Box}, Now: config.Now, ChunkSize: cmp.Or(config.ChunkSize, defaultChunkSize)}
	if d.Now == nil {
		d.Now = time.Now
	}
	d.engine = sqlite{config.Location}
	if IsURL(config.Location) {
		d.engine = newPostgres(config.Location, writes)
	}
	err := d.engine.connect(ctx, d)
	if err == nil {
		err = d.engine.migrating(ctx, d, func() error { return prepare(d, ctx) })
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", d.engine, err), d.Close())
	}
	return d, nil
}

func (d *DB) prepare(ctx context.Context) error {
	provider, _, err := d.schema(ctx)
	if err != nil {
		return err
	}
	// With the wrong key, nothing must be touched. Any other error means that there are no tables yet.
	if err := d.RefreshKey(ctx); errors.Is(err, seal.ErrWrongKey) {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	if err := d.openQueue(ctx); err != nil {
		return err
	}
	if err := d.WriteAlone(auth.AsServer(ctx, auth.Everywhere), initialize); err != nil {
		return err
	}
	return d.RefreshKey(ctx)
}

// schema refuses a database from a newer release, and reports whether it is from this one.
func (d *DB) schema(ctx context.Context) (provider *goose.Provider, current bool, _ error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, false, err
	}
	provider, err = goose.NewProvider(d.engine.dialect(), d.writers.DB, files)
	if err != nil {
		return nil, false, err
	}
	version, newest, err := provider.GetVersions(ctx)
	if err != nil {
		return nil, false, err
	}
	if version > newest {
		return nil, false, fmt.Errorf("its schema is version %d, but this release knows only %d; run a newer Slipway", version, newest)
	}
	return provider, version == newest, nil
}

// Close closes the database.
func (d *DB) Close() (err error) {
	for _, pool := range []*sqlx.DB{d.readers, d.queue, d.writers} {
		if pool != nil {
			err = errors.Join(err, closePool(pool))
		}
	}
	return err
}

// closePool also waits for the connections that are in use, since the last to close moves SQLite's log into its file.
func closePool(pool *sqlx.DB) error {
	if err := pool.Close(); err != nil {
		return err
	}
	closed := func(context.Context) (bool, error) { return pool.Stats().OpenConnections == 0, nil }
	err := wait.PollUntilContextTimeout(context.Background(), 5*time.Millisecond, closeTimeout, true, closed)
	return Wrap(err, "wait for the transactions under way")
}
