package tasks

import (
	"context"
	"errors"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/audit"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/clusters/clusterdb"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/plans/pending"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
	"github.com/slipway-fleet/slipway/internal/server/tasks/taskdb"
)

// Kubeconfig returns an admin's.
func (s *Service) Kubeconfig(ctx context.Context, name string) (*v1.Kubeconfig, error) {
	text, err := s.reveal(ctx, name, "kubeconfig", "has no control plane", func(m provision.Machines) string { return m.Kubeconfig })
	return &v1.Kubeconfig{Text: text}, err
}

// State returns OpenTofu's, for whoever is to take the cluster's resources over.
func (s *Service) State(ctx context.Context, name string) (*v1.TofuState, error) {
	text, err := s.reveal(ctx, name, "state", "has no state of OpenTofu's", func(m provision.Machines) string { return m.State })
	return &v1.TofuState{Text: text}, err
}

// reveal returns a secret that a driver has stored, also of a cluster that is forgotten. That is logged before it is shown.
func (s *Service) reveal(ctx context.Context, name, field, lacks string, pick func(provision.Machines) string) (string, error) {
	return db.Update(ctx, s.DB, auth.Reveal, func(tx *db.Tx) (string, error) {
		id, err := clusterdb.RequireID(tx, name)
		if err != nil {
			return "", err
		}
		machines, err := taskdb.Machines(tx, id)
		if errors.Is(err, db.ErrNotFound) {
			return "", isAttached(name)
		}
		if err != nil {
			return "", err
		}
		text := pick(machines)
		if text == "" {
			return "", refusal.Conflict("cluster %s %s; see slipway cluster logs %[1]s", name, lacks)
		}
		return text, audit.RecordIn(tx, tx.Workspace, "reveal", "cluster", name, audit.Hidden(field))
	})
}

// PushState replaces OpenTofu's state with a later version of it. The state decides what is destroyed, so that requires an approver.
func (s *Service) PushState(ctx context.Context, name string, state v1.TofuState) (*v1.PushedState, error) {
	if err := auth.Require(ctx, auth.Reveal); err != nil {
		return nil, err
	}
	var pushed *v1.PushedState
	err := pending.ChangeCluster(ctx, s.DB, auth.Approve, name, func(tx *db.Tx, c *clusterdb.Cluster) (err error) {
		keeper, keeps := s.Drivers[c.Spec.Machines.Driver()].(provision.StateKeeper)
		if !keeps {
			return refusal.Conflict("cluster %s has no state of OpenTofu's", name)
		}
		pushed, err = pushState(tx, keeper, c, state.Text)
		return err
	})
	return pushed, err
}

func pushState(tx *db.Tx, keeper provision.StateKeeper, c *clusterdb.Cluster, text string) (*v1.PushedState, error) {
	// A cancelled task holds the lease until its tofu has stored its state.
	leased, err := taskdb.Leased(tx, c.ID)
	if err != nil {
		return nil, err
	}
	if leased {
		return nil, refusal.Conflict("a task works on cluster %[1]s; wait until it has ended, or run slipway cluster cancel %[1]s", c.Name)
	}
	machines, err := taskdb.Machines(tx, c.ID)
	if err != nil {
		return nil, err
	}
	pushed, err := keeper.PushState(&machines, text)
	if err != nil {
		return nil, refusal.Invalid("cluster %s does not take that state: %v", c.Name, err)
	}
	if err := taskdb.SaveMachines(tx, c.ID, machines); err != nil {
		return nil, err
	}
	if err := withdrawDriverPlan(tx, c); err != nil { // It was made from the old state.
		return nil, err
	}
	if c.Infrastructure.Settled() {
		if _, err := queue(tx, c, v1.TaskCheck, tx.Caller.Name, v1.TaskOptions{}); err != nil {
			return nil, err
		}
	}
	serial := audit.Changed("serial", pushed.FormerSerial, pushed.Serial)
	return pushed, audit.Record(tx, "push state", "cluster", c.Name, serial, audit.Changed("lineage", nil, pushed.Lineage))
}
