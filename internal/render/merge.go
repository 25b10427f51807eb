package render

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// merge finds what is new in a cluster's next spec: what neither the released spec has, nor one that waits.
type merge struct {
	fleet                   *Fleet
	released, waiting, next *Spec
	// shared names a setting in which the next spec has the waiting change, if there is one.
	shared string
	// conflict is set if both change one setting, so that the next value may hold the waiting one.
	conflict *conflict
}

// SharedPart names a list, a record or a text of which a next spec has, or may have, what a waiting one changes; or returns "".
func SharedPart(released, waiting, next *Spec) string {
	m := merge{released: released, waiting: waiting, next: next}
	takeItems(&m, released, "groups", func(s *Spec) []v1.Group { return s.Groups })
	takeItems(&m, released, "patches", func(s *Spec) []v1.Patch { return s.Patches })
	for _, key := range keysOf(next.Answers) {
		if next.Answers[key].Origin == v1.OriginUser && next.Answers[key].Value.Is(v1.ListNode) {
			takeItems(&m, released, "the value of "+key, func(s *Spec) []string { return s.Answers[key].Texts() })
		}
	}
	m.conflict = nil // Lists can be told apart, and what follows cannot.
	m.pins(released)
	m.profile(released)
	for _, key := range keysOf(next.Answers) {
		answer := next.Answers[key]
		if answer.Origin == v1.OriginUser && !answer.Value.Is(v1.ListNode) && !isSimple(answer.Value) {
			m.isNew("the value of "+key, false, released.Answers[key].Value, waiting.Answers[key].Value, answer.Value)
		}
	}
	if m.conflict != nil {
		return cmp.Or(m.shared, m.conflict.setting)
	}
	return m.shared
}

// conflict is a setting that both change.
type conflict struct{ setting, advice string }

func (c *conflict) Error() string { return "both change " + c.setting + c.advice }

// onto returns the released or the waiting spec with what is new: its document, and a spec that pins the rest.
func (m *merge) onto(base *Spec) (*v1.ClusterDocument, *Spec) {
	merged := *base
	m.takePlainFields(&merged)
	take(m, &merged, "kubernetesVersion", false, func(s *Spec) *string { return &s.Kubernetes })
	take(m, &merged, "the template or its version", false, func(s *Spec) *v1.TemplateRef { return &s.Template })
	merged.Groups = takeItems(m, base, "groups", func(s *Spec) []v1.Group { return s.Groups })
	merged.Patches = takeItems(m, base, "patches", func(s *Spec) []v1.Patch { return s.Patches })
	merged.Labels = m.labels(base)
	merged.Pins = m.pins(base)
	merged.Profile = m.profile(base)
	merged.Addon = m.binding(base)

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
		m.shared = cmp.Or(m.shared, setting)
		return false
	case waits && !simple:
		m.conflict = cmp.Or(m.conflict, &conflict{setting: setting})
	}
	return true
}

// takePlainFields merges each field of a cluster's spec that onto has no rule for, as a whole.
func (m *merge) takePlainFields(merged *Spec) {
	for _, field := range specFields {
		switch field.name {
		case "template", "profile", "values", "groups", "patches", "kubernetesVersion":
			continue
		}
		released := field.in(&m.released.ClusterSpec)
		waiting := field.in(&m.waiting.ClusterSpec)
		next := field.in(&m.next.ClusterSpec)
		simple := next.Kind() == reflect.String
		if m.isNew(field.name, simple, released.Interface(), waiting.Interface(), next.Interface()) {
			field.in(&merged.ClusterSpec).Set(next)
		}
	}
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
			m.conflict = cmp.Or(m.conflict, &conflict{setting, "; keep the waiting ones as they are, and add yours after them"})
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
			value, set := s.Labels[key]
			if set {
				return &value
			}
			return nil
		}
		if !m.isNew("label "+key, true, label(m.released), label(m.waiting), label(m.next)) {
			continue
		}
		delete(merged, key)
		value := label(m.next)
		if value != nil {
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

// binding returns nil for a cluster's own template.
func (m *merge) binding(base *Spec) *Binding {
	if base.Addon == nil {
		return nil
	}
	merged := Spec{Addon: new(*base.Addon)}
	take(m, &merged, "whether the cluster gets the add-on", false, func(s *Spec) *bool { return &s.Addon.Off })
	take(m, &merged, "dependsOn", false, func(s *Spec) *[]string { return &s.Addon.DependsOn })
	take(m, &merged, "the add-on's document", true, func(s *Spec) *string { return &s.Addon.Choice })
	if m.isNew("the cluster's settings", false, m.released.Addon.Settings, m.waiting.Addon.Settings, m.next.Addon.Settings) {
		next := m.next.Addon
		merged.Addon.Settings, merged.Addon.Passwords, merged.Addon.Edited = next.Settings, next.Passwords, next.Edited
	}
	return merged.Addon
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
func (m *merge) values(base *Spec, version v1.TemplateRef) *v1.Node {
	written := func(s *Spec, version v1.TemplateRef) *v1.Node { return m.fleet.index.migrated(s, version).Revealed() }
	released := written(m.released, m.next.Template)
	waiting := written(m.waiting, m.next.Template)
	next := m.next.Answers.Revealed()
	way := m.fleet.index.migrationPath(m.next.Template, version)
	migrated := way.Exact().Migrate(m.next.Answers).Revealed()
	merged := written(base, version)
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
		merged.Items = slices.DeleteFunc(merged.Items, func(item *v1.Node) bool { return item.Key == renamed })
		value = migrated.Get(renamed)
		if value != nil {
			merged.Items = append(merged.Items, value)
		}
	}
	return merged
}

// isSimple reports whether a value is too small to hold another.
func isSimple(value *v1.Node) bool {
	return value == nil || form.VaultReference(value) != "" || form.IsMarked(value) && isSimple(value.Get("value")) ||
		value.Scalar() && !strings.Contains(value.Text, "\n")
}
