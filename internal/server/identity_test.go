package server

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/render"
)

func generated(t *testing.T, kind string, issuer map[string]string) map[string]string {
	t.Helper()
	parts, err := generate.Value(render.Request{Kind: kind, CommonName: "test " + kind, Days: 1, Issuer: issuer, IPAddresses: []string{"127.0.0.1"}})
	if err != nil {
		t.Fatal(err)
	}
	return parts
}

func replaceFile(t *testing.T, path, content string) {
	t.Helper()
	if err := write(path, []byte(content)); err != nil {
		t.Fatal(err)
	}
}

// shows reports whether a client that is not Slipway's verifies the server with some certificates.
func shows(t *testing.T, url, trusted string) bool {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(trusted))
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	connection, err := dialer.DialContext(t.Context(), "tcp", strings.TrimPrefix(url, "https://"))
	return err == nil && connection.Close() == nil
}

func awaitCertificate(t *testing.T, url, certificate string) {
	t.Helper()
	deadline, ticker := time.After(20*time.Second), time.NewTicker(100*time.Millisecond)
	defer ticker.Stop()
	for !shows(t, url, certificate) {
		select {
		case <-deadline:
			t.Error("the server does not show the renewed certificate")
			return
		case <-ticker.C:
		}
	}
}

func TestARenewalIsTakenUpAndLocksNoClientOut(t *testing.T) {
	t.Parallel()
	ca := generated(t, "ca", nil)
	for name, test := range map[string]struct {
		issuer        map[string]string
		chain, caFile string
	}{
		"self-signed":                     {},
		"self-signed, as its own CA file": {caFile: "tls.crt"},
		"a private CA that is not given":  {issuer: ca},
		"a private CA in the chain":       {issuer: ca, chain: ca[render.PartCertificate]},
		"a private CA in its own file":    {issuer: ca, caFile: "ca.crt"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			config := Config{Storage: Storage{Data: t.TempDir()}, AdminToken: "chosen"}
			config.TLS = TLS{CertFile: filepath.Join(dir, "tls.crt"), KeyFile: filepath.Join(dir, "tls.key")}
			if test.caFile != "" {
				config.TLS.CAFile = filepath.Join(dir, test.caFile)
			}
			renew := func() string {
				parts := generated(t, "certificate", test.issuer)
				replaceFile(t, config.TLS.CertFile, parts[render.PartCertificate]+test.chain)
				replaceFile(t, config.TLS.KeyFile, parts[render.PartPrivateKey])
				return parts[render.PartCertificate]
			}
			replaceFile(t, filepath.Join(dir, "ca.crt"), ca[render.PartCertificate])
			renew()
			err := during(t, config, func(url string) {
				before, _ := config.CA()
				awaitCertificate(t, url, renew())
				if err := reach(t, url, "chosen", before); err != nil {
					t.Errorf("with the CA from before the renewal: %v", err)
				}
				if after, err := config.CA(); !shows(t, url, string(after)) {
					t.Errorf("the CA that is printed does not verify the certificate in use: %v", err)
				}
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestHalfARenewalChangesNothing(t *testing.T) {
	t.Parallel()
	config, first := Config{Storage: Storage{Data: t.TempDir()}}, generated(t, "certificate", nil)
	config.TLS.CertFile, config.TLS.KeyFile = config.path("tls.crt"), config.path("tls.key")
	replaceFile(t, config.TLS.CertFile, first[render.PartCertificate])
	replaceFile(t, config.TLS.KeyFile, first[render.PartPrivateKey])
	config.Log = slog.New(slog.DiscardHandler)
	id, err := config.TLS.identity(t.Context(), &data{Config: config}, "localhost", false)
	if err != nil {
		t.Fatal(err)
	}
	before := id.current.Load()
	replaceFile(t, config.TLS.CertFile, generated(t, "certificate", nil)[render.PartCertificate])
	if err := id.reload(); err == nil || id.current.Load() != before {
		t.Errorf("a certificate without its key gives %v", err)
	}
}

func TestTheCAOfAnEarlierStartIsNotPrinted(t *testing.T) {
	t.Parallel()
	config := Config{Storage: Storage{Data: t.TempDir()}}
	for _, secure := range []bool{true, false} {
		config.TLS.Always = secure
		if err := during(t, config, func(string) {}); err != nil {
			t.Fatal(err)
		}
		if _, err := config.CA(); (err == nil) != secure {
			t.Errorf("with TLS %t: %v", secure, err)
		}
	}
}

func TestReplacingTheCALocksNoClientOut(t *testing.T) {
	t.Parallel()
	config := Config{Storage: Storage{Data: t.TempDir()}, AdminToken: "chosen"}
	config.TLS = TLS{CertFile: config.path("tls.crt"), KeyFile: config.path("tls.key"), CAFile: config.path("given.crt")}
	replace := func() string {
		ca := generated(t, "ca", nil)
		parts := generated(t, "certificate", ca)
		replaceFile(t, config.TLS.CAFile, ca[render.PartCertificate])
		replaceFile(t, config.TLS.CertFile, parts[render.PartCertificate])
		replaceFile(t, config.TLS.KeyFile, parts[render.PartPrivateKey])
		return ca[render.PartCertificate]
	}
	replace()
	err := during(t, config, func(url string) {
		before, _ := config.CA()
		awaitCertificate(t, url, replace())
		if err := reach(t, url, "chosen", before); err != nil {
			t.Errorf("with what clients were given before: %v", err)
		}
	})
	if err != nil {
		t.Error(err)
	}
}

func TestARestoredCAIsTakenUpWithoutARestart(t *testing.T) {
	t.Parallel()
	lost := Config{Storage: Storage{Data: t.TempDir()}, TLS: TLS{Always: true}}
	fresh := Config{Storage: Storage{Data: t.TempDir(), KeyFile: lost.keyFile()}, TLS: lost.TLS}
	file := filepath.Join(t.TempDir(), "backup")
	if err := during(t, lost, func(string) {}); err != nil {
		t.Fatal(err)
	}
	if err := lost.Backup(t.Context(), file); err != nil {
		t.Fatal(err)
	}
	trusted, _ := lost.CA()
	err := during(t, fresh, func(url string) {
		if _, err := fresh.Restore(t.Context(), file, true); err != nil {
			t.Error(err)
		}
		awaitCertificate(t, url, string(trusted))
		if printed, err := fresh.CA(); string(printed) != string(trusted) {
			t.Errorf("the CA that is printed is not the restored one: %v", err)
		}
	})
	if err != nil {
		t.Error(err)
	}
}
