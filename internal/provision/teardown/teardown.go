// Package teardown removes the cloud resources that a cluster has created, before its machines are destroyed.
//
// Only the cluster's own controllers know those resources. So it deletes the objects that represent them, and waits
// until the controllers have removed their finalizers. Volumes hold data, so they need an approval that lists them.
package teardown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/provision"
)

// DefaultTimeout is how long the controllers have for each kind of object.
const DefaultTimeout = 15 * time.Minute

const pollInterval = time.Second

// Teardown is the first part of one task that destroys a cluster.
type Teardown struct {
	Task *provision.Task
	// Connect returns the cluster. It is not called for one that has never had a kubeconfig.
	Connect func(context.Context) (*Cluster, error)
	// Risks are the driver's own. They are approved together with those of the teardown.
	Risks []provision.Risk
	// Then is the step that the driver takes afterwards.
	Then    string
	Timeout time.Duration

	cluster *Cluster
}

// Run returns nil when the machines may be destroyed. It deletes nothing until all risks are approved.
// Whatever it returns, Close must follow once the driver is done with the machines.
func (t *Teardown) Run(ctx context.Context) error {
	var objects []cloudObject
	err := t.Task.Step("list what the cluster has made in the cloud", func() error {
		var err error
		objects, err = t.list(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			t.Task.Log("", "cannot read the cluster: %v", err)
			t.Risks = append(t.Risks, t.unreachable())
		}
		for _, object := range objects {
			if object.loss != "" {
				t.Risks = append(t.Risks, object.volumeRisk())
			}
		}
		// Those that an earlier attempt has given up on, and that are approved to stay, are not waited for again.
		objects = slices.DeleteFunc(objects, func(object cloudObject) bool {
			abandoned := t.Task.Accepts(object.abandoned())
			if abandoned {
				t.Risks = append(t.Risks, object.abandoned())
			}
			return abandoned || object.retained
		})
		return t.Task.RequireApproval(t.Risks, t.steps(objects)...)
	})
	if err != nil || len(objects) == 0 {
		return err
	}
	return t.Task.Step("delete what the cluster has made in the cloud", func() error { return t.remove(ctx, objects) })
}

func (t *Teardown) list(ctx context.Context) ([]cloudObject, error) {
	if t.Task.Machines.Kubeconfig == "" {
		return nil, nil
	}
	cluster, err := t.Connect(ctx)
	if err != nil {
		return nil, err
	}
	t.cluster = cluster
	return cluster.list(ctx)
}

func (t *Teardown) unreachable() provision.Risk {
	return provision.Risk{Key: "unreachable", Change: v1.ObjectChange{
		Action: v1.ActionAbandon, ObjectID: v1.ObjectID{Kind: "CloudResources", Name: t.Task.Cluster},
		Note: "the cluster's API does not answer, so its load balancers and volumes cannot be listed, and any that it has stay in the cloud",
	}}
}

// steps returns what the plan shows as the remaining work.
func (t *Teardown) steps(objects []cloudObject) (steps []string) {
	const maxNamed = 20
	for _, object := range objects[:min(len(objects), maxNamed)] {
		steps = append(steps, "delete "+object.id.String())
	}
	more := len(objects) - maxNamed
	if more > 0 {
		steps = append(steps, fmt.Sprintf("delete %d more like these", more))
	}
	return append(steps, t.Then, "free the cluster's records")
}

// remove blocks the creation of new objects, and then deletes one kind after the other.
func (t *Teardown) remove(ctx context.Context, objects []cloudObject) error {
	t.Task.Machines.CreationBlocked = true
	if err := t.Task.Save(ctx, t.Task.Machines); err != nil {
		return err
	}
	if err := t.cluster.blockCreation(ctx); err != nil {
		return fmt.Errorf("keep new load balancers and volumes from being made: %w", err)
	}
	for _, kind := range cloudKinds() {
		if err := t.removeKind(ctx, kind, objects); err != nil {
			return err
		}
	}
	return nil
}

// removeKind deletes the objects of a kind until none is left. A volume that is not in planned needs a new approval.
func (t *Teardown) removeKind(ctx context.Context, kind cloudKind, planned []cloudObject) error {
	logged := map[string]bool{}
	deadline := time.Now().Add(t.Timeout)
	for {
		left, err := t.cluster.listKind(ctx, kind)
		left = slices.DeleteFunc(left, func(object cloudObject) bool {
			return object.retained || t.Task.Accepts(object.abandoned())
		})
		if err == nil && len(left) == 0 {
			return nil
		}
		for _, object := range left {
			if object.loss != "" &&
				!slices.ContainsFunc(planned, func(other cloudObject) bool { return other.uid == object.uid }) {
				return t.Task.RequireApproval(append(t.Risks, object.volumeRisk()), t.steps(left)...)
			}
		}
		for _, object := range left {
			if !logged[object.uid] {
				logged[object.uid] = true
				t.Task.Log("", "deleting %s", object.id)
			}
			err = errors.Join(err, t.cluster.delete(ctx, kind, object))
		}
		if time.Now().After(deadline) {
			return t.giveUp(left, err)
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// giveUp asks for approval to abandon the objects that are left after the timeout.
func (t *Teardown) giveUp(left []cloudObject, cause error) error {
	for _, object := range left {
		t.Risks = append(t.Risks, object.abandoned())
	}
	return errors.Join(cause, t.Task.RequireApproval(t.Risks, t.steps(nil)...))
}

// Close lets the cluster make load balancers and volumes again, if it is still there.
func (t *Teardown) Close(ctx context.Context) {
	if t.cluster == nil || !t.Task.Machines.CreationBlocked {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_ = t.cluster.allowCreation(ctx, t.Task) // It is gone; or it is kept, and its next task tries again.
}
