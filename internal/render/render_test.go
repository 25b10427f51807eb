package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

const head = "{apiVersion: slipway.dev/v1, "

const machines = head + `kind: Catalog, metadata: {name: machines}, spec: {use: exclusive,
  fields: [{key: ip, type: string, unique: true}, {key: site, type: string}, {key: pw, type: string, format: password, optional: true}],
  records: [{name: m1, values: {ip: "1", site: oslo, pw: hunter2}}, {name: m2, values: {ip: "2", site: rome}}, {name: m3, values: {ip: "3", site: oslo}}, {name: m4, values: {ip: "4", site: rome}}]}}`

// template prints one object whose field v is the given text.
func template(version int, spec, v string) string {
	return fmt.Sprintf(head+`kind: Template, metadata: {name: t}, spec: {version: %d, %s, groups: [{name: main, body: %q}]}}`,
		version, spec, "apiVersion: example.org/v1\nkind: Widget\nmetadata: {name: w}\nv: "+v)
}

func cluster(name string, version int, values string) string {
	return fmt.Sprintf(head+`kind: Cluster, metadata: {name: %s, labels: {site: rome}}, spec: {template: {name: t, version: %d}, values: {%s}}}`, name, version, values)
}

func prepare(t *testing.T, stored render.Stored, env render.Environment, docs ...string) *render.Fleet {
	t.Helper()
	nodes, problems := document.Parse("f.yaml", []byte(strings.Join(docs, "\n---\n")))
	set, more := document.Decode(nodes)
	if problems.Merge(more); problems != nil {
		t.Fatal(problems)
	}
	return render.Prepare(set, stored, env)
}

// outcome returns `cluster=v` for each cluster that renders, then all problems.
func outcome(t *testing.T, fleet *render.Fleet) string {
	t.Helper()
	var values []string
	problems := fleet.Problems()
	for _, c := range fleet.Clusters {
		result, found := c.Render(t.Context())
		if problems.Merge(found); result != nil {
			_, v, _ := strings.Cut(string(result.Groups[0].Objects[0].JSON), `"v":`)
			values = append(values, c.Spec.Name+"="+strings.TrimSuffix(v, "}"))
		}
	}
	return strings.TrimSpace(strings.Join(values, " ") + "\n" + problems.Sorted().Error())
}

// story is documents that are applied one step after another, and what the last step must give.
type story struct {
	steps [][]string
	// want is the whole outcome, or, if it starts with "…", a part of it.
	want string
}

func once(docs ...string) [][]string { return [][]string{docs} }

func tell(t *testing.T, stories map[string]story) {
	t.Helper()
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			var stored render.Stored
			var got string
			for _, docs := range s.steps {
				fleet := prepare(t, stored, render.Environment{}, docs...)
				got, stored = outcome(t, fleet), fleet.AsStored()
			}
			if part, partial := strings.CutPrefix(s.want, "…"); got != s.want && (!partial || !strings.Contains(got, part)) {
				t.Errorf("\n got %s\nwant %s", got, s.want)
			}
		})
	}
}

func TestRecords(t *testing.T) {
	const ips = `"{{ range .h }}{{ .ip }}{{ end }}"`
	auto := func(version, n int, extra string) string {
		return template(version, fmt.Sprintf("parameters: [{key: h, catalog: machines, autoselect: true, minItems: %d, maxItems: 3%s}, {key: site, type: string, optional: true}]", n, extra), ips)
	}
	two, local := auto(1, 2, ""), auto(1, 1, `, where: {site: "{{ .site }}"}`)
	pair := template(1, "parameters: [{key: a, catalog: machines}, {key: b, catalog: machines, autoselect: true}]", `"{{ .a.ip }}{{ .b.ip }}"`)
	shared := strings.Replace(machines, "exclusive", "shared", 1)
	tell(t, map[string]story{
		"named choices come first, then clusters by name": {once(machines, two, cluster("a", 1, ""), cluster("b", 1, "h: [m3, m1]")), `a="24" b="31"`},
		"autoselect tops up what is named":                {once(machines, two, cluster("a", 1, "h: [m3]")), `a="31"`},
		"a new cluster takes nothing from an old one":     {[][]string{{machines, two, cluster("m", 1, "")}, {cluster("a", 1, ""), cluster("m", 1, "")}}, `a="34" m="12"`},
		"a lower minItems takes nothing away":             {[][]string{{machines, two, cluster("a", 1, "")}, {auto(2, 1, ""), cluster("a", 2, "")}}, `a="12"`},
		"naming one more evicts none":                     {[][]string{{machines, two, cluster("a", 1, "")}, {cluster("a", 1, "h: [m4]")}}, `a="412"`},
		"naming another replaces the named one":           {[][]string{{machines, two, cluster("a", 1, "h: [m3]")}, {cluster("a", 1, "h: [m4]")}}, `a="41"`},
		"a complete list replaces what was chosen":        {[][]string{{machines, two, cluster("a", 1, "")}, {cluster("a", 1, "h: [m1, m4]")}}, `a="14"`},
		"too few are free":                                {once(machines, two, cluster("a", 1, "h: [m1, m2, m3]"), cluster("b", 1, "")), "…cluster b: h needs 2 records, but catalog machines has only 1 free"},
		"an exclusive record serves one":                  {once(machines, pair, cluster("a", 1, "a: m1"), cluster("b", 1, "a: m1")), "…cluster b: a: record m1 of catalog machines serves cluster a already"},
		"but may fill two of its fields":                  {once(machines, pair, cluster("a", 1, "a: m1, b: m1")), `a="11"`},
		"which autoselect does not do":                    {once(machines, pair, cluster("a", 1, "a: m1")), `a="12"`},
		"a shared record serves many":                     {once(shared, two, cluster("a", 1, ""), cluster("b", 1, "")), `a="12" b="12"`},
		"an unknown record":                               {once(machines, pair, cluster("a", 1, "a: m11")), `…no record "m11" in catalog machines; did you mean "m1"?`},
		"an unknown catalog":                              {once(pair), `…parameter a: no catalog "machines"`},
		"two records with one unique value":               {once(strings.Replace(machines, `"2"`, `"1"`, 1)), `…record m2: ip must be unique, but record m1 has "1" too`},
		"where narrows autoselect":                        {once(machines, local, cluster("a", 1, "site: rome"), cluster("b", 1, "site: rome")), `a="2" b="4"`},
		"where refuses a named record":                    {once(machines, local, cluster("a", 1, "site: rome, h: [m1]")), `…record m1 is not among the records of catalog machines with site "rome"`},
		"where may read a label":                          {once(machines, auto(1, 1, `, where: {site: "{{ .Cluster.Labels.site }}"}`), cluster("a", 1, "")), `a="2"`},
		"where on nothing does not let all through":       {once(machines, local, cluster("a", 1, "")), "…that is not set"},
		"where on a field that records lack":              {once(machines, auto(1, 1, `, where: {stie: x}`)), `…did you mean "site"?`},
		"where on a field that its source lacks":          {once(machines, auto(1, 1, `, where: {site: "{{ .site.name }}"}`)), "…of a single value"},
		"a cluster that moves gets records there":         {[][]string{{machines, local, cluster("a", 1, "site: oslo")}, {cluster("a", 1, "site: rome")}}, `a="2"`},
		"an edit to a record reaches its cluster":         {[][]string{{machines, two, cluster("a", 1, "")}, {strings.Replace(machines, `"2"`, `"9"`, 1)}}, `a="19"`},
		"an edit to another record does not":              {[][]string{{machines, two, cluster("a", 1, "")}, {strings.Replace(machines, `"4"`, `"9"`, 1)}}, ``},
		"an edit never moves a cluster":                   {[][]string{{machines, local, cluster("a", 1, "site: oslo")}, {strings.Replace(machines, "oslo", "Oslo", 1)}}, "…record m1 is not among"},
		"a record in use cannot go":                       {[][]string{{machines, two, cluster("a", 1, "")}, {strings.Replace(machines, "m1", "m9", 1)}}, "…record m1 is in use here"},
		"a catalog without records leaves them":           {[][]string{{machines, two}, {strings.Split(machines, ",\n  records")[0] + "}}", cluster("a", 1, "")}}, `a="12"`},
		"a render changes a record for itself only": {once(shared,
			template(1, "parameters: [{key: h, catalog: machines}]", `{{ hasKey .h "mark" }}{{ $_ := set .h "mark" 1 }}`), cluster("a", 1, "h: m1"), cluster("b", 1, "h: m1")), "a=false b=false"},
	})
}

func TestUniqueValues(t *testing.T) {
	v1 := template(1, "parameters: [{key: d, type: string, unique: true}]", "{{ .d }}")
	hostname := template(2, "parameters: [{key: d, type: string, unique: true, format: hostname}]", "{{ .d }}")
	renamed := template(2, "parameters: [{key: e, type: string, unique: true}], migrations: [{from: 1, rename: {d: e}}]", "{{ .e }}")
	secret := template(1, "parameters: [{key: d, type: string, unique: true, format: password}]", "1")
	tell(t, map[string]story{
		"a second cluster is refused": {once(v1, cluster("a", 1, "d: x"), cluster("b", 1, "d: x")), `…cluster b: d must be unique, but cluster a has "x" too`},
		"the one that had it wins":    {[][]string{{v1, cluster("b", 1, "d: x")}, {cluster("a", 1, "d: x"), cluster("b", 1, "d: x")}}, "…cluster a: d must be unique, but cluster b"},
		"in another spelling":         {once(hostname, cluster("a", 2, "d: Shop.org"), cluster("b", 2, "d: shop.org.")), "…must be unique"},
		"across a new format":         {once(v1, hostname, cluster("a", 1, "d: Shop.org"), cluster("b", 2, "d: Shop.org")), "…must be unique"},
		"across a rename":             {once(v1, renamed, cluster("a", 1, "d: x"), cluster("b", 2, "e: x")), "…must be unique"},
		"without showing a password":  {once(secret, cluster("a", 1, "d: x"), cluster("b", 1, "d: x")), "…cluster a has the password too"},
	})
}

func TestVersions(t *testing.T) {
	v1 := template(1, "parameters: [{key: host, type: string}, {key: size, enum: [Big], default: Big}, {key: legacy, type: string, optional: true}]", "1")
	v2 := template(2, `parameters: [{key: name, type: string}, {key: size, enum: [Large]}, {key: tier, type: string, default: new}],
	  migrations: [{from: 1, rename: {host: name}, drop: [legacy], set: {tier: old}, map: {size: {Big: Large}}}]`, `"{{ .name }} {{ .size }} {{ .tier }}"`)
	v3 := strings.NewReplacer("version: 2", "version: 3", "key: name", "key: domain", ".name", ".domain",
		"from: 1, rename: {host: name}, drop: [legacy], set: {tier: old}, map: {size: {Big: Large}}", "from: 2, rename: {name: domain}").Replace(v2)
	const old = "host: h, size: Big, legacy: x"
	keep := func(version, n int) string {
		return template(version, fmt.Sprintf("parameters: [{key: keep, type: number, default: %d}]", n), "{{ .keep }}")
	}
	tell(t, map[string]story{
		"an old file works through a chain": {[][]string{{v1, v2, v3, cluster("a", 1, old)}, {cluster("a", 3, old)}}, `…a="h Large old"` + "\nf.yaml:1: warning: cluster a: host is called domain in t v3"},
		"what a migration set stays":        {[][]string{{v1, v2, cluster("a", 1, old)}, {cluster("a", 2, old)}, {cluster("a", 2, "name: h, size: Large")}}, `a="h Large old"`},
		"a new cluster is not migrated":     {once(v2, cluster("a", 2, "name: h, size: Large")), `a="h Large new"`},
		"a new default reaches only the unset": {[][]string{
			{keep(1, 6), cluster("a", 1, "keep: 12"), cluster("b", 1, ""), cluster("c", 1, "keep: 6")},
			{keep(2, 8), cluster("a", 2, "keep: 12"), cluster("b", 2, ""), cluster("c", 2, "keep: 6")},
		}, "a=12 b=8 c=6"},
		"a published version cannot change": {[][]string{{keep(1, 6)}, {keep(1, 8)}}, "…template t v1 is published and cannot change; give this one version 2"},
		"an unknown version":                {once(v1, v2, cluster("a", 7, "")), "…template t has no version 7; it has 1, 2"},
		"a migration to nowhere":            {once(strings.Replace(v2, "host: name", "host: nmae", 1)), `…no parameter "nmae"; did you mean "name"?`},
	})
}

func TestRendering(t *testing.T) {
	groups := func(groups string) string {
		return head + "kind: Template, metadata: {name: t}, spec: {version: 1, parameters: [{key: pw, type: string, format: password, default: x}], groups: [" + groups + "]}}"
	}
	body := func(text string) [][]string {
		return once(groups(fmt.Sprintf("{name: g, body: %q}", text)), cluster("a", 1, ""))
	}
	const object = "{apiVersion: a/v1, kind: K, metadata: {name: x}, v: 1}\n"
	size := template(1, "parameters: [{key: k, type: number}]", `{{ if eq .k 2 }}{{ fail "unsupported" }}{{ end }}{{ .k }}`)
	tell(t, map[string]story{
		"the root holds the cluster":          {once(template(1, "comment: x", `"{{ .ClusterName }} {{ .Cluster.Name }} {{ .Cluster.Labels.site }} {{ .Profile.time_zone }}"`), cluster("a", 1, "")), `a="a a rome UTC"`},
		"a select's 1.30 is not 1.3":          {once(template(1, "parameters: [{key: k, select: [{text: x, value: {v: 1.30}}]}]", "{{ .k.v }}"), cluster("a", 1, "k: x")), `a="1.30"`},
		"one cluster's error spares the rest": {once(size, cluster("a", 1, "k: 1"), cluster("b", 1, "k: 2"), cluster("c", 1, "k: 3")), "a=1 c=3\nf.yaml:1: cluster b: in main: unsupported"},
		"template and value errors come at once": {once(template(1, "parameters: [{key: k, type: number}]", "{{ .kk }}"), cluster("a", 1, "k: x")),
			`f.yaml:1: template t v1: no parameter "kk" in t v1; did you mean "k"?` + "\n" + `f.yaml:3: cluster a: k: "x" is not a decimal number that fits in 64 bits`},
		"a reserved key":                  {once(template(1, "parameters: [{key: dc_domain, type: string}]", "1")), "…reserved"},
		"a List is opened":                {body("{apiVersion: v1, kind: List, items: [" + object + "]}"), "a=1"},
		"an object twice":                 {body(object + "---\n" + strings.Replace(object, "a/v1", "a/v2", 1)), "…K x: this object is rendered twice"},
		"an object with no name":          {body("{apiVersion: v1, kind: ConfigMap}"), "…ConfigMap needs metadata.name"},
		"a name from a secret":            {body(strings.Replace(object, "x", `"{{ .pw | sha1sum }}"`, 1)), "…metadata.name comes from a secret"},
		"text for a document":             {body("{{ .ClusterName }}"), "…a document must be a map"},
		"fixed YAML is checked at once":   {once(groups(`{name: g, body: "a: [1"}`)), "…invalid YAML"},
		"a verbatim body is not executed": {once(groups(fmt.Sprintf("{name: g, verbatim: true, body: %q}", strings.Replace(object, "1}", `"{{ .x }}"}`, 1))), cluster("a", 1, "")), `a="{{ .x }}"`},
		"a cycle of groups":               {once(groups("{name: a, dependsOn: [b]}, {name: b, dependsOn: [c]}, {name: c, dependsOn: [a]}")), "f.yaml:1: template t v1: dependsOn makes a cycle: a → b → c → a"},
		"an unknown dependency":           {once(groups("{name: operators}, {name: b, dependsOn: [operator]}")), `…did you mean "operators"?`},
		"two groups of one name":          {once(groups("{name: a}, {name: a}")), "…another group"},
		"a health rule that is not CEL":   {once(template(1, `health: [{kind: K, healthy: "self.a =="}]`, "1")), "…health rule for K: healthy: Syntax error"},
		"too many objects":                {body("{apiVersion: v1, kind: List, items: [{{ range 10001 }}" + strings.Replace(object, "x", `"x{{ . }}"`, 1) + ",{{ end }}]}"), "…limit of 10000 objects"},
		"too many bytes":                  {body(strings.Replace(object, "1}", `[{{ range 70 }}{{ repeat 1000000 "x" }},{{ end }}]}`, 1)), "…limit of 10000 objects and 64 MiB"},
	})
}

func TestAPlanStopsWhenClusterAfterClusterPassesALimit(t *testing.T) {
	docs := []string{template(1, "comment: x", "{{ range 2000000000 }}{{ end }}")}
	for i := range 100 {
		docs = append(docs, cluster(fmt.Sprint("c", i), 1, ""))
	}
	got := outcome(t, prepare(t, render.Stored{}, render.Environment{}, docs...))
	if tried, skipped := strings.Count(got, "1000000 steps"), strings.Count(got, "not rendered"); tried != 3 || skipped != 97 {
		t.Errorf("%d were tried and %d skipped", tried, skipped)
	}
}

func TestOfflineValuesArePlaceholders(t *testing.T) {
	docs := []string{
		template(1, "parameters: [{key: pw, type: string, format: password}], generated: [{key: db, kind: password}, {key: ca, kind: ca}]", `"{{ .db }} {{ .ca.privateKey }} {{ .pw }} {{ .dc_domain }}"`),
		cluster("a", 1, "pw: {keep: true}"),
	}
	fleet := prepare(t, render.Stored{}, render.Environment{Set: map[string]string{"dc_domain": "example.org", "nonsense": "x"}}, docs...)
	used, unknown := fleet.Placeholders()
	got := fmt.Sprint(outcome(t, fleet), used, unknown)
	if want := `a="PLACEHOLDER-db PLACEHOLDER-ca.privateKey PLACEHOLDER-pw example.org"[ca.certificate ca.privateKey db pw] [nonsense]`; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestSecretsAreMarkedWhereverTheyCameFrom(t *testing.T) {
	fleet := prepare(t, render.Stored{}, render.Environment{}, machines, cluster("a", 1, "h: m1"), template(1,
		"parameters: [{key: h, catalog: machines}], generated: [{key: db, kind: password}, {key: id, kind: uuid}, {key: ssh, kind: sshKey}]",
		`[{{ .h.pw }}, {{ .db }}, {{ .ssh.privateKey }}, {{ .dc_sshPrivateKey }}, {{ .h.ip }}, {{ .id }}, {{ .ssh.publicKey }}, {{ .dc_sshPublicKey }}]`))
	result, problems := fleet.Clusters[0].Render(t.Context())
	if problems != nil {
		t.Fatal(problems)
	}
	for _, object := range revision.Objects(result.Groups) {
		if got := fmt.Sprint(object.Secrets); got != "[/v/0 /v/1 /v/2 /v/3]" {
			t.Errorf("got %s", got)
		}
	}
}

func TestUnusedParametersAreWarnedOf(t *testing.T) {
	fleet := prepare(t, render.Stored{}, render.Environment{}, template(1,
		"parameters: [{key: tls, type: boolean}, {key: cert, type: string, when: {tls: true}}, {key: spare, type: string}]", "{{ .cert }}"))
	want := v1.Problems{{Message: "template t v1: parameter spare is never used; use it in a body, or remove it", Position: v1.Position{File: "f.yaml", Line: 1}, Field: "spare", Warning: true}}
	if got := fleet.Templates[0].Unused(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
