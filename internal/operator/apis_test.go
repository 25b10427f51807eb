package operator_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

const edgeCRD = "customresourcedefinitions.apiextensions.k8s.io edges.NS.test"

// edge returns a version of a template with an API. In its second, host becomes domain and legacy goes.
func edge(version int) string {
	form := []string{
		"parameters: [{key: host, type: string, immutable: true}, {key: legacy, type: boolean, default: false}]",
		"parameters: [{key: domain, type: string, immutable: true}], migrations: [{from: 1, rename: {host: domain}, drop: [legacy]}]",
	}[version-1]
	return fmt.Sprintf("{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: edge}, spec: {version: %d, api: {group: NS.test, kind: Edge}, %s}}", version, form)
}

func anEdge(apiVersion, templateVersion int, values string) string {
	return fmt.Sprintf("{apiVersion: NS.test/v%d, kind: Edge, metadata: {name: a, namespace: NS}, spec: {templateVersion: %d, values: {%s}}}", apiVersion, templateVersion, values)
}

func TestVersionsOfAnAPIComeAndGo(t *testing.T) {
	s := withServer(newWorld(t))
	const first, second = "edges.v1.NS.test NS/a", "edges.v2.NS.test NS/a"
	s.ok(s.propose("", edge(1)))
	s.start().apply(documents(anEdge(1, 1, "host: a.example, legacy: true"), strings.Replace(anEdge(1, 1, "host: idle.example"), "NS}", "default}", 1)))
	s.reason(first, "Pending")
	s.reason("edges.v1.NS.test default/a", "NotBound")
	s.ok(s.propose("", edge(2)))
	s.expect(second, "spec", `{"templateVersion":1,"values":{"domain":"a.example"}}`)

	// A write in the new version keeps what only the old one has, and upgrades nothing.
	s.patch(second, "{spec: {title: Written in v2}}")
	expectStored(s, s.admin.Clusters().Get, "a", "spec", `{"title":"Written in v2","template":{"name":"edge","version":1},"values":{"host":"a.example","legacy":true}}`)
	s.expect(first, "[spec.values,metadata.annotations]", `[{"host":"a.example","legacy":true}]`)
	s.refused(s.tryPatch(second, "{spec: {values: {domain: b.example}}}"), "domain is immutable")

	// The old API version can ask for the new template.
	s.apply(anEdge(1, 2, "host: a.example"))
	expectStored(s, s.admin.Clusters().Get, "a", "[spec.template.version,spec.values]", `[2,{"domain":"a.example"}]`)

	s.ok(s.admin.Templates().Withdraw(t.Context(), "edge", 1))
	s.expect(edgeCRD, "spec.versions.#.[name,deprecated]", `[["v1",true],["v2"]]`)

	// One that is stored in v1 is rewritten before that goes.
	s.ok(s.admin.Templates().Delete(t.Context(), "edge", 1))
	s.expect(edgeCRD, "[spec.versions.#.name,status.storedVersions]", `[["v2"],["v2"]]`)
	s.expect("edges.v2.NS.test default/a", "spec.values.domain", "idle.example")
	s.apply(anEdge(2, 2, "domain: a.example"))
	s.expect(second, "[spec.values,status.templateVersion]", `[{"domain":"a.example"},2]`)
}

func TestAVersionAndTheUpgradeToItMayComeTogether(t *testing.T) {
	s := withServer(newWorld(t))
	const api, object = "api: {group: NS.test, kind: Edge},", "edges.NS.test NS/a"
	s.start().apply(documents(shop(1, api), anEdge(1, 1, "v: mine")))
	s.reason(object, "Pending")
	s.apply(documents(shop(2, api), anEdge(1, 2, "v: mine")))
	expectStored(s, s.admin.Clusters().Get, "a", "[spec.template.version,spec.values.v,status.release]", `[2,"mine",2]`)

	s.ok(s.admin.Templates().Delete(t.Context(), "shop", 1))
	s.reason("templates.slipway.dev NS/shop-1", "Deleted")
	s.expect(edgeCRD, "spec.versions.#.name", `["v2"]`)
}

func TestConversionNeedsNoServerAndOutlivesItsCertificates(t *testing.T) {
	s := withServer(newWorld(t))
	s.ok(s.propose("", documents(edge(1), edge(2))))
	s.start().apply(anEdge(1, 1, "host: a.example"))
	s.reason("edges.v2.NS.test NS/a", "Pending")
	s.stopServer()

	const secret = "secret NS-operator/slipway-operator-webhook"
	for _, step := range []struct{ days, authorities int }{{0, 1}, {200, 2}, {2, 2}, {170, 1}, {400, 1}} {
		s.stop()
		var all []map[string]any
		s.ok(json.Unmarshal(must(base64.StdEncoding.DecodeString(s.get(secret, `data.authorities\.json`))), &all))
		for _, a := range all {
			a["made"] = must(time.Parse(time.RFC3339, a["made"].(string))).AddDate(0, 0, -step.days)
		}
		aged := fmt.Appendf(nil, `{"stringData": {"authorities.json": %q}}`, must(json.Marshal(all)))
		s.ok(s.client.Patch(t.Context(), s.named(secret), client.RawPatch(types.MergePatchType, aged)))
		const webhook = "spec.conversion.webhook.clientConfig."
		before := s.get(edgeCRD, webhook+"url")
		s.start().await(func() string {
			return map[bool]string{true: "the CRD has the old address"}[s.get(edgeCRD, webhook+"url") == before]
		})
		if got := strings.Count(string(must(base64.StdEncoding.DecodeString(s.get(edgeCRD, webhook+"caBundle")))), "BEGIN"); got != step.authorities {
			t.Errorf("%d days on, it trusts %d authorities, want %d", step.days, got, step.authorities)
		}
		s.expect("edges.v1.NS.test NS/a", "spec.values.host", "a.example")
	}
}

func TestAnAPIServesOneTemplateOfOneWorkspace(t *testing.T) {
	s := withServer(newWorld(t))
	s.ok(s.admin.Workspaces().Save(t.Context(), v1.Workspace{Name: "other"}))
	s.config.Sync.Bindings[s.ns+"-other"] = "other"
	s.ok(s.propose("", edge(1)))
	s.refused(s.propose("", strings.Replace(edge(2), "kind: Edge", "kind: Rim", 1)), "a template keeps its API")
	s.refused(s.propose("", strings.Replace(edge(1), "name: edge", "name: rim", 1)), "template edge has that API")
	s.refused(s.propose("", strings.Replace(edge(2), "NS.test", "networking.k8s.io", 1)), "is another project's")
	s.start().apply(documents("{apiVersion: v1, kind: Namespace, metadata: {name: NS-other}}", strings.Replace(anEdge(1, 1, "host: a"), "namespace: NS", "namespace: NS-other", 1),
		lab.OpenCRD("NS.test", "v1", "Theirs", "theirs"), shop(1, "api: {group: NS.test, kind: Theirs, plural: mine},"), strings.Replace(shop(1, "api: {group: NS.test, kind: Edge},"), "namespace: NS", "namespace: NS-other", 1)))
	s.reason("edges.NS.test NS-other/a", "OtherWorkspace")
	for _, namespace := range []string{"NS", "NS-other"} {
		s.expect("templates.slipway.dev "+namespace+"/shop-1", condition("Stalled", "message"), "~is not this template's")
	}
}

func TestAnObjectPassesThroughAnAPIAsData(t *testing.T) {
	s := withServer(newWorld(t))
	const (
		template = "{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: edge}, spec: {api: {group: NS.test, kind: Edge}, %s}}"
		object   = `{"big":9007199254740993,"code":"007","empty":{},"env":[{"valueFrom":{"secretKeyRef":{"key":"k","name":"absent"}}}],"gone":null}`
	)
	s.ok(s.propose("", fmt.Sprintf(template, "version: 1, parameters: [{key: extra, type: object, immutable: true}]")))
	s.ok(s.propose("", fmt.Sprintf(template, "version: 2, parameters: [{key: helm, type: object}], migrations: [{from: 1, rename: {extra: helm}}]")))
	s.start().apply(anEdge(1, 1, "extra: "+object))
	expectStored(s, s.admin.Clusters().Get, "a", "spec.values.extra", object)
	s.expect("edges.v2.NS.test NS/a", "[spec.values.helm,metadata.annotations]", "["+object+"]")
}
