package validate

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// shapeChecks is what is left to check of an object of a built-in kind, once another of its shape has passed.
type shapeChecks struct {
	kind  schema.GroupVersionKind
	holes []holeChecks
	// inKey is true if a hole is a part of what identifies an entry of a keyed list.
	inKey bool
}

// holeChecks is what a hole must meet in its place.
type holeChecks struct {
	// goType is nil within a value that reads its own JSON. Such a hole cannot be checked alone.
	goType reflect.Type
	// text is the rule for a string, and keys and values are those for the entries of a map. Each may be nil.
	text, keys, values rule
}

// checkShaped checks an object of a built-in kind. If its holes do not pass alone it checks the whole, so problems
// never depend on what has been checked before.
func checkShaped(m Manifest, kind schema.GroupVersionKind, goType reflect.Type) v1.Problems {
	if m.Shape != nil {
		checks, known := m.Shape.Checks.Load().(*shapeChecks)
		if !known {
			checks = recordChecks(m, kind, goType)
		}
		if checks != nil && checks.kind == kind && checks.pass(m) {
			return nil
		}
	}
	problems := checkBuiltIn(m.Root, goType)
	problems.Merge(checkLists(m.Root, kind))
	return problems
}

func (c *shapeChecks) pass(m Manifest) bool {
	var w walker
	hasLists := c.inKey
	for i, hole := range m.Holes {
		checks := &c.holes[i]
		if checks.goType == nil || checks.text != nil && hole.Kind == v1.StringNode && len(checks.text(hole.Text)) > 0 {
			return false
		}
		w.walk(hole, checks.goType, nil)
		if checks.keys != nil {
			w.checkMap(hole, nil, checks.keys, checks.values)
		}
		hasLists = hasLists || len(hole.Items) > 0
	}
	w.checkName(m.Root)
	return w.problems == nil && (!hasLists || checkLists(m.Root, c.kind) == nil)
}

// recordChecks walks a whole object, and stores in its shape what that does to each hole. It returns nil if the
// object has a problem, since that may be the shape's.
func recordChecks(m Manifest, kind schema.GroupVersionKind, goType reflect.Type) *shapeChecks {
	checks := &shapeChecks{kind: kind, holes: make([]holeChecks, len(m.Holes))}
	r := &recorder{checks: checks, holes: make(map[*v1.Node]*holeChecks, len(m.Holes))}
	for i, hole := range m.Holes {
		r.holes[hole] = &checks.holes[i]
	}
	w := walker{recorder: r}
	w.walk(m.Root, goType, nil)
	w.walkLists(m.Root, listsOf(kind), nil)
	if w.problems != nil {
		return nil
	}
	m.Shape.Checks.Store(checks)
	return checks
}

// recorder notes the checks that a walker applies to holes. A nil one notes nothing.
type recorder struct {
	checks *shapeChecks
	holes  map[*v1.Node]*holeChecks
}

// hole returns the checks of a node, or nil if it is not a hole.
func (r *recorder) hole(node *v1.Node) *holeChecks {
	if r == nil {
		return nil
	}
	return r.holes[node]
}

// keyedList notes whether the keys of a list's entries depend on holes.
func (r *recorder) keyedList(list *v1.Node, s *listSchema) {
	if r == nil {
		return
	}
	for _, entry := range list.Items {
		keyHasHole := func(key listKey) bool { return r.hasHole(entry.Get(key.Name)) }
		if r.holes[entry] != nil || s.Set && r.hasHole(entry) || slices.ContainsFunc(s.Keys, keyHasHole) {
			r.checks.inKey = true
		}
	}
}

func (r *recorder) hasHole(node *v1.Node) bool {
	return r.holes[node] != nil || slices.ContainsFunc(node.Children(), r.hasHole)
}
