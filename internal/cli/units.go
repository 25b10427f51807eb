package cli

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

// renderedUnit is a cluster's own template or one of its add-ons, rendered offline.
type renderedUnit struct {
	*render.Cluster
	// result is nil if the unit has errors.
	result   *revision.Revision
	problems v1.Problems
}

// renderUnits renders those of one cluster, its own template first, and refuses each object that has two owners.
// If that template has errors it leaves out the add-ons, which would only repeat them.
func renderUnits(ctx context.Context, units []*render.Cluster) []renderedUnit {
	all := make([]renderedUnit, len(units))
	for n, i := range render.ReleaseOrder(units) {
		result, problems := units[i].Render(ctx)
		all[i] = renderedUnit{Cluster: units[i], result: result, problems: problems}
		if n == 0 && result == nil {
			return all[i : i+1]
		}
	}
	if len(all) > 1 {
		refuseTwoOwners(all)
	}
	return all
}

func refuseTwoOwners(units []renderedUnit) {
	owned := make([]revision.Owned, len(units))
	for i := range units {
		unit := &units[i]
		owned[i] = unit.result.Owned()
		for j, earlier := range units[:i] {
			contested := owned[i].Contested(owned[j])
			if len(contested) > 0 {
				unit.problems.Merge(unit.RefuseContested(earlier.Spec.AddonName(), contested))
				unit.result = nil
			}
		}
	}
}

// sections returns none for a unit that has errors.
func (u renderedUnit) sections() []v1.ObjectGroup {
	if u.result == nil {
		return nil
	}
	return u.result.Sections()
}
