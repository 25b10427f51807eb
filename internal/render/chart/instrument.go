package chart

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// Helm runs templates with text/template, which can be neither watched nor stopped.
// So each is written out again, with the same meaning, and with calls of the
// functions in run.go wherever it loops, calls, reads a whole value or prints.

// Limits on one template, which keep the parser and the executor within the stack.
const maxActions, maxNesting = 100_000, 1_000

// program is a template as Helm gets it.
type program struct {
	file, text string
	// lines holds the author's line for each of the text, which has one action a line.
	lines []int
	// lookup is the line of the first call of that function, and random tells of one that draws.
	lookup int
	random bool
}

type syntaxError struct{ error }

// Functions that never look into the lists and maps that they are given, which are often the whole context.
// The first kind returns nothing new either.
var (
	choosing = strings.Fields(`and or not len index default empty coalesce ternary all any required
		get set unset hasKey dig first last mustFirst mustLast kindIs kindOf typeIs typeIsLike typeOf`)
	gathering = strings.Fields(`include tpl dict list tuple append push prepend concat rest initial reverse compact
		mustAppend mustPush mustPrepend pick omit pluck keys values`)
)

type rewriter struct {
	program
	out strings.Builder
	// breaks are the offsets of the line breaks in the author's text.
	breaks []int
	// nodes counts those of the loop or template that is being written.
	nodes, depth int
	// key is the YAML key that was printed last, and mayDraw tells that the pipeline that is being written may.
	key     string
	mayDraw bool
	err     error
	// source is a digest of the author's text.
	source string
}

func instrument(source string) (*program, error) {
	if strings.Count(source, "{{") > maxActions {
		return nil, fmt.Errorf("the template passes the limit of %d actions", maxActions)
	}
	const main = "\n" // No define has this name.
	trees, parser := map[string]*parse.Tree{}, parse.New(main)
	parser.Mode = parse.SkipFuncCheck
	if _, err := parser.Parse(source, "", "", trees); err != nil {
		return nil, syntaxError{err}
	}
	w := &rewriter{program: program{lines: []int{1}}, source: shortDigest(source)}
	for offset := range len(source) {
		if source[offset] == '\n' {
			w.breaks = append(w.breaks, offset)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(trees)) {
		root := trees[name].Root
		if name == main {
			w.template(root, true)
			continue
		}
		w.action(root, "define %q", name)
		w.template(root, false)
		w.action(root, "end")
	}
	w.text = w.out.String()
	return &w.program, w.err
}

func (w *rewriter) line(node parse.Node) int {
	before, _ := slices.BinarySearch(w.breaks, int(node.Position()))
	return before + 1
}

func (w *rewriter) action(node parse.Node, format string, args ...any) {
	fmt.Fprintf(&w.out, "{{\n"+format+"}}", args...)
	w.lines = append(w.lines, w.line(node))
}

func (w *rewriter) template(root *parse.ListNode, isFile bool) {
	if parse.IsEmptyTree(root) { // It must stay so, or it would replace another of its name.
		for _, node := range root.Nodes {
			blank := node.String()
			w.out.WriteString(blank)
			w.lines = append(w.lines, slices.Repeat([]int{w.line(node)}, strings.Count(blank, "\n"))...)
		}
		return
	}
	w.key = ""
	w.action(root, "_enter .")
	if isFile {
		w.action(root, "_source %q", w.source)
	}
	w.counted(root)
	w.action(root, "_leave")
}

// counted writes the body of a loop or a template, after a step that pays for all of its nodes.
func (w *rewriter) counted(body *parse.ListNode) {
	measured := rewriter{depth: w.depth}
	measured.count(body)
	w.action(body, "_step %d", measured.nodes)
	w.list(body)
}

// item writes the body of a range, after a call that tells where each item begins.
func (w *rewriter) item(body *parse.ListNode) {
	w.action(body, "_range 0")
	w.counted(body)
}

// count adds up the nodes that one pass through a list can evaluate. Loops pay for their own.
func (w *rewriter) count(list *parse.ListNode) {
	if list == nil || w.depth > maxNesting {
		return
	}
	w.depth++
	for _, node := range list.Nodes {
		w.nodes++
		switch node := node.(type) {
		case *parse.ActionNode:
			w.pipeline(node.Pipe)
		case *parse.TemplateNode:
			w.pipeline(node.Pipe)
		case *parse.IfNode:
			w.pipeline(node.Pipe)
			w.count(node.List)
			w.count(node.ElseList)
		case *parse.WithNode:
			w.pipeline(node.Pipe)
			w.count(node.List)
			w.count(node.ElseList)
		case *parse.RangeNode:
			w.pipeline(node.Pipe)
			w.count(node.ElseList)
		}
	}
	w.depth--
}

func (w *rewriter) nest() bool {
	if w.depth++; w.depth > maxNesting {
		w.err = fmt.Errorf("the template passes the limit of %d levels of nesting", maxNesting)
	}
	return w.err == nil
}

var yamlKey = regexp.MustCompile(`([\w.-]+)["']?:\W*$`)

func (w *rewriter) list(list *parse.ListNode) {
	defer func() { w.depth-- }()
	if !w.nest() {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.TextNode:
			if key := yamlKey.FindSubmatch(node.Text[max(0, len(node.Text)-256):]); key != nil {
				w.key = string(key[1])
			}
			w.action(node, "_text %d %s", w.line(node), strconv.Quote(string(node.Text)))
		case *parse.ActionNode:
			if text := w.statement(node.Pipe); len(node.Pipe.Decl) > 0 {
				w.action(node, "%s", text)
			} else {
				w.action(node, "%s | _print %d", text, w.line(node))
			}
		case *parse.TemplateNode:
			data := "nil"
			if node.Pipe != nil {
				data = "(" + w.pipeline(node.Pipe) + ")"
			}
			w.action(node, "_site %q", w.key)
			w.action(node, "include %q %s | _print %d", node.Name, data, w.line(node))
		case *parse.IfNode:
			w.branch("if", &node.BranchNode, w.list)
		case *parse.WithNode:
			w.branch("with", &node.BranchNode, w.list)
		case *parse.RangeNode:
			w.action(node, "_range 1")
			w.branch("range", &node.BranchNode, w.item)
			w.action(node, "_range -1")
		case *parse.BreakNode:
			w.action(node, "break")
		case *parse.ContinueNode:
			w.action(node, "continue")
		}
	}
}

func (w *rewriter) branch(keyword string, node *parse.BranchNode, body func(*parse.ListNode)) {
	text := w.statement(node.Pipe)
	if keyword == "range" {
		text += " | _ranged"
	}
	w.action(node, "%s %s", keyword, text)
	if body(node.List); node.ElseList != nil {
		w.action(node, "else")
		w.list(node.ElseList)
	}
	w.action(node, "end")
}

// statement returns the pipeline of an action. Before one that may draw, it writes what the result is for:
// the variable that takes it, or else the key that it is printed under.
func (w *rewriter) statement(pipe *parse.PipeNode) string {
	w.mayDraw = false
	text, site := w.pipeline(pipe), w.key
	if len(pipe.Decl) > 0 && pipe.Decl[0].Ident[0] != "$_" {
		site = pipe.Decl[0].Ident[0]
	}
	if w.mayDraw {
		w.action(pipe, "_site %q", site)
	}
	return text
}

func (w *rewriter) pipeline(pipe *parse.PipeNode) string {
	defer func() { w.depth-- }()
	if !w.nest() || pipe == nil {
		return ""
	}
	var variables, commands []string
	for _, variable := range pipe.Decl {
		variables = append(variables, variable.String())
	}
	for i, command := range pipe.Cmds {
		commands = append(commands, w.command(command, i > 0))
	}
	switch text := strings.Join(commands, " | "); {
	case variables == nil:
		return text
	case pipe.IsAssign:
		return strings.Join(variables, ", ") + " = " + text
	default:
		return strings.Join(variables, ", ") + " := " + text
	}
}

func (w *rewriter) command(command *parse.CommandNode, piped bool) string {
	name := ""
	if function, ok := command.Args[0].(*parse.IdentifierNode); ok {
		name = function.Ident
	}
	reads := func(argument int) bool {
		return name == "dict" && argument%2 == 1 || name != "" && !slices.Contains(choosing, name) && !slices.Contains(gathering, name)
	}
	words := make([]string, len(command.Args))
	for i, arg := range command.Args {
		switch words[i] = w.operand(arg); {
		case i == 1 && name == "tpl":
			words[i] = "(_tpl " + words[i] + ")"
		case i > 0 && reads(i) && !isLiteral(arg):
			words[i] = "(_read " + words[i] + ")"
		}
	}
	text := guard(command, name, words, piped, reads)
	if piped && reads(len(words)) {
		text = "_read | " + text
	}
	if (name != "" || len(words) > 1 || piped) && !slices.Contains(choosing, name) {
		text += " | _made"
	}
	return text
}

func isLiteral(node parse.Node) bool {
	return slices.Contains([]parse.NodeType{parse.NodeString, parse.NodeNumber, parse.NodeBool, parse.NodeNil}, node.Type())
}

func (w *rewriter) operand(node parse.Node) (text string) {
	w.nodes++
	switch node := node.(type) {
	case *parse.PipeNode:
		return "(" + w.pipeline(node) + ")"
	case *parse.StringNode:
		w.nodes += len(node.Text) / 32
		return strconv.Quote(node.Text)
	case *parse.IdentifierNode:
		w.function(node)
		return node.Ident
	case *parse.ChainNode:
		text = w.operand(node.Node) + "." + strings.Join(node.Field, ".")
	default:
		text = node.String()
	}
	if owner, isMethod := strings.CutSuffix(text, ".YAML"); isMethod { // Helm's values have this one, which reads them whole.
		if owner == "" {
			owner = "."
		}
		return "(_read " + owner + ").YAML"
	}
	if strings.HasSuffix(text, ".AsConfig") || strings.HasSuffix(text, ".AsSecrets") { // Its files have these, which copy them all.
		return "(_made " + text + ")"
	}
	return text
}

func (w *rewriter) function(node *parse.IdentifierNode) {
	draws := slices.Contains(drawing, node.Ident)
	w.random, w.mayDraw = w.random || draws, w.mayDraw || draws || node.Ident == "include" || node.Ident == "tpl"
	switch line := w.line(node); {
	case node.Ident[0] == '_':
		w.err = fmt.Errorf("function %q not defined", node.Ident)
	case node.Ident == "lookup" && (w.lookup == 0 || line < w.lookup):
		w.lookup = line
	}
}
