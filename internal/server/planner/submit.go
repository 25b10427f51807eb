package planner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// submit stores or starts the plans as the request asks, and returns them. What stops the plan of an add-on stops no other.
func (g *drafting) submit(ctx context.Context, request *v1.Change) ([]*v1.Plan, error) {
	drafts := g.shown()
	results := make([]*v1.Plan, len(drafts))
	var going []int
	for i, d := range drafts {
		results[i] = plans.Show(d.header())
		if d.refused != nil {
			results[i].NotStarted = d.refused.Error()
		}
		if d.refused == nil && !d.isStopped(request) && (!d.Empty() || d.intent.Undoes != "") {
			going = append(going, i)
		}
	}
	if g.clustersStopped(request) {
		going = nil
	}

	switch {
	case len(drafts) == 1 && drafts[0].refused != nil:
		return nil, drafts[0].refused
	case request.Then == v1.ThenStart && going == nil:
		return results, g.whyNoneStarts(request)
	case request.Then == v1.ThenCheck || going == nil:
		return results, nil
	}

	if request.Then != v1.ThenStart || drafts[going[0]].NeedsApproval() {
		drafts[going[0]].content.Request = request
	}
	first, err := going[0], error(nil)
	if request.Then == v1.ThenStart {
		first, err = startAll(ctx, request, drafts, going, results)
	} else {
		err = proposeAll(ctx, request, drafts, going, results)
	}
	return slices.Concat(results[first:first+1], results[:first], results[first+1:]), err
}

// isStopped reports whether a blocked cluster keeps the plan from being stored.
func (d *draft) isStopped(request *v1.Change) bool { return len(d.Blocked) > 0 && !request.SkipBlocked }

// clustersStopped reports whether the plan of the clusters is stopped, which the others may build on.
// So is one that saves a catalog, while an add-on cannot take that.
func (g *drafting) clustersStopped(request *v1.Change) bool {
	return slices.ContainsFunc(g.shown(), func(d *draft) bool { return d.isStopped(request) && (d.Addon == "" || len(g.whole.Catalogs) > 0) })
}

// whyNoneStarts returns nil if there is just nothing to do.
func (g *drafting) whyNoneStarts(request *v1.Change) error {
	if slices.ContainsFunc(g.shown(), func(d *draft) bool { return d.isStopped(request) }) {
		return append(g.errors(), g.warnings()...)
	}
	for _, d := range g.shown() {
		if d.refused != nil {
			return d.refused
		}
	}
	return nil
}

// proposeAll stores the first plan last, since it names the others.
func proposeAll(ctx context.Context, request *v1.Change, drafts []*draft, going []int, results []*v1.Plan) error {
	first := drafts[going[0]]
	for _, i := range slices.Concat(going[1:], going[:1]) {
		d := drafts[i]
		storable, err := d.storable()
		if err != nil {
			return err
		}
		storable.Expect = request.Expect
		if results[i], err = d.service.Plans.Propose(d.context(ctx), storable); err != nil {
			return err
		}
		first.outlook.Starts = append(first.outlook.Starts, results[i].ID)
	}
	return nil
}

// startAll returns the first plan that has started. Once one has, the refusal of another is only noted.
func startAll(ctx context.Context, request *v1.Change, drafts []*draft, going []int, results []*v1.Plan) (first int, _ error) {
	var started []int
	var refused error
	for n, i := range going {
		d := drafts[i]
		result, err := d.start(ctx, request, len(started) == 0, n == len(going)-1)
		switch {
		case err == nil:
			results[i], started = result, append(started, i)
		case len(started) == 0 && (d.Addon == "" || errors.Is(err, refusal.ErrStale)):
			return 0, err
		default:
			results[i].NotStarted, refused = err.Error(), cmp.Or(refused, err)
		}
	}
	if len(started) == 0 {
		return 0, refused
	}
	return started[0], nil
}

// start holds only the first plan of a request against the releases that it expects, and gives up the request's turn with the last.
func (d *draft) start(ctx context.Context, request *v1.Change, isFirst, isLast bool) (*v1.Plan, error) {
	storable, err := d.storable()
	if err != nil {
		return nil, err
	}
	options := plans.StartOptions{StartOptions: v1.StartOptions{Replace: request.Replace || plans.ReplacesUnasked(request)}}
	if isFirst {
		storable.Expect = request.Expect
	}
	if isLast {
		options.Stored = d.slot.release
	}
	started, err := d.service.Plans.StartDraft(d.context(ctx), storable, options)
	if request.Resources != nil { // The operator reads a plan's state, and would send a refused one again.
		return started, err
	}
	return plans.RefuseIfEnded(started, err)
}
