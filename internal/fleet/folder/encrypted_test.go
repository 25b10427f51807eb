package folder_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/fleet/sops/sopstest"
	"github.com/slipway-fleet/slipway/internal/kube/kustomizer"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

const (
	hiddenConfigMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c\ndata:\n  a: 'hunter2: {{ .x }}'\n"
	hiddenSecret    = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\nstringData:\n  a: hunter2\n"
	clusterHead     = "apiVersion: slipway.dev/v1\nkind: Cluster\nmetadata:\n  name: a\nspec:\n  template: {name: t, version: 1}\n"
	formTemplate    = `apiVersion: slipway.dev/v1
kind: Template
metadata: {name: t}
spec:
  version: 1
  parameters:
    - {key: token, type: string, format: password, optional: true}
    - {key: tokens, type: string, format: password, minItems: 0, maxItems: 3}
    - {key: site, type: string, default: oslo}
    - {key: extra, type: object, optional: true}
  groups:
    - name: g
      body: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: c}
        data: {a: "{{ .token | default "none" }}", b: "{{ join "," .tokens }}", site: "{{ .site }}"}
`
)

var onlyData = []string{"--encrypted-regex", "^(data|stringData)$"}

// decrypted is what a fleet's folder gives: its objects as JSON, the same as plans show them, and its problems.
type decrypted struct {
	nodes                    []*v1.Node
	objects, shown, problems string
}

func readEncrypted(t *testing.T, dir, ageKeys string, key revision.Key) (d decrypted) {
	t.Helper()
	var problems v1.Problems
	d.nodes, problems = folder.Options{AgeKeys: ageKeys}.Read([]string{dir}, nil)
	set, more := document.Decode(d.nodes)
	fleet := render.Prepare(set, render.Stored{}, render.Environment{Key: key, Kustomize: kustomizer.New().Builder(t.Context())})
	problems.Merge(append(more, fleet.Problems()...))
	for _, c := range fleet.Clusters {
		rendered, found := c.Render(t.Context())
		problems.Merge(found)
		if rendered == nil {
			continue
		}
		for _, object := range revision.Objects(rendered.Groups) {
			d.objects += string(object.JSON) + "\n"
			d.shown += string(revision.Masked(object).AppendJSON(nil)) + "\n"
		}
	}
	d.problems = strings.ReplaceAll(problems.Sorted().Error(), dir+"/", "")
	if visible := d.shown + d.problems; strings.Contains(visible, "hunter") || strings.Contains(visible, "aHVudGVy") {
		t.Errorf("a secret is shown: %s", visible)
	}
	return d
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestWhatSOPSHidesReachesObjectsAsASecret(t *testing.T) {
	t.Parallel()
	key := sopstest.NewKey(t)
	chart := files{
		"chart/Chart.yaml":       "{apiVersion: v2, name: c, version: 1.0.0}",
		"chart/templates/c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: {{ .Values.kind | upper | lower }}, b: '{{ add .Values.port 1 }}'}}",
		"values.yaml":            key.Encrypt(t, "v.yaml", "kind: hunter2\nport: 8080\n"),
	}
	for name, c := range map[string]struct {
		groups string
		files  files
		want   []string
	}{
		"a group's file": {"{name: g, file: c.yaml}", files{"c.yaml": key.Encrypt(t, "c.yaml", hiddenConfigMap, onlyData...)}, []string{`"a":"hunter2: {{ .x }}"`}},
		"a folder, encrypted whole": {"{name: g, dir: d}", files{
			"d/both.yaml": key.Encrypt(t, "c.yaml", hiddenConfigMap+"---\n"+hiddenSecret+"immutable: true\n"),
			"d/c.json":    key.Encrypt(t, "c.json", `{"apiVersion": "example.org/v1", "kind": "Thing", "metadata": {"name": "j"}, "spec": {"n": 5, "s": "5"}}`),
			".sops.yaml":  "creation_rules: []\n",
		}, []string{`"immutable":true`, `"stringData":{"a":"hunter2"}`, `"spec":{"n":5,"s":"5"}`}},
		"a chart's values": {"{name: g, file: values.yaml, chart: {file: chart, namespace: shop}}", chart, []string{`"a":"hunter2","b":"8081"`}},
		"a kustomization": {overlayGroup, files{
			"k/kustomization.yaml": `resources: [s.yaml, c.yaml]
patches: [{path: p.yaml}]
secretGenerator: [{name: made, envs: [a.env], files: [key.bin, values.yaml]}]
configMapGenerator: [{name: text, files: [note.txt]}]`,
			"k/s.yaml":      key.Encrypt(t, "s.yaml", hiddenSecret, onlyData...),
			"k/c.yaml":      configMap("c"),
			"k/p.yaml":      key.Encrypt(t, "p.yaml", hiddenConfigMap, onlyData...),
			"k/a.env":       key.Encrypt(t, "a.env", "# Note\nUSER=hunter3\n"),
			"k/key.bin":     key.Encrypt(t, "key.bin", "\x00\xffhunter4"),
			"k/values.yaml": key.Encrypt(t, "values.yaml", "a: {b: hunter5}\n"),
			"k/note.txt":    key.Encrypt(t, "note.txt", "hunter6\n"),
		}, []string{
			`"stringData":{"a":"hunter2"}`, `"a":"hunter2: {{ .x }}"`, `"USER":"` + encoded("hunter3"), `"key.bin":"` + encoded("\x00\xffhunter4"),
			`"values.yaml":"` + encoded("a:\n    b: hunter5\n"), `"note.txt":"hunter6\n"`,
		}},
		"a cluster's patch": {"", files{
			"t.yaml": formTemplate, "a.yaml": clusterHead + "  patches: [{file: p.yaml}]\n", "p.yaml": key.Encrypt(t, "p.yaml", hiddenConfigMap),
		}, []string{`"a":"hunter2: {{ .x }}"`}},
		"passwords": {"", files{
			"t.yaml": formTemplate,
			"a.yaml": key.Encrypt(t, "a.yaml", clusterHead+"  values: {token: hunter2, tokens: [hunter3, 7], site: bergen}\n", "--encrypted-regex", "^tokens?$"),
		}, []string{`"a":"hunter2","b":"hunter3,7","site":"bergen"`}},
		"a document, encrypted whole": {"", files{
			"t.yaml":    formTemplate,
			"a.yaml":    key.Encrypt(t, "a.yaml", clusterHead+"  values: {token: {fromFile: token.txt}, tokens: [hunter3]}\n"),
			"token.txt": key.Encrypt(t, "token.txt", "hunter2\n"),
		}, []string{`"a":"hunter2","b":"hunter3"`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := readEncrypted(t, c.files.write(t, c.groups), key.Secret, revision.Key("key"))
			for _, want := range c.want {
				if !strings.Contains(d.objects, want) || d.problems != "" || strings.Contains(d.objects, "slipway-secret") {
					t.Errorf("want %s in\n%s%s", want, d.objects, d.problems)
				}
			}
		})
	}
}

func TestWhatCannotStaySecretIsRefusedOrNamed(t *testing.T) {
	t.Parallel()
	key := sopstest.NewKey(t)
	cluster := func(rest, pattern string) files {
		return files{"t.yaml": formTemplate, "a.yaml": key.Encrypt(t, "a.yaml", clusterHead+rest, "--encrypted-regex", pattern)}
	}
	deployment := "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: d}\nspec: {replicas: 1}\n"
	for name, c := range map[string]struct {
		groups string
		files  files
		want   string
	}{
		"a part of an object":   {"", cluster("  values: {extra: {'0': hunter2}}\n", "^extra$"), "a.yaml:11: SOPS has encrypted spec.values.extra.0"},
		"a number in an object": {"", cluster("  values: {extra: {a: 1}}\n", "^extra$"), "warning: SOPS has encrypted setting spec.values.extra, which cannot be secret"},
		"an inline body":        {"", cluster("  groups: [{name: own, body: hunter2}]\n", "^body$"), "put the text in a file of its own"},
		"a title":               {"", cluster("  title: Oslo\n", "^title$"), "warning: SOPS has encrypted setting spec.title, which cannot be secret"},
		"a body as binary":      {"{name: g, file: b.txt}", files{"b.txt": key.Encrypt(t, "b.txt", hiddenSecret)}, "b.txt:1: SOPS has encrypted this file as binary"},
		"a workload for kustomize": {overlayGroup, files{
			"k/kustomization.yaml": "resources: [d.yaml]", "k/d.yaml": key.Encrypt(t, "d.yaml", deployment),
		}, "k/d.yaml:2: SOPS has encrypted all of this object"},
		"a mistake in a later object": {"{name: g, file: c.yaml}", files{
			"c.yaml": key.Encrypt(t, "c.yaml", hiddenSecret+"---\n"+hiddenConfigMap+"datum: x\n", onlyData...),
		}, `c.yaml:29: cluster a: ConfigMap c: unknown field "datum"`},
		"a module's file": {"", files{
			"t.yaml": "{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {version: 1, " +
				"infrastructure: {driver: opentofu, sections: [{name: m, module: {dir: m}}]}}}",
			"m/main.tf": "", "m/s.yaml": key.Encrypt(t, "s.yaml", "a: hunter2\n"),
		}, "m/s.yaml:1: SOPS has encrypted this file, but a module's files cannot be secret"},
	} {
		if got := readEncrypted(t, c.files.write(t, c.groups), key.Secret, nil).problems; !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestCiphertextIsNeverAValue(t *testing.T) {
	t.Parallel()
	key := sopstest.NewKey(t)
	encrypted := key.Encrypt(t, "s.yaml", hiddenSecret, onlyData...)
	pasted := regexp.MustCompile(`ENC\[.*\]`).FindString(encrypted)
	secretWith := func(text string) files {
		return files{"s.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata:\n  a: " + encoded(text) + "\n"}
	}
	const file, chart = "{name: g, file: s.yaml}", "{name: g, chart: {file: chart, namespace: shop}}"
	for name, c := range map[string]struct {
		groups string
		files  files
		want   string
	}{
		"a password":        {"", files{"t.yaml": formTemplate, "a.yaml": clusterHead + "  values:\n    token: " + pasted + "\n"}, "a.yaml:8: cluster a: token: this is ciphertext"},
		"a password's file": {"", files{"t.yaml": formTemplate, "a.yaml": clusterHead + "  values: {token: {fromFile: p.txt}}\n", "p.txt": pasted}, "a.yaml:7: cluster a: token: this is ciphertext"},
		"no metadata":       {file, files{"s.yaml": strings.Split(encrypted, "sops:")[0]}, "s.yaml:6: template t v1: this is ciphertext"},
		"base64":            {file, secretWith(pasted), "s.yaml:5: template t v1: this is ciphertext"},
		"base64, one on":    {file, secretWith("a" + pasted), "s.yaml:5: template t v1: this is ciphertext"},
		"base64, two on":    {file, secretWith("a=" + pasted), "s.yaml:5: template t v1: this is ciphertext"},
		"a stray token":     {file, files{"s.yaml": strings.Replace(hiddenSecret, "hunter2", "slipway-secret-0123456789ab", 1)}, "s.yaml:6: template t v1: slipway-secret-0123456789ab stands for"},
		"a chart's own values": {chart, files{
			"chart/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "chart/values.yaml": key.Encrypt(t, "v.yaml", "a: hunter2\n"),
			"chart/templates/c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: {{ quote .Values.a }}}}",
		}, "in g: this is ciphertext"},
	} {
		if got := readEncrypted(t, c.files.write(t, c.groups), key.Secret, nil).problems; !strings.Contains(got, c.want) || strings.Contains(got, "\n") {
			t.Errorf("%s: got %s\nwant only %s", name, got, c.want)
		}
	}
}

func TestCiphertextForAControllerPasses(t *testing.T) {
	t.Parallel()
	key := sopstest.NewKey(t)
	object := func(kind string) string {
		return key.Encrypt(t, "s.yaml", "apiVersion: example.org/v1\nkind: "+kind+"\nmetadata: {name: s}\nspec: {a: hunter2}\n", "--encrypted-regex", "^spec$")
	}
	for groups, text := range map[string]string{
		"{name: g, file: k/s.yaml}": configMap("c") + "---\n" + object("SopsSecret"),
		overlayGroup:                object("SopsSecret"),
		"{name: g, file: k/s.yaml, keepEncrypted: true}": object("Sealed"),
	} {
		d := readEncrypted(t, files{"k/s.yaml": text, "k/kustomization.yaml": "resources: [s.yaml]"}.write(t, groups), key.Secret, nil)
		if d.problems != "" || !strings.Contains(d.objects, `"spec":{"a":"ENC[`) || !strings.Contains(d.objects, `"mac":"ENC[`) {
			t.Errorf("%s: %s%s", groups, d.objects, d.problems)
		}
	}
}

func TestEncryptingAgainChangesNoVersion(t *testing.T) {
	t.Parallel()
	key, other := sopstest.NewKey(t), sopstest.NewKey(t)
	read := func(password, recipients string, serverKey revision.Key) (v1.TemplateSpec, string) {
		encrypt := func(name, text string) string { return key.Run(t, name, text, "", "encrypt", "--age", recipients) }
		d := readEncrypted(t, files{
			"k/kustomization.yaml": "resources: [s.yaml]\nsecretGenerator: [{name: made, envs: [a.env]}]",
			"k/s.yaml":             encrypt("s.yaml", "# Note\n"+hiddenSecret+"---\n"+hiddenConfigMap),
			"k/a.env":              encrypt("a.env", "A="+password+"\n"),
		}.write(t, overlayGroup), key.Secret, serverKey)
		set, _ := document.Decode(d.nodes)
		return set.Templates[0].Spec, regexp.MustCompile(`made-\w+`).FindString(d.objects)
	}
	first, name := read("hunter2", key.Recipient, revision.Key("key"))
	again, sameName := read("hunter2", key.Recipient+","+other.Recipient, revision.Key("key"))
	if !document.Same(first, again) || name != sameName || name == "" {
		t.Errorf("the same content gives another version, or the name %q in place of %q", sameName, name)
	}
	edited, newName := read("hunter3", key.Recipient, revision.Key("key"))
	if document.Same(first, edited) || newName == name || !document.Same(first.Groups[0].Kustomize, edited.Groups[0].Kustomize) {
		t.Errorf("another password must change the secrets and the name %q, and no text", newName)
	}
	_, offline := read("hunter2", key.Recipient, nil)
	if _, guessed := read("hunter3", key.Recipient, nil); guessed != offline || offline == name {
		t.Errorf("without the server's key, the names %s and %s tell of the password", offline, guessed)
	}
}

func TestAnAnswerCannotNameAHiddenValue(t *testing.T) {
	t.Parallel()
	key := sopstest.NewKey(t)
	all := files{
		"t.yaml": "{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, " +
			"spec: {version: 1, parameters: [{key: site, type: string}], groups: [{name: g, dir: d}]}}",
		"d/s.yaml": key.Encrypt(t, "s.yaml", hiddenSecret, onlyData...),
		"d/c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: '{{ .site }}'}}",
	}
	token := readEncrypted(t, all.write(t, ""), key.Secret, nil).nodes[0].Get("spec", "groups").Items[0].Get("secrets").Items[0].Key
	for _, answer := range []string{token, token + strings.Repeat("0", 12)} {
		all["a.yaml"] = clusterHead + "  values: {site: " + answer + "}\n"
		if d := readEncrypted(t, all.write(t, ""), key.Secret, revision.Key("key")); !strings.Contains(d.objects, `"data":{"a":"`+answer+`"}`) {
			t.Errorf("%s%s", d.objects, d.problems)
		}
	}
}

func TestAFileThatDoesNotOpenIsReportedOnceAndNeverPassedOver(t *testing.T) {
	t.Parallel()
	key, other := sopstest.NewKey(t), sopstest.NewKey(t)
	for _, flags := range [][]string{nil, {"--encrypted-regex", "^token$"}} {
		dir := files{
			"t.yaml": formTemplate, "kustomization.yaml": "resources: []", "unused.yaml": key.Encrypt(t, "s.yaml", hiddenSecret+"type: Opaque\n"),
			"a.yaml": key.Encrypt(t, "a.yaml", clusterHead+"  values: {token: hunter2}\n", flags...),
		}.write(t, "")
		got := readEncrypted(t, dir, other.Secret, nil).problems
		if !strings.HasPrefix(got, "a.yaml:") || !strings.Contains(got, "none of the age keys fits") || strings.Contains(got, "\n") {
			t.Errorf("with %v: %s", flags, got)
		}
	}
}

func TestARepositoryIsNotOpenedWithTheUsersKey(t *testing.T) {
	key := sopstest.NewKey(t)
	t.Setenv("SOPS_AGE_KEY", key.Secret)
	dir := files{"s.yaml": key.Encrypt(t, "s.yaml", hiddenSecret)}.write(t, "{name: g, file: s.yaml}")
	if _, problems := folder.Read([]string{dir}, nil); problems != nil {
		t.Errorf("as the user: %v", problems)
	}
	repository, err := folder.OpenRepository(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = repository.Close() }()
	if _, problems := (folder.Options{Repository: repository}).Read([]string{"."}, nil); !strings.Contains(problems.Error(), "there is no age key; give the source") {
		t.Errorf("as the server: %v", problems)
	}

	table, problems := folder.DecryptRecords("r.csv", []byte(key.Encrypt(t, "r.csv", "name,token\na,hunter2\n")))
	if string(table) != "name,token\na,hunter2\n" || len(problems.Warnings()) != 1 {
		t.Errorf("a table for catalog import is %q: %v", table, problems)
	}
	records, _ := folder.DecryptRecords("r.yaml", []byte(key.Encrypt(t, "r.yaml", "records: [{name: a, values: {token: hunter2}}]\n")))
	if !strings.Contains(string(records), `name: "a"`) || !strings.Contains(string(records), `token: {"secret":true,"value":"hunter2"}`) {
		t.Errorf("records for catalog import are %s", records)
	}
}

func TestRewritingBreaksNoMAC(t *testing.T) {
	t.Parallel()
	key := sopstest.NewKey(t)
	for rule, works := range map[string]bool{
		"encrypted_regex: ^token$": false, "encrypted_regex: ^token$, mac_only_encrypted: true": true, "encrypted_regex: ^spec$, mac_only_encrypted: true": false,
	} {
		encrypted := key.Run(t, "a.yaml", clusterHead+"  values: {token: hunter2}\n", fmt.Sprintf("creation_rules: [{age: %s, %s}]", key.Recipient, rule), "encrypt")
		path := filepath.Join(t.TempDir(), "a.yaml")
		if err := os.WriteFile(path, []byte(encrypted), 0o600); err != nil {
			t.Fatal(err)
		}
		nodes, _ := folder.Options{AgeKeys: key.Secret}.Read([]string{path}, nil)
		written, problems := folder.Rewrite([]folder.Edit{{Document: nodes[0], Path: []string{"spec", "template", "version"}, Text: "2"}})
		if works != (problems == nil) || works && !strings.Contains(key.Run(t, "a.yaml", string(written[path]), "", "decrypt"), "version: 2") {
			t.Errorf("with %s: %v\n%s", rule, problems, written[path])
		}
		if _, _, err := folder.CopyOf(nodes[0], ".v1"); err == nil {
			t.Errorf("with %s, a copy is made", rule)
		}
	}
}
