package vault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// claimLife is how long a replica has to store the plan that it has claimed, before it counts as dead.
const claimLife = 5 * time.Minute

// raisedPlan is a plan for the latest values of some keys, in the clusters or in one add-on.
type raisedPlan struct {
	ID    string   `json:"id"`
	Addon string   `json:"addon,omitempty"`
	Keys  []string `json:"keys"`
	// Units is the fingerprint of those that it was raised for.
	Units     string    `json:"units"`
	ClaimedAt time.Time `json:"claimedAt"`
	// Partial tells that it lacks the last wave that uses the values, so they are still on trial when it has completed.
	Partial bool `json:"partial,omitempty"`
	// Outcome is stored, since it must outlast the plan's history.
	Outcome outcome `json:"outcome"`
	// Withdrawn says why it is to be ended and forgotten, or is empty.
	Withdrawn string `json:"withdrawn,omitempty"`
}

type outcome string

const (
	// claimed is not stored yet.
	claimed outcome = "claimed"
	running outcome = "running"
	halted  outcome = "halted"
	// stopped was rejected, aborted or undone.
	stopped   outcome = "stopped"
	completed outcome = "completed"
	// lapsed has expired, or has lost its units to other plans. That says nothing about the values.
	lapsed outcome = "lapsed"
)

// isLive reports whether the plan may yet release something.
func (o outcome) isLive() bool { return o == claimed || o == running || o == halted }

// plansFor returns those that have a key.
func (s *secret) plansFor(key string) []*raisedPlan {
	return slices.DeleteFunc(slices.Clone(s.Plans), func(p *raisedPlan) bool { return !slices.Contains(p.Keys, key) })
}

// holds reports whether a plan keeps another from being raised for a key.
func (s *secret) holds(addon, key string) bool {
	return slices.ContainsFunc(s.plansFor(key), func(p *raisedPlan) bool { return p.Addon == addon && p.Outcome != completed })
}

// withdraw has the plans for a key ended, and lets its blocked units be planned again.
// The other keys of those plans go out again with it, since a name and its password belong together.
func (s *secret) withdraw(key, why string) {
	for _, p := range s.plansFor(key) {
		if p.Outcome == completed { // It still shows that its other keys have passed.
			p.Keys = slices.DeleteFunc(p.Keys, func(other string) bool { return other == key })
			continue
		}
		p.Withdrawn = why
	}
	clear(s.Blocked)
}

// refreshPlans finds out how its plans stand, and forgets those that no longer matter.
func (s *secret) refreshPlans(tx *db.Tx) (err error) {
	for _, p := range s.Plans {
		if p.Outcome, err = p.readOutcome(tx); err != nil {
			return fmt.Errorf("read plan %s: %w", p.ID, err)
		}
	}
	s.Plans = slices.DeleteFunc(s.Plans, func(p *raisedPlan) bool {
		isUsed := slices.ContainsFunc(p.Keys, func(key string) bool { return s.Keys[key] != nil })
		return p.Outcome == lapsed || !p.Outcome.isLive() && (p.Withdrawn != "" || !isUsed)
	})
	return nil
}

func (p *raisedPlan) readOutcome(tx *db.Tx) (outcome, error) {
	origin, err := plandb.OriginOf(tx, p.ID)
	if errors.Is(err, db.ErrNotFound) || origin.State == plandb.Draft {
		if !p.Outcome.isLive() || p.Outcome == claimed && tx.Now.Sub(p.ClaimedAt) < claimLife {
			return p.Outcome, nil
		}
		return lapsed, nil
	}
	if err != nil {
		return "", err
	}
	r, err := db.Optional(rolloutdb.Get(tx, p.ID))
	switch {
	case err != nil:
		return "", err
	case r != nil:
		return outcomeOfRollout(tx, r)
	case origin.State == v1.PlanDiscarded || origin.State == v1.PlanAborted:
		return stopped, nil
	case origin.State == v1.PlanReleased:
		return completed, nil
	case origin.State == v1.PlanExpired || origin.State == v1.PlanSuperseded:
		return lapsed, nil
	}
	return running, nil
}

func outcomeOfRollout(tx *db.Tx, r *rolloutdb.Rollout) (outcome, error) {
	switch r.State {
	case v1.RolloutStateHalted:
		return halted, nil
	case v1.RolloutStateAborted, v1.RolloutStateUndone:
		return stopped, nil
	case v1.RolloutStateCompleted:
		return completed, nil
	case v1.RolloutStateSuperseded: // Other plans may have taken its clusters after it had halted.
		counts, err := rolloutdb.Counts(tx, r.ID)
		if counts.At(v1.StageFailed) > 0 {
			return stopped, err
		}
		return lapsed, err
	default:
		return running, nil
	}
}

// end discards or aborts a plan that is running or has halted.
func (p *Poller) end(ctx context.Context, plan *raisedPlan) error {
	r, err := db.Query(ctx, p.db, auth.Read, func(tx *db.Tx) (*rolloutdb.Rollout, error) { return db.Optional(rolloutdb.Get(tx, plan.ID)) })
	switch {
	case err != nil:
	case r == nil:
		_, err = p.Plans.Discard(ctx, plan.ID, plan.Withdrawn)
	case !r.State.Ended():
		_, err = p.Plans.Rollouts.Abort(ctx, plan.ID, v1.AbortOptions{Reason: plan.Withdrawn})
	}
	return db.Wrap(err, "end plan %s", plan.ID)
}
