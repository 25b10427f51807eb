// Package addons shows add-ons across the fleet. Only a plan changes one.
package addons

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/addon"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/clusters/status"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// Service is safe for concurrent use.
type Service struct {
	DB       *db.DB
	Outlines *librarydb.Outlines
}

// List returns the add-ons whose own labels match, by name. That includes a deleted one which some cluster still has.
func (s *Service) List(ctx context.Context, selector labels.Selector) ([]v1.Addon, error) {
	all, err := db.Query(ctx, s.DB, auth.Read, s.all)
	return slices.DeleteFunc(all, func(a v1.Addon) bool { return !selector.Matches(labels.Set(a.Metadata.Labels)) }), err
}

// Get returns one add-on, with its state in each cluster.
func (s *Service) Get(ctx context.Context, name string) (*v1.Addon, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.Addon, error) {
		all, err := s.all(tx)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(all, func(a v1.Addon) bool { return a.Metadata.Name == name })
		if i < 0 {
			return nil, librarydb.NoDocument(v1.DocumentRef{Kind: v1.KindAddon, Name: name})
		}

		units, err := clusterdb.RowsOfAddon(tx, name)
		slices.SortFunc(units, func(a, b *clusterdb.Row) int { return cmp.Compare(a.ClusterName(), b.ClusterName()) })
		shown := &all[i]
		for _, unit := range slices.DeleteFunc(units, func(unit *clusterdb.Row) bool { return !unit.Installed() }) {
			state := status.InShort(unit, tx.Now)
			shown.Status.Clusters = append(shown.Status.Clusters,
				v1.AddonInCluster{Cluster: unit.ClusterName(), Version: state.Version, Sync: state.Sync, Health: state.Health, Plan: state.Plan})
		}
		return shown, err
	})
}

// Document returns an add-on as its author would edit it.
func (s *Service) Document(ctx context.Context, name string) (*v1.YAMLText, error) {
	shown, err := s.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	text, err := tree.Documents(shown.AddonDocument)
	return &v1.YAMLText{YAML: text}, err
}

// overview holds add-ons by name.
type overview map[string]*v1.Addon

// of returns one, which is a deleted one unless its document has been added.
func (o overview) of(name string) *v1.Addon {
	if o[name] == nil {
		doc := v1.AddonDocument{Header: v1.KindAddon.Header(name, nil), Spec: v1.AddonSpec{Selector: &v1.LabelSelector{}}}
		o[name] = &v1.Addon{AddonDocument: doc, Status: v1.AddonStatus{Versions: []v1.AddonVersion{}, Deleted: true}}
	}
	return o[name]
}

func (s *Service) all(tx *db.Tx) ([]v1.Addon, error) {
	o := overview{}
	if err := o.addDocuments(tx, s.Outlines); err != nil {
		return nil, err
	}
	for _, add := range []func(*db.Tx) error{o.addVersions, o.addExceptions, o.addPlans} {
		if err := add(tx); err != nil {
			return nil, err
		}
	}
	shown := []v1.Addon{}
	for _, name := range slices.Sorted(maps.Keys(o)) {
		shown = append(shown, *o[name])
	}
	return shown, nil
}

func (o overview) addDocuments(tx *db.Tx, cache *librarydb.Outlines) error {
	documents, err := librarydb.Addons(tx)
	if err != nil || len(documents) == 0 {
		return err
	}
	outlines, err := cache.All(tx)
	if err != nil {
		return err
	}
	owners, err := sourcedb.Search(tx, v1.ManagedSearch{Kind: string(v1.KindAddon)})
	passwords := profile.PasswordsOf(outlines)
	for _, doc := range documents {
		shown := o.of(doc.Metadata.Name)
		shown.Header, shown.Spec = doc.Header, addon.Mask(doc.Spec, passwords)
		shown.Status.Deleted, shown.Status.Source = false, owners[v1.RefOf(doc)].Source
	}
	return err
}

func (o overview) addVersions(tx *db.Tx) error {
	counts, err := clusterdb.CountAddons(tx)
	for _, count := range counts {
		s := &o.of(count.Addon).Status
		if len(s.Versions) == 0 || s.Versions[len(s.Versions)-1].Version != count.Version {
			s.Versions = append(s.Versions, v1.AddonVersion{Version: count.Version})
		}
		version := &s.Versions[len(s.Versions)-1]
		version.Clusters += count.Clusters
		switch {
		case count.Sync == v1.SyncSynced && count.Health == v1.HealthHealthy:
			version.Healthy += count.Clusters
		case count.Sync == v1.SyncFailed || count.Health == v1.HealthDegraded:
			version.Failing += count.Clusters
		}
	}
	return err
}

func (o overview) addExceptions(tx *db.Tx) error {
	units, err := clusterdb.WithSettings(tx)
	for _, unit := range units {
		if shown := o[unit.Addon]; shown != nil {
			exception := v1.AddonException{Cluster: unit.ClusterName(), AddonSettings: unit.Spec.Addon.ShownSettings()}
			shown.Status.Exceptions = append(shown.Status.Exceptions, exception)
		}
	}
	return err
}

func (o overview) addPlans(tx *db.Tx) error {
	origins, err := plandb.Unfinished(tx)
	for _, origin := range origins {
		if shown := o[origin.Addon]; shown != nil {
			shown.Status.Plans = append(shown.Status.Plans, origin.ID)
		}
	}
	return err
}
