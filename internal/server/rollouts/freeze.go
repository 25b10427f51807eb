package rollouts

import (
	"context"
	"slices"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
)

// Freeze keeps the workspace's rollouts from releasing until a time. It takes the place of any earlier freeze.
func (s *Service) Freeze(ctx context.Context, freeze v1.Freeze) (*v1.Freeze, error) {
	const maxReason, maxFreeze = 1024, 366 * 24 * time.Hour
	freeze.Reason = v1.RedactURLs(strings.TrimSpace(freeze.Reason))
	freeze.By = auth.CallerOf(ctx).Name
	err := s.DB.Write(ctx, auth.SetPolicy, func(tx *db.Tx) error {
		switch {
		case freeze.Reason == "":
			return refusal.Invalid("a freeze needs a reason")
		case len(freeze.Reason) > maxReason:
			return refusal.Invalid("the reason exceeds the limit of 1,024 bytes")
		case !freeze.Until.After(tx.Now):
			return refusal.Invalid("a freeze needs an end in the future")
		case freeze.Until.Sub(tx.Now) > maxFreeze:
			return refusal.Invalid("the freeze exceeds the limit of a year")
		}
		if err := setFreeze(tx, freeze); err != nil {
			return err
		}
		return audit.Record(tx, "freeze", "workspace", tx.Workspace, audit.Changed("until", nil, freeze.Until.UTC()), audit.Changed("reason", nil, freeze.Reason))
	})
	return &freeze, err
}

// Unfreeze ends the workspace's freeze, if it has one.
func (s *Service) Unfreeze(ctx context.Context) error {
	return s.DB.Write(ctx, auth.SetPolicy, func(tx *db.Tx) error {
		freeze, err := access.FreezeOf(tx)
		if err != nil || freeze == nil {
			return err
		}
		if err := setFreeze(tx, v1.Freeze{Until: tx.Now}); err != nil {
			return err
		}
		return audit.Record(tx, "unfreeze", "workspace", tx.Workspace)
	})
}

func setFreeze(tx *db.Tx, freeze v1.Freeze) error {
	if err := access.SetFreeze(tx, freeze); err != nil {
		return err
	}
	ids, err := rolloutdb.Running(tx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := rolloutdb.Schedule(tx, id, tx.Now); err != nil {
			return err
		}
	}
	return nil
}

// FreezeFor returns the freeze that a plan waits for, or nil. None holds up what cannot wait: an emergency, an undo, a renewal or a restore.
func FreezeFor(tx *db.Tx, intent v1.Intent) (*v1.Freeze, error) {
	if intent.Emergency || slices.Contains([]string{plandb.CauseUndo, plandb.CauseRenewal, plandb.CauseRestore}, intent.Cause) {
		return nil, nil
	}
	return access.FreezeOf(tx)
}
