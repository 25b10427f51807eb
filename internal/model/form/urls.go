package form

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/redact"
)

// The password in a URL is a secret, whatever the format of its field.

// MaskURLs returns a value with the passwords of its URLs masked.
func MaskURLs(value *v1.Node) *v1.Node {
	if !holds(value, redact.HasPassword) {
		return value
	}
	return value.Copy(func(node *v1.Node) { node.Text = v1.RedactURLs(node.Text) })
}

func holds(value *v1.Node, matches func(text string) bool) bool {
	return value != nil && (matches(value.Text) || slices.ContainsFunc(value.Items, func(item *v1.Node) bool { return holds(item, matches) }))
}

// MarkURLs turns each text in a template's data that has a URL with a password into a Secret. It changes maps and lists in place.
func MarkURLs(data any) any {
	switch data := data.(type) {
	case string:
		if redact.HasPassword(data) {
			return Secret(data)
		}
	case []any:
		for i, item := range data {
			data[i] = MarkURLs(item)
		}
	case map[string]any:
		for key, item := range data {
			data[key] = MarkURLs(item)
		}
	}
	return data
}

// unmaskURLs puts the stored value, or the field's own choice or default, in place of each masked one. All but
// the password must be the same, so that nobody can have a password that they cannot read sent to another host.
func (p *Param) unmaskURLs(written *v1.Node, in Input) (*v1.Node, v1.Problems) {
	if !holds(written, v1.IsRedacted) {
		return written, nil
	}
	stored := in.Prior[p.Key]
	if stored.Secret && !p.IsSecret() { // It would be shown from now on.
		stored = Answer{}
	}
	unused := textsIn(stored.Value)
	offered := slices.Concat(p.choices, textsIn(p.fallback))
	if p.IsObject() && stored.IsObject() {
		written = unmaskInPlace(written, stored.Value)
	}
	var problems v1.Problems
	unmasked := written.Copy(func(node *v1.Node) {
		if !v1.IsRedacted(node.Text) {
			return
		}
		behind := func(text string) bool { return v1.RedactURLs(text) == node.Text }
		i := slices.IndexFunc(unused, behind)
		if i >= 0 {
			node.Text = unused[i]
			unused = slices.Delete(unused, i, i+1)
		} else if i := slices.IndexFunc(offered, behind); i >= 0 {
			node.Text = offered[i]
		} else if in.Placeholder == nil {
			problems.Add(node.At, p.Key, "%s: there is no stored password to keep for this URL; give it with its password", p.Key)
		}
	})
	return unmasked, problems
}

// textsIn returns those of the scalars in a value, which may be nil.
func textsIn(value *v1.Node) (texts []string) {
	if value.Scalar() {
		return []string{value.Text}
	}
	for _, item := range value.Children() {
		texts = append(texts, textsIn(item)...)
	}
	return texts
}

// unmaskInPlace gives each masked URL of an object the password of the stored one at the same place, since two may be masked alike.
func unmaskInPlace(written, stored *v1.Node) *v1.Node {
	texts := map[string]string{}
	for pointer, node := range stored.Walk() {
		texts[pointer] = node.Text
	}
	unmasked := written.Copy(func(*v1.Node) {})
	for pointer, node := range unmasked.Walk() {
		if v1.IsRedacted(node.Text) && v1.RedactURLs(texts[pointer]) == node.Text {
			node.Text = texts[pointer]
		}
	}
	return unmasked
}
