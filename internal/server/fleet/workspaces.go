package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Workspaces returns those that the caller may read.
func (f *Fleet) Workspaces(ctx context.Context) ([]v1.Workspace, error) {
	return query(ctx, f, auth.SignedIn, func(tx *store.Tx) ([]v1.Workspace, error) {
		all, err := tx.Workspaces()
		if len(f.by.Global) > 0 {
			return all, err
		}
		return slices.DeleteFunc(all, func(w v1.Workspace) bool {
			there := auth.Caller{Token: f.by.Token}
			err = errors.Join(err, identify(tx, &there, w.Name))
			return !there.May(auth.Read)
		}), err
	})
}

// SaveWorkspace creates a workspace, or changes its settings.
func (f *Fleet) SaveWorkspace(ctx context.Context, w v1.Workspace) (*v1.Workspace, error) {
	w.Freeze = nil
	return &w, f.write(ctx, auth.Govern, func(c *change) error {
		if len(validation.IsDNS1123Label(w.Name)) > 0 {
			return refuse(ErrInvalid, "a workspace's name is at most 63 lower-case letters, digits and -")
		}
		before, err := c.WorkspaceNamed(w.Name)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if saved, err := c.Tx.SaveWorkspace(w); !saved {
			return cmp.Or(err, refuse(ErrConflict, "workspace %s was deleted, and its name is kept for its history; choose another", w.Name))
		}
		return c.auditIn(auth.Everywhere, "save", "workspace", w.Name, changed("title", before.Title, w.Title), changed("separateApprover", before.SeparateApprover, w.SeparateApprover))
	})
}

// DeleteWorkspace ends a workspace that has no clusters, with its members and tokens.
func (f *Fleet) DeleteWorkspace(ctx context.Context, name string) error {
	return f.write(ctx, auth.Govern, func(c *change) error {
		c.Workspace = name
		if _, err := c.WorkspaceNamed(name); errors.Is(err, store.ErrNotFound) {
			return refuse(ErrNotFound, "no workspace %s; see slipway get workspaces", problem.Quote(name))
		}
		switch _, _, clusters, err := c.SearchClusters(v1.ClusterSearch{}, labels.Everything(), nil, 1); {
		case err != nil:
			return err
		case name == auth.DefaultWorkspace:
			return refuse(ErrConflict, "the default workspace cannot be deleted")
		case clusters > 0:
			return refuse(ErrConflict, "workspace %s has %s; delete those first", name, problem.Count(clusters, "cluster"))
		}
		return errors.Join(c.ArchiveWorkspace(), c.auditIn(auth.Everywhere, "delete", "workspace", name))
	})
}

// Bindings returns the members of the workspace, or those of all.
func (f *Fleet) Bindings(ctx context.Context, global bool) ([]v1.RoleBinding, error) {
	workspace, right := f.managed(global)
	return query(ctx, f, right, func(tx *store.Tx) ([]v1.RoleBinding, error) { return tx.Bindings(workspace) })
}

// SetBinding gives a role to a user or a group, or takes it away.
func (f *Fleet) SetBinding(ctx context.Context, global bool, b v1.RoleBinding, bound bool) error {
	const longestSubject = 512
	var right auth.Right
	if b.Workspace, right = f.managed(global); b.Kind == "user" {
		b.Subject = userName(b.Subject)
	}
	return f.write(ctx, right, keepingAnAdmin(func(c *change) error {
		if b.Kind != "user" && b.Kind != "group" || b.Subject == "" || len(b.Subject) > longestSubject {
			return refuse(ErrInvalid, "a binding is for a user or a group, whose name has at most %d bytes", longestSubject)
		}
		if err := checkRoles(b.Role); err != nil {
			return err
		}
		if bound {
			if added, err := c.Bind(b); !added {
				return err
			}
			return c.auditIn(b.Workspace, "bind", b.Kind, b.Subject, changed("role", nil, b.Role))
		}
		if found, err := c.Unbind(b); !found {
			return cmp.Or(err, refuse(ErrNotFound, "%s %s does not have the role %s there; see slipway get members", b.Kind, problem.Quote(b.Subject), b.Role))
		}
		return c.auditIn(b.Workspace, "unbind", b.Kind, b.Subject, changed("role", b.Role, nil))
	}))
}
