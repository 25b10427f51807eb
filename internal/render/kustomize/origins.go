package kustomize

import (
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Kustomize can annotate an object with its file, but patches and replacements would see that annotation. So the lines
// are found afterwards, by comparing each object with the documents that may have made it.

// origin is a resource, a generator or a patch. A patch with no kind or name is for any.
type origin struct {
	kind, name, namespace string
	node                  *v1.Node
	isPatch               bool
}

func originOf(doc *v1.Node, isPatch bool) origin {
	return origin{doc.TextOf("kind"), doc.TextOf("metadata", "name"), doc.TextOf("metadata", "namespace"), doc, isPatch}
}

type origins struct {
	resources map[string][]origin
	patches   []origin
}

func newOrigins(documents []origin) origins {
	o := origins{resources: map[string][]origin{}}
	for _, doc := range documents {
		if !doc.isPatch {
			o.resources[doc.kind] = append(o.resources[doc.kind], doc)
		} else {
			doc.node = patchedPart(doc.node)
			o.patches = append(o.patches, doc)
		}
	}
	return o
}

// place gives each node of an object the line that is most likely to have set it.
func (o origins) place(root *v1.Node) {
	built := originOf(root, false)
	var resource *v1.Node
	best := -1
	for _, candidate := range o.resources[built.kind] {
		score := 2 * len(candidate.name) // Prefixes and suffixes are added to a name.
		if candidate.namespace == built.namespace {
			score++
		}
		if score > best && strings.Contains(built.name, candidate.name) {
			resource, best = candidate.node, score
		}
	}
	written := []*v1.Node{resource}
	const maxWritten = 50 // Each is compared with each node.
	for _, patch := range o.patches {
		if len(written) < maxWritten && (patch.kind == "" || patch.kind == built.kind) && strings.Contains(built.name, patch.name) {
			written = append(written, patch.node)
		}
	}
	placeNode(root, written, resource.Where())
	root.At = resource.Where()
}

// patchedPart returns what a patch writes, in the shape of an object. For an operation of a JSON patch, that is its value at its path.
func patchedPart(patch *v1.Node) *v1.Node {
	part := patch.Get("value")
	if patch.Get("op") == nil || part == nil {
		return patch.Without("apiVersion", "kind").Set(nil, "metadata", "name")
	}
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	steps := strings.Split(patch.TextOf("path"), "/")
	for _, step := range slices.Backward(steps[1:]) {
		part = &v1.Node{Kind: v1.MapNode, At: patch.Where("path"), Items: []*v1.Node{part.Named(unescape.Replace(step))}}
	}
	return part
}

// placeNode takes the nodes that stand at the same path in the documents, some of which may be nil.
func placeNode(node *v1.Node, written []*v1.Node, parent v1.Position) {
	written = slices.DeleteFunc(written, func(n *v1.Node) bool { return n == nil })
	if len(written) == 0 {
		node.Place(parent)
		return
	}
	node.At = written[0].At
	if i := slices.IndexFunc(written, func(n *v1.Node) bool { return n.Scalar() && n.Text == node.Text }); i >= 0 {
		node.At = written[i].At
	}
	const maxCompared = 1000 // Finding a key takes as long as its map is.
	if len(node.Items) > maxCompared {
		node.Place(node.At)
		return
	}
	for i, item := range node.Items {
		below := make([]*v1.Node, len(written))
		for j, other := range written {
			below[j] = counterpart(other, node, i)
		}
		placeNode(item, below, node.At)
	}
}

// counterpart returns the item of a written node that stands for item i of a built one, or nil.
func counterpart(written, built *v1.Node, i int) *v1.Node {
	item := built.Items[i]
	switch {
	case built.Kind == v1.MapNode:
		return written.Get(item.Key)
	case written.Kind == v1.MapNode: // The path of a JSON patch.
		if i == len(built.Items)-1 && written.Get("-") != nil {
			return written.Get("-")
		}
		return written.Get(strings.TrimPrefix(built.Step("", i), "/"))
	}
	name := item.TextOf("name")
	if i < len(written.Items) && written.Items[i].TextOf("name") == name {
		return written.Items[i]
	}
	j := slices.IndexFunc(written.Items, func(other *v1.Node) bool { return other.TextOf("name") == name })
	if name != "" && j >= 0 {
		return written.Items[j]
	}
	return nil
}
