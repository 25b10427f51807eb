package sheet

import (
	"encoding/csv"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/form"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// WriteCSV writes a catalog's records without their passwords. Importing that changes nothing.
func WriteCSV(w io.Writer, doc *document.Catalog) error {
	fields := slices.DeleteFunc(slices.Clone(doc.Spec.Fields), func(f form.Field) bool { return f.Key == "" || f.IsSecret() })
	heading := []string{"name"}
	if slices.ContainsFunc(doc.Spec.Fields, func(f form.Field) bool { return sameHeading("name", f.Key) || sameHeading("name", f.Title) }) {
		heading[0] = recordName
	}
	for _, f := range fields {
		heading = append(heading, f.Key)
	}
	rows := [][]string{heading}
	for _, record := range doc.Spec.Records {
		cells := []string{guard(record.Name)}
		for _, f := range fields {
			cells = append(cells, writeCell(record.Values.Get(f.Key)))
		}
		rows = append(rows, cells)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func writeCell(value *tree.Node) string {
	switch {
	case value.Absent():
		return ""
	case value.Kind == tree.String:
		return guard(value.Text)
	}
	return string(value.AppendJSON(nil))
}

// needsGuard reports whether a spreadsheet could take text for a formula, or an import would trim it.
func needsGuard(text string) bool {
	text = strings.TrimLeft(text, "'") // Or a guard could not be told from the text's own apostrophe.
	first, _ := utf8.DecodeRuneInString(text)
	return strings.ContainsRune("=+-@＝＋－＠", first) || strings.TrimSpace(text) != text
}

// guard puts an apostrophe first, which tells a spreadsheet that the rest is text.
func guard(text string) string {
	if needsGuard(text) {
		return "'" + text
	}
	return text
}

func unguard(cell string) string {
	if text, guarded := strings.CutPrefix(cell, "'"); guarded && needsGuard(text) {
		return text
	}
	return strings.TrimSpace(cell)
}
