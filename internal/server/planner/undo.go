package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// undoing is the rollout that a plan undoes.
type undoing struct {
	*rolloutdb.Rollout
	intent  v1.Intent
	edits   []rolloutdb.RecordEdit
	returns []plan.Return
	// elsewhere says how to undo the change in a failed cluster that the rollout has only watched, or is empty.
	elsewhere string
	// guarded tells that a stored policy or a freeze holds up other changes.
	guarded bool
}

// planUndo plans the way back for every cluster that a rollout has released: to the
// spec and the stored revision that it had before. Nothing is rendered.
func (d *draft) planUndo(ctx context.Context) error {
	u := &undoing{}
	if err := d.base.read(ctx, func(tx *db.Tx) error { return u.read(tx, d) }); err != nil {
		return err
	}
	if err := d.need(u.rights()...); err != nil {
		return err
	}
	restored, warnings, err := u.restoreRecords(ctx, d.base)
	if err != nil {
		return err
	}
	d.catalogs = maps.Clone(d.base.Catalogs)
	maps.Copy(d.catalogs, restored)
	u.checkReturns(d)
	read := func(digest string) (*revision.Revision, error) { return d.base.revisions.get(ctx, digest) }
	if d.Plan, err = plan.Undo(ctx, u.returns, read, d.forecast); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(restored)) {
		d.AddCatalog(d.base.Catalogs[name], restored[name])
	}
	d.Warnings.Merge(warnings)
	switch {
	case len(d.Parts) == 0 && len(d.Blocked) > 0:
		return d.Errors()
	case d.Empty() && u.elsewhere != "":
		return refusal.Conflict("rollout %s has released nothing; %s", u.ID, u.elsewhere)
	case d.Empty() && u.State.Ended():
		return refusal.Conflict("there is nothing to undo: no cluster has what rollout %s released", u.ID)
	case u.elsewhere != "":
		d.warn("%s", u.elsewhere)
	}
	d.warnOfSources()
	d.noteOverwritesOfChange()
	return nil
}

func (u *undoing) read(tx *db.Tx, d *draft) (err error) {
	if u.Rollout, err = rollouts.Require(tx, d.intent.Undoes); err != nil {
		return err
	}
	origin, err := plandb.OriginOf(tx, u.ID)
	if err != nil {
		return err
	}
	u.intent = origin.Intent
	if u.edits, err = rolloutdb.Edits(tx, u.ID); err != nil {
		return err
	}
	if d.content.Undoing, err = u.readReturns(tx, d.base); err != nil {
		return err
	}
	if u.elsewhere, err = releasedElsewhere(tx, u.ID); err != nil {
		return err
	}
	freeze, err := access.FreezeOf(tx)
	if err != nil {
		return err
	}
	u.guarded = freeze != nil || d.base.hasPolicy(rollout.DefaultName)
	if d.ahead, err = keptThroughUndo(tx, d.base, u.ID); err != nil {
		return err
	}
	catalogs := sets.New[v1.DocumentRef]()
	for _, edit := range u.edits {
		catalogs.Insert(catalogRef(edit.Catalog))
	}
	return d.base.readOwnerships(tx, catalogs.UnsortedList())
}

// readReturns also counts the clusters that the rollout has released so far.
func (u *undoing) readReturns(tx *db.Tx, base *snapshot) (released int, _ error) {
	befores, err := rolloutdb.Befores(tx, u.ID)
	if err != nil {
		return 0, err
	}
	clusters, err := clusterdb.WithIDs(tx, slices.Collect(maps.Keys(befores))...)
	if err != nil {
		return 0, err
	}
	for _, current := range clusters {
		before := befores[current.ID]
		history, err := clusterdb.History(tx, current.ID, before.Number)
		if err != nil {
			return 0, err
		}
		if len(history) < 2 || history[0].ReleaseID.Number != before.Number {
			return 0, refusal.Conflict("the release that cluster %s had before rollout %s has been pruned", current.Name, u.ID)
		}
		earlier, given, now := history[0], history[1], history[len(history)-1]
		back := plan.Return{
			Part:    plan.Part{Spec: withGenerated(earlier.Spec, current.Spec), Revision: earlier.Revision, Claims: before.Claims},
			Current: current.Spec, CurrentRevision: current.Revision, OlderAgent: current.Report.Facts.OlderAgent(),
			Forward: u.intent.Undoes != "",
		}
		switch {
		case sameRelease(now, earlier) && !sameRelease(given, earlier):
			continue
		case !sameRelease(now, given):
			const message = "plan %s has changed it since; undo that first, or leave the cluster out with --skip-blocked"
			back.Obstacle = fmt.Sprintf(message, current.ReleaseID.Plan)
		default:
			back.Obstacle = rollouts.ExpiredCertificate(back.Spec, current.Spec, tx.Now)
		}
		base.add(current)
		u.returns = append(u.returns, back)
	}
	return len(befores), nil
}

func releasedElsewhere(tx *db.Tx, id string) (string, error) {
	members, err := rolloutdb.FailedMembers(tx, id)
	i := slices.IndexFunc(members, func(m *rolloutdb.Member) bool { return !m.Changed && !m.Overtaken })
	if i < 0 {
		return "", err
	}
	c, err := clusterdb.GetByID(tx, members[i].ID)
	if err != nil {
		return "", fmt.Errorf("read cluster %s: %w", members[i].Cluster, err)
	}
	return fmt.Sprintf("cluster %s has the change from an earlier plan: slipway rollout undo %s", c.Name, c.ReleaseID.Plan), nil
}

func sameRelease(a, b clusterdb.PastRelease) bool {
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

// rights lets whoever controls rollouts get out of one in trouble. Any other undo
// is a change like the rest, and one that gets round a stored policy or a freeze if it is guarded by one.
func (u *undoing) rights() []auth.Right {
	rights := []auth.Right{auth.ControlRollouts}
	completed := u.State == v1.RolloutStateCompleted
	if completed && (u.Spec != nil || u.guarded) || u.intent.Undoes != "" || u.intent.Emergency {
		rights = append(rights, auth.DeclareEmergency)
	}
	if !completed {
		return rights
	}
	for _, back := range u.returns {
		rights = append(rights, rightsOfSpec(back.Current, back.Spec)...)
	}
	if len(u.edits) > 0 {
		rights = append(rights, auth.Publish)
	}
	return append(rights, auth.Change)
}

// checkReturns completes the returns, and finds what stands in their way.
func (u *undoing) checkReturns(d *draft) {
	ledger := inventory.NewLedger(d.base.Holdings)
	versions := render.Prepare(&document.Set{}, render.Stored{Templates: d.base.Templates, ReadTemplate: d.base.ReadTemplate}, render.Environment{})
	for i := range u.returns {
		back := &u.returns[i]
		back.Built = d.base.built[back.Spec.Name]
		if back.Obstacle == "" {
			back.Declared = versions.DeclareStored(back.Current, back.Spec)
		}
		ref := back.Spec.Template
		switch {
		case back.Forward && d.base.Withdrawn[ref]:
			back.Obstacle = "template " + ref.String() + " is withdrawn, and undoing an undo would move to it"
		case back.Obstacle != "":
		case d.base.Templates[ref] == nil:
			back.Obstacle = "template " + ref.String() + " has been deleted; apply it again first"
		default:
			back.Obstacle = lostClaim(back.Part, d.catalogs, ledger)
		}
	}
}

// lostClaim says what an earlier spec has claimed and can no longer have, or "".
func lostClaim(part plan.Part, catalogs map[string]*inventory.Catalog, ledger *inventory.Ledger) string {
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

// restoreRecords takes back the rollout's edits to the records that nobody has edited since. Records that it added stay.
func (u *undoing) restoreRecords(ctx context.Context, base *snapshot) (restored map[string]*inventory.Catalog, warnings v1.Problems, _ error) {
	edits, names := map[string][]rolloutdb.RecordEdit{}, map[string][]string{}
	for _, edit := range u.edits {
		if base.catalogs[edit.Catalog] != nil {
			edits[edit.Catalog] = append(edits[edit.Catalog], edit)
			names[edit.Catalog] = append(names[edit.Catalog], edit.Before.Name)
		}
	}
	restored = map[string]*inventory.Catalog{}
	for name := range edits {
		doc, err := base.editSomeRecords(ctx, base.catalogs[name], names[name], func(catalog *inventory.Catalog) (*v1.CatalogDocument, error) {
			return catalog.With(unedited(catalog, edits[name])), nil
		})
		if err != nil {
			return nil, nil, err
		}
		catalog := inventory.Compile(doc, base.Catalogs[name], nil)
		if catalog.Problems.Failed() {
			const message = "catalog %s stays as it is, since its earlier records no longer fit: %s"
			warnings.Warn(v1.Position{}, "", message, name, catalog.Problems.Errors()[0].Message)
			continue
		}
		restored[name] = catalog
	}
	return restored, warnings, nil
}

// unedited returns the earlier state of the records that are still as some edits have left them.
func unedited(catalog *inventory.Catalog, edits []rolloutdb.RecordEdit) (records []inventory.Record) {
	for _, edit := range edits {
		if now, _ := catalog.Record(edit.Before.Name); document.Same(now, edit.After) {
			records = append(records, edit.Before)
		}
	}
	return records
}
