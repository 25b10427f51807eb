package cli_test

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli"
	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/render"
)

func selfSigned(t *testing.T) (string, *tls.Certificate) {
	t.Helper()
	parts, err := generate.Value(render.Request{Kind: "certificate", CommonName: "server", Days: 1, DNSNames: []string{"localhost"}})
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair([]byte(parts[render.PartCertificate]), []byte(parts[render.PartPrivateKey]))
	if err != nil {
		t.Fatal(err)
	}
	return parts[render.PartCertificate], &pair
}

func TestACommandOutlastsTheCertificateThatItWasGiven(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Setenv("SLIPWAY_TOKEN", "token")
	first, firstPair := selfSigned(t)
	next, nextPair := selfSigned(t)
	var shown atomic.Pointer[tls.Certificate]
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(v1.CABundle{PEM: first + next}) // It is an empty identity too.
	}))
	server.TLS = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return shown.Load(), nil }}
	server.StartTLS()
	defer server.Close()
	whoami := func(ca string) error {
		file := filepath.Join(home, "ca.crt")
		if err := os.WriteFile(file, []byte(ca), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := cli.Command()
		cmd.SetOut(io.Discard)
		cmd.SetArgs([]string{"whoami", "--server", strings.Replace(server.URL, "127.0.0.1", "localhost", 1), "--ca-file", file})
		return cmd.ExecuteContext(t.Context())
	}
	for _, pair := range []*tls.Certificate{firstPair, nextPair} {
		shown.Store(pair)
		if err := whoami(first); err != nil {
			t.Fatal(err)
		}
	}
	if other, _ := selfSigned(t); whoami(other) == nil {
		t.Error("with another CA file, it trusts what it learned before")
	}
}
