package chart

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template/parse"
	"unicode"
	"unicode/utf8"
)

// Charts are written for text/template, which cannot be observed or stopped. So each template is rewritten with the
// same meaning, and with calls of the functions in probes.go wherever it loops, calls, reads a whole value or prints.

// Limits on one template, which keep the parser and the executor within the stack.
const (
	maxActions = 100_000
	maxNesting = 1_000
)

// Functions that never look into the lists and maps that they are given, which are often the whole context.
// The first kind returns nothing new either.
var (
	choosing = strings.Fields(`and or not len index default empty coalesce ternary all any required
		get set unset hasKey dig first last mustFirst mustLast kindIs kindOf typeIs typeIsLike typeOf`)
	gathering = strings.Fields(`include tpl dict list tuple append push prepend concat rest initial reverse compact
		mustAppend mustPush mustPrepend pick omit pluck keys values`)
)

// rewriter writes the instrumented text of one template.
type rewriter struct {
	program
	out strings.Builder
	// breaks are the offsets of the line breaks in the author's text.
	breaks []int
	// nodes counts the nodes of the loop or template that is being written.
	nodes, depth int
	// key is the YAML key that was printed last. mayDraw is true if the current pipeline may draw a random value.
	key     string
	mayDraw bool
	// source is a digest of the author's text.
	source string
}

// instrument rewrites a template.
func (c *Chart) instrument(source string) *program {
	w := &rewriter{program: program{name: mainName, lines: []int{1}}, source: shortDigest(source)}
	w.rewrite(source, c.functions)
	p, text := new(w.program), w.out.String()
	p.size = 2*len(text) + (w.nodes+len(p.lines))*bytesPerTemplateNode
	p.trees = sync.OnceValues(func() (trees, error) {
		if p.err != nil {
			return trees{}, p.err
		}
		return parseTemplate(p.name, text, nil)
	})
	return p
}

func (w *rewriter) rewrite(source string, functions map[string]any) {
	if strings.Count(source, "{{") > maxActions {
		w.err = fmt.Errorf("the template exceeds the limit of %d actions", maxActions)
		return
	}
	var parsed trees
	if parsed, w.err = parseTemplate(mainName, source, functions); w.err != nil {
		return
	}
	for offset := range len(source) {
		if source[offset] == '\n' {
			w.breaks = append(w.breaks, offset)
		}
	}
	w.template(parsed.main.Root, true)
	for _, name := range slices.Sorted(maps.Keys(parsed.defined)) {
		root := parsed.defined[name].Root
		w.action(root, "define %q", name)
		w.template(root, false)
		w.action(root, "end")
	}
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
	w.action(root, "_enter")
	if isFile {
		w.action(root, "_source %q", w.source)
	}
	w.counted(root)
	w.action(root, "_leave")
}

// counted writes the body of a loop or a template, after a step that charges for all of its nodes.
func (w *rewriter) counted(body *parse.ListNode) {
	measured := rewriter{depth: w.depth}
	measured.count(body)
	w.action(body, "_step %d", measured.nodes)
	w.list(body)
}

// item writes the body of a range, after a call that signals the start of each item.
func (w *rewriter) item(body *parse.ListNode) {
	w.action(body, "_range 0")
	w.counted(body)
}

// count adds up the nodes that one pass through a list can evaluate. Loops are charged separately.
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

// nest goes one level deeper, and reports whether to continue. The caller must decrement depth in either case.
func (w *rewriter) nest() bool {
	w.depth++
	if w.depth > maxNesting {
		w.err = fmt.Errorf("the template exceeds the limit of %d levels of nesting", maxNesting)
	}
	return w.err == nil
}

var yamlKey = regexp.MustCompile(`([\w.-]+)["']?:\W*$`)

// lastKey returns the YAML key whose value comes after a text, or "".
func lastKey(text []byte) string {
	text = text[max(0, len(text)-256):]
	// A match has the text's last word, if any, and so starts after the last space before that. The search is slow on more.
	lastWord := bytes.LastIndexFunc(text, func(c rune) bool {
		return c == '_' || c < utf8.RuneSelf && (unicode.IsLetter(c) || unicode.IsDigit(c))
	})
	text = text[bytes.LastIndexAny(text[:lastWord+1], " \n")+1:]
	if !bytes.ContainsRune(text, ':') {
		return ""
	}
	if key := yamlKey.FindSubmatch(text); key != nil {
		return string(key[1])
	}
	return ""
}

func (w *rewriter) list(list *parse.ListNode) {
	defer func() { w.depth-- }()
	if !w.nest() {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.TextNode:
			w.key = cmp.Or(lastKey(node.Text), w.key)
			w.action(node, "_text %d %s", w.line(node), strconv.Quote(string(node.Text)))
		case *parse.ActionNode:
			text := w.statement(node.Pipe)
			if len(node.Pipe.Decl) > 0 {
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
	body(node.List)
	if node.ElseList != nil {
		w.action(node, "else")
		w.list(node.ElseList)
	}
	w.action(node, "end")
}

// statement returns the pipeline of an action. Before one that may draw, it writes what the result is for:
// the variable that takes it, or else the key that it is printed under.
func (w *rewriter) statement(pipe *parse.PipeNode) string {
	w.mayDraw = false
	text := w.pipeline(pipe)
	site := w.key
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
	text := strings.Join(commands, " | ")
	switch {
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
		isDictKey := name == "dict" && argument%2 == 1
		return isDictKey || name != "" && !slices.Contains(choosing, name) && !slices.Contains(gathering, name)
	}
	words := make([]string, len(command.Args))
	for i, arg := range command.Args {
		words[i] = w.operand(arg)
		if i > 0 && reads(i) && !isLiteral(arg) {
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
	literals := []parse.NodeType{parse.NodeString, parse.NodeNumber, parse.NodeBool, parse.NodeNil}
	return slices.Contains(literals, node.Type())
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
	if owner, isMethod := strings.CutSuffix(text, ".YAML"); isMethod { // This method reads all values.
		if owner == "" {
			owner = "."
		}
		return "(_read " + owner + ").YAML"
	}
	if strings.HasSuffix(text, ".AsConfig") || strings.HasSuffix(text, ".AsSecrets") { // These methods copy all files.
		return "(_made " + text + ")"
	}
	if strings.HasSuffix(text, ".APIVersions") || strings.HasSuffix(text, ".Capabilities") {
		return "(_apis " + text + ")"
	}
	return text
}

func (w *rewriter) function(node *parse.IdentifierNode) {
	draws := slices.Contains(drawing, node.Ident)
	w.random = w.random || draws
	w.mayDraw = w.mayDraw || draws || node.Ident == "include" || node.Ident == "tpl"
}

// guard passes a command's arguments through the probes that its function needs, and returns its text.
func guard(command *parse.CommandNode, name string, words []string, piped bool, reads func(argument int) bool) string {
	probe := guardOf(name, command.Args[0])
	var last, held int
	for i, arg := range command.Args {
		if arg.Type() == parse.NodePipe || arg.Type() == parse.NodeChain {
			last = i
		}
	}
	for i := 1; i < len(words); i++ {
		arg := command.Args[i]
		isMap := i == 1 && slices.Contains([]string{"get", "set", "unset", "hasKey", "pick"}, name)
		if probe != "" && !isMap && (!isLiteral(arg) || arg.Type() == parse.NodeString && probe != "_key") {
			words[i] = "(" + probe + " " + words[i] + ")"
		}
		if i < last && reads(i) && !isLiteral(arg) {
			words[i] = "(_hold " + words[i] + ")"
			held++
		}
	}
	before := ""
	if piped && probe != "" {
		before = probe + " | "
	}
	if piped && last > 0 && reads(len(words)) {
		before += "_hold | "
		held++
	}
	if held > 0 {
		words[last] = fmt.Sprintf("(_release %d %s)", held, words[last])
	}
	return before + strings.Join(words, " ")
}
