package planner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/addon"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/masking"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
	"github.com/slipway-fleet/slipway/internal/server/tasks/taskdb"
)

// snapshot is the stored state that one plan is made from. It has only the clusters that the plan reaches.
// Templates' bodies, records and claims are read when they are first used.
type snapshot struct {
	render.Stored
	db   *db.DB
	view masking.View
	lazy *lazyReader

	outlineCache *librarydb.Outlines
	// catalogs has the stored rows, and nil for one that was looked for and does not exist.
	catalogs map[string]*librarydb.Catalog
	// holders are those of the records that the plan may change.
	holders    []inventory.Holding
	ownerships sourcedb.Ownerships

	// clusters holds units, by name. Each add-on's cluster is among them.
	clusters map[string]*clusterdb.Cluster
	// readAt is a time before they were read.
	readAt time.Time
	// usersRead names the templates whose clusters are all among them.
	usersRead sets.Set[string]
	// waiting holds, by cluster, the spec in an open plan that is not the source's own.
	waiting map[string]*render.Spec
	// built holds what the machines are of the clusters that have any.
	built map[string]*blueprint.Blueprint
	// apis holds what clusters serve, by its digest.
	apis map[string]sets.Set[string]

	revisions *revisionStore
}

// newSnapshot returns one that has read nothing yet. Whoever uses it must check lazy.Err before trusting a result.
func (s *Service) newSnapshot(ctx context.Context) *snapshot {
	lazy := &lazyReader{ctx: ctx, db: s.DB}
	base := &snapshot{
		db: s.DB, view: masking.View{Caller: auth.CallerOf(ctx), Key: s.DB.Key()}, lazy: lazy, outlineCache: s.Outlines, readAt: s.DB.Now(),
		catalogs: map[string]*librarydb.Catalog{}, ownerships: sourcedb.Ownerships{},
		clusters: map[string]*clusterdb.Cluster{}, usersRead: sets.New[string](),
		waiting: map[string]*render.Spec{}, built: map[string]*blueprint.Blueprint{}, apis: map[string]sets.Set[string]{},
		revisions: newRevisionStore(s.DB),
	}
	base.Stored = render.Stored{
		Templates: map[v1.TemplateRef]*v1.TemplateDocument{}, Withdrawn: map[v1.TemplateRef]bool{},
		Catalogs: map[string]*inventory.Catalog{}, Clusters: map[string]*render.Spec{}, Reported: map[string]render.Reported{},
		Holdings: newLazyHoldings(lazy), Released: base.released,
		Histories: map[string]addon.History{}, Confined: map[v1.TemplateRef][]string{},
	}
	return base
}

// read reads what every plan needs, and in the same transaction what this one does.
func (s *snapshot) read(ctx context.Context, more func(*db.Tx) error) error {
	return s.db.Read(ctx, auth.Read, func(tx *db.Tx) (err error) {
		if err := s.readOutlines(tx); err != nil {
			return err
		}
		if err := s.readDefinitions(tx); err != nil {
			return err
		}
		if s.Documents, err = librarydb.Documents(tx); err != nil {
			return err
		}
		if s.ProfileStates, err = librarydb.ProfileStates(tx); err != nil {
			return err
		}
		if err := more(tx); err != nil {
			return err
		}
		if err := s.addHosts(tx); err != nil {
			return err
		}
		return s.readBuilt(tx)
	})
}

func (s *snapshot) readOutlines(tx *db.Tx) error {
	versions, err := librarydb.ListVersions(tx)
	if err != nil {
		return err
	}
	if s.Outlines, err = s.outlineCache.Of(tx, versions); err != nil {
		return err
	}
	for _, v := range versions {
		if !v.Archived {
			s.Templates[v.Ref], s.Withdrawn[v.Ref] = s.Outlines[v.Ref], v.Withdrawn
		}
		s.Confined[v.Ref] = v.ConfinedTo
	}
	s.ReadTemplate = s.lazy.templates(s.Outlines)
	return nil
}

func (s *snapshot) readBuilt(tx *db.Tx) error {
	for name, c := range s.clusters {
		if c.Spec.Machines.Driver() != v1.DriverKubeadm {
			continue
		}
		machines, err := taskdb.Machines(tx, c.ID)
		if err != nil {
			return fmt.Errorf("cluster %s: %w", name, err)
		}
		s.built[name] = machines.Built
	}
	return nil
}

func (s *snapshot) mask() masking.Mask {
	return masking.New(s.view, s.Outlines, s.Documents, s.ProfileStates)
}

func (s *snapshot) add(units ...*clusterdb.Cluster) {
	for _, c := range units {
		s.clusters[c.Name] = c
		if c.ReleaseID.Number > 0 {
			s.Clusters[c.Name] = c.Spec
		}
		if c.Addon == "" {
			s.Reported[c.Name] = s.reported(c)
		}
	}
}

// addHosts reads the clusters of the add-ons that have been read.
func (s *snapshot) addHosts(tx *db.Tx) error {
	hosts := sets.New[string]()
	for _, c := range s.clusters {
		hosts.Insert(c.ClusterName())
	}
	return s.addNamed(tx, hosts.UnsortedList())
}

// addNamed reads those of some units whose clusters exist.
func (s *snapshot) addNamed(tx *db.Tx, names []string) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return s.clusters[name] != nil })
	if len(names) == 0 {
		return nil
	}
	found, err := clusterdb.Named(tx, names...)
	s.add(found...)
	return err
}

// require is addNamed for units that must exist.
func (s *snapshot) require(tx *db.Tx, names []string) error {
	if err := s.addNamed(tx, names); err != nil {
		return err
	}
	for _, name := range names {
		if !s.Clusters[name].Installed() {
			return clusterdb.NotFound(tx, name)
		}
	}
	return nil
}

// requireWhole is require for a change that is not for single add-ons.
func (s *snapshot) requireWhole(tx *db.Tx, names []string) error {
	for _, name := range names {
		if _, addon := v1.SplitUnit(name); addon != "" {
			_, err := clusterdb.Require(tx, name)
			return err
		}
	}
	return s.require(tx, names)
}

// addUsersOf reads the clusters that run any version of a template.
func (s *snapshot) addUsersOf(tx *db.Tx, template string) error {
	if s.usersRead.Has(template) {
		return nil
	}
	s.usersRead.Insert(template)
	found, err := clusterdb.OfTemplate(tx, template)
	s.add(found...)
	return err
}

// readRivals reads the clusters that may have a unique value without a claim on it. There are none while the versions
// of a template agree on what is unique.
func (s *snapshot) readRivals(tx *db.Tx, written *document.Set, moves map[string]v1.TemplateRef) error {
	targets := sets.New(slices.Collect(maps.Values(moves))...)
	for _, doc := range written.Clusters {
		targets.Insert(doc.Spec.Template)
	}
	for _, doc := range slices.Concat(written.Addons, document.Only[*v1.AddonDocument](s.Documents)) {
		targets.Insert(addon.Versions(doc)...)
	}
	for _, spec := range s.Clusters {
		targets.Insert(spec.Template)
	}
	rivals := sets.New[v1.TemplateRef]()
	for target := range targets {
		rivals.Insert(render.RivalVersions(s.Templates, target)...)
	}
	for version := range rivals {
		clusters, err := clusterdb.OnVersion(tx, version)
		if err != nil {
			return fmt.Errorf("template %s: %w", version, err)
		}
		for _, c := range clusters {
			s.Rivals = append(s.Rivals, c.Spec)
		}
	}
	return nil
}

// readOwnerships reads which sources manage some documents, and the clusters that have been read.
func (s *snapshot) readOwnerships(tx *db.Tx, refs []v1.DocumentRef) error {
	for name, c := range s.clusters {
		if c.Addon == "" {
			refs = append(refs, clusterRef(name))
		}
	}
	refs = slices.DeleteFunc(refs, func(ref v1.DocumentRef) bool { return s.ownerships[ref].Source != "" })
	found, err := sourcedb.Of(tx, refs...)
	maps.Copy(s.ownerships, found)
	return err
}

// checkArchived keeps a deleted version's number from meaning something else.
func (s *snapshot) checkArchived(templates []*v1.TemplateDocument) (problems v1.Problems) {
	const message = "template %s was published with other content and deleted; give this one a new version"
	for _, doc := range templates {
		ref := doc.Ref()
		archived := s.Outlines[ref] != nil && s.Templates[ref] == nil
		if archived && !document.Same(s.ReadTemplate(ref).Spec, doc.Spec) {
			problems.Add(doc.At("spec", "version"), "spec.version", message, ref)
		}
	}
	return problems
}
