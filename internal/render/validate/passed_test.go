package validate

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func manifestOf(t *testing.T, format string, args ...any) Manifest {
	t.Helper()
	root := &v1.Node{}
	if err := root.UnmarshalJSON(fmt.Appendf(nil, format, args...)); err != nil {
		t.Fatal(err)
	}
	return Manifest{Root: root, Object: v1.Object{JSON: root.AppendJSON(nil)}}
}

func TestAResourceThatHasPassedBeforeGetsTheSameResult(t *testing.T) {
	t.Parallel()
	var definitions []*definition
	for _, limit := range []int{2, 4} {
		crd := manifestOf(t, `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"ws.a.org"},
			"spec":{"group":"a.org","scope":"Cluster","names":{"kind":"W","plural":"ws"},"versions":[{"name":"v1","served":true,"storage":true,
			"schema":{"openAPIV3Schema":{"type":"object","properties":{"text":{"type":"string"},
			"size":{"type":"integer","x-kubernetes-validations":[{"rule":"self < %d"}]}}}}}]}}`, limit)
		definitions = append(definitions, compile(crd.Root, crd.JSON))
	}
	var passed passedResources
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		text := []string{"a", "hunter2"}[random.IntN(2)]
		m := manifestOf(t, `{"apiVersion":"a.org/v1","kind":"W","metadata":{"name":"w"},"size":%d,"text":%q}`, random.IntN(5), text)
		if text == "hunter2" {
			m.Root.Get("text").Secret = true
			m.Secrets = []string{"/text"}
		}
		d := definitions[random.IntN(2)]
		coldBudget := random.Int64N(8) - 1
		budget := coldBudget
		_, want := d.check(m, "v1", &coldBudget)
		got := passed.check(d, m, "v1", &budget)
		if diff := cmp.Diff(want, got); diff != "" || budget != coldBudget {
			t.Fatalf("%s: %d of the budget are left, want %d\n%s", m.JSON, budget, coldBudget, diff)
		}
	}
	if len(passed.costs) != 2+4 {
		t.Errorf("%d resources are kept, want one for each valid size", len(passed.costs))
	}
	for resource := range passed.costs {
		if strings.Contains(resource.json, "hunter2") {
			t.Errorf("a secret is kept: %s", resource.json)
		}
	}
}
