package services_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func node(text string) *v1.Node { return change("", text).Documents[0].Content }

func file(text string) *v1.File { return &v1.File{Name: "draft.yaml", Content: []byte(text)} }

// inShort has a word for each entry, and then the fields that have problems.
func inShort(p *v1.Preview) string {
	var words []string
	for _, e := range p.Entries {
		word := e.Header + e.Key + map[bool]string{true: "*"}[e.Required] + map[bool]string{true: "!"}[e.Locked] + "=" + strings.Join(e.Value, ",")
		for _, offer := range e.Offers {
			word += fmt.Sprintf("[%s %s%s]", offer.Name, offer.Summary, map[bool]string{true: " held"}[offer.Holder != ""])
		}
		words = append(words, word)
	}
	for _, p := range p.Problems {
		words = append(words, "?"+p.Field)
	}
	return strings.Join(words, " ")
}

func TestAFormFollowsItsValues(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("x", "y", "z"), cluster("a", "id: 9007199254740993"), template(1, `{header: H}, {key: id, type: number, immutable: true},
		{key: ip, type: string, when: {disk: false}}, {key: h, catalog: machines, autoselect: true},
		{key: near, catalog: machines, optional: true, when: {disk: false}, where: {ip: "{{ .ip }}"}}`, "", "{{ .id }}"))
	operator := s.by("operator", false, v1.RoleOperator)
	for want, trial := range map[string]v1.ClusterPreviewRequest{
		"disk=true H= id*= h=m2[m2 y][m3 z][m1 x held] ?id":                 {Cluster: node(cluster("b", ""))},
		"disk=true H= id*=1 h=m2[m2 y][m3 z]":                               {Cluster: node(cluster("b", "id: 1")), Searches: map[string]string{"h": "Z"}},
		"disk=false H= id*=1 ip*=z h=m2[m2 y][m3 z][m1 x held] near=[m3 z]": {Cluster: node(cluster("b", "id: 1, disk: false, ip: z"))},
		"disk=true H= id*!=9007199254740993 h=m1[m1 x][m2 y][m3 z]":         {Cluster: node(cluster("a", "id: '9007199254740993'")), Stored: true},
		"disk=true H= id*!=2 h=m1[m1 x][m2 y][m3 z] ?id":                    {Cluster: node(cluster("a", "id: 2")), Stored: true},
		"disk=true H= id*=2 h=m2[m2 y][m1 x][m3 z] ?metadata.name":          {Cluster: node(cluster("a", "id: 2"))},
	} {
		if got := inShort(must(s.Planner.PreviewCluster(operator.ctx, trial))); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
	s.apply(cluster("c", "id: 1, h: m2")) // No preview has taken it.
}

func TestADraftIsRenderedWithNoSecretShown(t *testing.T) {
	s := newServer(t)
	draft := template(1, "{key: pw, type: string, format: password, default: marker}", "", "{{ b64enc .pw }}")
	draft = strings.Replace(draft, "groups: [", `groups: [{name: s, body: "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: marker}}"}, `, 1)
	trial := v1.ClusterPreviewRequest{Cluster: node(cluster("a", "")), Draft: file(draft)}
	s.forbidden(second(s.Planner.PreviewCluster(s.by("operator", false, v1.RoleOperator).ctx, trial)))
	p := must(s.Planner.PreviewCluster(s.ctx, trial))
	if text := string(must(json.Marshal(p))); strings.Contains(text, "marker") || !strings.Contains(p.Sections[1].YAML, "v: (hidden)") || !strings.Contains(text, "name: disk") {
		t.Errorf("got %s", text)
	}
	for text, want := range map[string]string{"\n\n" + strings.Replace(draft, ".pw", ".wp", 1): `draft.yaml:3: `, "a: b\n c: d": "draft.yaml:2: ", draft + "\n---\n" + catalog(): "must be one document"} {
		trial.Draft = file(text)
		p := must(s.Planner.PreviewCluster(s.ctx, trial))
		if s.refused(p.DraftProblems, want); len(p.Problems)+len(p.Sections) > 0 {
			t.Errorf("got %+v", p)
		}
	}
}

func TestOneRecordIsAddedOrChanged(t *testing.T) {
	s := newServer(t)
	s.apply(catalog("x", "y"), hosted, cluster("a", ""))
	record := func(name, ip string) []v1.Record {
		return []v1.Record{{Name: name, Values: node("{ip: " + ip + "}")}}
	}
	edit := func(r v1.RecordEdits) (*v1.Plan, error) {
		r.Catalog = "machines"
		return s.run(v1.Change{Records: &r})
	}
	s.refused(second(edit(v1.RecordEdits{Add: record("m1", "z")})), `has a record "m1" already`)
	s.refused(second(edit(v1.RecordEdits{Add: record("m3", "x")})), "must be unique")
	s.refused(second(edit(v1.RecordEdits{Change: record("m3", "z")})), `has no record "m3"`)
	if p := must(edit(v1.RecordEdits{Add: record("m3", "z"), Change: record("m1", "w")})); fmt.Sprint(p.Records, p.Groups[0].Clusters) != "[{machines [m3] [m1] [] [map[ip:z]]}] [a]" {
		t.Errorf("got %+v", p)
	}
	if got := inShort(must(s.Planner.PreviewRecord(s.ctx, v1.RecordPreviewRequest{Catalog: "machines"}))); got != "ip*= ?ip" {
		t.Errorf("got %s", got)
	}
}

func TestNamedClustersAreUpgradedAndTheirHistoryShowsHow(t *testing.T) {
	s, ctx, two := newServer(t), asAdmin(t), v1.TemplateRef{Name: "t", Version: 2}
	s.apply(simple, cluster("a", "v: x"), strings.Replace(cluster("b", "v: x"), "name: b", "name: b, labels: {env: dev}", 1))
	s.refused(second(s.run(v1.Change{Files: []v1.File{*file("# empty")}})), "has no document")
	s.refused(second(s.run(v1.Change{Import: true, Files: []v1.File{*file(simple + "\n---\n" + cluster("c", "v: x"))}})), "draft.yaml:3: an export holds only")
	must(s.run(v1.Change{Files: []v1.File{*file(template(2, "{key: w, type: string}", "migrations: [{from: 1, rename: {v: w}}],", "{{ .w }}2"))}}))
	if got := string(must(s.Planner.Moved(ctx, "a", two)).Spec.Values.AppendJSON(nil)); got != `{"w":"x"}` {
		t.Errorf("got %s", got)
	}
	s.refused(second(s.run(v1.Change{Upgrade: &v1.Upgrade{To: two, Clusters: []string{"b", "c"}}})), `no cluster "c"`)
	must(s.run(v1.Change{Upgrade: &v1.Upgrade{To: two, Clusters: []string{"b"}}}))
	all := must(s.Clusters.Overview(ctx, labels.Everything()))
	if got := fmt.Sprint(all[0].Version, all[1].Version, " ", all[1].Labels, " ", all[1].Sync); got != "1 2 env=dev Pending" {
		t.Errorf("got %s", got)
	}
	changes := must(s.Clusters.ReleaseChanges(ctx, "b", 2))
	if field := changes.Objects[0].Fields[0]; fmt.Sprintf("%s %s %d", field.Before, field.After, len(changes.Spec)) != `"x" "x2" 3` {
		t.Errorf("got %+v", changes)
	}
	if text := must(s.Library.Document(ctx, v1.DocumentRef{Kind: v1.KindTemplate, Name: "t"}, 1)).YAML; !must(s.try(text)).Empty() || strings.Contains(text, "status") {
		t.Errorf("got %s", text)
	}
}

func TestTheWayBetweenVersionsIsTold(t *testing.T) {
	s := newServer(t)
	s.apply(simple, template(2, "{key: w, type: string}", "migrations: [{from: 1, rename: {v: w}}],", "{{ .w }}"))
	version := func(number int) v1.TemplateRef { return v1.TemplateRef{Name: "t", Version: number} }
	if got := fmt.Sprint(must(s.Planner.Migration(s.ctx, version(2), version(1))).Fields); !strings.Contains(got, "{w v map[]}") {
		t.Errorf("got %s", got)
	}
	s.refused(second(s.Planner.Migration(s.ctx, version(3), version(1))), "no version 3")
}
