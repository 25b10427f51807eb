package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/form"
	"github.com/slipway-fleet/slipway/internal/inventory"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/validate"
)

// Stored is the state that documents are applied to. Offline it is empty, or another folder.
type Stored struct {
	Templates map[document.TemplateRef]*document.Template
	Catalogs  map[string]*inventory.Catalog
	// Clusters needs to hold only those that the documents name, and those that
	// use a record of a catalog among the documents.
	Clusters map[string]*Spec
	Holdings []inventory.Holding
}

// Environment is what rendering needs from outside.
type Environment struct {
	// Generate makes a generated value. Offline it is nil, and placeholders stand in.
	Generate func(Request) (parts map[string]string, err error)
	// Set holds the installation's dc_ variables, and offline any stand-in that the user supplies.
	Set map[string]string
	// Rotate lists, by cluster, the generated values to make anew.
	Rotate map[string][]string
	// Key makes the digests of unique values and records.
	Key revision.Key
	// Drivers lists the drivers that a server can run. Offline it is nil, and any renders.
	Drivers []string
	// Validator knows CRDs beyond a revision's own. It may be nil.
	Validator *validate.Validator
}

// Fleet is documents worked out against the stored state: every template
// compiled, every value read and every record chosen. Nothing is rendered yet.
type Fleet struct {
	// Templates and CatalogNames are those among the documents. Catalogs holds the stored ones too.
	Templates    []*Version
	CatalogNames []string
	Catalogs     map[string]*inventory.Catalog
	// Clusters are those among the documents and those whose records they change, in name order.
	Clusters []*Cluster
	Stored   Stored

	env       Environment
	documents map[document.TemplateRef]*document.Template
	versions  map[document.TemplateRef]*Version
	steps     map[document.TemplateRef][]form.Migration
	// standIns holds the stored passwords that were given placeholders.
	standIns map[string]bool
}

// Prepare works out what documents mean. It never fails: each part carries its problems.
func Prepare(set *document.Set, stored Stored, env Environment) *Fleet {
	if env.Validator == nil {
		env.Validator, _ = validate.New(nil)
	}
	f := &Fleet{
		Stored: stored, env: env, Catalogs: map[string]*inventory.Catalog{}, standIns: map[string]bool{},
		documents: map[document.TemplateRef]*document.Template{},
		versions:  map[document.TemplateRef]*Version{},
		steps:     map[document.TemplateRef][]form.Migration{},
	}
	maps.Copy(f.Catalogs, stored.Catalogs)
	for _, doc := range set.Catalogs {
		name := doc.Metadata.Name
		f.Catalogs[name] = inventory.Compile(doc, stored.Catalogs[name], f.standIn())
		f.CatalogNames = append(f.CatalogNames, name)
	}
	maps.Copy(f.documents, stored.Templates)
	for _, doc := range set.Templates {
		f.documents[doc.Ref()] = doc
		v := f.version(doc.Ref())
		if published := stored.Templates[doc.Ref()]; published != nil && !document.Same(published.Spec, doc.Spec) {
			v.Problems.Add(doc.At("spec", "version"), "spec.version", "template %s is published and cannot change; give this one version %d",
				doc.Ref(), slices.Max(f.numbers(doc.Metadata.Name))+1)
		}
		f.Templates = append(f.Templates, v)
	}

	ledger := inventory.NewLedger(stored.Holdings)
	for _, doc := range f.clusterDocuments(set) {
		c := &Cluster{written: doc, at: doc.At(), Prior: stored.Clusters[doc.Metadata.Name], fleet: f}
		f.Clusters = append(f.Clusters, c)
		c.readValues()
		c.claimNamed(ledger)
	}
	for _, c := range f.Clusters { // Only now, so that autoselect takes nothing that another cluster names.
		c.settle(ledger)
	}
	return f
}

// clusterDocuments adds to the set's clusters the stored ones whose records change.
func (f *Fleet) clusterDocuments(set *document.Set) []*document.Cluster {
	docs := slices.Clone(set.Clusters)
	others := maps.Clone(f.Stored.Clusters)
	for _, doc := range set.Clusters {
		delete(others, doc.Metadata.Name)
	}
	for _, spec := range others {
		if len(set.Catalogs) > 0 && spec.Records != DigestRecords(spec.Answers, f.Catalogs, f.env.Key) {
			docs = append(docs, spec.Document())
		}
	}
	slices.SortFunc(docs, func(a, b *document.Cluster) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })
	return docs
}

// version compiles a template when it is first needed. It returns nil for an unknown one.
func (f *Fleet) version(ref document.TemplateRef) *Version {
	if f.versions[ref] == nil && f.documents[ref] != nil {
		f.versions[ref] = compile(f.documents[ref], f.Catalogs)
	}
	return f.versions[ref]
}

// numbers returns the known versions of a template, in order.
func (f *Fleet) numbers(template string) (numbers []int) {
	for ref := range f.documents {
		if ref.Name == template {
			numbers = append(numbers, ref.Version)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (f *Fleet) unknownTemplate(ref document.TemplateRef) string {
	if numbers := f.numbers(ref.Name); numbers != nil {
		return fmt.Sprintf("template %s has no version %d; it has %s", ref.Name, ref.Version, strings.Trim(strings.ReplaceAll(fmt.Sprint(numbers), " ", ", "), "[]"))
	}
	names := map[string]bool{}
	for known := range f.documents {
		names[known.Name] = true
	}
	return fmt.Sprintf("no template %q%s", ref.Name, problem.Suggest(ref.Name, slices.Collect(maps.Keys(names))))
}

// migrations returns the steps that lead to a version, from it and from the
// versions before it. Of two steps from the same version, the newer counts.
func (f *Fleet) migrations(to document.TemplateRef) []form.Migration {
	steps, known := f.steps[to]
	if known {
		return steps
	}
	byVersion := map[int]form.Migration{}
	for _, number := range f.numbers(to.Name) {
		for _, step := range f.documents[document.TemplateRef{Name: to.Name, Version: number}].Spec.Migrations {
			if number <= to.Version {
				byVersion[step.From] = step
			}
		}
	}
	f.steps[to] = slices.SortedFunc(maps.Values(byVersion), func(a, b form.Migration) int { return cmp.Compare(a.From, b.From) })
	return f.steps[to]
}

// standIn returns what answers {keep: true} offline, and nil on a server.
func (f *Fleet) standIn() func(key string) string {
	if f.env.Generate != nil {
		return nil
	}
	return func(key string) string {
		f.standIns[key] = true
		return cmp.Or(f.env.Set[key], placeholder(key))
	}
}

// Problems returns the mistakes in templates and catalogs. Each cluster has its own besides.
func (f *Fleet) Problems() problem.List {
	var problems problem.List
	for _, name := range f.CatalogNames {
		problems.Merge(f.Catalogs[name].Problems)
	}
	for _, v := range f.Templates {
		problems.Merge(v.Problems)
	}
	return problems
}

// Placeholders returns the names that bodies read and only a server has real
// values for, and the names in Environment.Set that stand for nothing.
func (f *Fleet) Placeholders() (used, unknown []string) {
	names := maps.Clone(f.standIns)
	for _, v := range f.versions {
		for _, variable := range v.variables() {
			key, _, _ := strings.Cut(variable.name, ".")
			names[variable.name] = names[variable.name] || v.checker.Reads(key)
		}
	}
	for name := range f.env.Set {
		if _, known := names[name]; !known {
			unknown = append(unknown, name)
		}
		delete(names, name)
	}
	maps.DeleteFunc(names, func(_ string, read bool) bool { return !read })
	slices.Sort(unknown)
	return slices.Sorted(maps.Keys(names)), unknown
}

// AsStored returns the state that applying the fleet would leave, for planning against a folder.
func (f *Fleet) AsStored() Stored {
	stored := Stored{Catalogs: f.Catalogs, Templates: maps.Clone(f.documents), Clusters: map[string]*Spec{}}
	for _, c := range f.Clusters {
		stored.Clusters[c.Spec.Name] = &c.Spec
		for _, claim := range c.Claims {
			stored.Holdings = append(stored.Holdings, inventory.Holding{Claim: claim, Holder: inventory.Holder{Cluster: c.Spec.Name}})
		}
	}
	return stored
}
