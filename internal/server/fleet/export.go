package fleet

import (
	"context"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

func asText(documents ...any) (*v1.YAMLText, error) {
	text, err := tree.Documents(documents...)
	return &v1.YAMLText{YAML: text}, err
}

// ExportTemplate returns one version, or all if version is 0, and the fields of the catalogs that they choose from.
func (f *Fleet) ExportTemplate(ctx context.Context, name string, version int) (*v1.YAMLText, error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) (*v1.YAMLText, error) {
		versions, err := versionsOf(tx, name, version)
		if err != nil {
			return nil, err
		}
		var documents []any
		var used []string
		for _, t := range versions {
			documents = append(documents, f.showTemplate(t))
			for _, field := range t.Spec.Parameters {
				used = append(used, field.Catalog)
			}
		}
		found, _, err := someCatalogs(tx, func(name string) bool { return slices.Contains(used, name) })
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(found)) {
			documents = append(documents, withoutRecords(f.showCatalog(found[name], nil)))
		}
		return asText(documents...)
	})
}

func withoutRecords(c v1.Catalog) any {
	c.Spec.Records = nil
	return c.CatalogDocument
}

// Document returns a stored document as its author would edit it: with no status, and a catalog with no records. Version is a template's.
func (f *Fleet) Document(ctx context.Context, ref v1.DocumentRef, version int) (*v1.YAMLText, error) {
	switch ref.Kind {
	case v1.KindTemplate:
		t, err := f.Template(ctx, ref.Name, version)
		return editable(t, err, func(t *v1.Template) any { return t.TemplateDocument })
	case v1.KindCatalog:
		c, err := f.Catalog(ctx, ref.Name)
		return editable(c, err, func(c *v1.Catalog) any { return withoutRecords(*c) })
	case v1.KindProfile:
		p, err := f.Profile(ctx, ref.Name)
		return editable(p, err, func(p *v1.Profile) any { return p.ProfileDocument })
	default:
		p, err := f.Policy(ctx, ref.Name)
		return editable(p, err, func(p *v1.PolicyDocument) any { return p })
	}
}

func editable[T any](stored T, err error, written func(T) any) (*v1.YAMLText, error) {
	if err != nil {
		return nil, err
	}
	return asText(tree.From(written(stored), v1.Position{}).Without("status"))
}
