package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// snapshot is the stored state that one plan is made from. It is the plan's
// baseline, and collects the blobs of the new revisions.
type snapshot struct {
	render.Stored
	library
	catalogPlans map[string]string
	marks        map[v1.DocumentRef]store.Mark
	clusters     map[string]*store.Cluster
	// pending holds, by cluster, the spec in an open plan that is not the source's own.
	pending                map[string]*render.Spec
	moves                  map[string]v1.TemplateRef
	refreshed, fluxUpdates map[string]bool
	// built holds what the machines are of the clusters that have any.
	built map[string]*blueprint.Blueprint
	// named are the clusters that the request speaks of, and overtaken the waiting plans that it goes back on.
	named, overtaken []string

	fleet *Fleet
	mutex sync.Mutex
	blobs store.Blobs
	// blobBytes is the size of blobs.
	blobBytes int
	// shared holds some of the blobs that have been read, and sharedBytes their size.
	shared      store.Blobs
	sharedBytes int
}

// snapshot reads what every plan needs, and in the same transaction what this one does.
func (f *Fleet) snapshot(ctx context.Context, more func(*snapshot, *store.Tx) error) (*snapshot, error) {
	return f.snapshotFor(ctx, func(library, string) bool { return true }, more)
}

// snapshotFor reads only the catalogs that are needed, as they may be large.
func (f *Fleet) snapshotFor(ctx context.Context, needs func(l library, catalog string) bool, more func(*snapshot, *store.Tx) error) (*snapshot, error) {
	s := &snapshot{fleet: f, clusters: map[string]*store.Cluster{}, pending: map[string]*render.Spec{}, built: map[string]*blueprint.Blueprint{}, blobs: store.Blobs{}, shared: store.Blobs{}}
	s.Clusters, s.Reported = map[string]*render.Spec{}, map[string]render.Reported{}
	s.Released = s.released
	return s, f.read(ctx, auth.Read, func(tx *store.Tx) error {
		var errs [6]error
		s.library, errs[0] = readLibrary(tx)
		s.Catalogs, s.catalogPlans, errs[1] = someCatalogs(tx, func(name string) bool { return needs(s.library, name) })
		s.Holdings, errs[2] = tx.Holdings()
		s.Documents, errs[3] = tx.Documents()
		s.marks, errs[4] = tx.Marks()
		s.ProfileStates, errs[5] = tx.ProfileStates()
		if err := errors.Join(errs[:]...); err != nil {
			return err
		}
		s.Templates, s.Withdrawn = s.available, s.withdrawn
		if err := more(s, tx); err != nil {
			return err
		}
		return s.readBuilt(tx)
	})
}

func (s *snapshot) readBuilt(tx *store.Tx) error {
	for name, c := range s.clusters {
		if c.Spec.Machines.Driver() == v1.DriverKubeadm {
			machines, err := tx.Machines(c.ID)
			if s.built[name] = machines.Built; err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *snapshot) key() revision.Key { return s.fleet.store.Key() }

func (s *snapshot) add(c *store.Cluster) {
	s.clusters[c.Spec.Name], s.Clusters[c.Spec.Name] = c, c.Spec
	facts := c.Report.Facts
	s.Reported[c.Spec.Name] = render.Reported{Kubernetes: facts.Kubernetes, Older: facts.OlderAgent()}
}

// readFor completes a request's documents, and reads the clusters that they reach.
func (s *snapshot) readFor(tx *store.Tx, request v1.Change, set *document.Set, problems *v1.Problems) error {
	if err := checkExpected(tx, request.Expect); err != nil {
		return err
	}
	if request.Import {
		set.Catalogs = slices.DeleteFunc(set.Catalogs, func(doc *v1.CatalogDocument) bool { return s.Catalogs[doc.Metadata.Name] != nil })
	}
	if request.Records != nil {
		doc, warnings, err := editRecords(tx, s.Catalogs[request.Records.Catalog], *request.Records)
		if err != nil {
			return err
		}
		problems.Merge(warnings)
		set.Catalogs = append(set.Catalogs, doc)
	}
	upgrades, err := s.upgrades(request.Upgrade, set)
	if err != nil {
		return err
	}
	if err := s.readUsers(tx, set, upgrades); err != nil {
		return err
	}
	if err := s.readMoves(tx, request.Upgrade, upgrades); err != nil {
		return err
	}
	for name := range request.Rotate {
		c, err := cluster(tx, name)
		if err != nil {
			return err
		}
		s.add(c)
	}
	following, err := s.readForProfiles(tx, request.Refresh, set)
	if err != nil {
		return err
	}
	updating, err := s.readForFlux(tx, request.Flux)
	if err != nil {
		return err
	}
	s.named = slices.Concat(following, updating, s.namedBy(request, set), slices.Collect(maps.Keys(s.moves)))
	if err := s.readClusters(tx, s.named); err != nil {
		return err
	}
	if err := s.readRivals(tx, set.Clusters); err != nil {
		return err
	}
	if request.Upgrade != nil || request.Source != "" {
		err = s.readPending(tx, request.Source)
	}
	if request.Records == nil {
		err = errors.Join(err, s.readOvertaken(tx, request, set))
	}
	return err
}

func (s *snapshot) upgrades(request *v1.Upgrade, set *document.Set) ([]plan.Upgrade, error) {
	if request == nil {
		return nil, nil
	}
	selector, err := labels.Parse(request.Selector)
	to := request.To
	switch {
	case err != nil:
		return nil, refuse(ErrInvalid, "invalid selector: %v", err)
	case request.Clusters != nil && (to.Name == "" || request.From+request.Selector != ""):
		return nil, refuse(ErrInvalid, "an upgrade of named clusters takes to, and neither from nor a selector")
	case to.Name == "":
		return plan.Drafts(set, selector), nil
	case s.available[to] == nil && !slices.ContainsFunc(set.Templates, func(doc *v1.TemplateDocument) bool { return doc.Ref() == to }):
		return nil, noVersion(to)
	case request.Clusters != nil:
		return nil, nil
	}
	return []plan.Upgrade{{From: cmp.Or(request.From, to.Name), To: to, Selector: selector}}, nil
}

// readMoves finds the version that each cluster of an upgrade goes to.
func (s *snapshot) readMoves(tx *store.Tx, request *v1.Upgrade, upgrades []plan.Upgrade) error {
	if s.moves = plan.Moves(upgrades, s.Clusters); request == nil {
		return nil
	}
	for _, name := range request.Clusters {
		c, err := cluster(tx, name)
		if err != nil {
			return err
		}
		s.add(c)
		s.moves[name] = request.To
	}
	if len(s.moves) == 0 {
		return refuse(ErrNotFound, "there is no such cluster to upgrade; see slipway get clusters")
	}
	return nil
}

// readUsers reads the clusters of the templates that are upgraded from, or get a new version.
func (s *snapshot) readUsers(tx *store.Tx, set *document.Set, upgrades []plan.Upgrade) error {
	templates := map[string]bool{}
	for _, upgrade := range upgrades {
		templates[upgrade.From] = true
	}
	for _, doc := range set.Templates {
		if s.available[doc.Ref()] == nil {
			templates[doc.Metadata.Name] = true
		}
	}
	for name := range templates {
		clusters, err := tx.ClustersOf(name)
		if err != nil {
			return err
		}
		for _, c := range clusters {
			s.add(c)
		}
	}
	return nil
}

// namedBy returns the clusters among the documents, those that use a catalog among them, and those that may be pruned.
func (s *snapshot) namedBy(request v1.Change, set *document.Set) (names []string) {
	for _, doc := range set.Clusters {
		names = append(names, doc.Metadata.Name)
	}
	for _, h := range s.Holdings {
		edited := slices.ContainsFunc(set.Catalogs, func(doc *v1.CatalogDocument) bool { return doc.Metadata.Name == h.Scope })
		if edited && h.Kind == inventory.RecordClaim && !h.Forgotten && !h.Reserved {
			names = append(names, h.Cluster)
		}
	}
	for ref, mark := range s.marks {
		if request.Prune && ref.Kind == v1.KindCluster && mark.Source == request.Source {
			names = append(names, ref.Name)
		}
	}
	return append(names, request.Destroy...)
}

func (s *snapshot) readClusters(tx *store.Tx, names []string) error {
	for _, name := range names {
		if s.clusters[name] != nil {
			continue
		}
		if c, err := tx.Cluster(name); err == nil {
			s.add(c)
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (s *snapshot) readPending(tx *store.Tx, source string) error {
	for name, c := range s.clusters {
		if c.OpenPlan == "" {
			continue
		}
		part, err := tx.Part(c.OpenPlan, name)
		if err != nil {
			return err
		}
		if part.Mark == nil || part.Mark.Source != source {
			s.pending[name] = part.Spec
		}
	}
	return nil
}
