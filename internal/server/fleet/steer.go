package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// steer changes a rollout that has not ended, and returns it as it is afterwards.
func (f *Fleet) steer(ctx context.Context, id string, run func(*change, *store.Rollout) error) (shown *v1.Rollout, err error) {
	err = f.write(ctx, auth.Steer, func(c *change) error {
		r, err := storedRollout(c.Tx, id)
		switch {
		case err != nil:
			return err
		case r.State.Ended():
			return refuse(ErrConflict, "rollout %s has ended: it is %s", r.ID, inWords(r.State))
		}
		if err := run(c, r); err != nil {
			return err
		}
		shown, err = detailRollout(c.Tx, r.ID)
		return err
	})
	return shown, err
}

func (c *change) log(r *store.Rollout, deed string) error {
	r.Log = append(r.Log, fmt.Sprintf("%s %s: %s", c.Now.UTC().Format(time.RFC3339), c.by.Name, deed))
	return c.auditPlan(r.ID, deed, "rollout", r.ID)
}

// PauseRollout stops a rollout from releasing. It goes on judging the clusters that it has released, and may still halt.
func (f *Fleet) PauseRollout(ctx context.Context, id string) (*v1.Rollout, error) {
	return f.steer(ctx, id, func(c *change, r *store.Rollout) error {
		if r.State == v1.RolloutStateHalted || r.State == v1.RolloutStatePaused {
			return nil
		}
		r.State, r.Reason = v1.RolloutStatePaused, "paused by "+c.by.Name
		return errors.Join(c.log(r, "pause"), c.step(r))
	})
}

// ResumeRollout goes on after a pause or a halt. The clusters that have failed
// are judged afresh, so it halts again if they still fail, unless it is forced.
func (f *Fleet) ResumeRollout(ctx context.Context, id string, options v1.ResumeOptions) (*v1.Rollout, error) {
	return f.steer(ctx, id, func(c *change, r *store.Rollout) error {
		deed := "resume"
		if r.State == v1.RolloutStateHalted {
			r.ResumedAt, r.RollsBack = c.Now, false
			if options.Force {
				r.Waived, deed = max(r.Waived, r.Wave+1), "resume by force"
				if p, err := c.Plan(id); err != nil {
					return err
				} else if err := c.checkApprover(p); err != nil {
					return err
				}
			}
			if err := c.rejudge(r, options.Force); err != nil {
				return err
			}
		} else if r.State != v1.RolloutStatePaused {
			return nil
		}
		r.State = v1.RolloutStateProgressing
		return errors.Join(c.log(r, deed), c.step(r))
	})
}

// AbortRollout ends a rollout where it stands. The clusters that it has released keep their release.
func (f *Fleet) AbortRollout(ctx context.Context, id string, options v1.AbortOptions) (*v1.Rollout, error) {
	if err := checkStart(v1.StartOptions{Message: options.Reason}); err != nil {
		return nil, err
	}
	return f.steer(ctx, id, func(c *change, r *store.Rollout) error { return c.abort(r, v1.RedactURLs(options.Reason)) })
}

func (c *change) abort(r *store.Rollout, why string) error {
	reason := "aborted by " + c.by.Name
	if why != "" {
		reason += " (" + why + ")"
	}
	if r.State == v1.RolloutStateHalted {
		reason += ", after " + r.Reason
	}
	r.State, r.Reason, r.RollsBack = v1.RolloutStateAborted, reason, false
	s, err := c.stepper(r)
	err = errors.Join(err, c.log(r, "abort"))
	for _, m := range s.members {
		if m.Stage == v1.StagePending && err == nil {
			err = s.setStage(m, v1.StageDropped, "the rollout was aborted")
		}
	}
	if err != nil {
		return err
	}
	return s.settle()
}

// rejudge gives the members that have the release, and have not passed, another chance; or excuses those that have failed.
func (c *change) rejudge(r *store.Rollout, excuse bool) error {
	s, err := c.stepper(r)
	for _, m := range s.members {
		if excuse && m.Harmed && m.Wave <= r.Wave && err == nil { // Someone has decided that it need not pass.
			err = c.SetFailedIn(m.ClusterID, "")
		}
	}
	for i := 0; i < len(s.members) && err == nil; i++ {
		switch m := s.members[i]; {
		case m.Stage == v1.StageFailed && excuse:
			err = s.setStage(m, v1.StageExcused, m.Reason)
		case m.Stage == v1.StageFailed, m.Stage == v1.StageSkipped && !m.ReleasedAt.IsZero():
			err = s.setStage(m, v1.StageReleased, "")
		}
	}
	return err
}
