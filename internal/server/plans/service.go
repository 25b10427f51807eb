// Package plans stores plans, and takes them from proposed through started and approved to their rollouts.
//
// Starting or approving checks the whole plan on a snapshot, and then commits the decision in one small transaction. What
// grows with the plan follows in phases, a chunk to a transaction. Each stores how far it has come, so any replica can resume it.
package plans

import (
	"context"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/library"
	"github.com/slipway-fleet/slipway/internal/server/masking"
	"github.com/slipway-fleet/slipway/internal/server/paging"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// Service is safe for concurrent use.
type Service struct {
	DB        *db.DB
	Announcer *events.Announcer
	Masker    masking.Masker
	Rollouts  *rollouts.Service
	Clusters  *clusters.Service
	Library   *library.Service
}

// List returns the plans that wait or roll out, then the newest of the others.
func (s *Service) List(ctx context.Context, search v1.PlanSearch) (*v1.List[*v1.Plan], error) {
	if err := s.Expire(ctx); err != nil {
		return nil, err
	}
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.List[*v1.Plan], error) {
		mask, err := s.Masker.Read(tx)
		if err != nil {
			return nil, err
		}
		return paging.ByOffset(search.Page, func(offset, limit int) ([]*v1.Plan, error) {
			all, err := plandb.List(tx, search, offset, limit)
			if err != nil {
				return nil, err
			}
			shown := make([]*v1.Plan, len(all))
			for i, p := range all {
				shown[i] = Show(p)
				if p.State == v1.PlanRollingOut { // It may have halted, which the plan's state does not tell.
					if err := addOutcome(tx, shown[i]); err != nil {
						return nil, err
					}
				}
				mask.Plan(shown[i])
			}
			return shown, nil
		})
	})
}

// Get returns one plan, and tells if it has gone stale. A proposed one comes with those that starting it would start too.
func (s *Service) Get(ctx context.Context, id string) (*v1.Plan, error) {
	if err := s.Expire(ctx); err != nil {
		return nil, err
	}
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.Plan, error) {
		shown, err := s.viewWithStaleness(tx, id)
		if err != nil || shown.State != v1.PlanProposed {
			return shown, err
		}
		for _, id := range shown.Starts {
			other, err := s.viewWithStaleness(tx, id)
			if err != nil {
				return nil, err
			}
			shown.AddAddonPlan(other)
		}
		return shown, nil
	})
}

func (s *Service) viewWithStaleness(tx *db.Tx, id string) (*v1.Plan, error) {
	shown, err := s.view(tx, id)
	if err != nil || shown.State != v1.PlanProposed && shown.State != v1.PlanWaiting {
		return shown, err
	}
	stale, err := staleness(tx, id)
	if stale != nil {
		stale.Clusters = byCluster(shown.Addon, stale.Clusters)
	}
	shown.Stale = stale
	return shown, err
}

// Show returns a plan as the API has it, not yet masked, and without what has become of its clusters.
func Show(p *plandb.Plan) *v1.Plan {
	shown := &v1.Plan{
		PlanSummary: p.Summary, Intent: p.Intent, Outlook: p.Outlook, State: p.State,
		Author: p.Author, Starter: p.Starter, Approver: p.Approver, CreatedAt: p.CreatedAt, Rejection: p.Rejection,
	}
	if p.NotBegun() {
		shown.ExpiresAt = p.ExpiresAt
	}
	shown.Canary, shown.Failing = clusterNames(p.Addon, shown.Canary), clusterNames(p.Addon, shown.Failing)
	shown.Watched = slices.Clone(shown.Watched)
	for i, wave := range shown.Watched {
		shown.Watched[i].Clusters = clusterNames(p.Addon, wave.Clusters)
	}
	return shown
}

// clusterName names a unit in the plan of an add-on, or with "" in that of clusters. The plan's own add-on goes without saying.
func clusterName(addon, unit string) string { return strings.TrimSuffix(unit, "/"+addon) }

func clusterNames(addon string, units []string) []string {
	names := slices.Clone(units)
	for i, unit := range units {
		names[i] = clusterName(addon, unit)
	}
	return names
}

func byCluster(addon string, byUnit map[string]string) map[string]string {
	texts := make(map[string]string, len(byUnit))
	for unit, text := range byUnit {
		texts[clusterName(addon, unit)] = text
	}
	return texts
}

// addOutcome adds what has become of each cluster, and the rollout.
func addOutcome(tx *db.Tx, p *v1.Plan) error {
	outcomes, err := plandb.Outcomes(tx, p.ID)
	if err != nil {
		return err
	}
	p.Dropped = byCluster(p.Addon, droppedAmong(outcomes))
	for _, outcome := range outcomes {
		if outcome.State == plandb.PartReleased {
			p.Released = append(p.Released, clusterName(p.Addon, outcome.Unit))
		}
	}
	r, err := db.Optional(rolloutdb.Get(tx, p.ID))
	if r != nil {
		p.Rollout, err = rollouts.Show(tx, r)
	}
	return err
}

func droppedAmong(outcomes []plandb.Outcome) map[string]string {
	dropped := map[string]string{}
	for _, outcome := range outcomes {
		if outcome.Reason != "" {
			dropped[outcome.Unit] = outcome.Reason
		}
	}
	return dropped
}

// view returns a stored plan as the caller may see it.
func (s *Service) view(tx *db.Tx, id string) (*v1.Plan, error) {
	p, err := plandb.Require(tx, id)
	if err != nil {
		return nil, err
	}
	shown := Show(p)
	if err := addOutcome(tx, shown); err != nil {
		return nil, err
	}
	mask, err := s.Masker.Read(tx)
	if err != nil {
		return nil, err
	}
	mask.Plan(shown)
	plan.AddReview(shown)
	return shown, nil
}

// reply returns a plan that the caller has just changed, with what that did besides.
func (s *Service) reply(ctx context.Context, id string, notes []string) (*v1.Plan, error) {
	shown, err := db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.Plan, error) { return s.view(tx, id) })
	if err != nil {
		return nil, err
	}
	shown.Notes = notes
	return shown, nil
}

// Request is what a plan was made from, with the choices of its start.
type Request struct {
	v1.Change
	Commit v1.Commit
	// Hold may be nil.
	Hold *plandb.Hold
}

// Request returns that of a plan that has not begun.
func (s *Service) Request(ctx context.Context, id string) (*Request, error) {
	return db.Query(ctx, s.DB, auth.Plan, func(tx *db.Tx) (*Request, error) {
		p, err := plandb.Require(tx, id)
		if err != nil {
			return nil, err
		}
		if !p.NotBegun() {
			return nil, tooLate(tx, p)
		}
		content, err := plandb.ContentOf(tx, id)
		if err != nil {
			return nil, err
		}
		request := content.Request
		if request == nil {
			return nil, refusal.Conflict("the server does not have the request of plan %s; apply the files again for a new one", id)
		}
		request.Message, request.Policy, request.Emergency = p.Message, p.Policy, p.Emergency
		return &Request{Change: *request, Commit: p.Commit, Hold: content.Hold}, nil
	})
}

// tooLate refuses what can be done only with a plan that has not begun.
func tooLate(tx *db.Tx, p *plandb.Plan) error {
	switch {
	case p.State == v1.PlanReleased:
		return refusal.Conflict("plan %s has been released already", p.ID)
	case p.State == v1.PlanRollingOut:
		state := v1.RolloutStateProgressing
		if r, err := rolloutdb.Get(tx, p.ID); err == nil { // Otherwise it is about to get one.
			state = r.State
		}
		return refusal.Conflict("plan %[1]s is rolling out, and is %[2]s; see slipway rollout status %[1]s", p.ID, refusal.InWords(state))
	case p.Rejection != nil:
		return refusal.Conflict("plan %s is discarded (%s); apply the files again for a new one", p.ID, v1.RedactURLs(p.Rejection.String()))
	}
	return refusal.Conflict("plan %s is %s; apply the files again for a new one", p.ID, refusal.InWords(p.State))
}
