package planner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/paging"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// These are the kinds of change that choose stored clusters.

// resolveUpgrade finds the version that each cluster goes to.
func (r *resolver) resolveUpgrade(tx *db.Tx) error {
	upgrades, err := r.upgradesBySelector()
	if err != nil {
		return err
	}
	for _, upgrade := range upgrades {
		if err := r.base.addUsersOf(tx, upgrade.From); err != nil {
			return err
		}
	}
	r.moves = plan.Moves(upgrades, r.base.Clusters)
	if err := r.base.requireWhole(tx, r.request.Upgrade.Clusters); err != nil {
		return err
	}
	for _, name := range r.request.Upgrade.Clusters {
		r.moves[name] = r.request.Upgrade.To
	}
	if len(r.moves) == 0 {
		return refusal.NotFound("there is no such cluster to upgrade; see slipway get clusters")
	}
	r.named = slices.AppendSeq(r.named, maps.Keys(r.moves))
	return nil
}

func (r *resolver) upgradesBySelector() ([]plan.Upgrade, error) {
	request := r.request.Upgrade
	selector, err := paging.ParseSelector(request.Selector)
	if err != nil {
		return nil, err
	}
	to := request.To
	amongDocuments := slices.ContainsFunc(r.documents.Templates, func(doc *v1.TemplateDocument) bool { return doc.Ref() == to })
	switch {
	case request.Clusters != nil && (to.Name == "" || request.From+request.Selector != ""):
		return nil, refusal.Invalid("an upgrade of named clusters takes to, and neither from nor a selector")
	case to.Name == "":
		return plan.Drafts(r.documents, selector), nil
	case r.base.Templates[to] == nil && !amongDocuments:
		return nil, librarydb.NoVersion(to)
	case request.Clusters != nil:
		return nil, nil
	}
	return []plan.Upgrade{{From: cmp.Or(request.From, to.Name), To: to, Selector: selector}}, nil
}

// resolveRefresh finds the clusters that take their profiles as those are now.
func (r *resolver) resolveRefresh(tx *db.Tx) error {
	request := r.request.Refresh
	names := request.Clusters
	if request.Profile != "" {
		ref := v1.DocumentRef{Kind: v1.KindProfile, Name: request.Profile}
		if ref.Name != v1.DefaultProfile && plan.FindDocument(ref, r.base.Documents) == nil {
			return librarydb.NoDocument(ref)
		}
		users, err := clusterdb.NamesWithProfile(tx, request.Profile)
		if err != nil {
			return err
		}
		names = slices.Concat(names, users)
	}
	r.refresh = map[string]bool{}
	for _, name := range names {
		r.refresh[name] = true
	}
	r.named = append(r.named, names...)
	return r.base.requireWhole(tx, names)
}

// resolveFluxUpdate finds the clusters that let go of their pinned release.
func (r *resolver) resolveFluxUpdate(tx *db.Tx) error {
	request := r.request.Flux
	selector, err := paging.ParseSelector(request.Selector)
	if err != nil {
		return err
	}
	if err := r.base.require(tx, request.Clusters); err != nil {
		return err
	}
	var candidates []*clusterdb.Cluster
	for _, name := range request.Clusters {
		if r.base.Clusters[name].Flux.Version == "" {
			return refusal.Invalid("cluster %s has no FluxInstance that Slipway expands", name)
		}
		candidates = append(candidates, r.base.clusters[name])
	}
	if len(candidates) == 0 {
		if candidates, err = clusterdb.WithFlux(tx); err != nil {
			return err
		}
	}
	r.updateFlux = map[string]bool{}
	for _, c := range candidates {
		if selector.Matches(labels.Set(c.Spec.Labels)) {
			r.base.add(c)
			r.updateFlux[c.Name] = true
			r.named = append(r.named, c.Name)
		}
	}
	if len(r.updateFlux) == 0 {
		return refusal.NotFound("there is no such cluster that runs Flux; see slipway get flux-releases")
	}
	return nil
}

// resolveRotation finds the generated values to make anew. With a selector, each cluster gets those of the keys that it has.
func (r *resolver) resolveRotation(tx *db.Tx) error {
	request := r.request.RotateSelected
	if request == nil {
		r.rotate = r.request.Rotate
		return r.base.require(tx, slices.Sorted(maps.Keys(r.request.Rotate)))
	}
	selector, err := paging.ParseSelector(request.Selector)
	if err != nil {
		return err
	}
	selected, err := clusterdb.Selected(tx, selector)
	if err != nil {
		return fmt.Errorf("find the clusters that match %s: %w", selector, err)
	}
	r.rotate = map[string][]string{}
	for _, key := range request.Keys {
		having := slices.DeleteFunc(slices.Clone(selected), func(c *clusterdb.Cluster) bool { return !c.Spec.CanRotate(key) })
		if len(having) == 0 {
			return refusal.NotFound("no cluster that matches %s has the generated value %s; see slipway describe cluster", selector, problem.Quote(key))
		}
		for _, c := range having {
			r.base.add(c)
			r.rotate[c.Name] = append(r.rotate[c.Name], key)
		}
	}
	return nil
}

// importedFlux is the flux.Source of one request. It is asked only if a cluster has an instance.
type importedFlux struct {
	ctx context.Context
	db  *db.DB
}

func (i importedFlux) Versions() ([]string, error) {
	releases, err := db.Query(i.ctx, i.db, auth.Read, librarydb.FluxReleases)
	versions := make([]string, len(releases))
	for i, release := range releases {
		versions[i] = release.Version
	}
	return versions, err
}

func (i importedFlux) Files(version string) (flux.Files, error) {
	return db.Query(i.ctx, i.db, auth.Read, func(tx *db.Tx) (flux.Files, error) { return librarydb.FluxFiles(tx, version) })
}
