package planner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
	"github.com/slipway-fleet/slipway/internal/server/specdiff"
)

// Each commit sends all documents. What already waits in an older plan of the source stays there, with its soak, its gates
// and its approval. That plan gives up all of its units only if splitting them would let one get a change ahead of its canary.

// continuation is what a commit leaves to older plans. A nil one leaves nothing.
type continuation struct {
	// open are the source's plans that have been started and have not finished, but for the held ones.
	open, held []*olderPlan
	// restored are the documents that are as a policy's rollback of one of the source's plans has left them.
	restored sets.Set[v1.DocumentRef]

	// The rest is the result. carriers are the plans that go on.
	carriers   sets.Set[string]
	refs       sets.Set[v1.DocumentRef]
	ownerships []sourcedb.Ownership
	// prepared is the fleet, and units are those of its units that stay in no older plan.
	prepared *render.Fleet
	units    []*render.Cluster
}

type olderPlan struct {
	plandb.Origin
	content *plandb.Content
	// parts are the open ones, and members those of its rollout, which may be nil. Both are by unit.
	parts   map[string]openPart
	rollout *rolloutdb.Rollout
	members map[string]*rolloutdb.Member
}

func readContinuation(ctx context.Context, base *snapshot, want *target) (*continuation, error) {
	c := new(continuation).anew()
	err := base.db.Read(ctx, auth.Read, func(tx *db.Tx) error {
		origins, err := plandb.Unfinished(tx)
		if err != nil {
			return err
		}
		for _, origin := range origins {
			if origin.Source != want.source.name || origin.Cause != plandb.CauseApply {
				continue
			}
			older, err := readOlderPlan(tx, origin)
			if err != nil {
				return err
			}
			if origin.IsHeld {
				c.held = append(c.held, older)
			} else {
				c.open = append(c.open, older)
			}
		}
		c.restored, err = readRolledBack(tx, base, want.source.name)
		return err
	})
	for name, waiting := range base.Waiting {
		if c.waiting(name) != nil { // leaveOut decides.
			base.Waiting[name] = render.WaitingSpec{Spec: waiting.Spec}
		}
	}
	return c, err
}

func readOlderPlan(tx *db.Tx, origin plandb.Origin) (p *olderPlan, err error) {
	p = &olderPlan{Origin: origin, content: &plandb.Content{}, parts: map[string]openPart{}, members: map[string]*rolloutdb.Member{}}
	if origin.State == v1.PlanWaiting {
		if p.content, err = plandb.ContentOf(tx, p.ID); err != nil || origin.IsHeld {
			return p, err
		}
	}
	parts, err := plandb.Parts(tx, p.ID)
	if err != nil {
		return nil, err
	}
	sealed, err := plandb.SealedParts(tx, p.ID, plandb.Names(parts)...)
	if err != nil {
		return nil, err
	}
	for name, part := range sealed {
		spec, err := part.OpenSpec(tx)
		if err != nil {
			return nil, err
		}
		if part.State == plandb.PartOpen {
			p.parts[name] = openPart{part.Part, spec}
		}
	}

	if p.rollout, err = db.Optional(rolloutdb.Get(tx, p.ID)); p.rollout == nil {
		return p, err
	}
	members, err := rolloutdb.Members(tx, p.ID)
	for _, m := range members {
		p.members[m.Cluster] = m
	}
	return p, err
}

// anew returns one with the same plans, and no result yet.
func (c *continuation) anew() *continuation {
	return &continuation{open: c.open, held: c.held, restored: c.restored, carriers: sets.New[string](), refs: sets.New[v1.DocumentRef]()}
}

// waiting returns the spec that an older plan of the source has for a unit, or nil.
func (c *continuation) waiting(unit string) *render.Spec {
	for _, p := range c.open {
		if part, has := p.parts[unit]; has {
			return part.spec
		}
	}
	return nil
}

func (c *continuation) planIDs() []string {
	if c == nil || c.carriers.Len() == 0 {
		return nil
	}
	return sets.List(c.carriers)
}

// documents returns those that an older plan goes on to save or prune, and the clusters that it goes on to change.
func (c *continuation) documents() sets.Set[v1.DocumentRef] {
	if c == nil {
		return nil
	}
	return c.refs
}

func (c *continuation) has(ref v1.DocumentRef) bool { return c.documents().Has(ref) }

// adopts reports whether an older plan goes on to store an ownership.
func (c *continuation) adopts(next sourcedb.Ownership) bool {
	return c != nil && slices.ContainsFunc(c.ownerships, func(o sourcedb.Ownership) bool {
		return o.DocumentRef == next.DocumentRef && maps.Equal(o.Settings, next.Settings)
	})
}

// leaveOut takes out of a prepared fleet what stays in older plans, and settles which waiting ones the target ends.
func (c *continuation) leaveOut(prepared *render.Fleet, want *target, base *snapshot) {
	if c == nil {
		return
	}
	c.prepared, c.units = prepared, slices.Clone(prepared.Clusters)
	s := newSplit(c.open, prepared, want, base)
	s.settle()

	want.overtaken = slices.DeleteFunc(want.overtaken, func(o plandb.Origin) bool {
		return o.IsHeld || slices.ContainsFunc(c.open, func(p *olderPlan) bool { return p.ID == o.ID }) // startOrHold judges the held ones.
	})
	for _, p := range c.open {
		switch {
		case !s.givenUp.Has(p) && s.carries(p):
			c.carriers.Insert(p.ID)
			c.refs.Insert(p.documents()...)
			c.ownerships = append(c.ownerships, p.content.Ownerships...)
		case len(p.documents()) > 0:
			want.overtaken = append(want.overtaken, p.Origin)
		}
	}
	for name := range s.staying {
		c.refs.Insert(clusterRef(name))
	}
	c.units = slices.DeleteFunc(c.units, func(unit *render.Cluster) bool { return s.staying[unit.Spec.Name] != nil })
	prepared.Clusters = slices.DeleteFunc(prepared.Clusters, func(unit *render.Cluster) bool {
		return s.staying[unit.Spec.Name] != nil || unit.FollowsCluster() && s.staying[unit.Spec.Cluster()] != nil
	})
	prepared.Documents = slices.DeleteFunc(slices.Clone(prepared.Documents), func(doc v1.StoredDocument) bool { return c.has(v1.RefOf(doc)) })
	prepared.CatalogNames = slices.DeleteFunc(prepared.CatalogNames, func(name string) bool { return c.has(catalogRef(name)) })
}

// documents returns those that the plan is yet to save or prune.
func (p *olderPlan) documents() (refs []v1.DocumentRef) {
	for _, edit := range p.content.Documents {
		refs = append(refs, v1.RefOf(edit.Document))
	}
	for _, edit := range p.content.Catalogs {
		refs = append(refs, catalogRef(edit.Name))
	}
	for _, change := range p.content.Addons {
		refs = append(refs, addonRef(change.Name))
	}
	for _, pruned := range p.content.Pruned {
		refs = append(refs, pruned.DocumentRef)
	}
	return refs
}

// split works out which units stay in their older plans.
type split struct {
	open     []*olderPlan
	prepared *render.Fleet
	want     *target
	base     *snapshot
	// changes holds, by unit, what the commit changes of what is released. A unit that has none is left out.
	changes map[string]sets.Set[string]
	staying map[string]*olderPlan
	givenUp sets.Set[*olderPlan]
}

func newSplit(open []*olderPlan, prepared *render.Fleet, want *target, base *snapshot) *split {
	s := &split{open, prepared, want, base, map[string]sets.Set[string]{}, map[string]*olderPlan{}, sets.New[*olderPlan]()}
	if len(open) == 0 {
		return s
	}
	key := base.view.Key
	for _, unit := range prepared.Clusters {
		name, next := unit.Spec.Name, inputsOf(key, &unit.Spec)
		for _, place := range specdiff.Differing(inputsOf(key, unit.Prior), next) {
			if place != "records" && !strings.HasPrefix(place, "profile ") { // One edit of those gives each cluster another digest.
				place += "=" + next[place]
			}
			s.changes[name] = s.changes[name].Union(sets.New(unit.Spec.AddonName() + " " + place))
		}
		for _, p := range open {
			part, waits := p.parts[name]
			fresh := waits && (unit.Prior == nil || part.Base == base.clusters[name].ReleaseID)
			if !unit.Problems().Failed() && (fresh && maps.Equal(inputsOf(key, part.spec), next) || s.catchesUp(unit, p)) {
				s.staying[name] = p
			}
		}
	}
	return s
}

// catchesUp reports whether the rollout of an add-on has missed a unit, whose cluster is newer than that or has got other labels since.
// The server gives it the change by itself, as the rollout goes on.
func (s *split) catchesUp(unit *render.Cluster, p *olderPlan) bool {
	name := unit.Spec.Name
	waits := s.base.Waiting[name].Spec != nil
	if p.rollout == nil || p.Addon == "" || p.Addon != unit.PlanName() || p.members[name] != nil || waits {
		return false
	}
	prior, next := cmp.Or(unit.Prior, render.AbsentAddon(name)), &unit.Spec
	sameRest := document.Same(prior.Addon.Settings, next.Addon.Settings) && (!prior.Installed() || prior.Records == next.Records)
	return sameRest && prior.Addon.Choice != next.Addon.Choice && document.Same(s.base.addon(p.Addon), s.prepared.Addons[p.Addon])
}

// inputsOf returns digests of what a spec, which may be nil, has before it is rendered, less what is generated or fetched for it.
func inputsOf(key revision.Key, spec *render.Spec) specdiff.Settings {
	if spec == nil {
		return nil
	}
	inputs := specdiff.Inputs(key, spec)
	maps.DeleteFunc(inputs, func(place, _ string) bool {
		isFetched := strings.HasPrefix(place, specdiff.VaultPrefix) || place == specdiff.FluxInput || place == specdiff.KubernetesInput
		return isFetched || strings.HasPrefix(place, "generated.")
	})
	return inputs
}

// settle repeats until no more units leave, since those that leave one plan may be ahead of the canary of another.
func (s *split) settle() {
	for before := -1; before != len(s.staying)-s.givenUp.Len(); {
		before = len(s.staying) - s.givenUp.Len()
		s.keepFollowersTogether()
		for _, p := range s.open {
			if !s.givenUp.Has(p) && (!s.keepsDocuments(p) || !s.keepsOrder(p)) {
				s.givenUp.Insert(p)
				maps.DeleteFunc(s.staying, func(_ string, other *olderPlan) bool { return other == p })
			}
		}
	}
}

// keepFollowersTogether has a cluster and the add-ons that change with it stay or leave as one.
func (s *split) keepFollowersTogether() {
	for _, unit := range s.prepared.Clusters {
		name, cluster := unit.Spec.Name, unit.Spec.Cluster()
		waitsAsFollower := slices.ContainsFunc(s.open, func(p *olderPlan) bool { return p.parts[name].Part != nil && p.parts[name].FollowsCluster })
		if (waitsAsFollower || unit.FollowsCluster() && s.changes[name] != nil) && s.staying[name] != s.staying[cluster] {
			delete(s.staying, name)
			delete(s.staying, cluster)
		}
	}
}

// leaving returns the units that the new plan changes.
func (s *split) leaving() []*render.Cluster {
	return slices.DeleteFunc(slices.Clone(s.prepared.Clusters), func(unit *render.Cluster) bool {
		return s.changes[unit.Spec.Name] == nil || s.staying[unit.Spec.Name] != nil
	})
}

// carries reports whether a plan has anything of the commit: what stays in it, or a release that it still judges.
func (s *split) carries(p *olderPlan) bool {
	return len(p.parts) == 0 && p.State == v1.PlanWaiting || slices.ContainsFunc(s.prepared.Clusters, func(unit *render.Cluster) bool {
		name := unit.Spec.Name
		judged := len(p.parts) == 0 && unit.Prior != nil && s.changes[name] == nil && s.base.clusters[name].ReleaseID.Plan == p.ID
		return s.staying[name] == p || judged
	})
}

// keepsOrder reports whether each change would still pass its waves in order, if the plan kept the units that stay.
func (s *split) keepsOrder(p *olderPlan) bool {
	waves, last := map[string]sets.Set[int]{}, -1
	for name, other := range s.staying {
		if other != p || p.parts[name].Part == nil {
			continue
		}
		wave := 0
		if m := p.members[name]; m != nil {
			wave = m.Wave
		}
		last = max(last, wave)
		for change := range s.changes[name] {
			waves[change] = waves[change].Union(sets.New(wave))
		}
	}

	if s.takesPendingBefore(p, last) {
		return false
	}

	for _, unit := range s.leaving() {
		name := unit.Spec.Name
		if host := s.base.Clusters[unit.Spec.Cluster()]; host != nil { // A new cluster waits for no wave.
			m := p.members[name]
			if m != nil && m.Wave < last && (m.Stage == v1.StageReleased || m.Stage == v1.StageFailed) { // The rollout would go on without its canary.
				return false
			}
			for change := range s.changes[name] {
				if waves[change].Clone().Delete(p.waveOf(name, host)).Len() > 0 {
					return false
				}
			}
		}
	}
	return true
}

// takesPendingBefore reports whether the commit changes, reverts or prunes a unit that is still to prove the plan's change to a later wave.
// The rollout would halt if none of that unit's wave passed.
func (s *split) takesPendingBefore(p *olderPlan, wave int) bool {
	written := sets.New[string]()
	for _, unit := range s.prepared.Clusters {
		written.Insert(unit.Spec.Name)
	}
	for name := range p.parts {
		m := p.members[name]
		taken := s.staying[name] != p && (written.Has(name) || s.want.source.prune)
		if taken && m != nil && m.Stage == v1.StagePending && m.Wave < wave {
			return true
		}
	}
	return false
}

// waveOf returns the wave that a unit has or would have in the plan's rollout, or -1 if that is not known.
func (p *olderPlan) waveOf(unit string, host *render.Spec) int {
	switch {
	case p.members[unit] != nil:
		return p.members[unit].Wave
	case p.rollout == nil || p.rollout.PolicyName == rollout.BuiltInName:
		return -1
	}
	return p.rollout.Policy().WaveOf(host.Labels)
}

// keepsDocuments reports whether the documents that wait in a plan can stay there. They wait with all of its units,
// and nothing in the new plan may build on them.
func (s *split) keepsDocuments(p *olderPlan) bool {
	refs := p.documents()
	if len(refs) == 0 {
		return true
	}
	for name := range p.parts {
		if s.staying[name] != p {
			return false
		}
	}
	for _, unit := range s.leaving() {
		if slices.ContainsFunc(refs, func(ref v1.DocumentRef) bool { return buildsOn(unit, ref) }) {
			return false
		}
	}
	return s.savesSame(p.content) && s.prunesSame(p.content)
}

func buildsOn(unit *render.Cluster, ref v1.DocumentRef) bool {
	switch ref.Kind {
	case v1.KindAddon:
		return unit.Spec.AddonName() == ref.Name
	case v1.KindCatalog:
		return unit.Spec.Pins[ref.Name] != nil
	case v1.KindProfile, v1.KindSecret:
		return unit.Spec.Profile != cmp.Or(unit.Prior, &render.Spec{}).Profile
	default:
		return ref.Kind == v1.KindPolicy
	}
}

func (s *split) savesSame(content *plandb.Content) bool {
	for _, edit := range content.Documents {
		ref := v1.RefOf(edit.Document)
		sameBase := document.SameStored(edit.Base.StoredDocument, plan.FindDocument(ref, s.base.Documents))
		if !sameBase || !document.SameStored(edit.Document.StoredDocument, plan.FindDocument(ref, s.prepared.Documents)) {
			return false
		}
	}
	for _, edit := range content.Catalogs {
		if !slices.Contains(s.prepared.CatalogNames, edit.Name) || edit.Base != cmp.Or(s.base.catalogs[edit.Name], &librarydb.Catalog{}).Plan {
			return false
		}
		next := librarydb.NewCatalogEdit(s.base.view.Key, s.base.Catalogs[edit.Name], s.prepared.Catalogs[edit.Name].Contents)
		if !next.Same(edit.Contents) || !slices.Equal(next.Archived, edit.Archived) || !slices.Equal(next.Order, edit.Order) {
			return false
		}
	}
	for _, change := range content.Addons {
		if !document.Same(change.Before, s.base.addon(change.Name)) || !document.Same(change.After, s.prepared.Addons[change.Name]) {
			return false
		}
	}
	return true
}

func (s *split) prunesSame(content *plandb.Content) bool {
	present := sets.New(s.want.refs()...)
	return !slices.ContainsFunc(content.Pruned, func(pruned plandb.Pruned) bool {
		stored := s.base.clusters[pruned.Name]
		changed := pruned.Kind == v1.KindCluster && (stored == nil || stored.ReleaseID != pruned.Base)
		return !s.want.source.prune || present.Has(pruned.DocumentRef) || changed
	})
}
