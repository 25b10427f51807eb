package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-fleet/slipway/test/lab"
)

// baselineFleet writes a version of the template: 1 has the older charts, 2 the newer, and 3 nothing.
func (s site) baselineFleet(charts string, version int) string {
	var groups, namespaces []string
	for _, chart := range lab.PublicCharts() {
		if version > len(chart.Versions) {
			continue
		}
		archive := chart.Archive(version - 1)
		s.copyFile(filepath.Join(charts, archive), filepath.Join(s.Dir, archive))
		groups = append(groups, fmt.Sprintf("{name: %s, chart: {file: %s, namespace: %s}, body: %q, dependsOn: [namespaces]}", chart.Name, archive, chart.Namespace, chart.Values("site")))
		if chart.Namespace != "kube-system" {
			namespaces = append(namespaces, "{apiVersion: v1, kind: Namespace, metadata: {name: "+chart.Namespace+"}}")
		}
	}
	return s.file("baseline.yaml", fmt.Sprintf(`
{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: baseline}, spec: {version: %[1]d, groups: [{name: namespaces, body: %[2]q}, %[3]s]}}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: site}, spec: {template: {name: baseline, version: %[1]d}, kubernetesVersion: 1.34.0}}`,
		version, strings.Join(namespaces, "\n---\n"), strings.Join(groups, ", ")))
}

// playPrograms does what those of the charts' programs do that others wait for, or that write to the charts' objects.
func playPrograms(ctx context.Context, plane *lab.ControlPlane) {
	kubectl := func(args ...string) string {
		out, _ := plane.Kubectl(ctx, args...).Output() // What is there already, or not yet, is no failure.
		return string(out)
	}
	plane.Node.OnStart("", func(pod *corev1.Pod) {
		words := slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args)
		for _, word := range words {
			if secret, ok := strings.CutPrefix(word, "--secret-name="); ok && slices.Contains(words, "create") {
				kubectl("create", "secret", "generic", secret, "-n", pod.Namespace)
			}
		}
		if slices.Contains(words, "redis-initial-password") {
			kubectl("create", "secret", "generic", "argocd-redis", "-n", pod.Namespace)
		}
	})
	for tick := time.Tick(5 * time.Second); ctx.Err() == nil; <-tick {
		for _, config := range gjson.Get(kubectl("get", "validatingwebhookconfigurations,mutatingwebhookconfigurations", "-o", "json"), "items").Array() {
			for i, webhook := range config.Get("webhooks").Array() {
				if !webhook.Get("clientConfig.caBundle").Exists() {
					kubectl("patch", config.Get("kind").Str, config.Get("metadata.name").Str, "--field-manager=cainjector", "--type=json",
						"-p", fmt.Sprintf(`[{"op": "add", "path": "/webhooks/%d/clientConfig/caBundle", "value": "Y2E="}]`, i))
				}
			}
		}
		for _, server := range gjson.Get(kubectl("get", "prometheuses,alertmanagers", "-n", "monitoring", "-o", "json"), "items").Array() {
			if generation := server.Get("metadata.generation").Int(); generation != server.Get("status.conditions.0.observedGeneration").Int() {
				kubectl("patch", server.Get("kind").Str, server.Get("metadata.name").Str, "-n", "monitoring", "--subresource=status", "--type=merge", "-p", fmt.Sprintf(
					`{"status": {"paused": false, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1, "unavailableReplicas": 0, "conditions": [
					  {"type": "Available", "status": "True", "observedGeneration": %d, "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`, generation))
			}
		}
	}
}

func TestTenPublicChartsAreInstalledUpgradedUndoneAndRemoved(t *testing.T) {
	parallel(t)
	charts := lab.ChartsFolder()
	if charts == "" {
		t.Skip("REAL_CHARTS names no folder with the ten public charts")
	}
	s := newStoppedSite(t)
	s.ok(s.Start(t.Context()))
	plane, err := lab.StartCluster(t.Context(), filepath.Join(s.Dir, "kubeconfig"), nil)
	s.ok(err)
	t.Cleanup(func() { s.ok(plane.Stop()) })
	s.ok(plane.Node.Register(t.Context(), "second")) // Cilium's operators keep apart.
	go playPrograms(t.Context(), plane)

	const claim = "pvc data-postgresql-0 -n postgresql"
	// settle waits until the newest release is healthy, and checks that the agent has fought nobody.
	settle := func(step string) {
		t.Helper()
		started := time.Now()
		_, err := s.Installation.Run(t.Context(), "wait", "cluster", "site", "--timeout", "3m")
		results := map[string]int{}
		for _, object := range gjson.Get(s.slipway("get", "cluster", "site", "-o", "json"), "status.objects").Array() {
			results[object.Get("result").Str]++
			if message := object.Get("message").Str; message != "" && err != nil {
				t.Logf("%s %s: %s", object.Get("kind").Str, object.Get("name").Str, message)
			}
		}
		t.Logf("%s took %s: %v", step, time.Since(started).Round(time.Second), results)
		s.ok(err)
		if results["Contested"] > 0 || strings.Contains(s.read(filepath.Join(s.Dir, "site-agent.log")), "drift repaired") {
			t.Fatalf("%s: the agent has fought a controller", step)
		}
	}

	s.slipway("apply", "--yes", "-f", s.baselineFleet(charts, 1))
	s.agent("site", plane)
	settle("the install")
	s.expect(plane, claim, ".status.phase", "Bound")
	uid := s.kubectl(plane, strings.Fields("get -o jsonpath={.metadata.uid} "+claim)...)
	expectClaim := func() {
		t.Helper()
		s.expect(plane, claim, ".metadata['uid','deletionTimestamp']", uid)
	}

	s.slipway("apply", "--yes", "--approve", "-f", s.baselineFleet(charts, 2))
	settle("the upgrade")
	expectClaim()

	s.slipway("rollout", "undo")
	settle("the undo")
	expectClaim()

	s.contains(s.exits(0, "apply", "--yes", "--approve", "--wait", "-f", s.baselineFleet(charts, 3)), "Cluster site keeps 1 object", "slipway approve ")
	settle("the removal")
	expectClaim()
	s.expect(plane, "deployments,statefulsets,daemonsets --all-namespaces", ".items[*].metadata.name", "")

	// The approval has named the claim's namespace, but not the claim.
	question := s.openPlan("site")
	t.Log(s.contains(s.slipway("describe", "plan", question), "PersistentVolumeClaim postgresql/data-postgresql-0"))
	s.slipway("approve", question)
	settle("the removal of the claim")
	s.expectGone(plane, "namespace postgresql")
}
