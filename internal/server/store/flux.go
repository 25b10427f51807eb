package store

import (
	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/flux"
)

// FluxReleases lists those that have been imported, in no order.
func (t *Tx) FluxReleases() ([]v1.FluxRelease, error) {
	var rows []struct {
		Version, Digest, Author string
		CreatedAt               moment `db:"created_at"`
	}
	err := t.list(&rows, `SELECT version, digest, author, created_at FROM flux_releases WHERE workspace = @workspace`)
	releases := make([]v1.FluxRelease, len(rows))
	for i, row := range rows {
		releases[i] = v1.FluxRelease{Version: row.Version, Digest: row.Digest, Author: row.Author, ImportedAt: row.CreatedAt.Time}
	}
	return releases, err
}

// FluxFiles returns the manifests of one.
func (t *Tx) FluxFiles(version string) (files flux.Files, err error) {
	var column []byte
	if err := t.get(&column, `SELECT sealed_files FROM flux_releases WHERE workspace = @workspace AND version = ?`, version); err != nil {
		return nil, err
	}
	err = t.unseal("flux "+version, column, &files)
	return files, err
}

// SaveFlux stores a new one.
func (t *Tx) SaveFlux(version string, files flux.Files, author string) error {
	return t.exec(`INSERT INTO flux_releases (version, digest, sealed_files, author, created_at, workspace) VALUES (?, ?, ?, ?, ?, @workspace)`,
		version, files.Digest(), t.seal("flux "+version, files), author, t.now())
}

// DeleteFlux deletes one.
func (t *Tx) DeleteFlux(version string) error {
	return t.exec(`DELETE FROM flux_releases WHERE workspace = @workspace AND version = ?`, version)
}

// PendingParts returns, by plan, the parts that may still be released.
func (t *Tx) PendingParts() (map[string][]Part, error) {
	var plans []string
	err := t.list(&plans, `SELECT DISTINCT plan FROM plan_parts WHERE workspace = @workspace AND state IN ('proposed', 'open') AND sealed_content IS NOT NULL`)
	parts := map[string][]Part{}
	for i := 0; i < len(plans) && err == nil; i++ {
		parts[plans[i]], err = t.Parts(plans[i])
	}
	return parts, err
}
