package sops

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// jsonFormat has the file's root without the metadata, and the leaf of each scalar in that.
type jsonFormat struct {
	root   *v1.Node
	leaves map[*v1.Node]*leaf
}

// binaryFormat is JSON whose one value is the whole file.
type binaryFormat struct{}

func (binaryFormat) plain(f *File) ([]byte, error) { return []byte(f.leaves[0].text()), nil }

func (f *File) readJSON() {
	roots, problems := v1.ReadJSON(f.name, f.text)
	if problems != nil {
		f.refuse(problems[0].Line, "%s", problems[0].Message)
		return
	}
	if len(roots) > 1 {
		f.refuse(roots[1].At.Line, joined)
	}
	f.metadata = roots[0].Get(metadataKey)
	j := jsonFormat{root: roots[0].Without(metadataKey), leaves: map[*v1.Node]*leaf{}}
	j.collect(f, j.root, "", nil)
	f.format = j
	if f.isBinary() {
		f.format = binaryFormat{}
	}
}

func (j jsonFormat) collect(f *File, node *v1.Node, pointer string, keys []string) {
	if node.Scalar() {
		l := &leaf{Value: Value{Pointer: pointer, Line: node.At.Line}, keys: keys, written: node.Text}
		switch node.Kind {
		case v1.BoolNode:
			l.written = spell(node.Text == "true")
		case v1.NumberNode:
			l.written = spellNumber(node.Text)
		default:
		}
		j.leaves[node] = l
		f.leaves = append(f.leaves, l)
	}
	for i, item := range node.Items {
		inner := keys
		if node.Kind == v1.MapNode {
			inner = append(slices.Clip(keys), item.Key)
		}
		j.collect(f, item, node.Step(pointer, i), inner)
	}
}

func spellNumber(text string) string {
	if whole, err := strconv.Atoi(text); err == nil {
		return spell(whole)
	}
	number, _ := strconv.ParseFloat(text, 64) // It is valid JSON.
	return spell(number)
}

func (j jsonFormat) plain(*File) ([]byte, error) {
	var decrypted func(node *v1.Node) *v1.Node
	decrypted = func(node *v1.Node) *v1.Node {
		if l := j.leaves[node]; l != nil && l.Node != nil {
			return l.Node.Named(node.Key)
		}
		copied := *node
		copied.Items = nil
		for _, item := range node.Items {
			copied.Items = append(copied.Items, decrypted(item))
		}
		return &copied
	}
	var escaped, out bytes.Buffer
	json.HTMLEscape(&escaped, decrypted(j.root).AppendJSON(nil))
	err := json.Indent(&out, escaped.Bytes(), "", "\t")
	return append(out.Bytes(), '\n'), err
}

// withoutMetadata keeps each other member on its line.
func (jsonFormat) withoutMetadata(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	_, _ = decoder.Token() // It has been read as an object that has the metadata.
	for first := true; decoder.More(); first = false {
		start := len(strings.TrimRight(text[:decoder.InputOffset()], " \t\n"))
		key, _ := decoder.Token()
		_ = decoder.Decode(new(json.RawMessage))
		end := int(decoder.InputOffset())
		switch {
		case key != metadataKey:
			continue
		case !decoder.More():
			return text[:start] + text[end:]
		case first:
			end += strings.Index(text[end:], ",") + 1
		}
		return text[:start] + strings.Repeat("\n", strings.Count(text[start:end], "\n")) + text[end:]
	}
	return text
}
