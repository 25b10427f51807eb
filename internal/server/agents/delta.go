package agents

import (
	"bytes"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// indexReader reads revisions without the JSON of their objects.
type indexReader struct {
	tx    *db.Tx
	blobs db.Blobs
}

// newIndexReader reads some revisions ahead, with one query.
func newIndexReader(tx *db.Tx, digests []string) (indexReader, error) {
	blobs, err := tx.Blobs(digests)
	return indexReader{tx, blobs}, err
}

// read returns an index that the caller may change.
func (r indexReader) read(digest string) (*revision.Revision, error) {
	return revision.Index(digest, func(digests []string) (db.Blobs, error) {
		if slices.ContainsFunc(digests, func(digest string) bool { return r.blobs[digest] == nil }) {
			return r.tx.Blobs(digests)
		}
		return r.blobs, nil
	})
}

// leaveOutHeld clears the reference of each object that the agent holds. Both lists are of indexes.
func leaveOutHeld(groups, held []v1.ObjectGroup) {
	known := v1.JSONByID(held)
	for _, group := range groups {
		for i, object := range group.Objects {
			if bytes.Equal(object.JSON, known[object.ObjectID]) {
				group.Objects[i].JSON = nil
			}
		}
	}
}
