package opentofu

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/attach"
	"github.com/slipway-fleet/slipway/internal/provision/teardown"
)

// destroy plans first, so that a resource which must not be destroyed, or which is not found, stops it before anything is touched.
func (r *run) destroy(ctx context.Context) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var file []byte
	var missing []provision.Risk
	var found int
	if !isEmpty(r.Machines.State) {
		if err := r.prepare(ctx, ""); err != nil {
			return err
		}
		err := r.Step("plan the destruction", func() (err error) {
			var shown *tfjson.Plan
			if file, shown, err = r.planFile(ctx, "-destroy"); err == nil {
				missing = r.notFound(shown)
				found = len(instancesIn(r.Machines.State)) - len(missing)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	cleanup := teardown.Teardown{
		Task: r.Task, Connect: r.connect, Risks: append(missing, r.unmanaged()...), Timeout: teardown.DefaultTimeout,
		Then: "destroy the " + problem.Count(found, "resource") + " that OpenTofu finds",
	}
	defer cleanup.Close(ctx)
	if err := cleanup.Run(ctx); err != nil || file == nil {
		return err
	}
	if r.bare != nil && r.stack.Outputs.Hosts != nil { // A module may hand out machines that outlive it.
		if err := r.onHosts(r.stack.Outputs, func() error { return r.Kubeadm.Run(ctx, r.Task) }); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			r.Log("", "warning: the hosts are not reset: %v", err)
		}
	}
	return r.Step("destroy with OpenTofu", func() error {
		return r.apply(ctx, saved{File: file, Split: r.split}, func() {
			r.Machines.Made, r.Machines.Built, r.Machines.Kubeconfig, r.stack.Outputs.Hosts = false, nil, "", nil
		})
	})
}

// notFound returns the resources of the state that a plan to destroy leaves out. tofu drops those in silence, as if they were gone.
func (r *run) notFound(shown *tfjson.Plan) (risks []provision.Risk) {
	instances := instancesIn(r.Machines.State)
	for _, resource := range shown.ResourceChanges {
		if resource.DeposedKey == "" && !resource.Change.Actions.NoOp() {
			delete(instances, addressOf(resource.ModuleAddress, resource.Type, resource.Name, resource.Index))
			delete(instances, resource.PreviousAddress)
		}
	}
	for _, address := range slices.Sorted(maps.Keys(instances)) {
		risks = append(risks, provision.Risk{Key: "missing " + address + " " + instances[address].fingerprint, Change: v1.ObjectChange{
			Action: v1.ActionAbandon, ObjectID: r.idAt(address),
			Note: "it is not found; if the credentials are for another account or region, apply the right ones, and delete the cluster again",
		}})
	}
	return risks
}

// unmanaged returns what may exist without being in the state, which no destroy would reach.
func (r *run) unmanaged() (risks []provision.Risk) {
	for _, address := range r.suspects() {
		risks = append(risks, r.leftBehind(address))
	}
	if r.lossCause() != "" {
		risks = append(risks, provision.Risk{Key: "unsaved " + r.loss(), Change: v1.ObjectChange{
			Action: v1.ActionAbandon, ObjectID: v1.ObjectID{APIGroup: apiGroup, Kind: "State", Name: r.Cluster},
			Note: "it may be older than the cloud, after a restore or a lost apply; what it lacks is not destroyed, and stays unmanaged",
		}})
	}
	return risks
}

// connect reaches the cluster's API by the stored kubeconfig. If that fails, it takes a new token from the module, or goes over SSH.
func (r *run) connect(ctx context.Context) (*teardown.Cluster, error) {
	configs, err := attach.Configs(r.Task, r.Machines.Kubeconfig, r.bare != nil)
	if err != nil {
		return nil, err
	}
	cluster, direct := teardown.Connect(ctx, configs...)
	if direct == nil {
		return cluster, nil
	}
	if r.bare == nil {
		var p *planned
		if p, err = r.plan(ctx); err == nil {
			configs, err = attach.Configs(r.Task, p.kubeconfig, false)
		}
	} else {
		configs = configs[:1]
		err = r.onHosts(r.stack.Outputs, func() error {
			dial, err := r.Kubeadm.Tunnel(ctx, r.Task)
			configs[0].Dial = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(direct, err)
	}
	return teardown.Connect(ctx, configs...)
}
