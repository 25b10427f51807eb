package document

import (
	"regexp"
	"strconv"
	"strings"
)

// A kind can be written in too many ways to list, so a text is shown only if each of its objects plainly has another.

// hole stands for what an action prints.
const hole = "\uFDD0"

var (
	action = regexp.MustCompile(`(?s)\{\{-?\s*(/\*.*?\*/|.*?)\s*-?\}\}`)
	// silentAction matches the inside of an action that prints nothing.
	silentAction = regexp.MustCompile(`^(?:/\*|(?:if|else|end|range|with|define|break|continue)\b|\$\w*\s*:?=)`)
	// indentedAction matches one whose lines are all indented.
	indentedAction = regexp.MustCompile(`\|\s*n?indent\s+([1-9]\d?)$`)
	callsRaw       = regexp.MustCompile(`(?:^|[\s|(])raw\b`)
	separator      = regexp.MustCompile(`(?m)^(?:---|\.\.\.)(?:\s|$)`)
	commentLine    = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
	// plainKey and plainKind match from the start of a field.
	plainKey  = regexp.MustCompile(`^["']?(\$?[\w./-]+)["']?\s*:`)
	plainKind = regexp.MustCompile(`^["']?kind["']?\s*:\s*["']?([A-Za-z0-9]+)["']?(?:\s+#.*)?\s*$`)
)

// hasOnlyOtherKinds reports whether each object of a body or a patch spells out a kind that is no Secret and no list.
func hasOnlyOtherKinds(text string) bool {
	opaque := false
	outline := action.ReplaceAllStringFunc(text, func(whole string) string {
		inside := action.FindStringSubmatch(whole)[1]
		width := indentedAction.FindStringSubmatch(inside)
		if width != nil && !silentAction.MatchString(inside) {
			spaces, _ := strconv.Atoi(width[1]) // It has two digits at most.
			return "\n" + strings.Repeat(" ", spaces) + hole
		}
		opaque = opaque || callsRaw.MatchString(inside)
		if silentAction.MatchString(inside) {
			return ""
		}
		return hole
	})
	if opaque {
		return false
	}
	for _, object := range separator.Split(commentLine.ReplaceAllString(outline, ""), -1) {
		if strings.TrimSpace(object) != "" && !hasOtherKind(topFields(object)) {
			return false
		}
	}
	return true
}

// hasOtherKind checks every field, since the branches of a template may each have a kind.
func hasOtherKind(fields []string) (found bool) {
	for _, field := range fields {
		key := plainKey.FindStringSubmatch(field)
		if key == nil {
			return false
		}
		if key[1] != "kind" {
			continue
		}
		kind := plainKind.FindStringSubmatch(field)
		if kind == nil || kind[1] == "Secret" || strings.HasSuffix(kind[1], "List") {
			return false
		}
		found = true
	}
	return found
}

// topFields returns the fields at the top of an object. Of those in block style it gives the first line.
func topFields(object string) (fields []string) {
	flow := strings.TrimSpace(object)
	if strings.HasPrefix(flow, "{") {
		return topFlowFields(flow)
	}
	margin := len(object)
	for line := range strings.Lines(object) {
		field := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " "))
		isItem := fields != nil && (field == "-" || strings.HasPrefix(field, "- "))
		if field != "" && indent <= margin && !isItem {
			fields, margin = append(fields, field), indent
		}
	}
	return fields
}

func topFlowFields(object string) (fields []string) {
	depth, start := 0, 0
	for i, c := range []byte(object) {
		if depth == 1 && (c == ',' || c == '}') {
			field := strings.TrimSpace(object[start:i])
			if field != "" {
				fields = append(fields, field)
			}
			start = i + 1
		}
		switch c {
		case '{', '[':
			depth++
			if depth == 1 {
				start = i + 1
			}
		case '}', ']':
			depth--
		}
	}
	if depth != 0 {
		return nil
	}
	return fields
}
