package sheet

import (
	"unicode"

	"github.com/slipway-fleet/slipway/internal/model/document"
)

// maxCells bounds a table, whose rows may be wide as well as many.
const maxCells = 3_000_000

// checkSize refuses a table that is too large, before a record is made of any row.
func (im *importer) checkSize(h header, lines []string) bool {
	rows, cells := 0, 0
	quoted, blank := false, true
	for _, line := range lines[h.line:] {
		for _, c := range line {
			switch {
			case c == '"':
				quoted = !quoted
			case c == h.delimiter && !quoted:
				cells++
			case c == '\n' && !quoted:
				blank = true
			case blank && !unicode.IsSpace(c):
				rows, blank = rows+1, false
			}
		}
	}
	if rows > document.MaxRecords || rows+cells > maxCells {
		im.problems.Add(im.at(h.line), "", "the table exceeds the limit of %d rows or %d cells", document.MaxRecords, maxCells)
		return false
	}
	return true
}
