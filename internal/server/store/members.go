package store

import (
	"errors"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/rollout"
)

// Member is a cluster in a rollout.
type Member struct {
	rollout.Member
	ClusterID string
	// Revision is what the plan gives it.
	Revision string
	// Changed tells that this very rollout has released it.
	Changed bool
	// Excuse has the objects that its signs leave out.
	Excuse Excuse
}

// Before is what a cluster had when a rollout released it.
type Before struct {
	Number int64             `json:"number"`
	Claims []inventory.Claim `json:"claims,omitempty"`
}

func (t *Tx) sealReason(id string, m *Member) any {
	if m.Reason == "" {
		return nil
	}
	return t.seal("reason "+id+" "+m.ClusterID, m.Reason)
}

// AddMember adds a cluster to a rollout. One that has its release already has had it since now.
func (t *Tx) AddMember(id string, m *Member) error {
	var released *int64
	if m.Stage == v1.StageReleased {
		released = new(t.now())
	}
	return t.exec(`INSERT INTO members (plan, cluster_id, wave, stage, sealed_reason, revision, released_at) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		id, m.ClusterID, m.Wave, m.Stage, t.sealReason(id, m), m.Revision, released)
}

// SetStage stores a member's wave, stage and reason.
func (t *Tx) SetStage(id string, m *Member) error {
	return t.exec(`UPDATE members SET wave = ?, stage = ?, sealed_reason = ? WHERE plan = ? AND cluster_id = ?`,
		m.Wave, m.Stage, t.sealReason(id, m), id, m.ClusterID)
}

// DropMember takes a cluster that is still pending out of a rollout.
func (t *Tx) DropMember(id, cluster, reason string) error {
	var row struct {
		ID   string
		Wave int
	}
	err := t.get(&row, `
		SELECT c.id, m.wave FROM clusters c JOIN members m ON m.cluster_id = c.id WHERE c.name = ? AND c.archived_at IS NULL AND m.plan = ? AND m.stage = ?`,
		cluster, id, v1.StagePending)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	m := &Member{ClusterID: row.ID, Member: rollout.Member{Wave: row.Wave, Stage: v1.StageDropped, Reason: reason}}
	return errors.Join(err, t.SetStage(id, m))
}

// SetMemberRevision replaces what a plan gives a member, if the plan has a rollout.
func (t *Tx) SetMemberRevision(id, clusterID, revision string) error {
	return t.exec(`UPDATE members SET revision = ? WHERE plan = ? AND cluster_id = ?`, revision, id, clusterID)
}

// SetReleased notes that a rollout releases a cluster now.
func (t *Tx) SetReleased(id, clusterID string, before Before) error {
	return t.exec(`UPDATE members SET stage = ?, released_at = ?, sealed_before = ? WHERE plan = ? AND cluster_id = ?`,
		v1.StageReleased, t.now(), t.seal("before "+id+" "+clusterID, before), id, clusterID)
}

// Before returns the way back for a member that its rollout has changed.
func (t *Tx) Before(id, clusterID string) (before Before, err error) {
	var column []byte
	if err = t.get(&column, `SELECT sealed_before FROM members WHERE plan = ? AND cluster_id = ?`, id, clusterID); err == nil {
		err = t.unseal("before "+id+" "+clusterID, column, &before)
	}
	return before, err
}

// Members returns a rollout's clusters with what is known of them now, by wave and name.
// What the agent of a drifted cluster asks for is a takeover: one that asks for a replacement has failed.
func (t *Tx) Members(id string) ([]*Member, error) {
	var rows []struct {
		ID, Name, Revision, Takeover                  string
		Wave                                          int
		Stage                                         v1.RolloutStage
		Reason                                        []byte
		Changed, Overtaken, Paused, Ready, Harmed     bool
		Released, Seen, Taken, Since, Failing, Worked moment
		Infrastructure                                v1.InfrastructureState

		Excused                      []byte
		Excusedready                 bool
		Excusedsince, Excusedfailing moment
	}
	err := t.list(&rows, `
		SELECT c.id, c.name, m.revision, m.wave, m.stage, m.sealed_reason AS reason, m.released_at AS released,
			m.sealed_before IS NOT NULL AS changed, c.archived_at IS NOT NULL OR r.revision <> m.revision AS overtaken,
			c.paused OR c.paused_within OR c.held AS paused, c.ready, c.seen_at AS seen, c.taken_at AS taken, c.since, c.failing_since AS failing,
			c.infrastructure, c.machines_since AS worked, c.failed_in <> '' AS harmed,
			m.sealed_excused AS excused, m.ready AS excusedready, m.since AS excusedsince, m.failing_since AS excusedfailing,
			CASE WHEN c.sync = 'Drifted' THEN (
				SELECT COALESCE(MAX(p.plan), '') FROM plan_parts p JOIN plans ON plans.id = p.plan
				WHERE p.cluster = c.name AND p.workspace = c.workspace AND p.state = 'open' AND plans.author = 'agent of ' || c.name
			) ELSE '' END AS takeover
		FROM members m
		JOIN clusters c ON c.id = m.cluster_id
		JOIN releases r ON r.cluster_id = c.id AND r.number = c.number
		WHERE m.plan = ? ORDER BY m.wave, c.name`, id)
	members := make([]*Member, len(rows))
	for i, row := range rows {
		m := &Member{ClusterID: row.ID, Revision: row.Revision, Changed: row.Changed, Member: rollout.Member{
			Cluster: row.Name, Wave: row.Wave, Stage: row.Stage, ReleasedAt: row.Released.Time, Overtaken: row.Overtaken, TakeoverPlan: row.Takeover,
			Harmed: row.Harmed, SameObjects: row.Stage == v1.StagePending && !row.Overtaken,
			ObservedStatus: rollout.ObservedStatus{Paused: row.Paused, SeenAt: row.Seen.Time, Ready: row.Ready, TakenAt: row.Taken.Time, Since: row.Since.Time, FailingSince: row.Failing.Time},
		}}
		if !m.Ready && !m.Since.IsZero() && !row.Excusedsince.IsZero() {
			m.Ready, m.FailingSince = row.Excusedready, row.Excusedfailing.Time
			m.Since = slices.MaxFunc([]time.Time{m.Since, row.Excusedsince.Time}, time.Time.Compare)
		}
		err = errors.Join(err, t.unseal("excused "+id+" "+row.ID, row.Excused, &m.Excuse))
		heedMachines(&m.ObservedStatus, row.Infrastructure, row.Worked.Time)
		if members[i] = m; row.Reason != nil {
			err = errors.Join(err, t.unseal("reason "+id+" "+row.ID, row.Reason, &m.Reason))
		}
	}
	return members, err
}

// heedMachines makes a cluster count as ready only once its machines are as released, and from when a task last worked on them.
func heedMachines(s *rollout.ObservedStatus, machines v1.InfrastructureState, worked time.Time) {
	s.Building, s.Unbuilt, s.Ready = machines.Busy() && !s.Paused, machines.NeverBuilt() || machines.Deleting(), s.Ready && machines.Settled()
	for _, since := range []*time.Time{&s.TakenAt, &s.Since, &s.FailingSince} {
		if !since.IsZero() && since.Before(worked) {
			*since = worked
		}
	}
	if machines.Failed() {
		s.FailingSince = worked
	}
}

// Stages counts a rollout's members by wave and stage.
func (t *Tx) Stages(id string) (counts []StageCount, err error) {
	err = t.list(&counts, `SELECT wave, stage, COUNT(*) AS clusters FROM members WHERE plan = ? GROUP BY wave, stage ORDER BY wave`, id)
	return counts, err
}

// StageCount is how many clusters of a wave are at a stage.
type StageCount struct {
	Wave     int
	Stage    v1.RolloutStage
	Clusters int
}

// Watchers returns the rollouts that have not ended, and have one of some clusters at one of some stages.
func (t *Tx) Watchers(clusterIDs []string, stages ...v1.RolloutStage) (ids []string, err error) {
	for some := range slices.Chunk(clusterIDs, mostInList) {
		var found []string
		err = errors.Join(err, t.listIn(&found, `
			SELECT DISTINCT m.plan FROM members m JOIN rollouts r ON r.plan = m.plan
			WHERE m.cluster_id IN (?) AND m.stage IN (?) AND r.ended_at IS NULL`, some, stages))
		ids = append(ids, found...)
	}
	return ids, err
}
