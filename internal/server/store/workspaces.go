package store

import (
	"cmp"
	"errors"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Workspaces returns those that have not been deleted, by name.
func (t *Tx) Workspaces() ([]v1.Workspace, error) { return t.workspaces(`TRUE`) }

// WorkspaceNamed returns one workspace.
func (t *Tx) WorkspaceNamed(name string) (v1.Workspace, error) {
	found, err := t.workspaces(`name = ?`, name)
	if len(found) == 0 {
		return v1.Workspace{}, cmp.Or(err, ErrNotFound)
	}
	return found[0], nil
}

func (t *Tx) workspaces(condition string, args ...any) ([]v1.Workspace, error) {
	var rows []struct {
		v1.Workspace
		Until           moment
		Freezer, Reason string
	}
	err := t.list(&rows, `
		SELECT name, title, separate_approver AS separateapprover, frozen_until AS until, frozen_by AS freezer, freeze_reason AS reason FROM workspaces
		WHERE archived_at IS NULL AND `+condition+` ORDER BY name`, args...)
	workspaces := make([]v1.Workspace, len(rows))
	for i, row := range rows {
		workspaces[i] = row.Workspace
		if row.Until.After(t.Now) {
			workspaces[i].Freeze = &v1.Freeze{Reason: row.Reason, Until: row.Until.Time, By: row.Freezer}
		}
	}
	return workspaces, err
}

// SetFreeze replaces the freeze of the transaction's workspace.
func (t *Tx) SetFreeze(f v1.Freeze) error {
	t.Notify("workspace", t.Workspace)
	return t.exec(`UPDATE workspaces SET frozen_until = ?, frozen_by = ?, freeze_reason = ? WHERE name = @workspace`, f.Until.UnixMilli(), f.By, f.Reason)
}

// SaveWorkspace creates or changes a workspace. It reports false if the name is a deleted one's.
func (t *Tx) SaveWorkspace(w v1.Workspace) (bool, error) {
	return t.changed(`
		INSERT INTO workspaces (name, title, separate_approver) VALUES (?, ?, ?) ON CONFLICT (name)
		DO UPDATE SET title = excluded.title, separate_approver = excluded.separate_approver WHERE workspaces.archived_at IS NULL`,
		w.Name, w.Title, w.SeparateApprover)
}

// ArchiveWorkspace ends the transaction's workspace, with its members and tokens.
func (t *Tx) ArchiveWorkspace() error {
	return errors.Join(
		t.exec(`UPDATE workspaces SET archived_at = ? WHERE name = @workspace`, t.now()),
		t.exec(`UPDATE tokens SET revoked_at = ? WHERE workspace = @workspace AND revoked_at IS NULL`, t.now()),
		t.exec(`DELETE FROM bindings WHERE workspace = @workspace`))
}

// Bindings returns those of a workspace, or of auth.Everywhere.
func (t *Tx) Bindings(workspace string) (bindings []v1.RoleBinding, err error) {
	err = t.list(&bindings, `SELECT workspace, kind, subject, role FROM bindings WHERE workspace = ? ORDER BY kind DESC, subject, role`, workspace)
	return bindings, err
}

// BindingsOf returns those of a user and of some groups, in all workspaces.
func (t *Tx) BindingsOf(user string, groups []string) (bindings []v1.RoleBinding, err error) {
	err = t.listIn(&bindings, `
		SELECT workspace, kind, subject, role FROM bindings WHERE kind = 'user' AND subject = ? OR kind = 'group' AND subject IN (?)`,
		user, append([]string{""}, groups...))
	return bindings, err
}

// Bind stores a binding, and reports whether it is new.
func (t *Tx) Bind(b v1.RoleBinding) (bool, error) {
	return t.changed(`INSERT INTO bindings (workspace, kind, subject, role) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`, b.Workspace, b.Kind, b.Subject, b.Role)
}

// Unbind deletes a binding, and reports whether there was one.
func (t *Tx) Unbind(b v1.RoleBinding) (bool, error) {
	return t.changed(`DELETE FROM bindings WHERE workspace = ? AND kind = ? AND subject = ? AND role = ?`, b.Workspace, b.Kind, b.Subject, b.Role)
}
