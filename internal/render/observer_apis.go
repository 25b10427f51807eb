package render

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// defaultAPIs returns what the version that charts are rendered for serves by default.
func (o *observer) defaultAPIs() sets.Set[string] {
	minor := chart.Minor(o.in.Kubernetes)
	return o.fleet.defaultAPIs.Get(strconv.Itoa(minor), func() (sets.Set[string], int) { return chart.ServedBy(minor), 0 })
}

// reportedAPIs returns what the cluster has last said that it serves, or nil.
func (o *observer) reportedAPIs() sets.Set[string] {
	if read := o.reported().APIs; read != nil && o.hasAgent() {
		return read()
	}
	return nil
}

// answerAPIs tells which of those that the chart has asked for are served.
func (o *observer) answerAPIs() map[string]bool {
	if !o.asked.ListsAPIs && len(o.asked.APIs) == 0 {
		return nil
	}
	served := map[string]bool{}
	if !o.asked.ListsAPIs {
		for api := range o.asked.APIs {
			served[api] = o.serves(api, func() bool { return defines(o.crdsBefore(o.changed || o.last.APIs[api]), api) })
		}
		return served
	}

	defined := sets.New[string]()
	for crd := range o.crdsBefore(true) {
		defined.Insert(apisOf(crd)...)
	}
	for api := range defined.Union(o.reportedAPIs()).Union(o.defaultAPIs()).Union(sets.KeySet(o.last.APIs)) {
		if serves := o.serves(api, func() bool { return defined.Has(api) }); serves != o.defaultAPIs().Has(api) {
			served[api] = serves
		}
	}
	return served
}

// serves takes a function that reports whether a CRD that is released before the chart defines the API.
func (o *observer) serves(api string, isDefined func() bool) bool {
	byDefault := o.defaultAPIs().Has(api)
	last, recorded := o.last.APIs[api]
	if !recorded && o.last.ListsAPIs {
		last, recorded = byDefault, true
	}
	if recorded && !o.refreshes {
		return last
	}

	reported, served := o.reportedAPIs(), byDefault
	if reported != nil && (!chart.IsBuiltIn(api) || o.runsRenderedVersion()) {
		served = reported.Has(api)
	} else if recorded && !chart.IsBuiltIn(api) && o.fleet.env.Generate != nil && !o.changed {
		served = last
	}
	switch {
	case chart.IsBuiltIn(api):
		return served
	case recorded && (!o.changed || o.hidesOwnAPIs) && served != last && defines(o.crdsFromHere(), api):
		return last || isDefined()
	}
	return served || isDefined()
}

// dropsAskedCRD reports whether the chart no longer prints a released CRD, now that it is told of its API.
func (o *observer) dropsAskedCRD(out *chart.Output) bool {
	for api, told := range o.last.APIs {
		if told || !o.reportedAPIs().Has(api) || out.Problems != nil {
			continue
		}
		own := slices.DeleteFunc(o.released(), func(s v1.ObjectGroup) bool { return s.Group() != o.group.Name })
		dropped := slices.DeleteFunc(crdsIn(own), func(crd v1.Object) bool { return prints(out, revision.Canonical(crd.ObjectID)) })
		if defines(slices.Values(dropped), api) {
			return true
		}
	}
	return false
}

// runsRenderedVersion reports whether the cluster has the minor version that charts are rendered for.
func (o *observer) runsRenderedVersion() bool {
	version, err := chart.Kubernetes(o.reported().Kubernetes)
	return err == nil && chart.Minor(version) == chart.Minor(o.in.Kubernetes)
}

// crdsFromHere yields the released CRDs of the group, and of those that do not come before it.
func (o *observer) crdsFromHere() iter.Seq[v1.Object] {
	isEarlier := func(s v1.ObjectGroup) bool {
		return slices.ContainsFunc(o.earlier, func(other v1.ObjectGroup) bool { return other.Name == s.Name })
	}
	return slices.Values(crdsIn(slices.DeleteFunc(o.released(), isEarlier)))
}

// crdsBefore yields those of the chart's crds folders, of earlier groups, and of the units that its own waits for.
// It reads those that this plan does not render only if asked to, since the cluster soon reports them.
func (o *observer) crdsBefore(readStored bool) iter.Seq[v1.Object] {
	return func(yield func(v1.Object) bool) {
		all := func(crds []v1.Object) bool {
			return !slices.ContainsFunc(crds, func(crd v1.Object) bool { return !yield(crd) })
		}
		if !all(o.ownCRDs) || !all(crdsIn(o.earlier)) {
			return
		}
		for _, unit := range o.unitsBefore() {
			if !all(o.crdsOf(unit, readStored)) {
				return
			}
		}
	}
}

func (o *observer) crdsOf(unit string, readStored bool) []v1.Object {
	if planned := o.fleet.find(unit); planned != nil && planned.crds != nil {
		return planned.crds
	}
	read := o.fleet.Stored.Released
	if read == nil || !readStored {
		return nil
	}
	if released, _ := read(o.ctx, unit); released != nil { // A failure ends the plan.
		return crdsIn(released.Groups)
	}
	return nil
}

// unitsBefore names those that the agent applies before an add-on: its cluster's template, and all that it depends on.
func (c *Cluster) unitsBefore() []string {
	if c.binding == nil {
		return nil
	}
	addons := slices.Clone(c.binding.DependsOn)
	units := []string{c.Spec.Cluster()}
	for i := 0; i < len(addons); i++ {
		unit := v1.UnitName(c.Spec.Cluster(), addons[i])
		if unit == c.Spec.Name || slices.Contains(units, unit) {
			continue
		}
		units = append(units, unit)
		if doc := c.fleet.Addons[addons[i]]; doc != nil {
			addons = append(addons, doc.Spec.DependsOn...)
		}
	}
	return units
}

// crdsIn returns those that the agent applies, and never nil.
func crdsIn(sections []v1.ObjectGroup) []v1.Object {
	crds := []v1.Object{}
	for section, object := range revision.Objects(sections) {
		if object.IsCRD() && section.Mode != v1.ModeReport {
			crds = append(crds, object)
		}
	}
	return crds
}

func defines(crds iter.Seq[v1.Object], api string) bool {
	group, _, _ := strings.Cut(api, "/")
	for crd := range crds {
		if _, own, _ := strings.Cut(crd.Name, "."); own == group && slices.Contains(apisOf(crd), api) {
			return true
		}
	}
	return false
}

// apisOf lists what a CRD adds to .Capabilities.APIVersions.
func apisOf(crd v1.Object) (apis []string) {
	spec := gjson.GetManyBytes(crd.JSON, "spec.group", "spec.names.kind", "spec.versions.#(served==true)#.name")
	for _, version := range spec[2].Array() {
		groupVersion := spec[0].String() + "/" + version.String()
		apis = append(apis, groupVersion, groupVersion+"/"+spec[1].String())
	}
	return apis
}
