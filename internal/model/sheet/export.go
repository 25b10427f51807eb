package sheet

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
)

// WriteCSV writes a catalog's records without their passwords. Importing that changes nothing.
func WriteCSV(w io.Writer, doc *v1.CatalogDocument) error {
	fields := slices.DeleteFunc(slices.Clone(doc.Spec.Fields), func(f v1.FormField) bool { return f.Key == "" || f.IsSecret() })
	heading := []string{"name"}
	if slices.ContainsFunc(doc.Spec.Fields, func(f v1.FormField) bool { return sameHeading("name", f.Key) || sameHeading("name", f.Title) }) {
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

func writeCell(value *v1.Node) string {
	switch {
	case value.Absent() || form.IsKeep(value):
		return ""
	case value.Kind == v1.StringNode:
		return guard(value.Text)
	}
	return guardInside(string(value.AppendJSON(nil)))
}

// needsGuard reports whether a spreadsheet could take text for a formula, or an import would trim it.
func needsGuard(text string) bool {
	text = strings.TrimLeft(text, "'") // Or a guard could not be told from the text's own apostrophe.
	first, _ := utf8.DecodeRuneInString(text)
	return strings.ContainsRune("=+-@＝＋－＠", first) || strings.TrimSpace(text) != text
}

// guard puts an apostrophe first, which tells a spreadsheet that the rest is text.
func guard(text string) string {
	text = guardInside(text)
	if needsGuard(text) {
		return "'" + text
	}
	return text
}

// innerFormula matches where a spreadsheet that splits on semicolons or tabs would start a cell with a formula. Quotes
// around the value do not help, since for that spreadsheet they stand in the middle of a cell.
var innerFormula = regexp.MustCompile(`([;\t\r\n])(['" ]*[-=+@＝＋－＠])`)

// guardInside puts an apostrophe at each such place.
func guardInside(text string) string { return innerFormula.ReplaceAllString(text, "$1'$2") }

func unguard(cell string) string {
	cell = innerFormula.ReplaceAllStringFunc(cell, func(found string) string { return found[:1] + strings.TrimPrefix(found[1:], "'") })
	text, guarded := strings.CutPrefix(cell, "'")
	if guarded && needsGuard(text) {
		return text
	}
	return strings.TrimSpace(cell)
}
