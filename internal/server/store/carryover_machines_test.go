package store

import (
	"fmt"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
)

func tofuState(lineage string, serial int) string {
	return fmt.Sprintf(`{"lineage": %q, "serial": %d}`, lineage, serial)
}

// build stores a cluster that has a state, and an approved plan.
func build(id, state string) func(*Tx) error {
	return func(tx *Tx) error {
		must(tx.changed(`INSERT INTO clusters (id, name, number, indexed) VALUES (?, ?, 1, TRUE) ON CONFLICT DO NOTHING`, id, id))
		must(tx.changed(`INSERT INTO machines (cluster_id, checked_at, sealed_status) VALUES (?, 0, ?) ON CONFLICT DO NOTHING`,
			id, tx.seal("machine status "+id, MachineStatus{Saved: "approved for " + id})))
		return tx.SaveMachines(id, provision.Machines{Made: true, State: state, Kubeconfig: state})
	}
}

func (f fixture) expectState(name, want string) {
	f.Helper()
	f.do(func(tx *Tx) error {
		if got := must(tx.Machines(must(tx.LastNamed(name)))); got.State != want || got.Kubeconfig != want {
			f.Errorf("cluster %s has %+v, want %s", name, got, want)
		}
		return tx.verifySealed()
	})
}

func (f fixture) expectMayLackResources(id string, want bool) {
	f.Helper()
	f.do(func(tx *Tx) error {
		if got := must(tx.Machines(id)).Restored != ""; got != want {
			f.Errorf("cluster %s is marked as restored: %t", id, got)
		}
		return nil
	})
}

func TestAStateThatOnlyABackupHasMayLackResources(t *testing.T) {
	onBoth(t, func(f fixture) {
		empty := f.backup()
		f.do(build("a", tofuState("a", 1)), func(tx *Tx) error { return tx.Audit(v1.AuditEntry{Action: "create"}) })
		file := f.backup()
		f.ok(f.restore(empty))
		f.do(func(tx *Tx) error { return tx.exec(`DELETE FROM audit`) }) // As if it were another database.
		f.ok(f.restore(file))
		f.expectMayLackResources("a", true)
	})
}

func TestARestoreKeepsTheNewerStateOfTheSameLineage(t *testing.T) {
	onBoth(t, func(f fixture) {
		backedUp, newer := tofuState("a", 9), tofuState("a", 10)
		f.do(build("newer", backedUp), build("first", ""), build("older", backedUp), build("foreign", backedUp), build("damaged", backedUp))
		file := f.backup()
		f.do(build("newer", newer), build("first", newer), build("older", tofuState("a", 8)), build("foreign", tofuState("b", 10)))
		f.do(func(tx *Tx) error {
			return tx.exec(`UPDATE machines SET sealed_state = ? WHERE cluster_id = 'damaged'`, []byte("damage"))
		})
		f.ok(f.restore(file))
		for name, want := range map[string]string{"newer": newer, "first": newer, "older": backedUp, "foreign": backedUp, "damaged": backedUp} {
			f.expectState(name, want)
			f.expectMayLackResources(name, name == "damaged")
		}
		f.do(func(tx *Tx) error {
			for _, approved := range must(tx.savedForecasts()) {
				if approved == "approved for newer" {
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
		f.do(build("new", state), reserve("new"),
			func(tx *Tx) error { return tx.HoldReservations("new") },
			func(tx *Tx) error { return tx.SaveToken("agent", Token{Name: "agent", Cluster: "new"}) })
		tuesday := f.backup()
		if got := must(Restore(f.Context(), monday, f.location, f.box, true)); fmt.Sprint(got) != "{0 [{default new-forgotten-new}]}" {
			f.Errorf("got %v", got)
		}
		f.ok(f.restore(monday))
		f.expectState("new-forgotten-new", state)
		f.do(func(tx *Tx) error {
			if got := fmt.Sprint(must(tx.ForgottenByRestore("new")), must(tx.ForgottenByRestore("ne"))); got != "[new-forgotten-new] []" {
				f.Errorf("got %s", got)
			}
			return nil
		})
		if f.write("default", reserve("other")) == nil {
			f.Error("its record is given out twice")
		}
		f.ok(f.restore(tuesday))
		if f.count("clusters WHERE archived_at IS NULL") != 1 || f.count("tokens WHERE revoked_at IS NULL") != 1 {
			f.Error("a later backup does not bring the cluster back with its agent's token")
		}
	})
}

func TestARestoreDoesNotResumeADestroyThatWasCancelled(t *testing.T) {
	onBoth(t, func(f fixture) {
		task := &v1.Task{Kind: v1.TaskDelete, State: v1.TaskRunning}
		f.do(build("kept", tofuState("a", 1)), func(tx *Tx) error { return tx.AddTask("kept", task) })
		file := f.backup()
		f.do(func(tx *Tx) error {
			task.State, task.EndedAt = v1.TaskCancelled, tx.Now
			return tx.SaveTask("kept", task, nil)
		})
		f.ok(f.restore(file))
		if f.count("tasks WHERE ended_at IS NULL") != 0 {
			f.Error("the destroy runs again")
		}
	})
}
