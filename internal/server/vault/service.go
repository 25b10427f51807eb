// Package vault reads the passwords that are written as {fromVault: …}, and raises a plan when one changes.
// The server has one identity in Vault, so every read is first held against the paths that its workspace may read.
package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/slipway-fleet/slipway/internal/model/vaultref"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/vault/kv"
)

// DefaultInterval is how often Vault is polled, unless that is set.
const DefaultInterval = time.Minute

var errNoVault = errors.New("the server has no Vault; start it with --vault-address")

// Config describes the installation's Vault.
type Config struct {
	// Client is nil if there is none.
	Client *kv.Client
	// Interval is DefaultInterval if it is zero.
	Interval time.Duration
}

// Service is safe for concurrent use.
type Service struct {
	Config
	db  *db.DB
	log *slog.Logger

	mutex sync.Mutex
	// resolved holds what Resolve has last read.
	resolved map[vaultref.Reference]cachedValue
	// units holds, by workspace and ID, those that were last read. A workspace's map is replaced, never changed.
	units map[string]map[string]*unit
}

type cachedValue struct {
	value  string
	readAt time.Time
}

// New returns a Service.
func New(database *db.DB, config Config, log *slog.Logger) *Service {
	config.Interval = cmp.Or(config.Interval, DefaultInterval)
	return &Service{Config: config, db: database, log: log, resolved: map[vaultref.Reference]cachedValue{}, units: map[string]map[string]*unit{}}
}

// Resolve returns the value of a reference for the server's own use, in the context's workspace. It reads Vault once
// in an interval at most. If that fails, it returns the last value that this process has read, and fails only without one.
func (s *Service) Resolve(ctx context.Context, reference string) (string, error) {
	value, err := s.resolve(ctx, reference)
	if err != nil {
		return "", fmt.Errorf("fromVault: %w", err)
	}
	return value, nil
}

func (s *Service) resolve(ctx context.Context, reference string) (string, error) {
	ref, err := vaultref.Parse(reference)
	if err != nil {
		return "", err
	}
	err = s.db.Read(ctx, auth.Read, func(tx *db.Tx) error { return s.checkAllowed(tx, ref.Path) })
	if err != nil {
		return "", err
	}
	s.mutex.Lock()
	last, known := s.resolved[ref]
	s.mutex.Unlock()
	now := s.db.Now()
	if known && now.Sub(last.readAt) < s.Interval {
		return last.value, nil
	}

	value, err := s.newReading().value(ctx, ref)
	if err != nil && !known {
		return "", fmt.Errorf("%s: %w", ref, err)
	}
	if err != nil {
		s.log.Warn("cannot read Vault; the last value stays", "reference", reference, "error", err)
		value = last.value
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.resolved[ref] = cachedValue{value: value, readAt: now}
	return value, nil
}

// checkAllowed refuses a path that the transaction's workspace may not read.
func (s *Service) checkAllowed(tx *db.Tx, path string) error {
	allowed, err := access.VaultPaths(tx)
	if err != nil {
		return err
	}
	return s.checkAmong(allowed, tx.Workspace, path)
}

func (s *Service) checkAmong(allowed []string, workspace, path string) error {
	if s.Client == nil {
		return errNoVault
	}
	if !vaultref.Allows(allowed, path) {
		const message = "the path %s is not allowed in workspace %s; a global admin can allow it with slipway workspace set %[2]s --allow-vault-path PATH"
		return fmt.Errorf(message, path, workspace)
	}
	return nil
}
