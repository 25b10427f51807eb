// Package rollouts takes plans through the fleet: it places clusters in waves, releases them, and judges what they report.
//
// A step is a series of small transactions. Each judges or releases one chunk of the members and stores
// the outcome, so a crash loses nothing, no cluster is released twice, and a pause stops a wave midway.
package rollouts

import (
	"context"
	"errors"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/paging"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// Service is safe for concurrent use.
type Service struct {
	DB        *db.DB
	Announcer *events.Announcer
	// Listening is when agents could first call this server.
	Listening time.Time
}

// List returns rollouts, the newest first.
func (s *Service) List(ctx context.Context, page v1.Page) (*v1.List[*v1.Rollout], error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.List[*v1.Rollout], error) {
		return paging.ByOffset(page, func(offset, limit int) ([]*v1.Rollout, error) {
			all, err := rolloutdb.List(tx, offset, limit)
			if err != nil {
				return nil, err
			}
			shown := make([]*v1.Rollout, len(all))
			for i, r := range all {
				if shown[i], err = Show(tx, r); err != nil {
					return nil, err
				}
			}
			return shown, nil
		})
	})
}

// Get returns a rollout with each of its clusters.
func (s *Service) Get(ctx context.Context, id string) (*v1.Rollout, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.Rollout, error) {
		r, err := Require(tx, id)
		if err != nil {
			return nil, err
		}
		shown, err := Show(tx, r)
		if err != nil {
			return nil, err
		}
		shown.Clusters, err = showMembers(tx, r)
		return shown, err
	})
}

// Require returns the rollout with an ID that a user has given, or says why there is none.
func Require(tx *db.Tx, id string) (*rolloutdb.Rollout, error) {
	r, err := rolloutdb.Get(tx, id)
	if !errors.Is(err, db.ErrNotFound) {
		return r, err
	}
	origin, err := plandb.OriginOf(tx, id)
	switch {
	case errors.Is(err, db.ErrNotFound) || origin.State == plandb.Draft:
		return nil, refusal.NotFound("no rollout %q; see slipway get rollouts", id)
	case err != nil:
		return nil, err
	case origin.State == v1.PlanReleased:
		return nil, refusal.NotFound("plan %s has no rollout: only a change to a cluster that exists has one", id)
	case origin.State == v1.PlanRollingOut:
		return nil, refusal.Conflict("plan %[1]s is still being started; try again in a moment, or end it with slipway delete plan %[1]s", id)
	}
	return nil, refusal.NotFound("plan %s has no rollout: it is %s", id, refusal.InWords(origin.State))
}

// Show returns a rollout without its clusters.
func Show(tx *db.Tx, r *rolloutdb.Rollout) (*v1.Rollout, error) {
	origin, err := plandb.OriginOf(tx, r.ID)
	if err != nil {
		return nil, err
	}
	counts, err := rolloutdb.Counts(tx, r.ID)
	if err != nil {
		return nil, err
	}
	shown := &v1.Rollout{
		ID: r.ID, Intent: redact.Value(origin.Intent), Author: origin.Author, State: r.State, Reason: r.Reason,
		StartedAt: r.StartedAt, EndedAt: r.EndedAt, RollsBack: r.RollsBack, UndoneBy: r.UndoneBy, Log: r.Log,
	}
	shown.Policy = r.PolicyName
	waves := r.Policy().Waves
	if r.State != v1.RolloutStateCompleted && r.State != v1.RolloutStateSuperseded {
		shown.Wave = waves[r.Wave].Name
	}
	for i, wave := range waves {
		stages, clusters := map[v1.RolloutStage]int{}, 0
		for group, count := range counts {
			if group.Wave == i {
				stages[group.Stage] += count
				clusters += count
			}
		}
		if clusters > 0 {
			shown.Waves = append(shown.Waves, showWave(wave, clusters, tx.Now))
			shown.Waves[len(shown.Waves)-1].Stages = stages
		}
	}
	return shown, nil
}

func showWave(w rollout.Wave, clusters int, now time.Time) v1.RolloutWave {
	shown := v1.RolloutWave{Name: w.Name, Clusters: clusters, Batch: w.Batch(clusters), Gate: w.Gate}
	if opens := w.Opens(now); opens.After(now) {
		shown.OpensAt = opens
	}
	if w.Soak > 0 {
		shown.Soak = w.Soak.String()
	}
	return shown
}

func showMembers(tx *db.Tx, r *rolloutdb.Rollout) ([]v1.RolloutMember, error) {
	members, err := rolloutdb.Members(tx, r.ID)
	if err != nil {
		return nil, err
	}
	waves := r.Policy().Waves
	var shown []v1.RolloutMember
	for _, m := range members {
		member := v1.RolloutMember{Wave: waves[m.Wave].Name, Stage: m.Stage, Reason: m.Reason, Excused: m.Excuse.Objects}
		member.Name, member.Addon = v1.SplitUnit(m.Cluster)
		if !r.State.Ended() && (m.Stage == v1.StagePending || m.Stage == v1.StageReleased) {
			member.Reason = m.Waits(tx.Now)
			member.TakeoverPlan = m.TakeoverPlan
		}
		if m.Excuse.Objects != nil && m.Stage != v1.StageFailed {
			excused := problem.Count(len(m.Excuse.Objects), "object") + " excused, as failing before: " + m.Excuse.Objects[0].String()
			member.Reason = strings.TrimPrefix(member.Reason+"; "+excused, "; ")
		}
		shown = append(shown, member)
	}
	return shown, nil
}
