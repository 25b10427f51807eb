package opentofu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision/attach"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// outputsIn picks those that Slipway reads from all that a module has.
func outputsIn(all *v1.Node) (outputs blueprint.Outputs, kubeconfig string) {
	return blueprint.Outputs{Hosts: all.Get("hosts"), Endpoint: all.TextOf("endpoint"), Bastion: all.TextOf("bastion")}, all.TextOf("kubeconfig")
}

// leaving returns the hosts whose machines are not among some outputs, or not at the same address.
func (r *run) leaving(next blueprint.Outputs) (addresses []string) {
	before, after := r.stack.Outputs.IDs(), next.IDs()
	for _, address := range slices.Sorted(maps.Keys(before)) {
		if after[address] != before[address] {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// installation returns what follows an apply that gives some outputs, or why no cluster could come of those.
func (r *run) installation(outputs blueprint.Outputs, leaving []string) ([]string, error) {
	if r.bare == nil {
		return []string{"install the agent by the module's kubeconfig, or bring it up to date"}, r.Agent.Available()
	}
	next, problems := r.bare.On(outputs)
	if problems.Failed() {
		return nil, problems
	}
	built := r.Machines.Built
	if built != nil {
		if built = built.Without(leaving); len(built.With(blueprint.ControlPlane)) == 0 {
			return nil, errors.New("every control plane would go at once, and the cluster with them; replace them one change at a time, or delete the cluster")
		}
	}
	if refusals := blueprint.Refusals(built, next); refusals != nil {
		return nil, errors.New(strings.Join(refusals, "; "))
	}
	return blueprint.Steps(built, next), nil
}

// onHosts has kubeadm work with the blueprint that some outputs complete.
func (r *run) onHosts(outputs blueprint.Outputs, work func() error) error {
	whole, problems := r.bare.On(outputs)
	if problems.Failed() {
		return problems
	}
	r.use(whole)
	return work()
}

func (r *run) use(whole *blueprint.Blueprint) {
	completed := *r.Revision
	completed.Blueprint, _ = json.Marshal(whole) // It was read from JSON.
	r.Revision = &completed
}

// upgrades reports whether the cluster is to get another version of Kubernetes.
func (r *run) upgrades() bool {
	return r.Machines.Built != nil && r.Machines.Built.Version != r.bare.Version
}

// joinHosts makes the cluster's hosts those of some outputs. It leaves an upgrade for later, which would drain the other workers first.
func (r *run) joinHosts(ctx context.Context, outputs blueprint.Outputs) error {
	whole, problems := r.bare.On(outputs)
	if problems.Failed() {
		return problems
	}
	if r.upgrades() {
		asBuilt := *r.Machines.Built
		asBuilt.Hosts, asBuilt.SSH, asBuilt.Secrets = whole.Hosts, whole.SSH, slices.Concat(asBuilt.Secrets, whole.Secrets)
		whole = &asBuilt
	}
	r.use(whole)
	return r.Kubeadm.Run(ctx, r.Task)
}

// remove drains hosts, and takes them out of the cluster.
func (r *run) remove(ctx context.Context, leaving, gone []string) error {
	known := r.stack.Outputs.IDs()
	if leaving = slices.DeleteFunc(slices.Clone(leaving), func(address string) bool { return known[address] == "" }); len(leaving) == 0 {
		return nil
	}
	if err := r.onHosts(r.stack.Outputs, func() error { return r.Kubeadm.Remove(ctx, r.Task, leaving, gone) }); err != nil {
		return err
	}
	// A new machine may get the address of one that was skipped.
	r.SkipHosts = slices.DeleteFunc(slices.Clone(r.SkipHosts), func(address string) bool { return slices.Contains(leaving, address) })
	return nil
}

// conclude reads the outputs of an apply. A host that they lack, though its plan had it, is gone without having been drained.
func (r *run) conclude(ctx context.Context, note func()) error {
	var printed bytes.Buffer
	var all v1.Node
	if err := r.tofu(ctx, &printed, "output", "-json", wrapper); err != nil {
		return err
	}
	if err := all.UnmarshalJSON(printed.Bytes()); err != nil {
		return fmt.Errorf("read the module's outputs: %w", err)
	}
	outputs, kubeconfig := outputsIn(&all)
	if r.bare == nil {
		outputs = blueprint.Outputs{}
	} else if _, problems := r.bare.On(outputs); problems.Failed() {
		return problems
	}
	gone := r.leaving(outputs)
	if err := r.remove(ctx, gone, gone); err != nil {
		return err
	}
	r.kubeconfig = kubeconfig
	return r.save(ctx, func() {
		note()
		r.stack.Outputs = outputs
	})
}

// install makes a cluster of what the module has made.
func (r *run) install(ctx context.Context) error {
	if r.bare != nil {
		return r.installKubernetes(ctx)
	}
	return r.Step("install the agent", func() error {
		cluster, err := r.installAgent(ctx)
		if err != nil {
			return err
		}
		return cluster.AwaitPod(ctx)
	})
}

func (r *run) installKubernetes(ctx context.Context) error {
	isNew := func(host *v1.Node) bool { return r.Machines.Built.Host(host.TextOf("host")) == nil }
	if r.upgrades() && slices.ContainsFunc(r.stack.Outputs.Hosts.Children(), isNew) {
		var old []string
		for _, host := range r.Machines.Built.Hosts {
			old = append(old, host.Host)
		}
		if err := r.joinHosts(ctx, r.stack.Outputs); err != nil {
			return err
		}
		if _, err := r.awaitWorkers(ctx, old); err != nil {
			return err
		}
	}
	return r.onHosts(r.stack.Outputs, func() error { return r.Kubeadm.Run(ctx, r.Task) })
}

func (r *run) installAgent(ctx context.Context) (*attach.Cluster, error) {
	if r.kubeconfig != "" {
		if cluster, err := r.attach(ctx, r.kubeconfig); err == nil {
			return cluster, nil
		}
	}
	// A cloud's token lasts for minutes, and one in a saved plan is as old as that. A new plan reads a new one.
	p, err := r.plan(ctx)
	if err != nil {
		return nil, err
	}
	return r.attach(ctx, p.kubeconfig)
}

func (r *run) attach(ctx context.Context, kubeconfig string) (*attach.Cluster, error) {
	cluster, err := r.Agent.Connect(r.Task, kubeconfig, false)
	if err != nil {
		return nil, err
	}
	return cluster, cluster.Install(ctx)
}
