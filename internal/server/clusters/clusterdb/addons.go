package clusterdb

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// Absent returns the row of an add-on that a cluster has never had, and that no plan waits to give it.
func (r *Row) Absent(addon string) *Row {
	absent := *r
	absent.ID, absent.Name, absent.Addon = v1.UnitName(r.ID, addon), v1.UnitName(r.Name, addon), addon
	absent.OpenPlan, absent.OpenPlanAuthor = "", ""
	absent.ReleaseID, absent.Revision, absent.Template, absent.HasGrants, absent.Enforces = v1.ReleaseID{}, "", v1.TemplateRef{}, false, 0
	absent.Sync, absent.Health = v1.SyncPending, v1.HealthUnknown
	absent.ObservedStatus = rollout.ObservedStatus{Paused: r.Paused, SeenAt: r.SeenAt, Ready: true}
	return &absent
}

// Installed reports whether the unit is a cluster's own template, or an add-on that the cluster gets.
func (r *Row) Installed() bool { return r.Template.Name != "" }

// absentAddons returns a row for each of some names that is not stored, if it is that of an add-on whose cluster exists.
func absentAddons(tx *db.Tx, names []string, isStored func(name string) bool) ([]*Row, error) {
	addons := map[string][]string{}
	for _, name := range names {
		if cluster, addon := v1.SplitUnit(name); addon != "" && !isStored(name) && !slices.Contains(addons[cluster], addon) {
			addons[cluster] = append(addons[cluster], addon)
		}
	}
	if len(addons) == 0 {
		return nil, nil
	}

	hosts, err := rows(tx, liveAmong+`u.name IN (@list)`, slices.Collect(maps.Keys(addons)))
	var absent []*Row
	for _, host := range hosts {
		for _, addon := range addons[host.Name] {
			absent = append(absent, host.Absent(addon))
		}
	}
	return absent, err
}

// StoreAbsent stores those of some units that are add-ons of a cluster that exists, unless they are stored. Then a rollout can have them.
func StoreAbsent(tx *db.Tx, ids []string) error {
	var units, hosts [][]any
	for _, id := range ids {
		if cluster, addon := v1.SplitUnit(id); addon != "" {
			units = append(units, []any{id, addon, cluster})
			hosts = append(hosts, []any{rand.Text(), cluster})
		}
	}
	err := tx.ExecEach(`
		INSERT INTO units (id, cluster_id, addon, name, epoch, number, plan, revision, template, template_version, released_at, has_grants, ready)
		SELECT CAST($1 AS TEXT), id, CAST($2 AS TEXT), name || '/' || CAST($2 AS TEXT), 0, 0, '', '', '', 0, 0, FALSE, TRUE
		FROM clusters WHERE id = $3 ON CONFLICT DO NOTHING`, units)
	if err != nil {
		return fmt.Errorf("store add-ons: %w", err)
	}
	return db.Wrap(tx.ExecEach(`UPDATE clusters SET addons_version = ? WHERE id = ? AND addons_version = ''`, hosts), "store add-ons")
}

// ChangeAddonsVersion tells the agents of some clusters that they lack something of their add-ons.
func ChangeAddonsVersion(tx *db.Tx, clusterIDs []string) error {
	if len(clusterIDs) == 0 {
		return nil
	}
	return db.Wrap(tx.Exec(`UPDATE clusters SET addons_version = ? WHERE id IN (@list)`, rand.Text(), clusterIDs), "note the change of add-ons")
}

// withAddons returns the IDs of the clusters of some units, but for those that have never had an add-on.
func withAddons(units []*Row) []string {
	var ids []string
	for _, unit := range units {
		if unit.AddonsVersion != "" {
			ids = append(ids, unit.ClusterID())
		}
	}
	return ids
}

const addonsAmong = `u.cluster_id IN (@list) AND u.addon <> '' AND `

// AddonRows returns all stored add-ons of some clusters of any workspace, in name order.
func AddonRows(tx *db.Tx, clusters ...*Row) ([]*Row, error) {
	ids := withAddons(clusters)
	if ids == nil {
		return nil, nil
	}
	found, err := rows(tx, addonsAmong+`TRUE`, ids)
	slices.SortFunc(found, func(a, b *Row) int { return cmp.Compare(a.Name, b.Name) })
	return found, err
}

// Addons is AddonRows with all that is stored of their newest releases.
func Addons(tx *db.Tx, clusters ...*Row) ([]*Cluster, error) {
	return addonsWhere(tx, clusters, `TRUE`)
}

// NotableAddons returns those of which a list of clusters shows more than their rows.
func NotableAddons(tx *db.Tx, clusters ...*Row) ([]*Cluster, error) {
	return addonsWhere(tx, clusters, `(u.has_settings OR NOT u.ready AND u.sync <> 'Pending' OR u.renew_at <= @now)`)
}

func addonsWhere(tx *db.Tx, hosts []*Row, condition string) ([]*Cluster, error) {
	ids := withAddons(hosts)
	if ids == nil {
		return nil, nil
	}
	return clusters(tx, addonsAmong+condition, ids)
}

// UnitIDs returns the IDs of all stored units of some clusters, by the clusters' IDs.
func UnitIDs(tx *db.Tx, clusters ...*Row) (map[string][]string, error) {
	ids := make(map[string][]string, len(clusters))
	for _, c := range clusters {
		ids[c.ID] = []string{c.ID}
	}
	hosts := withAddons(clusters)
	if hosts == nil {
		return ids, nil
	}

	var addons []string
	err := tx.Select(&addons, `SELECT u.id FROM units u WHERE `+addonsAmong+`TRUE`, hosts)
	for _, id := range addons {
		cluster, _ := v1.SplitUnit(id)
		ids[cluster] = append(ids[cluster], id)
	}
	return ids, db.Wrap(err, "list the clusters' add-ons")
}

// StuckAddons returns, by the IDs of some clusters, those of their add-ons for which an agent may need a grant.
func StuckAddons(tx *db.Tx, clusters ...*Row) (map[string][]string, error) {
	hosts := withAddons(clusters)
	if hosts == nil {
		return nil, nil
	}

	var addons []string
	err := tx.Select(&addons, `SELECT u.id FROM units u WHERE `+addonsAmong+`NOT u.ready AND u.sync IN ('Failed', 'Drifted')`, hosts)
	ids := map[string][]string{}
	for _, id := range addons {
		cluster, _ := v1.SplitUnit(id)
		ids[cluster] = append(ids[cluster], id)
	}
	return ids, db.Wrap(err, "find the add-ons that are stuck")
}

const ofAddon = liveAmong + `u.addon <> '' AND u.addon = ?`

// OfAddon returns an add-on in every cluster for which it is stored.
func OfAddon(tx *db.Tx, addon string) ([]*Cluster, error) { return clusters(tx, ofAddon, addon) }

// RowsOfAddon is OfAddon without what is encrypted, and in no order.
func RowsOfAddon(tx *db.Tx, addon string) ([]*Row, error) { return rows(tx, ofAddon, addon) }

// WithSettings returns the add-ons for which their clusters have settings of their own.
func WithSettings(tx *db.Tx) ([]*Cluster, error) {
	return clusters(tx, liveAmong+`u.addon <> '' AND u.has_settings`)
}

// AddonCount is how many clusters have one version of an add-on, in one state.
type AddonCount struct {
	Addon             string
	Version, Clusters int
	Sync              v1.SyncState
	Health            v1.Health
}

// CountAddons returns those of the workspace, by add-on and version.
func CountAddons(tx *db.Tx) ([]AddonCount, error) {
	var counts []AddonCount
	err := tx.Select(&counts, `
		SELECT u.addon, u.template_version AS version, `+syncOf(`u.sync`)+` AS sync, `+healthOf(`u.health`)+` AS health, COUNT(*) AS clusters`+rowTables+`
		WHERE `+live+`u.addon <> '' AND u.template <> '' GROUP BY 1, 2, 3, 4 ORDER BY 1, 2`)
	return counts, db.Wrap(err, "count the clusters of add-ons")
}
