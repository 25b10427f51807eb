package planner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// An emergency or a rotation goes ahead of a plan that waits to change a cluster. It carries nothing of that plan,
// which stays the cluster's open one and is rebased when the newer change is released.

// ahead is the baseline of a plan that goes ahead of others.
type ahead struct {
	plan.Baseline
	base *snapshot
	// waiting holds the open parts by cluster, and shared the clusters for which the request has some of that change.
	waiting map[string]openPart
	shared  map[string]bool
	// rebasers are by waiting plan.
	rebasers map[string]*render.Rebaser

	mutex sync.Mutex
	kept  map[string]*plandb.Kept
}

func newAhead(base *snapshot) *ahead {
	return &ahead{base: base, shared: map[string]bool{}, rebasers: map[string]*render.Rebaser{}, kept: map[string]*plandb.Kept{}}
}

// goAhead takes what waits out of the prepared clusters, and returns the baseline that rebases it.
func (g *drafting) goAhead(ctx context.Context, prepared *render.Fleet, baseline plan.Baseline) (plan.Baseline, error) {
	a := newAhead(g.base)
	unsaved := map[string][]librarydb.CatalogEdit{}
	err := g.base.db.Read(ctx, auth.Read, func(tx *db.Tx) error {
		if err := a.readWaiting(tx, prepared, g.requested); err != nil {
			return err
		}
		return a.readUnsaved(tx, unsaved)
	})
	if err != nil || len(a.waiting) == 0 {
		return baseline, err
	}
	g.ahead, a.Baseline = a, baseline
	for id, edits := range unsaved {
		a.rebasers[id] = prepared.Rebaser(a.edited(edits)...)
	}
	rebaser := prepared.Rebaser()
	for i, c := range prepared.Clusters {
		if _, waits := a.waiting[c.Spec.Name]; waits && !c.Problems().Failed() {
			prepared.Clusters[i] = a.without(rebaser, c)
		}
	}
	return a, nil
}

// readWaiting finds the parts that wait. It takes the clusters out of the prepared ones that another plan waits to create.
func (a *ahead) readWaiting(tx *db.Tx, prepared *render.Fleet, intent v1.Intent) error {
	var created []string
	var clusters []*clusterdb.Cluster
	for _, c := range prepared.Clusters {
		stored := a.base.clusters[c.Spec.Name]
		if c.Prior == nil {
			created = append(created, c.Spec.Name)
			continue
		}
		if !stored.HasWaitingChange() {
			continue
		}
		escalates, err := plans.Escalates(tx, &stored.Row, &c.Spec, tx.Caller.Name)
		if err != nil {
			return err
		}
		if !escalates || intent.Cause == plandb.CauseRotation {
			clusters = append(clusters, stored)
		}
	}
	creating, err := plandb.OpenPlans(tx, created...)
	if err != nil {
		return err
	}
	prepared.Clusters = slices.DeleteFunc(prepared.Clusters, func(c *render.Cluster) bool { return creating[c.Spec.Name]+creating[c.Spec.Cluster()] != "" })
	a.waiting, err = openParts(tx, clusters)
	return err
}

// readUnsaved reads, by waiting plan, the edits to catalogs that it has not saved yet.
func (a *ahead) readUnsaved(tx *db.Tx, into map[string][]librarydb.CatalogEdit) error {
	for _, part := range a.waiting {
		if _, known := into[part.Plan]; known {
			continue
		}
		content, err := plandb.ContentOf(tx, part.Plan)
		if err != nil {
			return err
		}
		into[part.Plan] = content.Catalogs
	}
	return nil
}

func (a *ahead) edited(edits []librarydb.CatalogEdit) []*inventory.Catalog {
	catalogs := make([]*inventory.Catalog, len(edits))
	for i, edit := range edits {
		catalogs[i] = inventory.Open(edit.Contents)
		if stored := a.base.Catalogs[edit.Name]; stored != nil {
			catalogs[i] = inventory.OpenOver(edit.Contents, stored, edit.Archived...)
		}
	}
	return catalogs
}

// without returns a cluster without what it shares with the change that waits for it. If there is no such, it blocks the cluster.
func (a *ahead) without(rebaser *render.Rebaser, c *render.Cluster) *render.Cluster {
	name := c.Spec.Name
	without, shares, err := rebaser.Without(c, a.waiting[name].spec)
	if problems := without.Problems(); problems.Failed() {
		err = fmt.Errorf("it needs that change: %s", problems.Errors()[0].Message)
	}
	if err != nil {
		c.Block("", "%s", a.obstacle(name, err))
		return c
	}
	a.shared[name] = shares
	return without
}

// keptThroughUndo has the undo of a plan that went ahead of others take its change out of those too.
func keptThroughUndo(tx *db.Tx, base *snapshot, undone string) (*ahead, error) {
	clusters := slices.DeleteFunc(slices.Collect(maps.Values(base.clusters)), func(c *clusterdb.Cluster) bool { return !c.HasWaitingChange() })
	parts, err := openParts(tx, clusters)
	a := newAhead(base)
	a.waiting = parts
	for name, part := range parts {
		if kept := part.Unrebased; kept != nil && kept.Plan == undone {
			kept.Plan = part.Plan
			a.kept[name] = kept
		}
	}
	return a, err
}

func (a *ahead) obstacle(cluster string, cause error) string {
	const message = "this cannot go ahead of plan %s, which waits to change the cluster (%v); " +
		"end that plan, or pass --replace to take the cluster out of it"
	return fmt.Sprintf(message, a.waiting[cluster].Plan, cause)
}

// Compare implements plan.Baseline.
func (a *ahead) Compare(ctx context.Context, c *render.Cluster, next *revision.Revision) (*revision.Revision, string, error) {
	current, digest, err := a.Baseline.Compare(ctx, c, next)
	name := c.Spec.Name
	waiting, waits := a.waiting[name]
	if err != nil || !waits || current.Equal(next) && c.Prior.Same(&c.Spec) {
		return current, digest, err
	}
	planned, err := a.base.revisions.get(ctx, waiting.Revision)
	if err != nil {
		return nil, "", fmt.Errorf("read the revision that waits: %w", err)
	}
	rebased, merged, err := a.rebasers[waiting.Plan].Rebase(ctx, render.Ahead{Cluster: c, Current: current, Next: next}, waiting.spec, planned)
	if err == nil {
		err = checkRebased(c, waiting.Part, &rebased.Spec, plan.Diff(next, merged))
	}
	if err != nil {
		return nil, "", c.Spec.Attribute(v1.Problems{v1.NewProblem(c.At(), "", "%s", a.obstacle(name, err))})
	}
	kept := &plandb.Kept{Plan: waiting.Plan, Spec: &rebased.Spec, Claims: rebased.Claims}
	if _, kept.Revision, err = a.base.Compare(ctx, c, merged); err != nil {
		return nil, "", err
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.kept[name] = kept
	return current, digest, nil
}

// checkRebased refuses a rebase after which a waiting part would do more harm than its review has shown.
func checkRebased(c *render.Cluster, waiting *plandb.Part, rebased *render.Spec, changes []v1.ObjectChange) error {
	if c.Spec.Machines != c.Prior.Machines && rebased.Machines != c.Spec.Machines {
		return errors.New("both change its machines")
	}
	for _, change := range changes {
		granted := slices.ContainsFunc(waiting.Grants, func(g v1.Grant) bool { return g.Object == change.ObjectID })
		if change.Destructive && !granted && !waiting.RemovesMachines {
			return fmt.Errorf("that plan would then %s %s, which nobody has reviewed", change.Action, change.ObjectID)
		}
	}
	return nil
}

// leavesOut reports whether the request has some of the change that waits for a cluster.
func (a *ahead) leavesOut(cluster string) bool { return a != nil && a.shared[cluster] }

// keptFor returns what becomes of the change that waits for a cluster, or nil.
func (a *ahead) keptFor(cluster string) *plandb.Kept {
	if a == nil {
		return nil
	}
	return a.kept[cluster]
}

// plans lists those that the plan of an add-on, or with "" that of the clusters, goes ahead of.
func (a *ahead) plans(addon string) (plans []v1.WaitingPlan) {
	if a == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(a.waiting)) {
		c := a.base.clusters[name]
		if a.kept[name] == nil && !a.shared[name] || c.Addon != addon {
			continue
		}
		i := slices.IndexFunc(plans, func(p v1.WaitingPlan) bool { return p.Plan == c.OpenPlan })
		if i < 0 {
			i = len(plans)
			plans = append(plans, v1.WaitingPlan{Plan: c.OpenPlan, Author: c.OpenPlanAuthor})
		}
		plans[i].Clusters = append(plans[i].Clusters, name)
	}
	return plans
}
