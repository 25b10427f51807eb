package httpapi

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/agents"
)

// At any time nearly every agent waits for a release, so what one waiting poll costs decides the server's memory.
// Inside its route that is 40 KB of stacks and buffers. So the route only says that it must wait, and it waits here:
// over HTTP/2 on a shallow stack, and over HTTP/1 with nothing but its connection and a small goroutine.

type longPolls struct{ *server }

type longPollKey struct{}

// longPoll is the response to a poll. It stays unwritten if the route sets wait.
type longPoll struct {
	http.ResponseWriter
	wait *agents.Wait
}

func (p *longPoll) WriteHeader(status int) {
	if p.wait == nil {
		p.ResponseWriter.WriteHeader(status)
	}
}

// holdPolls answers the polls that the routes leave waiting.
func (s longPolls) holdPolls(routes http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != pollPath {
			routes.ServeHTTP(w, r)
			return
		}
		poll := &longPoll{ResponseWriter: w}
		routes.ServeHTTP(poll, r.WithContext(context.WithValue(r.Context(), longPollKey{}, poll)))
		if poll.wait == nil {
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if parked := park(w, r); parked != nil {
			go func(wait *agents.Wait) { parked.respond(s.awaitAnswer(context.Background(), wait)) }(poll.wait)
			return
		}
		status, body := s.awaitAnswer(r.Context(), poll.wait)
		w.WriteHeader(status)
		_, _ = w.Write(body) // The agent has gone.
	}
}

func (s longPolls) awaitAnswer(ctx context.Context, wait *agents.Wait) (status int, body []byte) {
	release, err := s.awaitRelease(ctx, wait)
	var encoded bytes.Buffer
	if release != nil {
		err = encodeExactly(&encoded, release)
	}
	switch {
	case err != nil:
		refused := s.translate("poll-release", err)
		_ = encodeExactly(&encoded, refused) // It has only numbers and text.
		return refused.Status, encoded.Bytes()
	case release == nil:
		return http.StatusNoContent, nil
	}
	return http.StatusOK, encoded.Bytes()
}

// awaitRelease returns nil if none comes.
func (s longPolls) awaitRelease(ctx context.Context, wait *agents.Wait) (*v1.Release, error) {
	s.polls.Add(1)
	defer s.polls.Add(-1)
	select {
	case <-wait.Woken:
		return wait.Release()
	case <-time.After(wait.Timeout):
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-s.stopping.Done():
		return nil, s.stopping.Err()
	}
}

// parkedConn is an HTTP/1 connection that has been taken from its server for one response.
type parkedConn struct {
	conn   net.Conn
	server *http.Server
	header http.Header
	// closes tells that it cannot serve another request.
	closes bool
}

// park takes a request's connection. It returns nil for HTTP/2, where other requests share that.
func park(w http.ResponseWriter, r *http.Request) *parkedConn {
	conn, buffers, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil
	}
	unread := r.ContentLength != 0 || buffers.Reader.Buffered() > 0
	return &parkedConn{
		conn:   conn,
		server: r.Context().Value(http.ServerContextKey).(*http.Server),
		header: w.Header(),
		closes: r.Close || !r.ProtoAtLeast(1, 1) || unread,
	}
}

// respond sends the response, and gives the connection back to its server.
func (p *parkedConn) respond(status int, body []byte) {
	response := http.Response{
		ProtoMajor: 1, ProtoMinor: 1, StatusCode: status, Header: p.header, Close: p.closes,
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
	var message bytes.Buffer
	_ = response.Write(&message) // A buffer takes anything.
	if _, err := message.WriteTo(p.conn); err != nil || p.closes {
		_ = p.conn.Close() // Nobody is left to tell.
		return
	}
	_ = p.server.Serve(&oneConnListener{conn: p.conn}) // It returns at the second Accept.
}

// oneConnListener accepts a connection that is open already, and then counts as closed.
type oneConnListener struct {
	conn  net.Conn
	taken sync.Once
}

func (l *oneConnListener) Accept() (conn net.Conn, err error) {
	err = net.ErrClosed
	l.taken.Do(func() { conn, err = l.conn, nil })
	return conn, err
}

// Close also closes the connection if a server that is shutting down has not accepted it.
func (l *oneConnListener) Close() (err error) {
	l.taken.Do(func() { err = l.conn.Close() })
	return err
}

func (l *oneConnListener) Addr() net.Addr { return l.conn.LocalAddr() }
