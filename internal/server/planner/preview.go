package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// PreviewCluster fills in a cluster's form and renders it, for someone who is still typing. It stores
// nothing, generates nothing, and requires the rights that a plan of the same would.
func (s *Service) PreviewCluster(ctx context.Context, request v1.ClusterPreviewRequest) (*v1.Preview, error) {
	ctx, slot, err := s.beginPreview(ctx, request.Draft != nil)
	if err != nil {
		return nil, err
	}
	defer slot.end()
	if err := s.unmask(ctx, request.Cluster); err != nil {
		return nil, err
	}
	set, _ := document.Decode([]*v1.Node{cmp.Or(request.Cluster, &v1.Node{})})
	if len(set.Clusters) != 1 {
		return nil, refusal.Invalid("cluster must be a Cluster document with a name")
	}
	preview := &v1.Preview{Entries: []v1.FormEntry{}}
	if request.Draft != nil {
		set.Templates, preview.DraftProblems = readDraft(*request.Draft, "Template", func(s *document.Set) []*v1.TemplateDocument { return s.Templates })
		if set.Templates == nil {
			return preview, nil
		}
		set.Clusters[0].Spec.Template = set.Templates[0].Ref()
	}
	base := s.newSnapshot(ctx)
	err = base.read(ctx, func(tx *db.Tx) error {
		if request.Draft != nil {
			return nil
		}
		return readPreviewed(tx, base, set.Clusters[0], request.Stored)
	})
	if err != nil {
		return nil, err
	}
	err = s.fillPreview(ctx, preview, base, set, request)
	if err := cmp.Or(overtime(ctx), base.lazy.Err(), err); err != nil {
		return nil, err
	}
	base.mask().Preview(preview)
	return preview, nil
}

// readPreviewed reads the stored cluster that a form edits, or finds out if a new one's name is free.
func readPreviewed(tx *db.Tx, base *snapshot, doc *v1.ClusterDocument, edits bool) error {
	if err := base.readRivals(tx, &document.Set{Clusters: []*v1.ClusterDocument{doc}}, nil); err != nil {
		return err
	}
	name := doc.Metadata.Name
	if edits {
		return base.requireWhole(tx, []string{name})
	}
	taken, err := clusterdb.Rows(tx, name)
	if len(taken) > 0 {
		doc.Problems.Add(v1.Position{}, "metadata.name", "there is a cluster %s already; choose another name", name)
	}
	return err
}

func (s *Service) fillPreview(ctx context.Context, preview *v1.Preview, base *snapshot, set *document.Set, request v1.ClusterPreviewRequest) (err error) {
	stored := base.Stored // The form is that of the cluster's own template.
	stored.Documents = slices.DeleteFunc(slices.Clone(stored.Documents), func(doc v1.StoredDocument) bool { return v1.RefOf(doc).Kind == v1.KindAddon })
	set.Clusters[0].Spec.Addons = nil
	prepared := render.Prepare(set, stored, s.environment(ctx))
	c := prepared.Clusters[0]
	authoring := slices.DeleteFunc(rightsOfUnit(c), func(right auth.Right) bool { return right == auth.SetPolicy })
	if err := base.view.Caller.RequireToPlan(authoring...); err != nil {
		return err
	}
	preview.Entries = c.Form(request.Searches)
	preview.DraftProblems = slices.Concat(preview.DraftProblems, base.checkArchived(set.Templates), prepared.Problems()).Sorted()
	rendered, problems := c.Render(ctx)
	preview.Problems = slices.DeleteFunc(problems, func(p v1.Problem) bool { return slices.Contains(preview.DraftProblems, p) })
	if request.Draft == nil {
		return nil
	}
	for _, r := range prepared.Releases(c.Spec.Template) {
		loaded, _ := r.Load() // A release has no errors.
		preview.Charts = append(preview.Charts, v1.PreviewChart{
			Group: r.Group, Name: r.Name, Version: r.Version, AppVersion: r.AppVersion, Description: r.Description, Defaults: loaded.Defaults,
		})
	}
	preview.Problems.Merge(c.Advice)
	if rendered != nil {
		preview.Sections, err = showSections(rendered.Sections())
	}
	return err
}

// PreviewRecord fills in a record's form. Whether its unique values are free is left to the plan.
func (s *Service) PreviewRecord(ctx context.Context, request v1.RecordPreviewRequest) (*v1.Preview, error) {
	ctx, slot, err := s.beginPreview(ctx, true)
	if err != nil {
		return nil, err
	}
	defer slot.end()
	preview := &v1.Preview{Entries: []v1.FormEntry{}}
	var drafts []*v1.CatalogDocument
	if request.Draft != nil {
		drafts, preview.DraftProblems = readDraft(*request.Draft, "Catalog", func(s *document.Set) []*v1.CatalogDocument { return s.Catalogs })
		if drafts == nil {
			return preview, nil
		}
		request.Catalog = drafts[0].Metadata.Name
	}
	base := s.newSnapshot(ctx)
	stored, err := base.openCatalog(ctx, request.Catalog)
	if err == nil && stored != nil && drafts != nil { // Its records must fit the draft.
		_, err = base.readAllRecords(ctx, stored)
	}
	if err != nil {
		return nil, err
	}
	catalog := base.Catalogs[request.Catalog]
	if drafts != nil {
		catalog = inventory.Compile(drafts[0], catalog, nil)
		preview.DraftProblems.Merge(catalog.Problems)
	}
	if catalog == nil {
		return nil, librarydb.NoCatalog(request.Catalog)
	}
	prior, _ := catalog.Record(request.Record.Name)
	in := form.Input{Values: request.Record.Values, Prior: prior.Answers, Upgrade: true}
	answers, problems := catalog.Schema.Fill(in)
	preview.Entries = catalog.Schema.Entries(catalog.Fields, in, answers)
	preview.Problems = slices.Concat(problems, catalog.Schema.CheckImmutable(in, answers, problems))
	return redact.Value(preview), base.lazy.Err()
}

// beginPreview waits in a lane of its own, so that typing is not held up by large plans, nor they by it.
func (s *Service) beginPreview(ctx context.Context, authored bool) (context.Context, slot, error) {
	caller := auth.CallerOf(ctx)
	if authored {
		if err := caller.RequireToPlan(auth.Publish); err != nil {
			return nil, slot{}, err
		}
	}
	if err := caller.Require(auth.Plan); err != nil {
		return nil, slot{}, err
	}
	return s.previews.enter(ctx, maxPreviewTime)
}

// readDraft returns the one document of a file, or nil if it has no such.
func readDraft[D any](file v1.File, kind string, pick func(*document.Set) []D) ([]D, v1.Problems) {
	nodes, problems := document.ParseRequest(file.Name, file.Content)
	set, undecoded := document.Decode(nodes)
	problems.Merge(undecoded)
	if len(nodes) == 1 && len(pick(set)) == 1 {
		return pick(set), problems
	}
	if !problems.Failed() {
		problems.Add(v1.Position{File: file.Name, Line: 1}, "", "a draft must be one document, of kind %s", kind)
	}
	return nil, problems
}

func showSections(sections []v1.ObjectGroup) ([]v1.PreviewSection, error) {
	shown := make([]v1.PreviewSection, len(sections))
	for i, section := range sections {
		objects := make([]any, len(section.Objects))
		for j, object := range section.Objects {
			objects[j] = revision.Masked(object)
		}
		text, err := tree.Documents(objects...)
		if err != nil {
			return nil, fmt.Errorf("show group %s: %w", section.Name, err)
		}
		shown[i] = v1.PreviewSection{Name: section.Name, YAMLText: v1.YAMLText{YAML: text}}
	}
	return shown, nil
}
