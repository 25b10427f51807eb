package fleet

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// State returns OpenTofu's, for whoever is to take the cluster's resources over.
func (f *Fleet) State(ctx context.Context, name string) (*v1.TofuState, error) {
	text, err := f.revealMachines(ctx, name, "state", "has no state of OpenTofu's", func(m provision.Machines) string { return m.State })
	return &v1.TofuState{Text: text}, err
}

// PushState replaces OpenTofu's state with a later version of it. The state decides what is destroyed, so that takes an approver.
func (f *Fleet) PushState(ctx context.Context, name string, state v1.TofuState) (pushed *v1.PushedState, err error) {
	if err := f.May(auth.Reveal); err != nil {
		return nil, err
	}
	err = f.changeCluster(ctx, auth.Approve, name, func(c *change, stored *store.Cluster) (err error) {
		pushed, err = c.pushState(stored, state.Text)
		return err
	})
	return pushed, err
}

func (c *change) pushState(stored *store.Cluster, text string) (*v1.PushedState, error) {
	name := stored.Spec.Name
	keeper, keeps := c.fleet.Drivers[stored.Spec.Machines.Driver()].(provision.StateKeeper)
	if !keeps {
		return nil, refuse(ErrConflict, "cluster %s has no state of OpenTofu's", name)
	}
	if err := c.checkIdle(stored); err != nil {
		return nil, err
	}
	machines, err := c.Machines(stored.ID)
	if err != nil {
		return nil, fmt.Errorf("read the machines of cluster %s: %w", name, err)
	}
	pushed, err := keeper.PushState(&machines, text)
	if err != nil {
		return nil, refuse(ErrInvalid, "cluster %s does not take that state: %v", name, err)
	}
	if err := c.SaveMachines(stored.ID, machines); err != nil {
		return nil, fmt.Errorf("store the state of cluster %s: %w", name, err)
	}
	if err := c.withdrawDriverPlan(stored); err != nil { // It was made from the old state.
		return nil, err
	}
	if stored.Infrastructure.Settled() {
		if _, err := c.queue(stored, v1.TaskCheck, c.by.Name, v1.TaskOptions{}); err != nil {
			return nil, err
		}
	}
	serial := changed("serial", pushed.FormerSerial, pushed.Serial)
	return pushed, c.audit("push state", "cluster", name, serial, changed("lineage", nil, pushed.Lineage))
}

// checkIdle refuses a cluster that a task works on. A cancelled one holds the lease until its tofu has stored its state.
func (c *change) checkIdle(stored *store.Cluster) error {
	leased, err := c.Leased(stored.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("read the lease of cluster %s: %w", stored.Spec.Name, err)
	}
	if leased {
		return refuse(ErrConflict, "a task works on cluster %[1]s; wait until it has ended, or run slipway cluster cancel %[1]s", stored.Spec.Name)
	}
	return nil
}
