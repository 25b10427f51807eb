package document

import (
	"strconv"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func checkAddon(a *v1.AddonDocument) v1.Problems {
	problems := checkAddonSelector(a.Spec.Selector, a.At("spec", "selector"))
	problems.Merge(checkVersionAndValues(a.Spec.Node))
	for _, override := range a.Spec.Overrides {
		problems.Merge(checkAddonSelector(override.Selector, override.At("selector")))
		problems.Merge(checkVersionAndValues(override.Node))
	}
	return problems
}

func checkAddonSelector(selector *v1.LabelSelector, at v1.Position) (problems v1.Problems) {
	if _, err := CompileSelector(selector); err != nil {
		problems.Add(at, "selector", "selector: %v", err)
	}
	return problems
}

// checkVersionAndValues checks an add-on's spec, one of its overrides, or a cluster's settings for it.
func checkVersionAndValues(owner *v1.Node) (problems v1.Problems) {
	if number, err := strconv.Atoi(owner.TextOf("version")); err == nil && number < 1 {
		problems.Add(owner.Where("version"), "version", "version must be 1 or more")
	}
	if values := owner.Get("values"); !values.Absent() && !values.Is(v1.MapNode) {
		problems.Add(values.At, "values", "values must be a map of keys, not %s", values.Kind)
	}
	return problems
}
