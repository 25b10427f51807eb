package tree

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// YAML returns the node as a document that any reader, Kubernetes included, reads back the same.
func YAML(n *v1.Node) ([]byte, error) {
	return yaml.Dump(toYAMLNode(n), yaml.WithLineWidth(-1), yaml.WithQuotePreference(yaml.QuoteDouble))
}

// Documents returns values that JSON can hold as the documents of one YAML file.
func Documents(values ...any) (string, error) {
	documents := make([]string, len(values))
	for i, value := range values {
		var root v1.Node
		text, err := json.Marshal(value)
		if err == nil {
			err = root.UnmarshalJSON(text)
		}
		if err == nil {
			text, err = YAML(&root)
		}
		documents[i] = string(text)
		if err != nil {
			return "", err
		}
	}
	return strings.Join(documents, "---\n"), nil
}

func toYAMLNode(n *v1.Node) *yaml.Node {
	switch {
	case n.Is(v1.StringNode):
		return writtenText(n.Text)
	case n.Is(v1.ListNode), n.Is(v1.MapNode):
		collection := &yaml.Node{Kind: yaml.SequenceNode}
		if n.Kind == v1.MapNode {
			collection.Kind = yaml.MappingNode
		}
		for _, item := range n.Items {
			if n.Kind == v1.MapNode {
				collection.Content = append(collection.Content, writtenText(item.Key))
			}
			collection.Content = append(collection.Content, toYAMLNode(item))
		}
		return collection
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: string(n.AppendJSON(nil))}
}

func writtenText(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	switch {
	case needsQuotes(text):
		node.Style = yaml.DoubleQuotedStyle
	case strings.Contains(text, "\n"):
		node.Style = yaml.LiteralStyle
	}
	return node
}

// needsQuotes reports whether text is safe neither as a plain scalar nor as a block, wherever it stands.
func needsQuotes(text string) bool {
	unusual := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
	return ambiguous(text) || text[0] == ' ' || text[0] == '\n' || strings.ContainsFunc(text, unusual)
}

// ambiguous reports whether some YAML reader, of version 1.1 or 1.2, might not take text for a string.
func ambiguous(text string) bool {
	if text == "" {
		return true
	}
	switch text[0] {
	case 'y', 'Y':
		return isOneOf(text, "y", "yes")
	case 'n', 'N':
		return isOneOf(text, "n", "no", "null")
	case 'o', 'O':
		return isOneOf(text, "on", "off")
	case 't', 'T', 'f', 'F':
		return isOneOf(text, "true", "false")
	case '~', '<', '=':
		return isOneOf(text, "~", "<<", "=")
	case '-', '+':
		return numeric(text[1:])
	}
	return numeric(text)
}

// numeric reports whether text looks like a number without a sign, in any base, or like a date or a time.
func numeric(text string) bool {
	if text == "" || text[0] != '.' && text[0] != '_' && (text[0] < '0' || text[0] > '9') {
		return false
	}
	return strings.TrimLeft(text, "-+.:_ 0123456789abcdefotxzABCDEFOTXZ") == "" || isOneOf(text, ".inf", ".nan")
}

func isOneOf(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(text, word) })
}
