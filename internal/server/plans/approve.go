package plans

import (
	"cmp"
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// Approve begins the rollout of a waiting plan, less the parts that have gone stale; or opens the gate at which its rollout waits.
func (s *Service) Approve(ctx context.Context, id string, approval v1.Approval) (*v1.Plan, error) {
	if err := s.Expire(ctx); err != nil {
		return nil, err
	}
	ctx, err := access.ForPlan(ctx, s.DB, id)
	if err != nil {
		return nil, err
	}
	if err := auth.Require(ctx, auth.Approve); err != nil {
		return nil, err
	}
	var r *run
	var notes []string
	err = untilSettled(func() error {
		if err := s.resumed(id).drive(ctx); err != nil { // Its start may not be through yet.
			return err
		}
		p, err := db.Query(ctx, s.DB, auth.Approve, func(tx *db.Tx) (*loaded, error) { return checkApproval(tx, id, approval) })
		if err != nil {
			return err
		}
		if p == nil {
			r = s.resumed(id)
			return s.DB.Write(ctx, auth.Approve, func(tx *db.Tx) error { return openGate(tx, id, approval) })
		}
		if p.IsHeld {
			notes, err = s.startHeld(ctx, p)
			return cmp.Or(err, errMoved) // It now waits as any other plan does.
		}
		r = &run{Service: s, loaded: p, id: id, notes: notes}
		content := plandb.SealContent(s.DB.Codec, id, p.content)
		return s.DB.Write(ctx, auth.Approve, func(tx *db.Tx) error { return r.commitApproval(tx, content) })
	})
	if err != nil {
		return nil, err
	}
	return RefuseIfEnded(s.finish(ctx, r))
}

// checkApproval holds all of a waiting plan against a snapshot, and completes its content. It returns nil if only a gate waits.
func checkApproval(tx *db.Tx, id string, approval v1.Approval) (*loaded, error) {
	stored, err := plandb.Require(tx, id)
	if err != nil {
		return nil, err
	}
	if err := access.RequireApprover(tx, stored); err != nil {
		return nil, err
	}
	r, err := db.Optional(rolloutdb.Get(tx, id))
	switch {
	case err != nil || r != nil && r.State == v1.RolloutStateWaiting:
		return nil, err
	case stored.State == v1.PlanProposed:
		return nil, refusal.Conflict("plan %s has not been started; run slipway apply --plan %s --approve", id, id)
	case stored.State != v1.PlanWaiting:
		return nil, tooLate(tx, stored)
	case approval.Wave != "":
		return nil, refusal.Conflict("plan %s waits for approval as a whole, before any wave; leave out --wave", id)
	}
	p, err := load(tx, stored)
	if err != nil {
		return nil, err
	}
	if err := p.checkDocuments(tx); err != nil {
		return nil, err
	}
	checked, err := p.checkAllParts(tx)
	if err != nil {
		return nil, err
	}
	if checked.allStale() {
		return nil, staleError(id, checked.stale)
	}
	p.content.Only = approval.Only
	p.content.NoHooks = approval.NoHooks
	if err := p.checkOnly(tx, checked); err != nil {
		return nil, err
	}
	return p, p.prepareToBegin(tx)
}

func openGate(tx *db.Tx, id string, approval v1.Approval) error {
	r, err := rollouts.Require(tx, id)
	if err != nil {
		return err
	}
	if r.State != v1.RolloutStateWaiting {
		return errMoved
	}
	return rollouts.OpenGate(tx, r, approval)
}

func (r *run) commitApproval(tx *db.Tx, content db.Sealed) error {
	work, err := plandb.WorkOf(tx, r.id)
	if err != nil {
		return err
	}
	if work != nil {
		return errMoved
	}
	if err := r.move(tx, v1.PlanRollingOut, content); err != nil {
		return err
	}
	r.Approver = tx.Caller.Name
	if err := plandb.SetApprover(tx, r.id, r.Approver); err != nil {
		return err
	}
	changes := []v1.AuditChange{audit.Changed("only", nil, r.content.Only)}
	if r.content.NoHooks {
		changes = append(changes, audit.Changed("noHooks", nil, true))
	}
	if err := audit.RecordForPlan(tx, r.id, "approve", "plan", r.id, changes...); err != nil {
		return err
	}
	if err := r.begin(tx); err != nil {
		return err
	}
	return r.firstChunk(tx, plandb.Check, false)
}
