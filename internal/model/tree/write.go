package tree

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// ambiguous matches text that some YAML reader, of version 1.1 or 1.2, would not take for a string.
var ambiguous = regexp.MustCompile(`(?i)^(|y|n|yes|no|on|off|true|false|null|~|<<|=|[-+]?\.(inf|nan)|[-+]?[._0-9][-+.:_ 0-9a-fotxz]*)$`)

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
	unusual := strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
	switch {
	case unusual || ambiguous.MatchString(text) || strings.TrimLeft(text, " \n") != text:
		node.Style = yaml.DoubleQuotedStyle
	case strings.Contains(text, "\n"):
		node.Style = yaml.LiteralStyle
	}
	return node
}
