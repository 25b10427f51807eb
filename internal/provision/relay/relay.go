// Package relay is a control-plane endpoint that survives the loss of any one node. Each node runs a relay on
// loopback, which forwards TCP connections to an API server that is ready. It does not terminate TLS.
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

// Config says where the API servers are. Both files are read again before each round of probes.
type Config struct {
	// ServersFile lists HOST:PORT, the one to prefer first. CAFile need not be there yet.
	ServersFile, CAFile string
	// Every is both the interval and the timeout of the probes.
	Every time.Duration
	Log   *slog.Logger
}

// maxFailures is how many probes in a row must fail to connect before a server's connections are closed.
const maxFailures = 3

// server is one API server, with the result of its last probe.
type server struct {
	address string
	ready   bool
	// failedProbes counts the probes in a row that failed to connect.
	failedProbes int
	// connections is the context of the forwarded connections, and cut cancels it.
	connections context.Context
	disconnect  func()
}

type relay struct {
	Config
	mutex   sync.Mutex
	servers []server
	// warned is when a failure to forward was last logged.
	warned time.Time
}

// Run serves until the context ends.
func Run(ctx context.Context, listener net.Listener, config Config) error {
	r := &relay{Config: config}
	if err := r.probeAll(ctx); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() }) // That ends Accept.
	go func() {
		for ctx.Err() == nil {
			if err := r.probeAll(ctx); err != nil {
				r.Log.Warn("cannot read the list of API servers", "error", err)
			}
			time.Sleep(r.Every)
		}
	}()
	for {
		client, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		go r.forward(client)
	}
}

func (r *relay) snapshot() []server {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.servers)
}

// probeAll reloads the list of servers, probes them all, and closes the connections to those that were removed.
func (r *relay) probeAll(ctx context.Context) error {
	list, err := os.ReadFile(r.ServersFile)
	if err != nil {
		return err
	}
	before := r.snapshot()
	roots := x509.NewCertPool()
	ca, _ := os.ReadFile(r.CAFile) // A node that has not joined has none, and then any server that accepts will do.
	roots.AppendCertsFromPEM(ca)
	addresses := strings.Fields(string(list))
	servers := make([]server, len(addresses))
	var probes sync.WaitGroup
	for i, address := range addresses {
		s := &servers[i]
		if j := slices.IndexFunc(before, func(old server) bool { return old.address == address }); j >= 0 {
			*s = before[j]
			before = slices.Delete(before, j, j+1)
		}
		s.address = address
		if s.connections == nil || s.connections.Err() != nil {
			s.connections, s.disconnect = context.WithCancel(ctx)
		}
		probes.Go(func() { r.probe(ctx, s, roots) })
	}
	probes.Wait()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.servers = servers
	for _, gone := range before {
		gone.disconnect()
	}
	return nil
}

// probe probes one server, and updates s with the result.
func (r *relay) probe(ctx context.Context, s *server, roots *x509.CertPool) {
	ctx, cancel := context.WithTimeout(ctx, r.Every)
	defer cancel()
	was := s.ready
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.address)
	if err == nil {
		s.ready = isReady(ctx, conn, roots)
		s.failedProbes = 0
	} else {
		s.ready = false
		s.failedProbes++
	}
	if s.failedProbes == maxFailures {
		s.disconnect() // A client would take most of a minute to find out.
	}
	if s.failedProbes == 1 {
		r.Log.Warn("cannot connect to an API server", "address", s.address, "error", err)
	}
	if s.ready != was {
		r.Log.Info("an API server has changed", "address", s.address, "ready", s.ready)
	}
}

// isReady requests /readyz over conn, and closes it.
func isReady(ctx context.Context, conn net.Conn, roots *x509.CertPool) bool {
	defer func() { _ = conn.Close() }()
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "kubernetes", MinVersion: tls.VersionTLS12},
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://kubernetes/readyz", nil) // The URL is valid.
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode < http.StatusInternalServerError // A server that demands authentication is at least up.
}

// forward connects a client to the first server that is ready, or to any other if none is.
func (r *relay) forward(client net.Conn) {
	defer func() { _ = client.Close() }() // One of the two has gone.
	servers := r.snapshot()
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

// warn logs why a connection was not forwarded, since the client only sees it close. It is rate-limited, because
// clients retry.
func (r *relay) warn(failures []string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if time.Since(r.warned) >= 5*r.Every {
		r.warned = time.Now()
		r.Log.Warn("cannot reach any API server", "error",
			cmp.Or(strings.Join(failures, "; "), "none is listed in "+r.ServersFile))
	}
}

// rank sorts ready servers first, and then those that were reachable most recently.
func (s server) rank() int {
	if s.ready {
		return -1
	}
	return s.failedProbes
}
