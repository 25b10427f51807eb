package chart

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// definitions are the templates that can be included, by name.
type definitions map[string]*parse.Tree

// add follows text/template, where an empty definition replaces no other.
func (d definitions) add(trees map[string]*parse.Tree) {
	for name, tree := range trees {
		if d[name] == nil || !parse.IsEmptyTree(tree.Root) {
			d[name] = tree
		}
	}
}

// execute runs a tree with text/template. Trees are never changed, so all runs share them.
func (r *run) execute(name string, tree *parse.Tree, data any) (text string, err error) {
	t := r.executor.New(name)
	t.Tree = tree
	var out strings.Builder
	err = t.Execute(&out, data)
	return out.String(), err
}

// print runs a file or the text of tpl. As in Helm, a missing value prints as nothing.
func (r *run) print(name string, tree *parse.Tree, data any) (text string, err error) {
	defer func() {
		if cause := recover(); cause != nil { // reflect panics at some of a chart's mistakes.
			err = fmt.Errorf("the template fails: %v", cause)
		}
	}()
	text, err = r.execute(name, tree, data)
	return strings.ReplaceAll(text, "<no value>", ""), err
}

func (r *run) include(name string, data any) (string, error) {
	r.effects.readText(name)
	if err := r.check(limiter{r}.guardKey(reflect.ValueOf(name))); err != nil {
		return "", err
	}
	tree := r.templates[name]
	if tree == nil {
		return "", fmt.Errorf("no template %q", name)
	}
	return r.execute(name, tree, data)
}

// tpl runs a text as a template. What that defines holds only while it runs.
func (r *run) tpl(text string, data any) (string, error) {
	r.effects.readText(text)
	r.evaluated += strings.Count(text, "{{")
	if err := r.check(r.meter.Spend(500 + len(text) + operationsPerValue*countWords(text))); err != nil {
		return "", err
	}
	p := r.chart.texts.Get(text, func() (*program, int) {
		p := r.chart.instrument(text)
		return p, p.size
	})
	trees, err := p.trees()
	if invalid, isSyntax := errors.AsType[syntaxError](err); isSyntax {
		return "", fmt.Errorf("tpl is given an invalid template: %s", invalid.message)
	}
	if err != nil {
		return "", err
	}
	if len(trees.defined) > 0 {
		if err := r.check(r.meter.Spend(5 * len(r.templates))); err != nil {
			return "", err
		}
		defer func(outer definitions) { r.templates = outer }(r.templates)
		r.templates = maps.Clone(r.templates)
		r.templates.add(trees.defined)
	}
	return r.print("tpl", trees.main, data)
}

var (
	// executionPlace has the number of a program and a line of its instrumented text.
	executionPlace = regexp.MustCompile(`^template: \n(\d+):(\d+)`)
	executionCause = regexp.MustCompile(`(?s)^.*executing ".*?" at <.*?>:\s+(?:error calling _\w+: )?(.*)`)
)

// explain turns the failure of a file into its cause, at the innermost line.
// A refusal is at the line of the file itself, since helpers refuse on behalf of their callers.
func (r *run) explain(err error) v1.Problem {
	message := err.Error()
	refused, isRefusal := errors.AsType[refusal](err)
	cause := executionCause.FindStringSubmatch(message)
	switch {
	case r.exceeded != nil:
		message = r.exceeded.Error()
	case isRefusal:
		message = string(refused)
	case cause != nil:
		message = cause[1]
	}

	at := r.chart.position(r.chart.Name)
	for {
		failed, found := errors.AsType[template.ExecError](err)
		if !found {
			return chartProblem(at, message)
		}
		if inner, known := r.chart.locate(failed); known {
			at = inner
		}
		err = failed.Err
		if isRefusal {
			err = nil
		}
	}
}

// locate returns the author's line at which a template has failed, unless that is in a text of tpl.
func (c *Chart) locate(failed template.ExecError) (at v1.Position, known bool) {
	place := executionPlace.FindStringSubmatch(failed.Error())
	if place == nil {
		return at, false
	}
	number, _ := strconv.Atoi(place[1]) // Both are digits.
	line, _ := strconv.Atoi(place[2])
	p := c.numbered[number]
	return v1.Position{File: p.file, Line: p.lines[min(line, len(p.lines))-1]}, true
}

func chartProblem(at v1.Position, message string) v1.Problem {
	const longest = 2000
	return v1.NewProblem(at, "chart", "%.*s", longest, strings.Join(strings.Fields(message), " "))
}
