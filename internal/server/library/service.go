// Package library shows and deletes what clusters are made from: templates, catalogs, profiles, policies, Secrets and
// releases of Flux. But for those releases, only a plan creates or changes them.
package library

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// Service is safe for concurrent use.
type Service struct {
	DB       *db.DB
	Outlines *librarydb.Outlines
	// Installation returns the installation's settings for profiles, for one request.
	Installation func(context.Context) profile.Installation
}

// RightToWrite returns what it requires to save or delete a document of a kind.
func RightToWrite(kind v1.Kind) auth.Right {
	switch kind {
	case v1.KindCluster:
		return auth.Change
	case v1.KindPolicy:
		return auth.SetPolicy
	case v1.KindAddon:
		return auth.BindAddons
	default:
		return auth.Publish
	}
}

// Delete deletes a catalog, a policy, a profile, a Secret or a Git source. Rollouts and clusters keep what they have taken of it.
func (s *Service) Delete(ctx context.Context, ref v1.DocumentRef) error {
	return s.DB.Write(ctx, RightToWrite(ref.Kind), func(tx *db.Tx) error {
		if ref.Kind != v1.KindSecret { // The operator deletes those as they go from its cluster.
			if err := sourcedb.RequireEditable(tx, ref); err != nil {
				return err
			}
		}
		if ref.Kind == v1.KindSource {
			if err := RequireRolesOf(tx, ref.Name); err != nil {
				return err
			}
		}
		return s.Remove(tx, ref)
	})
}

// Remove deletes any document but a cluster, for a caller whose rights have been checked. It refuses before it changes anything.
func (s *Service) Remove(tx *db.Tx, ref v1.DocumentRef) error {
	switch ref.Kind {
	case v1.KindTemplate:
		return deleteTemplate(tx, ref.Name, 0)
	case v1.KindCatalog:
		return s.archiveCatalog(tx, ref.Name)
	case v1.KindProfile:
		if err := checkProfileUnused(tx, ref.Name); err != nil {
			return err
		}
	case v1.KindPolicy:
		if err := checkUnusedByAddons(tx, ref.String(), func(doc *v1.AddonDocument) bool { return doc.Spec.Policy == ref.Name }); err != nil {
			return err
		}
	case v1.KindSource:
		if err := sourcedb.DeleteState(tx, ref.Name); err != nil {
			return err
		}
	default:
	}
	if err := librarydb.DeleteDocument(tx, ref); err != nil {
		return err
	}
	if err := sourcedb.Delete(tx, ref); err != nil {
		return err
	}
	return audit.Record(tx, "delete", string(ref.Kind), ref.Name)
}

func checkUnusedByAddons(tx *db.Tx, what string, uses func(*v1.AddonDocument) bool) error {
	addons, err := librarydb.Addons(tx)
	if i := slices.IndexFunc(addons, uses); i >= 0 {
		return refusal.Conflict("%s is used by add-on %s; change or delete that first", what, addons[i].Metadata.Name)
	}
	return err
}

// Document returns a stored document as its author would edit it: with no status, and a catalog with no records. Version is a template's.
func (s *Service) Document(ctx context.Context, ref v1.DocumentRef, version int) (*v1.YAMLText, error) {
	switch ref.Kind {
	case v1.KindTemplate:
		t, err := s.Template(ctx, ref.Name, version)
		return editable(t, err, func(t *v1.Template) any { return t.TemplateDocument })
	case v1.KindCatalog:
		c, err := db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.CatalogDocument, error) {
			stored, err := requireCatalog(tx, ref.Name)
			if err != nil {
				return nil, err
			}
			return withoutRecords(tx, stored), nil
		})
		return editable(c, err, func(c *v1.CatalogDocument) any { return c })
	case v1.KindProfile:
		p, err := s.Profile(ctx, ref.Name)
		return editable(p, err, func(p *v1.Profile) any { return p.ProfileDocument })
	case v1.KindSource:
		source, err := db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.GitSourceDocument, error) { return librarydb.RequireSource(tx, ref.Name) })
		return editable(source, err, func(doc *v1.GitSourceDocument) any {
			return v1.GitSourceDocument{Header: doc.Header, Spec: document.MaskSource(doc.Spec)}
		})
	default:
		p, err := s.Policy(ctx, ref.Name)
		return editable(p, err, func(p *v1.PolicyDocument) any { return p })
	}
}

func editable[T any](stored T, err error, written func(T) any) (*v1.YAMLText, error) {
	if err != nil {
		return nil, err
	}
	return asYAML(tree.From(written(stored), v1.Position{}).Without("status"))
}

func asYAML(documents ...any) (*v1.YAMLText, error) {
	text, err := tree.Documents(documents...)
	return &v1.YAMLText{YAML: text}, err
}

// Policies returns the rollout policies whose labels match, by name.
func (s *Service) Policies(ctx context.Context, selector labels.Selector) ([]*v1.PolicyDocument, error) {
	all, err := db.Query(ctx, s.DB, auth.Read, librarydb.Documents)
	shown := []*v1.PolicyDocument{}
	for _, p := range document.Only[*v1.PolicyDocument](all) {
		if selector.Matches(labels.Set(p.Metadata.Labels)) {
			shown = append(shown, p)
		}
	}
	return shown, err
}

// Policy returns one rollout policy.
func (s *Service) Policy(ctx context.Context, name string) (*v1.PolicyDocument, error) {
	p, err := db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) (*v1.PolicyDocument, error) { return librarydb.Policy(tx, name) })
	if err == nil && p == nil {
		return nil, librarydb.NoDocument(v1.DocumentRef{Kind: v1.KindPolicy, Name: name})
	}
	return p, err
}
