package store

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Blobs is content by digest.
type Blobs = map[string][]byte

// Blobs returns content by its digests. It implements revision.Source.
func (t *Tx) Blobs(digests []string) (Blobs, error) {
	blobs := make(Blobs, len(digests))
	for some := range slices.Chunk(digests, mostInList) {
		var rows []struct {
			Digest  string
			Content []byte
		}
		err := t.listIn(&rows, `SELECT digest, sealed_content AS content FROM blobs WHERE digest IN (?)`, some)
		for i := 0; i < len(rows) && err == nil; i++ {
			blobs[rows[i].Digest], err = t.store.box.Open("blob "+rows[i].Digest, rows[i].Content)
		}
		if err != nil {
			return nil, fmt.Errorf("read blobs: %w", err)
		}
	}
	return blobs, nil
}

// Revision returns a stored revision.
func (t *Tx) Revision(digest string) (*revision.Revision, error) {
	return revision.Unpack(digest, t.Blobs)
}

// SealBlob does the slow part of storing a blob, so that it can be done outside a transaction.
func (s *Store) SealBlob(digest string, content []byte) []byte {
	return s.box.Seal("blob "+digest, content)
}

// SaveBlobs stores sealed blobs, or notes that they are wanted again.
func (t *Tx) SaveBlobs(sealed Blobs) error {
	const rowsAtOnce = 10
	// In the index's order, so that each of its pages is written once.
	for digests := range slices.Chunk(slices.Sorted(maps.Keys(sealed)), rowsAtOnce) {
		var args []any
		for _, digest := range digests {
			args = append(args, digest, sealed[digest], t.now())
		}
		err := t.exec(`INSERT INTO blobs (digest, sealed_content, touched_at) VALUES `+placeholders(len(digests), 3)+`
			ON CONFLICT (digest) DO UPDATE SET touched_at = excluded.touched_at`, args...)
		if err != nil {
			return err
		}
	}
	return nil
}
