package services_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// configMaps returns a template with the optional parameter v. Each object is written as [NAMESPACE/]NAME=TEXT.
func configMaps(name string, version int, objects ...string) string {
	var manifests []string
	for _, object := range objects {
		id, text, _ := strings.Cut(object, "=")
		namespace, objectName, found := strings.Cut(id, "/")
		if !found {
			namespace, objectName = "default", id
		}
		manifests = append(manifests,
			fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: %s}\ndata:\n  v: \"%s\"\n", objectName, namespace, text))
	}
	return fmt.Sprintf(head+`kind: Template, metadata: {name: %s}, spec: {version: %d,
		parameters: [{key: v, type: string, optional: true}], groups: [{name: main, body: %q}]}}`, name, version, strings.Join(manifests, "---\n"))
}

// versioned returns a version whose one object has the template's name, and shows the version and the value v.
func versioned(name string, version int) string {
	return configMaps(name, version, fmt.Sprintf("%s=%d{{ if .v }}{{ .v }}{{ end }}", name, version))
}

func withParameter(template, parameter string) string {
	return strings.Replace(template, "parameters: [", "parameters: ["+parameter+", ", 1)
}

func withGenerated(template, key string) string {
	return strings.Replace(template, "parameters:", "generated: [{key: "+key+", kind: password}], parameters:", 1)
}

// addon binds the template of the same name to all clusters, unless the rest of its spec has a selector.
func addon(name string, version int, rest ...string) string {
	if !slices.ContainsFunc(rest, func(field string) bool { return strings.HasPrefix(field, "selector:") }) {
		rest = append(rest, "selector: {}")
	}
	return fmt.Sprintf(head+`kind: Addon, metadata: {name: %s}, spec: {template: {name: %[1]s, version: %d}, %s}}`, name, version, strings.Join(rest, ", "))
}

func inEnv(env string) string { return "selector: {matchLabels: {env: " + env + "}}" }

func withSettings(cluster, addons string) string {
	return strings.Replace(cluster, "values:", "addons: {"+addons+"}, values:", 1)
}

func relabeled(name, env string) string {
	return strings.Replace(cluster(name, ""), "name: "+name, "name: "+name+", labels: {env: "+env+"}", 1)
}

// fleet is a server whose clusters have agents that apply add-ons.
type fleet struct {
	*server
	agents map[string]*addonAgent
}

// addonAgent remembers what it has been sent, since the server leaves that out of later answers.
type addonAgent struct {
	poll v1.PollRequest
	// releases are by add-on, with "" for the cluster's template.
	releases map[string]*v1.Release
	moves    []v1.Move
}

// newFleet returns healthy clusters whose template has the object own, beside two versions each of the templates dns and log.
// An empty spec stores no policy.
func newFleet(t *testing.T, policySpec string, clusters ...string) *fleet {
	t.Helper()
	docs := []string{configMaps("t", 1, "own=1"), versioned("dns", 1), versioned("dns", 2), versioned("log", 1), versioned("log", 2)}
	if policySpec != "" {
		docs = append(docs, policy(policySpec))
	}
	for _, name := range clusters {
		docs = append(docs, member(name, ""))
	}
	f := fleetOf(t, docs...)
	f.settle(clusters...)
	return f
}

func fleetOf(t *testing.T, docs ...string) *fleet {
	t.Helper()
	f := &fleet{newServer(t), map[string]*addonAgent{}}
	f.apply(docs...)
	return f
}

// fetch is one poll of a cluster's agent. It returns the answer, which is nil if nothing is new.
func (f *fleet) fetch(cluster string) *v1.Release {
	f.t.Helper()
	if f.agents[cluster] == nil {
		f.online[cluster] = f.token(cluster)
		f.agents[cluster] = &addonAgent{poll: v1.PollRequest{ClusterUID: cluster, Level: v1.LevelAddons}, releases: map[string]*v1.Release{}}
	}
	a := f.agents[cluster]
	answer, err := f.poll(f.online[cluster], a.poll)
	f.ok(err)
	if answer != nil {
		f.ok(answer.Validate())
		a.take(answer)
	}
	return answer
}

func (a *addonAgent) take(answer *v1.Release) {
	if answer.ReleaseID != a.poll.ReleaseID {
		a.releases[""] = answer
	}
	var applied []string
	for _, each := range answer.Addons {
		a.releases[each.Name] = cmp.Or(each.Release, a.releases[each.Name])
		applied = append(applied, each.Name+"="+a.releases[each.Name].Plan)
	}
	a.moves = answer.Moves
	a.poll.ReleaseID, a.poll.Cluster, a.poll.Applied = answer.ReleaseID, answer.UUID, answer.Plan
	a.poll.AddonsVersion, a.poll.AppliedAddons = answer.AddonsVersion, strings.Join(applied, ",")
}

// sync has a cluster's agent fetch its releases, and report all units as healthy but for some add-ons.
func (f *fleet) sync(cluster string, degraded ...string) {
	f.t.Helper()
	f.fetch(cluster)
	for name, release := range f.agents[cluster].releases {
		report := v1.Report{
			Addon: name, Release: release.ReleaseID, Enforces: release.Number, Sync: v1.SyncSynced, Health: v1.HealthHealthy,
			Facts: v1.Facts{Kubernetes: "v1.33.0", Level: v1.LevelAddons},
		}
		if slices.Contains(degraded, name) {
			report.Health, report.Message = v1.HealthDegraded, "it crashes"
		}
		f.ok(f.Agents.Report(must(f.as(f.online[cluster])), report))
	}
	f.ok(f.Sweep(f.ctx, 0))
}

// settle has some clusters, or all that are online, report as healthy until rollouts go no further.
func (f *fleet) settle(clusters ...string) {
	f.t.Helper()
	if clusters == nil {
		clusters = slices.Sorted(maps.Keys(f.agents))
	}
	for news := true; news; {
		for _, name := range clusters {
			f.sync(name)
		}
		f.now = f.now.Add(time.Second)
		f.ok(f.Sweep(f.ctx, 0))
		news = slices.ContainsFunc(clusters, func(name string) bool { return f.fetch(name) != nil })
	}
}

// rollOut starts some documents, and lets all clusters take them.
func (f *fleet) rollOut(docs ...string) *v1.Plan {
	f.t.Helper()
	p := f.start(change(v1.ThenStart, docs...))
	f.settle()
	return p
}

func (f *fleet) start(request v1.Change) *v1.Plan {
	f.t.Helper()
	p, err := f.run(request)
	f.ok(err)
	return p
}

func (f *fleet) approved(p *v1.Plan) {
	f.t.Helper()
	if p.State != v1.PlanWaiting {
		f.t.Fatalf("got %s, want a plan that waits", asJSON(p))
	}
	f.ok(second(f.approve(p.ID)))
}

func promotion(name string, version int, selector string) v1.Change {
	return v1.Change{Addon: &v1.AddonChange{Name: name, Version: version, Selector: selector}}
}

func setting(name, cluster string, settings v1.AddonSettings) v1.Change {
	return v1.Change{Addon: &v1.AddonChange{Name: name, Settings: map[string]v1.AddonSettings{cluster: settings}}}
}

func removal(name string) v1.Change {
	return v1.Change{Addon: &v1.AddonChange{Name: name, Remove: true}}
}

// planOf returns one of a request's plans: that of an add-on, or with "" that of the clusters.
func (f *fleet) planOf(p *v1.Plan, addon string) *v1.Plan {
	f.t.Helper()
	for _, each := range p.Split() {
		if each.Addon == addon {
			return each
		}
	}
	f.t.Fatalf("no plan is for %q: %s", addon, asJSON(p))
	return nil
}

// objects returns what a cluster is to hold, in order, each as OWNER/NAME=TEXT. The owner is left out for the cluster's template.
func (f *fleet) objects(cluster string) []string {
	f.t.Helper()
	f.fetch(cluster)
	a := f.agents[cluster]
	var all []string
	add := func(owner string, groups []v1.ObjectGroup, suffix string) {
		for _, group := range groups {
			for _, object := range group.Objects {
				var content struct{ Data struct{ V string } }
				f.ok(json.Unmarshal(object.JSON, &content))
				given := func(move v1.Move) bool { return move.From == owner && slices.Contains(move.Taken, object.ObjectID) }
				if !slices.ContainsFunc(a.moves, given) {
					all = append(all, strings.TrimPrefix(owner+"/", "/")+object.Name+"="+content.Data.V+suffix)
				}
			}
		}
	}
	for owner, release := range a.releases {
		add(owner, release.Groups, "")
	}
	for _, move := range a.moves {
		add(move.From, move.Kept, "(kept)")
	}
	slices.Sort(all)
	return all
}

func (f *fleet) holds(cluster, want string) {
	f.t.Helper()
	if got := strings.Join(f.objects(cluster), " "); got != want {
		f.t.Fatalf("cluster %s holds %q, want %q", cluster, got, want)
	}
}

// textOf returns that of an object, which is named as objects does.
func (f *fleet) textOf(cluster, object string) string {
	f.t.Helper()
	for _, each := range f.objects(cluster) {
		if text, found := strings.CutPrefix(each, object+"="); found {
			return text
		}
	}
	f.t.Fatalf("cluster %s holds %v, and no %s", cluster, f.objects(cluster), object)
	return ""
}

// shows compares values as fmt prints them.
func (f *fleet) shows(got any, want string) {
	f.t.Helper()
	if fmt.Sprint(got) != want {
		f.t.Fatalf("\n got %v\nwant %s", got, want)
	}
}

// mentions looks for a text in the JSON of a value.
func (f *fleet) mentions(value any, want string) {
	f.t.Helper()
	if !strings.Contains(asJSON(value), want) {
		f.t.Fatalf("%q is not in %s", want, asJSON(value))
	}
}

func (f *fleet) addonStatus(name string) v1.AddonStatus {
	f.t.Helper()
	stored, err := f.Addons.Get(f.ctx, name)
	f.ok(err)
	return stored.Status
}
