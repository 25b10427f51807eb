package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/slipway-fleet/slipway/internal/auth"
	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/inventory"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// snapshot is the stored state that one plan is made from. It is the plan's
// baseline, and collects the blobs of the new revisions.
type snapshot struct {
	render.Stored
	archived     map[document.TemplateRef]*document.Template
	catalogPlans map[string]string
	clusters     map[string]*store.Cluster

	fleet *Fleet
	mutex sync.Mutex
	blobs store.Blobs
}

// snapshot reads what the documents need. It adds the clusters to be rotated to the set.
func (f *Fleet) snapshot(ctx context.Context, set *document.Set, rotate map[string][]string) (*snapshot, error) {
	s := &snapshot{fleet: f, clusters: map[string]*store.Cluster{}, blobs: store.Blobs{}}
	s.Clusters = map[string]*render.Spec{}
	err := f.read(ctx, func(tx *store.Tx) (err error) {
		if s.Templates, s.archived, err = templates(tx); err != nil {
			return err
		}
		if s.Catalogs, s.catalogPlans, err = catalogs(tx); err != nil {
			return err
		}
		if s.Holdings, err = tx.Holdings(); err != nil {
			return err
		}
		for name := range rotate {
			c, err := cluster(tx, name)
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(set.Clusters, func(doc *document.Cluster) bool { return doc.Metadata.Name == name }) {
				set.Clusters = append(set.Clusters, c.Spec.Document())
			}
		}
		return s.readClusters(tx, set)
	})
	return s, err
}

func (s *snapshot) readClusters(tx *store.Tx, set *document.Set) error {
	var edited []string
	for _, doc := range set.Catalogs {
		edited = append(edited, doc.Metadata.Name)
	}
	names := users(s.Holdings, edited)
	for _, doc := range set.Clusters {
		names[doc.Metadata.Name] = true
	}
	for name := range names {
		if c, err := tx.Cluster(name); err == nil {
			s.clusters[name], s.Clusters[name] = c, c.Spec
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}

// users returns the clusters whose released specs use a record of one of some catalogs.
func users(holdings []inventory.Holding, catalogs []string) map[string]bool {
	names := map[string]bool{}
	for _, h := range holdings {
		if h.Kind == inventory.RecordClaim && !h.Forgotten && !h.Reserved && slices.Contains(catalogs, h.Scope) {
			names[h.Cluster] = true
		}
	}
	return names
}

func templates(tx *store.Tx) (available, archived map[document.TemplateRef]*document.Template, err error) {
	available, archived = map[document.TemplateRef]*document.Template{}, map[document.TemplateRef]*document.Template{}
	all, err := tx.Templates()
	for _, t := range all {
		if t.Archived {
			archived[t.Ref()] = t.Template
		} else {
			available[t.Ref()] = t.Template
		}
	}
	return available, archived, err
}

// catalogs returns the stored catalogs, and the plan that last changed each.
func catalogs(tx *store.Tx) (byName map[string]*inventory.Catalog, plans map[string]string, err error) {
	byName, plans = map[string]*inventory.Catalog{}, map[string]string{}
	all, err := tx.Catalogs()
	for _, c := range all {
		byName[c.Name], plans[c.Name] = inventory.Open(c.Contents), c.Plan
	}
	return byName, plans, err
}

// checkArchived keeps a deleted version's number from meaning something else.
func (s *snapshot) checkArchived(set *document.Set) (problems problem.List) {
	for _, doc := range set.Templates {
		if old := s.archived[doc.Ref()]; old != nil && !document.Same(old.Spec, doc.Spec) {
			problems.Add(doc.At("spec", "version"), "spec.version", "template %s was published with other content and deleted; give this one a new version", doc.Ref())
		}
	}
	return problems
}

// overtaken returns those of some settled clusters that a plan still waits to
// change: the files have gone back on it. An agent's own plan changes no spec, so it stands.
func (s *snapshot) overtaken(settled []string) []string {
	return slices.DeleteFunc(slices.Clone(settled), func(name string) bool {
		c := s.clusters[name]
		return c.OpenPlan == "" || c.OpenPlanAuthor == agentOf(c).Name
	})
}

// Compare implements plan.Baseline. It reads only the objects that change.
func (s *snapshot) Compare(ctx context.Context, c *render.Cluster, next *revision.Revision) (current *revision.Revision, digest string, err error) {
	packed, err := next.Pack(s.fleet.store.Key)
	if err != nil {
		return nil, "", err
	}
	fresh := maps.Clone(packed.Blobs)
	if stored := s.clusters[c.Spec.Name]; stored != nil {
		err = s.fleet.read(ctx, func(tx *store.Tx) (err error) {
			current, err = revision.Unpack(stored.Revision, func(digest string) ([]byte, error) {
				if content, same := packed.Blobs[digest]; same {
					delete(fresh, digest)
					return content, nil
				}
				return tx.Blob(digest)
			})
			return err
		})
	}
	for digest, content := range fresh {
		s.keep(digest, content)
	}
	return current, packed.Digest, err
}

func (s *snapshot) keep(digest string, content []byte) {
	s.mutex.Lock()
	_, known := s.blobs[digest]
	s.mutex.Unlock()
	if !known {
		sealed := s.fleet.store.SealBlob(digest, content)
		s.mutex.Lock()
		s.blobs[digest] = sealed
		s.mutex.Unlock()
	}
}

// save stores a plan with what it was made from, so that it can be told when it is stale.
func (s *snapshot) save(tx *store.Tx, p *plan.Plan, by auth.Caller) error {
	content := store.PlanContent{Settled: s.overtaken(p.Settled)}
	for _, doc := range p.Publish {
		content.Templates = append(content.Templates, tree.Locate(doc.Node))
	}
	for _, catalog := range p.Save {
		content.Catalogs = append(content.Catalogs, store.CatalogEdit{Contents: catalog.Contents, Base: s.catalogPlans[catalog.Name]})
	}
	parts := make([]store.Part, len(p.Parts))
	for i, part := range p.Parts {
		parts[i].Part = part
		if stored := s.clusters[part.Spec.Name]; stored != nil {
			parts[i].Base = stored.Stamp
		}
	}
	if err := tx.SaveBlobs(s.blobs); err != nil {
		return err
	}
	return tx.SavePlan(p.Summary, by.Name, planLife, content, parts)
}
