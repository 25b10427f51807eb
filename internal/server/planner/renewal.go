package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans"
	"github.com/slipway-fleet/slipway/internal/server/plans/plandb"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// Renewal is a rotation of certificates that the server starts by itself.
type Renewal struct {
	// Keys are the generated values to make anew, by unit.
	Keys    map[string][]string
	Message string
	// ApprovalReason has it wait for approval, unless it is empty.
	ApprovalReason string
	// Skip returns, by name, why some of the clusters that were planned are to be left out after all.
	Skip func(tx *db.Tx, planned []*clusterdb.Cluster) (map[string]string, error)
}

// StartRenewal plans one, for clusters or for one add-on, and starts it under the default policy or the add-on's.
// It returns the errors of the clusters that are blocked, and renews the others.
func (s *Service) StartRenewal(ctx context.Context, renewal Renewal) error {
	g, err := s.draft(ctx, &v1.Change{Rotate: renewal.Keys, StartOptions: v1.StartOptions{Message: renewal.Message}}, nil, unlimitedSlot())
	if err != nil {
		return fmt.Errorf("plan the renewal: %w", err)
	}
	defer g.close()

	d := g.shown()[0]
	d.intent.Cause = plandb.CauseRenewal
	d.outlook.Freeze = nil
	d.ApprovalReason = cmp.Or(renewal.ApprovalReason, d.ApprovalReason)
	planned := make([]*clusterdb.Cluster, len(d.Parts))
	for i, part := range d.Parts {
		planned[i] = d.base.clusters[part.Spec.Name]
	}
	err = s.startOwn(ctx, d, func(tx *db.Tx) (map[string]string, error) { return renewal.Skip(tx, planned) })
	if errors.Is(err, refusal.ErrStale) { // Other plans have taken all of its clusters.
		return d.blockedError()
	}
	return errors.Join(d.blockedError(), db.Wrap(err, "start the renewal"))
}

// startOwn starts a plan that the server has made by itself, without its blocked clusters, if it has any others.
func (s *Service) startOwn(ctx context.Context, d *draft, skip func(*db.Tx) (map[string]string, error)) error {
	if len(d.Parts) == 0 || d.refused != nil {
		return d.refused
	}
	d.Cancels, d.outlook.Replaces = nil, nil
	storable, err := d.storable()
	if err != nil {
		return err
	}
	_, err = s.Plans.StartDraft(ctx, storable, plans.StartOptions{StartOptions: v1.StartOptions{SkipBlocked: true}, Skip: skip})
	return err
}

// blockedError returns nil unless a cluster is blocked.
func (d *draft) blockedError() error {
	if len(d.Blocked) == 0 {
		return nil
	}
	return d.Errors()
}

// RecordUsage works out which values those of some clusters use whose specs were stored without that. It releases nothing.
func (s *Service) RecordUsage(ctx context.Context, ids []string) error {
	base, env := s.newSnapshot(ctx), s.environment(ctx)
	env.Generate, env.Rotate = s.generate, map[string][]string{}
	err := base.read(ctx, func(tx *db.Tx) error {
		clusters, err := clusterdb.WithIDs(tx, ids...)
		for _, c := range clusters {
			if c.Spec.LacksUsage() {
				base.add(c)
				base.keepKubernetes(c.Name)
				env.Rotate[c.Name] = []string{}
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	var failures error
	for _, c := range render.Prepare(&document.Set{}, base.Stored, env).Clusters {
		spec, _ := c.RenderUnchanged(ctx)
		if err := base.lazy.Err(); err != nil {
			return err
		}
		err := fmt.Errorf("cluster %s no longer renders, so its certificates cannot be renewed; a plan for it shows why", c.Spec.Name)
		if spec != nil {
			err = s.DB.WriteChunk(ctx, auth.GlobalAdmin, func(tx *db.Tx) error { return clusterdb.SaveUsage(tx, base.clusters[spec.Name], spec.Usage) })
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
