package crd

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// KeptAnnotation holds the values of an object that its present API version cannot show as they are. If they are
// too large for annotations, KeptField in its spec does: one object that cannot be converted fails every list of its kind.
const (
	KeptAnnotation = "slipway.dev/kept-values"
	KeptField      = "keptValues"
)

// fact is a value in the version that it was written in. An object is its facts, and each API version is a view of them.
// Those that a view does not determine go with it in the annotation, and stand until someone edits what they show as.
type fact struct {
	Version int    `json:"version"`
	Key     string `json:"key"`
	Value   any    `json:"value"`
}

// Converter converts the objects of one CRD. It is not safe for concurrent use.
type Converter struct {
	table table
	// served are the versions, the newest first.
	served []int
	ways   map[[2]int]way
}

// NewConverter returns that of a template's CRD.
func NewConverter(crd Object) *Converter {
	c := &Converter{table: tableOf(crd), ways: map[[2]int]way{}}
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(c.table))) {
		if !c.table[number].Retired {
			c.served = append(c.served, number)
		}
	}
	return c
}

// Serves reports whether it knows an apiVersion.
func (c *Converter) Serves(apiVersion string) bool {
	return slices.Contains(c.served, numberOf(apiVersion))
}

func (c *Converter) land(f fact, to int) landing {
	if f.Version == to {
		return landing{f.Key, f.Value, true}
	}
	pair := [2]int{f.Version, to}
	_, known := c.ways[pair]
	if !known {
		c.ways[pair] = c.table.way(f.Version, to)
	}
	return c.ways[pair].carry(f.Key, f.Value)
}

// same reports whether no version can tell two facts apart.
func (c *Converter) same(a, b fact) bool {
	return !slices.ContainsFunc(c.served, func(number int) bool { return !reflect.DeepEqual(c.land(a, number), c.land(b, number)) })
}

// newest returns a fact as the newest version that can say the same has it, so that there is one way to write it.
func (c *Converter) newest(f fact) fact {
	for _, number := range c.served {
		at := c.land(f, number)
		if at.fits && c.same(f, fact{number, at.key, at.value}) {
			return fact{number, at.key, at.value}
		}
	}
	return f
}

// view returns the values that a version shows, and the facts that those do not determine.
func (c *Converter) view(facts []fact, number int) (values Object, kept []fact) {
	values = Object{}
	byKey := map[string][]fact{}
	for _, f := range facts {
		key := c.land(f, number).key
		byKey[key] = append(byKey[key], f)
	}
	for key, rivals := range byKey {
		at := c.land(rivals[0], number)
		if len(rivals) == 1 && at.fits && c.same(rivals[0], fact{number, key, at.value}) {
			values[key] = at.value
			continue
		}
		for i := range rivals {
			rivals[i] = c.newest(rivals[i])
		}
		for _, f := range slices.Backward(inOrder(rivals)) { // The first has the last word.
			at := c.land(f, number)
			if at.fits {
				values[key] = at.value
			}
		}
		kept = append(kept, rivals...)
	}
	return values, inOrder(kept)
}

func inOrder(facts []fact) []fact {
	slices.SortFunc(facts, func(a, b fact) int {
		return cmp.Or(cmp.Compare(b.Version, a.Version), cmp.Compare(a.Key, b.Key), cmp.Compare(fmt.Sprint(a.Value), fmt.Sprint(b.Value)))
	})
	return facts
}

func (c *Converter) facts(object Object) []fact {
	o := &unstructured.Unstructured{Object: object}
	number := numberOf(o.GetAPIVersion())
	var facts []fact
	large, _, _ := unstructured.NestedString(object, "spec", KeptField)
	if json.Unmarshal([]byte(cmp.Or(o.GetAnnotations()[KeptAnnotation], large)), &facts) != nil {
		facts = nil // Whoever can write the object can spoil it, which must not keep all others from being listed.
	}
	written, _, _ := unstructured.NestedMap(object, "spec", "values")
	shown, _ := c.view(facts, number)
	edited := func(key string) bool { return !reflect.DeepEqual(shown[key], written[key]) }
	facts = slices.DeleteFunc(facts, func(f fact) bool { return edited(c.land(f, number).key) })
	for key, value := range written {
		if edited(key) {
			facts = append(facts, fact{number, key, value})
		}
	}
	return facts
}

// Convert returns an object in another apiVersion. Converting that back gives the object.
func (c *Converter) Convert(object Object, apiVersion string) (Object, error) {
	o := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(object)}
	for _, needed := range []string{o.GetAPIVersion(), apiVersion} {
		if !c.Serves(needed) {
			return nil, fmt.Errorf("%s has no version %s", o.GetKind(), needed)
		}
	}
	values, kept := c.view(c.facts(object), numberOf(apiVersion))
	o.SetAPIVersion(apiVersion)
	_, had, _ := unstructured.NestedFieldNoCopy(object, "spec", "values")
	if had || len(values) > 0 {
		if err := unstructured.SetNestedField(o.Object, values, "spec", "values"); err != nil {
			return nil, err
		}
	}
	unstructured.RemoveNestedField(o.Object, "metadata", "annotations", KeptAnnotation)
	unstructured.RemoveNestedField(o.Object, "spec", KeptField)
	if len(o.GetAnnotations()) == 0 {
		o.SetAnnotations(nil)
	}
	if kept == nil {
		return o.Object, nil
	}
	text, err := json.Marshal(kept)
	if err != nil {
		return nil, fmt.Errorf("encode the kept values: %w", err)
	}
	place := []string{"metadata", "annotations", KeptAnnotation}
	annotations := map[string]string{KeptAnnotation: string(text)}
	maps.Copy(annotations, o.GetAnnotations())
	if validation.ValidateAnnotationsSize(annotations) != nil {
		place = []string{"spec", KeptField}
	}
	return o.Object, unstructured.SetNestedField(o.Object, string(text), place...)
}

// Values returns an object's values as a version of the template takes them. One that has not the
// type of its parameter there is among them too, so that the server refuses it and no default takes its place.
func (c *Converter) Values(object Object, number int) Object {
	facts := c.facts(object)
	values, _ := c.view(facts, number)
	for _, f := range inOrder(facts) {
		at := c.land(f, number)
		if at.key != "" && values[at.key] == nil {
			values[at.key] = at.value
		}
	}
	return values
}
