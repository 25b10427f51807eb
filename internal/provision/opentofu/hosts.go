package opentofu

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision/attach"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// nodeManager turns the module's outputs into a running cluster, through the kubeadm driver or the agent's installer.
type nodeManager struct {
	*run
	planner planner
}

// outputsIn picks the outputs that Slipway uses from all of a module's outputs.
func outputsIn(all *v1.Node) (outputs blueprint.Outputs, kubeconfig string) {
	outputs = blueprint.Outputs{
		Hosts: all.Get("hosts"), Endpoint: all.TextOf("endpoint"), Bastion: all.TextOf("bastion"),
	}
	return outputs, all.TextOf("kubeconfig")
}

// leaving returns the addresses of the current hosts that next lacks, or has with another machine ID.
func (r *run) leaving(next blueprint.Outputs) (addresses []string) {
	before, after := r.stack.Outputs.IDs(), next.IDs()
	for _, address := range slices.Sorted(maps.Keys(before)) {
		if after[address] != before[address] {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// runKubeadm runs the task in the kubeadm driver, on the hosts of the stored outputs.
func (m nodeManager) runKubeadm(ctx context.Context) error {
	return m.withHosts(m.stack.Outputs, func() error { return m.Kubeadm.Run(ctx, m.Task) })
}

// withHosts completes the task's blueprint with the hosts in outputs, and then calls work.
func (m nodeManager) withHosts(outputs blueprint.Outputs, work func() error) error {
	whole, problems := m.bare.On(outputs)
	if problems.Failed() {
		return problems
	}
	m.use(whole)
	return work()
}

// use replaces the blueprint in the task's revision, which is where the kubeadm driver reads it.
func (m nodeManager) use(whole *blueprint.Blueprint) {
	completed := *m.Revision
	completed.Blueprint, _ = json.Marshal(whole) // It was read from JSON.
	m.Revision = &completed
}

// upgrades reports whether the cluster is to get another version of Kubernetes.
func (m nodeManager) upgrades() bool {
	return m.Machines.Built != nil && m.Machines.Built.Version != m.bare.Version
}

// joinHosts makes the cluster's hosts match outputs. It postpones an upgrade, which would drain the other workers
// first.
func (m nodeManager) joinHosts(ctx context.Context, outputs blueprint.Outputs) error {
	whole, problems := m.bare.On(outputs)
	if problems.Failed() {
		return problems
	}
	if m.upgrades() {
		asBuilt := *m.Machines.Built
		asBuilt.Hosts = whole.Hosts
		asBuilt.SSH = whole.SSH
		asBuilt.Secrets = slices.Concat(asBuilt.Secrets, whole.Secrets)
		whole = &asBuilt
	}
	m.use(whole)
	return m.Kubeadm.Run(ctx, m.Task)
}

// remove drains hosts, and takes them out of the cluster.
func (m nodeManager) remove(ctx context.Context, leaving, gone []string) error {
	known := m.stack.Outputs.IDs()
	leaving = slices.DeleteFunc(slices.Clone(leaving), func(address string) bool { return known[address] == "" })
	if len(leaving) == 0 {
		return nil
	}
	err := m.withHosts(m.stack.Outputs, func() error { return m.Kubeadm.Remove(ctx, m.Task, leaving, gone) })
	if err != nil {
		return err
	}
	// A new machine may get the address of one that was skipped.
	m.SkipHosts = slices.DeleteFunc(slices.Clone(m.SkipHosts), func(address string) bool {
		return slices.Contains(leaving, address)
	})
	return nil
}

// install installs Kubernetes on the module's hosts, or the agent in its managed cluster.
func (m nodeManager) install(ctx context.Context) error {
	if m.bare != nil {
		return m.installKubernetes(ctx)
	}
	return m.Step("install the agent", func() error {
		cluster, err := m.installAgent(ctx)
		if err != nil {
			return err
		}
		return cluster.AwaitPod(ctx)
	})
}

// installKubernetes runs the kubeadm driver. Before an upgrade it joins any new hosts, so that drained pods have room.
func (m nodeManager) installKubernetes(ctx context.Context) error {
	isNew := func(host *v1.Node) bool { return m.Machines.Built.Host(host.TextOf("host")) == nil }
	if m.upgrades() && slices.ContainsFunc(m.stack.Outputs.Hosts.Children(), isNew) {
		var old []string
		for _, host := range m.Machines.Built.Hosts {
			old = append(old, host.Host)
		}
		if err := m.joinHosts(ctx, m.stack.Outputs); err != nil {
			return err
		}
		if _, err := m.awaitWorkers(ctx, old); err != nil {
			return err
		}
	}
	return m.runKubeadm(ctx)
}

func (m nodeManager) installAgent(ctx context.Context) (*attach.Cluster, error) {
	if m.kubeconfig != "" {
		if cluster, err := m.attach(ctx, m.kubeconfig); err == nil {
			return cluster, nil
		}
	}
	// A cloud's token expires within minutes, and a saved plan holds an old one. A new plan fetches a new one.
	p, err := m.planner.plan(ctx)
	if err != nil {
		return nil, err
	}
	return m.attach(ctx, p.kubeconfig)
}

func (m nodeManager) attach(ctx context.Context, kubeconfig string) (*attach.Cluster, error) {
	cluster, err := m.Agent.Connect(m.Task, kubeconfig, false)
	if err != nil {
		return nil, err
	}
	if err := cluster.Install(ctx); err != nil {
		return nil, err
	}
	return cluster, nil
}
