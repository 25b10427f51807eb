package maintenance

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// Upgrade does the part of a migration that SQL cannot, since the values are sealed. The migration lists that in the
// table conversions. A row goes with the transaction that converts it, so a crash or a second replica does no harm.
func Upgrade(ctx context.Context, database *db.DB) error {
	ctx = auth.AsServer(ctx, auth.Everywhere)
	// Each kind may read what those before it have converted.
	for _, kind := range []struct {
		name    string
		convert func(tx *db.Tx, name string) error
	}{
		{"template", convertTemplate}, {"files", convertFiles}, {"catalog", convertCatalog},
		{"cluster", convertCluster}, {"plan", convertPlan}, {"rollout", convertRollout},
	} {
		for more := true; more; {
			err := database.WriteAlone(ctx, func(tx *db.Tx) (err error) {
				more, err = convertSome(tx, kind.name, kind.convert)
				return err
			})
			if err != nil {
				return fmt.Errorf("upgrade the database: %w", err)
			}
		}
	}
	return nil
}

func convertSome(tx *db.Tx, kind string, convert func(*db.Tx, string) error) (more bool, _ error) {
	var rows []struct{ Workspace, Name string }
	if err := tx.Select(&rows, `SELECT workspace, name FROM conversions WHERE kind = ? LIMIT ?`, kind, tx.ChunkSize); err != nil {
		return false, err
	}
	for _, row := range rows {
		tx.Workspace = row.Workspace
		if err := convert(tx, row.Name); err != nil {
			return false, fmt.Errorf("%s %s of workspace %s: %w", kind, row.Name, row.Workspace, err)
		}
		if err := tx.Exec(`DELETE FROM conversions WHERE kind = ? AND workspace = @workspace AND name = ?`, kind, row.Name); err != nil {
			return false, err
		}
	}
	return len(rows) == tx.ChunkSize, nil
}

// convertTemplate gives each version its outline.
func convertTemplate(tx *db.Tx, name string) error {
	versions, err := librarydb.ListVersions(tx, name)
	if err != nil {
		return err
	}
	for _, v := range versions {
		if err := librarydb.SaveOutline(tx, v.Ref); err != nil {
			return err
		}
	}
	return nil
}

// convertFiles stores the large files of each version of a template that is not deleted.
func convertFiles(tx *db.Tx, name string) error {
	versions, err := librarydb.ListVersions(tx, name)
	if err != nil {
		return err
	}
	for _, v := range versions {
		if v.Archived {
			continue
		}
		if err := librarydb.SaveFiles(tx, v.Ref); err != nil {
			return err
		}
	}
	return nil
}

// convertCatalog indexes its unique values. It may be archived.
func convertCatalog(tx *db.Tx, id string) error {
	stored, err := librarydb.CatalogByID(tx, id)
	if err != nil {
		return err
	}
	catalog, err := stored.WithAllRecords(tx)
	if err != nil {
		return err
	}
	var values []librarydb.UniqueValue
	for _, record := range catalog.Records {
		values = append(values, librarydb.UniqueValuesOf(tx.Key(), catalog.Schema, record)...)
	}
	return stored.SaveUniqueValues(tx, values)
}

// convertCluster stores what it is found by, and indexes the unique values of its records as it has them.
func convertCluster(tx *db.Tx, id string) error {
	c, err := clusterdb.GetByID(tx, id)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	lookup := clusterdb.LookupOf(c.Spec)
	err = tx.Exec(`UPDATE units SET profile = ?, flux_version = ?, has_grants = ?, enforces = ? WHERE id = ?`,
		lookup.Profile, lookup.Flux, len(c.Grants) > 0, c.Report.Enforces, id)
	if err != nil {
		return err
	}
	for catalog, pins := range c.Spec.Pins {
		err := indexValues(tx, catalog, func(schema *form.Schema) []librarydb.UniqueValue {
			return librarydb.PinnedValuesOf(tx.Key(), schema, pins)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// indexValues adds unique values to the index of a catalog, if that still exists.
func indexValues(tx *db.Tx, catalog string, values func(*form.Schema) []librarydb.UniqueValue) error {
	stored, err := librarydb.GetCatalog(tx, catalog)
	if stored == nil {
		return err
	}
	schema := inventory.Open(inventory.Contents{Definition: stored.Definition}).Schema
	return stored.SaveUniqueValues(tx, values(schema))
}

// convertPlan turns the whole catalogs that it saves into edits, and takes each part's spec out of the part.
func convertPlan(tx *db.Tx, id string) error {
	if err := convertCatalogEdits(tx, id); err != nil {
		return err
	}
	var rows []struct {
		Cluster string
		Content db.Sealed
	}
	err := tx.Select(&rows, `SELECT unit AS cluster, sealed_content AS content FROM plan_parts WHERE plan = ? AND sealed_content IS NOT NULL`, id)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if err := convertPart(tx, id, row.Cluster, row.Content); err != nil {
			return fmt.Errorf("cluster %s: %w", row.Cluster, err)
		}
	}
	return nil
}

func convertCatalogEdits(tx *db.Tx, id string) error {
	content, err := plandb.ContentOf(tx, id)
	if err != nil || len(content.Catalogs) == 0 {
		return err
	}
	for i, whole := range content.Catalogs {
		stored, err := librarydb.GetCatalog(tx, whole.Name)
		if err != nil {
			return err
		}
		var before *inventory.Catalog
		if stored != nil {
			if before, err = stored.WithAllRecords(tx); err != nil {
				return err
			}
		}
		content.Catalogs[i] = librarydb.NewCatalogEdit(tx.Key(), before, whole.Contents)
		content.Catalogs[i].Base = whole.Base
	}
	return plandb.SaveContent(tx, id, plandb.SealContent(tx.Codec, id, content))
}

func convertPart(tx *db.Tx, id, cluster string, sealed db.Sealed) error {
	var old struct {
		plandb.Part
		Spec *render.Spec `json:"spec"`
	}
	if err := tx.Unseal("part "+id+" "+cluster, sealed, &old); err != nil {
		return err
	}
	old.Plan, old.Unit, old.UnitID = id, cluster, old.Spec.UUID()
	old.RecordsDigest = cmp.Or(old.RecordsDigest, old.Spec.Records)
	current, err := db.Optional(clusterdb.GetByID(tx, old.UnitID))
	if err != nil {
		return err
	}
	var before *render.Spec
	if current != nil {
		before = current.Spec
	}
	return plandb.SaveParts(tx, plandb.SealPart(tx.Codec, &old.Part, before, old.Spec))
}

// convertRollout takes its edits out of its terms, and has a step judge its members.
func convertRollout(tx *db.Tx, id string) error {
	var sealed db.Sealed
	if err := tx.Get(&sealed, `SELECT sealed_terms FROM rollouts WHERE plan = ?`, id); err != nil {
		return err
	}
	var old struct {
		rolloutdb.Terms
		Edits []rolloutdb.RecordEdit `json:"edits"`
	}
	if err := tx.Unseal("terms "+id, sealed, &old); err != nil {
		return err
	}
	if err := rolloutdb.SaveEdits(tx, id, rolloutdb.SealEdits(tx.Codec, id, old.Edits)); err != nil {
		return err
	}
	for _, edit := range old.Edits { // An undo can give a cluster the former values again.
		err := indexValues(tx, edit.Catalog, func(schema *form.Schema) []librarydb.UniqueValue {
			return librarydb.UniqueValuesOf(tx.Key(), schema, edit.Before)
		})
		if err != nil {
			return err
		}
	}
	r, err := rolloutdb.Get(tx, id)
	if err != nil {
		return err
	}
	err = tx.Exec(`UPDATE rollouts SET sealed_terms = ?, completed = ? WHERE plan = ?`, tx.Seal("terms "+id, old.Terms), r.State == v1.RolloutStateCompleted, id)
	if err != nil || r.State.Ended() {
		return err
	}
	return rolloutdb.KeepDue(tx, id)
}
