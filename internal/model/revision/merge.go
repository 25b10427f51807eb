package revision

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Merge returns the revision with the change from base to next, and with nothing else in which base differs from it.
// It fails if both differences touch one field.
func (r *Revision) Merge(base, next *Revision) (*Revision, error) {
	if r.Equal(base) {
		return next, nil
	}
	before := base.objectsByPlace()
	after := next.objectsByPlace()
	if !bytes.Equal(base.Blueprint, next.Blueprint) || len(before) != len(after) {
		return nil, errors.New("it changes the machines or the set of objects")
	}
	sections := r.stored()
	for i, section := range sections {
		sections[i].Objects = slices.Clone(section.Objects)
		for j, object := range section.Objects {
			place := objectPlace{section.Name, object.ObjectID}
			var err error
			if sections[i].Objects[j], err = mergeObject(object, before[place], after[place]); err != nil {
				return nil, fmt.Errorf("%s: %w", object.ObjectID, err)
			}
		}
	}
	return r.withSections(sections), nil
}

type objectPlace struct {
	section string
	id      v1.ObjectID
}

func (r *Revision) objectsByPlace() map[objectPlace][]v1.Object {
	objects := map[objectPlace][]v1.Object{}
	for section, object := range Objects(r.stored()) {
		place := objectPlace{section.Name, object.ObjectID}
		objects[place] = append(objects[place], object) // A driver's documents may have no name.
	}
	return objects
}

var errBothChange = errors.New("both change one field")

func mergeObject(o v1.Object, base, next []v1.Object) (v1.Object, error) {
	if base != nil && slices.EqualFunc(base, next, equalObjects) {
		return o, nil
	}
	if base == nil && o.Hidden() == nil { // It is no longer rendered, and holds no key.
		return o, nil
	}
	if len(base) != 1 || len(next) != 1 {
		return o, errBothChange
	}
	var roots [3]v1.Node
	for i, object := range []v1.Object{o, base[0], next[0]} {
		if err := roots[i].UnmarshalJSON(object.JSON); err != nil {
			return o, err
		}
	}
	if !mergeInto(&roots[0], &roots[1], &roots[2]) {
		return o, errBothChange
	}
	o.JSON = roots[0].AppendJSON(nil)
	return o, nil
}

// mergeInto reports whether the change from base to next could be made in a node.
func mergeInto(node, base, next *v1.Node) bool {
	same := func(a, b *v1.Node) bool { return bytes.Equal(a.AppendJSON(nil), b.AppendJSON(nil)) }
	switch {
	case next == nil:
		return false
	case same(base, next):
		return true
	case node == nil:
		return false
	case same(node, base):
		*node = *next
		return true
	case len(base.Items) == 0 || len(base.Items) != len(next.Items) || node.Kind != base.Kind:
		return false
	case base.Kind == v1.ListNode && len(node.Items) != len(base.Items):
		return false
	}
	for i, item := range base.Items {
		own := node.Get(item.Key)
		changed := next.Get(item.Key)
		if base.Kind == v1.ListNode {
			own, changed = node.Items[i], next.Items[i]
		}
		if !mergeInto(own, item, changed) {
			return false
		}
	}
	return true
}
