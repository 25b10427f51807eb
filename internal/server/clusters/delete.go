package clusters

import (
	"context"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/claims"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/events"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/rollouts/rolloutdb"
	"github.com/slipway-fleet/slipway/internal/server/sources/sourcedb"
)

// Delete revokes a cluster's tokens and archives it. Nothing in it is pruned. A cluster that is only
// forgotten is still running, so it keeps its records. One that Slipway has built goes once a task has reset its hosts.
func (s *Service) Delete(ctx context.Context, name string, forget bool, skipHosts ...string) error {
	return pending.ChangeCluster(ctx, s.DB, auth.Change, name, func(tx *db.Tx, c *clusterdb.Cluster) error {
		if err := tx.Caller.Require(auth.Approve); err != nil && c.Spec.Manual() {
			return refusal.Forbidden("deleting cluster %s needs approval: %v", name, err)
		}
		if !c.Infrastructure.Deleting() {
			if err := sourcedb.RequireEditable(tx, v1.DocumentRef{Kind: v1.KindCluster, Name: name}); err != nil {
				return err
			}
		}
		return s.Remove(tx, c, forget, v1.TaskOptions{SkipHosts: skipHosts})
	})
}

// Remove is Delete within a transaction, for a caller whose rights have been checked. It refuses before it changes anything.
func (s *Service) Remove(tx *db.Tx, c *clusterdb.Cluster, forget bool, options v1.TaskOptions) error {
	if forget || c.Infrastructure == v1.InfrastructureAttached {
		return s.archive(tx, c, forget)
	}
	// Destroying has no rollout that could wait for the end of a freeze.
	freeze, err := access.FreezeOf(tx)
	if err != nil {
		return err
	}
	if freeze != nil {
		return refusal.Conflict("cluster %s cannot be destroyed: %s has frozen the workspace until %s (%s)",
			c.Name, freeze.By, freeze.Until.UTC().Format(time.RFC3339), freeze.Reason)
	}
	if _, err := s.Tasks.Destroy(tx, c, options); err != nil {
		return err
	}
	return audit.Record(tx, "destroy", "cluster", c.Name, audit.Changed("options", nil, options))
}

// Destroyed archives a cluster whose machines are gone.
func (s *Service) Destroyed(tx *db.Tx, c *clusterdb.Cluster) error { return s.archive(tx, c, false) }

func (s *Service) archive(tx *db.Tx, c *clusterdb.Cluster, forget bool) error {
	if err := s.Tasks.CancelAll(tx, c); err != nil {
		return err
	}
	addons, err := clusterdb.AddonRows(tx, &c.Row)
	if err != nil {
		return err
	}
	names, ids := []string{c.Name}, []string{c.ID}
	for _, unit := range addons {
		names, ids = append(names, unit.Name), append(ids, unit.ID)
	}
	if _, err := pending.TakeOut(tx, "", names, "the cluster was deleted"); err != nil {
		return err
	}
	free := claims.Free
	if forget {
		free = claims.Forget
	}
	if err := free(tx, names...); err != nil {
		return err
	}
	if err := access.RevokeAgentTokens(tx, &c.Row); err != nil {
		return err
	}
	if err := clusterdb.Archive(tx, c.ID); err != nil {
		return err
	}
	if err := sourcedb.Delete(tx, v1.DocumentRef{Kind: v1.KindCluster, Name: c.Name}); err != nil {
		return err
	}
	events.WakeAgent(tx, c.ID)
	if err := rolloutdb.Alert(tx, ids, v1.StageReleased, v1.StagePassed, v1.StageFailed); err != nil {
		return err
	}
	return audit.Record(tx, "delete", "cluster", c.Name, audit.Changed("forget", nil, forget))
}
