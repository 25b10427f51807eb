package opentofu

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// rollWorkers applies stages until one apply can do the rest, and returns the plan for that.
func (r *run) rollWorkers(ctx context.Context, approved saved, begin func()) (*planned, error) {
	tried := map[string]bool{}
	for staged := false; ; staged = true {
		p, err := r.planAgain(ctx, approved)
		if err != nil {
			return nil, err
		}
		ro := r.rollOf(p)
		if ro == nil || p.AtOnce && !staged {
			return p, nil
		}
		if err := r.join(ctx, ro); err != nil {
			return nil, err
		}
		if ro = r.rollOf(p); ro == nil { // The last workers have left.
			return p, nil
		}
		if !ro.needsStages() || r.obstacle(ro) != "" && p.AtOnce {
			return p, nil
		}
		if err := r.nextStage(ctx, ro, tried, begin); err != nil {
			return nil, err
		}
	}
}

// nextStage applies the first that is left to do. None is tried twice, so that a module which never settles ends the task.
func (r *run) nextStage(ctx context.Context, ro *roll, tried map[string]bool, begin func()) error {
	isNew := func(stage any) bool {
		seen := tried[digest(stage)]
		tried[digest(stage)] = true
		return !seen
	}
	if ro.moves() && isNew("moves") {
		return r.recordMoves(ctx, begin)
	}
	inPlace := ro.inPlace()
	if additions := ro.additions(); ro.wanted-ro.staying > len(inPlace) && additions != nil && isNew(additions) {
		return r.applyStage(ctx, ro, "", additions, begin)
	}
	stuck := errors.New("the new workers cannot be made ready while the old ones run, so no more are drained; " + twoChanges)
	if len(inPlace) == 0 || ro.staying+len(ro.old) < ro.wanted { // The last successor is still missing.
		return stuck
	}
	ready, err := r.awaitWorkers(ctx, ro.Leaving)
	if err != nil {
		return err
	}
	broken := slices.IndexFunc(inPlace, func(host string) bool { return !slices.Contains(ready, host) })
	host := inPlace[max(0, broken)]
	targets := ro.addresses(func(r resource) bool { return ro.owners[r.Address] == host })
	if !isNew(targets) {
		return stuck
	}
	return r.applyStage(ctx, ro, host, targets, begin)
}

// join adds the new hosts that exist to the cluster. If it is to have no workers, it has them leave once the control planes take pods.
func (r *run) join(ctx context.Context, ro *roll) error {
	if err := r.remove(ctx, ro.out, ro.Gone); err != nil {
		return err
	}
	if ro.made == nil && ro.wanted > 0 {
		return nil
	}
	next := r.stack.Outputs
	next.Hosts = &v1.Node{Kind: v1.ListNode, Items: slices.Clone(ro.made)}
	joined := &v1.Node{Kind: v1.ListNode}
	for _, host := range r.stack.Outputs.Hosts.Children() {
		address := host.TextOf("host")
		if slices.ContainsFunc(ro.made, func(other *v1.Node) bool { return other.TextOf("host") == address }) {
			continue
		}
		next.Hosts.Items = append(next.Hosts.Items, host)
		if r.Machines.Built.Host(address) != nil && (ro.wanted > 0 || !slices.Contains(ro.old, address)) {
			joined.Items = append(joined.Items, host)
		}
	}
	joined.Items = append(joined.Items, ro.made...)
	if err := r.save(ctx, func() { r.stack.Outputs = next }); err != nil {
		return err
	}
	ro.Leaving = r.leaving(*ro.outputs)
	next.Hosts = joined
	return r.joinHosts(ctx, next)
}

func (ro *roll) moves() bool {
	return slices.ContainsFunc(ro.resources, func(r resource) bool { return r.PreviousAddress != "" })
}

// recordMoves stores the addresses that a module's moved blocks give. tofu refuses a stage that leaves one of those out.
func (r *run) recordMoves(ctx context.Context, begin func()) error {
	return r.Step("record the resources that have moved", func() error {
		p, err := r.planResources(ctx, "-refresh-only")
		if err != nil {
			return err
		}
		return r.apply(ctx, p.saved, begin)
	})
}

// applyStage drains a worker, unless that is empty, and applies some resources of an approved plan.
func (r *run) applyStage(ctx context.Context, ro *roll, host string, targets []string, begin func()) error {
	var stage *planned
	name := "plan the new machines"
	if host != "" {
		name = "plan the replacement of " + host
	}
	err := r.Step(name, func() (err error) {
		stage, err = r.planStage(ctx, ro, host, targets)
		return err
	})
	if err != nil {
		return err
	}
	if host != "" {
		if err := r.remove(ctx, []string{host}, nil); err != nil {
			return err
		}
	}
	stage.Settles = ro.Settles
	return r.Step("apply a stage of OpenTofu's plan", func() error {
		return r.apply(ctx, stage.saved, func() {
			begin()
			r.noteTriggered(ro)
		})
	})
}

// planStage takes along the harmless changes, such as a firewall's rule that a new machine may need, unless they touch a machine that is in use.
func (r *run) planStage(ctx context.Context, ro *roll, host string, targets []string) (*planned, error) {
	harmless := ro.addresses(func(r resource) bool {
		return !r.destroys() && !ro.inUse(r, "") && !ro.cutsOff(r, host) && !slices.Contains(targets, r.Address)
	})
	attempts := [][]string{slices.Concat(targets, harmless), targets}
	if host == "" { // What is made for all hosts, such as a DNS record, depends on the old ones too.
		attempts = append(attempts, ro.addresses(func(r resource) bool { return slices.Contains(targets, r.Address) && ro.resemblesHost(r) }))
	}
	var pulled string
	for _, attempt := range slices.CompactFunc(attempts, slices.Equal) {
		if attempt == nil {
			continue
		}
		// Of a resource that a target depends on, tofu takes all instances unless one of them is a target too.
		for _, chosen := range slices.CompactFunc([][]string{attempt, slices.Concat(attempt, ro.unchangedSiblings())}, slices.Equal) {
			stage, err := r.planResources(ctx, r.planFlags(chosen)...)
			if err != nil {
				return nil, err
			}
			if pulled = ro.oversteps(stage, host, chosen); pulled == "" {
				return stage, nil
			}
		}
	}
	return nil, fmt.Errorf("OpenTofu cannot do that without changing %s, which is still in use; %s", r.Clean(shortAddress(pulled)), twoChanges)
}

// unchangedSiblings returns the instances that stay as they are, of the resources that have others which do not.
func (ro *roll) unchangedSiblings() (addresses []string) {
	changing := map[string]bool{}
	for _, address := range ro.addresses(func(resource) bool { return true }) {
		changing[withoutKeys(address)] = true
	}
	for _, r := range ro.resources {
		if !r.changes() && changing[withoutKeys(r.Address)] {
			addresses = append(addresses, r.Address)
		}
	}
	return addresses
}

// cutsOff reports whether a resource would no longer serve an old worker, other than one that is named.
func (ro *roll) cutsOff(r resource, except string) bool {
	return slices.ContainsFunc(ro.hosts, func(host *v1.Node) bool {
		address := host.TextOf("host")
		return address != except && slices.Contains(ro.old, address) && r.drops(host)
	})
}

// resemblesHost reports whether a resource is of a type that the old hosts are made of.
func (ro *roll) resemblesHost(r resource) bool {
	return slices.ContainsFunc(ro.resources, func(other resource) bool { return other.Type == r.Type && ro.owners[other.Address] != "" })
}

// oversteps returns a resource that a stage must not change, or "".
func (ro *roll) oversteps(stage *planned, host string, targets []string) string {
	for _, s := range stage.Allows {
		harms := slices.ContainsFunc(ro.resources, func(r resource) bool {
			return r.Address == s.Subject && (ro.inUse(r, host) || ro.cutsOff(r, host))
		})
		pulledIn := s.Action == v1.ActionDelete && !slices.Contains(targets, s.Subject)
		if harms || pulledIn || s.Destructive && !ro.covers(s) {
			return s.Subject
		}
	}
	return ""
}

// noteTriggered must be called within save.
func (r *run) noteTriggered(ro *roll) {
	instances := instancesIn(r.Machines.State)
	for _, resource := range ro.resources {
		if resource.ActionReason != tfjson.ActionReasonReplaceByTriggers {
			continue
		}
		if r.stack.Triggered == nil {
			r.stack.Triggered = map[string]string{}
		}
		r.stack.Triggered[resource.Address] = instances[resource.Address].fingerprint
	}
}

// planFlags limits a plan to some targets, if there are any, and asks for the replacements that were triggered and are still to be made.
func (r *run) planFlags(targets []string) (flags []string) {
	for _, address := range targets {
		flags = append(flags, "-target="+address)
	}
	if len(r.stack.Triggered) == 0 { // That saves parsing the state.
		return flags
	}
	instances := instancesIn(r.Machines.State)
	for _, address := range slices.Sorted(maps.Keys(r.stack.Triggered)) {
		if instances[address].fingerprint == r.stack.Triggered[address] {
			flags = append(flags, "-replace="+address)
		}
	}
	return flags
}
