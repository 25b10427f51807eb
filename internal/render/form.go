package render

import (
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
)

// maxOffered bounds the records that one field offers at a time.
const maxOffered = 50

// Form returns the cluster's form as its values leave it. Searches narrow down, by key, the records that a field offers.
func (c *Cluster) Form(searches map[string]string) []v1.FormEntry {
	if c.Version == nil {
		return []v1.FormEntry{}
	}
	entries := c.Version.Schema.Entries(c.Version.Document.Spec.Parameters, c.stored(), c.Spec.Answers)
	ledger := inventory.NewLedger(c.fleet.Stored.Holdings)
	for i, e := range entries {
		catalog := c.fleet.Catalogs[e.Catalog]
		if catalog != nil {
			entries[i].Offers, entries[i].MoreToOffer = c.offers(ledger, catalog, e, strings.ToLower(searches[e.Key]))
		}
	}
	return entries
}

func (c *Cluster) offers(ledger *inventory.Ledger, catalog *inventory.Catalog, e v1.FormEntry, search string) (offers []v1.RecordOffer, more bool) {
	offerOf := func(record inventory.Record) v1.RecordOffer {
		return v1.RecordOffer{Name: record.Name, Summary: catalog.Schema.Summary(record.Answers)}
	}
	holderOf := func(name string) string {
		if holder, available := ledger.Take(catalog.Claim(name), c.Spec.Name); !available {
			return holder.String()
		}
		return ""
	}
	var chosen, free, held []v1.RecordOffer
	for i, name := range e.Value {
		if record, exists := catalog.Record(name); exists && !slices.Contains(e.Value[:i], name) {
			offer := offerOf(record)
			offer.Holder = holderOf(name)
			chosen = append(chosen, offer)
		}
	}
	filter, unset := c.filter(c.Version.Schema.Param(e.Key))
	for _, record := range catalog.From(0) {
		if unset != "" || len(free) > maxOffered {
			break
		}
		if slices.Contains(e.Value, record.Name) || !filter.Matches(record) {
			continue
		}
		offer := offerOf(record)
		if !strings.Contains(strings.ToLower(offer.Name+" "+offer.Summary), search) {
			continue
		}
		offer.Holder = holderOf(record.Name)
		if offer.Holder == "" {
			free = append(free, offer)
		} else {
			held = append(held, offer)
		}
	}
	others := slices.Concat(free, held)
	return append(chosen, others[:min(len(others), maxOffered)]...), len(others) > maxOffered
}

// Moved returns a stored cluster's document as it would be written for another version, without the values that its form has no place for.
func Moved(stored Stored, spec *Spec, to v1.TemplateRef) *v1.ClusterDocument {
	f := Prepare(&document.Set{}, stored, Environment{})
	doc := f.index.moved(spec, to)
	doc.Spec.Values.Items = slices.DeleteFunc(
		doc.Spec.Values.Items,
		func(value *v1.Node) bool { return f.index.version(to).Schema.Param(value.Key) == nil },
	)
	return doc
}

// FieldMoves returns where the fields of one stored version go in another.
func FieldMoves(stored Stored, from, to v1.TemplateRef) []v1.FieldMove {
	f := Prepare(&document.Set{}, stored, Environment{})
	return f.index.version(to).Schema.Moves(f.index.version(from).Schema, f.index.migrationPath(from, to))
}
