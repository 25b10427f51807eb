package plan

import (
	"github.com/aymanbagabas/go-udiff"

	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/form"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// Comparison tells how two versions of a template differ.
type Comparison struct {
	Breaking []string `json:"breaking,omitempty" doc:"What the second version's form demands that the first did not."`
	Diff     string   `json:"diff" doc:"A unified diff of the two as YAML, with the defaults of passwords left out."`
}

// CompareVersions compares two stored versions.
func CompareVersions(stored render.Stored, from, to document.TemplateRef) (*Comparison, error) {
	var texts [2]string
	for i, ref := range []document.TemplateRef{from, to} {
		spec := stored.Templates[ref].Spec
		spec.Parameters = form.WithoutPasswords(spec.Parameters)
		var err error
		if texts[i], err = tree.Documents(spec); err != nil {
			return nil, err
		}
	}
	return &Comparison{
		Breaking: render.Prepare(&document.Set{}, stored, render.Environment{}).Breaks(from, to),
		Diff:     udiff.Unified(from.String(), to.String(), texts[0], texts[1]),
	}, nil
}
