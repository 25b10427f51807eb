package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Step takes a rollout as far as it can go, if a step is due by now or by the
// given time. It works from stored state alone, so it is safe to repeat.
func (f *Fleet) Step(ctx context.Context, id string, due time.Time) error {
	workspace, err := query(ctx, f, auth.Govern, func(tx *store.Tx) (string, error) { return tx.WorkspaceOf(id) })
	if errors.Is(err, store.ErrNotFound) { // It has been pruned, or a restore has taken it away.
		return nil
	} else if err != nil {
		return err
	}
	f, rollsBack := f.in(workspace), false
	err = f.write(ctx, auth.Govern, func(c *change) error {
		r, err := c.Rollout(id)
		if err != nil || r.DueAt.IsZero() || r.DueAt.After(c.Now) && r.DueAt.After(due) {
			return err
		}
		if r.RollsBack {
			rollsBack = true // The step stays due until the undo has started.
			return nil
		}
		return c.step(r)
	})
	if err != nil || !rollsBack {
		return err
	}
	return f.rollBack(ctx, id)
}

// stepper is one rollout within one transaction.
type stepper struct {
	*change
	*store.Rollout
	members []*store.Member
	byName  map[string]*store.Member
	// begun is the plan, if this transaction has begun it, and so has read its parts and clusters already.
	begun *loaded
	// versions and catalogs are read when the first cluster is released.
	versions library
	catalogs map[string]*inventory.Catalog
	// reach is read when the first cluster is released that is not ready.
	reach *reach
}

func (c *change) stepper(r *store.Rollout) (*stepper, error) {
	s := &stepper{change: c, Rollout: r}
	return s, s.readMembers()
}

func (s *stepper) readMembers() (err error) {
	s.members, err = s.Members(s.ID)
	s.byName = make(map[string]*store.Member, len(s.members))
	for _, m := range s.members {
		s.byName[m.Cluster] = m
	}
	return err
}

// policy returns the rollout's, with the freeze that holds it up.
func (s *stepper) policy() (*rollout.Policy, error) {
	_, intent, err := s.Origin(s.ID)
	if err != nil {
		return nil, fmt.Errorf("read plan %s: %w", s.ID, err)
	}
	policy := policyOf(s.Terms)
	freeze, err := freezeFor(s.Tx, intent)
	if freeze != nil {
		policy.FrozenUntil, policy.FreezeReason = freeze.Until, freeze.Reason
	}
	return policy, err
}

// step judges a rollout's clusters, releases those whose turn it is, and stores how it then stands.
func (c *change) step(r *store.Rollout) error {
	s, err := c.stepper(r)
	if err != nil {
		return err
	}
	return s.step()
}

func (s *stepper) step() error {
	r, c := s.Rollout, s.change
	policy, err := s.policy()
	if err != nil {
		return err
	}
	members, was := make([]*rollout.Member, len(s.members)), r.Progress.Progress
	for i, m := range s.members {
		members[i] = &m.Member
	}
	for {
		next := policy.Next(r.Progress.Progress, members, c.Now, c.fleet.listening)
		r.Progress.Progress, r.RollsBack = next.Progress, next.Harmed && policy.Rollback
		for _, name := range next.Ping {
			c.wake(s.byName[name].ClusterID)
		}
		if err := errors.Join(s.move(next), s.releaseAll(next.Release)); err != nil {
			return err
		}
		if len(next.Release) == 0 {
			return s.conclude(was, policy.Waves[r.Wave].Name, next.Due)
		}
	}
}

// move stores the stages that members have reached. A failure is told in the cluster's own words.
func (s *stepper) move(next rollout.Step) error {
	for _, moved := range next.Moved {
		m := s.byName[moved.Cluster]
		if m.Stage == v1.StageFailed {
			cause, err := s.causeOfFailure(m)
			if err != nil {
				return fmt.Errorf("read why cluster %s has failed: %w", m.Cluster, err)
			}
			if cause != "" {
				m.Reason += ": " + cause
			}
		}
		if err := s.setStage(m, m.Stage, m.Reason); err != nil {
			return err
		}
		silentCanary := s.Policy == rollout.BuiltInName && m.Wave == rollout.CanaryWave && m.Stage == v1.StageSkipped && m.Changed && !m.Paused
		if s.InWaves() && (m.Stage == v1.StageFailed || silentCanary) {
			if err := s.SetFailedIn(m.ClusterID, s.ID); err != nil {
				return fmt.Errorf("note the failure of cluster %s: %w", m.Cluster, err)
			}
		}
	}
	if next.Harmed {
		first := s.members[slices.IndexFunc(s.members, func(m *store.Member) bool { return m.Stage == v1.StageFailed })]
		s.Reason += " (" + first.Cluster + ": " + first.Reason + ")"
	}
	return nil
}

// setStage also takes a member out of the plan, if it is out without having been released.
func (s *stepper) setStage(m *store.Member, stage v1.RolloutStage, reason string) error {
	m.Stage, m.Reason = stage, reason
	if m.ReleasedAt.IsZero() && stage != v1.StagePending {
		if err := s.dropPart(s.ID, m.Cluster, reason); err != nil {
			return err
		}
	}
	return s.SetStage(s.ID, m)
}

func (s *stepper) releaseAll(batch []*rollout.Member) (err error) {
	if len(batch) == 0 {
		return nil
	}
	if s.catalogs == nil {
		var errs [2]error
		s.versions, errs[0] = readLibrary(s.Tx)
		s.catalogs, _, errs[1] = catalogs(s.Tx)
		err = errors.Join(errs[:]...)
	}
	author, intent, unread := s.Origin(s.ID)
	err = errors.Join(err, unread)
	for i := 0; i < len(batch) && err == nil && s.State != v1.RolloutStateHalted; i++ {
		err = s.releaseOne(s.byName[batch[i].Cluster], origin{s.ID, author, intent})
	}
	return err
}

func (s *stepper) read(m *store.Member) (store.Part, *store.Cluster, error) {
	if p := s.begun; p != nil {
		i, _ := slices.BinarySearchFunc(p.parts, m.Cluster, func(part store.Part, name string) int { return cmp.Compare(part.Spec.Name, name) })
		return p.parts[i], p.clusters[m.Cluster], nil
	}
	part, err := s.Part(s.ID, m.Cluster)
	current, unread := s.ClusterByID(m.ClusterID)
	return part, current, errors.Join(err, unread)
}

// releaseOne checks a part once more, since its wave may come days after its approval.
func (s *stepper) releaseOne(m *store.Member, from origin) error {
	part, current, err := s.read(m)
	if err != nil {
		return err
	}
	if why := s.versions.unavailable(part, current, from.Intent); why != "" {
		s.State, s.Reason = v1.RolloutStateHalted, why
		return nil
	}
	if why := s.outdated(part, current, s.catalogs); why != "" {
		return s.setStage(m, v1.StageSkipped, why)
	}
	if from.Undoes != "" { // It may have waited for approval.
		if why := expiredCertificate(part.Spec, current.Spec, s.Now); why != "" {
			return s.setStage(m, v1.StageSkipped, why)
		}
	}
	claims, err := s.Held(m.Cluster)
	if err != nil {
		return fmt.Errorf("read the claims of cluster %s: %w", m.Cluster, err)
	}
	if _, err := s.excuse(current); err != nil {
		return err
	}
	var obstacle string
	if part.Keeps == nil {
		err = s.release(from, part, current)
	} else {
		obstacle, err = s.releaseAhead(from, part, current)
	}
	if err != nil {
		return err
	}
	if obstacle != "" {
		return s.setStage(m, v1.StageSkipped, obstacle)
	}
	m.Stage, m.ReleasedAt, m.Changed, m.Overtaken = v1.StageReleased, s.Now, true, false
	m.ObservedStatus = rollout.ObservedStatus{Paused: m.Paused, SeenAt: m.SeenAt}
	return s.SetReleased(s.ID, m.ClusterID, store.Before{Number: current.Number, Claims: claims})
}

// conclude stores the rollout's progress, tells of it, and asks for the next step.
func (s *stepper) conclude(was rollout.Progress, wave string, due time.Time) error {
	if err := s.settle(); err != nil {
		return err
	}
	if s.RollsBack {
		due = s.Now
	}
	if !due.IsZero() {
		if err := s.ScheduleStep(s.ID, due); err != nil {
			return err
		}
	}
	switch {
	case s.State == was.State && s.Wave == was.Wave:
	case s.State == v1.RolloutStateWaiting:
		return s.announce(v1.EventApprovalNeeded, s.ID, wave, s.Reason)
	case s.State == v1.RolloutStateHalted:
		return s.announce(v1.EventRolloutHalted, s.ID, wave, s.Reason)
	case s.State == v1.RolloutStateCompleted:
		return s.announce(v1.EventRolloutCompleted, s.ID, "", s.Reason)
	}
	return nil
}

// rest keeps a large rollout, whose every step reads all its members, from having the writer to itself.
func rest(members int) time.Duration { return time.Duration(members/500) * 100 * time.Millisecond }

// settle stores the rollout's progress, and brings its plan and its clusters' claims in line with that.
func (s *stepper) settle() error {
	if err := s.SaveProgress(s.Rollout, rest(len(s.members))); err != nil {
		return err
	}
	pending, outcome := false, v1.PlanSuperseded
	for _, m := range s.members {
		pending = pending || m.Stage == v1.StagePending
		if m.Changed || m.Stage == v1.StageSkipped {
			outcome = v1.PlanReleased
		}
		if m.Changed && s.State.Ended() {
			if err := s.FreeLeaving(m.Cluster); err != nil {
				return err
			}
		}
	}
	if pending {
		return nil
	}
	if s.State == v1.RolloutStateAborted {
		outcome = v1.PlanAborted
	}
	_, err := s.MovePlan(s.ID, v1.PlanRollingOut, outcome)
	return err
}

// alert has the rollouts look again in which a cluster is at one of some stages.
func (c *change) alert(clusterID string, stages ...v1.RolloutStage) error {
	return c.alertAll([]string{clusterID}, stages...)
}

func (c *change) alertAll(clusterIDs []string, stages ...v1.RolloutStage) error {
	ids, err := c.Watchers(clusterIDs, stages...)
	for _, id := range ids {
		err = errors.Join(err, c.ScheduleStep(id, c.Now))
	}
	return err
}
