package store

import (
	"errors"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Audit adds an entry to the log. Writers take turns, so IDs are in the order of commits.
func (t *Tx) Audit(e v1.AuditEntry) error {
	if t.lastEntry == 0 {
		if err := t.get(&t.lastEntry, `SELECT COALESCE(MAX(id), 0) FROM audit`); err != nil {
			return err
		}
	}
	t.lastEntry++
	fields := make([]string, len(e.Changes))
	for i, change := range e.Changes {
		fields[i] = change.Field
	}
	return t.exec(`
		INSERT INTO audit (id, workspace, created_at, actor, address, action, kind, name, plan, fields, sealed_changes) VALUES `+placeholders(1, 11),
		t.lastEntry, e.Workspace, t.now(), e.Actor, e.Address, e.Action, e.Kind, e.Name, e.Plan, strings.Join(fields, " "),
		t.seal("audit "+strconv.FormatInt(t.lastEntry, 10), e.Changes))
}

// AuditLog returns the entries of a workspace, or of auth.Everywhere, that are older than one, unless that is 0. The newest comes first.
func (t *Tx) AuditLog(workspace string, search v1.AuditSearch, before int64, limit int) ([]v1.AuditEntry, error) {
	var where conditions
	where.add(true, `workspace = ?`, workspace)
	where.add(before > 0, `id < ?`, before)
	where.add(!search.Since.IsZero(), `created_at >= ?`, search.Since.UnixMilli())
	for _, column := range [][2]string{{"actor", search.Actor}, {"action", search.Action}, {"kind", search.Kind}, {"name", search.Name}, {"plan", search.Plan}} {
		where.add(column[1] != "", column[0]+` = ?`, column[1])
	}
	where.contains(`actor || ' ' || action || ' ' || kind || ' ' || name || ' ' || plan || ' ' || fields`, search.Text)
	var rows []struct {
		v1.AuditEntry
		Created moment
		Sealed  []byte
	}
	err := t.list(&rows, `
		SELECT id, workspace, created_at AS created, actor, address, action, kind, name, plan, sealed_changes AS sealed
		FROM audit WHERE `+where.String()+` ORDER BY id DESC LIMIT ?`, append(where.args, limit)...)
	entries := make([]v1.AuditEntry, len(rows))
	for i, row := range rows {
		row.At = row.Created.Time
		entries[i] = row.AuditEntry
		err = errors.Join(err, t.unseal("audit "+strconv.FormatInt(row.ID, 10), row.Sealed, &entries[i].Changes))
	}
	return entries, err
}
