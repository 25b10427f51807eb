package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// workspace is one that has not been deleted.
type workspace struct {
	Name, Title      string
	SeparateApprover bool    `db:"separate_approver"`
	FrozenUntil      db.Time `db:"frozen_until"`
	FrozenBy         string  `db:"frozen_by"`
	FreezeReason     string  `db:"freeze_reason"`
	VaultPaths       string  `db:"vault_paths"`
}

// freeze returns the one that is in force, or nil.
func (w *workspace) freeze(now time.Time) *v1.Freeze {
	if !w.FrozenUntil.After(now) {
		return nil
	}
	return &v1.Freeze{Reason: w.FreezeReason, Until: w.FrozenUntil.Time, By: w.FrozenBy}
}

func workspaces(tx *db.Tx, condition string, args ...any) ([]*workspace, error) {
	var found []*workspace
	err := tx.Select(&found, `
		SELECT name, title, separate_approver, frozen_until, frozen_by, freeze_reason, vault_paths FROM workspaces
		WHERE archived_at IS NULL AND `+condition+` ORDER BY name`, args...)
	return found, db.Wrap(err, "read the workspaces")
}

func requireWorkspace(tx *db.Tx, name string) (*workspace, error) {
	w, err := db.First(workspaces(tx, `name = ?`, name))
	if errors.Is(err, db.ErrNotFound) {
		return nil, refusal.NotFound("no workspace %s; see slipway get workspaces", problem.Quote(name))
	}
	return w, err
}

// FreezeOf returns the freeze of the transaction's workspace, or nil.
func FreezeOf(tx *db.Tx) (*v1.Freeze, error) {
	w, err := db.Optional(db.First(workspaces(tx, `name = @workspace`)))
	if w == nil {
		return nil, err
	}
	return w.freeze(tx.Now), nil
}

// SetFreeze replaces that.
func SetFreeze(tx *db.Tx, f v1.Freeze) error {
	tx.Notify("workspace", tx.Workspace)
	err := tx.Exec(`UPDATE workspaces SET frozen_until = ?, frozen_by = ?, freeze_reason = ? WHERE name = @workspace`, f.Until.UnixMilli(), f.By, f.Reason)
	return db.Wrap(err, "store the freeze")
}

// Workspaces returns those that the caller may read.
func (s *Service) Workspaces(ctx context.Context) ([]v1.Workspace, error) {
	return db.Query(ctx, s.db, auth.SignedIn, func(tx *db.Tx) ([]v1.Workspace, error) {
		all, err := workspaces(tx, `TRUE`)
		if err != nil {
			return nil, err
		}
		var shown []v1.Workspace
		for _, w := range all {
			there := tx.Caller
			if len(there.Global) == 0 {
				there = auth.Caller{Token: there.Token}
				if err := identify(tx, &there, w.Name); err != nil {
					return nil, err
				}
			}
			if there.May(auth.Read) {
				shown = append(shown, v1.Workspace{
					Name: w.Name, Title: w.Title, SeparateApprover: w.SeparateApprover, Freeze: w.freeze(tx.Now), VaultPaths: w.vaultPaths(),
				})
			}
		}
		return shown, nil
	})
}

// writeWorkspace is write with the lock of another workspace than the caller's.
func (s *Service) writeWorkspace(ctx context.Context, name string, run func(*db.Tx) error) error {
	caller := auth.CallerOf(ctx)
	caller.Workspace = name
	return s.write(auth.WithCaller(ctx, caller), auth.GlobalAdmin, run)
}

// SaveWorkspace creates a workspace, or changes its settings.
func (s *Service) SaveWorkspace(ctx context.Context, w v1.Workspace) (*v1.Workspace, error) {
	w.Freeze = nil
	err := s.writeWorkspace(ctx, w.Name, func(tx *db.Tx) error {
		if len(validation.IsDNS1123Label(w.Name)) > 0 {
			return refusal.Invalid("a workspace's name is at most 63 lower-case letters, digits and -")
		}
		before, err := db.Optional(db.First(workspaces(tx, `name = @workspace`)))
		if err != nil {
			return err
		}
		before = cmp.Or(before, &workspace{})
		if w.VaultPaths, err = before.nextVaultPaths(w.VaultPaths); err != nil {
			return err
		}
		saved, err := tx.Changed(`
			INSERT INTO workspaces (title, separate_approver, vault_paths, name) VALUES (?, ?, ?, @workspace) ON CONFLICT (name)
			DO UPDATE SET title = excluded.title, separate_approver = excluded.separate_approver, vault_paths = excluded.vault_paths
			WHERE workspaces.archived_at IS NULL`,
			w.Title, w.SeparateApprover, strings.Join(w.VaultPaths, " "))
		if err != nil {
			return fmt.Errorf("store workspace %s: %w", w.Name, err)
		}
		if !saved {
			return refusal.Conflict("workspace %s was deleted, and its name is kept for its history; choose another", w.Name)
		}
		return audit.RecordIn(tx, auth.Everywhere, "save", "workspace", w.Name,
			audit.Changed("title", before.Title, w.Title), audit.Changed("separateApprover", before.SeparateApprover, w.SeparateApprover),
			audit.Changed("vaultPaths", before.vaultPaths(), w.VaultPaths))
	})
	return &w, err
}

// DeleteWorkspace ends a workspace that has no clusters, with its members and tokens.
func (s *Service) DeleteWorkspace(ctx context.Context, name string) error {
	return s.writeWorkspace(ctx, name, func(tx *db.Tx) error {
		if _, err := requireWorkspace(tx, name); err != nil {
			return err
		}
		starting, err := plandb.HasWork(tx, name)
		if err != nil {
			return err
		}
		hasSources, err := sourcedb.HasGitSources(tx)
		if err != nil {
			return err
		}
		clusters, err := clusterdb.Count(tx)
		switch {
		case err != nil:
			return err
		case name == auth.DefaultWorkspace:
			return refusal.Conflict("the default workspace cannot be deleted")
		case clusters > 0:
			return refusal.Conflict("workspace %s has %s; delete those first", name, problem.Count(clusters, "cluster"))
		case hasSources: // Its next commit could make one.
			return refusal.Conflict("workspace %s has a Git source; delete that first", name)
		case starting:
			return refusal.Conflict("a plan of workspace %s is being started; try again in a moment", name)
		}
		for _, statement := range []string{
			`UPDATE workspaces SET archived_at = @now WHERE name = @workspace`,
			`UPDATE tokens SET revoked_at = @now WHERE workspace = @workspace AND revoked_at IS NULL`,
			`DELETE FROM bindings WHERE workspace = @workspace`,
			`DELETE FROM vault_secrets WHERE workspace = @workspace`,
		} {
			if err := tx.Exec(statement); err != nil {
				return fmt.Errorf("delete workspace %s: %w", name, err)
			}
		}
		return audit.RecordIn(tx, auth.Everywhere, "delete", "workspace", name)
	})
}
