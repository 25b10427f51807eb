package render

import (
	"iter"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
)

// RivalVersions returns the other versions of a template whose clusters may have a value that is unique in this one,
// without holding it as this one would. Their clusters belong in Stored.Rivals.
func RivalVersions(templates map[v1.TemplateRef]*v1.TemplateDocument, ref v1.TemplateRef) (rivals []v1.TemplateRef) {
	if templates[ref] == nil {
		return nil
	}
	versions := versionsOf(templates, ref.Name)
	for _, other := range versions {
		if len(uniqueOnlyIn(templates[ref], other, versions)) > 0 {
			rivals = append(rivals, other.Ref())
		}
	}
	return rivals
}

func versionsOf(templates map[v1.TemplateRef]*v1.TemplateDocument, name string) []*v1.TemplateDocument {
	versions := slices.DeleteFunc(slices.Collect(maps.Values(templates)), func(t *v1.TemplateDocument) bool { return t.Metadata.Name != name })
	slices.SortFunc(versions, func(a, b *v1.TemplateDocument) int { return a.Spec.Version - b.Spec.Version })
	return versions
}

// uniqueOnlyIn returns the unique parameters of one version that another does not hold in the same way.
func uniqueOnlyIn(version, other *v1.TemplateDocument, all []*v1.TemplateDocument) (fields []v1.FormField) {
	for _, field := range version.Spec.Parameters {
		if !field.Unique || field.Catalog != "" || version == other {
			continue
		}
		same := slices.ContainsFunc(other.Spec.Parameters, func(f v1.FormField) bool {
			return f.Unique && f.Key == field.Key && f.Format == field.Format
		})
		mapped := slices.ContainsFunc(all, func(t *v1.TemplateDocument) bool {
			return slices.ContainsFunc(t.Spec.Migrations, func(m v1.MigrationStep) bool { return m.Map[field.Key] != nil })
		})
		if !same || mapped {
			fields = append(fields, field)
		}
	}
	return fields
}

// uniqueElsewhere is the parameters that are unique in another version, with the migrations that lead there.
type uniqueElsewhere struct {
	version v1.TemplateRef
	fields  []v1.FormField
	steps   form.Steps
}

func (t *templateIndex) uniqueElsewhere(ref v1.TemplateRef) []uniqueElsewhere {
	found, known := t.elsewhere[ref]
	if known || t.documents[ref] == nil {
		return found
	}
	versions := versionsOf(t.documents, ref.Name)
	for _, other := range versions {
		fields := uniqueOnlyIn(other, t.documents[ref], versions)
		if len(fields) == 0 {
			continue
		}
		steps := slices.Clone(t.migrationPath(ref, other.Ref()))
		for i := range steps {
			steps[i].Set = nil // No cluster has such a value before it moves.
		}
		found = append(found, uniqueElsewhere{other.Ref(), fields, steps})
	}
	t.elsewhere[ref] = found
	return found
}

// sharedClaims yields a claim for each of a spec's values that is unique in another version, and that version.
func (f *Fleet) sharedClaims(spec *Spec) iter.Seq2[inventory.Claim, v1.TemplateRef] {
	return func(yield func(inventory.Claim, v1.TemplateRef) bool) {
		for _, other := range f.index.uniqueElsewhere(spec.Template) {
			answers := other.steps.Migrate(spec.Answers)
			for _, field := range other.fields {
				answer := answers[field.Key]
				for _, text := range answer.Texts() {
					if text == "" || answer.Origin == v1.OriginPlaceholder || answer.IsPlaceholder {
						continue
					}
					digest := f.env.Key.Digest([]byte(form.Canonical(&field, text)))
					if !yield(inventory.Claim{Kind: inventory.SharedValueClaim, Scope: field.Key, Name: digest}, other.version) {
						return
					}
				}
			}
		}
	}
}

// shareStored enters the stored clusters' values, since one that was released before a version existed has claimed nothing for it.
func (f *Fleet) shareStored(ledger *inventory.Ledger) {
	for _, spec := range slices.AppendSeq(slices.Clone(f.Stored.Rivals), maps.Values(f.Stored.Clusters)) {
		for claim := range f.sharedClaims(spec) {
			ledger.Share(claim, spec.Name)
		}
	}
}

// claimShared refuses a new value that a cluster on another version holds as unique. A value that the cluster has
// already blocks no other change to it.
func (c claimer) claimShared() {
	for claim, version := range c.fleet.sharedClaims(&c.Spec) {
		exclusive, _ := claim.Opposite()
		if slices.Contains(c.Claims, exclusive) {
			continue
		}
		holder, ok := c.claim(claim)
		if ok || c.ledger.Shares(claim, c.Spec.Name) || c.hasProblem([]string{claim.Scope}) {
			continue
		}
		c.problems.Add(
			c.input.Where(claim.Scope),
			claim.Scope,
			"%s must be unique, as %s declares, but %s has the same value",
			claim.Scope,
			version,
			holder,
		)
	}
}
