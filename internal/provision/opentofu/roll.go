package opentofu

import (
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// One apply would replace all workers together. So a plan that both removes and adds workers is applied in stages, with
// -target: first the machines that can run beside the old ones, then the others one at a time. Each stage is computed
// from a new plan, so an interrupted task continues where it stopped.

// roll is what one plan means for the workers. Hosts are named by their addresses.
type roll struct {
	*planned
	resources []resource
	owners    map[string]string
	// hosts are those of the module's previous outputs.
	hosts []*v1.Node
	// old are the leaving workers that are in the cluster, and out the leaving hosts that no longer are.
	old, out []string
	// made are the new hosts whose machines exist, and that have not joined.
	made []*v1.Node
	// staying counts the workers in the cluster that do not leave, and wanted those that it is to have.
	staying, wanted int
}

// rollOf returns nil unless a worker has to be drained.
func (pl planner) rollOf(p *planned) *roll {
	built := pl.Machines.Built
	if built == nil || p.outputs == nil {
		return nil
	}
	ro := &roll{planned: p, staying: len(built.Without(p.Leaving).With(blueprint.Worker))}
	for _, address := range p.Leaving {
		host := built.Host(address)
		switch {
		case host == nil || slices.Contains(p.Gone, address):
			ro.out = append(ro.out, address)
		case host.Role == blueprint.Worker:
			ro.old = append(ro.old, address)
		}
	}
	if ro.old == nil {
		return nil
	}
	ro.resources = resourcesIn(p.shown)
	ro.hosts = pl.stack.Outputs.Hosts.Children()
	ro.owners = owners(ro.resources, ro.hosts)
	for i, host := range p.outputs.Hosts.Children() {
		if host.TextOf("role") == string(blueprint.Worker) {
			ro.wanted++
		}
		if built.Host(host.TextOf("host")) == nil && ro.exists(i, host) {
			ro.made = append(ro.made, host)
		}
	}
	return ro
}

// exists reports whether one of the plan's hosts is wholly known, and nothing of it is still to be made.
func (ro *roll) exists(index int, host *v1.Node) bool {
	known := true
	overlay(nil, ro.shown.OutputChanges[wrapper].AfterUnknown, "", func(pointer string) any {
		known = known && !tree.Within(pointer, fmt.Sprint("/hosts/", index))
		return nil
	})
	kept := slices.ContainsFunc(ro.resources, func(r resource) bool { return r.providesID(host) && !r.destroys() })
	pending := slices.ContainsFunc(ro.resources, func(r resource) bool {
		return r.creates() && r.after[host.TextOf("host")] && ro.owners[r.Address] != ""
	})
	return known && kept && !pending
}

// addresses returns the addresses of the changing resources that pick accepts.
func (ro *roll) addresses(pick func(resource) bool) (addresses []string) {
	for _, r := range ro.resources {
		if r.changes() && pick(r) {
			addresses = append(addresses, r.Address)
		}
	}
	return addresses
}

// inUse reports whether a resource belongs to a leaving host, other than except, that is still in the cluster.
func (ro *roll) inUse(r resource, except string) bool {
	owner := ro.owners[r.Address]
	return owner != except && slices.Contains(ro.Leaving, owner) && !slices.Contains(ro.out, owner)
}

// inPlace returns the old workers whose machines must go before their successors can be made.
func (ro *roll) inPlace() []string {
	return slices.DeleteFunc(slices.Clone(ro.old), func(host string) bool {
		return ro.addresses(func(r resource) bool { return ro.owners[r.Address] == host && r.creates() }) == nil
	})
}

// additions returns what can be made while all old workers run.
func (ro *roll) additions() []string {
	return ro.addresses(func(r resource) bool {
		replacesWorking := r.destroys() && !tainted(r.ResourceChange)
		return slices.Contains(ro.out, ro.owners[r.Address]) || !ro.inUse(r, "") && r.creates() && !replacesWorking
	})
}

// needsStages reports whether a single apply would leave pods with less room than stages do.
func (ro *roll) needsStages() bool {
	coming := ro.wanted - ro.staying
	return coming > 0 && (len(ro.old) > 1 || ro.staying == 0 || coming > len(ro.inPlace()))
}

// obstacle says why the old workers cannot be replaced in stages, or "".
func (pl planner) obstacle(ro *roll) string {
	if ro.wanted == 1 && len(ro.old) == 1 && len(ro.inPlace()) == 1 {
		return "the only worker must go before its successor can be made; add a second worker, in this change or before it"
	}
	instances := instancesIn(pl.Machines.State)
	for _, old := range ro.hosts {
		address := old.TextOf("host")
		if !slices.Contains(ro.old, address) {
			continue
		}
		machine := ro.addresses(func(res resource) bool {
			return ro.owners[res.Address] == address && res.providesID(old)
		})
		if machine == nil {
			return fmt.Sprintf("the id of host %s is no attribute of a resource that changes, so its machine is not known; %s",
				address, twoChanges)
		}
		if !slices.Contains(ro.inPlace(), address) && reused(old, ro.outputs.Hosts.Children()) {
			return fmt.Sprintf("a new machine takes the address or the node name of host %s, under another key; %s",
				address, twoChanges)
		}
		shared := ro.addresses(func(res resource) bool {
			return res.creates() && res.destroys() && !res.isLogical() && ro.owners[res.Address] == "" &&
				slices.Contains(instances[machine[0]].dependencies, withoutKeys(res.Address))
		})
		if shared != nil {
			return fmt.Sprintf("the workers depend on %s, which is replaced; %s",
				pl.Clean(shortAddress(shared[0])), twoChanges)
		}
	}
	return ""
}

const twoChanges = "add the new workers in one change, and remove the old in the next"

// reused reports whether any of hosts has the id, an address or the node name of old.
func reused(old *v1.Node, hosts []*v1.Node) bool {
	return slices.ContainsFunc(hosts, func(host *v1.Node) bool {
		return slices.ContainsFunc(hostKeys(), func(key string) bool {
			return old.TextOf(key) != "" && old.TextOf(key) == host.TextOf(key)
		})
	})
}

// controlPlanesTakePods reports whether pods can run on a control plane that stays.
func (pl planner) controlPlanesTakePods(leaving []string) bool {
	return slices.ContainsFunc(pl.Machines.Built.Without(leaving).With(blueprint.ControlPlane), func(h blueprint.Host) bool {
		return !slices.ContainsFunc(h.Taints, func(t blueprint.Taint) bool { return t.Effect != "PreferNoSchedule" })
	})
}

// rollSteps returns the steps of a staged plan, or nil if one apply is enough. It fails if pods would have nowhere to
// run.
func (pl planner) rollSteps(p *planned) (steps []string, _ error) {
	ro := pl.rollOf(p)
	switch {
	case ro == nil:
		return nil, nil
	case ro.wanted == 0:
		return []string{
			"open the control planes to pods, unless their taints are given; then drain " + problem.Names("host", p.Leaving),
		}, nil
	case !ro.needsStages() && ro.made == nil:
		return nil, nil
	}
	why := pl.obstacle(ro)
	if why != "" && ro.needsStages() {
		if ro.staying == 0 && !pl.controlPlanesTakePods(p.Leaving) {
			return nil, errors.New("every worker would go at once, and pods would have nowhere to run: " + why)
		}
		return nil, nil
	}
	inPlace := ro.inPlace()
	if ro.wanted-ro.staying > len(inPlace) {
		steps = append(steps, "make the new workers that can run beside the old, and wait until they are ready")
	}
	if len(inPlace) > 0 {
		steps = append(steps, "replace "+problem.Names("host", inPlace)+
			" one at a time: drain it, replace its machine, and wait until the new node is ready")
	}
	rest := slices.DeleteFunc(slices.Clone(p.Leaving), func(host string) bool { return slices.Contains(inPlace, host) })
	if len(rest) > 0 {
		steps = append(steps,
			"drain "+problem.Names("host", rest)+" where that can be done, and take each out of the cluster")
	}
	return steps, nil
}
