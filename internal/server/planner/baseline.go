package planner

import (
	"cmp"
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Built implements plan.Baseline.
func (s *snapshot) Built(cluster string, _ *revision.Revision) (*blueprint.Blueprint, error) {
	return s.built[cluster], nil
}

// released returns the revision that a unit has, or nil. A failure also ends the plan.
func (s *snapshot) released(ctx context.Context, unit string) (*revision.Revision, error) {
	released, err := s.revisions.getIfAny(ctx, s.releasedDigest(unit))
	if err != nil {
		s.lazy.fail(err)
	}
	return released, err
}

func (s *snapshot) releasedDigest(unit string) string {
	cluster, _ := v1.SplitUnit(unit)
	switch {
	case s.Clusters[unit] != nil:
		return s.clusters[unit].Revision
	case s.clusters[unit] != nil || s.clusters[cluster] == nil:
		return ""
	}
	s.lazy.mutex.Lock()
	defer s.lazy.mutex.Unlock()
	rows := lazyRead(s.lazy, func(tx *db.Tx) (map[string]*clusterdb.Row, error) { return clusterdb.Rows(tx, unit) })
	return cmp.Or(rows[unit], &clusterdb.Row{}).Revision
}

// Compare implements plan.Baseline.
func (s *snapshot) Compare(ctx context.Context, c *render.Cluster, next *revision.Revision) (*revision.Revision, string, error) {
	if err := s.lazy.Err(); err != nil {
		return nil, "", err
	}
	released := ""
	if stored := s.clusters[c.Spec.Name]; stored != nil {
		released = stored.Revision
	}
	return s.revisions.add(ctx, next, released, c.Released)
}

// revisionStore reads stored revisions for one plan, and collects the blobs of its new ones. It is safe for concurrent use.
type revisionStore struct {
	db      *db.DB
	objects *revision.Pool
	added   *db.Spool
}

func newRevisionStore(database *db.DB) *revisionStore {
	return &revisionStore{db: database, objects: &revision.Pool{Key: database.Key()}, added: database.NewSpool()}
}

// get needs no snapshot, since a blob never changes.
func (r *revisionStore) get(ctx context.Context, digest string) (stored *revision.Revision, err error) {
	err = r.db.Peek(ctx, auth.Read, func(tx *db.Tx) error {
		stored, err = r.objects.Unpack(digest, tx.Blobs)
		return err
	})
	return stored, err
}

// getIfAny returns nil for no digest.
func (r *revisionStore) getIfAny(ctx context.Context, digest string) (*revision.Revision, error) {
	if digest == "" {
		return nil, nil
	}
	return r.get(ctx, digest)
}

// add keeps what a revision has beyond a stored one, and returns that one and its own digest.
// Unless the caller has the stored one already, it reads the objects that differ.
func (r *revisionStore) add(ctx context.Context, next *revision.Revision, stored string, current *revision.Revision) (*revision.Revision, string, error) {
	if current != nil && current.Equal(next) {
		return current, stored, nil
	}
	if err := checkPlanSize(r.added.Size()); err != nil {
		return nil, "", err
	}
	packed, err := r.objects.Pack(next)
	if err != nil {
		return nil, "", err
	}
	if packed.Digest == stored {
		return next, stored, nil
	}
	if current == nil {
		if current, err = r.getIfAny(ctx, stored); err != nil {
			return nil, "", err
		}
	}

	for _, object := range revision.Objects(cmp.Or(current, &revision.Revision{}).Sections()) {
		delete(packed.Blobs, r.objects.Digest(object.JSON))
	}
	for digest, content := range packed.Blobs {
		if err := r.added.Add(digest, content); err != nil {
			return nil, "", err
		}
	}
	return current, packed.Digest, nil
}
