package services_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const (
	hiddenToken = "slipway-secret-0123456789ab"
	ciphertext  = "ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]"
)

// withHidden returns a template, a profile and a cluster as the client sends them for files that SOPS has encrypted.
func withHidden(version int) []string {
	secrets := func(name string) string { return fmt.Sprintf("secrets: {%s: marker-%s%d}", hiddenToken, name, version) }
	group := func(name string) string {
		return fmt.Sprintf(`{name: %s, body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}, data: {a: %s}}", %s}`, name, hiddenToken, secrets(name))
	}
	patch := func(key string) string {
		return fmt.Sprintf(`patches: [{target: {kind: ConfigMap, name: main}, patch: "{data: {%s: %s}}", %s}]`, key, hiddenToken, secrets(key))
	}
	return []string{
		fmt.Sprintf(head+"kind: Template, metadata: {name: t}, spec: {version: %d, groups: [%s]}}", version, group("main")),
		profileOf("p", patch("shared")),
		fmt.Sprintf(head+"kind: Cluster, metadata: {name: a}, spec: {template: {name: t, version: %d}, profile: p, groups: [%s], %s}}",
			version, group("own"), patch("hotfix")),
	}
}

func TestWhatSOPSHasHiddenIsReleasedAndShownToNoRole(t *testing.T) {
	s := newServer(t)
	s.apply(withHidden(1)...)
	id := s.apply(withHidden(2)...).ID
	released := asJSON(s.release("a"))
	for _, want := range []string{"marker-main2", "marker-own2", "marker-shared2", "marker-hotfix2"} {
		if !strings.Contains(released, want) {
			t.Errorf("the release lacks %s: %s", want, released)
		}
	}
	for _, caller := range []*server{s, s.by("viewer", false, v1.RoleViewer), s.by("author", false, v1.RoleAuthor, v1.RoleOperator)} {
		caller.expectNoMarker()
		if got := asJSON(must(s.Plans.Objects(caller.ctx, id, "a", "*"))); strings.Contains(got, "marker") || !strings.Contains(got, "(hidden, changed)") {
			t.Errorf("the plan's objects are %s", got)
		}
	}
	s.expectRoundTrip()

	exported := must(s.Library.ExportTemplate(s.ctx, "t", 1)).YAML
	s.apply(strings.Replace(exported, "version: 1", "version: 3", 1), strings.Replace(withHidden(2)[2], "version: 2", "version: 3", 1))
	if released := asJSON(s.release("a")); !strings.Contains(released, "marker-main1") {
		t.Errorf("a version that is made from an export has another secret: %s", released)
	}
	unknown := regexp.MustCompile(`id: \S+`).ReplaceAllString(strings.Replace(exported, "version: 1", "version: 4", 1), "id: other")
	s.refused(second(s.try(unknown)), "there is no such stored value to keep")
}

func TestTheServerTakesNoCiphertextForAValue(t *testing.T) {
	s := newServer(t)
	s.apply(simple, catalog("10.0.0.1"))
	s.refused(second(s.try(cluster("a", "v: '"+ciphertext+"'"))), "f.yaml:1: cluster a: v: this is ciphertext of SOPS")
	s.refused(second(s.try(profileOf("p", "license: '"+ciphertext+"'"))), "license: this is ciphertext of SOPS")
	table := v1.RecordFile{Name: "m.csv", Content: []byte("name,ip\nm2,\"" + ciphertext + "\"\n")}
	_, err := s.Planner.Plan(s.ctx, v1.Change{Records: &v1.RecordEdits{Catalog: "machines", Import: &table}})
	s.refused(err, "m.csv:2: catalog machines: record m2: ip: this is ciphertext of SOPS")
}
