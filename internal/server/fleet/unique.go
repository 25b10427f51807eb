package fleet

import (
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// readRivals reads the clusters that may have a unique value without a claim on it. There are none while the versions
// of a template agree on what is unique.
func (s *snapshot) readRivals(tx *store.Tx, written []*v1.ClusterDocument) error {
	targets := map[v1.TemplateRef]bool{}
	for _, doc := range written {
		targets[doc.Spec.Template] = true
	}
	for _, spec := range s.Clusters {
		targets[spec.Template] = true
	}
	for _, to := range s.moves {
		targets[to] = true
	}
	rivals := map[v1.TemplateRef]bool{}
	for target := range targets {
		for _, version := range render.RivalVersions(s.available, target) {
			rivals[version] = true
		}
	}
	for version := range rivals {
		clusters, err := tx.ClustersOn(version)
		if err != nil {
			return fmt.Errorf("read the clusters of template %s: %w", version, err)
		}
		for _, c := range clusters {
			s.Rivals = append(s.Rivals, c.Spec)
		}
	}
	return nil
}
