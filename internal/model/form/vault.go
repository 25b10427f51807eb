package form

import (
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/model/vaultref"
)

// A password that is written as {fromVault: REFERENCE} stays that in every document and answer. Only the spec of a unit
// that uses it has its value, beside the answers. So a change in Vault is no edit of a document.

const fromVault = "fromVault"

// NamesVault reports whether a value has the key fromVault, however wrongly.
func NamesVault(written *v1.Node) bool { return written.Get(fromVault) != nil }

// VaultReference returns the reference of {fromVault: REFERENCE}, and "" for any other value, or one that CheckVault refuses.
func VaultReference(written *v1.Node) string {
	if !NamesVault(written) || CheckVault(written) != "" {
		return ""
	}
	return written.TextOf(fromVault)
}

// CheckVault says what is wrong with a value for which NamesVault holds, or returns "".
func CheckVault(written *v1.Node) (complaint string) {
	if len(written.Items) != 1 {
		return "fromVault goes with no other key; the server reads the value itself"
	}
	if _, err := vaultref.Parse(written.TextOf(fromVault)); err != nil {
		return "fromVault: " + err.Error()
	}
	return ""
}

// VaultReferences returns those of a value, or of the items of a list.
func VaultReferences(value *v1.Node) (references []string) {
	for _, item := range itemsOf(value) {
		if reference := VaultReference(item); reference != "" {
			references = append(references, reference)
		}
	}
	return references
}

// readVault is readItem for a value for which NamesVault holds.
func (p *Param) readVault(written *v1.Node) (value *v1.Node, complaint string) {
	switch {
	case !p.IsSecret():
		return nil, "fromVault is only for fields with format: password"
	case p.Unique:
		return nil, "a unique password cannot come from Vault, where it may change to another cluster's"
	case CheckVault(written) != "":
		return nil, CheckVault(written)
	}
	return new(v1.Node).With(fromVault, tree.Text(written.TextOf(fromVault))), ""
}

// CheckPassword says why a text that has come from Vault does not fit the field, or returns "".
func (p *Param) CheckPassword(text string) (complaint string) {
	_, complaint = p.readItem(tree.Text(text))
	return complaint
}

// MaskPassword returns what stands for a password, or for a list of them: {keep: true}, but for what comes from Vault.
// Sending that back keeps the stored value.
func MaskPassword(value *v1.Node) *v1.Node {
	keep := &v1.Node{Kind: v1.MapNode, Items: []*v1.Node{{Key: "keep", Kind: v1.BoolNode, Text: "true"}}}
	if VaultReferences(value) == nil {
		return keep
	}
	return mapItems(value, func(item *v1.Node) *v1.Node {
		if VaultReference(item) == "" {
			return keep
		}
		return item
	})
}

// mapItems returns a copy of a list with each item changed, or a lone value changed.
func mapItems(value *v1.Node, change func(*v1.Node) *v1.Node) *v1.Node {
	if !value.Is(v1.ListNode) {
		return change(value)
	}
	list := *value
	list.Items = slices.Clone(value.Items)
	for i, item := range list.Items {
		list.Items[i] = change(item)
	}
	return &list
}

// itemText returns the text of a stored item. That of a reference is its JSON.
func itemText(item *v1.Node) string {
	if NamesVault(item) {
		return string(item.AppendJSON(nil))
	}
	return item.Text
}

// VaultValues holds passwords by their references.
type VaultValues map[string]string

// Resolve returns a password, or a list of them, with the value in place of each reference.
func (v VaultValues) Resolve(value *v1.Node) *v1.Node {
	if len(v) == 0 || VaultReferences(value) == nil {
		return value
	}
	return mapItems(value, func(item *v1.Node) *v1.Node {
		text, known := v[VaultReference(item)]
		if !known {
			return item
		}
		return tree.Text(text)
	})
}

// ResolveAll is Resolve for the passwords among some answers. It does not change those.
func (v VaultValues) ResolveAll(answers Answers) Answers {
	if len(v) == 0 {
		return answers
	}
	resolved := maps.Clone(answers)
	for key, answer := range answers {
		if answer.Secret {
			answer.Value = v.Resolve(answer.Value)
			resolved[key] = answer
		}
	}
	return resolved
}
