package hidden

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Replacer returns what is to stand in place of one of Secrets. Its methods return copies.
type Replacer func(token string, value *v1.Node) *v1.Node

// Placeholders replaces each secret with a fixed value of its type, so that nothing rendered from it can give it away.
func Placeholders() Replacer {
	return func(_ string, value *v1.Node) *v1.Node { return placeholder(value) }
}

// Masks replaces each secret with its Mask.
func Masks(key revision.Key) Replacer {
	return func(token string, value *v1.Node) *v1.Node { return Mask(key, token, value) }
}

// Template replaces the secrets of a template's groups and sections.
func (r Replacer) Template(spec v1.TemplateSpec) v1.TemplateSpec {
	spec.Groups = r.Groups(spec.Groups)
	spec.Infrastructure.Sections = slices.Clone(spec.Infrastructure.Sections)
	for i, section := range spec.Infrastructure.Sections {
		spec.Infrastructure.Sections[i].Secrets = r.secrets(section.Secrets)
	}
	return spec
}

// Cluster replaces the secrets of a cluster's own groups and patches.
func (r Replacer) Cluster(spec v1.ClusterSpec) v1.ClusterSpec {
	spec.Groups, spec.Patches = r.Groups(spec.Groups), r.Patches(spec.Patches)
	return spec
}

// Groups replaces the secrets of some groups.
func (r Replacer) Groups(groups []v1.Group) []v1.Group {
	groups = slices.Clone(groups)
	for i, group := range groups {
		groups[i].Secrets = r.secrets(group.Secrets)
	}
	return groups
}

// Patches replaces the secrets of a cluster's or a profile's patches.
func (r Replacer) Patches(patches []v1.Patch) []v1.Patch {
	patches = slices.Clone(patches)
	for i, patch := range patches {
		patches[i].Secrets = r.secrets(patch.Secrets)
	}
	return patches
}

func (r Replacer) secrets(secrets Secrets) Secrets {
	if secrets == nil {
		return nil
	}
	replaced := make(Secrets, len(secrets))
	for token, value := range secrets {
		replaced[token] = r(token, value)
	}
	return replaced
}

// Owners returns the parts of a document's spec, which may be nil, that can have secrets.
func Owners(spec *v1.Node) []*v1.Node {
	return slices.Concat(spec.Get("groups").Children(), spec.Get("infrastructure", "sections").Children(), spec.Get("patches").Children())
}

// Mask returns {keep: true, id: DIGEST}, with the type of a value that is no text. The keyed digest shows when the value
// changes, and finds it again when it is sent back. Without a key there is none.
func Mask(key revision.Key, token string, value *v1.Node) *v1.Node {
	const length = 16
	if IsMask(value) {
		return value
	}
	mask := &v1.Node{Kind: v1.MapNode, Items: []*v1.Node{{Key: "keep", Kind: v1.BoolNode, Text: "true"}}}
	add := func(name, text string) {
		mask.Items = append(mask.Items, &v1.Node{Key: name, Kind: v1.StringNode, Text: text})
	}
	if len(key) > 0 {
		add("id", key.Digest(value.AppendJSON([]byte("mask " + token)))[:length])
	}
	if name := typeOf(value); name != "" {
		add("type", name)
	}
	return mask
}

// IsMask reports whether one of Secrets stands for a stored one.
func IsMask(value *v1.Node) bool { return value.Get("keep") != nil }

func typeOf(value *v1.Node) string {
	switch {
	case value.Is(v1.NumberNode):
		return "number"
	case value.Is(v1.BoolNode):
		return "boolean"
	}
	return value.TextOf("type")
}

func placeholder(value *v1.Node) *v1.Node {
	switch typeOf(value) {
	case "number":
		return &v1.Node{Kind: v1.NumberNode, Text: "1"}
	case "boolean":
		return &v1.Node{Kind: v1.BoolNode, Text: "false"}
	}
	return &v1.Node{Kind: v1.StringNode, Text: "placeholder0"} // It is valid both as base64 and as a name.
}
