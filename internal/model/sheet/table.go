package sheet

import (
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

const (
	// mostTitleLines bounds the search for the header.
	mostTitleLines = 50
	// recordName heads the names where a field of the catalog is called name too.
	recordName = "record name"
)

// header is the row that names a table's columns.
type header struct {
	line      int
	delimiter rune
	cells     []string
	// fields has an entry for each cell, which is nil if the cell names none.
	fields []*v1.FormField
	// name is the column of the records' names, or -1. known counts the columns that mean something.
	name, known int
}

func reader(text string, delimiter rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = delimiter, -1, delimiter != '\t'
	return r
}

func sameHeading(a, b string) bool {
	return b != "" && strings.EqualFold(strings.Join(strings.Fields(a), " "), strings.Join(strings.Fields(b), " "))
}

// readHeader reads a line as if it were the header. A column goes by its field's key, or else by its title.
func (im *importer) readHeader(text string, line int, delimiter rune) header {
	h := header{line: line, delimiter: delimiter, name: -1}
	h.cells, _ = reader(text, delimiter).Read() // A title need not be CSV.
	fields := im.doc.Spec.Fields
	for column, cell := range h.cells {
		var field *v1.FormField
		for _, matches := range []func(v1.FormField) bool{
			func(f v1.FormField) bool { return f.Key != "" && f.Key == cell },
			func(f v1.FormField) bool { return sameHeading(cell, f.Key) },
			func(f v1.FormField) bool { return sameHeading(cell, f.Title) },
		} {
			i := slices.IndexFunc(fields, matches)
			if i >= 0 && field == nil && !ignoresColumn(im.RecordFile, h.cells, column) {
				field = &fields[i]
			}
		}
		h.fields = append(h.fields, field)
	}
	for _, wanted := range []string{cmp.Or(im.NameColumn, "name"), cmp.Or(im.NameColumn, recordName)} {
		for i, cell := range h.cells {
			if ignoresColumn(im.RecordFile, h.cells, i) {
				continue
			}
			if sameHeading(cell, wanted) || h.name < 0 && h.fields[i] != nil && sameHeading(h.fields[i].Key, wanted) {
				h.name = i
			}
		}
	}
	for i := range h.cells {
		if h.fields[i] != nil || i == h.name {
			h.known++
		}
	}
	return h
}

// findHeader takes the line and the delimiter that name the most columns.
func (im *importer) findHeader(lines []string) (best header) {
	for i, line := range lines[:min(len(lines), mostTitleLines)] {
		for _, delimiter := range ",;\t" {
			h := im.readHeader(line, i+1, delimiter)
			if h.known > best.known {
				best = h
			}
		}
	}
	return best
}

func (im *importer) readTable(text string) (rows []row) {
	if im.doc == nil {
		return nil
	}
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n") // Excel's "CSV (Macintosh)".
	}
	lines := strings.SplitAfterN(text, "\n", mostTitleLines+1)
	h := im.findHeader(lines)
	if !im.checkHeader(h) || !im.checkSize(h, lines) {
		return nil
	}
	for i, line := range lines[:h.line-1] {
		cells, _ := reader(line, h.delimiter).Read()
		if len(slices.DeleteFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) == "" })) > 1 {
			im.problems.Warn(im.at(i+1), "", "this row is not imported: it stands above the header, on line %d", h.line)
		}
	}
	stated := []string{}
	for _, field := range h.fields {
		if field != nil {
			stated = append(stated, field.Key)
		}
	}
	for r := reader(strings.Join(lines[h.line:], ""), h.delimiter); ; {
		cells, err := r.Read()
		mistake, ok := errors.AsType[*csv.ParseError](err)
		if ok {
			im.problems.Add(im.at(h.line+mistake.StartLine), "", "this row is not CSV: %v", mistake.Err)
		}
		if errors.Is(err, io.EOF) {
			return rows
		}
		if err == nil && strings.TrimSpace(strings.Join(cells, "")) != "" {
			line, _ := r.FieldPos(0)
			rows = append(rows, im.tableRow(h, cells, im.at(h.line+line), stated))
		}
	}
}

// checkHeader refuses a column that would be lost.
func (im *importer) checkHeader(h header) bool {
	at := im.at(h.line)
	keys := append(im.stored.Schema.Keys(), cmp.Or(im.NameColumn, "name"))
	switch {
	case h.known == 0:
		im.problems.Add(at, "", "no row is a header: none names a column of catalog %s, which has %s", im.stored.Name, strings.Join(keys, ", "))
	case h.name < 0 && im.NameColumn != "":
		im.problems.Add(at, "", "--name-column: there is no column %s%s", problem.Quote(im.NameColumn), problem.Suggest(im.NameColumn, h.cells))
	case h.name >= 0 && h.fields[h.name] != nil && h.fields[h.name].IsSecret():
		im.problems.Add(at, "", passwordAsName, h.fields[h.name].Key)
	}
	if h.known > 0 {
		im.checkIgnored(h)
	}
	for i, cell := range h.cells {
		field := h.fields[i]
		switch {
		case ignoresColumn(im.RecordFile, h.cells, i):
		case field == nil && i != h.name && strings.TrimSpace(cell) != "":
			advice := problem.Suggest(strings.TrimSpace(cell), keys)
			im.problems.Add(
				at,
				cell,
				"column %s is no field of catalog %s%s (to leave it out, pass --ignore-column %[1]s)",
				problem.Quote(cell),
				im.stored.Name,
				advice,
			)
		case field != nil && slices.Index(h.fields, field) < i:
			im.problems.Add(at, field.Key, "two columns are for the field %s; remove one", field.Key)
		}
	}
	return !im.problems.Failed()
}

func (im *importer) tableRow(h header, cells []string, at v1.Position, stated []string) row {
	r := row{values: &v1.Node{Kind: v1.MapNode, At: at}, stated: stated}
	for i, cell := range cells {
		text := unguard(cell)
		if i == h.name {
			r.name = text
		}
		switch {
		case text == "" || ignoresColumn(im.RecordFile, h.cells, i):
		case i < len(h.fields) && h.fields[i] != nil:
			value := readCell(h.fields[i], text)
			if h.fields[i].Type == "number" {
				value = im.readNumbers(h.fields[i], text, h.delimiter, at)
			}
			value.Place(at)
			r.values.Items = append(r.values.Items, value.Named(h.fields[i].Key))
		case i != h.name:
			im.problems.Add(
				at,
				"",
				"this row has a value in column %d, which has no header; put quotes around a value that holds %q, or pass --ignore-column %[1]d",
				i+1,
				h.delimiter,
			)
		}
	}
	return r
}

// readCell leaves a value as text, for its field to read. A list is a JSON array, or items with separators.
func readCell(field *v1.FormField, text string) *v1.Node {
	if !field.IsList() {
		return tree.Text(text)
	}
	list := &v1.Node{}
	if list.UnmarshalJSON([]byte(text)) == nil && list.Kind == v1.ListNode {
		return list
	}
	list = &v1.Node{Kind: v1.ListNode}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(",;\n", r) }) {
		item = strings.TrimSpace(item)
		if item != "" {
			list.Items = append(list.Items, tree.Text(item))
		}
	}
	return list
}
