package plan

import (
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Upgrade moves the clusters of a template to a version, which may be older, or of another template.
type Upgrade struct {
	From string
	To   v1.TemplateRef
	// Selector narrows the clusters down, unless it is nil.
	Selector labels.Selector
}

// Moves returns the version for each cluster that an upgrade selects.
func Moves(upgrades []Upgrade, clusters map[string]*render.Spec) map[string]v1.TemplateRef {
	moves := map[string]v1.TemplateRef{}
	for _, u := range upgrades {
		for name, spec := range clusters {
			if spec.Addon == nil && spec.Template.Name == u.From && (u.Selector == nil || u.Selector.Matches(labels.Set(spec.Labels))) {
				moves[name] = u.To
			}
		}
	}
	return moves
}

// Drafts returns the upgrades to the newest version of each template among some documents.
func Drafts(set *document.Set, selector labels.Selector) (upgrades []Upgrade) {
	for i, doc := range set.Templates {
		if i+1 == len(set.Templates) || set.Templates[i+1].Metadata.Name != doc.Metadata.Name {
			upgrades = append(upgrades, Upgrade{From: doc.Metadata.Name, To: doc.Ref(), Selector: selector})
		}
	}
	return upgrades
}
