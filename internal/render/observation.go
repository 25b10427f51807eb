package render

import (
	"bytes"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// Observation is what the chart of one group has been told about its cluster. It holds secrets.
type Observation struct {
	// Inputs is a digest of the chart and its values. It is empty once the group has left.
	Inputs string `json:"inputs,omitempty"`
	// Unobserved tells that the group was released when charts were told nothing. It stays so until its Inputs change.
	Unobserved bool `json:"unobserved,omitempty"`
	Upgrade    bool `json:"upgrade,omitempty"`
	// APIs holds whether the cluster serves those that the chart has asked for.
	// If it ListsAPIs, that has all in which the cluster differs from the default.
	APIs      map[string]bool `json:"apis,omitempty"`
	ListsAPIs bool            `json:"listsAPIs,omitempty"`
	Lookups   []LookupResult  `json:"lookups,omitempty"`
}

// LookupResult is what one lookup has given a chart.
type LookupResult struct {
	v1.Lookup
	Objects []FoundObject `json:"objects,omitempty"`
	// Unanswered is why it has found nothing although there may be something, or empty.
	Unanswered string `json:"unanswered,omitempty"`
	// Secret tells that its arguments come from a secret.
	Secret bool `json:"secret,omitempty"`
}

// FoundObject is one that a lookup has found.
type FoundObject struct {
	v1.Object
	// Own tells that the unit renders it, or did when it was found.
	Own bool `json:"own,omitempty"`
	// Foreign tells that it was another tool's then.
	Foreign bool `json:"foreign,omitempty"`
}

// lacksObservations reports whether the spec has charts, and was stored when nothing was recorded of those.
func (s *Spec) lacksObservations() bool {
	for _, o := range s.Observed {
		if o.Inputs != "" {
			return false
		}
	}
	return s.Installed() && s.RenderedFor != ""
}

// result returns one that is Unanswered if there is none.
func (o Observation) result(lookup v1.Lookup) LookupResult {
	for _, result := range o.Lookups {
		if result.Lookup == lookup {
			return result
		}
	}
	return LookupResult{Lookup: lookup, Unanswered: "it has not been asked"}
}

// since names the first questions whose answers differ from earlier ones.
func (o Observation) since(earlier Observation) (names []string) {
	const mostNamed = 5
	for _, api := range keysOf(o.APIs, earlier.APIs) {
		_, asked := earlier.APIs[api]
		if (asked || earlier.ListsAPIs) && o.APIs[api] != earlier.APIs[api] {
			names = append(names, api)
		}
	}
	sameJSON := func(a, b FoundObject) bool { return bytes.Equal(a.JSON, b.JSON) }
	for _, result := range o.Lookups {
		if !result.Secret && !slices.EqualFunc(result.Objects, earlier.result(result.Lookup).Objects, sameJSON) {
			names = append(names, result.ID().String())
		}
	}
	return names[:min(len(names), mostNamed)]
}

// found returns the lookups as a chart takes them.
func found(results []LookupResult) map[v1.Lookup][]v1.Object {
	all := map[v1.Lookup][]v1.Object{}
	for _, result := range results {
		if result.Unanswered != "" || result.Name != "" && result.Objects == nil {
			continue
		}
		all[result.Lookup] = nil
		for _, object := range result.Objects {
			all[result.Lookup] = append(all[result.Lookup], object.Object)
		}
	}
	return all
}

// withObjects returns a copy in which each found object is changed, or left out if the change returns false.
func (o Observation) withObjects(change func(v1.Lookup, *FoundObject) bool) Observation {
	o.Lookups = slices.Clone(o.Lookups)
	for i, result := range o.Lookups {
		o.Lookups[i].Objects = nil
		for _, object := range result.Objects {
			if change(result.Lookup, &object) {
				o.Lookups[i].Objects = append(o.Lookups[i].Objects, object)
			}
		}
	}
	return o
}

// withRotated returns a copy whose objects are as a chart has found them, after any rotation.
func (o Observation) withRotated(rotated map[v1.Lookup][]v1.Object) Observation {
	return o.withObjects(func(lookup v1.Lookup, object *FoundObject) bool {
		for _, other := range rotated[lookup] {
			if other.ObjectID == object.ObjectID {
				object.Object = other
			}
		}
		return true
	})
}

// leftOver returns what is kept of groups that have left: the Secrets of their own that they had found.
// Those hold the passwords of volumes that may outlive them.
func leftOver(observed map[string]Observation) map[string]Observation {
	kept := map[string]Observation{}
	for group, o := range observed {
		own := o.withObjects(func(_ v1.Lookup, object *FoundObject) bool { return object.Own && object.Is("", "Secret") }).Lookups
		own = slices.DeleteFunc(own, func(result LookupResult) bool { return result.Objects == nil })
		if len(own) > 0 {
			kept[group] = Observation{Lookups: own}
		}
	}
	return kept
}

// TakesOverSince reports whether the spec's charts have found another tool's Secret that those of an earlier spec had not.
// What the earlier one has rendered for that Secret was then never in the cluster.
func (s *Spec) TakesOverSince(earlier *Spec, id v1.ObjectID) bool {
	finds := func(spec *Spec, onlyForeign bool) bool {
		for _, o := range spec.Observed {
			for _, result := range o.Lookups {
				isIt := func(object FoundObject) bool {
					return (object.Foreign || !onlyForeign) && chart.SameObject(object.ObjectID, id)
				}
				if slices.ContainsFunc(result.Objects, isIt) {
					return true
				}
			}
		}
		return false
	}
	return id.Is("", "Secret") && finds(s, true) && !finds(earlier, false)
}

// ObservedAfterUndo returns the spec's observations for a return to it from a later one, whose further groups then leave.
func (s *Spec) ObservedAfterUndo(later *Spec) map[string]Observation {
	observed := leftOver(later.Observed)
	for group, o := range s.Observed {
		if _, isLeftOver := observed[group]; o.Inputs != "" || !isLeftOver {
			observed[group] = o
		}
	}
	return observed
}

// ObservedAfterRotation returns those of a spec that has been rendered with a rotation, given the prior one rendered without it.
// A group whose values have a change that the rotation leaves out still counts as changed.
func (s *Spec) ObservedAfterRotation(prior, unchanged *Spec) map[string]Observation {
	observed := maps.Clone(s.Observed)
	for group, o := range observed {
		if released := prior.Observed[group].Inputs; released != "" && released != unchanged.Observed[group].Inputs {
			o.Inputs = released
			observed[group] = o
		}
	}
	return observed
}

// takeObserved gives a waiting spec what a change that goes ahead of it does to the observations and the objects.
func (s *Spec) takeObserved(before, after *Spec, released, next *revision.Revision) {
	observed := s.Observed
	s.Observed = map[string]Observation{}
	maps.Copy(s.Observed, after.Observed)
	for group, waiting := range observed {
		hasOwnAnswers := waiting.Inputs != "" && !waiting.Unobserved && !document.Same(waiting, before.Observed[group])
		if _, isAhead := after.Observed[group]; isAhead && !hasOwnAnswers {
			continue
		}
		s.Observed[group] = waiting.withObjects(func(_ v1.Lookup, object *FoundObject) bool {
			_, was := manifestOf(released.Groups, object.ObjectID)
			_, is := manifestOf(next.Groups, object.ObjectID)
			if was != nil && is != nil {
				object.Object = chart.WithChange(object.Object, *was, *is)
			}
			return true
		})
	}
}

// manifestOf returns the object of some sections that is for a found one, with its section; or nil.
func manifestOf(sections []v1.ObjectGroup, id v1.ObjectID) (v1.ObjectGroup, *v1.Object) {
	for section, object := range revision.Objects(sections) {
		if chart.SameObject(id, object.ObjectID) {
			return section, &object
		}
	}
	return v1.ObjectGroup{}, nil
}

// movedChart is a group that comes from another unit.
type movedChart struct {
	// observation is nil if that unit has none.
	observation *Observation
	sections    []v1.ObjectGroup
}

// InheritCharts has the charts whose objects move to a rendered unit go on from what they were told. It takes all sections
// of the old owner and those that move, and reports whether to render again.
func (c *Cluster) InheritCharts(from *Spec, all, moving []v1.ObjectGroup) (differs bool) {
	if c.fleet.env.Generate == nil {
		return false
	}
	for group, fresh := range c.Spec.Observed {
		sections := slices.DeleteFunc(slices.Clone(all), func(s v1.ObjectGroup) bool { return s.Group() != group })
		moves := slices.ContainsFunc(moving, func(s v1.ObjectGroup) bool { return s.Group() == group })
		if _, done := c.movedCharts[group]; done || !moves || fresh.Inputs == "" || c.Prior.Installed() && c.Prior.Observed[group].Inputs != "" {
			continue
		}
		moved := movedChart{sections: sections}
		if observation := from.Observed[group]; observation.Inputs != "" {
			moved.observation = &observation
		}
		if c.movedCharts == nil {
			c.movedCharts = map[string]movedChart{}
		}
		c.movedCharts[group] = moved
		differs = differs || !document.Same(moved.observation, fresh)
	}
	return differs
}
