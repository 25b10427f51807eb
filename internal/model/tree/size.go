package tree

import (
	"errors"
	"io"
	"math"
	"strings"

	"go.yaml.in/yaml/v4"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// MaxItems bounds one list in a request. A catalog's records fit.
const MaxItems = 1_000_000

// EstimateNodes returns about how many keys and values a parser makes of YAML or JSON,
// without parsing it. It counts separators, also those in text, and leaves out aliases.
func EstimateNodes(text string) int {
	nodes := 1 + strings.Count(text, ",") + strings.Count(text, "[") + strings.Count(text, "{")
	for _, indicator := range []byte(":-?") {
		for rest := text; ; {
			at := strings.IndexByte(rest, indicator)
			if at < 0 {
				break
			}
			rest = rest[at+1:]
			if rest != "" && rest[0] > ' ' && rest[0] != 0xC2 && rest[0] != 0xE2 { // Those two start Unicode's line breaks.
				continue
			}
			nodes++
			if indicator != '-' {
				nodes++
			}
		}
	}
	return nodes
}

// LongestFlowList returns about the most items that stand between one pair of brackets.
func LongestFlowList(text string) (longest int) {
	var commas []int
	for i := range len(text) {
		last := len(commas) - 1
		switch {
		case text[i] == '[' || text[i] == '{':
			if len(commas) <= v1.MaxNodeDepth {
				commas = append(commas, 0)
			}
		case last < 0:
		case text[i] == ']' || text[i] == '}':
			commas = commas[:last]
		case text[i] == ',':
			commas[last]++
			longest = max(longest, commas[last])
		}
	}
	return longest + 1
}

// AliasedNodes returns how many nodes the aliases of YAML stand for, with long text as many nodes.
// It is for text that another parser will read. It parses, so check EstimateNodes first.
func AliasedNodes(text string) int {
	aliases := countAliases(text)
	if aliases == 0 {
		return 0
	}
	sizes := aliasSizes{known: map[*yaml.Node]float64{}}
	loader, err := yaml.NewLoader(strings.NewReader(text))
	for err == nil {
		var document yaml.Node
		if err = loader.Load(&document); err == nil {
			sizes.of(&document)
		}
	}
	if !errors.Is(err, io.EOF) { // The other parser may accept it, and each alias can double it.
		sizes.aliased = math.Ldexp(float64(EstimateNodes(text)+len(text)/64), min(aliases, 32))
	}
	return int(min(sizes.aliased, math.MaxInt32))
}

// countAliases counts the words after * that also follow &.
func countAliases(text string) (count int) {
	nameAt := func(rest string) string {
		end := strings.IndexFunc(rest, func(r rune) bool {
			return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
		})
		if end < 0 {
			return rest
		}
		return rest[:end]
	}
	anchors := map[string]bool{}
	_, rest, found := strings.Cut(text, "&")
	for ; found; _, rest, found = strings.Cut(rest, "&") {
		name := nameAt(rest)
		if name != "" {
			anchors[name] = true
		}
		if len(anchors) > MaxItems {
			return strings.Count(text, "*")
		}
	}
	_, rest, found = strings.Cut(text, "*")
	for ; found && len(anchors) > 0; _, rest, found = strings.Cut(rest, "*") {
		if anchors[nameAt(rest)] {
			count++
		}
	}
	return count
}

type aliasSizes struct {
	// known holds the size of each node that has an anchor.
	known   map[*yaml.Node]float64
	aliased float64
}

func (s *aliasSizes) of(node *yaml.Node) float64 {
	if node.Kind == yaml.AliasNode {
		s.aliased += s.known[node.Alias]
		return s.known[node.Alias]
	}
	size := float64(aliasCost(node))
	for _, item := range node.Content {
		size += s.of(item)
	}
	if node.Anchor != "" {
		s.known[node] = size
	}
	return size
}
