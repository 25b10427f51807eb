package chart

import (
	"fmt"
	"reflect"
	"strings"
	"text/template"
)

// tracer provides the functions that follow a run through its templates: the file, the depth, the loops and the lines.
type tracer struct{ *run }

// probes returns the functions whose calls instrument has inserted. Those that take a reflect.Value return it
// unchanged.
func (t tracer) probes() template.FuncMap {
	return template.FuncMap{
		"_enter": t.enter,
		"_leave": t.leave,
		"_source": func(digest string) string {
			t.sources = append(t.sources, source{position{place: digest}, t.depth})
			return ""
		},
		"_step": func(nodes int) (string, error) { return "", t.check(t.meter.Step(nodes, t.depth)) },
		"_range": func(more int) string {
			t.ranges += more
			clear(t.drawsInItem)
			return ""
		},
		"_site": func(site string) string {
			if t.depth == 1 {
				t.site = site
			}
			return ""
		},
		"_made": func(value reflect.Value) (reflect.Value, error) { return value, t.check(t.meter.Made(value)) },
		"_read": func(value reflect.Value) (reflect.Value, error) {
			return value, t.affordCopy(value, 2) // The function may copy it.
		},
		"_text":  func(line int, text string) (string, error) { return text, t.printed(text, line, 1) },
		"_print": t.printValue,
	}
}

func (t tracer) enter() string {
	t.depth++
	return ""
}

func (t tracer) leave() string {
	last := len(t.sources) - 1
	if last >= 0 && t.sources[last].depth == t.depth {
		t.sources = t.sources[:last]
	}
	t.depth--
	return ""
}

func (t tracer) printValue(line int, value reflect.Value) (reflect.Value, error) {
	if value.Kind() == reflect.String {
		t.effects.readText(value.String())
		return value, t.printed(value.String(), line, 0)
	}
	if _, err := t.read(value); err != nil {
		return value, err
	}
	return value, t.printed(fmt.Sprint(value), line, 0)
}

// printed counts output, and records the author's line for each printed line. The first is line, and each adds advance.
func (t tracer) printed(text string, line, advance int) error {
	if err := t.meter.Made(reflect.ValueOf(text)); err != nil {
		return t.check(err)
	}
	if err := t.meter.Spend(strings.Count(text, "\n")); err != nil {
		return t.check(err)
	}
	if t.depth > 1 {
		return nil
	}
	origins := t.origins
	for part := range strings.Lines(text) {
		last := &origins[len(origins)-1]
		if *last == 0 && strings.TrimSpace(part) != "" {
			*last = int32(line)
		}
		if strings.HasSuffix(part, "\n") {
			origins = append(origins, 0)
			line += advance
		}
	}
	t.origins = origins
	return nil
}
