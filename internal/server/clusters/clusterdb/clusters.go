// Package clusterdb stores clusters, their releases, and what their agents have reported.
//
// Releases and health belong to units. That of a cluster's own template has the cluster's ID and name, and stands for it here.
// An add-on's has both as v1.UnitName gives them. Functions that take a name or an ID take either, and the others say what they find.
package clusterdb

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Row is what is stored of a unit and its cluster without encryption. It is cheap to read for thousands.
type Row struct {
	ID, Workspace, Name string
	// Addon is empty for the cluster's own template.
	Addon string
	// AddonsVersion changes whenever one of the cluster's add-ons or moves does. It is empty if there has never been any.
	AddonsVersion string
	// ClusterUID is that of kube-system in the Kubernetes cluster that it is bound to, or empty.
	ClusterUID string
	// Held tells that it waits for an admin after a restore.
	Held, Deleted  bool
	LostReleases   LostReleases
	Infrastructure v1.InfrastructureState
	// OpenPlan is the plan that waits to change the cluster, if one does.
	OpenPlan, OpenPlanAuthor string

	// These are of its newest release. An add-on has none until its first, and no template while the cluster does not get it.
	ReleaseID v1.ReleaseID
	Revision  string
	Template  v1.TemplateRef
	HasGrants bool
	Sync      v1.SyncState
	Health    v1.Health
	// Enforces is the number of the release that its agent enforces, which is higher if the server has lost data.
	Enforces int64
	rollout.ObservedStatus
}

// Cluster is a cluster with all that is stored of its newest release.
type Cluster struct {
	Row
	Spec   *render.Spec
	Grants []v1.Grant
	StoredReport
	Machines MachineStatus
}

// ClusterID returns that of the unit's cluster.
func (r *Row) ClusterID() string {
	id, _ := v1.SplitUnit(r.ID)
	return id
}

// ClusterName returns that of the unit's cluster.
func (r *Row) ClusterName() string {
	name, _ := v1.SplitUnit(r.Name)
	return name
}

// AgentName is the actor of what the cluster's agent does, and the author of the plans that it raises.
func (r *Row) AgentName() string { return "agent of " + r.ClusterName() }

// CheckName is the author of the plans that a check of the cluster's machines raises.
func (r *Row) CheckName() string { return "check of " + r.Name }

// DeletionName is the author of the plans that destroying the cluster raises.
func (r *Row) DeletionName() string { return "deletion of " + r.Name }

// HasDriverPlan reports whether a driver has raised the cluster's open plan.
func (r *Row) HasDriverPlan() bool {
	return r.OpenPlanAuthor == r.CheckName() || r.OpenPlanAuthor == r.DeletionName()
}

// HasOwnPlan reports whether the cluster has raised its open plan itself. Such a plan changes no spec.
func (r *Row) HasOwnPlan() bool { return r.OpenPlanAuthor == r.AgentName() || r.HasDriverPlan() }

// HasWaitingChange reports whether the cluster has an open plan that would not be raised again by itself. It may be nil.
func (r *Row) HasWaitingChange() bool {
	return r != nil && r.OpenPlan != "" && !r.HasOwnPlan() && r.OpenPlanAuthor != auth.ServerName
}

// AsksToAdopt reports whether the cluster may have objects from before Slipway. One that Slipway has built has none.
func (r *Row) AsksToAdopt() bool { return r.Infrastructure == v1.InfrastructureAttached }

// UnconfirmedGrants returns the grants of the cluster's release that its agent has not used up.
func (c *Cluster) UnconfirmedGrants() []v1.Grant {
	return slices.DeleteFunc(slices.Clone(c.Grants), func(grant v1.Grant) bool { return slices.Contains(c.Report.Confirmed, grant) })
}

const (
	rowColumns = `
		u.id, c.workspace, u.name, u.addon, c.addons_version, c.site, c.held, c.archived_at IS NOT NULL AS deleted, c.lost_releases, c.infrastructure, c.paused,
		u.epoch, u.number, u.plan, u.revision, u.template, u.template_version, u.has_grants, u.sync, u.health, u.enforces,
		u.ready, u.taken_at, u.since, u.failing_since, h.seen_at,
		COALESCE((SELECT p.plan FROM ` + openPart + `), '') AS open_plan,
		COALESCE((SELECT (SELECT author FROM plans WHERE id = p.plan) FROM ` + openPart + `), '') AS open_author`
	// openPart is not joined, since PostgreSQL would then read all open parts for each cluster if it took them for few.
	openPart  = `plan_parts p WHERE p.unit = u.name AND p.workspace = c.workspace AND p.state = 'open'`
	rowTables = `
		FROM clusters c
		JOIN units u ON u.cluster_id = c.id
		LEFT JOIN heartbeats h ON h.cluster_id = c.id`
	live = `c.workspace = @workspace AND c.archived_at IS NULL AND `
	// liveAmong is live for a query that names its units. It keeps the database from reading all clusters of the workspace.
	liveAmong = `c.workspace || '' = @workspace AND c.archived_at IS NULL AND `
	ownUnit   = `u.addon = ''`
)

// scannedRow receives rowColumns.
type scannedRow struct {
	ID, Workspace, Name, Addon, Site, Plan, Revision, Template string
	Held, Deleted, Paused, Ready                               bool
	Epoch, Number, Enforces                                    int64
	Infrastructure                                             v1.InfrastructureState
	Sync                                                       v1.SyncState
	Health                                                     v1.Health
	Since                                                      db.Time
	AddonsVersion                                              string `db:"addons_version"`

	LostReleases LostReleases `db:"lost_releases"`
	Version      int          `db:"template_version"`
	HasGrants    bool         `db:"has_grants"`
	TakenAt      db.Time      `db:"taken_at"`
	FailingSince db.Time      `db:"failing_since"`
	SeenAt       db.Time      `db:"seen_at"`
	OpenPlan     string       `db:"open_plan"`
	OpenAuthor   string       `db:"open_author"`
}

func (s *scannedRow) row() Row {
	return Row{
		ID: s.ID, Workspace: s.Workspace, Name: s.Name, Addon: s.Addon, AddonsVersion: s.AddonsVersion, ClusterUID: s.Site, Held: s.Held, Deleted: s.Deleted,
		LostReleases: s.LostReleases, Infrastructure: s.Infrastructure, OpenPlan: s.OpenPlan, OpenPlanAuthor: s.OpenAuthor,
		ReleaseID: v1.ReleaseID{Epoch: s.Epoch, Number: s.Number, Plan: s.Plan},
		Revision:  s.Revision, Template: v1.TemplateRef{Name: s.Template, Version: s.Version},
		HasGrants: s.HasGrants, Sync: s.Sync, Health: s.Health, Enforces: s.Enforces,
		ObservedStatus: rollout.ObservedStatus{
			Paused: s.Paused, SeenAt: s.SeenAt.Time, Ready: s.Ready, TakenAt: s.TakenAt.Time, Since: s.Since.Time, FailingSince: s.FailingSince.Time,
		},
	}
}

func rows(tx *db.Tx, condition string, args ...any) ([]*Row, error) {
	var scanned []scannedRow
	if err := tx.Select(&scanned, `SELECT `+rowColumns+rowTables+` WHERE `+condition, args...); err != nil {
		return nil, fmt.Errorf("read clusters: %w", err)
	}
	found := make([]*Row, len(scanned))
	for i := range scanned {
		found[i] = new(scanned[i].row())
	}
	return found, nil
}

// Rows returns, by name, those of some units whose clusters exist.
func Rows(tx *db.Tx, names ...string) (map[string]*Row, error) {
	found, err := rows(tx, liveAmong+`u.name IN (@list)`, names)
	if err != nil {
		return nil, err
	}
	byName := make(map[string]*Row, len(found))
	for _, row := range found {
		byName[row.Name] = row
	}
	absent, err := absentAddons(tx, names, func(name string) bool { return byName[name] != nil })
	for _, row := range absent {
		byName[row.Name] = row
	}
	return byName, err
}

// RowsByID returns, by ID, those of some units of any workspace that are stored.
func RowsByID(tx *db.Tx, ids []string) (map[string]*Row, error) {
	found, err := rows(tx, `c.archived_at IS NULL AND u.id IN (@list)`, ids)
	byID := make(map[string]*Row, len(found))
	for _, row := range found {
		byID[row.ID] = row
	}
	return byID, err
}

// RowsOn returns the units that run one version.
func RowsOn(tx *db.Tx, ref v1.TemplateRef) ([]*Row, error) {
	return rows(tx, live+`u.template = ? AND u.template_version = ?`, ref.Name, ref.Version)
}

// clusters returns them in name order.
func clusters(tx *db.Tx, condition string, args ...any) ([]*Cluster, error) {
	var scanned []struct {
		scannedRow
		scannedReport
		Spec     db.Sealed `db:"sealed_spec"`
		Grants   db.Sealed `db:"sealed_grants"`
		Machines db.Sealed `db:"sealed_status"`
	}
	err := tx.Select(&scanned, `
		SELECT `+rowColumns+`, `+reportColumns+`, r.sealed_spec, r.sealed_grants, m.sealed_status`+rowTables+`
		LEFT JOIN releases r ON r.unit_id = u.id AND r.number = u.number
		LEFT JOIN reports s ON s.unit_id = u.id
		LEFT JOIN machines m ON m.cluster_id = u.id
		WHERE `+condition, args...)
	if err != nil {
		return nil, fmt.Errorf("read clusters: %w", err)
	}
	found := make([]*Cluster, len(scanned))
	for i := range scanned {
		s := &scanned[i]
		c := &Cluster{Row: s.row()}
		if c.StoredReport, err = s.report(tx, c.ID); err != nil {
			return nil, err
		}
		if err := tx.Unseal(SpecPlace(c.ID), s.Spec, &c.Spec); err != nil {
			return nil, err
		}
		if err := tx.Unseal("grants "+c.ID, s.Grants, &c.Grants); err != nil {
			return nil, err
		}
		if err := tx.Unseal(machineStatusPlace(c.ID), s.Machines, &c.Machines); err != nil {
			return nil, err
		}
		if c.Spec == nil {
			c.Spec = render.AbsentAddon(c.Name)
		}
		found[i] = c
	}
	slices.SortFunc(found, func(a, b *Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return found, nil
}

// Get returns the cluster with a name, or db.ErrNotFound.
func Get(tx *db.Tx, name string) (*Cluster, error) { return db.First(Named(tx, name)) }

// GetByID returns the cluster with an ID, or db.ErrNotFound.
func GetByID(tx *db.Tx, id string) (*Cluster, error) { return db.First(WithIDs(tx, id)) }

// Require returns the cluster with a name that a user has given. Its refusal says what there is instead.
func Require(tx *db.Tx, name string) (*Cluster, error) {
	if _, addon := v1.SplitUnit(name); addon != "" {
		return nil, refusal.Invalid("%s names an add-on, and this is for a whole cluster", problem.Quote(name))
	}
	return RequireUnit(tx, name)
}

// RequireUnit is Require for a name that may also be that of an add-on which the cluster has, or has had.
func RequireUnit(tx *db.Tx, name string) (*Cluster, error) {
	c, err := Get(tx, name)
	if errors.Is(err, db.ErrNotFound) || err == nil && c.ReleaseID.Number == 0 {
		return nil, NotFound(tx, name)
	}
	return c, err
}

// NotFound refuses a request for a cluster that does not exist.
func NotFound(tx *db.Tx, name string) error {
	if cluster, addon := v1.SplitUnit(name); addon != "" {
		return refusal.NotFound("no add-on %q in a cluster %q; see slipway get addons", addon, cluster)
	}
	var plan string
	err := tx.Get(&plan, `SELECT plan FROM plan_parts WHERE unit = ? AND workspace = @workspace AND state = 'open'`, name)
	if errors.Is(err, db.ErrNotFound) {
		return refusal.NotFound("no cluster %q; see slipway get clusters", name)
	}
	if err != nil {
		return fmt.Errorf("look for a plan that creates cluster %s: %w", name, err)
	}
	return refusal.NotFound("cluster %s does not exist until its plan is approved: slipway approve %s", name, plan)
}

// RequireID returns the ID of the unit with a name, or else of the one that had it last.
func RequireID(tx *db.Tx, name string) (string, error) {
	cluster, addon := v1.SplitUnit(name)
	var id string
	err := tx.Get(&id, `
		SELECT id FROM clusters c WHERE workspace = @workspace AND name = $1
			AND ($2 = '' OR EXISTS (SELECT 1 FROM units u WHERE u.cluster_id = c.id AND u.addon = $2 AND u.number > 0))
		ORDER BY archived_at IS NULL DESC, archived_at DESC LIMIT 1`, cluster, addon)
	if errors.Is(err, db.ErrNotFound) {
		return "", NotFound(tx, name)
	}
	return v1.UnitName(id, addon), db.Wrap(err, "find cluster %s", name)
}

// Named returns those of some units whose clusters exist.
func Named(tx *db.Tx, names ...string) ([]*Cluster, error) {
	found, err := clusters(tx, liveAmong+`u.name IN (@list)`, names)
	if err != nil {
		return nil, err
	}
	absent, err := absentAddons(tx, names, func(name string) bool {
		_, stored := slices.BinarySearchFunc(found, name, func(c *Cluster, name string) int { return cmp.Compare(c.Name, name) })
		return stored
	})
	for _, row := range absent {
		found = append(found, &Cluster{Row: *row, Spec: render.AbsentAddon(row.Name)})
	}
	return found, err
}

// WithIDs returns those of some units that are stored.
func WithIDs(tx *db.Tx, ids ...string) ([]*Cluster, error) {
	return clusters(tx, liveAmong+`u.id IN (@list)`, ids)
}

// All returns the clusters of the workspace.
func All(tx *db.Tx) ([]*Cluster, error) { return clusters(tx, live+ownUnit) }

// Held returns the units of the clusters that wait for an admin after a restore.
func Held(tx *db.Tx) ([]*Cluster, error) { return clusters(tx, live+`c.held AND u.number > 0`) }

// OfTemplate returns the clusters that run any version of a template.
func OfTemplate(tx *db.Tx, template string) ([]*Cluster, error) {
	return clusters(tx, live+ownUnit+` AND u.template = ?`, template)
}

// WithProfile returns the clusters that have a profile.
func WithProfile(tx *db.Tx, profile string) ([]*Cluster, error) {
	return clusters(tx, live+`u.profile = ?`, profile)
}

// WithFlux returns the units that run a release of Flux that Slipway expands.
func WithFlux(tx *db.Tx) ([]*Cluster, error) { return clusters(tx, live+`u.flux_version <> ''`) }

// OnVersion returns the units that run one version.
func OnVersion(tx *db.Tx, ref v1.TemplateRef) ([]*Cluster, error) {
	return clusters(tx, live+`u.template = ? AND u.template_version = ?`, ref.Name, ref.Version)
}

// WithDeleted returns the deleted clusters too, or only the one with an ID, if that is given.
func WithDeleted(tx *db.Tx, id string) ([]*Cluster, error) {
	var where db.Where
	where.Add(`c.workspace = @workspace AND ` + ownUnit)
	where.Equal("c.id", id)
	return clusters(tx, where.String(), where.Args...)
}

// IDs returns each cluster's ID, by name.
func IDs(tx *db.Tx) (map[string]string, error) {
	var found []struct{ ID, Name string }
	err := tx.Select(&found, `SELECT id, name FROM clusters WHERE workspace = @workspace AND archived_at IS NULL`)
	ids := make(map[string]string, len(found))
	for _, row := range found {
		ids[row.Name] = row.ID
	}
	return ids, db.Wrap(err, "list the clusters")
}

// Count returns how many clusters the workspace has.
func Count(tx *db.Tx) (int, error) {
	var count int
	err := tx.Get(&count, `SELECT COUNT(*) FROM clusters WHERE workspace = @workspace AND archived_at IS NULL`)
	return count, db.Wrap(err, "count the clusters")
}

// CountOn returns how many clusters run one version.
func CountOn(tx *db.Tx, ref v1.TemplateRef) (int, error) {
	return countUnits(tx, `u.template = ? AND u.template_version = ?`, ref.Name, ref.Version)
}

// CountWithFlux returns how many clusters run a release of Flux.
func CountWithFlux(tx *db.Tx, version string) (int, error) {
	return countUnits(tx, `u.flux_version <> '' AND u.flux_version = ?`, version)
}

func countUnits(tx *db.Tx, condition string, args ...any) (int, error) {
	var count int
	err := tx.Get(&count, `SELECT COUNT(*) FROM units u JOIN clusters c ON c.id = u.cluster_id WHERE `+live+condition, args...)
	return count, db.Wrap(err, "count the clusters")
}

// NamesWithProfile returns the clusters that have a profile, in name order.
func NamesWithProfile(tx *db.Tx, profile string) ([]string, error) {
	var names []string
	err := tx.Select(&names, `SELECT c.name FROM units u JOIN clusters c ON c.id = u.cluster_id WHERE `+live+`u.profile = ?`, profile)
	slices.Sort(names)
	return names, db.Wrap(err, "find the clusters with profile %s", profile)
}

// CountByVersion returns how many clusters run each version of a template, or with no name of any.
func CountByVersion(tx *db.Tx, template string) (map[v1.TemplateRef]int, error) {
	var where db.Where
	where.Equal("u.template", template)
	var found []struct {
		Name           string
		Version, Count int
	}
	err := tx.Select(&found, `
		SELECT u.template AS name, u.template_version AS version, COUNT(*) AS count FROM units u JOIN clusters c ON c.id = u.cluster_id
		WHERE `+live+where.String()+` GROUP BY 1, 2`, where.Args...)
	counts := map[v1.TemplateRef]int{}
	for _, row := range found {
		counts[v1.TemplateRef{Name: row.Name, Version: row.Version}] = row.Count
	}
	return counts, db.Wrap(err, "count the clusters of templates")
}

// Labels returns those of some clusters, by their IDs.
func Labels(tx *db.Tx, ids []string) (map[string]map[string]string, error) {
	var found []struct{ ID, Name, Value string }
	err := tx.Select(&found, `SELECT cluster_id AS id, name, value FROM labels WHERE cluster_id IN (@list)`, ids)
	byCluster := map[string]map[string]string{}
	for _, row := range found {
		if byCluster[row.ID] == nil {
			byCluster[row.ID] = map[string]string{}
		}
		byCluster[row.ID][row.Name] = row.Value
	}
	return byCluster, db.Wrap(err, "read the clusters' labels")
}

// Archive ends a cluster. Its releases stay, and its name is free again.
func Archive(tx *db.Tx, id string) error {
	return db.Wrap(tx.Exec(`UPDATE clusters SET archived_at = @now WHERE id = ?`, id), "archive the cluster")
}

// IsArchived reports whether a cluster was deleted.
func IsArchived(tx *db.Tx, id string) (bool, error) {
	archived, err := tx.Exists(`SELECT 1 FROM clusters WHERE id = ? AND archived_at IS NOT NULL`, id)
	return archived, db.Wrap(err, "look for the deleted cluster %s", id)
}

// Known returns those of some IDs that a cluster has, or has had.
func Known(tx *db.Tx, ids []string) ([]string, error) {
	var known []string
	err := tx.Select(&known, `SELECT id FROM clusters WHERE id IN (@list)`, ids)
	return known, db.Wrap(err, "look for clusters")
}

// Placed is a cluster of any workspace.
type Placed struct{ ID, Workspace string }

// ByWorkspace groups the IDs of some.
func ByWorkspace(clusters []Placed) map[string][]string {
	ids := map[string][]string{}
	for _, c := range clusters {
		ids[c.Workspace] = append(ids[c.Workspace], c.ID)
	}
	return ids
}
