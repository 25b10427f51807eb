package librarydb

import (
	"fmt"
	"slices"

	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// FluxRelease is one whose manifests have been imported.
type FluxRelease struct {
	Version, Digest, Author string
	ImportedAt              db.Time `db:"created_at"`
}

// FluxReleases lists them, the oldest version first.
func FluxReleases(tx *db.Tx) ([]FluxRelease, error) {
	var releases []FluxRelease
	err := tx.Select(&releases, `SELECT version, digest, author, created_at FROM flux_releases WHERE workspace = @workspace`)
	slices.SortFunc(releases, func(a, b FluxRelease) int { return flux.Compare(a.Version, b.Version) })
	return releases, db.Wrap(err, "list the releases of Flux")
}

// FluxFiles returns the manifests of one.
func FluxFiles(tx *db.Tx, version string) (flux.Files, error) {
	var sealed db.Sealed
	if err := tx.Get(&sealed, `SELECT sealed_files FROM flux_releases WHERE workspace = @workspace AND version = ?`, version); err != nil {
		return nil, fmt.Errorf("read Flux %s: %w", version, err)
	}
	var files flux.Files
	err := tx.Unseal("flux "+version, sealed, &files)
	return files, err
}

// SaveFlux stores a new one.
func SaveFlux(tx *db.Tx, release FluxRelease, files flux.Files) error {
	err := tx.Exec(`INSERT INTO flux_releases (version, digest, author, created_at, sealed_files, workspace) VALUES (?, ?, ?, ?, ?, @workspace)`,
		release.Version, release.Digest, release.Author, release.ImportedAt, tx.Seal("flux "+release.Version, files))
	return db.Wrap(err, "store Flux %s", release.Version)
}

// DeleteFlux deletes one.
func DeleteFlux(tx *db.Tx, version string) error {
	return db.Wrap(tx.Exec(`DELETE FROM flux_releases WHERE workspace = @workspace AND version = ?`, version), "delete Flux %s", version)
}
