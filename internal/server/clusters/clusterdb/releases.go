package clusterdb

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// SpecPlace is where a cluster's specs are sealed, in its releases and in the plans that wait.
func SpecPlace(id string) string { return "spec " + id }

// NewRelease is one that is about to be stored.
type NewRelease struct {
	UnitID, Name string
	// Creates tells that it makes the cluster.
	Creates   bool
	ReleaseID v1.ReleaseID
	Revision  string
	Template  v1.TemplateRef
	Spec      db.Sealed
	Grants    []v1.Grant
	// Labels replace the cluster's, unless they are nil.
	Labels map[string]string
	// ObjectKeys are those of an add-on's objects.
	ObjectKeys string
	Lookup
}

// Lookup is what clusters are found by without decrypting their specs.
type Lookup struct {
	Profile string `json:"profile,omitempty"`
	Flux    string `json:"flux,omitempty"`
	// RenewAt is as the function of that name returns it.
	RenewAt *int64 `json:"renewAt,omitempty"`
	// HasSettings tells that the cluster has settings of its own for an add-on.
	HasSettings bool `json:"hasSettings,omitempty"`
}

// LookupOf returns that of a spec.
func LookupOf(spec *render.Spec) Lookup {
	if spec.Addon != nil {
		return Lookup{Flux: spec.Flux.Version, RenewAt: RenewAt(spec), HasSettings: !spec.Addon.Settings.IsZero()}
	}
	return Lookup{Profile: spec.Profile.Of(), Flux: spec.Flux.Version, RenewAt: RenewAt(spec)}
}

// unreported sets a unit's columns to what they are before any report about its newest release.
const unreported = `ready = FALSE, taken_at = NULL, since = NULL, failing_since = NULL, sync = 'Pending', health = 'Unknown'`

// SaveReleases makes each release its unit's newest, about which nothing has been reported yet.
func SaveReleases(tx *db.Tx, releases []NewRelease) error {
	var created, units, history [][]any
	for _, r := range releases {
		cluster, addon := v1.SplitUnit(r.Name)
		clusterID, _ := v1.SplitUnit(r.UnitID)
		tx.Notify("cluster", cluster)
		if r.Creates {
			created = append(created, []any{r.UnitID, r.Name})
		}
		var grants db.Sealed
		if len(r.Grants) > 0 {
			grants = tx.Seal("grants "+r.UnitID, r.Grants)
		}
		common := []any{r.UnitID, r.ReleaseID.Epoch, r.ReleaseID.Number, r.ReleaseID.Plan, r.Revision, r.Template.Name, r.Template.Version}
		units = append(units, slices.Concat(common, []any{clusterID, addon, r.Name, len(r.Grants) > 0, r.RenewAt, r.Profile, r.Flux, r.HasSettings}))
		history = append(history, slices.Concat(common, []any{grants, r.Spec, r.ObjectKeys}))
	}
	if err := tx.ExecEach(`INSERT INTO clusters (id, name, workspace) VALUES (?, ?, @workspace)`, created); err != nil {
		return fmt.Errorf("create clusters: %w", err)
	}
	err := tx.ExecEach(`
		INSERT INTO units (id, epoch, number, plan, revision, template, template_version,
			cluster_id, addon, name, has_grants, renew_at, profile, flux_version, has_settings, released_at)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, @now)
		ON CONFLICT (id) DO UPDATE SET epoch = excluded.epoch, number = excluded.number, plan = excluded.plan, revision = excluded.revision,
			template = excluded.template, template_version = excluded.template_version, has_grants = excluded.has_grants,
			renew_at = excluded.renew_at, profile = excluded.profile, flux_version = excluded.flux_version, has_settings = excluded.has_settings,
			released_at = excluded.released_at, `+unreported, units)
	if err != nil {
		return fmt.Errorf("move clusters to their new releases: %w", err)
	}
	err = tx.ExecEach(`
		INSERT INTO releases (unit_id, epoch, number, plan, revision, template, template_version, sealed_grants, sealed_spec, object_keys, created_at)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, @now)`, history)
	if err != nil {
		return fmt.Errorf("store releases: %w", err)
	}
	return db.Wrap(saveLabels(tx, releases), "store the clusters' labels")
}

func saveLabels(tx *db.Tx, releases []NewRelease) error {
	var cleared, added [][]any
	for _, r := range releases {
		if r.Labels != nil && !r.Creates {
			cleared = append(cleared, []any{r.UnitID})
		}
		for name, value := range r.Labels {
			added = append(added, []any{r.UnitID, name, value})
		}
	}
	if err := tx.ExecEach(`DELETE FROM labels WHERE cluster_id = ?`, cleared); err != nil {
		return err
	}
	return tx.ExecEach(`INSERT INTO labels VALUES (?, ?, ?)`, added)
}

// Grants returns those of a cluster's release. Most have none, which takes no query.
func Grants(tx *db.Tx, c *Row) ([]v1.Grant, error) {
	if !c.HasGrants {
		return nil, nil
	}
	var sealed db.Sealed
	if err := tx.Get(&sealed, `SELECT sealed_grants FROM releases WHERE unit_id = ? AND number = ?`, c.ID, c.ReleaseID.Number); err != nil {
		return nil, fmt.Errorf("read the grants of cluster %s: %w", c.Name, err)
	}
	var grants []v1.Grant
	err := tx.Unseal("grants "+c.ID, sealed, &grants)
	return grants, err
}

// UnconfirmedGrants returns those of them that its agent has not used up.
func UnconfirmedGrants(tx *db.Tx, c *Row) ([]v1.Grant, error) {
	grants, err := Grants(tx, c)
	if err != nil || len(grants) == 0 {
		return nil, err
	}
	reports, err := Reports(tx, []string{c.ID})
	return (&Cluster{Grants: grants, StoredReport: reports[c.ID]}).UnconfirmedGrants(), err
}

// Applied is a unit with the plan of a release.
type Applied struct{ UnitID, Plan string }

// AppliedRevisions returns the revisions of those of some plans that are in their units' histories.
// Of a plan that has been released twice, it returns the later.
func AppliedRevisions(tx *db.Tx, wanted []Applied) (map[Applied]string, error) {
	var ids, plans []string
	for _, applied := range wanted {
		ids = append(ids, applied.UnitID)
		plans = append(plans, applied.Plan)
	}
	var found []struct {
		Applied
		Revision string
	}
	// The concatenation keeps the database from reading all releases of a large plan.
	err := tx.Select(&found, `
		SELECT unit_id AS unitid, plan, revision FROM releases WHERE unit_id IN (@list) AND plan || '' IN (@list) ORDER BY number`, ids, plans)
	revisions := make(map[Applied]string, len(found))
	for _, row := range found {
		revisions[row.Applied] = row.Revision
	}
	return revisions, db.Wrap(err, "look for the releases that agents enforce")
}

// PastRelease is one entry of a cluster's history.
type PastRelease struct {
	ReleaseID        v1.ReleaseID
	Revision         string
	Spec             *render.Spec
	At               time.Time
	Author, Approver string
	Intent           v1.Intent
}

// History returns a cluster's releases from a number on, the oldest first.
func History(tx *db.Tx, id string, from int64) ([]PastRelease, error) {
	var found []struct {
		Epoch, Number                    int64
		Plan, Revision, Author, Approver string
		Created                          db.Time
		Spec, Intent                     db.Sealed
	}
	err := tx.Select(&found, `
		SELECT r.epoch, r.number, r.plan, r.revision, r.created_at AS created, r.sealed_spec AS spec, p.author, p.approver, p.sealed_intent AS intent
		FROM releases r JOIN plans p ON p.id = r.plan WHERE r.unit_id = ? AND r.number >= ? ORDER BY r.number`, id, from)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's history: %w", err)
	}
	history := make([]PastRelease, len(found))
	for i, row := range found {
		history[i] = PastRelease{
			ReleaseID: v1.ReleaseID{Epoch: row.Epoch, Number: row.Number, Plan: row.Plan},
			Revision:  row.Revision, At: row.Created.Time, Author: row.Author, Approver: row.Approver,
		}
		if err := tx.Unseal(SpecPlace(id), row.Spec, &history[i].Spec); err != nil {
			return nil, err
		}
		if err := tx.Unseal("intent "+row.Plan, row.Intent, &history[i].Intent); err != nil {
			return nil, err
		}
	}
	return history, nil
}

// HistorySince returns a cluster's releases from that of a plan on, or none if it has had no such release.
func HistorySince(tx *db.Tx, id, plan string) ([]PastRelease, error) {
	var number int64
	err := tx.Get(&number, `SELECT COALESCE(MAX(number), 0) FROM releases WHERE unit_id = ? AND plan || '' = ?`, id, plan)
	if err != nil || number == 0 {
		return nil, db.Wrap(err, "find the release of plan %s", plan)
	}
	return History(tx, id, number)
}
