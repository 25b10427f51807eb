package form

import (
	"slices"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// The password in a URL is a secret, whatever the format of its field.

// MaskURLs returns a value with the passwords of its URLs masked.
func MaskURLs(value *tree.Node) *tree.Node {
	if !holds(value, redact.HasPassword) {
		return value
	}
	return value.Copy(func(node *tree.Node) { node.Text = redact.URLs(node.Text) })
}

func holds(value *tree.Node, matches func(text string) bool) bool {
	return value != nil && (matches(value.Text) || slices.ContainsFunc(value.Items, func(item *tree.Node) bool { return holds(item, matches) }))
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
func (p *Param) unmaskURLs(written *tree.Node, in Input) (*tree.Node, problem.List) {
	if !holds(written, redact.IsMasked) {
		return written, nil
	}
	stored := in.Prior[p.Key]
	if stored.Secret && !p.IsSecret() { // It would be shown from now on.
		stored = Answer{}
	}
	unused, offered := stored.Texts(), slices.Concat(p.choices, Answer{Value: p.fallback}.Texts())
	var problems problem.List
	unmasked := written.Copy(func(node *tree.Node) {
		if !redact.IsMasked(node.Text) {
			return
		}
		behind := func(text string) bool { return redact.URLs(text) == node.Text }
		if i := slices.IndexFunc(unused, behind); i >= 0 {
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
