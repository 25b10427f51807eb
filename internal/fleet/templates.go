package fleet

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// Templates returns the published versions whose labels match, by name and number.
func (f *Fleet) Templates(ctx context.Context, selector labels.Selector) (versions []wire.Template, err error) {
	err = f.read(ctx, func(tx *store.Tx) error {
		all, err := tx.Templates()
		for _, t := range all {
			if !t.Archived && selector.Matches(labels.Set(t.Metadata.Labels)) {
				versions = append(versions, showTemplate(t))
			}
		}
		return err
	})
	return versions, err
}

// Template returns one version, or the newest if version is 0.
func (f *Fleet) Template(ctx context.Context, name string, version int) (result *wire.Template, err error) {
	err = f.read(ctx, func(tx *store.Tx) error {
		found, err := versionsOf(tx, name, version)
		if err == nil {
			result = new(showTemplate(found[len(found)-1]))
		}
		return err
	})
	return result, err
}

func showTemplate(t store.Template) wire.Template {
	return wire.Template{Template: *t.Template, Status: wire.TemplateStatus{Author: t.Author, PublishedAt: t.PublishedAt, Clusters: t.Clusters}}
}

// DeleteTemplate archives one version, or all if version is 0. None may be in use.
func (f *Fleet) DeleteTemplate(ctx context.Context, name string, version int) error {
	return f.write(ctx, func(c *change) error {
		found, err := versionsOf(c.Tx, name, version)
		for i := 0; i < len(found) && err == nil; i++ {
			if t := found[i]; t.Clusters > 0 {
				return refuse(ErrConflict, "template %s is used by %s; move them to another version first", t.Ref(), problem.Count(t.Clusters, "cluster"))
			}
			err = c.ArchiveTemplate(found[i].Ref())
		}
		return err
	})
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
		return nil, refuse(ErrNotFound, "no version %d of template %q; see slipway get templates", version, name)
	}
	return nil, refuse(ErrNotFound, "no template %q; see slipway get templates", name)
}
