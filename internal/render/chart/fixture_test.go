package chart_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/test/lab"
)

// files are those of a chart. It gets a Chart.yaml if it has none.
type files map[string]string

func (f files) archive(t *testing.T) string {
	t.Helper()
	folder := fstest.MapFS{"app/Chart.yaml": {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")}}
	for name, text := range f {
		folder["app/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	packed, err := lab.Pack(folder)
	if err != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(packed)
}

// printing returns a chart with one object, whose field v starts on line 4.
func printing(v string) files {
	return files{"templates/w.yaml": "apiVersion: example.org/v1\nkind: Widget\nmetadata: {name: w}\nv: " + v + "\n"}
}

func (f files) with(more files) files {
	f = maps.Clone(f)
	maps.Copy(f, more)
	return f
}

// fleet is a template whose first group holds a chart, and its clusters. Each text adds fields to a map in flow style.
type fleet struct {
	chart files
	// values is the group's body, which can read the optional parameters text and password.
	values                  string
	settings, group, groups string
	// clusters holds what each one's spec has beside its template. Left out, there is one, named a.
	clusters map[string]string
	version  int
}

func (f fleet) set(t *testing.T) *document.Set {
	t.Helper()
	body, _ := json.Marshal(f.values)
	text := fmt.Sprintf(`{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {version: %d,
  parameters: [{key: text, type: string, optional: true}, {key: password, type: string, format: password, optional: true}],
  groups: [{name: app, chart: {archive: %q, namespace: shop, %s}, body: %s, %s}, %s]}}`, f.version+1, f.chart.archive(t), f.settings, body, f.group, f.groups)
	if f.clusters == nil {
		f.clusters = map[string]string{"a": ""}
	}
	for name, spec := range f.clusters {
		text += fmt.Sprintf("\n---\n{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: %s}, spec: {template: {name: t, version: %d}, %s}}", name, f.version+1, spec)
	}
	nodes, problems := document.Parse("f.yaml", []byte(text))
	set, more := document.Decode(nodes)
	if problems.Merge(more); problems != nil {
		t.Fatal(problems)
	}
	return set
}

// result is a rendered fleet.
type result struct {
	*render.Fleet
	revisions map[string]*revision.Revision
	// said holds all errors, warnings and advice.
	said string
}

func renderSet(t *testing.T, set *document.Set, stored render.Stored, env render.Environment) result {
	t.Helper()
	r := result{Fleet: render.Prepare(set, stored, env), revisions: map[string]*revision.Revision{}}
	problems := r.Problems()
	for _, c := range r.Clusters {
		var found v1.Problems
		r.revisions[c.Spec.Name], found = c.Render(t.Context())
		problems = append(append(problems, found...), c.Advice...)
	}
	r.said = problems.Sorted().Error()
	return r
}

func (f fleet) offline(t *testing.T) result {
	t.Helper()
	return renderSet(t, f.set(t), render.Stored{}, render.Environment{})
}

func (f fleet) onServer(t *testing.T, stored render.Stored) result {
	t.Helper()
	return renderSet(t, f.set(t), stored, render.Environment{Generate: generate.Value})
}

// stored returns the specs as a server would read them back from its database.
func (r result) stored(t *testing.T) render.Stored {
	t.Helper()
	var stored render.Stored
	text, err := json.Marshal(r.AsStored().Clusters)
	if err != nil || json.Unmarshal(text, &stored.Clusters) != nil {
		t.Fatal("the specs cannot be stored")
	}
	return stored
}

func (r result) object(t *testing.T, cluster string) v1.Object {
	t.Helper()
	if r.revisions[cluster] == nil {
		t.Fatal(r.said)
	}
	return r.revisions[cluster].Groups[0].Objects[0]
}

func (r result) v(t *testing.T, cluster string) gjson.Result {
	t.Helper()
	return gjson.GetBytes(r.object(t, cluster).JSON, "v")
}

// outline lists each section of cluster a with its mode, what it waits for and its objects.
func (r result) outline(t *testing.T) string {
	t.Helper()
	if r.revisions["a"] == nil {
		t.Fatal(r.said)
	}
	var lines []string
	for _, s := range r.revisions["a"].Groups {
		line := fmt.Sprintf("%s %s %v", s.Name, s.Mode+v1.GroupMode(s.HooksOf), s.DependsOn)
		for _, o := range s.Objects {
			line += " " + o.Path()
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func expectPart(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
