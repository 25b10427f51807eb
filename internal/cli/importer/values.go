package importer

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"helm.sh/helm/v4/pkg/strvals"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Map returns a map of keys and values that alternate. It leaves out nil, "", false and empty lists.
func Map(pairs ...any) *v1.Node {
	node := &v1.Node{Kind: v1.MapNode}
	for pair := range slices.Chunk(pairs, 2) {
		value := reflect.ValueOf(pair[1])
		if !value.IsValid() || value.IsZero() && value.Kind() != reflect.Int || value.Kind() == reflect.Slice && value.Len() == 0 {
			continue
		}
		item, isNode := pair[1].(*v1.Node)
		if !isNode {
			item, _ = v1.NewNode(pair[1]) // Callers pass only what JSON can hold.
		}
		node.Items = append(node.Items, item.Named(fmt.Sprint(pair[0])))
	}
	return node
}

// Equal reports whether two nodes hold the same data, in whichever order their keys are.
func Equal(a, b *v1.Node) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.Kind != b.Kind || len(a.Items) != len(b.Items):
		return false
	case a.Kind == v1.MapNode:
		return !slices.ContainsFunc(a.Items, func(item *v1.Node) bool { return !Equal(item, b.Get(item.Key)) })
	case a.Kind == v1.ListNode:
		return slices.EqualFunc(a.Items, b.Items, Equal)
	}
	return a.Text == b.Text || a.Kind != v1.StringNode && bytes.Equal(a.AppendJSON(nil), b.AppendJSON(nil))
}

// Merge merges two sets of values as Helm merges files: maps key by key, while anything else replaces, null too.
func Merge(under, over *v1.Node) *v1.Node {
	if !under.Is(v1.MapNode) || !over.Is(v1.MapNode) {
		return over
	}
	merged := *under
	merged.Items = slices.Clone(under.Items)
	for _, item := range over.Items {
		i := slices.IndexFunc(merged.Items, func(old *v1.Node) bool { return old.Key == item.Key })
		if i < 0 {
			merged.Items = append(merged.Items, item)
		} else {
			merged.Items[i] = Merge(merged.Items[i], item)
		}
	}
	return &merged
}

// AddValues merges a map over the release's values. It also takes the placeholder of a secret that holds YAML.
func (r *Release) AddValues(values *v1.Node) {
	last := len(r.layers) - 1
	switch {
	case values.Absent():
	case last >= 0 && values.Is(v1.MapNode) && r.layers[last].Is(v1.MapNode):
		r.layers[last] = Merge(r.layers[last], values)
	default:
		r.layers = append(r.layers, values)
	}
}

// Values returns the values that are known, merged.
func (r *Release) Values() *v1.Node {
	values := Map()
	for _, layer := range r.layers {
		if layer.Is(v1.MapNode) {
			values = Merge(values, layer)
		}
	}
	return values
}

// SetMode tells how Set reads a value.
type SetMode int

// The modes are those of Helm's --set, --set-string and --set-file.
const (
	SetTyped SetMode = iota
	SetString
	SetLiteral
)

// Set changes the value at a path such as a.b[0].c, as Helm's flags do. Its error does not quote the value.
func (r *Release) Set(path, value string, mode SetMode, at v1.Position) error {
	if len(r.layers) == 0 || !r.layers[len(r.layers)-1].Is(v1.MapNode) {
		r.layers = append(r.layers, Map())
	}
	layer := &r.layers[len(r.layers)-1]
	values, _ := tree.Value(*layer).(map[string]any)
	var err error
	switch mode {
	case SetTyped:
		err = strvals.ParseInto(path+"="+value, values)
	case SetString:
		err = strvals.ParseIntoString(path+"="+value, values)
	case SetLiteral:
		err = strvals.ParseIntoFile(path+"=-", values, func([]rune) (any, error) { return value, nil })
	}
	if err != nil {
		return errors.New("it is not valid for Helm's --set")
	}
	*layer = keepUnchanged(*layer, tree.From(values, at))
	return nil
}

// keepUnchanged returns after, with the positions and the order of keys of before wherever that is the same.
func keepUnchanged(before, after *v1.Node) *v1.Node {
	if Equal(before, after) {
		return before
	}
	for i, item := range after.Items {
		if after.Kind == v1.MapNode {
			after.Items[i] = keepUnchanged(before.Get(item.Key), item)
		} else if before.Is(v1.ListNode) && i < len(before.Items) {
			after.Items[i] = keepUnchanged(before.Items[i], item)
		}
	}
	OrderLike(after, before)
	return after
}

// OrderLike sorts the keys of a map as another has them, with the others last.
func OrderLike(node, model *v1.Node) {
	if !node.Is(v1.MapNode) || !model.Is(v1.MapNode) {
		return
	}
	places := make(map[string]int, len(model.Items))
	for i, item := range model.Items {
		places[item.Key] = i - len(model.Items)
	}
	slices.SortStableFunc(node.Items, func(a, b *v1.Node) int { return places[a.Key] - places[b.Key] })
}
