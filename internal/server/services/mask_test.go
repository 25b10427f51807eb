package services_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

func asJSON(value any) string { return string(must(json.Marshal(value))) }

// views returns, by name, all that the caller can read of template t, profile p and cluster a.
func (s *server) views() map[string]string {
	ctx := s.ctx
	newest, stored := must(s.Library.Template(ctx, "t", 0)), must(s.Clusters.Get(ctx, "a"))
	views := map[string]string{
		"templates":     asJSON(must(s.Library.Templates(ctx, labels.Everything()))),
		"export":        must(s.Library.ExportTemplate(ctx, "t", 0)).YAML,
		"comparison":    asJSON(must(s.Library.CompareVersions(ctx, "t", 1, newest.Spec.Version))),
		"catalogs":      asJSON(must(s.Library.Catalogs(ctx, labels.Everything()))),
		"profiles":      asJSON(must(s.Library.Profiles(ctx, labels.Everything()))),
		"profile's doc": must(s.Library.Document(ctx, v1.DocumentRef{Kind: v1.KindProfile, Name: "p"}, 0)).YAML,
		"cluster":       asJSON(stored),
		"clusters":      asJSON(must(s.Clusters.Search(ctx, v1.ClusterSearch{}))),
		"clusters ever": asJSON(must(s.Clusters.WithDeleted(ctx, ""))),
		"moved":         asJSON(must(s.Planner.Moved(ctx, "a", newest.Ref()))),
	}
	for i, p := range must(s.Plans.List(ctx, v1.PlanSearch{})).Items {
		views[fmt.Sprint("plan ", i)] = asJSON(p) + asJSON(must(s.Plans.Get(ctx, p.ID)))
	}
	for _, release := range must(s.Clusters.History(ctx, "a")) {
		views[fmt.Sprint("release ", release.Number)] = asJSON(must(s.Clusters.ReleaseChanges(ctx, "a", release.Number)))
	}
	if auth.Require(s.ctx, auth.Manage) == nil {
		views["audit"] = asJSON(must(s.Audit.Search(ctx, false, v1.AuditSearch{}, v1.Page{})))
	}
	if auth.Require(s.ctx, auth.Plan) == nil {
		trial := v1.ClusterPreviewRequest{Cluster: change("", asJSON(stored.ClusterDocument)).Documents[0].Node(), Stored: true}
		views["form"] = asJSON(must(s.Planner.PreviewCluster(ctx, trial)))
	}
	return views
}

func (s *server) expectNoMarker() {
	s.t.Helper()
	for name, text := range s.views() {
		if strings.Contains(text, "marker") || strings.Contains(text, "bWFya2Vy") {
			s.t.Errorf("a secret is in %s: %s", name, text)
		}
	}
}

// expectRoundTrip applies what the caller reads, which must change nothing.
func (s *server) expectRoundTrip() {
	s.t.Helper()
	ctx := s.ctx
	docs := []string{must(s.Library.ExportTemplate(ctx, "t", 0)).YAML, asJSON(s.profile("p")), asJSON(must(s.Clusters.Get(ctx, "a")))}
	if p, err := s.try(docs...); err != nil || !p.Empty() {
		s.t.Errorf("what was read does not apply as it is: %+v, %v", p, err)
	}
}

func spelledOut(version int) string {
	return fmt.Sprintf(head+`kind: Template, metadata: {name: t}, spec: {version: %[1]d,
  parameters: [{key: v, type: string, optional: true}], helpers: {body: '{{ define "pw" }}marker-helper%[1]d{{ end }}'}, groups: [
  {name: open, body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: open, namespace: default}, data: {a: readable}}"},
  {name: closed, body: "{{ $pw := \"marker-body%[1]d\" }}\napiVersion: v1\nkind: Secret\nmetadata: {name: s, namespace: default}\nstringData:\n  a: {{ $pw }}\n  b: {{ include \"pw\" . }}"}]}}`, version)
}

func TestWhatBodiesAndPatchesSpellOutOfSecretsRequiresAuthorOrReveal(t *testing.T) {
	s := newServer(t)
	shared := func(n string) string {
		return profileOf("p", `patches: [{target: {name: s}, patch: "[{op: add, path: /stringData/c, value: marker-profile`+n+`}]"}]`)
	}
	own := strings.Replace(profiled(cluster("a", "")), "values:", `
  groups: [{name: own, body: "{apiVersion: v1, kind: Secret, metadata: {name: own, namespace: default}, stringData: {a: marker-group}}"}],
  patches: [{target: {kind: "Sec.*", name: s}, patch: "[{op: add, path: /stringData/d, value: marker-patch}]"}], values:`, 1)
	s.apply(spelledOut(1), spelledOut(2), shared("1"), own)
	s.apply(shared("2"))

	viewer, operator := s.by("viewer", false, v1.RoleViewer), s.by("operator", false, v1.RoleOperator)
	viewer.expectNoMarker()
	operator.expectNoMarker()
	if export := viewer.views()["export"]; !strings.Contains(export, "readable") {
		t.Errorf("a body that makes no Secret is hidden: %s", export)
	}
	for _, role := range []v1.Role{v1.RoleAuthor, v1.RoleReveal} {
		views := s.by(string(role), false, role).views()
		if !strings.Contains(views["export"], "marker-body") || !strings.Contains(views["cluster"], "marker-patch") || !strings.Contains(views["profiles"], "marker-profile") {
			t.Errorf("the role %s cannot read the texts", role)
		}
	}

	operator.expectRoundTrip()
	read := must(s.Clusters.Get(operator.ctx, "a")).ClusterDocument
	read.Spec.Title = "edited"
	operator.apply(asJSON(read))
	if released := asJSON(s.release("a")); !strings.Contains(released, "marker-group") || !strings.Contains(released, "marker-patch") {
		t.Errorf("the stored texts were not kept: %s", released)
	}
	quoting := read
	quoting.Spec.Profile = read.Spec.Patches[0].Patch
	s.refused(second(operator.try(asJSON(quoting))), "cannot take a hidden text")
	read.Spec.Patches[0].Target.Kind = "ConfigMap"
	s.forbidden(second(operator.try(asJSON(read))))
	read.Metadata.Name = "b"
	s.refused(second(s.try(asJSON(read))), "no such stored text to keep")
	s.refused(second(anotherServer(t).try(viewer.views()["export"])), "no such stored text to keep")
	s.refused(second(s.try(template(3, "{key: pw, type: string, format: password, default: (hidden)}", "", ""))), "default is hidden")
}

func TestAChartsValuesAndArchiveRequireAuthorOrReveal(t *testing.T) {
	s := newServer(t)
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	files := tar.NewWriter(zipped)
	s.ok(files.AddFS(fstest.MapFS{
		"c/Chart.yaml":            {Data: []byte("{apiVersion: v2, name: c, version: 1.0.0}")},
		"c/templates/secret.yaml": {Data: []byte("apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  a: {{ .Values.a }}\n  b: marker-archive")},
	}))
	s.ok(errors.Join(files.Close(), zipped.Close()))
	archive := base64.StdEncoding.EncodeToString(packed.Bytes())
	charted := func(version int) string {
		return fmt.Sprintf(head+`kind: Template, metadata: {name: t}, spec: {version: %[1]d, groups: [{name: c, body: "a: marker%[1]d", chart: {namespace: default, archive: %q}}]}}`, version, archive)
	}
	s.apply(charted(1), charted(2), profileOf("p", ""), strings.Replace(profiled(cluster("a", "")), "values:", "kubernetesVersion: 1.33.0, values:", 1))
	operator := s.by("operator", false, v1.RoleOperator)
	operator.expectNoMarker()
	if views := operator.views(); strings.Contains(asJSON(views), archive[:40]) || !strings.Contains(views["comparison"], "c 1.0.0") {
		t.Errorf("got %s", views)
	}
	operator.expectRoundTrip()
}

func TestThePasswordInAnyURLIsMaskedAndKept(t *testing.T) {
	s := newServer(t)
	urls := template(1, "{key: h, catalog: machines, autoselect: true}, {key: own, type: string, format: url}, {key: shared, type: string}", "",
		"{{ .own }} {{ .shared }} {{ .h.ip }} {{ .Profile.loggingEndpoint | b64enc }} {{ .Profile.repositoryConfig.commonUrl }}")
	docs := func(n string) []string {
		return []string{
			urls, catalog("'ipmi://u:marker" + n + "@bmc'"), profiled(cluster("a", "own: 'https://u:marker"+n+"@own.example.org'")),
			profileOf("p", strings.ReplaceAll(`loggingEndpoint: 'https://u:markerN@logs', repositoryConfig: {commonUrl: 'u:markerN@registry.example.org'},
  nodeSettings: {files: [{path: /etc/proxy, content: 'proxy=http://u:markerN@proxy'}]}, values: {shared: 'redis://:markerN@cache'}`, "N@", n+"@")),
		}
	}
	s.apply(docs("1")...)
	s.apply(docs("2")...)
	must(s.run(v1.Change{Refresh: &v1.Refresh{Profile: "p"}}))
	s.expectNoMarker()
	s.expectRoundTrip()
	if p := must(s.try(asJSON(must(s.Library.Catalog(s.ctx, "machines"))))); !p.Empty() {
		t.Errorf("the catalog does not apply as it was read: %+v", p)
	}
	if got := s.released("a"); strings.Count(got, "marker2") != 4 {
		t.Errorf("got %s", got)
	}
	if got := string(must(s.Clusters.Reveal(s.ctx, "a", "own")).Value); !strings.Contains(got, "marker2") {
		t.Errorf("got %s", got)
	}
	s.refused(second(s.try(profiled(cluster("a", "own: 'https://u:xxxxx@other.example.org'")))), "no stored password to keep")
	s.refused(second(s.try(profileOf("p", "loggingEndpoint: 'https://u:xxxxx@other'"))), "no stored password to keep")
	s.refused(second(s.try(profiled(cluster("a", "own: 'https://u:marker@bad host'")))), "u:xxxxx@")
}

func TestSecretsThatAnEarlierReleaseStoredInClearAreMaskedWhenRead(t *testing.T) {
	s := newServer(t)
	s.apply(simple, profileOf("p", ""), profiled(cluster("a", "v: 1")))
	edit := v1.ObjectChange{Fields: []v1.FieldChange{
		{Label: "loggingEndpoint", After: json.RawMessage(`"https://u:marker@logs"`)},
		{Label: "patches[0].patch", After: json.RawMessage(`"[{op: add, path: /stringData/a, value: marker}]"`)},
	}}
	edit.Kind, edit.Name = "ClusterProfile", "p"
	s.ok(s.DB.Write(s.ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		s.ok(storeUnmasked(tx, v1.PlanSummary{ID: "0123456789ab", Edits: []v1.ObjectChange{edit}}))
		return audit.Record(tx, "save", "profile", "p", v1.AuditChange{Field: "loggingEndpoint", After: edit.Fields[0].After})
	}))
	if old := asJSON(must(s.Plans.Get(s.by("viewer", false, v1.RoleViewer).ctx, "0123456789ab"))) + s.views()["audit"]; strings.Contains(old, "marker") {
		t.Errorf("got %s", old)
	}
}

func TestAProfilesValueIsMaskedEverywhereOnceItsKeyIsAPassword(t *testing.T) {
	for name, next := range map[string]string{
		"same key": template(2, "{key: v, type: string, format: password}", "", "{{ .v }}"),
		"renamed":  template(2, "{key: pw, type: string, format: password}", "migrations: [{from: 1, rename: {v: pw}}],", "{{ .pw }}"),
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			s.apply(simple, profileOf("p", ""), profiled(cluster("a", "v: own")))
			s.apply(profileOf("p", "values: {v: marker1}"), profiled(cluster("a", "")))
			s.apply(profileOf("p", "values: {v: marker2}"))
			s.apply(next)
			s.expectNoMarker()
			if p := asJSON(s.apply(profileOf("p", "values: {v: marker3}"))); strings.Contains(p, "marker") { // The cluster is still on version 1.
				t.Errorf("got %s", p)
			}
			s.ok(s.Library.DeleteTemplate(s.ctx, "t", 2))
			s.expectNoMarker()
			s.expectRoundTrip()
			if got := string(must(s.Clusters.Reveal(s.ctx, "a", "v")).Value); got != `"marker3"` {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestAProfilesValueCanBeMarkedAsSecret(t *testing.T) {
	s := newServer(t)
	s.apply(zoned, profileOf("p", "values: {later: marker1}"), profiled(cluster("a", "")))
	s.apply(profileOf("p", "values: {later: marker2}"))
	s.apply(profileOf("p", "values: {later: {secret: true, value: marker2}, pw: {secret: true, value: marker3}}"))
	s.expectNoMarker()
	s.expectRoundTrip()
	if got := string(must(s.Clusters.Reveal(s.ctx, "a", "pw")).Value); got != `"marker3"` {
		t.Errorf("got %s", got)
	}
}

func TestAReferenceThatNobodyHasLookedUpIsRefused(t *testing.T) {
	s := newServer(t)
	s.apply(zoned)
	for _, doc := range []string{
		profileOf("p", "values: {any: {fromEnv: X}}"), profileOf("p", "values: {any: [{fromFile: x}]}"),
		profileOf(v1.DefaultProfile, "license: {fromEnv: X}"), cluster("a", "pw: {fromEnv: X}"),
	} {
		s.refused(second(s.try(doc)), "only the slipway command reads fromEnv and fromFile")
	}
	s.refused(second(s.try(profileOf("p", "values: {any: {secretKeyRef: {name: n, key: k}}}"))), "only the operator reads")
}

func TestAURLKeepsItsPasswordWhenItsFieldBecomesOne(t *testing.T) {
	s := newServer(t)
	const url = "postgres://u:marker@db"
	s.apply(template(1, "{key: v, type: string}", "", "{{ .v }}"), cluster("a", "v: '"+url+"'"))
	s.apply(template(2, "{key: v, type: string, format: password}", "", "{{ .v }}"))
	must(s.Planner.Plan(s.ctx, v1.Change{Upgrade: &v1.Upgrade{To: v1.TemplateRef{Name: "t", Version: 2}}, Then: v1.ThenStart}))
	if got := s.released("a"); got != url || must(s.Clusters.Get(s.ctx, "a")).Spec.Template.Version != 2 {
		t.Errorf("the cluster has %s", got)
	}
}

func TestTokensAndConnectionStringsAreMaskedAndKept(t *testing.T) {
	for _, value := range []string{
		"https://u:123/marker@h", "https://u:a marker@h", "u:marker@tcp(h)/db", "jdbc:oracle:thin:u/marker@h", "https://marker@h",
	} {
		t.Run(value, func(t *testing.T) {
			s := newServer(t)
			form := template(1, "{key: own, type: string}, {key: shared, type: string}", "", "{{ .own }} {{ .shared | b64enc }}")
			s.apply(form, profileOf("p", "values: {shared: '"+value+"'}"), profiled(cluster("a", "own: '"+value+"'")))
			s.expectNoMarker()
			s.expectRoundTrip()
			if got, want := s.released("a"), value+" "+base64.StdEncoding.EncodeToString([]byte(value)); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestAProfilesFilesRequireAuthorOrReveal(t *testing.T) {
	s := newServer(t)
	files := func(n string) string {
		return profileOf("p", "nodeSettings: {files: [{path: /etc/key, content: marker"+n+"}]}")
	}
	printing := template(1, "", "", "{{ range .Profile.nodeSettings.files }}{{ .content }}{{ end }}")
	s.apply(printing, files("1"), profiled(cluster("a", "")))
	s.apply(files("2"))
	must(s.run(v1.Change{Refresh: &v1.Refresh{Profile: "p"}}))
	edit := v1.ObjectChange{Fields: []v1.FieldChange{ // As an earlier release stored it.
		{Label: "nodeSettings", After: json.RawMessage(`{"files":[{"content":"marker"}]}`)},
		{Label: "nodeSettings.files[0].content", After: json.RawMessage(`"marker"`)},
	}}
	edit.Kind, edit.Name = "ClusterProfile", "p"
	s.ok(s.DB.Write(s.ctx, auth.GlobalAdmin, func(tx *db.Tx) error {
		var notice v1.PlanNotice
		notice.Message = `its profile's nodeSettings.files changes from nothing to [{"content":"marker"}]`
		old := v1.PlanSummary{ID: "0123456789ab", Edits: []v1.ObjectChange{edit}, Notices: []v1.PlanNotice{notice}}
		return storeUnmasked(tx, old)
	}))

	operator := s.by("operator", false, v1.RoleOperator)
	operator.expectNoMarker()
	operator.expectRoundTrip()
	if got := s.profile("p").Spec.Node.Files[0].Content; got != "marker2" || s.released("a") != got {
		t.Errorf("an author reads %q, and the cluster has %q", got, s.released("a"))
	}
}

func TestThePasswordInAPlansMessageIsMasked(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"))
	request := change(v1.ThenStart, cluster("a", "v: 2"))
	request.Message = "move to https://u:marker@host"
	p := must(s.Planner.Plan(s.ctx, request))
	for name, view := range map[string]any{
		"plan":     p,
		"history":  must(s.Clusters.History(s.ctx, "a")),
		"rollout":  must(s.Rollouts.Get(s.ctx, p.ID)),
		"rollouts": must(s.Rollouts.List(s.ctx, v1.Page{})),
	} {
		if text := asJSON(view); strings.Contains(text, "marker") || !strings.Contains(text, "u:xxxxx@host") {
			t.Errorf("%s: got %s", name, text)
		}
	}
	if log := asJSON(must(s.Audit.Search(s.ctx, false, v1.AuditSearch{}, v1.Page{}))); strings.Contains(log, "marker") {
		t.Errorf("got %s", log)
	}
}

// storeUnmasked stores a plan as an earlier release may have.
func storeUnmasked(tx *db.Tx, summary v1.PlanSummary) error {
	p := &plandb.Plan{Origin: plandb.Origin{ID: summary.ID}, Summary: summary}
	if err := plandb.Create(tx, plandb.SealPlan(tx.Codec, p, &plandb.Content{})); err != nil {
		return err
	}
	return second(plandb.Move(tx, p.ID, plandb.Draft, v1.PlanExpired))
}
