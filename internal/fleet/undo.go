package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/inventory"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/store"
)

// undo plans the way back for every cluster that a rollout has released: to the
// spec and the stored revision that it had before. Nothing is rendered.
func (d *draft) undo(ctx context.Context, f *Fleet) (err error) {
	var (
		r       *store.Rollout
		returns []plan.Return
	)
	d.base, err = f.snapshot(ctx, func(s *snapshot, tx *store.Tx) (err error) {
		if r, err = storedRollout(tx, d.intent.Undoes); err == nil {
			returns, d.content.Undoing, err = s.returns(tx, r)
		}
		return err
	})
	if err != nil {
		return err
	}
	restored, warnings := restoreRecords(d.base.Catalogs, r.Edits)
	after := maps.Clone(d.base.Catalogs)
	maps.Copy(after, restored)
	ledger := inventory.NewLedger(d.base.Holdings)
	for i := range returns {
		if returns[i].Obstacle == "" {
			returns[i].Obstacle = d.base.obstacle(returns[i].Part, after, ledger)
		}
	}
	d.Plan, err = plan.Undo(ctx, returns, func(digest string) (*revision.Revision, error) {
		return query(ctx, f, func(tx *store.Tx) (*revision.Revision, error) { return revision.Unpack(digest, tx.Blob) })
	})
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(restored)) {
		d.AddCatalog(d.base.Catalogs[name], restored[name])
	}
	if d.Warnings.Merge(warnings); r.State.Ended() && d.Empty() && len(d.Blocked) == 0 {
		return refuse(ErrConflict, "there is nothing to undo: no cluster has what rollout %s released", r.ID)
	}
	source{snapshot: d.base}.warnOfSources(d)
	return nil
}

// returns also counts the clusters that the rollout has released so far.
func (s *snapshot) returns(tx *store.Tx, r *store.Rollout) (returns []plan.Return, released int, err error) {
	members, err := changedBy(tx, r.ID)
	for _, m := range members {
		current, err := tx.ClusterByID(m.ClusterID)
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, 0, err
		}
		before, err := tx.Before(r.ID, m.ClusterID)
		if err != nil {
			return nil, 0, err
		}
		history, err := tx.History(m.ClusterID, before.Number)
		if err != nil {
			return nil, 0, err
		}
		earlier, given := history[0].Release, history[1].Release
		back := plan.Return{
			Part:    plan.Part{Spec: withGenerated(earlier.Spec, current.Spec), Revision: earlier.Revision, Claims: before.Claims},
			Current: current.Spec, CurrentRevision: current.Revision,
		}
		if sameRelease(current.Release, earlier) && !sameRelease(given, earlier) {
			continue
		} else if !sameRelease(current.Release, given) {
			back.Obstacle = fmt.Sprintf("plan %s has changed it since; undo that first, or leave the cluster out with --skip-blocked", current.Plan)
		}
		s.add(current)
		returns = append(returns, back)
	}
	slices.SortFunc(returns, func(a, b plan.Return) int { return strings.Compare(a.Spec.Name, b.Spec.Name) })
	return returns, len(members), err
}

func changedBy(tx *store.Tx, id string) ([]*store.Member, error) {
	members, err := tx.Members(id)
	return slices.DeleteFunc(members, func(m *store.Member) bool { return !m.Changed }), err
}

func sameRelease(a, b store.Release) bool {
	return a.Revision == b.Revision && document.Same(a.Spec.Settings(), b.Spec.Settings())
}

// withGenerated keeps the values that were generated since. What they protect may
// outlive the undo, and would be unreadable if the next upgrade made them anew.
func withGenerated(earlier, current *render.Spec) *render.Spec {
	spec := *earlier
	spec.Generated = maps.Clone(current.Generated)
	maps.Copy(spec.Generated, earlier.Generated)
	return &spec
}

// obstacle says what an earlier spec needs and can no longer have, or "".
func (s *snapshot) obstacle(part plan.Part, catalogs map[string]*inventory.Catalog, ledger *inventory.Ledger) string {
	if s.available[part.Spec.Template] == nil {
		return "template " + part.Spec.Template.String() + " has been deleted; apply it again first"
	}
	for _, claim := range part.Claims {
		what := "its earlier value of " + claim.Scope
		if claim.Kind == inventory.RecordClaim {
			what = fmt.Sprintf("its earlier record %s of catalog %s", claim.Name, claim.Scope)
			if !catalogs[claim.Scope].Has(claim.Name) {
				return what + " is archived; restore that first"
			}
		}
		if rival, free := ledger.Take(claim, part.Spec.Name); !free {
			return what + " has gone to " + rival.String()
		}
	}
	return ""
}

// restoreRecords takes back a plan's edits to the records that nobody has edited since. Records that it added stay.
func restoreRecords(stored map[string]*inventory.Catalog, edits []store.RecordEdit) (restored map[string]*inventory.Catalog, warnings problem.List) {
	byCatalog, restored := map[string][]inventory.Record{}, map[string]*inventory.Catalog{}
	for _, edit := range edits {
		if catalog := stored[edit.Catalog]; catalog != nil {
			if now, _ := catalog.Record(edit.Before.Name); document.Same(now, edit.After) {
				byCatalog[edit.Catalog] = append(byCatalog[edit.Catalog], edit.Before)
			}
		}
	}
	for name, records := range byCatalog {
		if catalog := inventory.Compile(stored[name].With(records), stored[name], nil); catalog.Problems.Failed() {
			warnings.Warn(problem.Position{}, "", "catalog %s stays as it is, since its earlier records no longer fit: %s", name, catalog.Problems.Errors()[0].Message)
		} else {
			restored[name] = catalog
		}
	}
	return restored, warnings
}

// stopForUndo aborts the rollout that a plan undoes. If that has released more clusters since, the plan is stale.
func (c *change) stopForUndo(p *loaded, by auth.Caller) error {
	if p.Undoes == "" {
		return nil
	}
	r, err := c.Rollout(p.Undoes)
	if err != nil {
		return err
	}
	switch changed, err := changedBy(c.Tx, r.ID); {
	case err != nil:
		return err
	case len(changed) != p.content.Undoing:
		return refuse(errStale, "plan %s is stale: rollout %s has gone on since; undo it again", p.ID, r.ID)
	case r.State.Ended():
		return nil
	}
	return c.abort(r, by)
}

func (c *change) markUndone(p *loaded) error {
	if p.Undoes == "" {
		return nil
	}
	r, err := c.Rollout(p.Undoes)
	if err != nil {
		return err
	}
	r.State, r.UndoneBy = rollout.Undone, p.ID
	c.log(r, auth.Caller{Name: p.Author}, "undid it with plan "+p.ID)
	return c.SaveProgress(r)
}
