package opentofu

import (
	"context"
	"encoding/json"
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
	chosen := approved
	if approved.State != digest(r.Machines.State) || r.stack.Begun == name {
		p, err := r.planAgain(ctx, approved)
		if err != nil {
			return err
		}
		chosen = p.saved
	}
	if err := r.prepare(ctx, chosen.Providers); err != nil {
		return err
	}
	if err := r.remove(ctx, chosen.Leaving, chosen.Gone); err != nil {
		return err
	}
	err := r.Step("apply OpenTofu's plan", func() error {
		return r.apply(ctx, chosen.File, func() { r.Machines.Made, r.stack.Begun = true, name })
	})
	if err != nil {
		return err
	}
	return r.conclude(ctx, func() { r.stack.Applied, r.stack.Done, r.stack.Secrets = call, name, r.secrets })
}

// planAgain stops the task, with a plan to approve, if that goes further than the last.
func (r *run) planAgain(ctx context.Context, approved saved) (p *planned, err error) {
	if err := r.prepare(ctx, approved.Providers); err != nil {
		return nil, err
	}
	err = r.Step("plan again, as no saved plan fits the state", func() (err error) {
		if p, err = r.plan(ctx); err != nil {
			return err
		}
		for _, s := range p.Allows {
			if (s.Destructive || r.Manual) && !approved.covers(s) {
				r.Outcome = provision.Outcome{Findings: p.findings(), Changes: p.Changes, Saved: p.Saved}
				return fmt.Errorf("OpenTofu would now %s, which nobody has approved; see the plan in slipway describe cluster %s", s.Text, r.Cluster)
			}
		}
		return nil
	})
	return p, err
}

// apply carries out a saved plan, after noting that the state is about to change.
func (r *run) apply(ctx context.Context, file []byte, note func()) error {
	providers, unread := r.folder.read(lockFile)
	err := errors.Join(unread, r.folder.write(planFile, file))
	if err == nil {
		err = r.save(ctx, func() {
			note()
			r.stack.Applied, r.stack.Folder, r.stack.Module, r.stack.Providers = "", r.folder.name(), digest(r.call.Module), string(providers)
			r.stack.Secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.stack.Secrets, r.secrets))))
		})
	}
	if err != nil {
		return err
	}
	err = r.tofu(ctx, nil, "apply", "-json", "-input=false", planFile)
	if errors.Is(err, errKilled) { // The next task says what that may have cost.
		return err
	}
	return errors.Join(err, r.rescue(ctx, r.folder))
}

// recover sets right what an apply has left that outlived its server. Only the holder of the cluster's lease gets here, so any lock is stale.
func (r *run) recover(ctx context.Context) error {
	if r.stack.Folder == "" && r.stack.Lock == nil {
		return nil
	}
	return r.Step("unlock the state", func() error {
		left, err := r.Tofu.await(ctx, r.stack.Folder)
		if err != nil {
			return err
		}
		if left == nil || !left.has(rescuedFile) {
			r.Log("", "warning: the last apply has not been seen to end. What it made after it last stored the state is not in it; its log tells what that may be")
		}
		if left != nil {
			defer left.close()
		}
		return r.rescue(ctx, left)
	})
}

// rescue stores the state that tofu has written to its folder, which may be nil, if it could not reach the backend.
func (r *run) rescue(ctx context.Context, from *folder) error {
	if from == nil || !from.has(rescuedFile) {
		return r.save(ctx, func() { r.stack.Folder, r.stack.Lock = "", nil })
	}
	state, err := from.read(rescuedFile)
	if err == nil && !json.Valid(state) {
		err = errors.New("it is cut short")
	}
	if err != nil {
		r.Log("", "warning: the state that the last apply has left cannot be read, so the stored one stays: %v", err)
		return r.rescue(ctx, nil)
	}
	r.Log("", "storing the state that the last apply has left on this server")
	if err := r.save(ctx, func() { r.Machines.State, r.stack.Folder, r.stack.Lock = string(state), "", nil }); err != nil {
		return err
	}
	return from.remove(rescuedFile)
}

// destroy plans first, so that a resource which must not be destroyed stops it before a host is reset.
func (r *run) destroy(ctx context.Context) error {
	if r.Machines.State == "" {
		return nil
	}
	if err := r.prepare(ctx, ""); err != nil {
		return err
	}
	var file []byte
	err := r.Step("plan the destruction", func() (err error) {
		file, err = r.planFile(ctx, "-destroy")
		return err
	})
	if err != nil {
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
		return r.apply(ctx, file, func() {
			r.Machines.Made, r.Machines.Built, r.Machines.Kubeconfig, r.stack.Outputs.Hosts = false, nil, "", nil
		})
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
