// Package clusterapi has a management cluster build a cluster: it applies Cluster API's objects in the cluster's namespace there,
// follows their conditions, and installs the agent.
package clusterapi

import (
	"cmp"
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
	// Every is how often the objects are looked at. Patience is how long they may stay as they are before a task gives up.
	Every, Patience time.Duration
}

// run is one task, or one forecast.
type run struct {
	Driver
	*provision.Task
	// objects has the Cluster last: providers start work when it comes, and should find all that it names.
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
	return r, provision.Recall(task.Machines.Engine, &r.applied)
}

func (r *run) cluster() v1.ObjectID {
	return v1.ObjectID{APIGroup: blueprint.ClusterAPIGroup, Kind: "Cluster", Namespace: r.Cluster, Name: r.Cluster}
}

// leftOver returns what has been applied, and is not in the revision.
func (r *run) leftOver() []v1.ObjectID {
	return slices.DeleteFunc(slices.Clone(r.applied), func(id v1.ObjectID) bool {
		for _, object := range revision.Objects(r.Revision.Infrastructure) { // It may have moved to the profile's manifests.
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
	if r.applied == nil { // The cluster's own is not there yet.
		namespace = metav1.NamespaceDefault
	}
	forecast.Steps = []string{
		"apply " + problem.Count(len(r.objects), "object") + " in the management cluster",
		"install the agent, and wait until Cluster API has the cluster available; it replaces the machines whose templates or versions change",
	}
	if n := len(r.leftOver()); n > 0 {
		forecast.Steps = append(forecast.Steps, "delete "+problem.Count(n, "object")+" that the template no longer has")
	}
	return forecast, cmp.Or(d.Agent.Available(), r.try(ctx, namespace))
}

// Run implements provision.Driver.
func (d Driver) Run(ctx context.Context, task *provision.Task) error {
	r, err := d.begin(task)
	if err != nil {
		return err
	}
	phases := []func(context.Context) error{r.claim, r.apply, r.installAgent, r.revertTeardown, r.awaitAvailable, r.prune}
	switch task.Kind {
	case v1.TaskCheck:
		phases = []func(context.Context) error{r.inspect}
	case v1.TaskDelete:
		phases = []func(context.Context) error{r.destroy}
	default:
	}
	for i := 0; i < len(phases) && err == nil; i++ {
		err = phases[i](ctx)
	}
	return err
}

func (r *run) claim(ctx context.Context) error { return r.Management.Claim(ctx, r.Task) }

func (r *run) save(ctx context.Context) error {
	r.Machines.Engine, _ = json.Marshal(r.applied) // It is strings.
	return r.Save(ctx, r.Machines)
}

// kubeconfig returns the one that the cluster's provider keeps.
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
