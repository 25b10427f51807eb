package render

import (
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// Inherit gives a rendered unit the generated values of some objects that move to it, in place of those that it has just made.
// It takes the objects as their old owner has them and as the unit has rendered them, and reports whether to render again.
func (c *Cluster) Inherit(from *Spec, before, after []v1.ObjectGroup) bool {
	if c.fleet.env.Generate == nil {
		return false
	}
	changes := textChanges(before, after)
	inherited := false
	for _, key := range slices.Sorted(maps.Keys(c.Spec.Generated)) {
		fresh := c.Spec.Generated[key]
		if strings.HasPrefix(key, "dc_") || c.Prior.Installed() && c.Prior.uses(key) {
			continue
		}
		source := sourceOf(from, key, fresh, before, changes)
		if source == "" || reflect.DeepEqual(from.Generated[source], fresh) {
			continue
		}
		c.inherit(from, source, key)
		inherited = true
	}
	if inherited { // A certificate is issued again if its names or its CA are not what they were.
		c.generateMissing(nil)
	}
	return inherited
}

// uses reports whether the spec's revision is made from a generated value.
func (s *Spec) uses(key string) bool {
	_, stored := s.Generated[key]
	return stored && (s.Usage == nil || slices.Contains(s.Usage.Keys, key))
}

func (c *Cluster) inherit(from *Spec, source, key string) {
	value := from.Generated[source]
	value.Parts = maps.Clone(value.Parts)
	c.Spec.Generated[key] = value
	if value.Kind == chartKind && from.Usage != nil {
		if c.inheritedDraws == nil {
			c.inheritedDraws = map[string][]chart.Draw{}
		}
		c.inheritedDraws[key] = from.Usage.Draws[source]
	}
	for _, declared := range c.Version.Document.Spec.Generated {
		if declared.Key != key || declared.CA == "" || c.Prior.Installed() && c.Prior.uses(declared.CA) {
			continue
		}
		for _, issuer := range from.Generated {
			if issuer.Kind == "ca" && issuer.Parts[PartCertificate] == value.Parts[PartCA] {
				c.Spec.Generated[declared.CA] = issuer
			}
		}
	}
}

// sourceOf returns the key of the old owner's value that a fresh one stands for, or "".
func sourceOf(from *Spec, key string, fresh Generated, before []v1.ObjectGroup, changes []textChange) string {
	if fresh.Kind == chartKind {
		moves := slices.ContainsFunc(before, func(g v1.ObjectGroup) bool { return entropyKey(g.Group()) == key })
		if moves && from.Generated[key].Kind == chartKind {
			return key
		}
		return ""
	}
	shown := false
	for _, change := range changes {
		for part, text := range fresh.Parts {
			if text == "" || !strings.Contains(change.after, text) {
				continue
			}
			shown = true
			for _, source := range append([]string{key}, slices.Sorted(maps.Keys(from.Generated))...) {
				old := from.Generated[source]
				if old.Kind == fresh.Kind && !strings.HasPrefix(source, "dc_") && old.Parts[part] != "" && change.replaces(old.Parts[part], text) {
					return source
				}
			}
		}
	}
	// A field that shows no value may hold a hash of one. Only its key can tell then.
	// So it is with a chart that takes the value from a Secret which it looks up.
	mayHide := slices.ContainsFunc(changes, func(c textChange) bool { return c.secret }) ||
		slices.ContainsFunc(before, func(g v1.ObjectGroup) bool { return from.Observed[g.Group()].Lookups != nil })
	if !shown && from.Generated[key].Kind == fresh.Kind && mayHide {
		return key
	}
	return ""
}

// textChange is a field of a moving object whose text differs.
type textChange struct {
	before, after string
	secret        bool
}

// replaces reports whether the field had one text where it now has another. It goes by what comes just before that.
func (c textChange) replaces(old, fresh string) bool {
	const lead = 16
	context, _, _ := strings.Cut(c.after, fresh)
	context = context[max(0, len(context)-lead):]
	return strings.Contains(c.before, context+old)
}

func textChanges(before, after []v1.ObjectGroup) []textChange {
	old := (&revision.Revision{Groups: before}).Owned()
	var changes []textChange
	for _, object := range revision.Objects(after) {
		earlier := textsOf(old[revision.Canonical(object.ObjectID)])
		texts := textsOf(object)
		for _, place := range slices.Sorted(maps.Keys(texts)) {
			if was, existed := earlier[place]; existed && was != texts[place] {
				changes = append(changes, textChange{before: was, after: texts[place], secret: len(object.Secrets) > 0})
			}
		}
	}
	return changes
}

// textsOf returns the texts of an object by their pointers. A Secret's data is decoded, and stands where its stringData would.
func textsOf(object v1.Object) map[string]string {
	var root v1.Node
	if root.UnmarshalJSON(object.JSON) != nil {
		return nil
	}
	texts := map[string]string{}
	for pointer, node := range root.Walk() {
		if !node.Is(v1.StringNode) {
			continue
		}
		key, isData := strings.CutPrefix(pointer, "/data/")
		decoded, err := base64.StdEncoding.DecodeString(node.Text)
		switch {
		case isData && object.Is("", "Secret"):
			texts["/stringData/"+key] = string(decoded)
		case err == nil && node.Key == "caBundle":
			texts[pointer] = string(decoded)
		default:
			texts[pointer] = node.Text
		}
	}
	return texts
}
