package agent

import (
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// expectRest has a restarted agent read everything twice, and checks that the second time it writes nothing.
func (w *world) expectRest() {
	w.Helper()
	e := w.byHand()
	e.reconcile(w.Context(), time.Now())
	w.written("")
	e.reconcile(w.Context(), time.Now().Add(resyncInterval))
	if report := e.report(e.template); report.Sync != v1.SyncSynced {
		w.Errorf("got %+v", report)
	}
	if writes := w.written(""); writes != nil {
		w.Errorf("at rest it wrote %v", writes)
	}
}

func TestAnAggregatedRoleKeepsItsRules(t *testing.T) {
	w := running(t,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}, rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {into: NS}}]}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS-part, labels: {into: NS}}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`)
	w.awaitField("clusterrole/NS", ".rules[*].resources[*]", "pods")
	w.expectRest()
	w.expectField("clusterrole/NS", ".rules[*].resources[*]", "pods")
	if log := w.logged(); strings.Contains(log, "drift repaired") {
		t.Errorf("the agent has fought the controller:\n%s", log)
	}
}

func TestAPlaceholderIsNotForcedOverWhatAControllerFills(t *testing.T) {
	t.Parallel()
	const hooked = "validatingwebhookconfiguration/NS"
	withCA := func(placeholder string) string {
		entry := func(name string) string {
			return `{name: ` + name + `, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Ignore,
  clientConfig: {caBundle: "` + placeholder + `", service: {name: a, namespace: NS}}}`
		}
		return `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}, webhooks: [` +
			entry("a.example.org") + ", " + entry("b.example.org") + "]}"
	}
	const inject = `{"webhooks": [{"name": "a.example.org", "clientConfig": {"caBundle": "Y2E="}}, {"name": "b.example.org", "clientConfig": {"caBundle": "Y2E="}}]}`
	for name, test := range map[string]struct{ manifest, object, manager, patch, path, want string }{
		"an empty CA bundle":     {withCA(""), hooked, "cainjector", inject, ".webhooks[0].clientConfig.caBundle", "Y2E="},
		"a line break as bundle": {withCA("Cg=="), hooked, "cainjector", inject, ".webhooks[0].clientConfig.caBundle", "Y2E="},
		"Istio's failure policy": {
			withCA(""), hooked, "pilot-discovery", `{"webhooks": [{"name": "a.example.org", "failurePolicy": "Fail"}]}`, ".webhooks[0].failurePolicy", "Fail",
		},
		"an empty certificate": {
			`{apiVersion: v1, kind: Secret, metadata: {name: tls, namespace: NS}, type: kubernetes.io/tls, data: {tls.crt: "", tls.key: ""}}`,
			"secret/tls", "cert-manager", `{"data": {"tls.crt": "Y2E=", "tls.key": "a2V5"}}`, ".data", `{"tls.crt":"Y2E=","tls.key":"a2V5"}`,
		},
		"an empty list of endpoints": {
			`{apiVersion: v1, kind: Endpoints, metadata: {name: leader, namespace: NS}, subsets: []}`,
			"endpoints/leader", "patroni", `{"subsets": [{"addresses": [{"ip": "192.0.2.1"}]}]}`, ".subsets[0].addresses[0].ip", "192.0.2.1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, test.manifest)
			w.kubectl("patch", test.object, "--field-manager="+test.manager, "-p", test.patch)
			w.release(withMetadata("labels: {version: next}", test.manifest))
			w.await(v1.SyncSynced)
			w.expectRest()
			if got := w.field(test.object, test.path); got != test.want {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestAnyOtherEmptyValueIsEnforced(t *testing.T) {
	w := running(t, configMap("a", ""),
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}, rules: []}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b, namespace: NS}, subjects: [], roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NS}}`)
	w.patch("configmap/a", `{"data": {"v": "filled"}}`)
	w.patch("clusterrole/NS", `{"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]}`)
	w.patch("rolebinding/b", `{"subjects": [{"kind": "User", "name": "intruder"}]}`)
	w.awaitField("configmap/a", ".data.v", "")
	w.awaitField("clusterrole/NS", ".rules[*].verbs", "")
	w.awaitField("rolebinding/b", ".subjects", "")
}

func TestFieldsThatATemplateIgnoresAreSetOnlyAtFirst(t *testing.T) {
	role := func(verb string) string {
		return `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: NS}, rules: [{apiGroups: [""], resources: [pods], verbs: [` + verb + `]}]}`
	}
	w := newWorld(t)
	w.spec = `ignoreFields: [{target: {kind: ConfigMap, name: "settings|untouched"}, paths: [/data/v]}, {target: {kind: Role}, paths: [/rules/*/resources]},
	  {target: {kind: Deployment}, paths: [/spec/template/spec/containers/*/image]}],`
	release := func(value, verb string) *v1.Plan {
		return w.planned(v1.PlanReleased,
			group("name: main", configMap("untouched", value), configMap("enforced", value), role(verb), deployment("web", "web:"+value, "")),
			w.chart(configMap("settings", value)))
	}
	release("1", "get")
	w.startAgent()
	w.await(v1.SyncSynced)
	w.patch("configmap/settings", `{"data": {"v": "theirs"}}`)
	w.patch("configmap/enforced", `{"data": {"v": "theirs"}}`)
	w.patch("role/r", `{"rules": [{"apiGroups": [""], "resources": ["services"], "verbs": ["get"]}]}`)
	w.kubectl("set", "image", "deployment/web", "web=web:theirs")
	w.awaitField("configmap/enforced", ".data.v", "1")

	p := release("2", "list")
	w.await(v1.SyncSynced)
	w.expectRest()
	w.expectField("configmaps", ".items[*].data.v", "2 theirs 1")
	w.expectField("role/r", ".rules[0]['resources','verbs']", `["services"] ["list"]`)
	w.expectField("deployment/web", ".spec.template.spec.containers[0].image", "web:theirs")
	if note := p.Groups[0].Changes[0].Note; note != "not carried out for what the template ignores: data.v" {
		t.Errorf("the plan says: %s", note)
	}
}

func TestAKeyOfASecretIsIgnoredAsItIsWritten(t *testing.T) {
	w := newWorld(t)
	w.spec = "ignoreFields: [{target: {kind: Secret}, paths: [/stringData/key]}],"
	w.release(`{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, stringData: {key: change-me}}`)
	w.startAgent()
	w.await(v1.SyncSynced)
	w.patch("secret/s", `{"data": {"key": "a2V5"}}`)
	w.expectRest()
	w.expectField("secret/s", ".data.key", "a2V5")
}
