package engine

import (
	"maps"
	"slices"
	"text/template/parse"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Checker finds mistakes in bodies without running them, so it also covers branches that no cluster takes. It follows
// types through variables, with, range and calls, and reports nothing where a type is unknown.
type Checker struct {
	root     *Type
	problems v1.Problems
	used     map[string]bool
	// escaped is true once the root has been passed somewhere that the checker cannot follow.
	escaped bool
	// added holds the keys that the function set adds to a map. "" means any key.
	added map[*Type]map[string]bool
	// entered holds the definitions that have been checked, with the type of dot.
	entered map[entry]bool

	body *Body
	scope
}

type entry struct {
	definition
	dot *Type
}

type scope struct {
	source  *Source
	vars    []typedVariable
	calls   int
	nesting int
}

type typedVariable struct {
	name string
	*Type
}

// Bounds on following calls. Every definition is still checked once, with an unknown dot.
const (
	maxFollowDepth = 8
	maxFollowed    = 2_000
)

// NewChecker returns a checker for bodies whose data has the given type.
func NewChecker(root *Type) *Checker {
	return &Checker{root: root, used: map[string]bool{}, added: map[*Type]map[string]bool{}, entered: map[entry]bool{}}
}

// Reads reports whether a body checked so far names a key of the root.
func (c *Checker) Reads(key string) bool { return c.used[key] }

// MayRead reports whether a body checked so far names the key, or passes the root to code that might read it.
func (c *Checker) MayRead(key string) bool { return c.escaped || c.used[key] }

// Check returns the mistakes in a body and in what it can include.
func (c *Checker) Check(body *Body) v1.Problems {
	if body.verbatim {
		return nil
	}
	c.body = body
	c.problems = nil
	c.enter(body.main, c.root)
	for _, name := range slices.Sorted(maps.Keys(body.defined)) {
		c.enter(body.defined[name], nil)
	}
	return c.problems
}

func (c *Checker) report(node parse.Node, field, format string, args ...any) {
	if len(c.problems) < maxProblems {
		c.problems.Add(c.source.position(node.Position()), field, format, args...)
	}
}

// enter checks a definition, once for each type of dot.
func (c *Checker) enter(d definition, dot *Type) {
	if c.entered[entry{d, dot}] {
		return
	}
	c.entered[entry{d, dot}] = true
	outer := c.scope
	c.scope = scope{source: d.source, vars: []typedVariable{{"$", dot}}, calls: outer.calls + 1}
	c.list(d.root, dot)
	c.scope = outer
}

func (c *Checker) include(at parse.Node, name string, dot *Type) {
	d, ok := c.body.defined[name]
	switch {
	case !ok:
		suggestion := problem.Suggest(name, slices.Collect(maps.Keys(c.body.defined)))
		c.report(at, "", "no template %q is defined here or in helpers%s", name, suggestion)
	case c.calls < maxFollowDepth && len(c.entered) < maxFollowed:
		c.enter(d, dot)
	default:
		c.escape(dot)
	}
}

// descend calls visit one level deeper. Its limit protects the stack, both here and in the evaluator.
func (c *Checker) descend(node parse.Node, visit func()) {
	c.nesting++
	if c.nesting > maxNesting {
		c.report(node, "", "nesting exceeds the limit of %d levels", maxNesting)
	} else {
		visit()
	}
	c.nesting--
}

func (c *Checker) list(list *parse.ListNode, dot *Type) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			c.pipeline(n.Pipe, dot)
		case *parse.IfNode:
			c.branch(&n.BranchNode, dot)
		case *parse.WithNode:
			c.branch(&n.BranchNode, dot)
		case *parse.RangeNode:
			c.branch(&n.BranchNode, dot)
		case *parse.TemplateNode:
			c.include(n, n.Name, c.pipeline(n.Pipe, dot))
		}
	}
}

func (c *Checker) branch(n *parse.BranchNode, dot *Type) {
	outer := len(c.vars)
	value := c.pipeline(n.Pipe, dot)
	inner := dot
	switch n.NodeType {
	case parse.NodeWith:
		inner = value
	case parse.NodeRange:
		c.escape(value)
		inner = value.item()
		for i := outer; i < len(c.vars); i++ {
			c.vars[i].Type = nil
		}
		if len(c.vars) > outer {
			c.vars[len(c.vars)-1].Type = inner
		}
	default:
	}
	c.descend(n, func() {
		declared := len(c.vars)
		c.list(n.List, inner)
		c.vars = c.vars[:declared]
		c.list(n.ElseList, dot)
	})
	c.vars = c.vars[:outer]
}

// escape records that a value of type t goes where the checker cannot follow it.
func (c *Checker) escape(t *Type) {
	c.escaped = c.escaped || t == c.root
	if t != nil && t.Open { // A dict, which may hold the root.
		c.escaped = c.escaped || slices.Contains(slices.Collect(maps.Values(t.Fields)), c.root)
	}
}

func (c *Checker) variable(name string) *typedVariable {
	for i := len(c.vars) - 1; i >= 0; i-- {
		if c.vars[i].name == name {
			return &c.vars[i]
		}
	}
	return &typedVariable{}
}

func (c *Checker) pipeline(pipe *parse.PipeNode, dot *Type) (value *Type) {
	if pipe == nil {
		return nil
	}
	for i, command := range pipe.Cmds {
		name, isCall := command.Args[0].(*parse.IdentifierNode)
		if !isCall {
			value = c.operand(command.Args[0], dot)
			if i > 0 || len(command.Args) > 1 {
				c.report(command, "", "%s is not a function, so it takes no arguments", command.Args[0])
			}
			continue
		}
		var args []argument
		for _, operand := range command.Args[1:] {
			args = append(args, argument{operand, c.operand(operand, dot)})
		}
		if i > 0 {
			args = append(args, argument{pipe.Cmds[i-1].Args[0], value})
		}
		value = c.call(name, args)
	}
	for _, name := range pipe.Decl {
		if !pipe.IsAssign {
			c.vars = append(c.vars, typedVariable{name.Ident[0], value})
			continue
		}
		v := c.variable(name.Ident[0])
		if v.Type != value {
			c.escape(v.Type)
			c.escape(value)
			v.Type = nil
		}
	}
	return value
}

func (c *Checker) operand(node parse.Node, dot *Type) (t *Type) {
	switch n := node.(type) {
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return c.fields(n, dot, n.Ident...)
	case *parse.VariableNode:
		return c.fields(n, c.variable(n.Ident[0]).Type, n.Ident[1:]...)
	case *parse.ChainNode:
		return c.fields(n, c.operand(n.Node, dot), n.Field...)
	case *parse.PipeNode:
		c.descend(n, func() { t = c.pipeline(n, dot) })
	case *parse.IdentifierNode:
		return c.call(n, nil)
	case *parse.NumberNode:
		if !n.IsInt && (!n.IsFloat || n.IsUint) {
			c.report(n, "", "%s is not a number that fits in 64 bits", n.Text)
		}
	}
	return t
}

// fields follows keys through a type, and reports the first that it lacks.
func (c *Checker) fields(at parse.Node, t *Type, keys ...string) *Type {
	for i, key := range keys {
		if t == nil {
			return nil
		}
		c.used[key] = c.used[key] || t == c.root
		field, declared := t.Fields[key]
		_, atRoot := c.root.Fields[key]
		switch {
		case c.added[t][key] || c.added[t][""]:
			field = nil
		case declared || t.Open:
		case atRoot && i == 0 && at.Type() == parse.NodeField:
			c.used[key] = true
			c.report(at, key,
				"inside range and with, the dot is the item, which has no %q; did you mean $.%s?", key, key)
		default:
			c.report(at, key, "%s", t.lacks(key))
		}
		t = field
	}
	return t
}
