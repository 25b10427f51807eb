package render_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
)

// pool is a cluster of Cluster API, with the revision that has been released to it.
type pool struct {
	*testing.T
	stored   render.Stored
	released *revision.Revision
}

const poolObjects = `
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: a}}
---
{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, metadata: {name: workers}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: DevMachineTemplate, metadata: {name: workers}, spec: {size: {{ .size }} }}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: workers}
spec:
  replicas: {{ .replicas }}
  template:
    spec:
      bootstrap: {configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: workers}}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: workers}`

// release returns the names of the bootstrap and the machine template.
func (p *pool) release(maxPods int, values string) (bootstrap, machine string) {
	p.Helper()
	p.stored.Released = func(context.Context, string) (*revision.Revision, error) { return p.released, nil }
	spec := `parameters: [{key: size, type: string, default: small}, {key: replicas, type: number, default: 1}],
		infrastructure: {driver: cluster-api, sections: [{name: all, body: %q}]}`
	profile := head + "kind: ClusterProfile, metadata: {name: default-client-cluster-profile}, spec: {kubeletConfiguration: {maxPods: %d}}}"
	fleet := prepare(p.T, p.stored, render.Environment{Refresh: map[string]bool{"a": true}},
		template(1, fmt.Sprintf(spec, poolObjects), "x"), fmt.Sprintf(profile, maxPods), cluster("a", 1, values))
	next, problems := fleet.Clusters[0].Render(p.Context())
	if next == nil {
		p.Fatal(problems)
	}
	p.stored, p.released = fleet.AsStored(), next
	objects := next.Infrastructure[0].Objects
	bootstrap, machine = objects[1].Name, objects[2].Name
	refs := gjson.GetBytes(objects[3].JSON, "[metadata.name,spec.template.spec.bootstrap.configRef.name,spec.template.spec.infrastructureRef.name]")
	if refs.Raw != fmt.Sprintf(`["workers",%q,%q]`, bootstrap, machine) || gjson.GetBytes(objects[1].JSON, "metadata.name").Str != bootstrap {
		p.Fatalf("the templates are %s and %s, and the pool has %s", bootstrap, machine, refs)
	}
	return bootstrap, machine
}

func TestNewContentGivesATemplateANewName(t *testing.T) {
	p := &pool{T: t}
	first, machine := p.release(10, "")
	if !regexp.MustCompile(`^workers-[0-9a-f]{10}$`).MatchString(first) || machine != "workers" {
		t.Fatalf("got %s and %s", first, machine)
	}
	if bootstrap, _ := p.release(10, "replicas: 2"); bootstrap != first {
		t.Errorf("scaling has renamed %s to %s", first, bootstrap)
	}
	second, machine := p.release(20, "")
	if second == first || machine != "workers" {
		t.Errorf("new settings have given %s and %s", second, machine)
	}
	seen := map[string]bool{machine: true}
	for _, size := range []string{"medium", "large"} {
		bootstrap, machine := p.release(20, "size: "+size)
		if bootstrap != second || seen[machine] {
			t.Errorf("size %s has given %s and %s", size, bootstrap, machine)
		}
		seen[machine] = true
	}
}

func TestATemplateThatWasReleasedUnderItsOwnNameKeepsItUntilItChanges(t *testing.T) {
	p := &pool{T: t}
	hashed, _ := p.release(10, "")
	for i, object := range p.released.Infrastructure[0].Objects {
		object.Name = strings.Replace(object.Name, hashed, "workers", 1)
		object.JSON = []byte(strings.ReplaceAll(string(object.JSON), hashed, "workers"))
		p.released.Infrastructure[0].Objects[i] = object
	}
	for _, values := range []string{"", "replicas: 3"} {
		if bootstrap, _ := p.release(10, values); bootstrap != "workers" {
			t.Fatalf("with %q it is renamed to %s", values, bootstrap)
		}
	}
	before := p.released
	if bootstrap, _ := p.release(20, ""); bootstrap == "workers" {
		t.Error("it is edited in place")
	}
	for _, changes := range [][]v1.ObjectChange{plan.Diff(before, p.released), plan.Diff(p.released, before)} {
		if first := changes[0]; len(first.Fields) != 1 || !strings.Contains(first.Note, "replaces the machines") {
			t.Errorf("a plan shows %s with %+v", first.Note, first.Fields)
		}
	}
}
