package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// dryRun has the agents try the plan's revisions, and waits for their answers. It
// asks the clusters that do not change too, since those may have drifted.
func (d *draft) dryRun(ctx context.Context, timeout time.Duration) (*v1.LiveDiff, error) {
	live := &v1.LiveDiff{Unasked: map[string]string{}}
	parts := slices.Concat(d.Parts, d.Settled)
	slices.SortFunc(parts, func(a, b plan.Part) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) })
	var asked []plan.Part
	revisions, now := map[string]string{}, d.base.db.Now()
	for _, part := range parts {
		stored := d.base.clusters[part.Spec.Name]
		switch {
		case stored == nil:
			live.Unasked[part.Spec.Name] = "it does not exist yet"
		case stored.Offline(now) != "":
			live.Unasked[stored.Name] = stored.Offline(now)
		default:
			asked = append(asked, part)
			revisions[stored.ID] = part.Revision
		}
	}
	if err := d.base.revisions.added.Save(ctx, auth.Plan); err != nil {
		return nil, err
	}
	results, err := d.service.Agents.DryRun(ctx, revisions, timeout)
	if err != nil {
		return nil, err
	}
	var groups plan.Grouping
	for _, part := range asked {
		name := part.Spec.Name
		result, answered := results[part.Spec.UUID()]
		switch {
		case !answered:
			live.Unasked[name] = fmt.Sprintf("its agent has not answered in %s: it has stopped, is busy, or is too old for dry runs", timeout)
		case len(result.Changes) > 0:
			groups.Add(result.Changes, part.Spec, d.base.Clusters[name])
		case len(result.Refusals) == 0:
			live.Unchanged++
		}
		var refusals v1.Problems
		for _, message := range result.Refusals {
			refusals.Add(v1.Position{}, "", "dry run: %s", message)
		}
		if refusals != nil {
			live.Refused = append(live.Refused, v1.BlockedCluster{Cluster: name, Errors: refusals.Of(name)})
		}
	}
	live.Groups = groups.List()
	return live, nil
}
