package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"

	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// Tx is one transaction. Its queries take ? for arguments, and these macros:
//
//	@workspace    the transaction's workspace
//	@now          the transaction's time, in milliseconds
//	@clock        the database's own time, on which all replicas agree
//	IN (@list)    one of a []string argument, of any length
//	@skip_locked  ends a SELECT, to lock its rows and leave out those that another transaction has locked
type Tx struct {
	*Codec
	Caller    auth.Caller
	Workspace string
	Now       time.Time
	// ChunkSize is how many clusters it should work on, if it writes.
	ChunkSize int

	ctx context.Context
	db  *DB
	sql sqlx.ExtContext
	// conn is set if the transaction writes.
	conn        *sqlx.Conn
	notices     []Notice
	afterCommit []func()
}

func (d *DB) newTx(ctx context.Context, on sqlx.ExtContext) *Tx {
	caller := auth.CallerOf(ctx)
	return &Tx{Codec: d.Codec, Caller: caller, Workspace: caller.Workspace, Now: d.Now(), ChunkSize: d.ChunkSize, ctx: ctx, db: d, sql: on}
}

// expand replaces a query's macros. It returns the arguments that they add after the query's own.
func (t *Tx) expand(query string, arguments int) (string, []any) {
	query = sqlx.Rebind(sqlx.DOLLAR, t.db.engine.macros().Replace(query))
	var added []any
	add := func(macro string, value any) {
		if strings.Contains(query, macro) {
			added = append(added, value)
			query = strings.ReplaceAll(query, macro, "$"+strconv.Itoa(arguments+len(added)))
		}
	}
	add("@workspace", t.Workspace)
	add("@now", t.Now.UnixMilli())
	return query, added
}

func (t *Tx) bind(query string, args []any) (string, []any) {
	query, added := t.expand(query, len(args))
	args = slices.Concat(args, added)
	for i, arg := range args {
		if list, ok := arg.([]string); ok {
			args[i] = t.db.engine.list(list)
		}
	}
	return query, args
}

// Exec runs a statement.
func (t *Tx) Exec(query string, args ...any) error {
	_, err := t.Changed(query, args...)
	return err
}

// Changed runs a statement, and reports whether it touched a row.
func (t *Tx) Changed(query string, args ...any) (bool, error) {
	query, args = t.bind(query, args)
	result, err := t.sql.ExecContext(t.ctx, query, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// ExecEach runs a statement once for each row of arguments, in one round trip.
func (t *Tx) ExecEach(query string, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	query, added := t.expand(query, len(rows[0]))
	bound := make([][]any, len(rows))
	for i, row := range rows {
		bound[i] = slices.Concat(row, added)
	}
	return t.db.engine.execEach(t, query, bound)
}

// Get reads one row, or returns ErrNotFound.
func (t *Tx) Get(into any, query string, args ...any) error {
	query, args = t.bind(query, args)
	err := sqlx.GetContext(t.ctx, t.sql, into, query, args...)
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

// Select reads all rows into a slice.
func (t *Tx) Select(into any, query string, args ...any) error {
	query, args = t.bind(query, args)
	return sqlx.SelectContext(t.ctx, t.sql, into, query, args...)
}

// Exists reports whether a query finds a row.
func (t *Tx) Exists(query string, args ...any) (bool, error) {
	var found bool
	err := t.Get(&found, `SELECT EXISTS (`+query+`)`, args...)
	return found, err
}

// LockAccess waits until no other transaction changes tokens, roles or workspaces.
func (t *Tx) LockAccess() error {
	return Wrap(t.db.engine.lock(t, lock{kind: accessLock}), "wait for the lock on access")
}

// NextAuditIDs returns IDs that are higher than those of all entries that have been committed.
// The transaction must store them before it asks for more.
func (t *Tx) NextAuditIDs(count int) ([]int64, error) {
	ids, err := t.db.engine.nextAuditIDs(t, count)
	return ids, Wrap(err, "number the audit entries")
}

// ResetAuditIDs must follow when entries have been copied in with their IDs. It needs WriteAlone.
func (t *Tx) ResetAuditIDs() error {
	return Wrap(t.db.engine.resetAuditIDs(t), "number the audit log")
}

// IsPostgres is for the few statements that the two databases spell differently.
func (t *Tx) IsPostgres() bool { return t.db.engine.dialect() == goose.DialectPostgres }

// AfterCommit has a function run if the transaction commits.
func (t *Tx) AfterCommit(run func()) { t.afterCommit = append(t.afterCommit, run) }

// Wrap says what was being done when an error occurred. It returns nil for nil.
func Wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}

// First returns the first of some rows, or ErrNotFound.
func First[T any](rows []*T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, ErrNotFound
	}
	return rows[0], nil
}

// Optional turns ErrNotFound into the zero value.
func Optional[T any](value T, err error) (T, error) {
	if errors.Is(err, ErrNotFound) {
		var none T
		return none, nil
	}
	return value, err
}
