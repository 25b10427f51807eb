package store

import "fmt"

// Blob returns content by its digest.
func (t *Tx) Blob(digest string) ([]byte, error) {
	var content []byte
	if err := t.get(&content, `SELECT sealed_content FROM blobs WHERE digest = ?`, digest); err != nil {
		return nil, fmt.Errorf("read blob %s: %w", digest, err)
	}
	return t.box.Open("blob "+digest, content)
}

// Blobs is content that is sealed and ready to be written, by digest.
type Blobs map[string][]byte

// SealBlob does the slow part of storing a blob, so that it can be done outside a transaction.
func (s *Store) SealBlob(digest string, content []byte) []byte {
	return s.box.Seal("blob "+digest, content)
}

// SaveBlobs stores those that are not there yet.
func (t *Tx) SaveBlobs(blobs Blobs) error {
	insert, err := t.tx.PreparexContext(t.ctx, t.tx.Rebind(`INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING`))
	if err != nil {
		return err
	}
	defer func() { _ = insert.Close() }() // The transaction's end closes it in any case.
	for digest, content := range blobs {
		if _, err := insert.ExecContext(t.ctx, digest, content); err != nil {
			return err
		}
	}
	return nil
}
