package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Templates returns the published versions whose labels match, by name and number.
func (f *Fleet) Templates(ctx context.Context, selector labels.Selector) (versions []v1.Template, err error) {
	err = f.read(ctx, auth.Read, func(tx *store.Tx) error {
		all, err := tx.Templates()
		for _, t := range all {
			if !t.Archived && selector.Matches(labels.Set(t.Metadata.Labels)) {
				versions = append(versions, f.showTemplate(t))
			}
		}
		return err
	})
	return versions, err
}

// Template returns one version, or the newest if version is 0.
func (f *Fleet) Template(ctx context.Context, name string, version int) (result *v1.Template, err error) {
	err = f.read(ctx, auth.Read, func(tx *store.Tx) error {
		found, err := versionsOf(tx, name, version)
		if err == nil {
			result = new(f.showTemplate(found[len(found)-1]))
		}
		return err
	})
	return result, err
}

// visible hides the defaults of passwords from whoever could not have written them.
func (f *Fleet) visible(fields []v1.FormField) []v1.FormField {
	if f.by.MayPlan(auth.Publish) {
		return fields
	}
	return redact.Value(form.WithoutPasswords(fields))
}

func (f *Fleet) showTemplate(t store.Template) v1.Template {
	t.Spec = f.visibleTemplate(t.Spec)
	t.Spec.Parameters = f.visible(t.Spec.Parameters)
	return v1.Template{TemplateDocument: *t.TemplateDocument, Status: v1.TemplateStatus{Author: t.Author, PublishedAt: t.PublishedAt, Clusters: t.Clusters, Withdrawn: t.Withdrawn}}
}

// DeleteTemplate archives one version, or all if version is 0. None may be in use.
func (f *Fleet) DeleteTemplate(ctx context.Context, name string, version int) error {
	return f.write(ctx, auth.Publish, func(c *change) error { return c.deleteTemplate(name, version) })
}

func (c *change) deleteTemplate(name string, version int) error {
	found, err := versionsOf(c.Tx, name, version)
	for _, t := range found {
		if t.Clusters > 0 {
			return refuse(ErrConflict, "template %s is used by %s; move them to another version first, or withdraw it", t.Ref(), problem.Count(t.Clusters, "cluster"))
		}
	}
	for _, t := range found {
		err = errors.Join(err, c.ArchiveTemplate(t.Ref()), c.audit("delete", "template", name, changed("version", t.Spec.Version, nil)))
	}
	if _, gone := versionsOf(c.Tx, name, 0); err == nil && errors.Is(gone, ErrNotFound) {
		return c.Unmark(v1.DocumentRef{Kind: v1.KindTemplate, Name: name})
	}
	return err
}

// SetWithdrawn withdraws a version or restores it. The clusters that run it are not touched, and a rollout that moves others to it halts.
func (f *Fleet) SetWithdrawn(ctx context.Context, ref v1.TemplateRef, withdrawn bool) error {
	return f.write(ctx, auth.Publish, func(c *change) error {
		if _, err := versionsOf(c.Tx, ref.Name, ref.Version); err != nil {
			return err
		}
		return errors.Join(c.Tx.SetWithdrawn(ref, withdrawn),
			c.audit("update", "template", ref.Name, changed(fmt.Sprintf("v%d.withdrawn", ref.Version), !withdrawn, withdrawn)))
	})
}

// CompareVersions tells how two versions of a template differ.
func (f *Fleet) CompareVersions(ctx context.Context, name string, from, to int) (*v1.TemplateComparison, error) {
	return query(ctx, f, auth.Read, func(tx *store.Tx) (*v1.TemplateComparison, error) {
		l, err := readLibrary(tx)
		all, _, unread := catalogs(tx)
		refs := [2]v1.TemplateRef{{Name: name, Version: from}, {Name: name, Version: to}}
		for _, ref := range refs {
			if err == nil && l.available[ref] == nil {
				err = noVersion(ref)
			}
		}
		if err := cmp.Or(err, unread); err != nil {
			return nil, err
		}
		return plan.CompareVersions(render.Stored{Templates: l.available, Catalogs: all}, refs[0], refs[1], f.visibleTemplate)
	})
}

func noVersion(ref v1.TemplateRef) error {
	return refuse(ErrNotFound, "no version %d of template %q; see slipway get templates", ref.Version, ref.Name)
}

func versionsOf(tx *store.Tx, name string, version int) ([]store.Template, error) {
	all, err := tx.Templates()
	found := slices.DeleteFunc(all, func(t store.Template) bool {
		return t.Archived || t.Metadata.Name != name || version != 0 && t.Spec.Version != version
	})
	switch {
	case err != nil || len(found) > 0:
		return found, err
	case version != 0:
		return nil, noVersion(v1.TemplateRef{Name: name, Version: version})
	}
	return nil, refuse(ErrNotFound, "no template %q; see slipway get templates", name)
}
