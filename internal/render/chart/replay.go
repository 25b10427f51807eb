package chart

import (
	"reflect"
	"text/template"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// Clusters mostly give a chart the same values but for a name or two, and most files read neither. So the first run of a
// layout is recorded, and later ones take from it the output of each file that cannot tell the difference.
//
// A file can tell by reading a string that differs, by drawing a random value, by a lookup, or from what an earlier file has
// left in the context. Any use of a string's content passes through a probe. Only whether it is empty does not, and that
// is the same throughout a layout.

// recording is what a successful run has made.
type recording struct {
	// texts are those of the layout's holes.
	texts []string
	// files are by their index in the layout, and crds is for the folders of that name.
	files []*fileOutput
	crds  *fileOutput
}

// fileOutput is what one file has printed, and what that took.
type fileOutput struct {
	effects
	objects []Object
	// text and origins are let go once they have been parsed.
	text    string
	origins []int32

	usage                   engine.Usage
	bytes, nodes, evaluated int
}

// effects are what a file's run depends on and does, beside printing.
type effects struct {
	// watched are the input's texts, in a run that is being recorded. read are those whose content the file has used.
	watched, read sets.Set[string]
	// varies tells that it may give another result for the same texts, and mutates that it changes the context.
	varies, mutates bool
	apiQuestions
}

func (e *effects) readText(text string) {
	if e.watched.Has(text) {
		e.read.Insert(text)
	}
}

// readAll notes the texts in a value, which the meter must have accepted.
func (e *effects) readAll(value reflect.Value) {
	if len(e.watched) == len(e.read) {
		return
	}
	visit(value, func(inner reflect.Value) {
		if inner.Kind() == reflect.String {
			e.readText(inner.String())
		}
	})
}

// visit calls a function for a value, and for all that its maps and lists hold.
func visit(value reflect.Value, each func(reflect.Value)) {
	value = concrete(value)
	each(value)
	switch {
	case value.Kind() == reflect.Map:
		for entries := value.MapRange(); entries.Next(); {
			visit(entries.Value(), each)
		}
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() != reflect.Uint8:
		for i := range value.Len() {
			visit(value.Index(i), each)
		}
	}
}

// read counts a traversal of a value, and returns about how long it is when printed.
func (r *run) read(value reflect.Value) (bytes int, err error) {
	if bytes, err = r.meter.Read(value); err != nil {
		return 0, r.check(err)
	}
	r.effects.readAll(value)
	return bytes, nil
}

// replay decides, for one run, which files need not run.
type replay struct {
	// recorded is nil if all must.
	recorded *recording
	// changed are the recorded texts that this run has others for.
	changed []string
}

func newReplay(recorded *recording, texts []string) replay {
	p := replay{recorded: recorded}
	for i := 0; recorded != nil && i < len(texts); i++ {
		if texts[i] != recorded.texts[i] {
			p.changed = append(p.changed, recorded.texts[i])
		}
	}
	return p
}

func (p *replay) differs(file *fileOutput) bool { return file.varies || file.read.HasAny(p.changed...) }

// output returns that of a file, or nil if it must run.
func (p *replay) output(index int) *fileOutput {
	if p.recorded == nil {
		return nil
	}
	file := p.recorded.files[index]
	if p.differs(file) || file.mutates {
		return nil
	}
	return file
}

// ran ends the replay if a file may have left the context otherwise than it did in the recording.
func (p *replay) ran(index int, now *fileOutput) {
	if p.recorded == nil {
		return
	}
	before := p.recorded.files[index]
	if p.differs(before) && (before.mutates || now.mutates) {
		p.recorded = nil
	}
}

// sharedState tells which maps and lists belong to the context, which outlasts a file.
type sharedState struct {
	addresses map[uintptr]bool
	// open tells that a file has put its own into the context, so that any may be there.
	open bool
}

func (s *sharedState) has(value reflect.Value) bool {
	switch value.Kind() {
	case reflect.Map, reflect.Slice, reflect.Pointer:
		return s.open || s.addresses[value.Pointer()]
	default:
		return false
	}
}

// willMerge notes a merge, which can change any map in its target. The meter must have accepted that.
func (r *run) willMerge(target map[string]any) {
	visit(reflect.ValueOf(target), func(inner reflect.Value) {
		if inner.Kind() != reflect.Slice && r.shared.has(inner) {
			r.effects.mutates, r.shared.open = true, true
		}
	})
}

// watchedFunctions returns those of sprig that change an argument, or that read a string which no probe sees.
func (r *run) watchedFunctions() template.FuncMap {
	all := template.FuncMap{
		"set": func(object map[string]any, key string, value any) map[string]any {
			if r.shared.has(reflect.ValueOf(object)) {
				kind := reflect.ValueOf(value).Kind()
				r.effects.mutates = true
				r.shared.open = r.shared.open || kind == reflect.Map || kind == reflect.Slice
			}
			object[key] = value
			return object
		},
		"unset": func(object map[string]any, key string) map[string]any {
			r.effects.mutates = r.effects.mutates || r.shared.has(reflect.ValueOf(object))
			delete(object, key)
			return object
		},
		"sortAlpha": func(list any) []string {
			_, inPlace := list.([]string)
			r.effects.mutates = r.effects.mutates || inPlace && r.shared.has(reflect.ValueOf(list))
			return library()["sortAlpha"].(func(any) []string)(list)
		},
	}
	for _, name := range []string{"kindIs", "typeIs", "typeIsLike"} {
		is := library()[name].(func(string, any) bool)
		all[name] = func(kind string, value any) (bool, error) {
			r.effects.readText(kind)
			return is(kind, value), r.check(limiter{r}.guardKey(reflect.ValueOf(kind)))
		}
	}
	return all
}
