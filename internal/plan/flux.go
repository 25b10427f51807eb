package plan

import (
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/flux"
)

// flux tells of a move to another release of Flux, and refuses one to an older minor version.
// Advice becomes notices, which are shown once for all clusters, and only for those that change.
func (o *outcome) flux(at v1.Position, advice v1.Problems) {
	for _, p := range advice {
		o.notices = append(o.notices, v1.Notice{Kind: v1.NoticeAdvice, Message: p.Message})
	}
	if o.prior == nil {
		return
	}
	from, to := o.prior.Flux, o.Spec.Flux
	steps := flux.MinorSteps(from, to)
	switch {
	case from.Version == "" || to.Version == "" || from.Version == to.Version:
	case steps < 0:
		o.problems.Merge(o.Spec.Attribute(v1.Problems{
			v1.NewProblem(
				at,
				"spec.distribution.version",
				"Flux would go down from %s to %s, and a minor downgrade is refused: older controllers cannot read what newer ones have stored",
				from.Version,
				to.Version,
			),
		}))
	case steps > 0:
		o.notices = append(
			o.notices,
			v1.Notice{Kind: v1.NoticeIrreversible, Message: fmt.Sprintf("Flux moves from %s to %s, which cannot be undone", from.Version, to.Version)},
		)
	default:
		o.notices = append(o.notices, v1.Notice{Kind: v1.NoticeSpecChanged, Message: fmt.Sprintf("Flux moves from %s to %s", from.Version, to.Version)})
	}
}
