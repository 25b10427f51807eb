package patch

import (
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// secrets is what an object must not show. A patch can move and copy values,
// so they are found again by their text, not by their place.
type secrets struct {
	values, keys map[string]bool
}

func secretsOf(object *v1.Node) secrets {
	s := secrets{map[string]bool{}, map[string]bool{}}
	s.collect(object, false)
	if object.TextOf("kind") == "Secret" {
		for _, content := range []string{"data", "stringData"} {
			for _, value := range object.Get(content).Children() {
				s.values[value.Text] = true
			}
		}
	}
	delete(s.values, "")
	return s
}

func (s secrets) collect(node *v1.Node, secret bool) {
	secret = secret || node.Secret
	if secret && node.Scalar() && node.Text != "" {
		s.values[node.Text] = true
	}
	for _, item := range node.Items {
		if secret && node.Kind == v1.MapNode {
			s.keys[item.Key] = true
		}
		s.collect(item, secret)
	}
}

func (s secrets) any() bool { return len(s.values)+len(s.keys) > 0 }

// mark marks the secrets in a patched object. It skips the unchanged parts of its identity, which rendering has shown
// to be no secrets.
func (s secrets) mark(object, original *v1.Node) {
	for pointer, node := range object.Walk() {
		switch pointer {
		case "", "/metadata":
			continue
		case "/apiVersion", "/kind", "/metadata/name", "/metadata/namespace":
			if node.Scalar() && node.Text == original.TextOf(strings.Split(pointer, "/")[1:]...) {
				continue
			}
		}
		node.Secret = node.Scalar() && s.values[node.Text]
		for _, item := range node.Items {
			node.Secret = node.Secret || s.keys[item.Key]
		}
	}
}
