package validate

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// duplicates finds the keys that occur more than once in a keyed list.
func (s *listSchema) duplicates(root *v1.Node) v1.Problems {
	var w walker
	w.walkLists(root, s, nil)
	return w.problems
}

// walkLists also enters atomic lists and structs: server-side apply replaces
// those whole, but still refuses a duplicate key inside them.
func (w *walker) walkLists(node *v1.Node, s *listSchema, path *tree.Path) {
	if s == nil || len(node.Items) == 0 || len(w.problems) >= maxProblems {
		return
	}
	before := len(w.problems)
	if node.Kind == v1.ListNode && len(node.Items) > 1 && s.keyed() {
		w.recorder.keyedList(node, s)
		w.checkKeys(node, s, path)
	}
	step := tree.Path{Parent: path}
	for i, item := range node.Items {
		switch {
		case len(item.Items) == 0:
		case node.Kind == v1.ListNode:
			step.Index = i
			w.walkLists(item, s.Items, &step)
		default:
			step.Key = item.Key
			w.walkLists(item, cmp.Or(s.Fields[item.Key], s.Values), &step)
		}
	}
	if node.Secret && len(w.problems) > before { // The paths below may hold secret keys.
		w.problems = w.problems[:before]
		w.problems.Add(node.At, path.String(), "%s holds a duplicate key, which is not shown, because it came from a secret",
			cmp.Or(path.String(), "the object"))
	}
}

// checkKeys sorts the entries' indexes by key, which allocates nothing for a list of usual length.
func (w *walker) checkKeys(list *v1.Node, s *listSchema, path *tree.Path) {
	const usualLength = 64
	order := make([]int, 0, usualLength)
	for i, entry := range list.Items {
		if s.hasKey(entry) {
			order = append(order, i)
		}
	}
	compare := func(a, b int) int { return s.compareKeys(list.Items[a], list.Items[b]) }
	slices.SortStableFunc(order, compare)
	for len(order) > 0 {
		same := 1
		for same < len(order) && compare(order[0], order[same]) == 0 {
			same++
		}
		if same > 1 {
			w.reportKey(list, s, path, order[:same])
		}
		order = order[same:]
	}
}

// reportKey reports each entry that repeats a key, and then the first entry.
// That has a problem of its own, because only the caller can map a position to
// the template or chart that printed it, and it cannot do so within a message.
func (w *walker) reportKey(list *v1.Node, s *listSchema, path *tree.Path, indexes []int) {
	if len(w.problems) >= maxProblems {
		return
	}
	// The keys are equal, so showing any would reveal one that is secret.
	secret := slices.ContainsFunc(indexes, func(i int) bool { return s.hasSecretKey(list.Items[i]) })
	first := list.Items[indexes[0]]
	firstPath := &tree.Path{Parent: path, Index: indexes[0]}
	for _, i := range indexes[1:min(len(indexes), maxProblems-len(w.problems)+1)] {
		w.add(list.Items[i], &tree.Path{Parent: path, Index: i}, "duplicate %s, first in entry [%d]; remove or change one of them",
			s.describeKey(list.Items[i], secret), indexes[0])
	}
	if first.At != list.Items[indexes[1]].At {
		w.add(first, firstPath,
			"first use of the %s, which entry [%d] repeats", s.describeKey(first, secret), indexes[1])
	}
}

// of returns the key field's value in an entry, or else its default, which may be nil.
func (k listKey) of(entry *v1.Node) *v1.Node {
	value := entry.Get(k.Name)
	if value == nil || k.nullIsAbsent && value.Absent() {
		return k.Default
	}
	return value
}

func (s *listSchema) hasKey(entry *v1.Node) bool {
	if s.Set {
		return !entry.Absent()
	}
	return entry.Is(v1.MapNode) && slices.ContainsFunc(s.Keys, func(k listKey) bool { return k.of(entry) != nil })
}

func (s *listSchema) hasSecretKey(entry *v1.Node) bool {
	return entry.Secret || slices.ContainsFunc(s.Keys, func(k listKey) bool {
		value := entry.Get(k.Name)
		return value != nil && value.Secret
	})
}

func (s *listSchema) compareKeys(a, b *v1.Node) int {
	if s.Set {
		return compareValues(a, b)
	}
	for _, key := range s.Keys {
		order := compareValues(key.of(a), key.of(b))
		if order != 0 {
			return order
		}
	}
	return 0
}

// compareValues orders values so that those which the API server takes as equal are adjacent. A missing one is not
// null.
func compareValues(a, b *v1.Node) int {
	switch {
	case a == b:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	case a.Kind != b.Kind:
		return cmp.Compare(a.Kind, b.Kind)
	case a.Kind == v1.StringNode:
		return strings.Compare(a.Text, b.Text)
	case a.Kind == v1.NumberNode:
		return strings.Compare(canonicalNumber(a.Text), canonicalNumber(b.Text))
	}
	return bytes.Compare(a.Sorted().AppendJSON(nil), b.Sorted().AppendJSON(nil))
}

// canonicalNumber spells 1, 1.0 and 1e0 alike.
func canonicalNumber(text string) string {
	if !strings.ContainsAny(text, ".eE") {
		return text
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return text
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

// describeKey returns, for example, `key port=53, protocol="TCP" (the default)`.
func (s *listSchema) describeKey(entry *v1.Node, secret bool) string {
	const hidden = " (not shown, because it came from a secret)"
	switch {
	case s.Set && secret:
		return "value" + hidden
	case s.Set && !entry.Scalar():
		return "value"
	case s.Set:
		return "value " + literal(entry)
	case secret:
		return "key" + hidden
	}
	var fields []string
	for _, key := range s.Keys {
		value := key.of(entry)
		switch value {
		case nil:
		case key.Default:
			fields = append(fields, key.Name+"="+literal(value)+" (the default)")
		default:
			fields = append(fields, key.Name+"="+literal(value))
		}
	}
	return "key " + strings.Join(fields, ", ")
}

// literal prints a scalar or null. It omits a list or a map, which may hold a secret.
func literal(value *v1.Node) string {
	switch value.Kind {
	case v1.StringNode:
		return problem.Quote(value.Text)
	case v1.ListNode, v1.MapNode:
		return "(" + value.Kind.String() + ")"
	default:
		return string(value.AppendJSON(nil))
	}
}
