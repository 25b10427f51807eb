package e2e

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-fleet/slipway/test/lab"
)

// kubeconfig writes one with a context for each control plane, and one named absent, whose server is a handler.
func (s site) kubeconfig(contexts map[string]*lab.ControlPlane, handler http.HandlerFunc) string {
	absent := httptest.NewServer(handler)
	s.Cleanup(absent.Close)
	all := api.NewConfig()
	all.Clusters["absent"], all.Contexts["absent"] = &api.Cluster{Server: absent.URL}, &api.Context{Cluster: "absent"}
	for name, plane := range contexts {
		own, err := clientcmd.LoadFromFile(plane.Kubeconfig)
		s.ok(err)
		context := own.Contexts[own.CurrentContext]
		all.Clusters[name], all.AuthInfos[name] = own.Clusters[context.Cluster], own.AuthInfos[context.AuthInfo]
		all.Contexts[name] = &api.Context{Cluster: name, AuthInfo: name}
	}
	path := filepath.Join(s.Dir, "kubeconfig")
	s.ok(clientcmd.WriteToFile(*all, path))
	return path
}

func (s site) says(out string, patterns ...string) {
	s.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(out) {
			s.Fatalf("%q is not in:\n%s", pattern, out)
		}
	}
}

func TestAKubeconfigIsImportedAndItsObjectsAdopted(t *testing.T) {
	parallel(t, 0, 1)
	const eks = "arn:aws:eks:eu-north-1:123456789012:cluster/Oslo"
	s, oslo, bergen := newSite(t), planes[0], planes[1]
	// The first context's server is silent until another cluster has its agent, which so cannot be waiting for it.
	stall := func(w http.ResponseWriter, r *http.Request) {
		lab.Eventually(func() bool {
			uid, err := bergen.Objects.Get(r.Context(), ".metadata.uid", "secret/slipway-agent", "-n", "slipway-system")
			return uid != "" || err != nil
		})
		w.WriteHeader(http.StatusUnauthorized)
	}
	file := s.kubeconfig(map[string]*lab.ControlPlane{eks: oslo, "admin@bergen": bergen, "viewer@bergen-too": bergen, "other@oslo": planes[2]}, stall)
	imports := func(status int, flags ...string) string {
		return s.exits(status, append([]string{"cluster", "import", "--kubeconfig", file}, flags...)...)
	}
	token := func() string {
		return s.get(bergen, "secret slipway-agent -n slipway-system", ".data.token")
	}

	s.says(imports(0, "--dry-run", "--context", eks), `Oslo +oslo +would be registered`)
	s.says(imports(1, "--context", "absent", "--timeout", "100ms"), `absent: not done after 100ms`)
	s.says(s.slipway("get", "clusters", "-o", "json"), `"items": \[\]`)

	s.says(imports(1, "--label", "env=prod"),
		`admin@bergen +bergen +registered, and agent installed`, `viewer@bergen-too +bergen +nothing to do: the same cluster as context admin@bergen`,
		`\[5/5\] `, `3 of 5 contexts failed`, `absent: reach it as an admin`, `other@oslo: it would be cluster oslo, and so would context arn:`)
	s.expect(bergen, "deployment slipway-agent -n slipway-system", ".spec.template.spec.containers[0].args[1]", "--server="+s.URL)

	// No agent has called yet, and the cluster is known again all the same: by another context, too.
	first := token()
	s.says(imports(0, "--context", eks, "--context", "viewer@bergen-too", "--image", "example.org/slipway:2"), `Oslo +oslo +registered`, `viewer@bergen-too +bergen +agent installed`)
	s.contains(s.kubectl(bergen, "get", "pods", "-n", "slipway-system", "-o", "jsonpath={..containers[0].image}"), "example.org/slipway:2")
	s.says(imports(1, "--context", "other@oslo"), `cluster oslo is another Kubernetes cluster`)
	if clusters := s.slipway("get", "clusters"); token() != first || strings.Count(clusters, "imported") != 2 {
		t.Fatalf("the token has changed, or the clusters are wrong:\n%s", clusters)
	}

	// The node runs no container, so the agent runs beside the cluster, with the token that was installed.
	plain, err := base64.StdEncoding.DecodeString(first)
	s.ok(err)
	s.ok(os.WriteFile(filepath.Join(s.Dir, "bergen.token"), plain, 0o600))
	s.agent("bergen", bergen)
	s.slipway("wait", "cluster", "bergen")
	s.says(imports(0, "--context", "admin@bergen"), `nothing to do: its agent is running`)

	s.kubectl(bergen, "create", "configmap", "legacy", "--from-literal=level=debug")
	uid, fleet := s.kubectl(bergen, "get", "configmap", "legacy", "-o", "jsonpath={.metadata.uid}"), filepath.Join(s.Dir, "fleet.yaml")
	s.ok(os.WriteFile(fleet, []byte(`
{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: edge}, spec: {version: 1, groups: [
  {name: main, body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: legacy, namespace: default}, data: {level: info}}"}]}}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: bergen}, spec: {template: {name: edge, version: 1}}}
`), 0o600))
	var plan string
	for range 2 { // The first follows a rollout, and the second has nothing to change.
		out := s.exits(3, "apply", "-f", fleet, "--yes", "--approve", "--wait")
		s.says(out, `Then: slipway approve \w+`)
		plan = regexp.MustCompile(`Then: slipway approve (\w+)`).FindStringSubmatch(out)[1]
	}
	s.says(s.slipway("get", "clusters"), `bergen .* Drifted .* 1 object to take over, plan `+plan+` waits`)
	s.says(s.slipway("describe", "plan", plan), `1 object from kubectl, in cluster bergen`, `"debug" → "info"`)
	s.expect(bergen, "configmap legacy", ".data.level", "debug")
	s.slipway("approve", plan, "--wait")
	s.expect(bergen, "configmap legacy", ".data.level", "info")
	s.expect(bergen, "configmap legacy", ".metadata.uid", uid)

	// Another server must not take the agent for its own.
	other := site{t, &lab.Installation{Program: program, Dir: t.TempDir()}}
	defer other.Stop()
	other.ok(other.Start(t.Context()))
	other.says(other.exits(1, "cluster", "import", "--kubeconfig", file, "--context", "admin@bergen"), `has an agent that this workspace does not know`)
}

const noAgentPods = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: no-agent-pods}
webhooks:
  - name: pods.example.org
    clientConfig: {service: {namespace: default, name: absent}}
    objectSelector: {matchLabels: {app.kubernetes.io/name: slipway-agent}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    admissionReviewVersions: [v1]
    sideEffects: None
`

func TestAnImportSaysWhyTheAgentHasNoPodOrCannotRun(t *testing.T) {
	parallel(t, 2)
	s, plane := newSite(t), planes[2]
	args := []string{"cluster", "import", "--kubeconfig", s.kubeconfig(map[string]*lab.ControlPlane{"oslo": plane}, nil), "--context", "oslo"}
	webhook := s.file("webhook.yaml", noAgentPods)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		s.ok(plane.Kubectl(ctx, "delete", "--ignore-not-found", "-f", webhook).Run())
		s.ok(plane.Node.SetTaints(ctx))
	})

	s.kubectl(plane, "apply", "-f", webhook)
	s.eventually("the webhook is in force", func() bool {
		return plane.Kubectl(t.Context(), "run", "probe", "--image=a", "--labels=app.kubernetes.io/name=slipway-agent", "--dry-run=server").Run() != nil
	})
	s.says(s.exits(1, args...), `oslo +oslo +failed`, `the cluster refuses the agent's pod: .*failed calling webhook "pods.example.org"`)

	s.kubectl(plane, "delete", "-f", webhook)
	s.ok(plane.Node.SetTaints(t.Context(), corev1.Taint{Key: "example.org/reserved", Effect: corev1.TaintEffectNoSchedule}))
	s.says(s.exits(0, args...), `oslo +oslo +agent installed`)
	s.expect(plane, "pods -n slipway-system", ".items[*].status.conditions[*].reason", "Unschedulable")
	s.says(s.exits(0, args...), `oslo +oslo +agent installed, but its pod cannot be scheduled: .*untolerated taint`)
}

func TestWithNoControllersAnImportSucceedsOnlyOnceTheAgentCalls(t *testing.T) {
	parallel(t)
	s := newStoppedSite(t)
	s.ok(s.Start(t.Context()))
	plane, err := lab.StartControlPlane(t.Context(), filepath.Join(s.Dir, "bare.kubeconfig"))
	s.ok(err)
	defer func() {
		s.Stop()
		s.ok(plane.Stop())
	}()
	args := []string{"cluster", "import", "--kubeconfig", s.kubeconfig(map[string]*lab.ControlPlane{"oslo": plane}, nil), "--context", "oslo"}
	s.says(s.exits(1, append(args, "--timeout", "5s")...), `oslo: not done after 5s, .*no controller has made a pod`)

	var out strings.Builder
	again := s.Command(t.Context(), append(args, "--image", "example.org/slipway:2")...)
	again.Stdout, again.Stderr = &out, &out
	s.ok(again.Start())
	s.expect(plane, "deployment slipway-agent -n slipway-system", ".spec.template.spec.containers[0].image", "example.org/slipway:2")
	s.agent("oslo", plane)
	if err := again.Wait(); err != nil {
		t.Fatalf("%v:\n%s", err, &out)
	}
	s.says(out.String(), `oslo +oslo +agent installed`)
}
