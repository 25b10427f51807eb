package sheet

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// fileText returns the file's content as UTF-8.
func fileText(f v1.RecordFile) ([]byte, v1.Problems) {
	if f.Encoding == "" {
		text, problems := document.Text(f.Name, f.Content)
		for i := range problems {
			problems[i].Message += ", or name its encoding, as in --encoding windows-1252"
		}
		return text, problems
	}
	at := v1.Position{File: f.Name}
	encoding, err := htmlindex.Get(f.Encoding)
	if err != nil {
		return nil, v1.Problems{
			v1.NewProblem(at, "", "--encoding: no encoding %s; use a name such as windows-1252, iso-8859-2 or shift_jis", problem.Quote(f.Encoding)),
		}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), f.Content)
	// A decoder puts the replacement character for a byte that it cannot read.
	valid, _, replaced := bytes.Cut(text, []byte(string(utf8.RuneError)))
	if replaced || err != nil {
		at.Line = 1 + bytes.Count(valid, []byte("\n"))
		return nil, v1.Problems{v1.NewProblem(at, "", "this is not %s text; name another --encoding", f.Encoding)}
	}
	return document.Text(f.Name, text)
}

// ignoresField reports whether the user leaves out the column or field with a name.
func ignoresField(f v1.RecordFile, name string) bool {
	return slices.ContainsFunc(f.IgnoreColumns, func(ignored string) bool { return sameHeading(name, ignored) })
}

// ignoresColumn reports whether the user leaves out a column, by its header or its number.
func ignoresColumn(f v1.RecordFile, header []string, index int) bool {
	return slices.Contains(f.IgnoreColumns, strconv.Itoa(index+1)) || index < len(header) && ignoresField(f, header[index])
}

// checkIgnored refuses to leave out a column that is not there, since the one that was meant would be imported.
func (im *importer) checkIgnored(h header) {
	for _, name := range im.IgnoreColumns {
		_, err := strconv.Atoi(name)
		if err != nil && !slices.ContainsFunc(h.cells, func(cell string) bool { return sameHeading(cell, name) }) {
			im.problems.Add(im.at(h.line), "", "--ignore-column: there is no column %s%s", problem.Quote(name), problem.Suggest(name, h.cells))
		}
	}
}
