package fleet

import (
	"context"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// History returns every release of a cluster, the oldest first. That of a deleted cluster stays readable until its name is taken again.
func (f *Fleet) History(ctx context.Context, name string) ([]wire.PastRelease, error) {
	releases, err := query(ctx, f, auth.Read, func(tx *store.Tx) ([]store.PastRelease, error) {
		id, err := everNamed(tx, name)
		if err != nil {
			return nil, err
		}
		return tx.History(id, 0)
	})
	history := make([]wire.PastRelease, len(releases))
	for i := 0; i < len(releases) && err == nil; i++ {
		r := releases[i]
		history[i] = wire.PastRelease{Stamp: r.Stamp, Intent: r.Intent, Revision: r.Revision, Template: r.Spec.Template, At: r.At, Author: r.Author, Approver: r.Approver}
		if i > 0 {
			history[i].Changed = differing(inputs(f.store.Key(), releases[i-1].Spec), inputs(f.store.Key(), r.Spec))
		}
	}
	return history, err
}

// inputs are a spec's settings, with what was chosen and generated for it.
func inputs(key revision.Key, spec *render.Spec) settings {
	inputs := spec.Settings()
	for name, value := range spec.Generated {
		inputs["generated."+name] = value
	}
	for place, digest := range map[string]string{"profile settings": spec.Profile.Snapshot, "profile values and patches": spec.Profile.Overlay} {
		if digest != "" {
			inputs[place] = digest
		}
	}
	if spec.Records != "" {
		inputs["records"] = spec.Records
	}
	return digests(key, inputs)
}
