package render

import (
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
)

// migrations returns the steps that lead to a version, from it and from the
// versions before it. Of two steps from the same version, the newer counts.
func (t *templateIndex) migrations(to v1.TemplateRef) form.Steps {
	steps, known := t.steps[to]
	if known {
		return steps
	}
	for _, number := range t.numbers(to.Name) {
		if number <= to.Version {
			steps = steps.With(t.documents[v1.TemplateRef{Name: to.Name, Version: number}].Spec.Migrations)
		}
	}
	t.steps[to] = steps
	return t.steps[to]
}

func isDowngrade(from, to v1.TemplateRef) bool {
	return from.Name == to.Name && from.Version > to.Version
}

// migrationPath returns the steps between two versions, backwards if the second is older.
func (t *templateIndex) migrationPath(from, to v1.TemplateRef) form.Steps {
	switch {
	case from.Name != to.Name:
		return nil
	case isDowngrade(from, to):
		return t.migrations(from).Since(to.Version).Reverse()
	}
	return t.migrations(to).Since(from.Version)
}

// migrated returns a stored cluster's answers as another version knows them.
func (t *templateIndex) migrated(spec *Spec, to v1.TemplateRef) form.Answers {
	steps := t.migrationPath(spec.Template, to)
	if !isDowngrade(spec.Template, to) || t.version(to) == nil {
		return steps.Migrate(spec.Answers)
	}
	return t.version(to).Schema.Migrate(spec.Answers, steps)
}

// moved returns a stored cluster's document as it would be written for another
// version. Only a migration may drop a value on the way up. On any other way
// there is none to ask, so what the version has no parameter for is left out.
func (t *templateIndex) moved(spec *Spec, to v1.TemplateRef) *v1.ClusterDocument {
	moved := *spec
	moved.Template, moved.Answers = to, t.migrated(spec, to)
	v := t.version(to)
	if v != nil && (spec.Template.Name != to.Name || isDowngrade(spec.Template, to)) {
		maps.DeleteFunc(moved.Answers, func(key string, _ form.Answer) bool { return v.Schema.Param(key) == nil })
	}
	return moved.Document()
}

// Breaks lists what a version demands that an older one did not, and no migration supplies.
func (f *Fleet) Breaks(from, to v1.TemplateRef) []string {
	return f.index.version(to).Schema.Breaks(f.index.version(from).Schema, f.index.migrationPath(from, to))
}

// Previous returns the newest version before one, if there is any.
func (f *Fleet) Previous(ref v1.TemplateRef) (v1.TemplateRef, bool) {
	numbers := f.index.numbers(ref.Name)
	i := slices.Index(numbers, ref.Version)
	if i > 0 {
		return v1.TemplateRef{Name: ref.Name, Version: numbers[i-1]}, true
	}
	return ref, false
}

// Rehearse returns the clusters as they would be if they were moved too. It generates nothing.
func (f *Fleet) Rehearse(moves map[string]v1.TemplateRef) []*Cluster {
	env := f.env.withoutRequests()
	env.Generate, env.Moves = nil, moves
	stored := f.Stored
	stored.Templates, stored.ReadTemplate = f.index.documents, f.index.whole
	stored.Catalogs, stored.Documents = f.Catalogs, slices.Concat(stored.Documents, f.Documents)
	return Prepare(&document.Set{}, stored, env).Clusters
}
