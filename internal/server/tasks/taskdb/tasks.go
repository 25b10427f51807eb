// Package taskdb stores the tasks that work on machines, their logs, their leases, and what drivers know of the machines.
package taskdb

import (
	"fmt"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Task is one operation on a cluster's machines.
type Task struct {
	Number int64        `json:"number"`
	Kind   v1.TaskKind  `json:"kind"`
	State  v1.TaskState `json:"state"`
	Author string       `json:"author"`
	v1.TaskOptions
	Steps     []v1.TaskStep `json:"steps,omitempty"`
	Message   string        `json:"message,omitempty"`
	CreatedAt time.Time     `json:"createdAt"`
	EndedAt   time.Time     `json:"endedAt,omitzero"`
}

func place(clusterID string, number int64) string {
	return fmt.Sprintf("task %s %d", clusterID, number)
}

// Add gives a task the next number of its cluster, and stores it.
func Add(tx *db.Tx, clusterID string, task *Task) error {
	if err := tx.Exec(`INSERT INTO machines (cluster_id, checked_at) VALUES (?, @now) ON CONFLICT DO NOTHING`, clusterID); err != nil {
		return fmt.Errorf("add the cluster's machines: %w", err)
	}
	if err := tx.Get(&task.Number, `SELECT COALESCE(MAX(number), 0) + 1 FROM tasks WHERE cluster_id = ?`, clusterID); err != nil {
		return fmt.Errorf("number the task: %w", err)
	}
	err := tx.Exec(`INSERT INTO tasks (cluster_id, number, kind, sealed_task, created_at) VALUES (?, ?, ?, ?, @now)`,
		clusterID, task.Number, task.Kind, tx.Seal(place(clusterID, task.Number), task))
	return db.Wrap(err, "store the task")
}

// Save stores how a task stands, and adds lines to its log.
func Save(tx *db.Tx, clusterID string, task *Task, lines []v1.LogLine) error {
	place := place(clusterID, task.Number)
	err := tx.Exec(`UPDATE tasks SET sealed_task = ?, ended_at = ? WHERE cluster_id = ? AND number = ?`,
		tx.Seal(place, task), db.At(task.EndedAt), clusterID, task.Number)
	if err != nil || len(lines) == 0 {
		return db.Wrap(err, "store task %d", task.Number)
	}
	err = tx.Exec(`INSERT INTO task_logs VALUES ($1, $2, (SELECT COALESCE(MAX(number), 0) + 1 FROM task_logs WHERE cluster_id = $1 AND task = $2), $3)`,
		clusterID, task.Number, tx.Seal("log of "+place, lines))
	return db.Wrap(err, "store the log of task %d", task.Number)
}

// List returns a cluster's tasks, the oldest first.
func List(tx *db.Tx, clusterID string) ([]*Task, error) { return tasks(tx, clusterID, `TRUE`) }

// Open returns those that have not ended. The first is the one that runs.
func Open(tx *db.Tx, clusterID string) ([]*Task, error) {
	return tasks(tx, clusterID, `ended_at IS NULL`)
}

// Get returns one by its number, or db.ErrNotFound.
func Get(tx *db.Tx, clusterID string, number int64) (*Task, error) {
	return db.First(tasks(tx, clusterID, `number = ?`, number))
}

func tasks(tx *db.Tx, clusterID, condition string, args ...any) ([]*Task, error) {
	var rows []struct {
		Number int64
		Task   db.Sealed
	}
	err := tx.Select(&rows, `SELECT number, sealed_task AS task FROM tasks WHERE cluster_id = ? AND `+condition+` ORDER BY number`,
		append([]any{clusterID}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's tasks: %w", err)
	}
	found := make([]*Task, len(rows))
	for i, row := range rows {
		if err := tx.Unseal(place(clusterID, row.Number), row.Task, &found[i]); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Log returns the next lines after a piece of a task's log, and the last piece that they are from.
func Log(tx *db.Tx, clusterID string, task, after int64) (lines []v1.LogLine, last int64, _ error) {
	var rows []struct {
		Number int64
		Lines  db.Sealed
	}
	err := tx.Select(&rows, `
		SELECT number, sealed_lines AS lines FROM task_logs WHERE cluster_id = ? AND task = ? AND number > ? ORDER BY number LIMIT 100`,
		clusterID, task, after)
	if err != nil {
		return nil, 0, fmt.Errorf("read the log of task %d: %w", task, err)
	}
	last = after
	for _, row := range rows {
		var piece []v1.LogLine
		if err := tx.Unseal("log of "+place(clusterID, task), row.Lines, &piece); err != nil {
			return nil, 0, err
		}
		lines = append(lines, piece...)
		last = row.Number
	}
	return lines, last, nil
}

// DeleteOldChecks deletes a cluster's checks that have ended, but for the newest few.
func DeleteOldChecks(tx *db.Tx, clusterID string) error {
	const old = `SELECT number FROM tasks WHERE cluster_id = $1 AND kind = 'check' AND ended_at IS NOT NULL ORDER BY number DESC LIMIT 100 OFFSET 3`
	if err := tx.Exec(`DELETE FROM task_logs WHERE cluster_id = $1 AND task IN (`+old+`)`, clusterID); err != nil {
		return fmt.Errorf("delete the logs of old checks: %w", err)
	}
	return db.Wrap(tx.Exec(`DELETE FROM tasks WHERE cluster_id = $1 AND number IN (`+old+`)`, clusterID), "delete old checks")
}
