package fleet

import (
	"context"

	"github.com/slipway-fleet/slipway/internal/store"
	"github.com/slipway-fleet/slipway/internal/wire"
)

// mostPlansListed bounds the list of plans.
const mostPlansListed = 200

// Plans returns the plans that wait for approval, then the newest of the others.
func (f *Fleet) Plans(ctx context.Context) (plans []*wire.Plan, err error) {
	if err := f.expire(ctx); err != nil {
		return nil, err
	}
	err = f.read(ctx, func(tx *store.Tx) error {
		plans, err = tx.Plans(mostPlansListed)
		return err
	})
	return plans, err
}

// StoredPlan returns one plan.
func (f *Fleet) StoredPlan(ctx context.Context, id string) (*wire.Plan, error) {
	return f.advance(ctx, id, func(*change, *wire.Plan) error { return nil })
}
