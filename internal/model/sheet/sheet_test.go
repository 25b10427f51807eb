package sheet_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/sheet"
)

const fields = `{key: ip, type: string, title: IP address, unique: true}, {key: load, type: number, optional: true}, {key: gpu, type: boolean, optional: true},
  {key: tags, type: string, minItems: 0, maxItems: 3}, {key: pw, type: string, format: password, optional: true}`

func stored(t *testing.T, fields, records string) *inventory.Catalog {
	t.Helper()
	nodes, _ := document.Parse("c.yaml", fmt.Appendf(nil, "{apiVersion: slipway.dev/v1, kind: Catalog, metadata: {name: m}, spec: {fields: [%s], records: [%s]}}", fields, records))
	set, _ := document.Decode(nodes)
	c := inventory.Compile(set.Catalogs[0], nil, nil)
	if c.Problems.Failed() {
		t.Fatal(c.Problems)
	}
	return c
}

// imported returns a catalog's records after an import, with their passwords; or the errors.
func imported(into *inventory.Catalog, file v1.RecordFile) string {
	doc, problems := sheet.Import("m", into, file)
	if problems.Failed() {
		return problems.Error()
	}
	return describe(inventory.Compile(doc, into, nil))
}

func describe(c *inventory.Catalog) (text string) {
	if c.Problems.Failed() {
		return c.Problems.Error()
	}
	for _, record := range c.Records {
		text += fmt.Sprintf("%q%s", record.Name, record.Answers.Revealed().AppendJSON(nil))
	}
	return text
}

func file(name, content string) v1.RecordFile {
	return v1.RecordFile{Name: name, Content: []byte(content)}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = `"a"{"gpu":true,"ip":"1.30","load":0.5,"tags":["x","y"]}"b"{"ip":"007"}`
	const clean = "name,ip,load,gpu,tags\na,1.30,0.5,true,\"[\"\"x\"\",\"\"y\"\"]\"\nb,007,,,\n"
	utf16 := "\xff\xfe"
	for _, b := range []byte("name\tip\tload\tgpu\ttags\r\na\t1.30\t0.5\tTRUE\tx, y\r\nb\t007\r\n") {
		utf16 += string([]byte{b, 0})
	}
	for name, content := range map[string]string{
		"clean.csv":        clean,
		"excel.csv":        "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"macintosh.csv":    strings.ReplaceAll(clean, "\n", "\r"),
		"no extension":     strings.TrimSpace(clean),
		"unicode text.txt": utf16,
		"norwegian.csv":    "sep=;\nNAME;Ip Address;Load;GPU;Tags\na;1.30;0,5;yes;x,y\nb;007;;;\n",
		"titled.csv":       "Name: our 19\" machines,,,,,\nTags,,,,,\n,,,,,\n,Name,IP,load,gpu,tags\n\n,a,1.30,0.5,TRUE,x;y\n,,,,,\n , b , 007\n",
		"typed.csv":        "tags, gpu, load, ip, name\n\"x,y\", on, 0.5, \"1.30\", a\n,,,007,b\n",
		"records.yaml":     "- {name: a, values: {ip: 1.30, load: 0.5, gpu: true, tags: [x, y]}}\n- {name: b, values: {ip: 007}}",
		"flat":             "records:\n- {name: a, ip: 1.30, load: 0.5, gpu: true, tags: [x, y]}\n- {name: b, ip: 007}",
	} {
		if got := imported(stored(t, fields, ""), file(name, content)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestTheRowAtFaultIsNamed(t *testing.T) {
	for content, want := range map[string]string{
		"Title\n\nname,ip,load\na,1,2\n\nb,2,many\n": `m.csv:6: catalog m: record b: load: "many" is not`,
		"name,ip\na,\"1\n2\"\nb,\n":                  "m.csv:4: catalog m: record b: ip is required",
		"name,ip\na,1\nb,2\na,3\n":                   "m.csv:4: record a is here twice, first on line 2",
		"ip\n1\n1\n":                                 "m.csv:3: record 1 is here twice",
		"name,ip\na,1\nb,1\n":                        "m.csv:3: catalog m: record b: ip must be unique",
		"name,ip\na,1,2\n":                           "m.csv:2: this row has a value in column 3",
		"name,ip\na,\"1\nb,2\n":                      "m.csv:2: this row is not CSV",
		"name;ip;load\na;1;16.384\nb;2;1,5\n":        "m.csv:3: 1,5 and line 2 differ in their decimal mark",
		"name,ip,lod\n":                              `m.csv:1: column "lod" is no field of catalog m; did you mean "load"?`,
		"name,ip,IP address\n":                       "two columns are for the field ip",
		"a,1\nb,2\n":                                 "no row is a header",
		"":                                           "no row is a header",
		"name,ip\nTroms\xf8,1\n":                     "m.csv:2: this is not UTF-8",
	} {
		if got := imported(stored(t, fields, ""), file("m.csv", content)); !strings.Contains(got, want) {
			t.Errorf("%q:\n got %s\nwant %s", content, got, want)
		}
	}
}

func TestHowRecordsAreNamed(t *testing.T) {
	for _, test := range []struct{ fields, column, content, want string }{
		{fields, "Host", "host,ip\nh,1", `"h"{"ip":"1"}`},
		{fields, "ip", "IP address\n1", `"1"{"ip":"1"}`},
		{fields, "", "load,ip\n2,1", `"1"{"ip":"1","load":2}`},
		{fields, "host", "name,ip\nh,1", `there is no column "host"`},
		{fields, "pw", "ip,pw\n1,hunter2", "pw is a password"},
		{"{key: name, type: string}", "", "Name\nn", `"n"{"name":"n"}`},
		{"{key: pw, type: string, format: password, unique: true}", "", "pw\nhunter2", "no unique field to name it by"},
	} {
		if got := imported(stored(t, test.fields, ""), v1.RecordFile{Name: "m.csv", Content: []byte(test.content), NameColumn: test.column}); !strings.Contains(got, test.want) {
			t.Errorf("%q:\n got %s\nwant %s", test.content, got, test.want)
		}
	}
}

func TestAnImportKeepsWhatItDoesNotSpeakOf(t *testing.T) {
	c := stored(t, fields, "{name: a, values: {ip: 1, load: 2, gpu: true, pw: hunter2}}, {name: b, values: {ip: 2}}")
	if got, want := imported(c, file("m.csv", "name,load,pw\na,,\n")), `"a"{"gpu":true,"ip":"1","pw":"hunter2"}"b"{"ip":"2"}`; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestCommandersCatalogBringsItsFields(t *testing.T) {
	const export = `{"name": "Hosts", "slug": "hosts", "params": [{"header": "Host"}, {"key": "ip", "type": "string", "title": "IP", "unique": true},
	  {"key": "n", "type": "number", "title": "N"}], "resources": [{"values": {"ip": "192.0.2.1", "n": 9007199254740993, "x-commander-record-id": "7"}}]}`
	if got, want := imported(nil, file("hosts.json", export)), `"192.0.2.1"{"ip":"192.0.2.1","n":9007199254740993}`; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
	if got := imported(stored(t, fields, ""), file("hosts.json", export)); !strings.Contains(got, `hosts.json:2: catalog m: record 192.0.2.1: no field "n"`) {
		t.Errorf("a record that does not fit the stored fields gives %s", got)
	}
	if got := imported(nil, file("m.csv", "name\na")); !strings.Contains(got, "apply a Catalog first") {
		t.Errorf("got %s", got)
	}
}

func TestAnExportRunsNoFormulaAndImportsBackTheSame(t *testing.T) {
	const schema = "{key: name, type: string}, {key: n, type: number}, {key: list, type: string, minItems: 1, maxItems: 2}, {key: pw, type: string, format: password, optional: true}"
	pieces := []string{"=", "+", "-", "@", "'", `"`, " ", "\t", "\n", ",", ";", "1+1", "name", "[", "é", "＝"}
	for seed := range uint64(300) {
		draw := rand.New(rand.NewPCG(seed, 0))
		text := func() []byte {
			var s strings.Builder
			for range 1 + draw.IntN(4) {
				s.WriteString(pieces[draw.IntN(len(pieces))])
			}
			quoted, _ := json.Marshal(s.String())
			return quoted
		}
		c := stored(t, schema, fmt.Sprintf("{name: %s, values: {name: %s, n: -%d.5, list: [%s, %s], pw: hunter2}}", text(), text(), seed, text(), text()))
		var table bytes.Buffer
		if err := sheet.WriteCSV(&table, c.Document()); err != nil {
			t.Fatal(err)
		}
		rows, _ := csv.NewReader(bytes.NewReader(table.Bytes())).ReadAll()
		if slices.ContainsFunc(slices.Delete(rows[1], 2, 3), func(cell string) bool { return strings.ContainsAny(cell[:1], "=+-@\t\r \n") }) {
			t.Fatalf("seed %d: a cell may run as a formula:\n%s", seed, &table)
		}
		commander, _ := json.Marshal(sheet.ForCommander(c.Document()))
		own, _ := json.Marshal(c.Document())
		for name, content := range map[string][]byte{"m.csv": table.Bytes(), "commander.json": commander, "m.yaml": own} {
			if got := imported(c, v1.RecordFile{Name: name, Content: content}); got != describe(c) || bytes.Contains(content, []byte("hunter2")) {
				t.Fatalf("seed %d:\n got %s\nwant %s\n%s", seed, got, describe(c), content)
			}
		}
	}
}
