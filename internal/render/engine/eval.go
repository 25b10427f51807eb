package engine

import (
	"maps"
	"slices"
	"text/template/parse"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// evaluator runs one body. It is the top of four layers, each of which uses only those below it:
//
//	evaluator  walks the parse tree, with its variables and calls
//	printer    builds markup, and parses it into documents
//	converter  reads and copies values, with their marks
//	tracker    knows the current action, and enforces the limits
//
// Like text/template's executor, it stops by panicking with a problem.Problem, which Execute recovers.
type evaluator struct {
	printer
	vars []variable
	// depth counts the nested template calls.
	depth int
}

type variable struct {
	name  string
	value any
}

// flow tells a loop how its body ended.
type flow uint8

const (
	proceed flow = iota
	breakLoop
	continueLoop
)

// call runs a definition with its own variables.
func (e *evaluator) call(d definition, dot any) {
	source, action, command := e.source, e.action, e.command
	vars := e.vars
	e.source = d.source
	e.vars = []variable{{"$", dot}}
	e.list(d.root, dot)
	e.source, e.action, e.command = source, action, command
	e.vars = vars
}

func (e *evaluator) include(name string, dot any) {
	d, ok := e.body.defined[name]
	if !ok {
		suggestion := problem.Suggest("", slices.Collect(maps.Keys(e.body.defined)))
		e.fail("%s names a template that is not defined%s", e.subject(), suggestion)
	}
	e.step()
	e.depth++
	if e.depth > MaxDepth {
		e.failLimit("%d templates calling each other", MaxDepth)
	}
	e.call(d, dot)
	e.depth--
}

func (e *evaluator) list(list *parse.ListNode, dot any) flow {
	if list == nil {
		return proceed
	}
	for _, node := range list.Nodes {
		next := e.node(node, dot)
		if next != proceed {
			return next
		}
	}
	return proceed
}

func (e *evaluator) node(node parse.Node, dot any) flow {
	e.spend(1)
	switch n := node.(type) {
	case *parse.TextNode:
		text := e.source.Text[n.Pos : int(n.Pos)+len(n.Text)]
		e.emit(piece{text: text, source: e.source, offset: int32(n.Pos), written: true})
	case *parse.ActionNode:
		value := e.pipeline(n.Pipe, dot)
		if len(n.Pipe.Decl) == 0 {
			e.print(value)
		}
	case *parse.IfNode:
		return e.branch(&n.BranchNode, dot)
	case *parse.WithNode:
		return e.branch(&n.BranchNode, dot)
	case *parse.RangeNode:
		return e.loop(&n.BranchNode, dot)
	case *parse.TemplateNode:
		var argument any
		e.action = &parse.PipeNode{Pos: n.Pos}
		if n.Pipe != nil {
			argument = e.pipeline(n.Pipe, dot)
		}
		e.include(n.Name, argument)
	case *parse.BreakNode:
		return breakLoop
	case *parse.ContinueNode:
		return continueLoop
	}
	return proceed
}

func (e *evaluator) branch(n *parse.BranchNode, dot any) flow {
	scope := len(e.vars)
	value := e.pipeline(n.Pipe, dot)
	taken := n.List
	switch {
	case !e.truth(value):
		taken = n.ElseList
	case n.NodeType == parse.NodeWith:
		dot = value
	}
	next := e.list(taken, dot)
	e.vars = e.vars[:scope]
	return next
}

func (e *evaluator) loop(n *parse.BranchNode, dot any) flow {
	outer := len(e.vars)
	defer func() { e.vars = e.vars[:outer] }()
	over, m := e.unmark(e.pipeline(n.Pipe, dot))
	scope := len(e.vars)
	iterations := 0
	iterate := func(key, item any) bool {
		e.action = n.Pipe
		e.vars = e.vars[:scope]
		e.step()
		iterations++
		names := n.Pipe.Decl
		if len(names) > 0 {
			e.variable(names[0].Ident[0]).value = key
			e.variable(names[len(names)-1].Ident[0]).value = item
		}
		return e.list(n.List, item) != breakLoop
	}
	switch v := over.(type) {
	case nil:
	case []any:
		for i, item := range v {
			if !iterate(int64(i), item) {
				break
			}
		}
	case map[string]any:
		for _, key := range e.sortedKeys(v) {
			if !iterate(e.keyMark(key).text(key), v[key]) {
				break
			}
		}
	case int64:
		for i := range v {
			if !iterate(m.number(i), m.number(i)) {
				break
			}
		}
	default:
		e.fail("range needs a list, a map or a whole number, but %s is %s", e.subject(), describe(over))
	}
	if iterations == 0 {
		return e.list(n.ElseList, dot)
	}
	return proceed
}

func (e *evaluator) variable(name string) *variable {
	for i := len(e.vars) - 1; i >= 0; i-- {
		if e.vars[i].name == name {
			e.spend((len(e.vars) - i) / 16)
			return &e.vars[i]
		}
	}
	e.fail("variable %s is not defined here", name)
	return nil
}

func (e *evaluator) pipeline(pipe *parse.PipeNode, dot any) (value any) {
	for i, command := range pipe.Cmds {
		e.action = pipe
		e.command = i
		name, isCall := command.Args[0].(*parse.IdentifierNode)
		switch {
		case isCall && i > 0:
			value = e.function(name.Ident, command.Args[1:], dot, value)
		case isCall:
			value = e.function(name.Ident, command.Args[1:], dot)
		default:
			value = e.operand(command.Args[0], dot)
		}
	}
	for _, name := range pipe.Decl {
		if pipe.IsAssign {
			e.variable(name.Ident[0]).value = value
		} else {
			e.vars = append(e.vars, variable{name.Ident[0], value})
		}
	}
	return value
}

// function calls a function, which Check has found to exist and to have enough arguments.
func (e *evaluator) function(name string, operands []parse.Node, dot any, piped ...any) any {
	e.spend(operationsPerCall)
	lazy := name == "and" || name == "or"
	args := make([]any, 0, len(operands)+len(piped))
	for _, operand := range operands {
		value := e.operand(operand, dot)
		if lazy && e.truth(value) == (name == "or") {
			return value
		}
		args = append(args, value)
	}
	return e.body.functions[name].call(e, append(args, piped...))
}

func (e *evaluator) operand(node parse.Node, dot any) any {
	e.spend(1)
	switch n := node.(type) {
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return e.fields(dot, n.Ident)
	case *parse.VariableNode:
		return e.fields(e.variable(n.Ident[0]).value, n.Ident[1:])
	case *parse.ChainNode:
		return e.fields(e.operand(n.Node, dot), n.Field)
	case *parse.PipeNode:
		action, command := e.action, e.command
		value := e.pipeline(n, dot)
		e.action, e.command = action, command
		return value
	case *parse.IdentifierNode:
		return e.function(n.Ident, nil, dot)
	case *parse.StringNode:
		return literal(n.Text)
	case *parse.BoolNode:
		return n.True
	case *parse.NumberNode:
		if n.IsInt {
			return n.Int64
		}
		return n.Float64
	}
	return nil
}

// fields follows keys through maps. Any key of a value that is not set is not set either.
func (e *evaluator) fields(value any, keys []string) any {
	e.spend(len(keys))
	for _, key := range keys {
		object, ok := value.(map[string]any)
		if !ok && value != nil {
			e.fail("%s reads .%s of %s", e.subject(), key, describe(value))
		}
		value, ok = object[key]
		if !ok {
			value = e.missing(object, key)
		}
	}
	return value
}
