package gitsync

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// outcome tells what has become of a commit, or of one of its plans. It is worked out whenever it is needed.
type outcome struct {
	// status has nothing that a cluster has reported, since a forge's readers are not the workspace's.
	status sourcedb.CommitStatus
	// why is for the source's error.
	why   string
	plans []v1.SourcePlan
	// begun tells that no plan waits to begin or has been refused, and ended that nothing can change any more.
	begun, ended bool
	// cleared tells that no plan is held or has been refused. One may wait for an ordinary approval.
	cleared bool
	// superseded tells that a newer plan has taken over what was left.
	superseded bool
	// stopped tells that someone has rejected, aborted or undone a plan.
	stopped bool
}

// severity puts the states in the order in which they speak for a commit.
func severity(state v1.GitSourceState) int {
	return slices.Index([]v1.GitSourceState{v1.SourceSynced, v1.SourceRollingOut, v1.SourceWaiting, v1.SourceHalted, v1.SourceFailed}, state)
}

func isFailure(state v1.GitSourceState) bool { return severity(state) >= severity(v1.SourceHalted) }

// outcomesOf returns one for each commit. One whose plans a later commit has taken over fares as that does, unless it had failed by then.
func outcomesOf(tx *db.Tx, commits []sourcedb.Commit) ([]outcome, error) {
	outcomes := make([]outcome, len(commits))
	for i, commit := range slices.Backward(commits) {
		isHead := i == len(commits)-1
		o, err := outcomeOf(tx, commit, isHead)
		if err != nil {
			return nil, err
		}
		switch {
		case !o.superseded || isFailure(o.status.State):
		case isHead:
			o.status.State, o.status.Description = v1.SourceFailed, "Another change has replaced its plan"
			o.why = "another change has replaced the plan of commit " + commit.Short() + "; sync to plan it again"
		case isFailure(commit.Posted.State):
			o.status = commit.Posted
		default:
			next := outcomes[i+1]
			o.status.State, o.ended = slices.MaxFunc([]v1.GitSourceState{o.status.State, next.status.State}, bySeverity), o.ended && next.ended
			o.status.Description = "Commit " + commits[i+1].Short() + " has taken over its plan"
		}
		outcomes[i] = o
	}
	return outcomes, nil
}

func bySeverity(a, b v1.GitSourceState) int { return cmp.Compare(severity(a), severity(b)) }

func outcomeOf(tx *db.Tx, commit sourcedb.Commit, isHead bool) (outcome, error) {
	sum := outcome{status: sourcedb.CommitStatus{State: v1.SourceSynced, Description: "It changes nothing"}, begun: true, ended: true, cleared: true}
	for i, id := range slices.Concat(commit.Plans, commit.Continues) {
		o, err := outcomeOfPlan(tx, id)
		if err == nil && isHead { // A newer commit takes clusters out of an older one's plans as a matter of course.
			err = o.noteDropped(tx, commit.Dropped[id])
		}
		if err != nil {
			return sum, err
		}
		if i == 0 || bySeverity(o.status.State, sum.status.State) > 0 {
			sum.status, sum.why = o.status, o.why
		}
		sum.plans = append(sum.plans, o.plans...)
		sum.begun, sum.ended = sum.begun && o.begun, sum.ended && o.ended
		sum.cleared = sum.cleared && o.cleared
		sum.stopped = sum.stopped || o.stopped
		sum.superseded = sum.superseded || o.superseded
	}
	switch {
	case commit.Error != "":
		summary, _, _ := strings.Cut(commit.Error, "\n")
		sum.status = sourcedb.CommitStatus{State: v1.SourceFailed, Description: "Not applied: " + summary}
		sum.why = commit.Error
	case commit.Hold != "" && !sum.begun && sum.why == "":
		sum.why = fmt.Sprintf("%s; plan %s waits for approval", commit.Hold, sum.status.Plan)
	}
	return sum, nil
}

func outcomeOfPlan(tx *db.Tx, id string) (outcome, error) {
	o := outcome{status: sourcedb.CommitStatus{State: v1.SourceSynced, Description: "Rolled out", Plan: id}, begun: true, ended: true, cleared: true}
	origin, err := plandb.OriginOf(tx, id)
	if errors.Is(err, db.ErrNotFound) { // History has been pruned. A refusal was stored with the commit before.
		return o, nil
	}
	if err != nil {
		return o, err
	}
	rollout, err := db.Optional(rolloutdb.Get(tx, id))
	if err != nil {
		return o, err
	}
	o.plans = []v1.SourcePlan{{ID: id, Addon: origin.Addon, State: origin.State}}
	if rollout == nil {
		o.judgePlan(origin.State)
		o.cleared = o.begun || origin.State == v1.PlanWaiting && !origin.IsHeld
	} else {
		o.plans[0].Rollout = rollout.State
		o.judgeRollout(rollout)
	}
	return o, nil
}

// noteDropped fails a plan that has completed without more clusters than were known to have left it.
func (o *outcome) noteDropped(tx *db.Tx, known int) error {
	if o.status.State != v1.SourceSynced || o.superseded {
		return nil
	}
	dropped, err := plandb.Dropped(tx, o.status.Plan)
	if len(dropped) > known {
		clusters := problem.Count(len(dropped)-known, "cluster")
		o.set(v1.SourceFailed, "Rolled out without "+clusters)
		o.why = fmt.Sprintf("plan %[1]s went on without %[2]s; see slipway describe plan %[1]s, and sync to plan the commit again", o.status.Plan, clusters)
	}
	return err
}

func (o *outcome) set(state v1.GitSourceState, description string) {
	o.status.State, o.status.Description = state, description
}

// judgePlan is for one that has no rollout.
func (o *outcome) judgePlan(state v1.PlanState) {
	switch state {
	case v1.PlanReleased:
	case v1.PlanRollingOut:
		o.set(v1.SourceRollingOut, "Rolling out")
		o.ended = false
	case v1.PlanWaiting, v1.PlanProposed:
		o.set(v1.SourceWaiting, "Plan "+o.status.Plan+" waits for approval")
		o.begun, o.ended = false, false
	case v1.PlanSuperseded:
		o.begun, o.superseded = false, true
	default:
		o.set(v1.SourceFailed, "Plan "+o.status.Plan+" is "+refusal.InWords(state))
		o.why = fmt.Sprintf("plan %s is %s; push another commit, or sync to plan this one again", o.status.Plan, refusal.InWords(state))
		o.begun, o.stopped = false, true
	}
}

func (o *outcome) judgeRollout(r *rolloutdb.Rollout) {
	o.ended = r.State.Ended()
	wave := ""
	if waves := r.Policy().Waves; r.InWaves() && r.Wave < len(waves) {
		wave = " in wave " + waves[r.Wave].Name
	}
	switch r.State {
	case v1.RolloutStateCompleted:
	case v1.RolloutStateSuperseded:
		o.superseded = true
	case v1.RolloutStateProgressing:
		o.set(v1.SourceRollingOut, "Rolling out"+wave)
	case v1.RolloutStatePaused:
		o.set(v1.SourceRollingOut, "Paused"+wave)
	case v1.RolloutStateWaiting:
		o.set(v1.SourceWaiting, "Waiting for approval"+wave)
	case v1.RolloutStateHalted:
		o.set(v1.SourceHalted, "Halted"+wave)
		o.why = fmt.Sprintf("rollout %s has halted: %s", r.ID, r.Reason)
	default:
		o.set(v1.SourceFailed, "Its rollout was "+refusal.InWords(r.State))
		o.why = fmt.Sprintf("rollout %s was %s; revert the commit, or push a fix", r.ID, refusal.InWords(r.State))
		o.stopped = true
	}
}
