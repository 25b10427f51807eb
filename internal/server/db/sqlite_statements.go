package db

import (
	"context"
	"database/sql/driver"

	"k8s.io/utils/lru"
	sqlitedriver "modernc.org/sqlite"
)

// maxStatements bounds the statements that one connection keeps prepared.
const maxStatements = 256

// sqliteConnector makes connections that keep their statements prepared, as pgx does for PostgreSQL.
// Parsing a query takes SQLite longer than running it.
type sqliteConnector struct{ url string }

// sqliteConn is what database/sql uses of the driver's connection.
type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.SessionResetter
	driver.Validator
}

type sqliteStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type preparingConn struct {
	sqliteConn
	statements *lru.Cache
}

func (sqliteConnector) Driver() driver.Driver { return &sqlitedriver.Driver{} }

func (c sqliteConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(c.url)
	if err != nil {
		return nil, err
	}
	closeStatement := func(_ lru.Key, statement any) {
		_ = statement.(sqliteStatement).Close() // That repeats the error of its last run.
	}
	return &preparingConn{conn.(sqliteConn), lru.NewWithEvictionFunc(maxStatements, closeStatement)}, nil
}

func (c *preparingConn) prepared(ctx context.Context, query string) (sqliteStatement, error) {
	if statement, known := c.statements.Get(query); known {
		return statement.(sqliteStatement), nil
	}
	statement, err := c.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	c.statements.Add(query, statement)
	return statement.(sqliteStatement), nil
}

func (c *preparingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	statement, err := c.prepared(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args)
}

func (c *preparingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	statement, err := c.prepared(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args)
}

func (c *preparingConn) Close() error {
	c.statements.Clear()
	return c.sqliteConn.Close()
}
