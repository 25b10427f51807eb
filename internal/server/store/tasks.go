package store

import (
	"errors"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func taskPlace(clusterID string, number int64) string {
	return fmt.Sprintf("task %s %d", clusterID, number)
}

// AddTask gives a task the next number of its cluster, and stores it.
func (t *Tx) AddTask(clusterID string, task *v1.Task) error {
	err := errors.Join(
		t.exec(`INSERT INTO machines (cluster_id, checked_at) VALUES (?, ?) ON CONFLICT DO NOTHING`, clusterID, t.now()),
		t.get(&task.Number, `SELECT COALESCE(MAX(number), 0) + 1 FROM tasks WHERE cluster_id = ?`, clusterID))
	if err != nil {
		return err
	}
	return t.exec(`INSERT INTO tasks (cluster_id, number, kind, sealed_task, created_at) VALUES (?, ?, ?, ?, ?)`,
		clusterID, task.Number, task.Kind, t.seal(taskPlace(clusterID, task.Number), task), t.now())
}

// SaveTask stores how a task stands, and adds lines to its log.
func (t *Tx) SaveTask(clusterID string, task *v1.Task, lines []v1.LogLine) error {
	place := taskPlace(clusterID, task.Number)
	err := t.exec(`UPDATE tasks SET sealed_task = ?, ended_at = ? WHERE cluster_id = ? AND number = ?`, t.seal(place, task), moment{task.EndedAt}, clusterID, task.Number)
	if err != nil || len(lines) == 0 {
		return err
	}
	return t.exec(`INSERT INTO task_logs VALUES (?, ?, (SELECT COALESCE(MAX(number), 0) + 1 FROM task_logs WHERE cluster_id = ? AND task = ?), ?)`,
		clusterID, task.Number, clusterID, task.Number, t.seal("log of "+place, lines))
}

// Tasks returns a cluster's, the oldest first.
func (t *Tx) Tasks(clusterID string) ([]*v1.Task, error) { return t.tasks(clusterID, `TRUE`) }

// OpenTasks returns those that have not ended. The first is the one that runs.
func (t *Tx) OpenTasks(clusterID string) ([]*v1.Task, error) {
	return t.tasks(clusterID, `ended_at IS NULL`)
}

// Task returns one by its number.
func (t *Tx) Task(clusterID string, number int64) (*v1.Task, error) {
	return one(t.tasks(clusterID, `number = ?`, number))
}

func (t *Tx) tasks(clusterID, condition string, args ...any) ([]*v1.Task, error) {
	var rows []struct {
		Number int64
		Task   []byte
	}
	err := t.list(&rows, `SELECT number, sealed_task AS task FROM tasks WHERE cluster_id = ? AND `+condition+` ORDER BY number`, append([]any{clusterID}, args...)...)
	tasks := make([]*v1.Task, len(rows))
	for i, row := range rows {
		err = errors.Join(err, t.unseal(taskPlace(clusterID, row.Number), row.Task, &tasks[i]))
	}
	return tasks, err
}

// TaskLog returns the next lines after a piece of a log, and the last piece that they are from.
func (t *Tx) TaskLog(clusterID string, task, after int64) (lines []v1.LogLine, last int64, err error) {
	var rows []struct {
		Number int64
		Lines  []byte
	}
	err, last = t.list(&rows, `SELECT number, sealed_lines AS lines FROM task_logs WHERE cluster_id = ? AND task = ? AND number > ? ORDER BY number LIMIT 100`, clusterID, task, after), after
	for _, row := range rows {
		var piece []v1.LogLine
		err = errors.Join(err, t.unseal("log of "+taskPlace(clusterID, task), row.Lines, &piece))
		lines, last = append(lines, piece...), row.Number
	}
	return lines, last, err
}

// DropChecks deletes a cluster's checks that have ended, but for the newest few.
func (t *Tx) DropChecks(clusterID string) error {
	const old = `SELECT number FROM tasks WHERE cluster_id = $1 AND kind = '` + string(v1.TaskCheck) + `' AND ended_at IS NOT NULL ORDER BY number DESC LIMIT 100 OFFSET 3`
	return errors.Join(
		t.exec(`DELETE FROM task_logs WHERE cluster_id = $1 AND task IN (`+old+`)`, clusterID),
		t.exec(`DELETE FROM tasks WHERE cluster_id = $1 AND number IN (`+old+`)`, clusterID))
}
