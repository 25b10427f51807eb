package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/render/validate"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// forProfiles returns the installation's settings for one request, which asks the management cluster about each kind once.
func (f *Fleet) forProfiles(ctx context.Context) profile.Installation {
	installation, answers := f.Config.Profiles, map[[2]string]string{}
	if f.Management != nil {
		installation.Review = func(apiVersion, kind string) string {
			key := [2]string{apiVersion, kind}
			if _, asked := answers[key]; !asked {
				answers[key] = f.Management.Review(ctx, apiVersion, kind)
			}
			return answers[key]
		}
	}
	return installation
}

// Profiles returns those whose labels match. Their status is worked out now, so it follows their Secrets and the management cluster.
func (f *Fleet) Profiles(ctx context.Context, selector labels.Selector) (shown []v1.Profile, err error) {
	s, err := f.snapshot(ctx, (*snapshot).readAll)
	if err != nil {
		return nil, err
	}
	validator, _ := validate.New(nil) // It is given no CRD to find fault with.
	library, passwords := profile.NewLibrary(s.Documents, nil, f.forProfiles(ctx), s.key(), validator), profile.PasswordsOf(s.all())
	shown = []v1.Profile{}
	for _, name := range library.Names() {
		now := library.Resolve(name)
		p := v1.Profile{ProfileDocument: *now.Document, Status: v1.ProfileStatus{Manifests: now.Status}}
		if name == v1.DefaultProfile {
			p.Spec = now.Filled
		}
		p.Spec = passwords.Mask(f.visibleProfile(p.Spec))
		for _, cluster := range s.usersOf(name) {
			if p.Status.Clusters++; s.Clusters[cluster].Profile != now.Pin {
				p.Status.Behind = append(p.Status.Behind, cluster)
			}
		}
		if selector.Matches(labels.Set(p.Metadata.Labels)) {
			shown = append(shown, p)
		}
	}
	return shown, nil
}

// Profile returns one.
func (f *Fleet) Profile(ctx context.Context, name string) (*v1.Profile, error) {
	all, err := f.Profiles(ctx, labels.Everything())
	if i := slices.IndexFunc(all, func(p v1.Profile) bool { return p.Metadata.Name == name }); i >= 0 {
		return &all[i], nil
	}
	return nil, cmp.Or(err, notStored(v1.DocumentRef{Kind: v1.KindProfile, Name: name}))
}

// Secrets returns the Secrets that profiles can select, without what they hold.
func (f *Fleet) Secrets(ctx context.Context, selector labels.Selector) ([]v1.ManifestSecret, error) {
	all, err := query(ctx, f, auth.Read, (*store.Tx).Documents)
	shown := []v1.ManifestSecret{}
	for _, doc := range document.Only[*v1.SecretDocument](all) {
		if selector.Matches(labels.Set(doc.Metadata.Labels)) {
			shown = append(shown, v1.ManifestSecret{Name: doc.Metadata.Name, Labels: doc.Metadata.Labels, Keys: append([]string{}, slices.Sorted(maps.Keys(doc.StringData))...)})
		}
	}
	return shown, err
}

func (s *snapshot) readAll(tx *store.Tx) error {
	clusters, err := tx.Clusters()
	for _, c := range clusters {
		s.add(c)
	}
	return err
}

// usersOf returns those of the clusters that have been read which have a profile, in name order.
func (s *snapshot) usersOf(name string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Clusters)), func(cluster string) bool { return s.Clusters[cluster].Profile.Of() != name })
}

// readForProfiles reads the clusters that follow a profile among the documents, or are to be refreshed, and returns their names.
func (s *snapshot) readForProfiles(tx *store.Tx, refresh *v1.Refresh, set *document.Set) (names []string, err error) {
	refresh, s.refreshed = cmp.Or(refresh, &v1.Refresh{}), map[string]bool{}
	if len(set.Profiles) > 0 || refresh.Profile != "" {
		err = s.readAll(tx)
	}
	if ref := (v1.DocumentRef{Kind: v1.KindProfile, Name: refresh.Profile}); ref.Name != "" && ref.Name != v1.DefaultProfile && plan.FindDocument(ref, s.Documents) == nil {
		return nil, notStored(ref)
	}
	for _, name := range refresh.Clusters {
		_, unknown := cluster(tx, name)
		err = errors.Join(err, unknown)
	}
	for _, name := range slices.Concat(refresh.Clusters, s.usersOf(refresh.Profile)) {
		s.refreshed[name], names = true, append(names, name)
	}
	for _, doc := range set.Profiles {
		names = append(names, s.usersOf(doc.Metadata.Name)...)
	}
	return names, err
}

// checkProfileUnused refuses to let go of the default profile, and of one that a cluster has.
func (c *change) checkProfileUnused(name string) error {
	if name == v1.DefaultProfile {
		return refuse(ErrConflict, "the default profile cannot be deleted; reset it with: slipway profile reset")
	}
	clusters, err := c.Clusters()
	var users []string
	for _, stored := range clusters {
		if stored.Spec.Profile.Name == name {
			users = append(users, stored.Spec.Name)
		}
	}
	if users != nil {
		return refuse(ErrConflict, "profile %s is used by %s; give those another first", name, problem.Names("cluster", users))
	}
	return err
}
