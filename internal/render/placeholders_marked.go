package render

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
)

// A marked number or choice has no placeholder that its field would take, and needs none, since it is shown anyway.
// Only what is stored decides which those are: the documents could otherwise uncover a secret by changing its field.

// storedFields holds the fields of some stored schemas, by key.
type storedFields map[string][]*form.Param

func (f storedFields) add(schema *form.Schema) {
	for _, p := range schema.Params {
		f[p.Key] = append(f[p.Key], p)
	}
}

// show reports whether some field takes a marked value and shows it, and none keeps it secret.
func (f storedFields) show(value *v1.Node) bool {
	fields := f[value.Key]
	return !slices.ContainsFunc(fields, (*form.Param).CanHide) && slices.ContainsFunc(fields, func(p *form.Param) bool { return p.Shows(value) })
}

func (p *Placeholders) storedParameters() storedFields {
	fields := storedFields{}
	for ref, outline := range p.actual.Outlines {
		schema, _ := form.Parameters(ref.String(), outline.Spec.Parameters) // It was published, so it has no errors.
		for _, generated := range outline.Spec.Generated {
			for _, text := range subjects(generated) {
				_, _ = schema.ParseText(text)
			}
		}
		fields.add(schema)
	}
	return fields
}

func (p *Placeholders) storedFieldsOf(name string) storedFields {
	fields := storedFields{}
	if catalog := p.actual.Catalogs[name]; catalog != nil {
		fields.add(catalog.Schema)
	}
	return fields
}
