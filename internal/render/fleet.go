package render

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/parallel"
	"github.com/slipway-fleet/slipway/internal/render/addon"
	"github.com/slipway-fleet/slipway/internal/render/engine"
	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/internal/render/kustomize"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

// Stored is the state that documents are applied to. Offline it is empty, or another folder.
type Stored struct {
	// Templates may have only the form, the migrations and the API of each version, if ReadTemplate returns the whole of one.
	// That is called from many goroutines, and returns the same document each time.
	Templates    map[v1.TemplateRef]*v1.TemplateDocument
	ReadTemplate func(v1.TemplateRef) *v1.TemplateDocument
	// Outlines has the deleted versions too: what one has made a password stays a secret.
	Outlines map[v1.TemplateRef]*v1.TemplateDocument
	// Withdrawn versions serve the clusters that run them, and take no others.
	Withdrawn map[v1.TemplateRef]bool
	Catalogs  map[string]*inventory.Catalog
	// Clusters needs to hold only those that the change names, and those that
	// use a catalog or a template among the documents. It holds add-ons too, by v1.UnitName, each with its cluster.
	Clusters map[string]*Spec
	// Rivals are the clusters on the RivalVersions of those. The change does not reach them.
	Rivals []*Spec
	// Reported holds what the agent of each of Clusters has last said, if it has.
	Reported map[string]Reported
	Holdings inventory.Holdings
	// Leaving holds, by cluster and catalog, the records that a cluster has given up and may still be using.
	Leaving map[string]map[string][]string
	// Waiting holds, by unit, what open plans are to make of add-ons and their clusters.
	Waiting map[string]WaitingSpec
	// Histories are by add-on, and nil offline.
	Histories map[string]addon.History
	// Confined holds the namespaces that some versions are limited to.
	Confined map[v1.TemplateRef][]string
	// Documents are the add-ons, policies, profiles and Secrets.
	Documents     []v1.StoredDocument
	ProfileStates map[string]*profile.State
	// Released returns the revision that a unit has, or nil, also for one that is not among Clusters. It may be nil itself.
	Released func(ctx context.Context, cluster string) (*revision.Revision, error)
}

// WaitingSpec is the spec in a unit's open plan.
type WaitingSpec struct {
	Spec *Spec
	// Stays tells that the plan keeps the unit if the change asks for the same.
	Stays bool
}

// Template returns the whole of a stored version, or nil.
func (s *Stored) Template(ref v1.TemplateRef) *v1.TemplateDocument {
	if s.ReadTemplate == nil || s.Templates[ref] == nil {
		return s.Templates[ref]
	}
	return s.ReadTemplate(ref)
}

// Environment is what rendering needs from outside.
type Environment struct {
	// Generate makes a generated value. Offline it is nil, and placeholders stand in.
	Generate func(Request) (parts map[string]string, err error)
	Vault    Vault
	// Set holds the installation's dc_ variables, and offline any stand-in that the user supplies.
	Set map[string]string
	// Rotate lists, by cluster, the generated values to make anew.
	Rotate map[string][]string
	// KeepObserved has charts told what they were told before, even if their values change.
	KeepObserved bool
	// Refresh names the clusters that take their profiles as those are now.
	Refresh  map[string]bool
	Profiles profile.Installation
	// Moves names the clusters that go to another version, whatever their documents say.
	Moves map[string]v1.TemplateRef
	// Key makes the digests of unique values and records.
	Key revision.Key
	// Drivers lists the drivers that a server can run. Offline it is nil, and any renders.
	Drivers []string
	// Validator knows CRDs beyond a revision's own. It may be nil.
	Validator *validate.Validator
	// Flux has the releases that instances are expanded from, and may be nil. UpdateFlux names the clusters that let go of their pins.
	Flux       *flux.Library
	UpdateFlux map[string]bool

	// Kustomize may be nil where nothing is rendered.
	Kustomize kustomize.Builder

	Addons AddonRequests
	// Cache may be nil.
	Cache *Cache
}

// withoutRequests returns an environment that asks for no change.
func (env Environment) withoutRequests() Environment {
	env.Rotate, env.Refresh, env.UpdateFlux, env.Moves, env.Addons = nil, nil, nil, nil, AddonRequests{}
	env.Vault.Changed = nil
	return env
}

func (env *Environment) complete() {
	if env.Validator == nil {
		env.Validator, _ = validate.New(nil)
		if env.Cache != nil {
			env.Validator.Valid = validCRDs{env.Cache}
		}
	}
	if env.Flux == nil {
		env.Flux = flux.NewLibrary(nil)
	}
}

// Fleet is documents worked out against the stored state: every template
// compiled, every value read and every record chosen. Nothing is rendered yet.
type Fleet struct {
	// Templates and CatalogNames are those among the documents. Catalogs holds the stored ones too.
	Templates    []*Version
	CatalogNames []string
	Catalogs     map[string]*inventory.Catalog
	// Clusters are the units among the documents and those that the change reaches, in name order.
	Clusters []*Cluster
	// Addons are all documents of that kind, as the change leaves them.
	Addons map[string]*v1.AddonDocument
	// Documents are the add-ons, policies, profiles and Secrets among the documents. Profiles has the stored ones too.
	Documents []v1.StoredDocument
	Profiles  *profile.Library
	Stored    Stored

	env    Environment
	index  *templateIndex
	budget engine.Budget
	// defaultAPIs are by the minor version of Kubernetes.
	defaultAPIs parallel.Memo[sets.Set[string]]
	// unchanged returns the same clusters without the change. In that fleet it is nil.
	unchanged func() *Fleet
	// storedCharts are those of the versions that clusters leave.
	storedCharts map[v1.TemplateRef][]ChartVersion
	// placeholders holds the stored passwords that were given placeholders.
	placeholders map[string]bool
	// units names the stored ones of each cluster, in order.
	units map[string][]string
	// stated names the profiles among the documents.
	stated map[string]bool
	// patches are those of each overlay, compiled. problems are those of add-ons, profiles and Secrets.
	patches  map[string][]placedPatch
	problems v1.Problems
}

// Prepare works out what documents mean. It never fails: each part carries its problems.
func Prepare(set *document.Set, stored Stored, env Environment) *Fleet {
	env.complete()
	f := &Fleet{
		Stored:       stored,
		Catalogs:     map[string]*inventory.Catalog{},
		env:          env,
		storedCharts: map[v1.TemplateRef][]ChartVersion{},
		placeholders: map[string]bool{},
		stated:       map[string]bool{},
		patches:      map[string][]placedPatch{},
	}
	f.index = newTemplateIndex(&f.Stored, f.Catalogs, env)
	f.unchanged = sync.OnceValue(f.prepareUnchanged)
	maps.Copy(f.Catalogs, stored.Catalogs)
	for _, doc := range set.Catalogs {
		name := doc.Metadata.Name
		f.Catalogs[name] = inventory.Compile(doc, stored.Catalogs[name], f.placeholderFunc())
		f.CatalogNames = append(f.CatalogNames, name)
	}
	for _, doc := range set.Templates {
		f.index.documents[doc.Ref()] = doc
		v := f.index.version(doc.Ref())
		published := stored.Template(doc.Ref())
		if published != nil && !document.Same(published.Spec, doc.Spec) {
			v.Problems.Add(doc.At("spec", "version"), "spec.version", "template %s is published and cannot change; give this one version %d",
				doc.Ref(), slices.Max(f.index.numbers(doc.Metadata.Name))+1)
		}
		f.Templates = append(f.Templates, v)
	}
	f.checkKustomizations()
	f.checkAPIs()

	f.readProfiles(set)
	f.readAddons(set)
	f.checkVaultReferences(set)
	f.prepareUnits(set)
	return f
}

func (f *Fleet) prepareUnits(set *document.Set) {
	stored := f.Stored

	ledger := inventory.NewLedger(stored.Holdings)
	f.shareStored(ledger)
	for _, doc := range f.clusterDocuments(set) {
		c := &Cluster{written: doc, at: doc.At(), fleet: f, stated: doc.Node != nil}
		if !strings.Contains(doc.Metadata.Name, "/") { // Such a name is invalid, and must not stand for an add-on.
			c.Prior = stored.Clusters[doc.Metadata.Name]
		}
		c.readValues()
		f.Clusters = append(f.Clusters, c)
	}
	for _, unit := range f.addonUnits(set) {
		unit.readValues()
		f.Clusters = append(f.Clusters, unit)
	}
	slices.SortStableFunc(f.Clusters, func(a, b *Cluster) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) })
	f.indexUnits()
	for _, c := range f.Clusters {
		claimer{c, ledger}.claimNamed()
	}
	for _, c := range f.Clusters { // Only now, so that autoselect takes nothing that another cluster names.
		c.settle(ledger)
	}
}

func (f *Fleet) indexUnits() {
	f.units = map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(f.Stored.Clusters)) {
		cluster := f.Stored.Clusters[name].Cluster()
		f.units[cluster] = append(f.units[cluster], name)
	}
}

// checkAPIs keeps a template to one API, and an API to one template.
func (f *Fleet) checkAPIs() {
	for _, v := range f.Templates {
		doc := v.Document
		if doc.Spec.API == nil || f.Stored.Templates[doc.Ref()] != nil {
			continue
		}
		var clashes []string
		for ref, other := range f.index.documents {
			api, own := other.Spec.API, *doc.Spec.API
			switch {
			case api == nil:
			case ref.Name == doc.Metadata.Name && (api.Kind != own.Kind || document.APIResource(*api) != document.APIResource(own)):
				clashes = append(clashes, fmt.Sprintf("%s is served as %s in %s, and a template keeps its API", ref, api.Kind, document.APIResource(*api)))
			case ref.Name != doc.Metadata.Name && api.Group == own.Group && (api.Kind == own.Kind || document.APIResource(*api) == document.APIResource(own)):
				clashes = append(clashes, fmt.Sprintf("template %s has that API; choose another kind", ref.Name))
			}
		}
		if clashes != nil {
			v.Problems.Add(doc.At("spec", "api"), "spec.api", "template %s: spec.api: %s", doc.Ref(), slices.Min(clashes))
		}
	}
}

// clusterDocuments adds to the set's clusters the stored ones that move, rotate, refresh or update, or whose records or profile change.
func (f *Fleet) clusterDocuments(set *document.Set) []*v1.ClusterDocument {
	docs := slices.Clone(set.Clusters)
	others := maps.Clone(f.Stored.Clusters)
	for _, doc := range set.Clusters {
		delete(others, doc.Metadata.Name)
		doc.Spec.Template = cmp.Or(f.env.Moves[doc.Metadata.Name], doc.Spec.Template)
	}
	for name, spec := range others {
		to, moves := f.env.Moves[name]
		switch {
		case spec.Addon != nil:
		case moves:
			docs = append(docs, f.index.moved(spec, to))
		case f.rendersAgain(spec):
			docs = append(docs, spec.Document())
		}
	}
	slices.SortFunc(docs, func(a, b *v1.ClusterDocument) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })
	return docs
}

// rendersAgain reports whether the change reaches a stored unit whose document stays as it is.
func (f *Fleet) rendersAgain(spec *Spec) bool {
	name := spec.Name
	return f.env.Rotate[name] != nil || f.env.Refresh[name] || f.env.UpdateFlux[name] || f.overlayChanges(spec) || f.recordsChange(spec)
}

func (f *Fleet) recordsChange(spec *Spec) bool {
	if len(f.CatalogNames) == 0 {
		return false
	}
	_, digest := pin(spec.Answers, f.Catalogs, spec.Pins, f.env.Key)
	return digest != spec.Records
}

// placeholderFunc returns what answers {keep: true} offline, and nil on a server.
func (f *Fleet) placeholderFunc() func(key string) string {
	if f.env.Generate != nil {
		return nil
	}
	return func(key string) string {
		f.placeholders[key] = true
		return cmp.Or(f.env.Set[key], placeholder(key))
	}
}

// CheckBudget fails once the clusters that have been rendered, taken together, have cost more than one plan may.
func (f *Fleet) CheckBudget() error {
	if !f.budget.Exceeded() {
		return nil
	}
	return v1.Problems{
		v1.NewProblem(
			v1.Position{},
			"",
			"the plan exceeds the limit on the work of all its renders; simplify the template, or change fewer clusters at a time",
		),
	}
}

// Problems returns the mistakes in templates, catalogs and profiles. Each cluster has its own besides.
func (f *Fleet) Problems() v1.Problems {
	problems := slices.Clone(f.problems)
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
	names := maps.Clone(f.placeholders)
	random := func(groups []section) {
		for _, release := range releasesOf(groups) {
			names[entropyKey(release.Group)] = names[entropyKey(release.Group)] || release.Random
		}
	}
	for _, c := range f.Clusters {
		random(c.groups)
	}
	for _, v := range f.index.versions {
		random(v.groups)
		for _, variable := range v.variables() {
			key, _, _ := strings.Cut(variable.name, ".")
			names[variable.name] = names[variable.name] || v.checker.Reads(key)
		}
	}
	for name := range f.env.Set {
		_, known := names[name]
		if !known {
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
	stored := Stored{
		Catalogs:      f.Catalogs,
		Templates:     maps.Clone(f.index.documents),
		ReadTemplate:  f.index.whole,
		Clusters:      map[string]*Spec{},
		Documents:     slices.Concat(f.Stored.Documents, f.Documents),
		ProfileStates: f.Profiles.States,
	}
	var holdings []inventory.Holding
	for _, c := range f.Clusters {
		stored.Clusters[c.Spec.Name] = &c.Spec
		for _, claim := range c.Claims {
			holdings = append(holdings, inventory.Holding{Claim: claim, Holder: inventory.Holder{Unit: c.Spec.Name}})
		}
	}
	stored.Holdings = inventory.IndexHoldings(holdings)
	return stored
}
