// Package opentofu is the OpenTofu driver. A module creates either machines, which go to the kubeadm driver, or a
// managed cluster, in which the agent is installed.
//
// It applies the OpenTofu plan that was saved with Slipway's plan. If that is out of date, it plans again, and
// continues only if the approval covers the new plan.
package opentofu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/attach"
	"github.com/slipway-fleet/slipway/internal/provision/teardown"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// Installer builds a cluster on hosts. The kubeadm driver implements it.
type Installer interface {
	provision.Driver
	// Remove drains the leaving hosts and takes them out of the cluster. It does not connect to those that are gone.
	Remove(ctx context.Context, task *provision.Task, leaving, gone []string) error
	// ReadyHosts returns the addresses of the hosts whose nodes can run pods.
	ReadyHosts(ctx context.Context, task *provision.Task) ([]string, error)
	// Tunnel returns a function that connects to the API server through a host.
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

// procedure is one task, divided by job. All its parts share one run.
type procedure struct {
	nodes     nodeManager
	applier   applier
	destroyer destroyer
}

func newProcedure(r *run) procedure {
	planner := planner{r}
	nodes := nodeManager{r, planner}
	applier := applier{r, planner, nodes}
	return procedure{nodes, applier, destroyer{r, planner, nodes, applier}}
}

// begin reads the module call and the stored state, and masks their secrets in the task's log. The caller must close
// the run.
func (d Driver) begin(task *provision.Task) (*run, error) {
	call, err := blueprint.CallIn(task.Revision)
	if err != nil {
		return nil, err
	}
	if call == nil {
		return nil, errors.New("the revision has no module")
	}
	r := &run{Driver: d, Task: task, call: call, secrets: call.Secrets()}
	task.Hide(r.secrets...)
	if err := provision.Recall(task.Revision.Blueprint, &r.bare); err != nil {
		return nil, err
	}
	if err := provision.Recall(task.Machines.Engine, &r.stack); err != nil {
		return nil, err
	}
	task.Hide(r.stack.Secrets...)
	r.split = r.stack.Split
	if task.Machines.State == "" {
		r.split = []string{allVariables}
	}
	return r, nil
}

// Forecast implements provision.Forecaster.
func (d Driver) Forecast(ctx context.Context, task *provision.Task) (forecast plan.Forecast, err error) {
	r, err := d.begin(task)
	if err != nil {
		return forecast, err
	}
	defer r.close()
	planner := planner{r}
	if r.stack.Applied == digest(r.call) { // Only kubeadm's part changes.
		forecast.Steps, err = planner.installation(r.stack.Outputs, nil)
		return forecast, err
	}
	if err := d.Tofu.forecasts.Acquire(ctx, 1); err != nil {
		return forecast, err
	}
	defer d.Tofu.forecasts.Release(1)
	timeout := fmt.Errorf("tofu has not planned within %v", forecastTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, forecastTimeout, timeout)
	defer cancel()
	p, err := planner.plan(ctx)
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
	p := newProcedure(r)
	if task.Kind == v1.TaskRenew { // It needs only the hosts, and must not run tofu.
		return p.nodes.runKubeadm(ctx)
	}
	if err := p.applier.recover(ctx); err != nil {
		return err
	}
	switch task.Kind {
	case v1.TaskCheck:
		return p.applier.inspect(ctx)
	case v1.TaskDelete:
		return p.destroyer.destroy(ctx)
	default:
		if err := p.applier.converge(ctx); err != nil {
			return err
		}
		if err := p.nodes.install(ctx); err != nil {
			return err
		}
		return teardown.Revert(ctx, task, p.destroyer.connect)
	}
}
