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

	"github.com/slipway-fleet/slipway/internal/blueprint"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/tree"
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
}

// step is a change, as far as an approval is about it.
type step struct {
	Action revision.Action `json:"action"`
	// Subject is an address. Victim tells the thing that is destroyed there from one that has taken its place since.
	Subject     string `json:"subject"`
	Victim      string `json:"victim,omitempty"`
	Destructive bool   `json:"destructive,omitempty"`
	Text        string `json:"-"`
}

// covers reports whether a step is one of the plan's, or what is left of one.
func (s saved) covers(next step) bool {
	return slices.ContainsFunc(s.Allows, func(allowed step) bool {
		if next.Destructive {
			return allowed.Destructive && allowed.Subject == next.Subject && allowed.Victim == next.Victim
		}
		return allowed.Subject == next.Subject && (allowed.Action == next.Action || allowed.Action == revision.Replace)
	})
}

// planned is a plan that has just been made.
type planned struct {
	saved
	plan.Forecast
	kubeconfig string
}

func (p *planned) add(change plan.Change, subject, victim string) {
	p.Changes = append(p.Changes, change)
	p.Allows = append(p.Allows, step{change.Action, subject, victim, change.Destructive, fmt.Sprintf("%s %s", change.Action, change.ID)})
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

// planFile has tofu plan. That stores nothing, so it takes no lock.
func (r *run) planFile(ctx context.Context, flags ...string) ([]byte, error) {
	if err := r.prepare(ctx, ""); err != nil {
		return nil, err
	}
	if err := r.tofu(ctx, nil, append([]string{"plan", "-json", "-input=false", "-lock=false", "-var-file=" + variablesFile, "-out=" + planFile}, flags...)...); err != nil {
		return nil, err
	}
	return r.folder.read(planFile)
}

// plan works out the way from the state to the call, or why no cluster could come of that.
func (r *run) plan(ctx context.Context) (*planned, error) {
	file, err := r.planFile(ctx)
	if err != nil {
		return nil, err
	}
	var printed bytes.Buffer
	var shown tfjson.Plan
	shown.UseJSONNumber(true)
	if err := r.tofu(ctx, &printed, "show", "-json", planFile); err != nil {
		return nil, err
	}
	providers, err := r.folder.read(lockFile)
	if err := errors.Join(err, json.Unmarshal(printed.Bytes(), &shown)); err != nil {
		return nil, fmt.Errorf("read OpenTofu's plan: %w", err)
	}
	p := &planned{saved: saved{Call: digest(r.call), State: digest(r.Machines.State), Providers: string(providers), File: file}}
	for _, resource := range shown.ResourceChanges {
		change, changes := r.change(resource)
		if change.Action == revision.Create && vanished(&shown, func(drift *tfjson.ResourceChange) bool { return drift.Address == resource.Address }) {
			change.Destructive, change.Note = true, "the one in the state is not found; if the account or the region has changed, it stays there unmanaged"
		}
		if changes {
			p.add(change, resource.Address, victim(resource))
		}
	}
	applying := "apply OpenTofu's plan of " + problem.Count(len(p.Changes), "change")
	then, err := r.foresee(p, &shown)
	if err != nil {
		return nil, err
	}
	if len(p.Leaving) > 0 {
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
	all := tree.From(overlay(change.After, change.AfterUnknown, "", standIn), problem.Position{})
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
		p.add(plan.Change{
			Action: revision.Update, ID: revision.ID{APIGroup: apiGroup, Kind: "Hosts"}, Fields: []plan.Field{},
			Destructive: true, Note: "they are not known until the plan is applied, so any that go are not drained",
		}, "hosts", "")
		fallthrough
	case unknown("hosts"):
		return []string{"make a cluster of the module's hosts, with kubeadm"}, nil
	}
	p.Leaving = r.leaving(outputs)
	drained := "it is drained first"
	if built := r.Machines.Built; built != nil && len(built.With(blueprint.Worker)) > 0 && len(built.Without(p.Leaving).With(blueprint.Worker)) == 0 {
		drained += "; no worker stays, so pods have none until a new one has joined"
	}
	for _, address := range p.Leaving {
		id := r.stack.Outputs.IDs()[address]
		host := plan.Change{Action: revision.Delete, ID: revision.ID{APIGroup: apiGroup, Kind: "Host", Name: address}, Fields: []plan.Field{}}
		if vanished(shown, func(drift *tfjson.ResourceChange) bool { return idOf(drift) == id }) {
			p.Gone, host.Note = append(p.Gone, address), "its machine is gone already"
		} else {
			host.Destructive, host.Note = true, drained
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
