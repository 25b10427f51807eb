package chart

import (
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// text/template does not track which values are sensitive. So the chart is rendered again with other secrets, and
// whatever differs has come from one: in base64, in a checksum or in any other way.

const notShown = "the reason is not shown, because it may hold a secret"

// hideSecrets marks what came from a secret value, from a secret that a lookup has found or from a random result, and keeps both out of errors.
func (r *run) hideSecrets() {
	decoys := r.in.withValues(decoy(r.in.Values, false))
	var foundSecrets bool
	decoys.Facts, foundSecrets = r.in.decoys()
	if foundSecrets || decoys.Values != r.in.Values {
		r.markDifferences(r.chart.run(decoys, true), true)
	}
	if len(r.draws) > 0 {
		in := r.in
		in.Entropy.shifted = true
		r.markDifferences(r.chart.run(in, true), false) // A random name is no secret: hooks often have one.
	}
}

// markDifferences marks everything that differs from a trial as a secret, and masks the problems that may quote one.
func (r *run) markDifferences(trial *run, namesToo bool) {
	r.asked.Secret = r.asked.Secret.Union(r.asked.Lookups.Difference(trial.asked.Lookups))
	if r.problems != nil {
		for i, p := range r.problems {
			differs := p.Field == "chart" && !slices.Contains(trial.problems, p)
			fromOutput := p.Field != "chart" && !strings.HasPrefix(p.Field, "values")
			if differs || fromOutput {
				r.problems[i] = v1.NewProblem(p.Position, "chart", "the chart fails here; %s", notShown)
			}
		}
		return
	}
	for i, other := range r.counterparts(trial) {
		o := &r.objects[i]
		if o.isCRDs {
			continue
		}
		marked := markObject(o.Root, other, namesToo && other != nil)
		if marked != o.Root {
			o.Root = marked
			o.JSON = nil
			o.Valid = &atomic.Bool{}
		}
	}
}

// markObject leaves readable what identifies an object. Without a counterpart, all else is marked.
func markObject(root, other *v1.Node, namesToo bool) *v1.Node {
	sameKeys := func(a, b *v1.Node) bool { return a == nil || sameStructure(a, b) }
	if other != nil && (!sameKeys(root, other) || !sameKeys(root.Get("metadata"), other.Get("metadata"))) {
		root = new(*root)
		root.Secret = true // One of the keys may be a secret.
	}
	return withItems(root, func(_ int, item *v1.Node) *v1.Node {
		switch {
		case item.Key == "metadata" && item.Kind == v1.MapNode:
			return withItems(item, func(_ int, field *v1.Node) *v1.Node {
				if !namesToo && (field.Key == "name" || field.Key == "namespace") {
					return field
				}
				return mark(field, other.Get("metadata", field.Key))
			})
		case item.Key == "apiVersion" || item.Key == "kind":
			return item
		}
		return mark(item, other.Get(item.Key))
	})
}

// mark returns node with everything that differs from other marked as a secret. A map with different keys is marked as
// a whole.
func mark(node, other *v1.Node) *v1.Node {
	switch {
	case node == other || node.Secret:
		return node
	case !sameStructure(node, other) || node.Text != other.Text:
		marked := *node
		marked.Secret = true
		return &marked
	}
	return withItems(node, func(i int, item *v1.Node) *v1.Node { return mark(item, other.Items[i]) })
}

// sameStructure reports whether two nodes are of one kind, and have the same keys or as many items.
func sameStructure(a, b *v1.Node) bool {
	return b.Is(a.Kind) && slices.EqualFunc(a.Items, b.Items, func(x, y *v1.Node) bool { return x.Key == y.Key })
}

// withItems returns a node with its items changed, or the node itself if none has.
func withItems(node *v1.Node, change func(i int, item *v1.Node) *v1.Node) *v1.Node {
	result := node
	for i, item := range node.Items {
		changed := change(i, item)
		if changed != item {
			if result == node {
				result = new(*node)
				result.Items = slices.Clone(node.Items)
			}
			result.Items[i] = changed
		}
	}
	return result
}

// decoy replaces each secret in values with another of the same form. It returns node itself if that holds none.
func decoy(node *v1.Node, within bool) *v1.Node {
	if !within && !node.Secret {
		return withItems(node, func(_ int, item *v1.Node) *v1.Node { return decoy(item, false) })
	}
	other := *withItems(node, func(_ int, item *v1.Node) *v1.Node { return decoy(item, true) })
	if within {
		other.Key = scramble(node.Key)
	}
	switch node.Kind {
	case v1.StringNode:
		other.Text = scramble(node.Text)
	case v1.NumberNode:
		number, _ := strconv.ParseFloat(node.Text, 64) // It is valid JSON.
		other.Text = strconv.FormatFloat(number*2+1.0, 'g', -1, 64)
	case v1.BoolNode:
		other.Text = strconv.FormatBool(tree.Value(node) != true)
	default:
	}
	return &other
}

// scramble changes every letter and digit, so that no part of a text stays the same. Hex stays hex, and base64 base64.
func scramble(text string) string {
	scrambled := strings.Map(func(c rune) rune {
		for _, ring := range []string{digits, "abcdef", "ABCDEF", "ghijklmnopqrstuvwxyz", "GHIJKLMNOPQRSTUVWXYZ"} {
			if i := strings.IndexRune(ring, c); i >= 0 {
				return rune(ring[(i+1)%len(ring)])
			}
		}
		if c > unicode.MaxASCII {
			return 'x'
		}
		return c
	}, text)
	if scrambled == text {
		return strings.Repeat("x", len(text))
	}
	return scrambled
}
