package crd

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// table is what conversion knows of a template, by version.
type table map[int]version

type version struct {
	Parameters map[string]form.Shape `json:"parameters,omitempty"`
	Migrations []v1.MigrationStep    `json:"migrations,omitempty"`
	// Retired tells that it is no longer served. Its migrations still lead from older ones to newer.
	Retired bool `json:"retired,omitempty"`
}

// describe leaves out what migrations set: like a default, that is the server's to supply, and no value of the user's.
func describe(parameters *form.Schema, migrations []v1.MigrationStep) version {
	v := version{Parameters: map[string]form.Shape{}}
	for _, p := range parameters.Params {
		v.Parameters[p.Key] = p.Shape()
	}
	for _, step := range migrations {
		v.Migrations = append(v.Migrations, v1.MigrationStep{From: step.From, Drop: step.Drop, Rename: step.Rename, Map: step.Map})
	}
	return v
}

func tableOf(crd Object) table {
	t := table{}
	text, _, _ := unstructured.NestedString(crd, "metadata", "annotations", tableAnnotation)
	_ = json.Unmarshal([]byte(text), &t) // One that lacks it has no version that can be converted.
	return t
}

// way leads from one version to another.
type way struct {
	// steps lead from the older of the two to the newer.
	steps form.Steps
	down  bool
	to    map[string]form.Shape
	// older holds, for the way down, the key that each has come from, and mapped all the texts that the steps change.
	older  map[string]string
	mapped []string
}

func (t table) way(from, to int) way {
	w := way{down: from > to, to: t[to].Parameters, older: map[string]string{}}
	for _, number := range slices.Sorted(maps.Keys(t)) {
		if number <= max(from, to) {
			w.steps = w.steps.With(t[number].Migrations)
		}
	}
	w.steps = w.steps.Since(min(from, to))
	for _, key := range slices.Sorted(maps.Keys(w.to)) {
		newer, kept := w.steps.Key(key)
		if kept && (w.older[newer] == "" || newer != key) { // As on the server, a renamed key beats one that had the name.
			w.older[newer] = key
		}
	}
	for _, step := range w.steps {
		for _, texts := range step.Map {
			w.mapped = slices.AppendSeq(w.mapped, maps.Keys(texts))
		}
	}
	slices.Sort(w.mapped)
	return w
}

// landing is what a version makes of a value. It has no key if the version has no place for it.
type landing struct {
	key   string
	value any
	// fits tells that it has the type of that parameter. Otherwise it is as it was.
	fits bool
}

func (w way) carry(key string, value any) landing {
	to, kept := w.steps.Key(key)
	if w.down {
		to, kept = w.older[key], true
	}
	shape, known := w.to[to]
	if !kept || !known {
		return landing{}
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	fits, carried := isList == shape.List, make([]any, len(items))
	for i := 0; i < len(items) && fits; i++ {
		switch item := items[i].(type) {
		case Object:
			isPassword := form.IsReference(tree.From(item, v1.Position{}))
			carried[i], fits = item, shape.Type == "password" && isPassword || shape.Type == "object" && !isPassword
		case string, bool:
			carried[i], fits = shape.Read(w.text(key, to, fmt.Sprint(item)))
		case int64, float64:
			carried[i], fits = shape.Read(w.text(key, to, tree.FormatNumber(item)))
		default:
			fits = false
		}
	}
	switch {
	case !fits:
		return landing{key: to, value: value}
	case isList:
		return landing{to, carried, true}
	}
	return landing{to, carried[0], true}
}

// text goes down by finding a text that leads up to this one: itself if it can, and one that the older version offers if there is any.
func (w way) text(from, to, text string) string {
	if !w.down {
		return w.steps.Text(from, text)
	}
	sources := slices.DeleteFunc(append([]string{text}, w.mapped...), func(old string) bool { return w.steps.Text(to, old) != text })
	i := slices.IndexFunc(sources, func(old string) bool { return slices.Contains(w.to[to].Choices, old) })
	if i >= 0 {
		return sources[i]
	}
	return append(sources, text)[0]
}
