package opentofu_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/opentofu"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/test/lab"
)

// fixture runs real tofu on one module. kubeadm is faked: the real one is tested with a module in test/hosts.
type fixture struct {
	*testing.T
	driver   opentofu.Driver
	module   string
	machines provision.Machines
	// events is a file that the module and the fake both add lines to.
	events string
	// failJoin is a host that does not join, and unready one that is not ready.
	failJoin, unready string
	skipped           []string
	version           string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T, module string) *fixture {
	t.Parallel()
	f := &fixture{T: t, module: module, version: "1.33.4", events: filepath.Join(t.TempDir(), "events")}
	settings := opentofu.Settings{Program: must(lab.Tofu(t.Context())), Env: []string{"EVENTS=" + f.events}}
	settings.Mirrors = []string{must(lab.Provider(t.Context(), "local", "2.9.0"))}
	f.driver = opentofu.Driver{Tofu: must(opentofu.New(settings, t.TempDir())), Kubeadm: f, ReadyTimeout: time.Second}
	return f
}

const documents = `
apiVersion: slipway.dev/v1
kind: Template
metadata: {name: cloud}
spec:
  version: 1
  parameters: [{key: password, type: string, format: password}]
  infrastructure:
    driver: opentofu
    sections:
      - {name: machines, module: {files: {main.tf: %q}}, body: %q}
      - {name: kubeadm, body: "{apiVersion: dhctl.deckhouse.io/v1, kind: SSHConfig, sshUser: root, sudoPassword: unused}"}
      - {name: version, body: "{apiVersion: kubeadm.k8s.io/v1beta4, kind: ClusterConfiguration, kubernetesVersion: v%s}"}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: north}, spec: {template: {name: cloud, version: 1}, values: {password: open sesame}}}`

func (f *fixture) render(variables string) *revision.Revision {
	f.Helper()
	nodes, problems := document.Parse("fleet.yaml", fmt.Appendf(nil, documents, f.module, variables, f.version))
	set, more := document.Decode(nodes)
	if problems.Merge(more); problems.Failed() {
		f.Fatal(problems)
	}
	rendered, problems := render.Prepare(set, render.Stored{}, render.Environment{}).Clusters[0].Render(f.Context())
	if rendered == nil {
		f.Fatal(problems)
	}
	return rendered
}

// stored returns the machines as a task would get them from the database.
func (f *fixture) stored() (machines provision.Machines) {
	if err := json.Unmarshal(must(json.Marshal(f.machines)), &machines); err != nil {
		f.Fatal(err)
	}
	return machines
}

func (f *fixture) forecast(variables string) (plan.Forecast, error) {
	return f.driver.Forecast(f.Context(), &provision.Task{Cluster: "north", Revision: f.render(variables), Machines: f.stored()})
}

func (f *fixture) run(kind v1.TaskKind, variables string, approved []byte) (*provision.Task, error) {
	task := &provision.Task{Kind: kind, Cluster: "north", Revision: f.render(variables), Machines: f.stored(), Approved: approved}
	task.SkipHosts = f.skipped
	task.Save = func(_ context.Context, machines provision.Machines) error {
		f.machines = machines
		return nil
	}
	return task, f.driver.Run(f.Context(), task)
}

// apply plans, approves and carries out a change. It returns the events.
func (f *fixture) apply(variables string) string {
	f.Helper()
	forecast, err := f.forecast(variables)
	if err != nil {
		f.Fatal(err)
	}
	if task, err := f.run(v1.TaskChange, variables, forecast.Saved); err != nil {
		_, lines := task.Progress()
		f.Fatalf("%v, after %s, with the log %v", err, f.takeEvents(), lines)
	}
	return f.takeEvents()
}

func (f *fixture) note(event string) {
	file := must(os.OpenFile(f.events, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
	must(fmt.Fprintln(file, event))
	must(0, file.Close())
}

func (f *fixture) takeEvents() string {
	text, _ := os.ReadFile(f.events)
	_ = os.Remove(f.events)
	return strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", ", ")
}

func (f *fixture) refused(err error, wants ...string) {
	f.Helper()
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			f.Fatalf("got %v, want %q", err, want)
		}
	}
}

// Run makes the cluster's hosts those of the blueprint.
func (f *fixture) Run(ctx context.Context, task *provision.Task) error {
	want := must(blueprint.Parse(task.Revision.Blueprint))
	if task.Kind == v1.TaskDelete {
		f.note("reset")
		return nil
	}
	if built := task.Machines.Built; built != nil && built.Version != want.Version {
		f.note("upgrade")
	}
	for _, host := range want.With(blueprint.Worker) {
		if built := task.Machines.Built; built != nil && built.Host(host.Host) == nil && !slices.Contains(task.SkipHosts, host.Host) {
			if host.Host == f.failJoin {
				return fmt.Errorf("%s does not join", host.Host)
			}
			f.note("join " + host.Host)
		}
	}
	if built := task.Machines.Built; built != nil {
		for _, host := range built.Hosts {
			if want.Host(host.Host) == nil {
				f.note("drain " + host.Host)
			}
		}
	}
	task.Machines.Built = want
	return task.Save(ctx, task.Machines)
}

func (f *fixture) Remove(ctx context.Context, task *provision.Task, leaving, gone []string) error {
	for _, host := range leaving {
		if task.Machines.Built.Host(host) != nil && !slices.Contains(gone, host) {
			f.note("drain " + host)
		}
	}
	task.Machines.Built = task.Machines.Built.Without(leaving)
	return task.Save(ctx, task.Machines)
}

func (f *fixture) ReadyHosts(_ context.Context, task *provision.Task) (addresses []string, _ error) {
	for _, host := range task.Machines.Built.Hosts {
		if host.Host != f.unready {
			addresses = append(addresses, host.Host)
		}
	}
	return addresses, nil
}

func (f *fixture) Tunnel(context.Context, *provision.Task) (func(context.Context) (net.Conn, error), error) {
	return nil, net.ErrClosed
}
