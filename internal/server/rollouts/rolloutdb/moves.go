package rolloutdb

import (
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Every change to a member's group goes through this file, which keeps the counts in step.

// NewMember is a cluster that is about to join a rollout.
type NewMember struct {
	ID      string          `json:"id"`
	Cluster string          `json:"cluster"`
	Wave    int             `json:"wave,omitempty"`
	Stage   v1.RolloutStage `json:"stage"`
	Reason  string          `json:"reason,omitempty"`
	// Revision is what the plan gives it.
	Revision string `json:"revision,omitempty"`
	// Unavailable tells that it was offline or paused, so it must be judged before its turn.
	Unavailable bool `json:"unavailable,omitempty"`
}

func sealReason(tx *db.Tx, id, clusterID, reason string) db.Sealed {
	if reason == "" {
		return db.Sealed{}
	}
	return tx.Seal(reasonPlace(id, clusterID), reason)
}

// AddMembers adds clusters to a rollout. One that has its release already has had it since now.
func AddMembers(tx *db.Tx, id string, added []NewMember) error {
	rows, counts := make([][]any, len(added)), rollout.Counts{}
	for i, m := range added {
		var released, due db.Time
		if m.Stage == v1.StageReleased {
			released = db.At(tx.Now)
		}
		if m.Stage == v1.StageReleased || m.Unavailable {
			due = db.At(tx.Now)
		}
		rows[i] = []any{id, m.ID, m.Cluster, m.Wave, m.Stage, sealReason(tx, id, m.ID, m.Reason), m.Revision, released, due}
		counts[rollout.Group{Wave: m.Wave, Stage: m.Stage}]++
	}
	err := tx.ExecEach(`
		INSERT INTO members (plan, unit_id, name, wave, stage, sealed_reason, revision, released_at, due_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`, rows)
	if err != nil {
		return fmt.Errorf("add clusters to rollout %s: %w", id, err)
	}
	return addCounts(tx, id, counts)
}

// Move is a member as it is to be stored, and the group that it is stored in.
type Move struct {
	*Member
	From rollout.Group
	// Before is set if the rollout releases it now.
	Before *Before
}

// SaveMoves stores the group, the reason and the due time of some members.
func SaveMoves(tx *db.Tx, id string, moves []Move) error {
	rows, counts := make([][]any, len(moves)), rollout.Counts{}
	for i, m := range moves {
		var before db.Sealed
		if m.Before != nil {
			before = tx.Seal(beforePlace(id, m.ID), m.Before)
		}
		rows[i] = []any{m.Wave, m.Stage, m.Condition, db.At(m.Due), sealReason(tx, id, m.ID, m.Reason), db.At(m.ReleasedAt), before, id, m.ID}
		counts[m.From]--
		counts[m.Group]++
	}
	err := tx.ExecEach(`
		UPDATE members SET wave = ?, stage = ?, condition = ?, due_at = ?, sealed_reason = ?, released_at = ?,
			sealed_before = COALESCE(?, sealed_before)
		WHERE plan = ? AND unit_id = ?`, rows)
	if err != nil {
		return fmt.Errorf("store the clusters of rollout %s: %w", id, err)
	}
	return addCounts(tx, id, counts)
}

func addCounts(tx *db.Tx, id string, counts rollout.Counts) error {
	var rows [][]any
	for group, change := range counts {
		if change != 0 {
			rows = append(rows, []any{id, group.Wave, group.Stage, group.Condition, change})
		}
	}
	err := tx.ExecEach(`
		INSERT INTO member_counts VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (plan, wave, stage, condition) DO UPDATE SET members = member_counts.members + excluded.members`, rows)
	return db.Wrap(err, "count the clusters of rollout %s", id)
}

// DropPending takes those of some clusters out of a plan's rollout that are still pending. The plan may have none.
func DropPending(tx *db.Tx, id string, clusterIDs []string, reason string) error {
	found, err := MembersWithIDs(tx, id, clusterIDs)
	if err != nil {
		return err
	}
	var moves []Move
	for _, m := range found {
		if m.Stage == v1.StagePending {
			moves = append(moves, Move{Member: m, From: m.Group})
			m.MoveTo(v1.StageDropped, reason)
		}
	}
	if len(moves) == 0 {
		return nil
	}
	if err := SaveMoves(tx, id, moves); err != nil {
		return err
	}
	return Schedule(tx, id, tx.Now)
}

// SetRevision replaces what a plan gives a member, if the plan has a rollout.
func SetRevision(tx *db.Tx, id, clusterID, revision string) error {
	err := tx.Exec(`UPDATE members SET revision = ? WHERE plan = ? AND unit_id = ?`, revision, id, clusterID)
	return db.Wrap(err, "rebase rollout %s", id)
}

// watched is the members of rollouts that have not ended, for some clusters at some stages, that are not due already.
const watched = `unit_id IN (@list) AND stage || '' IN (@list) AND (SELECT ended_at FROM rollouts r WHERE r.plan = members.plan) IS NULL
	AND (due_at IS NULL OR due_at > ` + atOnce + `)`

// atOnce is a due time that has come by the clock of every replica.
const atOnce = `1`

// Alert has rollouts judge some clusters again, where those are at one of some stages. It must follow
// every change to a cluster that matters at such a stage, since a step reads no other member.
func Alert(tx *db.Tx, clusterIDs []string, stages ...v1.RolloutStage) error {
	if len(clusterIDs) == 0 {
		return nil
	}
	names := make([]string, len(stages))
	for i, stage := range stages {
		names[i] = string(stage)
	}
	var ids []string
	err := tx.Select(&ids, `UPDATE members SET due_at = `+atOnce+` WHERE `+watched+` RETURNING plan`, clusterIDs, names)
	if err != nil {
		return fmt.Errorf("alert the rollouts: %w", err)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if err := Schedule(tx, id, tx.Now); err != nil {
			return err
		}
	}
	return nil
}

// AwaitingCalls returns those of some clusters, of any workspace, for which a rollout waits to hear from the agent.
func AwaitingCalls(tx *db.Tx, clusterIDs []string) ([]string, error) {
	var ids []string
	err := tx.Select(&ids, `SELECT unit_id FROM members WHERE `+watched, clusterIDs, []string{string(v1.StageReleased)})
	return ids, db.Wrap(err, "find the clusters that rollouts wait for")
}
