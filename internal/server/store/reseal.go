package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
)

// table is one of Slipway's own, with the SQL that works out the place of each sealed column.
type table struct {
	name, key string
	sealed    map[string]string
}

// tables lists each after those that it refers to. installation is first, so that it is resealed last.
func tables() []table {
	type places = map[string]string
	return []table{
		{"installation", "id", places{"sealed_digest_key": `'the database'`}},
		{"secrets", "name", places{"sealed_value": `'secret ' || name`}},
		{"workspaces", "name", nil},
		{"bindings", "kind, subject, workspace, role", nil},
		{"templates", "name, version, workspace", places{"sealed_document": `'template ' || name || ' v' || version`}},
		{"catalogs", "id", places{"sealed_definition": `'catalog ' || id`}},
		{"records", "catalog_id, name", places{"sealed_answers": `'record ' || catalog_id || ' ' || name`}},
		{"documents", "kind, name, workspace", places{"sealed_document": `kind || ' ' || name`}},
		{"profile_states", "digest, workspace", places{"sealed_state": `'profile state ' || digest`}},
		{"flux_releases", "version, workspace", places{"sealed_files": `'flux ' || version`}},
		{"marks", "kind, name, workspace", places{"sealed_settings": `'mark ' || kind || ' ' || name`}},
		{"blobs", "digest", places{"sealed_content": `'blob ' || digest`}},
		{"clusters", "id", nil},
		{"labels", "cluster_id, name", nil},
		{"releases", "cluster_id, number", places{"sealed_spec": `'spec ' || cluster_id`, "sealed_grants": `'grants ' || cluster_id`}},
		{"reports", "cluster_id", places{"sealed_report": `'report ' || cluster_id`, "sealed_objects": `'objects ' || cluster_id`}},
		{"machines", "cluster_id", places{"sealed_status": `'machine status ' || cluster_id`, "sealed_state": `'machines ' || cluster_id`}},
		{"tasks", "cluster_id, number", places{"sealed_task": `'task ' || cluster_id || ' ' || number`}},
		{"task_logs", "cluster_id, task, number", places{"sealed_lines": `'log of task ' || cluster_id || ' ' || task`}},
		{"dry_runs", "cluster_id, id", places{"sealed_result": `'dry run ' || id || ' ' || cluster_id`}},
		{"plans", "id", places{
			"sealed_summary": `'summary ' || id`, "sealed_intent": `'intent ' || id`, "sealed_content": `'plan ' || id`,
			"sealed_rejection": `'rejection ' || id`,
		}},
		{"plan_parts", "plan, cluster", places{"sealed_content": `'part ' || plan || ' ' || cluster`}},
		{"rollouts", "plan", places{"sealed_terms": `'terms ' || plan`, "sealed_progress": `'progress ' || plan`}},
		{"members", "plan, cluster_id", places{
			"sealed_reason": `'reason ' || plan || ' ' || cluster_id`, "sealed_before": `'before ' || plan || ' ' || cluster_id`,
			"sealed_excused": `'excused ' || plan || ' ' || cluster_id`,
		}},
		{"claims", "cluster, forgotten, kind, scope, name, workspace", nil},
		{"tokens", "hash", places{"sealed_groups": `'groups ' || hash`}},
		{"audit", "id", places{"sealed_changes": `'audit ' || id`}},
	}
}

// Reseal encrypts all that is under an older key with the first, a little at a time, and counts the values.
// What proves the key at start goes last, so the older key cannot be dropped too early unnoticed.
func (s *Store) Reseal(ctx context.Context) (values int, err error) {
	if values, err = s.resealWebhooks(ctx); err != nil {
		return values, err
	}
	all := tables()
	for i := len(all) - 1; i >= 0; i-- {
		for column, place := range all[i].sealed {
			for after := []any{}; after != nil; {
				err := s.Write(ctx, Scope{}, func(t *Tx) (err error) {
					var n int
					n, after, err = t.resealSome(all[i], column, place, after)
					values += n
					return err
				})
				if err != nil {
					return values, fmt.Errorf("encrypt %s.%s again: %w", all[i].name, column, err)
				}
			}
		}
	}
	return values, nil
}

// proveKeys leaves a secret under each key that has ever been the first, and opens them all.
// So a key that is dropped in the middle of a rotation stops the start too.
func (t *Tx) proveKeys() error {
	var rows []struct {
		Name  string
		Value []byte
	}
	err, noted := t.list(&rows, `SELECT name, sealed_value AS value FROM secrets`), false
	for i := 0; i < len(rows) && err == nil; i++ {
		_, err = t.store.box.Open("secret "+rows[i].Name, rows[i].Value)
		noted = noted || t.store.box.Current(rows[i].Value)
	}
	if err == nil && !noted {
		_, err = t.Secret("proof "+rand.Text(), func() ([]byte, error) { return []byte("of a key"), nil })
	}
	return err
}

// resealSome goes on after a row's key, and returns the last key that it has seen, or nil at the end.
func (t *Tx) resealSome(in table, column, place string, after []any) (values int, last []any, err error) {
	const rowsAtOnce = 500
	var where conditions
	key := placeholders(1, strings.Count(in.key, ",")+1)
	where.add(len(after) > 0, `(`+in.key+`) > `+key, after...)
	var rows [][]any
	err = t.each(fmt.Sprintf(`SELECT %s, %s, %s FROM %s WHERE %s ORDER BY %[3]s LIMIT %[6]d`, place, column, in.key, in.name, where.String(), rowsAtOnce), where.args,
		func(_ []string, row []any) error {
			rows = append(rows, row)
			return nil
		})
	for i := 0; i < len(rows) && err == nil; i++ {
		place, _ := rows[i][0].(string)
		sealed, _ := rows[i][1].([]byte)
		if last = rows[i][2:]; sealed == nil || t.store.box.Current(sealed) {
			continue
		}
		var plain []byte
		if plain, err = t.store.box.Open(place, sealed); err == nil {
			values++
			err = t.exec(fmt.Sprintf(`UPDATE %s SET %s = ? WHERE (%s) = %s`, in.name, column, in.key, key), append([]any{t.store.box.Seal(place, plain)}, last...)...)
		}
	}
	return values, last, err
}
