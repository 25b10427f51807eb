package form

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Limits on the value of a field of type object.
const (
	MaxObjectBytes = 256 << 10
	MaxObjectDepth = 32
)

// IsObject reports whether the answer is that of a field of type object. No other is stored as a map, but a password from Vault.
func (a Answer) IsObject() bool { return a.Value.Is(v1.MapNode) && !a.Secret }

// IsReference reports whether a value is nothing but a reference to a password. A map that has other keys too is
// data, and so is whatever stands inside a map: Helm values have their own keep and secretKeyRef.
func IsReference(written *v1.Node) bool {
	if !isReference(written) {
		return false
	}
	if written.Get("keep") != nil && !isKeep(written) {
		return false
	}
	return IsMarked(written) || len(written.Without("fromEnv", "fromFile", "secretKeyRef", fromVault, "keep", "value").Items) == 0
}

// IsKeep reports whether a whole value stands for the stored password.
func IsKeep(written *v1.Node) bool {
	return isKeep(written) && IsReference(written) && !NamesVault(written)
}

// References returns those in one of a document's values: the value itself, or items of a list.
func References(value *v1.Node) []*v1.Node {
	return slices.DeleteFunc(slices.Clone(itemsOf(value)), func(item *v1.Node) bool { return !IsReference(item) })
}

// readObject returns a map in its one stored form: with sorted keys, and each number and boolean spelled one way.
func readObject(written *v1.Node) (value *v1.Node, complaint string) {
	switch {
	case !written.Is(v1.MapNode):
		return nil, fmt.Sprintf("must be a map, as in {replicas: 2}, not %s", written.Kind)
	case IsReference(written) && NamesVault(written):
		return nil, "fromVault is only for fields with format: password; write the map itself"
	case IsReference(written):
		return nil, "fromEnv, fromFile, secretKeyRef, keep and secret are only for fields with format: password; write the map itself"
	case len(written.AppendJSON(nil)) > MaxObjectBytes:
		return nil, fmt.Sprintf("it exceeds the limit of %d KiB, as JSON", MaxObjectBytes>>10)
	}
	return canonical(written, nil, 1)
}

func canonical(written *v1.Node, path *tree.Path, depth int) (value *v1.Node, complaint string) {
	value = &v1.Node{Kind: written.Kind, Text: written.Text}
	switch written.Kind {
	case v1.NullNode, v1.StringNode:
	case v1.BoolNode:
		value.Text = strings.ToLower(written.Text)
	case v1.NumberNode:
		number, ok := tree.ParseNumber(written.Text)
		if !ok {
			return nil, fmt.Sprintf("the number at %s does not fit in 64 bits; put it in quotes", problem.Quote(path.String()))
		}
		value.Text = tree.FormatNumber(number)
	case v1.ListNode, v1.MapNode:
		if depth > MaxObjectDepth {
			return nil, fmt.Sprintf("it exceeds the limit of %d levels", MaxObjectDepth)
		}
		for i, item := range written.Items {
			inner, complaint := canonical(item, &tree.Path{Parent: path, Key: item.Key, Index: i}, depth+1)
			if complaint != "" {
				return nil, complaint
			}
			inner.Key = item.Key
			value.Items = append(value.Items, inner)
		}
		if written.Kind == v1.MapNode {
			slices.SortFunc(value.Items, func(a, b *v1.Node) int { return strings.Compare(a.Key, b.Key) })
		}
	}
	return value, ""
}

// checkObject refuses the properties that mean nothing for a map.
func checkObject(m *mistakes) {
	if !m.IsObject() {
		return
	}
	m.refuse(m.Enum != nil || m.Options() != nil || m.Catalog != "", "type", "an object has no enum, select or catalog")
	m.refuse(m.MinItems != nil || m.MaxItems != nil, "minItems", "an object cannot be a list; put the list under a key of it")
	m.refuse(m.Unique, "unique", "an object cannot be unique")
}

// objectText returns a map as YAML for a form, with the passwords of its URLs masked.
func objectText(value *v1.Node) string {
	text, _ := tree.YAML(MaskURLs(value)) // Any node can be written.
	return string(text)
}

// ChangesObject reports whether some answers set, change or take away an object. It passes over a field that does
// not apply or has an error. What a default, a profile or a migration gives is not the user's, and does not count.
func (s *Schema) ChangesObject(prior, answers Answers, known v1.Problems) bool {
	// A text of an earlier version may spell the same.
	return s.changes(prior, answers, known, func(p *Param, answer Answer) bool { return p.IsObject() && answer.IsObject() })
}

// changes compares those of the user's answers that count.
func (s *Schema) changes(prior, answers Answers, known v1.Problems, counts func(*Param, Answer) bool) bool {
	own := func(p *Param, answer Answer) []string {
		if answer.Origin != v1.OriginUser || !counts(p, answer) {
			return nil
		}
		return answer.Texts()
	}
	for _, p := range s.written {
		if slices.Equal(own(p, prior[p.Key]), own(p, answers[p.Key])) {
			continue
		}
		isWrong := slices.ContainsFunc(known, func(k v1.Problem) bool { return k.Field == p.Key && !k.Warning })
		if own(p, answers[p.Key]) != nil || !isWrong && p.Applies(answers) {
			return true
		}
	}
	return false
}
