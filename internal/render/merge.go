package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/form"
	"github.com/slipway-fleet/slipway/internal/profile"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// merge finds what is new in a cluster's next spec: what neither the released spec has, nor one that waits.
type merge struct {
	fleet                   *Fleet
	released, waiting, next *Spec
	// shares tells that the next spec has some of the waiting change.
	shares bool
	// conflict is set if both change one setting, so that the next value may hold the waiting one.
	conflict error
}

// onto returns the released or the waiting spec with what is new: its document, and a spec that pins the rest.
func (m *merge) onto(base *Spec) (*document.Cluster, *Spec) {
	merged := *base
	take(m, &merged, "title", true, func(s *Spec) *string { return &s.Title })
	take(m, &merged, "approval", true, func(s *Spec) *string { return &s.Approval })
	take(m, &merged, "kubernetesVersion", false, func(s *Spec) *string { return &s.Kubernetes })
	take(m, &merged, "the template or its version", false, func(s *Spec) *document.TemplateRef { return &s.Template })
	merged.Groups = takeItems(m, base, "groups", func(s *Spec) []document.Group { return s.Groups })
	merged.Patches = takeItems(m, base, "patches", func(s *Spec) []document.Patch { return s.Patches })
	merged.Labels = m.labels(base)
	merged.Pins = m.pins(base)
	merged.Profile = m.profile(base)

	doc := merged.Document()
	doc.Spec.Values = m.values(base, merged.Template)
	merged.Template = base.Template // Its answers are that version's.
	return doc, &merged
}

// isNew reports whether a setting has a value of its own in the next spec. Only a simple one may replace a waiting value.
func (m *merge) isNew(setting string, simple bool, released, waiting, next any) bool {
	waits := !document.Same(released, waiting)
	switch {
	case document.Same(next, released):
		return false
	case document.Same(next, waiting):
		m.shares = true
		return false
	case waits && !simple:
		m.conflict = cmp.Or(m.conflict, fmt.Errorf("both change %s", setting))
	}
	return true
}

func take[T any](m *merge, merged *Spec, setting string, simple bool, field func(*Spec) *T) {
	if m.isNew(setting, simple, field(m.released), field(m.waiting), field(m.next)) {
		*field(merged) = *field(m.next)
	}
}

// takeItems merges lists whose items are compared whole.
func takeItems[T any](m *merge, base *Spec, setting string, field func(*Spec) []T) []T {
	has := func(s *Spec, item T) bool {
		return slices.ContainsFunc(field(s), func(other T) bool { return document.Same(item, other) })
	}
	var added []T
	for _, item := range field(m.next) {
		if m.isNew(setting, true, has(m.released, item), has(m.waiting, item), true) {
			added = append(added, item)
		}
	}
	for _, item := range field(m.waiting) {
		if added != nil && !has(m.released, item) && !has(m.next, item) { // An added item may be an edit of it.
			m.conflict = cmp.Or(m.conflict, fmt.Errorf("both change %s; keep the waiting ones as they are, and add yours after them", setting))
		}
	}
	merged := slices.Clone(field(base))
	for _, item := range field(m.released) {
		if m.isNew(setting, true, true, has(m.waiting, item), has(m.next, item)) {
			merged = slices.DeleteFunc(merged, func(other T) bool { return document.Same(item, other) })
		}
	}
	return append(merged, added...)
}

func keysOf[M ~map[string]V, V any](all ...M) []string {
	var keys []string
	for _, one := range all {
		keys = slices.AppendSeq(keys, maps.Keys(one))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (m *merge) labels(base *Spec) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, base.Labels)
	for _, key := range keysOf(m.released.Labels, m.next.Labels) {
		label := func(s *Spec) *string {
			if value, set := s.Labels[key]; set {
				return &value
			}
			return nil
		}
		if !m.isNew("label "+key, true, label(m.released), label(m.waiting), label(m.next)) {
			continue
		}
		delete(merged, key)
		if value := label(m.next); value != nil {
			merged[key] = *value
		}
	}
	return merged
}

// pins merges the records field by field.
func (m *merge) pins(base *Spec) Pins {
	merged := Pins{}
	for _, catalog := range keysOf(base.Pins, m.next.Pins) {
		merged[catalog] = map[string]form.Answers{}
		maps.Copy(merged[catalog], m.next.Pins[catalog])
		for name, record := range base.Pins[catalog] {
			released, next := m.released.Pins[catalog][name], m.next.Pins[catalog][name]
			waiting, chosen := m.waiting.Pins[catalog][name]
			if !chosen {
				waiting = released
			}
			merged[catalog][name] = record
			if released != nil && next != nil {
				merged[catalog][name] = m.record(record, released, waiting, next)
			}
		}
	}
	return merged
}

func (m *merge) record(base, released, waiting, next form.Answers) form.Answers {
	merged := maps.Clone(base)
	for _, key := range keysOf(released, next) {
		answer, set := next[key]
		if !m.isNew("the field "+key+" of a record", isSimple(answer.Value), released[key].Value, waiting[key].Value, answer.Value) {
			continue
		}
		delete(merged, key)
		if set {
			merged[key] = answer
		}
	}
	return merged
}

func (m *merge) profile(base *Spec) profile.Pin {
	settings := func(s *Spec) profile.Pin {
		pin := s.Profile
		pin.Overlay = ""
		return pin
	}
	merged, overlay := settings(base), base.Profile.Overlay
	if m.isNew("the profile's settings", false, settings(m.released), settings(m.waiting), settings(m.next)) {
		merged = settings(m.next)
	}
	if m.isNew("the profile's values or patches", false, m.released.Profile.Overlay, m.waiting.Profile.Overlay, m.next.Profile.Overlay) {
		overlay = m.next.Profile.Overlay
	}
	merged.Overlay = overlay
	return merged
}

// values compares in the keys of the next spec's version, and returns the result in those of another.
func (m *merge) values(base *Spec, version document.TemplateRef) *tree.Node {
	written := func(s *Spec, version document.TemplateRef) *tree.Node {
		return m.fleet.way(s.Template, version).Migrate(s.Answers).Revealed()
	}
	released, waiting, next := written(m.released, m.next.Template), written(m.waiting, m.next.Template), m.next.Answers.Revealed()
	m.mapBack(waiting, m.waiting.Template, m.next.Template)
	way := m.fleet.way(m.next.Template, version)
	migrated, merged := way.Migrate(m.next.Answers).Revealed(), written(base, version)
	var keys []string
	for _, value := range slices.Concat(released.Items, next.Items) {
		keys = append(keys, value.Key)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		value := next.Get(key)
		if !m.isNew("the value of "+key, isSimple(value), released.Get(key), waiting.Get(key), value) {
			continue
		}
		renamed, _ := way.Key(key)
		merged.Items = slices.DeleteFunc(merged.Items, func(item *tree.Node) bool { return item.Key == renamed })
		if value = migrated.Get(renamed); value != nil {
			merged.Items = append(merged.Items, value)
		}
	}
	m.mapBack(merged, m.next.Template, version)
	return merged
}

// mapBack respells the values that an older version would refuse. On the way down, Migrate changes only keys.
func (m *merge) mapBack(values *tree.Node, from, to document.TemplateRef) {
	if v := m.fleet.version(to); v != nil && goesDown(from, to) {
		mapped, _ := v.Schema.Modernise(values, m.fleet.way(from, to)) // Filling in the form reports what does not fit.
		values.Items = mapped.Items
	}
}

// isSimple reports whether a value is too small to hold another.
func isSimple(value *tree.Node) bool {
	return value == nil || value.Scalar() && !strings.Contains(value.Text, "\n")
}
