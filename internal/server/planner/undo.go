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
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/addons/addondb"
	"github.com/slipway-fleet/slipway/internal/server/addons/ownership"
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
	// change is what it has done to its add-on's document, or nil.
	change *addondb.Change
	// empty are the revisions of the add-ons that it has installed, as they are to be; by their digests.
	empty map[string]*revision.Revision
	// elsewhere says how to undo the change in a failed cluster that the rollout has only watched, or is empty.
	elsewhere string
	// guarded tells that a stored policy or a freeze holds up other changes.
	guarded bool
}

// planUndo plans the way back for every unit that a rollout has released: to the
// spec and the stored revision that it had before. Nothing is rendered.
func (g *drafting) planUndo(ctx context.Context) error {
	u := &undoing{empty: map[string]*revision.Revision{}}
	if err := g.base.read(ctx, func(tx *db.Tx) error { return u.read(ctx, tx, g) }); err != nil {
		return err
	}
	d := g.of(u.intent.Addon)
	if err := d.need(u.rights(g.requester, g.base)...); err != nil {
		return err
	}
	restored, warnings, err := u.restoreRecords(ctx, g.base)
	if err != nil {
		return err
	}
	g.catalogs = maps.Clone(g.base.Catalogs)
	maps.Copy(g.catalogs, restored)
	u.checkReturns(d)

	read := func(digest string) (*revision.Revision, error) {
		if empty := u.empty[digest]; empty != nil {
			return empty, nil
		}
		return g.base.revisions.get(ctx, digest)
	}
	if g.whole, err = plan.Undo(ctx, u.returns, read, g.forecast); err != nil {
		return err
	}
	g.whole.Addon, d.Plan = u.intent.Addon, g.whole
	for _, name := range slices.Sorted(maps.Keys(restored)) {
		d.AddCatalog(g.base.Catalogs[name], restored[name])
	}
	u.restoreAddon(d)
	d.Warnings.Merge(warnings)

	switch {
	case len(d.Parts) == 0 && len(d.Blocked) > 0:
		return d.Errors()
	case d.Empty() && u.elsewhere != "":
		return refusal.Conflict("rollout %s has released nothing; %s", u.ID, u.elsewhere)
	case d.Empty() && u.State.Ended() && d.content.Addons == nil:
		return refusal.Conflict("there is nothing to undo: no cluster has what rollout %s released", u.ID)
	case u.elsewhere != "":
		d.warn("%s", u.elsewhere)
	}
	d.warnOfSources()
	d.noteOverwritesOfChange()
	return nil
}

// restoreAddon takes back the rollout's edit of its add-on's document, unless that has been edited since.
func (u *undoing) restoreAddon(d *draft) {
	if u.change == nil || document.Same(u.change.Before, u.change.After) {
		return
	}
	name, before, stored := u.change.Name, u.change.Before, d.base.addon(u.change.Name)
	switch {
	case !document.Same(stored, u.change.After):
		d.warn("the document of add-on %s has been edited since, and stays as it is", name)
		return
	case before == nil:
		d.warn("rollout %s has created add-on %s, so its document is deleted too", u.ID, name)
	default:
		d.AddDocument(before, plan.FindDocument(addonRef(name), d.base.Documents), profile.PasswordsOf(d.base.Outlines))
	}
	d.noteAddonChange(name, before, false)
	d.content.Addons[0].PlannedAt = u.change.PlannedAt // The clusters that have got the change in other plans go back too.
}

func (u *undoing) read(ctx context.Context, tx *db.Tx, g *drafting) (err error) {
	if u.Rollout, err = rollouts.Require(tx, g.requested.Undoes); err != nil {
		return err
	}
	origin, err := plandb.OriginOf(tx, u.ID)
	if err != nil {
		return err
	}
	u.intent = origin.Intent
	d := g.of(u.intent.Addon)
	if u.change, err = addondb.ChangeOf(tx, u.ID, u.intent.Addon); err != nil {
		return err
	}
	if u.edits, err = rolloutdb.Edits(tx, u.ID); err != nil {
		return err
	}
	if d.content.Undoing, err = u.readReturns(ctx, tx, d.base); err != nil {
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
	edited := sets.New(addonRef(u.intent.Addon))
	for _, edit := range u.edits {
		edited.Insert(catalogRef(edit.Catalog))
	}
	return d.base.readOwnerships(tx, edited.UnsortedList())
}

// readReturns also counts the units that the rollout has released so far.
func (u *undoing) readReturns(ctx context.Context, tx *db.Tx, base *snapshot) (released int, _ error) {
	befores, err := rolloutdb.Befores(tx, u.ID)
	if err != nil {
		return 0, err
	}
	units, err := clusterdb.WithIDs(tx, slices.Collect(maps.Keys(befores))...)
	if err != nil {
		return 0, err
	}

	for _, current := range units {
		before := befores[current.ID]
		history, err := u.historySince(ctx, tx, base, current, before.Number)
		if err != nil {
			return 0, err
		}
		earlier, given, now := history[0], history[1], history[len(history)-1]
		back := plan.Return{
			Part:    plan.Part{Spec: withGenerated(earlier.Spec, current.Spec), Revision: earlier.Revision, Claims: before.Claims},
			Current: current.Spec, CurrentRevision: current.Revision, Forward: u.intent.Undoes != "",
		}
		back.FollowsCluster = current.Addon != u.intent.Addon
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
	return len(befores), u.readClusters(tx, base)
}

// historySince returns a unit's releases from a number on, and at least two. Before its first, an add-on was turned off.
func (u *undoing) historySince(ctx context.Context, tx *db.Tx, base *snapshot, unit *clusterdb.Cluster, number int64) ([]clusterdb.PastRelease, error) {
	history, err := clusterdb.History(tx, unit.ID, number)
	if err != nil {
		return nil, err
	}
	if number == 0 && len(history) > 0 && history[0].ReleaseID.Plan == u.ID {
		off := clusterdb.PastRelease{Spec: history[0].Spec.TurnedOff()}
		empty := &revision.Revision{DependsOn: off.Spec.Addon.DependsOn}
		if _, off.Revision, err = base.revisions.add(ctx, empty, "", nil); err != nil {
			return nil, err
		}
		u.empty[off.Revision] = empty
		history = slices.Insert(history, 0, off)
	}
	if len(history) < 2 || history[0].ReleaseID.Number != number {
		return nil, refusal.Conflict("the release that cluster %s had before rollout %s has been pruned", unit.Name, u.ID)
	}
	return history, nil
}

// readClusters gives each return what it needs to know of its cluster as that is now.
func (u *undoing) readClusters(tx *db.Tx, base *snapshot) error {
	if err := base.addHosts(tx); err != nil {
		return err
	}
	var ids []string
	for _, c := range base.clusters {
		if c.Addon == "" && c.AddonsVersion != "" {
			ids = append(ids, c.ID)
		}
	}
	moves, err := ownership.MovesOf(tx, ids...)
	for i := range u.returns {
		back := &u.returns[i]
		host := base.clusters[back.Spec.Cluster()]
		back.OlderAgent, back.Moves = host.Report.Facts.AgentBelow(v1.LevelGuardsData), moves[host.ID]
		if back.Spec.Addon != nil {
			back.Spec.Approval = host.Spec.Approval
		}
	}
	return err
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

// withGenerated keeps the values that were generated or taken over since. What they protect may
// outlive the undo, and would be unreadable if the next upgrade made them anew.
func withGenerated(earlier, current *render.Spec) *render.Spec {
	spec := *earlier
	spec.Generated = map[string]render.Generated{}
	maps.Copy(spec.Generated, current.Generated)
	maps.Copy(spec.Generated, earlier.Generated)
	spec.Usage = earlier.Usage.Undone(current.Usage)
	spec.Observed = earlier.ObservedAfterUndo(current)
	return &spec
}

// rights lets whoever controls rollouts get out of one in trouble. Any other undo
// is a change like the rest, and one that gets round a stored policy or a freeze if it is guarded by one.
// A role for one add-on never takes back more of its document than it could write.
func (u *undoing) rights(requester auth.Caller, base *snapshot) []auth.Right {
	rights := []auth.Right{auth.ControlRollouts}
	completed := u.State == v1.RolloutStateCompleted
	if u.change != nil && (completed || !requester.For("").MayPlan(auth.ControlRollouts)) {
		rights = append(rights, base.rightsOfAddonEdit(u.change.After, u.change.Before)...)
	}
	if completed && (u.Spec != nil || u.guarded) || u.intent.Undoes != "" || u.intent.Emergency {
		rights = append(rights, auth.DeclareEmergency)
	}
	if !completed {
		return rights
	}
	for _, back := range u.returns {
		rights = append(rights, rightsOfSpec(back.Current, back.Spec)...)
		rights = append(rights, rightsOfObjects(render.StoredSetsObject(base.Stored, back.Current, back.Spec))...)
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
		case !back.Spec.Installed():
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
