package tree_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
	kubeyaml "sigs.k8s.io/yaml"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

func read(text string) (*v1.Node, v1.Problems) {
	locate := func(line int) v1.Position { return v1.Position{File: "f.yaml", Line: line} }
	return tree.Reader{Locate: locate, Scalar: tree.AsTyped, Aliased: new(atomic.Int64)}.Read([]byte(text))
}

func TestReadingKeepsWhatWasTyped(t *testing.T) {
	for text, want := range map[string]string{
		`[1.30, 0123, NO, 1e3, 0x10, 9007199254740993, 2026-03-01, ~, "", !!str 5]`: `[1.30,"0123","NO",1e3,"0x10",9007199254740993,"2026-03-01",null,"","5"]`,
		"a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}":                               `{"a":{"x":1,"y":2},"b":{"y":3,"x":1}}`,
		"a: &a {x: 1}\nb: &b {x: 2, z: 2}\nc: {<<: [*a, *b]}":                       `{"a":{"x":1},"b":{"x":2,"z":2},"c":{"x":1,"z":2}}`,
		`{"<<": 1}`: `{"<<":1}`,
	} {
		node, problems := read(text)
		if got := string(node.AppendJSON(nil)); got != want || problems != nil {
			t.Errorf("%s:\n got %s %v\nwant %s", text, got, problems, want)
		}
	}
}

func TestReadingRefuses(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 9; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for name, test := range map[string]struct{ text, want string }{
		"a repeated key":              {"a: 1\nb: 2\na: 3", `f.yaml:3: key "a" is given twice`},
		"an open quote":               {"a: 1\nb: \"x\nc: 2\nd: 3", "f.yaml:2: invalid YAML"},
		"a tab":                       {"a:\n\tb: 1", "f.yaml:2: invalid YAML: indent with spaces"},
		"a pasted no-break space":     {"a:\u00a01\nb: 2", "no-break space"},
		"a password read as an alias": {"a: *hunter2", "put quotes around"},
		"an unquoted action":          {"a: {{ .x }}", "put quotes around"},
		"a password read as a tag":    {"a: !hunter2", "put quotes around"},
		"an alias bomb":               {bomb, "limit of 1000000 nodes"},
		"an alias inside its value":   {"a: &a [*a]", "limit"},
		"deep nesting":                {strings.Repeat("[", 300) + strings.Repeat("]", 300), "limit of 200 levels"},
		"very deep nesting":           {strings.Repeat("[", 20000), "limit of 200 levels"},
	} {
		t.Run(name, func(t *testing.T) {
			node, problems := read(test.text)
			if node != nil || !strings.Contains(problems.Error(), test.want) || strings.Contains(problems.Error(), "hunter2") {
				t.Errorf("got %q, want %q", problems.Error(), test.want)
			}
		})
	}
}

func TestAStreamIsSplitAtItsMarkers(t *testing.T) {
	t.Parallel()
	for _, want := range [][]string{
		{""},
		{"a: ---\n ---\n----\n---b\n", "--- c\n", "---\r\n\n", "---"},
		{"---\na: 1%\n", "%YAML 1.2\n%TAG ! a\n---\nb: ---\n", "---\n"},
	} {
		stream := strings.Join(want, "")
		var got []string
		for _, chunk := range tree.Split([]byte(stream)) {
			before := strings.Join(got, "")
			if chunk.Offset != len(before) || chunk.Lines != strings.Count(before, "\n") {
				t.Errorf("%q: chunk %d is after %d bytes and %d lines", stream, len(got), chunk.Offset, chunk.Lines)
			}
			got = append(got, string(chunk.Text))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestANodeTravelsWithItsPositions(t *testing.T) {
	before, _ := read("a:\n  b: TRUE\n  c/d: [1.30, {e: x}]\n  body: |\n    one\n    two\n")
	before.Get("a", "body").At = v1.Position{File: "other.yaml"}
	text, err := json.Marshal(v1.Locate(before))
	var after v1.LocatedNode
	if err != nil || json.Unmarshal(text, &after) != nil {
		t.Fatal(err, string(text))
	}
	if diff := cmp.Diff(before, after.Node()); diff != "" {
		t.Error(diff)
	}
}

func TestParseNumber(t *testing.T) {
	for text, want := range map[string]any{
		"9007199254740993": int64(9007199254740993), "9007199254740993.0": int64(9007199254740993), "1e6": int64(1000000),
		"0.7": 0.7, "-3": int64(-3), "9223372036854775808": nil, "0x10": nil, "1_000": nil, "NaN": nil, "1,5": nil, "": nil, ".": nil,
	} {
		if got, _ := tree.ParseNumber(text); got != want {
			t.Errorf("%q: got %#v, want %#v", text, got, want)
		}
	}
}

func TestKubernetesReadsWrittenYAMLBackTheSame(t *testing.T) {
	tricky := rapid.SampledFrom([]string{
		"no", "On", "y", "null", "~", "0123", "1e3", "1.30", "0x1F", "1_000", "12:30", ".inf", "2026-03-01", "<<", "=", "", "-", "---", "...",
		"\n", " ", "\t", "\r", "#", ": ", "'", `"`, `\`, "\x7f", "\u0085", "\u2028", "\ufeff", "é", "🚀", "a", "|", "&", "*", "!", "%", "@",
	})
	texts := rapid.Map(rapid.SliceOfN(rapid.OneOf(tricky, tricky, rapid.StringN(0, 3, -1)), 1, 4), func(parts []string) string { return strings.Join(parts, "") })
	for seed := range 3000 {
		text := texts.Example(seed)
		list := &v1.Node{Kind: v1.ListNode, Key: "list", Items: []*v1.Node{tree.Text(text), {Kind: v1.MapNode, Items: []*v1.Node{tree.Text(text).Named(text)}}}}
		root := &v1.Node{Kind: v1.MapNode, Items: []*v1.Node{list, tree.Text(text).Named("text")}}
		written, err := tree.YAML(root)
		var got any
		if err == nil {
			err = kubeyaml.Unmarshal(written, &got)
		}
		if diff := cmp.Diff(tree.Value(root), got); err != nil || diff != "" {
			t.Fatalf("seed %d, %q: %v\n%s\n%s", seed, text, err, written, diff)
		}
	}
}
