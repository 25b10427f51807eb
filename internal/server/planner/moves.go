package planner

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/clusters/status"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
)

// Moved returns a cluster's document as it would be written for another version, with its values migrated.
func (s *Service) Moved(ctx context.Context, name string, to v1.TemplateRef) (*v1.ClusterDocument, error) {
	base := s.newSnapshot(ctx)
	var addons []*clusterdb.Cluster
	err := base.read(ctx, func(tx *db.Tx) (err error) {
		if err := base.requireWhole(tx, []string{name}); err != nil {
			return err
		}
		addons, err = clusterdb.Addons(tx, &base.clusters[name].Row)
		return err
	})
	if err != nil {
		return nil, err
	}
	if base.Templates[to] == nil {
		return nil, librarydb.NoVersion(to)
	}
	moved := base.view.Cluster(*render.Moved(base.Stored, base.Clusters[name], to))
	moved.Spec.Addons = status.AddonSettings(addons)
	return &moved, base.lazy.Err()
}

// Migration tells where the fields of one version go in another, which may be older or of another template.
func (s *Service) Migration(ctx context.Context, from, to v1.TemplateRef) (*v1.TemplateMigration, error) {
	base := s.newSnapshot(ctx)
	if err := base.read(ctx, func(*db.Tx) error { return nil }); err != nil {
		return nil, err
	}
	for _, ref := range []v1.TemplateRef{from, to} {
		if base.Templates[ref] == nil {
			return nil, librarydb.NoVersion(ref)
		}
	}
	migration := &v1.TemplateMigration{Fields: render.FieldMoves(base.Stored, from, to)}
	return redact.Value(migration), base.lazy.Err()
}
