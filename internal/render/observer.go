package render

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// A change of a group's chart or values is what helm upgrade is to Helm. Only then does the chart learn whether it is
// an upgrade, and see what its unit has made of the cluster. Otherwise a release would change its own inputs, and never settle.
// What others have made of the cluster, it sees in every plan.

// maxRuns bounds how often a chart is run again because it has asked something new.
const maxRuns = 12

// observer answers the questions of one group's chart, and records the answers.
type observer struct {
	renderer
	ctx   context.Context
	group section
	in    chart.Input
	// earlier are the sections of this render that are released before the group.
	earlier []v1.ObjectGroup
	last    Observation
	inputs  string
	// moved holds the group's objects if it comes from another unit.
	moved []v1.ObjectGroup

	// changed tells that the chart or its values have, and refreshes that anything may be answered anew.
	changed, refreshes, unobserved bool
	upgrade                        bool
	// seesOwn has lookups find the unit's objects as they are, and not as they were first found.
	seesOwn bool
	// withheld are the own objects that the chart no longer prints once it finds them. They are false if that is not the cause.
	withheld map[v1.ObjectID]bool
	// hidesOwnAPIs does the same for the APIs of the chart's own CRDs.
	hidesOwnAPIs bool

	asked chart.Questions
	// ownCRDs are those in the chart's crds folders, which are applied before the rest.
	ownCRDs []v1.Object
	// wanted are the lookups that the agent has yet to be asked.
	wanted sets.Set[v1.Lookup]
}

func (c renderer) newObserver(ctx context.Context, group section, in chart.Input, earlier []v1.ObjectGroup) *observer {
	o := &observer{
		renderer: c, ctx: ctx, group: group, in: in, earlier: earlier,
		inputs: c.chartInputs(group, in.Values), withheld: map[v1.ObjectID]bool{}, wanted: sets.New[v1.Lookup](),
	}
	o.readLast()
	o.changed = o.last.Inputs != o.inputs && !c.keepsObserved()
	o.seesOwn = o.changed
	o.unobserved = o.last.Unobserved && !o.changed
	o.refreshes = o.changed || !o.unobserved && !c.keepsKubernetes && !c.keepsObserved()
	o.upgrade = o.last.Upgrade
	hint := c.hints[group.Name]
	if o.changed {
		o.upgrade = o.hasAgent() && (o.last.Inputs != "" || hint.installed)
	}

	o.asked.Lookups = hint.lookups.Clone()
	o.asked.Secret = sets.New[v1.Lookup]()
	o.asked.APIs = sets.KeySet(o.last.APIs)
	o.asked.ListsAPIs = o.last.ListsAPIs
	for _, result := range o.last.Lookups {
		o.asked.Lookups.Insert(result.Lookup)
		if result.Secret {
			o.asked.Secret.Insert(result.Lookup)
		}
	}
	return o
}

// chartInputs returns the digest of a group's chart and values.
func (c *Cluster) chartInputs(group section, values *v1.Node) string {
	const length = 24
	settings := group.release.settings
	text, _ := json.Marshal([]any{group.release.digest, settings.Namespace, settings.APIVersions, settings.Lookups, values.Sorted()}) // All is plain data.
	return c.fleet.env.Key.Digest(text)[:length]
}

// keepsObserved reports whether charts are told just what they were told before, whatever has changed.
func (c *Cluster) keepsObserved() bool { return c.fleet.env.KeepObserved || c.rendersStored }

// hasAgent reports whether lookups can have answers. In a preview and offline they never do.
func (o *observer) hasAgent() bool { return o.fleet.env.Generate != nil && o.reported().AnswersLookups }

// readLast finds what the chart was last told.
func (o *observer) readLast() {
	name := o.group.Name
	if moved, moves := o.movedCharts[name]; moves {
		o.moved = moved.sections
		o.last = *cmp.Or(moved.observation, &Observation{Inputs: o.inputs, Unobserved: true})
		return
	}
	if o.Prior == nil {
		return
	}
	if o.fleet.env.Generate == nil && o.reuse != nil {
		o.reuse.released() // Offline that renders the former unit, which completes its spec.
	}
	o.last = o.Prior.Observed[name]
	if o.fleet.env.Generate == nil || !o.Prior.lacksObservations() {
		return
	}

	sameDocuments := o.Prior.Records == o.Spec.Records && o.Prior.Profile == o.Spec.Profile && document.Same(o.Prior.Settings(), o.Spec.Settings())
	if sameDocuments && o.Prior.Template == o.Spec.Template || o.keepsObserved() {
		o.last = Observation{Inputs: o.inputs, Unobserved: true}
	} else if former, had := o.formerChart(o.ctx, name); had {
		o.last = Observation{Inputs: o.chartInputs(former.group, former.values), Unobserved: true}
	}
}

// released returns the sections that the cluster has from this unit.
func (o *observer) released() []v1.ObjectGroup {
	if read := o.fleet.Stored.Released; o.Released == nil && read != nil && o.Prior.Installed() && o.fleet.env.Generate != nil {
		o.Released, _ = read(o.ctx, o.Spec.Name) // A failure ends the plan.
	}
	return slices.Concat(o.moved, cmp.Or(o.Released, &revision.Revision{}).Groups)
}

// observe answers all that has been asked.
func (o *observer) observe() Observation {
	next := Observation{Inputs: o.inputs, Unobserved: o.unobserved, Upgrade: o.upgrade}
	if o.unobserved {
		return next
	}
	next.APIs, next.ListsAPIs = o.answerAPIs(), o.asked.ListsAPIs
	for _, lookup := range slices.SortedFunc(maps.Keys(o.asked.Lookups), chart.CompareLookups) {
		result := o.answerLookup(lookup)
		result.Secret = o.asked.Secret.Has(lookup)
		next.Lookups = append(next.Lookups, result)
	}
	return next
}

func (o *observer) factsOf(observation Observation) chart.Facts {
	facts := chart.Facts{
		Upgrade: observation.Upgrade, Served: maps.Clone(observation.APIs), Found: found(observation.Lookups), Unobserved: observation.Unobserved,
	}
	maps.DeleteFunc(facts.Served, func(api string, served bool) bool { return served == o.defaultAPIs().Has(api) })
	return facts
}

// key names the chart's input with the answers, and the questions. Only with the same questions are equal answers all that matter.
func (o *observer) key(observation Observation) string {
	in := o.in
	in.Facts = o.factsOf(observation)
	key := fmt.Sprintf("%s %t %q", in.Key(), observation.ListsAPIs, slices.Sorted(maps.Keys(observation.APIs)))
	for _, result := range observation.Lookups {
		key += fmt.Sprintf("%q", result.Lookup)
	}
	return key
}

// settle runs the chart until it asks nothing that changes what it is told. It returns the last output, with what that was told.
func (o *observer) settle(loaded *chart.Chart, run func(chart.Input) *chart.Output) (*chart.Output, Observation) {
	o.seesOwn = o.seesOwn || o.othersChangeOutput(loaded)
	in := o.in
	in.Facts = o.factsOf(o.observe())
	for range maxRuns {
		out := run(in)
		o.learn(out)
		told := in.Facts.Key()
		if in.Facts = o.factsOf(o.observe()); in.Facts.Key() == told || out.Exhausted {
			o.asked = out.Asked
			return out, o.observe()
		}
	}
	const message = "the chart exceeds the limit of %d rounds of questions about the cluster"
	return &chart.Output{Problems: v1.Problems{v1.NewProblem(o.group.release.settings.At(), "chart", message, maxRuns)}}, o.last
}

// othersChangeOutput reports whether what others have done to the cluster changes the chart's objects. It then sees its own
// too, as in an upgrade: a password that it has once copied must stay when the original goes.
func (o *observer) othersChangeOutput(loaded *chart.Chart) bool {
	if !o.refreshes || o.fleet.env.Generate == nil {
		return false
	}
	before, after := o.in, o.in
	before.Facts = o.factsOf(o.last)
	after.Facts = before.Facts
	after.Found = found(o.observe().Lookups)
	if before.Facts.Key() == after.Facts.Key() {
		return false
	}
	return !slices.EqualFunc(loaded.Try(before).Objects, loaded.Try(after).Objects, func(a, b chart.Object) bool {
		return document.Same(a.Root, b.Root)
	})
}

// learn takes the questions of a run.
func (o *observer) learn(out *chart.Output) {
	o.asked.Lookups = o.asked.Lookups.Union(out.Asked.Lookups)
	o.asked.APIs = o.asked.APIs.Union(out.Asked.APIs)
	o.asked.ListsAPIs = o.asked.ListsAPIs || out.Asked.ListsAPIs
	if o.ownCRDs == nil {
		o.ownCRDs = out.InstalledCRDs()
	}
	if !o.seesOwn {
		return
	}
	o.hidesOwnAPIs = o.hidesOwnAPIs || o.dropsAskedCRD(out)
	for lookup := range out.Asked.Lookups {
		result := o.answerLookup(lookup)
		// A chart that is told of an upgrade and finds no password refuses to render.
		o.upgrade = o.upgrade && (result.Unanswered == "" || !o.changed)
		o.withholdDropped(result, out)
	}
	for id := range o.withheld {
		o.withheld[id] = o.withheld[id] && (prints(out, id) || wasFound(out, id))
	}
}

// withholdDropped keeps an object that a chart prints only while it does not find it. Helm would delete that, and make it anew next time.
func (o *observer) withholdDropped(result LookupResult, out *chart.Output) {
	for _, object := range result.Objects {
		id := object.ObjectID
		isForeign := slices.ContainsFunc(o.answers[result.Lookup].Objects, func(live v1.LiveObject) bool { return live.ObjectID == id && live.Foreign })
		if _, tried := o.withheld[id]; tried || isForeign || out.Problems != nil || !wasFound(out, id) || prints(out, id) {
			continue
		}
		if section, manifest := manifestOf(o.released(), id); manifest != nil && section.Group() == o.group.Name {
			o.withheld[id] = true
		}
	}
}

func wasFound(out *chart.Output, id v1.ObjectID) bool {
	for _, objects := range out.Found {
		if slices.ContainsFunc(objects, func(object v1.Object) bool { return object.ObjectID == id }) {
			return true
		}
	}
	return false
}

func prints(out *chart.Output, id v1.ObjectID) bool {
	return slices.ContainsFunc(out.Objects, func(object chart.Object) bool { return chart.SameObject(id, object.ID()) })
}

// record completes the spec with what the chart was told, and says what a reviewer should know of that.
func (o *observer) record(told Observation, sections []v1.ObjectGroup) {
	told = told.withObjects(func(_ v1.Lookup, object *FoundObject) bool {
		_, manifest := manifestOf(sections, object.ObjectID)
		object.Own = object.Own || manifest != nil
		return true
	})
	o.Spec.Observed[o.group.Name] = told
	o.adviseOnLookups(told)
	if o.changed || !document.Same(told.Lookups, o.last.Lookups) {
		o.noteLookupRisks()
	}
	if news := told.since(o.last); news != nil && !o.changed && !o.keepsObserved() {
		o.Advice.Warn(o.group.release.settings.At(), "chart", "in %s: the cluster has other answers for %s", o.group.Name, strings.Join(news, ", "))
	}
}
