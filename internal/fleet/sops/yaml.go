package sops

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	// SOPS reads YAML with this version, and its MAC depends on the type that each scalar gets.
	"go.yaml.in/yaml/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
)

// yamlFormat has the file's documents without the metadata, and the leaf of each scalar in those.
type yamlFormat struct {
	documents []*yaml.Node
	leaves    map[*yaml.Node]*leaf
}

// readYAML also reads the text without its metadata, as Replace will have it. Lines could be so arranged that this has
// other values than those that the MAC covers.
func (f *File) readYAML() {
	y := f.decodeYAML()
	stripped := &File{name: f.name, text: []byte(y.withoutMetadata(string(f.text)))}
	stripped.decodeYAML()
	isComment := func(l *leaf) bool { return l.isComment }
	isSame := func(a, b *leaf) bool { return a.Pointer == b.Pointer && a.written == b.written }
	if stripped.flaw != nil || !slices.EqualFunc(slices.DeleteFunc(slices.Clone(f.leaves), isComment), stripped.leaves, isSame) {
		f.refuse(1, "SOPS does not write comments and metadata like these, so %s", wasEdited)
	}
}

func (f *File) decodeYAML() *yamlFormat {
	y := &yamlFormat{leaves: map[*yaml.Node]*leaf{}}
	f.format = y
	decoder := yaml.NewDecoder(bytes.NewReader(f.text))
	for {
		doc := &yaml.Node{}
		err := decoder.Decode(doc)
		if errors.Is(err, io.EOF) {
			return y
		}
		if err != nil {
			f.refuseSyntax()
			return y
		}
		if root := doc.Content[0]; root.ShortTag() != "!!null" {
			f.takeMetadata(root, len(y.documents) == 0)
			y.collect(f, root, "", nil)
			y.documents = append(y.documents, doc)
		}
	}
}

// refuseSyntax words the error as for any other file.
func (f *File) refuseSyntax() {
	if _, problems := document.Parse(f.name, f.text); problems != nil {
		f.refuse(problems[0].Line, "%s", problems[0].Message)
	}
	f.refuse(1, "this encrypted file is not valid YAML")
}

// takeMetadata removes it from a document. SOPS writes the same into each.
func (f *File) takeMetadata(root *yaml.Node, isFirst bool) {
	var metadata *v1.Node
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		if root.Content[i].Value == metadataKey {
			metadata = f.settingsOf(root.Content[i+1])
			if comment := root.Content[i].HeadComment; comment != "" && i > 0 {
				root.Content[i-2].FootComment = strings.TrimSpace(root.Content[i-2].FootComment + "\n" + comment)
			}
			root.Content = slices.Delete(root.Content, i, i+2)
			break
		}
	}
	switch {
	case isFirst:
		f.metadata = metadata
	case metadata.TextOf("mac") != f.metadata.TextOf("mac"):
		f.refuse(root.Line, joined)
	}
}

func (f *File) settingsOf(written *yaml.Node) *v1.Node {
	node := &v1.Node{Kind: v1.StringNode, Text: written.Value, At: f.at(written.Line)}
	switch written.Kind {
	case yaml.SequenceNode:
		node.Kind = v1.ListNode
		for _, item := range written.Content {
			node.Items = append(node.Items, f.settingsOf(item))
		}
	case yaml.MappingNode:
		node.Kind = v1.MapNode
		for entry := range slices.Chunk(written.Content, 2) {
			node.Items = append(node.Items, f.settingsOf(entry[1]).Named(entry[0].Value))
		}
	default:
	}
	return node
}

func (y *yamlFormat) collect(f *File, node *yaml.Node, pointer string, keys []string) {
	switch {
	case strings.Count(pointer, "/") > v1.MaxNodeDepth:
		f.refuse(node.Line, "%s", v1.NewDepthProblem(v1.Position{}).Message)
	case node.Kind == yaml.AliasNode:
		f.refuse(node.Line, "SOPS writes no aliases, so %s", wasEdited)
	case node.Kind == yaml.MappingNode:
		for entry := range slices.Chunk(node.Content, 2) {
			y.collect(f, entry[1], v1.JSONPointer(pointer, entry[0].Value), append(slices.Clip(keys), entry[0].Value))
		}
	case node.Kind == yaml.SequenceNode:
		index := 0
		for _, item := range node.Content {
			y.collect(f, item, pointer+"/"+strconv.Itoa(index), keys)
			if l := y.leaves[item]; l != nil && strings.HasPrefix(l.written, hidden.CiphertextPrefix) && strings.HasSuffix(l.written, ",type:comment]") {
				l.isComment = true
			} else {
				index++
			}
		}
	default:
		var value any
		if node.Decode(&value) != nil || value == nil { // SOPS takes what it cannot read for null.
			return
		}
		l := &leaf{Value: Value{Document: len(y.documents), Pointer: pointer, Line: node.Line}, keys: keys, written: spell(value)}
		y.leaves[node] = l
		f.leaves = append(f.leaves, l)
	}
}

func (y *yamlFormat) plain(f *File) ([]byte, error) {
	const indent = 4
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(indent)
	for _, doc := range y.documents {
		if err := encoder.Encode(y.decrypted(f, doc, nil)); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// decrypted takes the keys of the map or the list that holds the node, to which its comments belong.
func (y *yamlFormat) decrypted(f *File, node *yaml.Node, keys []string) *yaml.Node {
	copied := *node
	if l := y.leaves[node]; l != nil && l.Node != nil {
		copied = scalarOf(l)
	}
	copied.HeadComment = f.decryptComments(node.HeadComment, keys)
	copied.LineComment = f.decryptComments(node.LineComment, keys)
	copied.FootComment = f.decryptComments(node.FootComment, keys)
	copied.Content = nil

	var comments []string
	for i, item := range node.Content {
		if l := y.leaves[item]; l != nil && l.isComment {
			comments = append(comments, f.decryptComments("#"+l.written, keys))
			continue
		}
		inner := keys
		if node.Kind == yaml.MappingNode && i%2 == 1 && item.Kind != yaml.ScalarNode {
			inner = append(slices.Clip(keys), node.Content[i-1].Value)
		}
		child := y.decrypted(f, item, inner)
		child.HeadComment = strings.TrimSpace(strings.Join(append(comments, child.HeadComment), "\n"))
		copied.Content, comments = append(copied.Content, child), nil
	}
	if comments != nil && copied.Content != nil {
		copied.Content[len(copied.Content)-1].FootComment = strings.Join(comments, "\n")
	}
	return &copied
}

func scalarOf(l *leaf) (node yaml.Node) {
	if l.Node.Kind != v1.StringNode || strings.HasSuffix(l.written, ",type:time]") {
		return yaml.Node{Kind: yaml.ScalarNode, Value: l.Node.Text}
	}
	_ = node.Encode(l.Node.Text) // Any text can be written.
	return node
}

// encryptedComment matches one in a map, and the item that stands for one in a list.
var encryptedComment = regexp.MustCompile(`(?:#|- +["']?)ENC\[AES256_GCM,[^\]]*,type:comment\]["']?`)

// withoutMetadata also leaves out the encrypted comments. Each other line keeps its number.
func (*yamlFormat) withoutMetadata(text string) string {
	var out strings.Builder
	inBlock, padding := false, 0
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		inBlock = yamlBlock.MatchString(line) || inBlock && (trimmed == "" || line[0] == ' ')
		if inBlock {
			padding++
			continue
		}
		out.WriteString(strings.Repeat(hidden.Padding+"\n", padding))
		padding = 0
		if strings.HasPrefix(trimmed, "#") && strings.Contains(line, hidden.CiphertextPrefix) {
			indent, _, _ := strings.Cut(line, "#")
			line = indent + "#\n" // It may be a copy of a value, too.
		}
		out.WriteString(encryptedComment.ReplaceAllLiteralString(line, "#"))
	}
	return out.String()
}
