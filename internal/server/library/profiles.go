package library

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/render/validate"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/masking"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Profiles returns those whose labels match. Their status is worked out now, so it follows their Secrets and the management cluster.
func (s *Service) Profiles(ctx context.Context, selector labels.Selector) ([]v1.Profile, error) {
	var (
		documents []v1.StoredDocument
		outlines  map[v1.TemplateRef]*v1.TemplateDocument
		clusters  []*clusterdb.Cluster
		view      masking.View
	)
	err := s.DB.Read(ctx, auth.Read, func(tx *db.Tx) (err error) {
		view = masking.ViewOf(tx)
		if documents, err = librarydb.Documents(tx); err != nil {
			return err
		}
		if outlines, err = s.Outlines.All(tx); err != nil {
			return err
		}
		clusters, err = clusterdb.All(tx)
		return err
	})
	if err != nil {
		return nil, err
	}
	validator, _ := validate.New(nil) // It is given no CRD to find fault with.
	profiles, passwords := profile.NewLibrary(documents, nil, s.Installation(ctx), view.Key, validator), profile.PasswordsOf(outlines)
	shown := []v1.Profile{}
	for _, name := range profiles.Names() {
		now := profiles.Resolve(name)
		p := v1.Profile{ProfileDocument: *now.Document, Status: v1.ProfileStatus{Manifests: now.Status}}
		if name == v1.DefaultProfile {
			p.Spec = now.Filled
		}
		p.Spec = passwords.Mask(view.Profile(p.Spec))
		for _, c := range clusters {
			if c.Spec.Profile.Of() != name {
				continue
			}
			p.Status.Clusters++
			if c.Spec.Profile != now.Pin {
				p.Status.Behind = append(p.Status.Behind, c.Name)
			}
		}
		if selector.Matches(labels.Set(p.Metadata.Labels)) {
			shown = append(shown, p)
		}
	}
	return shown, nil
}

// Profile returns one.
func (s *Service) Profile(ctx context.Context, name string) (*v1.Profile, error) {
	all, err := s.Profiles(ctx, labels.Everything())
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(p v1.Profile) bool { return p.Metadata.Name == name })
	if i < 0 {
		return nil, librarydb.NoDocument(v1.DocumentRef{Kind: v1.KindProfile, Name: name})
	}
	return &all[i], nil
}

// Secrets returns the Secrets that profiles can select, without what they hold.
func (s *Service) Secrets(ctx context.Context, selector labels.Selector) ([]v1.ManifestSecret, error) {
	all, err := db.Query(ctx, s.DB, auth.Read, librarydb.Documents)
	shown := []v1.ManifestSecret{}
	for _, doc := range document.Only[*v1.SecretDocument](all) {
		if selector.Matches(labels.Set(doc.Metadata.Labels)) {
			keys := append([]string{}, slices.Sorted(maps.Keys(doc.StringData))...)
			shown = append(shown, v1.ManifestSecret{Name: doc.Metadata.Name, Labels: doc.Metadata.Labels, Keys: keys})
		}
	}
	return shown, err
}

// checkProfileUnused refuses to delete the default profile, and one that a cluster has.
func checkProfileUnused(tx *db.Tx, name string) error {
	if name == v1.DefaultProfile {
		return refusal.Conflict("the default profile cannot be deleted; reset it with: slipway profile reset")
	}
	users, err := clusterdb.NamesWithProfile(tx, name)
	if err == nil && len(users) > 0 {
		return refusal.Conflict("profile %s is used by %s; give those another first", name, problem.Names("cluster", users))
	}
	return err
}
