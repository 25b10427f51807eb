// Package sheet moves a catalog's records to and from the files that people keep
// them in: spreadsheets, YAML, and Deckhouse Commander's JSON.
package sheet

import (
	"cmp"
	"path"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// row is one record as a file has it.
type row struct {
	// id is what Commander knows it by.
	name, id string
	values   *v1.Node
	// stated holds the keys that the file speaks of, if it may not speak of all.
	stated []string
}

type importer struct {
	v1.RecordFile
	doc      *v1.CatalogDocument
	stored   *inventory.Catalog
	problems v1.Problems
	numbers  numbers
}

const passwordAsName = "%s is a password, so it cannot name a record; pass another --name-column"

// Import returns a catalog with a file's records added, in place of those with the
// same names. If none is stored, the file must bring its fields. With errors,
// the catalog holds what could be read, so that its values can be checked in the same run.
func Import(slug string, stored *inventory.Catalog, file v1.RecordFile) (*v1.CatalogDocument, v1.Problems) {
	text, problems := fileText(file)
	if problems != nil {
		return nil, problems
	}
	im := &importer{RecordFile: file, stored: stored}
	if stored != nil {
		im.doc = stored.Document()
	}
	var rows []row
	if im.isTable(text) {
		rows = im.readTable(string(text))
	} else {
		rows = im.readStructured(slug, text)
	}
	im.checkNumbers()
	switch {
	case len(rows) > 0 && im.doc != nil:
		im.merge(rows)
	case im.problems.Failed():
	case im.doc == nil:
		im.problems.Add(im.at(0), "", "there is no catalog %q, and this file has no fields to make one from; apply a Catalog first", slug)
	case stored != nil:
		im.problems.Warn(im.at(0), "", "the file has no records")
	}
	return im.doc, im.problems
}

func (im *importer) at(line int) v1.Position { return v1.Position{File: im.Name, Line: line} }

func (im *importer) isTable(text []byte) bool {
	switch strings.ToLower(path.Ext(im.Name)) {
	case ".csv", ".tsv":
		return true
	case ".json", ".yaml", ".yml":
		return false
	}
	nodes, _ := document.ParseRequest(im.Name, text)
	return len(nodes) == 0 || !nodes[0].Is(v1.MapNode)
}

// nameOf names a row that has no name of its own by its first unique field.
func (im *importer) nameOf(r row) string {
	i := slices.IndexFunc(im.doc.Spec.Fields, func(f v1.FormField) bool { return f.Unique && !f.IsSecret() && !f.IsList() })
	switch {
	case r.name != "":
	case im.NameColumn != "":
		im.problems.Add(r.values.At, im.NameColumn, "this record has no %s to be named by", problem.Quote(im.NameColumn))
	case i < 0 && r.id != "":
		return r.id
	case i < 0:
		im.problems.Add(r.values.At, "name", "this record has no name, and the catalog no unique field to name it by; add a name, or pass --name-column")
	default:
		key := im.doc.Spec.Fields[i].Key
		r.name = r.values.TextOf(key)
		if r.name == "" {
			im.problems.Add(r.values.At, key, "this record has neither a name nor a value for %s", key)
		}
	}
	return r.name
}

func (im *importer) merge(rows []row) {
	records := &im.doc.Spec.Records
	places, lines := make(map[string]int, len(*records)), map[string]int{}
	for i, record := range *records {
		places[record.Name] = i
	}
	for _, r := range rows {
		name := im.nameOf(r)
		record := v1.Record{Source: v1.Source{Node: r.values}, Name: name, Values: r.values}
		first, twice := lines[name]
		i, exists := places[name]
		lines[name] = cmp.Or(first, r.values.At.Line)
		switch {
		case name == "":
		case twice:
			im.problems.Add(r.values.At, "name", "record %s is here twice, first on line %d; a duplicate is never imported", name, first)
		case exists:
			im.inherit(r, (*records)[i].Values)
			(*records)[i] = record
		default: // An export masks passwords, and a new record has none to keep.
			r.values.Items = slices.DeleteFunc(r.values.Items, func(value *v1.Node) bool { return value.Get("keep") != nil })
			*records = append(*records, record)
		}
	}
}

// inherit keeps a record's secrets, which no export holds, and the values that a table has no column for.
func (im *importer) inherit(r row, stored *v1.Node) {
	for _, value := range stored.Items {
		unstated := r.stated != nil && !slices.Contains(r.stated, value.Key) || r.stated == nil && ignoresField(im.RecordFile, value.Key)
		if r.values.Get(value.Key) == nil && (unstated || im.stored.Schema.Param(value.Key).IsSecret()) {
			r.values.Items = append(r.values.Items, value)
		} else if form.IsKeep(value) && !im.stored.Schema.Param(value.Key).IsSecret() && form.IsEmpty(r.values.Get(value.Key)) {
			r.values.Items = r.values.Without(value.Key).Items
			r.values.Items = append(r.values.Items, value)
		}
	}
}
