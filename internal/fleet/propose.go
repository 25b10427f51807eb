package fleet

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/generate"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/tree"
	"github.com/slipway-fleet/slipway/internal/wire"
)

const (
	// planLife is how long a plan can wait to be started and approved.
	planLife = 7 * 24 * time.Hour
	// mostAttempts bounds how often a plan that loses a race is made again.
	mostAttempts = 20
)

// Plan works out what a change does, then stores or starts the plan as asked.
// Bad documents are refused as a problem.List, with nothing stored.
func (f *Fleet) Plan(ctx context.Context, by auth.Caller, request wire.Change) (*wire.Plan, error) {
	if !slices.Contains([]wire.Then{"", wire.ThenPropose, wire.ThenCheck, wire.ThenStart}, request.Then) {
		return nil, refuse(ErrInvalid, "then must be propose, check or start")
	}
	if err := f.expire(ctx); err != nil {
		return nil, err
	}
	nodes := make([]*tree.Node, len(request.Documents))
	for i, located := range request.Documents {
		nodes[i] = located.Node()
	}
	result, err := f.attempt(ctx, by, request, nodes)
	if !errors.Is(err, errStale) {
		return result, err
	}
	// Nobody has seen the plan that lost, so it can be made again. Losers queue, so that they do not race each other too.
	leave, err := turn(ctx, f.replanning)
	if err != nil {
		return nil, err
	}
	defer leave()
	for range mostAttempts {
		if result, err = f.attempt(ctx, by, request, nodes); !errors.Is(err, errStale) {
			break
		}
	}
	return result, err
}

// attempt plans outside any transaction, and commits by compare-and-swap.
func (f *Fleet) attempt(ctx context.Context, by auth.Caller, request wire.Change, nodes []*tree.Node) (*wire.Plan, error) {
	leave, err := turn(ctx, f.planning)
	if err != nil {
		return nil, err
	}
	defer leave()
	p, base, err := f.make(ctx, request, nodes)
	if err != nil {
		return nil, err
	}
	result := &wire.Plan{Summary: p.Summary}
	starts, blocked := request.Then == wire.ThenStart, len(p.Blocked) > 0 && !request.SkipBlocked
	switch {
	case starts && blocked:
		return nil, append(p.Errors(), p.Warnings...)
	case request.Then == wire.ThenCheck || blocked || p.Empty() && len(base.overtaken(p.Settled)) == 0:
	default:
		p.ID = newPlanID()
		err = f.write(ctx, func(c *change) (err error) {
			if err = base.save(c.Tx, p, by); err == nil && starts {
				err = c.start(p.ID, by, false)
			}
			if err == nil {
				result, err = c.view(p.ID)
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	result.Warnings = p.Warnings
	return result, nil
}

func (f *Fleet) make(ctx context.Context, request wire.Change, nodes []*tree.Node) (*plan.Plan, *snapshot, error) {
	set, problems := document.Decode(nodes)
	base, err := f.snapshot(ctx, set, request.Rotate)
	if err != nil {
		return nil, nil, err
	}
	problems.Merge(base.checkArchived(set))
	prepared := render.Prepare(set, base.Stored, render.Environment{
		Generate: generate.Value, Rotate: request.Rotate, Key: f.store.Key,
		Set:     map[string]string{"dc_domain": f.URL.Host, "dc_caBundle": f.CABundle},
		Drivers: []string{"attach"},
	})
	p, err := plan.Make(ctx, prepared, base)
	if err != nil {
		return nil, nil, err
	}
	if problems.Merge(prepared.Problems().Errors()); problems.Failed() {
		return nil, nil, slices.Concat(problems, p.Errors(), p.Warnings).Sorted()
	}
	return p, base, nil
}

func newPlanID() string {
	id := make([]byte, plan.IDLength/2)
	rand.Read(id)
	return hex.EncodeToString(id)
}

// view returns a plan as the caller of this change should see it.
func (c *change) view(id string) (*wire.Plan, error) {
	p, err := storedPlan(c.Tx, id)
	if err == nil {
		p.Notes = c.notes
	}
	return p, err
}

func storedPlan(tx *store.Tx, id string) (*wire.Plan, error) {
	p, err := tx.Plan(id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, refuse(ErrNotFound, "no plan %q; see slipway get plans", id)
	}
	return p, err
}
