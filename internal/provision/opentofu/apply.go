package opentofu

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// applier applies approved plans, in stages if the workers need that, and recovers from interrupted applies.
type applier struct {
	*run
	planner planner
	nodes   nodeManager
}

// converge applies the released module call, unless the state already results from it. Drift is fixed only by a plan
// that has shown it.
func (a applier) converge(ctx context.Context) error {
	var approved saved
	if err := provision.Recall(a.Approved, &approved); err != nil {
		return err
	}
	approval := digest(a.Approved)
	call := digest(a.call)
	if approved.Call != call || a.stack.Done == approval { // The approval is for another call, or is used up.
		if a.stack.Applied == call {
			return nil
		}
		approved = saved{}
	}
	begin := func() {
		a.Machines.Made = true
		a.stack.Begun = approval
	}
	err := a.applyApproved(ctx, approved, a.stack.Begun == approval, begin)
	if errors.Is(err, errUnsaved) && ctx.Err() == nil {
		// Plan again at once, so that the user gets the plan to approve without a retry.
		_, planErr := a.planAgain(ctx, approved)
		return errors.Join(err, planErr)
	}
	if err != nil {
		return err
	}
	return a.storeOutputs(ctx, func() {
		a.stack.Applied = call
		a.stack.Done = approval
		a.stack.Secrets = a.secrets
	})
}

// applyApproved applies the saved plan if it is still current. Otherwise it plans again, before each stage that the
// workers need.
// begin is called within the save that precedes each apply.
func (a applier) applyApproved(ctx context.Context, approved saved, begun bool, begin func()) error {
	chosen := approved
	stale := begun || approved.State != digest(a.Machines.State) || approved.Loss != a.loss()
	staged := !approved.AtOnce && approved.Leaving != nil
	if stale || staged {
		last, err := a.rollWorkers(ctx, approved, begin)
		if err != nil {
			return err
		}
		chosen = last.saved
	}
	if err := a.prepare(ctx, chosen.Providers); err != nil {
		return err
	}
	if _, err := a.nodes.awaitWorkers(ctx, chosen.Leaving); err != nil {
		return err
	}
	if err := a.nodes.remove(ctx, chosen.Leaving, chosen.Gone); err != nil {
		return err
	}
	return a.Step("apply OpenTofu's plan", func() error { return a.apply(ctx, chosen, begin) })
}

// planAgain plans from the current state. If that needs more than was approved, it fails and leaves the new plan in the
// task's outcome.
func (a applier) planAgain(ctx context.Context, approved saved) (p *planned, err error) {
	if err := a.prepare(ctx, approved.Providers); err != nil {
		return nil, err
	}
	err = a.Step("plan again from the current state", func() (err error) {
		if p, err = a.planner.plan(ctx); err != nil {
			return err
		}
		for _, s := range p.Allows {
			if (s.Destructive || a.Manual) && !approved.covers(s) {
				a.Outcome = provision.Outcome{Findings: p.findings(), Changes: p.Changes, Saved: p.Saved}
				if s.Loss != "" {
					s.Text += ", perhaps a second time"
				}
				return fmt.Errorf("OpenTofu would now %s, which nobody has approved; see the plan in slipway describe cluster %s",
					s.Text, a.Cluster)
			}
		}
		return nil
	})
	return p, err
}

// apply applies a saved plan. It first calls note and saves that an apply has begun, so that a crash can be recovered
// from.
func (a applier) apply(ctx context.Context, p saved, note func()) error {
	providers, err := a.folder.read(lockFile)
	if err != nil {
		return fmt.Errorf("read the providers' lock file: %w", err)
	}
	if err := a.folder.write(planFile, p.File); err != nil {
		return err
	}
	err = a.save(ctx, func() {
		note()
		if a.Machines.State == "" {
			a.Machines.State = emptyState()
		}
		if p.Settles || a.suspects() == nil && a.lossCause() == "" { // The approval has shown any possible duplicates.
			a.stack.Unsaved = unsaved{}
			a.Machines.Restored = ""
		}
		a.stack.Creating = a.creating(p.Allows)
		a.stack.Split = p.Split
		a.stack.Applied = ""
		a.stack.Folder = a.folder.name()
		a.stack.Module = digest(a.call.Module)
		a.stack.Providers = string(providers)
		a.stack.Secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.stack.Secrets, a.secrets))))
	})
	if err != nil {
		return err
	}
	applyErr := a.tofu(ctx, nil, "apply", "-json", "-input=false", planFile)
	rescueErr := a.rescue(ctx, a.folder, applyErr == nil || a.folder.exitedCleanly()) // Also after a failed apply.
	if err := errors.Join(applyErr, rescueErr); err != nil {
		return err
	}
	return a.save(ctx, func() {
		for _, s := range p.Allows {
			delete(a.stack.Triggered, s.Subject)
		}
	})
}

// inspect changes nothing, not even the state. Drift becomes a plan to approve.
func (a applier) inspect(ctx context.Context) error {
	if err := a.prepare(ctx, ""); err != nil {
		return err
	}
	var p *planned
	err := a.Step("look for drift", func() (err error) {
		p, err = a.planner.plan(ctx)
		return err
	})
	switch {
	case err != nil:
		return err
	case len(p.Changes) > 0:
		a.Outcome = provision.Outcome{Findings: p.findings(), Changes: p.Changes, Saved: p.Saved}
		return nil
	case a.bare != nil:
		return a.nodes.runKubeadm(ctx)
	}
	return a.Step("look for the agent", func() error {
		cluster, err := a.Agent.Connect(a.Task, p.kubeconfig, false)
		if err != nil {
			return err
		}
		return cluster.Inspect(ctx)
	})
}

// storeOutputs stores the outputs of an apply, and calls note within the same save. A host that the plan had and the
// outputs lack is gone without a drain.
func (a applier) storeOutputs(ctx context.Context, note func()) error {
	var printed bytes.Buffer
	var all v1.Node
	if err := a.tofu(ctx, &printed, "output", "-json", wrapper); err != nil {
		return err
	}
	if err := all.UnmarshalJSON(printed.Bytes()); err != nil {
		return fmt.Errorf("read the module's outputs: %w", err)
	}
	outputs, kubeconfig := outputsIn(&all)
	if a.bare == nil {
		outputs = blueprint.Outputs{}
	} else {
		_, problems := a.bare.On(outputs)
		if problems.Failed() {
			return problems
		}
	}
	gone := a.leaving(outputs)
	if err := a.nodes.remove(ctx, gone, gone); err != nil {
		return err
	}
	a.kubeconfig = kubeconfig
	return a.save(ctx, func() {
		note()
		a.stack.Outputs = outputs
	})
}
