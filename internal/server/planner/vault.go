package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// VaultUpdate is a change of values in Vault, which the server rolls out by itself.
type VaultUpdate struct {
	Values form.VaultValues
	// Units are clusters, or all of one add-on.
	Units []string
	// Witnesses have one of the values already. The rollout watches those that have yet to prove it.
	Witnesses []string
	Message   string
	// Claim is told the plan's ID before that is stored. Its error stops the plan, so that two replicas raise only one.
	Claim func(id string) error
	// Skip returns, by name, why some of the units are to be left out after all.
	Skip func(*db.Tx) (map[string]string, error)
}

// VaultReadError tells that the workspace may read a reference, but that Vault has given no value for it.
type VaultReadError struct{ Err error }

func (e VaultReadError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e VaultReadError) Unwrap() error { return e.Err }

// StartVaultUpdate plans one as it would a rotation, and starts it under the default policy or the add-on's.
// It leaves out the units that cannot take the values, and returns by name why.
func (s *Service) StartVaultUpdate(ctx context.Context, update VaultUpdate) (blocked map[string]string, _ error) {
	if err := s.Plans.Settle(ctx); err != nil {
		return nil, err
	}
	request := &v1.Change{Rotate: map[string][]string{}}
	for _, unit := range update.Units {
		request.Rotate[unit] = []string{} // It is rendered again, with no generated value made anew.
	}
	g, err := s.draftWith(ctx, v1.Intent{Cause: plandb.CauseVault, Message: update.Message}, unlimitedSlot(), func(g *drafting) error {
		want, err := s.resolve(ctx, request, g.base)
		if err != nil {
			return err
		}
		want.changedInVault = update.Values
		return g.planTarget(ctx, want)
	})
	if err != nil {
		return nil, fmt.Errorf("plan the change: %w", err)
	}
	defer g.close()

	d := g.shown()[0]
	blocked = map[string]string{}
	for _, b := range d.Blocked {
		blocked[b.Unit()] = b.Errors[0].Message
	}
	if len(d.Parts) == 0 || d.refused != nil {
		return blocked, d.refused
	}
	d.Cancels, d.outlook.Replaces = nil, nil
	d.content.Named = append(d.content.Named, update.Witnesses...)
	storable, err := d.storable()
	if err != nil {
		return blocked, err
	}
	if err := update.Claim(storable.Plan.ID); err != nil {
		return blocked, err
	}
	_, err = s.Plans.StartDraft(ctx, storable, plans.StartOptions{StartOptions: v1.StartOptions{SkipBlocked: true}, Skip: update.Skip})
	return blocked, db.Wrap(err, "start the plan")
}

// vault returns where a target's references get their values.
func (g *drafting) vault(ctx context.Context, want *target) render.Vault {
	read := g.service.NewVaultReader(ctx)
	return render.Vault{Changed: want.changedInVault, Read: func(unit, reference string) (string, error) {
		value, unread := read(reference)
		if _, failedInVault := errors.AsType[VaultReadError](unread); !failedInVault {
			return value, unread
		}
		// Only a plan that waits may have the reference so far. The same files must go on applying during an outage.
		value, err := g.waitingVaultValue(ctx, unit, reference)
		if value == "" {
			return "", cmp.Or(err, unread)
		}
		return value, nil
	}}
}

// waitingVaultValue returns the value in the unit's open plan, or "".
func (g *drafting) waitingVaultValue(ctx context.Context, unit, reference string) (string, error) {
	stored := g.base.clusters[unit]
	if stored == nil || stored.OpenPlan == "" {
		return "", nil
	}
	return db.Query(ctx, g.base.db, auth.Read, func(tx *db.Tx) (string, error) {
		_, spec, err := plandb.PartWithSpec(tx, stored.OpenPlan, unit)
		if err != nil {
			return "", err
		}
		return spec.Vault[reference], nil
	})
}
