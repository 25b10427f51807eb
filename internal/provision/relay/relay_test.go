package relay_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/provision/relay"
	"github.com/slipway-fleet/slipway/internal/render"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheRelayGoesToTheFirstServerThatIsReady(t *testing.T) {
	ca := must(generate.Value(render.Request{Kind: "ca", Days: 1}))
	leaf := must(generate.Value(render.Request{Kind: "certificate", Days: 1, DNSNames: []string{"kubernetes"}, Issuer: ca}))
	var unready atomic.Bool
	serve := func(name string) *httptest.Server {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/readyz" && name == "first" && unready.Load() {
				w.WriteHeader(http.StatusInternalServerError)
			}
			fmt.Fprint(w, name)
		}))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair([]byte(leaf[render.PartCertificate]), []byte(leaf[render.PartPrivateKey])))}}
		server.StartTLS()
		t.Cleanup(server.Close)
		return server
	}
	first, second, third := serve("first"), serve("second"), serve("third")
	config := relay.Config{ServersFile: filepath.Join(t.TempDir(), "servers"), CAFile: filepath.Join(t.TempDir(), "ca"), Every: 200 * time.Millisecond, Log: slog.New(slog.DiscardHandler)}
	write := func(file string, words ...any) { must(0, os.WriteFile(file, fmt.Appendln(nil, words...), 0o600)) }
	write(config.CAFile, ca[render.PartCertificate])
	write(config.ServersFile, first.Listener.Addr(), second.Listener.Addr())
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = relay.Run(t.Context(), listener, config) }()

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca[render.PartCertificate]))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "kubernetes"}, DisableKeepAlives: true}}
	reaches := func(want string) {
		t.Helper()
		for deadline, got := time.Now().Add(30*time.Second), ""; got != want; time.Sleep(10 * time.Millisecond) {
			if response, err := client.Get("https://" + listener.Addr().String()); err == nil {
				got = string(must(io.ReadAll(response.Body)))
				_ = response.Body.Close()
			}
			if time.Now().After(deadline) {
				t.Fatalf("it reaches %q, not %q", got, want)
			}
		}
	}
	reaches("first")
	unready.Store(true)
	reaches("second")
	second.Close()
	reaches("first")
	write(config.ServersFile, third.Listener.Addr())
	reaches("third")
}

func TestTheRelayLogsWhyItReachesNoServer(t *testing.T) {
	closed := must(net.Listen("tcp", "127.0.0.1:0"))
	must(0, closed.Close())
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	config := relay.Config{ServersFile: filepath.Join(t.TempDir(), "servers"), Every: 200 * time.Millisecond, Log: slog.New(slog.NewTextHandler(log, nil))}
	must(0, os.WriteFile(config.ServersFile, []byte(closed.Addr().String()), 0o600))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = relay.Run(t.Context(), listener, config) }()

	want := fmt.Sprintf(`"cannot reach any API server" error="dial tcp %s: connect: connection refused"`, closed.Addr())
	for deadline, got := time.Now().Add(30*time.Second), ""; !strings.Contains(got, want); got = string(must(os.ReadFile(log.Name()))) {
		client := must(net.Dial("tcp", listener.Addr().String()))
		_, _ = io.ReadAll(client)
		must(0, client.Close())
		if time.Now().After(deadline) {
			t.Fatalf("its log is:\n%s", got)
		}
	}
}
