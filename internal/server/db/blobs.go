package db

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Blobs is content by its keyed digest. Clusters and workspaces share it, and it never changes.
type Blobs = map[string][]byte

// Blobs returns content by its digests. It implements revision.Source.
func (t *Tx) Blobs(digests []string) (Blobs, error) {
	blobs := make(Blobs, len(digests))
	if len(digests) == 0 {
		return blobs, nil
	}
	var rows []struct {
		Digest  string
		Content []byte
	}
	if err := t.Select(&rows, `SELECT digest, sealed_content AS content FROM blobs WHERE digest IN (@list)`, digests); err != nil {
		return nil, fmt.Errorf("read blobs: %w", err)
	}
	for _, row := range rows {
		content, err := t.Box.Open("blob "+row.Digest, row.Content)
		if err != nil {
			return nil, err
		}
		blobs[row.Digest] = content
	}
	return blobs, nil
}

// Revision returns a stored revision.
func (t *Tx) Revision(digest string) (*revision.Revision, error) {
	return revision.Unpack(digest, t.Blobs)
}

// SealBlob does the slow part of storing a blob.
func (c *Codec) SealBlob(digest string, content []byte) []byte {
	return c.Box.Seal("blob "+digest, content)
}

// SaveBlobs stores sealed blobs, or notes that they are wanted again. It goes in order, so two transactions cannot deadlock.
func (t *Tx) SaveBlobs(sealed Blobs) error {
	var rows [][]any
	for _, digest := range slices.Sorted(maps.Keys(sealed)) {
		rows = append(rows, []any{digest, sealed[digest]})
	}
	err := t.ExecEach(`
		INSERT INTO blobs (digest, sealed_content, touched_at) VALUES (?, ?, @now)
		ON CONFLICT (digest) DO UPDATE SET touched_at = excluded.touched_at`, rows)
	return Wrap(err, "store blobs")
}
