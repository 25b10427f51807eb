package sheet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// CommanderID is what Commander adds to a record's own values.
const CommanderID = "x-commander-record-id"

// Commander is a catalog as Deckhouse Commander exports it. Its resources there have no names.
type Commander struct {
	Name      string         `json:"name"`
	Slug      string         `json:"slug"`
	Params    []v1.FormField `json:"params"`
	Resources []v1.Record    `json:"resources"`
}

// ForCommander returns a catalog in Commander's form.
func ForCommander(doc *v1.CatalogDocument) Commander {
	return Commander{
		Name: cmp.Or(doc.Spec.Title, doc.Metadata.Name), Slug: doc.Metadata.Name,
		Params: append([]v1.FormField{}, doc.Spec.Fields...), Resources: append([]v1.Record{}, doc.Spec.Records...),
	}
}

// readStructured reads a Catalog, Commander's catalog, or records on their own.
func (im *importer) readStructured(slug string, text []byte) (rows []row) {
	nodes, problems := document.ParseRequest(im.Name, text)
	im.problems.Merge(problems)
	for _, node := range nodes {
		records := &v1.Node{Kind: v1.ListNode, Items: []*v1.Node{node}}
		switch {
		case node.TextOf("kind") == "Catalog" && node.Get("spec") != nil:
			spec := node.Get("spec")
			records = spec.Get("records")
			im.define(slug, node.Get("metadata", "labels"), spec.Get("title"), spec.Get("use"), spec.Get("fields"))
		case node.Get("params").Is(v1.ListNode) || node.Get("resources").Is(v1.ListNode) && node.Get("slug") != nil:
			records = node.Get("resources")
			im.define(slug, nil, node.Get("name"), nil, node.Get("params"))
		case len(node.Items) == 1 && node.Get("records").Is(v1.ListNode):
			records = node.Get("records")
		}
		if !records.Absent() && records.Kind != v1.ListNode {
			im.problems.Add(records.At, records.Key, "%s must be a list, not %s", records.Key, records.Kind)
			continue
		}
		for _, record := range records.Children() {
			if record.Is(v1.MapNode) {
				rows = append(rows, im.structuredRow(record))
			} else {
				im.problems.Add(record.At, "", "a record must be a map, not %s", record.Kind)
			}
		}
	}
	return rows
}

// define makes the catalog, if there is none. A stored one keeps its fields.
func (im *importer) define(slug string, labels, title, use, fields *v1.Node) {
	if im.doc != nil {
		return
	}
	object := func(items map[string]*v1.Node) *v1.Node {
		node := &v1.Node{Kind: v1.MapNode, At: im.at(0)}
		for key, item := range items {
			if item != nil {
				node.Items = append(node.Items, item.Named(key))
			}
		}
		return node
	}
	set, problems := document.Decode([]*v1.Node{object(map[string]*v1.Node{
		"apiVersion": tree.Text(v1.APIVersion), "kind": tree.Text("Catalog"),
		"metadata": object(map[string]*v1.Node{"name": tree.Text(slug), "labels": labels}),
		"spec":     object(map[string]*v1.Node{"title": title, "use": use, "fields": fields}),
	})})
	im.problems.Merge(problems)
	if len(set.Catalogs) > 0 {
		im.doc = set.Catalogs[0]
	}
}

// structuredRow reads {name, values}, or the values alone with a name among them.
func (im *importer) structuredRow(record *v1.Node) row {
	r := row{name: record.TextOf("name"), values: &v1.Node{Kind: v1.MapNode, At: record.At}}
	values := record
	if record.Get("values").Is(v1.MapNode) {
		values = record.Get("values")
	}
	r.id = values.TextOf(CommanderID)
	if im.NameColumn != "" {
		r.name = ""
	}
	for _, value := range values.Items {
		if ignoresField(im.RecordFile, value.Key) {
			continue
		}
		names := strings.EqualFold(value.Key, cmp.Or(im.NameColumn, "name"))
		secret := im.doc != nil && slices.ContainsFunc(im.doc.Spec.Fields, func(f v1.FormField) bool { return f.Key == value.Key && f.IsSecret() })
		if names && secret && (im.NameColumn != "" || values == record || r.name == "") {
			im.problems.Add(value.At, value.Key, passwordAsName, value.Key)
			r.name = fmt.Sprint("on line ", value.At.Line)
		} else if names && r.name == "" && value.Scalar() {
			r.name = value.Text
		}
		isField := im.doc != nil && slices.ContainsFunc(im.doc.Spec.Fields, func(f v1.FormField) bool { return f.Key == value.Key })
		if isField || !names && value.Key != CommanderID {
			r.values.Items = append(r.values.Items, value)
		}
	}
	return r
}
