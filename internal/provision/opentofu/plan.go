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

	tfjson "github.com/hashicorp/terraform-json"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// planner runs tofu plan, and works out what its result means for the cluster. It changes nothing.
type planner struct{ *run }

// saved is an OpenTofu plan, with the steps that its approval allows. It is stored with Slipway's plan.
type saved struct {
	// Call and State are digests of what it was made from. It can be applied only with the same Providers.
	Call      string `json:"call"`
	State     string `json:"state"`
	Providers string `json:"providers"`
	File      []byte `json:"file"`
	Allows    []step `json:"allows,omitempty"`
	// Leaving are the hosts to remove before it is applied, and Gone those of them whose machines no longer exist.
	Leaving []string `json:"leaving,omitempty"`
	Gone    []string `json:"gone,omitempty"`
	// AtOnce is true if File may be applied as it is even though hosts leave, because no worker needs its own stage.
	AtOnce bool `json:"atOnce,omitempty"`
	// Loss identifies what the state may have lacked when it was made. Settles is true if its steps warn of that.
	Loss    string `json:"loss,omitempty"`
	Settles bool   `json:"settles,omitempty"`
	// Split is as in the stack.
	Split []string `json:"split,omitempty"`
}

// step is the part of a change that an approval is compared with.
type step struct {
	Action v1.Action `json:"action"`
	// Subject is a resource's address. Victim identifies the object that is destroyed there, as distinct from a later
	// one.
	Subject     string `json:"subject"`
	Victim      string `json:"victim,omitempty"`
	Destructive bool   `json:"destructive,omitempty"`
	// Loss is set if the step may create a duplicate.
	Loss string `json:"loss,omitempty"`
	Text string `json:"-"`
}

// covers reports whether a step is one of the plan's, or the remainder of a replacement.
func (s saved) covers(next step) bool {
	return slices.ContainsFunc(s.Allows, func(allowed step) bool {
		if next.Destructive {
			sameObject := allowed.Subject == next.Subject && allowed.Victim == next.Victim
			return allowed.Destructive && sameObject && (next.Loss == "" || allowed.Loss == next.Loss)
		}
		return allowed.Subject == next.Subject && (allowed.Action == next.Action || allowed.Action == v1.ActionReplace)
	})
}

// planned is a plan that has just been made.
type planned struct {
	saved
	plan.Forecast
	shown      *tfjson.Plan
	kubeconfig string
	// outputs have placeholders for unknown values. They are nil unless the number of hosts is known.
	outputs *blueprint.Outputs
}

func (p *planned) add(change v1.ObjectChange, subject, identity string) {
	p.Changes = append(p.Changes, change)
	p.Allows = append(p.Allows, step{
		Action: change.Action, Subject: subject, Victim: identity, Destructive: change.Destructive,
		Text: fmt.Sprintf("%s %s", change.Action, change.ObjectID),
	})
}

// findings returns the plan in a few lines.
func (p *planned) findings() (lines []string) {
	const most = 20
	for _, s := range p.Allows[:min(len(p.Allows), most)] {
		lines = append(lines, s.Text)
	}
	more := len(p.Allows) - most
	if more > 0 {
		lines = append(lines, "make "+problem.Count(more, "more change"))
	}
	return lines
}

// planFile runs tofu plan, and returns the plan file and its contents. Planning stores nothing, so it takes no state
// lock.
func (pl planner) planFile(ctx context.Context, flags ...string) ([]byte, *tfjson.Plan, error) {
	if err := pl.prepare(ctx, ""); err != nil {
		return nil, nil, err
	}
	args := []string{"plan", "-json", "-input=false", "-lock=false", "-var-file=" + variablesFile, "-out=" + planFile}
	args = append(args, flags...)
	if err := pl.planWithSplitRetry(func() error { return pl.tofu(ctx, nil, args...) }); err != nil {
		return nil, nil, err
	}
	var printed bytes.Buffer
	if err := pl.tofu(ctx, &printed, "show", "-json", planFile); err != nil {
		return nil, nil, err
	}
	var shown tfjson.Plan
	shown.UseJSONNumber(true)
	if err := json.Unmarshal(printed.Bytes(), &shown); err != nil {
		return nil, nil, fmt.Errorf("read OpenTofu's plan: %w", err)
	}
	file, err := pl.folder.read(planFile)
	if err != nil {
		return nil, nil, fmt.Errorf("read OpenTofu's plan: %w", err)
	}
	return file, &shown, nil
}

// planResources plans the module's resources with extra flags for tofu plan. It ignores what that means for the
// cluster.
func (pl planner) planResources(ctx context.Context, flags ...string) (*planned, error) {
	file, shown, err := pl.planFile(ctx, flags...)
	if err != nil {
		return nil, err
	}
	providers, err := pl.folder.read(lockFile)
	if err != nil {
		return nil, fmt.Errorf("read the providers' lock file: %w", err)
	}
	p := &planned{shown: shown, saved: saved{
		Call: digest(pl.call), State: digest(pl.Machines.State), Loss: pl.loss(),
		Providers: string(providers), Split: pl.split, File: file,
	}}
	const notFound = "the one in the state is not found; if the account or the region has changed, it stays there unmanaged"
	for _, resource := range shown.ResourceChanges {
		change, changes := pl.change(resource)
		atAddress := func(drift *tfjson.ResourceChange) bool { return drift.Address == resource.Address }
		if change.Action == v1.ActionCreate && vanished(shown, atAddress) {
			change.Destructive = true
			change.Note = notFound
		}
		if changes {
			p.add(change, resource.Address, identity(resource))
		}
	}
	// tofu silently drops a resource that it does not find, if the module no longer has it.
	for _, drift := range shown.ResourceDrift {
		planned := slices.ContainsFunc(p.Allows, func(s step) bool { return s.Subject == drift.Address })
		if drift.Mode == tfjson.ManagedResourceMode && drift.Change.Actions.Delete() && !planned {
			dropped := v1.ObjectChange{
				Action: v1.ActionDelete, ObjectID: pl.idAt(drift.Address), Fields: []v1.FieldChange{},
				Destructive: true, Note: notFound,
			}
			p.add(dropped, drift.Address, identity(drift))
		}
	}
	return p, nil
}

// plan plans the whole change, from the resources to the nodes. It fails if the result could not be a working cluster.
func (pl planner) plan(ctx context.Context) (*planned, error) {
	p, err := pl.planResources(ctx, pl.planFlags(nil)...)
	if err != nil {
		return nil, err
	}
	applying := "apply OpenTofu's plan of " + problem.Count(len(p.Changes), "change")
	pl.warnOfDuplicates(p)
	then, err := pl.planHosts(p)
	if err != nil {
		return nil, err
	}
	if p.Steps, err = pl.rollSteps(p); err != nil {
		return nil, err
	}
	p.AtOnce = p.Steps == nil
	if p.AtOnce && len(p.Leaving) > 0 {
		p.Steps = []string{
			"drain " + problem.Names("host", p.Leaving) + " where that can be done, and take each out of the cluster",
		}
	}
	p.Steps = slices.Concat(p.Steps, []string{applying}, then)
	p.Saved, err = json.Marshal(p.saved)
	if err != nil {
		return nil, fmt.Errorf("encode OpenTofu's plan: %w", err)
	}
	return p, nil
}

// vanished reports whether the state has a resource that the provider no longer finds.
func vanished(shown *tfjson.Plan, is func(*tfjson.ResourceChange) bool) bool {
	return slices.ContainsFunc(shown.ResourceDrift, func(drift *tfjson.ResourceChange) bool {
		return drift.Change.Actions.Delete() && is(drift)
	})
}

// planHosts adds the changes to hosts that follow from a plan's outputs, and returns the steps after the apply.
func (pl planner) planHosts(p *planned) ([]string, error) {
	shown := p.shown
	change := shown.OutputChanges[wrapper]
	if change == nil {
		return nil, errors.New("the module has no outputs")
	}
	all := tree.From(overlay(change.After, change.AfterUnknown, "", placeholder), v1.Position{})
	outputs, kubeconfig := outputsIn(all)
	p.kubeconfig = kubeconfig
	destroys := slices.ContainsFunc(p.Allows, func(s step) bool { return s.Destructive })
	unknown := func(key string) bool { return all.Scalar() || all.Get(key).Scalar() }
	switch {
	case pl.bare == nil && !unknown("kubeconfig"):
		return nil, errors.New("the module needs an output kubeconfig; or an output hosts, and an SSHConfig among the template's sections")
	case pl.bare == nil:
		return pl.installation(outputs, nil)
	case unknown("hosts") && destroys && pl.Machines.Built != nil:
		return nil, errors.New("the output hosts is not known until the plan is applied, so Slipway cannot tell which nodes to drain; make it a list whose length is known")
	case unknown("hosts") && pl.Machines.Built != nil:
		p.add(v1.ObjectChange{
			Action:      v1.ActionUpdate,
			ObjectID:    v1.ObjectID{APIGroup: apiGroup, Kind: "Hosts"},
			Fields:      []v1.FieldChange{},
			Destructive: true, Note: "they are not known until the plan is applied, so any that go are not drained",
		}, "hosts", "")
		fallthrough
	case unknown("hosts"):
		return []string{"make a cluster of the module's hosts, with kubeadm"}, nil
	}
	p.Leaving = pl.leaving(outputs)
	p.outputs = &outputs
	for _, address := range p.Leaving {
		id := pl.stack.Outputs.IDs()[address]
		host := v1.ObjectChange{
			Action: v1.ActionDelete, ObjectID: v1.ObjectID{APIGroup: apiGroup, Kind: "Host", Name: address},
			Fields: []v1.FieldChange{},
		}
		switch {
		case vanished(shown, func(drift *tfjson.ResourceChange) bool { return idOf(drift) == id }):
			p.Gone = append(p.Gone, address)
			host.Note = "its machine is gone already"
		case pl.Machines.Built != nil && pl.Machines.Built.Host(address) == nil:
			host.Note = "it is not in the cluster"
		default:
			host.Destructive = true
			host.Note = "it is drained first"
		}
		p.add(host, "host "+address, id)
	}
	return pl.installation(outputs, p.Leaving)
}

// placeholder returns a value for an unknown output, so that the rest can be validated before any machine is created.
func placeholder(pointer string) any {
	path := strings.Split(pointer, "/")
	switch {
	case len(path) < 3 || path[1] != "hosts":
	case len(path) == 3:
		return map[string]any{"id": "new", "host": fmt.Sprintf("new-%s.invalid", path[2]), "role": blueprint.Worker}
	case path[3] == "nodeAddress" || path[3] == "role" || len(path) == 4 &&
		(path[3] == "labels" || path[3] == "taints"):
		return nil
	default:
		return fmt.Sprintf("new-%s.invalid", path[2])
	}
	return "new.invalid"
}

// planFlags limits a plan to some targets, if there are any, and asks for the replacements that were triggered and are
// still to be made.
func (pl planner) planFlags(targets []string) (flags []string) {
	for _, address := range targets {
		flags = append(flags, "-target="+address)
	}
	if len(pl.stack.Triggered) == 0 { // That saves parsing the state.
		return flags
	}
	instances := instancesIn(pl.Machines.State)
	for _, address := range slices.Sorted(maps.Keys(pl.stack.Triggered)) {
		if instances[address].fingerprint == pl.stack.Triggered[address] {
			flags = append(flags, "-replace="+address)
		}
	}
	return flags
}

// installation returns the steps that follow an apply with these outputs, or why they cannot form a cluster.
func (pl planner) installation(outputs blueprint.Outputs, leaving []string) ([]string, error) {
	if pl.bare == nil {
		if err := pl.Agent.Available(); err != nil {
			return nil, err
		}
		return []string{"install the agent by the module's kubeconfig, or bring it up to date"}, nil
	}
	next, problems := pl.bare.On(outputs)
	if problems.Failed() {
		return nil, problems
	}
	built := pl.Machines.Built
	if built != nil {
		built = built.Without(leaving)
		if len(built.With(blueprint.ControlPlane)) == 0 {
			return nil, errors.New("every control plane would go at once, and the cluster with them; replace them one change at a time, or delete the cluster")
		}
	}
	if refusals := blueprint.Refusals(built, next); refusals != nil {
		return nil, errors.New(strings.Join(refusals, "; "))
	}
	return blueprint.Steps(built, next), nil
}
