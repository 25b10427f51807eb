package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-fleet/slipway/internal/provision/attach"
)

// await runs a step that polls until no reason to wait is left, and logs each new reason. An error is only another
// reason, since the management cluster, a webhook or a new API server may be offline for a while.
func (r *run) await(ctx context.Context, name string, poll func() (reasons []string, err error)) error {
	return r.Step(name, func() error {
		var last []string
		since := time.Now()
		for {
			reasons, err := poll()
			if err != nil {
				reasons = append(reasons, err.Error())
			}
			switch {
			case len(reasons) == 0:
				return nil
			case r.Overtaken(ctx):
				return errors.New("a newer release takes over")
			case ctx.Err() != nil:
				return ctx.Err()
			}
			for _, reason := range reasons {
				if !slices.Contains(last, reason) {
					r.Log("", "%s", reason)
					since = time.Now()
				}
			}
			last = reasons
			if time.Since(since) > r.Patience {
				return fmt.Errorf("nothing has changed for %s: %s", r.Patience, strings.Join(reasons, "; "))
			}
			select {
			case <-time.After(r.Every):
			case <-ctx.Done():
			}
		}
	})
}

// installAgent does not wait for the cluster to be available: nodes are not ready until the agent has installed a
// network plugin.
func (r *run) installAgent(ctx context.Context) error {
	var cluster *attach.Cluster
	err := r.await(ctx, "install the agent", func() (_ []string, err error) {
		cluster, err = r.connect(ctx)
		if err == nil {
			err = cluster.Install(ctx)
		}
		if err == nil {
			return nil, nil
		}
		reasons, _ := r.unsettled(ctx) // They only add to the error.
		return reasons, err
	})
	if err != nil {
		return err
	}
	return r.await(ctx, "wait for the agent's pod", func() ([]string, error) {
		status, err := cluster.PodStatus(ctx)
		if err != nil || status.Exists {
			return nil, err
		}
		return []string{status.Cause}, nil
	})
}

// awaitAvailable waits until several polls in a row find the cluster settled, because one controller's conditions lag
// behind another's.
func (r *run) awaitAvailable(ctx context.Context) error {
	const inARow = 4
	settled := 0
	return r.await(ctx, "wait until the cluster is available", func() ([]string, error) {
		reasons, err := r.unsettled(ctx)
		if err != nil || reasons != nil {
			settled = 0
			return reasons, err
		}
		settled++
		if settled < inARow {
			return []string{"the cluster is available"}, nil
		}
		return nil, nil
	})
}

// unsettled returns the reasons to wait for any object. They are valid even with an error.
func (r *run) unsettled(ctx context.Context) (reasons []string, err error) {
	err = r.each(ctx, r.Cluster, func(p placed) error {
		if p.live == nil {
			return errors.New("it has been deleted")
		}
		reasons = append(reasons, unsettled(p.live, p.ObjectID == r.cluster())...)
		return nil
	})
	return reasons, err
}

// unsettled returns why an object is not yet as its spec says, by the conditions of Cluster API's v1beta2.
func unsettled(live *unstructured.Unstructured, isCluster bool) (reasons []string) {
	subject := live.GetKind() + " " + live.GetName()
	observed, found, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	if found && observed < live.GetGeneration() {
		return []string{subject + " waits for its controller"}
	}
	for _, busy := range []string{"RollingOut", "ScalingUp", "ScalingDown", "Deleting"} {
		reasons = append(reasons, conditions(live, busy, metav1.ConditionTrue)...)
	}
	if !isCluster {
		return reasons
	}
	if conditions(live, "Available", metav1.ConditionTrue) == nil {
		reasons = append(reasons, subject+" is not available yet")
		reasons = append(reasons, conditions(live, "Paused", metav1.ConditionTrue)...)
		for _, needed := range []string{"InfrastructureReady", "ControlPlaneInitialized", "Available"} {
			reasons = append(reasons, conditions(live, needed, metav1.ConditionFalse)...)
		}
	}
	return append(reasons, conditions(live, "TopologyReconciled", metav1.ConditionFalse)...)
}

// conditions describes the object's conditions that have the given type and status, one on a line.
func conditions(live *unstructured.Unstructured, kind string, status metav1.ConditionStatus) (lines []string) {
	var read struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	// Conditions of another form say nothing.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &read)
	for _, c := range read.Status.Conditions {
		if c.Type == kind && c.Status == status {
			line := fmt.Sprintf("%s %s: %s=%s (%s) %s",
				live.GetKind(), live.GetName(), c.Type, c.Status, c.Reason, c.Message)
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	return lines
}
