package plans

import (
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/addons/ownership"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// cancelOlder takes out of older plans what this one goes back on, and ends those that it overtakes whole.
func (r *run) cancelOlder(tx *db.Tx) (done int, finished bool, _ error) {
	type cancellation struct{ plan, cluster string }
	var all []cancellation
	for _, c := range r.Summary.Cancels {
		if c.Clusters == nil {
			all = append(all, cancellation{plan: c.Plan})
		}
		for _, cluster := range c.Clusters {
			all = append(all, cancellation{c.Plan, cluster})
		}
	}
	chunk, finished := nextOf(r.work, all, tx.ChunkSize)
	expected := map[string]string{}
	for _, c := range chunk {
		if c.cluster != "" {
			expected[c.cluster] = c.plan
			continue
		}
		ended, err := pending.End(tx, c.plan, v1.PlanWaiting, v1.PlanSuperseded)
		if err != nil {
			return 0, false, err
		}
		if ended {
			r.notes = append(r.notes, "plan "+c.plan+" is now superseded")
		}
	}
	if len(expected) == 0 {
		return len(chunk), finished, nil
	}
	open, err := plandb.OpenPlans(tx, slices.Collect(maps.Keys(expected))...)
	if err != nil {
		return 0, false, err
	}
	maps.DeleteFunc(open, func(cluster, id string) bool { return expected[cluster] != id })
	return len(chunk), finished, r.takeOut(tx, slices.Collect(maps.Keys(open)), r.tookPlace())
}

func (r *run) tookPlace() string { return "plan " + r.id + " took its place" }

func (r *run) takeOut(tx *db.Tx, clusters []string, reason string) error {
	removals, err := pending.TakeOut(tx, r.id, clusters, reason)
	r.removals = append(r.removals, removals...)
	return err
}

// nextParts reads and checks the next chunk of the plan's parts.
func (r *run) nextParts(tx *db.Tx) (checked *checkedParts, finished bool, _ error) {
	parts, err := plandb.PartsAfter(tx, r.id, r.work.DoneUpTo)
	if err != nil {
		return nil, false, err
	}
	if len(parts) > 0 {
		r.work.DoneUpTo = parts[len(parts)-1].Unit
	}
	checked, err = r.checkParts(tx, parts)
	return checked, len(parts) < tx.ChunkSize, err
}

// drop takes stale parts out of the plan. While the start can still be refused, they may refuse it instead.
func (r *run) drop(tx *db.Tx, stale map[string]string) error {
	if len(stale) == 0 {
		return nil
	}
	if err := pending.Drop(tx, r.id, stale); err != nil {
		return err
	}
	left, err := plandb.HasParts(tx, r.id)
	if err == nil && r.strict && (r.refuseStale || !left) {
		return staleError(r.id, stale)
	}
	return err
}

// openParts makes each part its cluster's open one and reserves what it needs.
// A part that goes ahead of the open one reserves nothing before its release.
func (r *run) openParts(tx *db.Tx) (done int, finished bool, _ error) {
	checked, finished, err := r.nextParts(tx)
	if err != nil {
		return 0, false, err
	}
	if err := r.noteNewerPlans(tx, checked); err != nil {
		return 0, false, err
	}
	var opened, unkept []*plandb.Part
	var ahead []string
	for _, part := range checked.parts {
		switch {
		case checked.stale[part.Unit] != "":
		case part.Keeps == nil:
			opened = append(opened, part)
		case part.Keeping(checked.clusters[part.Unit].OpenPlan):
			ahead = append(ahead, part.Unit)
		default: // What it was to keep has ended.
			part.Keeps = nil
			opened = append(opened, part)
			unkept = append(unkept, part)
		}
	}
	if err := plandb.UpdateParts(tx, unkept...); err != nil {
		return 0, false, err
	}
	removals, err := pending.TakeOutAhead(tx, r.id, ahead, r.tookPlace())
	if err != nil {
		return 0, false, err
	}
	r.removals = append(r.removals, removals...)
	if err := r.open(tx, opened, checked.stale); err != nil {
		return 0, false, err
	}
	staying := slices.DeleteFunc(slices.Clone(checked.parts), func(part *plandb.Part) bool { return checked.stale[part.Unit] != "" })
	if err := ownership.Record(tx, staying); err != nil {
		return 0, false, err
	}
	return len(checked.parts), finished, r.drop(tx, checked.stale)
}

// noteNewerPlans counts as stale the parts that the starter leaves out, and those whose clusters
// have gone to a plan that the start was not checked against.
func (r *run) noteNewerPlans(tx *db.Tx, checked *checkedParts) error {
	names := plandb.Names(checked.parts)
	open, err := plandb.OpenPlans(tx, names...)
	if err != nil {
		return err
	}
	ahead, err := plandb.PlansAhead(tx, r.id, names...)
	if err != nil {
		return err
	}
	for _, name := range names {
		if c := checked.clusters[name]; c != nil && c.HasOwnPlan() {
			delete(open, name)
		}
		for _, other := range []string{open[name], ahead[name]} {
			if other != "" && !slices.Contains(r.content.Replaces, other) {
				checked.stale[name] = "plan " + other + " has come to wait for it since the plan was made"
			}
		}
		if why := r.content.Skip[name]; why != "" {
			checked.stale[name] = why
		}
	}
	return nil
}

// open takes some clusters from the plans that have them. It adds to stale those whose claims have gone to another.
func (r *run) open(tx *db.Tx, parts []*plandb.Part, stale map[string]string) error {
	if len(parts) == 0 {
		return nil
	}
	names := plandb.Names(parts)
	if err := r.takeOut(tx, names, r.tookPlace()); err != nil {
		return err
	}
	requests, ids := make([]claims.Request, len(parts)), make([]string, len(parts))
	for i, part := range parts {
		requests[i], ids[i] = claims.Request{Unit: part.Unit, Claims: part.Claims}, part.UnitID
	}
	if err := clusterdb.StoreAbsent(tx, ids); err != nil {
		return err
	}
	obstacles, err := claims.Reserve(tx, requests...)
	if err != nil {
		return err
	}
	maps.Copy(stale, obstacles)
	return plandb.SetOpen(tx, r.id, slices.DeleteFunc(names, func(name string) bool { return obstacles[name] != "" })...)
}

// checkApproved drops the parts that have gone stale while the plan waited, and withholds the grants that were not approved.
func (r *run) checkApproved(tx *db.Tx) (done int, finished bool, _ error) {
	checked, finished, err := r.nextParts(tx)
	if err != nil {
		return 0, false, err
	}
	var narrowed []*plandb.Part
	for _, part := range checked.parts {
		if len(r.content.Only) == 0 && !r.content.NoHooks || checked.stale[part.Unit] != "" {
			continue
		}
		part.Grants, err = r.approvedGrants(tx, part)
		if refused, ok := errors.AsType[refusal.Error](err); ok {
			checked.stale[part.Unit] = refused.Message
			continue
		}
		if err != nil {
			return 0, false, err
		}
		narrowed = append(narrowed, part)
	}
	if err := plandb.UpdateParts(tx, narrowed...); err != nil {
		return 0, false, err
	}
	return len(checked.parts), finished, r.drop(tx, checked.stale)
}

func (r *run) saveOwnerships(tx *db.Tx) (done int, finished bool, _ error) {
	chunk, finished := nextOf(r.work, r.content.Ownerships, tx.ChunkSize)
	return len(chunk), finished, sourcedb.Save(tx, chunk...)
}

// createClusters makes each with its add-ons. It waits for no wave: a new cluster has no agent that could report, until it exists.
func (r *run) createClusters(tx *db.Tx) (done int, finished bool, _ error) {
	addons := sets.New[string]()
	for _, change := range r.Summary.AddonChanges {
		addons.Insert(change.Name)
	}
	clusters, finished := nextOf(r.work, r.Summary.Created, max(1, tx.ChunkSize/(1+addons.Len())))
	if len(clusters) == 0 {
		return 0, finished, nil
	}
	names := slices.Clone(clusters)
	for _, cluster := range clusters {
		for addon := range addons {
			names = append(names, v1.UnitName(cluster, addon))
		}
	}
	sealed, err := plandb.SealedParts(tx, r.id, names...)
	if err != nil {
		return 0, false, err
	}
	var parts []*plandb.Part
	for _, name := range slices.Sorted(maps.Keys(sealed)) {
		parts = append(parts, sealed[name].Part)
	}
	checked, err := r.checkParts(tx, parts)
	if err != nil {
		return 0, false, err
	}
	var items []rollouts.Item
	for _, part := range parts {
		if checked.stale[part.Unit] == "" {
			items = append(items, rollouts.Item{Part: sealed[part.Unit]})
		}
	}
	if err := pending.Drop(tx, r.id, checked.stale); err != nil {
		return 0, false, err
	}
	return len(names), finished, rollouts.Release(tx, r.Origin, items)
}

// place sorts the plan's clusters into waves, on a snapshot, and stores that with the new rollout.
func (r *run) place(ctx context.Context) error {
	content := *r.content
	content.Catalogs, content.Ownerships, content.Edits = nil, nil, nil
	err := r.DB.Read(ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		placement, err := r.placement(tx)
		if err != nil {
			return err
		}
		content.Terms, content.Members = placement.Terms, placement.Members()
		return nil
	})
	if err != nil {
		return err
	}
	sealed, edits := plandb.SealContent(r.DB.Codec, r.id, &content), rolloutdb.SealEdits(r.DB.Codec, r.id, r.content.Edits)
	return r.write(ctx, func(tx *db.Tx) (err error) {
		if len(content.Members) == 0 {
			return r.endWithoutRollout(tx)
		}
		r.content = &content
		if err := plandb.SaveContent(tx, r.id, sealed); err != nil {
			return err
		}
		if err := r.Rollouts.Begin(tx, r.Plan, r.content); err != nil {
			return err
		}
		if err := rolloutdb.SaveEdits(tx, r.id, edits); err != nil {
			return err
		}
		if r.work, err = plandb.BeginWork(tx, r.id, plandb.Enroll); err != nil {
			return err
		}
		return r.advance(tx)
	})
}

func (r *run) placement(tx *db.Tx) (*rollouts.Placement, error) {
	parts, err := plandb.Parts(tx, r.id)
	if err != nil {
		return nil, err
	}
	clusters, err := clusterdb.Rows(tx, plandb.Names(parts)...)
	if err != nil {
		return nil, err
	}
	dropped, err := plandb.Dropped(tx, r.id)
	if err != nil {
		return nil, err
	}
	return rollouts.Place(tx, rollouts.Proposal{
		Plan: r.Plan, Content: r.content, Terms: r.content.Terms, Parts: parts, Clusters: clusters, Dropped: droppedAmong(dropped),
	})
}

func (r *run) enroll(tx *db.Tx) (done int, finished bool, _ error) {
	if r.enroller == nil {
		r.enroller = rollouts.NewEnroller(r.Plan)
	}
	chunk, finished := nextOf(r.work, r.content.Members, tx.ChunkSize)
	return len(chunk), finished, r.enroller.Add(tx, chunk)
}
