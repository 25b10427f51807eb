package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render/addon"
)

// readAddons completes the add-ons among the documents, and notes what is wrong with them.
func (f *Fleet) readAddons(set *document.Set) {
	f.Addons = map[string]*v1.AddonDocument{}
	for _, doc := range document.Only[*v1.AddonDocument](f.Stored.Documents) {
		f.Addons[doc.Metadata.Name] = doc
	}
	for _, doc := range set.Addons {
		name := doc.Metadata.Name
		if doc.Node != nil {
			doc.Problems.Merge(addon.Unmask(doc, f.Addons[name], f.env.Generate == nil).In("add-on " + name))
		}
		f.Addons[name] = doc
	}
	for name := range f.env.Addons.Remove {
		delete(f.Addons, name)
	}
	for _, doc := range set.Addons {
		if !doc.Problems.Failed() {
			doc.Problems.Merge(slices.Concat(f.checkAddonVersions(doc), f.checkAddonReferences(doc)).In("add-on " + doc.Metadata.Name))
		}
		f.problems.Merge(doc.Problems)
	}
	for name, doc := range f.Addons {
		for _, needed := range doc.Spec.DependsOn {
			if f.env.Addons.Remove[needed] && !slices.Contains(set.Addons, doc) {
				f.problems.Add(v1.Position{}, "dependsOn", "add-on %s cannot go while add-on %s depends on it", needed, name)
			}
		}
	}
}

// checkAddonVersions checks each version that a document names, and the values that are written for it.
func (f *Fleet) checkAddonVersions(doc *v1.AddonDocument) v1.Problems {
	spec := doc.Spec
	problems := f.checkAddonLayer(spec.Template, spec.Values, doc.At("spec", "template"))
	for _, override := range spec.Overrides {
		if override.Version != 0 { // Otherwise its values are for whichever version a cluster gets.
			ref := v1.TemplateRef{Name: spec.Template.Name, Version: override.Version}
			problems.Merge(f.checkAddonLayer(ref, override.Values, override.At("version")))
		}
	}
	return append(problems, f.warnOfShownInAddon(doc)...)
}

// warnOfShownInAddon names the marked values that a version of the add-on shows.
func (f *Fleet) warnOfShownInAddon(doc *v1.AddonDocument) v1.Problems {
	template := doc.Spec.Template
	migrate := f.index.migrator(template.Name)
	for _, ref := range addon.Versions(doc) {
		version := f.index.version(ref)
		if version == nil {
			continue
		}
		var layers []*v1.Node
		for _, layer := range slices.Concat([]v1.AddonOverride{{Values: doc.Spec.Values}}, doc.Spec.Overrides) {
			values, _ := version.Schema.Modernise(migrate(layer.Values, cmp.Or(layer.Version, template.Version), ref.Version), f.index.migrations(ref))
			layers = append(layers, values)
		}
		if warnings := version.Schema.WarnOfShown(layers...); warnings != nil {
			return warnings
		}
	}
	return nil
}

func (f *Fleet) checkAddonLayer(ref v1.TemplateRef, values *v1.Node, at v1.Position) (problems v1.Problems) {
	version := f.index.version(ref)
	switch {
	case version == nil:
		problems.Add(at, "spec.template", "%s", f.index.unknownTemplate(ref))
		return problems
	case version.unfitForAddon() != "":
		problems.Add(at, "spec.template", "%s", version.unfitForAddon())
		return problems
	}
	values, problems = version.Schema.Modernise(values, f.index.migrations(ref))
	_, mistakes := version.Schema.Fill(form.Input{Values: values, Placeholder: f.placeholderFunc()})
	for _, mistake := range mistakes.Errors() {
		if values.Get(mistake.Field) != nil { // An override or a cluster may give the others.
			problems = append(problems, mistake)
		}
	}
	return problems
}

// unfitForAddon says why a version cannot be an add-on's, or "".
func (v *Version) unfitForAddon() string {
	switch ref := v.Document.Ref(); {
	case v.driver() != v1.DriverAttach || len(v.Document.Spec.Infrastructure.Sections) > 0:
		return fmt.Sprintf("template %s has infrastructure, which only a cluster's own template may have", ref)
	case v.checker.Reads("dc_sshPrivateKey"):
		return fmt.Sprintf("template %s reads dc_sshPrivateKey, which only a cluster's own template may", ref)
	}
	return ""
}

func (f *Fleet) checkAddonReferences(doc *v1.AddonDocument) (problems v1.Problems) {
	name, at := doc.Metadata.Name, doc.At("spec", "dependsOn")
	needs := map[string][]string{}
	for other, otherDoc := range f.Addons {
		needs[other] = otherDoc.Spec.DependsOn
	}
	for _, needed := range doc.Spec.DependsOn {
		if f.Addons[needed] == nil {
			problems.Add(at, "spec.dependsOn", "dependsOn: %s", f.unknownAddon(needed))
		}
	}
	if cycle := findCycle(needs, []string{name}, map[string]bool{}); cycle != nil {
		problems.Add(at, "spec.dependsOn", "dependsOn makes a cycle: %s", strings.Join(cycle, " → "))
	}
	var policies []string
	for _, policy := range document.Only[*v1.PolicyDocument](slices.Concat(f.Stored.Documents, f.Documents)) {
		policies = append(policies, policy.Metadata.Name)
	}
	if policy := doc.Spec.Policy; policy != "" && !slices.Contains(policies, policy) {
		problems.Add(doc.At("spec", "policy"), "spec.policy", "no rollout policy %s%s", problem.Quote(policy), problem.Suggest(policy, policies))
	}
	return problems
}

func (f *Fleet) unknownAddon(name string) string {
	return "no add-on " + problem.Quote(name) + problem.Suggest(name, slices.Sorted(maps.Keys(f.Addons)))
}

// AddonMigrator returns what carries an add-on's values between the stored versions of a template.
func AddonMigrator(stored Stored, template string) addon.Migrator {
	return newTemplateIndex(&stored, stored.Catalogs, Environment{}).migrator(template)
}

// migrator leaves out, on the way down, the values that the older version has no parameter for.
func (t *templateIndex) migrator(template string) addon.Migrator {
	return func(values *v1.Node, from, to int) *v1.Node {
		if from == to || len(values.Children()) == 0 {
			return values
		}
		source, target := v1.TemplateRef{Name: template, Version: from}, v1.TemplateRef{Name: template, Version: to}
		answers := form.Answers{}
		for _, value := range values.Items {
			answers[value.Key] = form.Answer{Value: value, Origin: v1.OriginUser}
		}
		answers = t.migrationPath(source, target).Exact().Migrate(answers)
		if version := t.version(target); version != nil && from > to {
			maps.DeleteFunc(answers, func(key string, _ form.Answer) bool { return version.Schema.Param(key) == nil })
		}
		return answers.Revealed()
	}
}
