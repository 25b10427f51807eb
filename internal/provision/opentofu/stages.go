package opentofu

import (
	"context"
	"errors"
	"fmt"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// rollWorkers applies stages until one apply can do the rest, and returns the plan for that.
func (a applier) rollWorkers(ctx context.Context, approved saved, begin func()) (*planned, error) {
	tried := map[string]bool{}
	for staged := false; ; staged = true {
		p, err := a.planAgain(ctx, approved)
		if err != nil {
			return nil, err
		}
		ro := a.planner.rollOf(p)
		if ro == nil || p.AtOnce && !staged {
			return p, nil
		}
		if err := a.join(ctx, ro); err != nil {
			return nil, err
		}
		ro = a.planner.rollOf(p)
		if ro == nil { // The last workers have left.
			return p, nil
		}
		if !ro.needsStages() || a.planner.obstacle(ro) != "" && p.AtOnce {
			return p, nil
		}
		if err := a.nextStage(ctx, ro, tried, begin); err != nil {
			return nil, err
		}
	}
}

// nextStage applies the next stage. No stage is tried twice, so a module that never converges fails the task.
func (a applier) nextStage(ctx context.Context, ro *roll, tried map[string]bool, begin func()) error {
	isNew := func(stage any) bool {
		seen := tried[digest(stage)]
		tried[digest(stage)] = true
		return !seen
	}
	if ro.moves() && isNew("moves") {
		return a.recordMoves(ctx, begin)
	}
	inPlace := ro.inPlace()
	additions := ro.additions()
	if ro.wanted-ro.staying > len(inPlace) && additions != nil && isNew(additions) {
		return a.applyStage(ctx, ro, "", additions, begin)
	}
	stuck := errors.New("the new workers cannot be made ready while the old ones run, so no more are drained; " + twoChanges)
	if len(inPlace) == 0 || ro.staying+len(ro.old) < ro.wanted { // The last successor is still missing.
		return stuck
	}
	ready, err := a.nodes.awaitWorkers(ctx, ro.Leaving)
	if err != nil {
		return err
	}
	broken := slices.IndexFunc(inPlace, func(host string) bool { return !slices.Contains(ready, host) })
	host := inPlace[max(0, broken)]
	targets := ro.addresses(func(res resource) bool { return ro.owners[res.Address] == host })
	if !isNew(targets) {
		return stuck
	}
	return a.applyStage(ctx, ro, host, targets, begin)
}

// join adds the new hosts whose machines exist to the cluster. If no workers are to remain, it removes them once the
// control planes accept pods.
func (a applier) join(ctx context.Context, ro *roll) error {
	if err := a.nodes.remove(ctx, ro.out, ro.Gone); err != nil {
		return err
	}
	if ro.made == nil && ro.wanted > 0 {
		return nil
	}
	next := a.stack.Outputs
	next.Hosts = &v1.Node{Kind: v1.ListNode, Items: slices.Clone(ro.made)}
	joined := &v1.Node{Kind: v1.ListNode}
	for _, host := range a.stack.Outputs.Hosts.Children() {
		address := host.TextOf("host")
		if slices.ContainsFunc(ro.made, func(other *v1.Node) bool { return other.TextOf("host") == address }) {
			continue
		}
		next.Hosts.Items = append(next.Hosts.Items, host)
		if a.Machines.Built.Host(address) != nil && (ro.wanted > 0 || !slices.Contains(ro.old, address)) {
			joined.Items = append(joined.Items, host)
		}
	}
	joined.Items = append(joined.Items, ro.made...)
	if err := a.save(ctx, func() { a.stack.Outputs = next }); err != nil {
		return err
	}
	ro.Leaving = a.leaving(*ro.outputs)
	next.Hosts = joined
	return a.nodes.joinHosts(ctx, next)
}

func (ro *roll) moves() bool {
	return slices.ContainsFunc(ro.resources, func(r resource) bool { return r.PreviousAddress != "" })
}

// recordMoves stores the addresses that a module's moved blocks give. tofu refuses a stage that leaves one of those
// out.
func (a applier) recordMoves(ctx context.Context, begin func()) error {
	return a.Step("record the resources that have moved", func() error {
		p, err := a.planner.planResources(ctx, "-refresh-only")
		if err != nil {
			return err
		}
		return a.apply(ctx, p.saved, begin)
	})
}

// applyStage applies the target resources of an approved plan. If host is not empty, it drains that worker first.
func (a applier) applyStage(ctx context.Context, ro *roll, host string, targets []string, begin func()) error {
	var stage *planned
	name := "plan the new machines"
	if host != "" {
		name = "plan the replacement of " + host
	}
	err := a.Step(name, func() (err error) {
		stage, err = a.planStage(ctx, ro, host, targets)
		return err
	})
	if err != nil {
		return err
	}
	if host != "" {
		if err := a.nodes.remove(ctx, []string{host}, nil); err != nil {
			return err
		}
	}
	stage.Settles = ro.Settles
	return a.Step("apply a stage of OpenTofu's plan", func() error {
		return a.apply(ctx, stage.saved, func() {
			begin()
			a.recordTriggered(ro)
		})
	})
}

// planStage plans the targets together with harmless changes, such as a firewall rule that a new machine may need.
// It tries smaller sets until the plan touches no machine that is in use.
func (a applier) planStage(ctx context.Context, ro *roll, host string, targets []string) (*planned, error) {
	harmless := ro.addresses(func(res resource) bool {
		return !res.destroys() && !ro.inUse(res, "") && !ro.cutsOff(res, host) && !slices.Contains(targets, res.Address)
	})
	attempts := [][]string{slices.Concat(targets, harmless), targets}
	if host == "" { // What is made for all hosts, such as a DNS record, depends on the old ones too.
		attempts = append(attempts, ro.addresses(func(res resource) bool {
			return slices.Contains(targets, res.Address) && ro.resemblesHost(res)
		}))
	}
	var pulled string
	for _, attempt := range slices.CompactFunc(attempts, slices.Equal) {
		if attempt == nil {
			continue
		}
		// Of a resource that a target depends on, tofu takes all instances unless one of them is a target too.
		withSiblings := slices.Concat(attempt, ro.unchangedSiblings())
		for _, chosen := range slices.CompactFunc([][]string{attempt, withSiblings}, slices.Equal) {
			stage, err := a.planner.planResources(ctx, a.planner.planFlags(chosen)...)
			if err != nil {
				return nil, err
			}
			pulled = ro.unsafeChange(stage, host, chosen)
			if pulled == "" {
				return stage, nil
			}
		}
	}
	return nil, fmt.Errorf("OpenTofu cannot do that without changing %s, which is still in use; %s",
		a.Clean(shortAddress(pulled)), twoChanges)
}

// unchangedSiblings returns the unchanged instances of the resources that also have changing instances.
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

// cutsOff reports whether a resource would no longer serve an old worker other than except.
func (ro *roll) cutsOff(r resource, except string) bool {
	return slices.ContainsFunc(ro.hosts, func(host *v1.Node) bool {
		address := host.TextOf("host")
		return address != except && slices.Contains(ro.old, address) && r.drops(host)
	})
}

// resemblesHost reports whether a resource is of a type that the old hosts are made of.
func (ro *roll) resemblesHost(r resource) bool {
	return slices.ContainsFunc(ro.resources, func(other resource) bool {
		return other.Type == r.Type && ro.owners[other.Address] != ""
	})
}

// unsafeChange returns the address of a resource that the stage changes and must not, or "".
func (ro *roll) unsafeChange(stage *planned, host string, targets []string) string {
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

// recordTriggered records the replacements that replace_triggered_by asks for. It must be called within save.
func (a applier) recordTriggered(ro *roll) {
	instances := instancesIn(a.Machines.State)
	for _, resource := range ro.resources {
		if resource.ActionReason != tfjson.ActionReasonReplaceByTriggers {
			continue
		}
		if a.stack.Triggered == nil {
			a.stack.Triggered = map[string]string{}
		}
		a.stack.Triggered[resource.Address] = instances[resource.Address].fingerprint
	}
}
