package planner

import (
	"cmp"
	"context"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// RecoverStandby does what that of render.Rebaser does, for the newest release of a unit. It stores nothing.
func (s *Service) RecoverStandby(ctx context.Context, unit string) (standby []v1.ObjectGroup, unknown []string, _ error) {
	ctx, slot, err := s.beginPreview(ctx, false)
	if err != nil {
		return nil, nil, err
	}
	defer slot.end()
	base := s.newSnapshot(ctx)
	if err := base.read(ctx, func(tx *db.Tx) error { return base.require(tx, []string{unit}) }); err != nil {
		return nil, nil, err
	}
	released, err := base.released(ctx, unit)
	if err != nil {
		return nil, nil, fmt.Errorf("read the released revision: %w", err)
	}

	stored := base.Stored
	stored.Clusters = nil // None is to be planned.
	env := s.environment(ctx)
	env.Generate = s.generate // Without it, placeholders would stand in for the stored values.
	rebaser := render.Prepare(&document.Set{}, stored, env).Rebaser()
	standby, unknown = rebaser.RecoverStandby(ctx, base.Clusters[unit], released)
	return standby, unknown, cmp.Or(overtime(ctx), base.lazy.Err())
}
