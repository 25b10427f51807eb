package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// Why a lookup that reaches outside the chart's namespace has no answer.
const undeclared, confined = "it is not declared", "the template was published with a role for other namespaces"

// NoAgent is why lookups have no answers in a cluster that is new, or has not been joined.
const NoAgent = "no agent has called"

// answerLookup combines the agent's answer, the last one, and the unit's own objects.
func (o *observer) answerLookup(lookup v1.Lookup) LookupResult {
	refused := func(why string) LookupResult { return LookupResult{Lookup: lookup, Unanswered: why} }
	if why := o.refusal(scopeOf(lookup)); why != "" {
		return refused(why)
	}
	if o.fleet.env.Generate == nil {
		return refused("there is no cluster to ask")
	}
	result := o.last.result(lookup)
	if result.Unanswered != "" && !o.refreshes {
		return result
	}
	if result.Unanswered != "" && !o.hasAgent() {
		return refused(o.silence())
	}

	live, asked := o.answers[lookup]
	if !asked && o.refreshes {
		o.wanted.Insert(lookup)
	}
	var foreign []v1.ObjectID
	isFresh := asked && live.Error == "" && o.refreshes
	if isFresh {
		result.Objects, foreign = o.refresh(result.Objects, live.Objects)
		result.Unanswered = ""
	} else if result.Unanswered != "" {
		result.Unanswered = cmp.Or(live.Error, o.silence())
	}
	if o.seesOwn { // The agent may not have applied the release yet.
		result.apply(o.released(), func(section v1.ObjectGroup, id v1.ObjectID) bool {
			return !slices.Contains(foreign, id) && (section.Mode == v1.ModeSync || !isFresh)
		})
	}
	result.apply(o.earlier, func(section v1.ObjectGroup, _ v1.ObjectID) bool { return section.Mode == v1.ModeSync })
	result.Objects = slices.DeleteFunc(slices.Clone(result.Objects), func(object FoundObject) bool { return o.withheld[object.ObjectID] })

	for _, object := range result.Objects { // A kind with no namespace ignores that of the lookup.
		if why := o.refusal(object.ObjectID); why != "" {
			return refused(why)
		}
	}
	if len(result.Objects) == 0 {
		result.Objects = nil
	}
	return result
}

// silence tells why the agent has not answered.
func (o *observer) silence() string {
	if _, known := o.fleet.Stored.Reported[o.Spec.Cluster()]; !known {
		return NoAgent
	}
	return cmp.Or(o.unresponsive, o.reported().Unavailable, "its agent has not been asked")
}

// scopeOf returns what a lookup reads. That has no namespace if it reads in all, or if its kind has none.
func scopeOf(lookup v1.Lookup) v1.ObjectID {
	id := lookup.ID()
	if revision.Canonical(id).Namespace == "" {
		id.Namespace = ""
	}
	return id
}

// refusal tells why the chart may not read an object or a list, or is empty.
func (o *observer) refusal(id v1.ObjectID) string {
	settings := o.group.release.settings
	limits := o.fleet.Stored.Confined[o.Spec.Template]
	switch {
	case limits != nil && !revision.Within(id, limits):
		return confined
	case revision.NamespaceOf(id) == settings.Namespace:
		return ""
	case slices.ContainsFunc(settings.Lookups, func(rule v1.LookupRule) bool { return rule.Allows(id) }):
		return ""
	}
	return undeclared
}

// refresh returns what the chart is to find of some live objects, and which of those are another tool's.
func (o *observer) refresh(last []FoundObject, live []v1.LiveObject) (objects []FoundObject, foreign []v1.ObjectID) {
	isOwn := func(id v1.ObjectID) bool {
		_, manifest := manifestOf(o.released(), id)
		return manifest != nil
	}
	for _, object := range live {
		own := isOwn(object.ObjectID)
		if object.Foreign {
			foreign = append(foreign, object.ObjectID)
		}
		if object.Foreign || !own || o.seesOwn {
			objects = append(objects, FoundObject{Object: object.Object, Own: own, Foreign: object.Foreign})
		}
	}
	for _, object := range last {
		replaced := slices.ContainsFunc(objects, func(other FoundObject) bool { return other.ObjectID == object.ObjectID })
		isUpgraded := o.changed && o.last.Inputs != ""
		if !replaced && (object.Own && !isUpgraded || isOwn(object.ObjectID)) {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, compareFound)
	return objects, foreign
}

func compareFound(a, b FoundObject) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// apply has the lookup find some objects of the unit as they are declared.
func (r *LookupResult) apply(sections []v1.ObjectGroup, counts func(v1.ObjectGroup, v1.ObjectID) bool) {
	scope := scopeOf(r.Lookup)
	if r.Unanswered != "" && scope.Name == "" { // They would be only a part of the list.
		return
	}
	for section, manifest := range revision.Objects(sections) {
		if !scope.Is(manifest.APIGroup, manifest.Kind) {
			continue
		}
		id := revision.Canonical(manifest.ObjectID)
		if scope.Name != "" && scope.Name != id.Name || scope.Namespace != "" && scope.Namespace != id.Namespace {
			continue
		}
		object := FoundObject{Object: v1.Object{ObjectID: id}}
		isIt := func(found FoundObject) bool { return chart.SameObject(found.ObjectID, id) }
		if i := slices.IndexFunc(r.Objects, isIt); i >= 0 {
			object = r.Objects[i]
		}
		if !counts(section, object.ObjectID) {
			continue
		}
		object = FoundObject{Object: chart.Applied(object.Object, manifest), Own: true}
		r.Objects = append(slices.DeleteFunc(slices.Clone(r.Objects), isIt), object)
		r.Unanswered = ""
	}
	slices.SortFunc(r.Objects, compareFound)
}

// adviseOnLookups tells of those that the agent has not answered for this plan.
func (o *observer) adviseOnLookups(told Observation) {
	var messages []string
	for _, result := range told.Lookups {
		live, asked := o.answers[result.Lookup]
		switch {
		case result.Unanswered == undeclared && !result.Secret:
			messages = append(messages, "lookup finds nothing outside the chart's namespace; to allow this one, add "+ruleFor(result.Lookup)+" to the chart's lookups")
		case result.Unanswered != "" && result.Secret:
			messages = append(messages, "a lookup whose arguments come from a secret finds nothing")
		case result.Unanswered != "":
			messages = append(messages, "lookup finds nothing, since "+result.Unanswered)
		case o.refreshes && !result.Secret && (!asked || live.Error != ""):
			messages = append(messages, "lookup has only the answers that are recorded, since "+cmp.Or(live.Error, o.silence()))
		}
	}
	slices.Sort(messages)
	for _, message := range slices.Compact(messages) {
		o.Advice.Warn(o.group.release.settings.At(), "chart", "in %s: %s", o.group.Name, message)
	}
}

// ruleFor returns the rule that allows a lookup, as a user would write it.
func ruleFor(lookup v1.Lookup) string {
	id := scopeOf(lookup)
	fields := []string{"kind: " + id.Kind}
	if hasNamespace := revision.Canonical(id).Namespace != ""; hasNamespace {
		fields = append(fields, "namespace: "+problem.Quote(cmp.Or(id.Namespace, v1.AnyNamespace)))
	}
	if id.Name != "" {
		fields = append(fields, "name: "+problem.Quote(id.Name))
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// noteLookupRisks tells what the chart may read outside its namespace.
func (o *observer) noteLookupRisks() {
	for _, rule := range o.group.release.settings.Lookups {
		what := "every " + rule.Kind
		if rule.Name != "" {
			what = rule.Kind + " " + rule.Name
		}
		switch rule.Namespace {
		case "":
		case v1.AnyNamespace:
			what += " in all namespaces"
		default:
			what += " in namespace " + rule.Namespace
		}
		o.Risks = append(o.Risks, v1.Notice{Kind: v1.NoticeLookup, Message: fmt.Sprintf("the chart of %s may read %s", o.group.Name, what)})
	}
}
