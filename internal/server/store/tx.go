package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
)

// Scope is where and when a transaction works. In a query, @workspace stands for its workspace.
type Scope struct {
	Workspace string
	Now       time.Time
}

// Tx is one transaction.
type Tx struct {
	Scope

	ctx   context.Context
	store *Store
	// db is tx, unless there is no transaction to speak of.
	db         sqlx.ExtContext
	tx         *sqlx.Tx
	statements map[string]*sqlx.Stmt
	notices    []Notice
	// lastEntry is the newest of the audit log, once the transaction has added one.
	lastEntry int64
}

// Notice tells that something has changed. It carries no content: whoever hears it reads the store.
type Notice struct {
	Workspace string `json:"w,omitempty"`
	// Kind is empty if anything may have changed.
	Kind string `json:"k,omitempty"`
	Name string `json:"n,omitempty"`
}

// Notify has every replica hear of a change, if the transaction commits.
func (t *Tx) Notify(kind, name string) {
	t.notices = append(t.notices, Notice{t.Workspace, kind, name})
}

// Read runs a function on one snapshot of the database.
func (s *Store) Read(ctx context.Context, scope Scope, run func(*Tx) error) error {
	return s.transact(ctx, s.readers, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, scope, run)
}

// Peek is Read for a function that needs no snapshot, such as one with a single query. It saves two round trips.
func (s *Store) Peek(ctx context.Context, scope Scope, run func(*Tx) error) error {
	return run(&Tx{Scope: scope, ctx: ctx, store: s, db: s.readers})
}

// Write runs a function alone among writers, and commits unless it fails.
func (s *Store) Write(ctx context.Context, scope Scope, run func(*Tx) error) error {
	return s.transact(ctx, s.writer, nil, scope, func(t *Tx) error {
		err := s.turn(t)
		if err == nil {
			err = run(t)
		}
		if err == nil && len(t.notices) > 0 {
			err = s.publish(t)
		}
		return err
	})
}

func (s *Store) transact(ctx context.Context, db *sqlx.DB, options *sql.TxOptions, scope Scope, run func(*Tx) error) error {
	tx, err := db.BeginTxx(ctx, options)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // It fails only after a commit, or with a connection that is gone.
	t := &Tx{Scope: scope, ctx: ctx, store: s, db: tx, tx: tx, statements: map[string]*sqlx.Stmt{}}
	if err = run(t); err == nil {
		err = tx.Commit()
	}
	if err == nil && len(t.notices) > 0 {
		s.heard(t.notices)
	}
	return err
}

// statement is a query that is ready to run.
type statement interface {
	ExecContext(ctx context.Context, args ...any) (sql.Result, error)
	GetContext(ctx context.Context, into any, args ...any) error
	SelectContext(ctx context.Context, into any, args ...any) error
}

// unprepared is a statement that is sent as text.
type unprepared struct {
	db    sqlx.ExtContext
	query string
}

func (u unprepared) ExecContext(ctx context.Context, args ...any) (sql.Result, error) {
	return u.db.ExecContext(ctx, u.query, args...)
}

func (u unprepared) GetContext(ctx context.Context, into any, args ...any) error {
	return sqlx.GetContext(ctx, u.db, into, u.query, args...)
}

func (u unprepared) SelectContext(ctx context.Context, into any, args ...any) error {
	return sqlx.SelectContext(ctx, u.db, into, u.query, args...)
}

// run binds a query's arguments, the workspace among them, and has a function run it.
func (t *Tx) run(query string, args []any, run func(statement, []any) error) error {
	if strings.Contains(query, "@workspace") {
		args = append(args[:len(args):len(args)], t.Workspace)
		query = strings.ReplaceAll(query, "@workspace", "$"+strconv.Itoa(len(args)))
	}
	ready, err := t.store.statement(t, sqlx.Rebind(sqlx.DOLLAR, query))
	if err != nil {
		return err
	}
	return run(ready, args)
}

func (t *Tx) exec(query string, args ...any) error {
	_, err := t.changed(query, args...)
	return err
}

// changed reports whether a statement touched a row.
func (t *Tx) changed(query string, args ...any) (bool, error) {
	var rows int64
	err := t.run(query, args, func(s statement, args []any) error {
		result, err := s.ExecContext(t.ctx, args...)
		if err == nil {
			rows, err = result.RowsAffected()
		}
		return err
	})
	return rows > 0, err
}

func (t *Tx) get(into any, query string, args ...any) error {
	err := t.run(query, args, func(s statement, args []any) error { return s.GetContext(t.ctx, into, args...) })
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

func (t *Tx) list(into any, query string, args ...any) error {
	return t.run(query, args, func(s statement, args []any) error { return s.SelectContext(t.ctx, into, args...) })
}

// mostInList bounds the items of an IN (?).
const mostInList = 200

// listIn is list for a query with a slice among its arguments, as in IN (?).
func (t *Tx) listIn(into any, query string, args ...any) error {
	query, args, err := sqlx.In(query, args...)
	if err != nil {
		return err
	}
	return t.list(into, query, args...)
}

// execIn is the same for exec.
func (t *Tx) execIn(query string, args ...any) error {
	query, args, err := sqlx.In(query, args...)
	if err != nil {
		return err
	}
	return t.exec(query, args...)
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

func (m moment) Value() (driver.Value, error) {
	if m.IsZero() {
		return nil, nil
	}
	return m.UnixMilli(), nil
}

// sealed is a query argument that is stored as encrypted JSON.
type sealed struct {
	box   *seal.Box
	place string
	value any
}

// seal binds a value to its place, which tables must be able to work out again.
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
