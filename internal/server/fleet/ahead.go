package fleet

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
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// An emergency or a rotation goes ahead of a plan that waits to change a cluster. It carries nothing of that plan,
// which stays the cluster's open one and is rebased when the newer change is released.

func goesAhead(request v1.Change) bool {
	return !request.Replace && (request.Emergency || onlyRotates(request))
}

// hasWaitingChange reports whether a cluster's open plan is one that would not be raised again by itself.
func hasWaitingChange(c *store.Cluster) bool {
	return c != nil && c.OpenPlan != "" && !ownPlan(c) && c.OpenPlanAuthor != theServer
}

// ahead is the baseline of a plan that goes ahead of others.
type ahead struct {
	plan.Baseline
	base *snapshot
	// waiting holds the open parts by cluster, and shared the clusters for which the request has some of that change.
	waiting map[string]store.Part
	shared  map[string]bool
	// rebasers are by waiting plan.
	rebasers map[string]*render.Rebaser

	mutex sync.Mutex
	kept  map[string]*store.Kept
}

func newAhead(base *snapshot) *ahead {
	return &ahead{base: base, waiting: map[string]store.Part{}, shared: map[string]bool{}, rebasers: map[string]*render.Rebaser{}, kept: map[string]*store.Kept{}}
}

// goAhead takes what waits out of the prepared clusters, and returns the baseline that rebases it.
func (d *draft) goAhead(ctx context.Context, prepared *render.Fleet, baseline plan.Baseline) (plan.Baseline, error) {
	if len(d.base.overtaken) > 0 {
		return nil, refuse(ErrConflict, "the files have a document that plan %s waits to change or delete; apply only the files of the hotfix, or pass --replace to end that plan", d.base.overtaken[0])
	}
	a := newAhead(d.base)
	err := d.base.fleet.read(ctx, auth.Read, func(tx *store.Tx) error { return a.read(tx, prepared, d.intent) })
	if err != nil || len(a.waiting) == 0 {
		return baseline, err
	}
	d.ahead, a.Baseline = a, baseline
	rebaser := prepared.Rebaser()
	for i, c := range prepared.Clusters {
		name := c.Spec.Name
		waiting, waits := a.waiting[name]
		if !waits || c.Problems().Failed() {
			continue
		}
		without, shares, err := rebaser.Without(c, waiting.Spec)
		if problems := without.Problems(); problems.Failed() {
			err = fmt.Errorf("it needs that change: %s", problems.Errors()[0].Message)
		}
		if err != nil {
			c.Block("", "%s", a.obstacle(name, err))
			continue
		}
		prepared.Clusters[i], a.shared[name] = without, shares
	}
	return a, nil
}

// read finds the parts that wait. It takes the clusters out of the prepared ones that another plan waits to create.
func (a *ahead) read(tx *store.Tx, prepared *render.Fleet, intent v1.Intent) error {
	open, err := tx.OpenParts()
	if err != nil {
		return fmt.Errorf("find the plans that wait: %w", err)
	}
	prepared.Clusters = slices.DeleteFunc(prepared.Clusters, func(c *render.Cluster) bool { return c.Prior == nil && open[c.Spec.Name] != "" })
	for _, c := range prepared.Clusters {
		stored := a.base.clusters[c.Spec.Name]
		if !hasWaitingChange(stored) {
			continue
		}
		if hurries, err := escalates(tx, stored, &c.Spec, a.base.fleet.by.Name); err != nil {
			return err
		} else if hurries && intent.Cause != causeRotation {
			continue
		}
		if a.waiting[c.Spec.Name], err = openPart(tx, stored); err != nil {
			return err
		}
		if a.rebasers[stored.OpenPlan] != nil {
			continue
		}
		content, err := tx.PlanContent(stored.OpenPlan)
		if err != nil {
			return fmt.Errorf("read plan %s: %w", stored.OpenPlan, err)
		}
		var unsaved []inventory.Contents
		for _, edit := range content.Catalogs {
			unsaved = append(unsaved, edit.Contents)
		}
		a.rebasers[stored.OpenPlan] = prepared.Rebaser(unsaved...)
	}
	return nil
}

// keepThroughUndo has the undo of a plan that went ahead of others take its change out of those too.
func (d *draft) keepThroughUndo(tx *store.Tx, s *snapshot) error {
	d.ahead = newAhead(s)
	for name, c := range s.clusters {
		if !hasWaitingChange(c) {
			continue
		}
		waiting, err := openPart(tx, c)
		if err != nil {
			return err
		}
		if kept := waiting.Unrebased; kept != nil && kept.Plan == d.intent.Undoes {
			kept.Plan = c.OpenPlan
			d.ahead.waiting[name], d.ahead.kept[name] = waiting, kept
		}
	}
	return nil
}

// openPart reads a cluster's open part, which may have ended since the cluster was read.
func openPart(tx *store.Tx, c *store.Cluster) (store.Part, error) {
	part, err := tx.Part(c.OpenPlan, c.Spec.Name)
	if errors.Is(err, store.ErrNotFound) {
		return part, refuse(errStale, "plan %s no longer waits to change cluster %s; try again", c.OpenPlan, c.Spec.Name)
	}
	return part, err
}

func (a *ahead) obstacle(cluster string, cause error) string {
	return fmt.Sprintf("this cannot go ahead of plan %s, which waits to change the cluster (%v); end that plan, or pass --replace to take the cluster out of it",
		a.base.clusters[cluster].OpenPlan, cause)
}

// Compare implements plan.Baseline.
func (a *ahead) Compare(ctx context.Context, c *render.Cluster, next *revision.Revision) (*revision.Revision, string, error) {
	current, digest, err := a.Baseline.Compare(ctx, c, next)
	name := c.Spec.Name
	waiting, waits := a.waiting[name]
	if err != nil || !waits || current.Equal(next) && c.Prior.Same(&c.Spec) {
		return current, digest, err
	}
	planned, err := query(ctx, a.base.fleet, auth.Read, func(tx *store.Tx) (*revision.Revision, error) { return tx.Revision(waiting.Revision) })
	if err != nil {
		return nil, "", fmt.Errorf("read the revision that waits: %w", err)
	}
	rebased, merged, err := a.rebasers[a.base.clusters[name].OpenPlan].Rebase(ctx, c, waiting.Spec, planned)
	if err == nil {
		err = checkRebased(c, waiting, &rebased.Spec, plan.Diff(next, merged))
	}
	if err != nil {
		return nil, "", v1.Problems{v1.NewProblem(c.At(), "", "%s", a.obstacle(name, err))}.Of(name)
	}
	kept := &store.Kept{Plan: a.base.clusters[name].OpenPlan, Spec: &rebased.Spec, Claims: rebased.Claims}
	if _, kept.Revision, err = a.base.Compare(ctx, c, merged); err != nil {
		return nil, "", err
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.kept[name] = kept
	return current, digest, nil
}

// checkRebased refuses a rebase after which a waiting part would do more harm than its review has shown.
func checkRebased(c *render.Cluster, waiting store.Part, rebased *render.Spec, changes []v1.ObjectChange) error {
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
func (a *ahead) keptFor(cluster string) *store.Kept {
	if a == nil {
		return nil
	}
	return a.kept[cluster]
}

// plans lists those that it goes ahead of.
func (a *ahead) plans() (plans []v1.WaitingPlan) {
	if a == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(a.waiting)) {
		if a.kept[name] == nil && !a.shared[name] {
			continue
		}
		c := a.base.clusters[name]
		i := slices.IndexFunc(plans, func(p v1.WaitingPlan) bool { return p.Plan == c.OpenPlan })
		if i < 0 {
			i, plans = len(plans), append(plans, v1.WaitingPlan{Plan: c.OpenPlan, Author: c.OpenPlanAuthor})
		}
		plans[i].Clusters = append(plans[i].Clusters, name)
	}
	return plans
}
