package chart

import (
	"errors"
	"regexp"
	"strconv"
	"text/template/parse"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// program is an instrumented template.
type program struct {
	// file is where the author has it. name goes into text/template's errors, and is mainName with the file's number.
	file, name string
	// lines maps each line of the instrumented text, which has one action on a line, to the author's line.
	lines []int
	// random is true if the template calls a function in drawing.
	random bool
	// size is about how many bytes its trees take.
	size int
	// err is why it could not be instrumented. trees returns that too, or parses the instrumented text once.
	err   error
	trees func() (trees, error)
}

// mainName is that of a template's own text. No define has it.
const mainName = "\n"

// trees are a parsed template.
type trees struct {
	main    *parse.Tree
	defined map[string]*parse.Tree
}

// syntaxError is a mistake that Helm refuses too.
type syntaxError struct {
	line    int
	message string
}

func (e syntaxError) Error() string { return e.message }

var syntaxPlace = regexp.MustCompile(`(?s)^template: \n:(\d+): (.*?)(?: started at \n:\d+)?$`)

// parseTemplate takes the names of the functions that may be called, or nil for any.
func parseTemplate(name, text string, functions map[string]any) (trees, error) {
	parsed := trees{main: parse.New(name), defined: map[string]*parse.Tree{}}
	if functions == nil {
		parsed.main.Mode = parse.SkipFuncCheck
	}
	_, err := parsed.main.Parse(text, "", "", parsed.defined, functions)
	if err == nil {
		delete(parsed.defined, name)
		return parsed, nil
	}
	place := syntaxPlace.FindStringSubmatch(err.Error())
	if place == nil {
		return trees{}, err
	}
	line, _ := strconv.Atoi(place[1]) // It is digits.
	return trees{}, syntaxError{line, place[2]}
}

// explain places an error of the program's text.
func (p *program) explain(err error) v1.Problem {
	invalid, _ := errors.AsType[syntaxError](err)
	return chartProblem(v1.Position{File: p.file, Line: invalid.line}, err.Error())
}
