package tree

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Decode fills a struct from a node by its json tags, and reports every
// unknown field and wrong type. A scalar is read from its text by the type of
// its field; a *Node field takes any value as it is. Two more tags are read:
// `required:"true"`, and `enum:"a,b"`.
func Decode(node *v1.Node, into any) v1.Problems {
	var d decoder
	d.decode(node, reflect.ValueOf(into).Elem(), nil)
	if d.full() {
		d.problems.Add(node.At, "", "this document exceeds the limit of %d problems, so the rest is not read", maxProblems)
	}
	return d.problems
}

// Path is the way to a value, innermost step first. It becomes text only if
// there is something to report.
type Path struct {
	Parent *Path
	// Key is empty for an item of a list.
	Key   string
	Index int
}

func (p *Path) String() string {
	switch {
	case p == nil:
		return ""
	case p.Key == "":
		return p.Parent.String() + "[" + strconv.Itoa(p.Index) + "]"
	case p.Parent == nil:
		return strings.Clone(p.Key)
	}
	return p.Parent.String() + "." + p.Key
}

type decoder struct{ problems v1.Problems }

// maxProblems bounds those of one document, each of which takes a hundred times the text that caused it.
const maxProblems = 10_000

func (d *decoder) full() bool { return len(d.problems) >= maxProblems }

func (d *decoder) decode(node *v1.Node, into reflect.Value, path *Path) {
	switch {
	case into.Type() == reflect.TypeFor[*v1.Node]():
		into.Set(reflect.ValueOf(node))
	case node.Absent() || d.full():
	case into.Kind() == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(node, into.Elem(), path)
	case into.Kind() == reflect.Struct && node.Kind == v1.MapNode:
		d.fields(node, into, path)
	case into.Kind() == reflect.Map && node.Kind == v1.MapNode:
		into.Set(reflect.MakeMapWithSize(into.Type(), len(node.Items)))
		for _, item := range node.Items {
			value := reflect.New(into.Type().Elem()).Elem()
			d.decode(item, value, &Path{Parent: path, Key: item.Key})
			into.SetMapIndex(reflect.ValueOf(item.Key), value)
		}
	case into.Kind() == reflect.Slice && node.Kind == v1.ListNode:
		into.Set(reflect.MakeSlice(into.Type(), 0, min(len(node.Items), maxProblems)))
		for i, item := range node.Items {
			if d.full() {
				break
			}
			into.Grow(1)
			into.SetLen(i + 1)
			step := Path{Parent: path, Index: i}
			if item.Absent() {
				d.problems.Add(item.At, step.String(), "%s is empty; fill it in or remove it", step.String())
			}
			d.decode(item, into.Index(i), &step)
		}
	case !node.Scalar() || !setScalar(node.Text, into):
		d.problems.Add(node.At, path.String(), "%s must be %s, not %s", cmp.Or(path.String(), "a document"), describe(into.Kind()), node.Kind)
	}
}

func setScalar(text string, into reflect.Value) bool {
	switch into.Kind() {
	case reflect.String:
		into.SetString(text)
		return true
	case reflect.Bool:
		value, ok := ParseBool(text)
		into.SetBool(value)
		return ok
	case reflect.Int:
		number, _ := ParseNumber(text)
		whole, ok := number.(int64)
		into.SetInt(whole)
		return ok
	default:
		return false
	}
}

func describe(kind reflect.Kind) string {
	switch kind {
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	case reflect.Slice:
		return "a list"
	default:
		return "a map"
	}
}

func (d *decoder) fields(node *v1.Node, into reflect.Value, path *Path) {
	layout := LayoutOf(into.Type())
	if layout.source != nil {
		into.FieldByIndex(layout.source).Set(reflect.ValueOf(v1.Source{Node: node}))
	}
	for _, item := range node.Items {
		if d.full() {
			return
		}
		step := Path{Parent: path, Key: item.Key}
		field, known := layout.Fields[item.Key]
		if !known {
			d.problems = append(d.problems, layout.Unknown(item.At, &step))
			continue
		}
		d.decode(item, into.FieldByIndex(field.Index), &step)
		choices := field.Tag.Get("enum")
		if choices != "" && item.Scalar() && !slices.Contains(strings.Split(choices, ","), item.Text) {
			d.problems.Add(
				item.At,
				step.String(),
				"%s: %s is not one of %s",
				step.String(),
				problem.Quote(item.Text),
				strings.ReplaceAll(choices, ",", ", "),
			)
		}
	}
	for _, name := range layout.required {
		item := node.Get(name)
		if item.Absent() || item.Kind == v1.StringNode && item.Text == "" {
			step := Path{Parent: path, Key: name}
			d.problems.Add(node.Where(name), step.String(), "%s is required", step.String())
		}
	}
}

// Layout lists the fields of a struct type by their JSON names.
type Layout struct {
	Fields map[string]*reflect.StructField
	// Unmarshals tells that the type reads its own JSON, whatever its fields are.
	Unmarshals bool

	names    []string
	required []string
	source   []int
}

// Unknown is the problem of a key that is not one of the layout's fields.
func (l *Layout) Unknown(at v1.Position, path *Path) v1.Problem {
	within := ""
	if path.Parent != nil {
		within = " in " + path.Parent.String()
	}
	return v1.NewProblem(at, path.String(), "unknown field %s%s%s", problem.Quote(path.Key), within, problem.Suggest(path.Key, l.names))
}

// layouts remembers LayoutOf, a pure function of a type.
var layouts sync.Map

// LayoutOf reads a struct type's json tags, flattening embedded structs.
func LayoutOf(t reflect.Type) *Layout {
	known, ok := layouts.Load(t)
	if ok {
		return known.(*Layout)
	}
	layout := &Layout{Fields: map[string]*reflect.StructField{}}
	layout.Unmarshals = reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	layout.add(t, nil)
	layouts.Store(t, layout)
	return layout
}

func (l *Layout) add(t reflect.Type, prefix []int) {
	for field := range t.Fields() {
		field.Index = slices.Concat(prefix, field.Index)
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Type == reflect.TypeFor[v1.Source]():
			l.source = field.Index
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			l.add(field.Type, field.Index)
		case name != "" && name != "-":
			l.Fields[name] = &field
			l.names = append(l.names, name)
			if field.Tag.Get("required") == "true" {
				l.required = append(l.required, name)
			}
		}
	}
}
