package planner

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// draft is a plan that is not stored yet, with the state that it was made from.
type draft struct {
	*plan.Plan
	service *Service
	caller  auth.Caller
	base    *snapshot
	intent  v1.Intent
	outlook v1.Outlook
	content plandb.Content
	// catalogs are as the plan leaves them.
	catalogs map[string]*inventory.Catalog
	// ownerships are for the clusters that the source's documents name.
	ownerships map[string]*sourcedb.Ownership
	// ahead is set if the plan goes ahead of others that wait.
	ahead *ahead
	// slot is the draft's turn. It gives that up while it waits for a cloud, so that other plans need not wait too.
	slot slot
}

// draft makes one, which the caller must close.
func (s *Service) draft(ctx context.Context, request *v1.Change, slot slot) (*draft, error) {
	d := &draft{service: s, caller: auth.CallerOf(ctx), base: s.newSnapshot(ctx), intent: intentOf(request), slot: slot}
	// These are not noted among its needs, since whoever starts the plan may choose anew.
	if err := d.caller.RequireToPlan(plans.RightsOf(d.intent)...); err != nil {
		return nil, err
	}
	err := d.make(ctx, request)
	if err = cmp.Or(d.base.lazy.Err(), err); err == nil {
		err = d.lookAhead(ctx)
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *draft) close() { d.base.revisions.added.Close() }

func (d *draft) make(ctx context.Context, request *v1.Change) error {
	switch {
	case request.Undo != "":
		return d.planUndo(ctx)
	case request.Unhold != nil:
		return d.planUnhold(ctx, request.Unhold.Clusters)
	}
	want, err := d.service.resolve(ctx, request, d.base)
	if err != nil {
		return err
	}
	return d.planTarget(ctx, want)
}

// planTarget renders a target, and compares it with what is released.
func (d *draft) planTarget(ctx context.Context, want *target) error {
	env := d.service.environment(ctx)
	env.Generate = d.service.generate
	env.Moves, env.Rotate, env.Refresh, env.UpdateFlux = want.moves, want.rotate, want.refresh, want.updateFlux
	prepared := render.Prepare(want.documents, d.base.Stored, env)
	d.catalogs = prepared.Catalogs
	d.slot.extend(time.Duration(len(prepared.Clusters)) * timePerCluster)
	if err := d.needForDocuments(prepared, want.documents); err != nil {
		return err
	}
	src := source{target: want, base: d.base, prepared: prepared}
	problems := slices.Concat(want.problems, d.base.checkArchived(want.documents.Templates), rollout.Check(want.documents.Policies), src.guard())
	baseline, err := d.baselineFor(ctx, want, prepared)
	if err != nil {
		return err
	}
	if d.Plan, err = plan.Make(ctx, prepared, baseline, d.forecast); err != nil {
		return err
	}
	d.guardWholeCharts(want.rotate)
	d.warnOfServer()
	d.Warnings.Merge(problems.Warnings())
	problems = slices.Concat(problems.Errors(), prepared.Problems().Errors(), d.checkArchivedRecords(), d.checkPinnedValues())
	if problems.Failed() {
		return slices.Concat(problems, d.Errors(), d.Warnings).Sorted()
	}
	if err := src.addTo(d); err != nil {
		return err
	}
	d.addCancellations(want.overtaken)
	d.noteUnchanged(want)
	if want.imported {
		d.content.Imported = importedStatuses(d.Publish)
	}
	if !want.onlyRotates { // That replaces values on purpose.
		d.noteOverwritesOfChange()
	}
	return d.need(rightsOfPruning(d.Pruned)...)
}

// baselineFor returns what a target's plan is compared with.
func (d *draft) baselineFor(ctx context.Context, want *target, prepared *render.Fleet) (baseline plan.Baseline, err error) {
	baseline = d.base
	if want.onlyRotates {
		if baseline, err = newRotation(ctx, d.base, prepared); err != nil {
			return nil, err
		}
	}
	if !want.goesAhead {
		return baseline, nil
	}
	if len(want.overtaken) > 0 {
		return nil, refusal.Conflict("the files have a document that plan %s waits to change or delete; "+
			"apply only the files of the hotfix, or pass --replace to end that plan", want.overtaken[0])
	}
	return d.goAhead(ctx, prepared, baseline)
}

// addCancellations notes what the plan takes out of older ones without changing it.
func (d *draft) addCancellations(overtaken []string) {
	clusters := map[string][]string{}
	for _, part := range d.Settled {
		c, waiting := d.base.clusters[part.Spec.Name], d.base.waiting[part.Spec.Name]
		// An upgrade speaks of nothing but the version.
		unrelated := d.intent.Cause == plandb.CauseUpgrade && waiting != nil && waiting.Template == c.Spec.Template
		if c.HasWaitingChange() && !d.ahead.leavesOut(c.Name) && !unrelated {
			clusters[c.OpenPlan] = append(clusters[c.OpenPlan], c.Name)
		}
	}
	for _, id := range overtaken {
		clusters[id] = nil
	}
	for _, id := range slices.Sorted(maps.Keys(clusters)) {
		d.Cancels = append(d.Cancels, v1.Cancellation{Plan: id, Clusters: clusters[id]})
	}
}

// noteUnchanged tells the rollout of the clusters that the target speaks of and the plan leaves alone.
func (d *draft) noteUnchanged(want *target) {
	named := sets.New(want.named...).Union(sets.KeySet(want.source.others))
	for _, part := range d.Parts {
		named.Delete(part.Spec.Name)
	}
	d.content.Named = sets.List(named)
	d.content.Behind = maps.Clone(want.source.others)
	maps.DeleteFunc(d.content.Behind, func(_, why string) bool { return why == "" })
}

// importedStatuses returns what the installation that exported some versions said of them.
func importedStatuses(templates []*v1.TemplateDocument) map[string]v1.TemplateStatus {
	statuses := map[string]v1.TemplateStatus{}
	for _, doc := range templates {
		statuses[doc.Ref().String()] = v1.TemplateStatus{Author: doc.Status.TextOf("author"), Withdrawn: doc.Status.TextOf("withdrawn") == "true"}
	}
	return statuses
}

// warnOfServer tells of what new clusters need, and this server is not set up for.
func (d *draft) warnOfServer() {
	server := d.service.URL
	local := server.Hostname() == "localhost" || net.ParseIP(server.Hostname()).IsLoopback()
	var unreachable, unmanaged []string
	for _, part := range d.Parts {
		spec := part.Spec
		if d.base.clusters[spec.Name] != nil {
			continue
		}
		if spec.Machines.Digest != "" && local {
			unreachable = append(unreachable, spec.Name)
		}
		if spec.Profile.Platform && !d.service.HasManagement {
			unmanaged = append(unmanaged, spec.Name)
		}
	}
	if unreachable != nil {
		d.warn("other hosts cannot reach the server at %s, so the agent of %s will not call; start it with --listen and --url",
			server, problem.Names("cluster", unreachable))
	}
	if unmanaged != nil {
		d.warn("the server has no --management-kubeconfig, so the platform manifests of %s are not applied", problem.Names("cluster", unmanaged))
	}
}

func (d *draft) warn(format string, args ...any) { d.Warnings.Warn(v1.Position{}, "", format, args...) }
