package fleet

import (
	"context"
	"fmt"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// Freeze keeps the workspace's rollouts from releasing until a time. It takes the place of any earlier freeze.
func (f *Fleet) Freeze(ctx context.Context, freeze v1.Freeze) (*v1.Freeze, error) {
	const longestReason, longestFreeze = 1024, 366 * 24 * time.Hour
	freeze.Reason, freeze.By = v1.RedactURLs(strings.TrimSpace(freeze.Reason)), f.by.Name
	return &freeze, f.write(ctx, auth.SetPolicy, func(c *change) error {
		err := firstBroken([]rule{
			{freeze.Reason == "", "a freeze needs a reason"},
			{len(freeze.Reason) > longestReason, "the reason exceeds the limit of 1,024 bytes"},
			{!freeze.Until.After(c.Now), "a freeze needs an end in the future"},
			{freeze.Until.Sub(c.Now) > longestFreeze, "the freeze exceeds the limit of a year"},
		})
		if err != nil {
			return err
		}
		if err := c.setFreeze(freeze); err != nil {
			return err
		}
		return c.audit("freeze", "workspace", c.Workspace, changed("until", nil, freeze.Until.UTC()), changed("reason", nil, freeze.Reason))
	})
}

// Unfreeze ends the workspace's freeze, if it has one.
func (f *Fleet) Unfreeze(ctx context.Context) error {
	return f.write(ctx, auth.SetPolicy, func(c *change) error {
		if freeze, err := currentFreeze(c.Tx); freeze == nil {
			return err
		}
		if err := c.setFreeze(v1.Freeze{Until: c.Now}); err != nil {
			return err
		}
		return c.audit("unfreeze", "workspace", c.Workspace)
	})
}

func (c *change) setFreeze(freeze v1.Freeze) error {
	if err := c.SetFreeze(freeze); err != nil {
		return fmt.Errorf("store the freeze: %w", err)
	}
	ids, err := c.OpenRollouts()
	if err != nil {
		return fmt.Errorf("read the rollouts: %w", err)
	}
	for _, id := range ids {
		if err := c.ScheduleStep(id, c.Now); err != nil {
			return fmt.Errorf("wake rollout %s: %w", id, err)
		}
	}
	return nil
}

func currentFreeze(tx *store.Tx) (*v1.Freeze, error) {
	workspace, err := tx.WorkspaceNamed(tx.Workspace)
	if err != nil {
		return nil, fmt.Errorf("read workspace %s: %w", tx.Workspace, err)
	}
	return workspace.Freeze, nil
}

// freezeFor returns the freeze that a plan waits for, or nil. None holds up what cannot wait: an emergency, an undo, a renewal or a restore.
func freezeFor(tx *store.Tx, intent v1.Intent) (*v1.Freeze, error) {
	if intent.Emergency || intent.Cause == causeUndo || intent.Cause == causeRenewal || intent.Cause == causeRestore {
		return nil, nil
	}
	return currentFreeze(tx)
}

// checkNotFrozen refuses to destroy a cluster in a freeze, since that has no rollout which could wait.
func (c *change) checkNotFrozen(cluster string) error {
	freeze, err := currentFreeze(c.Tx)
	if freeze == nil {
		return err
	}
	return refuse(ErrConflict, "cluster %s cannot be destroyed: %s has frozen the workspace until %s (%s)",
		cluster, freeze.By, freeze.Until.UTC().Format(time.RFC3339), freeze.Reason)
}
