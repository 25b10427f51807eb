// Package relay is a control-plane endpoint that outlives any one node. Each node runs its own
// on loopback, which passes connections on, unopened, to an API server that is ready.
package relay

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// Config tells where the API servers are. Both files are read again and again.
type Config struct {
	// ServersFile lists HOST:PORT, the one to prefer first. CAFile need not be there yet.
	ServersFile, CAFile string
	// Every is how often each server is asked, and how long it has to answer.
	Every time.Duration
	Log   *slog.Logger
}

// silentRounds is how often in a row a server must give no answer at all before its connections are cut.
const silentRounds = 3

// server is one API server, as it last answered.
type server struct {
	address string
	ready   bool
	silent  int
	// connections end with its context.
	connections context.Context
	cut         func()
}

type relay struct {
	Config
	mutex   sync.Mutex
	servers []server
	// warned is when a connection that could not be passed on was last logged.
	warned time.Time
}

// Run serves until the context ends.
func Run(ctx context.Context, listener net.Listener, config Config) error {
	r := &relay{Config: config}
	if err := r.look(ctx); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() }) // That ends Accept.
	go func() {
		for ; ctx.Err() == nil; time.Sleep(r.Every) {
			if err := r.look(ctx); err != nil {
				r.Log.Warn("cannot read the list of API servers", "error", err)
			}
		}
	}()
	for {
		client, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		go r.pass(client)
	}
}

func (r *relay) known() []server {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.servers)
}

// look asks every server whether it is ready.
func (r *relay) look(ctx context.Context) error {
	list, err := os.ReadFile(r.ServersFile)
	if err != nil {
		return err
	}
	roots, before := x509.NewCertPool(), r.known()
	ca, _ := os.ReadFile(r.CAFile) // A node that has not joined has none, and then any server that accepts will do.
	roots.AppendCertsFromPEM(ca)
	addresses := strings.Fields(string(list))
	servers := make([]server, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		s := &servers[i]
		if j := slices.IndexFunc(before, func(old server) bool { return old.address == address }); j >= 0 {
			*s, before = before[j], slices.Delete(before, j, j+1)
		}
		if s.address = address; s.connections == nil || s.connections.Err() != nil {
			s.connections, s.cut = context.WithCancel(ctx)
		}
		asking.Go(func() { r.ask(ctx, s, roots) })
	}
	asking.Wait()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.servers = servers
	for _, gone := range before {
		gone.cut()
	}
	return nil
}

func (r *relay) ask(ctx context.Context, s *server, roots *x509.CertPool) {
	ctx, cancel := context.WithTimeout(ctx, r.Every)
	defer cancel()
	was := s.ready
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.address)
	accepted := err == nil
	if s.ready = false; accepted {
		transport := &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "kubernetes", MinVersion: tls.VersionTLS12},
			DialContext:     func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		}
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://kubernetes/readyz", nil) // The URL is valid.
		if response, err := transport.RoundTrip(request); err == nil {
			s.ready = response.StatusCode < http.StatusInternalServerError // One that wants a name for this is up, at least.
			_ = response.Body.Close()
		}
		_ = conn.Close()
	}
	if s.silent++; accepted {
		s.silent = 0
	} else if s.silent == silentRounds {
		s.cut() // A client would take most of a minute to find out.
	}
	if s.silent == 1 {
		r.Log.Warn("cannot connect to an API server", "address", s.address, "error", err)
	}
	if s.ready != was {
		r.Log.Info("an API server has changed", "address", s.address, "ready", s.ready)
	}
}

// pass connects a client to the first server that is ready, or failing that to any.
func (r *relay) pass(client net.Conn) {
	defer func() { _ = client.Close() }() // One of the two has gone.
	servers := r.known()
	slices.SortStableFunc(servers, func(a, b server) int { return a.rank() - b.rank() })
	var failures []string
	for _, s := range servers {
		upstream, err := (&net.Dialer{Timeout: r.Every}).DialContext(s.connections, "tcp", s.address)
		if err != nil {
			failures = append(failures, err.Error())
			continue
		}
		hangUp := func() { _ = upstream.Close() }
		defer context.AfterFunc(s.connections, hangUp)()
		go func() {
			_, _ = io.Copy(upstream, client)
			hangUp()
		}()
		_, _ = io.Copy(client, upstream)
		return
	}
	r.warn(failures)
}

// warn logs why a connection was not passed on, since its client sees only that the relay has hung up. Clients retry, so most are left out.
func (r *relay) warn(failures []string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if time.Since(r.warned) >= 5*r.Every {
		r.warned = time.Now()
		r.Log.Warn("cannot reach any API server", "error", cmp.Or(strings.Join(failures, "; "), "none is listed in "+r.ServersFile))
	}
}

func (s server) rank() int {
	if s.ready {
		return -1
	}
	return s.silent
}
