package db

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"

	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// Every transaction names the right that it requires of the context's caller, and works in that caller's workspace.

// lock is what a transaction that writes waits for.
type lock struct {
	kind      lockKind
	workspace string
}

type lockKind int

const (
	// sharedLock only keeps out aloneLock, which keeps out all other writers. workspaceLock includes sharedLock.
	sharedLock lockKind = iota
	workspaceLock
	aloneLock
	// accessLock is taken last, by whoever changes tokens or roles, which may hold in all workspaces.
	accessLock
)

// Read runs a function on one snapshot of the database.
func (d *DB) Read(ctx context.Context, right auth.Right, run func(*Tx) error) error {
	if err := auth.Require(ctx, right); err != nil {
		return err
	}
	sqlTx, err := d.readers.BeginTxx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return fmt.Errorf("begin to read: %w", err)
	}
	defer func() { _ = sqlTx.Rollback() }() // It has written nothing.
	return run(d.newTx(ctx, sqlTx))
}

// Peek is Read for a function that needs no snapshot, such as one with a single query. It saves two round trips.
func (d *DB) Peek(ctx context.Context, right auth.Right, run func(*Tx) error) error {
	if err := auth.Require(ctx, right); err != nil {
		return err
	}
	return run(d.newTx(ctx, d.readers))
}

// Write runs a function as the only writer of the caller's workspace, and commits unless it fails.
func (d *DB) Write(ctx context.Context, right auth.Right, run func(*Tx) error) error {
	if err := auth.Require(ctx, right); err != nil {
		return err
	}
	return d.write(ctx, lock{workspaceLock, auth.CallerOf(ctx).Workspace}, run)
}

// WriteChunk is Write for one chunk of large work. Only one chunk at a time waits for the lock, so other writes wait little.
func (d *DB) WriteChunk(ctx context.Context, right auth.Right, run func(*Tx) error) error {
	unlock, err := d.chunkLocks.lock(ctx, d.engine.localLock(lock{workspaceLock, auth.CallerOf(ctx).Workspace}))
	if err != nil {
		return err
	}
	defer unlock()
	return d.Write(ctx, right, run)
}

// WriteShared is Write without the workspace's lock, for rows that no decision rests on: blobs and heartbeats.
func (d *DB) WriteShared(ctx context.Context, right auth.Right, run func(*Tx) error) error {
	if err := auth.Require(ctx, right); err != nil {
		return err
	}
	return d.write(ctx, lock{sharedLock, auth.CallerOf(ctx).Workspace}, run)
}

// WriteAlone is Write with no other writer in any workspace. It requires a global admin.
func (d *DB) WriteAlone(ctx context.Context, run func(*Tx) error) error {
	if err := auth.Require(ctx, auth.GlobalAdmin); err != nil {
		return err
	}
	return d.write(ctx, lock{kind: aloneLock}, run)
}

func (d *DB) write(ctx context.Context, l lock, run func(*Tx) error) error {
	unlock, err := d.writeLocks.lock(ctx, d.engine.localLock(l))
	if err != nil {
		return err
	}
	defer unlock()
	conn, err := d.writers.Connx(ctx)
	if err != nil {
		return fmt.Errorf("connect to write: %w", err)
	}
	defer func() { _ = conn.Close() }() // That only returns it to the pool.
	sqlTx, err := conn.BeginTxx(ctx, nil)
	if err != nil {
		return fmt.Errorf("begin to write: %w", err)
	}
	defer func() { _ = sqlTx.Rollback() }() // It fails only after a commit, or with a connection that is gone.

	tx := d.newTx(ctx, sqlTx)
	tx.conn = conn
	if err := d.engine.lock(tx, l); err != nil {
		return fmt.Errorf("wait for the write lock: %w", err)
	}
	// It may have waited. From here on it is short, and watching the context would cost a goroutine for each statement.
	tx.Now = d.Now()
	if d.engine.dialect() == goose.DialectSQLite3 {
		tx.ctx = context.WithoutCancel(ctx)
	}
	if err := run(tx); err != nil {
		return err
	}
	return d.commit(tx, sqlTx)
}

func (d *DB) commit(tx *Tx, sqlTx *sqlx.Tx) error {
	if err := d.engine.publish(tx); err != nil {
		return fmt.Errorf("notify the other replicas: %w", err)
	}
	if err := sqlTx.Commit(); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	d.deliver(tx.notices)
	for _, run := range tx.afterCommit {
		run()
	}
	return nil
}

// Query is Read for a function with a result.
func Query[T any](ctx context.Context, d *DB, right auth.Right, run func(*Tx) (T, error)) (T, error) {
	return withResult(ctx, d.Read, right, run)
}

// Update is Write for a function with a result.
func Update[T any](ctx context.Context, d *DB, right auth.Right, run func(*Tx) (T, error)) (T, error) {
	return withResult(ctx, d.Write, right, run)
}

func withResult[T any](ctx context.Context, transact func(context.Context, auth.Right, func(*Tx) error) error, right auth.Right, run func(*Tx) (T, error)) (T, error) {
	var result, none T
	err := transact(ctx, right, func(tx *Tx) (err error) {
		result, err = run(tx)
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}
