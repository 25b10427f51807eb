package db

import (
	"errors"
	"slices"
	"strings"
)

// Table is one of Slipway's own, for the work that goes through all of them: backups, restores and key rotation.
type Table struct {
	// Key is the columns of its primary key, between commas.
	Name, Key string
	// Sealed has, for each encrypted column, the SQL that works out its place.
	Sealed map[string]string
}

// Tables lists each after those that it refers to. installation is first, so that it is encrypted again last.
func Tables() []Table {
	type places = map[string]string
	return []Table{
		{"installation", "id", places{"sealed_digest_key": `'the database'`}},
		{"secrets", "name", places{"sealed_value": `'secret ' || name`}},
		{"conversions", "kind, workspace, name", nil},
		{"workspaces", "name", nil},
		{"bindings", "kind, subject, workspace, role, addon", nil},
		{"templates", "name, version, workspace", places{"sealed_outline": `'outline ' || name || ' v' || version`}},
		{"template_bodies", "name, version, workspace", places{"sealed_document": `'template ' || name || ' v' || version`}},
		{"catalogs", "id", places{"sealed_definition": `'catalog ' || id`}},
		{"records", "catalog_id, name", places{"sealed_answers": `'record ' || catalog_id || ' ' || name`}},
		{"record_values", "catalog_id, digest, record", nil},
		{"documents", "kind, name, workspace", places{"sealed_document": `kind || ' ' || name`}},
		{"profile_states", "digest, workspace", places{"sealed_state": `'profile state ' || digest`}},
		{"flux_releases", "version, workspace", places{"sealed_files": `'flux ' || version`}},
		{"marks", "kind, name, workspace", places{"sealed_settings": `'mark ' || kind || ' ' || name`}},
		{"vault_secrets", "workspace, path", places{"sealed_state": `'vault ' || workspace || ' ' || path`}},
		{"git_sources", "name, workspace", places{"sealed_state": `'source state ' || name`, "sealed_files": `'source files ' || name`}},
		{"pull_requests", "source, number, workspace", places{
			"sealed_pull": `'pull ' || source || ' ' || number`, "sealed_plan": `'pull plan ' || source || ' ' || number`,
		}},
		{"blobs", "digest", places{"sealed_content": `'blob ' || digest`}},
		{"template_files", "digest, workspace, name, version", nil},
		{"render_cache", "digest, workspace", places{"sealed_entry": `'render ' || digest`}},
		{"clusters", "id", nil},
		{"heartbeats", "cluster_id", nil},
		{"labels", "cluster_id, name", nil},
		{"units", "id", nil},
		{"moves", "cluster_id", places{"sealed_moves": `'moves ' || cluster_id`}},
		{"releases", "unit_id, number", places{"sealed_spec": `'spec ' || unit_id`, "sealed_grants": `'grants ' || unit_id`}},
		{"reports", "unit_id", places{
			"sealed_report": `'report ' || unit_id`, "sealed_objects": `'objects ' || unit_id`, "sealed_apis": `'apis ' || unit_id`,
		}},
		{"machines", "cluster_id", places{"sealed_status": `'machine status ' || cluster_id`, "sealed_state": `'machines ' || cluster_id`}},
		{"tasks", "cluster_id, number", places{"sealed_task": `'task ' || cluster_id || ' ' || number`}},
		{"task_logs", "cluster_id, task, number", places{"sealed_lines": `'log of task ' || cluster_id || ' ' || task`}},
		{"dry_runs", "cluster_id, id", places{
			"sealed_result": `'dry run ' || id || ' ' || cluster_id`, "sealed_lookups": `'lookups ' || id || ' ' || cluster_id`,
		}},
		{"chart_tests", "cluster_id, id", places{
			"sealed_run": `'test run ' || cluster_id || ' ' || id`, "sealed_tests": `'tests ' || cluster_id || ' ' || id`,
		}},
		{"plans", "id", places{
			"sealed_summary": `'summary ' || id`, "sealed_intent": `'intent ' || id`, "sealed_content": `'plan ' || id`,
			"sealed_rejection": `'rejection ' || id`,
		}},
		{"plan_parts", "plan, unit", places{
			"sealed_content": `'part ' || plan || ' ' || unit`, "sealed_spec": `'spec ' || unit_id`,
			"sealed_changes": `'audit ' || plan || ' ' || unit_id`,
		}},
		{"addon_changes", "plan, addon", places{"sealed_change": `'addon change ' || plan || ' ' || addon`}},
		{"plan_work", "plan", nil},
		{"rollouts", "plan", places{"sealed_terms": `'terms ' || plan`, "sealed_progress": `'progress ' || plan`}},
		{"rollout_edits", "plan", places{"sealed_edits": `'edits ' || plan`}},
		{"members", "plan, unit_id", places{
			"sealed_reason": `'reason ' || plan || ' ' || unit_id`, "sealed_before": `'before ' || plan || ' ' || unit_id`,
			"sealed_excused": `'excused ' || plan || ' ' || unit_id`,
		}},
		{"member_counts", "plan, wave, stage, condition", nil},
		{"claims", "unit, workspace, forgotten, kind, scope, name", nil},
		{"tokens", "hash", places{"sealed_groups": `'groups ' || hash`}},
		{"audit", "id", places{"sealed_changes": `'audit ' || seal_name`}},
	}
}

// TableNamed returns one of Tables.
func TableNamed(name string) Table {
	tables := Tables()
	return tables[slices.IndexFunc(tables, func(t Table) bool { return t.Name == name })]
}

// KeyIs returns the condition that compares the key with as many arguments as it has columns.
func (t Table) KeyIs(operator string) string {
	return `(` + t.Key + `) ` + operator + ` ` + Placeholders(strings.Count(t.Key, ",")+1)
}

// SelectSealed returns a query whose rows have an encrypted column as "sealed" after its "place", and then the key.
func (t Table) SelectSealed(column string) string {
	return `SELECT ` + t.Sealed[column] + ` AS place, ` + column + ` AS sealed, ` + t.Key + ` FROM ` + t.Name
}

// Row is a row of any table, in values that either database takes.
type Row struct {
	Columns []string
	Values  []any
}

// Get returns a column's value.
func (r Row) Get(column string) any { return r.Values[slices.Index(r.Columns, column)] }

// Set replaces a column's value.
func (r Row) Set(column string, value any) { r.Values[slices.Index(r.Columns, column)] = value }

// Text returns a column's text, or "" for NULL.
func (r Row) Text(column string) string {
	text, _ := r.Get(column).(string)
	return text
}

// Bytes returns a column's bytes, or nil for NULL.
func (r Row) Bytes(column string) []byte {
	content, _ := r.Get(column).([]byte)
	return content
}

// Into returns what follows INSERT in the statement that stores the row.
func (r Row) Into(table string) string {
	return `INTO ` + table + ` (` + strings.Join(r.Columns, ", ") + `) VALUES ` + Placeholders(len(r.Values))
}

// Each visits the rows of a query one at a time. The visitor must not run that same query.
func (t *Tx) Each(query string, args []any, visit func(Row) error) (err error) {
	query, args = t.bind(query, args)
	rows, err := t.sql.QueryxContext(t.ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	types, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	columns := make([]string, len(types))
	for i, column := range types {
		columns[i] = column.Name()
	}
	for rows.Next() {
		values, err := rows.SliceScan()
		if err != nil {
			return err
		}
		for i, value := range values {
			if number, ok := value.(int64); ok && types[i].DatabaseTypeName() == "BOOLEAN" { // SQLite has none.
				values[i] = number != 0
			}
		}
		if err := visit(Row{columns, values}); err != nil {
			return err
		}
	}
	return rows.Err()
}
