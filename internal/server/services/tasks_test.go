package services_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db/dbtest"
	"github.com/slipway-fleet/slipway/internal/server/tasks"
)

// script is a fake driver. The real one needs hosts, and is tested in test/hosts.
type script func(context.Context, *provision.Task) error

func (s script) Run(ctx context.Context, task *provision.Task) error { return s(ctx, task) }

func builds(ctx context.Context, task *provision.Task) error {
	task.Machines.Built, task.Machines.Kubeconfig = must(blueprint.Parse(task.Revision.Blueprint)), "config"
	return task.Save(ctx, task.Machines)
}

func breaks(context.Context, *provision.Task) error { return errors.New("the host is on fire") }

func finds(findings ...string) script {
	return func(_ context.Context, task *provision.Task) error {
		task.Findings = findings
		return nil
	}
}

var driven = template(1, "{key: v, type: string, default: x}, {key: h, catalog: machines, minItems: 1, maxItems: 3}, {key: k, type: string, default: '1.33'}",
	fmt.Sprintf("infrastructure: {driver: kubeadm, sections: [{name: s, body: %q}]},", `
{apiVersion: dhctl.deckhouse.io/v1, kind: SSHConfig, sshUser: u, sudoPassword: hunter2}
---
{apiVersion: deckhouse.io/v1, kind: ClusterConfiguration, kubernetesVersion: {{ .k }} }
{{ range $i, $h := .h }}
---
{apiVersion: dhctl.deckhouse.io/v1, kind: SSHHost, host: {{ .ip }} {{ if $i }}, role: worker{{ end }} }
{{ end }}`), "{{ .v }}")

// withMachines returns a fleet whose clusters have been built, and are healthy.
func withMachines(t *testing.T, docs ...string) *server {
	s := newServer(t)
	s.config.Drivers = map[string]provision.Driver{v1.DriverKubeadm: nil}
	s.restart()
	for _, name := range s.apply(append(docs, driven, catalog("h1", "h2", "h3"))...).Created {
		s.work(builds)
		s.healthy(name)
	}
	return s
}

func (s *server) take(driver script) func(context.Context) error {
	s.config.Drivers[v1.DriverKubeadm] = driver
	return must(s.Tasks.Next(s.ctx))
}

// work runs the next task.
func (s *server) work(driver script) {
	s.t.Helper()
	run := s.take(driver)
	if run == nil {
		s.t.Fatal("there is no task")
	}
	s.ok(errors.Join(run(s.t.Context()), s.Sweep(s.ctx, 0)))
}

func (s *server) expectMachines(cluster string, want v1.InfrastructureState, idle bool) {
	s.t.Helper()
	all := must(s.Tasks.List(s.ctx, cluster))
	if got := s.status(cluster); got.Infrastructure != want || all[len(all)-1].State.Ended() != idle {
		s.t.Fatalf("got %s (%s) with %+v, want %s", got.Infrastructure, got.Message, all[len(all)-1], want)
	}
}

func TestOnlyAChangeToMachinesStartsATask(t *testing.T) {
	s := withMachines(t, cluster("a", "h: [m1]"))
	s.apply(cluster("a", "h: [m1], v: other, k: Automatic"))
	s.expectMachines("a", v1.InfrastructureReady, true)
	if p := s.apply(cluster("a", "h: [m1, m2]")); !strings.Contains(fmt.Sprint(p.Steps), "join host h2 as a worker") {
		t.Errorf("got %v", p.Steps)
	}
	s.healthy("a")
	if s.expectMachines("a", v1.InfrastructureChanging, false); s.status("a").Ready() {
		t.Error("it is ready before its machines are")
	}
	s.refused(second(s.try(template(2, "", "", ""), onVersion(2, cluster("a", "")))), "cannot change its driver")
}

func TestAWaveWaitsForMachinesAndHaltsIfTheyFail(t *testing.T) {
	s := withMachines(t, policy(canaryFirst), member("dev", "h: [m1]"), member("prod", "h: [m2]"))
	id := must(s.try(member("dev", "h: [m1], k: '1.34'"), member("prod", "h: [m2], k: '1.34'"))).ID
	s.broken("dev") // As while its nodes are drained.
	s.healthy("dev")
	s.pass(time.Hour)
	s.stands(id, v1.RolloutStateProgressing, "having its machines changed", "Released Pending")
	s.work(breaks)
	s.pass(time.Minute)
	s.stands(id, v1.RolloutStateHalted, "the host is on fire", "Failed Pending")
	must(s.Planner.Plan(s.ctx, v1.Change{Undo: id})) // Nothing has been upgraded, so there is a way back.
	must(s.Tasks.Retry(s.ctx, "dev", v1.TaskOptions{}))
	s.work(builds)
	s.refused(second(s.undo(id)), "cannot go down")
	must(s.Rollouts.Resume(s.ctx, id, v1.ResumeOptions{}))
	s.pass(time.Minute)
	s.stands(id, v1.RolloutStateProgressing, "prod", "Passed Released")
}

func TestAClusterThatFailedToBeCreatedTakesItsFixUnderAPolicy(t *testing.T) {
	s := withMachines(t, policy(canaryFirst))
	s.apply(member("prod", "h: [m1]"))
	s.work(breaks)
	s.expectMachines("prod", v1.InfrastructureCreationFailed, true)
	must(s.try(member("prod", "h: [m1], k: '1.31'")))
	s.expectMachines("prod", v1.InfrastructureCreating, false)
}

func TestAHostsRecordIsFreedOnlyOnceItIsReset(t *testing.T) {
	s, ctx := withMachines(t, cluster("a", "h: [m1]")), asAdmin(t)
	grown := s.apply(cluster("a", "h: [m1, m2]")).ID
	s.work(builds)
	if undo := must(s.undo(grown)); undo.State != v1.PlanWaiting {
		t.Fatalf("an undo removes a machine unasked: %+v", undo)
	} else {
		must(s.approve(undo.ID))
	}
	s.healthy("a")
	s.work(breaks)
	s.refused(second(s.try(cluster("b", "h: [m2]"))), "m2")
	must(s.Tasks.Retry(ctx, "a", v1.TaskOptions{}))
	s.work(builds)
	s.pass(time.Minute)
	s.propose(cluster("b", "h: [m2]"))

	s.forbidden(s.Clusters.Delete(s.by("operator", false, v1.RoleOperator).ctx, "a", false))
	s.ok(s.Clusters.Delete(ctx, "a", false))
	s.work(breaks)
	s.refused(second(s.try(cluster("b", "h: [m1]"))), "m1")
	must(s.Tasks.Retry(ctx, "a", v1.TaskOptions{SkipHosts: []string{"h1"}}))
	s.work(func(_ context.Context, task *provision.Task) error {
		return map[bool]error{false: errors.New("it is not skipped")}[task.Kind == v1.TaskDelete && len(task.SkipHosts) == 1]
	})
	s.apply(cluster("b", "h: [m1, m2]"))
}

func TestADeletionThatHasResetNothingCanBeCalledOff(t *testing.T) {
	s := withMachines(t, cluster("a", "h: [m1]"))
	s.ok(s.Clusters.Delete(s.ctx, "a", false))
	s.work(breaks)
	s.forbidden(second(s.Tasks.Retry(s.by("operator", false, v1.RoleOperator).ctx, "a", v1.TaskOptions{})))
	s.ok(s.Tasks.Cancel(s.ctx, "a"))
	s.work(builds)
	s.expectMachines("a", v1.InfrastructureReady, true)
}

func TestAPrunedClustersTaskHoldsUpNoOther(t *testing.T) {
	s := withMachines(t)
	must(s.run(from("git", cluster("a", "h: [m1]"))))
	request := from("git", cluster("b", "h: [m2]"))
	request.Prune = true
	must(s.approve(must(s.run(request)).ID))
	s.work(builds)
	s.expectMachines("b", v1.InfrastructureReady, true)
}

func TestATaskHasOneServerAtATimeAndOutlivesIt(t *testing.T) {
	s, ctx := withMachines(t, cluster("a", "h: [m1]")), asAdmin(t)
	s.apply(cluster("a", "h: [m1, m2]"))
	stalled := s.take(builds)
	s.apply(cluster("a", "h: [m1, m2, m3]"))
	if s.take(builds) != nil {
		t.Fatal("a cluster has two tasks at once")
	}
	s.now = s.now.Add(time.Hour)
	if s.take(builds) != nil {
		t.Fatal("a replica whose clock is ahead takes a lease that is held")
	}
	s.ok(s.DB.Write(ctx, auth.GlobalAdmin, dbtest.Exec(`UPDATE machines SET leased_until = leased_until - ?`, tasks.DefaultLease.Milliseconds()+1)))
	s.work(builds)
	s.refused(stalled(ctx), "taken over")
	s.expectMachines("a", v1.InfrastructureChanging, false)
	s.work(builds)
	s.expectMachines("a", v1.InfrastructureReady, true)
	if log := must(s.Tasks.Log(ctx, "a", 2, 0)); !strings.Contains(fmt.Sprint(log.Lines), "resumed") {
		t.Errorf("got %+v", log)
	}
}

func TestATaskIsCancelledWithItsLogKeptAndNoSecretInIt(t *testing.T) {
	s, ctx := withMachines(t, cluster("a", "h: [m1]")), asAdmin(t)
	s.apply(cluster("a", "h: [m1, m2]"))
	s.work(func(ctx context.Context, task *provision.Task) error {
		task.Hide("hunter2")
		return task.Step("wait", func() error {
			task.Log("h1", "the password is hunter2")
			s.ok(s.Tasks.Cancel(s.ctx, "a"))
			<-ctx.Done()
			return ctx.Err()
		})
	})
	s.expectMachines("a", v1.InfrastructureChangeFailed, true)
	log := must(s.Tasks.Log(ctx, "a", 2, 0))
	if got := fmt.Sprintln(log.State, log.Steps[0].State, log.Lines[1].Text, len(must(s.Tasks.Log(ctx, "a", 2, log.After)).Lines)); got != "Cancelled Cancelled the password is (hidden) 0\n" {
		t.Errorf("got %s", got)
	}
	s.forbidden(second(s.Tasks.Retry(s.by("operator", false, v1.RoleOperator).ctx, "a", v1.TaskOptions{TrustHosts: []string{"h1"}})))
}

func TestAPeriodicCheckRaisesAPlanOnce(t *testing.T) {
	s := withMachines(t, cluster("a", "h: [m1]"))
	s.Tasks.CheckInterval = 10 * time.Minute
	check := func(findings ...string) string {
		s.pass(11 * time.Minute)
		s.work(finds(findings...))
		return s.status("a").OpenPlan
	}
	first := check("restart h1")
	if s.expectMachines("a", v1.InfrastructurePendingChanges, true); first == "" || check("restart h1") != first || check() != "" {
		t.Fatalf("plan %q is not kept while it is needed, and no longer", first)
	}
	must(s.Plans.Discard(s.ctx, check("restart h1"), ""))
	if again := check("restart h1"); again != "" {
		t.Fatalf("it asks again, with %s", again)
	}
	must(s.approve(check("join h1")))
	s.expectMachines("a", v1.InfrastructureChanging, false)
}

func TestMachinesAndProfilesSurviveANewKey(t *testing.T) {
	s, ctx := withMachines(t, profileOf("p", "values: {v: y}"), profiled(cluster("a", "h: [m1]"))), asAdmin(t)
	must(s.Tasks.Check(ctx, "a"))
	s.work(func(_ context.Context, task *provision.Task) error {
		return task.Step("look", func() error { return nil })
	})
	fresh := strings.Repeat("ab", 32)
	s.keys = fresh + " " + s.keys
	s.restart()
	must(s.Maintenance.RotateKey(ctx))
	s.keys = fresh
	s.restart()
	if got := fmt.Sprintln(must(s.Tasks.Kubeconfig(ctx, "a")).Text, must(s.Tasks.Log(ctx, "a", 2, 0)).Lines[0].Text, s.profile("p").Status.Clusters); got != "config ==> look 1\n" {
		t.Errorf("got %s", got)
	}
}
