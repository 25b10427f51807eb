package planner

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// rightsOfUnit is rightsOfSpec with what the unit's parameters of type object require.
func rightsOfUnit(c *render.Cluster) []auth.Right {
	return slices.Concat(rightsOfSpec(c.Prior, &c.Spec), rightsOfObjects(c.SetsObject()))
}

// rightsOfAddonEdit is rightsOfAddon with what the document's objects require.
func (s *snapshot) rightsOfAddonEdit(before, after *v1.AddonDocument) []auth.Right {
	return slices.Concat(rightsOfAddon(before, after), rightsOfObjects(render.AddonSetsObject(s.Stored, before, after)))
}

func rightsOfObjects(setsOne bool) []auth.Right {
	if setsOne {
		return []auth.Right{auth.SetObjects}
	}
	return nil
}
