package opentofu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// saved is a plan of OpenTofu's, with what approving it allows.
type saved struct {
	// Call and State name what it was made from. It can be applied only with the same Providers.
	Call      string `json:"call"`
	State     string `json:"state"`
	Providers string `json:"providers"`
	File      []byte `json:"file"`
	Allows    []step `json:"allows,omitempty"`
	// Leaving are the hosts to take out before it is applied, and Gone those of them whose machines are no more.
	Leaving []string `json:"leaving,omitempty"`
	Gone    []string `json:"gone,omitempty"`
	// AtOnce tells that File may be applied as it is although hosts leave: no worker needs a stage of its own.
	AtOnce bool `json:"atOnce,omitempty"`
	// Loss names what the state may have lost when it was made. Settles tells that its steps have shown that.
	Loss    string `json:"loss,omitempty"`
	Settles bool   `json:"settles,omitempty"`
	// Split is as in the stack.
	Split []string `json:"split,omitempty"`
}

// step is a change, as far as an approval is about it.
type step struct {
	Action v1.Action `json:"action"`
	// Subject is an address. Victim tells the thing that is destroyed there from one that has taken its place since.
	Subject     string `json:"subject"`
	Victim      string `json:"victim,omitempty"`
	Destructive bool   `json:"destructive,omitempty"`
	// Loss is set if the step may make something twice.
	Loss string `json:"loss,omitempty"`
	Text string `json:"-"`
}

// covers reports whether a step is one of the plan's, or what is left of one.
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
	// outputs have stand-ins for what is not known yet. They are nil unless the hosts are a list.
	outputs *blueprint.Outputs
}

func (p *planned) add(change v1.ObjectChange, subject, victim string) {
	p.Changes = append(p.Changes, change)
	p.Allows = append(p.Allows, step{change.Action, subject, victim, change.Destructive, "", fmt.Sprintf("%s %s", change.Action, change.ObjectID)})
}

// findings returns the plan in a few lines.
func (p *planned) findings() (lines []string) {
	const most = 20
	for _, s := range p.Allows[:min(len(p.Allows), most)] {
		lines = append(lines, s.Text)
	}
	if more := len(p.Allows) - most; more > 0 {
		lines = append(lines, "make "+problem.Count(more, "more change"))
	}
	return lines
}

// planFile has tofu plan, and returns the file with what is in it. That stores nothing, so it takes no lock.
func (r *run) planFile(ctx context.Context, flags ...string) ([]byte, *tfjson.Plan, error) {
	if err := r.prepare(ctx, ""); err != nil {
		return nil, nil, err
	}
	args := append([]string{"plan", "-json", "-input=false", "-lock=false", "-var-file=" + variablesFile, "-out=" + planFile}, flags...)
	if err := r.splittingVariables(func() error { return r.tofu(ctx, nil, args...) }); err != nil {
		return nil, nil, err
	}
	var printed bytes.Buffer
	if err := r.tofu(ctx, &printed, "show", "-json", planFile); err != nil {
		return nil, nil, err
	}
	var shown tfjson.Plan
	shown.UseJSONNumber(true)
	if err := json.Unmarshal(printed.Bytes(), &shown); err != nil {
		return nil, nil, fmt.Errorf("read OpenTofu's plan: %w", err)
	}
	file, err := r.folder.read(planFile)
	return file, &shown, err
}

// planResources plans the module's resources, as far as some flags of tofu's allow.
func (r *run) planResources(ctx context.Context, flags ...string) (*planned, error) {
	file, shown, err := r.planFile(ctx, flags...)
	if err != nil {
		return nil, err
	}
	providers, err := r.folder.read(lockFile)
	if err != nil {
		return nil, fmt.Errorf("read the providers' lock file: %w", err)
	}
	p := &planned{shown: shown, saved: saved{
		Call: digest(r.call), State: digest(r.Machines.State), Loss: r.loss(), Providers: string(providers), Split: r.split, File: file,
	}}
	const notFound = "the one in the state is not found; if the account or the region has changed, it stays there unmanaged"
	for _, resource := range shown.ResourceChanges {
		change, changes := r.change(resource)
		if change.Action == v1.ActionCreate && vanished(shown, func(drift *tfjson.ResourceChange) bool { return drift.Address == resource.Address }) {
			change.Destructive, change.Note = true, notFound
		}
		if changes {
			p.add(change, resource.Address, victim(resource))
		}
	}
	for _, drift := range shown.ResourceDrift { // tofu drops in silence what it does not find, if the module no longer has it.
		planned := slices.ContainsFunc(p.Allows, func(s step) bool { return s.Subject == drift.Address })
		if drift.Mode == tfjson.ManagedResourceMode && drift.Change.Actions.Delete() && !planned {
			dropped := v1.ObjectChange{Action: v1.ActionDelete, ObjectID: r.idAt(drift.Address), Fields: []v1.FieldChange{}, Destructive: true, Note: notFound}
			p.add(dropped, drift.Address, victim(drift))
		}
	}
	return p, nil
}

// plan works out the way from the state to the call, or why no cluster could come of that.
func (r *run) plan(ctx context.Context) (*planned, error) {
	p, err := r.planResources(ctx, r.planFlags(nil)...)
	if err != nil {
		return nil, err
	}
	applying := "apply OpenTofu's plan of " + problem.Count(len(p.Changes), "change")
	r.warnOfDuplicates(p)
	then, err := r.foresee(p, p.shown)
	if err != nil {
		return nil, err
	}
	if p.Steps, err = r.rollSteps(p); err != nil {
		return nil, err
	}
	if p.AtOnce = p.Steps == nil; p.AtOnce && len(p.Leaving) > 0 {
		p.Steps = []string{"drain " + problem.Names("host", p.Leaving) + " where that can be done, and take each out of the cluster"}
	}
	p.Steps = slices.Concat(p.Steps, []string{applying}, then)
	p.Saved, err = json.Marshal(p.saved)
	return p, err
}

// vanished reports whether the state has a resource that the provider no longer finds.
func vanished(shown *tfjson.Plan, is func(*tfjson.ResourceChange) bool) bool {
	return slices.ContainsFunc(shown.ResourceDrift, func(drift *tfjson.ResourceChange) bool { return drift.Change.Actions.Delete() && is(drift) })
}

// foresee adds what a plan's outputs mean for the cluster, and returns the steps after the apply.
func (r *run) foresee(p *planned, shown *tfjson.Plan) ([]string, error) {
	change := shown.OutputChanges[wrapper]
	if change == nil {
		return nil, errors.New("the module has no outputs")
	}
	all := tree.From(overlay(change.After, change.AfterUnknown, "", standIn), v1.Position{})
	outputs, kubeconfig := outputsIn(all)
	p.kubeconfig = kubeconfig
	destroys := slices.ContainsFunc(p.Allows, func(s step) bool { return s.Destructive })
	switch unknown := func(key string) bool { return all.Scalar() || all.Get(key).Scalar() }; {
	case r.bare == nil && !unknown("kubeconfig"):
		return nil, errors.New("the module needs an output kubeconfig; or an output hosts, and an SSHConfig among the template's sections")
	case r.bare == nil:
		return r.installation(outputs, nil)
	case unknown("hosts") && destroys && r.Machines.Built != nil:
		return nil, errors.New("the output hosts is not known until the plan is applied, so Slipway cannot tell which nodes to drain; make it a list whose length is known")
	case unknown("hosts") && r.Machines.Built != nil:
		p.add(v1.ObjectChange{
			Action: v1.ActionUpdate, ObjectID: v1.ObjectID{APIGroup: apiGroup, Kind: "Hosts"}, Fields: []v1.FieldChange{},
			Destructive: true, Note: "they are not known until the plan is applied, so any that go are not drained",
		}, "hosts", "")
		fallthrough
	case unknown("hosts"):
		return []string{"make a cluster of the module's hosts, with kubeadm"}, nil
	}
	p.Leaving = r.leaving(outputs)
	p.outputs = &outputs
	for _, address := range p.Leaving {
		id := r.stack.Outputs.IDs()[address]
		host := v1.ObjectChange{Action: v1.ActionDelete, ObjectID: v1.ObjectID{APIGroup: apiGroup, Kind: "Host", Name: address}, Fields: []v1.FieldChange{}}
		switch {
		case vanished(shown, func(drift *tfjson.ResourceChange) bool { return idOf(drift) == id }):
			p.Gone, host.Note = append(p.Gone, address), "its machine is gone already"
		case r.Machines.Built != nil && r.Machines.Built.Host(address) == nil:
			host.Note = "it is not in the cluster"
		default:
			host.Destructive, host.Note = true, "it is drained first"
		}
		p.add(host, "host "+address, id)
	}
	return r.installation(outputs, p.Leaving)
}

// standIn takes the place of an output that is not known yet, so that all else about it can be checked before a machine is paid for.
func standIn(pointer string) any {
	switch path := strings.Split(pointer, "/"); {
	case len(path) < 3 || path[1] != "hosts":
	case len(path) == 3:
		return map[string]any{"id": "new", "host": fmt.Sprintf("new-%s.invalid", path[2]), "role": blueprint.Worker}
	case path[3] == "nodeAddress" || path[3] == "role" || len(path) == 4 && (path[3] == "labels" || path[3] == "taints"):
		return nil
	default:
		return fmt.Sprintf("new-%s.invalid", path[2])
	}
	return "new.invalid"
}
