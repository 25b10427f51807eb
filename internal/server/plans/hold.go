package plans

import (
	"context"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
)

// An ordinary plan that waits for approval has published its versions, reserved its records and taken its clusters
// from older plans. A held one has passed the checks of a start, and does those things only when it is approved.

// hold takes the place of the start of a plan that has been checked.
func (s *Service) hold(ctx context.Context, p *loaded, replace bool) (*run, error) {
	p.content.Hold.Replace = replace
	content := plandb.SealContent(s.DB.Codec, p.ID, p.content)
	err := s.DB.Write(ctx, auth.Read, func(tx *db.Tx) error {
		moved, err := plandb.Move(tx, p.ID, p.State, plandb.Held)
		if err != nil {
			return err
		}
		if !moved {
			return errMoved
		}
		if err := plandb.SaveContent(tx, p.ID, content); err != nil {
			return err
		}
		if err := pending.RecordStart(tx, p.ID, p.Intent); err != nil {
			return err
		}
		return s.Announcer.Announce(tx, v1.EventApprovalNeeded, p.ID, "", p.Summary.ApprovalReason)
	})
	return s.resumed(p.ID), err
}

// startHeld carries out the start in the name of its starter, whose rights were checked then. It returns what that did to other plans.
func (s *Service) startHeld(ctx context.Context, p *loaded) (notes []string, _ error) {
	ctx = auth.WithCaller(ctx, auth.System(p.Starter, auth.CallerOf(ctx).Workspace))
	options := v1.StartOptions{SkipBlocked: true, Replace: p.content.Hold.Replace}
	r, err := s.start(ctx, p.ID, StartOptions{StartOptions: options, approved: true})
	if err != nil {
		return nil, err
	}
	if err := r.drive(ctx); err != nil {
		return nil, err
	}
	return r.allNotes(), nil
}

// requireStillHeld fails with errMoved if the plan was held when it was checked, and another approval has started it since.
func (r *run) requireStillHeld(tx *db.Tx) error {
	if !r.IsHeld {
		return nil
	}
	origin, err := plandb.OriginOf(tx, r.id)
	if err == nil && !origin.IsHeld {
		return errMoved
	}
	return err
}

// Supersede ends a plan if it is still held.
func (s *Service) Supersede(ctx context.Context, id string) error {
	err := s.DB.Write(ctx, auth.Change, func(tx *db.Tx) error {
		origin, err := plandb.OriginOf(tx, id)
		if err != nil || !origin.IsHeld {
			return err
		}
		_, err = pending.End(tx, id, v1.PlanWaiting, v1.PlanSuperseded)
		return err
	})
	if err != nil {
		return err
	}
	return s.closeEnded(ctx)
}
