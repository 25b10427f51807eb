// Package plan compares what clusters should become with what they are, and
// says what that takes: grouped differences, blocked clusters and destructive steps.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/parallel"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Plan is a summary with all that carrying it out needs.
type Plan struct {
	v1.PlanSummary
	Publish       []*v1.TemplateDocument
	Save          []inventory.Contents
	SaveDocuments []v1.StoredDocument
	// ProfileStates has all that the parts name.
	ProfileStates map[string]*profile.State
	// Parts are the clusters that change, in name order.
	Parts []Part
	// Settled are the clusters that are as they should be already.
	Settled  []Part
	Warnings v1.Problems

	grouping      Grouping
	notices       map[v1.Notice]int
	steps         map[string]int
	declared      declarations
	lostByUpgrade []render.LostPatch
	// revisions returns what a cluster has and would have. It is nil unless the plan was made offline.
	revisions func(ctx context.Context, cluster string) (current, next *revision.Revision)
}

// Part is one cluster's share of a plan.
type Part struct {
	Spec   *render.Spec      `json:"spec"`
	Claims []inventory.Claim `json:"claims,omitempty"`
	// Revision is the digest of what was rendered. That is what is released, never a second render.
	Revision string     `json:"revision"`
	Grants   []v1.Grant `json:"grants,omitempty"`
	// RemovesMachines tells of a destructive step that the agent needs no grant for.
	RemovesMachines bool `json:"removesMachines,omitempty"`
	// Repairs tells that the driver is to run although its blueprint is the same.
	Repairs bool `json:"mends,omitempty"`
	// Saved names what the driver has kept of its forecast.
	Saved string `json:"saved,omitempty"`
}

// Baseline is the state that a plan starts from. It is used from many goroutines.
type Baseline interface {
	// Compare takes a cluster's next revision. It returns the one that the
	// cluster has, nil if it is new, and a name under which the next can be found again.
	// An error that is a v1.Problems blocks only that cluster.
	Compare(ctx context.Context, cluster *render.Cluster, next *revision.Revision) (current *revision.Revision, digest string, err error)
	// Built returns what the machines of a cluster with that revision are, which may lag behind it; or nil if they are nothing yet.
	Built(cluster string, current *revision.Revision) (*blueprint.Blueprint, error)
}

// outcome is what a plan finds for one cluster.
type outcome struct {
	Part
	prior    *render.Spec
	changes  []objectDiff
	declared []v1.Declaration
	notices  []v1.Notice
	steps    []string
	problems v1.Problems
	// lostByUpgrade are the profile's patches that the new version leaves with no object.
	lostByUpgrade []render.LostPatch
	// changed tells that the spec or the revision differs, even if no object does.
	changed bool
	err     error
}

// Make renders every cluster of a fleet and compares it with the baseline. A
// cluster whose template or catalog has errors is blocked by them.
func Make(ctx context.Context, fleet *render.Fleet, baseline Baseline, ask Forecaster) (*Plan, error) {
	var known updateCache
	p, err := collect(ctx, fleet.Clusters, func(c *render.Cluster) outcome {
		result := outcome{Part: Part{Spec: &c.Spec, Claims: c.Claims}, prior: c.Prior, notices: c.Notices, declared: c.Declared}
		result.err = result.planCluster(ctx, fleet, c, baseline, ask, &known)
		return result
	})
	if err != nil {
		return nil, err
	}
	problems := fleet.CheckProfilePatches()
	if !problems.Failed() {
		problems = fleet.CheckLostPatches(p.lostByUpgrade)
	}
	if problems.Failed() {
		return nil, slices.Concat(fleet.Problems(), problems).Sorted()
	}
	p.Warnings.Merge(fleet.Problems().Warnings())
	p.hideProfilePasswords(fleet.Passwords())
	p.addDocuments(fleet)
	p.findBreakingVersions(ctx, fleet)
	return p, ctx.Err()
}

// planCluster renders a cluster and compares it with the baseline. What blocks only this cluster goes into o.problems;
// an error ends the whole plan.
func (o *outcome) planCluster(
	ctx context.Context,
	fleet *render.Fleet,
	c *render.Cluster,
	baseline Baseline,
	ask Forecaster,
	known *updateCache,
) error {
	if err := fleet.CheckBudget(); err != nil {
		return err
	}
	next, patched, problems := c.RenderPatched(ctx)
	o.problems = problems
	if next == nil {
		return nil
	}
	current, digest, err := baseline.Compare(ctx, c, next)
	blocked, isBlocked := errors.AsType[v1.Problems](err)
	if isBlocked {
		o.problems = blocked
		return nil
	}
	if err != nil {
		return err
	}
	o.Revision = digest
	o.compare(known, current, next, upgrade)
	if c.HasOlderAgent() && current != nil {
		o.allowForOlderAgent(current)
	}
	o.compareInputs(ctx, fleet, c, baseline, current, patched)
	o.flux(c.At(), c.Advice)
	built, err := baseline.Built(c.Spec.Name, current)
	if err != nil {
		return err
	}
	if err := o.machines(ctx, c.At(), built, ask, current, next); err != nil {
		return err
	}
	o.grant()
	return nil
}

// collect works out the clusters on all cores, and takes their outcomes in order.
func collect[C any](ctx context.Context, clusters []C, work func(C) outcome) (*Plan, error) {
	p := &Plan{PlanSummary: v1.PlanSummary{Blocked: []v1.BlockedCluster{}}, notices: map[v1.Notice]int{}, steps: map[string]int{}}
	for _, result := range parallel.Map(clusters, work) {
		if err := cmp.Or(ctx.Err(), result.err); err != nil {
			return nil, fmt.Errorf("plan cluster %s: %w", result.Spec.Name, err)
		}
		p.add(result)
	}
	p.Groups, p.Declared = p.grouping.List(), p.declared.list
	return p, nil
}

func (p *Plan) add(result outcome) {
	name := result.Spec.Name
	p.Warnings.Merge(result.problems.Warnings())
	switch {
	case result.problems.Failed():
		p.Blocked = append(p.Blocked, v1.BlockedCluster{Cluster: name, Errors: result.problems.Errors()})
		return
	case len(result.changes) > 0:
		p.grouping.Add(changesOf(result.changes), result.Spec, result.prior)
	case result.prior != nil:
		p.Unchanged++
		if !result.changed {
			p.Settled = append(p.Settled, result.Part)
			p.addNotices(name, slices.DeleteFunc(slices.Clone(result.notices), func(n v1.Notice) bool { return n.Kind != v1.NoticeHiddenByPatch }))
			return
		}
		p.SpecOnly = append(p.SpecOnly, name)
	}
	p.Parts = append(p.Parts, result.Part)
	p.addSteps(name, result.steps)
	if result.prior == nil {
		p.Created = append(p.Created, name)
	}
	if result.prior.Manual() || result.Spec.Manual() { // Leaving manual mode is itself a change that waits.
		p.Manual = append(p.Manual, name)
	}
	p.lostByUpgrade = append(p.lostByUpgrade, result.lostByUpgrade...)
	p.declared.add(name, result.declared)
	p.addNotices(name, result.notices)
}

func (p *Plan) addNotices(name string, notices []v1.Notice) {
	for _, notice := range notices {
		i, known := p.notices[notice]
		if !known {
			i = len(p.Notices)
			p.notices[notice] = len(p.Notices)
			p.Notices = append(p.Notices, v1.PlanNotice{Notice: notice})
		}
		p.Notices[i].Clusters = append(p.Notices[i].Clusters, name)
	}
}

func (o *outcome) compare(known *updateCache, current, next *revision.Revision, event hookEvent) {
	o.changes = known.diff(cmp.Or(current, &revision.Revision{}), next, event)
	o.changed = len(o.changes) > 0 || current == nil || !current.Equal(next) || !o.prior.Same(o.Spec)
}

// grant notes what approving the changes allows, and which of them no undo can take back.
func (o *outcome) grant() {
	for _, change := range o.changes {
		switch {
		case change.Destructive && (change.forDriver || change.Action == v1.ActionUpdate):
			o.RemovesMachines = true
		case change.Destructive:
			o.Grants = append(o.Grants, v1.Grant{Action: change.Action, Object: change.ObjectID, Covers: change.goesWith.Path()})
		case change.kept:
			o.Grants = append(o.Grants, v1.Grant{Action: v1.ActionKeep, Object: change.ObjectID})
		}
		notice := v1.Notice{Kind: v1.NoticeIrreversible, Message: change.irreversible}
		if change.irreversible != "" && !slices.Contains(o.notices, notice) {
			o.notices = append(o.notices, notice)
		}
	}
}
