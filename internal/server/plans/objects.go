package plans

import (
	"context"
	"errors"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/masking"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Objects returns the objects that a stored plan changes in one cluster, and in full those that match a pattern.
func (s *Service) Objects(ctx context.Context, id, cluster, pattern string) (*v1.PlanObjects, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.PlanObjects, error) {
		p, err := plandb.Require(tx, id)
		if err != nil {
			return nil, err
		}
		unit := plan.UnitIn(&p.Summary, cluster)
		if unit == "" {
			return nil, refusal.NotFound("plan %s changes no object in cluster %s", id, problem.Quote(cluster))
		}
		current, next, err := plannedRevisions(tx, id, unit)
		if err != nil {
			return nil, err
		}
		mask, err := s.Masker.Read(tx)
		if err != nil {
			return nil, err
		}
		query := plan.ObjectQuery{Cluster: unit, Pattern: pattern, Redact: mask.Redact, Restricted: !masking.ViewOf(tx).ReadsBodies()}
		objects, err := plan.OpenObjects(&p.Summary, query, current, next)
		if err != nil {
			return nil, err
		}
		for i, object := range objects.Objects {
			objects.Objects[i].Note = v1.RedactURLs(mask.Redact(object.Note))
		}
		return objects, nil
	})
}

// plannedRevisions returns those between which a plan takes a cluster. The first is nil for a new one.
func plannedRevisions(tx *db.Tx, id, cluster string) (current, next *revision.Revision, _ error) {
	parts, err := plandb.PartsOf(tx, id, cluster)
	if err != nil {
		return nil, nil, err
	}
	digest, base := "", int64(0)
	if len(parts) > 0 {
		digest, base = parts[0].Revision, parts[0].Base.Number
	}
	releases, err := releasesSince(tx, cluster, base)
	if err != nil {
		return nil, nil, err
	}
	if digest == "" { // Once it has been released, the history has it.
		i := slices.IndexFunc(releases, func(r clusterdb.PastRelease) bool { return r.ReleaseID.Plan == id })
		if i < 0 {
			return nil, nil, refusal.NotFound("plan %s was not released to cluster %s, so its objects are not kept", id, cluster)
		}
		digest, base = releases[i].Revision, releases[i].ReleaseID.Number-1
	}
	if base > 0 {
		i := slices.IndexFunc(releases, func(r clusterdb.PastRelease) bool { return r.ReleaseID.Number == base })
		if i < 0 {
			return nil, nil, refusal.NotFound("the release that plan %s started from in cluster %s is no longer kept", id, cluster)
		}
		if current, err = tx.Revision(releases[i].Revision); err != nil {
			return nil, nil, err
		}
	}
	next, err = tx.Revision(digest)
	return current, next, err
}

// releasesSince returns none for a cluster that has never existed.
func releasesSince(tx *db.Tx, cluster string, number int64) ([]clusterdb.PastRelease, error) {
	id, err := clusterdb.RequireID(tx, cluster)
	if errors.Is(err, refusal.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return clusterdb.History(tx, id, number)
}
