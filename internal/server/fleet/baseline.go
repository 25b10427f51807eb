package fleet

import (
	"context"
	"maps"

	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Built implements plan.Baseline.
func (s *snapshot) Built(cluster string, _ *revision.Revision) (*blueprint.Blueprint, error) {
	return s.built[cluster], nil
}

// released returns the revision that a cluster has, or nil.
func (s *snapshot) released(ctx context.Context, cluster string) (current *revision.Revision, err error) {
	stored := s.clusters[cluster]
	if stored == nil {
		return nil, nil
	}
	err = s.fleet.store.Peek(ctx, s.fleet.scope(), func(tx *store.Tx) (err error) {
		current, err = revision.Unpack(stored.Revision, func(digests []string) (store.Blobs, error) { return s.readBlobs(tx, digests, nil) })
		return err
	})
	return current, err
}

// Compare implements plan.Baseline. It reads only the objects that change.
func (s *snapshot) Compare(ctx context.Context, c *render.Cluster, next *revision.Revision) (current *revision.Revision, digest string, err error) {
	if err := s.checkSize(); err != nil {
		return nil, "", err
	}
	packed, err := next.Pack(s.key())
	if err != nil {
		return nil, "", err
	}
	fresh := maps.Clone(packed.Blobs)
	if stored := s.clusters[c.Spec.Name]; stored != nil {
		err = s.fleet.store.Peek(ctx, s.fleet.scope(), func(tx *store.Tx) (err error) { // A revision never changes.
			current, err = revision.Unpack(stored.Revision, func(digests []string) (store.Blobs, error) {
				for _, digest := range digests {
					delete(fresh, digest)
				}
				return s.readBlobs(tx, digests, packed.Blobs)
			})
			return err
		})
	}
	for digest, content := range fresh {
		s.keep(digest, content)
	}
	return current, packed.Digest, err
}

// readBlobs reads those that are not at hand. It keeps the first that a plan reads, among which are all that its clusters share.
func (s *snapshot) readBlobs(tx *store.Tx, digests []string, atHand store.Blobs) (store.Blobs, error) {
	const mostShared = 16 << 20
	blobs := make(store.Blobs, len(digests))
	var missing []string
	s.mutex.Lock()
	for _, digest := range digests {
		if blobs[digest] = atHand[digest]; blobs[digest] == nil {
			blobs[digest] = s.shared[digest]
		}
		if blobs[digest] == nil {
			missing = append(missing, digest)
		}
	}
	s.mutex.Unlock()
	read, err := tx.Blobs(missing)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for digest, content := range read {
		if blobs[digest] = content; s.sharedBytes < mostShared {
			s.shared[digest], s.sharedBytes = content, s.sharedBytes+len(content)
		}
	}
	return blobs, err
}

func (s *snapshot) keep(digest string, content []byte) {
	s.mutex.Lock()
	_, known := s.blobs[digest]
	s.mutex.Unlock()
	if !known {
		sealed := s.fleet.store.SealBlob(digest, content)
		s.mutex.Lock()
		s.blobs[digest] = sealed
		s.blobBytes += len(sealed)
		s.mutex.Unlock()
	}
}
