package sheet

import (
	"regexp"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

var (
	fraction = regexp.MustCompile(`^[-+]?\d+([.,])\d+([eE][-+]?\d+)?$`)
	// groupedWithCommas matches 16,384 and 1,234,567.5.
	groupedWithCommas = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	swapMarks         = strings.NewReplacer(".", ",", ",", ".")
)

// numbers is what a table's numbers tell of its decimal mark.
type numbers struct {
	// mark is the first one in the table, and line where that stands.
	mark string
	line int
	// settled tells that some number has that mark where it cannot separate thousands.
	settled bool
	// doubts are the errors to report if none has.
	doubts v1.Problems
}

// readNumbers reads a cell of a number field. The value stays text, for the field to check.
func (im *importer) readNumbers(field *v1.FormField, text string, delimiter rune, at v1.Position) *v1.Node {
	if delimiter == ',' && im.DecimalMark == "" {
		return readCell(field, text)
	}
	if !field.IsList() {
		return tree.Text(im.number(field, text, at))
	}
	list := readCell(field, text)
	if strings.HasPrefix(text, "[") {
		return list
	}
	for _, part := range strings.FieldsFunc(text, func(r rune) bool { return r == ';' || r == '\n' }) {
		part = strings.TrimSpace(part)
		decimalComma := fraction.MatchString(part) && im.DecimalMark != "."
		grouped := im.DecimalMark != "" && (groupedWithCommas.MatchString(part) || groupedWithCommas.MatchString(swapMarks.Replace(part)))
		if strings.Contains(part, ",") && (decimalComma || grouped) {
			im.problems.Add(at, field.Key, "%s: %s could be one number or several; write the list as JSON, such as [1.5, 2]", field.Key, part)
			return list
		}
	}
	for _, item := range list.Items {
		item.Text = im.number(field, item.Text, at)
	}
	return list
}

// number returns a number with a decimal point and no separators. It drops separators only if the user has named the mark.
func (im *importer) number(field *v1.FormField, text string, at v1.Position) string {
	if im.DecimalMark != "" {
		return im.numberWithMark(field, text, at)
	}
	match := fraction.FindStringSubmatch(text)
	if match == nil {
		return text
	}
	n, mark := &im.numbers, match[1]
	if n.mark == "" {
		n.mark, n.line = mark, at.Line
	}
	whole := strings.Replace(text, mark, "", 1)
	decimal := strings.Replace(text, mark, ".", 1)
	switch {
	case n.mark != mark:
		im.problems.Add(
			at,
			field.Key,
			"%s and line %d differ in their decimal mark; save numbers without separators for thousands, or pass --decimal-mark",
			text,
			n.line,
		)
	case !groupedWithCommas.MatchString(strings.Replace(text, ".", ",", 1)):
		n.settled = true
	case n.doubts == nil:
		n.doubts.Add(at, field.Key, "%s: %s is ambiguous: %q may be the decimal mark or separate thousands (%s), and no other number in the file tells; "+
			"pass --decimal-mark . or --decimal-mark ,", field.Key, text, mark, whole)
	}
	return decimal
}

func (im *importer) numberWithMark(field *v1.FormField, text string, at v1.Position) string {
	pointed := text
	if im.DecimalMark == "," {
		pointed = swapMarks.Replace(text)
	}
	if strings.Contains(pointed, ",") && !groupedWithCommas.MatchString(pointed) {
		im.problems.Add(at, field.Key, "%s: %s is not a number with the decimal mark %q", field.Key, problem.Quote(text), im.DecimalMark)
	}
	return strings.ReplaceAll(pointed, ",", "")
}

// checkNumbers refuses numbers whose value is still in doubt once the whole file is read.
func (im *importer) checkNumbers() {
	if im.DecimalMark != "" && im.DecimalMark != "." && im.DecimalMark != "," {
		im.problems.Add(im.at(0), "", `--decimal-mark must be "." or ",", not %s`, problem.Quote(im.DecimalMark))
	}
	if !im.numbers.settled {
		im.problems.Merge(im.numbers.doubts)
	}
}
