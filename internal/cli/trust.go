package cli

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/slipway-fleet/slipway/client"
)

// relearnAfter is the age at which a learned CA bundle is asked for again.
const relearnAfter = time.Hour

// learnedFile returns where the server's current CA bundle is kept, or "" if none is.
func learnedFile(server *client.Client) string {
	login, homeless := loginFile()
	if homeless != nil || server.TrustID() == "" {
		return ""
	}
	return filepath.Join(filepath.Dir(login), "ca", server.TrustID()+".crt")
}

// newClient returns a client that also trusts what earlier commands have learned.
func newClient(config client.Config) (*client.Client, error) {
	server, err := client.New(config)
	if err != nil {
		return nil, err
	}
	if learned, err := os.ReadFile(learnedFile(server)); err == nil {
		_ = server.Trust(learned) // A damaged file is replaced in time.
	}
	return server, nil
}

// learnCA keeps what verifies the server now, so that later commands outlast a renewal. It follows a command that
// has succeeded, and a failure does not change that. With the server's own CA configured, there is nothing to learn.
func learnCA(ctx context.Context, server *client.Client) {
	file := learnedFile(server)
	if file == "" || server.HasOwnCA() {
		return
	}
	if info, err := os.Stat(file); err == nil && time.Since(info.ModTime()) < relearnAfter {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	bundle, err := server.CurrentCA(ctx)
	if err == nil && len(bundle) > 0 && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = renameio.WriteFile(file, bundle, 0o600) // The next command tries again.
	}
}
