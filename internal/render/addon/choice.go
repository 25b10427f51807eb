// Package addon works out what an Addon document gives a cluster, and which of its states has been released there.
package addon

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Choice is what a document gives one cluster, before that cluster's own settings.
type Choice struct {
	Template  v1.TemplateRef
	Layers    []Layer
	DependsOn []string
}

// Layer is some values, with the version that they are written for. Later layers replace the keys of earlier ones.
type Layer struct {
	Values  *v1.Node
	Version int
}

// For returns what a document gives a cluster, or nil if the document is nil or does not select it.
func For(doc *v1.AddonDocument, clusterLabels map[string]string) *Choice {
	if doc == nil || !matches(doc.Spec.Selector, clusterLabels) {
		return nil
	}
	spec := doc.Spec
	choice := &Choice{Template: spec.Template, Layers: []Layer{{spec.Values, spec.Template.Version}}, DependsOn: spec.DependsOn}
	for _, override := range spec.Overrides {
		if matches(override.Selector, clusterLabels) {
			choice.Template.Version = cmp.Or(override.Version, choice.Template.Version)
			choice.Layers = append(choice.Layers, Layer{override.Values, cmp.Or(override.Version, spec.Template.Version)})
		}
	}
	return choice
}

func matches(selector *v1.LabelSelector, clusterLabels map[string]string) bool {
	compiled, _ := document.CompileSelector(selector) // One with errors matches nothing.
	return compiled.Matches(labels.Set(clusterLabels))
}

// Digest names a choice. It is empty for nil.
func (c *Choice) Digest(key revision.Key) string {
	const length = 16
	if c == nil {
		return ""
	}
	var values *v1.Node
	for _, layer := range c.Layers {
		values = Over(layer.Values, values)
	}
	return key.Digest(fmt.Appendf(values.Sorted().AppendJSON(nil), " %s %q", c.Template, c.DependsOn))[:length]
}

// Same reports whether two choices, either of which may be nil, say the same.
func (c *Choice) Same(other *Choice) bool { return c.Digest(nil) == other.Digest(nil) }

// Over returns some values with those of another map whose keys they lack. Either may be nil.
func Over(values, under *v1.Node) *v1.Node {
	for _, value := range values.Children() {
		under = under.With(value.Key, value)
	}
	return under
}

// Versions returns those that a document names.
func Versions(doc *v1.AddonDocument) []v1.TemplateRef {
	refs := []v1.TemplateRef{doc.Spec.Template}
	for _, override := range doc.Spec.Overrides {
		if override.Version != 0 {
			refs = append(refs, v1.TemplateRef{Name: doc.Spec.Template.Name, Version: override.Version})
		}
	}
	return refs
}
