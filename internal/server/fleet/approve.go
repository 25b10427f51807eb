package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Approve begins the rollout of a waiting plan, less the parts that have gone
// stale; or opens the gate at which its rollout waits.
func (f *Fleet) Approve(ctx context.Context, id string, approval v1.Approval) (*v1.Plan, error) {
	return f.advance(ctx, auth.Approve, id, func(c *change, waiting *v1.Plan) error {
		if err := c.checkApprover(waiting); err != nil {
			return err
		}
		switch {
		case waiting.State == v1.PlanProposed:
			return refuse(ErrConflict, "plan %s has not been started; run slipway apply --plan %s --approve", id, id)
		case waiting.Rollout != nil && waiting.Rollout.State == v1.RolloutStateWaiting:
			return c.openGate(waiting.Rollout, approval)
		case waiting.State != v1.PlanWaiting:
			return tooLate(waiting)
		case approval.Wave != "":
			return refuse(ErrConflict, "plan %s waits for approval as a whole, before any wave; leave out --wave", id)
		}
		p, err := c.load(id)
		if err != nil {
			return err
		}
		stale, err := c.stale(p)
		if err != nil {
			return err
		}
		if err := c.drop(p, stale); err != nil {
			return err
		}
		if err := c.grantOnly(p, approval.Only); err != nil {
			return err
		}
		return errors.Join(c.auditPlan(id, "approve", "plan", id, changed("only", nil, approval.Only)), c.begin(p, c.by.Name))
	})
}

func (c *change) openGate(shown *v1.Rollout, approval v1.Approval) error {
	switch {
	case approval.Wave != "" && approval.Wave != shown.Wave:
		return refuse(ErrConflict, "rollout %s waits at wave %s, not %s", shown.ID, shown.Wave, problem.Quote(approval.Wave))
	case len(approval.Only) > 0:
		return refuse(ErrInvalid, "--only is for a plan's destructive steps; plan %s has begun, and only its wave %s waits", shown.ID, shown.Wave)
	}
	r, err := c.Rollout(shown.ID)
	if err != nil {
		return err
	}
	r.Approved = r.Wave + 1
	return errors.Join(c.log(r, "approve wave "+shown.Wave), c.step(r))
}

// grantOnly withholds the grants for all objects but the named ones, if any are named.
func (c *change) grantOnly(p *loaded, names []string) error {
	if len(names) == 0 {
		return nil
	}
	known := map[string]bool{}
	for i, part := range p.parts {
		if part.RemovesMachines {
			return refuse(ErrInvalid, "plan %s has steps on the machines of cluster %s, which cannot be approved in part", p.ID, part.Spec.Name)
		}
		p.parts[i].Grants = nil
		for _, grant := range part.Grants {
			name := grant.Object.Path()
			if grant.Action != v1.ActionKeep {
				known[name] = true
			}
			switch {
			case grant.Action == v1.ActionKeep || slices.Contains(names, name):
			case grant.Action != v1.ActionDelete:
				continue // The agent asks again.
			case grant.Covers != "":
				if err := c.checkAgentAsks(p, part, grant); err != nil {
					return err
				}
				continue
			default:
				if err := c.checkMayStay(p, part, grant.Object); err != nil {
					return err
				}
				grant.Action = v1.ActionKeep
			}
			p.parts[i].Grants = append(p.parts[i].Grants, grant)
		}
		if err := c.SavePart(p.ID, p.parts[i]); err != nil {
			return err
		}
	}
	for _, name := range names {
		if !known[name] {
			return refuse(ErrInvalid, "plan %s has no destructive step or takeover on %q%s", p.ID, name, problem.Suggest(name, slices.Collect(maps.Keys(known))))
		}
	}
	return nil
}

// checkAgentAsks refuses to leave out the deletion of an object that goes with another, if the cluster's agent would not notice.
func (c *change) checkAgentAsks(p *loaded, part store.Part, grant v1.Grant) error {
	current, err := c.Cluster(part.Spec.Name)
	if err != nil || !current.Report.Facts.OlderAgent() {
		return err
	}
	return refuse(ErrInvalid, "the agent of cluster %s is too old to keep %s from going with %s; upgrade it, or approve all of plan %s",
		part.Spec.Name, grant.Object.Path(), grant.Covers, p.ID)
}

// checkMayStay refuses to leave a deletion out of an approval, unless the plan asks for it because of the object's data.
func (c *change) checkMayStay(p *loaded, part store.Part, id v1.ObjectID) error {
	if revision.HoldsData(id, nil) || p.Cause == causeDeletion || p.Cause == causeReplacement {
		return nil
	}
	current, err := c.Cluster(part.Spec.Name)
	if err != nil {
		return err
	}
	for _, digest := range []string{current.Revision, part.Revision} {
		index, err := revision.Index(digest, c.Blobs)
		if err != nil || revision.HoldsData(id, index.DataKinds) {
			return err
		}
	}
	return refuse(ErrInvalid, "plan %s deletes most of cluster %s, or a machine, which cannot be approved in part; name %s too, or approve it all",
		p.ID, part.Spec.Name, id.Path())
}
