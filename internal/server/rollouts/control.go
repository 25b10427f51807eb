package rollouts

import (
	"context"
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// MaxMessage is the limit, in bytes, on the reason that a person gives for something.
const MaxMessage = 4096

// CheckMessage refuses a longer one.
func CheckMessage(message string) error {
	if len(message) > MaxMessage {
		return refusal.Invalid("the message exceeds the limit of %d bytes", MaxMessage)
	}
	return nil
}

// control changes a rollout that has not ended, takes it as far as it then can go, and returns it.
func (s *Service) control(ctx context.Context, id string, change func(*db.Tx, *rolloutdb.Rollout) error) (*v1.Rollout, error) {
	ctx, err := access.ForPlan(ctx, s.DB, id)
	if err != nil {
		return nil, err
	}
	err = s.DB.Write(ctx, auth.ControlRollouts, func(tx *db.Tx) error {
		r, err := Require(tx, id)
		if err != nil {
			return err
		}
		if r.State.Ended() {
			return refusal.Conflict("rollout %s has ended: it is %s", r.ID, refusal.InWords(r.State))
		}
		return change(tx, r)
	})
	if err != nil {
		return nil, err
	}
	if err := s.Advance(ctx, id); err != nil {
		return nil, err
	}
	return s.Get(ctx, id)
}

// saveAction stores a rollout that the caller has changed, logs that, and makes a step due.
func saveAction(tx *db.Tx, r *rolloutdb.Rollout, action string) error {
	r.Log = append(r.Log, fmt.Sprintf("%s %s: %s", tx.Now.UTC().Format(time.RFC3339), tx.Caller.Name, action))
	if err := rolloutdb.SaveProgress(tx, r); err != nil {
		return err
	}
	if err := rolloutdb.KeepDue(tx, r.ID); err != nil {
		return err
	}
	return audit.RecordForPlan(tx, r.ID, action, "rollout", r.ID)
}

// Pause stops a rollout from releasing. It goes on judging the clusters that it has released, and may still halt.
func (s *Service) Pause(ctx context.Context, id string) (*v1.Rollout, error) {
	return s.control(ctx, id, func(tx *db.Tx, r *rolloutdb.Rollout) error {
		if r.State == v1.RolloutStateHalted || r.State == v1.RolloutStatePaused {
			return nil
		}
		r.State, r.Reason = v1.RolloutStatePaused, "paused by "+tx.Caller.Name
		return saveAction(tx, r, "pause")
	})
}

// Resume goes on after a pause or a halt. The clusters that have failed
// are judged afresh, so it halts again if they still fail, unless it is forced.
func (s *Service) Resume(ctx context.Context, id string, options v1.ResumeOptions) (*v1.Rollout, error) {
	return s.control(ctx, id, func(tx *db.Tx, r *rolloutdb.Rollout) error {
		action := "resume"
		switch {
		case r.State == v1.RolloutStatePaused:
		case r.State != v1.RolloutStateHalted:
			return nil
		case options.Force:
			p, err := plandb.Get(tx, id)
			if err != nil {
				return err
			}
			if err := access.RequireApprover(tx, p); err != nil {
				return err
			}
			action = "resume by force"
			r.Waived = max(r.Waived, r.Wave+1)
			r.ResumedAt, r.Resuming = tx.Now, rolloutdb.Excusing
		default:
			r.ResumedAt, r.Resuming = tx.Now, rolloutdb.Retrying
		}
		r.State, r.RollsBack = v1.RolloutStateProgressing, false
		return saveAction(tx, r, action)
	})
}

// Abort ends a rollout where it stands. The clusters that it has released keep their release.
func (s *Service) Abort(ctx context.Context, id string, options v1.AbortOptions) (*v1.Rollout, error) {
	if err := CheckMessage(options.Reason); err != nil {
		return nil, err
	}
	return s.control(ctx, id, func(tx *db.Tx, r *rolloutdb.Rollout) error { return s.AbortIn(tx, r, v1.RedactURLs(options.Reason)) })
}

// AbortIn is Abort within a transaction. It drops one chunk of the pending members, and Advance drops the rest.
func (s *Service) AbortIn(tx *db.Tx, r *rolloutdb.Rollout, why string) error {
	reason := "aborted by " + tx.Caller.Name
	if why != "" {
		reason += " (" + why + ")"
	}
	if r.State == v1.RolloutStateHalted {
		reason += ", after " + r.Reason
	}
	r.State, r.Reason, r.RollsBack = v1.RolloutStateAborted, reason, false
	if err := saveAction(tx, r, "abort"); err != nil {
		return err
	}
	_, err := s.step(tx, r, &stepMemory{})
	return err
}

// OpenGate approves the wave at which a rollout waits. The caller must then call Advance.
func OpenGate(tx *db.Tx, r *rolloutdb.Rollout, approval v1.Approval) error {
	wave := r.Policy().Waves[r.Wave].Name
	switch {
	case approval.Wave != "" && approval.Wave != wave:
		return refusal.Conflict("rollout %s waits at wave %s, not %s", r.ID, wave, problem.Quote(approval.Wave))
	case approval.NoHooks:
		return refusal.Invalid("the steps of plan %s are granted already, so --no-hooks comes too late; abort it to stop them", r.ID)
	case len(approval.Only) > 0:
		return refusal.Invalid("--only is for a plan's destructive steps; plan %s has begun, and only its wave %s waits", r.ID, wave)
	}
	r.State, r.Approved = v1.RolloutStateProgressing, r.Wave+1
	return saveAction(tx, r, "approve wave "+wave)
}

// MarkUndone notes that the undo of a rollout has begun. Errors are those of the clusters that the undo leaves out.
func (s *Service) MarkUndone(tx *db.Tx, undo *plandb.Plan) error {
	r, err := rolloutdb.Get(tx, undo.Undoes)
	if err != nil {
		return fmt.Errorf("read rollout %s: %w", undo.Undoes, err)
	}
	r.State, r.UndoneBy = v1.RolloutStateUndone, undo.ID
	if problems := undo.Summary.Errors(); len(problems) > 0 {
		r.Reason += fmt.Sprintf("; the undo leaves out %s (%s)", problem.Count(len(undo.Summary.Blocked), "cluster"), problems[0].Error())
		if err := s.Announcer.Announce(tx, v1.EventRolloutHalted, r.ID, "", r.Reason); err != nil {
			return err
		}
	}
	return saveAction(tx, r, "undo")
}

// GiveUpRollback leaves a rollout halted whose undo has been refused, and says why.
func (s *Service) GiveUpRollback(ctx context.Context, id, cause string) error {
	return s.DB.Write(ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		r, err := rolloutdb.Get(tx, id)
		if err != nil || !r.RollsBack {
			return err
		}
		r.RollsBack = false
		r.Reason += "; it cannot be rolled back: " + cause
		if err := rolloutdb.SaveProgress(tx, r); err != nil {
			return err
		}
		if err := rolloutdb.Schedule(tx, id, tx.Now); err != nil {
			return err
		}
		return s.Announcer.Announce(tx, v1.EventRolloutHalted, id, "", r.Reason)
	})
}
