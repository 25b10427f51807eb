package access

import (
	"slices"
	"time"

	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// RequireApprover refuses a caller who may not approve a plan. If the workspace requires
// a separate approver, that includes whoever has made or started it.
func RequireApprover(tx *db.Tx, p *plandb.Plan) error {
	w, err := requireWorkspace(tx, tx.Workspace)
	if err != nil {
		return err
	}
	if w.SeparateApprover {
		if err := requireSeparate(tx, p); err != nil {
			return err
		}
	}
	if err := tx.Caller.Require(auth.Approve); err != nil {
		return err
	}
	return tx.Caller.RequireNamespaces(p.Namespaces, auth.Approve)
}

// requireSeparate refuses a caller who counts as one with a plan's author or starter: the same name, a token that
// they made, or their token's maker. Two tokens of one maker are distinct, or an admin could not hand tokens to two people.
func requireSeparate(tx *db.Tx, p *plandb.Plan) error {
	const rule = "and in workspace %s someone else must approve it"
	approver := tx.Caller.Name
	started, err := audit.PlanStart(tx, p.ID, p.Starter)
	if err != nil {
		return err
	}
	approverMakers, err := makersOf(tx, approver, audit.End, time.Time{})
	if err != nil {
		return err
	}
	for _, asker := range []struct {
		name  string
		until time.Time
	}{{name: p.Author, until: p.CreatedAt}, {name: p.Starter}} {
		askerMakers, err := makersOf(tx, asker.name, started, asker.until)
		switch {
		case err != nil:
			return err
		case asker.name == approver:
			return refusal.Forbidden("%s has asked for plan %s, "+rule, asker.name, p.ID, tx.Workspace)
		case slices.Contains(approverMakers, asker.name):
			return refusal.Forbidden("the token %s comes from %s, who has asked for plan %s, "+rule, approver, asker.name, p.ID, tx.Workspace)
		case slices.Contains(askerMakers, approver):
			return refusal.Forbidden("the token %s, which comes from %s, has asked for plan %s, "+rule, asker.name, approver, p.ID, tx.Workspace)
		}
	}
	return nil
}

// makersOf returns who made the token that had a name before an audit entry and at a time, who made theirs, and so on.
// A user has no makers, and neither has the first admin, whom the server only sets up.
func makersOf(tx *db.Tx, name string, before int64, until time.Time) ([]string, error) {
	var makers []string
	seen := map[int64]bool{}
	for queue := []audit.Creation{{ID: before, Actor: name}}; len(queue) > 0; queue = queue[1:] {
		if queue[0].Actor == firstAdmin {
			continue
		}
		creations, err := audit.TokenCreations(tx, queue[0].Actor, queue[0].ID, until)
		if err != nil {
			return nil, err
		}
		for _, creation := range creations {
			if !seen[creation.ID] {
				seen[creation.ID] = true
				makers = append(makers, creation.Actor)
				queue = append(queue, creation)
			}
		}
	}
	return makers, nil
}
