package importer

import (
	"fmt"
	"regexp"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Fields reads one of the old tool's objects, and remembers what has been read. ListRest lists all else, so a field
// that a reader does not know, or has forgotten, is never dropped in silence.
type Fields struct {
	Node *v1.Node
	// Path leads from the object to Node, as in spec.sources[0].
	Path string

	object *v1.Node
	taken  map[*v1.Node]bool
}

// Reason explains why some fields are not carried over.
type Reason struct {
	paths   *regexp.Regexp
	effect  Effect
	message string
}

// Because returns the reason for the fields whose whole path matches a pattern. List indexes are left out of paths.
func Because(effect Effect, pattern, message string) Reason {
	return Reason{regexp.MustCompile(`^(?:` + pattern + `)$`), effect, message}
}

// Read starts to read an object.
func Read(object *v1.Node) Fields {
	f := Fields{Node: object, object: object, taken: map[*v1.Node]bool{}}
	f.Take("apiVersion")
	f.Take("kind")
	f.Take("status")
	f.Take("metadata", "name")
	f.Take("metadata", "namespace")
	return f
}

// In returns the fields below some keys, without taking them.
func (f Fields) In(keys ...string) Fields {
	for _, key := range keys {
		f.Node = f.Node.Get(key)
		f.Path = joinPath(f.Path, key)
	}
	return f
}

// Items returns the items of a list, without taking them.
func (f Fields) Items(keys ...string) (items []Fields) {
	list := f.In(keys...)
	for i, item := range list.Node.Children() {
		items = append(items, Fields{item, fmt.Sprintf("%s[%d]", list.Path, i), f.object, f.taken})
	}
	return items
}

// Take returns a value, and records that all of it is carried over.
func (f Fields) Take(keys ...string) *v1.Node {
	node := f.Node.Get(keys...)
	if node != nil {
		f.taken[node] = true
	}
	return node
}

// Text takes a scalar. Anything else stays, to be listed.
func (f Fields) Text(keys ...string) string {
	if !f.Node.Get(keys...).Scalar() {
		return ""
	}
	return f.Take(keys...).Text
}

// Texts takes the scalars of a list.
func (f Fields) Texts(keys ...string) (texts []string) {
	for _, item := range f.Items(keys...) {
		if item.Node.Scalar() {
			texts = append(texts, item.Text())
		}
	}
	return texts
}

// Bool takes a boolean.
func (f Fields) Bool(keys ...string) bool {
	return f.Node.Get(keys...).Is(v1.BoolNode) && f.Text(keys...) == "true"
}

// TakeIf takes a scalar that has one of some values, with which the old tool does what Slipway does.
func (f Fields) TakeIf(values ...string) bool {
	matches := f.Node.Scalar() && slices.Contains(values, f.Node.Text)
	if matches {
		f.Take()
	}
	return matches
}

// IsSet reports whether there is a value other than false or an empty one.
func (f Fields) IsSet() bool {
	return !isEmpty(f.Node) && (f.Node.Kind != v1.BoolNode || f.Node.Text == "true")
}

// At returns the position of a field, or of the nearest one above it.
func (f Fields) At(keys ...string) v1.Position {
	if f.Node == nil {
		return f.object.At
	}
	return f.Node.Where(keys...)
}

// ListRest lists each field that has not been taken, with the first reason that matches it.
func (f Fields) ListRest(fleet *Fleet, cluster string, reasons []Reason) {
	if f.taken[f.Node] || isEmpty(f.Node) {
		return
	}
	note := Note{Position: f.Node.At, Effect: Dropped, Subject: Subject(f.object), Field: f.Path,
		Message: "Slipway has no such setting"}
	path := listIndex.ReplaceAllString(f.Path, "")
	known := slices.IndexFunc(reasons, func(r Reason) bool { return r.paths.MatchString(path) })
	switch {
	case known >= 0 && !f.partlyTaken():
		note.Effect = reasons[known].effect
		note.Message = reasons[known].message
		fleet.List(cluster, note)
	case f.Node.Scalar():
		fleet.List(cluster, note)
	case f.Node.Kind == v1.ListNode:
		for _, item := range f.Items() {
			item.ListRest(fleet, cluster, reasons)
		}
	default:
		for _, item := range f.Node.Items {
			f.In(item.Key).ListRest(fleet, cluster, reasons)
		}
	}
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

func (f Fields) partlyTaken() bool {
	for _, node := range f.Node.Walk() {
		if f.taken[node] {
			return true
		}
	}
	return false
}

func isEmpty(n *v1.Node) bool { return n.Absent() || n.Text == "" && len(n.Items) == 0 }

func joinPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
