package planner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/specdiff"
)

// withPlaceholders is a snapshot's state with a placeholder for each secret. As a plan.Baseline it renders what
// the units have, since a comparison with their real revisions would tell whether a guess is right.
type withPlaceholders struct {
	*render.Placeholders
	base   *snapshot
	stored render.Stored
	env    render.Environment
	// former renders stored specs.
	former *render.Rebaser
	// planned holds the units that are compared. Each completes its stored spec once.
	planned map[string]*sync.Once
}

func (g *drafting) newPlaceholders(ctx context.Context, want *target) *withPlaceholders {
	w := &withPlaceholders{Placeholders: render.NewPlaceholders(g.base.Stored, want.documents, g.base.view.Key), base: g.base}
	w.stored, w.env = w.Stored(), g.service.environment(ctx)
	w.stored.Released = w.released
	w.env.Cache = &render.Cache{Objects: &revision.Pool{}}
	if defaults := w.env.Profiles.Defaults; defaults != nil {
		w.env.Profiles.Defaults = w.Document(defaults).(*v1.ProfileDocument)
	}
	empty := w.stored
	empty.Clusters, empty.Released = nil, w.releasedCRDs
	w.former = render.Prepare(&document.Set{}, empty, w.env).Rebaser()
	return w
}

// prepare works out a target's documents, which have placeholders.
func (w *withPlaceholders) prepare(documents *document.Set, want *target) *render.Fleet {
	env := w.env
	env.Addons = want.addons
	return render.Prepare(documents, w.stored, env)
}

// releasedCRDs returns all that a unit's neighbours need of its revision.
func (w *withPlaceholders) releasedCRDs(ctx context.Context, unit string) (*revision.Revision, error) {
	released, err := w.base.released(ctx, unit)
	if released == nil {
		return nil, err
	}
	return &revision.Revision{Groups: revision.Select(released.Groups, v1.ObjectID.IsCRD)}, nil
}

// released leaves it to Compare to tell of a unit that does not render.
func (w *withPlaceholders) released(ctx context.Context, unit string) (*revision.Revision, error) {
	if w.planned[unit] == nil {
		return w.releasedCRDs(ctx, unit)
	}
	current, _ := w.renderPrior(ctx, unit)
	return current, nil
}

func (w *withPlaceholders) renderPrior(ctx context.Context, unit string) (*revision.Revision, v1.Problems) {
	prior := w.stored.Clusters[unit]
	rendered, current, problems := w.former.RenderStored(ctx, prior)
	if current != nil {
		w.planned[unit].Do(func() { prior.Machines, prior.Observed = rendered.Machines, rendered.Observed })
	}
	return current, problems
}

// makePlan renders only the units whose inputs or whose Kubernetes change, as no render of the others is cached.
func (w *withPlaceholders) makePlan(ctx context.Context, prepared *render.Fleet) (*plan.Plan, error) {
	all, key := prepared.Clusters, w.base.view.Key
	defer func() { prepared.Clusters = all }()
	var settled []*render.Cluster
	prepared.Clusters, w.planned = nil, map[string]*sync.Once{}
	for _, c := range all {
		switch {
		case c.Prior == nil:
		case !c.FollowsCluster() && !c.Problems().Failed() && !w.base.hasOtherKubernetes(c) && maps.Equal(inputsOf(key, c.Prior), inputsOf(key, &c.Spec)):
			settled = append(settled, c)
			continue
		default:
			w.planned[c.Spec.Name] = &sync.Once{}
		}
		prepared.Clusters = append(prepared.Clusters, c)
	}

	whole, err := plan.Make(ctx, prepared, w, noForecast)
	if err != nil {
		return nil, err
	}
	for _, c := range settled {
		p := whole.Of(c.PlanName())
		p.Settled = append(p.Settled, plan.Part{Spec: &c.Spec})
		p.Unchanged++
	}
	return whole, nil
}

func noForecast(_ context.Context, spec *render.Spec, _ *revision.Revision) (plan.Forecast, string, error) {
	return plan.Forecast{Steps: []string{"run the " + spec.Machines.Driver() + " driver; only the plan of the merge shows what that does"}}, "", nil
}

// Compare implements plan.Baseline.
func (w *withPlaceholders) Compare(ctx context.Context, c *render.Cluster, _ *revision.Revision) (*revision.Revision, string, error) {
	if err := w.base.lazy.Err(); err != nil || c.Prior == nil || c.Released != nil {
		return c.Released, "", err
	}
	current, problems := w.renderPrior(ctx, c.Spec.Name)
	if current == nil {
		return nil, "", problems.Errors().In("as it is released, with placeholders")
	}
	return current, "", nil
}

// Built implements plan.Baseline.
func (w *withPlaceholders) Built(_ string, current *revision.Revision) (*blueprint.Blueprint, error) {
	return blueprint.Parse(cmp.Or(current, &revision.Revision{}).Blueprint)
}

// Save implements plan.Baseline. It keeps nothing.
func (w *withPlaceholders) Save([]byte) (string, error) { return "", nil }

// Moves implements plan.Owners.
func (w *withPlaceholders) Moves(ctx context.Context, cluster string) (revision.Moves, error) {
	return w.base.Moves(ctx, cluster)
}

// Neighbours implements plan.Owners.
func (w *withPlaceholders) Neighbours(ctx context.Context, cluster string, planned []string, ids []v1.ObjectID) ([]plan.Neighbour, error) {
	neighbours, err := w.base.Neighbours(ctx, cluster, planned, ids)
	for i, actual := range neighbours {
		spec := w.Spec(actual.Spec)
		neighbours[i] = plan.Neighbour{Spec: spec, Released: onlyNames(actual.Released), Waiting: onlyNames(actual.Waiting)}
		if actual.Released == nil {
			continue
		}
		if _, rendered, _ := w.former.RenderStored(ctx, spec); rendered != nil { // Otherwise their names still tell who has which.
			neighbours[i].Released = rendered
		}
	}
	return neighbours, err
}

// OldOwner implements plan.Owners. No spec is left that renders those objects.
func (w *withPlaceholders) OldOwner(ctx context.Context, cluster string, move revision.Move) (plan.Neighbour, error) {
	actual, err := w.base.OldOwner(ctx, cluster, move)
	return plan.Neighbour{Spec: w.Spec(actual.Spec), Released: onlyNames(actual.Released)}, err
}

// onlyNames returns a revision, which may be nil, with nothing in its objects.
func onlyNames(actual *revision.Revision) *revision.Revision {
	if actual == nil {
		return nil
	}
	names := &revision.Revision{DataKinds: actual.DataKinds, DependsOn: actual.DependsOn, Groups: slices.Clone(actual.Groups)}
	for i, group := range actual.Groups {
		names.Groups[i].Objects = nil
		for _, object := range group.Objects {
			names.Groups[i].Objects = append(names.Groups[i].Objects, v1.Object{ObjectID: object.ObjectID, JSON: []byte("{}"), Keep: object.Keep})
		}
	}
	return names
}

// takeOver puts the placeholders into the snapshot, and into what has been read of older plans.
func (w *withPlaceholders) takeOver(older []*olderPlan) {
	base, key := w.base, w.base.view.Key
	for ref, owner := range base.ownerships { // What the source has applied is the same as what is stored wherever it was before.
		actual, copied := settingsOf(key, &base.Stored, ref), settingsOf(key, &w.stored, ref)
		owner.Settings = maps.Clone(owner.Settings)
		for place, digest := range actual {
			if owner.Settings[place] == digest {
				owner.Settings[place] = copied[place]
			}
		}
		base.ownerships[ref] = owner
	}
	for name, spec := range base.waiting {
		base.waiting[name] = w.Spec(spec)
	}
	for _, p := range older {
		for name, part := range p.parts {
			p.parts[name] = openPart{part.Part, w.Spec(part.spec)}
		}
		w.replaceIn(p.content)
	}
	base.Stored = w.stored
}

func (w *withPlaceholders) replaceIn(content *plandb.Content) {
	for i, edit := range content.Documents {
		content.Documents[i].Document.StoredDocument = w.Document(edit.Document.StoredDocument)
		content.Documents[i].Base.StoredDocument = w.Document(edit.Base.StoredDocument)
	}
	for i, edit := range content.Catalogs {
		content.Catalogs[i].Contents = w.Contents(edit.Contents)
	}
	for i, change := range content.Addons {
		content.Addons[i].Before, content.Addons[i].After = w.Addon(change.Before), w.Addon(change.After)
	}
}

// settingsOf returns those of a stored document, or nil if it has not been read.
func settingsOf(key revision.Key, stored *render.Stored, ref v1.DocumentRef) specdiff.Settings {
	doc := plan.FindDocument(ref, stored.Documents)
	switch {
	case doc != nil:
		return specdiff.OfDocument(key, doc)
	case ref.Kind == v1.KindCluster && stored.Clusters[ref.Name] != nil:
		return specdiff.OfCluster(key, stored.Clusters[ref.Name])
	case ref.Kind == v1.KindCatalog && stored.Catalogs[ref.Name] != nil:
		return specdiff.OfCatalog(key, stored.Catalogs[ref.Name], true)
	}
	return nil
}
