package clusterdb

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/rollout"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// searchTables are those that lists are filtered by, none of which is encrypted.
const searchTables = ` FROM clusters c JOIN units u ON u.id = c.id LEFT JOIN heartbeats h ON h.cluster_id = c.id`

// whileCalling is a state from the last reports as a status shows it: only while the agent keeps calling.
func whileCalling(state, neverSeen, silent string) string {
	return fmt.Sprintf(`CASE WHEN h.seen_at IS NULL THEN '%s' WHEN h.seen_at + %d < @now THEN '%s' ELSE %s END`,
		neverSeen, rollout.LongestSilence.Milliseconds(), silent, state)
}

func syncOf(state string) string {
	return whileCalling(state, string(v1.SyncPending), string(v1.SyncNoData))
}

func healthOf(state string) string {
	return whileCalling(state, string(v1.HealthUnknown), string(v1.HealthUnknown))
}

// WorstSyncFirst orders the states of a cluster's units. The first that one has is the cluster's.
func WorstSyncFirst() []v1.SyncState {
	return []v1.SyncState{v1.SyncNoData, v1.SyncFailed, v1.SyncDrifted, v1.SyncProgressing, v1.SyncPending, v1.SyncSynced}
}

// WorstHealthFirst does the same for their health.
func WorstHealthFirst() []v1.Health {
	return []v1.Health{v1.HealthDegraded, v1.HealthProgressing, v1.HealthUnknown, v1.HealthHealthy}
}

// Counts reports whether a unit counts for its cluster's state: an add-on that is gone does only while its removal is under way.
func (r *Row) Counts() bool {
	return r.Installed() || r.Sync != v1.SyncPending && r.Sync != v1.SyncSynced
}

// worst is the worst value of a column among the units that count.
func worst[S ~string](column string, worstFirst []S) string {
	rank := `CASE a.` + column
	for i, state := range worstFirst {
		rank += fmt.Sprintf(` WHEN '%s' THEN %d`, state, i)
	}
	return `CASE WHEN c.addons_version = '' THEN u.` + column + ` ELSE (
		SELECT a.` + column + ` FROM units a WHERE a.cluster_id = c.id AND (a.template <> '' OR a.sync NOT IN ('Pending', 'Synced'))
		ORDER BY ` + rank + ` END LIMIT 1) END`
}

func syncColumn() string { return syncOf(worst("sync", WorstSyncFirst())) }

func healthColumn() string { return healthOf(worst("health", WorstHealthFirst())) }

// matching returns the conditions for the clusters of the workspace that a selector finds.
func matching(selector labels.Selector) (*db.Where, error) {
	where := &db.Where{}
	where.Add(live + `TRUE`)
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		clause, args := `EXISTS (SELECT 1 FROM labels l WHERE l.cluster_id = c.id AND l.name = ?`, []any{r.Key()}
		if values := r.ValuesUnsorted(); len(values) > 0 {
			clause += ` AND l.value IN (@list)`
			args = append(args, values)
		}
		switch r.Operator() {
		case selection.GreaterThan, selection.LessThan:
			return nil, refusal.Invalid("invalid search: clusters cannot be selected with < or >")
		case selection.NotIn, selection.NotEquals, selection.DoesNotExist:
			clause = "NOT " + clause
		default:
		}
		where.Add(clause+")", args...)
	}
	return where, nil
}

// Selected returns all clusters whose labels match.
func Selected(tx *db.Tx, selector labels.Selector) ([]*Cluster, error) {
	where, err := matching(selector)
	if err != nil {
		return nil, err
	}
	return clusters(tx, ownUnit+` AND `+where.String(), where.Args...)
}

// SelectedNames returns their names.
func SelectedNames(tx *db.Tx, selector labels.Selector) ([]string, error) {
	where, err := matching(selector)
	if err != nil {
		return nil, err
	}
	var names []string
	err = tx.Select(&names, `SELECT c.name FROM clusters c WHERE `+where.String(), where.Args...)
	return names, db.Wrap(err, "select clusters")
}

// Cursor is where a page of clusters ends: a cluster's sort key and name.
type Cursor struct {
	Key  string `json:"key"`
	Name string `json:"name"`
}

// Page is a part of the clusters that a search finds.
type Page struct {
	Clusters []*Cluster
	// Next is nil for the last page.
	Next  *Cursor
	Total int
}

// Search returns at most limit clusters after a cursor, which may be nil.
func Search(tx *db.Tx, search v1.ClusterSearch, selector labels.Selector, after *Cursor, limit int) (*Page, error) {
	by, descending := strings.CutPrefix(search.Sort, "-")
	key, known := map[string]string{
		"": `c.name`, "name": `c.name`, "sync": syncColumn(), "health": healthColumn(),
		// A number sorts as text once it has a fixed count of digits.
		"template": `u.template || ' ' || CAST(u.template_version + 1000000000 AS TEXT)`,
		"lastSeen": `CAST(COALESCE(h.seen_at, 0) + 100000000000000 AS TEXT)`,
	}[by]
	if !known {
		return nil, refusal.Invalid("invalid search: sort by name, template, sync, health or lastSeen, with - first for the reverse")
	}
	where, err := matching(selector)
	if err != nil {
		return nil, err
	}
	where.Contains(`c.name`, search.Text)
	where.Equal("u.template", search.Template)
	where.Equal(syncColumn(), search.Sync)
	where.Equal(healthColumn(), search.Health)
	if search.Version != 0 {
		where.Add(`u.template_version = ?`, search.Version)
	}
	counted := searchTables
	if search.Template+search.Sync+search.Health == "" && search.Version == 0 {
		counted = ` FROM clusters c`
	}
	page := &Page{}
	if err := tx.Get(&page.Total, `SELECT COUNT(*)`+counted+` WHERE `+where.String(), where.Args...); err != nil {
		return nil, fmt.Errorf("count the clusters: %w", err)
	}
	beyond, order := ">", "ASC"
	if descending {
		beyond, order = "<", "DESC"
	}
	if after != nil {
		where.Add(`(`+key+`, c.name) `+beyond+` (?, ?)`, after.Key, after.Name)
	}
	var cursors []Cursor
	err = tx.Select(&cursors, `SELECT `+key+` AS key, c.name`+searchTables+` WHERE `+where.String()+` ORDER BY 1 `+order+`, 2 `+order+` LIMIT ?`,
		append(where.Args, limit+1)...)
	if err != nil {
		return nil, fmt.Errorf("search the clusters: %w", err)
	}
	if len(cursors) > limit {
		cursors = cursors[:limit]
		page.Next = &cursors[limit-1]
	}
	page.Clusters, err = inOrder(tx, cursors)
	return page, err
}

func inOrder(tx *db.Tx, cursors []Cursor) ([]*Cluster, error) {
	position := make(map[string]int, len(cursors))
	for i, cursor := range cursors {
		position[cursor.Name] = i
	}
	found, err := Named(tx, slices.Collect(maps.Keys(position))...)
	slices.SortFunc(found, func(a, b *Cluster) int { return position[a.Name] - position[b.Name] })
	return found, err
}

// Overview returns the clusters that a selector finds, in name order. It decrypts nothing, so it can list them all at once.
func Overview(tx *db.Tx, selector labels.Selector) ([]v1.ClusterSummary, error) {
	where, err := matching(selector)
	if err != nil {
		return nil, err
	}
	var found []struct {
		Name, Template, Labels string
		Version                int
		Sync                   v1.SyncState
		Health                 v1.Health
		Infrastructure         v1.InfrastructureState
		Paused, Held           bool
		Seen                   db.Time
	}
	err = tx.Select(&found, `
		SELECT c.name, u.template, u.template_version AS version, `+syncColumn()+` AS sync, `+healthColumn()+` AS health,
			c.infrastructure, c.paused OR c.paused_within AS paused, c.held, h.seen_at AS seen,
			COALESCE((SELECT string_agg(l.name || '=' || l.value, ',') FROM labels l WHERE l.cluster_id = c.id), '') AS labels`+
		searchTables+` WHERE `+where.String()+` ORDER BY c.name`, where.Args...)
	summaries := make([]v1.ClusterSummary, len(found))
	for i, row := range found {
		summaries[i] = v1.ClusterSummary{
			Name: row.Name, Template: row.Template, Version: row.Version, Labels: row.Labels, Sync: row.Sync, Health: row.Health,
			Infrastructure: row.Infrastructure, Paused: row.Paused, Held: row.Held, LastSeen: row.Seen.Time,
		}
	}
	return summaries, db.Wrap(err, "list the clusters")
}

// StateCount is how many clusters are in one state.
type StateCount struct {
	Sync, Health string
	Clusters     int
}

// CountByState counts the clusters of all workspaces by sync and health.
func CountByState(tx *db.Tx) ([]StateCount, error) {
	var counts []StateCount
	err := tx.Select(&counts, `SELECT `+syncColumn()+` AS sync, `+healthColumn()+` AS health, COUNT(*) AS clusters`+searchTables+`
		WHERE c.archived_at IS NULL GROUP BY 1, 2`)
	return counts, db.Wrap(err, "count the clusters")
}
