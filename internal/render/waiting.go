package render

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Rebaser lets a change go ahead of a plan that waits to change the same cluster, as a hotfix or a renewal does.
// It takes the waiting change out of the new one, and puts the new one into the waiting one. It may be used from many goroutines.
type Rebaser struct {
	mutex sync.Mutex
	// fleet states no document, so its clusters have just the records and the profile that their prior specs pin.
	fleet  *Fleet
	ledger *inventory.Ledger
}

// Rebaser returns one for the fleet's clusters. Rebase needs the catalogs that the waiting plan has not saved yet.
func (f *Fleet) Rebaser(unsaved ...*inventory.Catalog) *Rebaser {
	env := f.env.withoutRequests()
	stored := Stored{
		Templates: f.index.documents, ReadTemplate: f.index.whole,
		Reported: f.Stored.Reported, Documents: slices.Concat(f.Stored.Documents, f.Documents),
		Catalogs: map[string]*inventory.Catalog{}, ProfileStates: map[string]*profile.State{}, Released: f.Stored.Released,
		Confined: f.Stored.Confined, Outlines: f.Stored.Outlines,
	}
	for name, catalog := range f.Catalogs {
		stored.Catalogs[name] = catalog.Reopen()
	}
	for _, catalog := range unsaved {
		stored.Catalogs[catalog.Name] = catalog
	}
	maps.Copy(stored.ProfileStates, f.Stored.ProfileStates)
	maps.Copy(stored.ProfileStates, f.Profiles.States)
	pinned := Prepare(&document.Set{}, stored, env)
	pinned.unchanged = nil
	return &Rebaser{fleet: pinned, ledger: inventory.NewLedger(f.Stored.Holdings)}
}

// Without returns a cluster without what it shares with a waiting spec, and whether it shares anything.
// It fails if the two changes cannot be told apart.
func (r *Rebaser) Without(c *Cluster, waiting *Spec) (_ *Cluster, shares bool, _ error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	c.keepsKubernetes = true
	m := merge{fleet: r.fleet, released: c.Prior, waiting: waiting, next: &c.Spec}
	doc, pins := m.onto(c.Prior)
	if m.conflict != nil {
		return c, false, m.conflict
	}
	if m.shared == "" {
		return c, false, nil
	}
	without := r.cluster(doc, pins)
	without.Prior, without.at, without.full, without.followsCluster = c.Prior, c.at, c, c.followsCluster
	without.declare()
	return without, true, nil
}

// Ahead is a cluster that goes ahead of a waiting change, with the revisions that it has and gets.
type Ahead struct {
	*Cluster
	Current, Next *revision.Revision
}

// Rebase returns a waiting spec and its revision as they are to be once a rendered cluster has been released.
// The revision differs from the planned one only by the effect of that cluster's change.
func (r *Rebaser) Rebase(ctx context.Context, change Ahead, waiting *Spec, planned *revision.Revision) (*Cluster, *revision.Revision, error) {
	ahead := change.Cluster
	movesFlux := ahead.Spec.Flux != ahead.Prior.Flux
	if movesFlux && waiting.Flux != ahead.Prior.Flux && waiting.Flux != ahead.Spec.Flux {
		return nil, nil, &conflict{setting: "the version of Flux"}
	}
	r.mutex.Lock()
	unchanged := r.cluster(waiting.Document(), waiting)
	r.mutex.Unlock()
	unchanged.rendersStored = true
	base, problems := unchanged.Render(ctx)
	if base == nil {
		return nil, nil, fmt.Errorf("the waiting change no longer renders: %s", problems.Errors()[0].Message)
	}

	r.mutex.Lock()
	m := merge{fleet: r.fleet, released: ahead.Prior, waiting: waiting, next: &ahead.Spec}
	doc, pins := m.onto(&unchanged.Spec) // Without has refused what conflicts.
	pins.takeGenerated(ahead.Prior, &ahead.Spec)
	pins.TakeVault(ahead.Prior, &ahead.Spec)
	pins.takeObserved(ahead.Prior, &ahead.Spec, change.Current, change.Next)
	if movesFlux {
		pins.Flux = ahead.Spec.Flux
	}
	rebased := r.cluster(doc, pins)
	r.mutex.Unlock()
	rebased.rendersStored = true
	next, problems := rebased.Render(ctx)
	if next == nil {
		return nil, nil, fmt.Errorf("the two do not render together: %s", problems.Errors()[0].Message)
	}
	merged, err := planned.Merge(base, next)
	return rebased, merged, err
}

// RenderStored renders a spec as it is stored. It returns that as rendering completes it, and nil for the revision if it has errors.
func (r *Rebaser) RenderStored(ctx context.Context, spec *Spec) (*Spec, *revision.Revision, v1.Problems) {
	r.mutex.Lock()
	c := r.cluster(spec.Document(), spec)
	r.mutex.Unlock()
	c.rendersStored = true
	rendered, problems := c.Render(ctx)
	return &c.Spec, rendered, problems
}

func (r *Rebaser) cluster(doc *v1.ClusterDocument, prior *Spec) *Cluster {
	c := &Cluster{written: doc, Prior: prior, binding: prior.Addon, fleet: r.fleet, keepsKubernetes: true}
	c.readValues()
	claimer{c, r.ledger}.claimNamed()
	c.settle(r.ledger)
	return c
}

// takeGenerated gives the spec the generated values that differ between two others.
func (s *Spec) takeGenerated(before, after *Spec) {
	s.Generated = maps.Clone(s.Generated)
	for key, value := range after.Generated {
		old, own := before.Generated[key], s.Generated[key]
		switch {
		case document.Same(old, value):
		case value.Kind == chartKind && own.Kind == chartKind: // The spec may have more of the chart's values.
			own.Parts = maps.Clone(own.Parts)
			for name, part := range value.Parts {
				if old.Parts[name] != part {
					own.Parts[name] = part
				}
			}
			s.Generated[key] = own
		default:
			s.Generated[key] = value
		}
	}
	s.Usage = s.Usage.withRotations(before.Usage, after.Usage)
}
