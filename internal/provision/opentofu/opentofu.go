// Package opentofu makes a cluster's machines with a module, then hands them to kubeadm; or it makes a managed cluster, and attaches that.
//
// What it applies is the plan that was saved when Slipway's was made. Where that
// is out of date, it plans again, and goes on only as far as the approval reaches.
package opentofu

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/attach"
	"github.com/slipway-fleet/slipway/internal/provision/teardown"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// Installer makes a cluster of hosts.
type Installer interface {
	provision.Driver
	// Remove drains hosts and takes them out. Those that are gone are not called.
	Remove(ctx context.Context, task *provision.Task, leaving, gone []string) error
	// ReadyHosts returns the addresses of those whose nodes can take pods.
	ReadyHosts(ctx context.Context, task *provision.Task) ([]string, error)
	// Tunnel returns a function that connects to the API server by way of a host.
	Tunnel(ctx context.Context, task *provision.Task) (func(context.Context) (net.Conn, error), error)
}

// Driver implements provision.Driver, provision.Forecaster and provision.StateKeeper.
type Driver struct {
	Tofu    *Tofu
	Kubeadm Installer
	Agent   attach.Agent
	// ReadyTimeout is how long workers have to become ready, before another is drained.
	ReadyTimeout time.Duration
}

// stack is what the driver remembers beside OpenTofu's state.
type stack struct {
	// Applied names the call that the state is wholly the result of. Outputs tell of the machines that kubeadm may have.
	Applied string            `json:"applied,omitempty"`
	Outputs blueprint.Outputs `json:"outputs,omitzero"`
	// Begun and Done name the last approved plan that was applied, and that was carried through.
	Begun string `json:"begun,omitempty"`
	Done  string `json:"done,omitempty"`
	// Providers is the lock file that the cluster keeps for as long as it has one Module.
	Module    string `json:"module,omitempty"`
	Providers string `json:"providers,omitempty"`
	// Secrets are those of the calls that the state may hold.
	Secrets []string `json:"secrets,omitempty"`
	// Lock is the state's. Folder is that of an apply that has not been seen to end.
	Lock   json.RawMessage `json:"lock,omitempty"`
	Folder string          `json:"folder,omitempty"`
	// Creating is what that apply makes, as in Unsaved. It is nil if an older release has begun it.
	Creating map[string]string `json:"creating"`
	Unsaved  unsaved           `json:"unsaved,omitzero"`
	// Triggered holds the resources that replace_triggered_by has asked to replace, with their fingerprints.
	// A plan asks only once, so a stage that applies the trigger would lose the others.
	Triggered map[string]string `json:"triggered,omitempty"`
	// Split names the variables of which the state has only the secret values marked as sensitive.
	Split []string `json:"split,omitempty"`
}

// run is one task, or one forecast.
type run struct {
	Driver
	*provision.Task
	call *blueprint.Call
	// bare is the blueprint without its hosts, and nil for a managed cluster.
	bare    *blueprint.Blueprint
	secrets []string
	// folder and backend are nil until tofu is first needed.
	folder  *folder
	backend *backend
	// kubeconfig is the output of this task's apply, if it has made one.
	kubeconfig string
	// split is as in the stack, for the root module of this run.
	split []string

	// mutex guards the stack and the machines while tofu runs.
	mutex sync.Mutex
	stack stack
}

func (d Driver) begin(task *provision.Task) (*run, error) {
	r := &run{Driver: d, Task: task}
	var err error
	if r.call, err = blueprint.CallIn(task.Revision); r.call == nil {
		return nil, cmp.Or(err, errors.New("the revision has no module"))
	}
	r.secrets = r.call.Secrets()
	err = errors.Join(err, provision.Recall(task.Revision.Blueprint, &r.bare), provision.Recall(task.Machines.Engine, &r.stack))
	if r.split = r.stack.Split; task.Machines.State == "" {
		r.split = []string{allVariables}
	}
	task.Hide(slices.Concat(r.secrets, r.stack.Secrets)...)
	return r, err
}

// Forecast implements provision.Forecaster.
func (d Driver) Forecast(ctx context.Context, task *provision.Task) (forecast plan.Forecast, err error) {
	r, err := d.begin(task)
	if err != nil {
		return forecast, err
	}
	defer r.close()
	if r.stack.Applied == digest(r.call) { // Only kubeadm's part changes.
		forecast.Steps, err = r.installation(r.stack.Outputs, nil)
		return forecast, err
	}
	if err := d.Tofu.forecasts.Acquire(ctx, 1); err != nil {
		return forecast, err
	}
	defer d.Tofu.forecasts.Release(1)
	ctx, cancel := context.WithTimeoutCause(ctx, longestForecast, fmt.Errorf("tofu has not planned within %v", longestForecast))
	defer cancel()
	p, err := r.plan(ctx)
	if err != nil {
		return forecast, cmp.Or(context.Cause(ctx), err)
	}
	return p.Forecast, nil
}

// Run implements provision.Driver.
func (d Driver) Run(ctx context.Context, task *provision.Task) error {
	r, err := d.begin(task)
	if err != nil {
		return err
	}
	defer r.close()
	if task.Kind == v1.TaskRenew { // It needs only the hosts, and must not run tofu.
		return r.onHosts(r.stack.Outputs, func() error { return r.Kubeadm.Run(ctx, task) })
	}
	if err := r.recover(ctx); err != nil {
		return err
	}
	switch task.Kind {
	case v1.TaskCheck:
		return r.inspect(ctx)
	case v1.TaskDelete:
		return r.destroy(ctx)
	default:
		if err := r.converge(ctx); err != nil {
			return err
		}
		if err := r.install(ctx); err != nil {
			return err
		}
		return teardown.Revert(ctx, task, r.connect)
	}
}

// save changes what is remembered, and stores it.
func (r *run) save(ctx context.Context, change func()) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change()
	r.Machines.Engine, _ = json.Marshal(r.stack) // It was read from JSON.
	return r.Save(ctx, r.Machines)
}

// digest names a value within one cluster's stack, which is stored encrypted.
func digest(value any) string {
	text, _ := json.Marshal(value) // It was read from JSON.
	return revision.Key(nil).Digest(text)
}
