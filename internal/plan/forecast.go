package plan

import (
	"context"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Forecast is what a driver would do, where only it can tell.
type Forecast struct {
	// Changes are to things that no revision holds, such as a cloud's machines.
	Changes []v1.ObjectChange
	Steps   []string
	// Saved is the driver's own record of them. It gets that back if they are released, and carries out nothing else.
	Saved []byte
}

// Forecaster asks a cluster's driver how it would reach a revision. It returns a name under which Saved can be found again.
// An error blocks the cluster.
type Forecaster func(ctx context.Context, spec *render.Spec, next *revision.Revision) (forecast Forecast, saved string, err error)

// offlineForecast is the Forecaster of a plan that has no server.
func offlineForecast(_ context.Context, spec *render.Spec, _ *revision.Revision) (Forecast, string, error) {
	return Forecast{Steps: []string{"run the " + spec.Machines.Driver() + " driver; only a plan on the server shows what that does"}}, "", nil
}

func (o *outcome) forecast(ctx context.Context, at v1.Position, ask Forecaster, next *revision.Revision) {
	forecast, saved, err := ask(ctx, o.Spec, next)
	if err != nil {
		o.refuse(at, strings.TrimSpace(err.Error()))
		return
	}
	for _, forecasted := range forecast.Changes {
		change := objectDiff{ObjectChange: forecasted, forDriver: true}
		if change.Destructive && change.Action != v1.ActionCreate && change.Action != v1.ActionAbandon {
			change.irreversible = "destroying infrastructure cannot be undone: what it holds is lost"
		}
		o.changes = append(o.changes, change)
	}
	o.steps, o.Saved = forecast.Steps, saved
}
