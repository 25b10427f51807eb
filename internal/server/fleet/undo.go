package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// undo plans the way back for every cluster that a rollout has released: to the
// spec and the stored revision that it had before. Nothing is rendered.
func (d *draft) undo(ctx context.Context, f *Fleet) (err error) {
	var (
		r         *store.Rollout
		returns   []plan.Return
		undone    v1.Intent
		elsewhere string
		freeze    *v1.Freeze
	)
	d.base, err = f.snapshot(ctx, func(s *snapshot, tx *store.Tx) (err error) {
		if r, err = storedRollout(tx, d.intent.Undoes); err != nil {
			return err
		}
		var errs [5]error
		_, undone, errs[0] = tx.Origin(r.ID)
		returns, d.content.Undoing, errs[1] = s.returns(tx, r)
		elsewhere, errs[2] = releasedElsewhere(tx, r.ID)
		freeze, errs[3] = currentFreeze(tx)
		errs[4] = d.keepThroughUndo(tx, s)
		return errors.Join(errs[:]...)
	})
	if err != nil {
		return err
	}
	guarded := freeze != nil || policyNamed(d.base.Documents, rollout.DefaultName) != nil
	if err := d.need(f, rightsOfUndo(r, undone, returns, guarded)...); err != nil {
		return err
	}
	restored, warnings := restoreRecords(d.base.Catalogs, r.Edits)
	after := maps.Clone(d.base.Catalogs)
	maps.Copy(after, restored)
	ledger := inventory.NewLedger(d.base.Holdings)
	versions := render.Prepare(&document.Set{}, render.Stored{Templates: d.base.Templates}, render.Environment{})
	for i := range returns {
		if returns[i].Obstacle == "" {
			returns[i].Declared = versions.DeclareStored(returns[i].Current, returns[i].Spec)
		}
		returns[i].Built, returns[i].Forward = d.base.built[returns[i].Spec.Name], undone.Undoes != ""
		if ref := returns[i].Spec.Template; undone.Undoes != "" && d.base.withdrawn[ref] {
			returns[i].Obstacle = "template " + ref.String() + " is withdrawn, and undoing an undo would move to it"
		} else if returns[i].Obstacle == "" {
			returns[i].Obstacle = d.base.obstacle(returns[i].Part, after, ledger)
		}
	}
	d.Plan, err = plan.Undo(ctx, returns, func(digest string) (*revision.Revision, error) {
		return query(ctx, f, auth.Read, func(tx *store.Tx) (*revision.Revision, error) { return tx.Revision(digest) })
	}, d.forecast)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(restored)) {
		d.AddCatalog(d.base.Catalogs[name], restored[name])
	}
	d.Warnings.Merge(warnings)
	switch {
	case len(d.Parts) == 0 && len(d.Blocked) > 0:
		return d.Errors()
	case d.Empty() && elsewhere != "":
		return refuse(ErrConflict, "rollout %s has released nothing; %s", r.ID, elsewhere)
	case d.Empty() && r.State.Ended():
		return refuse(ErrConflict, "there is nothing to undo: no cluster has what rollout %s released", r.ID)
	case elsewhere != "":
		d.Warnings.Warn(v1.Position{}, "", "%s", elsewhere)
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
		if len(history) < 2 || history[0].Number != before.Number {
			return nil, 0, refuse(ErrConflict, "the release that cluster %s had before rollout %s has been pruned", m.Cluster, r.ID)
		}
		earlier, given := history[0].Release, history[1].Release
		back := plan.Return{
			Part:    plan.Part{Spec: withGenerated(earlier.Spec, current.Spec), Revision: earlier.Revision, Claims: before.Claims},
			Current: current.Spec, CurrentRevision: current.Revision, OlderAgent: current.Report.Facts.OlderAgent(),
		}
		switch {
		case sameRelease(current.Release, earlier) && !sameRelease(given, earlier):
			continue
		case !sameRelease(current.Release, given):
			back.Obstacle = fmt.Sprintf("plan %s has changed it since; undo that first, or leave the cluster out with --skip-blocked", current.Plan)
		default:
			back.Obstacle = expiredCertificate(back.Spec, current.Spec, tx.Now)
		}
		s.add(current)
		returns = append(returns, back)
	}
	slices.SortFunc(returns, func(a, b plan.Return) int { return strings.Compare(a.Spec.Name, b.Spec.Name) })
	return returns, len(members), err
}

// releasedElsewhere says how to undo the change in a failed cluster that the rollout has only watched, or "" if there is none.
func releasedElsewhere(tx *store.Tx, id string) (string, error) {
	members, err := tx.Members(id)
	for _, m := range members {
		if !m.Changed && !m.Overtaken && m.Stage == v1.StageFailed {
			c, err := tx.ClusterByID(m.ClusterID)
			if err != nil {
				return "", err
			}
			return fmt.Sprintf("cluster %s has the change from an earlier plan: slipway rollout undo %s", m.Cluster, c.Plan), nil
		}
	}
	return "", err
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
	spec.Usage = earlier.Usage.Undone(current.Usage)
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
func restoreRecords(stored map[string]*inventory.Catalog, edits []store.RecordEdit) (restored map[string]*inventory.Catalog, warnings v1.Problems) {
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
			warnings.Warn(v1.Position{}, "", "catalog %s stays as it is, since its earlier records no longer fit: %s", name, catalog.Problems.Errors()[0].Message)
		} else {
			restored[name] = catalog
		}
	}
	return restored, warnings
}

// checkUndoable refuses an undo whose rollout has released more clusters since.
func (c *change) checkUndoable(p *loaded) error {
	if p.Undoes == "" {
		return nil
	}
	changed, err := changedBy(c.Tx, p.Undoes)
	if err == nil && len(changed) != p.content.Undoing {
		return refuse(errStale, "plan %s is stale: rollout %s has gone on since; undo it again", p.ID, p.Undoes)
	}
	return err
}

// stopForUndo aborts the rollout that a plan undoes.
func (c *change) stopForUndo(p *loaded) error {
	if p.Undoes == "" {
		return nil
	}
	r, err := c.Rollout(p.Undoes)
	if err != nil {
		return err
	}
	if c.by.Name == thePolicy && !r.RollsBack {
		return refuse(ErrConflict, "rollout %s is no longer to be rolled back", r.ID)
	}
	if err := c.checkUndoable(p); err != nil || r.State.Ended() {
		return err
	}
	return c.abort(r, "")
}

func (c *change) markUndone(p *loaded) error {
	if p.Undoes == "" {
		return nil
	}
	r, err := c.Rollout(p.Undoes)
	if err != nil {
		return err
	}
	r.State, r.UndoneBy = v1.RolloutStateUndone, p.ID
	err = c.log(r, "undo")
	if errs := p.Errors(); len(errs) > 0 {
		r.Reason += fmt.Sprintf("; the undo leaves out %s (%s)", problem.Count(len(p.Blocked), "cluster"), errs[0].Error())
		err = errors.Join(err, c.announce(v1.EventRolloutHalted, r.ID, "", r.Reason))
	}
	return errors.Join(err, c.SaveProgress(r, 0))
}

// thePolicy is the author of an undo that nobody has asked for.
const thePolicy = "the rollout policy"

// rollBack undoes a rollout as its policy says. If that is refused, the rollout stays halted, and says why.
func (f *Fleet) rollBack(ctx context.Context, id string) error {
	undo := v1.Change{Undo: id, Then: v1.ThenStart, StartOptions: v1.StartOptions{SkipBlocked: true, Replace: true, Message: "onFailure: rollback"}}
	_, refused := f.As(auth.System(thePolicy, f.by.Workspace)).Plan(ctx, undo)
	if _, blocked := errors.AsType[v1.Problems](refused); !blocked && !errors.Is(refused, ErrConflict) {
		return refused
	}
	return f.write(ctx, auth.Govern, func(c *change) error {
		r, err := c.Rollout(id)
		if err != nil || !r.RollsBack {
			return err
		}
		cause, _, _ := strings.Cut(refused.Error(), "\n")
		r.RollsBack, r.Reason = false, r.Reason+"; it cannot be rolled back: "+cause
		return errors.Join(c.SaveProgress(r, 0), c.announce(v1.EventRolloutHalted, id, "", r.Reason))
	})
}
