package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// dryRun has the agents try the revisions of all plans, and waits for their answers. It
// asks for the units that do not change too, since those may have drifted.
func (g *drafting) dryRun(ctx context.Context, timeout time.Duration) (*v1.LiveDiff, error) {
	live := &v1.LiveDiff{Unasked: map[string]string{}}
	var parts []plan.Part
	for _, d := range g.all() {
		parts = slices.Concat(parts, d.Parts, d.Settled)
	}
	slices.SortFunc(parts, func(a, b plan.Part) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) })

	var asked []plan.Part
	revisions, now := map[string]string{}, g.base.db.Now()
	for _, part := range parts {
		stored := g.base.clusters[part.Spec.Name]
		switch {
		case stored == nil:
			live.Unasked[part.Spec.Cluster()] = "it does not exist yet"
		case stored.Offline(now) != "":
			live.Unasked[stored.ClusterName()] = stored.Offline(now)
		default:
			asked = append(asked, part)
			revisions[stored.ID] = part.Revision
		}
	}
	if err := g.base.revisions.added.Save(ctx, auth.Plan); err != nil {
		return nil, err
	}
	results, err := g.service.Agents.DryRun(ctx, revisions, timeout)
	if err != nil {
		return nil, err
	}

	var groups plan.Grouping
	for _, part := range asked {
		spec := part.Spec
		result, answered := results[spec.UnitID()]
		result.Changes = slices.DeleteFunc(result.Changes, func(change v1.ObjectChange) bool { // The agent knows nothing of this plan's moves.
			return change.Action == v1.ActionDelete && part.Moves.Of(revision.Canonical(change.ObjectID)) != nil
		})
		switch {
		case !answered:
			live.Unasked[spec.Name] = fmt.Sprintf("its agent has not answered in %s: it has stopped, is busy, or is too old for dry runs", timeout)
		case len(result.Changes) > 0:
			groups.Add(result.Changes, spec, g.base.Clusters[spec.Name])
		case len(result.Refusals) == 0:
			live.Unchanged++
		}
		var refusals v1.Problems
		for _, message := range result.Refusals {
			refusals.Add(v1.Position{}, "", "dry run: %s", message)
		}
		if refusals != nil {
			live.Refused = append(live.Refused, v1.BlockedCluster{Cluster: spec.Cluster(), Addon: spec.AddonName(), Errors: spec.Attribute(refusals)})
		}
	}
	live.Groups = groups.List()
	return live, nil
}
