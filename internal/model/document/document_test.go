package document_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
)

const clean = `apiVersion: slipway.dev/v1
kind: Cluster
metadata: {name: oslo}
spec:
  template: {name: edge, version: 2}
  values:
    city: Tromsø 🚀
    kube: 1.30
    text: |
      one
      two
`

const cleanJSON = `{"apiVersion": "slipway.dev/v1", "kind": "Cluster", "metadata": {"name": "oslo"},
	"spec": {"template": {"name": "edge", "version": 2}, "values": {"city": "Troms\u00f8 \ud83d\ude80", "kube": 1.30, "text": "one\ntwo\n"}}}`

func decode(file, text string) (*document.Set, v1.Problems) {
	nodes, problems := document.Parse(file, []byte(text))
	set, more := document.Decode(nodes)
	problems.Merge(more)
	for _, doc := range set.Clusters {
		problems.Merge(doc.Problems)
	}
	for _, doc := range set.Templates {
		problems.Merge(doc.Problems)
	}
	return set, problems
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want, _ := decode("clean.yaml", clean)
	for name, text := range map[string]string{
		"bom.yaml":         "\ufeff" + clean,
		"crlf.yaml":        "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"powershell.yaml":  utf16,
		"separators.yaml":  "---\n--- # nothing\n# more nothing\n---\n" + clean + "...\n---\n\n---",
		"directive.yaml":   "%YAML 1.2\n---\n" + clean,
		"joined.yaml":      "---\r\n\ufeff" + clean,
		"anchors.yaml":     strings.Replace(clean, "{name: edge, version: 2}", "{<<: &ref {name: edge, version: 1}, version: 2}", 1),
		"with-status.yaml": clean + "status: {sync: Synced}\n",
		"python.json":      cleanJSON,
		"bom.json":         "\ufeff" + cleanJSON,
		"array.json":       "[" + cleanJSON + "]",
		"<stdin>":          `{"items": [` + cleanJSON + `]}`,
	} {
		t.Run(name, func(t *testing.T) {
			got, problems := decode(name, text)
			if problems != nil || len(got.Clusters) != 1 || !document.Same(got.Clusters[0].Spec, want.Clusters[0].Spec) {
				t.Fatalf("got %+v, %v", got.Clusters, problems)
			}
			if kube := got.Clusters[0].Spec.Values.TextOf("kube"); kube != "1.30" {
				t.Errorf("kube is %q", kube)
			}
		})
	}
}

func TestMistakesHaveTheirFileAndLine(t *testing.T) {
	edit := func(old, text string) string { return strings.Replace(clean, old, text, 1) }
	template := "apiVersion: slipway.dev/v1\nkind: Template\nmetadata: {name: t}\nspec:\n  version: 1\n"
	for name, test := range map[string]struct{ file, text, want string }{
		"an unknown field":    {"f.yaml", edit("values", "valeus"), `f.yaml:6: cluster oslo: unknown field "valeus" in spec; did you mean "values"?`},
		"an unknown kind":     {"f.yaml", edit("Cluster", "Clutser"), `f.yaml:2: unknown kind "Clutser"; did you mean "Cluster"?`},
		"a wrong type":        {"f.yaml", edit("version: 2", "version: two"), "f.yaml:5: cluster oslo: spec.template.version must be a whole number, not text"},
		"a missing field":     {"f.yaml", edit(", version: 2", ""), "f.yaml:5: cluster oslo: spec.template.version is required"},
		"a wrong choice":      {"f.yaml", clean + "  approval: never\n", `f.yaml:12: cluster oslo: spec.approval: "never" is not one of auto, manual`},
		"a bad name":          {"f.yaml", edit("oslo", "../Oslo"), `f.yaml:3: cluster ../Oslo: metadata.name: "../Oslo" is not a valid name`},
		"a bad label":         {"f.yaml", edit("name: oslo", "name: oslo, labels: {env: a b}"), `f.yaml:3: cluster oslo: label "env"`},
		"a name used twice":   {"f.yaml", clean + "---\n" + clean, "f.yaml:15: cluster oslo is defined twice, here and at f.yaml:3"},
		"a stray manifest":    {"f.yaml", "apiVersion: v1\nkind: Pod\n", "f.yaml:1: this is not a Slipway document"},
		"a later document":    {"f.yaml", "a: [\n---\n" + edit("values", "valeus"), "f.yaml:8: cluster oslo: unknown field"},
		"a field in JSON":     {"f.json", strings.Replace(cleanJSON, "values", "valeus", 1), "f.json:2: cluster oslo: unknown field"},
		"cut-off JSON":        {"f.json", cleanJSON[:len(cleanJSON)-2], "f.json:2: invalid JSON"},
		"another encoding":    {"f.yaml", edit("ø", "\xf8"), "f.yaml:7: this is not UTF-8 text"},
		"a file not inlined":  {"f.yaml", template + "  groups: [{name: a, file: /etc/passwd}]", `f.yaml:6: template t v1: file "/etc/passwd" was not read`},
		"a path as a name":    {"f.yaml", template + "  groups: [{name: ../a}]", `"../a" is not a valid name`},
		"a template too long": {"f.yaml", template + "  comment: " + strings.Repeat("x", 16<<20), "limit of 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, problems := decode(test.file, test.text); !strings.Contains(problems.Error(), test.want) {
				t.Errorf("got %.300q, want %q", problems.Error(), test.want)
			}
		})
	}
}

// FuzzParse checks that no input crashes the reader, and that what it reads reaches a server unchanged.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{clean, cleanJSON, "a: &a [*a]", "- - -", "? [a]\n: b", "%TAG ! x\n---\n!a b", "\xff\xfea\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, saved []byte) {
		nodes, _ := document.Parse("f.yaml", saved)
		_, _ = document.Decode(nodes)
		for _, node := range nodes {
			text, err := json.Marshal(v1.Locate(node))
			var sent v1.LocatedNode
			if err == nil {
				err = json.Unmarshal(text, &sent)
			}
			if err != nil || !bytes.Equal(sent.Node().AppendJSON(nil), node.AppendJSON(nil)) {
				t.Errorf("%s does not survive the way to a server: %v", node.AppendJSON(nil), err)
			}
		}
	})
}
