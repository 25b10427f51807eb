package tree_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// randomNodes makes documents of text that is hard to spell in YAML.
type randomNodes struct{ *rand.Rand }

func (r randomNodes) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r randomNodes) text() string {
	var text strings.Builder
	for range 1 + r.IntN(3) {
		switch r.IntN(40) {
		case 0:
			text.WriteString(r.pick("\x00", "\x7f", "\b", "\u0085", "\u00a0", "\u2028", "\ufeff", "\ufffd", "🚀", strings.Repeat("k", 127)))
		case 1, 2, 3, 4, 5, 6:
			text.WriteRune(' ' + r.Int32N(95))
		default:
			text.WriteString(r.pick(
				"no", "On", "y", "NULL", "yeſ", "False", "~", "0", "123", "1e3", "1.30", "0x1F", "0o7", "_", "12:30", ".inf", ".NaN", "+",
				"2026-03-01", "2026-03-01T10:00:00,5Z", "<<", "=", "", "-", "- ", "?", "---", "...", ".", "\n", "\n", "\n\n", " ", "\t", "\r",
				"#", ":", ": ", "'", `"`, `\`, "é", "値", "web", "a/b", "100m",
			))
		}
	}
	return text.String()
}

func (r randomNodes) node(depth int) *v1.Node {
	switch kind := r.IntN(10); {
	case kind < 2*depth:
		node := &v1.Node{Kind: v1.ListNode + v1.NodeKind(r.IntN(2))}
		for range r.IntN(3) {
			if key := r.text(); node.Get(key) == nil {
				node.Items = append(node.Items, r.node(depth-1).Named(key))
			}
		}
		return node
	case kind < 8:
		return tree.Text(r.text())
	}
	return tree.From(jsonText(r.pick("null", "true", "0", "-1", "1.30", "1E+3", "1e999", "-0.0", "92233720368547758080")), v1.Position{})
}

type jsonText string

func (t jsonText) MarshalJSON() ([]byte, error) { return []byte(t), nil }

func TestYAMLFromJSONIsTheSameAsFromATree(t *testing.T) {
	t.Parallel()
	random := randomNodes{rand.New(rand.NewPCG(1, 2))}
	for range 10_000 {
		root := random.node(4)
		want, err := tree.YAML(root)
		if err != nil {
			t.Fatal(err)
		}
		got, err := tree.AppendYAML([]byte("---\n"), root.AppendJSON(nil))
		if err != nil || string(got) != "---\n"+string(want) {
			t.Fatalf("%s: %v\n got %q\nwant %q", root.AppendJSON(nil), err, got, want)
		}
	}
}

func TestYAMLFromJSONRefusesWhatIsCutShortOrTooDeep(t *testing.T) {
	t.Parallel()
	const whole = `{"a":[1,{"b":"c\n"},[],{}],"d e":null}`
	texts := []string{strings.Repeat(`{"a":[`, 100) + "[1]" + strings.Repeat("]}", 100)}
	for end := range len(whole) {
		texts = append(texts, whole[:end])
	}
	for _, text := range texts {
		if got, err := tree.AppendYAML(nil, []byte(text)); err == nil {
			t.Errorf("%s: got %q, want an error", text, got)
		}
	}
}

func TestTextThatAnyReaderWouldTypeIsQuoted(t *testing.T) {
	t.Parallel()
	// The plain scalars that the schemas of YAML 1.1 and 1.2 resolve, and some more.
	typed := regexp.MustCompile(`(?i)^(|y|n|yes|no|on|off|true|false|null|~|<<|=|[-+]?\.(inf|nan)|[-+]?[._0-9][-+.:_ 0-9a-fotxz]*)$`)
	random := randomNodes{rand.New(rand.NewPCG(3, 4))}
	for range 10_000 {
		text := random.text()
		if !typed.MatchString(text) {
			continue
		}
		got, err := tree.AppendYAML(nil, []byte(`["`+text+`"]`))
		if want := `- "` + text + "\"\n"; err != nil || string(got) != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
}
