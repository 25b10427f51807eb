package store

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/rollout"
)

// conditions is a WHERE clause in the making. Users' text goes only into its arguments.
type conditions struct {
	clauses []string
	args    []any
}

func (c *conditions) add(applies bool, clause string, args ...any) {
	if applies {
		c.clauses, c.args = append(c.clauses, "("+clause+")"), append(c.args, args...)
	}
}

func (c *conditions) contains(expression, text string) {
	pattern := "%" + strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(strings.ToLower(text)) + "%"
	c.add(text != "", `LOWER(`+expression+`) LIKE ? ESCAPE '\'`, pattern)
}

func (c *conditions) String() string {
	return strings.Join(append([]string{"TRUE"}, c.clauses...), " AND ")
}

// placeholders returns "(?, ?), (?, ?)" for two rows of two.
func placeholders(rows, columns int) string {
	return strings.Repeat(", ("+strings.Repeat(", ?", columns)[2:]+")", rows)[2:]
}

// ErrSearch tells that a search cannot be made.
var ErrSearch = errors.New("invalid search")

func (c *conditions) selects(selector labels.Selector) error {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		clause, args := `EXISTS (SELECT 1 FROM labels l WHERE l.cluster_id = c.id AND l.name = ?`, []any{r.Key()}
		if values := r.ValuesUnsorted(); len(values) > 0 {
			clause += ` AND l.value IN ` + placeholders(1, len(values))
			for _, value := range values {
				args = append(args, value)
			}
		}
		switch r.Operator() {
		case selection.GreaterThan, selection.LessThan:
			return fmt.Errorf("%w: clusters cannot be selected with < or >", ErrSearch)
		case selection.NotIn, selection.NotEquals, selection.DoesNotExist:
			clause = "NOT " + clause
		default:
		}
		c.add(true, clause+")", args...)
	}
	return nil
}

// believed is a column of the last report as a status shows it: only while the agent keeps calling.
func (t *Tx) believed(column, otherwise, silent string) string {
	return fmt.Sprintf(`CASE WHEN c.seen_at IS NULL THEN '%s' WHEN c.seen_at < %d THEN '%s' ELSE c.%s END`,
		otherwise, t.Now.Add(-rollout.LongestSilence).UnixMilli(), silent, column)
}

func (t *Tx) syncColumn() string {
	return t.believed("sync", string(v1.SyncPending), string(v1.SyncNoData))
}

func (t *Tx) healthColumn() string {
	return t.believed("health", string(v1.HealthUnknown), string(v1.HealthUnknown))
}

// Place is where a page of clusters ends: a cluster's sort key and name.
type Place struct {
	Key  string `json:"key"`
	Name string `json:"name"`
}

// SearchClusters returns at most limit clusters after a place, which may be nil;
// the place of the last if there are more; and how many match in all.
func (t *Tx) SearchClusters(search v1.ClusterSearch, selector labels.Selector, after *Place, limit int) (found []*Cluster, next *Place, total int, err error) {
	by, descending := strings.CutPrefix(search.Sort, "-")
	key, known := map[string]string{
		"": `c.name`, "name": `c.name`, "sync": t.syncColumn(), "health": t.healthColumn(),
		// A number sorts as text once it has a fixed count of digits.
		"template": `r.template || ' ' || CAST(r.template_version + 1000000000 AS TEXT)`,
		"lastSeen": `CAST(COALESCE(c.seen_at, 0) + 100000000000000 AS TEXT)`,
	}[by]
	if !known {
		return nil, nil, 0, fmt.Errorf("%w: sort by name, template, sync, health or lastSeen, with - first for the reverse", ErrSearch)
	}
	var where conditions
	where.add(search.Template != "", `r.template = ?`, search.Template)
	where.add(search.Version != 0, `r.template_version = ?`, search.Version)
	from := `clusters c`
	if where.clauses != nil || by == "template" {
		from += ` JOIN releases r ON r.cluster_id = c.id AND r.number = c.number`
	}
	where.add(true, `c.workspace = @workspace AND c.archived_at IS NULL`)
	where.add(search.Sync != "", t.syncColumn()+` = ?`, search.Sync)
	where.add(search.Health != "", t.healthColumn()+` = ?`, search.Health)
	where.contains(`c.name`, search.Text)
	if err := where.selects(selector); err != nil {
		return nil, nil, 0, err
	}
	if err := t.get(&total, `SELECT COUNT(*) FROM `+from+` WHERE `+where.String(), where.args...); err != nil {
		return nil, nil, 0, err
	}
	beyond, order := ">", "ASC"
	if descending {
		beyond, order = "<", "DESC"
	}
	if after != nil {
		where.add(true, `(`+key+`, c.name) `+beyond+` (?, ?)`, after.Key, after.Name)
	}
	var places []Place
	err = t.list(&places, `SELECT `+key+` AS key, c.name FROM `+from+` WHERE `+where.String()+` ORDER BY 1 `+order+`, 2 `+order+` LIMIT ?`, append(where.args, limit+1)...)
	if len(places) > limit {
		places, next = places[:limit], &places[limit-1]
	}
	if err == nil {
		found, err = t.clustersAt(places)
	}
	return found, next, total, err
}

// Census counts the clusters of all workspaces by sync and health.
func (t *Tx) Census() (counts []Count, err error) {
	err = t.list(&counts, `SELECT `+t.syncColumn()+` AS sync, `+t.healthColumn()+` AS health, COUNT(*) AS clusters FROM clusters c WHERE c.archived_at IS NULL GROUP BY 1, 2`)
	return counts, err
}

// Count is how many clusters are in one state.
type Count struct {
	Sync, Health string
	Clusters     int
}
