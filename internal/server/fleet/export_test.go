package fleet

import (
	"context"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// HoldSlot stands for a plan that takes long. The context that it returns ends when the plan's time is up.
func (f *Fleet) HoldSlot(ctx context.Context, request v1.Change, longest time.Duration) (context.Context, func(), error) {
	ctx, slot, err := f.takeSlot(ctx, f.laneFor(request).planning, longest)
	return ctx, slot.end, err
}

// CheckPlanSize stands for a plan that has so many bytes of new objects.
func CheckPlanSize(bytes int) error { return (&snapshot{blobBytes: bytes}).checkSize() }
