package store

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/provision"
)

// A restore takes no machine back, so it must not forget what the replaced database knows of them.

// builtCluster is a cluster of the replaced database that has had a task.
type builtCluster struct {
	ID, Workspace, Name string
	Infrastructure      v1.InfrastructureState
	Archived            moment
}

func (c *carryOver) keepMachines() error {
	var clusters []builtCluster
	err := c.replaced.list(&clusters, `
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
	if err := c.backup.list(&ids, `SELECT c.id FROM machines m JOIN clusters c ON c.id = m.cluster_id WHERE c.archived_at IS NULL`); err != nil {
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
	machines, err := c.backup.Machines(clusterID)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	machines.Restored = rand.Text()
	return c.backup.SaveMachines(clusterID, machines)
}

// keepState keeps OpenTofu's newer state, with all that the drivers have stored beside it.
func (c *carryOver) keepState(cluster builtCluster) error {
	var sealed []byte
	if err := c.replaced.get(&sealed, `SELECT sealed_state FROM machines WHERE cluster_id = ?`, cluster.ID); err != nil {
		return err
	}
	var newer provision.Machines
	// Damage may be the reason for the restore.
	if readable := c.replaced.unseal("machines "+cluster.ID, sealed, &newer) == nil; !readable {
		return c.markRestored(cluster.ID)
	}
	older, err := c.backup.Machines(cluster.ID)
	switch {
	case errors.Is(err, ErrNotFound) && newer.Standing():
		return c.addForgotten(cluster, newer)
	case errors.Is(err, ErrNotFound):
		return nil
	case err != nil || !continuesState(newer.State, older.State):
		return err
	}
	if err := c.backup.SaveMachines(cluster.ID, newer); err != nil {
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
	var sealed []byte
	if err := c.backup.get(&sealed, `SELECT sealed_status FROM machines WHERE cluster_id = ?`, clusterID); err != nil {
		return err
	}
	var status MachineStatus
	place := "machine status " + clusterID
	if err := c.backup.unseal(place, sealed, &status); err != nil {
		return err
	}
	status.Saved = ""
	return c.backup.exec(`UPDATE machines SET sealed_status = ? WHERE cluster_id = ?`, c.backup.seal(place, status), clusterID)
}

// addForgotten keeps a cluster that the backup lacks as if it had been deleted with --forget: its state and
// kubeconfig can be read, and its records go to no other. It has no release, so its number is 0. It gets a name of
// its own, since a live cluster with the same name would hide it.
func (c *carryOver) addForgotten(cluster builtCluster, machines provision.Machines) error {
	formerName, live := cluster.Name, cluster.Archived.IsZero()
	if live {
		cluster.Name, cluster.Archived.Time = forgottenName(cluster.Name, cluster.ID), c.backup.Now
		c.forgotten = append(c.forgotten, v1.ClusterName{Workspace: cluster.Workspace, Name: cluster.Name})
	}
	err := c.backup.exec(`INSERT OR IGNORE INTO clusters (id, workspace, name, number, indexed, archived_at) VALUES (?, ?, ?, 0, TRUE, ?)`,
		cluster.ID, cluster.Workspace, cluster.Name, cluster.Archived)
	if err != nil {
		return err
	}
	err = c.backup.exec(`INSERT INTO machines (cluster_id, sealed_state, checked_at) VALUES (?, ?, ?)`,
		cluster.ID, c.backup.seal("machines "+cluster.ID, machines), c.backup.now())
	if err != nil {
		return err
	}
	const records = `SELECT * FROM claims WHERE workspace = ? AND cluster = ? AND kind = ? AND held AND exclusive AND forgotten = ?`
	args := []any{cluster.Workspace, formerName, inventory.RecordClaim, !live}
	return c.replaced.each(records, args, func(columns []string, values []any) error {
		row := namedRow{columns, values}
		row.set("cluster", cluster.Name)
		row.set("forgotten", true)
		row.set("reserved", false)
		return c.backup.exec(`INSERT OR IGNORE `+row.into("claims"), values...)
	})
}

func forgottenName(name, id string) string { return fmt.Sprintf("%s-forgotten-%.8s", name, id) }

// ForgottenByRestore returns the names under which restores have kept the machines of clusters that had a name.
func (t *Tx) ForgottenByRestore(name string) (names []string, err error) {
	var clusters []builtCluster
	err = t.list(&clusters, `SELECT id, name FROM clusters WHERE workspace = @workspace AND number = 0 AND archived_at IS NOT NULL ORDER BY name`)
	for _, cluster := range clusters {
		if cluster.Name == forgottenName(name, cluster.ID) {
			names = append(names, cluster.Name)
		}
	}
	return names, err
}

// keepDestroyEnded does not let a destroy start again that was under way in the backup, and has been cancelled
// or has failed since. It would run at once, even on a held cluster.
func (c *carryOver) keepDestroyEnded(cluster builtCluster) error {
	if cluster.Infrastructure == v1.InfrastructureDeleting && cluster.Archived.IsZero() {
		return nil
	}
	open, err := c.backup.tasks(cluster.ID, `ended_at IS NULL AND kind = ?`, v1.TaskDelete)
	if err != nil || len(open) == 0 {
		return err
	}
	task := open[0]
	var ended bool
	err = c.replaced.get(&ended, `SELECT EXISTS (SELECT 1 FROM tasks WHERE cluster_id = ? AND number = ? AND kind = ? AND ended_at IS NOT NULL)`,
		cluster.ID, task.Number, v1.TaskDelete)
	if err != nil || !ended {
		return err
	}
	task.State, task.EndedAt, task.Message = v1.TaskCancelled, c.backup.Now.UTC(), "it had ended before the backup was restored"
	if err := c.backup.SaveTask(cluster.ID, task, nil); err != nil {
		return err
	}
	infrastructure := v1.InfrastructureDeletionFailed
	if cluster.Infrastructure.Settled() {
		infrastructure = cluster.Infrastructure
	}
	return c.backup.exec(`UPDATE clusters SET infrastructure = ? WHERE id = ?`, infrastructure, cluster.ID)
}
