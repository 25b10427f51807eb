package fleet

import (
	"context"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// unhold plans to release held clusters again as they are stored. Only a dry run can tell what that changes.
func (d *draft) unhold(ctx context.Context, f *Fleet, names []string) (err error) {
	d.Plan = &plan.Plan{PlanSummary: v1.PlanSummary{Blocked: []v1.BlockedCluster{}, Groups: []v1.ChangeGroup{}}}
	d.base, err = f.snapshot(ctx, func(s *snapshot, tx *store.Tx) error {
		held, err := tx.HeldClusters()
		for _, c := range held {
			if err == nil && (names == nil || slices.Contains(names, c.Spec.Name)) {
				part := plan.Part{Spec: c.Spec, Revision: c.Revision}
				if err := d.noteOverwritesOfUnhold(tx, c); err != nil {
					return err
				}
				part.Claims, err = tx.Held(c.Spec.Name)
				s.add(c)
				d.Parts, d.Unheld = append(d.Parts, part), append(d.Unheld, c.Spec.Name)
			}
		}
		return err
	})
	for _, name := range names {
		if err == nil && d.base.clusters[name] == nil {
			return refuse(ErrNotFound, "cluster %q is not held", name)
		}
	}
	return err
}
