package fleet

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
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Rollouts returns the newest rollouts, the newest first.
func (f *Fleet) Rollouts(ctx context.Context, page v1.Page) (*v1.List[*v1.Rollout], error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) (*v1.List[*v1.Rollout], error) {
		return paged(page, func(offset, limit int) ([]*v1.Rollout, error) {
			all, err := tx.Rollouts(offset, limit)
			shown := make([]*v1.Rollout, len(all))
			for i := 0; i < len(all) && err == nil; i++ {
				shown[i], err = showRollout(tx, all[i])
			}
			return shown, err
		})
	})
}

// Rollout returns a rollout with each of its clusters.
func (f *Fleet) Rollout(ctx context.Context, id string) (*v1.Rollout, error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) (*v1.Rollout, error) { return detailRollout(tx, id) })
}

func storedRollout(tx *store.Tx, id string) (*store.Rollout, error) {
	r, err := tx.Rollout(id)
	if !errors.Is(err, store.ErrNotFound) {
		return r, err
	}
	switch p, err := tx.Plan(id); {
	case errors.Is(err, store.ErrNotFound):
		return nil, refuse(ErrNotFound, "no rollout %q; see slipway get rollouts", id)
	case err != nil:
		return nil, err
	case p.State == v1.PlanReleased:
		return nil, refuse(ErrNotFound, "plan %s has no rollout: only a change to a cluster that exists has one", id)
	default:
		return nil, refuse(ErrNotFound, "plan %s has no rollout: it is %s", id, inWords(p.State))
	}
}

// inWords spells a state for a sentence.
func inWords[S ~string](state S) string {
	return strings.ToLower(strings.ReplaceAll(string(state), "ForApproval", " for approval"))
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

func showRollout(tx *store.Tx, r *store.Rollout) (*v1.Rollout, error) {
	waves := policyOf(r.Terms).Waves
	shown := &v1.Rollout{
		ID: r.ID, State: r.State, Reason: r.Reason, StartedAt: r.StartedAt, EndedAt: r.EndedAt,
		RollsBack: r.RollsBack, UndoneBy: r.UndoneBy, Log: r.Log,
	}
	if r.State != v1.RolloutStateCompleted && r.State != v1.RolloutStateSuperseded {
		shown.Wave = waves[r.Wave].Name
	}
	counts, err := tx.Stages(r.ID)
	for i, wave := range waves {
		stages, clusters := map[v1.RolloutStage]int{}, 0
		for _, count := range counts {
			if count.Wave == i {
				stages[count.Stage], clusters = count.Clusters, clusters+count.Clusters
			}
		}
		if clusters > 0 {
			shown.Waves = append(shown.Waves, showWave(wave, clusters, tx.Now))
			shown.Waves[len(shown.Waves)-1].Stages = stages
		}
	}
	if err == nil {
		shown.Author, shown.Intent, err = tx.Origin(r.ID)
	}
	shown.Intent, shown.Policy = redact.Value(shown.Intent), r.Policy
	return shown, err
}

func detailRollout(tx *store.Tx, id string) (*v1.Rollout, error) {
	r, err := storedRollout(tx, id)
	if err != nil {
		return nil, err
	}
	shown, err := showRollout(tx, r)
	if err != nil {
		return nil, err
	}
	members, err := tx.Members(id)
	waves := policyOf(r.Terms).Waves
	for _, m := range members {
		member := v1.RolloutMember{Name: m.Cluster, Wave: waves[m.Wave].Name, Stage: m.Stage, Reason: m.Reason, Excused: m.Excuse.Objects}
		if !r.State.Ended() && (m.Stage == v1.StagePending || m.Stage == v1.StageReleased) {
			member.Reason, member.TakeoverPlan = m.Waits(tx.Now), m.TakeoverPlan
		}
		if m.Excuse.Objects != nil && m.Stage != v1.StageFailed {
			excused := problem.Count(len(m.Excuse.Objects), "object") + " excused, as failing before: " + m.Excuse.Objects[0].String()
			member.Reason = strings.TrimPrefix(member.Reason+"; "+excused, "; ")
		}
		shown.Clusters = append(shown.Clusters, member)
	}
	return shown, err
}
