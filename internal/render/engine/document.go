package engine

import (
	"strings"
	"text/template/parse"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Document is one YAML document of a body's output, with its maps sorted.
// Documents share nodes, so nothing may change them.
type Document struct {
	Root *v1.Node
	// shaped has the root as it was filled. A caller may replace Root.
	shaped  tree.Shaped
	storage *storage
	// pieces is the markup of the document, which starts at offset in the first piece.
	pieces markup
	offset int
	// locate replaces pieces in a document that another engine has printed.
	locate func(printed v1.Position) v1.Position
}

// Foreign wraps a document that another engine has printed. locate maps its lines to the author's file.
func Foreign(root *v1.Node, locate func(printed v1.Position) v1.Position) Document {
	return Document{Root: root, locate: locate}
}

// Shaped returns a node with its shape, which is known only for the root that the body has printed.
func (d Document) Shaped(root *v1.Node) tree.Shaped {
	if root != d.shaped.Root {
		return tree.Shaped{Root: root}
	}
	return d.shaped
}

// rawSecret reports whether a secret was read as YAML, so that any part of the document may hold it.
func (d Document) rawSecret() bool {
	for i := range d.pieces {
		if p := &d.pieces[i]; !p.hole && p.mark&fromSecret != 0 {
			return true
		}
	}
	return false
}

// explain turns problems found in the printed text into ones about the author's file.
func (d Document) explain(mistakes v1.Problems) (problems v1.Problems) {
	for _, mistake := range mistakes[:min(len(mistakes), maxProblems)] {
		mistake.Position = d.Locate(mistake.Position)
		if d.rawSecret() {
			mistake.Message = "invalid YAML; the reason is not shown, because a secret was read as YAML here"
			mistake.Field = ""
		}
		problems = append(problems, mistake)
	}
	return problems
}

// Locate returns the place in the author's file that printed the line of a node.
func (d Document) Locate(printed v1.Position) v1.Position {
	if d.locate != nil {
		return d.locate(printed)
	}
	line := 1
	for i, p := range d.pieces {
		text := p.yamlText()
		below := 0
		if i == 0 {
			below = strings.Count(text[:d.offset], "\n")
			text = text[d.offset:]
		}
		for part := range strings.Lines(text) {
			if line >= printed.Line && strings.TrimSpace(part) != "" {
				return p.position(below)
			}
			if strings.HasSuffix(part, "\n") {
				line++
				below++
			}
		}
	}
	last := d.pieces[len(d.pieces)-1]
	return last.position(strings.Count(strings.TrimRight(last.yamlText(), " \n"), "\n"))
}

// position returns where the author wrote a line of the piece. below counts its lines from 0.
func (p *piece) position(below int) v1.Position {
	at := p.source.position(parse.Pos(p.offset))
	if p.written && p.source.Block {
		at.Line += below
	}
	return at
}

// Objects reads plain YAML as Kubernetes does. Each node has its line in the file.
func Objects(file string, text []byte) (objects []*v1.Node, problems v1.Problems) {
	source := Source{Text: string(text), At: v1.Position{File: file}, Block: true}
	documents, problems := Verbatim(source).Execute(&Render{}, nil)
	var lines, counted int
	for _, doc := range documents {
		lines += strings.Count(doc.pieces[0].text[counted:doc.offset], "\n")
		counted = doc.offset
		objects = append(objects, doc.Root.Copy(func(n *v1.Node) {
			n.At = v1.Position{File: file, Line: lines + n.At.Line}
		}))
	}
	return objects, problems
}
