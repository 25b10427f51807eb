package engine

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func (w *printer) toJSON(value any, indent string, escapeHTML bool) markup {
	plain, m := w.plain(value, true)
	w.ensureFits(jsonSize(plain, 0, len(indent)))
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(escapeHTML)
	if err := encoder.Encode(plain); err != nil {
		w.fail("%s: %v", w.subject(), err)
	}
	w.allocate(text.Len())
	encoded := strings.TrimSuffix(text.String(), "\n")
	return markup{{text: encoded, alone: asJSON{}, mark: m | w.unsetMark(value), hole: true}}
}

// jsonSize estimates the text of a value, which may hold one long string many times.
func jsonSize(value any, depth, indent int) float64 {
	size := float64(8 + depth*indent)
	switch v := value.(type) {
	case string:
		size += 2 * float64(len(v))
	case []any:
		for _, item := range v {
			size += jsonSize(item, depth+1, indent)
		}
	case map[string]any:
		for key, item := range v {
			size += float64(len(key)) + jsonSize(item, depth+1, indent)
		}
	}
	return size
}

// toYAML prints block YAML in which every key and scalar is a hole. What is
// printed first continues the current line; later lines start with margin.
func (w *printer) toYAML(value any, margin string) {
	if len(margin) > 2*v1.MaxNodeDepth {
		w.failLimit("%d levels in one value", v1.MaxNodeDepth)
	}
	list, isList := value.([]any)
	object, isMap := value.(map[string]any)
	switch {
	case w.unsetMark(value) != 0 && len(w.out) == 0: // Within a list or a map, null is a value.
		w.emit(piece{text: "null", alone: asJSON{}, mark: forUnset, hole: true})
	case value == nil:
		w.emit(piece{text: "null"})
	case isList && len(list) == 0:
		w.emit(piece{text: "[]"})
	case isMap && len(object) == 0:
		w.emit(piece{text: "{}"})
	case isList:
		lead := ""
		for _, item := range list {
			w.emit(piece{text: lead + "- "})
			w.toYAML(item, margin+"  ")
			lead = "\n" + margin
		}
	case isMap:
		for i, key := range w.sortedKeys(object) {
			if i > 0 {
				w.emit(piece{text: "\n" + margin})
			}
			w.toYAML(w.keyMark(key).text(key), margin)
			w.yamlEntry(object[key], margin)
		}
	default:
		p := w.hole(value)
		if describe(value) == "text" {
			p.alone = p.text
			p.text = w.quoteYAML(p.text)
			p.mark |= fromString
		}
		w.emit(p)
	}
}

func (w *printer) yamlEntry(value any, margin string) {
	list, _ := value.([]any)
	object, _ := value.(map[string]any)
	switch {
	case len(object) > 0:
		margin += "  "
		fallthrough
	case len(list) > 0:
		w.emit(piece{text: ":\n" + margin})
	default:
		w.emit(piece{text: ": "})
	}
	w.toYAML(value, margin)
}

// quoteYAML writes a string on one line, so that it reads back at any indentation.
func (w *printer) quoteYAML(text string) string {
	const longestPlain = 256
	if isWord(text) {
		return text
	}
	w.ensureFits(4 * float64(len(text)))
	if len(text) <= longestPlain && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		w.spend(100)
		encoded, err := yaml.Marshal(text)
		if err == nil && bytes.Count(encoded, []byte("\n")) == 1 && text != "<<" {
			return string(encoded[:len(encoded)-1])
		}
	}
	return strconv.Quote(text)
}

// isWord reports whether YAML surely reads text, written bare, as that string.
func isWord(text string) bool {
	for i, c := range []byte(text) {
		letter := 'a' <= c|' ' && c|' ' <= 'z'
		if !letter && (i == 0 || !strings.ContainsRune("0123456789-_./", rune(c))) {
			return false
		}
	}
	return text != "" && (len(text) > len("false") || !strings.ContainsRune("yntfo", rune(text[0]|' ')))
}
