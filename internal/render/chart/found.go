package chart

import (
	"bytes"
	"encoding/base64"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// SameObject reports whether a manifest is for an object that a lookup has found. Only the cluster knows whether a custom kind has namespaces.
func SameObject(found, manifest v1.ObjectID) bool {
	if found.Name != manifest.Name || !found.Is(manifest.APIGroup, manifest.Kind) {
		return false
	}
	return found.Namespace == "" || found.Namespace == revision.Canonical(manifest).Namespace
}

// ID returns the object's identity.
func (o Object) ID() v1.ObjectID {
	return o.Lookup().ID()
}

// Lookup returns the one that asks for the object.
func (o Object) Lookup() v1.Lookup {
	metadata := o.Root.Get("metadata")
	return v1.Lookup{
		APIVersion: o.Root.TextOf("apiVersion"), Kind: o.Root.TextOf("kind"), Namespace: metadata.TextOf("namespace"), Name: metadata.TextOf("name"),
	}
}

// Applied returns a found object as it is once a manifest has been applied to it. It has no JSON if it does not exist yet.
func Applied(found, manifest v1.Object) v1.Object {
	root := asStored(parseObject(manifest))
	return withFields(found, manifest.Secrets, root, nil, root)
}

// WithChange returns a found object with the fields in which a manifest differs from the one before it.
func WithChange(found, before, after v1.Object) v1.Object {
	root := asStored(parseObject(after))
	return withFields(found, after.Secrets, root, asStored(parseObject(before)), root)
}

func withFields(found v1.Object, secrets []string, a, b, source *v1.Node) v1.Object {
	found.JSON = takeDifferences(parseObject(found), a, b, source).Sorted().AppendJSON(nil)
	found.Secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(found.Secrets, secrets))))
	return found
}

// takeDifferences returns a node that has the source's value wherever two others differ. Any of them may be nil.
func takeDifferences(into, a, b, source *v1.Node) *v1.Node {
	if source == nil || a != nil && b != nil && bytes.Equal(a.AppendJSON(nil), b.AppendJSON(nil)) {
		return into
	}
	switch {
	case source.Kind == v1.MapNode && into.Is(v1.MapNode):
		for _, item := range source.Items {
			into = into.With(item.Key, takeDifferences(into.Get(item.Key), a.Get(item.Key), b.Get(item.Key), item))
		}
		return into
	case source.Kind == v1.ListNode && sameStructure(source, into):
		return withItems(into, func(i int, item *v1.Node) *v1.Node {
			return takeDifferences(item, itemAt(a, i), itemAt(b, i), source.Items[i])
		})
	case source.Absent():
		return into
	}
	return source
}

func itemAt(list *v1.Node, i int) *v1.Node {
	if items := list.Children(); i < len(items) {
		return items[i]
	}
	return nil
}

// parseObject returns nil for one that has no JSON.
func parseObject(object v1.Object) *v1.Node {
	var root v1.Node
	if root.UnmarshalJSON(object.JSON) != nil {
		return nil
	}
	return &root
}

func isSecret(root *v1.Node) bool {
	return root.TextOf("kind") == "Secret" && root.TextOf("apiVersion") == "v1"
}

// asStored returns a manifest as the API server keeps it, which has a Secret's stringData in its data.
func asStored(root *v1.Node) *v1.Node {
	if !isSecret(root) {
		return root
	}
	for _, item := range root.Get("stringData").Children() {
		root = root.Set(tree.Text(base64.StdEncoding.EncodeToString([]byte(item.Text))), "data", item.Key)
	}
	return root.Without("stringData")
}

// withObjects returns the facts with each found object changed, or left out if the change returns none.
func (f Facts) withObjects(change func(v1.Object) []v1.Object) Facts {
	found := make(map[v1.Lookup][]v1.Object, len(f.Found))
	for lookup, objects := range f.Found {
		found[lookup] = nil
		for _, object := range objects {
			found[lookup] = append(found[lookup], change(object)...)
		}
	}
	f.Found = found
	return f
}

// decoys returns the facts with another secret in place of each that has been found, and whether there is any.
func (f Facts) decoys() (_ Facts, holdSecrets bool) {
	f = f.withObjects(func(object v1.Object) []v1.Object {
		if object.Hidden() != nil {
			holdSecrets = true
			object.JSON = decoyObject(object).AppendJSON(nil)
		}
		return []v1.Object{object}
	})
	return f, holdSecrets
}

func decoyObject(object v1.Object) *v1.Node {
	root := parseObject(object)
	var data *v1.Node
	if isSecret(root) && root.Get("data") != nil { // Charts decode these, and must get text where there was text.
		data = withItems(root.Get("data"), func(_ int, item *v1.Node) *v1.Node {
			plain, _ := base64.StdEncoding.DecodeString(item.Text) // The API server has checked it.
			return tree.Text(base64.StdEncoding.EncodeToString([]byte(scramble(string(plain))))).Named(item.Key)
		})
	}
	for pointer, node := range root.Walk() {
		node.Secret = slices.Contains(object.Secrets, pointer)
	}
	return decoy(root, false).With("data", data)
}
