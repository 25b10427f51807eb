package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// PlanObjects returns the objects that a stored plan changes in one cluster, and in full those that match a pattern.
func (f *Fleet) PlanObjects(ctx context.Context, id, cluster, pattern string) (*v1.PlanObjects, error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) (*v1.PlanObjects, error) {
		p, err := storedPlan(tx, id)
		if err != nil {
			return nil, err
		}
		if !p.ChangesObjectsOf(cluster) {
			return nil, refuse(ErrNotFound, "plan %s changes no object in cluster %s", id, problem.Quote(cluster))
		}
		current, next, err := plannedRevisions(tx, id, cluster)
		if err != nil {
			return nil, err
		}
		m, err := f.readMask(tx)
		if err != nil {
			return nil, err
		}
		objects, err := plan.OpenObjects(&p.PlanSummary, plan.ObjectQuery{Cluster: cluster, Pattern: pattern, Redact: m.Redact, Restricted: !f.readsBodies()}, current, next)
		if err != nil {
			return nil, err
		}
		for i, object := range objects.Objects {
			objects.Objects[i].Note = v1.RedactURLs(m.Redact(object.Note))
		}
		return objects, nil
	})
}

// plannedRevisions returns those between which a plan takes a cluster. The first is nil for a new one.
func plannedRevisions(tx *store.Tx, id, cluster string) (current, next *revision.Revision, err error) {
	part, err := tx.Part(id, cluster)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, nil, fmt.Errorf("read the part of cluster %s: %w", cluster, err)
	}
	releases, err := releasesSince(tx, cluster, part.Base.Number)
	if err != nil {
		return nil, nil, err
	}
	digest, base := part.Revision, part.Base.Number
	if digest == "" { // Once it has been released, the history has it.
		i := slices.IndexFunc(releases, func(r store.PastRelease) bool { return r.Plan == id })
		if i < 0 {
			return nil, nil, refuse(ErrNotFound, "plan %s was not released to cluster %s, so its objects are not kept", id, cluster)
		}
		digest, base = releases[i].Revision, releases[i].Number-1
	}
	if base > 0 {
		i := slices.IndexFunc(releases, func(r store.PastRelease) bool { return r.Number == base })
		if i < 0 {
			return nil, nil, refuse(ErrNotFound, "the release that plan %s started from in cluster %s is no longer kept", id, cluster)
		}
		if current, err = tx.Revision(releases[i].Revision); err != nil {
			return nil, nil, err
		}
	}
	next, err = tx.Revision(digest)
	return current, next, err
}

// releasesSince returns none for a cluster that has never existed.
func releasesSince(tx *store.Tx, cluster string, number int64) ([]store.PastRelease, error) {
	id, err := everNamed(tx, cluster)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return tx.History(id, number)
}
