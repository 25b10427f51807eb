package access

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// binding gives a role to a user or a group, in a workspace or in auth.Everywhere.
type binding struct {
	Workspace, Kind, Subject string
	Role                     v1.Role
	storedScope
}

const bindingColumns = `workspace, kind, subject, role, addon, namespaces`

func bindingsIn(tx *db.Tx, workspace string) ([]binding, error) {
	var found []binding
	err := tx.Select(&found, `SELECT `+bindingColumns+` FROM bindings WHERE workspace = ? ORDER BY kind DESC, subject, role, addon`, workspace)
	return found, db.Wrap(err, "read the members")
}

// bindingsOf returns those of a session's user and groups, in all workspaces.
func bindingsOf(tx *db.Tx, session *token) ([]binding, error) {
	var found []binding
	err := tx.Select(&found, `
		SELECT `+bindingColumns+` FROM bindings WHERE kind = 'user' AND subject = ? OR kind = 'group' AND subject IN (@list)`,
		session.Name, session.Groups)
	return found, db.Wrap(err, "read the roles of %s", session.Name)
}

// rolesIn leaves out those for one add-on.
func rolesIn(bindings []binding, workspace string) []v1.Role {
	var roles []v1.Role
	for _, b := range bindings {
		if b.Workspace == workspace && b.Addon == "" {
			roles = append(roles, b.Role)
		}
	}
	return roles
}

// Members returns who has which role in the workspace, or everywhere.
func (s *Service) Members(ctx context.Context, global bool) ([]v1.RoleBinding, error) {
	workspace, right := auth.CallerOf(ctx).Scope(global)
	found, err := db.Query(ctx, s.db, right, func(tx *db.Tx) ([]binding, error) { return bindingsIn(tx, workspace) })
	var shown []v1.RoleBinding
	for _, b := range found {
		shown = append(shown, v1.RoleBinding{Workspace: b.Workspace, Kind: b.Kind, Subject: b.Subject, Role: b.Role, AddonRole: b.scope()})
	}
	return shown, err
}

func newBinding(workspace string, request v1.RoleBinding) (binding, error) {
	const maxSubject = 512
	b := binding{Workspace: workspace, Kind: request.Kind, Subject: request.Subject, Role: request.Role, storedScope: storeScope(request.AddonRole)}
	if b.Kind == "user" {
		b.Subject = userName(b.Subject)
	}
	if b.Kind != "user" && b.Kind != "group" || b.Subject == "" || len(b.Subject) > maxSubject {
		return b, refusal.Invalid("a binding is for a user or a group, whose name has at most %d bytes", maxSubject)
	}
	return b, checkRoles(b.Role)
}

// AddMember gives a role to a user or a group.
func (s *Service) AddMember(ctx context.Context, global bool, request v1.RoleBinding) error {
	workspace, right := auth.CallerOf(ctx).Scope(global)
	return s.write(ctx, right, func(tx *db.Tx) error {
		b, err := newBinding(workspace, request)
		if err != nil {
			return err
		}
		if err := checkScope(workspace, request.AddonRole, b.Role); err != nil {
			return err
		}
		added, err := tx.Changed(`
			INSERT INTO bindings (`+bindingColumns+`) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (kind, subject, workspace, role, addon)
			DO UPDATE SET namespaces = excluded.namespaces WHERE bindings.namespaces <> excluded.namespaces`,
			b.Workspace, b.Kind, b.Subject, b.Role, b.Addon, b.Namespaces)
		if err != nil || !added {
			return db.Wrap(err, "store the role")
		}
		return audit.RecordIn(tx, workspace, "bind", b.Kind, b.Subject, append(auditScope(request.AddonRole), audit.Changed("role", nil, b.Role))...)
	})
}

// RemoveMember takes a role away. If a user loses the role admin, it returns the live tokens that come from them, or nil.
func (s *Service) RemoveMember(ctx context.Context, global bool, request v1.RoleBinding) (*v1.DerivedTokens, error) {
	workspace, right := auth.CallerOf(ctx).Scope(global)
	err := s.write(ctx, right, keepingAnAdmin(func(tx *db.Tx) error {
		b, err := newBinding(workspace, request)
		if err != nil {
			return err
		}
		found, err := Unbind(tx, workspace, b.Kind, b.Subject, b.Role, b.Addon)
		if err != nil {
			return err
		}
		if !found {
			return refusal.NotFound("%s %s does not have the role %s there; see slipway get members", b.Kind, problem.Quote(b.Subject), b.Role)
		}
		changes := []v1.AuditChange{audit.Changed("role", b.Role, nil)}
		if b.Addon != "" {
			changes = append(changes, audit.Changed("addon", b.Addon, nil))
		}
		return audit.RecordIn(tx, workspace, "unbind", b.Kind, b.Subject, changes...)
	}))
	if err != nil || request.Kind != "user" || request.Role != v1.RoleAdmin {
		return nil, err
	}
	return db.Query(ctx, s.db, right, func(tx *db.Tx) (*v1.DerivedTokens, error) {
		return derivedFrom(tx, workspace, userName(request.Subject))
	})
}

// Unbind deletes a binding, and reports whether there was one.
func Unbind(tx *db.Tx, workspace, kind, subject string, role v1.Role, addon string) (bool, error) {
	found, err := tx.Changed(`DELETE FROM bindings WHERE workspace = ? AND kind = ? AND subject = ? AND role = ? AND addon = ?`,
		workspace, kind, subject, role, addon)
	return found, db.Wrap(err, "remove the role")
}
