package rollouts

import (
	"math"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// Begin stores the rollout of a plan whose members have been placed. They are then added with an Enroller.
func (s *Service) Begin(tx *db.Tx, p *plandb.Plan, content *plandb.Content) error {
	r := &rolloutdb.Rollout{ID: p.ID, Terms: content.Terms}
	r.State = v1.RolloutStateProgressing
	if content.PausedBy != "" {
		r.State, r.Reason = v1.RolloutStatePaused, "paused, as it carries on the paused rollout "+content.PausedBy
	}
	switch {
	case p.Cause == plandb.CauseCatchUp: // The change has passed these gates.
		r.Approved = math.MaxInt
	case p.Approver != "":
		// Whoever approves the plan has seen that the first wave which it changes goes next.
		r.Approved = math.MaxInt
		for _, m := range content.Members {
			if m.Stage == v1.StagePending {
				r.Approved = min(r.Approved, m.Wave+1)
			}
		}
	}
	if err := rolloutdb.Create(tx, r); err != nil {
		return err
	}
	if !p.Emergency {
		return nil
	}
	return s.Announcer.Announce(tx, v1.EventRolloutEmergency, p.ID, "", "it goes to all its clusters at once")
}

// Enroller adds the members of one rollout, a chunk at a time.
type Enroller struct {
	id    string
	reach *reach
}

// NewEnroller returns that of a plan.
func NewEnroller(p *plandb.Plan) *Enroller { return &Enroller{p.ID, reachOf(p)} }

// Add adds some members. What has happened to their parts since they were placed counts.
func (e *Enroller) Add(tx *db.Tx, members []rolloutdb.NewMember) error {
	var ids, waiting, watched []string
	for _, m := range members {
		ids = append(ids, m.ID)
		switch m.Stage {
		case v1.StagePending:
			waiting = append(waiting, m.Cluster)
		case v1.StageReleased:
			watched = append(watched, m.ID)
		default:
		}
	}
	members, err := e.withCurrentParts(tx, members, waiting)
	if err != nil {
		return err
	}
	if err := clusterdb.StoreAbsent(tx, ids); err != nil {
		return err
	}
	if err := rolloutdb.AddMembers(tx, e.id, members); err != nil {
		return err
	}
	if len(watched) == 0 {
		return nil
	}
	clusters, err := clusterdb.RowsByID(tx, watched)
	if err != nil {
		return err
	}
	for _, c := range clusters {
		if err := excuseWatched(tx, e.id, e.reach, c); err != nil {
			return err
		}
	}
	return nil
}

// withCurrentParts drops the members that a newer plan has taken, and follows those that one has gone ahead of.
func (e *Enroller) withCurrentParts(tx *db.Tx, members []rolloutdb.NewMember, waiting []string) ([]rolloutdb.NewMember, error) {
	parts, err := plandb.PartsOf(tx, e.id, waiting...)
	if err != nil {
		return nil, err
	}
	revisions := make(map[string]string, len(parts))
	for _, part := range parts {
		revisions[part.Unit] = part.Revision
	}
	var outcomes map[string]plandb.Outcome
	if len(parts) < len(waiting) {
		if outcomes, err = plandb.OutcomesOf(tx, e.id, waiting); err != nil {
			return nil, err
		}
	}
	members = slices.Clone(members)
	for i, m := range members {
		switch {
		case m.Stage != v1.StagePending:
		case revisions[m.Cluster] == "":
			members[i].Stage, members[i].Reason = v1.StageDropped, outcomes[m.Cluster].Reason
		default:
			members[i].Revision = revisions[m.Cluster]
		}
	}
	return members, nil
}
