package operator_test

import (
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// withoutNamespace makes a document for the server of a resource.
func withoutNamespace(resource string) string {
	return strings.Replace(resource, "namespace: NS, ", "", 1)
}

func TestResourcesReachTheServerAndShowItsStatus(t *testing.T) {
	s := newServed(t)
	const a, password = clusters + "a", "token: {secretKeyRef: {name: s, key: k}}"
	s.start().apply(documents(cluster("a, labels: {env: dev, kustomize.toolkit.fluxcd.io/name: x}", "values: {"+password+"}"), shop(1, ""), own("RolloutPolicy", "default", ""),
		own("ClusterProfile", "p", "values: {"+password+"}"), own("Catalog", "c", "fields: [{key: token, type: string, format: password}], records: [{name: r, values: {"+password+"}}]")))
	s.reason(a, "NoSecret")
	s.apply("{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, stringData: {k: first}}")
	s.reason(a, "Pending")
	s.report("a", v1.HealthHealthy)
	s.expect(a, "["+condition("Ready", "status")+",status.sync,status.health,status.templateVersion]", `["True","Synced","Healthy",1]`)
	s.expect("templates.slipway.dev NS/shop-1", "status.clusters", "1")
	s.expect("catalogs.slipway.dev NS/c", "status.records", "1")
	s.reason("rolloutpolicies.slipway.dev NS/default", "Applied")
	s.reason("clusterprofiles.slipway.dev NS/p", "Applied")
	expectStored(s, s.admin.Clusters().Get, "a", "[metadata.labels,status.resource]", `[{"env":"dev"},"Cluster NS/a"]`)
	expectStored(s, s.admin.Profiles().Get, "p", "spec.values", `{"token":{"keep":true}}`)

	s.patch("secret NS/s", "{stringData: {k: second}}")
	s.expect(a, "status.release", "2")
	if got := must(s.admin.Clusters().Reveal(t.Context(), "a", "token")).Value; string(got) != `"second"` {
		t.Errorf("the password is %s", got)
	}
	s.report("a", v1.HealthHealthy) // The statuses of the catalog and the profile follow the rollout until it ends.
	s.reason("catalogs.slipway.dev NS/c", "Applied")
	s.reason("clusterprofiles.slipway.dev NS/p", "Applied")
	s.report("a", v1.HealthDegraded)
	s.expect(a, condition("Stalled", "reason"), "Degraded")

	// A restart sends nothing again, and writes only what a new cluster changes.
	s.settle()
	s.stop()
	plans := len(must(s.admin.Plans().List(t.Context())))
	s.written()
	s.start().apply(cluster("z", ""))
	s.reason(clusters+"z", "Pending")
	for _, write := range s.written() {
		if strings.HasPrefix(write, "PUT") && !strings.HasSuffix(write, "/z/status") && !strings.Contains(write, "/templates/") {
			t.Errorf("it wrote %s", write)
		}
	}
	if now := len(must(s.admin.Plans().List(t.Context()))); now != plans+1 {
		t.Errorf("there are %d new plans, want z's", now-plans)
	}
}

func TestWhatIsRefusedSaysWhyAndHoldsNothingElseUp(t *testing.T) {
	s := newServed(t)
	s.config.Sync.Bindings[s.ns+"-too"] = "default"
	s.start().apply(documents("{apiVersion: v1, kind: Namespace, metadata: {name: NS-too}}", "{apiVersion: v1, kind: Namespace, metadata: {name: NS-unbound}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, stringData: {k: hunter2}}",
		shop(1, ""), strings.Replace(shop(2, ""), ".v }}", ".w }}", 1), own("ClusterProfile", "p", "values: {token: hunter2}"), cluster("good", ""), cluster("typo", "values: {vv: x}"), cluster("plain", "values: {token: hunter2}"),
		cluster("leak", "values: {v: {secretKeyRef: {name: s, key: k}}}"), cluster("key", "values: {token: {secretKeyRef: {name: s, key: other}}}"),
		strings.Replace(cluster("early", ""), "version: 1", "version: 3", 1), strings.Replace(cluster("far", ""), "NS", "NS-unbound", 1)))
	s.reason(clusters+"good", "Pending")
	for object, why := range map[string]string{
		"templates.slipway.dev NS/shop-2": "Template NS/shop-2#/spec/groups/0/body:1: template shop v2", clusters + "typo": `did you mean "v"?`, clusters + "plain": "only as {secretKeyRef",
		clusters + "leak": "only for fields with format: password", clusters + "early": "has no version 3",
		"clusterprofiles.slipway.dev NS/p": "only as {secretKeyRef", "clusters.slipway.dev NS-unbound/far": "--bind NS-unbound=WORKSPACE",
	} {
		s.expect(object, condition("Stalled", "message"), "~"+why)
	}
	s.expect(clusters+"key", condition("Ready", "message"), `~no Secret "s" with the key "other"`)
	s.apply(documents(shop(3, ""), strings.Replace(cluster("good", "values: {v: rival}"), "NS", "NS-too", 1)))
	s.reason(clusters+"early", "Pending")
	s.expect("clusters.slipway.dev NS-too/good", condition("Stalled", "message"), "~Cluster NS/good stands for the cluster good too")
	s.reason("templates.slipway.dev NS/shop-1", "Applied")
	s.refused(s.try(strings.Replace(shop(1, ""), "plain", "edited", 1)), "a published version cannot change")
	s.apply(shop(2, ""))
	s.reason("templates.slipway.dev NS/shop-2", "Applied")
	expectStored(s, s.admin.Clusters().List, "", "#.[metadata.name,spec.values]", `[["early",{}],["good",{}]]`)
}

func TestWhatAResourceManagesIsReadOnlyUntilItIsDetached(t *testing.T) {
	s := newServed(t)
	catalog, policy := own("Catalog", "c", "fields: [{key: k, type: string}]"), own("RolloutPolicy", "p", "")
	s.ok(s.propose("git", documents(strings.Replace(withoutNamespace(shop(1, "")), "shop-1}, spec: {name: shop, ", "shop}, spec: {", 1), withoutNamespace(cluster("a", "")))))
	s.start().apply(documents(cluster("a", "values: {v: mine}"), catalog, policy))
	s.expect(clusters+"a", condition("Stalled", "message"), `~managed by the source "git"`)
	s.ok(s.admin.Documents().Detach(t.Context(), v1.DocumentRef{Kind: v1.KindCluster, Name: "a"}, ""))
	expectStored(s, s.admin.Clusters().Get, "a", "spec.values.v", "mine")

	edit := withoutNamespace(cluster("a", "values: {v: form}"))
	s.refused(s.propose("", edit), "it comes from Cluster NS/a")
	s.refused(s.admin.Clusters().Delete(t.Context(), "a", "forget"), "it comes from Cluster NS/a")
	s.refused(s.propose("", strings.Replace(withoutNamespace(catalog), "key: k", "key: l", 1)), "it comes from Catalog NS/c")
	s.refused(s.admin.Documents().Delete(t.Context(), v1.DocumentRef{Kind: v1.KindPolicy, Name: "p"}), "it comes from RolloutPolicy NS/p")
	s.ok(s.propose("", strings.Replace(withoutNamespace(catalog), "fields:", "records: [{name: r, values: {k: v}}], fields:", 1)))
	s.expect("catalogs.slipway.dev NS/c", "status.records", "1")

	s.apply(cluster("a", "approval: manual, values: {v: waits}"))
	s.reason(clusters+"a", "WaitingForApproval")
	waiting := s.get(clusters+"a", "status.plan")
	s.delete(clusters + "a")
	expectStored(s, s.admin.Clusters().Get, "a", "[spec.values.v,status.source]", `["mine"]`)
	expectStored(s, s.admin.Plans().Get, waiting, "state", "Superseded")
	s.ok(s.propose("", edit))
}

func TestDestroyingNeedsApprovalAndOutlastsTheServer(t *testing.T) {
	s := newServed(t)
	const doomed, spared = clusters + "doomed", clusters + "spared"
	s.start().apply(documents(shop(1, ""), cluster("doomed", "deletionPolicy: Destroy"), cluster("spared", "deletionPolicy: Destroy"), cluster("edited", ""), cluster("left", "")))
	s.expect(clusters, "items.#.status.release", "[1,1,1,1]")
	s.delete(spared)
	s.expect(spared, condition("ApprovalNeeded", "message"), "~it destroys cluster spared")
	s.ok(s.admin.Plans().Discard(t.Context(), s.get(spared, "status.plan"), ""))
	s.expect(spared, condition("Stalled", "reason"), "Discarded")
	s.patch(spared, "{spec: {deletionPolicy: Detach}}")
	s.gone(spared)

	s.stopServer()
	s.delete(doomed)
	s.delete(clusters + "left")
	s.apply(documents(cluster("edited", "values: {v: later}"), cluster("new", "")))
	s.start()
	s.expect(clusters, "items.#."+condition("Ready", "reason"), `["ServerUnavailable","ServerUnavailable","ServerUnavailable"]`)
	s.expect(doomed, "status.release", "1")

	s.startServer()
	s.reason(doomed, "WaitingForApproval")
	expectStored(s, s.admin.Clusters().List, "", "#.[metadata.name,status.release]", `[["doomed",1],["edited",2],["left",1],["new",1],["spared",1]]`)
	expectStored(s, s.admin.Clusters().Get, "left", "[metadata.name,status.source]", `["left"]`)
	s.approve(doomed)
	s.gone(doomed)
	expectStored(s, s.admin.Clusters().List, "", "#.metadata.name", `["edited","left","new","spared"]`)
}

func TestShturvalsProfilesFollowTheirSecrets(t *testing.T) {
	s := newServed(t)
	s.config.Sync.Bindings["kube-system"] = "default"
	const profile, selected = "clusterprofiles.cluster.shturval.tech kube-system/NS", "status.extraManifestsStatus.manifestsStatus.0.clientManifestsStatus.#.[secretRef.name,status]"
	secret := func(name, labels, manifest string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: " + name + ", namespace: kube-system, labels: {for: NS, " + labels + "}}, stringData: {m.yaml: '" + manifest + "'}}"
	}
	const label, good = `cluster.shturval.tech/manifest: ""`, `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{.ClusterName}}"}}`
	s.start().apply(documents(secret("one", label, good), secret("unlabelled", "", good), `
apiVersion: cluster.shturval.tech/v1beta1
kind: ClusterProfile
metadata: {name: NS, namespace: kube-system}
spec:
  license: trial
  time_zone: Asia/Tokyo
  ntpServers: []
  clusterAPIConfiguration: {machineDeployment: {nodeDrainTimeout: 3m0s}}
  kubeadmControlPlaneConfiguration: {clusterConfiguration: {apiServer: {extraArgs: {profiling: "false"}}}}
  kubeletConfiguration: {readOnlyPort: 0, no.such: false}
  customManifests: [{clientManifestsSelector: {matchLabels: {for: NS}}}]`))
	defer s.delete(profile)
	s.expect(profile, "["+selected+",status.extraManifestsStatus.ready.status]", `[[["one","valid"]],"True"]`)
	s.apply(secret("two", label, "{kind: ConfigMap}"))
	s.expect(profile, "["+selected+","+condition("Stalled", "reason")+"]", `[[["one","valid"],["two","invalid"]],"InvalidManifests"]`)
	s.apply(secret("two", label, good))
	s.delete("secret kube-system/one")
	s.expect(profile, "["+selected+","+condition("Ready", "status")+"]", `[[["two","valid"]],"True"]`)
	s.delete("secret kube-system/two")
}

func TestAnXROrdersAClusterWithWhatSurroundsIt(t *testing.T) {
	s := withServer(newWorld(t))
	template := parts("one") + resource(`"cluster"`, "slipway.dev/v1", "Cluster", "name: {{ $xr.metadata.name }}", "spec: {template: {name: shop, version: 1}, values: {v: {{ $xr.spec.text }} }}")
	s.start().apply(documents(shop(1, ""), xrd("v2", "App", ""), composition("main", "App", template), app("site", "parts: [dns], text: ordered")))
	expectStored(s, s.admin.Clusters().Get, "site", "[spec.values.v,metadata.labels]", `["ordered"]`)
	s.expect("apps.NS.test NS/site", condition("Ready", "message"), "Unready resources: cluster")
	s.report("site", v1.HealthHealthy)
	s.expect("apps.NS.test NS/site", condition("Ready", "status"), "True")
	s.delete("apps.NS.test NS/site")
	s.gone(clusters + "site")
}
