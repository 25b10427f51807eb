package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/rollout"
)

// IDLength is how many hex digits name a plan.
const IDLength = 12

// Offline plans documents against older ones, which stand for the stored state.
// The same input gives the same ID. Bad input is a v1.Problems.
func Offline(ctx context.Context, old, next *document.Set, env render.Environment, upgrades ...Upgrade) (*Plan, error) {
	env.Cache = &render.Cache{Objects: &revision.Pool{}}
	before := render.Prepare(old, render.Stored{}, env)
	for _, c := range before.Clusters {
		if c.HasMachines() { // That settles the version which it is pinned to.
			_, _ = c.Render(ctx)
		}
	}
	stored := before.AsStored()
	var drafts v1.Problems // The old folder may never have been published, so a version that differs is no error.
	for _, doc := range next.Templates {
		known := stored.Templates[doc.Ref()]
		if known != nil && !document.Same(known.Spec, doc.Spec) {
			delete(stored.Templates, doc.Ref())
			drafts.Warn(
				doc.At("spec", "version"),
				"spec.version",
				"template %s has changed; if it is published, a server will refuse that: give it a new version",
				doc.Ref(),
			)
		}
	}
	env.Moves = Moves(upgrades, stored.Clusters)
	env.Addons.Remove = goneAddons(old, next)
	baseline := newRendered(before)
	stored.Released = baseline.released
	after := render.Prepare(next, stored, env)
	problems := slices.Concat(before.Problems(), after.Problems(), rollout.Check(next.Policies))
	if problems.Failed() {
		return nil, problems
	}
	p, err := Make(ctx, after, baseline, offlineForecast)
	if err != nil {
		return nil, err
	}
	p.Warnings.Merge(drafts)
	p.revisions = func(ctx context.Context, name string) (current, next *revision.Revision) {
		i := slices.IndexFunc(after.Clusters, func(c *render.Cluster) bool { return c.Spec.Name == name })
		units := slices.DeleteFunc(slices.Clone(after.Clusters), func(c *render.Cluster) bool { return c.Spec.Cluster() != after.Clusters[i].Spec.Cluster() })
		for _, j := range render.ReleaseOrder(units) {
			if next, _ = units[j].Render(ctx); units[j].Spec.Name == name { // It is part of the plan, so both render.
				break
			}
		}
		current, _, _ = baseline.Compare(ctx, after.Clusters[i], next)
		return current, next
	}
	for _, each := range p.All() {
		if err := each.nameByContent(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// goneAddons returns those that only the older documents have. Without clusters and templates, the newer ones are only some of the files.
func goneAddons(old, next *document.Set) map[string]bool {
	gone := map[string]bool{}
	whole := len(next.Clusters) > 0 && len(next.Templates) > 0
	for _, doc := range old.Addons {
		if whole && FindDocument(v1.RefOf(doc), next.StoredDocuments()) == nil {
			gone[doc.Metadata.Name] = true
		}
	}
	return gone
}

func (p *Plan) nameByContent() error {
	summary, err := json.Marshal(p.PlanSummary)
	p.ID = revision.Key(nil).Digest(summary)[:IDLength]
	return err
}

// rendered is a baseline that renders each old unit when it is needed.
type rendered struct {
	units     map[string]*render.Cluster
	byCluster map[string][]*render.Cluster
}

func newRendered(old *render.Fleet) rendered {
	r := rendered{units: map[string]*render.Cluster{}, byCluster: map[string][]*render.Cluster{}}
	for _, c := range old.Clusters {
		r.units[c.Spec.Name] = c
		r.byCluster[c.Spec.Cluster()] = append(r.byCluster[c.Spec.Cluster()], c)
	}
	return r
}

// Moves finds none: offline, each change is complete before the next.
func (rendered) Moves(context.Context, string) (revision.Moves, error) { return nil, nil }

func (rendered) OldOwner(context.Context, string, revision.Move) (Neighbour, error) {
	return Neighbour{}, errors.New("no move is recorded offline")
}

func (r rendered) Neighbours(ctx context.Context, cluster string, planned []string, _ []v1.ObjectID) ([]Neighbour, error) {
	var neighbours []Neighbour
	for _, c := range r.byCluster[cluster] {
		if !slices.Contains(planned, c.Spec.AddonName()) {
			released, _ := c.Render(ctx) // One that does not render has no objects to tell of.
			neighbours = append(neighbours, Neighbour{Spec: &c.Spec, Released: released})
		}
	}
	return neighbours, nil
}

// Save keeps nothing, since no offline plan is carried out.
func (rendered) Save([]byte) (string, error) { return "", nil }

// Built takes the machines to be as the old revision has them.
func (rendered) Built(_ string, current *revision.Revision) (*blueprint.Blueprint, error) {
	return blueprint.Parse(cmp.Or(current, &revision.Revision{}).Blueprint)
}

// released leaves it to Compare to tell of an old cluster that does not render.
func (r rendered) released(ctx context.Context, cluster string) (*revision.Revision, error) {
	if r.units[cluster] == nil {
		return nil, nil
	}
	current, _ := r.units[cluster].Render(ctx)
	return current, nil
}

func (r rendered) Compare(ctx context.Context, cluster *render.Cluster, _ *revision.Revision) (*revision.Revision, string, error) {
	old := r.units[cluster.Spec.Name]
	if old == nil || cluster.Released != nil {
		return cluster.Released, "", nil
	}
	current, problems := old.Render(ctx)
	if current == nil {
		return nil, "", problems.Errors().In("in the old state")
	}
	return current, "", nil
}
