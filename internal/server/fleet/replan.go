package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

func notBegun(p *v1.Plan) bool { return p.State == v1.PlanProposed || p.State == v1.PlanWaiting }

// staleness goes through the checks of starting or approving a plan, and returns what they find, or nil.
func (f *Fleet) staleness(tx *store.Tx, id string) (*v1.Staleness, error) {
	var found v1.Staleness
	c := &change{Tx: tx, fleet: f, by: f.by, key: f.store.Key()}
	p, err := c.load(id)
	if err == nil {
		found.Clusters, err = c.checkFresh(p)
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		found.Reason = strings.TrimPrefix(refused.message, "plan "+id+" is stale: ")
	} else if err != nil || len(found.Clusters) == 0 {
		return nil, err
	}
	content, err := tx.PlanContent(id)
	found.Replan = content.Request != nil
	return &found, err
}

// checkFresh returns the stale parts of a plan, and refuses one that is stale as a whole.
func (c *change) checkFresh(p *loaded) (map[string]string, error) {
	if err := c.checkPublishable(p); err != nil {
		return nil, err
	}
	stale, err := c.stale(p)
	switch {
	case err != nil:
		return nil, err
	case len(stale) > 0 && len(stale) == len(p.parts):
		return stale, refuse(errStale, "none of its clusters is as it was")
	case p.State == v1.PlanWaiting:
		return stale, nil
	}
	if err := c.checkUndoable(p); err != nil {
		return stale, err
	}
	replaced, err := checkOverlaps(c.Tx, c.key, p)
	if err != nil {
		return stale, err
	}
	return stale, checkConfirmed(p, replaced, true)
}

// Replan plans the request of a plan again, against what is stored now and with the caller's rights.
// The new plan is only proposed, and the old one stays as it is.
func (f *Fleet) Replan(ctx context.Context, id string) (*v1.Plan, error) {
	request, err := query(ctx, f, auth.Plan, func(tx *store.Tx) (*v1.Change, error) {
		p, err := storedPlan(tx, id)
		if err != nil {
			return nil, err
		}
		if !notBegun(p) {
			return nil, tooLate(p)
		}
		content, err := tx.PlanContent(id)
		if err != nil {
			return nil, fmt.Errorf("read plan %s: %w", id, err)
		}
		if content.Request == nil {
			return nil, refuse(ErrConflict, "the server does not have the request of plan %s; apply the files again for a new one", id)
		}
		content.Request.Message, content.Request.Policy, content.Request.Emergency = p.Message, p.Policy, p.Emergency
		return content.Request, nil
	})
	if err != nil {
		return nil, err
	}
	request.Then, request.Live, request.Expect = v1.ThenPropose, 0, nil // The new plan shows what it takes back.
	if request.RotateSelected != nil {
		request.Rotate = nil // It is what the selector found then.
	}
	return f.Plan(ctx, *request)
}
