// Package clusterapi is the Cluster API driver. It applies Cluster API's objects in the cluster's namespace of the
// management cluster, waits for their conditions, and installs the agent.
package clusterapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/attach"
	"github.com/slipway-fleet/slipway/internal/provision/platform"
	"github.com/slipway-fleet/slipway/internal/provision/teardown"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// Driver implements provision.Driver and provision.Forecaster.
type Driver struct {
	// Management is nil if the server has none.
	Management *platform.Cluster
	Agent      attach.Agent
	// Every is the poll interval. Patience is how long a task waits without progress before it fails.
	Every, Patience time.Duration
}

// run is one task, or one forecast.
type run struct {
	Driver
	*provision.Task
	// objects ends with the Cluster: providers start work when it appears, and should find all that it refers to.
	objects []v1.Object
	// applied holds each object that may have been applied, and is to be deleted once the revision lacks it.
	applied []v1.ObjectID
}

func (d Driver) begin(task *provision.Task) (*run, error) {
	if d.Management == nil {
		return nil, errors.New("the cluster-api driver needs a management cluster; start the server with --management-kubeconfig")
	}
	r := &run{Driver: d, Task: task}
	var cluster []v1.Object
	for section, object := range revision.Objects(task.Revision.Infrastructure) {
		if object.ObjectID == r.cluster() {
			cluster = append(cluster, object)
		} else if section.Name != revision.PlatformSection {
			r.objects = append(r.objects, object)
		}
	}
	r.objects = append(r.objects, cluster...)
	if err := provision.Recall(task.Machines.Engine, &r.applied); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *run) cluster() v1.ObjectID {
	return v1.ObjectID{APIGroup: blueprint.ClusterAPIGroup, Kind: "Cluster", Namespace: r.Cluster, Name: r.Cluster}
}

// obsolete returns what has been applied, and is not in the revision.
func (r *run) obsolete() []v1.ObjectID {
	return slices.DeleteFunc(slices.Clone(r.applied), func(id v1.ObjectID) bool {
		// It may have moved to the profile's manifests.
		for _, object := range revision.Objects(r.Revision.Infrastructure) {
			if object.ObjectID == id {
				return true
			}
		}
		return false
	})
}

// Forecast implements provision.Forecaster. It finds what the management cluster would refuse.
func (d Driver) Forecast(ctx context.Context, task *provision.Task) (forecast plan.Forecast, err error) {
	r, err := d.begin(task)
	if err != nil {
		return forecast, err
	}
	namespace := task.Cluster
	if r.applied == nil { // The cluster's namespace does not exist yet.
		namespace = metav1.NamespaceDefault
	}
	forecast.Steps = []string{
		"apply " + problem.Count(len(r.objects), "object") + " in the management cluster",
		"install the agent, and wait until Cluster API has the cluster available; it replaces the machines whose templates or versions change",
	}
	n := len(r.obsolete())
	if n > 0 {
		forecast.Steps = append(forecast.Steps, "delete "+problem.Count(n, "object")+" that the template no longer has")
	}
	if err := d.Agent.Available(); err != nil {
		return forecast, err
	}
	if err := r.dryRun(ctx, namespace); err != nil {
		return forecast, err
	}
	return forecast, nil
}

// Run implements provision.Driver.
func (d Driver) Run(ctx context.Context, task *provision.Task) error {
	r, err := d.begin(task)
	if err != nil {
		return err
	}
	switch task.Kind {
	case v1.TaskCheck:
		return r.inspect(ctx)
	case v1.TaskDelete:
		return r.destroy(ctx)
	default:
		return r.build(ctx)
	}
}

// build creates the cluster, or updates it to the revision.
func (r *run) build(ctx context.Context) error {
	phases := []func(context.Context) error{
		r.claim, r.apply, r.installAgent, r.revertTeardown, r.awaitAvailable, r.prune,
	}
	for _, phase := range phases {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) claim(ctx context.Context) error { return r.Management.Claim(ctx, r.Task) }

func (r *run) save(ctx context.Context) error {
	r.Machines.Engine, _ = json.Marshal(r.applied) // Strings always marshal.
	return r.Save(ctx, r.Machines)
}

// kubeconfig reads the Secret that the cluster's provider maintains.
func (r *run) kubeconfig(ctx context.Context) (string, error) {
	secret, err := r.Management.Kube.Core.Secrets(r.Cluster).Get(ctx, r.Cluster+"-kubeconfig", metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("read the cluster's kubeconfig: %w", err)
	}
	return string(secret.Data["value"]), nil
}

func (r *run) connect(ctx context.Context) (*attach.Cluster, error) {
	kubeconfig, err := r.kubeconfig(ctx)
	if err != nil {
		return nil, err
	}
	return r.Agent.Connect(r.Task, kubeconfig, true)
}

func (r *run) connectForTeardown(ctx context.Context) (*teardown.Cluster, error) {
	kubeconfig, err := r.kubeconfig(ctx)
	if err != nil {
		return nil, err
	}
	configs, err := attach.Configs(r.Task, kubeconfig, false)
	if err != nil {
		return nil, err
	}
	return teardown.Connect(ctx, configs...)
}

func (r *run) revertTeardown(ctx context.Context) error {
	return teardown.Revert(ctx, r.Task, r.connectForTeardown)
}
