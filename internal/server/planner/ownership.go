package planner

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
	"github.com/slipway-fleet/slipway/internal/server/specdiff"
)

// addToPlans adds what the source manages afterwards, and what it prunes and destroys.
func (s source) addToPlans() error {
	if s.source.name == "" {
		for _, d := range s.all() {
			d.warnOfSources()
		}
		return nil
	}
	d := s.of("")
	present := s.addDocuments().Union(s.addClusters(d)).Union(s.continued.documents())
	if s.source.prune {
		s.prune(d, present)
	}
	return s.destroy(d)
}

func (s source) ownership(ref v1.DocumentRef, settings specdiff.Settings) sourcedb.Ownership {
	return sourcedb.Ownership{DocumentRef: ref, Source: s.source.name, Resource: s.source.resources[ref.String()], Settings: settings}
}

// adopt has the plan store an ownership, unless that is stored as it is. It is shown only if the document itself does not change.
func (s source) adopt(d *draft, next sourcedb.Ownership, documentChanges bool) {
	if s.continued.has(next.DocumentRef) || s.continued.adopts(next) {
		return
	}
	stored := s.base.ownerships[next.DocumentRef]
	if stored.Source == next.Source && stored.Resource == next.Resource && maps.Equal(stored.Settings, next.Settings) {
		return
	}
	d.content.Ownerships = append(d.content.Ownerships, next)
	if !documentChanges {
		d.Adopted = append(d.Adopted, next.DocumentRef)
	}
}

// addDocuments is for all kinds but clusters. It returns the documents that are the source's.
func (s source) addDocuments() sets.Set[v1.DocumentRef] {
	present := sets.New[v1.DocumentRef]()
	add := func(d *draft, doc v1.Document, settings specdiff.Settings, changes bool) {
		if ref := v1.RefOf(doc); !present.Has(ref) {
			present.Insert(ref)
			s.adopt(d, s.ownership(ref, settings), changes)
		}
	}
	for _, doc := range s.documents.Templates {
		// Versions cannot change, so sources may share a template. It is the first one's to prune.
		owner := s.base.ownerships[v1.RefOf(doc)].Source
		if d := s.publisherOf(doc); s.source.overwrite || owner == "" || owner == s.source.name {
			add(d, doc, nil, slices.Contains(d.Publish, doc))
		}
	}
	for _, doc := range s.documents.Catalogs {
		d, name := s.of(""), doc.Metadata.Name
		add(d, doc, specdiff.OfCatalog(s.key(), s.prepared.Catalogs[name], doc.Spec.Records != nil), slices.Contains(d.Catalogs, name))
	}
	for _, doc := range s.documents.StoredDocuments() {
		d := s.saverOf(doc)
		saved := slices.Contains(d.SaveDocuments, doc)
		if saved || plan.FindDocument(v1.RefOf(doc), s.base.Documents) != nil {
			add(d, doc, specdiff.OfDocument(s.key(), doc), saved)
		}
	}
	return present
}

// publisherOf returns the first plan that publishes a version, or the one that would.
func (s source) publisherOf(doc *v1.TemplateDocument) *draft {
	for _, d := range s.all() {
		if slices.Contains(d.Publish, doc) {
			return d
		}
	}
	return s.of(s.prepared.PublisherOf(doc.Ref()))
}

// addClusters leaves it to their releases to store the ownership of those that change.
func (s source) addClusters(d *draft) sets.Set[v1.DocumentRef] {
	present := sets.New[v1.DocumentRef]()
	d.ownerships = map[string]*sourcedb.Ownership{}
	for _, c := range s.written() {
		ref := clusterRef(c.Spec.Name)
		present.Insert(ref)
		d.ownerships[ref.Name] = new(s.ownership(ref, specdiff.OfCluster(s.key(), &c.Spec)))
	}
	for _, part := range d.Settled {
		if ownership := d.ownerships[part.Spec.Name]; ownership != nil {
			s.adopt(d, *ownership, false)
		}
	}
	return present
}

// prune adds to a plan what the source manages and no longer has.
func (s source) prune(d *draft, present sets.Set[v1.DocumentRef]) {
	kinds := v1.StoredKinds()
	inOrder := func(a, b v1.DocumentRef) int {
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind)), cmp.Compare(a.Name, b.Name))
	}
	for _, ref := range slices.SortedFunc(maps.Keys(s.base.ownerships), inOrder) {
		if s.base.ownerships[ref].Source != s.source.name || present.Has(ref) || ref.Kind == v1.KindAddon { // An add-on goes in its own plan.
			continue
		}
		pruned := plandb.Pruned{DocumentRef: ref}
		if ref.Kind == v1.KindCluster {
			pruned.Base = s.base.clusters[ref.Name].ReleaseID
			if why := s.clusterObjection(ref.Name, specdiff.Settings{}); why != "" {
				problems := v1.Problems{v1.NewProblem(v1.Position{}, "", "%s", why)}
				d.Blocked = append(d.Blocked, v1.BlockedCluster{Cluster: ref.Name, Errors: problems.Of(ref.Name)})
				continue
			}
		}
		d.Pruned = append(d.Pruned, ref)
		d.content.Pruned = append(d.content.Pruned, pruned)
	}
}

// destroy adds to a plan the clusters that the source wants destroyed.
func (s source) destroy(d *draft) error {
	for _, name := range sets.List(sets.New(s.source.destroy...)) {
		ref, stored := clusterRef(name), s.base.clusters[name]
		owner := s.base.ownerships[ref]
		if owner.Source != s.source.name || stored == nil {
			return refusal.Conflict("the source %s does not manage a cluster %s", problem.Quote(s.source.name), problem.Quote(name))
		}
		d.Destroys = append(d.Destroys, name)
		d.content.Ownerships = append(d.content.Ownerships, s.ownership(ref, owner.Settings))
		d.content.Pruned = append(d.content.Pruned, plandb.Pruned{DocumentRef: ref, Base: stored.ReleaseID, Destroy: true})
	}
	return nil
}

// warnOfSources tells whoever edits a source's documents from elsewhere what comes of that.
func (d *draft) warnOfSources() {
	edited := map[string][]string{}
	var stalling []string
	for _, part := range d.Parts {
		name := part.Spec.Cluster()
		owner, owned := d.base.ownerships[clusterRef(name)]
		switch {
		case !owned || d.agreesWithSource(part.Spec, owner):
		case owner.Resource.Name != "":
			stalling = append(stalling, name)
		default:
			edited[owner.Source] = append(edited[owner.Source], name)
		}
	}
	if len(stalling) > 0 {
		d.warn("after this, the Kubernetes resources of %s show as stalled until they are edited", problem.Names("cluster", stalling))
	}
	const blocks = "the source %s manages %s; its next apply is blocked until its files agree with this change"
	for _, source := range slices.Sorted(maps.Keys(edited)) {
		d.warn(blocks, problem.Quote(source), problem.Names("cluster", edited[source]))
	}
	for _, name := range d.Catalogs {
		if owner := d.base.ownerships[catalogRef(name)]; specdiff.HasRecords(owner.Settings) {
			d.warn(blocks, problem.Quote(owner.Source), "the records of "+owner.String())
		}
	}
	for _, ref := range d.Saved() {
		if owner, owned := d.base.ownerships[ref]; owned {
			d.warn(blocks, problem.Quote(owner.Source), ref)
		}
	}
}

// agreesWithSource reports whether a unit's next spec is no new edit of what a source has written for its cluster.
func (d *draft) agreesWithSource(spec *render.Spec, owner sourcedb.Ownership) bool {
	if spec.Addon != nil {
		return !spec.Addon.Edited || document.Same(spec.Addon.Settings, d.base.clusters[spec.Name].Spec.Addon.Settings)
	}
	return maps.Equal(owner.Settings, specdiff.OfCluster(d.base.view.Key, spec))
}
