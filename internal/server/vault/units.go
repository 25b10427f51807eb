package vault

import (
	"context"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/vaultref"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// unit is what one release of a unit has from Vault. It never changes.
type unit struct {
	name, addon string
	release     v1.ReleaseID
	values      form.VaultValues
}

// users returns the units of the caller's workspace that use each reference, in name order.
// The process remembers each release, so it opens only the specs that are new since the last call.
func (s *Service) users(ctx context.Context) (map[vaultref.Reference][]*unit, error) {
	units, err := s.readUnits(ctx)
	if err != nil {
		return nil, err
	}
	users := map[vaultref.Reference][]*unit{}
	for _, u := range units {
		for reference := range u.values {
			ref, _ := vaultref.Parse(reference) // It was checked before it was stored.
			users[ref] = append(users[ref], u)
		}
	}
	for _, some := range users {
		slices.SortFunc(some, func(a, b *unit) int { return strings.Compare(a.name, b.name) })
	}
	return users, nil
}

func (s *Service) readUnits(ctx context.Context) (map[string]*unit, error) {
	const specsAtOnce = 500
	releases, err := db.Query(ctx, s.db, auth.Read, clusterdb.ReleaseIDs)
	if err != nil {
		return nil, err
	}
	workspace := auth.CallerOf(ctx).Workspace
	s.mutex.Lock()
	known := s.units[workspace]
	s.mutex.Unlock()

	units := make(map[string]*unit, len(releases))
	for id, release := range releases {
		if u := known[id]; u != nil && u.release == release {
			units[id] = u
			delete(releases, id)
		}
	}
	for ids := range slices.Chunk(slices.Collect(maps.Keys(releases)), specsAtOnce) {
		found, err := db.Query(ctx, s.db, auth.Read, func(tx *db.Tx) ([]*clusterdb.Cluster, error) { return clusterdb.WithIDs(tx, ids...) })
		if err != nil {
			return nil, err
		}
		for _, c := range found {
			units[c.ID] = &unit{name: c.Name, addon: c.Addon, release: c.ReleaseID}
			if c.Spec.Installed() {
				units[c.ID].values = c.Spec.Vault
			}
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.units[workspace] = units
	return units, nil
}
