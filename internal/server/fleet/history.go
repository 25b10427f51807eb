package fleet

import (
	"cmp"
	"context"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// History returns every release of a cluster, the oldest first. That of a deleted cluster stays readable until its name is taken again.
func (f *Fleet) History(ctx context.Context, name string) ([]v1.PastRelease, error) {
	releases, err := query(ctx, f, auth.Read, func(tx *store.Tx) ([]store.PastRelease, error) {
		id, err := everNamed(tx, name)
		if err != nil {
			return nil, err
		}
		return tx.History(id, 0)
	})
	history := make([]v1.PastRelease, len(releases))
	for i := 0; i < len(releases) && err == nil; i++ {
		r := releases[i]
		history[i] = v1.PastRelease{ReleaseID: r.ReleaseID, Intent: redact.Value(r.Intent), Revision: r.Revision, Template: r.Spec.Template, At: r.At, Author: r.Author, Approver: r.Approver}
		if i > 0 {
			history[i].Changed = differing(inputs(f.store.Key(), releases[i-1].Spec), inputs(f.store.Key(), r.Spec))
		}
	}
	return history, err
}

// ReleaseChanges compares one of a cluster's releases with the one before.
func (f *Fleet) ReleaseChanges(ctx context.Context, name string, number int64) (*v1.ReleaseChanges, error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) (*v1.ReleaseChanges, error) {
		id, err := everNamed(tx, name)
		if err != nil {
			return nil, err
		}
		releases, err := tx.History(id, number-1)
		i := slices.IndexFunc(releases, func(r store.PastRelease) bool { return r.Number == number })
		switch {
		case err != nil || i < 0:
			return nil, cmp.Or(err, refuse(ErrNotFound, "cluster %s has no release %d", name, number))
		case i == 0 && number > 1:
			return nil, refuse(ErrNotFound, "the release before %d has been pruned, so there is nothing to compare it with", number)
		}
		var prior *render.Spec
		before := &revision.Revision{}
		if i > 0 {
			prior = releases[0].Spec
			before, err = tx.Revision(releases[0].Revision)
		}
		after, unread := tx.Revision(releases[i].Revision)
		if err := cmp.Or(err, unread); err != nil {
			return nil, err
		}
		m, err := f.readMask(tx)
		if err != nil {
			return nil, err
		}
		changes := &v1.ReleaseChanges{Spec: specChanges(f.store.Key(), prior, releases[i].Spec), Objects: plan.Diff(before, after)}
		m.changes(changes.Objects)
		return redact.Value(changes), nil
	})
}

// chartsInput is the place of the version that charts were rendered for.
const chartsInput = "Kubernetes for charts"

// inputs are a spec's settings, with what was chosen and generated for it.
func inputs(key revision.Key, spec *render.Spec) settings {
	inputs := spec.Settings()
	for name, value := range spec.Generated {
		inputs["generated."+name] = value
	}
	for place, digest := range map[string]string{"profile settings": spec.Profile.Snapshot, "profile values and patches": spec.Profile.Overlay, fluxInput: spec.Flux.Version} {
		if digest != "" {
			inputs[place] = digest
		}
	}
	if spec.RenderedFor != "" {
		inputs[chartsInput] = spec.RenderedFor
	}
	if spec.Records != "" {
		inputs["records"] = spec.Records
	}
	return digests(key, inputs)
}
