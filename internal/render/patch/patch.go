// Package patch applies kustomize patches to rendered objects. Objects go in
// and come out as trees, never as text, so a value keeps its type and its digits.
package patch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Patch is a strategic merge patch or a JSON patch, with the objects that it is for.
type Patch struct {
	Target
	content    *v1.Node
	operations jsonpatch.Patch
}

// Limits on a JSON patch, in which each copy can double an object.
const (
	maxOperations = 1000
	maxCopies     = 8
)

// New checks a patch. Without a target, a strategic merge patch is for the object that it names.
func New(content *v1.Node, written *v1.PatchTarget) (p *Patch, err error) {
	p = &Patch{content: content}
	switch {
	case content.Is(v1.ListNode) && written == nil:
		return nil, errors.New("a JSON patch needs a target")
	case content.Is(v1.ListNode):
		err = p.readOperations()
	case !content.Is(v1.MapNode):
		err = fmt.Errorf("a patch is a part of an object, or a list of operations, not %s", content.Kind)
	case written == nil:
		written, err = targetOf(content)
	}
	if err != nil {
		return nil, err
	}
	if p.Target, err = NewTarget(*written); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Patch) readOperations() (err error) {
	copies := 0
	for i, item := range p.content.Items {
		op := item.TextOf("op")
		known := slices.Contains([]string{"add", "remove", "replace", "move", "copy", "test"}, op)
		if !known || !strings.HasPrefix(item.TextOf("path"), "/") {
			return fmt.Errorf("operation %d needs an op (add, remove, replace, move, copy or test) and a path that starts with /", i+1)
		}
		from := item.Get("from")
		if !p.content.Secret && (item.Get("path").Secret || from != nil && from.Secret) {
			return fmt.Errorf("operation %d has a secret in its path, which plans would then show", i+1)
		}
		if item.Get("value") == nil && (op == "add" || op == "replace" || op == "test") {
			return fmt.Errorf("operation %d needs a value", i+1)
		}
		if op == "copy" {
			copies++
		}
	}
	if len(p.content.Items) > maxOperations || copies > maxCopies {
		return fmt.Errorf("it exceeds the limit of %d operations and %d copies", maxOperations, maxCopies)
	}
	p.operations, err = jsonpatch.DecodePatch(p.content.AppendJSON(nil))
	return err
}

// Apply returns the patched object with its keys sorted, or nil if the patch
// deletes it. What was secret stays so, wherever it has moved.
func (p *Patch) Apply(object *v1.Node) (*v1.Node, error) {
	secrets := secretsOf(object)
	secrets.collect(p.content, false)
	apply := p.merge
	if p.content.Is(v1.ListNode) {
		apply = p.applyOperations
	}
	patched, err := apply(object)
	switch {
	case err != nil && (secrets.any() && p.content.Is(v1.MapNode) || secretsOf(p.content).any()):
		return nil, errors.New("it does not fit the object (the reason is withheld, since it may quote a secret)")
	case err != nil || patched.Absent():
		return nil, err
	}
	secrets.mark(patched, object)
	for _, node := range patched.Walk() {
		if node.Kind == v1.MapNode {
			slices.SortFunc(node.Items, func(a, b *v1.Node) int { return cmp.Compare(a.Key, b.Key) })
		}
	}
	return patched, nil
}

// applyOperations applies a JSON patch.
func (p *Patch) applyOperations(object *v1.Node) (*v1.Node, error) {
	text, err := p.operations.Apply(object.AppendJSON(nil))
	if err != nil {
		return nil, err
	}
	patched := &v1.Node{}
	if err := patched.UnmarshalJSON(text); err != nil {
		return nil, err
	}
	return patched, nil
}

// merge applies a strategic merge patch. As in kustomize, the patch first gets the object's identity, so it cannot
// rename.
func (p *Patch) merge(object *v1.Node) (*v1.Node, error) {
	patch := yaml.NewRNode(toYAML(p.content))
	for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
		if err := copyField(patch, object, path); err != nil {
			return nil, err
		}
	}
	options := yaml.MergeOptions{ListIncreaseDirection: yaml.MergeOptionsListPrepend}
	merged, err := merge2.Merge(patch, yaml.NewRNode(toYAML(object)), options)
	if err != nil || merged.IsNilOrEmpty() {
		return nil, err
	}
	return fromYAML(merged.YNode()), nil
}

// copyField sets the field at path in patch to the object's scalar, or removes it if the object has none.
func copyField(patch *yaml.RNode, object *v1.Node, path []string) error {
	key := path[len(path)-1]
	parent, err := patch.Pipe(yaml.LookupCreate(yaml.MappingNode, path[:len(path)-1]...))
	if err != nil {
		return err
	}
	if err := parent.PipeE(yaml.Clear(key)); err != nil {
		return err
	}
	value := object.Get(path...)
	if !value.Scalar() {
		return nil
	}
	return parent.PipeE(yaml.SetField(key, yaml.NewRNode(toYAML(value))))
}

func toYAML(node *v1.Node) *yaml.Node {
	switch node.Kind {
	case v1.StringNode:
		return &yaml.Node{
			Kind: yaml.ScalarNode, Tag: yaml.NodeTagString, Value: node.Text, Style: yaml.DoubleQuotedStyle,
		}
	case v1.NumberNode:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagFloat, Value: node.Text}
	case v1.BoolNode:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagBool, Value: node.Text}
	case v1.NullNode:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagNull, Value: "null"}
	}
	collection := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range node.Items {
		if node.Kind == v1.MapNode {
			collection.Content = append(collection.Content, toYAML(tree.Text(item.Key)))
		}
		collection.Content = append(collection.Content, toYAML(item))
	}
	if node.Kind == v1.MapNode {
		collection.Kind = yaml.MappingNode
	}
	return collection
}

func fromYAML(node *yaml.Node) *v1.Node {
	switch node.Kind {
	case yaml.SequenceNode:
		list := &v1.Node{Kind: v1.ListNode}
		for _, item := range node.Content {
			list.Items = append(list.Items, fromYAML(item))
		}
		return list
	case yaml.MappingNode:
		object := &v1.Node{Kind: v1.MapNode}
		for entry := range slices.Chunk(node.Content, 2) {
			object.Items = append(object.Items, fromYAML(entry[1]).Named(entry[0].Value))
		}
		return object
	}
	switch node.Tag {
	case yaml.NodeTagFloat:
		return &v1.Node{Kind: v1.NumberNode, Text: node.Value}
	case yaml.NodeTagBool:
		return &v1.Node{Kind: v1.BoolNode, Text: node.Value}
	case yaml.NodeTagNull:
		return &v1.Node{}
	}
	return tree.Text(node.Value)
}
