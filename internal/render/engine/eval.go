package engine

import (
	"maps"
	"slices"
	"strings"
	"text/template/parse"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// evaluator runs one body. Like text/template's, it stops by panicking with a
// problem.Problem, which Execute recovers.
type evaluator struct {
	*Render
	body *Body
	out  markup

	source *Source
	// action is the pipeline under way, and command the index of its current command.
	action  *parse.PipeNode
	command int
	vars    []variable
	depth   int
}

type variable struct {
	name  string
	value any
}

// flow tells a loop how its body ended.
type flow uint8

const (
	onward flow = iota
	breakLoop
	continueLoop
)

func (e *evaluator) fail(format string, args ...any) {
	at := e.source.At
	if e.action != nil {
		at = e.source.position(e.action.Pos)
	}
	panic(v1.NewProblem(at, "", format, args...))
}

// subject names, in a message, the part of the pipeline that has run.
func (e *evaluator) subject() string {
	var commands []string
	for _, command := range e.action.Cmds[:min(e.command+1, len(e.action.Cmds))] {
		commands = append(commands, command.String())
	}
	return "{{ " + strings.Join(commands, " | ") + " }}"
}

func (e *evaluator) failUnset() {
	e.fail("%s uses a value that is not set; give it a default, or put it under an if", e.subject())
}

// call runs a definition with its own variables.
func (e *evaluator) call(d definition, dot any) {
	source, action, command, vars := e.source, e.action, e.command, e.vars
	e.source, e.vars = d.source, []variable{{"$", dot}}
	e.list(d.root, dot)
	e.source, e.action, e.command, e.vars = source, action, command, vars
}

func (e *evaluator) include(name string, dot any) {
	d, ok := e.body.defined[name]
	if !ok {
		e.fail("%s names a template that is not defined%s", e.subject(), problem.Suggest("", slices.Collect(maps.Keys(e.body.defined))))
	}
	e.step()
	if e.depth++; e.depth > MaxDepth {
		e.passLimit("%d templates calling each other", MaxDepth)
	}
	e.call(d, dot)
	e.depth--
}

func (e *evaluator) list(list *parse.ListNode, dot any) flow {
	if list == nil {
		return onward
	}
	for _, node := range list.Nodes {
		if next := e.node(node, dot); next != onward {
			return next
		}
	}
	return onward
}

func (e *evaluator) node(node parse.Node, dot any) flow {
	e.spend(1)
	switch n := node.(type) {
	case *parse.TextNode:
		e.emit(piece{text: e.source.Text[n.Pos : int(n.Pos)+len(n.Text)], source: e.source, offset: int32(n.Pos), written: true})
	case *parse.ActionNode:
		if value := e.pipeline(n.Pipe, dot); len(n.Pipe.Decl) == 0 {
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
		if e.action = (&parse.PipeNode{Pos: n.Pos}); n.Pipe != nil {
			argument = e.pipeline(n.Pipe, dot)
		}
		e.include(n.Name, argument)
	case *parse.BreakNode:
		return breakLoop
	case *parse.ContinueNode:
		return continueLoop
	}
	return onward
}

func (e *evaluator) branch(n *parse.BranchNode, dot any) flow {
	scope := len(e.vars)
	value, taken := e.pipeline(n.Pipe, dot), n.List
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
	over, m := e.bare(e.pipeline(n.Pipe, dot))
	scope, turns := len(e.vars), 0
	turn := func(key, item any) bool {
		e.action, e.vars = n.Pipe, e.vars[:scope]
		e.step()
		turns++
		if names := n.Pipe.Decl; len(names) > 0 {
			e.variable(names[0].Ident[0]).value = key
			e.variable(names[len(names)-1].Ident[0]).value = item
		}
		return e.list(n.List, item) != breakLoop
	}
	switch v := over.(type) {
	case nil:
	case []any:
		for i, item := range v {
			if !turn(int64(i), item) {
				break
			}
		}
	case map[string]any:
		for _, key := range e.sortedKeys(v) {
			if !turn(e.keyMark(key).text(key), v[key]) {
				break
			}
		}
	case int64:
		for i := range v {
			if !turn(m.number(i), m.number(i)) {
				break
			}
		}
	default:
		e.fail("range needs a list, a map or a whole number, but %s is %s", e.subject(), describe(over))
	}
	if turns == 0 {
		return e.list(n.ElseList, dot)
	}
	return onward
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
		e.action, e.command = pipe, i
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
		if value, ok = object[key]; !ok {
			value = e.missing(object, key)
		}
	}
	return value
}
