package validate_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

const validObjects = deployment + `          env: [{name: a, value: x}, {name: b, value: x}]
          ports: [{name: http, containerPort: 80}, {containerPort: 81, protocol: TCP}]
---
{apiVersion: v1, kind: Service, metadata: {name: web, finalizers: [a, b]}, spec: {selector: {app: web}, ports: [{name: a, port: 80}, {port: 81}]}}
---
{apiVersion: v1, kind: Service, spec: {ports: [{port: 81}, {}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a.b, annotations: {a: x, b: x}}, data: {a: eA==, b: eA==}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a.b, namespace: shop, labels: {a: x}}, data: {a: x}}
---
{apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: web}, revision: 1, data: {a: [x]}}
`

// randomBody writes an object as a body, with actions in place of some of its keys and values.
type randomBody struct {
	*rand.Rand
	text strings.Builder
	// usual has, for each action, the value with which the body prints the object.
	usual []any
}

func (b *randomBody) action(format string, usual any) {
	fmt.Fprintf(&b.text, format, fmt.Sprintf(".v%d", len(b.usual)))
	b.usual = append(b.usual, usual)
}

func (b *randomBody) write(node *v1.Node) {
	switch {
	case b.IntN(20) == 0:
		b.action("{{ toJson %s }}", tree.Value(node))
	case node.Scalar() && b.IntN(4) == 0:
		b.action("{{ %s }}", tree.Value(node))
	case len(node.Items) == 0:
		b.text.Write(node.AppendJSON(nil))
	case node.Kind == v1.ListNode:
		b.writeItems(node, "[ ", " ]")
	default:
		b.writeItems(node, "{ ", " }")
	}
}

func (b *randomBody) writeItems(node *v1.Node, open, end string) {
	b.text.WriteString(open)
	for _, item := range node.Items {
		if node.Kind == v1.MapNode && b.IntN(30) == 0 {
			b.action("{{ %s }}: ", item.Key)
		} else if node.Kind == v1.MapNode {
			b.text.WriteString(item.Key + ": ")
		}
		b.write(item)
		b.text.WriteString(" , ")
	}
	b.text.WriteString(end)
}

// data returns the usual values, with one of them changed.
func (b *randomBody) data() map[string]any {
	data := map[string]any{}
	for i, value := range b.usual {
		data[fmt.Sprint("v", i)] = value
	}
	entry := map[string]any{"name": "a", "port": int64(80)}
	others := []any{
		"a", "b", "a.b", "", "Not valid", "Pod", "v1", "1e9999", "a-long-name-for-a-port", form.Secret("a"), form.Secret("Not valid"),
		int64(80), int64(81), int64(1) << 40, 0.5, true, nil, map[string]any{}, map[string]any{"a b": "x"}, map[string]any{"a": "x y"},
		entry, []any{entry, entry}, []any{"a", "a"},
	}
	data[fmt.Sprint("v", b.IntN(len(b.usual)+1))] = others[b.IntN(len(others))]
	return data
}

func problemsOf(v *validate.Validator, m validate.Manifest) (problems v1.Problems) {
	v.Check([]validate.Manifest{m}, func(_ int, found v1.Problems) { problems.Merge(found) })
	return problems
}

func TestAShapeChangesNoResult(t *testing.T) {
	t.Parallel()
	validator, _ := validate.New(nil)
	objects := parse(t, validObjects)
	var valid, invalid int
	for seed := range 500 {
		random := randomBody{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
		random.write(objects[seed%len(objects)])
		body, problems := engine.Parse(engine.Source{Text: random.text.String()}, nil)
		if problems != nil {
			t.Fatal(problems)
		}
		for range 60 {
			documents, _ := body.Execute(&engine.Render{}, random.data())
			if len(documents) == 0 {
				continue
			}
			root := documents[0].Root
			shaped := documents[0].Shaped(root)
			got := []any{
				string(shaped.AppendJSON(nil)), shaped.HoldsSecret(),
				problemsOf(validator, validate.Manifest{Root: root, Shape: shaped.Shape, Holes: shaped.Holes}),
			}
			cold := problemsOf(validator, validate.Manifest{Root: root})
			if diff := cmp.Diff([]any{string(root.AppendJSON(nil)), root.HoldsSecret(), cold}, got); diff != "" {
				t.Fatalf("seed %d: %s\n%s", seed, random.text.String(), diff)
			}
			if cold != nil {
				invalid++
			} else if shaped.Shape.Checks.Load() != nil {
				valid++
			}
		}
	}
	if valid < 5000 || invalid < 5000 {
		t.Errorf("only %d objects of a known shape were valid, and %d invalid", valid, invalid)
	}
}
