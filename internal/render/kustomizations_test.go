package render_test

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-fleet/slipway/internal/kube/kustomizer"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/kustomize"
)

func TestAKustomizationIsBuiltOnceAndThenReused(t *testing.T) {
	t.Parallel()
	overlay := func(version int, namespace, scope string) string {
		crd := `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.org}, spec: {group: example.org,
		  scope: ` + scope + `, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
		return fmt.Sprintf(head+`kind: Template, metadata: {name: t}, spec: {version: %d, groups: [{name: main, namespace: %s, kustomize: {dir: ., files: {
		  kustomization.yaml: "resources: [w.yaml]", w.yaml: "{apiVersion: example.org/v1, kind: Widget, metadata: {name: w}}"}}}, {name: crd, body: %q}]}}`,
			version, namespace, strings.ReplaceAll(crd, "\t", " "))
	}
	const profile = head + `kind: ClusterProfile, metadata: {name: p}, spec: {patches: [{target: {kind: Widget},
	  patch: "[{op: add, path: /metadata/labels, value: {patched: x}}]"}]}}`

	var builds atomic.Int32
	var stored render.Stored
	build, entries := kustomizer.New().Builder(t.Context()), map[string][]byte{}
	for i, step := range []struct {
		template  string
		version   int
		namespace string
		builds    int32
	}{
		{overlay(1, "shop", "Namespaced"), 1, "shop", 1},
		{overlay(1, "shop", "Namespaced"), 1, "shop", 0},
		{overlay(2, "other", "Namespaced"), 2, "other", 1},
		{overlay(3, "other", "Cluster"), 3, "", 1},
	} {
		cache := &render.Cache{Objects: &revision.Pool{}, Read: func(key string) []byte { return entries[key] }}
		env := render.Environment{Cache: cache, Kustomize: func(inputs kustomize.Inputs) ([]byte, error) {
			builds.Add(1)
			return build(inputs)
		}}
		documents := strings.ReplaceAll(step.template+"\n---\n"+profile, "\t", " ")
		profiled := func(name string) string {
			return strings.Replace(cluster(name, step.version, ""), "values: {}", "profile: p", 1)
		}
		fleet := prepare(t, stored, env, documents, profiled("a"), profiled("b"))
		released := map[string]*revision.Revision{}
		for _, c := range fleet.Clusters {
			rendered, _, problems := c.RenderChange(t.Context())
			if rendered == nil {
				t.Fatal(fleet.Problems(), problems)
			}
			if got := rendered.Groups[0].Objects[0]; got.Namespace != step.namespace || !strings.Contains(string(got.JSON), "patched") {
				t.Errorf("step %d: got %s, want it patched and in %q", i, got.JSON, step.namespace)
			}
			released[c.Spec.Name] = rendered
		}
		if got := builds.Swap(0); got != step.builds {
			t.Errorf("step %d: got %d builds, want %d", i, got, step.builds)
		}
		maps.Copy(entries, cache.Added())
		stored = fleet.AsStored()
		stored.Released = func(_ context.Context, name string) (*revision.Revision, error) { return released[name], nil }
	}
}
