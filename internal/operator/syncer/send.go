package syncer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// sender is the part of a pass that turns edited resources into plans.
type sender struct{ *pass }

// send makes one plan of all that has been edited, once that has stopped growing. What was refused is only checked again, and joins the edits once it passes.
func (p sender) send(ctx context.Context, due, all []*resource, complete bool) error {
	var edited, toDestroy, refused []*resource
	recheck := false
	for _, r := range due {
		last := p.attempts[r.GetUID()]
		wait := time.Until(last.again)
		same := last.contentHash == r.contentHash
		switch {
		case same && last.refusal != "":
			refused, recheck = append(refused, r), recheck || wait <= 0
			p.requeueWithin(wait)
		case same && wait > 0:
			p.requeueWithin(wait)
		case r.isDeleted():
			toDestroy = append(toDestroy, r)
		default:
			edited = append(edited, r)
		}
	}
	if recheck {
		passed, err := p.findAcceptable(ctx, nil, refused)
		for _, r := range passed {
			p.attempts[r.GetUID()].clearRefusal()
		}
		if err != nil || passed != nil {
			return err
		}
	}
	if !p.hasSettled(slices.Concat(edited, toDestroy), complete) {
		return nil
	}
	companions, err := p.companions(ctx, edited, all)
	if err == nil {
		err = p.start(ctx, append(edited, companions...), all)
	}
	if err != nil {
		return err
	}
	return p.start(ctx, toDestroy, nil)
}

// hasSettled waits for the caches too, since those may hold more of the same change.
func (p sender) hasSettled(edited []*resource, complete bool) bool {
	const maxWait = time.Minute
	var hashes []string
	for _, r := range edited {
		hashes = append(hashes, r.contentHash)
	}
	now := time.Now()
	sum := digest(hashes)
	if p.edits == "" {
		p.editsBegan = now
	}
	if p.edits != sum || !complete {
		p.edits, p.editsGrew = sum, now
	}
	wait := min(p.Quiet-now.Sub(p.editsGrew), maxWait-now.Sub(p.editsBegan))
	if wait > 0 && edited != nil {
		p.requeueWithin(wait)
		return false
	}
	p.edits = ""
	return true
}

// companions returns the resources that wait in a plan which cannot go on without one that has been edited:
// a halted rollout, or a waiting plan that is about to be superseded as a whole.
func (p sender) companions(ctx context.Context, edited, all []*resource) (companions []*resource, err error) {
	// By plan, whether it was that of some edited resource, and of one that is no cluster.
	theirs, complete, missed := map[string]bool{}, map[string]bool{}, false
	for _, r := range edited {
		last := p.attempts[r.GetUID()]
		theirs[last.plan], complete[last.plan], missed = true, complete[last.plan] || r.ref.Kind != v1.KindCluster, missed || last.missed
	}
	for _, r := range all {
		m := p.managed[r.ref]
		if m.PlannedHash != r.contentHash || r.fault.reason != "" || r.isDeleted() || slices.Contains(edited, r) {
			continue
		}
		open, err := p.plan(ctx, m.Plan)
		if err != nil {
			return nil, err
		}
		halted := cmp.Or(open.Rollout, &v1.Rollout{}).State == v1.RolloutStateHalted
		if halted && (missed || theirs[m.Plan]) || open.State == v1.PlanWaiting && complete[m.Plan] {
			companions = append(companions, r)
		}
	}
	return companions, nil
}

// start starts a plan of a batch. If that is refused as a whole, it finds who is at fault, and leaves the rest to the next pass.
func (p sender) start(ctx context.Context, batch, all []*resource) error {
	change, ready := p.change(ctx, batch)
	if len(ready) == 0 {
		return nil
	}
	change.Then, change.Others = v1.ThenStart, p.others(ready, all)
	result, problems, err := p.propose(ctx, change)
	if result != nil {
		p.accept(ready, result)
	}
	if problems == nil {
		return err
	}
	passed, err := p.findAcceptable(ctx, nil, ready)
	for i := 0; len(passed) == len(ready) && i < len(ready); i++ {
		p.record(ready[i], "", ready[i].describeProblems(problems))
	}
	return err
}

// others tells the server of the clusters that a batch leaves out, since their waves count too.
func (p sender) others(batch, all []*resource) map[string]string {
	sent, others := index(batch, func(r *resource) v1.DocumentRef { return r.ref }), map[string]string{}
	for _, r := range all {
		m := p.managed[r.ref]
		_, exists := p.clusters[r.ref.Name]
		if r.ref.Kind != v1.KindCluster || !exists || sent[r.ref] != nil || r.isDeleted() || cmp.Or(m.Resource.Name, r.name) != r.name {
			continue
		}
		others[r.ref.Name] = ""
		if r.fault.reason != "" || m.Resource.ContentHash != r.contentHash || m.Edited {
			others[r.ref.Name], p.attempts[r.GetUID()].missed = "it lacks what "+r.name+" says", true
		}
	}
	return others
}

// findAcceptable returns those of some resources that the server would take, after others that it would. It records why it refuses the rest.
func (p sender) findAcceptable(ctx context.Context, taken, batch []*resource) (passed []*resource, err error) {
	// What others choose from comes first. A destruction goes with no document.
	rank := func(r *resource) int {
		order := []v1.Kind{v1.KindCatalog, v1.KindTemplate, v1.KindSecret, v1.KindProfile, v1.KindPolicy, v1.KindAddon, v1.KindCluster}
		return slices.Index(order, r.ref.Kind)
	}
	batch = slices.SortedStableFunc(slices.Values(batch), func(a, b *resource) int { return cmp.Compare(rank(a), rank(b)) })
	change, ready := p.change(ctx, slices.Concat(taken, batch))
	batch = slices.DeleteFunc(ready, func(r *resource) bool { return slices.Contains(taken, r) })
	if len(batch) == 0 {
		return nil, nil
	}
	change.Then = v1.ThenCheck
	if len(batch) == 1 && batch[0].isDeleted() {
		change.Documents = nil
	}
	result, problems, err := p.propose(ctx, change)
	switch {
	case err != nil:
		return nil, err
	case result != nil:
		plans := newOutcome(slices.Concat(taken, batch), result)
		for _, r := range batch {
			errs := plans.refusalOf(r)
			if errs != nil || p.managed[r.ref].Resource.ContentHash == r.contentHash { // What is not blocked has gone ahead already.
				errs = plans.problemsOf(r)
			}
			if errs != nil {
				p.record(r, "", r.describeProblems(errs))
			} else {
				passed = append(passed, r)
			}
		}
		return passed, nil
	case len(batch) == 1:
		p.record(batch[0], "", batch[0].describeProblems(problems))
		return nil, nil
	}
	if passed, err = p.findAcceptable(ctx, taken, batch[:len(batch)/2]); err != nil {
		return nil, err
	}
	more, err := p.findAcceptable(
		ctx,
		slices.DeleteFunc(slices.Concat(taken, passed), func(r *resource) bool { return r.ref.Kind == v1.KindCluster }),
		batch[len(batch)/2:],
	)
	return append(passed, more...), err
}

// propose returns one of a plan, why the server refuses the request, and why it has not judged it.
func (p sender) propose(ctx context.Context, change v1.Change) (*v1.Plan, v1.Problems, error) {
	p.requeueWithin(0)
	result, err := p.server.Plans().Propose(ctx, change)
	problems, ok := errors.AsType[v1.Problems](err)
	if ok {
		return nil, problems.Errors(), nil
	}
	if isRefusal(err) {
		return nil, v1.Problems{{Message: err.Error()}}, nil
	}
	return result, nil, err
}

// change leaves out a resource whose password cannot be read, and records that.
func (p sender) change(ctx context.Context, batch []*resource) (change v1.Change, ready []*resource) {
	change = v1.Change{Source: p.Source, Resources: map[string]v1.SourceResource{}, StartOptions: v1.StartOptions{SkipBlocked: true}}
	for _, r := range batch {
		if r.isDeleted() {
			change.Destroy = append(change.Destroy, r.ref.Name)
		} else if doc, err := p.locate(ctx, r); err == nil {
			change.Documents = append(change.Documents, v1.Locate(doc))
		} else {
			p.record(r, "", err.Error())
			continue
		}
		from := v1.SourceResource{Name: r.name, ContentHash: r.contentHash}
		if r.ref.Kind == v1.KindTemplate {
			from.ContentHash = ""
		}
		change.Resources[r.ref.String()], ready = from, append(ready, r)
	}
	return change, ready
}
