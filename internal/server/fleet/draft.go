package fleet

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// The causes of a plan that matter to what it may do.
const (
	causeApply       = "apply"
	causeUpgrade     = "upgrade"
	causeRestore     = "restore"
	causeRotation    = "rotate"
	causeUndo        = "undo"
	causeReplacement = "replacement"
	causeDeletion    = "deletion"
	causeMend        = "mend"
	causeDestroy     = "destroy"
)

// draft is a plan that is not stored yet, with the state that it was made from.
type draft struct {
	*plan.Plan
	base    *snapshot
	intent  v1.Intent
	outlook v1.Outlook
	content store.PlanContent
	// marks are for the clusters that the source's documents name.
	marks map[string]*store.Mark
	// ahead is set if the plan goes ahead of others that wait.
	ahead *ahead
	// place is the draft's turn. It gives that up while it waits for a cloud, so that other plans need not wait too.
	place slot
}

func (f *Fleet) draft(ctx context.Context, request v1.Change, place slot) (d *draft, err error) {
	d = &draft{place: place, intent: v1.Intent{
		Cause: causeOf(request), Message: request.Message, Source: request.Source,
		Undoes: request.Undo, Policy: request.Policy, Emergency: request.Emergency,
	}}
	if err := new(draft).need(f, rightsOfIntent(d.intent)...); err != nil { // Not noted, since whoever starts the plan may choose anew.
		return nil, err
	}
	switch {
	case request.Undo != "":
		err = d.undo(ctx, f)
	case request.Unhold != nil:
		if err = d.need(f, auth.Manage); err == nil {
			err = d.unhold(ctx, f, request.Unhold.Clusters)
		}
	default:
		err = d.render(ctx, f, request)
	}
	if err != nil {
		return nil, err
	}
	if !onlyRotates(request) { // That replaces values on purpose.
		d.noteOverwritesOfChange()
	}
	return d, d.lookAhead(ctx)
}

func causeOf(request v1.Change) string {
	switch records := request.Records; {
	case request.Undo != "":
		return causeUndo
	case request.Unhold != nil:
		return causeRestore
	case request.Upgrade != nil:
		return causeUpgrade
	case request.Refresh != nil:
		return "refresh of profile"
	case request.Flux != nil:
		return "update of Flux"
	case request.Rotate != nil:
		return causeRotation
	case request.Import || records != nil && records.Import != nil:
		return "import"
	case records != nil:
		return "edit of records"
	}
	return causeApply
}

func (d *draft) render(ctx context.Context, f *Fleet, request v1.Change) (err error) {
	nodes := make([]*v1.Node, len(request.Documents))
	for i, located := range request.Documents {
		nodes[i] = located.Node()
	}
	var problems v1.Problems
	budget := document.Budget{MaxNodes: document.MaxRequestNodes}
	for _, file := range request.Files {
		read, unread := budget.Parse(file.Name, file.Content)
		if len(read)+len(unread) == 0 {
			unread.Add(v1.Position{File: file.Name}, "", "this file has no document")
		}
		nodes, problems = append(nodes, read...), append(problems, unread...)
	}
	if err := f.unmask(ctx, nodes...); err != nil {
		return err
	}
	set, unread := document.Decode(nodes)
	problems.Merge(unread)
	if i := slices.IndexFunc(nodes, notExported); request.Import && i >= 0 && !problems.Failed() {
		return refuse(ErrInvalid, "%s: an export holds only templates and their catalogs; use slipway apply for other documents", nodes[i].At)
	}
	if d.base, err = f.snapshot(ctx, func(s *snapshot, tx *store.Tx) error { return s.readFor(tx, request, set, &problems) }); err != nil {
		return err
	}
	env := f.environment(ctx)
	env.Generate, env.Rotate, env.Moves, env.Refresh, env.UpdateFlux = f.generate, request.Rotate, d.base.moves, d.base.refreshed, d.base.fluxUpdates
	prepared := render.Prepare(set, d.base.Stored, env)
	d.place.extend(time.Duration(len(prepared.Clusters)) * timePerCluster)
	if err := cmp.Or(d.need(f, append(rightsOfDocuments(prepared, set), auth.Change)...), d.guardModules(f, set.Templates)); err != nil {
		return err
	}
	src := source{snapshot: d.base, request: request, set: set, prepared: prepared}
	problems = slices.Concat(problems, d.base.checkArchived(set), rollout.Check(set.Policies), src.guard())
	baseline, err := d.base.baselineFor(ctx, request, prepared)
	if err != nil {
		return err
	}
	if goesAhead(request) {
		if baseline, err = d.goAhead(ctx, prepared, baseline); err != nil {
			return err
		}
	}
	if d.Plan, err = plan.Make(ctx, prepared, baseline, d.forecast); err != nil {
		return err
	}
	d.guardWholeCharts(request.Rotate)
	d.warnOfServer(f)
	d.Warnings.Merge(problems.Warnings())
	if problems = slices.Concat(problems.Errors(), prepared.Problems().Errors(), d.checkHeldRecords(prepared)); problems.Failed() {
		return slices.Concat(problems, d.Errors(), d.Warnings).Sorted()
	}
	src.mark(d)
	if err := src.destroy(d); err != nil {
		return err
	}
	d.addCancellations()
	changes := map[string]bool{}
	for _, part := range d.Parts {
		changes[part.Spec.Name] = true
	}
	named := slices.AppendSeq(d.base.named, maps.Keys(request.Others))
	d.content.Behind = maps.Clone(request.Others)
	maps.DeleteFunc(d.content.Behind, func(_, why string) bool { return why == "" })
	d.content.Named = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(named))), func(name string) bool { return changes[name] })
	if request.Import {
		d.content.Imported = importedStatuses(d.Publish)
	}
	return d.need(f, rightsOfPruning(d.Pruned)...)
}

func notExported(doc *v1.Node) bool {
	return doc.TextOf("kind") != "Template" && doc.TextOf("kind") != "Catalog"
}

// warnOfServer tells of what new clusters need, and this server is not set up for.
func (d *draft) warnOfServer(f *Fleet) {
	var built, unmanaged []string
	for _, part := range d.Parts {
		if spec := part.Spec; d.base.clusters[spec.Name] == nil {
			if spec.Machines.Digest != "" && (f.URL.Hostname() == "localhost" || net.ParseIP(f.URL.Hostname()).IsLoopback()) {
				built = append(built, spec.Name)
			}
			if spec.Profile.Platform && f.Management == nil {
				unmanaged = append(unmanaged, spec.Name)
			}
		}
	}
	if built != nil {
		d.Warnings.Warn(v1.Position{}, "", "other hosts cannot reach the server at %s, so the agent of %s will not call; start it with --listen and --url", f.URL, problem.Names("cluster", built))
	}
	if unmanaged != nil {
		d.Warnings.Warn(v1.Position{}, "", "the server has no --management-kubeconfig, so the platform manifests of %s are not applied", problem.Names("cluster", unmanaged))
	}
}

// shown returns the plan as people see it.
func (d *draft) shown() *v1.Plan {
	return &v1.Plan{PlanSummary: d.PlanSummary, Intent: d.intent, Outlook: d.outlook, Author: d.base.fleet.by.Name}
}

// storedParts returns the parts with the release that each was planned against.
func (d *draft) storedParts() []store.Part {
	parts := make([]store.Part, len(d.Parts))
	for i, part := range d.Parts {
		name := part.Spec.Name
		parts[i] = store.Part{Part: part, Mark: d.marks[name], Keeps: d.ahead.keptFor(name)}
		if stored := d.base.clusters[name]; stored != nil {
			parts[i].Base = stored.ReleaseID
		}
	}
	return parts
}

// idle reports whether starting the plan would do nothing at all.
func (d *draft) idle() bool { return d.Empty() && d.intent.Undoes == "" }

// save stores the plan with what it was made from, so that it can be told when it is stale.
func (d *draft) save(tx *store.Tx, shown *v1.Plan) error {
	content, catalogs := d.content, maps.Clone(d.base.Catalogs)
	for _, doc := range d.Publish {
		content.Templates = append(content.Templates, v1.Locate(doc.Node))
	}
	for _, contents := range d.Save {
		catalogs[contents.Name] = inventory.Open(contents)
		content.Catalogs = append(content.Catalogs, store.CatalogEdit{Contents: contents, Base: d.base.catalogPlans[contents.Name]})
	}
	for _, doc := range d.SaveDocuments {
		content.Documents = append(content.Documents, store.DocumentEdit{Document: document.AnyStored{StoredDocument: doc}, Base: document.AnyStored{StoredDocument: plan.FindDocument(v1.RefOf(doc), d.base.Documents)}})
	}
	for digest, state := range d.ProfileStates {
		if d.base.ProfileStates[digest] == nil {
			if err := tx.SaveProfileState(digest, state); err != nil {
				return err
			}
		}
	}
	parts := d.storedParts()
	for i, part := range parts {
		parts[i].Catalogued = render.DigestRecords(part.Spec.Answers, catalogs, d.base.key())
		if kept := part.Keeps; kept != nil {
			kept.Catalogued = render.DigestRecords(kept.Spec.Answers, catalogs, d.base.key())
		}
	}
	if err := tx.SaveBlobs(d.base.blobs); err != nil {
		return err
	}
	return tx.SavePlan(shown, planLife, content, parts)
}
