package document

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/parallel"
)

// Set is the documents of one run, each kind in name order.
type Set struct {
	Templates []*v1.TemplateDocument
	Catalogs  []*v1.CatalogDocument
	Clusters  []*v1.ClusterDocument
	Addons    []*v1.AddonDocument
	Policies  []*v1.PolicyDocument
	Profiles  []*v1.ProfileDocument
	Secrets   []*v1.SecretDocument
	Sources   []*v1.GitSourceDocument
	Tests     []*v1.TestDocument
}

// kindRules is what reading needs to know of a kind, beyond its v1.KindInfo.
type kindRules struct {
	// check finds the mistakes that the struct tags cannot.
	check func(v1.Document) v1.Problems
	add   func(*Set, v1.Document)
}

// rules has an entry for each of v1.Kinds.
var rules = map[v1.Kind]kindRules{
	v1.KindTemplate: newRules(checkTemplate, func(s *Set) *[]*v1.TemplateDocument { return &s.Templates }),
	v1.KindCatalog:  newRules(checkCatalog, func(s *Set) *[]*v1.CatalogDocument { return &s.Catalogs }),
	v1.KindCluster:  newRules(checkCluster, func(s *Set) *[]*v1.ClusterDocument { return &s.Clusters }),
	v1.KindAddon:    newRules(checkAddon, func(s *Set) *[]*v1.AddonDocument { return &s.Addons }),
	v1.KindPolicy:   newRules(checkPolicy, func(s *Set) *[]*v1.PolicyDocument { return &s.Policies }),
	v1.KindProfile:  newRules(checkProfile, func(s *Set) *[]*v1.ProfileDocument { return &s.Profiles }),
	v1.KindSecret:   newRules(checkSecret, func(s *Set) *[]*v1.SecretDocument { return &s.Secrets }),
	v1.KindSource:   newRules(checkGitSource, func(s *Set) *[]*v1.GitSourceDocument { return &s.Sources }),
	v1.KindTest:     newRules(checkTest, func(s *Set) *[]*v1.TestDocument { return &s.Tests }),
}

func newRules[D v1.Document](check func(D) v1.Problems, listOf func(*Set) *[]D) kindRules {
	return kindRules{
		check: func(doc v1.Document) v1.Problems { return check(doc.(D)) },
		add: func(s *Set, doc v1.Document) {
			list := listOf(s)
			*list = append(*list, doc.(D))
		},
	}
}

// ownKinds returns the document kinds that Slipway defines, sorted.
func ownKinds() []string {
	var names []string
	for _, info := range v1.Kinds() {
		if !info.Builtin {
			names = append(names, info.DocumentKind)
		}
	}
	slices.Sort(names)
	return names
}

// identity tells a document from all others, and names it in messages.
func identity(doc v1.Document) string {
	ref := v1.RefOf(doc)
	template, ok := doc.(*v1.TemplateDocument)
	if ok {
		ref.Name = template.Ref().String()
	}
	return ref.Kind.Info().Noun + " " + ref.Name
}

// Decode reads documents. It returns the problems of those that it had to leave
// out; each document in the set carries its own.
func Decode(nodes []*v1.Node) (*Set, v1.Problems) {
	if len(nodes) > maxDocuments {
		return &Set{}, v1.Problems{v1.NewProblem(nodes[maxDocuments].At, "", "the documents exceed the limit of %d", maxDocuments)}
	}
	type decoded struct {
		doc      v1.Document
		problems v1.Problems
	}
	var (
		documents []v1.Document
		problems  v1.Problems
		mistakes  int
		first     = make(map[string]*v1.Header, len(nodes))
	)
	for _, result := range parallel.Map(nodes, func(node *v1.Node) decoded {
		doc, problems := decode(node)
		return decoded{doc, problems}
	}) {
		problems.Merge(result.problems)
		mistakes += len(result.problems)
		if result.doc != nil {
			mistakes += len(result.doc.Head().Problems)
		}
		if mistakes > maxMistakes {
			return &Set{}, v1.Problems{
				v1.NewProblem(v1.Position{}, "", "the documents exceed the limit of %d problems; check fewer at a time", maxMistakes),
			}
		}
		if result.doc == nil {
			continue
		}
		id := identity(result.doc)
		header := result.doc.Head()
		other := first[id]
		if other != nil {
			other.Problems.Add(header.At("metadata", "name"), "metadata.name",
				"%s is defined twice, here and at %s; remove or rename one", id, other.At("metadata", "name"))
			continue
		}
		first[id] = header
		documents = append(documents, result.doc)
	}
	return newSet(documents), summarizeForeign(problems)
}

func newSet(documents []v1.Document) *Set {
	version := func(doc v1.Document) int {
		template, ok := doc.(*v1.TemplateDocument)
		if ok {
			return template.Spec.Version
		}
		return 0
	}
	slices.SortFunc(documents, func(a, b v1.Document) int {
		return cmp.Or(cmp.Compare(a.Head().Metadata.Name, b.Head().Metadata.Name), cmp.Compare(version(a), version(b)))
	})
	set := &Set{}
	for _, doc := range documents {
		rules[v1.RefOf(doc).Kind].add(set, doc)
	}
	return set
}

func decode(node *v1.Node) (v1.Document, v1.Problems) {
	kind := node.TextOf("kind")
	apiVersion := node.TextOf("apiVersion")
	info, known := v1.LookupKind(kind)
	namespace := node.Get("metadata", "namespace")
	switch {
	case info.Kind == v1.KindSecret && apiVersion == "v1" && namespace.Scalar() && namespace.Text != ProfileNamespace:
		var problems v1.Problems
		problems.Warn(
			namespace.At,
			"metadata.namespace",
			"secret %s is ignored, as profiles select only those in %s",
			problem.Printable(node.TextOf("metadata", "name")),
			ProfileNamespace,
		)
		return nil, problems
	case info.Kind == v1.KindSecret && apiVersion == "v1" || info.Kind == v1.KindProfile && (apiVersion == ShturvalAPIVersion || apiVersion == v1.APIVersion):
		node = fromKubernetes(node)
	case kind == "FluxInstance":
		return nil, v1.Problems{
			v1.NewProblem(
				node.Where("kind"),
				"kind",
				"a FluxInstance belongs in a group: name its file under groups in a template or a cluster, or run slipway flux build",
			),
		}
	case kind == "" || apiVersion != "" && !strings.HasPrefix(apiVersion, "slipway"):
		return nil, v1.Problems{v1.NewProblem(node.Where("apiVersion"), "apiVersion", foreignDocument)}
	case !known:
		return nil, v1.Problems{v1.NewProblem(node.Where("kind"), "kind",
			"unknown kind %s%s", problem.Quote(kind), problem.Suggest(kind, ownKinds()))}
	}
	doc := info.New()
	problems := tree.Decode(node, doc)
	header := doc.Head()
	if header.Metadata.Name == "" {
		return nil, problems.In(kind)
	}
	problems.Merge(checkMetadata(header.Metadata, node.Get("metadata")))
	_, stored := doc.(v1.StoredDocument)
	if stored {
		header.Status = nil // It would be stored with the rest.
	}
	problems.Merge(rules[info.Kind].check(doc))
	problems.Merge(checkHidden(node))
	if info.Kind == v1.KindCluster {
		header.Problems = problems.Of(header.Metadata.Name)
	} else {
		header.Problems = problems.In(identity(doc))
	}
	return doc, nil
}

func checkMetadata(m v1.Metadata, node *v1.Node) v1.Problems {
	problems := checkName(node.Where("name"), "metadata.name", m.Name)
	for _, label := range node.Get("labels").Children() {
		for _, complaint := range append(validation.IsQualifiedName(label.Key), validation.IsValidLabelValue(label.Text)...) {
			problems.Add(label.At, "metadata.labels", "label %s: %s", problem.Quote(label.Key), complaint)
		}
	}
	return problems
}

func checkName(at v1.Position, field, name string) (problems v1.Problems) {
	if len(name) > validation.DNS1123LabelMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		problems.Add(
			at,
			field,
			"%s: %s is not a valid name; use at most 63 lower-case letters, digits, - and dots, with a letter or digit at each end",
			field,
			problem.Quote(name),
		)
	}
	return problems
}

// StoredTemplate reads a template that was checked before it was stored.
func StoredTemplate(located v1.LocatedNode) *v1.TemplateDocument {
	var t v1.TemplateDocument
	t.Problems = tree.Decode(located.Node(), &t)
	return &t
}
