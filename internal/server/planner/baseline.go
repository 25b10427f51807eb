package planner

import (
	"context"
	"maps"
	"sync"

	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Built implements plan.Baseline.
func (s *snapshot) Built(cluster string, _ *revision.Revision) (*blueprint.Blueprint, error) {
	return s.built[cluster], nil
}

// released returns the revision that a cluster has, or nil.
func (s *snapshot) released(ctx context.Context, cluster string) (*revision.Revision, error) {
	if s.Clusters[cluster] == nil {
		return nil, nil
	}
	return s.revisions.get(ctx, s.clusters[cluster].Revision)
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
	return s.revisions.add(ctx, next, released)
}

// revisionStore reads stored revisions for one plan, and collects the blobs of its new ones. It is safe for concurrent use.
type revisionStore struct {
	db    *db.DB
	added *db.Spool

	mutex sync.Mutex
	// cached are the first large blobs that have been read, among which are those that the plan's clusters share.
	cached      db.Blobs
	cachedBytes int
}

func newRevisionStore(database *db.DB) *revisionStore {
	return &revisionStore{db: database, added: database.NewSpool(), cached: db.Blobs{}}
}

func (r *revisionStore) get(ctx context.Context, digest string) (*revision.Revision, error) {
	return revision.Unpack(digest, func(digests []string) (db.Blobs, error) { return r.readBlobs(ctx, digests, nil) })
}

// getIfAny returns nil for no digest.
func (r *revisionStore) getIfAny(ctx context.Context, digest string) (*revision.Revision, error) {
	if digest == "" {
		return nil, nil
	}
	return r.get(ctx, digest)
}

// add keeps what a revision has beyond a stored one, and returns that one and its own digest. It reads only the objects that differ.
func (r *revisionStore) add(ctx context.Context, next *revision.Revision, stored string) (current *revision.Revision, digest string, err error) {
	if err := checkPlanSize(r.added.Size()); err != nil {
		return nil, "", err
	}
	packed, err := next.Pack(r.db.Key())
	if err != nil {
		return nil, "", err
	}
	fresh := maps.Clone(packed.Blobs)
	if stored != "" {
		current, err = revision.Unpack(stored, func(digests []string) (db.Blobs, error) {
			for _, digest := range digests {
				delete(fresh, digest)
			}
			return r.readBlobs(ctx, digests, packed.Blobs)
		})
		if err != nil {
			return nil, "", err
		}
	}
	for digest, content := range fresh {
		if err := r.added.Add(digest, content); err != nil {
			return nil, "", err
		}
	}
	return current, packed.Digest, nil
}

// readBlobs reads those that are not at hand. It needs no snapshot, since a blob never changes.
func (r *revisionStore) readBlobs(ctx context.Context, digests []string, atHand db.Blobs) (db.Blobs, error) {
	const largeBlob, maxCachedBytes = 8 << 10, 16 << 20
	blobs, missing := r.findBlobs(digests, atHand)
	if len(missing) == 0 {
		return blobs, nil
	}
	err := r.db.Peek(ctx, auth.Read, func(tx *db.Tx) error {
		read, err := tx.Blobs(missing)
		r.mutex.Lock()
		defer r.mutex.Unlock()
		for digest, content := range read {
			blobs[digest] = content
			if len(content) >= largeBlob && r.cachedBytes < maxCachedBytes {
				r.cached[digest] = content
				r.cachedBytes += len(content)
			}
		}
		return err
	})
	return blobs, err
}

func (r *revisionStore) findBlobs(digests []string, atHand db.Blobs) (found db.Blobs, missing []string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	found = make(db.Blobs, len(digests))
	for _, digest := range digests {
		switch {
		case atHand[digest] != nil:
			found[digest] = atHand[digest]
		case r.cached[digest] != nil:
			found[digest] = r.cached[digest]
		default:
			missing = append(missing, digest)
		}
	}
	return found, missing
}
