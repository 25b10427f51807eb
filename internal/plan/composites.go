package plan

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Composed is what two Compositions make of one XR. Its objects go by their names in those.
type Composed struct {
	Name          string
	Before, After []v1.Object
	Problems      v1.Problems
}

// Composites plans a change of Composition for some XRs, which stand where clusters do in other plans.
func Composites[X any](ctx context.Context, xrs []X, compose func(X) Composed) (*Plan, error) {
	var known updateCache
	p, err := collect(ctx, xrs, func(xr X) []outcome {
		c := compose(xr)
		spec := &render.Spec{Name: c.Name}
		result := outcome{Part: Part{Spec: spec}, prior: spec, problems: c.Problems}
		result.changes = known.diffSections(
			[]v1.ObjectGroup{{Mode: v1.ModeSync, Objects: c.Before}},
			[]v1.ObjectGroup{{Mode: v1.ModeSync, Objects: c.After}},
			nil,
		)
		for i := range result.changes {
			change := &result.changes[i]
			switch change.Action {
			case v1.ActionDelete:
				change.Destructive, change.Note = true, "whatever it stands for is deleted too"
			case v1.ActionReplace:
				change.Action, change.Destructive, change.Note = v1.ActionUpdate, false, "the API server will refuse it: "+change.Note
			default:
			}
		}
		return []outcome{result}
	})
	if err != nil {
		return nil, err
	}
	return p, p.nameByContent()
}
