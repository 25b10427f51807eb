package rolloutdb

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Member is a cluster in a rollout, with what is known of it now.
type Member struct {
	rollout.Member
	// Changed tells that this very rollout has released it.
	Changed bool
	// Excuse has the objects that its status leaves out.
	Excuse Excuse
}

func reasonPlace(id, clusterID string) string { return "reason " + id + " " + clusterID }

// members reads some, of one rollout. What the agent of a drifted cluster asks for is a takeover: one that asks for a replacement has failed.
func members(tx *db.Tx, id, clause string, args ...any) ([]*Member, error) {
	var rows []scannedMember
	err := tx.Select(&rows, `
		SELECT m.unit_id AS id, m.name, m.wave, m.stage, m.condition, m.due_at AS due, m.sealed_reason AS reason, m.released_at AS released,
			m.sealed_before IS NOT NULL AS changed, c.archived_at IS NOT NULL OR u.revision <> m.revision AS overtaken,
			c.paused OR c.paused_within OR c.held AS paused, u.ready, h.seen_at AS seen, u.taken_at AS taken, u.since, u.failing_since AS failing,
			c.infrastructure, c.machines_since AS machines, u.failed_in <> '' AS harmed,
			m.sealed_excused AS excuse, m.ready AS excusedready, m.since AS excusedsince, m.failing_since AS excusedfailing,
			CASE WHEN u.sync = 'Drifted' THEN (
				SELECT COALESCE(MAX(p.plan), '') FROM plan_parts p JOIN plans ON plans.id = p.plan
				WHERE p.unit = u.name AND p.workspace = c.workspace AND p.state = 'open' AND plans.author = 'agent of ' || c.name
			) ELSE '' END AS takeover
		FROM (SELECT * FROM members WHERE plan = ? AND `+clause+`) m
		JOIN units u ON u.id = m.unit_id
		JOIN clusters c ON c.id = u.cluster_id
		LEFT JOIN heartbeats h ON h.cluster_id = c.id
		ORDER BY m.wave, m.name`, append([]any{id}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("read the clusters of rollout %s: %w", id, err)
	}
	found := make([]*Member, len(rows))
	for i := range rows {
		m := rows[i].member()
		if err := tx.Unseal(excusePlace(id, m.ID), rows[i].Excuse, &m.Excuse); err != nil {
			return nil, err
		}
		if err := tx.Unseal(reasonPlace(id, m.ID), rows[i].Reason, &m.Reason); err != nil {
			return nil, err
		}
		found[i] = m
	}
	return found, nil
}

type scannedMember struct {
	ID, Name, Takeover                                   string
	Wave                                                 int
	Stage                                                v1.RolloutStage
	Condition                                            rollout.Condition
	Infrastructure                                       v1.InfrastructureState
	Reason, Excuse                                       db.Sealed
	Changed, Overtaken, Paused, Ready, Harmed            bool
	Due, Released, Seen, Taken, Since, Failing, Machines db.Time
	// These stand in for the cluster's own where it has an excuse.
	ExcusedReady                 bool
	ExcusedSince, ExcusedFailing db.Time
}

func (s *scannedMember) member() *Member {
	m := &Member{Changed: s.Changed, Member: rollout.Member{
		ID: s.ID, Cluster: s.Name, Group: rollout.Group{Wave: s.Wave, Stage: s.Stage, Condition: s.Condition}, Due: s.Due.Time,
		ReleasedAt: s.Released.Time, Overtaken: s.Overtaken, TakeoverPlan: s.Takeover, Harmed: s.Harmed,
		SameObjects: s.Stage == v1.StagePending && !s.Overtaken,
		ObservedStatus: rollout.ObservedStatus{
			Paused: s.Paused, SeenAt: s.Seen.Time, Ready: s.Ready, TakenAt: s.Taken.Time, Since: s.Since.Time, FailingSince: s.Failing.Time,
		},
	}}
	if !m.Ready && !m.Since.IsZero() && !s.ExcusedSince.IsZero() {
		m.Ready, m.FailingSince = s.ExcusedReady, s.ExcusedFailing.Time
		m.Since = slices.MaxFunc([]time.Time{m.Since, s.ExcusedSince.Time}, time.Time.Compare)
	}
	if _, addon := v1.SplitUnit(s.Name); addon == "" {
		includeMachines(&m.ObservedStatus, s.Infrastructure, s.Machines.Time)
	} else { // It does not answer for the machines, as long as there are any.
		m.Unbuilt = s.Infrastructure.NeverBuilt() || s.Infrastructure.Deleting()
	}
	return m
}

// includeMachines makes a cluster count as ready only once its machines are as released, and from when a task last changed them.
func includeMachines(s *rollout.ObservedStatus, machines v1.InfrastructureState, changed time.Time) {
	s.Building = machines.Busy() && !s.Paused
	s.Unbuilt = machines.NeverBuilt() || machines.Deleting()
	s.Ready = s.Ready && machines.Settled()
	for _, since := range []*time.Time{&s.TakenAt, &s.Since, &s.FailingSince} {
		if !since.IsZero() && since.Before(changed) {
			*since = changed
		}
	}
	if machines.Failed() {
		s.FailingSince = changed
	}
}

// Members returns all of a rollout's, by wave and name. It is not for a transaction that writes.
func Members(tx *db.Tx, id string) ([]*Member, error) { return members(tx, id, `TRUE`) }

// FailedMembers returns those that have failed.
func FailedMembers(tx *db.Tx, id string) ([]*Member, error) {
	return members(tx, id, `stage = ?`, v1.StageFailed)
}

// MembersWithIDs returns those for some clusters.
func MembersWithIDs(tx *db.Tx, id string, clusterIDs []string) ([]*Member, error) {
	return members(tx, id, `unit_id IN (@list)`, clusterIDs)
}

// DueMembers returns a chunk of those that are to be judged.
func DueMembers(tx *db.Tx, id string) ([]*Member, error) {
	return members(tx, id, `due_at <= @now ORDER BY due_at LIMIT ?`, tx.ChunkSize)
}

// FirstMembers returns the first of a group, by name.
func FirstMembers(tx *db.Tx, id string, group rollout.Group, limit int) ([]*Member, error) {
	return members(tx, id, `wave = ? AND stage = ? AND condition = ? ORDER BY name LIMIT ?`, group.Wave, group.Stage, group.Condition, limit)
}

// NextDue returns when the next member is to be judged, or the zero time.
func NextDue(tx *db.Tx, id string) (time.Time, error) {
	var due db.Time
	err := tx.Get(&due, `SELECT MIN(due_at) FROM members WHERE plan = ? AND due_at IS NOT NULL`, id)
	return due.Time, db.Wrap(err, "find when rollout %s is due", id)
}

// Counts returns how many members each group has.
func Counts(tx *db.Tx, id string) (rollout.Counts, error) {
	var rows []struct {
		rollout.Group
		Members int
	}
	err := tx.Select(&rows, `SELECT wave, stage, condition, members FROM member_counts WHERE plan = ? AND members > 0`, id)
	counts := rollout.Counts{}
	for _, row := range rows {
		counts[row.Group] = row.Members
	}
	return counts, db.Wrap(err, "count the clusters of rollout %s", id)
}

// HasChanged reports whether a rollout has released a cluster.
func HasChanged(tx *db.Tx, id string) (bool, error) {
	found, err := tx.Exists(`SELECT 1 FROM members WHERE plan = ? AND sealed_before IS NOT NULL`, id)
	return found, db.Wrap(err, "look for what rollout %s has released", id)
}

// CountChanged returns how many it has released.
func CountChanged(tx *db.Tx, id string) (int, error) {
	var count int
	err := tx.Get(&count, `SELECT COUNT(*) FROM members WHERE plan = ? AND sealed_before IS NOT NULL`, id)
	return count, db.Wrap(err, "count what rollout %s has released", id)
}

// HarmedMembers returns a chunk of the IDs of a rollout's clusters, up to a wave, that have failed in any rollout and not recovered.
func HarmedMembers(tx *db.Tx, id string, lastWave int) ([]string, error) {
	var ids []string
	err := tx.Select(&ids, `
		SELECT u.id FROM units u WHERE u.failed_in <> ''
			AND EXISTS (SELECT 1 FROM members m WHERE m.plan = ? AND m.unit_id = u.id AND m.wave <= ?) LIMIT ?`, id, lastWave, tx.ChunkSize)
	return ids, db.Wrap(err, "find the clusters that have failed")
}

// Before is what a cluster had when a rollout released it.
type Before struct {
	Number int64             `json:"number"`
	Claims []inventory.Claim `json:"claims,omitempty"`
}

func beforePlace(id, clusterID string) string { return "before " + id + " " + clusterID }

// Befores returns that for each cluster that a rollout has released, by its ID.
func Befores(tx *db.Tx, id string) (map[string]Before, error) {
	var rows []struct {
		ID     string
		Before db.Sealed
	}
	if err := tx.Select(&rows, `SELECT unit_id AS id, sealed_before AS before FROM members WHERE plan = ? AND sealed_before IS NOT NULL`, id); err != nil {
		return nil, fmt.Errorf("read what rollout %s has released: %w", id, err)
	}
	befores := make(map[string]Before, len(rows))
	for _, row := range rows {
		var before Before
		if err := tx.Unseal(beforePlace(id, row.ID), row.Before, &before); err != nil {
			return nil, err
		}
		befores[row.ID] = before
	}
	return befores, nil
}
