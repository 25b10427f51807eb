package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/render"
)

func TestPlainHTTPIsForLoopbackOrWhenAskedFor(t *testing.T) {
	for _, test := range []struct {
		config Config
		want   string
		secure bool
	}{
		{Config{Listen: "127.0.0.1:0"}, "http://127.0.0.1:8420", false},
		{Config{Listen: "[::1]:0", TLS: TLS{Always: true}}, "https://[::1]:8420", true},
		{Config{Listen: "192.0.2.1:0"}, "https://192.0.2.1:8420", true},
		{Config{Listen: ":0", URL: "https://a.example.org/"}, "https://a.example.org", true},
		{Config{Listen: ":0", URL: "https://a.example.org", TLS: TLS{Never: true}}, "https://a.example.org", false},
	} {
		address, secure, err := test.config.address(&net.TCPAddr{Port: 8420})
		if err != nil || address.String() != test.want || secure != test.secure {
			t.Errorf("%+v: got %v, %t, %v", test.config, address, secure, err)
		}
	}
	if _, err := client.New(client.Config{Server: "http://a.example.org"}); err == nil {
		t.Error("a client would send its token unencrypted")
	}
}

// announcer passes on the URL that a server logs when it is up.
type announcer struct {
	slog.Handler
	up chan string
}

func (announcer) Enabled(context.Context, slog.Level) bool { return true }

func (a announcer) Handle(_ context.Context, record slog.Record) error {
	record.Attrs(func(attr slog.Attr) bool {
		if attr.Key == "url" {
			a.up <- attr.Value.String()
		}
		return true
	})
	return nil
}

// during runs a server for as long as a function takes, and returns the error of its start.
func during(t *testing.T, config Config, use func(url string)) error {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	up, ended := make(chan string, 1), make(chan error, 1)
	config.Listen, config.Log = "127.0.0.1:0", slog.New(announcer{slog.DiscardHandler, up})
	go func() { ended <- Run(ctx, config) }()
	select {
	case url := <-up:
		use(url)
		stop()
		return <-ended
	case err := <-ended:
		return err
	}
}

func reach(t *testing.T, url, token string, ca []byte) error {
	t.Helper()
	c, err := client.New(client.Config{Server: url, CA: ca, Token: func() (string, error) { return strings.TrimSpace(token), nil }})
	if err == nil {
		_, err = c.Clusters().List(t.Context(), "")
	}
	return err
}

func TestAFirstStartMakesWhatItNeedsAndKeepsIt(t *testing.T) {
	config := Config{Storage: Storage{Data: filepath.Join(t.TempDir(), "data")}, TLS: TLS{Always: true}}
	if err := during(t, config, func(string) {}); err != nil {
		t.Fatal(err)
	}
	token, _ := os.ReadFile(filepath.Join(config.Data, "admin-token"))
	ca, _ := os.ReadFile(filepath.Join(config.Data, "ca.crt"))
	err := during(t, config, func(url string) {
		if err := reach(t, url, string(token), ca); err != nil {
			t.Errorf("with the first start's token and CA: %v", err)
		}
		if err := reach(t, url, string(token), nil); err == nil || !strings.Contains(err.Error(), "--ca-file") {
			t.Errorf("without the CA: %v", err)
		}
		files, _ := os.ReadDir(config.Data)
		for _, file := range files {
			content, _ := os.ReadFile(filepath.Join(config.Data, file.Name()))
			if info, _ := file.Info(); info.Mode().Perm() != 0o600 || strings.Contains(string(content), "PRIVATE KEY") {
				t.Errorf("%s is open to others, or holds a key in the clear", file.Name())
			}
		}
	})

	config.AdminToken = "chosen"
	err2 := during(t, config, func(url string) {
		if reach(t, url, "chosen", ca) != nil || reach(t, url, string(token), ca) == nil {
			t.Error("the given token should take the place of the first")
		}
	})
	if err != nil || err2 != nil {
		t.Error(err, err2)
	}
}

func TestAMissingOrWrongKeyStopsTheStart(t *testing.T) {
	config := Config{Storage: Storage{Data: t.TempDir()}}
	other := Config{Storage: Storage{Data: t.TempDir()}}
	if err := errors.Join(during(t, config, func(string) {}), during(t, other, func(string) {})); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{"missing.key": "is missing", "encryption.key": "encrypted with another key", "admin-token": "64 hex digits"} {
		config.KeyFile = filepath.Join(other.Data, file)
		if err := during(t, config, func(string) {}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", file, err)
		}
	}
}

func TestAGivenCertificateIsServedAndItsKeyIsNotHandedOut(t *testing.T) {
	parts, _ := generate.Value(render.Request{Kind: "certificate", Days: 1, IPAddresses: []string{"127.0.0.1"}})
	combined := filepath.Join(t.TempDir(), "server.pem")
	config := Config{Storage: Storage{Data: t.TempDir()}, AdminToken: "t", TLS: TLS{CertFile: combined, KeyFile: combined}}
	err := errors.Join(write(combined, []byte(parts[render.PartPrivateKey]+parts[render.PartCertificate])), during(t, config, func(url string) {
		bundle, _ := config.CA()
		if err := reach(t, url, "t", []byte(parts[render.PartCertificate])); err != nil || len(bundle) == 0 || strings.Contains(string(bundle), "KEY") {
			t.Errorf("%v, with the bundle %s", err, bundle)
		}
	}))
	if err != nil {
		t.Error(err)
	}
}

func TestARevokedAdminTokenStaysRevokedAndANewOneWorks(t *testing.T) {
	t.Parallel()
	config := Config{Storage: Storage{Data: t.TempDir()}}
	for i, start := range []struct{ given, works, refused string }{
		{"first", "first", "second"},
		{"second", "second", "first"},
		{"first", "second", "first"},
		{"third", "third", "second"},
	} {
		config.AdminToken = start.given
		err := during(t, config, func(url string) {
			if reach(t, url, start.works, nil) != nil || reach(t, url, start.refused, nil) == nil {
				t.Errorf("start %d: %s should work, and %s should not", i+1, start.works, start.refused)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
