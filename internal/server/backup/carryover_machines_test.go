package backup

import (
	"fmt"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/tasks/taskdb"
)

func tofuState(lineage string, serial int) string {
	return fmt.Sprintf(`{"lineage": %q, "serial": %d}`, lineage, serial)
}

// build stores a cluster that has a state, and an approved plan.
func build(id, state string) func(*db.Tx) error {
	return func(tx *db.Tx) error {
		if err := createCluster(id)(tx); err != nil {
			return err
		}
		must(tx.Changed(`INSERT INTO machines (cluster_id, checked_at, sealed_status) VALUES (?, 0, ?) ON CONFLICT DO NOTHING`,
			id, tx.Seal("machine status "+id, clusterdb.MachineStatus{Saved: "approved for " + id})))
		return taskdb.SaveMachines(tx, id, provision.Machines{Made: true, State: state, Kubeconfig: state})
	}
}

func (f fixture) expectState(name, want string) {
	f.Helper()
	f.Do(func(tx *db.Tx) error {
		if got := must(taskdb.Machines(tx, must(clusterdb.RequireID(tx, name)))); got.State != want || got.Kubeconfig != want {
			f.Errorf("cluster %s has %+v, want %s", name, got, want)
		}
		return verifySealed(tx)
	})
}

func (f fixture) expectMayLackResources(id string, want bool) {
	f.Helper()
	f.Do(func(tx *db.Tx) error {
		if got := must(taskdb.Machines(tx, id)).Restored != ""; got != want {
			f.Errorf("cluster %s is marked as restored: %t", id, got)
		}
		return nil
	})
}

func TestAStateThatOnlyABackupHasMayLackResources(t *testing.T) {
	onBoth(t, func(f fixture) {
		empty := f.backup()
		f.Do(build("a", tofuState("a", 1)), func(tx *db.Tx) error { return logged(tx, "create", "a") })
		file := f.backup()
		f.OK(f.restore(empty))
		f.Do(func(tx *db.Tx) error { return tx.Exec(`DELETE FROM audit`) }) // As if it were another database.
		f.OK(f.restore(file))
		f.expectMayLackResources("a", true)
	})
}

func TestARestoreKeepsTheNewerStateOfTheSameLineage(t *testing.T) {
	onBoth(t, func(f fixture) {
		backedUp, newer := tofuState("a", 9), tofuState("a", 10)
		f.Do(build("newer", backedUp), build("first", ""), build("older", backedUp), build("foreign", backedUp), build("damaged", backedUp))
		file := f.backup()
		f.Do(build("newer", newer), build("first", newer), build("older", tofuState("a", 8)), build("foreign", tofuState("b", 10)))
		f.Do(func(tx *db.Tx) error {
			return tx.Exec(`UPDATE machines SET sealed_state = ? WHERE cluster_id = 'damaged'`, []byte("damage"))
		})
		f.OK(f.restore(file))
		for name, want := range map[string]string{"newer": newer, "first": newer, "older": backedUp, "foreign": backedUp, "damaged": backedUp} {
			f.expectState(name, want)
			f.expectMayLackResources(name, name == "damaged")
		}
		f.Do(func(tx *db.Tx) error {
			for _, status := range must(clusterdb.MachineStatuses(tx)) {
				if status.Saved == "approved for newer" {
					f.Error("the approval of the older state still holds")
				}
			}
			return nil
		})
	})
}

func TestARestoreKeepsTheStateAndRecordsOfAClusterThatTheBackupLacks(t *testing.T) {
	onBoth(t, func(f fixture) {
		monday, state := f.backup(), tofuState("a", 1)
		f.Do(build("new", state), reserve("new"),
			func(tx *db.Tx) error { return claims.Hold(tx, "new") },
			createAgentToken("new"))
		tuesday := f.backup()
		if got := must(Restore(f.Context(), monday, f.Location, f.Box, true)); fmt.Sprint(got) != "{0 [{default new-forgotten-new}]}" {
			f.Errorf("got %v", got)
		}
		f.OK(f.restore(monday))
		f.expectState("new-forgotten-new", state)
		f.Do(func(tx *db.Tx) error {
			if got := fmt.Sprint(must(clusterdb.ForgottenByRestore(tx, "new")), must(clusterdb.ForgottenByRestore(tx, "ne"))); got != "[new-forgotten-new] []" {
				f.Errorf("got %s", got)
			}
			return nil
		})
		if f.Try("default", reserve("other")) == nil {
			f.Error("its record is given out twice")
		}
		f.OK(f.restore(tuesday))
		if f.Count("clusters WHERE archived_at IS NULL") != 1 || f.Count("tokens WHERE revoked_at IS NULL") != 1 {
			f.Error("a later backup does not bring the cluster back with its agent's token")
		}
	})
}

func TestARestoreDoesNotResumeADestroyThatWasCancelled(t *testing.T) {
	onBoth(t, func(f fixture) {
		task := &taskdb.Task{Kind: v1.TaskDelete, State: v1.TaskRunning}
		f.Do(build("kept", tofuState("a", 1)), func(tx *db.Tx) error { return taskdb.Add(tx, "kept", task) })
		file := f.backup()
		f.Do(func(tx *db.Tx) error {
			task.State, task.EndedAt = v1.TaskCancelled, tx.Now
			return taskdb.Save(tx, "kept", task, nil)
		})
		f.OK(f.restore(file))
		if f.Count("tasks WHERE ended_at IS NULL") != 0 {
			f.Error("the destroy runs again")
		}
	})
}
