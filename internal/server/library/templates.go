package library

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/addon"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/masking"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// Templates returns the published versions whose labels match, by name and number.
func (s *Service) Templates(ctx context.Context, selector labels.Selector) ([]v1.Template, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) ([]v1.Template, error) {
		versions, err := librarydb.ListVersions(tx)
		if err != nil {
			return nil, err
		}
		shown, err := showVersions(tx, "", slices.DeleteFunc(versions, func(v librarydb.Version) bool { return v.Archived }))
		return slices.DeleteFunc(shown, func(t v1.Template) bool { return !selector.Matches(labels.Set(t.Metadata.Labels)) }), err
	})
}

// Template returns one version, or the newest if version is 0.
func (s *Service) Template(ctx context.Context, name string, version int) (*v1.Template, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.Template, error) {
		versions, err := versionsOf(tx, name, version)
		if err != nil {
			return nil, err
		}
		shown, err := showVersions(tx, name, versions[len(versions)-1:])
		if err != nil {
			return nil, err
		}
		return &shown[0], nil
	})
}

// showVersions takes the name of their template, if they have the same.
func showVersions(tx *db.Tx, name string, versions librarydb.Versions) ([]v1.Template, error) {
	clusters, err := clusterdb.CountByVersion(tx, name)
	if err != nil {
		return nil, err
	}
	view := masking.ViewOf(tx)
	var shown []v1.Template
	for _, v := range versions {
		doc, err := librarydb.Template(tx, v.Ref)
		if err != nil {
			return nil, err
		}
		doc.Spec = view.Template(doc.Spec)
		doc.Spec.Parameters = view.Fields(doc.Spec.Parameters)
		status := v1.TemplateStatus{Author: v.Author, PublishedAt: v.PublishedAt, Clusters: clusters[v.Ref], Withdrawn: v.Withdrawn}
		shown = append(shown, v1.Template{TemplateDocument: *doc, Status: status})
	}
	return shown, nil
}

// versionsOf returns one version, or all if version is 0. It refuses if there is none.
func versionsOf(tx *db.Tx, name string, version int) (librarydb.Versions, error) {
	all, err := librarydb.ListVersions(tx, name)
	found := slices.DeleteFunc(all, func(v librarydb.Version) bool { return v.Archived || version != 0 && v.Ref.Version != version })
	switch {
	case err != nil || len(found) > 0:
		return found, err
	case version != 0:
		return nil, librarydb.NoVersion(v1.TemplateRef{Name: name, Version: version})
	}
	return nil, refusal.NotFound("no template %q; see slipway get templates", name)
}

// DeleteTemplate archives one version, or all if version is 0. None may be in use.
func (s *Service) DeleteTemplate(ctx context.Context, name string, version int) error {
	return s.DB.Write(ctx, auth.Publish, func(tx *db.Tx) error { return deleteTemplate(tx, name, version) })
}

func deleteTemplate(tx *db.Tx, name string, version int) error {
	versions, err := versionsOf(tx, name, version)
	if err != nil {
		return err
	}
	for _, v := range versions {
		clusters, err := clusterdb.CountOn(tx, v.Ref)
		if err != nil {
			return err
		}
		if clusters > 0 {
			return refusal.Conflict("template %s is used by %s; move them to another version first, or withdraw it", v.Ref, problem.Count(clusters, "cluster"))
		}
		uses := func(doc *v1.AddonDocument) bool { return slices.Contains(addon.Versions(doc), v.Ref) }
		if err := checkUnusedByAddons(tx, "template "+v.Ref.String(), uses); err != nil {
			return err
		}
	}
	for _, v := range versions {
		if err := librarydb.ArchiveVersion(tx, v.Ref); err != nil {
			return err
		}
		if err := audit.Record(tx, "delete", "template", name, audit.Changed("version", v.Ref.Version, nil)); err != nil {
			return err
		}
	}
	if _, err := versionsOf(tx, name, 0); !errors.Is(err, refusal.ErrNotFound) {
		return err
	}
	return sourcedb.Delete(tx, v1.DocumentRef{Kind: v1.KindTemplate, Name: name})
}

// SetWithdrawn withdraws a version or restores it. The clusters that run it are not touched, and a rollout that moves others to it halts.
func (s *Service) SetWithdrawn(ctx context.Context, ref v1.TemplateRef, withdrawn bool) error {
	return s.DB.Write(ctx, auth.Publish, func(tx *db.Tx) error {
		if _, err := versionsOf(tx, ref.Name, ref.Version); err != nil {
			return err
		}
		if err := librarydb.SetWithdrawn(tx, ref, withdrawn); err != nil {
			return err
		}
		return audit.Record(tx, "update", "template", ref.Name, audit.Changed(fmt.Sprintf("v%d.withdrawn", ref.Version), !withdrawn, withdrawn))
	})
}

// CompareVersions tells how two versions of a template differ.
func (s *Service) CompareVersions(ctx context.Context, name string, from, to int) (*v1.TemplateComparison, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.TemplateComparison, error) {
		all, err := librarydb.ListVersions(tx, name)
		if err != nil {
			return nil, err
		}
		versions := slices.DeleteFunc(all, func(v librarydb.Version) bool { return v.Archived })
		stored := render.Stored{Catalogs: map[string]*inventory.Catalog{}}
		if stored.Templates, err = s.Outlines.Of(tx, versions); err != nil {
			return nil, err
		}
		before, after := v1.TemplateRef{Name: name, Version: from}, v1.TemplateRef{Name: name, Version: to}
		for _, ref := range []v1.TemplateRef{before, after} {
			if !versions.Has(ref) {
				return nil, librarydb.NoVersion(ref)
			}
			if stored.Templates[ref], err = librarydb.Template(tx, ref); err != nil {
				return nil, err
			}
		}
		catalogs, err := librarydb.Catalogs(tx)
		if err != nil {
			return nil, err
		}
		for name, c := range catalogs {
			stored.Catalogs[name] = inventory.Open(inventory.Contents{Definition: c.Definition})
		}
		return plan.CompareVersions(stored, before, after, masking.ViewOf(tx).Template)
	})
}

// ExportTemplate returns one version, or all if version is 0, and the fields of the catalogs that they choose from.
func (s *Service) ExportTemplate(ctx context.Context, name string, version int) (*v1.YAMLText, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.YAMLText, error) {
		versions, err := versionsOf(tx, name, version)
		if err != nil {
			return nil, err
		}
		shown, err := showVersions(tx, name, versions)
		if err != nil {
			return nil, err
		}
		var documents []any
		used := []string{}
		for _, t := range shown {
			documents = append(documents, t)
			for _, field := range t.Spec.Parameters {
				used = append(used, field.Catalog)
			}
		}
		catalogs, err := librarydb.Catalogs(tx, used...)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(catalogs)) {
			documents = append(documents, withoutRecords(tx, catalogs[name]))
		}
		return asYAML(documents...)
	})
}
