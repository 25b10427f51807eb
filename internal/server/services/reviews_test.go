package services_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/planner"
)

// review plans the files as a pull request. Its fingerprint has been through JSON, as a stored one has.
func (r *repository) review() *planner.PullRequestPlan {
	r.t.Helper()
	reviewed, err := r.Planner.ReviewPullRequest(r.asCaller(r.source), r.change(), false)
	r.ok(err)
	stored := asJSON(reviewed.Fingerprint)
	reviewed.Fingerprint = nil
	r.ok(json.Unmarshal([]byte(stored), &reviewed.Fingerprint))
	return reviewed
}

// merge checks whether all plans of a merge wait for approval, or none does.
func (r *repository) merge(waits bool, reviewed ...*planner.PullRequestPlan) *v1.Plan {
	r.t.Helper()
	options := planner.CommitOptions{Merged: true}
	for _, each := range reviewed {
		options.Reviewed = append(options.Reviewed, each.Fingerprint)
	}
	p := r.pushWith(options)
	for _, each := range p.Split() {
		if each.ID == "" || (each.State == v1.PlanWaiting) != waits || strings.Contains(each.ApprovalReason, "review") != waits {
			r.t.Fatalf("want plans that wait (%t), got %s", waits, asJSON(p))
		}
	}
	return p
}

func TestAMergeStartsThePlanThatWasReviewed(t *testing.T) {
	r := newRepository(t, allAtOnce, "a", "b", "c")
	plans := len(must(r.Plans.List(r.ctx, v1.PlanSearch{})).Items)
	first := r.set("new", "a").review()
	r.shows([]any{first.Placeholders, first.Plan.ID, first.Plan.Groups[0].Clusters}, "[false  [a]]")
	r.shows(len(must(r.Plans.List(r.ctx, v1.PlanSearch{})).Items), fmt.Sprint(plans))
	r.set("old", "a").set("unrelated", "b").push()
	r.set("new", "a").merge(false, first)

	first = r.set("newer", "a").review()
	r.set("new", "a")
	r.files["a"] = strings.Replace(r.files["a"], "values:", "title: First, values:", 1)
	second := r.set("newer", "c").review()
	r.files["a"] = strings.Replace(r.files["a"], "v: new", "v: newer", 1)
	r.merge(false, first, second)

	r.files["dns1"], r.files["dns"] = withGenerated(configMaps("dns", 1, "dns={{ .pw }}"), "pw"), addon("dns", 1)
	r.set("fresh", "d")
	withPlaceholders := r.review()
	r.shows(withPlaceholders.Placeholders, "true")
	r.merge(false, first, withPlaceholders)
	if again := r.pushWith(planner.CommitOptions{Merged: true}); again.ID != "" {
		t.Fatal(asJSON(again))
	}
	r.settle()
	r.settle("d")
	r.mentions(r.objects("d"), "dns/dns=")
}

func TestAMergeWaitsIfAReviewerWouldSeeAnotherPlan(t *testing.T) {
	upgrade := func(r *repository) {
		r.files["t2"], r.files["a"] = template(2, "{key: h, catalog: machines}", "", "{{ .h.ip }}"), onVersion(2, member("a", "h: m1"))
	}
	addAddon := func(r *repository) { r.files["dns1"], r.files["dns"] = versioned("dns", 1), addon("dns", 1) }
	for name, c := range map[string]struct{ pull, meanwhile func(*repository) }{
		"a record shows another value": {upgrade, func(r *repository) { r.apply(catalog("10.0.0.2")) }},
		"another cluster matches": {addAddon, func(r *repository) {
			r.apply(template(3, "{key: v, type: string, optional: true}", "", "x"), onVersion(3, cluster("x", "")))
		}},
		"the merge has more": {addAddon, func(r *repository) { r.files["a"] = member("a", "h: m1, v: more") }},
	} {
		t.Run(name, func(t *testing.T) {
			r := emptyRepository(newServer(t))
			r.files["t1"], r.files["a"] = template(1, "{key: h, catalog: machines}, {key: v, type: string, optional: true}", "", "none"), member("a", "h: m1")
			r.apply(catalog("10.0.0.1"), policy(allAtOnce))
			r.push()
			c.pull(r)
			reviewed := r.review()
			c.meanwhile(r)
			r.merge(true, reviewed)
		})
	}
}

func TestAMergeWithoutAReviewWaits(t *testing.T) {
	r := newRepository(t, allAtOnce, "a")
	held := r.set("new", "a").merge(true)
	r.holds("a", "own=old")
	r.set("newer", "a").merge(false, r.review())
	r.shows(r.stateOf(held.ID), "Superseded")
}

func TestARolloutThatGoesOnKeepsAReviewValid(t *testing.T) {
	r := newRepository(t, canaryFirst, "dev", "prod")
	r.set("new", "dev", "prod").push()
	reviewed := r.set("newer", "dev", "prod").review()
	r.settle()
	r.holds("prod", "own=new")
	r.merge(false, reviewed)
}

func TestAPullRequestNeedsTheRightsOfItsSource(t *testing.T) {
	r := newRepository(t, "", "a")
	r.source = auth.Caller{Name: "source fleet", Workspace: auth.DefaultWorkspace, Roles: []v1.Role{v1.RoleOperator}}
	r.set("new", "a").review()
	r.files["t2"] = simpleV2
	r.refused(second(r.Planner.ReviewPullRequest(r.asCaller(r.source), r.change(), true)), "requires the role author")
}

// spelled prints a ConfigMap with a key for each of the first characters of a text that is a letter from a to m.
func spelled(name, text string) string {
	body := "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata:\n  always: here\n"
	for i := range 12 {
		body += fmt.Sprintf("{{ if regexMatch \"^.{%d}[a-mA-M]\" (toString %s) }}\n  at%[1]d: low\n{{ end }}\n", i, text)
	}
	return body
}

const secretFields = `{key: pw, type: string, format: password, pattern: "^[a-z]{6}$", unique: true, immutable: true},
	{key: url, type: string}, {key: shared, type: string, format: password}, {key: h, catalog: machines},
	{key: fallback, type: string, format: password, default: SECRET}`

// secretTemplate has a Secret with every kind of secret, and a chart that draws one. SECRET stands for the server's own.
func secretTemplate(version int, fields, body, chart string) string {
	body = "apiVersion: v1\nkind: Secret\nmetadata: {name: all}\nstringData:\n  pw: {{ .pw }}\n" +
		"  rest: \"{{ .url }} {{ .shared }} {{ .h.pw }} {{ .made }} {{ .fallback }}\"\n  file: " + hidden.Token("file") + "\n" + body
	chart = "{apiVersion: v1, kind: Secret, metadata: {name: drawn}, stringData: {a: {{ randAlpha 20 }} } }\n" + chart
	chartGroup := strings.Replace(chartGroup(chart), "{v: {{ .v }}, pw: {{ .pw }}}", "{pw: {{ .made }} }", 1)
	return fmt.Sprintf(head+`kind: Template, metadata: {name: t}, spec: {version: %d, parameters: [%s], generated: [{key: made, kind: password}],
		groups: [{name: main, body: %q, secrets: {%s: SECRET}}, %s]}}`, version, fields, body, hidden.Token("file"), chartGroup)
}

func secretCluster(version int, values string) string {
	return onVersion(version, profiled(cluster("a", values+", url: 'https://u:SECRET@example.org', h: m1")))
}

// secretRepository returns one with a secret in every place that can have one. Its files have SECRET for that.
func secretRepository(t *testing.T, secret string) *repository {
	r := emptyRepository(anotherServer(t))
	const marked = "{secret: true, value: SECRET}"
	files := map[string]string{
		"t1":      secretTemplate(1, secretFields, "", ""),
		"a":       secretCluster(1, "pw: "+marked),
		"profile": profileOf("p", "license: "+marked+", values: {shared: "+marked+"}, "+selecting),
		"secret":  secretOf("slipway.dev/manifest: '', for: p", "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, data: {v: "+secret+"}}"),
		"catalog": head + "kind: Catalog, metadata: {name: machines}, spec: {fields: [{key: pw, type: string, format: password}], " +
			"records: [{name: m1, values: {pw: " + marked + "}}]}}",
		"dns1": withParameter(configMaps("dns", 1, "dns={{ .token }}"), "{key: token, type: string, format: password}"),
		"dns":  addon("dns", 1, "values: {token: "+marked+"}"),
	}
	r.files = files
	r.withSecret(secret).push()
	return r
}

func (r *repository) withSecret(secret string) *repository {
	copied := *r
	copied.files = map[string]string{}
	for name, text := range r.files {
		copied.files[name] = strings.ReplaceAll(text, "SECRET", secret)
	}
	return &copied
}

func TestAPullRequestsPlanIsTheSameWhateverTheSecretsAre(t *testing.T) {
	t.Parallel()
	secrets := []string{"aaaaaa", "zzazza"}
	servers := []*repository{secretRepository(t, secrets[0]), secretRepository(t, secrets[1])}
	spellsAll := ""
	for i, name := range []string{".pw", ".shared", ".h.pw", ".made", ".fallback", ".Profile.license", "(substr 10 20 .url)", "(sha256sum .dc_sshPrivateKey)"} {
		spellsAll += spelled(fmt.Sprint("leak", i), name)
	}
	upgraded, kept := secretCluster(2, "pw: {secret: true, value: SECRET}"), secretCluster(2, "pw: {keep: true}")
	patched := func(patch string) string {
		return strings.Replace(secretCluster(1, "pw: {keep: true}"), "values:", "patches: ["+patch+"], values:", 1)
	}
	plain := strings.Replace(secretFields, "format: password, pattern", "pattern", 1)
	guess := "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: dns}\ndata: {v: aaaaaa}\n"

	for name, c := range map[string]struct {
		files map[string]string
		fork  bool
		want  string
	}{
		"a template branches": {files: map[string]string{"t2": secretTemplate(2, secretFields, spellsAll, ""), "a": kept}, want: "leak7"},
		"it names objects": {files: map[string]string{"a": upgraded, "t2": secretTemplate(2, secretFields,
			"{{ if hasPrefix \"a\" .pw }}\n"+spelled("yes", ".pw")+"{{ else }}\n"+spelled("other", ".pw")+"{{ end }}", "")}, want: "other"},
		"a chart branches": {files: map[string]string{"a": kept, "t2": secretTemplate(2, secretFields, "",
			"{{ $d := randAlpha 20 }}\n{{ range $i := until 20 }}{{ if regexMatch (printf \"^.{%d}[a-mA-M]\" $i) (print $d $.Values.pw) }}\n"+
				"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: at{{ $i }} } }\n{{ end }}{{ end }}")}, want: "t v2"},
		"a pattern guesses":      {files: map[string]string{"t2": secretTemplate(2, strings.Replace(secretFields, "[a-z]{6}", "a.*", 1), "", ""), "a": kept}, want: "t v2"},
		"a password turns plain": {files: map[string]string{"t2": secretTemplate(2, plain, spellsAll, ""), "a": upgraded}, want: "leak7"},
		"a record's password turns plain": {files: map[string]string{
			"catalog": head + "kind: Catalog, metadata: {name: machines}, spec: {fields: [{key: pw, type: string, pattern: ^a}]}}"}, want: "pw"},
		"an add-on branches": {files: map[string]string{"dns": addon("dns", 2, "values: {token: {keep: true}}"), "dns2": withParameter(
			configMaps("dns", 2, `dns={{ if hasPrefix "a" .token }}yes{{ else }}no{{ end }}`), "{key: token, type: string, format: password}")}, want: "dns v2"},
		"an object moves to a guess": {files: map[string]string{"t2": secretTemplate(2, secretFields, strings.Replace(guess, "dns}", "dns, namespace: default}", 1), ""), "a": kept,
			"dns": addon("dns", 2), "dns2": configMaps("dns", 2, "other=1")}, want: "t v2"},
		"a patch tests a Secret":          {files: map[string]string{"a": patched(`{target: {name: all}, patch: '[{op: test, path: /stringData/file, value: aaaaaa}]'}`)}, want: "patch"},
		"a patch tests a manifest":        {files: map[string]string{"a": patched(`{target: {name: extra}, patch: '[{op: test, path: /data/v, value: aaaaaa}]'}`)}, want: "patch"},
		"a patch sets a guess":            {files: map[string]string{"a": patched(`{target: {name: all}, patch: '[{op: add, path: /stringData/pw, value: aaaaaa}]'}`)}, want: "stringData.pw"},
		"a fork looks for what is masked": {fork: true, files: map[string]string{"profile": profileOf("p", "values: {shared: {keep: true}, other: aaaaaa}")}, want: "aaaaaa"},
		"a fork guesses": {fork: true, files: map[string]string{
			"a": strings.ReplaceAll(secretCluster(1, "pw: SECRET"), "SECRET", "aaaaaa"), "dns": addon("dns", 1, "values: {token: aaaaaa}")}, want: "not compared"},
	} {
		t.Run(name, func(t *testing.T) {
			var results []string
			for i, server := range servers {
				r := server.withSecret("SECRET")
				for file, text := range c.files {
					r.files[file] = text
				}
				reviewed, err := r.Planner.ReviewPullRequest(r.asCaller(r.source), r.withSecret(secrets[i]).change(), c.fork)
				if err != nil {
					results = append(results, err.Error())
					continue
				}
				if !reviewed.Placeholders {
					t.Error("it has real secrets")
				}
				results = append(results, asJSON(reviewed.Plan))
			}
			if results[0] != results[1] || !strings.Contains(results[0], c.want) {
				t.Errorf("want the same twice, with %q:\n%s\n%s", c.want, results[0], results[1])
			}
		})
	}
}

func TestPlaceholdersShowOnlyTheSecretsThatChange(t *testing.T) {
	t.Parallel()
	r := secretRepository(t, "aaaaaa")
	changed := func(p *v1.Plan) (fields []string) {
		for _, group := range p.Groups {
			for _, change := range group.Changes {
				for _, field := range change.Fields {
					fields = append(fields, change.Name+" "+field.Label)
				}
			}
		}
		return fields
	}
	fork := must(r.Planner.ReviewPullRequest(r.asCaller(r.source), r.withSecret("aaaaaa").change(), true, "f.yaml"))
	if !fork.Plan.Empty() || fork.Plan.AddonPlans != nil || len(fork.Plan.Blocked)+len(fork.Fingerprint) > 0 {
		t.Fatal(asJSON(fork))
	}

	r.files["t2"], r.files["a"] = secretTemplate(2, secretFields, "  more: text\n", ""), secretCluster(2, "pw: {secret: true, value: SECRET}")
	r.shows(changed(r.withSecret("aaaaaa").review().Plan), "[all stringData.more]")
	r.files["dns"] = addon("dns", 1, "values: {token: {secret: true, value: another}}")
	r = r.withSecret("aaaaaa")
	reviewed := r.review()
	r.shows(changed(reviewed.Plan), "[all stringData.more dns data.v]")
	r.merge(false, reviewed)
}

func TestAPullRequestReadsNoRecordedLookupAndLeavesNothingInTheCache(t *testing.T) {
	const finds = `{{ $found := (lookup "v1" "Secret" "db" "old").data | default dict }}`
	l := newLiveCluster(t)
	l.putSecret("old", "password", "hunter2")
	r := emptyRepository(l.server)
	r.files["t2"], r.files["a"] = withGroups("t", 2, chartGroup(finds+shown("$found.password"))), onTemplate(2, "")
	l.ship(r.files["t2"], r.files["a"])
	l.mentions(l.shownValue(), "aHVudGVyMg")

	cached := func() int {
		return must(db.Query(l.ctx, l.DB, auth.Read, func(tx *db.Tx) (rows int, _ error) {
			err := tx.Get(&rows, `SELECT COUNT(*) FROM render_cache`)
			return rows, err
		}))
	}
	before := cached()
	branches := finds + shown("$found.password") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ if $found }}known{{ else }}nothing{{ end }} } }"
	r.files["t3"], r.files["a"] = withGroups("t", 3, chartGroup(branches)), onTemplate(3, "")
	changes := r.review().Plan.Groups[0].Changes
	l.shows([]any{len(changes), changes[0].Name, before > 0, cached() - before}, "[1 nothing true 0]")
}

func (v *vaulted) tellsAPullRequestNothing() {
	v.put("other", "token", "short")
	r := emptyRepository(v.server)
	r.files["t1"], r.files["a"] = shopTemplate, v.shop("a", "old")
	r.push()
	reads := v.reads.Load()

	r.files["a"] = member("a", "v: old, pw: "+v.from("other#token"))
	moved := r.review()
	r.shows([]any{moved.Placeholders, len(moved.Plan.Blocked)}, "[true 0]")
	r.files["t2"] = template(2, "{key: v, type: string}, {key: pw, type: string, format: password}", "", `{{ .v }} {{ .pw }}"
{{ if hasPrefix "s3cret" .pw }}known{{ else }}unknown{{ end }}: "`)
	r.files["a"] = onVersion(2, v.shop("a", "old"))
	reviewed := r.review()
	r.shows([]any{reviewed.Plan.Groups[0].Changes[0].Fields[0].Label, v.reads.Load() - reads}, "[unknown 0]")
	r.merge(false, reviewed)
}

func TestAForksPasswordFromAFileIsComparedOnlyIfBothFilesAreUnchanged(t *testing.T) {
	r, dir := emptyRepository(newServer(t)), t.TempDir()
	r.ok(os.Mkdir(filepath.Join(dir, "fleet"), 0o700))
	documents := template(1, "{key: pw, type: string, format: password}", "", "{{ .pw }}") + "\n---\n" + cluster("a", "pw: {fromFile: ../pw}")
	r.ok(os.WriteFile(filepath.Join(dir, "fleet", "a.yaml"), []byte(documents), 0o600))
	withPassword := func(password string) v1.Change {
		r.ok(os.WriteFile(filepath.Join(dir, "pw"), []byte(password), 0o600))
		checkout := must(folder.OpenRepository(r.ctx, dir))
		defer func() { r.ok(checkout.Close()) }()
		nodes, problems := folder.Options{Repository: checkout}.Read([]string{"fleet"}, nil)
		r.shows(len(problems), "0")
		request := v1.Change{Source: "fleet"}
		for _, node := range nodes {
			request.Documents = append(request.Documents, v1.Locate(node))
		}
		return request
	}
	review := func(password string, unchanged ...string) *v1.Plan {
		return must(r.Planner.ReviewPullRequest(r.asCaller(r.source), withPassword(password), true, unchanged...)).Plan
	}
	must(r.run(withPassword("correct")))

	r.shows(review("correct", "fleet/a.yaml", "pw").Empty(), "true")
	for _, unchanged := range []string{"fleet/a.yaml", "pw"} { // A link never counts as unchanged.
		r.shows(asJSON(review("correct", unchanged)), asJSON(review("mistaken", unchanged)))
	}
}

func TestAReviewWithPlaceholdersShowsWhatANewerKubernetesChanges(t *testing.T) {
	for _, fork := range []bool{false, true} {
		t.Run(fmt.Sprint("fork ", fork), func(t *testing.T) {
			r := emptyRepository(newServer(t))
			r.files["t1"], r.files["a"] = withGroups("t", 1, chartGroup(shown(".Capabilities.KubeVersion.Minor"))), cluster("a", "")
			r.files["t2"], r.files["b"] = withGroups("t", 2, chartGroup(shown("1"))), onVersion(2, cluster("b", ""))
			r.files["policy"] = policy(allAtOnce)
			r.push()
			r.tell(v1.Report{Sync: v1.SyncSynced, Health: v1.HealthHealthy, Facts: v1.Facts{Kubernetes: "v1.99.0", Level: v1.LevelAddons}}, "a", "b")

			r.files["dns1"] = versioned("dns", 1)
			reviewed := must(r.Planner.ReviewPullRequest(r.asCaller(r.source), r.change(), fork))
			r.merge(false, reviewed)
			r.shows([]any{reviewed.Placeholders, len(reviewed.Plan.Groups), reviewed.Plan.Groups[0].Clusters}, "[true 1 [a]]")
		})
	}
}
