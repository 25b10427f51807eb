package plans

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/parallel"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/profile"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/library/librarydb"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Draft is a plan that has been worked out, and is not stored yet.
type Draft struct {
	Plan    *plandb.Plan
	Content *plandb.Content
	// Parts are in name order.
	Parts []DraftPart
	Blobs *db.Spool
	// ProfileStates are those that its parts name, and that may not be stored yet.
	ProfileStates map[string]*profile.State
	// Expect holds, by cluster, the release that the change was written against.
	Expect map[string]int64
}

// DraftPart is a part with its spec, and with the released one, which is nil for a new cluster.
type DraftPart struct {
	*plandb.Part
	Before, Spec *render.Spec
}

// NewID returns one for a new plan.
func NewID() string {
	id := make([]byte, plan.IDLength/2)
	rand.Read(id)
	return hex.EncodeToString(id)
}

// Propose stores a plan for review. Making it has checked the caller's rights.
func (s *Service) Propose(ctx context.Context, d *Draft) (*v1.Plan, error) {
	err := s.withStored(ctx, d, func() error {
		return s.DB.Write(ctx, auth.Read, func(tx *db.Tx) error {
			if err := CheckExpected(tx, d.Expect); err != nil {
				return err
			}
			_, err := plandb.Move(tx, d.Plan.ID, plandb.Draft, v1.PlanProposed)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return s.reply(ctx, d.Plan.ID, nil)
}

// StartDraft stores a plan and starts it. If the start is refused, nothing stays of it.
func (s *Service) StartDraft(ctx context.Context, d *Draft, options StartOptions) (*v1.Plan, error) {
	options.expect = d.Expect
	var r *run
	start := func() (err error) {
		r, err = s.start(ctx, d.Plan.ID, options)
		return err
	}
	err := s.withStored(ctx, d, func() error { return untilSettled(start) })
	if err != nil {
		return nil, err
	}
	if options.Stored != nil {
		options.Stored()
	}
	return s.finish(ctx, r)
}

// withStored stores a draft, which nobody sees, and has a function publish it. If either fails, it deletes the draft.
func (s *Service) withStored(ctx context.Context, d *Draft, publish func() error) error {
	err := s.store(ctx, d)
	if err == nil {
		err = publish()
	}
	if err == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	deleted := s.DB.WriteChunk(ctx, auth.Read, func(tx *db.Tx) error {
		_, err := pending.End(tx, d.Plan.ID, plandb.Draft, plandb.Draft)
		return err
	})
	if deleted == nil {
		_ = s.closeEnded(ctx) // What is left goes with the next request, or when the draft expires.
	}
	return err
}

func (s *Service) store(ctx context.Context, d *Draft) error {
	if err := d.Blobs.Save(ctx, auth.Read); err != nil {
		return err
	}
	sealed := plandb.SealPlan(s.DB.Codec, d.Plan, d.Content)
	created := false
	saveParts := func(parts []plandb.SealedPart) error {
		return s.DB.WriteChunk(ctx, auth.Read, func(tx *db.Tx) error {
			if !created {
				if err := librarydb.SaveProfileStates(tx, d.ProfileStates); err != nil {
					return err
				}
				if err := plandb.Create(tx, sealed); err != nil {
					return err
				}
				created = true
			}
			return plandb.SaveParts(tx, parts...)
		})
	}
	var chunk []plandb.SealedPart
	for _, part := range parallel.Map(d.Parts, func(p DraftPart) plandb.SealedPart { return plandb.SealPart(s.DB.Codec, p.Part, p.Before, p.Spec) }) {
		if len(chunk) == s.DB.ChunkSize {
			if err := saveParts(chunk); err != nil {
				return err
			}
			chunk = nil
		}
		chunk = append(chunk, part)
	}
	return saveParts(chunk)
}

// CheckExpected refuses a change that was written against another release, or in ignorance of one that waits.
func CheckExpected(tx *db.Tx, releases map[string]int64) error {
	if len(releases) == 0 {
		return nil
	}
	clusters, err := clusterdb.Rows(tx, slices.Collect(maps.Keys(releases))...)
	if err != nil {
		return err
	}
	for name, expected := range releases {
		c := cmp.Or(clusters[name], &clusterdb.Row{})
		switch {
		case c.ReleaseID.Number != expected:
			return refusal.Conflict("cluster %s is at release %d, not %d; read it again, and make the change anew",
				problem.Quote(name), c.ReleaseID.Number, expected)
		case c.OpenPlan != "" && !c.HasOwnPlan():
			return refusal.Conflict("plan %s waits to change cluster %s, and would be lost; wait for it, or end it", c.OpenPlan, name)
		}
	}
	return nil
}
