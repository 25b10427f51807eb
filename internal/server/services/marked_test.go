package services_test

import (
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func mark(text string) string { return "{secret: true, value: " + text + "}" }

func TestAMarkedTextIsSecretAndOnlyAnAuthorChangesIt(t *testing.T) {
	s := newServer(t)
	const form = "{key: v, type: string, pattern: '^[a-z0-9-]+$', unique: true}, {key: n, type: number, default: 1}, {key: shared, type: string, optional: true}"
	renamed := strings.Replace(form, "key: v", "key: w", 1)
	a := func(values string) string { return profiled(cluster("a", values)) }
	s.apply(template(1, form, "", "{{ .v }} {{ add .n 1 }} {{ .shared }}"), profileOf("p", "values: {shared: "+mark("marker-p")+"}"), a("v: "+mark("marker-1")))
	plan := s.apply(a("v: " + mark("marker-2") + ", n: " + mark("5")))
	s.expectReleased("a", "marker-2 6 marker-p")
	if got := asJSON(plan); strings.Count(got, "is shown for parameter n") != 1 {
		t.Errorf("the plan does not warn once of the number: %s", got)
	}
	s.expectNoMarker()
	s.expectRoundTrip()

	for doc, want := range map[string]string{
		a("v: " + mark("marker_3")):                "the secret value does not match",
		a("v: {keep: true}, n: " + mark("marker")): "the secret value is not a decimal number",
		cluster("b", "v: "+mark("marker-2")):       "has the secret value too",
		a("v: {fromEnv: X, value: marker}"):        "only for fields with format: password",
		a("v: {keep: true}"):                       "",
	} {
		preview := must(s.Planner.PreviewCluster(s.ctx, v1.ClusterPreviewRequest{
			Cluster: change("", doc).Documents[0].Content, Stored: !strings.Contains(doc, "name: b"),
		}))
		if got := asJSON(preview); !strings.Contains(got, want) || strings.Contains(got, "marker") {
			t.Errorf("want %q and no secret in %s", want, got)
		}
	}

	operator := s.by("operator", false, v1.RoleOperator)
	for _, doc := range []string{a("v: " + mark("marker-3")), a("v: plain"), cluster("b", "v: "+mark("marker-4"))} {
		s.refused(second(operator.run(change("", doc))), objectRefusal)
	}
	operator.apply(a("v: {keep: true}, n: 6"))
	operator.apply(a("v: " + mark("marker-2") + ", n: 7"))
	s.apply(template(2, renamed, "migrations: [{from: 1, rename: {v: w}}],", "{{ .w }} {{ .n }}"))
	s.ok(second(operator.run(upgradeTo(2))))
	s.expectReleased("a", "marker-2 7")
	s.expectNoMarker()
}

func TestAnotherTemplateDoesNotUncoverAProfilesPassword(t *testing.T) {
	s := newServer(t)
	s.apply(template(1, "{key: v, type: string, format: password}", "", "{{ .v }}"), template(2, "{key: v, type: number}", "", "{{ .v }}"),
		profileOf("p", "values: {v: "+mark("902817465")+"}"))
	request := v1.ClusterPreviewRequest{Cluster: change("", onVersion(2, profiled(cluster("a", "")))).Documents[0].Content}
	if got := asJSON(must(s.Planner.PreviewCluster(s.ctx, request))); strings.Contains(got, "902817465") || !strings.Contains(got, "would show") {
		t.Errorf("the preview is %s", got)
	}
}

func TestAPullRequestHasPlaceholdersForMarkedTexts(t *testing.T) {
	t.Parallel()
	const form = "{key: v, type: string, format: hostname, unique: true, immutable: true}, {key: n, type: number}"
	r := emptyRepository(anotherServer(t))
	a, b := cluster("a", "v: "+mark("marker-a")+", n: "+mark("5")), cluster("b", "v: "+mark("marker-b")+", n: 1")
	r.files = map[string]string{"t1": template(1, form, "", "{{ .v }}"), "a": a, "b": b}
	r.push()
	r.files["a"], r.files["b"] = onVersion(2, a), onVersion(2, cluster("b", "v: {keep: true}, n: 1"))
	for _, fields := range []string{form, form + ", {key: x, type: string, optional: true, when: {v: marker-guess}}"} {
		r.files["t2"] = template(2, fields, "", "{{ .v }} {{ .n }}")
		reviewed := must(r.Planner.ReviewPullRequest(r.asCaller(r.source), r.change(), false))
		got := asJSON(reviewed.Plan)
		if !reviewed.Placeholders || strings.Contains(got, "marker-a") || strings.Contains(got, "marker-b") || fields == form && len(reviewed.Plan.Blocked) > 0 {
			t.Errorf("with %s, the plan is %s", fields, got)
		}
	}
}

func TestAnAddonsMarkedTextIsSecretAndOnlyAnAuthorChangesIt(t *testing.T) {
	f := fleetOf(t, simple, policy(allAtOnce), member("dev", "v: a"), withParameter(configMaps("dns", 1, "dns={{ .zone }}"), "{key: zone, type: string}"))
	override := func(value string) string {
		return addon("dns", 1, "values: {zone: plain}", "overrides: [{selector: {matchLabels: {env: dev}}, values: {zone: "+value+"}}]")
	}
	plan := f.apply(override(mark("marker-1")))
	if got := asJSON(plan) + asJSON(must(f.Plans.Objects(f.ctx, plan.ID, "dev", "*"))); strings.Contains(got, "marker") {
		t.Errorf("a secret is in %s", got)
	}
	operator := f.by("operator", false, v1.RoleOperator)
	for _, doc := range []string{override(mark("marker-2")), withSettings(member("dev", "v: a"), "dns: {values: {zone: "+mark("marker-2")+"}, reason: A trial}")} {
		err := second(operator.run(change("", doc)))
		f.refused(err, objectRefusal)
	}
	if kept := must(operator.try(override("{keep: true}"))); !kept.Empty() {
		t.Errorf("keeping the value changes something: %s", asJSON(kept))
	}
}
