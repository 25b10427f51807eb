package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// templateIndex holds the template versions that a fleet knows, and caches what follows from them.
// It is not safe for concurrent use.
type templateIndex struct {
	// documents has the stored ones as Stored.Templates does, and the whole of the others.
	documents map[v1.TemplateRef]*v1.TemplateDocument
	stored    *Stored
	// catalogs are those that the versions' forms may choose from.
	catalogs map[string]*inventory.Catalog

	versions  map[v1.TemplateRef]*Version
	steps     map[v1.TemplateRef]form.Steps
	elsewhere map[v1.TemplateRef][]uniqueElsewhere
	charts    *archives
	overlays  *kustomizations
	key       revision.Key
}

func newTemplateIndex(stored *Stored, catalogs map[string]*inventory.Catalog, env Environment) *templateIndex {
	t := &templateIndex{
		stored:    stored,
		documents: map[v1.TemplateRef]*v1.TemplateDocument{},
		catalogs:  catalogs,
		versions:  map[v1.TemplateRef]*Version{},
		steps:     map[v1.TemplateRef]form.Steps{},
		elsewhere: map[v1.TemplateRef][]uniqueElsewhere{},
		charts:    &archives{cache: env.Cache, known: map[[2]string]*archive{}},
		overlays:  &kustomizations{builder: env.Kustomize},
		key:       env.Key,
	}
	maps.Copy(t.documents, stored.Templates)
	return t
}

// whole returns all of a version's document, or nil. It is safe for concurrent use.
func (t *templateIndex) whole(ref v1.TemplateRef) *v1.TemplateDocument {
	if t.documents[ref] == t.stored.Templates[ref] {
		return t.stored.Template(ref)
	}
	return t.documents[ref]
}

// version compiles a template when it is first needed. It returns nil for an unknown one.
func (t *templateIndex) version(ref v1.TemplateRef) *Version {
	if t.versions[ref] == nil && t.documents[ref] != nil {
		t.versions[ref] = compile(t.whole(ref), t.catalogs, t.charts, t.overlays, t.key)
	}
	return t.versions[ref]
}

// numbers returns the known versions of a template, in order.
func (t *templateIndex) numbers(template string) (numbers []int) {
	for ref := range t.documents {
		if ref.Name == template {
			numbers = append(numbers, ref.Version)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (t *templateIndex) unknownTemplate(ref v1.TemplateRef) string {
	numbers := t.numbers(ref.Name)
	if numbers != nil {
		return fmt.Sprintf(
			"template %s has no version %d; it has %s",
			ref.Name,
			ref.Version,
			strings.Trim(strings.ReplaceAll(fmt.Sprint(numbers), " ", ", "), "[]"),
		)
	}
	names := map[string]bool{}
	for known := range t.documents {
		names[known.Name] = true
	}
	return fmt.Sprintf("no template %q%s", ref.Name, problem.Suggest(ref.Name, slices.Collect(maps.Keys(names))))
}
