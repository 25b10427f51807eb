package planner

import (
	"context"
	"errors"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/tasks"
	"github.com/slipway-fleet/slipway/internal/server/tasks/taskdb"
)

// forecast is the request's plan.Forecaster.
func (g *drafting) forecast(ctx context.Context, spec *render.Spec, next *revision.Revision) (forecast plan.Forecast, saved string, err error) {
	driver, forecasts := g.service.Drivers[spec.Machines.Driver()].(provision.Forecaster)
	if !forecasts {
		return forecast, "", nil
	}
	stored := g.base.clusters[spec.Name]
	if stored != nil && stored.Infrastructure.Deleting() { // That may be a new password, for the next attempt to destroy it.
		return plan.Forecast{Steps: []string{"change nothing, as " + tasks.StillToBeDestroyed(spec.Name)}}, "", nil
	}
	g.slot.release()
	task := &provision.Task{Workspace: g.requester.Workspace, Cluster: spec.Name, UUID: spec.UUID(), Revision: next}
	var twins []v1.ObjectChange
	err = g.base.db.Peek(ctx, auth.Read, func(tx *db.Tx) (err error) {
		if stored == nil {
			twins, err = forgottenTwins(tx, spec.Name)
		} else if stored.Infrastructure != v1.InfrastructureAttached {
			task.Machines, err = taskdb.Machines(tx, stored.ID)
		}
		return err
	})
	if err != nil {
		return forecast, "", err
	}
	if forecast, err = driver.Forecast(ctx, task); err != nil {
		return forecast, "", errors.New(task.Clean(err.Error()))
	}
	forecast.Changes = append(twins, forecast.Changes...)
	if forecast.Saved == nil {
		return forecast, "", nil
	}
	saved = g.base.view.Key.Digest(forecast.Saved)
	return forecast, saved, g.base.revisions.added.Add(saved, forecast.Saved)
}

// forgottenTwins returns a step to approve for each cluster of a name that a restore has forgotten, and whose machines may still run.
func forgottenTwins(tx *db.Tx, name string) (changes []v1.ObjectChange, _ error) {
	names, err := clusterdb.ForgottenByRestore(tx, name)
	for _, forgotten := range names {
		changes = append(changes, v1.ObjectChange{
			Action: v1.ActionAbandon, ObjectID: v1.ObjectID{Kind: "Machines", Name: forgotten}, Fields: []v1.FieldChange{}, Destructive: true,
			Note: "a restore has forgotten a cluster of this name; unless that has been destroyed, its machines are made a second time",
		})
	}
	return changes, err
}
