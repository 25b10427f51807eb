package planner

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// readReached reads the clusters that the target's documents reach, and what guards them.
func (r *resolver) readReached(tx *db.Tx) error {
	for _, step := range []func(*db.Tx) error{
		r.readUsersOfNewVersions,
		r.readUsersOfProfiles,
		r.readNamed,
		r.readAddons,
		func(tx *db.Tx) error { return r.base.readRivals(tx, r.documents, r.moves) },
		func(tx *db.Tx) error { return r.base.readOwnerships(tx, r.refs()) },
		r.readWaiting,
		r.readOvertaken,
	} {
		if err := step(tx); err != nil {
			return err
		}
	}
	return nil
}

// readUsersOfNewVersions reads the clusters on which the plan tries a version that it publishes.
func (r *resolver) readUsersOfNewVersions(tx *db.Tx) error {
	for _, doc := range r.documents.Templates {
		if r.base.Templates[doc.Ref()] != nil {
			continue
		}
		if err := r.base.addUsersOf(tx, doc.Metadata.Name); err != nil {
			return err
		}
	}
	return nil
}

// readUsersOfProfiles reads all clusters for the default profile, since the others are filled in from that.
func (r *resolver) readUsersOfProfiles(tx *db.Tx) error {
	for _, doc := range r.documents.Profiles {
		name, read := doc.Metadata.Name, clusterdb.All
		if name != v1.DefaultProfile {
			read = func(tx *db.Tx) ([]*clusterdb.Cluster, error) { return clusterdb.WithProfile(tx, name) }
		}
		found, err := read(tx)
		if err != nil {
			return err
		}
		for _, c := range found {
			r.base.add(c)
			if c.Spec.Profile.Of() == name {
				r.named = append(r.named, c.Name)
			}
		}
	}
	return nil
}

// readNamed reads the clusters among the documents, those that use a record among them, and those that may be pruned or destroyed.
func (r *resolver) readNamed(tx *db.Tx) error {
	r.named = append(r.named, r.source.destroy...)
	for _, doc := range r.documents.Clusters {
		r.named = append(r.named, doc.Metadata.Name)
	}
	for _, doc := range r.documents.Catalogs {
		// A whole catalog also reaches the holders that an earlier change of its fields has not.
		holders, err := r.base.readHolders(tx, doc.Metadata.Name, r.request.Records != nil)
		if err != nil {
			return err
		}
		r.named = append(r.named, holders...)
	}
	if r.source.prune {
		owned, err := sourcedb.Search(tx, v1.ManagedSearch{Source: r.source.name})
		if err != nil {
			return err
		}
		maps.Copy(r.base.ownerships, owned)
		for ref := range owned {
			switch {
			case ref.Kind == v1.KindCluster:
				r.named = append(r.named, ref.Name)
			case ref.Kind == v1.KindAddon && plan.FindDocument(ref, r.documents.StoredDocuments()) == nil:
				r.addons.Remove[ref.Name] = true
			}
		}
	}
	return r.base.addNamed(tx, r.named)
}

// readWaiting reads the specs that wait in open plans, but for the source's own. Only an upgrade and a source look at them.
func (r *resolver) readWaiting(tx *db.Tx) error {
	if r.moves == nil && r.source.name == "" {
		return nil
	}
	parts, err := openParts(tx, slices.Collect(maps.Values(r.base.clusters)))
	for name, part := range parts {
		if part.Ownership == nil || part.Ownership.Source != r.source.name {
			r.base.waiting[name] = part.spec
		}
	}
	return err
}

// openPart is a cluster's part in its open plan.
type openPart struct {
	*plandb.Part
	spec *render.Spec
}

// openParts returns those of some clusters, by name. It refuses as stale if one has ended since its cluster was read.
func openParts(tx *db.Tx, clusters []*clusterdb.Cluster) (map[string]openPart, error) {
	byPlan := map[string][]string{}
	for _, c := range clusters {
		if c.OpenPlan != "" {
			byPlan[c.OpenPlan] = append(byPlan[c.OpenPlan], c.Name)
		}
	}
	parts := map[string]openPart{}
	for id, names := range byPlan {
		sealed, err := plandb.SealedParts(tx, id, names...)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			part, live := sealed[name]
			if !live {
				return nil, plandb.NoLongerWaits(id, name)
			}
			spec, err := part.OpenSpec(tx)
			if err != nil {
				return nil, err
			}
			parts[name] = openPart{part.Part, spec}
		}
	}
	return parts, nil
}

// readOvertaken finds the waiting plans of the same source that prune or edit what the documents now speak of again.
// Files that go back on a change which still waits find nothing to do, but must keep it from being carried out.
func (r *resolver) readOvertaken(tx *db.Tx) error {
	if r.request.Records != nil {
		return nil
	}
	waiting, err := plandb.Waiting(tx)
	if err != nil {
		return err
	}
	named := sets.New(r.refs()...)
	for _, p := range waiting {
		if p.Source != r.source.name || p.Cause != plandb.CauseApply {
			continue
		}
		clusters, err := heldClusters(tx, p.Origin)
		if err != nil {
			return err
		}
		if named.HasAny(r.touchedBy(&p.Summary)...) || named.HasAny(clusters...) {
			r.overtaken = append(r.overtaken, p.Origin)
		}
	}
	return nil
}

// heldClusters returns the clusters whose documents a plan changes, if it is held. Nothing else would take them out of it, as its parts are not open.
func heldClusters(tx *db.Tx, p plandb.Origin) (refs []v1.DocumentRef, _ error) {
	if !p.IsHeld {
		return nil, nil
	}
	parts, err := plandb.Parts(tx, p.ID)
	for _, part := range parts {
		if part.Addon() == "" || part.ChangesSettings {
			refs = append(refs, clusterRef(part.Cluster()))
		}
	}
	return refs, err
}

func (r *resolver) touchedBy(p *v1.PlanSummary) []v1.DocumentRef {
	touched := slices.Concat(p.Pruned, p.Saved())
	for _, name := range p.Catalogs {
		touched = append(touched, catalogRef(name))
	}
	for _, name := range p.Destroys {
		touched = append(touched, clusterRef(name))
	}
	if r.source.resources != nil { // The older plan would record a content hash for them that is past.
		touched = append(touched, p.Adopted...)
	}
	return touched
}
