package db

import (
	"context"
	"database/sql/driver"
	"net"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// PostgreSQL's error codes.
const codeReadOnly, codeDiskFull = "25006", "53100"

// generationKey is where a connection has the generation that it was made in.
const generationKey = "generation"

// primary keeps all connections on the server that accepts writes. Those that only read move too: a former
// primary may never hear of a revoked token. When one finds its server read-only, its whole generation is dropped.
type primary struct {
	mutex      sync.Mutex
	generation int
	// listener is the connection that waits for notifications, and would notice nothing by itself.
	listener net.Conn
}

// require has connections that are made from a configuration refuse a read-only server, and try the URL's next host.
func (p *primary) require(config *pgx.ConnConfig) {
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		conn.CustomData()[generationKey] = p.current()
		return pgconn.ValidateConnectTargetSessionAttrsReadWrite(ctx, conn)
	}
	config.OnPgError = func(conn *pgconn.PgConn, err *pgconn.PgError) (keep bool) {
		if err.Code == codeReadOnly {
			p.drop(conn.CustomData()[generationKey])
		}
		return !strings.EqualFold(err.Severity, "FATAL")
	}
}

func (p *primary) current() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.generation
}

// drop ends a generation, unless that has happened already.
func (p *primary) drop(generation any) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if generation != p.generation {
		return
	}
	p.generation++
	if p.listener != nil {
		_ = p.listener.Close() // It may be closed already.
	}
}

// checkReuse has a pool discard a connection of a dropped generation.
func (p *primary) checkReuse(_ context.Context, conn *pgx.Conn) error {
	generation, required := conn.PgConn().CustomData()[generationKey]
	if required && generation != p.current() {
		return driver.ErrBadConn
	}
	return nil
}

// connectListener makes the connection that waits for notifications.
func (p *primary) connectListener(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.listener = conn.PgConn().Conn()
	if conn.PgConn().CustomData()[generationKey] != p.generation {
		_ = p.listener.Close() // Its first use fails, and another is made.
	}
	return conn, nil
}
