package chart_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/bcrypt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

func answering(values string) map[string]string {
	return map[string]string{"a": "values: {" + values + "}"}
}

func TestMistakesAreNamedAtTheirLines(t *testing.T) {
	schema := files{"values.schema.json": `{"additionalProperties": false, "properties": {"size": {"type": "integer"}}}`}
	for name, c := range map[string]struct {
		fleet
		want string
	}{
		"syntax":        {fleet{chart: printing("\n{{ end }}")}, "app/templates/w.yaml:5: template t v1: unexpected {{end}}"},
		"function":      {fleet{chart: printing("\n{{ nope }}")}, `app/templates/w.yaml:5: template t v1: function "nope" not defined`},
		"a probe":       {fleet{chart: printing("{{ _leave }}")}, `function "_leave" not defined`},
		"required":      {fleet{chart: printing("\n{{ required \"give a size\" .Values.size }}")}, "app/templates/w.yaml:5: cluster a: in app: give a size"},
		"nil":           {fleet{chart: printing("{{ .Values.a.b }}")}, "app/templates/w.yaml:4: cluster a: in app: nil pointer evaluating interface {}.b"},
		"in a helper":   {fleet{chart: printing(`{{ include "h" . }}`).with(files{"templates/_h.tpl": "{{ define \"h\" }}\n{{ .Values.a.b }}{{ end }}"})}, "app/templates/_h.tpl:2: cluster a: in app: nil pointer"},
		"YAML":          {fleet{chart: printing("{{ \"a\\n\\n\\n\" }}\nw: a: b")}, "app/templates/w.yaml:5: cluster a: in app: "},
		"an object":     {fleet{chart: files{"templates/c.yaml": "{{/*\n*/}}\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndatta: {}"}}, `app/templates/c.yaml:6: cluster a: ConfigMap shop/c: unknown field "datta"`},
		"twice":         {fleet{chart: printing("1"), groups: `{name: b, body: "{apiVersion: example.org/v1, kind: Widget, metadata: {name: w, namespace: shop}}"}`}, "rendered twice, first at app/templates/w.yaml:1"},
		"a value":       {fleet{chart: schema, values: "size: big"}, "f.yaml:3: cluster a: in app: values.size: by the chart's schema, got string, want integer"},
		"a value's key": {fleet{chart: schema, values: "sise: 1"}, "values.sise: by the chart's schema, there is no such value"},
		"a subchart's value": {fleet{values: "sub: {size: big}", chart: files{
			"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}", "charts/sub/values.schema.json": `{"properties": {"size": {"type": "integer"}}}`,
		}}, "values.sub.size: by the chart's schema"},
		"a remote schema":    {fleet{chart: files{"values.schema.json": `{"$ref": "https://schemas.invalid/s.json"}`}}, "warning: template t v1: what lies outside the schema, such as https://schemas.invalid/s.json, is not read"},
		"manifests":          {fleet{chart: printing("1"), values: "a: 1\n---\nb: 2"}, "the body of a chart's group is one map of values"},
		"a missing subchart": {fleet{chart: files{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: db}]}"}}, "it depends on db, which is not in its charts folder"},
		"a library":          {fleet{chart: files{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, type: library}"}}, "it is a library"},
		"an old cluster": {fleet{chart: files{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, kubeVersion: '>=1.31'}"}, clusters: map[string]string{"a": "kubernetesVersion: 1.30"}},
			"the chart needs Kubernetes >=1.31, and the cluster has v1.30.0"},
		"no version":   {fleet{clusters: map[string]string{"a": "kubernetesVersion: latest"}}, `spec.kubernetesVersion: "latest" is not a version of Kubernetes`},
		"lookup":       {fleet{chart: printing("\n  {{ lookup \"v1\" \"Secret\" \"shop\" \"\" | len }}")}, "warning: in app: lookup finds nothing, since there is no cluster to ask"},
		"many lookups": {fleet{chart: printing(`{{ range until 999 }}{{ lookup "v1" "Secret" "shop" (toString .) | len }}{{ end }}`)}, "w.yaml:4: cluster a: in app: error calling lookup: the chart exceeds the limit of 200 different lookups"},
	} {
		t.Run(name, func(t *testing.T) { expectPart(t, c.offline(t).said, c.want) })
	}
}

func TestARunawayChartMeetsALimit(t *testing.T) {
	for name, f := range map[string]files{
		"loops":          printing("{{ range 100000 }}{{ range 100000 }}{{ end }}{{ end }}"),
		"recursion":      printing(`{{ define "r" }}{{ template "r" }}{{ end }}{{ template "r" }}`),
		"tpl":            printing(`{{ $t := "{{ tpl .t . }}" }}{{ tpl $t (dict "t" $t) }}`),
		"a loop in tpl":  printing(`{{ tpl "{{ range 1000000000 }}{{ end }}" . }}`),
		"doubling":       printing(`{{ $s := "x" }}{{ range 64 }}{{ $s = print $s $s }}{{ end }}`),
		"repeat":         printing(`{{ repeat 9999999999 "x" }}`),
		"until":          printing(`{{ until 9999999999 }}`),
		"concat":         printing(`{{ $l := until 500000 }}{{ concat` + strings.Repeat(" $l", 5000) + ` | len }}`),
		"files":          {"big": strings.Repeat("x", 1<<18), "templates/w.yaml": `{{ $l := list }}{{ range 1000 }}{{ $l = append $l $.Files.AsSecrets }}{{ end }}`},
		"indent":         printing(`{{ indent 9999999999 "x" }}`),
		"random text":    printing(`{{ randAlpha 9999999999 }}`),
		"keys":           printing(`{{ range 1000 }}{{ genPrivateKey "rsa" }}{{ end }}`),
		"holding itself": printing(`{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ toYaml $d }}`),
		"objects":        {"templates/w.yaml": "{{ range 10001 }}\n---\n{a: b}{{ end }}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := fleet{chart: f}.offline(t)
			if expectPart(t, r.said, "limit"); r.revisions["a"] != nil {
				t.Error("it was rendered")
			}
		})
	}
	t.Run("a schema that refers to itself many times over", func(t *testing.T) {
		t.Parallel()
		schema := `{"$ref": "#/$defs/0", "$defs": {"40": {"type": "object"}`
		for i := range 40 {
			schema += fmt.Sprintf(`, "%d": {"allOf": [{"$ref": "#/$defs/%d"}, {"$ref": "#/$defs/%[2]d"}]}`, i, i+1)
		}
		expectPart(t, fleet{chart: files{"values.schema.json": schema + "}}"}}.offline(t).said, "limit")
	})
	t.Run("charts and bodies share one budget", func(t *testing.T) {
		t.Parallel()
		const half = "{{ range until 600000 }}{{ end }}"
		expectPart(t, fleet{chart: printing(half), values: half}.offline(t).said, "limit of 1000000 steps")
	})
}

func TestSecretsStayMarked(t *testing.T) {
	secret := fleet{values: "{password: {{ .password }}, user: admin}", clusters: answering("password: hunter2")}
	secret.chart = printing(`
  plain: {{ .Values.password }}
  encoded: {{ .Values.password | b64enc }}
  sum: {{ toYaml .Values | sha256sum | quote }}
  url: db://{{ .Values.user }}:{{ .Values.password | upper }}@db
  part: {{ trunc 1 .Values.password }}
  keys: { {{ .Values.password }}: a }
  hash: {{ htpasswd .Values.user .Values.password | quote }}
  random: {{ randNumeric 1 | quote }}
  key: {{ (genCA "ca" 1).Key | quote }}
  user: {{ .Values.user }}`)
	want := strings.Fields("/v/encoded /v/hash /v/key /v/keys /v/part /v/plain /v/random /v/sum /v/url")
	for name, r := range map[string]result{"offline": secret.offline(t), "on a server": secret.onServer(t, render.Stored{})} {
		if diff := cmp.Diff(want, r.object(t, "a").Secrets); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
	for name, f := range map[string]files{
		"fail":          printing(`{{ fail (print "bad " .Values.password) }}`),
		"a function":    printing(`{{ mustToDate "2006" .Values.password }}`),
		"YAML":          printing(`*{{ .Values.password }}`),
		"a name":        {"templates/w.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Values.password }}}}"},
		"a field":       {"templates/w.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, {{ .Values.password }}: a}"},
		"a field's use": {"templates/w.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {a: '{{ .Values.password }} !'}}}"},
		"the schema":    {"values.schema.json": `{"properties": {"password": {"pattern": "^x"}}}`},
	} {
		t.Run("in an error of "+name, func(t *testing.T) {
			secret.chart = f
			if r := secret.offline(t); r.revisions["a"] != nil || strings.Contains(r.said, "hunter2") {
				t.Errorf("got %q", r.said)
			}
		})
	}
}

func TestAnAnswerStaysData(t *testing.T) {
	const refused = "the chart would "
	for name, c := range map[string]struct{ v, answer, settings, want string }{
		"another key":            {"{{ .Values.text }}", "a\nadmin: true", "", refused},
		"another object":         {"{{ .Values.text }}", "a\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: n}}", "", refused},
		"a comment":              {"{{ .Values.text }}", "a #b", "", refused},
		"a list":                 {"{{ .Values.text }}", "[a]", "", refused},
		"an item":                {"[{{ .Values.text }}]", "a, b", "", refused},
		"out of quotes":          {`["{{ .Values.text }}"]`, `a", "b`, "", refused},
		"a template":             {"{{ tpl .Values.text . | quote }}", "{{ .Release.Name }}", "", refused},
		"quoted":                 {"{{ quote .Values.text }}", "a: \"b\" #{{ c }}\nd", "", "a: \"b\" #{{ c }}\nd"},
		"in a block":             {"|-{{ nindent 2 .Values.text }}", "a: b\n---\nc", "", "a: b\n---\nc"},
		"by toYaml":              {"{{ toYaml .Values.text | nindent 2 }}", "a: b\nc, d", "", "a: b\nc, d"},
		"cut apart by the chart": {`{{ splitList "," .Values.text | last }}`, "a,b", "", "b"},
		"plain":                  {"{{ .Values.text }}", "it's a, b", "", "it's a, b"},
		"where that is trusted":  {"{{ tpl .Values.text . }}", "{{ .Release.Name }}", "trustValues: true", "app"},
	} {
		t.Run(name, func(t *testing.T) {
			r := fleet{chart: printing(c.v), values: "text: {{ .text }}", settings: c.settings, clusters: answering(fmt.Sprintf("text: %q", c.answer))}.offline(t)
			if c.want == refused {
				expectPart(t, r.said, refused)
			} else if got := r.v(t, "a").Str; got != c.want {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestRandomValues(t *testing.T) {
	const random = `
  {{- $ca := genCA "ca" 30 }}{{ $pair := genSignedCert "shop" nil (list "shop.example.org") 30 $ca }}
  password: {{ randAlphaNum 24 | quote }}
  other: {{ randAlphaNum 24 | quote }}
  id: {{ uuidv4 }}
  hash: {{ bcrypt "word" | quote }}
  ca: {{ quote $ca.Cert }}
  cert: {{ quote $pair.Cert }}
  key: {{ quote $pair.Key }}
  made: {{ now | date "2006-01-02T15:04:05" | quote }}`
	f := fleet{chart: printing(random), clusters: map[string]string{"a": "", "b": ""}}
	first := f.onServer(t, render.Stored{})
	a := first.v(t, "a").Map()
	differing := func(r result, cluster string) (keys []string) {
		for key, value := range r.v(t, cluster).Map() {
			if key != "made" && a[key].Exists() && a[key].Str != value.Str {
				keys = append(keys, key)
			}
		}
		return keys
	}

	t.Run("are real", func(t *testing.T) {
		pair, err := tls.X509KeyPair([]byte(a["cert"].Str), []byte(a["key"].Str))
		if err != nil {
			t.Fatal(err)
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(a["ca"].Str))
		if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "shop.example.org"}); err != nil {
			t.Error(err)
		}
		if bcrypt.CompareHashAndPassword([]byte(a["hash"].Str), []byte("word")) != nil || len(a["password"].Str) != 24 || a["password"].Str == a["other"].Str {
			t.Errorf("got %v", a)
		}
	})
	t.Run("differ between clusters", func(t *testing.T) {
		if keys := differing(first, "b"); len(keys) != len(a)-1 {
			t.Errorf("only %v differ", keys)
		}
	})
	t.Run("are the same on the next render", func(t *testing.T) {
		again := f.onServer(t, first.stored(t))
		if !again.revisions["a"].Equal(first.revisions["a"]) || !again.Clusters[0].Spec.Same(&first.Clusters[0].Spec) {
			t.Errorf("%v differ", differing(again, "a"))
		}
	})
	t.Run("outlast a new version with another call above", func(t *testing.T) {
		next := fleet{chart: printing("\n  added: {{ randAlphaNum 24 | quote }}" + random), version: 1}
		if keys := differing(next.onServer(t, first.stored(t)), "a"); keys != nil {
			t.Errorf("%v differ", keys)
		}
	})
	t.Run("are made anew by a rotation", func(t *testing.T) {
		rotated := renderSet(t, f.set(t), first.stored(t), render.Environment{Generate: generate.Value, Rotate: map[string][]string{"a": {"chart:app"}}})
		if keys := differing(rotated, "a"); len(keys) != len(a)-1 || !rotated.revisions["b"].Equal(first.revisions["b"]) {
			t.Errorf("only %v differ", keys)
		}
	})
	t.Run("are placeholders offline", func(t *testing.T) {
		r := f.offline(t)
		for _, key := range []string{"password", "hash", "key"} {
			expectPart(t, r.v(t, "a").Get(key).Str, "PLACEHOLDER")
		}
		if used, _ := r.Placeholders(); !slices.Equal(used, []string{"chart:app"}) || r.v(t, "a").Raw != f.offline(t).v(t, "a").Raw {
			t.Errorf("got %v", used)
		}
	})
}

// Stored clusters hold only the seed, so another way to derive text from it would change their passwords.
func TestASeedGivesTheSameTextInEveryReleaseOfSlipway(t *testing.T) {
	stored := render.Stored{Clusters: map[string]*render.Spec{"a": {
		Name: "a", ClusterSpec: v1.ClusterSpec{Template: v1.TemplateRef{Name: "t", Version: 1}},
		Generated: map[string]render.Generated{"chart:app": {Kind: "chart", Parts: map[string]string{"seed": "a seed"}}},
	}}}
	got := fleet{chart: printing(`{{ randAlphaNum 8 }} {{ randBytes 3 }} {{ randInt 0 1000 }} {{ shuffle "abcdef" }} {{ uuidv4 }}`)}.onServer(t, stored).v(t, "a").Str
	if want := "RBtmiHtD ernY 996 ebdacf db1979e6-cab5-43ba-9bc7-b7bcfe78461e"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEqualInputsShareARender(t *testing.T) {
	for v, shared := range map[string]bool{"{{ .Values.size }}": true, "{{ if false }}{{ uuidv4 }}{{ end }}": true, "{{ uuidv4 }}": false} {
		packed, _ := (&v1.Chart{Archive: printing(v).archive(t)}).Packed()
		c, problems := chart.Load(packed, "app")
		if problems != nil {
			t.Fatal(problems)
		}
		output := func(seed, size string) *chart.Output {
			values := (*v1.Node)(nil).With("size", tree.Text(size))
			return c.Render(chart.Input{Release: "app", Namespace: "shop", Values: values, Kubernetes: chart.DefaultKubernetes, Entropy: chart.Entropy{Seed: seed}})
		}
		if first := output("a", "big"); (first == output("b", "big")) != shared || first == output("a", "small") {
			t.Errorf("%s: sharing is not %v", v, shared)
		}
	}
}

func TestCapabilitiesFollowTheCluster(t *testing.T) {
	f := fleet{settings: "apiVersions: [example.org/v1]", chart: printing(`{{ .Capabilities.KubeVersion.Version }}
  {{- range list "policy/v1beta1/PodDisruptionBudget" "autoscaling/v2" "example.org/v1" "apiextensions.k8s.io/v1" }} {{ $.Capabilities.APIVersions.Has . }}{{ end }}`)}
	var stored render.Stored
	for _, step := range []struct{ reported, stated, want, said string }{
		{"", "", chart.DefaultKubernetes + " false true true true", "since no agent has told the cluster's version"},
		{"v1.22.3-gke.100", "", "v1.22.3-gke.100 true false true true", "rendered for Kubernetes v1.22.3-gke.100, and no longer for " + chart.DefaultKubernetes},
		{"nonsense", "", "v1.22.3-gke.100 true false true true", ""},
		{"v1.22.3", "kubernetesVersion: 1.30", "v1.30.0 false true true true", "but the cluster has v1.22.3"},
	} {
		stored.Reported, f.clusters = map[string]render.Reported{"a": {Kubernetes: step.reported}}, map[string]string{"a": step.stated}
		r := f.onServer(t, stored)
		if got := r.v(t, "a").Str; got != step.want || !strings.Contains(r.said, step.said) || step.said == "" && r.said != "" {
			t.Errorf("%+v: got %s, and %q", step, got, r.said)
		}
		stored = r.stored(t)
	}
}

func hook(kind, name, events, weight string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, metadata: {name: %s, annotations: {helm.sh/hook: %q, helm.sh/hook-weight: %q}}}\n",
		map[string]string{"Job": "batch/v1, kind: Job", "Pod": "v1, kind: Pod", "ServiceAccount": "v1, kind: ServiceAccount"}[kind], name, events, weight)
}

func hooked() fleet {
	return fleet{group: "dependsOn: [first]", groups: `{name: first}, {name: last, dependsOn: [app]}`, values: "size: {{ .text | default 1 }}", chart: printing("{{ .Values.size }}").with(files{
		"crds/c.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.org}, spec: {group: example.org, scope: Cluster,
  names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		"templates/hooks.yaml": hook("Job", "b", "pre-install", "") + hook("Job", "a", "pre-upgrade", "10") + hook("Job", "c", "post-install, post-upgrade", "") +
			hook("ServiceAccount", "z", "pre-install,post-install,post-upgrade", "-1") + hook("Pod", "ping", "test", "") + hook("Job", "bye", "pre-delete", ""),
	})}
}

func TestHooksBecomeStages(t *testing.T) {
	r := hooked().offline(t)
	if diff := cmp.Diff(`app:crds sync [first] CustomResourceDefinition/widgets.example.org
app:before onceapp [app:crds] ServiceAccount/shop/z Job/shop/b Job/shop/a
app sync [app:before] Widget/w
app:after onceapp [app] ServiceAccount/shop/z Job/shop/c
first sync []
last sync [app app:after]`, r.outline(t)); diff != "" {
		t.Error(diff)
	}
	if standby := r.revisions["a"].StandbyOf("app").Objects; len(standby) != 2 || standby[0].Name != "bye" || standby[1].Name != "ping" {
		t.Errorf("the test and delete hooks are %v", standby)
	}

	t.Run("but not for an event that Helm does not know", func(t *testing.T) {
		f := fleet{chart: files{"templates/hooks.yaml": hook("Job", "crds", "crd-install,pre-delete", "")}}
		expectPart(t, f.offline(t).said, "app/templates/hooks.yaml:2: warning: in app: the hook Job crds (crd-install,pre-delete) is skipped")
	})
	t.Run("and a test that no cluster would take blocks none", func(t *testing.T) {
		f := fleet{chart: files{"templates/hooks.yaml": "{apiVersion: v1, kind: Pod, metadata: {generateName: a, annotations: {helm.sh/hook: test}}}"}}
		r := f.offline(t)
		expectPart(t, r.outline(t), "app sync")
		expectPart(t, r.said, "Pod needs metadata.name, so the hook")
	})
	t.Run("but not in a group that is only reported on", func(t *testing.T) {
		f := hooked()
		f.group = "mode: report"
		r := f.offline(t)
		expectPart(t, r.outline(t), "app report [] CustomResourceDefinition/widgets.example.org Widget/w\nfirst")
		expectPart(t, r.said, "the hook Job b (pre-install) is skipped")
		f.group = "mode: once"
		expectPart(t, f.offline(t).said, "use mode sync")
	})
	t.Run("and a plan tells which will run", func(t *testing.T) {
		f := hooked()
		f.clusters = answering("text: big")
		f.chart["templates/hooks.yaml"] = strings.Replace(f.chart["templates/hooks.yaml"], "name: b,", "name: d,", 1)
		var got []string
		for _, change := range plan.Diff(r.revisions["a"], f.offline(t).revisions["a"]) {
			got = append(got, fmt.Sprintf("%s %s: %s", change.Action, change.ObjectID, change.Note))
		}
		if diff := cmp.Diff([]string{
			"update Widget w: ",
			"create Job shop/d: a hook, which runs before app is installed",
			"update Job shop/a: a hook, which runs before app is changed",
			"update ServiceAccount shop/z: a hook, which runs after app is installed or changed",
			"update Job shop/c: a hook, which runs after app is installed or changed",
			"delete Job shop/b: not carried out: the hook no longer runs, and what it has left stays",
		}, got); diff != "" {
			t.Error(diff)
		}
		if changes := plan.Diff(r.revisions["a"], hooked().offline(t).revisions["a"]); changes != nil {
			t.Errorf("got %v", changes)
		}
	})
}

func TestObjectsAreLikeAnyOthers(t *testing.T) {
	t.Run("a patch reaches one cluster's copy of a shared render", func(t *testing.T) {
		r := fleet{chart: printing("1"), clusters: map[string]string{"a": `patches: [{target: {kind: Widget}, patch: "[{op: replace, path: /v, value: 2}]"}]`, "b": ""}}.offline(t)
		if a, b := r.v(t, "a").Raw, r.v(t, "b").Raw; a != "2" || b != "1" {
			t.Errorf("got %s and %s", a, b)
		}
	})
	t.Run("a cluster's own group holds a chart", func(t *testing.T) {
		own := files{"templates/o.yaml": "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Namespace, metadata: {name: {{ .Release.Name }}}}]}"}
		r := fleet{chart: printing("1"), clusters: map[string]string{"a": fmt.Sprintf("groups: [{name: own, chart: {archive: %q, namespace: x}}]", own.archive(t))}}.offline(t)
		expectPart(t, r.outline(t), "app sync [] Widget/shop/w\nown sync [] Namespace/own")
	})
	t.Run("one that the chart wants kept is not pruned", func(t *testing.T) {
		r := fleet{chart: files{"templates/c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, annotations: {helm.sh/resource-policy: keep}}}"}}.offline(t)
		if !r.object(t, "a").Keep {
			t.Error("it is not kept")
		}
		expectPart(t, plan.Diff(r.revisions["a"], &revision.Revision{})[0].Note, "annotated helm.sh/resource-policy: keep")
	})
}

func TestAPatchDecidesWhatIsAHook(t *testing.T) {
	f := fleet{
		chart: files{"templates/all.yaml": hook("Job", "ordinary", "post-install", "") + hook("Job", "moved", "post-install", "") + hook("Job", "undone", "pre-rollback", "")},
		clusters: map[string]string{"a": `patches: [
		  {patch: "{apiVersion: batch/v1, kind: Job, metadata: {name: ordinary, annotations: {helm.sh/hook: null}}}"},
		  {patch: "{apiVersion: batch/v1, kind: Job, metadata: {name: moved, annotations: {helm.sh/hook: pre-install}}}"}]`},
	}
	want := "app:before onceapp [] Job/shop/moved Job/shop/undone\napp sync [app:before] Job/shop/ordinary"
	if got := f.offline(t).outline(t); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestAnAgentThatWouldNotIgnoreFieldsBlocksItsCluster(t *testing.T) {
	f := fleet{chart: printing("1"), groups: "{name: more}], ignoreFields: [{target: {kind: Widget}, paths: [/v]}"}
	reporting := func(agent render.Reported) result {
		return f.onServer(t, render.Stored{Reported: map[string]render.Reported{"a": agent}})
	}
	expectPart(t, reporting(render.Reported{Kubernetes: "v1.34.3", Older: true}).said, "too old for ignoreFields")
	if got := reporting(render.Reported{Kubernetes: "v1.34.3"}).object(t, "a").Ignore; len(got) != 1 {
		t.Errorf("the chart's object ignores %v", got)
	}
}

// An older agent would take them for a change of the chart, and run its upgrade hooks again.
func TestRollbackHooksAreKeptFromAnOlderAgent(t *testing.T) {
	f := fleet{chart: files{"templates/all.yaml": hook("Job", "migrate", "pre-upgrade", "") + hook("Job", "restore", "pre-rollback", "")}}
	r := f.onServer(t, render.Stored{Reported: map[string]render.Reported{"a": {Kubernetes: "v1.34.3", Older: true}}})
	expectPart(t, r.outline(t), "app:before onceapp [] Job/shop/migrate\n")
	expectPart(t, r.said, "the hook Job restore (pre-rollback) is skipped")
	if !revision.SameChart("app", r.revisions["a"].Groups, f.offline(t).revisions["a"].Groups) {
		t.Error("adding them later is a change of the chart")
	}
}

func TestABlockThatEndsAFileKeepsItsLineBreakUnlessItWasReleasedWithout(t *testing.T) {
	f := fleet{chart: files{"templates/w.yaml": "apiVersion: example.org/v1\nkind: Widget\nmetadata: {name: w}\nv: |\n  text\n{{- /* no line break */ -}}\n"}}
	first := f.onServer(t, render.Stored{})
	earlier := first.stored(t)
	earlier.Clusters["a"].Observed = nil
	if got := first.v(t, "a").Str + "|" + f.onServer(t, earlier).v(t, "a").Str; got != "text\n|text" {
		t.Errorf("got %q", got)
	}
}
