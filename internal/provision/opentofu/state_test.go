package opentofu_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const oneHost = `
output "hosts" { value = [{ id = "only", host = "control" }] }
`

const disks = oneHost + `
variable "folder" { type = string }
variable "disks" { type = set(string) }
resource "local_file" "disk" {
  for_each = var.disks
  filename = "${var.folder}/${each.key}"
  content  = "data"
}`

func TestOnlyTheSecretsOfAVariableAreSensitive(t *testing.T) {
	f := newFixture(t, oneHost+`
variable "users" { type = map(object({ password = string, groups = list(string), shell = optional(string) })) }
resource "terraform_data" "user" {
  for_each = var.users
  input    = each.value
}`)
	const users = `users: {"${a}": {password: {{ .password }}, groups: [wheel], shell: null}, b: {password: public, groups: []}}`
	forecast := must(f.forecast(users))
	if shown := string(must(json.Marshal(forecast.Changes))); len(forecast.Changes) != 2 || strings.Contains(shown, "sesame") {
		t.Errorf("got %s", shown)
	}
	f.apply(users)
	first := gjson.Get(f.machines.State, "resources.0.instances.0")
	if first.Get("index_key").Str != "${a}" || first.Get("attributes.input.value.password").Str != "open sesame" {
		t.Errorf("got %s", first)
	}
	if marked := first.Get("sensitive_attributes").Raw; !strings.Contains(marked, "password") || strings.Contains(marked, "groups") {
		t.Errorf("these are sensitive: %s", marked)
	}
}

func TestADestroyStopsAtWhatItDoesNotFind(t *testing.T) {
	f, folder := newFixture(t, disks), t.TempDir()
	values := fmt.Sprintf(`{folder: %q, disks: [a, "b \" c"]}`, folder)
	f.apply(values)
	must(0, os.Remove(filepath.Join(folder, "a"))) // To another account it looks the same.
	stopped, err := f.run(v1.TaskDelete, values, nil)
	f.refused(err, `local_file disk["a"]: it is not found`)
	if left := must(os.ReadDir(folder)); len(left) != 1 || len(stopped.Changes) != 1 || f.takeEvents() != "" {
		t.Fatalf("it has left %v, and asks for %v", left, stopped.Changes)
	}
	must(f.run(v1.TaskDelete, values, stopped.Saved))
	if left := must(os.ReadDir(folder)); len(left) != 0 {
		t.Errorf("it has left %v", left)
	}
}

func TestAfterARestoreNothingIsMadeWithoutApproval(t *testing.T) {
	f, folder := newFixture(t, disks), t.TempDir()
	values := func(disks string) string { return fmt.Sprintf("{folder: %q, disks: [%s]}", folder, disks) }
	f.apply(values("a"))
	before := must(f.forecast(values("a, b")))
	f.machines.Restored = "a restore"
	_, err := f.run(v1.TaskChange, values("a, b"), before.Saved)
	f.refused(err, `create local_file disk["b"], perhaps a second time`)
	f.apply(values("a, b"))
	if next := must(f.forecast(values("a, b, c"))); len(next.Changes) != 1 || next.Changes[0].Destructive {
		t.Errorf("it still asks: %+v", next.Changes)
	}
}

func TestAPushedStateMustContinueTheStoredOne(t *testing.T) {
	f, folder := newFixture(t, disks), t.TempDir()
	values := fmt.Sprintf("{folder: %q, disks: [a]}", folder)
	f.apply(values)
	stored := f.machines.State
	serial := gjson.Get(stored, "serial")
	newer := stored[:serial.Index] + "99" + stored[serial.Index+len(serial.Raw):]
	for want, text := range map[string]string{
		"only a newer state":        stored,
		"the state of something":    strings.Replace(newer, gjson.Get(stored, "lineage").Str, "another", 1),
		"not a whole JSON document": newer[:len(newer)/2],
		"serial has the wrong type": `{"version": 4, "serial": "99"}`,
		"not an unencrypted state":  `{"serial": 99, "encrypted_data": "AAAA"}`,
		"module has not used":       strings.ReplaceAll(newer, "hashicorp/local", "stranger/local"),
		"another object for":        strings.ReplaceAll(newer, gjson.Get(stored, "resources.0.instances.0.attributes.id").Str, "other"),
	} {
		_, err := f.driver.PushState(&f.machines, text)
		if f.refused(err, want); f.machines.State != stored {
			t.Fatalf("a state that is refused with %q is stored", want)
		}
	}

	without := fmt.Sprintf(`{"version": 4, "terraform_version": "1.10.0", "serial": 99, "lineage": %s, "resources": []}`, gjson.Get(stored, "lineage").Raw)
	if pushed := must(f.driver.PushState(&f.machines, without)); pushed.Serial != 99 || pushed.FormerSerial != serial.Uint() {
		t.Errorf("got %+v", pushed)
	}
	_, err := f.run(v1.TaskChange, values, nil)
	f.refused(err, "perhaps a second time")
}

func TestAKilledTofuMakesNothingTwiceUnasked(t *testing.T) {
	f := newFixture(t, oneHost+`
resource "terraform_data" "machine" {
  provisioner "local-exec" { command = "echo make >> $EVENTS" }
}
resource "terraform_data" "crash" {
  depends_on = [terraform_data.machine]
  provisioner "local-exec" { command = "[ -e $EVENTS.crashed ] || { touch $EVENTS.crashed; echo $$ > $EVENTS.child; kill -KILL $PPID; sleep 600; }" }
}`)
	approved := must(f.forecast("{}")).Saved
	stopped, err := f.run(v1.TaskInstall, "{}", approved)
	f.refused(err, "tofu was killed", "create terraform_data crash, perhaps a second time")
	stat := "/proc/" + strings.TrimSpace(string(must(os.ReadFile(f.events+".child")))) + "/stat"
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if text, err := os.ReadFile(stat); err != nil || strings.Contains(string(text), ") Z ") {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("what tofu has started outlives it")
		}
	}
	_, err = f.run(v1.TaskInstall, "{}", approved)
	f.refused(err, "perhaps a second time")
	_, err = f.run(v1.TaskDelete, "{}", approved)
	f.refused(err, "it stays in the cloud unmanaged")
	if got := f.takeEvents(); got != "make" || !strings.Contains(stopped.Changes[0].Note, "it may be made twice") {
		t.Fatalf("it has done %s, and asks for %v", got, stopped.Changes)
	}
	must(f.run(v1.TaskInstall, "{}", stopped.Saved))
	if got := f.takeEvents(); got != "make" {
		t.Errorf("with approval it has done %q", got)
	}
}

func TestAStateWithWholeVariablesMarkedKeepsThemUnlessAPlanNeedsOtherwise(t *testing.T) {
	const module = oneHost + `
variable "db" { type = map(string) }
variable "users" { type = map(string) }
resource "terraform_data" "db" { input = var.db.user }
resource "terraform_data" "user" { for_each = %s }`
	const values = "{db: {user: app, password: {{ .password }} }, users: {a: {{ .password }} }}"
	f := newFixture(t, fmt.Sprintf(module, "{}"))
	// With a state and no note of what is split, the driver marks variables as the first release did.
	f.machines.State = `{"version": 4, "terraform_version": "1.10.0", "serial": 1, "lineage": "old", "resources": []}`
	f.apply(values)
	if !strings.Contains(gjson.Get(f.machines.State, "resources.0.instances.0.sensitive_attributes").Raw, "input") {
		t.Fatalf("the user's name is not marked in %s", f.machines.State)
	}
	f.module = fmt.Sprintf(module, "var.users")
	if changes := must(f.forecast(values)).Changes; fmt.Sprint(changes) != `[terraform_data user["a"]]` {
		t.Errorf("got %v", changes)
	}
	f.apply(values)
	if task := must(f.run(v1.TaskCheck, values, nil)); task.Findings != nil {
		t.Errorf("a check finds %v", task.Findings)
	}
}
