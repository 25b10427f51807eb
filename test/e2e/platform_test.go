package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

const platformFleet = `
{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {version: 1}}
---
apiVersion: slipway.dev/v1
kind: ClusterProfile
metadata: {name: p}
spec: {customManifests: [{platformManifestsSelector: {}}]}
---
apiVersion: v1
kind: Secret
metadata: {name: lease, labels: {slipway.dev/manifest: ""}}
stringData:
  m: "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: '{{.ClusterName}}-lease', namespace: kube-system}}"
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: platformed}, spec: {template: {name: t, version: 1}, profile: p}}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: kube-public}, spec: {template: {name: t, version: 1}, profile: p}}
`

func TestPlatformManifestsGoOnlyWhereSlipwayMayPutThem(t *testing.T) {
	parallel(t, 0, 1, 2)
	management, dir := planes[2], t.TempDir()
	config, err := clientcmd.LoadFromFile(management.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	for _, user := range config.AuthInfos {
		user.Impersonate = "slipway-platform"
	}
	kubeconfig, fleet := filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "fleet.yaml")
	if err := clientcmd.WriteToFile(*config, kubeconfig); err != nil {
		t.Fatal(err)
	}
	s := newSite(t, "--management-kubeconfig", kubeconfig, "--platform-api-group", "coordination.k8s.io")
	s.ok(os.WriteFile(fleet, []byte(platformFleet), 0o600))
	if out := s.exits(1, "apply", "-f", fleet, "--yes"); !strings.Contains(out, "does not let Slipway get leases.coordination.k8s.io") {
		t.Fatal(out)
	}
	s.kubectl(management, "create", "clusterrole", "platform", "--verb", "get,create", "--resource", "leases,namespaces")
	s.kubectl(management, "create", "clusterrolebinding", "platform", "--clusterrole", "platform", "--user", "slipway-platform")
	for attempt := 0; management.Kubectl(t.Context(), "auth", "can-i", "create", "leases", "--as", "slipway-platform").Run() != nil; attempt++ {
		if attempt == 100 {
			t.Fatal("the binding does not take hold")
		}
	}
	s.slipway("apply", "-f", fleet, "--yes")
	if tasks := s.slipway("cluster", "tasks", "platformed"); strings.Contains(tasks, "platform") {
		t.Fatalf("they do not wait for the cluster to be healthy: %s", tasks)
	}
	s.agent("platformed", planes[0])
	s.agent("kube-public", planes[1])
	s.slipway("wait", "cluster", "platformed", "kube-public")
	s.expect(management, "lease -n platformed platformed-lease", ".metadata.namespace", "platformed")
	if out := s.exits(1, "cluster", "logs", "kube-public", "--follow"); !strings.Contains(out, "it exists, and is not this cluster's") {
		t.Fatal(out)
	}
}
