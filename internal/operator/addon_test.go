package operator_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const addons = "addons.slipway.dev NS/"

// addonTemplate has one ConfigMap, whose name is a value.
func addonTemplate(name string, version int) string {
	return own("Template", fmt.Sprint(name, "-", version), fmt.Sprintf(`name: %s, version: %d,
		parameters: [{key: object, type: string, default: %[1]s}, {key: token, type: string, format: password, optional: true}],
		groups: [{name: g, body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .object }} }, data: {of: v%[2]d}}"}]`, name, version))
}

func addon(name string, version int, more string) string {
	return own("Addon", name, fmt.Sprintf("template: {name: %s, version: %d}, selector: {}, %s", name, version, more))
}

func TestABlockedAddonHoldsNothingElseUp(t *testing.T) {
	s := newServed(t)
	const versions = "status.versions.#.[version,clusters]"
	s.start().apply(documents(shop(1, ""), cluster("a, labels: {env: dev}", ""), cluster("b", "")))
	s.expect(clusters, "items.#.status.release", "[1,1]")

	// In cluster a, dns wants the object that the cluster's template has.
	s.together(addonTemplate("dns", 1), addonTemplate("logs", 1), cluster("a, labels: {env: dev}", "values: {v: edited}"),
		addon("dns", 1, "overrides: [{selector: {matchLabels: {env: dev}}, values: {object: c}}]"), addon("logs", 1, ""), addon("absent", 1, ""))
	s.expect(addons+"absent", condition("Stalled", "message"), `~no template "absent"`)
	s.expect(addons+"dns", condition("Stalled", "message"), "~add-on dns and the cluster's template both have ConfigMap")
	s.expect(addons+"dns", versions, "[[1,1]]")
	s.expect(addons+"logs", versions, "[[1,2]]")
	s.expect(clusters+"a", "[status.release,"+condition("Stalled", "status")+"]", `[2,"False"]`)
	expectStored(s, s.admin.Plans().Get, s.get(addons+"logs", "status.plan"), "addon", "logs")
	expectStored(s, s.admin.Plans().Get, s.get(addons+"dns", "status.plan"), "addon", "dns")

	// It is sent again once nothing is in its way, although its own resource is as it was.
	s.apply(cluster("a, labels: {env: dev}", "values: {v: edited}, addons: {dns: {values: {object: mine}}}"))
	s.expect(addons+"dns", "["+versions+","+condition("Stalled", "status")+"]", `[[[1,2]],"False"]`)
}

func TestAClusterFollowsThePlanOfItsSettingsForAnAddon(t *testing.T) {
	s := newServed(t)
	const a, password = clusters + "a", "token: {secretKeyRef: {name: s, key: k}}"
	s.start().together("{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, stringData: {k: first}}",
		shop(1, ""), addonTemplate("dns", 1), addonTemplate("dns", 2), addon("dns", 2, "overrides: [{selector: {}, values: {"+password+"}}]"),
		cluster("a", "addons: {dns: {version: 1, reason: audit, values: {"+password+"}}}"))
	expectStored(s, s.admin.Clusters().Get, "a", "status.addons.#.[name,version,reason]", `[["dns",1,"audit"]]`)
	s.refused(s.propose("", withoutNamespace(addon("dns", 1, ""))), "it comes from Addon NS/dns")

	s.apply(cluster("a", "addons: {dns: {version: 3}}"))
	s.expect(a, condition("Stalled", "message"), "~has no version 3")
	s.apply(addonTemplate("dns", 3))
	expectStored(s, s.admin.Clusters().Get, "a", "status.addons.#.version", "[3]")
	s.reason(a, "Pending")

	s.apply(cluster("a", "addons: {dns: {enabled: false}}"))
	s.reason(a, "WaitingForApproval")
	s.ok(s.admin.Plans().Discard(t.Context(), s.get(a, "status.plan"), ""))
	s.expect(a, condition("Stalled", "reason"), "Discarded")
	s.patch(a, "{metadata: {annotations: {slipway.dev/retry: again}}}")
	s.approve(a)
	s.expect(addons+"dns", "status.clusters", "0")
}

func TestAnAddonThatIsUndoneIsNotSentAgain(t *testing.T) {
	s := newServed(t)
	const dns = addons + "dns"
	s.start().together(shop(1, ""), addonTemplate("dns", 1), addonTemplate("dns", 2), addon("dns", 1, ""), cluster("a", ""))
	s.expect(dns, "status.versions.#.version", "[1]")
	s.apply(addon("dns", 2, ""))
	s.expect(dns, "status.versions.#.version", "[2]")

	must(s.admin.Plans().Propose(t.Context(), v1.Change{Undo: s.get(dns, "status.plan"), Then: v1.ThenStart}))
	s.expect(dns, "[status.versions.#.version,"+condition("Stalled", "reason")+"]", `[[1],"Undone"]`)
	s.refused(s.try(strings.Replace(addon("dns", 1, ""), "selector: {}, ", "", 1)), "spec.selector: Required value")

	s.delete(dns)
	expectStored(s, s.admin.Addons().Get, "dns", "[status.clusters.#.cluster,status.source]", `[["a"]]`)
}
