package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Comparison tells how two versions of a template differ.
type Comparison struct {
	Breaking []string `json:"breaking,omitempty" doc:"What the second version's form demands that the first did not."`
	Diff     string   `json:"diff" doc:"A unified diff of the two as YAML, with the defaults of passwords left out."`
}

// CompareVersions compares two stored versions, as far as a function lets their texts be seen.
func CompareVersions(stored render.Stored, from, to document.TemplateRef, visible func(document.TemplateSpec) document.TemplateSpec) (*Comparison, error) {
	var texts [2]string
	fleet := render.Prepare(&document.Set{}, stored, render.Environment{})
	for i, ref := range []document.TemplateRef{from, to} {
		spec := visible(stored.Templates[ref].Spec)
		spec.Parameters = form.WithoutPasswords(spec.Parameters)
		spec.Groups = withChartsNamed(spec.Groups, stored.Templates[ref].Spec.Groups, fleet.Releases(ref))
		var err error
		if texts[i], err = tree.Documents(spec); err != nil {
			return nil, err
		}
	}
	return &Comparison{
		Breaking: redact.Value(fleet.Breaks(from, to)),
		Diff:     udiff.Unified(from.String(), to.String(), texts[0], texts[1]),
	}, nil
}

// withChartsNamed puts a line that a person can compare in the place of each archive, which it reads from the stored groups.
func withChartsNamed(groups, stored []document.Group, releases []*render.Release) []document.Group {
	groups = slices.Clone(groups)
	for _, release := range releases {
		i := slices.IndexFunc(stored, func(g document.Group) bool { return g.Name == release.Group })
		packed, _ := stored[i].Chart.Packed() // It has been loaded.
		group := &groups[i]
		group.Chart = new(*group.Chart)
		group.Chart.Archive = fmt.Sprintf("%s %s (sha256:%x)", release.Name, release.Version, sha256.Sum256(packed))
	}
	return groups
}
