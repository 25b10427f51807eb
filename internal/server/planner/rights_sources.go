package planner

import (
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/library"
)

// needForSources notes that whoever saves or prunes a Git source must have all of its roles, those before and those after.
// Otherwise a commit could do for them what they may not.
func (d *draft) needForSources() error {
	documents := append([]v1.StoredDocument{}, d.SaveDocuments...)
	for _, ref := range append(d.Saved(), d.Pruned...) {
		documents = append(documents, plan.FindDocument(ref, d.base.Documents))
	}
	for _, doc := range documents {
		source, isSource := doc.(*v1.GitSourceDocument)
		if !isSource {
			continue
		}
		for _, role := range source.Spec.Roles {
			if err := d.need(auth.RightsOf(role)...); err != nil {
				return fmt.Errorf("%s: %w", library.WhyRoleIsNeeded(source, role), err)
			}
		}
	}
	return nil
}
