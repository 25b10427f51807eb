package clusterdb

import (
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// UninstallBlobs returns the digests of the uninstalls that some grants cover.
func UninstallBlobs(grants []v1.Grant) (digests []string) {
	for _, grant := range grants {
		if grant.Action == v1.ActionRun && !slices.Contains(digests, grant.Covers) {
			digests = append(digests, grant.Covers)
		}
	}
	return digests
}

// Uninstalls returns those that some grants cover, each with only the hooks that they name. Most have none, which takes no query.
func Uninstalls(tx *db.Tx, grants []v1.Grant) ([]v1.Uninstall, error) {
	digests := UninstallBlobs(grants)
	if digests == nil {
		return nil, nil
	}
	blobs, err := tx.Blobs(digests)
	if err != nil {
		return nil, fmt.Errorf("read the delete hooks: %w", err)
	}
	uninstalls := make([]v1.Uninstall, len(digests))
	for i, digest := range digests {
		uninstall := &uninstalls[i]
		if err := json.Unmarshal(blobs[digest], uninstall); err != nil {
			return nil, fmt.Errorf("read the delete hooks %s: %w", digest, err)
		}
		uninstall.ID = digest
		uninstall.Hooks = revision.Filter(uninstall.Hooks, func(hook v1.Object) bool {
			return slices.ContainsFunc(grants, func(g v1.Grant) bool { return g.Covers == digest && g.Object == hook.ObjectID })
		})
	}
	return uninstalls, nil
}

// ReleasedUninstallBlobs returns the UninstallBlobs of all stored releases, in all workspaces.
func ReleasedUninstallBlobs(tx *db.Tx) ([]string, error) {
	var rows []struct {
		Unit   string
		Grants db.Sealed
	}
	if err := tx.Select(&rows, `SELECT unit_id AS unit, sealed_grants AS grants FROM releases WHERE sealed_grants IS NOT NULL`); err != nil {
		return nil, fmt.Errorf("read the grants of releases: %w", err)
	}
	var digests []string
	for _, row := range rows {
		var grants []v1.Grant
		if err := tx.Unseal("grants "+row.Unit, row.Grants, &grants); err != nil {
			return nil, err
		}
		digests = append(digests, UninstallBlobs(grants)...)
	}
	return digests, nil
}
