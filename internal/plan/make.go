package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Make renders every unit of a fleet and compares it with the baseline. It returns the plan of the clusters,
// with one more for each add-on that changes by itself. A unit whose template or catalog has errors is blocked by them.
func Make(ctx context.Context, fleet *render.Fleet, baseline Baseline, ask Forecaster) (*Plan, error) {
	m := &maker{fleet: fleet, baseline: baseline, ask: ask}
	m.stored = sync.OnceValue(func() *render.Rebaser { return fleet.Rebaser() })
	p, err := collect(ctx, fleet.ByCluster(), func(units []*render.Cluster) []outcome { return m.planCluster(ctx, units) })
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
	for _, each := range p.All() {
		each.findBreakingVersions(ctx, fleet)
	}
	return p, ctx.Err()
}

// maker works out the clusters of one fleet, from many goroutines.
type maker struct {
	fleet    *render.Fleet
	baseline Baseline
	ask      Forecaster
	known    updateCache
	// stored renders specs as they are stored.
	stored func() *render.Rebaser
}

// plannedUnit is one on its way through a maker.
type plannedUnit struct {
	outcome
	c       *render.Cluster
	patched []render.Patched
	// current is nil for a new unit, and next for one that does not render.
	current, next *revision.Revision
	// incoming are objects that the cluster has under another owner, and spared those of current that the unit leaves to one.
	incoming []v1.ObjectGroup
	// incomingKinds are those that held data under that owner.
	incomingKinds []v1.GroupKind
	spared        sets.Set[v1.ObjectID]
}

func (m *maker) planCluster(ctx context.Context, clusters []*render.Cluster) []outcome {
	defer func() {
		for _, c := range clusters {
			c.Forget()
		}
	}()
	var units []*plannedUnit
	for _, i := range render.ReleaseOrder(clusters) {
		c := clusters[i]
		clusterRenders := len(units) > 0 && units[0].Spec.Addon == nil && units[0].next != nil
		if c.FollowsCluster() && !clusterRenders { // It would only repeat what is wrong with its cluster.
			continue
		}
		part := Part{Spec: &c.Spec, Claims: c.Claims, FollowsCluster: c.FollowsCluster()}
		units = append(units, &plannedUnit{c: c, outcome: outcome{Part: part, prior: c.Prior, notices: c.Notices, declared: c.Declared, planName: c.PlanName()}})
		if err := m.render(ctx, units[len(units)-1]); err != nil {
			return []outcome{{Part: part, err: err}}
		}
	}

	if len(units) == 0 {
		return nil
	}

	slices.SortFunc(units, func(a, b *plannedUnit) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) })
	err := m.settleOwners(ctx, units)
	for _, u := range units {
		if err == nil && u.next != nil && !u.problems.Failed() {
			err = m.compare(ctx, u, units)
		}
	}
	if err != nil {
		return []outcome{{Part: units[0].Part, err: err}}
	}
	return blockTogether(units)
}

// render sets the unit's two revisions. What blocks only this unit goes into its problems; an error ends the whole plan.
func (m *maker) render(ctx context.Context, u *plannedUnit) error {
	if err := m.fleet.CheckBudget(); err != nil {
		return err
	}
	defer func() { u.c.Released = nil }() // A fleet's revisions do not fit in memory together.
	u.next, u.patched, u.problems = u.c.RenderChange(ctx)
	if u.next == nil {
		return nil
	}

	var err error
	u.current, u.Revision, err = m.baseline.Compare(ctx, u.c, u.next)
	if blocked, isBlocked := errors.AsType[v1.Problems](err); isBlocked {
		u.next, u.problems = nil, blocked
		return nil
	}
	return err
}

func (m *maker) compare(ctx context.Context, u *plannedUnit, units []*plannedUnit) error {
	c := u.c
	keepsRevision := u.keepsRevision()
	if !keepsRevision || u.incoming != nil {
		u.changes = m.known.diff(u.before(), u.next, upgrade)
	}
	u.changed = len(u.changes) > 0 || !keepsRevision || !u.prior.Same(u.Spec)
	if c.HasOlderAgent() && u.current != nil {
		u.allowForOlderAgent(u.current)
	}
	if err := m.planUninstalls(ctx, u, units); err != nil {
		return err
	}
	u.compareInputs(ctx, m.fleet, c, m.baseline, u.current, u.patched)
	u.notices = slices.Concat(u.notices, c.Risks)
	u.flux(c.At(), c.Advice)

	built, err := m.baseline.Built(c.Spec.Name, u.current)
	if err != nil {
		return err
	}
	if err := u.machines(ctx, c.At(), built, m.ask, u.current, u.next); err != nil {
		return err
	}
	u.grant()
	return nil
}

func (u *plannedUnit) keepsRevision() bool {
	return u.current != nil && u.next != nil && u.current.Equal(u.next)
}

// before returns the objects that the unit's next revision is compared with: those that it finds in the cluster, and answers for.
func (u *plannedUnit) before() *revision.Revision {
	before := *cmp.Or(u.current, &revision.Revision{})
	if u.spared.Len() > 0 {
		before.Groups = revision.Select(before.Groups, func(id v1.ObjectID) bool { return !u.spared.Has(id) })
	}
	before.Groups = append(slices.Clip(before.Groups), u.incoming...)
	before.DataKinds = append(slices.Clip(before.DataKinds), u.incomingKinds...)
	return &before
}

// blockTogether returns the outcomes of a cluster's units. The add-ons that follow the cluster cannot change without it, nor it without them.
func blockTogether(units []*plannedUnit) []outcome {
	own := units[0]
	for _, u := range units {
		if u.FollowsCluster && u.problems.Failed() {
			own.problems.Merge(u.problems)
		}
	}

	var outcomes []outcome
	for _, u := range units {
		if !u.FollowsCluster || !own.problems.Failed() {
			outcomes = append(outcomes, u.outcome)
		}
	}
	return outcomes
}
