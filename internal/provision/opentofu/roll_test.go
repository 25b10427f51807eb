package opentofu_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// workers is a module of one control plane and a machine for each of some keys. It takes more of the machine's
// settings, more resources, and a worker's address.
func workers(machine, more, address string) string {
	return fmt.Sprintf(`
variable "names" { type = set(string) }
variable "image" { type = string }

resource "terraform_data" "control" {}

resource "terraform_data" "worker" {
  for_each = var.names
  %s
  provisioner "local-exec" { command = "echo make ${each.key} >> $EVENTS" }
  provisioner "local-exec" {
    when    = destroy
    command = "echo destroy ${each.key} >> $EVENTS"
  }
}

%s

output "hosts" {
  value = concat(
    [{ id = terraform_data.control.id, host = "control", role = "control-plane" }],
    [for name, worker in terraform_data.worker : { id = worker.id, host = %s, role = "worker" }],
  )
}`, machine, more, address)
}

const (
	byImage = "triggers_replace = var.image"
	inTurn  = "drain a, destroy a, make a, join a, drain b, destroy b, make b, join b"
)

func (f *fixture) expectEvents(got, want string) {
	f.Helper()
	if got != want {
		f.Fatalf("got  %s\nwant %s", got, want)
	}
}

var randomPart = regexp.MustCompile(`-[0-9a-f]{8}\b`)

func TestWorkersAreReplacedOneAtATime(t *testing.T) {
	for name, c := range map[string]struct{ module, want string }{
		"at the same address": {workers(byImage, "", "name"), inTurn},
		"at a new address":    {workers(byImage, "", `"${name}-${substr(worker.id, 0, 8)}"`), inTurn},
		"by a trigger that they share": {
			workers("lifecycle { replace_triggered_by = [terraform_data.image] }", `resource "terraform_data" "image" { input = var.image }`, "name"), inTurn,
		},
		"with a disk of their own, and a record for all": {
			workers("triggers_replace = terraform_data.disk[each.key].id", `
resource "terraform_data" "disk" {
  for_each         = var.names
  triggers_replace = var.image
}
resource "terraform_data" "record" { input = [for worker in terraform_data.worker : worker.id] }`, "name"), inTurn,
		},
		"that are made before they are destroyed": {
			workers(byImage+"\nlifecycle { create_before_destroy = true }", "", `"${name}-${substr(worker.id, 0, 8)}"`),
			"drain a, make a, join a, drain b, make b, join b", // tofu runs no provisioner for a deposed object.
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.module)
			f.apply("{names: [a, b], image: old}")
			f.expectEvents(randomPart.ReplaceAllString(f.apply("{names: [a, b], image: new}"), ""), c.want)
			if task, err := f.run(v1.TaskCheck, "{names: [a, b], image: new}", nil); err != nil || task.Findings != nil {
				t.Errorf("a check finds %v (%v)", task.Findings, err)
			}
		})
	}
}

func TestNewWorkersJoinBeforeTheOldAreDrained(t *testing.T) {
	f := newFixture(t, workers(byImage, "", "name"))
	f.apply("{names: [a], image: old}")
	f.expectEvents(f.apply("{names: [b], image: old}"), "make b, join b, drain a, destroy a")
}

func TestTheOnlyWorkerIsReplacedOnlyBesideAnother(t *testing.T) {
	f := newFixture(t, workers(byImage, "", "name"))
	f.apply("{names: [a], image: old}")
	_, err := f.forecast("{names: [a], image: new}")
	f.refused(err, "pods would have nowhere to run", "add a second worker")
	f.expectEvents(f.apply("{names: [a, b], image: new}"), "make b, join b, drain a, destroy a, make a, join a")
}

func TestAWorkerThatDoesNotJoinStopsTheReplacement(t *testing.T) {
	const next = "{names: [a, b, c], image: new}"
	f := newFixture(t, workers(byImage, "", "name"))
	f.apply("{names: [a, b, c], image: old}")
	forecast := must(f.forecast(next))
	if steps := strings.Join(forecast.Steps, "\n"); !strings.Contains(steps, "one at a time") {
		t.Errorf("the plan's steps are:\n%s", steps)
	}
	f.failJoin = "a"
	for _, want := range []string{"drain a, destroy a, make a", ""} {
		_, err := f.run(v1.TaskChange, next, forecast.Saved)
		f.refused(err, "a does not join")
		f.expectEvents(f.takeEvents(), want)
	}
	f.failJoin = ""
	must(f.run(v1.TaskChange, next, forecast.Saved))
	f.expectEvents(f.takeEvents(), "join a, drain b, destroy b, make b, join b, drain c, destroy c, make c, join c")
}

func TestNoWorkerIsDrainedWhileANewOneIsNotReady(t *testing.T) {
	for name, c := range map[string]struct{ next, unready, first, rest string }{
		"beside the old": {"{names: [a, c], image: old}", "c", "make c, join c", "drain b, destroy b"},
		"in place":       {"{names: [a, b], image: new}", "a", "drain a, destroy a, make a, join a", "drain b, destroy b, make b, join b"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, workers(byImage, "", "name"))
			f.apply("{names: [a, b], image: old}")
			approved := must(f.forecast(c.next)).Saved
			f.unready = c.unready
			for i, want := range []string{c.first, "", ""} {
				if i == 2 { // After a retry, a new plan.
					approved = must(f.forecast(c.next)).Saved
				}
				_, err := f.run(v1.TaskChange, c.next, approved)
				f.refused(err, "not ready after 1s: host "+c.unready)
				f.expectEvents(f.takeEvents(), want)
			}
			f.unready = ""
			f.expectEvents(f.apply(c.next), c.rest)
		})
	}
}

func TestTheSuccessorOfASkippedWorkerJoins(t *testing.T) {
	f := newFixture(t, workers(byImage, "", "name"))
	f.apply("{names: [a, b], image: old}")
	f.skipped = []string{"a"}
	f.expectEvents(f.apply("{names: [a, b], image: new}"), inTurn)
}

func TestAnUpgradeWaitsUntilTheNewWorkersHaveJoined(t *testing.T) {
	f := newFixture(t, workers(byImage, "", "name"))
	f.apply("{names: [a, b], image: old}")
	f.version = "1.34.3"
	f.expectEvents(f.apply("{names: [a, b], image: new}"), inTurn+", upgrade")
}

func TestAFirewallKeepsTheOldWorkersUntilTheyAreDrained(t *testing.T) {
	f := newFixture(t, workers(byImage, `
resource "terraform_data" "firewall" { input = [for name in var.names : "${name}/32"] }`, "name"))
	f.apply("{names: [a], image: old}")
	f.unready = "b"
	_, err := f.run(v1.TaskChange, "{names: [b], image: old}", must(f.forecast("{names: [b], image: old}")).Saved)
	if f.refused(err, "not ready"); !strings.Contains(f.machines.State, "a/32") {
		t.Error("the old worker is shut out")
	}
}

func TestAStageLeavesAloneWhatOtherWorkersNeed(t *testing.T) {
	f := newFixture(t, workers(byImage+"\ninput = terraform_data.interface[each.key].id", `
resource "terraform_data" "interface" { for_each = var.names }`, "name"))
	f.apply("{names: [a, b, c], image: old}")
	got := f.apply("{names: [a, b], image: new}")
	if !strings.HasPrefix(got, "drain a, destroy a, make a, join a, drain b") || !strings.Contains(got, "destroy c") {
		t.Errorf("got %s", got)
	}
}

func TestWorkersAreReplacedByAModuleThatMovesAResource(t *testing.T) {
	f := newFixture(t, workers(byImage, `resource "terraform_data" "net" {}`, "name"))
	f.apply("{names: [a, b], image: old}")
	f.module = workers(byImage, `
resource "terraform_data" "network" {}
moved {
  from = terraform_data.net
  to   = terraform_data.network
}`, "name")
	f.expectEvents(f.apply("{names: [a, b], image: new}"), inTurn)
}

func TestAPoolThatIsCountedTakesAnothersPlace(t *testing.T) {
	f := newFixture(t, `
variable "blue" { type = number }
resource "terraform_data" "control" {}
resource "terraform_data" "blue" { count = var.blue }
resource "terraform_data" "green" { count = 1 - var.blue }
output "hosts" {
  value = concat(
    [{ id = terraform_data.control.id, host = "control", role = "control-plane" }],
    [for i, machine in terraform_data.blue : { id = machine.id, host = "blue-${i}", role = "worker" }],
    [for i, machine in terraform_data.green : { id = machine.id, host = "green-${i}", role = "worker" }],
  )
}`)
	f.apply("{blue: 1}")
	f.expectEvents(f.apply("{blue: 0}"), "join green-0, drain blue-0")
}
