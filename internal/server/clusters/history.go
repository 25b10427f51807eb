package clusters

import (
	"context"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/specdiff"
)

func historyFrom(tx *db.Tx, name string, number int64) ([]clusterdb.PastRelease, error) {
	id, err := clusterdb.RequireID(tx, name)
	if err != nil {
		return nil, err
	}
	return clusterdb.History(tx, id, number)
}

// History returns every release of a cluster, the oldest first. That of a deleted cluster stays readable until its name is taken again.
func (s *Service) History(ctx context.Context, name string) ([]v1.PastRelease, error) {
	releases, err := db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) ([]clusterdb.PastRelease, error) { return historyFrom(tx, name, 0) })
	if err != nil {
		return nil, err
	}
	history := make([]v1.PastRelease, len(releases))
	for i, r := range releases {
		history[i] = v1.PastRelease{
			ReleaseID: r.ReleaseID, Intent: redact.Value(r.Intent), Revision: r.Revision, Template: r.Spec.Template,
			At: r.At, Author: r.Author, Approver: r.Approver,
		}
		if i > 0 {
			history[i].Changed = specdiff.Differing(specdiff.Inputs(s.DB.Key(), releases[i-1].Spec), specdiff.Inputs(s.DB.Key(), r.Spec))
		}
	}
	return history, nil
}

// ReleaseChanges compares one of a cluster's releases with the one before.
func (s *Service) ReleaseChanges(ctx context.Context, name string, number int64) (*v1.ReleaseChanges, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.ReleaseChanges, error) {
		releases, err := historyFrom(tx, name, number-1)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(releases, func(r clusterdb.PastRelease) bool { return r.ReleaseID.Number == number })
		switch {
		case i < 0:
			return nil, refusal.NotFound("cluster %s has no release %d", name, number)
		case i == 0 && number > 1:
			return nil, refusal.NotFound("the release before %d has been pruned, so there is nothing to compare it with", number)
		}
		var prior *render.Spec
		before := &revision.Revision{}
		if i > 0 {
			prior = releases[0].Spec
			if before, err = tx.Revision(releases[0].Revision); err != nil {
				return nil, err
			}
		}
		after, err := tx.Revision(releases[i].Revision)
		if err != nil {
			return nil, err
		}
		mask, err := s.Masker.Read(tx)
		if err != nil {
			return nil, err
		}
		changes := &v1.ReleaseChanges{Spec: specdiff.Changes(tx.Key(), prior, releases[i].Spec), Objects: plan.Diff(before, after)}
		mask.Changes(changes.Objects)
		return redact.Value(changes), nil
	})
}
