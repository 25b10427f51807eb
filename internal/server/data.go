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

	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/maintenance"
)

// KeyVariable is where the encryption keys are in the environment.
const KeyVariable = "SLIPWAY_ENCRYPTION_KEY"

// Storage tells where the database and its keys are.
type Storage struct {
	Data string
	// Database is a PostgreSQL URL. Without one, the database is SQLite, in the data folder.
	Database string
	// Keys is the text of the keys, if they do not come from a file.
	Keys, KeyFile string
}

func (s Storage) path(name string) string { return filepath.Join(s.Data, name) }
func (s Storage) location() string        { return cmp.Or(s.Database, s.path("slipway.db")) }
func (s Storage) keyFile() string         { return cmp.Or(s.KeyFile, s.path("encryption.key")) }

// keyName says where the keys come from.
func (s Storage) keyName() string {
	if s.Keys != "" {
		return KeyVariable
	}
	return s.keyFile()
}

func (s Storage) check() error {
	switch {
	case s.Database != "" && !db.IsURL(s.Database):
		return errors.New("--database takes a URL, as postgres://USER:PASSWORD@HOST:PORT/NAME; for SQLite, give its folder with --data")
	case s.Keys != "" && s.KeyFile != "":
		return errors.New("give the key by --key-file or by " + KeyVariable + ", not both")
	}
	return nil
}

func (s Storage) box() (*seal.Box, error) {
	keys := s.Keys
	if keys == "" {
		content, err := os.ReadFile(s.keyFile())
		if err != nil {
			return nil, fmt.Errorf("use the key in %s: %w", s.keyName(), err)
		}
		keys = string(content)
	}
	box, err := seal.New(keys)
	return box, db.Wrap(err, "use the key in %s", s.keyName())
}

// makeFolder creates the data folder, if the database is in it.
func (s Storage) makeFolder() error {
	if s.Database != "" {
		return nil
	}
	return db.Wrap(os.MkdirAll(s.Data, 0o700), "create the data folder")
}

// data is the open database.
type data struct {
	Config
	db *db.DB
}

// write stores a file whole or not at all, for the server's user only.
func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o600)
}

// makeKey makes a key if there is none, and reports whether it has. That is of use only if the database turns out to be new.
func (s Storage) makeKey() (bool, error) {
	if _, err := os.Stat(s.keyFile()); s.Keys != "" || !errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return true, write(s.keyFile(), []byte(seal.NewKey()+"\n"))
}

func openData(ctx context.Context, config Config) (*data, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	made, err := config.makeKey()
	if err != nil {
		return nil, fmt.Errorf("make the encryption key: %w", err)
	}
	box, err := config.box()
	if err != nil {
		return nil, err
	}
	database, err := db.Open(ctx, db.Config{Location: config.location(), Box: box, ChunkSize: config.Tuning.ChunkSize})
	if errors.Is(err, seal.ErrWrongKey) {
		return nil, config.wrongKey(made)
	}
	if err != nil {
		return nil, err
	}
	if err := maintenance.Upgrade(ctx, database); err != nil {
		return nil, errors.Join(err, database.Close())
	}
	if made {
		config.Log.Info("made the encryption key; keep a copy apart from the database's backups", "file", config.keyFile())
	}
	return &data{Config: config, db: database}, nil
}

// wrongKey says which key the database needs. It removes one that has just been made.
func (s Storage) wrongKey(made bool) error {
	if !made {
		return fmt.Errorf("the database was encrypted with another key than those in %s; give the right one by --key-file or %s", s.keyName(), KeyVariable)
	}
	missing := fmt.Errorf("the database is encrypted, but its key %s is missing; put the key back, or give it by --key-file or %s", s.keyFile(), KeyVariable)
	return errors.Join(missing, os.Remove(s.keyFile()))
}

func (d *data) ensureAdmin(ctx context.Context, tokens *access.Service) error {
	ctx = auth.AsServer(ctx, auth.Everywhere)
	if d.AdminToken != "" {
		if len(d.AdminToken) < 16 {
			d.Log.Warn("SLIPWAY_ADMIN_TOKEN is short enough to be guessed; use at least 16 random characters")
		}
		err := tokens.SetAdminToken(ctx, d.AdminToken)
		if errors.Is(err, access.ErrTokenUsed) {
			d.Log.Warn("SLIPWAY_ADMIN_TOKEN is ignored; to get back in, set it to a new value and restart", "reason", err)
			return nil
		}
		return err
	}
	if has, err := tokens.HasAdmin(ctx); has || err != nil {
		return err
	}
	token, file := seal.NewToken("admin"), d.path("admin-token")
	if err := write(file, []byte(token+"\n")); err != nil {
		return err
	}
	d.Log.Info("made the first admin token; use it as SLIPWAY_TOKEN, then delete the file", "file", file)
	return tokens.SetAdminToken(ctx, token)
}
