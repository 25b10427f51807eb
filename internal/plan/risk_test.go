package plan_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
)

// entries writes each entry of a section that is listed on a line. What is severe has a "!".
func entries(p *plan.Plan, kind v1.SectionKind) string {
	plan.ReviewSummary(&p.PlanSummary, nil)
	var lines []string
	for _, entry := range p.Review.Section(kind).Entries {
		var items []string
		for _, item := range entry.Items {
			items = append(items, map[bool]string{true: "!"}[item.Severe]+item.Text)
		}
		line := strings.TrimSuffix(entry.Subject+": "+strings.Join(items, "; "), ": ")
		if entry.Scope != 0 {
			line += fmt.Sprint(" ", p.Review.Scopes[entry.Scope])
		}
		if !entry.Extra {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n") + p.Errors().Error()
}

type riskCase struct{ before, after, want string }

func expectRisks(t *testing.T, kind v1.SectionKind, cases map[string]riskCase) {
	t.Helper()
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := between(t, fleet(t, 1, group("name: main", test.before), ""), fleet(t, 2, group("name: main", test.after), ""))
			got := entries(p, kind)
			if text, _ := json.Marshal(p.PlanSummary); got != test.want || strings.Contains(string(text), "hunter") {
				t.Errorf("\n got %s\nwant %s\n%s", got, test.want, text)
			}
		})
	}
}

func rbac(kind, name, rest string) string {
	return object("rbac.authorization.k8s.io/v1", kind, name, rest) + "\n---\n"
}

func clusterRole(rules string) string { return rbac("ClusterRole", "r", "rules: ["+rules+"]") }

func binding(role string, groups ...string) string {
	var subjects []string
	for _, name := range groups {
		subjects = append(subjects, fmt.Sprintf(`{kind: Group, name: "%s"}`, name))
	}
	return rbac("ClusterRoleBinding", "b", fmt.Sprintf(`roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "%s"}, subjects: [%s]`, role, strings.Join(subjects, ", ")))
}

func TestWhatRBACGains(t *testing.T) {
	const pods, all = `{apiGroups: [""], resources: [pods], verbs: [get, list]}`, `{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`
	secrets := func(names string) string {
		return clusterRole(`{apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: [` + names + `]}`)
	}
	urls := func(urls string) string { return clusterRole("{nonResourceURLs: [" + urls + "], verbs: [get]}") }
	labelled := func(label string) string { return rbac("ClusterRole", "r, labels: {"+label+"}", "rules: ["+pods+"]") }
	aggregator := rbac("ClusterRole", "top", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {team: a}}]}")
	expectRisks(t, v1.SectionRBAC, map[string]riskCase{
		"wildcards":           {clusterRole(pods), clusterRole(pods + "," + all), "ClusterRole r: !* on * in *"},
		"only what is new":    {clusterRole(pods), clusterRole(`{apiGroups: [""], resources: [pods, nodes], verbs: [get, delete]}`), "ClusterRole r: delete on pods; get,delete on nodes"},
		"a narrower rule":     {clusterRole(all), clusterRole(pods), ""},
		"another name":        {secrets("a"), secrets("a, b"), "ClusterRole r: get on secrets named b"},
		"no names any more":   {secrets("a"), secrets(""), "ClusterRole r: !get on secrets"},
		"URLs":                {urls("/logs/*"), urls("/logs/a, /metrics"), "ClusterRole r: get on URL /metrics"},
		"a secret as a name":  {"", secrets(`"{{ .pw }}"`), "ClusterRole r: get on secrets named (hidden)"},
		"a new binding":       {"", binding("cluster-admin", "team"), "ClusterRoleBinding b: !Group team gets ClusterRole cluster-admin"},
		"another subject":     {binding("view", "a"), binding("view", "a", "b"), "ClusterRoleBinding b: Group b gets ClusterRole view"},
		"everybody":           {"", binding("view", "system:unauthenticated"), "ClusterRoleBinding b: !Group system:unauthenticated gets ClusterRole view"},
		"another role":        {binding("view", "a"), binding("edit", "a"), "ClusterRoleBinding b: !Group a gets ClusterRole edit (in place of ClusterRole view)"},
		"a role that stays":   {clusterRole(all), clusterRole(all) + binding("r", "a"), "ClusterRoleBinding b: !Group a gets ClusterRole r, which may * on * in *"},
		"a harmless role":     {clusterRole(pods), clusterRole(pods) + binding("r", "a"), "ClusterRoleBinding b: Group a gets ClusterRole r"},
		"a built-in label":    {labelled(""), labelled(`rbac.authorization.k8s.io/aggregate-to-view: "true"`), "ClusterRole r: get,list on pods; now aggregated into view"},
		"the author's label":  {aggregator + labelled(""), aggregator + labelled("team: a"), "ClusterRole r: get,list on pods; now aggregated into top"},
		"a new aggregator":    {labelled("team: a"), labelled("team: a") + aggregator, "ClusterRole top: aggregates every ClusterRole with team=a; get,list on pods (aggregated)"},
		"an unrelated label":  {labelled("v: a"), labelled("v: b"), ""},
		"a subject that goes": {binding("view", "a", "b"), binding("view", "a"), ""},
	})
}

func podTemplate(spec, container string) string {
	return "template: {metadata: {labels: {a: b}}, spec: {" + spec + " containers: [{name: app, " + container + "}]}}"
}

func deployment(spec, container string) string {
	return object("apps/v1", "Deployment", "web", "spec: {selector: {matchLabels: {a: b}}, "+podTemplate(spec, container)+"}")
}

func TestPrivilegesThatPodsGain(t *testing.T) {
	plain, host := deployment("", "image: a"), deployment("hostNetwork: true,", "image: a")
	cronJob := object("batch/v1", "CronJob", "c", "spec: {schedule: '@daily', jobTemplate: {spec: {"+
		podTemplate("hostPID: true, volumes: [{name: v, hostPath: {path: /}}],", "image: a, securityContext: {privileged: true}")+"}}}")
	expectRisks(t, v1.SectionPrivileges, map[string]riskCase{
		"the host's network": {plain, host, "Deployment web: !hostNetwork"},
		"none that it had":   {host, deployment("hostNetwork: true,", "image: b"), ""},
		"capabilities":       {plain, deployment("", "image: a, securityContext: {capabilities: {add: [CHOWN, SYS_ADMIN]}}"), "Deployment web: capability CHOWN (app); !capability SYS_ADMIN (app)"},
		"another account":    {plain, deployment("serviceAccountName: admin,", "image: a"), "Deployment web: ServiceAccount default → admin"},
		"a new CronJob":      {"", cronJob, "CronJob c: !privileged (app); !hostPID; !hostPath /"},
		"a guard that goes":  {deployment("", "image: a, securityContext: {runAsNonRoot: true}"), plain, "Deployment web: loses runAsNonRoot: true (app)"},
		"an operator's kind": {widget("w", "{}"), widget("w", "{hostIPC: true}"), "W w: !hostIPC"},
		"a namespace":        {"", object("v1", "Namespace", "n1, labels: {pod-security.kubernetes.io/enforce: privileged}", ""), "Namespace n1: !Pod Security level not set → privileged"},
	})
}

func TestImagesThatChange(t *testing.T) {
	expectRisks(t, v1.SectionImages, map[string]riskCase{
		"a tag":            {deployment("", "image: 'r:5000/a:1'"), deployment("", "image: 'r:5000/a:2'"), "r:5000/a 1 → 2: Deployment web"},
		"a registry":       {deployment("", "image: 'a/b:1'"), deployment("", "image: 'c/b:1'"), "a/b:1 → c/b:1: Deployment web"},
		"a new workload":   {"", deployment("", "image: 'a:1'"), "a:1 (new): Deployment web"},
		"a chart's values": {widget("w", "{values: {image: {repository: a, tag: v1}}}"), widget("w", "{values: {image: {repository: a, tag: v2}}}"), "a v1 → v2: W w"},
		"kustomize":        {widget("w", "{images: [{name: a, newTag: v1}]}"), widget("w", "{images: [{name: a, newTag: v2}]}"), "a v1 → v2: W w"},
		"a secret":         {deployment("", "image: a"), deployment("", `image: "{{ .pw }}"`), "a → (hidden): Deployment web"},
	})
}

func TestWorkloadsThatRestart(t *testing.T) {
	plain := deployment("", "image: a")
	daemons := func(image string) string {
		return object("apps/v1", "DaemonSet", "d", "spec: {updateStrategy: {type: OnDelete}, selector: {matchLabels: {a: b}}, "+podTemplate("", "image: "+image)+"}")
	}
	expectRisks(t, v1.SectionRestarts, map[string]riskCase{
		"the template":  {plain, deployment("", "image: a, args: [b]"), "in default: Deployment web"},
		"only replicas": {plain, strings.Replace(plain, "spec: {", "spec: {replicas: 2, ", 1), ""},
		"no replicas":   {plain, strings.Replace(plain, "spec: {", "spec: {replicas: 0, ", 1), "in default: Deployment web (scaled to 0, so all pods stop)"},
		"an operator's": {object("a.org/v1", "DB", "d", "spec: {image: a}"), object("a.org/v1", "DB", "d", "spec: {image: b}"), "in default: DB d (by its operator)"},
		"on deletion":   {daemons("a"), daemons("b"), "in default: DaemonSet d (only as its pods are deleted)"},
	})
}

func TestWebhooksNetworkPoliciesAndSecrets(t *testing.T) {
	webhook := func(policy string) string {
		return object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "v", `webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1],
		  failurePolicy: `+policy+`, clientConfig: {url: "https://x"}, rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]`)
	}
	expectRisks(t, v1.SectionAdmission, map[string]riskCase{
		"a new webhook": {"", webhook("Fail"), "ValidatingWebhookConfiguration v: new webhook a.b.c (failurePolicy Fail) sends CREATE on pods to https://x"},
		"one that goes": {webhook("Fail"), "", "ValidatingWebhookConfiguration v: webhook a.b.c is removed"},
		"its policy":    {webhook("Fail"), webhook("Ignore"), `ValidatingWebhookConfiguration v: webhooks[a.b.c].failurePolicy: "Fail" → "Ignore"`},
	})
	policy := func(rules string) string {
		return object("networking.k8s.io/v1", "NetworkPolicy", "p", "spec: {podSelector: {}, ingress: ["+rules+"]}")
	}
	expectRisks(t, v1.SectionNetwork, map[string]riskCase{
		"one that denies": {"", policy(""), "NetworkPolicy p: new, for all pods: no ingress"},
		"one that allows": {"", policy("{from: [{ipBlock: {cidr: 0.0.0.0/0}}], ports: [{port: 22}]}"), "NetworkPolicy p: new, for all pods: ingress from 0.0.0.0/0 on 22"},
		"another rule":    {policy(""), policy("{}"), "NetworkPolicy p: spec.ingress[]: add {}; now for all pods: ingress from anywhere"},
		"one that goes":   {policy(""), "", "NetworkPolicy p: deleted; it was for all pods: no ingress"},
		"a direction that goes": {
			strings.Replace(policy(""), "ingress:", "policyTypes: [Ingress, Egress], ingress:", 1), policy(""),
			`NetworkPolicy p: spec.policyTypes: remove ["Ingress","Egress"]; now for all pods: no ingress; it no longer limits egress`,
		},
		"one that's kept": {strings.Replace(policy(""), "name: p", "name: p, annotations: {helm.sh/resource-policy: keep}", 1), "", ""},
	})
	secret := object("v1", "Secret", "s", `stringData: {a: "{{ .pw }}", b: same}`)
	expectRisks(t, v1.SectionSecrets, map[string]riskCase{
		"a Secret": {secret, secret, "Secret s: stringData.a: hidden, changed"},
		"keys that come and go": {
			object("v1", "Secret", "s", "stringData: {a: hunter}"), object("v1", "Secret", "s", "stringData: {b: hunter}"),
			"Secret s: stringData.a: hidden, removed; stringData.b: hidden, added",
		},
	})
}

func TestARiskInOneClusterOfALargeGroupIsNamed(t *testing.T) {
	values := make([]string, 200)
	for i := range values {
		values[i] = fmt.Sprint("site: role", i)
	}
	values[150] = "site: cluster-admin"
	p := between(t, fleet(t, 1, "", values...), fleet(t, 2, group("name: main", binding("{{ .site }}", "team")), values...))
	got := entries(p, v1.SectionRBAC)
	if len(p.Groups) != 1 || !strings.HasPrefix(got, "ClusterRoleBinding b: !Group team gets ClusterRole cluster-admin [c150]\n") || strings.Count(got, "\n") > 5 {
		t.Errorf("got %s", got)
	}
	if more := p.Review.Section(v1.SectionRBAC).More; more != "and 196 more like these, in 196 clusters" {
		t.Errorf("got %q", more)
	}
}

func TestEachDestructiveStepIsListedWithItsCluster(t *testing.T) {
	values := make([]string, 31)
	for i := range values {
		values[i] = fmt.Sprint("site: s", i)
	}
	stays := widget("w", "1")
	p := between(t, fleet(t, 1, group("name: main", stays, object("v1", "Namespace", `"search-{{ .site }}"`, "")), values...), fleet(t, 2, group("name: main", stays), values...))
	plan.ReviewSummary(&p.PlanSummary, map[string]string{"c0": "it has changed since"})
	section := p.Review.Section(v1.SectionDestructive)
	for i, entry := range section.Entries {
		clusters := p.Review.Scopes[entry.Scope]
		if len(clusters) != 1 || clusters[0] == "c0" || entry.Subject != "Namespace search-s"+clusters[0][1:] || entry.Extra != (i >= 20) {
			t.Errorf("got %+v in %v", entry, clusters)
		}
	}
	if len(section.Entries) != 30 || section.More != "and 10 more like these, in 10 clusters" || slices.Contains(p.Review.Scopes[0], "c0") {
		t.Errorf("got %d steps, %q, in %v", len(section.Entries), section.More, p.Review.Scopes[0])
	}
}

func TestNoDeletionIsCutWhereNamesAreTheSame(t *testing.T) {
	var objects []string
	for i := range 100 {
		objects = append(objects, widget(fmt.Sprint("w", i), "1"))
	}
	p := between(t, fleet(t, 1, group("name: main", objects...), "", ""), fleet(t, 2, group("name: main", objects[:60]...), "", ""))
	if got := entries(p, v1.SectionDeleted); strings.Count(got, "W w") != 40 {
		t.Errorf("got %s", got)
	}
}

func TestTheOddOneOutAmongManyValuesIsNamed(t *testing.T) {
	values := make([]string, 50)
	for i := range values {
		values[i] = fmt.Sprint("site: /data/", i)
	}
	values[33] = "site: /etc"
	mounts := deployment(`volumes: [{name: v, hostPath: {path: "{{ .site }}"}}],`, "image: a")
	p := between(t, fleet(t, 1, "", values...), fleet(t, 2, group("name: main", mounts), values...))
	if got := entries(p, v1.SectionPrivileges); !strings.Contains(got, "hostPath /etc [c33]") {
		t.Errorf("got %s", got)
	}
}

func TestManyImagesThatMoveTogetherShareALine(t *testing.T) {
	at := func(version int) *document.Set {
		var objects []string
		for i := range 13 {
			objects = append(objects, widget(fmt.Sprint("w", i), fmt.Sprintf("{image: 'r%d.org/i%d:%d'}", i/2, i, version)))
		}
		return fleet(t, version, group("name: main", objects...), "")
	}
	if got := entries(between(t, at(1), at(2)), v1.SectionImages); !strings.HasPrefix(got, "r0.org/{i0,i1} 1 → 2: W w0; W w1\n") {
		t.Errorf("got %s", got)
	}
}

func TestTheRisksOfAHookAreFound(t *testing.T) {
	hook := v1.Object{ObjectID: v1.ObjectID{APIGroup: "batch", Kind: "Job", Name: "j"}, JSON: []byte(`{"spec":{"template":{"spec":{"hostPID":true}}}}`)}
	next := &revision.Revision{Groups: []v1.ObjectGroup{{Name: "c" + revision.HooksBefore, HooksOf: "c", Mode: v1.ModeOnce, Objects: []v1.Object{hook}}}}
	if risks := plan.Diff(&revision.Revision{}, next)[0].Risks; len(risks) != 1 || risks[0].Text != "hostPID" {
		t.Errorf("got %+v", risks)
	}
}

func TestWhatIsOnlyReportedIsARiskOnceItIsEnforced(t *testing.T) {
	reported := group("name: main, mode: report", binding("cluster-admin", "a"))
	if got := entries(between(t, fleet(t, 1, "", ""), fleet(t, 2, reported, "")), v1.SectionRBAC); got != "" {
		t.Errorf("got %s", got)
	}
	enforced := group("name: main", binding("cluster-admin", "a"))
	if got := entries(between(t, fleet(t, 1, reported, ""), fleet(t, 2, enforced, "")), v1.SectionRBAC); !strings.Contains(got, "cluster-admin") {
		t.Errorf("got %s", got)
	}
}

func TestLessObviousPrivilegesThatPodsGain(t *testing.T) {
	const nonRoot = "securityContext: {runAsNonRoot: true},"
	plain := deployment("", "image: a")
	mounts := func(readOnly bool) string {
		return deployment("volumes: [{name: v, hostPath: {path: /etc}}],", fmt.Sprintf("image: a, volumeMounts: [{name: v, mountPath: /v, readOnly: %v}]", readOnly))
	}
	seccomp := func(kind string) string {
		return deployment("securityContext: {seccompProfile: {type: "+kind+"}},", "image: a")
	}
	expectRisks(t, v1.SectionPrivileges, map[string]riskCase{
		"writing to the host": {mounts(true), mounts(false), "Deployment web: !writes to hostPath /etc (app)"},
		"only reading it":     {mounts(false), mounts(true), ""},
		"a new mount":         {plain, mounts(false), "Deployment web: !hostPath /etc"},
		"a container's exception": {
			deployment(nonRoot, "image: a"), deployment(nonRoot, "image: a, securityContext: {runAsNonRoot: false}"),
			"Deployment web: runAsNonRoot: false (app)",
		},
		"a writable root":    {deployment("", "image: a, securityContext: {readOnlyRootFilesystem: true}"), plain, "Deployment web: loses readOnlyRootFilesystem: true (app)"},
		"no seccomp profile": {seccomp("RuntimeDefault"), plain, "Deployment web: loses seccompProfile"},
		"an unconfined one":  {seccomp("RuntimeDefault"), seccomp("Unconfined"), "Deployment web: seccompProfile Unconfined"},
		"the older field":    {plain, deployment("serviceAccount: admin,", "image: a"), "Deployment web: ServiceAccount default → admin"},
	})
}

// bySite plans new objects for as many clusters as there are sites.
func bySite(t *testing.T, objects string, sites ...string) *plan.Plan {
	t.Helper()
	values := make([]string, len(sites))
	for i, site := range sites {
		values[i] = fmt.Sprintf("site: %q", site)
	}
	return between(t, fleet(t, 1, "", values...), fleet(t, 2, group("name: main", objects), values...))
}

// words returns some that differ by more than digits.
func words(count int) (all []string) {
	for i := range count {
		all = append(all, fmt.Sprintf("%c%c", 'a'+i/26, 'a'+i%26))
	}
	return all
}

func TestRisksThatVaryInManyWays(t *testing.T) {
	t.Run("a severe one is not counted among its harmless likes", func(t *testing.T) {
		t.Parallel()
		sites := words(40)
		sites[35] = "all"
		role := clusterRole(`{apiGroups: [""], resources: [secrets], verbs: [get] {{ if ne .site "all" }}, resourceNames: ["{{ .site }}"] {{ end }} }`)
		if got := entries(bySite(t, role, sites...), v1.SectionRBAC); !strings.HasPrefix(got, "ClusterRole r: !get on secrets [c35]") {
			t.Errorf("got %s", got)
		}
	})
	t.Run("one that many clusters share is listed", func(t *testing.T) {
		t.Parallel()
		sites := slices.Concat(slices.Repeat([]string{"1"}, 10), slices.Repeat([]string{"2"}, 9))
		for i := range 25 {
			sites = append(sites, fmt.Sprint(100+i))
		}
		if got := entries(bySite(t, deployment("", `image: "a:{{ .site }}"`), sites...), v1.SectionImages); !strings.Contains(got, "a:2 (new)") {
			t.Errorf("got %s", got)
		}
	})
	t.Run("twenty are listed if none is like another", func(t *testing.T) {
		t.Parallel()
		if got := entries(bySite(t, binding("view", "{{ .site }}"), words(22)...), v1.SectionRBAC); strings.Count(got, " gets ") != 20 {
			t.Errorf("got %s", got)
		}
	})
	t.Run("the count tells of the severe ones", func(t *testing.T) {
		t.Parallel()
		p := bySite(t, binding("cluster-admin", "{{ .site }}"), words(25)...)
		plan.ReviewSummary(&p.PlanSummary, nil)
		if got := p.Review.Section(v1.SectionRBAC).More; got != "and 5 more like these, in 5 clusters, 5 of them marked !" {
			t.Errorf("got %s", got)
		}
	})
}
