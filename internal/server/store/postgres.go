package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jackc/pgxlisten"
	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
)

const (
	// The advisory locks. Their upper half spells "slip".
	writeLock, migrationLock int64 = 0x736c6970_00000001, 0x736c6970_00000002
	channel                        = "slipway"
	// longestPayload stays under NOTIFY's 8,000 bytes.
	longestPayload = 7000
	// connectTimeout is how long a host that is gone delays the try of the URL's next, unless the URL says otherwise.
	connectTimeout = 10 * time.Second
	// longestIdle is when a connection is closed, so that a pooler can give its place to another replica.
	longestIdle = 30 * time.Second
)

// postgres is a database that replicas share.
type postgres struct {
	config *pgx.ConnConfig
	// replica tells this store's own notifications from the others'.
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

func (e *postgres) connect(ctx context.Context, s *Store) error {
	if e.config == nil {
		return errors.New("its URL is not valid; write it as postgres://USER:PASSWORD@HOST:PORT/NAME")
	}
	pool := func(connections int) *sqlx.DB {
		db := sqlx.NewDb(stdlib.OpenDB(*e.config.Copy(), stdlib.OptionResetSession(e.primary.checkReuse)), "pgx")
		db.SetConnMaxIdleTime(longestIdle)
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		return db
	}
	s.writer, s.readers, s.queue = pool(1), pool(mostReaders), pool(3)
	return s.readers.PingContext(ctx)
}

func (*postgres) dialect() goose.Dialect                        { return goose.DialectPostgres }
func (*postgres) driver(db *sql.DB) riverdriver.Driver[*sql.Tx] { return riverdatabasesql.New(db) }

// statement leaves it to pgx, which keeps each connection's statements prepared.
func (*postgres) statement(t *Tx, query string) (statement, error) {
	return unprepared{t.db, query}, nil
}

func (*postgres) alone(ctx context.Context, s *Store, run func() error) error {
	return s.Read(ctx, Scope{}, func(t *Tx) error {
		if err := t.exec(`SELECT pg_advisory_xact_lock(?)`, migrationLock); err != nil {
			return err
		}
		return run()
	})
}

// turn sets a timeout, as a replica whose machine is lost closes no connection, and would keep the lock until TCP gives up.
// It is no startup parameter, because PgBouncer refuses those.
func (*postgres) turn(t *Tx) error {
	return t.exec(`SELECT set_config('idle_in_transaction_session_timeout', '30s', TRUE), pg_advisory_xact_lock(?)`, writeLock)
}

// publish sends a line with the replica, then a line of JSON for each notice.
func (e *postgres) publish(t *Tx) (err error) {
	payload := []byte(e.replica)
	for i, notice := range t.notices {
		line, _ := json.Marshal(notice) // It holds only strings.
		if payload = append(append(payload, '\n'), line...); err == nil && (len(payload) > longestPayload || i == len(t.notices)-1) {
			err, payload = t.exec(`SELECT pg_notify(?, ?)`, channel, string(payload)), []byte(e.replica)
		}
	}
	return err
}

func (e *postgres) listen(ctx context.Context, s *Store, trouble func(error)) {
	listener := &pgxlisten.Listener{
		Connect:        func(ctx context.Context) (*pgx.Conn, error) { return e.primary.connectListener(ctx, e.config) },
		ReconnectDelay: time.Second,
		LogError: func(ctx context.Context, err error) {
			if ctx.Err() == nil {
				trouble(err)
			}
		},
	}
	listener.Handle(channel, relay{e, s})
	_ = listener.Listen(ctx) // It returns only when the context ends.
}

type relay struct {
	*postgres
	store *Store
}

func (r relay) HandleNotification(_ context.Context, n *pgconn.Notification, _ *pgx.Conn) (err error) {
	lines := strings.Split(n.Payload, "\n")
	if lines[0] == r.replica {
		return nil
	}
	notices := make([]Notice, len(lines)-1)
	for i := range notices {
		err = errors.Join(err, json.Unmarshal([]byte(lines[i+1]), &notices[i]))
	}
	r.store.heard(notices)
	return err
}

// HandleBacklog runs at each connection: whatever was said while there was none is lost.
func (r relay) HandleBacklog(context.Context, string, *pgx.Conn) error {
	r.store.heard([]Notice{{}})
	return nil
}
