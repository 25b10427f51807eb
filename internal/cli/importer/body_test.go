package importer

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

var awkwardTexts = []string{
	"", "a", "b", "no", "1.30", "0123", "null", " lead", "trail ", "{{ .Release.Name }}", "{{", "{{{", "a{", "}}", "{{- x -}}", "a: b", "# c",
	"two\nlines\n", "kept\n\n", "space \n", "{{ if }}\n  x\n{{ end }}", `"q"`, `back\slash`, "tab\t", "é\u2028", "---", "- x", "name", "value",
}

func drawTree(t *rapid.T, depth int, secrets []string) *v1.Node {
	text := rapid.SampledFrom(awkwardTexts)
	switch rapid.IntRange(0, min(7, 4+3*depth)).Draw(t, "kind") {
	case 0:
		return tree.From(rapid.SampledFrom([]any{nil, true, false, 0, 7, -1.5, int64(1) << 60}).Draw(t, "scalar"), v1.Position{})
	case 1:
		return tree.Text(text.Draw(t, "before") + rapid.SampledFrom(secrets).Draw(t, "secret") + text.Draw(t, "after"))
	case 5:
		list := &v1.Node{Kind: v1.ListNode}
		for range rapid.IntRange(0, 2).Draw(t, "items") {
			list.Items = append(list.Items, drawTree(t, depth-1, secrets))
		}
		return list
	case 6, 7:
		node := Map()
		for range rapid.IntRange(0, 3).Draw(t, "keys") {
			node = node.With(text.Draw(t, "key"), drawTree(t, depth-1, secrets))
		}
		return node
	}
	return tree.Text(text.Draw(t, "text"))
}

// mutate returns a tree in which some values are replaced, and some are gone.
func mutate(t *rapid.T, node *v1.Node, secrets []string) *v1.Node {
	if rapid.IntRange(0, 5).Draw(t, "replace") == 0 {
		return drawTree(t, 1, secrets).Named(node.Key)
	}
	changed := *node
	changed.Items = nil
	for _, item := range node.Items {
		if rapid.IntRange(0, 6).Draw(t, "keep") > 0 {
			changed.Items = append(changed.Items, mutate(t, item, secrets))
		}
	}
	return &changed
}

func TestOneBodyGivesEachClusterItsOwnTree(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		fleet := &Fleet{}
		secrets := []string{fleet.Hide(Origin{}, "s: 1"), fleet.Hide(Origin{}, "42")}
		base := Map("a", drawTree(t, 3, secrets), "b", drawTree(t, 3, secrets))
		var variants []variant
		for i := range rapid.IntRange(1, 3).Draw(t, "clusters") {
			variants = append(variants, variant{fmt.Sprint(i), Map("top", mutate(t, base, secrets), "last", 1)})
		}
		f := &form{fleet: fleet, keys: names{}}
		text := f.value(place{}, variants)
		body, problems := engine.Parse(engine.Source{Text: text}, nil)
		if problems != nil {
			t.Fatalf("%v in\n%s", problems, text)
		}
		for _, v := range variants {
			documents, problems := body.Execute(&engine.Render{}, answersOf(f, v.cluster))
			want := v.node.Copy(func(n *v1.Node) {
				around, found := fleet.split(n.Text)
				if found != nil {
					n.Text = around[0] + fleet.secrets[found[0]].identity + around[1]
				}
			})
			if problems != nil || len(documents) != 1 {
				t.Fatalf("cluster %s: %d documents and %v from\n%s", v.cluster, len(documents), problems, text)
			}
			if !Equal(documents[0].Root, want) {
				t.Fatalf("cluster %s: got %s, want %s, from\n%s", v.cluster, documents[0].Root.AppendJSON(nil), want.AppendJSON(nil), text)
			}
		}
	})
}

func answersOf(f *form, cluster string) map[string]any {
	data := map[string]any{}
	for _, p := range f.parameters {
		if secret, has := p.secrets[cluster]; has {
			data[p.key] = f.fleet.secrets[secret].identity
		} else if answer := p.answers[cluster].Over(p.settings.Get("default")); answer != nil {
			data[p.key] = tree.Value(answer)
		}
	}
	return data
}
