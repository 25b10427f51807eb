// Package ownership keeps every object of a cluster to one unit, and stores the objects that move between units.
// It works on the indexes of revisions, so it reads no object.
package ownership

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// keyLength makes it rare that two objects share a key, which only costs reading an index.
const keyLength = 8

func keyOf(key revision.Key, id v1.ObjectID) string {
	return key.Digest([]byte(id.APIGroup + " " + id.String()))[:keyLength]
}

// Unit is a stored one, with as much as tells whether it may have an object.
type Unit struct {
	ClusterID, Addon, Name string
	// Revision is empty before its first release.
	Revision, OpenPlan string
	Keys               string
}

// UnitsOf returns those of some clusters, by the clusters' IDs.
func UnitsOf(tx *db.Tx, clusterIDs ...string) (map[string][]Unit, error) {
	var units []Unit
	err := tx.Select(&units, `
		SELECT u.cluster_id AS clusterid, u.addon, u.name, u.revision, COALESCE(r.object_keys, '') AS keys,
			COALESCE((SELECT p.plan FROM plan_parts p WHERE p.unit = u.name AND p.workspace = @workspace AND p.state = 'open'), '') AS openplan
		FROM units u LEFT JOIN releases r ON r.unit_id = u.id AND r.number = u.number
		WHERE u.cluster_id IN (@list) ORDER BY u.addon`, clusterIDs)
	byCluster := map[string][]Unit{}
	for _, unit := range units {
		byCluster[unit.ClusterID] = append(byCluster[unit.ClusterID], unit)
	}
	return byCluster, db.Wrap(err, "read the clusters' add-ons")
}

// Search looks for some objects in the units of a cluster.
type Search struct {
	ids  []v1.ObjectID
	keys sets.Set[string]
}

// NewSearch returns one for objects with canonical IDs.
func NewSearch(key revision.Key, ids []v1.ObjectID) Search {
	s := Search{ids: ids, keys: make(sets.Set[string], len(ids))}
	for _, id := range ids {
		s.keys.Insert(keyOf(key, id))
	}
	return s
}

// mayBeIn reports whether a unit's release may have one of the objects. A cluster's own template has no keys.
func (s Search) mayBeIn(unit Unit) bool {
	for i := 0; i < len(unit.Keys); i += keyLength {
		if s.keys.Has(unit.Keys[i : i+keyLength]) {
			return true
		}
	}
	return unit.Addon == ""
}

// Reader reads indexes for one transaction, each once.
type Reader struct {
	tx    *db.Tx
	owned map[string]revision.Owned
}

// NewReader returns one.
func NewReader(tx *db.Tx) *Reader { return &Reader{tx: tx, owned: map[string]revision.Owned{"": nil}} }

// Owned returns the objects of a revision, each with a digest in place of its JSON. With no digest there are none.
func (r *Reader) Owned(digest string) (revision.Owned, error) {
	if owned, known := r.owned[digest]; known {
		return owned, nil
	}
	index, err := revision.Index(digest, r.tx.Blobs)
	if err != nil {
		return nil, err
	}
	r.owned[digest] = index.Owned()
	return r.owned[digest], nil
}

// Keys returns what a release of an add-on stores of its objects.
func (r *Reader) Keys(digest string) (string, error) {
	owned, err := r.Owned(digest)
	keys := NewSearch(r.tx.Key(), slices.Collect(maps.Keys(owned))).keys
	return strings.Join(sets.List(keys), ""), err
}

// Has reports whether a unit's release has one of the objects.
func (r *Reader) Has(unit Unit, s Search) (bool, error) {
	if !s.mayBeIn(unit) {
		return false, nil
	}
	return r.In(unit.Revision, s)
}

// In reports whether a revision has one of the objects.
func (r *Reader) In(digest string, s Search) (bool, error) {
	owned, err := r.Owned(digest)
	return slices.ContainsFunc(s.ids, owned.Has), err
}

// Involves reports whether a unit has one of the objects, or waits for one. It also returns what Waiting does.
func (r *Reader) Involves(unit Unit, s Search) (waiting string, involved bool, err error) {
	if waiting, err = r.Waiting(unit); err != nil {
		return "", false, err
	}
	if involved, err = r.Has(unit, s); involved || err != nil {
		return waiting, involved, err
	}
	involved, err = r.In(waiting, s)
	return waiting, involved, err
}

// Waiting returns the revision in a unit's open plan, or "".
func (r *Reader) Waiting(unit Unit) (string, error) {
	if unit.OpenPlan == "" {
		return "", nil
	}
	parts, err := plandb.PartsOf(r.tx, unit.OpenPlan, unit.Name)
	if len(parts) == 0 {
		return "", err
	}
	return parts[0].Revision, nil
}
