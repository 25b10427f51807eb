package render

import (
	"cmp"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/render/addon"
)

// A parameter of type object can say whatever its chart can be told, so the server asks more of whoever sets one.
// These functions tell whether a change does. A migration that renames or drops one is no such change.
// A marked value for a field that is no password counts as an object, since it hides a change from approvers.

// SetsObject reports whether the unit's own document sets, changes or takes away an object.
// What an add-on's document gives the unit is for AddonSetsObject to judge.
func (c *Cluster) SetsObject() bool {
	if c.Spec.Addon == nil {
		return c.changesObject
	}
	var before *v1.Node
	if c.Prior != nil && c.Prior.Addon != nil {
		before = c.Prior.Addon.Settings.Values
	}
	template := c.Spec.Template.Name
	if doc := c.fleet.Addons[c.Spec.AddonName()]; doc != nil {
		template = doc.Spec.Template.Name
	}
	index := c.fleet.index
	return !document.Same(index.objectsIn(template, before), index.objectsIn(template, c.Spec.Addon.Settings.Values))
}

// StoredSetsObject is SetsObject for the way from one stored spec to another, as an undo takes it.
func StoredSetsObject(stored Stored, from, to *Spec) bool {
	index := newTemplateIndex(&stored, stored.Catalogs, Environment{})
	if to.Addon != nil {
		template := cmp.Or(to.Template.Name, from.Template.Name)
		return !document.Same(index.objectsIn(template, from.Addon.Settings.Values), index.objectsIn(template, to.Addon.Settings.Values))
	}
	migrated := index.migrationPath(from.Template, to.Template).Migrate(from.Answers)
	return !document.Same(index.objectsIn("", migrated.Revealed()), index.objectsIn("", to.Answers.Revealed()))
}

// AddonSetsObject reports whether the edit of an add-on's document changes an object, or which clusters get it. Either may be nil.
func AddonSetsObject(stored Stored, before, after *v1.AddonDocument) bool {
	if after == nil {
		return false
	}
	index := newTemplateIndex(&stored, stored.Catalogs, Environment{})
	newest := 0
	for _, doc := range []*v1.AddonDocument{cmp.Or(before, after), after} {
		for _, ref := range addon.Versions(doc) {
			newest = max(newest, ref.Version)
		}
	}
	if !document.Same(index.objectLayers(before, newest), index.objectLayers(after, newest)) {
		return true
	}

	// A migration to the newest version may drop an object that an older one still takes.
	for _, ref := range addon.Versions(after) {
		earlier := index.objectLayers(before, ref.Version)
		for _, layer := range index.objectLayers(after, ref.Version) {
			if !slices.ContainsFunc(earlier, func(other v1.AddonOverride) bool { return document.Same(other, layer) }) {
				return true
			}
		}
	}
	return false
}

// objectLayers returns the values and the overrides of a document that have objects: only those, with the keys of one version.
func (t *templateIndex) objectLayers(doc *v1.AddonDocument, version int) (layers []v1.AddonOverride) {
	if doc == nil {
		return nil
	}
	template := doc.Spec.Template
	migrate := t.migrator(template.Name)
	for _, layer := range slices.Concat([]v1.AddonOverride{{Values: doc.Spec.Values}}, doc.Spec.Overrides) {
		objects := migrate(t.objectsIn(template.Name, layer.Values), cmp.Or(layer.Version, template.Version), version)
		if len(objects.Children()) > 0 {
			layers = append(layers, v1.AddonOverride{Selector: layer.Selector, Values: objects})
		}
	}
	return layers
}

// objectsIn returns those of some values that are objects, or nil. Such values serve all versions of a template, also
// later ones, so every map counts unless it is a reference to a password or can only be the choice of a select.
// So does an empty value for an object, which hides that of an earlier layer.
func (t *templateIndex) objectsIn(template string, values *v1.Node) (objects *v1.Node) {
	for _, value := range values.Children() {
		if form.HoldsMark(value) && !t.isAlwaysPassword(template, value.Key) {
			objects = objects.With(value.Key, value)
			continue
		}
		isMap := value.Is(v1.MapNode) && !form.IsReference(value)
		if !isMap && !form.IsEmpty(value) {
			continue
		}
		isObject, isSelect := t.typesOf(template, value.Key)
		if isObject || isMap && !isSelect {
			objects = objects.With(value.Key, value)
		}
	}
	return objects
}

// isAlwaysPassword reports whether some version of a template takes a key, and each that does takes it as a password.
func (t *templateIndex) isAlwaysPassword(template, key string) (isPassword bool) {
	for _, number := range t.numbers(template) {
		ref := v1.TemplateRef{Name: template, Version: number}
		renamed, _ := t.migrations(ref).Key(key)
		for _, field := range t.documents[ref].Spec.Parameters {
			if field.Key != key && field.Key != renamed {
				continue
			}
			if !field.IsSecret() {
				return false
			}
			isPassword = true
		}
	}
	return isPassword
}

// typesOf tells what some version of a template takes under a key, or under what a migration renames it to.
func (t *templateIndex) typesOf(template, key string) (isObject, isSelect bool) {
	for _, number := range t.numbers(template) {
		ref := v1.TemplateRef{Name: template, Version: number}
		renamed, _ := t.migrations(ref).Key(key)
		for _, field := range t.documents[ref].Spec.Parameters {
			isObject = isObject || field.IsObject() && (field.Key == key || field.Key == renamed)
			isSelect = isSelect || field.Options() != nil && field.Key == key
		}
	}
	return isObject, isSelect
}

// maxDeclaredPaths bounds the declarations for one object. A larger change is declared as a whole.
const maxDeclaredPaths = 20

// declareObject returns a declaration for each place at which two objects differ, such as extra.image.tag. It returns nil if
// either answer is no object.
func declareObject(key string, before, after form.Answer, note string) (declared []v1.Declaration) {
	if !before.IsObject() || !after.IsObject() {
		return nil
	}
	var visit func(name string, was, is *v1.Node)
	visit = func(name string, was, is *v1.Node) {
		if was.Is(v1.MapNode) && is.Is(v1.MapNode) {
			old, now := byKey(was), byKey(is)
			for _, key := range keysOf(old, now) {
				visit(name+"."+v1.RedactURLs(key), old[key], now[key])
			}
			return
		}
		before.Value, after.Value = was, is
		if valueText(before) != valueText(after) {
			declared = append(declared, declareValue(name, before, after, note))
		}
	}
	visit(key, before.Value, after.Value)
	if len(declared) > maxDeclaredPaths {
		return nil
	}
	return declared
}

func byKey(object *v1.Node) map[string]*v1.Node {
	items := make(map[string]*v1.Node, len(object.Items))
	for _, item := range object.Items {
		items[item.Key] = item
	}
	return items
}
