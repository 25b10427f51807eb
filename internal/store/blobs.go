package store

import (
	"fmt"
	"maps"
	"slices"
)

// Blob returns content by its digest.
func (t *Tx) Blob(digest string) ([]byte, error) {
	var content []byte
	if err := t.get(&content, `SELECT sealed_content FROM blobs WHERE digest = ?`, digest); err != nil {
		return nil, fmt.Errorf("read blob %s: %w", digest, err)
	}
	return t.store.box.Open("blob "+digest, content)
}

// Blobs is content that is sealed and ready to be written, by digest.
type Blobs map[string][]byte

// SealBlob does the slow part of storing a blob, so that it can be done outside a transaction.
func (s *Store) SealBlob(digest string, content []byte) []byte {
	return s.box.Seal("blob "+digest, content)
}

// SaveBlobs stores those that are not there yet.
func (t *Tx) SaveBlobs(blobs Blobs) error {
	for _, digest := range slices.Sorted(maps.Keys(blobs)) { // In the index's order, so that each of its pages is written once.
		if err := t.exec(`INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING`, digest, blobs[digest]); err != nil {
			return err
		}
	}
	return nil
}
