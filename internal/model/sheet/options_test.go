package sheet_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/sheet"
)

func TestANumberIsNeverGuessed(t *testing.T) {
	t.Parallel()
	const schema = "{key: n, type: number, optional: true}, {key: list, type: number, minItems: 0, maxItems: 3}"
	for _, test := range []struct{ content, mark, want string }{
		{"name;n\na;16.384", "", `m.csv:2: n: 16.384 is ambiguous: "." may be the decimal mark or separate thousands (16384)`},
		{"name;n\na;1\nb;-16,384", "", "m.csv:3: n: -16,384 is ambiguous"},
		{"name\tn\na\t16.384", "", "16.384 is ambiguous"},
		{"name;list\na;1, 16.384", "", "16.384 is ambiguous"},
		{"name,n\na,16.384", "", `"n":16.384`},
		{"name;n\na;16,384\nb;0,125", "", `"n":16.384`},
		{"name;n\na;16.384\nb;1.5", "", `"n":16.384`},
		{"name;n\na;1024,384", "", `"n":1024.384`},
		{"name;n\na;16.384", ",", `"n":16384`},
		{"name;n\na;16,384", ",", `"n":16.384`},
		{"name;n\na;16,384", ".", `"n":16384`},
		{"name,n\na,\"1.234.567,5\"", ",", `"n":1234567.5`},
		{"name;n\na;1.5", ",", `"1.5" is not a number with the decimal mark ","`},
		{"name;n\na;1", "comma", "--decimal-mark must be"},
		{"name;list\na;80,443", "", "80,443 could be one number or several"},
		{"name;list\na;80,443", ".", "80,443 could be one number or several"},
		{"name;list\na;\"1,5;2,5\"", ",", "1,5 could be one number or several"},
		{"name;list\na;1,2,3", "", `"list":[1,2,3]`},
		{"name;list\na;[16.384,2]", ",", `"list":[16.384,2]`},
	} {
		got := imported(stored(t, schema, ""), v1.RecordFile{Name: "m.csv", Content: []byte(test.content), DecimalMark: test.mark})
		if !strings.Contains(got, test.want) {
			t.Errorf("%q with %q:\n got %s\nwant %s", test.content, test.mark, got, test.want)
		}
	}
}

func TestAColumnCanBeLeftOut(t *testing.T) {
	t.Parallel()
	const kept = `"a"{"ip":"1","load":2}`
	for _, test := range []struct{ content, ignore, want string }{
		{"name,ip,Notes\na,1,x", "", `to leave it out, pass --ignore-column "Notes"`},
		{"name,ip,Notes\na,1,x", "notes", kept},
		{"name,ip\na,1,x", "3", kept},
		{"name,ip,load\na,1,9", "load", kept},
		{"name,ip,load\na,1,9", "lod", `there is no column "lod"; did you mean "load"?`},
		{"name,ip\nb,7", "name", `"7"{"ip":"7"}`},
		{"- {name: a, ip: 1, load: 9, notes: x}", "notes load", kept},
	} {
		into := stored(t, fields, "{name: a, values: {ip: 0, load: 2}}")
		got := imported(into, v1.RecordFile{Name: "m", Content: []byte(test.content), IgnoreColumns: strings.Fields(test.ignore)})
		if !strings.Contains(got, test.want) {
			t.Errorf("%q without %q:\n got %s\nwant %s", test.content, test.ignore, got, test.want)
		}
	}
}

func TestAnEncodingCanBeNamed(t *testing.T) {
	t.Parallel()
	for encoding, want := range map[string]string{
		"Windows-1252": `"Tromsø €"`,
		"":             "--encoding windows-1252",
		"utf-8":        "m.csv:2: this is not utf-8 text",
		"ansi":         `no encoding "ansi"`,
	} {
		got := imported(stored(t, fields, ""), v1.RecordFile{Name: "m.csv", Content: []byte("name,ip\nTroms\xf8 \x80,1\n"), Encoding: encoding})
		if !strings.Contains(got, want) {
			t.Errorf("%q:\n got %s\nwant %s", encoding, got, want)
		}
	}
}

func TestAnExportRunsNoFormulaWhereverASpreadsheetSplitsIt(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"a;=1+1", "a\t@b", "a\n+1", "a; -1", `a;"=1`, "a;'=1", ";=1;=2", "a;\t=1"} {
		c := stored(t, fields, fmt.Sprintf("{name: %q, values: {ip: %[1]q, tags: [%[1]q]}}", text))
		var table bytes.Buffer
		if err := sheet.WriteCSV(&table, c.Document()); err != nil {
			t.Fatal(err)
		}
		for cell := range strings.FieldsFuncSeq(table.String(), func(r rune) bool { return strings.ContainsRune(";\t\n", r) }) {
			if strings.IndexAny(strings.TrimLeft(cell, `" `), "=+-@") == 0 {
				t.Errorf("%q may run as a formula in:\n%s", cell, &table)
			}
		}
		if got := imported(c, file("m.csv", table.String())); got != describe(c) {
			t.Errorf("\n got %s\nwant %s", got, describe(c))
		}
	}
}
