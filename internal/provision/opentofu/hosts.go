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

	"github.com/slipway-fleet/slipway/internal/blueprint"
	"github.com/slipway-fleet/slipway/internal/provision/attach"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// outputsIn picks those that Slipway reads from all that a module has.
func outputsIn(all *tree.Node) (outputs blueprint.Outputs, kubeconfig string) {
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
	completed := *r.Revision
	completed.Blueprint, _ = json.Marshal(whole) // It was read from JSON.
	r.Revision = &completed
	return work()
}

// remove drains hosts, and takes them out of the cluster.
func (r *run) remove(ctx context.Context, leaving, gone []string) error {
	known := r.stack.Outputs.IDs()
	if leaving = slices.DeleteFunc(slices.Clone(leaving), func(address string) bool { return known[address] == "" }); len(leaving) == 0 {
		return nil
	}
	return r.onHosts(r.stack.Outputs, func() error { return r.Kubeadm.Remove(ctx, r.Task, leaving, gone) })
}

// conclude reads the outputs of an apply. A host that they lack, though its plan had it, is gone without having been drained.
func (r *run) conclude(ctx context.Context, note func()) error {
	var printed bytes.Buffer
	var all tree.Node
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
		return r.onHosts(r.stack.Outputs, func() error { return r.Kubeadm.Run(ctx, r.Task) })
	}
	return r.Step("install the agent", func() error {
		cluster, err := r.installAgent(ctx)
		if err != nil {
			return err
		}
		return cluster.AwaitPod(ctx)
	})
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
