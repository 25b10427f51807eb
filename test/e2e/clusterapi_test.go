package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-fleet/slipway/test/lab"
)

// installClusterAPI gives a control plane the CRDs of Cluster API and of its Docker provider. The tests play their controllers.
func (s site) installClusterAPI(in *lab.ControlPlane) {
	s.Helper()
	core, err := lab.Module(s.Context(), "sigs.k8s.io/cluster-api@v1.14.2")
	s.ok(err)
	provider, err := lab.Module(s.Context(), "sigs.k8s.io/cluster-api/test@v1.14.2")
	s.ok(err)
	var files []string
	for dir, names := range map[string]string{
		core + "/core": "clusters machinedeployments machinehealthchecks", core + "/controlplane/kubeadm": "kubeadmcontrolplanes",
		core + "/bootstrap/kubeadm": "kubeadmconfigtemplates", provider + "/infrastructure/docker": "devclusters devmachinetemplates",
	} {
		for name := range strings.FieldsSeq(names) {
			found, err := filepath.Glob(dir + "/config/crd/bases/*_" + name + ".yaml")
			s.ok(err)
			files = append(files, "-f", found[0])
		}
	}
	s.kubectl(in, append([]string{"apply", "--server-side"}, files...)...)
	s.kubectl(in, append([]string{"wait", "--for", "condition=Established"}, files...)...)
}

// condition has an object of lab-1 report one, as its controller would.
func (s site) condition(in *lab.ControlPlane, object, kind, status, message string) {
	s.Helper()
	generation := s.get(in, object+" -n lab-1", ".metadata.generation")
	s.kubectl(in, "patch", object, "-n", "lab-1", "--subresource", "status", "--type", "merge", "-p", fmt.Sprintf(`{"status": {"observedGeneration": %s,
		"conditions": [{"type": %q, "status": %q, "reason": "Because", "message": %q, "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`, generation, kind, status, message))
}

func (s site) awaitLog(text string) {
	s.Helper()
	s.eventually("the log says "+text, func() bool { return strings.Contains(s.slipway("cluster", "logs", "lab-1"), text) })
}

func TestClusterAPIBuildsTheExample(t *testing.T) {
	parallel(t, 2)
	management, made := planes[2], ownCluster(t)
	flags := []string{"--management-kubeconfig", management.Kubeconfig, "--agent-image-name", "example.org/slipway:1"}
	s := newStoppedSite(t)
	s.ok(s.Start(t.Context(), flags...))
	s.installClusterAPI(management)
	s.ok(made.Node.SetTaints(t.Context(), corev1.Taint{Key: "node.cluster.x-k8s.io/uninitialized", Effect: corev1.TaintEffectNoSchedule}))
	fleet := filepath.Join(s.Dir, "fleet")
	s.ok(os.CopyFS(fleet, os.DirFS("../../examples/cluster-api")))
	declared, apply := filepath.Join(fleet, "cluster.yaml"), []string{"apply", "-f", fleet, "--yes"}
	const cluster, controlPlane, workers = "clusters.cluster.x-k8s.io/lab-1", "kubeadmcontrolplane/lab-1", "machinedeployment/lab-1-workers"

	t.Log("what the management cluster would refuse is found by the plan")
	s.edit(filepath.Join(fleet, "templates/docker/cluster.yaml"), "  replicas: {{ .workers }}", "  copies: {{ .workers }}")
	s.contains(s.exits(1, apply...), "MachineDeployment lab-1-workers", "copies")
	s.edit(filepath.Join(fleet, "templates/docker/cluster.yaml"), "copies", "replicas")

	s.edit(filepath.Join(fleet, "templates/docker/provider.yaml"), "---\n", `---
{{ if eq .kubernetes "v1.34.3" }}{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {slipway.dev/prune: "false"}}}{{ end }}
---
`)
	s.contains(s.slipway(apply...), "apply 7 objects in the management cluster")
	s.expect(management, cluster+" -n lab-1", ".spec.clusterNetwork.pods.cidrBlocks[0]", "10.244.0.0/16")
	s.expect(management, workers+" -n lab-1", ".spec.template.spec.deletion.nodeDrainTimeoutSeconds", "120")
	s.expect(management, controlPlane+" -n lab-1", `.spec.kubeadmConfigSpec.clusterConfiguration.apiServer.extraArgs[?(@.name=="profiling")].value`, "false")
	bootstrap := func() string {
		return s.get(management, workers+" -n lab-1", "..configRef.name")
	}
	first := bootstrap()
	s.contains(s.kubectl(management, "get", "kubeadmconfigtemplate", first, "-n", "lab-1", "-o", "jsonpath={..files[0].content}"), `"failSwapOn":false`)

	t.Log("the task follows the conditions, also after a restart")
	s.condition(management, cluster, "InfrastructureReady", "False", "no load balancer yet")
	s.awaitLog("no load balancer yet")
	s.Server.Stop()
	s.ok(s.Start(t.Context(), flags...))
	s.kubectl(management, "create", "secret", "generic", "lab-1-kubeconfig", "-n", "lab-1", "--from-file", "value="+made.Kubeconfig)
	s.installedAgent("lab-1", made)
	s.awaitLog("Cluster lab-1 is not available yet")
	s.condition(management, cluster, "Available", "True", "")
	s.awaitMachines("lab-1", "Ready")
	s.contains(s.slipway("cluster", "kubeconfig", "lab-1"), strings.TrimSuffix(made.Config.Host, "/"))

	t.Log("platform manifests land beside the objects, once the cluster is healthy")
	s.expect(made, "daemonset kindnet -n kube-system", ".status.numberReady", "1")
	s.slipway("wait", "cluster", "lab-1", "--timeout", "1m")
	s.expect(management, "machinehealthcheck workers -n lab-1", ".spec.clusterName", "lab-1")

	t.Log("an old machine template stays until the machines are replaced")
	s.condition(management, controlPlane, "RollingOut", "False", "")
	s.edit(declared, "workers: 2", "workers: 2, kubernetes: v1.35.0")
	s.contains(s.slipway(append(apply, "--approve")...), "upgrading Kubernetes cannot be undone")
	s.awaitLog("KubeadmControlPlane lab-1 waits for its controller")
	s.condition(management, controlPlane, "RollingOut", "True", "1 of 2 machines")
	s.awaitLog("1 of 2 machines")
	s.expect(management, "devmachinetemplates -n lab-1", ".items[*].metadata.name", "node-v1.34.3 node-v1.35.0")
	s.condition(management, controlPlane, "RollingOut", "False", "")
	s.awaitMachines("lab-1", "Ready")
	s.expect(management, "devmachinetemplates -n lab-1", ".items[*].metadata.name", "node-v1.35.0")
	s.kubectl(management, "get", "configmap", "kept", "-n", "lab-1")

	t.Log("only new settings give the workers a new bootstrap template")
	if bootstrap() != first {
		t.Fatalf("the template was %s, and is now %s", first, bootstrap())
	}
	s.edit(filepath.Join(fleet, "profile.yaml"), "failSwapOn: false", "failSwapOn: false\n    maxPods: 99")
	s.slipway(apply...)
	s.contains(s.slipway("cluster", "refresh-profile", "lab-1", "--yes"), "it takes the place of "+first, "maxPods", "replaces the control plane's machines")
	s.awaitLog("KubeadmControlPlane lab-1 waits for its controller")
	s.condition(management, controlPlane, "RollingOut", "False", "")
	s.awaitMachines("lab-1", "Ready")
	s.expect(management, "kubeadmconfigtemplates -n lab-1", ".items[*].metadata.name", bootstrap())
	if bootstrap() == first {
		t.Fatal("the workers keep their template")
	}

	t.Log("fewer machines need approval, and so does mending drift")
	s.edit(declared, "workers: 2", "workers: 1")
	s.contains(s.exits(3, apply...), "MachineDeployment lab-1/lab-1-workers")
	s.slipway("approve", s.openPlan("lab-1"), "--wait", "--timeout", "1m")
	s.kubectl(management, "scale", workers, "-n", "lab-1", "--replicas", "5")
	s.contains(s.exits(0, "cluster", "check", "lab-1"), "replicas of MachineDeployment lab-1-workers")
	s.slipway("approve", s.openPlan("lab-1"), "--wait", "--timeout", "1m")
	s.expect(management, workers+" -n lab-1", ".spec.replicas", "1")

	t.Log("the Cluster goes first, and the rest waits for it")
	s.kubectl(management, "patch", cluster, "-n", "lab-1", "--type", "merge", "-p", `{"metadata": {"finalizers": ["cluster.cluster.x-k8s.io"]}}`)
	s.slipway("delete", "cluster", "lab-1", "--destroy", "--wait=false")
	s.awaitLog("it is held by cluster.cluster.x-k8s.io")
	s.expect(management, "devcluster,kubeadmcontrolplane,machinedeployment -n lab-1", ".items[*].metadata.name", "lab-1 lab-1 lab-1-workers")
	s.kubectl(management, "patch", cluster, "-n", "lab-1", "--type", "merge", "-p", `{"metadata": {"finalizers": null}}`)
	s.expectGone(management, "namespace lab-1")
	s.expect(management, "devcluster,kubeadmcontrolplane,machinedeployment -n lab-1", ".items[*].metadata.name", "")
	s.eventually("the cluster is gone", func() bool { return !strings.Contains(s.slipway("get", "clusters"), "lab-1") })
}
