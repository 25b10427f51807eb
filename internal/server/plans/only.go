package plans

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// An approval may name objects. The destructive steps on all others are then withheld.

// checkOnly refuses names that the plan has no step for, and a choice that cannot be carried out.
func (p *loaded) checkOnly(tx *db.Tx, checked *checkedParts) error {
	if len(p.content.Only) == 0 {
		return nil
	}
	known := sets.New[string]()
	for _, part := range checked.parts {
		if checked.stale[part.Unit] != "" {
			continue
		}
		for _, grant := range part.Grants {
			if grant.Action != v1.ActionKeep {
				known.Insert(grant.Object.Path())
			}
		}
		if _, err := p.approvedGrants(tx, part); err != nil {
			return err
		}
	}
	for _, name := range p.content.Only {
		if !known.Has(name) {
			return refusal.Invalid("plan %s has no destructive step or takeover on %q%s", p.ID, name, problem.Suggest(name, sets.List(known)))
		}
	}
	return nil
}

// approvedGrants returns what is left of a part's grants.
func (p *loaded) approvedGrants(tx *db.Tx, part *plandb.Part) ([]v1.Grant, error) {
	planned := slices.DeleteFunc(slices.Clone(part.Grants), func(grant v1.Grant) bool { return p.content.NoHooks && grant.Action == v1.ActionRun })
	if len(p.content.Only) == 0 {
		return planned, nil
	}
	if err := p.checkHooksMayRun(planned); err != nil {
		return nil, err
	}
	if part.RemovesMachines {
		return nil, refusal.Invalid("plan %s has steps on the machines of cluster %s, which cannot be approved in part", p.ID, part.Unit)
	}
	var grants []v1.Grant
	for _, grant := range planned {
		switch {
		case grant.Action == v1.ActionKeep || slices.Contains(p.content.Only, grant.Object.Path()):
			grants = append(grants, grant)
		case grant.Action != v1.ActionDelete: // The agent asks again, or leaves the hook out.
		case grant.Covers != "":
			if err := checkAgentAsks(tx, part, grant); err != nil {
				return nil, err
			}
		default:
			if err := p.checkMayStay(tx, part, grant.Object); err != nil {
				return nil, err
			}
			grant.Action = v1.ActionKeep
			grants = append(grants, grant)
		}
	}
	return grants, nil
}

// checkHooksMayRun refuses to name a delete hook while a deletion is left out, since the hook may erase what is meant to stay.
// Nor may the account or the role be left out that its pod needs: it would wait for that forever.
func (p *loaded) checkHooksMayRun(grants []v1.Grant) error {
	isNamed := func(grant v1.Grant) bool { return slices.Contains(p.content.Only, grant.Object.Path()) }
	runsPod := func(grant v1.Grant) bool { return grant.Object.Is("batch", "Job") || grant.Object.Is("", "Pod") }
	for _, hook := range grants {
		needed := slices.IndexFunc(grants, func(other v1.Grant) bool {
			return other.Action == v1.ActionRun && other.Covers == hook.Covers && !runsPod(other) && !isNamed(other)
		})
		if hook.Action == v1.ActionRun && runsPod(hook) && isNamed(hook) && needed >= 0 {
			return refusal.Invalid("the delete hook %s may need the hook %s; name that too", hook.Object.Path(), grants[needed].Object.Path())
		}
	}
	hook := slices.IndexFunc(grants, func(grant v1.Grant) bool { return grant.Action == v1.ActionRun && isNamed(grant) })
	kept := slices.IndexFunc(grants, func(grant v1.Grant) bool { return grant.Action == v1.ActionDelete && !isNamed(grant) })
	if hook < 0 || kept < 0 {
		return nil
	}
	return refusal.Invalid("the delete hook %s may erase %s, which this approval keeps; name that too, or leave the hook out",
		grants[hook].Object.Path(), grants[kept].Object.Path())
}

// checkAgentAsks refuses to leave out the deletion of an object that goes with another, if the cluster's agent would not notice.
func checkAgentAsks(tx *db.Tx, part *plandb.Part, grant v1.Grant) error {
	reports, err := clusterdb.Reports(tx, []string{part.ClusterID()})
	if err != nil || !reports[part.ClusterID()].Report.Facts.AgentBelow(v1.LevelGuardsData) {
		return err
	}
	return refusal.Invalid("the agent of cluster %s is too old to keep %s from going with %s; upgrade it, or approve all of plan %s",
		part.Unit, grant.Object.Path(), grant.Covers, part.Plan)
}

// checkMayStay refuses to leave a deletion out of an approval, unless the plan asks for it because of the object's data.
func (p *loaded) checkMayStay(tx *db.Tx, part *plandb.Part, id v1.ObjectID) error {
	if revision.HoldsData(id, nil) || p.Cause == plandb.CauseDeletion || p.Cause == plandb.CauseReplacement {
		return nil
	}
	current, err := clusterdb.Get(tx, part.Unit)
	if err != nil {
		return err
	}
	for _, digest := range []string{current.Revision, part.Revision} {
		index, err := revision.Index(digest, tx.Blobs)
		if err != nil || revision.HoldsData(id, index.DataKinds) {
			return err
		}
	}
	return refusal.Invalid("plan %s deletes most of cluster %s, or a machine, which cannot be approved in part; name %s too, or approve it all",
		p.ID, part.Unit, id.Path())
}
