package services_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestThePlansRendersShareABudget(t *testing.T) {
	s := newServer(t)
	const head = "{apiVersion: slipway.dev/v1, kind: "
	// Each render is charged nearly all of its operations, for little real work.
	docs := []string{head + `Template, metadata: {name: t}, spec: {version: 1, groups: [{name: g, body: '{{ $_ := trimAll (repeat 78000 "x") (repeat 78000 "y") }}'}]}}`}
	for i := range 100 {
		docs = append(docs, fmt.Sprintf(head+"Cluster, metadata: {name: c%d}, spec: {template: {name: t, version: 1}}}", i))
	}
	s.ok(second(s.Planner.Plan(s.ctx, change(v1.ThenCheck, docs[:11]...))))
	s.refused(second(s.Planner.Plan(s.ctx, change(v1.ThenCheck, docs...))), "limit on the work of all its renders")
}

func TestARequestIsHeldToItsLimitsAsAWhole(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("10.0.0.1"))
	files := func(count int, text string) (c v1.Change) {
		for i := range count {
			c.Files = append(c.Files, v1.File{Name: fmt.Sprint(i, ".yaml"), Content: []byte(text)})
		}
		return c
	}
	aliases := "a: &a " + strings.Repeat("x", 6400) + "\nb: [" + strings.Repeat("*a,", 6000) + "]"
	pattern := `{apiVersion: slipway.dev/v1, kind: Catalog, metadata: {name: p}, spec: {fields: [{key: v, type: string, pattern: "[a-z]{1,1000}[0-9]"}],
	  records: [{name: r, values: {v: ` + strings.Repeat("a", 100_000) + "}}]}}"
	name := change(v1.ThenCheck, catalog()).Documents[0].Node().TextOf("metadata", "name")
	table := &v1.RecordFile{Name: "f.csv", Content: []byte("ip\n" + strings.Repeat("x\n", 1_000_001))}
	wide := &v1.RecordFile{Name: "f.csv", Content: []byte("ip\n" + strings.Repeat("x,,,,,,,,,\n", 300_001))}
	for want, request := range map[string]v1.Change{
		"aliases exceed the limit":        files(3, aliases),
		"limit of 1000000 items":          files(1, "a: ["+strings.Repeat("1,", 1_500_000)+"]"),
		"limit of 4000000 keys":           files(5, "#"+strings.Repeat(",", 900_000)),
		"documents exceed the limit":      files(1, strings.Repeat("- a\n", 100_001)),
		"limit of 10000 problems":         files(1, "{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {parameters: ["+strings.Repeat("0,", 20_000)+"]}}"),
		"limit on a regular expression's": files(1, strings.ReplaceAll(pattern, "\t", "")),
		"limit of 100000 problems":        files(1, strings.Repeat("{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {parameters: ["+strings.Repeat("0,", 9000)+"]}}\n---\n", 12)),
		"3000000 cells":                   {Records: &v1.RecordEdits{Catalog: name, Import: wide}},
		"limit of 1000000 rows":           {Records: &v1.RecordEdits{Catalog: name, Import: table}},
	} {
		if _, err := s.Planner.Plan(s.ctx, request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want an error with %q", err, want)
		}
	}
}

func TestPatternsThatObjectsMeetHaveALimit(t *testing.T) {
	s := newServer(t)
	const body = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.org}, spec: {group: example.org,
  scope: Cluster, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, properties: {v: {type: string, pattern: "[a-z]{1,1000}[0-9]"} } } } }]} }
---
{apiVersion: example.org/v1, kind: Widget, metadata: {name: w}, v: "{{ repeat 20000 "a" }}"}`
	s.refused(second(s.try(
		fmt.Sprintf("{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {version: 1, groups: [{name: g, body: %q}]}}", body),
		"{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: a}, spec: {template: {name: t, version: 1}}}",
	)), "limit on a regular expression's work")
}

func TestLargeRendersOfSeveralPlansAllEnd(t *testing.T) {
	s := newServer(t)
	docs := []string{template(1, "", "", `{{ repeat 150000000 "x" | len }}`), cluster("a", ""), cluster("b", "")}
	failures := make(chan error)
	for range 2 {
		go func() { failures <- second(s.Planner.Plan(s.ctx, change(v1.ThenCheck, docs...))) }()
	}
	for range 2 {
		s.ok(<-failures)
	}
}
