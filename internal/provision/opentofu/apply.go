package opentofu

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-fleet/slipway/internal/provision"
)

// converge brings the resources to what is released, unless they are there: drift is mended only by a plan that has shown it.
func (r *run) converge(ctx context.Context) error {
	var approved saved
	if err := provision.Recall(r.Approved, &approved); err != nil {
		return err
	}
	name, call := digest(r.Approved), digest(r.call)
	if approved.Call != call || r.stack.Done == name {
		if approved = (saved{}); r.stack.Applied == call {
			return nil
		}
	}
	begin := func() { r.Machines.Made, r.stack.Begun = true, name }
	err := r.applyApproved(ctx, approved, r.stack.Begun == name, begin)
	if errors.Is(err, errUnsaved) && ctx.Err() == nil { // This raises the plan that a retry would.
		_, question := r.planAgain(ctx, approved)
		return errors.Join(err, question)
	}
	if err != nil {
		return err
	}
	return r.conclude(ctx, func() { r.stack.Applied, r.stack.Done, r.stack.Secrets = call, name, r.secrets })
}

// applyApproved applies the saved plan if that still fits. Otherwise it plans again, before each stage that the workers need.
func (r *run) applyApproved(ctx context.Context, approved saved, begun bool, begin func()) error {
	chosen := approved
	if begun || approved.State != digest(r.Machines.State) || approved.Loss != r.loss() || !approved.AtOnce && approved.Leaving != nil {
		last, err := r.rollWorkers(ctx, approved, begin)
		if err != nil {
			return err
		}
		chosen = last.saved
	}
	if err := r.prepare(ctx, chosen.Providers); err != nil {
		return err
	}
	if _, err := r.awaitWorkers(ctx, chosen.Leaving); err != nil {
		return err
	}
	if err := r.remove(ctx, chosen.Leaving, chosen.Gone); err != nil {
		return err
	}
	return r.Step("apply OpenTofu's plan", func() error { return r.apply(ctx, chosen, begin) })
}

// planAgain stops the task, with a plan to approve, if that goes further than the last.
func (r *run) planAgain(ctx context.Context, approved saved) (p *planned, err error) {
	if err := r.prepare(ctx, approved.Providers); err != nil {
		return nil, err
	}
	err = r.Step("plan again from the current state", func() (err error) {
		if p, err = r.plan(ctx); err != nil {
			return err
		}
		for _, s := range p.Allows {
			if (s.Destructive || r.Manual) && !approved.covers(s) {
				r.Outcome = provision.Outcome{Findings: p.findings(), Changes: p.Changes, Saved: p.Saved}
				if s.Loss != "" {
					s.Text += ", perhaps a second time"
				}
				return fmt.Errorf("OpenTofu would now %s, which nobody has approved; see the plan in slipway describe cluster %s", s.Text, r.Cluster)
			}
		}
		return nil
	})
	return p, err
}

// apply carries out a saved plan, after noting that the state is about to change.
func (r *run) apply(ctx context.Context, p saved, note func()) error {
	providers, err := r.folder.read(lockFile)
	if err != nil {
		return err
	}
	if err := r.folder.write(planFile, p.File); err != nil {
		return err
	}
	err = r.save(ctx, func() {
		note()
		if r.Machines.State == "" {
			r.Machines.State = emptyState()
		}
		if p.Settles || r.suspects() == nil && r.lossCause() == "" { // Its approval has shown what may be made twice, if anything.
			r.stack.Unsaved, r.Machines.Restored = unsaved{}, ""
		}
		r.stack.Creating, r.stack.Split = r.creating(p.Allows), p.Split
		r.stack.Applied, r.stack.Folder, r.stack.Module, r.stack.Providers = "", r.folder.name(), digest(r.call.Module), string(providers)
		r.stack.Secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.stack.Secrets, r.secrets))))
	})
	if err != nil {
		return err
	}
	err = r.tofu(ctx, nil, "apply", "-json", "-input=false", planFile)
	if err := errors.Join(err, r.rescue(ctx, r.folder, err == nil || r.folder.endedInOrder())); err != nil {
		return err
	}
	return r.save(ctx, func() {
		for _, s := range p.Allows {
			delete(r.stack.Triggered, s.Subject)
		}
	})
}

// inspect changes nothing, not even the state. Drift becomes a plan to approve.
func (r *run) inspect(ctx context.Context) error {
	if err := r.prepare(ctx, ""); err != nil {
		return err
	}
	var p *planned
	err := r.Step("look for drift", func() (err error) {
		p, err = r.plan(ctx)
		return err
	})
	switch {
	case err != nil:
		return err
	case len(p.Changes) > 0:
		r.Outcome = provision.Outcome{Findings: p.findings(), Changes: p.Changes, Saved: p.Saved}
		return nil
	case r.bare != nil:
		return r.onHosts(r.stack.Outputs, func() error { return r.Kubeadm.Run(ctx, r.Task) })
	}
	return r.Step("look for the agent", func() error {
		cluster, err := r.Agent.Connect(r.Task, p.kubeconfig, false)
		if err != nil {
			return err
		}
		return cluster.Inspect(ctx)
	})
}
