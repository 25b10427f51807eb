package library

import (
	"context"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// FluxReleases returns those that have been imported, the oldest version first.
func (s *Service) FluxReleases(ctx context.Context) ([]v1.FluxRelease, error) {
	return db.Query(ctx, s.DB, auth.Read, func(tx *db.Tx) ([]v1.FluxRelease, error) {
		releases, err := librarydb.FluxReleases(tx)
		if err != nil {
			return nil, err
		}
		shown := make([]v1.FluxRelease, len(releases))
		for i, release := range releases {
			if shown[i], err = showFlux(tx, release); err != nil {
				return nil, err
			}
		}
		return shown, nil
	})
}

func showFlux(tx *db.Tx, r librarydb.FluxRelease) (v1.FluxRelease, error) {
	clusters, err := clusterdb.CountWithFlux(tx, r.Version)
	return v1.FluxRelease{Version: r.Version, Digest: r.Digest, Author: r.Author, ImportedAt: r.ImportedAt.Time, Clusters: clusters}, err
}

// findFlux returns a release by its version, which may lack the v, and all releases. One that is not imported has no digest.
func findFlux(tx *db.Tx, version string) (release librarydb.FluxRelease, all []librarydb.FluxRelease, _ error) {
	parsed, err := flux.ParseVersion(version)
	if err != nil {
		return release, nil, refusal.Invalid("%v", err)
	}
	release.Version = flux.Tag(parsed)
	all, err = librarydb.FluxReleases(tx)
	if i := slices.IndexFunc(all, func(r librarydb.FluxRelease) bool { return r.Version == release.Version }); i >= 0 {
		release = all[i]
	}
	return release, all, err
}

// ImportFlux stores a release, which changes no cluster. Its manifests can never be replaced, so that a pin always means the same.
func (s *Service) ImportFlux(ctx context.Context, version string, manifests v1.FluxManifests) (*v1.FluxRelease, error) {
	if err := auth.Require(ctx, auth.Publish); err != nil {
		return nil, err
	}
	files := flux.Files(manifests.Files)
	if err := files.Check(); err != nil {
		return nil, refusal.Invalid("these are not the manifests of a release: %v", err)
	}
	digest := files.Digest()
	shown, err := db.Update(ctx, s.DB, auth.Publish, func(tx *db.Tx) (v1.FluxRelease, error) {
		release, err := importFlux(tx, version, digest, files)
		if err != nil {
			return v1.FluxRelease{}, err
		}
		return showFlux(tx, release)
	})
	return &shown, err
}

func importFlux(tx *db.Tx, version, digest string, files flux.Files) (librarydb.FluxRelease, error) {
	release, others, err := findFlux(tx, version)
	switch {
	case err != nil || release.Digest == digest:
		return release, err
	case release.Digest != "":
		return release, refusal.Conflict("Flux %s is imported with other manifests; if those are wrong, run slipway delete flux-release %[1]s", release.Version)
	}
	for _, other := range others { // Two patch releases may differ only in Flux's own command.
		if other.Digest == digest && flux.MinorSteps(v1.FluxPin{Version: other.Version}, v1.FluxPin{Version: release.Version}) != 0 {
			return release, refusal.Conflict("these are the manifests of %s, not of %s", other.Version, release.Version)
		}
	}
	release.Digest, release.Author, release.ImportedAt = digest, tx.Caller.Name, db.At(tx.Now)
	if err := librarydb.SaveFlux(tx, release, files); err != nil {
		return release, err
	}
	return release, audit.Record(tx, "create", "flux-release", release.Version, audit.Changed("digest", nil, digest))
}

// DeleteFlux deletes a release that no cluster runs, or is about to.
func (s *Service) DeleteFlux(ctx context.Context, version string) error {
	return s.DB.Write(ctx, auth.Publish, func(tx *db.Tx) error {
		release, _, err := findFlux(tx, version)
		if err != nil {
			return err
		}
		if release.Digest == "" {
			return refusal.NotFound("Flux %s is not imported; see slipway get flux-releases", release.Version)
		}
		if err := checkFluxUnused(tx, release.Version); err != nil {
			return err
		}
		if err := librarydb.DeleteFlux(tx, release.Version); err != nil {
			return err
		}
		return audit.Record(tx, "delete", "flux-release", release.Version, audit.Changed("digest", release.Digest, nil))
	})
}

func checkFluxUnused(tx *db.Tx, version string) error {
	clusters, err := clusterdb.CountWithFlux(tx, version)
	if err != nil {
		return err
	}
	if clusters > 0 {
		return refusal.Conflict("Flux %s is run by %s; move them to another release first", version, problem.Count(clusters, "cluster"))
	}
	id, err := db.Optional(plandb.PlanWithFlux(tx, version))
	if id != "" {
		return refusal.Conflict("plan %s moves a cluster to Flux %s; discard or abort it first", id, version)
	}
	return err
}
