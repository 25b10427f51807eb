package db

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"

	"github.com/slipway-fleet/slipway/internal/server/auth"
)

const (
	// The advisory locks of the whole installation. Their upper half spells "slip".
	installationKey int64 = 0x736c6970_00000001
	migrationKey    int64 = 0x736c6970_00000002
	accessKey       int64 = 0x736c6970_00000003

	// maxWriters bounds the connections that write, and so the workspaces that one replica changes at once.
	maxWriters = 4
	// connectTimeout is how long a host that is gone delays the try of the URL's next, unless the URL says otherwise.
	connectTimeout = 10 * time.Second
	// maxIdleTime is when a connection is closed, so that a pooler can give its place to another replica.
	maxIdleTime = 30 * time.Second
)

// postgres is a database that replicas share.
type postgres struct {
	config *pgx.ConnConfig
	// replica tells this replica's own notifications from the others'.
	replica string
	primary primary
	// diskFull is set from a write that finds no room until a probe finds some.
	diskFull atomic.Bool
}

func newPostgres(url string, writes bool) *postgres {
	e := &postgres{replica: rand.Text()}
	e.config, _ = pgx.ParseConfig(url) // connect reports that. The error may quote the password.
	if e.config == nil {
		return e
	}
	e.config.ConnectTimeout = cmp.Or(e.config.ConnectTimeout, connectTimeout)
	if writes {
		e.primary.require(e.config)
		e.watchDisk()
	}
	return e
}

func (e *postgres) String() string {
	if e.config == nil {
		return "the database"
	}
	return fmt.Sprintf("the database %s on %s:%d", e.config.Database, e.config.Host, e.config.Port)
}

func (e *postgres) connect(ctx context.Context, d *DB) error {
	if e.config == nil {
		return errors.New("its URL is not valid; write it as postgres://USER:PASSWORD@HOST:PORT/NAME")
	}
	pool := func(connections int) *sqlx.DB {
		pool := stdlib.OpenDB(*e.config.Copy(), stdlib.OptionAfterConnect(preferIndexes), stdlib.OptionResetSession(e.primary.checkReuse))
		pool.SetConnMaxIdleTime(maxIdleTime)
		pool.SetMaxOpenConns(connections)
		pool.SetMaxIdleConns(connections)
		return sqlx.NewDb(pool, "pgx")
	}
	d.writers = pool(maxWriters)
	d.readers = pool(maxReaders - 2)
	d.queue = pool(2)
	return d.readers.PingContext(ctx)
}

// preferIndexes keeps a statement that was prepared while a table was small from scanning it once one plan has filled it.
// The scans that remain then look costly enough to be compiled, which takes longer than they do.
func preferIndexes(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SET enable_seqscan = off; SET jit = off`)
	return err
}

func (*postgres) dialect() goose.Dialect { return goose.DialectPostgres }
func (*postgres) jobDriver(pool *sql.DB) riverdriver.Driver[*sql.Tx] {
	return riverdatabasesql.New(pool)
}
func (*postgres) localLock(l lock) string { return fmt.Sprint(l) }
func (*postgres) list(items []string) any { return append([]string{}, items...) }

func (*postgres) macros() *strings.Replacer {
	return strings.NewReplacer(
		"IN (@list)", "= ANY (?)",
		"@clock", "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)",
		"@skip_locked", "FOR UPDATE SKIP LOCKED")
}

func (*postgres) migrating(ctx context.Context, d *DB, run func() error) error {
	return d.Read(auth.AsServer(ctx, auth.Everywhere), auth.GlobalAdmin, func(tx *Tx) error {
		if err := tx.Exec(`SELECT pg_advisory_xact_lock(?)`, migrationKey); err != nil {
			return fmt.Errorf("wait for other replicas to migrate: %w", err)
		}
		return run()
	})
}

// lock also sets a timeout: a replica whose machine is lost closes no connection, and would keep the lock until TCP gives up.
// That is no startup parameter, because PgBouncer refuses those.
func (*postgres) lock(tx *Tx, l lock) error {
	const withTimeout = `SELECT set_config('idle_in_transaction_session_timeout', '30s', TRUE), `
	switch l.kind {
	case sharedLock:
		return tx.Exec(withTimeout+`pg_advisory_xact_lock_shared(?)`, installationKey)
	case workspaceLock:
		return tx.Exec(withTimeout+`pg_advisory_xact_lock_shared(?), pg_advisory_xact_lock(?)`, installationKey, workspaceKey(l.workspace))
	case aloneLock:
		return tx.Exec(withTimeout+`pg_advisory_xact_lock(?)`, installationKey)
	default:
		return tx.Exec(`SELECT pg_advisory_xact_lock(?)`, accessKey)
	}
}

func workspaceKey(workspace string) int64 {
	hash := fnv.New64a()
	fmt.Fprint(hash, "slipway workspace ", workspace)
	return int64(hash.Sum64())
}

func (*postgres) execEach(tx *Tx, query string, rows [][]any) error {
	var batch pgx.Batch
	for _, row := range rows {
		batch.Queue(query, row...)
	}
	return tx.conn.Raw(func(conn any) error { return conn.(*stdlib.Conn).Conn().SendBatch(tx.ctx, &batch).Close() })
}

func (*postgres) nextAuditIDs(tx *Tx, count int) ([]int64, error) {
	var ids []int64
	err := tx.Select(&ids, `SELECT nextval('audit_ids') FROM generate_series(1, ?)`, count)
	return ids, err
}

// resetAuditIDs also creates the sequence, which cannot be in a migration that SQLite runs too. It never goes back,
// since a rollback would not undo that.
func (*postgres) resetAuditIDs(tx *Tx) error {
	if err := tx.Exec(`CREATE SEQUENCE IF NOT EXISTS audit_ids`); err != nil {
		return err
	}
	return tx.Exec(`SELECT setval('audit_ids', MAX(id)) FROM audit HAVING MAX(id) >= (SELECT last_value FROM audit_ids)`)
}
