package tree

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// AppendYAML appends what YAML returns for a value, given the JSON that Node.AppendJSON has written for it.
// The usual manifest is converted in one pass, with no tree. Any other is left to YAML.
func AppendYAML(out, json []byte) ([]byte, error) {
	t := transcoder{rest: string(json), out: out}
	if t.atCollection() && t.collection(0) && t.rest == "" {
		return t.out, nil
	}
	var root v1.Node
	if err := root.UnmarshalJSON(json); err != nil {
		return nil, err
	}
	text, err := YAML(&root)
	if err != nil {
		return nil, err
	}
	return append(out, text...), nil
}

// transcoder turns compact JSON into block YAML, spelled as the YAML library spells it.
// Its methods report false at anything that is rare enough to be left to the library.
type transcoder struct {
	rest string
	out  []byte
}

// maxSimpleKey is the longest key that is written without a question mark.
const maxSimpleKey = 128

// skip consumes a byte, if it comes next.
func (t *transcoder) skip(c byte) bool {
	if t.rest == "" || t.rest[0] != c {
		return false
	}
	t.rest = t.rest[1:]
	return true
}

// atCollection reports whether a list or a map comes next that is not empty.
func (t *transcoder) atCollection() bool {
	return len(t.rest) > 1 && (t.rest[0] == '{' && t.rest[1] != '}' || t.rest[0] == '[' && t.rest[1] != ']')
}

func (t *transcoder) indent(width int) {
	for range width {
		t.out = append(t.out, ' ')
	}
}

// collection writes the first item on the current line, and the others at the margin.
func (t *transcoder) collection(margin int) bool {
	if margin > v1.MaxNodeDepth/2 { // It may be nested too deeply.
		return false
	}
	next, end := t.item, byte(']')
	if t.rest[0] == '{' {
		next, end = t.entry, '}'
	}
	t.rest = t.rest[1:]
	for next(margin) {
		if !t.skip(',') {
			return t.skip(end)
		}
		t.indent(margin)
	}
	return false
}

// item writes one item of a list.
func (t *transcoder) item(margin int) bool {
	t.out = append(t.out, "- "...)
	if t.atCollection() {
		return t.collection(margin + 2)
	}
	return t.scalar(margin + 2)
}

// entry writes one key of a map, with its value.
func (t *transcoder) entry(margin int) bool {
	key, ok := t.readString()
	if !ok || len(key.text) > maxSimpleKey || key.multiline || !t.skip(':') {
		return false
	}
	t.inline(key)
	if !t.atCollection() {
		t.out = append(t.out, ": "...)
		return t.scalar(margin + 2)
	}
	if t.rest[0] == '{' { // A list starts under its key.
		margin += 2
	}
	t.out = append(t.out, ":\n"...)
	t.indent(margin)
	return t.collection(margin)
}

// scalar writes a scalar or an empty collection, and ends the line. The margin is that of a block scalar.
func (t *transcoder) scalar(margin int) bool {
	if !strings.HasPrefix(t.rest, `"`) {
		return t.verbatim()
	}
	s, ok := t.readString()
	switch {
	case !ok:
		return false
	case s.multiline && !needsQuotes(s.text):
		t.literal(s.text, margin)
	default:
		t.inline(s)
		t.out = append(t.out, '\n')
	}
	return true
}

// verbatim copies what is spelled alike in both languages: a number, a boolean, null or an empty collection.
func (t *transcoder) verbatim() bool {
	end := strings.IndexAny(t.rest, ",]}")
	if end <= 0 {
		return false
	}
	if t.rest[0] == '[' || t.rest[0] == '{' {
		end++
	}
	t.out = append(append(t.out, t.rest[:end]...), '\n')
	t.rest = t.rest[end:]
	return true
}

// jsonString is a string whose JSON is also its double-quoted form in YAML.
type jsonString struct {
	quoted, text string
	// word is true if the text has only letters, digits and signs that mean nothing after its first character.
	word      bool
	multiline bool
}

func (t *transcoder) readString() (s jsonString, ok bool) {
	if !strings.HasPrefix(t.rest, `"`) {
		return s, false
	}
	end := 1
	for end < len(t.rest) && inWord(t.rest[end]) {
		end++
	}
	s.word = strings.HasPrefix(t.rest[end:], `"`)
	if !s.word {
		end = closingQuote(t.rest)
	}
	if end < 0 {
		return s, false
	}
	s.quoted, s.text, t.rest = t.rest[:end+1], t.rest[1:end], t.rest[end+1:]
	if s.word {
		return s, true
	}
	text, err := strconv.Unquote(s.quoted)
	s.text, s.multiline = text, strings.Contains(text, "\n")
	return s, err == nil && !mayBeTimestamp(text)
}

func inWord(c byte) bool { return 'a' <= c|' ' && c|' ' <= 'z' || '-' <= c && c <= '9' }

// closingQuote returns the index at which the first string of some JSON ends. It returns -1 if YAML would escape
// one of its characters in another way.
func closingQuote(json string) int {
	const lastUnescaped = '\uFFFC'
	for i := 1; i+1 < len(json); {
		r, size := utf8.DecodeRuneInString(json[i:])
		switch {
		case r == '"':
			return i
		case r == '\\' && strings.IndexByte(`"\nt`, json[i+1]) >= 0:
			size++
		case r == '\\' || r > lastUnescaped || !unicode.IsPrint(r):
			return -1
		}
		i += size
	}
	return -1
}

// mayBeTimestamp finds the one kind of text that the library quotes and ambiguous does not: a time with a decimal comma.
func mayBeTimestamp(text string) bool {
	return strings.IndexByte(text, '-') == len("2006") && text[0] <= '9' && strings.Contains(text, ",")
}

// inline writes a string on the current line.
func (t *transcoder) inline(s jsonString) {
	var quote bool
	if s.word {
		quote = ambiguous(s.text) || startsWithIndicator(s.text)
	} else {
		quote = needsQuotes(s.text) || startsWithIndicator(s.text) || holdsIndicator(s.text)
	}
	if quote {
		t.out = append(t.out, s.quoted...)
	} else {
		t.out = append(t.out, s.text...)
	}
}

// startsWithIndicator reports whether YAML would read the start of text, which is not empty, as structure.
func startsWithIndicator(text string) bool {
	switch text[0] {
	case '#', ',', '[', ']', '{', '}', '&', '*', '!', '|', '>', '\'', '"', '%', '@', '`':
		return true
	case '-', '?', '.':
		return text == "-" || text == "?" || strings.HasPrefix(text, "- ") || strings.HasPrefix(text, "? ") ||
			strings.HasPrefix(text, "---") || strings.HasPrefix(text, "...")
	}
	return false
}

// holdsIndicator reports whether a plain scalar would end before text does.
func holdsIndicator(text string) bool {
	return strings.Contains(text, ": ") || strings.Contains(text, " #") ||
		strings.HasSuffix(text, ":") || strings.HasSuffix(text, " ")
}

// literal writes text of several lines as a block scalar.
func (t *transcoder) literal(text string, margin int) {
	header := "|\n"
	switch {
	case !strings.HasSuffix(text, "\n"):
		header = "|-\n"
	case strings.HasSuffix(text, "\n\n"):
		header = "|+\n"
	}
	t.out = append(t.out, header...)
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		if line != "" {
			t.indent(margin)
		}
		t.out = append(append(t.out, line...), '\n')
	}
}
