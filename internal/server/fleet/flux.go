package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// fluxInput names a cluster's pin in its history.
const fluxInput = "release of Flux"

// FluxReleases returns those that have been imported, the oldest version first.
func (f *Fleet) FluxReleases(ctx context.Context) ([]v1.FluxRelease, error) {
	return query(ctx, f, auth.Read, fluxReleases)
}

func fluxReleases(tx *store.Tx) ([]v1.FluxRelease, error) {
	releases, err := tx.FluxReleases()
	clusters, unread := tx.Clusters()
	running := map[string]int{}
	for _, c := range clusters {
		running[c.Spec.Flux.Version]++
	}
	for i := range releases {
		releases[i].Clusters = running[releases[i].Version]
	}
	slices.SortFunc(releases, func(a, b v1.FluxRelease) int { return flux.Compare(a.Version, b.Version) })
	return releases, cmp.Or(err, unread)
}

// fluxRelease returns one by its version, which may lack the v. If there is none, it has only that.
func fluxRelease(tx *store.Tx, version string) (v1.FluxRelease, error) {
	parsed, err := flux.ParseVersion(version)
	if err != nil {
		return v1.FluxRelease{}, refuse(ErrInvalid, "%v", err)
	}
	releases, err := fluxReleases(tx)
	if i := slices.IndexFunc(releases, func(r v1.FluxRelease) bool { return r.Version == flux.Tag(parsed) }); i >= 0 {
		return releases[i], err
	}
	return v1.FluxRelease{Version: flux.Tag(parsed)}, err
}

// ImportFlux stores a release, which changes no cluster. Its manifests can never be replaced, so that a pin always means the same.
func (f *Fleet) ImportFlux(ctx context.Context, version string, manifests v1.FluxManifests) (*v1.FluxRelease, error) {
	if err := f.May(auth.Publish); err != nil {
		return nil, err
	}
	if err := flux.Files(manifests.Files).Check(); err != nil {
		return nil, refuse(ErrInvalid, "these are not the manifests of a release: %v", err)
	}
	var release v1.FluxRelease
	digest := flux.Files(manifests.Files).Digest()
	return &release, f.write(ctx, auth.Publish, func(c *change) (err error) {
		switch release, err = fluxRelease(c.Tx, version); {
		case err != nil || release.Digest == digest:
			return err
		case release.Digest != "":
			return refuse(ErrConflict, "Flux %s is imported with other manifests; if those are wrong, run slipway delete flux-release %[1]s", release.Version)
		}
		others, err := c.Tx.FluxReleases()
		if err != nil {
			return err
		}
		for _, other := range others { // Two patch releases may differ only in Flux's own command.
			if other.Digest == digest && flux.MinorSteps(v1.FluxPin{Version: other.Version}, v1.FluxPin{Version: release.Version}) != 0 {
				return refuse(ErrConflict, "these are the manifests of %s, not of %s", other.Version, release.Version)
			}
		}
		release.Digest, release.Author, release.ImportedAt = digest, c.by.Name, c.Now
		return errors.Join(c.SaveFlux(release.Version, manifests.Files, c.by.Name), c.audit("create", "flux-release", release.Version, changed("digest", nil, digest)))
	})
}

// DeleteFlux deletes a release that no cluster runs, or is about to.
func (f *Fleet) DeleteFlux(ctx context.Context, version string) error {
	return f.write(ctx, auth.Publish, func(c *change) error {
		release, err := fluxRelease(c.Tx, version)
		switch {
		case err != nil:
			return err
		case release.Digest == "":
			return refuse(ErrNotFound, "Flux %s is not imported; see slipway get flux-releases", release.Version)
		case release.Clusters > 0:
			return refuse(ErrConflict, "Flux %s is run by %s; move them to another release first", release.Version, problem.Count(release.Clusters, "cluster"))
		}
		pending, err := c.PendingParts()
		if err != nil {
			return err
		}
		for _, id := range slices.Sorted(maps.Keys(pending)) {
			if slices.ContainsFunc(pending[id], func(part store.Part) bool { return part.Spec.Flux.Version == release.Version }) {
				return refuse(ErrConflict, "plan %s moves a cluster to Flux %s; discard or abort it first", id, release.Version)
			}
		}
		return errors.Join(c.Tx.DeleteFlux(release.Version), c.audit("delete", "flux-release", release.Version, changed("digest", release.Digest, nil)))
	})
}

// importedFlux is the flux.Source of one request. It is asked only if a cluster has an instance.
type importedFlux struct {
	ctx   context.Context
	fleet *Fleet
}

func (i importedFlux) Versions() (versions []string, err error) {
	releases, err := query(i.ctx, i.fleet, auth.Read, (*store.Tx).FluxReleases)
	for _, release := range releases {
		versions = append(versions, release.Version)
	}
	return versions, err
}

func (i importedFlux) Files(version string) (flux.Files, error) {
	return query(i.ctx, i.fleet, auth.Read, func(tx *store.Tx) (flux.Files, error) { return tx.FluxFiles(version) })
}

// readForFlux reads the clusters that an update is for, and returns their names.
func (s *snapshot) readForFlux(tx *store.Tx, update *v1.FluxUpdate) ([]string, error) {
	if update == nil {
		return nil, nil
	}
	selector, err := labels.Parse(update.Selector)
	if err != nil {
		return nil, refuse(ErrInvalid, "invalid selector: %v", err)
	}
	for _, name := range update.Clusters {
		if c, err := cluster(tx, name); err != nil {
			return nil, err
		} else if c.Spec.Flux.Version == "" {
			return nil, refuse(ErrInvalid, "cluster %s has no FluxInstance that Slipway expands", name)
		}
	}
	if err := s.readAll(tx); err != nil {
		return nil, err
	}
	s.fluxUpdates = map[string]bool{}
	for name, spec := range s.Clusters {
		if spec.Flux.Version != "" && selector.Matches(labels.Set(spec.Labels)) && (len(update.Clusters) == 0 || slices.Contains(update.Clusters, name)) {
			s.fluxUpdates[name] = true
		}
	}
	if len(s.fluxUpdates) == 0 {
		return nil, refuse(ErrNotFound, "there is no such cluster that runs Flux; see slipway get flux-releases")
	}
	return slices.Collect(maps.Keys(s.fluxUpdates)), nil
}
