package services_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
)

var zoned = template(1, "{key: v, type: string, default: none}, {key: pw, type: string, format: password, optional: true}", "", "{{ .Profile.time_zone }} {{ .v }}")

func profileOf(name, spec string) string {
	return fmt.Sprintf(head+"kind: ClusterProfile, metadata: {name: %s}, spec: {%s}}", name, spec)
}

func profiled(cluster string) string {
	return strings.Replace(cluster, "values:", "profile: p, values:", 1)
}

const selecting = "customManifests: [{clientManifestsSelector: {matchLabels: {for: p}}}]"

func secretOf(labels, manifests string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: one, labels: {%s}}, data: {m: %s}}", labels, base64.StdEncoding.EncodeToString([]byte(manifests)))
}

func (s *server) profile(name string) *v1.Profile { return must(s.Library.Profile(s.ctx, name)) }

func TestAClusterKeepsItsProfilesSettingsUntilItIsRefreshed(t *testing.T) {
	s := newServer(t)
	s.apply(zoned, profileOf("p", "time_zone: Europe/Oslo"), profiled(cluster("a", "")))
	s.apply(profileOf("p", "time_zone: Asia/Tokyo"), profiled(cluster("a", "v: own")), profiled(cluster("b", "")))
	s.expectReleased("a", "Europe/Oslo own")
	s.expectReleased("b", "Asia/Tokyo none")
	if status := s.profile("p").Status; status.Clusters != 2 || fmt.Sprint(status.Behind) != "[a]" {
		t.Errorf("got %+v", status)
	}
	p := must(s.run(v1.Change{Refresh: &v1.Refresh{Profile: "p"}}))
	s.expectReleased("a", "Asia/Tokyo own")
	if want := `its profile's time_zone changes from "Europe/Oslo" to "Asia/Tokyo"`; p.Notices[0].Message != want || p.Unchanged != 1 || s.profile("p").Status.Behind != nil {
		t.Errorf("got %+v", p)
	}
	must(s.undo(p.ID))
	s.expectReleased("a", "Europe/Oslo own")
	s.refused(s.Library.Delete(s.ctx, v1.DocumentRef{Kind: v1.KindProfile, Name: "p"}), "used by clusters a, b")
}

func TestTheDefaultProfileFillsInAndCanBeReset(t *testing.T) {
	s := newServer(t)
	nodes, _ := document.Parse("f", []byte(profileOf("installation", "time_zone: Europe/Rome")))
	set, _ := document.Decode(nodes)
	s.config.Profiles.Defaults = set.Profiles[0]
	s.restart()
	s.apply(zoned, profileOf("p", ""), profileOf(v1.DefaultProfile, "time_zone: Asia/Tokyo, values: {v: shared}"), profiled(cluster("a", "")))
	s.expectReleased("a", "Asia/Tokyo shared")
	s.apply(profileOf(v1.DefaultProfile, ""), cluster("b", ""))
	s.expectReleased("a", "Asia/Tokyo none")
	s.expectReleased("b", "Europe/Rome none")
	s.refused(s.Library.Delete(s.ctx, v1.DocumentRef{Kind: v1.KindProfile, Name: v1.DefaultProfile}), "profile reset")
}

func TestAProfilesValuesGoInWavesAndNoOtherChangeCarriesThem(t *testing.T) {
	s := newServer(t)
	dev, prod := profiled(member("dev", "")), profiled(member("prod", ""))
	s.apply(zoned, policy(canaryFirst), profileOf("p", "values: {v: old}"), dev, prod)
	s.healthy("dev", "prod")
	must(s.try(profileOf("p", "values: {v: bad}")))
	s.broken("dev")
	s.expectReleased("dev", "UTC bad")
	must(s.try(strings.Replace(prod, "values:", "title: other, values:", 1)))
	s.expectReleased("prod", "UTC old")
	s.forbidden(second(s.by("operator", false, v1.RoleOperator).try(profileOf("p", "values: {v: mine}"))))
}

func TestAProfilesStatusFollowsItsSecrets(t *testing.T) {
	s, counted := newServer(t), "slipway.dev/manifest: '', for: p"
	good := "\ufeffapiVersion: v1\r\nkind: ConfigMap\r\nmetadata:\r\n  name: {{ .ClusterName }}\r\ndata: {a: '{{ $x }}'}\r\n"
	s.apply(zoned, profileOf("p", selecting), secretOf(counted, good), profiled(cluster("'123'", "")))
	group := s.release("123").Groups[1]
	if got := fmt.Sprintf("%s %v %s", group.Mode, group.DependsOn, group.Objects[0].JSON); got != `once [main] {"apiVersion":"v1","data":{"a":"{{ $x }}"},"kind":"ConfigMap","metadata":{"name":"123"}}` {
		t.Errorf("got %s", got)
	}
	s.apply(secretOf(counted, strings.Replace(good, "data", "dta", 1)))
	status := string(must(json.Marshal(s.profile("p").Status.Manifests)))
	if !strings.Contains(status, `"clientManifestsStatus":[{"secretRef":{"name":"one","namespace":"kube-system"},"status":"invalid"`) || !strings.Contains(status, `"ready":{"status":"False"`) {
		t.Errorf("got %s", status)
	}
	s.refused(second(s.try(profiled(cluster("b", "")))), "profile p is not ready")
	s.apply(profiled(cluster("'123'", "v: 1"))) // One that has it is not held up.
	s.apply(secretOf("for: p", good), profiled(cluster("b", "")))
	if groups := s.release("b").Groups; len(groups) != 1 || s.release("123").Groups[1].Mode != v1.ModeOnce {
		t.Errorf("got %+v", groups)
	}
}

func TestAProfilesPasswordsAreMaskedAndKept(t *testing.T) {
	s, ctx := newServer(t), asAdmin(t)
	spec := func(marker string) string {
		return profileOf("p", fmt.Sprintf("license: %[1]s, packages: {kubernetesMirror: 'https://u:%[1]s@m.example.org'}, values: {pw: %[1]s, later: {fromEnv: X, value: %[1]s}}, ", marker)+selecting)
	}
	manifests := func(marker string) string {
		return secretOf("slipway.dev/manifest: '', for: p", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, annotations: {a: "+marker+"}}, data: {a: "+marker+"}}")
	}
	s.apply(zoned, spec("marker1"), manifests("marker1"), profiled(cluster("a", "")))
	shown := []any{s.apply(spec("marker2"), manifests("marker2")), must(s.run(v1.Change{Refresh: &v1.Refresh{Clusters: []string{"a"}}})), s.profile("p"),
		must(s.Library.Secrets(ctx, labels.Everything())), must(s.Clusters.Get(ctx, "a")), must(s.Audit.Search(ctx, false, v1.AuditSearch{}, v1.Page{}))}
	if text := string(must(json.Marshal(shown))); strings.Contains(text, "marker") {
		t.Errorf("got %s", text)
	}
	if again := must(s.try(string(must(json.Marshal(s.profile("p")))), string(must(json.Marshal(s.profile(v1.DefaultProfile)))))); fmt.Sprint(again.Profiles, again.Groups) != "["+v1.DefaultProfile+"] []" {
		t.Errorf("what was read does not apply as it is: %+v", again)
	}
	if got := string(must(s.Clusters.Reveal(ctx, "a", "pw")).Value); got != `"marker2"` {
		t.Errorf("got %s", got)
	}
}
