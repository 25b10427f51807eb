// Package hidden is what the core knows of files that SOPS has encrypted. It never decrypts.
//
// Whoever reads such a manifest lifts each hidden value out of its text, into the secrets of its group or patch, and
// leaves a token. Templates and kustomize see only tokens. Rendering then fills each in, marked as secret.
package hidden

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Secrets are values by their tokens. Each is a scalar, {base64: TEXT} for bytes that are no text, or a Mask.
type Secrets = map[string]*v1.Node

// Padding stands for each line of SOPS's metadata, so that the lines below keep their numbers.
// How many there are depends on a file's recipients, so it is no part of a document's content.
const Padding = "# slipway: in place of the metadata of SOPS"

const (
	tokenPrefix = "slipway-secret-"
	tokenDigits = 12
	binaryKey   = "base64"
)

var (
	token      = regexp.MustCompile(tokenPrefix + `[0-9a-f]{12}`)
	boundToken = regexp.MustCompile(tokenPrefix + `[0-9a-f]{24}`)
)

// Token returns the one for a place in a group's files. It says nothing of the value, so it stays when that is edited or encrypted again.
func Token(place string) string {
	sum := sha256.Sum256([]byte(place))
	return tokenPrefix + hex.EncodeToString(sum[:])[:tokenDigits]
}

// Bytes returns a file's content as one of Secrets.
func Bytes(content []byte) *v1.Node {
	if utf8.Valid(content) && !slices.Contains(content, 0) {
		return &v1.Node{Kind: v1.StringNode, Text: string(content)}
	}
	encoded := &v1.Node{Key: binaryKey, Kind: v1.StringNode, Text: base64.StdEncoding.EncodeToString(content)}
	return &v1.Node{Kind: v1.MapNode, Items: []*v1.Node{encoded}}
}

// Filler fills in the secrets of one group or patch. A nil one has none.
type Filler struct {
	// bound has the tokens as Bind writes them, and values the secrets by those.
	bound  map[string]string
	values Secrets
}

// NewFiller takes the key of the server's digests, which is empty offline. A Mask is filled in as a placeholder.
func NewFiller(secrets Secrets, key revision.Key) *Filler {
	if len(secrets) == 0 {
		return nil
	}
	f := &Filler{bound: map[string]string{}, values: Secrets{}}
	for name, value := range secrets {
		if IsMask(value) || value == nil {
			value = placeholder(value)
		}
		suffix := strings.Repeat("0", tokenDigits)
		if len(key) > 0 { // Without a key, a digest of the value would let anyone test guesses.
			suffix = key.Digest(value.AppendJSON([]byte("token " + name)))[:tokenDigits]
		}
		f.bound[name], f.values[name+suffix] = name+suffix, value
	}
	return f
}

// Bind extends each token in an author's text by a keyed digest of its value. Only those are filled in, so nobody
// who answers a form can write one. And the name that kustomize gives a generated Secret follows the value.
func (f *Filler) Bind(text string) string {
	if f == nil {
		return text
	}
	return token.ReplaceAllStringFunc(text, func(name string) string {
		if bound, known := f.bound[name]; known {
			return bound
		}
		return name
	})
}

// BindAll is Bind for files.
func (f *Filler) BindAll(files map[string]string) map[string]string {
	bound := maps.Clone(files)
	for path, text := range files {
		bound[path] = f.Bind(text)
	}
	return bound
}

// Fill returns a tree with the values in place of the tokens, each marked as secret. It shares all that has none.
func (f *Filler) Fill(root *v1.Node) (*v1.Node, v1.Problems) {
	if f == nil {
		return root, nil
	}
	var problems v1.Problems
	return f.fill(root, &problems), problems
}

func (f *Filler) fill(node *v1.Node, problems *v1.Problems) *v1.Node {
	if node.Kind == v1.StringNode {
		filled, err := f.scalar(node)
		if err != nil {
			problems.Add(node.At, node.Key, "%s: %v", node.Key, err)
			return node
		}
		return filled
	}
	result := node
	for i, item := range node.Items {
		filled := f.fill(item, problems)
		if filled != item && result == node {
			result = new(*node)
			result.Items = slices.Clone(node.Items)
		}
		if filled != item {
			result.Items[i] = filled
		}
	}
	return result
}

// scalar also fills a token within a longer text, where a replacement has put it, and in base64, where a generator has.
func (f *Filler) scalar(node *v1.Node) (*v1.Node, error) {
	kind, text := v1.StringNode, f.replace(node.Text)
	if value := f.values[node.Text]; value.Scalar() {
		kind = value.Kind
	}
	if text == node.Text {
		decoded, err := base64.StdEncoding.DecodeString(node.Text)
		replaced := f.replace(string(decoded))
		if err != nil || replaced == string(decoded) {
			return node, nil
		}
		text = base64.StdEncoding.EncodeToString([]byte(replaced))
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("what SOPS has hidden here is not UTF-8 text; give such a file to a secretGenerator")
	}
	return &v1.Node{Kind: kind, Key: node.Key, Text: text, At: node.At, Secret: true}, nil
}

func (f *Filler) replace(text string) string {
	if !strings.Contains(text, tokenPrefix) {
		return text
	}
	return boundToken.ReplaceAllStringFunc(text, func(name string) string {
		value := f.values[name]
		switch {
		case value == nil:
			return name
		case value.Scalar():
			return value.Text
		}
		content, _ := base64.StdEncoding.DecodeString(value.TextOf(binaryKey)) // Check has read it.
		return string(content)
	})
}

// Check finds the mistakes in a map of secrets, which may be nil, and the tokens in its owner's texts that it lacks.
func Check(secrets *v1.Node, texts []*v1.Node) (problems v1.Problems) {
	known := map[string]bool{}
	for _, value := range secrets.Children() {
		known[value.Key] = true
		_, err := base64.StdEncoding.DecodeString(value.TextOf(binaryKey))
		isBinary := len(value.Items) == 1 && value.Get(binaryKey).Scalar() && err == nil
		switch {
		case token.FindString(value.Key) != value.Key || value.Key == "":
			problems.Add(value.At, "secrets", "secrets: each key must be %s and %d hex digits", tokenPrefix, tokenDigits)
		case !value.Scalar() && !isBinary && !IsMask(value):
			problems.Add(value.At, "secrets", "secrets: %s must be a single value, or {base64: TEXT}", value.Key)
		}
	}
	for _, text := range texts {
		if !strings.Contains(text.Text, tokenPrefix) {
			continue
		}
		for _, place := range token.FindAllStringIndex(text.Text, -1) {
			if name := text.Text[place[0]:place[1]]; !known[name] {
				problems.Add(positionIn(text, place[0]), "secrets",
					"%s stands for a value that SOPS has hidden, but the secrets beside this text lack it; name the encrypted file instead", name)
				break
			}
		}
	}
	return problems
}

// positionIn returns the line of an offset in a scalar's text.
func positionIn(text *v1.Node, offset int) v1.Position {
	at := text.At
	if text.Block {
		at.Line += 1 + strings.Count(text.Text[:offset], "\n")
	}
	return at
}
