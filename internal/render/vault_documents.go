package render

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
)

// checkVaultReferences refuses a new reference in an add-on, a profile or a record that cannot be read, even if
// no cluster uses it yet. One that the stored document has is left alone, so an outage holds up no other edit.
func (f *Fleet) checkVaultReferences(set *document.Set) {
	for _, doc := range set.Addons {
		problems := f.checkNewReferences(passwordPlaces(doc), f.storedPlaces(doc), doc.At()).In("add-on " + doc.Metadata.Name)
		doc.Problems.Merge(problems)
		f.problems.Merge(problems)
	}
	for _, doc := range set.Profiles {
		if !doc.Problems.Failed() {
			f.problems.Merge(f.checkNewReferences(passwordPlaces(doc), f.storedPlaces(doc), doc.At()).In("profile " + doc.Metadata.Name))
		}
	}
	for _, doc := range set.Catalogs {
		catalog := f.Catalogs[doc.Metadata.Name]
		if catalog.Problems.Failed() {
			continue
		}
		for _, record := range doc.Spec.Records {
			catalog.Problems.Merge(f.checkRecordReferences(f.Stored.Catalogs[catalog.Name], record).In("record " + record.Name).In("catalog " + catalog.Name))
		}
	}
}

func (f *Fleet) checkRecordReferences(stored *inventory.Catalog, record v1.Record) v1.Problems {
	values := record.Values.Children()
	if !slices.ContainsFunc(values, func(value *v1.Node) bool { return form.VaultReferences(value) != nil }) {
		return nil
	}
	var before inventory.Record
	if stored != nil {
		before, _ = stored.Record(record.Name)
	}
	return f.checkNewReferences(values, before.Answers.Revealed().Items, record.At())
}

// checkNewReferences takes the values of a document, and those that it has had.
func (f *Fleet) checkNewReferences(values, stored []*v1.Node, at v1.Position) (problems v1.Problems) {
	var known []string
	for _, value := range stored {
		known = append(known, form.VaultReferences(value)...)
	}
	for _, value := range values {
		for _, item := range form.References(value) {
			complaint := f.checkNewReference(item, known)
			if complaint == "" {
				continue
			}
			if item.At.Line > 0 {
				at = item.At
			}
			problems.Add(at, value.Key, "%s: %s", value.Key, complaint)
		}
	}
	return problems
}

func (f *Fleet) checkNewReference(item *v1.Node, known []string) (complaint string) {
	reference := form.VaultReference(item)
	switch {
	case !form.NamesVault(item):
	case reference == "":
		return form.CheckVault(item)
	case f.readsVault() && !slices.Contains(known, reference):
		if _, err := f.env.Vault.Read("", reference); err != nil {
			return "fromVault: " + err.Error()
		}
	}
	return ""
}

// storedPlaces is passwordPlaces for the stored state of a document.
func (f *Fleet) storedPlaces(doc v1.StoredDocument) []*v1.Node {
	for _, stored := range f.Stored.Documents {
		if v1.RefOf(stored) == v1.RefOf(doc) {
			return passwordPlaces(stored)
		}
	}
	return nil
}

// passwordPlaces returns the values of an add-on or a profile that may be passwords.
func passwordPlaces(doc v1.StoredDocument) (values []*v1.Node) {
	switch doc := doc.(type) {
	case *v1.AddonDocument:
		values = append(values, doc.Spec.Values.Children()...)
		for _, override := range doc.Spec.Overrides {
			values = append(values, override.Values.Children()...)
		}
	case *v1.ProfileDocument:
		values = append(values, doc.Spec.Values.Children()...)
		if doc.Spec.License != nil {
			values = append(values, doc.Spec.License.Named("license"))
		}
	}
	return values
}
