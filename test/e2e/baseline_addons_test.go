package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

// addonWaves is a rollout policy with a name, a timeout, and what production waits for.
const addonWaves = `---
apiVersion: slipway.dev/v1
kind: RolloutPolicy
metadata: {name: %s}
spec:
  timeout: %s
  waves:
  - {name: canary, selector: {matchLabels: {canary: "true"}}}
  - {name: dev, selector: {matchLabels: {env: dev}}}
  - {name: staging, selector: {matchLabels: {env: staging}}}
  - {name: production, batch: 50%%, approval: %s}
`

// chartsSite starts a server for a test of the ten public charts, and returns the folder that holds them.
func chartsSite(t *testing.T) (s site, charts string) {
	parallel(t)
	charts = lab.ChartsFolder()
	if charts == "" {
		t.Skip("REAL_CHARTS names no folder with the ten public charts")
	}
	return newSite(t), charts
}

func publicChart(name string) lab.PublicChart {
	all := lab.PublicCharts()
	return all[slices.IndexFunc(all, func(chart lab.PublicChart) bool { return chart.Name == name })]
}

// baselineCluster starts a cluster in which the ten charts can become healthy.
func (s site) baselineCluster() *lab.ControlPlane {
	plane := ownCluster(s.T)
	s.ok(plane.Node.Register(s.Context(), "second")) // Cilium's operators keep apart.
	go playPrograms(s.Context(), plane)
	return plane
}

// baselineAddon returns a template with one of the charts and its namespace, and an add-on that gives it to every cluster.
// Version 1 has the older chart and 2 the newer, in which external-dns has an image that never starts.
func (s site) baselineAddon(charts, name string, version int) string {
	chart := publicChart(name)
	archive := chart.Archive(version - 1)
	s.copyFile(filepath.Join(charts, archive), filepath.Join(s.Dir, archive))
	values := chart.Values(`"{{ .ClusterName }}"`)
	namespace, dependsOn, policy := "{apiVersion: v1, kind: Namespace, metadata: {name: "+chart.Namespace+"}}", "cilium", "default"
	if name == "cilium" {
		namespace, dependsOn = "", ""
	}
	if name == "external-dns" {
		policy = "impatient"
		if version == 2 {
			values = strings.Replace(values, "{", "{image: {tag: "+strings.TrimPrefix(lab.ImageMissing, ":")+"}, ", 1)
		}
	}
	return fmt.Sprintf(`---
apiVersion: slipway.dev/v1
kind: Template
metadata: {name: %[1]s}
spec:
  version: %[2]d
  groups:
  - {name: namespaces, body: %[3]q}
  - {name: %[1]s, chart: {file: %[4]s, namespace: %[5]s}, body: %[6]q, dependsOn: [namespaces]}
---
apiVersion: slipway.dev/v1
kind: Addon
metadata: {name: %[1]s}
spec: {template: {name: %[1]s, version: %[2]d}, selector: {}, dependsOn: [%[7]s], policy: %[8]s}
`, name, version, namespace, archive, chart.Namespace, values, dependsOn, policy)
}

// baselineAddons writes the ten older charts as add-ons, with their policies.
func (s site) baselineAddons(charts, approval string) string {
	documents := fmt.Sprintf(addonWaves, "default", "15m", approval) + fmt.Sprintf(addonWaves, "impatient", "2m", approval)
	for _, chart := range lab.PublicCharts() {
		documents += s.baselineAddon(charts, chart.Name, 1)
	}
	return s.file("addons.yaml", documents)
}

// threeEnvironments writes 60 clusters with a small template of their own. The first is the canary, and the last is in production.
func (s site) threeEnvironments() (file string, names []string) {
	const cluster = `---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: %s, labels: {env: %s, canary: "%t"}},
 spec: {template: {name: base, version: 1}, kubernetesVersion: 1.34.0}}
`
	documents := `{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: base},
 spec: {version: 1, groups: [{name: main, body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: base, namespace: default}}"}]}}
`
	for i, env := range []string{"dev", "staging", "production"} {
		for n := range 10 * (i + 1) {
			name := fmt.Sprintf("%s-%02d", env, n)
			documents += fmt.Sprintf(cluster, name, env, len(names) == 0)
			names = append(names, name)
		}
	}
	return s.file("clusters.yaml", documents), names
}

// simulateAgents runs one for each of the clusters until the test ends.
func (s site) simulateAgents(clusters []string) {
	var agents sync.WaitGroup
	s.Cleanup(agents.Wait)
	for _, name := range clusters {
		token, err := s.client().Clusters().CreateAgentToken(s.Context(), name, v1.AgentTokenRequest{})
		s.ok(err)
		agent := lab.SimulatedAgent{Servers: []string{s.URL}, Site: name, Token: token.Token, Reported: func(v1.ReleaseID) {}}
		agents.Go(func() { agent.Run(s.Context()) })
	}
}

// timed runs a command, and logs how long it has taken.
func (s site) timed(step string, args ...string) string {
	s.Helper()
	started := time.Now()
	out := s.slipway(args...)
	s.Logf("%s took %s", step, time.Since(started).Round(100*time.Millisecond))
	return out
}

// awaitHealthy waits for clusters, and tells what holds them up if that is in vain.
func (s site) awaitHealthy(step string, clusters ...string) {
	s.Helper()
	started := time.Now()
	_, err := s.Installation.Run(s.Context(), append([]string{"wait", "cluster", "--timeout", "12m"}, clusters...)...)
	s.Logf("%s was healthy after %s", step, time.Since(started).Round(time.Second))
	for _, name := range clusters {
		for _, object := range s.status(name).Objects {
			if object.Result == v1.ResultContested || err != nil && object.Message != "" {
				s.Errorf("%s: %s is %s: %s", v1.UnitName(name, object.Addon), object.ObjectID, object.Result, object.Message)
			}
		}
	}
	s.ok(err)
}

// expectVersions checks how many clusters have each version of an add-on, and how many of those are healthy.
func (s site) expectVersions(addon string, want ...v1.AddonVersion) {
	s.Helper()
	found, err := s.client().Addons().Get(s.Context(), addon)
	s.ok(err)
	if diff := cmp.Diff(want, found.Status.Versions); diff != "" {
		s.Errorf("the versions of %s differ:\n%s", addon, diff)
	}
}

// expectReleases checks the number of each add-on's newest release in a cluster. It is 1 unless it is given.
func (s site) expectReleases(cluster string, want map[string]int64) {
	s.Helper()
	for _, addon := range s.status(cluster).Addons {
		if addon.Release != max(want[addon.Name], 1) {
			s.Errorf("%s has release %d", v1.UnitName(cluster, addon.Name), addon.Release)
		}
	}
}

// planID returns the ID of the first plan in an output whose summary starts with a text.
func (s site) planID(out, summary string) string {
	s.Helper()
	match := regexp.MustCompile(`Plan (\w+): ` + summary).FindStringSubmatch(out)
	if match == nil {
		s.Fatalf("there is no plan %q in:\n%s", summary, out)
	}
	return match[1]
}

func TestOneOfTenPublicAddonsHaltsAndIsUndoneWhileAnotherReachesSixtyClusters(t *testing.T) {
	s, charts := chartsSite(t)
	clusters, names := s.threeEnvironments()
	first, last := names[0], names[len(names)-1]
	planned := s.timed("the plan of 600 add-ons", "plan", "-f", clusters, "-f", s.baselineAddons(charts, "manual"))
	s.timed("its release", "apply", "--plan", s.planID(planned, ""))
	canary, production := s.baselineCluster(), s.baselineCluster()
	s.agent(first, canary)
	s.agent(last, production)
	s.simulateAgents(names[1 : len(names)-1])
	s.awaitHealthy("the fleet", names...)
	for _, chart := range lab.PublicCharts() {
		s.expectVersions(chart.Name, v1.AddonVersion{Version: 1, Clusters: 60, Healthy: 60})
	}

	const dns, certManager = "deployment external-dns -n external-dns", "deployment cert-manager -n cert-manager"
	const image = ".spec.template.spec.containers[0].image"
	workingDNS := s.get(canary, dns, image)
	newer := s.file("newer.yaml", s.baselineAddon(charts, "cert-manager", 2)+s.baselineAddon(charts, "external-dns", 2))
	started := s.timed("the plan and start of two upgrades", "apply", "--yes", "--approve", "-f", newer)
	good, bad := s.planID(started, "add-on cert-manager"), s.planID(started, "add-on external-dns")

	s.contains(s.exits(1, "rollout", "status", bad, "--timeout", "10m"), first, "failed in wave canary", "slipway rollout undo "+bad)
	s.contains(s.exits(3, "rollout", "status", good, "--timeout", "10m"), "wave production waits for approval")
	s.contains(s.get(canary, dns, image), lab.ImageMissing)
	s.contains(s.get(canary, certManager, image), publicChart("cert-manager").Versions[1])
	s.contains(s.get(production, certManager, image), publicChart("cert-manager").Versions[0])
	t.Log(s.slipway("get", "addons"))

	// With external-dns still halted, cert-manager goes on to production.
	s.slipway("approve", good)
	s.timed("the undo", "rollout", "undo", bad, "--wait", "--timeout", "10m")
	s.contains(s.timed("the rest of the rollout", "rollout", "status", good, "--timeout", "10m"), "60 of 60 clusters passed")
	s.awaitHealthy("the upgraded fleet", names...)

	s.expectVersions("cert-manager", v1.AddonVersion{Version: 2, Clusters: 60, Healthy: 60})
	s.expectVersions("external-dns", v1.AddonVersion{Version: 1, Clusters: 60, Healthy: 60})
	for _, plane := range []*lab.ControlPlane{canary, production} {
		s.contains(s.get(plane, certManager, image), publicChart("cert-manager").Versions[1])
		s.expect(plane, dns, image, workingDNS)
	}
	s.expect(production, dns, ".metadata.generation", "1")
	s.expectReleases(first, map[string]int64{"cert-manager": 2, "external-dns": 3})
	for _, name := range names[1:] {
		s.expectReleases(name, map[string]int64{"cert-manager": 2})
	}
	s.contains(s.slipway("plan", "-f", s.file("older.yaml", s.baselineAddon(charts, "external-dns", 1))), "No changes.")
}

// identities lists the UID of every object in a cluster, and the data of each Secret. It leaves out
// the agent's state, and what expires: events, and Jobs with their pods.
func (s site) identities(plane *lab.ControlPlane) []string {
	kinds := strings.Fields(s.kubectl(plane, "api-resources", "--verbs=list,create", "-o", "name"))
	kinds = slices.DeleteFunc(kinds, func(kind string) bool { return strings.HasPrefix(kind, "events") })
	const names = "custom-columns=:.metadata.namespace,:.kind,:.metadata.name,"
	listed := s.kubectl(plane, "get", strings.Join(kinds, ","), "--all-namespaces", "-o", names+":.metadata.ownerReferences[*].kind,:.metadata.uid")
	listed += s.kubectl(plane, "get", "secrets", "--all-namespaces", "-o", names+":.data")
	var lines []string
	for line := range strings.Lines(listed) {
		if !strings.HasPrefix(line, "slipway-system ") && !strings.Contains(line, " Job ") {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	return lines
}

func TestATemplateOfTenPublicChartsIsSplitIntoAddonsAndNothingRestarts(t *testing.T) {
	s, charts := chartsSite(t)
	plane := s.baselineCluster()
	s.slipway("apply", "--yes", "-f", s.baselineFleet(charts, 1))
	s.agent("site", plane)
	s.awaitHealthy("the template", "site")
	before := s.identities(plane)
	for _, chart := range lab.PublicCharts() {
		plane.Node.OnStart(chart.Namespace, func(pod *corev1.Pod) { t.Errorf("pod %s/%s has started", pod.Namespace, pod.Name) })
	}

	planned := s.slipway("plan", "-f", s.baselineFleet(charts, 3), "-f", s.baselineAddons(charts, "auto"))
	s.contains(planned, "gives", "takes over")
	s.timed("the split", "apply", "--plan", s.planID(planned, ""), "--wait", "--timeout", "10m")
	s.awaitHealthy("the split cluster", "site")

	for _, chart := range lab.PublicCharts() {
		s.expectVersions(chart.Name, v1.AddonVersion{Version: 1, Clusters: 1, Healthy: 1})
	}
	s.eventually("the template has given up all its objects", func() bool {
		return !slices.ContainsFunc(s.status("site").Objects, func(object v1.ObjectStatus) bool { return object.Addon == "" })
	})
	if diff := cmp.Diff(before, s.identities(plane)); diff != "" {
		t.Errorf("the split has changed objects:\n%s", diff)
	}
	t.Logf("%d objects have moved", len(s.status("site").Objects))
}
