package audit

import (
	"context"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/paging"
)

// Service reads the log.
type Service struct {
	DB *db.DB
	// Mask hides, in place, what has become a secret since it was logged.
	Mask func(*db.Tx, []v1.AuditEntry) error
}

// Search returns a page of the workspace's log, or of the installation's own, the newest first.
func (s *Service) Search(ctx context.Context, global bool, search v1.AuditSearch, page v1.Page) (*v1.List[v1.AuditEntry], error) {
	workspace, right := auth.CallerOf(ctx).Scope(global)
	return db.Query(ctx, s.DB, right, func(tx *db.Tx) (*v1.List[v1.AuditEntry], error) {
		before, limit, err := paging.Bounds(page)
		if err != nil {
			return nil, err
		}
		entries, err := find(tx, workspace, search, before, limit+1)
		if err != nil {
			return nil, err
		}
		list := &v1.List[v1.AuditEntry]{Items: entries}
		if len(entries) > limit {
			list.Items = entries[:limit]
			list.Continue = strconv.FormatInt(entries[limit-1].ID, 10)
		}
		return list, s.Mask(tx, list.Items)
	})
}

// find returns the entries that are older than one, unless that is 0.
func find(tx *db.Tx, workspace string, search v1.AuditSearch, before, limit int) ([]v1.AuditEntry, error) {
	var where db.Where
	where.Add(`workspace = ?`, workspace)
	if before > 0 {
		where.Add(`id < ?`, before)
	}
	if !search.Since.IsZero() {
		where.Add(`created_at >= ?`, search.Since.UnixMilli())
	}
	where.Equal("actor", search.Actor)
	where.Equal("action", search.Action)
	where.Equal("kind", search.Kind)
	where.Equal("name", search.Name)
	where.Equal("plan", search.Plan)
	where.Contains(`actor || ' ' || action || ' ' || kind || ' ' || name || ' ' || plan || ' ' || fields`, search.Text)
	var rows []struct {
		ID                                       int64
		Actor, Address, Action, Kind, Name, Plan string
		CreatedAt                                db.Time   `db:"created_at"`
		SealName                                 string    `db:"seal_name"`
		Changes                                  db.Sealed `db:"sealed_changes"`
	}
	err := tx.Select(&rows, `
		SELECT id, created_at, actor, address, action, kind, name, plan, seal_name, sealed_changes
		FROM audit WHERE `+where.String()+` ORDER BY id DESC LIMIT ?`, append(where.Args, limit)...)
	if err != nil {
		return nil, fmt.Errorf("search the audit log: %w", err)
	}
	entries := make([]v1.AuditEntry, len(rows))
	for i, row := range rows {
		entries[i] = v1.AuditEntry{
			ID: row.ID, At: row.CreatedAt.Time, Workspace: workspace, Actor: row.Actor, Address: row.Address,
			Action: row.Action, Kind: row.Kind, Name: row.Name, Plan: row.Plan,
		}
		if err := tx.Unseal("audit "+row.SealName, row.Changes, &entries[i].Changes); err != nil {
			return nil, err
		}
	}
	return entries, addCommits(tx, entries)
}

// addCommits gives each entry the commit of its plan, if that has one.
func addCommits(tx *db.Tx, entries []v1.AuditEntry) error {
	ids := sets.New[string]()
	for _, entry := range entries {
		ids.Insert(entry.Plan)
	}
	if ids.Delete("").Len() == 0 {
		return nil
	}
	var rows []struct {
		ID     string
		Intent db.Sealed
	}
	if err := tx.Select(&rows, `SELECT id, sealed_intent AS intent FROM plans WHERE id IN (@list)`, sets.List(ids)); err != nil {
		return fmt.Errorf("read the plans of the audit log: %w", err)
	}
	commits := map[string]v1.Commit{}
	for _, row := range rows {
		var intent v1.Intent
		if err := tx.Unseal("intent "+row.ID, row.Intent, &intent); err != nil {
			return err
		}
		commits[row.ID] = redact.Value(intent.Commit)
	}
	for i, entry := range entries {
		entries[i].Commit = commits[entry.Plan]
	}
	return nil
}
