package fleet

import (
	"context"
	"errors"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// forecast is the draft's plan.Forecaster.
func (d *draft) forecast(ctx context.Context, spec *render.Spec, next *revision.Revision) (forecast plan.Forecast, saved string, err error) {
	f, stored := d.base.fleet, d.base.clusters[spec.Name]
	driver, can := f.Drivers[spec.Machines.Driver()].(provision.Forecaster)
	if !can {
		return forecast, "", nil
	}
	if stored != nil && stored.Infrastructure.Deleting() { // That may be a new password, for the next attempt to destroy it.
		return plan.Forecast{Steps: []string{"change nothing, as " + stillGoing(stored)}}, "", nil
	}
	d.place.release()
	task := &provision.Task{Workspace: f.by.Workspace, Cluster: spec.Name, UUID: spec.UUID(), Revision: next}
	if stored != nil && stored.Infrastructure != v1.InfrastructureAttached {
		if task.Machines, err = query(ctx, f, auth.Read, func(tx *store.Tx) (provision.Machines, error) { return tx.Machines(stored.ID) }); err != nil {
			return forecast, "", err
		}
	}
	if forecast, err = driver.Forecast(ctx, task); err != nil {
		return forecast, "", errors.New(task.Clean(err.Error()))
	}
	if stored == nil {
		twins, err := f.forgottenTwins(ctx, spec.Name)
		if err != nil {
			return forecast, "", err
		}
		forecast.Changes = append(twins, forecast.Changes...)
	}
	if forecast.Saved != nil {
		saved = d.base.key().Digest(forecast.Saved)
		d.base.keep(saved, forecast.Saved)
	}
	return forecast, saved, nil
}

// forgottenTwins returns a step to approve for each cluster of a name that a restore has forgotten, and whose machines may still run.
func (f *Fleet) forgottenTwins(ctx context.Context, name string) (changes []v1.ObjectChange, _ error) {
	names, err := query(ctx, f, auth.Read, func(tx *store.Tx) ([]string, error) { return tx.ForgottenByRestore(name) })
	for _, forgotten := range names {
		changes = append(changes, v1.ObjectChange{
			Action: v1.ActionAbandon, ObjectID: v1.ObjectID{Kind: "Machines", Name: forgotten}, Fields: []v1.FieldChange{}, Destructive: true,
			Note: "a restore has forgotten a cluster of this name; unless that has been destroyed, its machines are made a second time",
		})
	}
	return changes, err
}

// guardModules lets only an admin of the whole installation bring a module that no published template has. Planning runs it
// on the server, beside every workspace's secrets, so a token that can only plan may not either.
func (d *draft) guardModules(f *Fleet, templates []*v1.TemplateDocument) error {
	var known []*v1.Module
	for _, doc := range d.base.Templates {
		known = append(known, doc.Spec.Infrastructure.Module())
	}
	for _, doc := range templates {
		module := doc.Spec.Infrastructure.Module()
		if module == nil || slices.ContainsFunc(known, func(other *v1.Module) bool { return document.Same(module, other) }) {
			continue
		}
		if err := f.May(auth.Govern); err != nil {
			return refuse(ErrForbidden, "template %s has a new module, which would run on the server: %v", doc.Ref(), err)
		}
		return d.need(f, auth.Govern)
	}
	return nil
}
