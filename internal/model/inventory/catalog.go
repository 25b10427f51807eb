// Package inventory holds catalogs of records, and the ledger of which cluster
// has which record or unique value.
package inventory

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
)

// Definition is a catalog apart from its records.
type Definition struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Title  string            `json:"title,omitempty"`
	Use    string            `json:"use"`
	Fields []v1.FormField    `json:"fields,omitempty"`
}

// Record is one entry of a catalog.
type Record struct {
	Name    string       `json:"name"`
	Answers form.Answers `json:"answers"`
}

// Contents is a catalog as it is stored.
type Contents struct {
	Definition
	Records []Record `json:"records,omitempty"`
}

// Same is document.Same, one record at a time: for a whole catalog at once, that takes gigabytes.
func (c Contents) Same(other Contents) bool {
	sameRecord := func(a, b Record) bool { return document.Same(a, b) }
	return document.Same(c.Definition, other.Definition) && slices.EqualFunc(c.Records, other.Records, sameRecord)
}

// Catalog is a catalog ready to choose from.
type Catalog struct {
	// Contents has the records that are in memory. That is all of them, unless the catalog was opened with OpenOver.
	Contents
	Schema *form.Schema
	// Problems are the catalog's mistakes. While it has errors, no cluster can choose from it.
	Problems v1.Problems
	// Stated holds the records that the documents list or alter.
	Stated map[string]bool
	index  map[string]int
	owners map[[2]string]string
	// rest has the other records, less the removed ones. It may be nil.
	rest    RecordSource
	removed sets.Set[string]
}

// Open readies a stored catalog.
func Open(contents Contents) *Catalog {
	c := &Catalog{Contents: contents, index: make(map[string]int, len(contents.Records))}
	c.Schema, c.Problems = form.Fields(c.Name, c.Fields)
	for i, record := range c.Records {
		c.index[record.Name] = i
	}
	return c
}

// Compile checks a catalog document against the stored catalog, which may be nil.
// The document's records take the place of those that are in memory. The others stay as they are.
func Compile(doc *v1.CatalogDocument, stored *Catalog, placeholder func(key string) string) *Catalog {
	c := Open(Contents{Definition: Definition{
		Name: doc.Metadata.Name, Labels: doc.Metadata.Labels,
		Title: doc.Spec.Title, Use: cmp.Or(doc.Spec.Use, "exclusive"), Fields: doc.Spec.Fields,
	}})
	if stored == nil {
		stored = Open(Contents{Definition: c.Definition})
	}
	if stored.rest != nil {
		c.rest, c.removed = stored.rest, stored.removed.Union(sets.KeySet(stored.index))
	}
	if stored.Use != c.Use {
		c.Problems.Add(doc.At("spec", "use"), "spec.use", "use is %s and cannot change; make a new catalog", stored.Use)
	}
	records := doc.Spec.Records
	if records == nil {
		records = stored.Document().Spec.Records
	}
	c.owners = map[[2]string]string{}
	c.Stated = make(map[string]bool, len(records))
	var written []*v1.Node
	for _, record := range records {
		if record.Node != nil {
			written = append(written, record.Values)
		}
		at := cmp.Or(record.At(), doc.At("spec", "fields"))
		_, twice := c.index[record.Name]
		if twice {
			c.Problems.Add(at, "name", "record %s is listed twice", record.Name)
			continue
		}
		prior, _ := stored.Record(record.Name)
		in := form.Input{Values: record.Values, At: at, Prior: prior.Answers, Placeholder: placeholder, Upgrade: true}
		answers, problems := c.Schema.Fill(in)
		problems.Merge(c.Schema.CheckImmutable(in, answers, problems))
		problems.Merge(c.checkUnique(record.Name, in, answers))
		for i := range problems {
			problems[i].Position = cmp.Or(problems[i].Position, at)
		}
		c.Problems.Merge(problems.In("record " + record.Name))
		c.Stated[record.Name] = record.Node != nil || !document.Same(prior.Answers, answers)
		c.index[record.Name] = len(c.Records)
		c.Records = append(c.Records, Record{Name: record.Name, Answers: answers})
	}
	c.Problems.Merge(c.Schema.WarnOfShown(written...))
	c.Problems = slices.Concat(doc.Problems, c.Problems.In("catalog "+c.Name))
	return c
}

func (c *Catalog) checkUnique(name string, in form.Input, answers form.Answers) (problems v1.Problems) {
	for p, text := range UniqueValues(c.Schema, answers) {
		value := [2]string{p.Key, form.Canonical(p.FormField, text)}
		owner, taken := c.owners[value]
		if taken {
			problems.Add(in.Where(p.Key), p.Key, "%s must be unique, but record %s has %s too", p.Key, owner, answers[p.Key].Show(text))
		} else {
			c.owners[value] = name
		}
	}
	return problems
}

// Owners returns the record that has each unique value, by field and canonical value.
func (c *Catalog) Owners() map[[2]string]string { return c.owners }

// Exclusive reports whether a record serves one cluster only.
func (c *Catalog) Exclusive() bool { return c.Use != "shared" }

// With returns the catalog's document with some records put in, or in place of
// those with the same names. It holds their passwords, so it is never for showing.
func (c *Catalog) With(records []Record) *v1.CatalogDocument {
	doc := c.Document()
	for _, record := range records {
		written := v1.Record{Name: record.Name, Values: record.Answers.Revealed()}
		i, known := c.index[record.Name]
		if known {
			doc.Spec.Records[i] = written
		} else {
			doc.Spec.Records = append(doc.Spec.Records, written)
		}
	}
	return doc
}

// Data returns a record as a template sees it. Each call makes a new map, so
// that what one render does to it reaches no other.
func (c *Catalog) Data(record Record) map[string]any {
	data := make(map[string]any, len(record.Answers))
	for _, p := range c.Schema.Params {
		answer, ok := record.Answers.Active(p.Key)
		if ok {
			data[p.Key] = p.Data(answer, nil)
		}
	}
	return data
}

// Document returns the catalog as a user would write it, with passwords masked.
func (c Contents) Document() *v1.CatalogDocument {
	doc := &v1.CatalogDocument{
		Header: v1.KindCatalog.Header(c.Name, c.Labels),
		Spec:   v1.CatalogSpec{Title: c.Title, Use: c.Use, Fields: c.Fields},
	}
	for _, record := range c.Records {
		doc.Spec.Records = append(doc.Spec.Records, v1.Record{Name: record.Name, Values: record.Answers.Written()})
	}
	return doc
}
