package backup

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/tasks/taskdb"
)

// A restore takes no machine back, so it must not forget what the replaced database knows of them.

// builtCluster is a cluster of the replaced database that has had a task.
type builtCluster struct {
	ID, Workspace, Name string
	Infrastructure      v1.InfrastructureState
	Archived            db.Time
}

func (c *carryOver) keepMachines() error {
	var clusters []builtCluster
	err := c.replaced.Select(&clusters, `
		SELECT c.id, c.workspace, c.name, c.infrastructure, c.archived_at AS archived
		FROM clusters c JOIN machines m ON m.cluster_id = c.id ORDER BY c.workspace, c.name`)
	if err != nil {
		return err
	}
	for _, cluster := range clusters {
		if err := c.keepState(cluster); err != nil {
			return fmt.Errorf("cluster %s: %w", cluster.Name, err)
		}
		if err := c.keepDestroyEnded(cluster); err != nil {
			return fmt.Errorf("cluster %s: %w", cluster.Name, err)
		}
	}
	if c.replacedIsNewer() {
		return nil
	}
	var ids []string
	if err := c.backup.Select(&ids, `SELECT c.id FROM machines m JOIN clusters c ON c.id = m.cluster_id WHERE c.archived_at IS NULL`); err != nil {
		return err
	}
	for _, id := range ids {
		if err := c.markRestored(id); err != nil {
			return err
		}
	}
	return nil
}

// markRestored tells a cluster's driver that more may have been made since the backup than that knows of.
func (c *carryOver) markRestored(clusterID string) error {
	machines, err := taskdb.Machines(c.backup, clusterID)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	machines.Restored = rand.Text()
	return taskdb.SaveMachines(c.backup, clusterID, machines)
}

// keepState keeps OpenTofu's newer state, with all that the drivers have stored beside it.
func (c *carryOver) keepState(cluster builtCluster) error {
	var sealed db.Sealed
	if err := c.replaced.Get(&sealed, `SELECT sealed_state FROM machines WHERE cluster_id = ?`, cluster.ID); err != nil {
		return err
	}
	var newer provision.Machines
	// Damage may be the reason for the restore.
	if readable := c.replaced.Unseal("machines "+cluster.ID, sealed, &newer) == nil; !readable {
		return c.markRestored(cluster.ID)
	}
	older, err := taskdb.Machines(c.backup, cluster.ID)
	switch {
	case errors.Is(err, db.ErrNotFound) && newer.Standing():
		return c.addForgotten(cluster, newer)
	case errors.Is(err, db.ErrNotFound):
		return nil
	case err != nil || !continuesState(newer.State, older.State):
		return err
	}
	if err := taskdb.SaveMachines(c.backup, cluster.ID, newer); err != nil {
		return err
	}
	return c.dropApproval(cluster.ID)
}

// continuesState reports whether one OpenTofu state is a later version of another, which may be empty.
func continuesState(newer, older string) bool {
	var next, previous struct {
		Lineage string `json:"lineage"`
		Serial  uint64 `json:"serial"`
	}
	if json.Unmarshal([]byte(newer), &next) != nil || next.Lineage == "" {
		return false
	}
	if older == "" {
		return true
	}
	return json.Unmarshal([]byte(older), &previous) == nil && next.Lineage == previous.Lineage && next.Serial > previous.Serial
}

// dropApproval forgets the OpenTofu plan that was last approved. It was for the older state, and must not allow
// destroying what has taken a resource's place since.
func (c *carryOver) dropApproval(clusterID string) error {
	var sealed db.Sealed
	if err := c.backup.Get(&sealed, `SELECT sealed_status FROM machines WHERE cluster_id = ?`, clusterID); err != nil {
		return err
	}
	var status clusterdb.MachineStatus
	place := "machine status " + clusterID
	if err := c.backup.Unseal(place, sealed, &status); err != nil {
		return err
	}
	status.Saved = ""
	return c.backup.Exec(`UPDATE machines SET sealed_status = ? WHERE cluster_id = ?`, c.backup.Seal(place, status), clusterID)
}

// addForgotten keeps a cluster that the backup lacks as if it had been deleted with --forget: its state and
// kubeconfig can be read, and its records go to no other. It has no unit, and so no release. It gets a name of
// its own, since a live cluster with the same name would hide it.
func (c *carryOver) addForgotten(cluster builtCluster, machines provision.Machines) error {
	formerName, live := cluster.Name, cluster.Archived.IsZero()
	if live {
		cluster.Name, cluster.Archived.Time = clusterdb.ForgottenName(cluster.Name, cluster.ID), c.backup.Now
		c.forgotten = append(c.forgotten, v1.ClusterName{Workspace: cluster.Workspace, Name: cluster.Name})
	}
	err := c.backup.Exec(`INSERT OR IGNORE INTO clusters (id, workspace, name, archived_at) VALUES (?, ?, ?, ?)`,
		cluster.ID, cluster.Workspace, cluster.Name, cluster.Archived)
	if err != nil {
		return err
	}
	err = c.backup.Exec(`INSERT INTO machines (cluster_id, sealed_state, checked_at) VALUES (?, ?, ?)`,
		cluster.ID, c.backup.Seal("machines "+cluster.ID, machines), db.At(c.backup.Now))
	if err != nil {
		return err
	}
	const records = `SELECT * FROM claims WHERE workspace = ? AND unit || '/' LIKE ? AND kind = ? AND held AND exclusive AND forgotten = ?`
	args := []any{cluster.Workspace, formerName + "/%", inventory.RecordClaim, !live}
	return c.replaced.Each(records, args, func(row db.Row) error {
		_, addon := v1.SplitUnit(row.Text("unit"))
		row.Set("unit", v1.UnitName(cluster.Name, addon))
		row.Set("forgotten", true)
		row.Set("reserved", false)
		return c.backup.Exec(`INSERT OR IGNORE `+row.Into("claims"), row.Values...)
	})
}

// keepDestroyEnded does not let a destroy start again that was under way in the backup, and has been cancelled
// or has failed since. It would run at once, even on a held cluster.
func (c *carryOver) keepDestroyEnded(cluster builtCluster) error {
	if cluster.Infrastructure == v1.InfrastructureDeleting && cluster.Archived.IsZero() {
		return nil
	}
	open, err := taskdb.Open(c.backup, cluster.ID)
	open = slices.DeleteFunc(open, func(task *taskdb.Task) bool { return task.Kind != v1.TaskDelete })
	if err != nil || len(open) == 0 {
		return err
	}
	task := open[0]
	ended, err := c.replaced.Exists(`SELECT 1 FROM tasks WHERE cluster_id = ? AND number = ? AND kind = ? AND ended_at IS NOT NULL`,
		cluster.ID, task.Number, v1.TaskDelete)
	if err != nil || !ended {
		return err
	}
	task.State, task.EndedAt, task.Message = v1.TaskCancelled, c.backup.Now.UTC(), "it had ended before the backup was restored"
	if err := taskdb.Save(c.backup, cluster.ID, task, nil); err != nil {
		return err
	}
	infrastructure := v1.InfrastructureDeletionFailed
	if cluster.Infrastructure.Settled() {
		infrastructure = cluster.Infrastructure
	}
	return c.backup.Exec(`UPDATE clusters SET infrastructure = ? WHERE id = ?`, infrastructure, cluster.ID)
}
