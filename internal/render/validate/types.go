package validate

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// walker checks a tree against a Go type. It accepts what the API server's
// strict decoder does, but finds every mistake rather than the first, and
// knows its line.
type walker struct {
	problems v1.Problems
	recorder *recorder
}

func (w *walker) add(node *v1.Node, path *tree.Path, format string, args ...any) {
	w.problems.Add(node.At, path.String(), "%s: %s", path.String(), fmt.Sprintf(format, args...))
}

// maxProblems bounds what one object reports.
const maxProblems = 100

func (w *walker) walk(node *v1.Node, t reflect.Type, path *tree.Path) {
	if hole := w.recorder.hole(node); hole != nil {
		hole.goType = t
	}
	if node.Absent() || len(w.problems) >= maxProblems {
		return
	}
	before := len(w.problems)
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if wanted := w.walkValue(node, t, path); wanted != "" {
		hint := ""
		switch {
		case wanted == "text" && node.Scalar():
			hint = "; put quotes around it, or pipe it to quote"
		case wanted == "a whole number" && node.Kind == v1.StringNode:
			hint = "; a string value stays a string unless it is piped to int"
		case !node.Scalar() || node.Kind != v1.StringNode:
		case wanted == "a map" || wanted == "a list":
			hint = "; only toYaml, toJson, include and raw print structure"
		}
		w.add(node, path, "must be %s, not %s%s", wanted, node.Kind, hint)
	}
	if node.Secret && !node.Scalar() && len(w.problems) > before { // The paths below may hold secret keys.
		w.problems = w.problems[:before]
		w.problems.Add(node.At, path.String(),
			"%s is not valid; the reason is not shown, because it came from a secret",
			cmp.Or(path.String(), "the object"))
	}
}

// walkValue returns what the node should have been, if its kind is wrong.
func (w *walker) walkValue(node *v1.Node, t reflect.Type, path *tree.Path) (wanted string) {
	switch t.Kind() {
	case reflect.Struct:
		return w.walkStruct(node, t, path)
	case reflect.Map:
		if node.Kind != v1.MapNode {
			return "a map"
		}
		step := tree.Path{Parent: path}
		for _, item := range node.Items {
			step.Key = item.Key
			w.walk(item, t.Elem(), &step)
		}
	case reflect.Slice:
		return w.walkSlice(node, t, path)
	case reflect.String:
		if node.Kind != v1.StringNode {
			return "text"
		}
	case reflect.Bool:
		if node.Kind != v1.BoolNode {
			return "true or false"
		}
	case reflect.Int, reflect.Int32, reflect.Int64:
		if node.Kind != v1.NumberNode {
			return "a whole number"
		}
		if _, err := strconv.ParseInt(node.Text, 10, t.Bits()); err != nil {
			w.add(node, path, "%s is not a whole number that fits in %d bits", show(node), t.Bits())
		}
	case reflect.Float32, reflect.Float64:
		if node.Kind != v1.NumberNode {
			return "a number"
		}
	default:
	}
	return ""
}

func (w *walker) walkSlice(node *v1.Node, t reflect.Type, path *tree.Path) (wanted string) {
	if t.Elem().Kind() == reflect.Uint8 {
		if node.Kind != v1.StringNode {
			return "text"
		}
		if _, err := base64.StdEncoding.DecodeString(node.Text); err != nil {
			w.add(node, path, "must be base64; pipe it to b64enc")
		}
		return ""
	}
	if node.Kind != v1.ListNode {
		return "a list"
	}
	for i, item := range node.Items {
		w.walk(item, t.Elem(), &tree.Path{Parent: path, Index: i})
	}
	return ""
}

func (w *walker) walkStruct(node *v1.Node, t reflect.Type, path *tree.Path) (wanted string) {
	layout := tree.LayoutOf(t)
	if layout.Unmarshals {
		if !unmarshals(node, t) {
			w.add(node, path, "%s is not %s", show(node), describe(t))
		}
		return ""
	}
	if node.Kind != v1.MapNode {
		return "a map"
	}
	step := tree.Path{Parent: path}
	for _, item := range node.Items {
		step.Key = item.Key
		if field, known := layout.Fields[item.Key]; known {
			w.walk(item, field.Type, &step)
		} else if len(w.problems) < maxProblems {
			w.problems = append(w.problems, layout.Unknown(item.At, &step))
		}
	}
	w.checkNames(node, t, path)
	return ""
}

// unmarshals reports whether a type that reads its own JSON accepts the node.
func unmarshals(node *v1.Node, t reflect.Type) bool {
	switch {
	case t == reflect.TypeFor[intstr.IntOrString]() && node.Kind == v1.StringNode:
		return true
	case t == reflect.TypeFor[resource.Quantity]() && isHuge(node.Text):
		return false
	}
	into, _ := reflect.New(t).Interface().(json.Unmarshaler)
	return into.UnmarshalJSON(node.AppendJSON(make([]byte, 0, len(node.Text)+len(`""`)))) == nil
}

var hugeQuantity = regexp.MustCompile(`[eE][-+]?\d{4}|\d{100}`)

// isHuge reports whether a quantity would keep the parser's arithmetic busy for minutes.
func isHuge(quantity string) bool {
	return (len(quantity) >= 100 || strings.ContainsAny(quantity, "eE")) && hugeQuantity.MatchString(quantity)
}

func describe(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return "a quantity such as 500m or 2Gi"
	case reflect.TypeFor[intstr.IntOrString]():
		return "a whole number or text"
	}
	return "a valid " + t.Name()
}

// show names a value in a message, unless it is a secret.
func show(node *v1.Node) string {
	if node.Secret || !node.Scalar() {
		return "the value"
	}
	return problem.Quote(node.Text)
}
