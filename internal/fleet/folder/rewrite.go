package folder

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/sops"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Edit gives a scalar of a document another text, which must need no quotes or escapes that the present one does not have.
type Edit struct {
	Document *v1.Node
	// Path has keys, and the indexes of lists.
	Path []string
	Text string
	// Optional lets the edit be left out if the scalar is missing, or is not plainly on one line.
	Optional bool
}

// Rewrite returns the edited files by their paths, and writes none. All other bytes stay as they are: comments, layout, quotes,
// line ends and encoding. It reads each result again, and refuses one in which anything else has changed, as through an alias.
func Rewrite(edits []Edit) (map[string][]byte, v1.Problems) {
	byFile := map[string][]Edit{}
	for _, edit := range edits {
		byFile[edit.Document.At.File] = append(byFile[edit.Document.At.File], edit)
	}
	files := map[string][]byte{}
	var problems v1.Problems
	for path, own := range byFile {
		content, err := rewrite(path, own)
		if err != nil {
			problems.Add(own[0].Document.At, "", "cannot edit this file: %v; make the change by hand", err)
			continue
		}
		files[path] = content
	}
	return files, problems
}

// CopyOf returns a new file beside a document's own, with a suffix before its extension, that holds only that document.
func CopyOf(doc *v1.Node, suffix string) (path string, content []byte, err error) {
	s, err := openSource(doc.At.File)
	if err != nil {
		return "", nil, err
	}
	if s.encrypted != nil {
		return "", nil, errEncrypted
	}
	extension := filepath.Ext(doc.At.File)
	path = strings.TrimSuffix(doc.At.File, extension) + suffix + extension
	if _, err := os.Lstat(path); err == nil {
		return "", nil, fmt.Errorf("%s exists", path)
	}
	i := s.index(doc)
	if i < 0 || s.roots[i].text == nil {
		return "", nil, errors.New("it is an item of a list; give it a file of its own")
	}
	return path, s.roots[i].text, nil
}

var errEncrypted = errors.New("SOPS has encrypted it, so only sops can write it without breaking its MAC")

// source is a file of documents, both as they are written and as they are read.
type source struct {
	saved     []byte
	documents []*v1.Node
	// roots has one for each document.
	roots []root
	// encrypted is nil for a plain file.
	encrypted *sops.File
}

type root struct {
	*yaml.Node
	// lines counts those of the file before the ones that the node's positions count from.
	lines int
	// text is nil for an item of a list.
	text []byte
}

func openSource(path string) (*source, error) {
	if path == stdinName {
		return nil, errors.New("it is standard input")
	}
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, cause(err)
	}
	documents, problems := document.Parse(path, saved)
	if problems != nil {
		return nil, problems
	}
	s := &source{saved: saved, documents: documents, encrypted: sops.Parse(path, saved)}
	text, _ := document.Text(path, saved) // It has been parsed.
	for _, chunk := range tree.Split(text) {
		var parsed yaml.Node
		readable := bytes.Replace(chunk.Text, []byte("%YAML 1.2"), []byte("%YAML 1.1"), 1)
		if yaml.Unmarshal(readable, &parsed) != nil || len(parsed.Content) == 0 || parsed.Content[0].ShortTag() == "!!null" {
			continue
		}
		top := parsed.Content[0]
		list := cmp.Or(child(top, "items"), top)
		if list.Kind != yaml.SequenceNode {
			s.roots = append(s.roots, root{top, chunk.Lines, chunk.Text})
			continue
		}
		for _, item := range list.Content {
			s.roots = append(s.roots, root{item, chunk.Lines, nil})
		}
	}
	if len(s.roots) != len(s.documents) {
		return nil, errors.New("it is not plain YAML")
	}
	return s, nil
}

// index returns the place of a document in the file, or -1.
func (s *source) index(doc *v1.Node) int {
	identify := func(n *v1.Node) [3]string {
		return [3]string{n.TextOf("kind"), n.TextOf("metadata", "name"), n.TextOf("spec", "version")}
	}
	return slices.IndexFunc(s.documents, func(other *v1.Node) bool { return other.At == doc.At && identify(other) == identify(doc) })
}

// child follows one step of a path, also through aliases and merge keys. It returns nil if there is no such child.
func child(node *yaml.Node, step string) *yaml.Node {
	resolve := func(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }
	node = resolve(node)
	if i, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && i < len(node.Content) {
		return resolve(node.Content[i])
	}
	var merged []*yaml.Node
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		key, value := node.Content[i], resolve(node.Content[i+1])
		switch {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case key.Value == step:
			return value
		}
	}
	for _, other := range merged {
		if found := child(other, step); found != nil {
			return found
		}
	}
	return nil
}

// replacement is an edit as bytes of a line.
type replacement struct {
	line, start, end int
	text             string
}

func rewrite(path string, edits []Edit) ([]byte, error) {
	s, err := openSource(path)
	if err != nil {
		return nil, err
	}
	if s.encrypted != nil && s.encrypted.CoversPlainValues() {
		return nil, errEncrypted
	}
	codec := encodingOf(s.saved)
	text, err := codec.NewDecoder().Bytes(s.saved)
	if err != nil {
		return nil, err
	}
	lines := strings.SplitAfter(string(text), "\n")
	var replacements []replacement
	expected := map[*v1.Node]string{}
	for _, edit := range edits {
		r, scalar, found := s.locate(edit, lines)
		if !found && !edit.Optional {
			return nil, fmt.Errorf("%s is not plainly on one line", strings.Join(edit.Path, "."))
		}
		if found {
			replacements, expected[scalar] = append(replacements, r), edit.Text
		}
	}
	slices.SortFunc(replacements, func(a, b replacement) int { return cmp.Or(b.line-a.line, b.start-a.start) })
	for _, r := range slices.CompactFunc(replacements, func(a, b replacement) bool { return a.line == b.line && a.start == b.start }) {
		lines[r.line] = lines[r.line][:r.start] + r.text + lines[r.line][r.end:]
	}
	content, err := codec.NewEncoder().Bytes([]byte(strings.Join(lines, "")))
	if err != nil {
		return nil, err
	}
	edited, problems := document.Parse(path, content)
	if problems != nil || !readsAs(s.documents, edited, expected) {
		return nil, errors.New("more would change than is meant, perhaps through an alias")
	}
	return content, nil
}

// encodingOf returns the encoding that writes a file as it was saved, with its byte order mark.
func encodingOf(saved []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(saved, []byte{0xff, 0xfe}):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(saved, []byte{0xfe, 0xff}):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case bytes.HasPrefix(saved, []byte("\ufeff")):
		return unicode.UTF8BOM
	}
	return encoding.Nop
}

// locate returns where an edit's scalar is written, and its node in the source's documents.
func (s *source) locate(edit Edit, lines []string) (r replacement, scalar *v1.Node, found bool) {
	i := s.index(edit.Document)
	if i < 0 {
		return r, nil, false
	}
	written, scalar := s.roots[i].Node, s.documents[i]
	for _, step := range edit.Path {
		written = child(written, step)
		if written == nil {
			return r, nil, false
		}
		if n, err := strconv.Atoi(step); err == nil && scalar.Is(v1.ListNode) {
			scalar = scalar.Items[n]
		} else {
			scalar = scalar.Get(step)
		}
	}
	r = replacement{line: s.roots[i].lines + written.Line - 1, text: edit.Text}
	if written.Kind != yaml.ScalarNode || written.Value == "" || hidden.IsCiphertext(written.Value) || r.line >= len(lines) {
		return r, nil, false
	}
	runes := []rune(lines[r.line])
	r.start = len(string(runes[:min(written.Column-1, len(runes))]))
	if written.Anchor != "" {
		r.start = min(r.start+len("&"+written.Anchor), len(lines[r.line]))
	}
	skipped := strings.Index(lines[r.line][r.start:], written.Value)
	r.start += skipped
	r.end = r.start + len(written.Value)
	return r, scalar, skipped >= 0
}

// readsAs reports whether some nodes are others with exactly the expected texts changed.
func readsAs(before, after []*v1.Node, expected map[*v1.Node]string) bool {
	return slices.EqualFunc(before, after, func(a, b *v1.Node) bool {
		return a.Key == b.Key && cmp.Or(expected[a], a.Text) == b.Text && readsAs(a.Items, b.Items, expected)
	})
}
