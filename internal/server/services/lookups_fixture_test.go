package services_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/chart"
	"github.com/slipway-fleet/slipway/test/lab"
)

// chartGroup returns a group named db, in the namespace db, whose chart has one template. Its value v is the form's.
func chartGroup(text string, settings ...string) string {
	packed := must(lab.Pack(fstest.MapFS{
		"db/Chart.yaml":       {Data: []byte("{apiVersion: v2, name: db, version: 1.0.0}")},
		"db/templates/a.yaml": {Data: []byte(text)},
	}))
	return fmt.Sprintf(`{name: db, body: "{v: {{ .v }}, pw: {{ .pw }}}", chart: {archive: %q, namespace: db, %s}}`,
		base64.StdEncoding.EncodeToString(packed), strings.Join(settings, ", "))
}

func withGroups(name string, version int, groups ...string) string {
	return fmt.Sprintf(head+`kind: Template, metadata: {name: %s}, spec: {version: %d, parameters: [{key: v, type: string, default: first}],
		generated: [{key: pw, kind: password}], groups: [%s]}}`, name, version, strings.Join(groups, ", "))
}

// shown prints a ConfigMap named shown, whose value v is a pipeline's.
func shown(pipeline string) string {
	return "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: shown}, data: {v: {{ " + pipeline + " | toString | quote }} } }\n"
}

// liveCluster is cluster a, with the objects that its agent finds there.
type liveCluster struct {
	*fleet
	objects map[v1.ObjectID]v1.LiveObject
	apis    []string
	level   int
	// asked holds all lookups that have reached the agent, and lastDryRun is the last that it was offered.
	asked      []v1.Lookup
	lastDryRun string
}

// newLiveCluster returns one that has joined with a template that has no chart.
func newLiveCluster(t *testing.T) *liveCluster {
	t.Helper()
	l := unjoinedCluster(t, withGroups("t", 1))
	l.join(v1.AgentLevel)
	return l
}

func unjoinedCluster(t *testing.T, template string) *liveCluster {
	t.Helper()
	return &liveCluster{fleet: fleetOf(t, template, policy(allAtOnce), cluster("a", "")), objects: map[v1.ObjectID]v1.LiveObject{}}
}

func (l *liveCluster) join(level int) {
	l.level = level
	l.applyReleases()
}

// put stores another tool's object.
func (l *liveCluster) put(kind, namespace, name string, fields map[string]any) {
	id := v1.ObjectID{Kind: kind, Namespace: namespace, Name: name}
	object := map[string]any{"apiVersion": "v1", "kind": kind, "metadata": map[string]any{
		"name": name, "namespace": namespace, "annotations": map[string]string{"meta.helm.sh/release-name": "db"},
	}}
	maps.Copy(object, fields)
	l.objects[id] = v1.LiveObject{Object: v1.Object{ObjectID: id, JSON: must(json.Marshal(object))}, Foreign: true}
}

// putSecret takes keys and their values in turn.
func (l *liveCluster) putSecret(name string, pairs ...string) {
	data := map[string][]byte{}
	for pair := range slices.Chunk(pairs, 2) {
		data[pair[0]] = []byte(pair[1])
	}
	l.put("Secret", "db", name, map[string]any{"data": data})
}

// applyReleases has the agent make the cluster as its releases say, and report that.
func (l *liveCluster) applyReleases() {
	l.t.Helper()
	l.fetch("a")
	maps.DeleteFunc(l.objects, func(_ v1.ObjectID, object v1.LiveObject) bool { return !object.Foreign })
	apis := slices.Concat(slices.Collect(maps.Keys(chart.ServedBy(33))), l.apis)
	for _, release := range l.agents["a"].releases {
		for _, object := range revision.Objects(release.Groups) {
			id := revision.Canonical(object.ObjectID)
			stored := chart.Applied(v1.Object{ObjectID: id}, object)
			stored.JSON = []byte(strings.Replace(string(stored.JSON), `"metadata":{`, fmt.Sprintf(`"metadata":{"resourceVersion":"%d",`, release.Number), 1))
			l.objects[id] = v1.LiveObject{Object: stored}
			if group := gjson.GetBytes(object.JSON, "spec.group").Str; object.IsCRD() {
				apis = append(apis, group+"/v1")
			}
		}
	}
	for name, release := range l.agents["a"].releases {
		report := v1.Report{
			Addon: name, Release: release.ReleaseID, Enforces: release.Number, Sync: v1.SyncSynced, Health: v1.HealthHealthy,
			Facts: v1.Facts{Kubernetes: "v1.33.0", Level: l.level}, APIVersions: slices.Sorted(slices.Values(apis)),
		}
		l.ok(l.Agents.Report(must(l.as(l.online["a"])), report))
	}
	l.now = l.now.Add(time.Second)
	l.ok(l.Sweep(l.ctx, 0))
}

// plan makes one while the agent answers lookups.
func (l *liveCluster) plan(request v1.Change) (p *v1.Plan, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		p, err = l.Planner.Plan(l.ctx, request)
	}()
	for ticks := time.Tick(5 * time.Millisecond); ; {
		select {
		case <-done:
			return p, err
		case <-ticks:
			l.answer()
		}
	}
}

func (l *liveCluster) answer() {
	if l.online["a"] == "" {
		return
	}
	agent, poll := must(l.as(l.online["a"])), l.agents["a"].poll
	poll.DryRuns, poll.DryRun = true, l.lastDryRun
	offer := must(l.poll(l.online["a"], poll))
	if offer == nil || offer.DryRun == "" {
		return
	}
	l.lastDryRun = offer.DryRun
	var result v1.DryRunResult
	for _, lookup := range must(l.Agents.GetDryRun(agent, offer.DryRun)).Lookups {
		answer := v1.LookupAnswer{Lookup: lookup}
		for id, object := range l.objects {
			inScope := lookup.Namespace == "" || id.Namespace == "" || id.Namespace == lookup.Namespace
			if id.Kind == lookup.Kind && inScope && (lookup.Name == "" || lookup.Name == id.Name) {
				answer.Objects = append(answer.Objects, object)
			}
		}
		result.Answers = append(result.Answers, answer)
		l.asked = append(l.asked, lookup)
	}
	l.ok(l.Agents.AnswerDryRun(agent, offer.DryRun, result))
}

// carryOut starts a change, approves it if that is needed, and has the agent apply it.
func (l *liveCluster) carryOut(request v1.Change) *v1.Plan {
	l.t.Helper()
	request.Then = v1.ThenStart
	p, err := l.plan(request)
	l.ok(err)
	if p.State == v1.PlanWaiting {
		l.approved(p)
	}
	l.applyReleases()
	l.applyReleases() // Add-ons may have waited for that.
	return p
}

// ship is carryOut for documents, which must then plan nothing.
func (l *liveCluster) ship(docs ...string) *v1.Plan {
	l.t.Helper()
	p := l.carryOut(change(v1.ThenStart, docs...))
	if again := l.check(docs...); !again.Empty() || len(again.AddonPlans)+len(again.Blocked) > 0 {
		l.t.Fatalf("a second plan is not empty: %s", asJSON(again))
	}
	return p
}

func (l *liveCluster) check(docs ...string) *v1.Plan {
	l.t.Helper()
	p, err := l.plan(change(v1.ThenCheck, docs...))
	l.ok(err)
	return p
}

// goOffline lets the agent stay silent until the server has noticed.
func (l *liveCluster) goOffline() {
	delete(l.online, "a")
	l.now = l.now.Add(time.Hour)
}

func (l *liveCluster) field(kind, name, path string) string {
	return gjson.GetBytes(l.objects[v1.ObjectID{Kind: kind, Namespace: "db", Name: name}].JSON, path).Str
}

func (l *liveCluster) shownValue() string { return l.field("ConfigMap", "shown", "data.v") }

func (l *liveCluster) secret(name, key string) string {
	return string(must(base64.StdEncoding.DecodeString(l.field("Secret", name, "data."+key))))
}

func (l *liveCluster) hides(value any, secret string) {
	l.t.Helper()
	text := asJSON(value)
	if strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret))) {
		l.t.Fatalf("%q is in %s", secret, text)
	}
}

// onTemplate returns cluster a on a version of template t.
func onTemplate(version int, values string) string { return onVersion(version, cluster("a", values)) }
