package tree

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// ambiguous matches text that some YAML reader, of version 1.1 or 1.2, would not take for a string.
var ambiguous = regexp.MustCompile(`(?i)^(|y|n|yes|no|on|off|true|false|null|~|<<|=|[-+]?\.(inf|nan)|[-+]?[._0-9][-+.:_ 0-9a-fotxz]*)$`)

// YAML returns the node as a document that any reader, Kubernetes included, reads back the same.
func (n *Node) YAML() ([]byte, error) {
	return yaml.Dump(n.written(), yaml.WithLineWidth(-1), yaml.WithQuotePreference(yaml.QuoteDouble))
}

// Documents returns values that JSON can hold as the documents of one YAML file.
func Documents(values ...any) (string, error) {
	documents := make([]string, len(values))
	for i, value := range values {
		var root Node
		text, err := json.Marshal(value)
		if err == nil {
			err = root.UnmarshalJSON(text)
		}
		if err == nil {
			text, err = root.YAML()
		}
		if documents[i] = string(text); err != nil {
			return "", err
		}
	}
	return strings.Join(documents, "---\n"), nil
}

func (n *Node) written() *yaml.Node {
	switch {
	case n.Is(String):
		return writtenText(n.Text)
	case n.Is(List), n.Is(Map):
		collection := &yaml.Node{Kind: yaml.SequenceNode}
		if n.Kind == Map {
			collection.Kind = yaml.MappingNode
		}
		for _, item := range n.Items {
			if n.Kind == Map {
				collection.Content = append(collection.Content, writtenText(item.Key))
			}
			collection.Content = append(collection.Content, item.written())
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
