package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	appsv1 "k8s.io/client-go/applyconfigurations/apps/v1"
	"k8s.io/client-go/kubernetes"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

// joinedCluster is one test's own cluster, since the manifests have fixed names.
type joinedCluster struct {
	*testing.T
	*lab.ControlPlane
	client kubernetes.Interface
}

func newJoinedCluster(t *testing.T, flags lab.Flags) joinedCluster {
	cluster, err := lab.StartCluster(t.Context(), filepath.Join(t.TempDir(), "kubeconfig"), flags)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cluster.Stop() })
	return joinedCluster{t, cluster, kubernetes.NewForConfigOrDie(cluster.Config)}
}

func (c joinedCluster) kubectl(input []byte, args ...string) string {
	c.Helper()
	cmd := c.Kubectl(c.Context(), append(args, "-n", Namespace)...)
	cmd.Stdin = bytes.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.Fatalf("kubectl %v: %s", args, out)
	}
	return string(out)
}

func (c joinedCluster) join(install Install) {
	c.Helper()
	list := map[string]any{"apiVersion": "v1", "kind": "List", "items": must(install.Manifests())}
	c.kubectl(must(json.Marshal(list)), "apply", "-f", "-")
}

// awaitPod returns the name of a pod that has an image, is not being deleted, and meets a condition.
func (c joinedCluster) awaitPod(image string, meets func(corev1.Pod) bool) (name string) {
	c.Helper()
	err := wait.PollUntilContextTimeout(c.Context(), 100*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		pods, err := c.client.CoreV1().Pods(Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		for _, pod := range pods.Items {
			if pod.Spec.Containers[0].Image == image && pod.DeletionTimestamp == nil && meets(pod) {
				name = pod.Name
			}
		}
		return name != "", nil
	})
	if err != nil {
		c.Fatalf("wait for a pod of %s: %v\n%s", image, err, c.kubectl(nil, "get", "events"))
	}
	return name
}

func podRuns(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }

func podIsUnschedulable(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
}

func TestTheAgentRunsWhereCriticalPodsNeedAQuota(t *testing.T) {
	t.Parallel()
	c := newJoinedCluster(t, must(lab.LimitCriticalPods(t.TempDir())))
	c.join(Install{Image: "slipway:1"})
	first := c.awaitPod("slipway:1", podRuns)

	t.Log("a pod that is still terminating does not block the next")
	c.kubectl(nil, "patch", "pod", first, "-p", `{"metadata": {"finalizers": ["example.org/hold"]}}`)
	c.kubectl(nil, "delete", "pod", first, "--wait=false")
	c.awaitPod("slipway:1", podRuns)
	c.kubectl(nil, "patch", "pod", first, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)

	t.Log("another image replaces it")
	c.join(Install{Image: "slipway:2"})
	c.awaitPod("slipway:2", podRuns)
}

func TestTheAgentRunsOnANodeThatWaitsForAddOns(t *testing.T) {
	t.Parallel()
	c := newJoinedCluster(t, nil)
	taint := func(taints ...corev1.Taint) {
		if err := c.Node.SetTaints(t.Context(), taints...); err != nil {
			t.Fatal(err)
		}
	}
	withNetwork := []corev1.Taint{
		{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule},
		{Key: "node.cluster.x-k8s.io/uninitialized", Effect: corev1.TaintEffectNoSchedule},
		{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule},
		{Key: "CriticalAddonsOnly", Value: "true", Effect: corev1.TaintEffectNoExecute},
		{Key: "ebs.csi.aws.com/agent-not-ready", Effect: corev1.TaintEffectNoExecute},
		{Key: "cni.istio.io/not-ready", Effect: corev1.TaintEffectNoSchedule},
	}
	withoutNetwork := []corev1.Taint{
		{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule},
		{Key: corev1.TaintNodeNetworkUnavailable, Effect: corev1.TaintEffectNoSchedule},
		{Key: "node.cilium.io/agent-not-ready", Value: "true", Effect: corev1.TaintEffectNoExecute},
	}
	const apiServer = "192.0.2.10:6443"

	taint(slices.Concat(withNetwork, withoutNetwork)...)
	c.join(Install{Image: "slipway:host-network", APIServer: apiServer})
	c.awaitPod("slipway:host-network", podRuns)

	t.Log("on the pod network, it waits for the network plugin and for nothing else")
	c.join(Install{Image: "slipway:pod-network"})
	c.awaitPod("slipway:pod-network", podIsUnschedulable)
	taint(withNetwork...)
	c.awaitPod("slipway:pod-network", podRuns)

	t.Log("it keeps off a node that is being drained")
	taint(corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	c.join(Install{Image: "slipway:drained", APIServer: apiServer})
	c.awaitPod("slipway:drained", podIsUnschedulable)
}

func TestTheAgentKnowsEveryObjectOfItsManifestsAsItsOwn(t *testing.T) {
	t.Parallel()
	for _, manifest := range must(Install{}.Manifests()) {
		var object metav1.PartialObjectMetadata
		if err := json.Unmarshal(must(json.Marshal(manifest)), &object); err != nil {
			t.Fatal(err)
		}
		id := v1.ObjectID{APIGroup: object.GroupVersionKind().Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
		if !(Config{}).isOwn(id) {
			t.Errorf("the agent would prune %s", id)
		}
	}
}

func TestTheJoinManifestsAreAcceptedAndHardened(t *testing.T) {
	w := newWorld(t)
	w.kubectl("label", "namespace", "NS", "pod-security.kubernetes.io/enforce=restricted")
	w.kubectl("create", "serviceaccount", agentName, "-n", "NS")
	for _, apiServer := range []string{"", "[2001:db8::1]:6443"} {
		install := Install{AgentToken: v1.AgentToken{Token: "t", URL: "https://slipway.example.org", CABundle: "Y2E="}, Image: "slipway:dev", APIServer: apiServer}
		manifests := must(install.Manifests())
		for _, manifest := range manifests {
			text := strings.ReplaceAll(string(must(json.Marshal(manifest))), Namespace, "NS")
			if out, err := w.run(text, "create", "--dry-run=server", "-f", "-"); err != nil && !strings.Contains(out, "AlreadyExists") {
				t.Errorf("%s: %s", text, out)
			}
		}
		spec := string(must(json.Marshal(manifests[len(manifests)-1].(*appsv1.DeploymentApplyConfiguration).Spec.Template.Spec)))
		out, err := w.run(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "agent"}, "spec": `+spec+`}`, "create", "--dry-run=server", "-f", "-")
		if apiServer == "" && err != nil {
			t.Errorf("the pod does not meet the restricted level: %s", out)
		}
		for _, want := range []string{`"hostNetwork":true`, `"value":"2001:db8::1"`, "node.kubernetes.io/not-ready"} {
			if strings.Contains(spec, want) != (apiServer != "") {
				t.Errorf("with --api-server %q, %s: %s", apiServer, want, spec)
			}
		}
	}
}
