package planner

import (
	"context"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library"
	"github.com/slipway-fleet/slipway/internal/server/masking"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// target is what a request wants, whatever kinds of change it has. The planner sees nothing else of the request.
type target struct {
	// documents are to be stored as they are. An edit of records is a catalog among them.
	documents *document.Set
	// problems were found in reading them.
	problems v1.Problems
	// nodes are what they were decoded from, and unparsed the problems of the files that gave none.
	nodes    []*v1.Node
	unparsed v1.Problems
	// These name the stored clusters that are rendered again, as render.Environment does.
	moves               map[string]v1.TemplateRef
	rotate              map[string][]string
	refresh, updateFlux map[string]bool
	addons              render.AddonRequests
	// changedInVault replaces values in the units that rotate.
	changedInVault map[string]string

	source sourceOptions
	// imported tells that the templates come from another installation.
	imported bool
	// onlyRotates tells that nothing but generated values may change.
	onlyRotates bool
	// goesAhead tells that it goes ahead of the plans that wait, and does not replace them.
	goesAhead bool
	// named are the units that it speaks of, and overtaken the waiting plans that it goes back on.
	named     []string
	overtaken []plandb.Origin
}

// sourceOptions tell whose documents they are. All are empty unless a source applies them.
type sourceOptions struct {
	name             string
	prune, overwrite bool
	// resources is not nil if the source is an operator.
	resources map[string]v1.SourceResource
	others    map[string]string
	destroy   []string
}

// refs returns those of the documents, and of the clusters that are to be destroyed.
func (t *target) refs() []v1.DocumentRef {
	var refs []v1.DocumentRef
	for _, name := range t.source.destroy {
		refs = append(refs, clusterRef(name))
	}
	for name := range t.addons.Remove {
		refs = append(refs, addonRef(name))
	}
	for _, doc := range t.documents.Clusters {
		refs = append(refs, v1.RefOf(doc))
	}
	for _, doc := range t.documents.Templates {
		refs = append(refs, v1.RefOf(doc))
	}
	for _, doc := range t.documents.Catalogs {
		refs = append(refs, v1.RefOf(doc))
	}
	for _, doc := range t.documents.StoredDocuments() {
		refs = append(refs, v1.RefOf(doc))
	}
	return refs
}

func clusterRef(name string) v1.DocumentRef { return v1.DocumentRef{Kind: v1.KindCluster, Name: name} }
func addonRef(name string) v1.DocumentRef   { return v1.DocumentRef{Kind: v1.KindAddon, Name: name} }
func catalogRef(name string) v1.DocumentRef { return v1.DocumentRef{Kind: v1.KindCatalog, Name: name} }

// resolver turns a request into a target, and fills a snapshot with what that reaches.
type resolver struct {
	*target
	request *v1.Change
	base    *snapshot
}

// resolve parses the request's files before it begins to read the snapshot, since that may take seconds.
func (s *Service) resolve(ctx context.Context, request *v1.Change, base *snapshot) (*target, error) {
	kinds := kindsOf(request)
	r := &resolver{request: request, base: base, target: &target{
		imported:    request.Import,
		onlyRotates: len(kinds) == 1 && kinds[0].cause == plandb.CauseRotation && request.Source == "",
		addons:      render.AddonRequests{Remove: map[string]bool{}, FromSource: request.Source != ""},
		source: sourceOptions{
			name: request.Source, prune: request.Prune, overwrite: request.Overwrite,
			resources: request.Resources, others: request.Others, destroy: request.Destroy,
		},
	}}
	r.goesAhead = !request.Replace && (request.Emergency || r.onlyRotates)
	if err := s.readDocuments(ctx, r); err != nil {
		return nil, err
	}
	if err := r.resolveCatalogs(ctx); err != nil {
		return nil, err
	}
	err := base.read(ctx, func(tx *db.Tx) error {
		if err := plans.CheckExpected(tx, request.Expect); err != nil {
			return err
		}
		for _, kind := range kinds {
			if kind.resolve == nil {
				continue
			}
			if err := kind.resolve(r, tx); err != nil {
				return err
			}
		}
		return r.readReached(tx)
	})
	return r.target, err
}

func (s *Service) readDocuments(ctx context.Context, r *resolver) error {
	nodes := make([]*v1.Node, len(r.request.Documents))
	for i, located := range r.request.Documents {
		nodes[i] = located.Node()
	}
	budget := document.Budget{MaxNodes: document.MaxRequestNodes}
	for _, file := range r.request.Files {
		parsed, problems := budget.Parse(file.Name, file.Content)
		if len(parsed)+len(problems) == 0 {
			problems.Add(v1.Position{File: file.Name}, "", "this file has no document")
		}
		nodes = append(nodes, parsed...)
		r.problems = append(r.problems, problems...)
	}
	// It works in place, so the request that is stored with the plan has the files.
	if err := library.ResolveFiles(ctx, s.DB, nodes); err != nil {
		return err
	}
	if err := s.unmask(ctx, nodes...); err != nil {
		return err
	}
	documents, problems := document.Decode(nodes)
	r.documents, r.nodes, r.unparsed = documents, nodes, slices.Clone(r.problems)
	r.problems.Merge(problems)
	if i := slices.IndexFunc(nodes, isNeverExported); r.imported && i >= 0 && !r.problems.Failed() {
		return refusal.Invalid("%s: an export holds only templates and their catalogs; use slipway apply for other documents", nodes[i].At)
	}
	return nil
}

func (s *Service) unmask(ctx context.Context, documents ...*v1.Node) error {
	return masking.Unmask(ctx, s.DB, s.Installation(ctx).Defaults, documents...)
}

func isNeverExported(doc *v1.Node) bool {
	return doc.TextOf("kind") != "Template" && doc.TextOf("kind") != "Catalog"
}
