// Package render turns documents into revisions. It is pure: whatever needs a
// clock, a store or randomness is handed in, so the server and the offline
// commands run the same code.
package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// Version is a compiled version of a template.
type Version struct {
	Document *v1.TemplateDocument
	Schema   *form.Schema
	// Problems are the template's mistakes. While it has errors, nothing is rendered from it.
	Problems v1.Problems

	root           *engine.Type
	checker        *engine.Checker
	helpers        *engine.Body
	charts         *archives
	overlays       *kustomizations
	key            revision.Key
	infrastructure []section
	groups         []section
	health         []v1.HealthRule
	dataKinds      []v1.GroupKind
	ignoreRules    []ignoreRule
	// runaways counts the renders that have passed a limit, and streak those since the last that did not.
	runaways, streak atomic.Int32
}

// section is a compiled body with the empty section that it fills.
type section struct {
	v1.ObjectGroup
	body *engine.Body
	// files are the bodies of a folder, in the order of their paths.
	files []*engine.Body
	// kustomization is nil unless the objects come from one.
	kustomization *kustomization
	namespace     string
	// secrets fills in what SOPS has hidden in the bodies.
	secrets        *hidden.Filler
	keepsEncrypted bool
	// release is nil unless the body is the values of a chart.
	release *Release
	// digest names the chart, the kustomization, or much plain YAML. It is empty if the group is always rendered:
	// a template may change the data that later ones read.
	digest string
}

func compile(doc *v1.TemplateDocument, catalogs map[string]*inventory.Catalog, charts *archives, overlays *kustomizations, key revision.Key) *Version {
	v := &Version{Document: doc, charts: charts, overlays: overlays, key: key}
	spec := &doc.Spec
	v.Schema, v.Problems = form.Parameters(doc.Ref().String(), spec.Parameters)
	v.Problems.Merge(v.Schema.CheckMigrations(spec.Version, spec.Migrations))
	v.checkCatalogs(catalogs)
	v.checkGenerated()
	v.checkKeys()
	v.compileHealth()
	v.compileIgnoreRules()
	for _, kind := range spec.DataKinds {
		v.dataKinds = append(v.dataKinds, v1.GroupKind(kind))
	}

	v.root = v.rootType(catalogs)
	v.checker = engine.NewChecker(v.root)
	v.checkReferences()
	var problems v1.Problems
	if spec.Helpers != nil {
		v.helpers, problems = engine.Parse(source(spec.Helpers.Node.Get("body"), spec.Helpers.Body, "helpers"), nil)
		v.Problems.Merge(problems)
	}
	if problems == nil { // Without its helpers, every include would be reported too.
		var sections []v1.Group
		for _, s := range spec.Infrastructure.Sections {
			sections = append(sections, v1.Group{Section: s.Section})
		}
		v.infrastructure = v.compileSections(sections, nil, v.checker, &v.Problems)
		v.groups = v.compileGroups(spec.Groups, v.infrastructure, v.checker, &v.Problems)
	}
	v.Problems = slices.Concat(doc.Problems, v.Problems.In("template "+doc.Ref().String())).Sorted()
	return v
}

// source places the text that was read from a node. One that came with no file goes by its name.
func source(node *v1.Node, text, name string) engine.Source {
	if node != nil && node.At.File != "" {
		return engine.Source{Text: text, At: node.At, Block: node.Block}
	}
	return engine.Source{Text: text, At: v1.Position{File: name}, Block: true}
}

func (v *Version) compileSections(written []v1.Group, earlier []section, checker *engine.Checker, problems *v1.Problems) []section {
	var sections []section
	for _, group := range written {
		named := func(s section) bool { return strings.EqualFold(s.Name, group.Name) }
		if group.Name != "" && (slices.ContainsFunc(earlier, named) || slices.ContainsFunc(sections, named)) {
			problems.Add(group.At("name"), "name", "there is another group or section named %q; rename one", group.Name)
		}
		secrets := hidden.NewFiller(group.Secrets, v.key)
		text := source(group.Node.Get("body"), secrets.Bind(group.Body.Body), group.Name)
		body, fixed := v.compileBody(text, group.Verbatim, checker, problems)
		s := section{ObjectGroup: v1.ObjectGroup{Name: group.Name}, body: body, namespace: group.Namespace, secrets: secrets, keepsEncrypted: group.KeepEncrypted}
		s.release, s.kustomization = v.charts.release(group, problems), v.overlays.of(group, secrets)
		texts := []string{text.Text}
		for _, path := range slices.Sorted(maps.Keys(group.Files)) {
			text := source(group.Node.Get("files", path), secrets.Bind(group.Files[path]), group.Name+"/"+path)
			file, plain := v.compileBody(text, group.Verbatim, checker, problems)
			s.files, texts, fixed = append(s.files, file), append(texts, text.Text), fixed && plain
		}
		whole := strings.Join(texts, "\n---\n")
		switch {
		case s.release != nil:
			s.digest = s.release.digest
		case group.Chart != nil: // Its values are no manifests.
			s.body = engine.Verbatim(source(nil, "", group.Name))
		case s.kustomization != nil:
			s.digest = s.kustomization.digest + s.namespace
		case fixed && len(whole) >= largeBody:
			s.digest = v1.FileDigest(whole+secretsText(group)) + s.namespace
		}
		sections = append(sections, s)
	}
	return sections
}

// compileBody also reports whether the body is fixed: plain YAML, the same for every cluster.
func (v *Version) compileBody(text engine.Source, verbatim bool, checker *engine.Checker, problems *v1.Problems) (body *engine.Body, fixed bool) {
	if verbatim || !strings.Contains(text.Text, "{{") {
		body = engine.Verbatim(text)
		_, mistakes := body.Execute(&engine.Render{}, nil) // Its YAML can be checked now.
		problems.Merge(mistakes)
		return body, true
	}
	body, mistakes := engine.Parse(text, v.helpers)
	if mistakes == nil {
		mistakes = checker.Check(body)
	}
	problems.Merge(mistakes)
	return body, false
}

// compileGroups compiles a template's groups, or a cluster's own, which come after those.
func (v *Version) compileGroups(written []v1.Group, earlier []section, checker *engine.Checker, problems *v1.Problems) []section {
	groups := v.compileSections(written, earlier, checker, problems)
	needs := map[string][]string{}
	for _, group := range v.groups {
		needs[group.Name] = nil
	}
	for i, group := range written {
		groups[i].Mode, groups[i].DependsOn = v1.GroupMode(cmp.Or(group.Mode, string(v1.ModeSync))), group.DependsOn
		needs[group.Name] = group.DependsOn
	}
	for _, group := range written {
		for _, name := range group.DependsOn {
			_, known := needs[name]
			if !known {
				problems.Add(group.At("dependsOn"), "dependsOn", "group %s depends on %q, which is not a group%s",
					group.Name, name, problem.Suggest(name, slices.Collect(maps.Keys(needs))))
			}
		}
		cycle := findCycle(needs, []string{group.Name}, map[string]bool{})
		if cycle != nil && slices.Min(cycle) == group.Name {
			problems.Add(group.At("dependsOn"), "dependsOn", "dependsOn makes a cycle: %s", strings.Join(cycle, " → "))
		}
	}
	return groups
}

// findCycle extends a path until it returns to its start, or returns nil.
func findCycle(needs map[string][]string, path []string, visited map[string]bool) []string {
	for _, next := range needs[path[len(path)-1]] {
		if next == path[0] {
			return append(path, next)
		}
		if !visited[next] {
			visited[next] = true
			cycle := findCycle(needs, append(path, next), visited)
			if cycle != nil {
				return cycle
			}
		}
	}
	return nil
}

func (v *Version) checkCatalogs(catalogs map[string]*inventory.Catalog) {
	for _, p := range v.Schema.Params {
		if p.Catalog == "" {
			continue
		}
		catalog := catalogs[p.Catalog]
		if catalog == nil {
			p.Broken = true
			v.Problems.Add(
				p.At("catalog"),
				p.Key,
				"parameter %s: no catalog %q%s",
				p.Key,
				p.Catalog,
				problem.Suggest(p.Catalog, slices.Collect(maps.Keys(catalogs))),
			)
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(p.Filter)) {
			field := catalog.Schema.Param(key)
			if field == nil || field.IsSecret() {
				p.Broken = true
				v.Problems.Add(p.At("where"), p.Key, "parameter %s: where: catalog %s has no field %q that may be shown%s",
					p.Key, p.Catalog, key, problem.Suggest(key, catalog.Schema.Keys()))
			}
		}
	}
}

// checkReferences holds the {{ .key.field }} in settings against the types that bodies have.
func (v *Version) checkReferences() {
	check := func(at v1.Position, key string, text form.Text) {
		for _, path := range text.Paths() {
			_, declared := v.root.Fields[path[0]]
			if declared { // The form has reported the others.
				complaint := v.root.Scalar(path)
				if complaint != "" {
					v.Problems.Add(at, key, "%s: %s: %s", key, text, complaint)
				}
			}
		}
	}
	for _, p := range v.Schema.Params {
		for _, text := range p.Filter {
			check(p.At("where"), p.Key, text)
		}
	}
	for _, g := range v.Document.Spec.Generated {
		for _, text := range subjects(g) {
			check(g.At(), g.Key, form.Text(text))
		}
	}
}

func (v *Version) checkKeys() {
	reserved := func(at v1.Position, key string) {
		_, taken := builtInTypes()[key]
		if taken || strings.HasPrefix(key, "dc_") {
			v.Problems.Add(at, key, "the key %s is reserved for Slipway's own variables; choose another", key)
		}
	}
	for _, p := range v.Schema.Params {
		reserved(p.At("key"), p.Key)
	}
	for _, g := range v.Document.Spec.Generated {
		reserved(g.At("key"), g.Key)
	}
}

func (v *Version) compileHealth() {
	for _, written := range v.Document.Spec.Health {
		rule := v1.HealthRule{APIGroup: written.APIGroup, Kind: written.Kind, Healthy: written.Healthy, Failed: written.Failed}
		if _, err := health.NewJudge([]v1.HealthRule{rule}); err != nil {
			v.Problems.Add(written.At(), "health", "health rule for %s: %v", rule.Kind, err)
		}
		v.health = append(v.health, rule)
	}
}

// Unused warns of the parameters and generated values that nothing reads.
func (v *Version) Unused() v1.Problems {
	if v.Problems.Failed() {
		return nil
	}
	needed := map[string]bool{}
	for _, p := range v.Schema.Params {
		for _, key := range p.DependsOn() {
			needed[key] = true
		}
	}
	for _, g := range v.Document.Spec.Generated {
		needed[g.CA] = true
		for _, text := range subjects(g) {
			for _, key := range form.Text(text).Keys() {
				needed[key] = true
			}
		}
	}
	var problems v1.Problems
	warn := func(at v1.Position, noun, key string) {
		if !needed[key] && !v.checker.MayRead(key) {
			problems.Warn(at, key, "%s %s is never used; use it in a body, or remove it", noun, key)
		}
	}
	for _, p := range v.Schema.Params {
		warn(p.At(), "parameter", p.Key)
	}
	for _, g := range v.Document.Spec.Generated {
		warn(g.At(), "generated value", g.Key)
	}
	return problems.In("template " + v.Document.Ref().String())
}
