package addon

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
)

// Promote returns a spec that gives a version to the clusters that a selector finds, by its last override.
func Promote(spec v1.AddonSpec, selector *v1.LabelSelector, version int, migrate Migrator) v1.AddonSpec {
	spec.Overrides = slices.Clone(spec.Overrides)
	promoted := v1.AddonOverride{Selector: selector, Version: version}
	for i, override := range slices.Backward(spec.Overrides) {
		if sameSelector(override.Selector, selector) {
			promoted.Values = migrate(override.Values, cmp.Or(override.Version, spec.Template.Version), version)
			spec.Overrides[i] = promoted
			return spec
		}
		if override.Version != 0 { // It would have the last word over an earlier override.
			break
		}
	}
	spec.Overrides = append(spec.Overrides, promoted)
	return spec
}

// Upgrade returns a spec that gives a version to all its clusters. Overrides keep only their values.
func Upgrade(spec v1.AddonSpec, version int, migrate Migrator) v1.AddonSpec {
	var overrides []v1.AddonOverride
	for _, override := range spec.Overrides {
		if len(override.Values.Children()) > 0 {
			values := migrate(override.Values, cmp.Or(override.Version, spec.Template.Version), version)
			overrides = append(overrides, v1.AddonOverride{Selector: override.Selector, Values: values})
		}
	}
	spec.Values = migrate(spec.Values, spec.Template.Version, version)
	spec.Template.Version, spec.Overrides = version, overrides
	return spec
}

// Migrator returns values as they are written for another version of the add-on's template.
type Migrator func(values *v1.Node, from, to int) *v1.Node

func sameSelector(a, b *v1.LabelSelector) bool {
	first, _ := document.CompileSelector(a) // One with errors differs from all that have none.
	second, _ := document.CompileSelector(b)
	return a != nil && b != nil && first.String() == second.String()
}

// SelectorOf returns a selector as a document has it. It reports false for one that compares numbers.
func SelectorOf(selector labels.Selector) (*v1.LabelSelector, bool) {
	written := &v1.LabelSelector{MatchLabels: map[string]string{}}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		expression := v1.LabelRequirement{Key: r.Key(), Values: r.Values().List()}
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			expression.Operator = "In"
		case selection.NotEquals, selection.NotIn:
			expression.Operator = "NotIn"
		case selection.Exists:
			expression.Operator = "Exists"
		case selection.DoesNotExist:
			expression.Operator = "DoesNotExist"
		default:
			return nil, false
		}
		if _, twice := written.MatchLabels[r.Key()]; expression.Operator == "In" && len(expression.Values) == 1 && !twice {
			written.MatchLabels[r.Key()] = expression.Values[0]
			continue
		}
		written.MatchExpressions = append(written.MatchExpressions, expression)
	}
	return written, true
}
