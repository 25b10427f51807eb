package rollouts

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/addons/addondb"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// Advance takes a rollout of the caller's workspace as far as it can go, if a step is due. It works from stored
// state alone, so it is safe to repeat, and to run on two replicas at once. It goes on if the caller leaves.
func (s *Service) Advance(ctx context.Context, id string) error {
	_, err := s.advance(context.WithoutCancel(ctx), id, time.Time{})
	return err
}

// Step is Advance for a rollout of any workspace, whose step is due by now or by a time.
// If the rollout's policy wants it undone, it returns its workspace, and the step stays due until that has started.
func (s *Service) Step(ctx context.Context, id string, due time.Time) (rollBackIn string, _ error) {
	workspace, err := db.Query(ctx, s.DB, auth.GlobalAdmin, func(tx *db.Tx) (string, error) { return rolloutdb.WorkspaceOf(tx, id) })
	if errors.Is(err, db.ErrNotFound) { // It has been pruned, or a restore has taken it away.
		return "", nil
	}
	if err != nil {
		return "", err
	}
	rollsBack, err := s.advance(auth.AsServer(ctx, workspace), id, due)
	if err != nil || !rollsBack {
		return "", err
	}
	return workspace, nil
}

func (s *Service) advance(ctx context.Context, id string, due time.Time) (rollsBack bool, _ error) {
	memory := &stepMemory{}
	for more := true; more; {
		err := s.DB.WriteChunk(ctx, auth.ControlRollouts, func(tx *db.Tx) error {
			more = false
			r, err := db.Optional(rolloutdb.Get(tx, id))
			if r == nil || r.DueAt.IsZero() || r.DueAt.After(tx.Now) && r.DueAt.After(due) {
				return err
			}
			if rollsBack = r.RollsBack; !rollsBack {
				more, err = s.step(tx, r, memory)
			}
			return err
		})
		if err != nil {
			return false, fmt.Errorf("advance rollout %s: %w", id, err)
		}
	}
	return rollsBack, nil
}

// stepMemory is what the transactions of one step share. None of it can change.
type stepMemory struct {
	// reach is read when the first cluster is released that is not ready.
	reach *reach
}

// stepper is one rollout within one transaction.
type stepper struct {
	*rolloutdb.Rollout
	*stepMemory
	tx        *db.Tx
	announcer *events.Announcer
	origin    plandb.Origin
	policy    *rollout.Policy
	clock     rollout.Clock
	members   *memberSet
}

// step does one chunk of work, and reports whether another must follow at once.
func (s *Service) step(tx *db.Tx, r *rolloutdb.Rollout, memory *stepMemory) (more bool, _ error) {
	// The step stays due, for whoever finishes that work, or for the sweep.
	if held, err := plandb.HoldsUp(tx, r.ID); err != nil || held {
		return false, err
	}
	st := &stepper{Rollout: r, stepMemory: memory, tx: tx, announcer: s.Announcer, clock: rollout.Clock{Now: tx.Now, Listening: s.Listening}}
	if err := st.load(); err != nil {
		return false, err
	}
	before := r.Progress.Progress
	more, due, err := st.work()
	if err != nil {
		return false, err
	}
	if err := rolloutdb.SaveProgress(tx, r); err != nil {
		return false, err
	}
	if err := st.endPlan(); err != nil {
		return false, err
	}
	if err := st.announce(before); err != nil {
		return false, err
	}
	if st.origin.Addon != "" && (r.State != before.State || r.Wave != before.Wave) {
		if err := addondb.Advanced(tx, r.ID, st.origin.Addon, r.State == v1.RolloutStateCompleted); err != nil {
			return false, err
		}
	}
	// A rollout that has just ended frees its clusters' claims in the next transaction.
	if more || r.State.Ended() && !before.State.Ended() {
		return true, rolloutdb.KeepDue(tx, r.ID)
	}
	return false, st.schedule(due)
}

func (s *stepper) load() (err error) {
	if s.origin, err = plandb.OriginOf(s.tx, s.ID); err != nil {
		return err
	}
	if s.members, err = readMemberSet(s.tx, s.ID); err != nil {
		return err
	}
	s.policy = s.Policy()
	freeze, err := FreezeFor(s.tx, s.origin.Intent)
	if freeze != nil {
		s.policy.FrozenUntil, s.policy.FreezeReason = freeze.Until, freeze.Reason
	}
	return err
}

// work does the first thing that is to be done. If nothing more is, it returns when time alone may change that.
func (s *stepper) work() (more bool, due time.Time, err error) {
	switch {
	case s.State.Ended():
		more, err = s.cleanUp()
		return more, due, err
	case s.Resuming != "":
		return true, due, s.resumeSome()
	}
	for !s.members.full() {
		settled, err := s.judgeDue()
		if err != nil {
			return false, due, err
		}
		if !settled {
			continue
		}
		next, err := s.decide()
		if err != nil || len(next.Moved)+len(next.Release) == 0 {
			return false, next.Due, err
		}
	}
	return true, due, nil
}

// judgeDue judges a chunk of the members that are due, and reports whether that has left room to go on.
func (s *stepper) judgeDue() (settled bool, _ error) {
	due, err := s.members.due()
	if err != nil {
		return false, err
	}
	var harmed []string
	for _, m := range due {
		stage := m.Stage
		if s.policy.Judge(&m.Member, &s.Progress.Progress, s.clock) {
			cluster, _ := v1.SplitUnit(m.ID)
			events.WakeAgent(s.tx, cluster)
		}
		if m.Stage == stage {
			continue
		}
		if m.Stage == v1.StageFailed {
			if err := s.explainFailure(m); err != nil {
				return false, err
			}
		}
		silentCanary := s.PolicyName == rollout.BuiltInName && m.Wave == rollout.CanaryWave && m.Stage == v1.StageSkipped && m.Changed && !m.Paused
		if s.InWaves() && (m.Stage == v1.StageFailed || silentCanary) {
			harmed = append(harmed, m.ID)
		}
	}
	if len(harmed) > 0 {
		if err := clusterdb.SetFailedIn(s.tx, s.ID, harmed...); err != nil {
			return false, err
		}
	}
	return len(due) < s.tx.ChunkSize, s.members.save(due...)
}

// decide asks the policy what comes next, and does that.
func (s *stepper) decide() (rollout.Step, error) {
	next := s.policy.Next(s.Progress.Progress, s.members.view(), s.clock)
	s.Progress.Progress = next.Progress
	s.RollsBack = next.Harmed && s.policy.Rollback
	if next.Harmed {
		for _, first := range s.members.view().FirstAt(1, v1.StageFailed) {
			s.Reason += " (" + first.Cluster + ": " + first.Reason + ")"
		}
	}
	if s.members.err != nil {
		return next, s.members.err
	}
	if err := s.members.save(s.members.stored(next.Moved)...); err != nil {
		return next, err
	}
	return next, s.release(s.members.stored(next.Release))
}

// resumeSome gives a chunk of the members that have the release, and have not passed, another chance; or excuses those that have failed.
func (s *stepper) resumeSome() error {
	if s.Resuming == rolloutdb.Excusing { // Someone has decided that they need not pass.
		harmed, err := rolloutdb.HarmedMembers(s.tx, s.ID, s.Wave)
		if err != nil {
			return err
		}
		if len(harmed) > 0 {
			return clusterdb.ClearFailedIn(s.tx, harmed)
		}
	}
	chunk, err := s.members.some(func(g rollout.Group) bool { return g.Stage == v1.StageFailed || g.Condition == rollout.Behind })
	if err != nil {
		return err
	}
	for _, m := range chunk {
		if m.Stage == v1.StageFailed && s.Resuming == rolloutdb.Excusing {
			m.MoveTo(v1.StageExcused, m.Reason)
			continue
		}
		m.MoveTo(v1.StageReleased, "")
		m.Due = s.tx.Now
	}
	if len(chunk) == 0 {
		s.Resuming = ""
	}
	return s.members.save(chunk...)
}

// cleanUp drops a chunk of the members that an ended rollout has not reached, or else frees claims that its clusters have stopped using.
func (s *stepper) cleanUp() (more bool, _ error) {
	chunk, err := s.members.some(func(g rollout.Group) bool { return g.Stage == v1.StagePending })
	if err != nil {
		return false, err
	}
	for _, m := range chunk {
		m.MoveTo(v1.StageDropped, "the rollout was aborted")
	}
	if err := s.members.save(chunk...); err != nil {
		return false, err
	}
	if s.members.counts.At(v1.StagePending) > 0 {
		return true, nil
	}
	return claims.FreeSomeLeaving(s.tx)
}

// endPlan ends the rollout's plan once no cluster waits for its release.
func (s *stepper) endPlan() error {
	if s.origin.State != v1.PlanRollingOut || s.members.counts.At(v1.StagePending) > 0 {
		return nil
	}
	changed, err := rolloutdb.HasChanged(s.tx, s.ID)
	if err != nil {
		return err
	}
	outcome := v1.PlanSuperseded
	switch {
	case s.State == v1.RolloutStateAborted || s.State == v1.RolloutStateUndone:
		outcome = v1.PlanAborted
	case changed || s.members.counts.At(v1.StageSkipped) > 0:
		outcome = v1.PlanReleased
	}
	_, err = plandb.Move(s.tx, s.ID, v1.PlanRollingOut, outcome)
	return err
}

func (s *stepper) announce(before rollout.Progress) error {
	wave := s.policy.Waves[s.Wave].Name
	switch {
	case s.State == before.State && s.Wave == before.Wave:
	case s.State == v1.RolloutStateWaiting:
		return s.announcer.Announce(s.tx, v1.EventApprovalNeeded, s.ID, wave, s.Reason)
	case s.State == v1.RolloutStateHalted:
		return s.announcer.Announce(s.tx, v1.EventRolloutHalted, s.ID, wave, s.Reason)
	case s.State == v1.RolloutStateCompleted:
		return s.announcer.Announce(s.tx, v1.EventRolloutCompleted, s.ID, "", s.Reason)
	}
	return nil
}

// schedule asks for the next step: at a time, which may be zero, or when a member is due before that.
func (s *stepper) schedule(due time.Time) error {
	if s.State.Ended() {
		return nil
	}
	member, err := rolloutdb.NextDue(s.tx, s.ID)
	if err != nil {
		return err
	}
	switch {
	case s.RollsBack:
		due = s.tx.Now
	case due.IsZero() || !member.IsZero() && member.Before(due):
		due = member
	}
	if due.IsZero() {
		return nil
	}
	return rolloutdb.Schedule(s.tx, s.ID, due)
}
