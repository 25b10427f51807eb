// Package pending changes the plans that wait: it takes clusters out of them, ends them, checks whether they are
// stale, and raises those that a cluster needs for itself. Every service that changes a cluster must keep them in step.
package pending

import (
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// Drop takes clusters out of a plan, each for a reason. What an open part had reserved is free again.
func Drop(tx *db.Tx, id string, reasons map[string]string) error {
	if len(reasons) == 0 {
		return nil
	}
	wereOpen, err := plandb.SetDropped(tx, id, reasons)
	if err != nil || len(wereOpen) == 0 {
		return err
	}
	if err := claims.CancelReservations(tx, wereOpen...); err != nil {
		return err
	}
	return claims.FreeLeaving(tx, wereOpen...)
}

func sameReason(clusters []string, reason string) map[string]string {
	reasons := make(map[string]string, len(clusters))
	for _, name := range clusters {
		reasons[name] = reason
	}
	return reasons
}

// Removal tells that clusters have been taken out of a plan.
type Removal struct {
	Plan     string
	Clusters []string
	// Superseded tells that the plan has none left, and has ended.
	Superseded bool
}

// TakeOut drops some clusters from all plans that wait to change them, but for one.
func TakeOut(tx *db.Tx, except string, clusters []string, reason string) ([]Removal, error) {
	removals, err := TakeOutAhead(tx, except, clusters, reason)
	if err != nil || len(clusters) == 0 {
		return nil, err
	}
	open, err := plandb.OpenPlans(tx, clusters...)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(open, func(_, id string) bool { return id == except })
	more, err := takeOutOfEach(tx, open, reason)
	return append(removals, more...), err
}

// TakeOutAhead is TakeOut for only the plans that wait to go ahead of the open ones.
func TakeOutAhead(tx *db.Tx, except string, clusters []string, reason string) ([]Removal, error) {
	if len(clusters) == 0 {
		return nil, nil
	}
	ahead, err := plandb.PlansAhead(tx, except, clusters...)
	if err != nil {
		return nil, err
	}
	return takeOutOfEach(tx, ahead, reason)
}

func takeOutOfEach(tx *db.Tx, planOf map[string]string, reason string) ([]Removal, error) {
	clusters := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(planOf)) {
		clusters[planOf[name]] = append(clusters[planOf[name]], name)
	}
	var removals []Removal
	for _, id := range slices.Sorted(maps.Keys(clusters)) {
		removal, err := TakeOutOf(tx, id, clusters[id], reason)
		if err != nil {
			return nil, err
		}
		removals = append(removals, removal)
	}
	return removals, nil
}

// TakeOutOf drops clusters from one plan and from its rollout. If the plan waits for approval and has none left, it is superseded.
func TakeOutOf(tx *db.Tx, id string, clusters []string, reason string) (Removal, error) {
	removal := Removal{Plan: id, Clusters: clusters}
	parts, err := plandb.PartsOf(tx, id, clusters...)
	if err != nil {
		return removal, err
	}
	ids := make([]string, len(parts))
	for i, part := range parts {
		ids[i] = part.UnitID
	}
	if err := Drop(tx, id, sameReason(clusters, reason)); err != nil {
		return removal, err
	}
	if err := rolloutdb.DropPending(tx, id, ids, reason); err != nil {
		return removal, err
	}
	left, err := plandb.HasParts(tx, id)
	if err != nil || left {
		return removal, err
	}
	removal.Superseded, err = plandb.Move(tx, id, v1.PlanWaiting, v1.PlanSuperseded)
	return removal, err
}

// End closes a plan without releasing it, if it is still in a state, and reports whether it was.
// It drops one chunk of the parts. If there are more, they are left as the plan's work.
func End(tx *db.Tx, id string, from, to v1.PlanState) (bool, error) {
	moved, err := plandb.Move(tx, id, from, to)
	if err != nil || !moved {
		return false, err
	}
	more, err := CloseSome(tx, id)
	if err != nil {
		return false, err
	}
	if more {
		_, err = plandb.BeginWork(tx, id, plandb.Close)
	}
	return true, err
}

// CloseSome drops a chunk of the parts of a plan that has ended, and reports whether there may be more. A Draft goes altogether.
func CloseSome(tx *db.Tx, id string) (more bool, _ error) {
	origin, err := plandb.OriginOf(tx, id)
	if err != nil {
		return false, err
	}
	clusters, err := plandb.SomeLiveUnits(tx, id)
	if err != nil {
		return false, err
	}
	if origin.State == plandb.Draft {
		err = plandb.DeleteParts(tx, id, clusters)
	} else {
		err = Drop(tx, id, sameReason(clusters, ""))
	}
	if err != nil || len(clusters) == tx.ChunkSize {
		return err == nil, err
	}
	if err := plandb.EndWork(tx, id); err != nil {
		return false, err
	}
	return false, plandb.DeleteDraft(tx, id)
}

// WithdrawOwn ends the plan that a cluster has raised, if it still waits for approval, and reports whether it did.
func WithdrawOwn(tx *db.Tx, c *clusterdb.Row) (bool, error) {
	ended, err := End(tx, c.OpenPlan, v1.PlanWaiting, v1.PlanSuperseded)
	if ended {
		c.OpenPlan, c.OpenPlanAuthor = "", ""
	}
	return ended, err
}
