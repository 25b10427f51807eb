package vault

import (
	"context"
	"fmt"
	"sync"

	"github.com/slipway-fleet/slipway/internal/model/vaultref"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/planner"
)

// NewReader returns what gives one plan the values for units that begin to use a reference. One that other units use
// has the value that has passed its waves, and only a new one is read from Vault. It writes nothing, and is safe for concurrent use.
func (s *Service) NewReader(ctx context.Context) func(reference string) (string, error) {
	type result struct {
		value string
		err   error
	}
	var mutex sync.Mutex
	results := map[string]result{}
	r := &reader{Service: s, reading: s.newReading()}
	r.users = sync.OnceValues(func() (map[vaultref.Reference][]*unit, error) { return s.users(ctx) })
	return func(reference string) (string, error) {
		mutex.Lock()
		defer mutex.Unlock()
		found, known := results[reference]
		if !known {
			found.value, found.err = r.read(ctx, reference)
			results[reference] = found
		}
		return found.value, found.err
	}
}

type reader struct {
	*Service
	reading *reading
	users   func() (map[vaultref.Reference][]*unit, error)
}

func (r *reader) read(ctx context.Context, reference string) (string, error) {
	ref, err := vaultref.Parse(reference)
	if err != nil {
		return "", err
	}
	stored, err := db.Query(ctx, r.db, auth.Read, func(tx *db.Tx) (*secret, error) {
		if err := r.checkAllowed(tx, ref.Path); err != nil {
			return nil, err
		}
		return readSecret(tx, ref.Path)
	})
	if err != nil {
		return "", err
	}
	if key := stored.Keys[ref.Key]; key != nil {
		return key.released(), nil
	}
	value, unread := r.reading.value(ctx, ref)
	if unread == nil {
		return value, nil
	}
	users, err := r.users() // They may have come to use it since the last poll.
	if err != nil {
		return "", err
	}
	if len(users[ref]) == 0 {
		return "", planner.VaultReadError{Err: fmt.Errorf("%s: %w", ref, unread)}
	}
	return users[ref][0].values[reference], nil
}
