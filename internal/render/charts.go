package render

import (
	"cmp"
	"context"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/chart"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/flux"
)

// crdsSuffix ends the name of the section that holds a chart's CRDs while hooks run between those and the rest.
const crdsSuffix = ":crds"

// groupSections renders the groups. One that depends on a chart waits for the hooks after it too.
func (c renderer) groupSections(ctx context.Context) (sections []v1.ObjectGroup) {
	order := c.groupOrder()
	groups := order.groups
	c.Spec.Observed = nil
	if c.Prior != nil && len(c.Prior.Observed) > 0 || releasesOf(groups) != nil {
		c.Spec.Observed = leftOver(cmp.Or(c.Prior, &Spec{}).Observed)
	}
	if releasesOf(groups) != nil {
		c.chooseKubernetes()
	}
	rendered := make(map[string][]v1.ObjectGroup, len(groups))
	for _, group := range order.forRendering() {
		if c.out.Exhausted() || c.out.overflowed {
			break
		}
		if group.release == nil {
			rendered[group.Name] = c.plainSections(group)
		} else {
			rendered[group.Name] = c.out.setAside(c.chartSections(ctx, group, order.before(group.Name, rendered)))
		}
	}

	last := map[string]string{}
	for _, group := range groups {
		for _, s := range rendered[group.Name] {
			sections, last[group.Name] = append(sections, s), s.Name
		}
	}
	for i, s := range sections {
		for _, name := range s.DependsOn {
			after := last[name]
			if after != "" && after != name && after != s.Name {
				sections[i].DependsOn = append(slices.Clip(sections[i].DependsOn), after)
			}
		}
	}
	return sections
}

func (c renderer) plainSections(group section) []v1.ObjectGroup {
	return c.reuseOrRender(group, func() string { return "" }, func() []v1.ObjectGroup {
		return []v1.ObjectGroup{c.out.manifestSection(group)}
	})
}

// chartInput runs the body of a chart's group. The input lacks the Facts and the Entropy.
func (c renderer) chartInput(group section) (_ chart.Input, ok bool) {
	settings := group.release.settings
	values, ok := c.out.values(group)
	return chart.Input{
		Release: group.Name, Namespace: settings.Namespace, Values: values.Root, Locate: values.Locate,
		Kubernetes: c.Spec.RenderedFor, APIVersions: settings.APIVersions, Cancel: c.out.Cancel, Lease: c.out.Lease,
	}, ok
}

// chartSections takes those that are released before the chart. It returns nil if there are errors.
func (c renderer) chartSections(ctx context.Context, group section, earlier []v1.ObjectGroup) []v1.ObjectGroup {
	in, ok := c.chartInput(group)
	if !ok {
		return nil
	}
	if !group.release.settings.TrustValues {
		in.Tamed = c.sanitizedValues(group)
	}
	o := c.newObserver(ctx, group, in, earlier)
	told, advice := o.observe(), len(c.Advice)
	sections := c.reuseOrRender(group, func() string { return o.key(told) }, func() []v1.ObjectGroup {
		var out *chart.Output
		if out, told = c.renderChart(o); out == nil {
			return nil
		}
		return c.stages(group, out)
	})
	o.record(told, sections)
	if sections == nil { // A lookup with no answer may be the cause.
		c.out.problems.Merge(c.Advice[advice:])
		c.Advice = c.Advice[:advice]
	}
	return sections
}

// renderChart returns the output, or nil if there are errors; and what the chart has been told.
func (c renderer) renderChart(o *observer) (*chart.Output, Observation) {
	group := o.group
	loaded, problems := group.release.Load()
	if loaded == nil {
		c.out.problems.Merge(problems)
		return nil, Observation{}
	}
	stored, err := c.entropy(group.Name)
	if err != nil {
		c.out.problems.Add(group.release.settings.At(), "chart", "generate %s: %v", entropyKey(group.Name), err)
		return nil, Observation{}
	}

	var entropy chart.Entropy
	out, told := o.settle(loaded, func(in chart.Input) *chart.Output {
		entropy = stored
		entropy.Kept = maps.Clone(stored.Kept) // Only what the last run uses is kept.
		in.Entropy = entropy
		if len(in.Found) > 0 {
			in.Unrotated = c.unrotatedValues(o.ctx, group.Name, in.Values)
		}
		return loaded.Render(in)
	})
	if !c.accept(group, out) {
		return nil, told
	}
	if out.Drew {
		c.keepEntropy(group.Name, entropy, out.Draws)
	}
	return out, told.withRotated(out.Found)
}

// accept takes the problems and the work of a chart's render, and reports whether that has succeeded.
func (c renderer) accept(group section, out *chart.Output) bool {
	c.out.problems.Merge(slices.Clone(out.Problems).In("in " + group.Name))
	c.out.overflowed = out.Exhausted
	if out.Problems != nil {
		_ = c.out.Meter().Add(out.Usage) // The cluster has failed already, but the work counts for the plan.
		return false
	}
	if err := c.out.Meter().Add(out.Usage); err != nil {
		c.out.problems.Add(group.release.settings.At(), "chart", "in %s: %v", group.Name, err)
		return false
	}
	return true
}

// values runs the body of a chart's group.
func (b *builder) values(group section) (values engine.Document, ok bool) {
	before := len(b.problems)
	documents := b.execute(group)
	switch {
	case len(documents) == 0:
		values = engine.Foreign(&v1.Node{Kind: v1.MapNode}, func(v1.Position) v1.Position { return group.release.settings.At() })
	case len(documents) > 1 || documents[0].Root.Kind != v1.MapNode:
		doc := documents[min(1, len(documents)-1)]
		b.problems.Add(
			doc.Locate(doc.Root.At),
			"values",
			"in %s: the body of a chart's group is one map of values; manifests need a group of their own",
			group.Name,
		)
	default:
		values = documents[0]
	}
	return values, len(b.problems) == before
}

// sanitizedValues runs that body again with what chart.Tame makes of the answers. It returns nil if that leaves them as they are.
func (c renderer) sanitizedValues(group section) *v1.Node {
	changed := false
	var sanitize func(any) any
	sanitize = func(value any) any {
		switch value := value.(type) {
		case string:
			sanitized := chart.Tame(value)
			changed = changed || sanitized != value
			return sanitized
		case form.Secret:
			return form.Secret(sanitize(string(value)).(string))
		case []any:
			list := make([]any, len(value))
			for i, item := range value {
				list[i] = sanitize(item)
			}
			return list
		case map[string]any:
			object := make(map[string]any, len(value))
			for key, item := range value {
				object[sanitize(key).(string)] = sanitize(item)
			}
			return object
		}
		return value
	}
	answers := c.formData()
	for _, p := range c.Version.Schema.Params {
		answer, given := answers[p.Key]
		if given && p.Options() == nil { // A select's values are the author's.
			answers[p.Key] = sanitize(answer)
		}
	}
	if !changed {
		return nil
	}
	data := c.data()
	trial := engine.Render{Cancel: c.out.Cancel, Lease: c.out.Lease}
	defer trial.Close()
	maps.Copy(data, answers)
	documents, _ := group.body.Execute(&trial, data)
	_ = fillSecrets(group.secrets, documents) // The real run reports its errors.
	if len(documents) == 1 {                  // It may fail where the author parses an answer.
		return documents[0].Root
	}
	return nil
}

// stages returns a chart's sections.
func (c renderer) stages(group section, out *chart.Output) (sections []v1.ObjectGroup) {
	add := func(s v1.ObjectGroup, objects []chart.Object) {
		s = c.out.chartSection(s, objects)
		if len(s.Objects) > 0 || s.Name == group.Name {
			sections = append(sections, s)
		}
	}
	hooks := func(suffix string) v1.ObjectGroup {
		return v1.ObjectGroup{Name: group.Name + suffix, Mode: v1.ModeOnce, HooksOf: group.Name}
	}
	c.checkChartCiphertext(group, out.Objects)
	patched := c.out.patchAll(out.Objects) // A patch may make a hook of an object, or the reverse.
	stages := chart.Arrange(patched, !c.HasOlderAgent())
	crds, before, after, skipped := stages.CRDs, stages.Before, stages.After, stages.Skipped
	if group.Mode == v1.ModeReport {
		before, after, skipped = nil, nil, slices.Concat(before, after, skipped)
	}
	if len(before) > 0 {
		add(v1.ObjectGroup{Name: group.Name + crdsSuffix, Mode: group.Mode}, crds)
		crds = nil
	}
	add(hooks(revision.HooksBefore), before)
	add(group.ObjectGroup, slices.Concat(crds, stages.Objects))
	add(hooks(revision.HooksAfter), after)
	chain(sections, group.DependsOn)
	hasHooks := slices.ContainsFunc(sections, func(s v1.ObjectGroup) bool { return s.HooksOf != "" })
	if hasHooks && group.Mode == v1.ModeOnce {
		c.out.problems.Add(
			group.release.settings.At(),
			"mode",
			"in %s: the chart's hooks would run for changes that mode once does not carry out; use mode sync",
			group.Name,
		)
	}
	for _, o := range skipped {
		c.Advice.Warn(o.Locate(o.Root.At), "chart", "in %s: the hook %s"+hookIsSkipped, group.Name, o.Hook())
	}
	return append(sections, c.standby(group, stages.Standby))
}

// chain has the first of a group's sections wait for other groups, and each of the rest for the one before it.
func chain(sections []v1.ObjectGroup, dependsOn []string) {
	for i := range sections {
		sections[i].DependsOn, dependsOn = dependsOn, []string{sections[i].Name}
	}
}

// patchAll returns a chart's objects as the cluster's patches leave them.
func (b *builder) patchAll(objects []chart.Object) []chart.Object {
	patched := make([]chart.Object, 0, len(objects))
	for _, o := range objects {
		doc, root := b.patch(o.Document, o.Root)
		if root == nil {
			continue
		}
		if root != o.Root {
			o.JSON, o.Valid = nil, nil
		}
		o.Document = doc
		o.Root = root
		patched = append(patched, o)
	}
	return patched
}

func (b *builder) chartSection(s v1.ObjectGroup, objects []chart.Object) v1.ObjectGroup {
	s.Objects = make([]v1.Object, 0, len(objects))
	defer func(first map[v1.ObjectID]int) { b.first = first }(b.first)
	for _, o := range objects {
		if s.HooksOf != "" { // A hook may share its name with another, and run both before and after.
			b.first = map[v1.ObjectID]int{}
		}
		if s.HooksOf == "" && flux.Expands(o.Root) {
			b.holdInstance(&fluxInstance{o.Document, o.Root, s.Name, len(s.Objects)})
		} else if object, ok := b.object(o.Document, o.Root, o.JSON, true); ok {
			s.Objects = append(s.Objects, object)
			b.manifests[len(b.manifests)-1].Valid = o.Valid
		}
	}
	return s
}
