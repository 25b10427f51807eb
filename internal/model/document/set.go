package document

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/parallel"
)

// Set is the documents of one run, each kind in name order.
type Set struct {
	Templates []*Template
	Catalogs  []*Catalog
	Clusters  []*Cluster
	Policies  []*Policy
	Profiles  []*Profile
	Secrets   []*Secret
	Tests     []*Test
}

// document is one of the kinds.
type document interface {
	Head() *Header
	// identity tells documents of a kind apart, and names one in messages.
	identity() string
	// check finds what the struct tags cannot.
	check() problem.List
}

// Head returns the header of a document of any kind.
func (h *Header) Head() *Header { return h }

func (t *Template) identity() string { return "template " + t.Ref().String() }
func (c *Catalog) identity() string  { return "catalog " + c.Metadata.Name }
func (c *Cluster) identity() string  { return "cluster " + c.Metadata.Name }
func (t *Test) identity() string     { return "test " + t.Metadata.Name }

// Kinds returns a new, empty document of each kind, by its name.
func Kinds() map[string]any {
	return map[string]any{"Template": &Template{}, "Catalog": &Catalog{}, "Cluster": &Cluster{}, "ClusterProfile": &Profile{}, "RolloutPolicy": &Policy{}, "TemplateTest": &Test{}}
}

// newDocument also knows the Secret, which is Kubernetes' kind. It returns nil for an unknown one.
func newDocument(kind string) any {
	if kind == "Secret" {
		return &Secret{}
	}
	return Kinds()[kind]
}

// Decode reads documents. It returns the problems of those that it had to leave
// out; each document in the set carries its own.
func Decode(nodes []*tree.Node) (*Set, problem.List) {
	if len(nodes) > maxDocuments {
		return &Set{}, problem.List{problem.New(nodes[maxDocuments].At, "", "the documents exceed the limit of %d", maxDocuments)}
	}
	type decoded struct {
		document
		problems problem.List
	}
	var (
		set      Set
		problems problem.List
		mistakes int
		first    = make(map[string]*Header, len(nodes))
	)
	for _, result := range parallel.Map(nodes, func(node *tree.Node) decoded {
		doc, problems := decode(node)
		return decoded{doc, problems}
	}) {
		problems.Merge(result.problems)
		if mistakes += len(result.problems); result.document != nil {
			mistakes += len(result.Head().Problems)
		}
		if mistakes > maxMistakes {
			return &Set{}, problem.List{problem.New(problem.Position{}, "", "the documents exceed the limit of %d problems; check fewer at a time", maxMistakes)}
		}
		if result.document == nil {
			continue
		}
		if other := first[result.identity()]; other != nil {
			other.Problems.Add(result.Head().At("metadata", "name"), "metadata.name",
				"%s is defined twice, here and at %s; remove or rename one", result.identity(), other.At("metadata", "name"))
			continue
		}
		first[result.identity()] = result.Head()
		set.add(result.document)
	}
	slices.SortFunc(set.Templates, func(a, b *Template) int { return cmp.Or(byName(a, b), cmp.Compare(a.Spec.Version, b.Spec.Version)) })
	slices.SortFunc(set.Catalogs, byName)
	slices.SortFunc(set.Clusters, byName)
	slices.SortFunc(set.Policies, byName)
	slices.SortFunc(set.Profiles, byName)
	slices.SortFunc(set.Secrets, byName)
	slices.SortFunc(set.Tests, byName)
	return &set, problems
}

func byName[D document](a, b D) int {
	return cmp.Compare(a.Head().Metadata.Name, b.Head().Metadata.Name)
}

func (s *Set) add(doc document) {
	switch doc := doc.(type) {
	case *Template:
		s.Templates = append(s.Templates, doc)
	case *Catalog:
		s.Catalogs = append(s.Catalogs, doc)
	case *Cluster:
		s.Clusters = append(s.Clusters, doc)
	case *Policy:
		s.Policies = append(s.Policies, doc)
	case *Profile:
		s.Profiles = append(s.Profiles, doc)
	case *Secret:
		s.Secrets = append(s.Secrets, doc)
	case *Test:
		s.Tests = append(s.Tests, doc)
	}
}

func decode(node *tree.Node) (document, problem.List) {
	kind, apiVersion := node.TextOf("kind"), node.TextOf("apiVersion")
	doc, known := newDocument(kind).(document)
	switch namespace := node.Get("metadata", "namespace"); {
	case kind == "Secret" && apiVersion == "v1" && namespace.Scalar() && namespace.Text != ProfileNamespace:
		var problems problem.List
		problems.Warn(namespace.At, "metadata.namespace", "secret %s is ignored, as profiles select only those in %s", problem.Printable(node.TextOf("metadata", "name")), ProfileNamespace)
		return nil, problems
	case kind == "Secret" && apiVersion == "v1" || kind == "ClusterProfile" && (apiVersion == ShturvalAPIVersion || apiVersion == APIVersion):
		node = fromKubernetes(node)
	case kind == "FluxInstance":
		return nil, problem.List{problem.New(node.Where("kind"), "kind", "a FluxInstance belongs in a group: name its file under groups in a template or a cluster, or run slipway flux build")}
	case kind == "" || apiVersion != "" && !strings.HasPrefix(apiVersion, "slipway"):
		return nil, problem.List{problem.New(node.Where("apiVersion"), "apiVersion",
			"this is not a Slipway document, which has apiVersion %s and a kind; if it is a body, name its file in a template", APIVersion)}
	case !known:
		return nil, problem.List{problem.New(node.Where("kind"), "kind",
			"unknown kind %s%s", problem.Quote(kind), problem.Suggest(kind, slices.Collect(maps.Keys(Kinds()))))}
	}
	problems := tree.Decode(node, doc)
	header := doc.Head()
	if header.Metadata.Name == "" {
		return nil, problems.In(kind)
	}
	problems.Merge(header.Metadata.check(node.Get("metadata")))
	if _, whole := doc.(Whole); whole {
		header.Status = nil // It would be stored with the rest.
	}
	problems.Merge(doc.check())
	if kind == "Cluster" {
		header.Problems = problems.Of(header.Metadata.Name)
	} else {
		header.Problems = problems.In(doc.identity())
	}
	return doc, nil
}

func (m Metadata) check(node *tree.Node) problem.List {
	problems := checkName(node.Where("name"), "metadata.name", m.Name)
	for _, label := range node.Get("labels").Children() {
		for _, complaint := range append(validation.IsQualifiedName(label.Key), validation.IsValidLabelValue(label.Text)...) {
			problems.Add(label.At, "metadata.labels", "label %s: %s", problem.Quote(label.Key), complaint)
		}
	}
	return problems
}

func checkName(at problem.Position, field, name string) (problems problem.List) {
	if len(name) > validation.DNS1123LabelMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		problems.Add(at, field, "%s: %s is not a valid name; use at most 63 lower-case letters, digits, - and dots, with a letter or digit at each end", field, problem.Quote(name))
	}
	return problems
}

// StoredTemplate reads a template that was checked before it was stored.
func StoredTemplate(located tree.Located) *Template {
	var t Template
	t.Problems = tree.Decode(located.Node(), &t)
	return &t
}
