package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/fleet"
	"github.com/slipway-fleet/slipway/internal/seal"
	"github.com/slipway-fleet/slipway/internal/store"
)

// data is the open data folder.
type data struct {
	Config
	box   *seal.Box
	store *store.Store
}

func (d *data) path(name string) string { return filepath.Join(d.Data, name) }

// write stores a file whole or not at all, for the server's user only.
func write(path string, content []byte) error { return renameio.WriteFile(path, content, 0o600) }

func openData(ctx context.Context, config Config) (*data, error) {
	d := &data{Config: config}
	if err := os.MkdirAll(d.Data, 0o700); err != nil {
		return nil, err
	}
	database, keyFile := d.path("slipway.db"), cmp.Or(d.KeyFile, d.path("encryption.key"))
	key, err := os.ReadFile(keyFile)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(database); err == nil {
			return nil, fmt.Errorf("%s is encrypted, but its key %s is missing; put the key back, or name it with --key-file", database, keyFile)
		}
		key = []byte(seal.NewKey() + "\n")
		if err = write(keyFile, key); err == nil {
			d.Log.Info("made the encryption key; keep a copy apart from the database's backups", "file", keyFile)
		}
	}
	if err == nil {
		d.box, err = seal.New(string(key))
	}
	if err != nil {
		return nil, fmt.Errorf("use the key %s: %w", keyFile, err)
	}
	if d.store, err = store.Open(ctx, database, d.box); errors.Is(err, seal.ErrWrongKey) {
		return nil, fmt.Errorf("%s was encrypted with another key than %s; name the right one with --key-file", database, keyFile)
	}
	return d, err
}

func (d *data) ensureAdmin(ctx context.Context, f *fleet.Fleet) error {
	if d.AdminToken != "" {
		return f.SetAdminToken(ctx, d.AdminToken)
	}
	if has, err := f.HasAdmin(ctx); has || err != nil {
		return err
	}
	token, file := auth.NewToken(auth.Admin), d.path("admin-token")
	if err := write(file, []byte(token+"\n")); err != nil {
		return err
	}
	d.Log.Info("made the first admin token; use it as SLIPWAY_TOKEN, then delete the file", "file", file)
	return f.SetAdminToken(ctx, token)
}
