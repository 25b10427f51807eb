package engine

import (
	"slices"
	"strings"
	"text/template/parse"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

type argument struct {
	node parse.Node
	*Type
}

// constant returns an argument that is a string literal.
func (a argument) constant() (string, bool) {
	text, ok := a.node.(*parse.StringNode)
	if !ok {
		return "", false
	}
	return text.Text, true
}

// call checks a call of a function, and returns the type of its result.
func (c *Checker) call(name *parse.IdentifierNode, args []argument) *Type {
	f, known := c.body.functions[name.Ident]
	switch {
	case !known:
		why := unavailable(name.Ident)
		if c.body.dialect.Helpers != nil { // Another program's templates have no parameters to use instead.
			why, _, _ = strings.Cut(strings.ReplaceAll(why, "; declare a", "; use a"), "; use a")
		}
		c.report(name, "", "%s", why)
		return nil
	case len(args) < f.minArgs || len(args) > f.maxArgs:
		wanted := problem.Count(f.minArgs, "argument")
		if f.maxArgs > f.minArgs {
			wanted = "at least " + wanted
		}
		c.report(name, "", "%s takes %s, not %d", name.Ident, wanted, len(args))
		return nil
	}
	return c.follow(name, args)
}

// follow returns the type of a function's result, for the functions that pass their arguments through.
func (c *Checker) follow(name *parse.IdentifierNode, args []argument) *Type {
	switch strings.ToLower(strings.TrimPrefix(name.Ident, "must")) {
	case "include":
		if template, ok := args[0].constant(); ok {
			c.include(name, template, args[1].Type)
			return nil
		}
	case "index", "get":
		return c.index(args)
	case "haskey":
		if key, ok := args[1].constant(); ok {
			c.used[key] = c.used[key] || args[0].Type == c.root
			return nil
		}
	case "dict":
		return c.dict(args)
	case "set":
		key, _ := args[1].constant()
		c.add(args[0].Type, key)
		c.escape(args[2].Type)
		return args[0].Type
	case "merge", "mergeoverwrite":
		c.add(args[0].Type, "")
	case "first", "last":
		return args[0].item()
	case "slice", "rest", "initial", "reverse", "uniq", "compact", "without", "deepcopy":
		return args[0].Type
	case "append", "push", "prepend", "concat":
		differs := func(a argument) bool { return a.Type != args[0].Type && a.Type != args[0].item() }
		if len(args) > 0 && !slices.ContainsFunc(args, differs) {
			return args[0].Type
		}
	case "required":
		return args[1].Type
	case "default":
		empty := args[0].node.String()
		if empty == "dict" || empty == "list" {
			return args[1].Type
		}
	case "dig":
		if len(args) > 2 {
			c.index(slices.Concat(args[len(args)-1:], args[:len(args)-2]))
			return nil
		}
	}
	for _, arg := range args {
		c.escape(arg.Type)
	}
	return nil
}

func (c *Checker) index(args []argument) *Type {
	t := args[0].Type
	for _, arg := range args[1:] {
		if key, ok := arg.constant(); ok {
			t = c.fields(arg.node, t, key)
		} else {
			c.escape(t)
			t = t.item()
		}
	}
	return t
}

func (c *Checker) dict(args []argument) *Type {
	t := &Type{Fields: map[string]*Type{}, Open: true}
	for pair := range slices.Chunk(args, 2) {
		key, ok := pair[0].constant()
		if ok && len(pair) == 2 {
			t.Fields[key] = pair[1].Type
		} else {
			c.escape(pair[len(pair)-1].Type)
		}
	}
	return t
}

// add records that a body sets a key of a map, after which the key's type is unknown.
func (c *Checker) add(t *Type, key string) {
	if c.added[t] == nil {
		c.added[t] = map[string]bool{}
	}
	c.added[t][key] = true
}
