package planner

import (
	"cmp"
	"context"
	"errors"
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
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// drafting is what one request makes: the plan of the clusters, and one for each add-on that changes by itself.
type drafting struct {
	service *Service
	base    *snapshot
	// whole is the plan of the clusters, with those of the add-ons.
	whole  *plan.Plan
	drafts map[string]*draft
	// requester and requested are the request's caller and intent. Each draft has them for its add-on.
	requester auth.Caller
	requested v1.Intent

	// catalogs are as the request leaves them.
	catalogs map[string]*inventory.Catalog
	// ownerships are for the clusters that the source's documents name.
	ownerships map[string]*sourcedb.Ownership
	// ahead is set if the request goes ahead of plans that wait.
	ahead *ahead
	// git is set if the request comes from Git, and continued is then what it leaves to older plans.
	git       *gitRequest
	continued *continuation
	// placeholders is set if the snapshot has those for its secrets.
	placeholders *withPlaceholders
	// slot is the request's turn. It gives that up while it waits for a cloud, so that other plans need not wait too.
	slot slot
}

// draft is one plan that is not stored yet.
type draft struct {
	*plan.Plan
	*drafting
	caller  auth.Caller
	intent  v1.Intent
	outlook v1.Outlook
	content plandb.Content
	// refused tells why it cannot be started, if that holds up no other plan.
	refused error
}

// draft makes the plans of a request, which the caller must close.
func (s *Service) draft(ctx context.Context, request *v1.Change, git *gitRequest, slot slot) (*drafting, error) {
	return s.draftWith(ctx, intentOf(request), slot, func(g *drafting) error {
		if git != nil {
			return g.makeFromGit(ctx, request, git)
		}
		return g.make(ctx, request)
	})
}

func (s *Service) draftWith(ctx context.Context, intent v1.Intent, slot slot, fill func(*drafting) error) (*drafting, error) {
	g := &drafting{service: s, base: s.newSnapshot(ctx), drafts: map[string]*draft{}, requester: auth.CallerOf(ctx), requested: intent, slot: slot}
	err := fill(g)
	if err = cmp.Or(g.base.lazy.Err(), err); err == nil {
		err = g.finish(ctx)
	}
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *drafting) close() { g.base.revisions.added.Close() }

// of returns the draft of an add-on, or with "" that of the clusters. It has no Plan until that has been made.
func (g *drafting) of(addon string) *draft {
	d := g.drafts[addon]
	if d == nil {
		d = &draft{drafting: g, caller: g.requester.For(addon), intent: g.requested}
		d.intent.Addon = addon
		g.drafts[addon] = d
	}
	if g.whole != nil {
		d.Plan = g.whole.Of(addon)
	}
	return d
}

// all returns the drafts, that of the clusters first.
func (g *drafting) all() []*draft {
	var drafts []*draft
	for _, each := range g.whole.All() {
		drafts = append(drafts, g.of(each.Addon))
	}
	return drafts
}

// shown returns those that have anything to tell, and at least one.
func (g *drafting) shown() []*draft {
	all := g.all()
	drafts := slices.DeleteFunc(slices.Clone(all), func(d *draft) bool { return d.Idle() && d.refused == nil && g.ahead.plans(d.Addon) == nil })
	switch {
	case len(drafts) > 0:
		return drafts
	case len(all) == 2 && len(all[0].Settled) == 0: // It tells why the one add-on does not change.
		return all[1:]
	}
	return all[:1]
}

// context returns one in which the draft's caller works.
func (d *draft) context(ctx context.Context) context.Context { return auth.WithCaller(ctx, d.caller) }

func (g *drafting) make(ctx context.Context, request *v1.Change) error {
	switch {
	case request.Undo != "":
		return g.planUndo(ctx)
	case request.Unhold != nil:
		g.whole = plan.New()
		return g.of("").planUnhold(ctx, request.Unhold.Clusters)
	}
	want, err := g.service.resolve(ctx, request, g.base)
	if err != nil {
		return err
	}
	return g.planTarget(ctx, want)
}

// finish checks the rights of all that is in each plan, and tells what it would meet.
func (g *drafting) finish(ctx context.Context) error {
	for _, d := range g.shown() {
		if err := d.needForContent(); err != nil {
			return err
		}
		err := d.lookAhead(ctx)
		if d.Addon != "" && errors.Is(err, refusal.ErrConflict) && !errors.Is(err, refusal.ErrStale) {
			d.refused, err = err, nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// planTarget renders a target, and compares it with what is released.
func (g *drafting) planTarget(ctx context.Context, want *target) error {
	prepared, cache := g.prepare(ctx, want)
	g.base.addAbsent(prepared)
	g.catalogs = prepared.Catalogs
	g.slot.extend(time.Duration(len(prepared.Clusters)) * timePerCluster)
	if err := g.needForDocuments(prepared, want); err != nil {
		return err
	}

	src := source{target: want, drafting: g, prepared: prepared}
	problems := slices.Concat(want.problems, g.base.checkArchived(want.documents.Templates), rollout.Check(want.documents.Policies),
		checkSigningKeys(want.documents.Sources), src.guard())
	g.continued.leaveOut(prepared, want, g.base)
	if err := g.compare(ctx, want, prepared, cache); err != nil {
		return err
	}

	own := g.of("")
	own.warnOfServer()
	own.Warnings.Merge(problems.Warnings())
	problems = slices.Concat(problems.Errors(), prepared.Problems().Errors(), own.checkArchivedRecords(), own.checkPinnedValues())
	if problems.Failed() {
		return slices.Concat(problems, g.errors(), g.warnings()).Sorted()
	}

	for name := range g.drafts {
		g.of(name) // Each gets its plan.
	}
	g.addAddonChanges(want)
	if err := src.addToPlans(); err != nil {
		return err
	}
	for _, origin := range want.overtaken {
		g.of(origin.Addon).Cancels = append(g.of(origin.Addon).Cancels, v1.Cancellation{Plan: origin.ID})
	}
	for _, d := range g.all() {
		d.complete(want)
	}
	return nil
}

// prepare works out a target's documents. With placeholders there is no cache to save.
func (g *drafting) prepare(ctx context.Context, want *target) (*render.Fleet, *renderCache) {
	if g.placeholders != nil {
		want.addons.Publishers = g.confine(want.documents)
		return g.placeholders.prepare(want.documents, want), nil
	}
	env := g.service.environment(ctx)
	env.Generate = g.service.generate
	env.Moves, env.Rotate, env.Refresh, env.UpdateFlux, env.Addons = want.moves, want.rotate, want.refresh, want.updateFlux, want.addons
	env.Vault = g.vault(ctx, want)
	env.KeepObserved = want.onlyRotates
	env.Addons.Publishers = g.confine(want.documents)
	cache := g.service.newRenderCache(ctx, g.base.revisions.objects)
	env.Cache = cache.Cache
	return render.Prepare(want.documents, g.base.Stored, env), cache
}

// compare renders a prepared fleet, and makes the plans.
func (g *drafting) compare(ctx context.Context, want *target, prepared *render.Fleet, cache *renderCache) (err error) {
	if g.placeholders != nil {
		g.whole, err = g.placeholders.makePlan(ctx, prepared)
		return err
	}
	baseline, err := g.baselineFor(ctx, want, prepared)
	if err != nil {
		return err
	}
	if err := prepared.AskAgents(ctx, g.askAgents); err != nil {
		return err
	}
	if g.whole, err = plan.Make(ctx, prepared, baseline, g.forecast); err != nil {
		return err
	}
	return cache.save(ctx)
}

// complete adds to one of a target's plans what follows from its parts.
func (d *draft) complete(want *target) {
	d.guardWideRotations(want.rotate)
	d.addCancellations()
	d.noteUnchanged(want)
	if want.imported {
		d.content.Imported = importedStatuses(d.Publish)
	}
	if !want.onlyRotates { // That replaces values on purpose.
		d.noteOverwritesOfChange()
	}
	if d.Addon != "" && len(d.whole.Catalogs) > 0 {
		own := d.of("")
		own.content.LeftToAddons = append(own.content.LeftToAddons, d.units()...)
	}
}

// units names those that the plan changes, or cannot change.
func (d *draft) units() (names []string) {
	for _, part := range d.Parts {
		names = append(names, part.Spec.Name)
	}
	for _, blocked := range d.Blocked {
		names = append(names, blocked.Unit())
	}
	return names
}

func (g *drafting) errors() (problems v1.Problems) {
	for _, d := range g.all() {
		problems.Merge(d.Errors())
	}
	return problems
}

func (g *drafting) warnings() (problems v1.Problems) {
	for _, d := range g.all() {
		problems.Merge(d.Warnings)
	}
	return problems
}

// baselineFor returns what a target's plan is compared with.
func (g *drafting) baselineFor(ctx context.Context, want *target, prepared *render.Fleet) (baseline plan.Baseline, err error) {
	baseline = g.base
	if want.onlyRotates {
		if baseline, err = newRotation(ctx, g.base, prepared); err != nil {
			return nil, err
		}
	}
	if !want.goesAhead {
		return baseline, nil
	}
	if len(want.overtaken) > 0 {
		return nil, refusal.Conflict("the files have a document that plan %s waits to change or delete; "+
			"apply only the files of the hotfix, or pass --replace to end that plan", want.overtaken[0].ID)
	}
	return g.goAhead(ctx, prepared, baseline)
}

// addCancellations notes the units that the plan takes out of older ones without changing them.
func (d *draft) addCancellations() {
	units := map[string][]string{}
	for _, part := range d.Settled {
		c, waiting := d.base.clusters[part.Spec.Name], d.base.waiting[part.Spec.Name]
		// An upgrade speaks of nothing but the version.
		unrelated := d.intent.Cause == plandb.CauseUpgrade && waiting != nil && waiting.Template == c.Spec.Template
		if c.HasWaitingChange() && !d.ahead.leavesOut(c.Name) && !unrelated {
			units[c.OpenPlan] = append(units[c.OpenPlan], c.Name)
		}
	}
	for _, whole := range d.Cancels {
		delete(units, whole.Plan)
	}
	for id, names := range units {
		d.Cancels = append(d.Cancels, v1.Cancellation{Plan: id, Clusters: names})
	}
	slices.SortFunc(d.Cancels, func(a, b v1.Cancellation) int { return cmp.Compare(a.Plan, b.Plan) })
}

// noteUnchanged tells the rollout of the units that the target speaks of and the plan leaves alone.
func (d *draft) noteUnchanged(want *target) {
	named := sets.New[string]()
	if d.Addon == "" {
		named.Insert(want.named...).Insert(slices.Collect(maps.Keys(want.source.others))...)
		d.content.Behind = maps.Clone(want.source.others)
		maps.DeleteFunc(d.content.Behind, func(_, why string) bool { return why == "" })
	}
	for _, part := range d.Settled {
		if d.Addon != "" {
			named.Insert(part.Spec.Name)
		}
	}
	for _, part := range d.Parts {
		named.Delete(part.Spec.Name)
	}
	d.content.Named = sets.List(named)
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
		if d.base.clusters[spec.Name] != nil || spec.Addon != nil {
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
