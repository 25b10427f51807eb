package db

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgxlisten"
)

const (
	noticeChannel = "slipway"
	// maxPayload stays under NOTIFY's 8,000 bytes.
	maxPayload = 7000
)

// publish sends a line with the replica, then a line of JSON for each notice.
func (e *postgres) publish(tx *Tx) error {
	var payloads [][]any
	payload := e.replica
	for i, notice := range tx.notices {
		line, _ := json.Marshal(notice) // It holds only strings.
		payload += "\n" + string(line)
		if len(payload) > maxPayload || i == len(tx.notices)-1 {
			payloads = append(payloads, []any{noticeChannel, payload})
			payload = e.replica
		}
	}
	return tx.ExecEach(`SELECT pg_notify(?, ?)`, payloads)
}

func (e *postgres) listen(ctx context.Context, d *DB, onError func(error)) {
	listener := &pgxlisten.Listener{
		Connect:        func(ctx context.Context) (*pgx.Conn, error) { return e.primary.connectListener(ctx, e.config) },
		ReconnectDelay: time.Second,
		LogError: func(ctx context.Context, err error) {
			if ctx.Err() == nil {
				onError(err)
			}
		},
	}
	listener.Handle(noticeChannel, noticeHandler{e.replica, d})
	_ = listener.Listen(ctx) // It returns only when the context ends.
}

type noticeHandler struct {
	replica string
	db      *DB
}

func (h noticeHandler) HandleNotification(_ context.Context, n *pgconn.Notification, _ *pgx.Conn) error {
	lines := strings.Split(n.Payload, "\n")
	if lines[0] == h.replica {
		return nil
	}
	notices := make([]Notice, len(lines)-1)
	for i := range notices {
		if err := json.Unmarshal([]byte(lines[i+1]), &notices[i]); err != nil {
			return fmt.Errorf("read another replica's notice: %w", err)
		}
	}
	h.db.deliver(notices)
	return nil
}

// HandleBacklog runs at each connection: whatever was published while there was none is lost.
func (h noticeHandler) HandleBacklog(context.Context, string, *pgx.Conn) error {
	h.db.deliver([]Notice{{}})
	return nil
}
