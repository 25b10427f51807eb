package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// PreviewCluster fills in a cluster's form and renders it, for someone who is still typing. It stores
// nothing, generates nothing, and takes the rights that a plan of the same would.
func (f *Fleet) PreviewCluster(ctx context.Context, trial v1.ClusterPreviewRequest) (*v1.Preview, error) {
	ctx, slot, err := f.beginPreview(ctx, trial.Draft != nil)
	if err != nil {
		return nil, err
	}
	defer slot.end()
	if err := f.unmask(ctx, trial.Cluster); err != nil {
		return nil, err
	}
	set, _ := document.Decode([]*v1.Node{cmp.Or(trial.Cluster, &v1.Node{})})
	if len(set.Clusters) != 1 {
		return nil, refuse(ErrInvalid, "cluster must be a Cluster document with a name")
	}
	doc, preview := set.Clusters[0], &v1.Preview{Entries: []v1.FormEntry{}}
	if trial.Draft != nil {
		if set.Templates, preview.DraftProblems = readDraft(*trial.Draft, "Template", func(s *document.Set) []*v1.TemplateDocument { return s.Templates }); set.Templates == nil {
			return preview, nil
		}
		doc.Spec.Template = set.Templates[0].Ref()
	}
	needs := func(l library, catalog string) bool {
		t := cmp.Or(append(slices.Clone(set.Templates), l.available[doc.Spec.Template])...)
		return t != nil && slices.ContainsFunc(t.Spec.Parameters, func(p v1.FormField) bool { return p.Catalog == catalog })
	}
	base, err := f.snapshotFor(ctx, needs, func(s *snapshot, tx *store.Tx) error {
		if trial.Draft != nil {
			return nil
		}
		if err := s.readRivals(tx, set.Clusters); err != nil {
			return err
		}
		return s.readTried(tx, doc, trial.Stored)
	})
	if err != nil {
		return nil, err
	}
	prepared := render.Prepare(set, base.Stored, f.environment(ctx))
	c := prepared.Clusters[0]
	if slices.Contains(rightsOfSpec(c.Prior, &c.Spec), auth.Publish) && !f.by.MayPlan(auth.Publish) {
		return nil, f.May(auth.Publish)
	}
	defer base.mask().preview(preview)
	preview.Entries = c.Form(trial.Searches)
	preview.DraftProblems = slices.Concat(preview.DraftProblems, base.checkArchived(set), prepared.Problems()).Sorted()
	rendered, problems := c.Render(ctx)
	if err := overtime(ctx); err != nil {
		return nil, err
	}
	preview.Problems = slices.DeleteFunc(problems, func(p v1.Problem) bool { return slices.Contains(preview.DraftProblems, p) })
	if trial.Draft == nil {
		return preview, nil
	}
	for _, r := range prepared.Releases(doc.Spec.Template) {
		preview.Charts = append(preview.Charts, v1.PreviewChart{Group: r.Group, Name: r.Name, Version: r.Version, AppVersion: r.AppVersion, Description: r.Description, Defaults: r.Defaults})
	}
	if preview.Problems.Merge(c.Advice); rendered != nil {
		preview.Sections, err = showSections(rendered.Sections())
	}
	return preview, err
}

// readTried reads the stored cluster that a trial edits, or finds out if a new one's name is free.
func (s *snapshot) readTried(tx *store.Tx, doc *v1.ClusterDocument, edits bool) error {
	stored, err := cluster(tx, doc.Metadata.Name)
	switch {
	case err == nil && edits:
		s.add(stored)
	case err == nil:
		doc.Problems.Add(v1.Position{}, "metadata.name", "there is a cluster %s already; choose another name", doc.Metadata.Name)
	case errors.Is(err, ErrNotFound) && !edits:
		return nil
	}
	return err
}

// PreviewRecord fills in a record's form. Whether its unique values are free is left to the plan.
func (f *Fleet) PreviewRecord(ctx context.Context, trial v1.RecordPreviewRequest) (*v1.Preview, error) {
	ctx, slot, err := f.beginPreview(ctx, true)
	if err != nil {
		return nil, err
	}
	defer slot.end()
	preview := &v1.Preview{Entries: []v1.FormEntry{}}
	var drafts []*v1.CatalogDocument
	if trial.Draft != nil {
		if drafts, preview.DraftProblems = readDraft(*trial.Draft, "Catalog", func(s *document.Set) []*v1.CatalogDocument { return s.Catalogs }); drafts == nil {
			return preview, nil
		}
		trial.Catalog = drafts[0].Metadata.Name
	}
	catalog, err := query(ctx, f, auth.Read, func(tx *store.Tx) (*inventory.Catalog, error) { return catalogNamed(tx, trial.Catalog) })
	if err != nil || catalog == nil && drafts == nil {
		return nil, cmp.Or(err, noCatalog(trial.Catalog))
	}
	if drafts != nil {
		catalog = inventory.Compile(drafts[0], catalog, nil)
		preview.DraftProblems.Merge(catalog.Problems)
	}
	stored, _ := catalog.Record(trial.Record.Name)
	in := form.Input{Values: trial.Record.Values, Prior: stored.Answers, Upgrade: true}
	answers, problems := catalog.Schema.Fill(in)
	preview.Entries, preview.Problems = catalog.Schema.Entries(catalog.Fields, in, answers), slices.Concat(problems, catalog.Schema.CheckImmutable(in, answers, problems))
	return redact.Value(preview), nil
}

// beginPreview waits for a turn of its own, so that typing is not held up by large plans, nor they by it.
func (f *Fleet) beginPreview(ctx context.Context, authored bool) (context.Context, slot, error) {
	if authored && !f.by.MayPlan(auth.Publish) {
		return nil, slot{}, f.May(auth.Publish)
	}
	if err := f.May(auth.Plan); err != nil {
		return nil, slot{}, err
	}
	return f.takeSlot(ctx, f.previewing, longestPreview)
}

// readDraft returns the one document of a file, or nil if it has no such.
func readDraft[D any](file v1.File, kind string, pick func(*document.Set) []D) ([]D, v1.Problems) {
	nodes, problems := document.ParseRequest(file.Name, file.Content)
	set, unread := document.Decode(nodes)
	if problems.Merge(unread); len(nodes) == 1 && len(pick(set)) == 1 {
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
			return nil, err
		}
		shown[i] = v1.PreviewSection{Name: section.Name, YAMLText: v1.YAMLText{YAML: text}}
	}
	return shown, nil
}

// environment returns what the server gives every render.
func (f *Fleet) environment(ctx context.Context) render.Environment {
	return render.Environment{
		Key: f.store.Key(), Set: map[string]string{"dc_domain": f.URL.Host, "dc_caBundle": f.caBundle()},
		Drivers: append([]string{"attach"}, slices.Sorted(maps.Keys(f.Drivers))...), Profiles: f.forProfiles(ctx),
		Flux: flux.NewLibrary(importedFlux{ctx, f}),
	}
}

// Moved returns a cluster's document as it would be written for another version, with its values migrated.
func (f *Fleet) Moved(ctx context.Context, name string, to v1.TemplateRef) (*v1.ClusterDocument, error) {
	var stored *store.Cluster
	base, err := f.snapshotFor(ctx, func(library, string) bool { return false }, func(s *snapshot, tx *store.Tx) (err error) {
		if stored, err = cluster(tx, name); err == nil && s.available[to] == nil {
			return noVersion(to)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return new(f.visibleCluster(*render.Moved(base.Stored, stored.Spec, to))), nil
}

// Migration tells where the fields of one version go in another, which may be older or of another template.
func (f *Fleet) Migration(ctx context.Context, from, to v1.TemplateRef) (*v1.TemplateMigration, error) {
	base, err := f.snapshotFor(ctx, func(library, string) bool { return false }, func(s *snapshot, _ *store.Tx) error {
		for _, ref := range []v1.TemplateRef{from, to} {
			if s.available[ref] == nil {
				return noVersion(ref)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return redact.Value(&v1.TemplateMigration{Fields: render.FieldMoves(base.Stored, from, to)}), nil
}
