package plan

import (
	"context"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Composed is what two Compositions make of one XR. Its objects go by their names in those.
type Composed struct {
	Name          string
	Before, After []revision.Object
	Problems      problem.List
}

// Composites plans a change of Composition for some XRs, which stand where clusters do in other plans.
func Composites[X any](ctx context.Context, xrs []X, compose func(X) Composed) (*Plan, error) {
	var known memory
	p, err := collect(ctx, xrs, func(xr X) outcome {
		c := compose(xr)
		spec := &render.Spec{Name: c.Name}
		result := outcome{Part: Part{Spec: spec}, prior: spec, problems: c.Problems}
		result.changes = known.diffSections([]revision.Section{{Mode: revision.Sync, Objects: c.Before}}, []revision.Section{{Mode: revision.Sync, Objects: c.After}}, nil)
		for i := range result.changes {
			switch change := &result.changes[i]; change.Action {
			case revision.Delete:
				change.Destructive, change.Note = true, "whatever it stands for is deleted too"
			case revision.Replace:
				change.Action, change.Destructive, change.Note = revision.Update, false, "the API server will refuse it: "+change.Note
			default:
			}
		}
		return result
	})
	if err != nil {
		return nil, err
	}
	return p, p.nameByContent()
}
