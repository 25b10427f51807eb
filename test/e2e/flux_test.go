package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/test/lab"
)

const fluxFleet = `
apiVersion: slipway.dev/v1
kind: Template
metadata: {name: bare}
spec: {version: 1}
---
apiVersion: slipway.dev/v1
kind: Cluster
metadata: {name: a}
spec:
  template: {name: bare, version: 1}
  groups:
    - name: flux
      body: |
        apiVersion: fluxcd.controlplane.io/v1
        kind: FluxInstance
        metadata: {name: flux, namespace: flux-system}
        spec:
          distribution: {version: 2.x, registry: ghcr.io/fluxcd}
          components: [source-controller, kustomize-controller, helm-controller, notification-controller, image-reflector-controller, image-automation-controller]
          cluster: {multitenant: true}
          storage: {class: standard, size: 1Gi}
          sync: {kind: OCIRepository, url: "oci://registry.example.org/fleet", ref: latest, path: .}
`

// tenantObjects are in versions that 2.4.0 serves, and 2.9.4 mostly does not.
const tenantObjects = `
{apiVersion: source.toolkit.fluxcd.io/v1beta2, kind: OCIRepository, metadata: {name: t}, spec: {url: "oci://registry.example.org/shop", interval: 5m, ref: {semver: 1.x}}}
---
{apiVersion: source.toolkit.fluxcd.io/v1beta2, kind: GitRepository, metadata: {name: t}, spec: {url: "https://git.example.org/shop", interval: 5m}}
---
{apiVersion: image.toolkit.fluxcd.io/v1beta2, kind: ImageRepository, metadata: {name: t}, spec: {image: registry.example.org/shop, interval: 5m}}
---
{apiVersion: image.toolkit.fluxcd.io/v1beta2, kind: ImagePolicy, metadata: {name: t}, spec: {imageRepositoryRef: {name: t}, policy: {semver: {range: 1.x}}}}
---
{apiVersion: image.toolkit.fluxcd.io/v1beta2, kind: ImageUpdateAutomation, metadata: {name: t}, spec: {interval: 5m, sourceRef: {kind: GitRepository, name: t}}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: t}, spec: {interval: 5m, chartRef: {kind: OCIRepository, name: t}, values: {replicas: 3}}}
`

func TestFluxIsUpgradedThroughAPlanAndLosesNoResource(t *testing.T) {
	parallel(t, 2)
	manifests := lab.FluxManifests()
	if manifests == "" {
		t.Skip("FLUX_MANIFESTS names no folder with the releases v2.4.0 and v2.9.4")
	}
	s, plane := newSite(t), planes[2]
	fleet, tenant := filepath.Join(s.Dir, "fleet.yaml"), filepath.Join(s.Dir, "tenant.yaml")
	s.ok(os.WriteFile(fleet, []byte(fluxFleet), 0o600))
	s.ok(os.WriteFile(tenant, []byte(tenantObjects), 0o600))
	s.slipway("flux", "import", filepath.Join(manifests, "v2.4.0"))
	s.slipway("apply", "-f", fleet, "--yes")
	s.agent("a", plane)
	s.expect(plane, "deployment source-controller -n flux-system", ".spec.template.spec.containers[0].image", "ghcr.io/fluxcd/source-controller:v1.4.1")
	s.awaitSynced("a")
	s.kubectl(plane, "apply", "--server-side", "-f", tenant)
	resources := func() string {
		return s.kubectl(plane, "get", "ocirepositories,gitrepositories,imagerepositories,imagepolicies,imageupdateautomations,helmreleases,kustomizations", "-A", "-o",
			`jsonpath={range .items[*]}{.kind} {.metadata.uid} {.spec.url}{.spec.ref}{.spec.image}{.spec.policy}{.spec.sourceRef}{.spec.values}{"\n"}{end}`)
	}
	before := resources()

	s.slipway("flux", "import", filepath.Join(manifests, "v2.9.4"))
	if plan := s.slipway("flux", "update", "--yes"); !strings.Contains(plan, "Flux moves from v2.4.0 to v2.9.4") || !strings.Contains(plan, "source-controller v1.4.1 → v1.9.4") {
		t.Fatal(plan)
	}
	s.awaitSynced("a")
	s.expect(plane, "deployment source-controller -n flux-system", ".spec.template.spec.containers[0].image", "ghcr.io/fluxcd/source-controller:v1.9.4")
	s.kubectl(plane, "rollout", "status", "deployments", "-n", "flux-system", "--timeout", "2m")
	s.expect(plane, "persistentvolumeclaims -n flux-system", ".items[*].status.phase", "Bound")
	for _, crd := range []string{"ocirepositories.source", "imagerepositories.image", "imagepolicies.image", "imageupdateautomations.image"} {
		s.expect(plane, "crd "+crd+".toolkit.fluxcd.io", ".status.storedVersions", `["v1"]`)
	}
	s.ok(os.RemoveAll(plane.Kubeconfig + ".cache")) // It remembers the versions that are gone.
	if after := resources(); after != before || strings.Count(after, "\n") != 8 {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}
