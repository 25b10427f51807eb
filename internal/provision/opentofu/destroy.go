package opentofu

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
	"k8s.io/client-go/rest"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/attach"
	"github.com/slipway-fleet/slipway/internal/provision/teardown"
)

// destroyer removes the cluster's own cloud resources, and then those of the module.
type destroyer struct {
	*run
	planner planner
	nodes   nodeManager
	applier applier
}

// destroy plans first, so that a protected or missing resource stops it before anything is changed.
func (d destroyer) destroy(ctx context.Context) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	var file []byte
	var missing []provision.Risk
	var found int
	if !isEmpty(d.Machines.State) {
		if err := d.prepare(ctx, ""); err != nil {
			return err
		}
		err := d.Step("plan the destruction", func() (err error) {
			var shown *tfjson.Plan
			file, shown, err = d.planner.planFile(ctx, "-destroy")
			if err != nil {
				return err
			}
			missing = d.notFound(shown)
			found = len(instancesIn(d.Machines.State)) - len(missing)
			return nil
		})
		if err != nil {
			return err
		}
	}
	cleanup := teardown.Teardown{
		Task: d.Task, Connect: d.connect, Risks: append(missing, d.unmanaged()...), Timeout: teardown.DefaultTimeout,
		Then: "destroy the " + problem.Count(found, "resource") + " that OpenTofu finds",
	}
	defer cleanup.Close(ctx)
	if err := cleanup.Run(ctx); err != nil {
		return err
	}
	if file == nil { // The state has no resources.
		return nil
	}
	if d.bare != nil && d.stack.Outputs.Hosts != nil { // A module may hand out machines that outlive it.
		err := d.nodes.runKubeadm(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			d.Log("", "warning: the hosts are not reset: %v", err)
		}
	}
	return d.Step("destroy with OpenTofu", func() error {
		return d.applier.apply(ctx, saved{File: file, Split: d.split}, func() {
			d.Machines.Made = false
			d.Machines.Built = nil
			d.Machines.Kubeconfig = ""
			d.stack.Outputs.Hosts = nil
		})
	})
}

// notFound returns a risk for each resource of the state that a destroy plan omits. tofu drops those silently, as if
// they were gone.
func (d destroyer) notFound(shown *tfjson.Plan) (risks []provision.Risk) {
	instances := instancesIn(d.Machines.State)
	for _, resource := range shown.ResourceChanges {
		if resource.DeposedKey == "" && !resource.Change.Actions.NoOp() {
			delete(instances, addressOf(resource.ModuleAddress, resource.Type, resource.Name, resource.Index))
			delete(instances, resource.PreviousAddress)
		}
	}
	for _, address := range slices.Sorted(maps.Keys(instances)) {
		key := "missing " + address + " " + instances[address].fingerprint
		risks = append(risks, provision.Risk{Key: key, Change: v1.ObjectChange{
			Action: v1.ActionAbandon, ObjectID: d.idAt(address),
			Note: "it is not found; if the credentials are for another account or region, apply the right ones, and delete the cluster again",
		}})
	}
	return risks
}

// unmanaged returns what may exist without being in the state, which no destroy would reach.
func (d destroyer) unmanaged() (risks []provision.Risk) {
	for _, address := range d.suspects() {
		risks = append(risks, d.leftBehind(address))
	}
	if d.lossCause() != "" {
		risks = append(risks, provision.Risk{Key: "unsaved " + d.loss(), Change: v1.ObjectChange{
			Action: v1.ActionAbandon, ObjectID: v1.ObjectID{APIGroup: apiGroup, Kind: "State", Name: d.Cluster},
			Note: "it may be older than the cloud, after a restore or a lost apply; what it lacks is not destroyed, and stays unmanaged",
		}})
	}
	return risks
}

// connect reaches the cluster's API by the stored kubeconfig. If that fails, it takes a new token from the module, or
// goes over SSH.
func (d destroyer) connect(ctx context.Context) (*teardown.Cluster, error) {
	configs, err := attach.Configs(d.Task, d.Machines.Kubeconfig, d.bare != nil)
	if err != nil {
		return nil, err
	}
	cluster, directErr := teardown.Connect(ctx, configs...)
	if directErr == nil {
		return cluster, nil
	}
	if d.bare == nil {
		configs, err = d.freshConfigs(ctx)
	} else {
		configs = configs[:1]
		err = d.tunnel(ctx, configs[0])
	}
	if err != nil {
		return nil, errors.Join(directErr, err)
	}
	return teardown.Connect(ctx, configs...)
}

// freshConfigs plans again, to get a kubeconfig whose token has not expired.
func (d destroyer) freshConfigs(ctx context.Context) ([]*rest.Config, error) {
	p, err := d.planner.plan(ctx)
	if err != nil {
		return nil, err
	}
	return attach.Configs(d.Task, p.kubeconfig, false)
}

// tunnel makes config connect through a control plane's SSH server.
func (d destroyer) tunnel(ctx context.Context, config *rest.Config) error {
	return d.nodes.withHosts(d.stack.Outputs, func() error {
		dial, err := d.Kubeadm.Tunnel(ctx, d.Task)
		if err != nil {
			return err
		}
		config.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
		return nil
	})
}
