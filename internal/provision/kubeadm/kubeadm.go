// Package kubeadm builds clusters on existing machines, with kubeadm over SSH.
//
// Every task starts by probing the hosts, and each phase does only what it finds missing. So installing, changing,
// repairing and resuming are one procedure.
package kubeadm

import (
	"context"
	"embed"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/image"
)

//go:embed scripts/*.sh
var scripts embed.FS

// Driver implements provision.Driver.
type Driver struct {
	// Bundle is the folder of programs and images for closed networks, or "".
	Bundle string
	// Images holds the agent's images. The relay's program comes from them too.
	Images *image.Shelf
	// Agent returns the manifests that run the agent on a control plane, with tolerations for the given taint keys.
	Agent func(token v1.AgentToken, image, apiServer string, taints []string) ([]any, error)
}

// procedure is one task, divided by job. All its parts share one run.
type procedure struct {
	preflight preflight
	renewer   renewer
	builder   builder
	updater   updater
	remover   remover
	inspector inspector
}

func newProcedure(r *run) procedure {
	installer := installer{r}
	remover := remover{r, installer}
	return procedure{
		preflight: preflight{r, installer},
		renewer:   renewer{r},
		builder:   builder{r, installer, remover},
		updater:   updater{r, installer},
		remover:   remover,
		inspector: inspector{r, installer},
	}
}

// apply brings the cluster to its desired state. It stops at the first phase that fails.
func (p procedure) apply(ctx context.Context) error {
	phases := []func(context.Context) error{
		p.preflight.checkHosts,
		p.renewer.renewExpired,
		p.builder.claimHosts,
		p.remover.removeLost,
		p.builder.prepareAndInit,
		p.updater.switchSandbox,
		p.updater.upgrade,
		p.updater.reconfigure,
		p.updater.reregister,
		p.builder.startAgent,
		p.builder.joinNodes,
		p.updater.labelNodes,
		p.remover.removeNodes,
		p.renewer.renewCertificates,
		p.builder.finish,
	}
	for _, phase := range phases {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Run implements provision.Driver.
func (d Driver) Run(ctx context.Context, task *provision.Task) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	r, err := d.begin(task)
	if err != nil {
		return err
	}
	r.listHosts()
	p := newProcedure(r)
	switch task.Kind {
	case v1.TaskCheck:
		return p.inspector.inspect(ctx)
	case v1.TaskDelete:
		return p.remover.destroy(ctx)
	case v1.TaskRenew:
		return p.renewer.renewOnly(ctx)
	default:
		return p.apply(ctx)
	}
}

// Remove takes the leaving hosts out of a cluster before their machines are destroyed, and changes nothing else.
// It does not connect to those that are gone already.
func (d Driver) Remove(ctx context.Context, task *provision.Task, leaving, gone []string) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	r, err := d.begin(task)
	if err != nil {
		return err
	}
	r.listHosts()
	r.targetRemoval(leaving, gone)
	p := newProcedure(r)
	if r.built != nil && slices.ContainsFunc(r.hosts, not(staying)) {
		if err := p.preflight.checkForRemoval(ctx); err != nil {
			return err
		}
		if err := p.renewer.renewExpired(ctx); err != nil {
			return err
		}
	}
	return p.remover.removeLeaving(ctx, leaving)
}

// begin reads the blueprint and the stored state, and masks their secrets in the task's log.
func (d Driver) begin(task *provision.Task) (*run, error) {
	r := &run{Driver: d, Task: task, built: task.Machines.Built, state: state{Nodes: map[string]node{}}}
	if err := provision.Recall(task.Revision.Blueprint, &r.want.Blueprint); err != nil {
		return nil, err
	}
	if err := provision.Recall(task.Machines.Private, &r.state); err != nil {
		return nil, err
	}
	task.Hide(append(slices.Clone(r.want.Secrets), r.state.AgentToken)...)
	return r, nil
}
