package importer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// A body is written from one tree for each cluster. What all have in common is text. Each difference, and each secret,
// is a parameter: a value where the trees differ in a scalar, and otherwise a choice among texts.

// variant is what one cluster has at some place. node is nil if it has nothing there.
type variant struct {
	cluster string
	node    *v1.Node
}

// place is where a value stands: under a key, as an item of a list, or as a whole document.
type place struct {
	in  v1.NodeKind
	key string
	// title is its path for people, and keys are the words to name a parameter after.
	title string
	keys  []string
}

func (p place) under(key string, parent *v1.Node) place {
	name := key
	if key == "value" && parent.TextOf("name") != "" {
		name = parent.TextOf("name")
	}
	keys := p.keys
	if !slices.Contains([]string{"spec", "template", "metadata", "data", "stringData", "containers", "env"}, name) {
		keys = append(slices.Clip(keys), name)
	}
	title := joinPath(p.title, key)
	if p.in == v1.NullNode && p.title != "" {
		title = p.title + ": " + key
	}
	return place{v1.MapNode, key, title, keys}
}

func (p place) item(i int) place {
	return place{v1.ListNode, "", fmt.Sprintf("%s[%d]", p.title, i), p.keys}
}

// head returns what stands before the value.
func (p place) head() string {
	switch p.in {
	case v1.ListNode:
		return "- "
	case v1.MapNode:
		text := toYAML(Map(p.key, 0))
		if strings.Count(text, "\n") > 1 {
			return escape(strconv.QuoteToASCII(p.key)) + ": "
		}
		return escape(strings.TrimSuffix(text, "0\n"))
	}
	return ""
}

// block puts the lines of a map or a list in their place.
func (p place) block(lines string) string {
	if p.in == v1.NullNode {
		return lines
	}
	var indented strings.Builder
	for line := range strings.Lines(lines) {
		if line != "\n" {
			indented.WriteString("  ")
		}
		indented.WriteString(line)
	}
	if p.in == v1.ListNode && !strings.HasPrefix(lines, "{{-") {
		return "-" + indented.String()[1:]
	}
	return strings.TrimSuffix(p.head(), " ") + "\n" + indented.String()
}

// literal returns a value that is the same for all.
func (p place) literal(node *v1.Node) string {
	switch p.in {
	case v1.ListNode:
		node = &v1.Node{Kind: v1.ListNode, Items: []*v1.Node{node}}
	case v1.MapNode:
		node = Map(p.key, node)
	}
	return escape(toYAML(node))
}

func toYAML(node *v1.Node) string {
	text, _ := tree.YAML(node) // Any node can be written.
	return string(text)
}

// escape keeps a user's braces from being read as an action.
func escape(text string) string { return strings.ReplaceAll(text, "{{", `{{ "{{" }}`) }

// entry returns the lines for a value that some clusters may lack.
func (f *form) entry(p place, variants []variant) string {
	present := slices.DeleteFunc(slices.Clone(variants), func(v variant) bool { return v.node == nil })
	switch {
	case len(present) == len(variants):
		return f.value(p, variants)
	case areAnswers(present):
		key := f.answer(p, present)
		return fmt.Sprintf("{{- if hasKey . %q }}\n%s{{ .%s }}\n{{- end }}\n", key, p.head(), key)
	}
	key := f.toggle(p, present)
	return fmt.Sprintf("{{- if .%s }}\n%s{{- end }}\n", key, f.value(p, present))
}

// value returns the lines for a value that all clusters have.
func (f *form) value(p place, variants []variant) string {
	first := variants[0].node
	same := all(variants, func(n *v1.Node) bool { return Equal(n, first) })
	switch {
	case same && !needsCare(first):
		return p.literal(first)
	case all(variants, func(n *v1.Node) bool { return n.Kind == v1.MapNode && len(n.Items) > 0 }):
		return p.block(f.entries(p, variants))
	case all(variants, func(n *v1.Node) bool { return listsMatch(n, first) }):
		var lines strings.Builder
		for i := range first.Items {
			lines.WriteString(f.value(p.item(i), within(variants, func(n *v1.Node) *v1.Node { return n.Items[i] })))
		}
		if p.in == v1.MapNode { // The library does not indent a list either.
			return strings.TrimSuffix(p.head(), " ") + "\n" + lines.String()
		}
		return p.block(lines.String())
	case all(variants, func(n *v1.Node) bool { return f.textsMatch(n, first) }):
		return p.head() + f.text(p, variants) + "\n"
	case areAnswers(variants):
		return p.head() + "{{ ." + f.answer(p, variants) + " }}\n"
	case all(variants, isListOfAnswers):
		return p.head() + "{{ toJson ." + f.answer(p, variants) + " }}\n"
	}
	return f.branches(p, variants)
}

// entries returns the lines of maps.
func (f *form) entries(p place, variants []variant) string {
	var lines strings.Builder
	done := map[string]bool{}
	for _, v := range variants {
		for _, item := range v.node.Items {
			if !done[item.Key] {
				done[item.Key] = true
				lines.WriteString(f.entry(p.under(item.Key, v.node), within(variants, func(n *v1.Node) *v1.Node { return n.Get(item.Key) })))
			}
		}
	}
	return lines.String()
}

// text returns a scalar for texts that differ only in their secrets.
func (f *form) text(p place, variants []variant) string {
	around, _ := f.fleet.split(variants[0].node.Text)
	if slices.Equal(around, []string{"", inBase64}) {
		return "{{ ." + f.password(p, variants, 0) + " | b64enc }}"
	}
	if slices.Equal(around, []string{"", asYAML}) {
		return "{{ ." + f.password(p, variants, 0) + " | fromYaml | toJson }}"
	}
	var text strings.Builder
	for i, part := range around {
		if i > 0 {
			text.WriteString("{{ ." + f.password(p, variants, i-1) + " }}")
		}
		quoted := strconv.QuoteToASCII(AsText(part))
		quoted = quoted[1 : len(quoted)-1]
		if strings.HasSuffix(quoted, "{") {
			quoted = strings.TrimSuffix(quoted, "{") + `\x7b` // It would join the braces of the next action.
		}
		text.WriteString(escape(quoted))
	}
	if slices.Equal(around, []string{"", ""}) {
		return text.String()
	}
	return `"` + text.String() + `"`
}

// branches returns each distinct value under a condition. A branch is named after the first cluster that takes it.
func (f *form) branches(p place, variants []variant) string {
	groups := groupBy(variants, func(a, b variant) bool { return Equal(a.node, b.node) })
	key := f.choice(p, groups)
	var lines strings.Builder
	keyword := "if"
	for _, group := range groups {
		fmt.Fprintf(&lines, "{{- %s eq .%s %q }}\n%s", keyword, key, group[0].cluster, f.value(p, group))
		keyword = "else if"
	}
	return lines.String() + "{{- end }}\n"
}

// needsCare reports whether a tree has a secret, or a text whose end the next action would trim if it were a block.
func needsCare(node *v1.Node) bool {
	text := strings.TrimSuffix(node.Text, "\n")
	endsInSpace := strings.Contains(node.Text, "\n") && strings.TrimRightFunc(text, unicode.IsSpace) != text
	return endsInSpace || HasPlaceholder(node.Text) || slices.ContainsFunc(node.Items, needsCare)
}

// listsMatch reports whether two lists can be compared item by item.
func listsMatch(a, b *v1.Node) bool {
	sameName := func(a, b *v1.Node) bool { return a.TextOf("name") == b.TextOf("name") }
	return a.Kind == v1.ListNode && b.Kind == v1.ListNode && slices.EqualFunc(a.Items, b.Items, sameName)
}

func (f *form) textsMatch(a, b *v1.Node) bool {
	aroundA, _ := f.fleet.split(a.Text)
	aroundB, _ := f.fleet.split(b.Text)
	return a.Kind == v1.StringNode && b.Kind == v1.StringNode && slices.Equal(aroundA, aroundB)
}

// areAnswers reports whether values of one type can be given in a form. Text that a chart may read as YAML or as a
// template cannot: it stays the author's, in the body.
func areAnswers(variants []variant) bool {
	return all(variants, func(n *v1.Node) bool { return n.Kind == variants[0].node.Kind && isAnswer(n) })
}

func isAnswer(n *v1.Node) bool {
	if n.Kind == v1.NumberNode {
		_, fits := tree.ParseNumber(n.Text)
		return fits
	}
	isUnusual := func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(`{}[]"'\#`, r) }
	return n.Scalar() && n.Text != "" && n.Text == strings.TrimSpace(n.Text) && !strings.ContainsFunc(n.Text, isUnusual) &&
		!strings.Contains(n.Text, ": ") && !HasPlaceholder(n.Text)
}

func isListOfAnswers(n *v1.Node) bool {
	isOther := func(item *v1.Node) bool { return item.Kind != v1.StringNode || !isAnswer(item) }
	return n.Kind == v1.ListNode && len(n.Items) <= maxItems && !slices.ContainsFunc(n.Items, isOther)
}

func all(variants []variant, holds func(*v1.Node) bool) bool {
	return !slices.ContainsFunc(variants, func(v variant) bool { return !holds(v.node) })
}

func within(variants []variant, step func(*v1.Node) *v1.Node) []variant {
	inner := make([]variant, len(variants))
	for i, v := range variants {
		inner[i] = variant{v.cluster, step(v.node)}
	}
	return inner
}

// groupBy puts each item in the first group whose first item it is like.
func groupBy[T any](items []T, like func(a, b T) bool) (groups [][]T) {
	for _, item := range items {
		i := slices.IndexFunc(groups, func(group []T) bool { return like(group[0], item) })
		if i < 0 {
			groups = append(groups, []T{item})
		} else {
			groups[i] = append(groups[i], item)
		}
	}
	return groups
}
