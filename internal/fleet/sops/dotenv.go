package sops

import (
	"regexp"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// dotenvFormat has the lines that are no metadata: each a variable's leaf, or else a comment.
type dotenvFormat []dotenvLine

type dotenvLine struct {
	variable *leaf
	comment  string
}

// flatStep separates the steps in a key of the metadata, such as sops_age__list_0__map_enc.
var flatStep = regexp.MustCompile(`__(?:map|list)_`)

func (f *File) readDotenv() {
	var lines dotenvFormat
	f.metadata = &v1.Node{Kind: v1.MapNode}
	metadata := flatTree{f.metadata, map[string]*v1.Node{}}
	for i, line := range strings.Split(string(f.text), "\n") {
		key, value, isVariable := strings.Cut(line, "=")
		value = strings.ReplaceAll(value, `\n`, "\n")
		setting, isMetadata := strings.CutPrefix(key, metadataKey+"_")
		switch {
		case strings.TrimSpace(line) == "":
		case line[0] == '#':
			lines = append(lines, dotenvLine{comment: line})
		case !isVariable:
			f.refuse(i+1, "this line of an encrypted dotenv file is no KEY=VALUE; %s", wasEdited)
		case isMetadata:
			metadata.set(flatStep.Split(setting, v1.MaxNodeDepth), value, f.at(i+1))
		default:
			l := &leaf{Value: Value{Pointer: v1.JSONPointer("", key), Line: i + 1}, keys: []string{key}, written: value}
			f.leaves, lines = append(f.leaves, l), append(lines, dotenvLine{variable: l})
		}
	}
	f.format = lines
}

// flatTree builds a tree from flat keys. A list becomes a map, with its indexes as keys.
type flatTree struct {
	root  *v1.Node
	nodes map[string]*v1.Node
}

func (t flatTree) set(steps []string, text string, at v1.Position) {
	node, path := t.root, ""
	for _, step := range steps {
		path += strconv.Quote(step)
		if t.nodes[path] == nil {
			t.nodes[path] = &v1.Node{Kind: v1.MapNode, Key: step, At: at}
			node.Items = append(node.Items, t.nodes[path])
		}
		node = t.nodes[path]
	}
	node.Kind, node.Text = v1.StringNode, text
}

func (lines dotenvFormat) plain(f *File) ([]byte, error) {
	var out []byte
	for _, line := range lines {
		if line.variable == nil {
			out = append(out, f.decryptComments(line.comment, nil)...)
		} else {
			out = append(out, line.variable.keys[0]+"="+strings.ReplaceAll(line.variable.text(), "\n", `\n`)...)
		}
		out = append(out, '\n')
	}
	return out, nil
}
