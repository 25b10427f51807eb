package teardown

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-fleet/slipway/internal/provision"
)

// Cluster is the API of the cluster that is to be destroyed.
type Cluster struct {
	dynamic dynamic.Interface
	core    typedv1.CoreV1Interface
}

// Connect tries the configurations in order, and uses the first whose API server answers.
func Connect(ctx context.Context, configs ...*rest.Config) (*Cluster, error) {
	failures := errors.New("no address answers")
	for _, config := range configs {
		cluster, err := connect(ctx, rest.CopyConfig(config))
		if err == nil {
			return cluster, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

func connect(ctx context.Context, config *rest.Config) (c *Cluster, err error) {
	config.Timeout = 30 * time.Second
	config.QPS = -1 // The requests go one at a time.
	config.WarningHandler = rest.NoWarnings{}
	c = &Cluster{}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.core, err = typedv1.NewForConfig(config); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if _, err := c.core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{}); err != nil {
		return nil, err
	}
	return c, nil
}

// policyName is the name of both the admission policy and its binding.
const policyName = "slipway-teardown"

type object = map[string]any

func admission(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "admissionregistration.k8s.io", Version: "v1", Resource: resource}
}

// blockCreation installs an admission policy, so that the agent, Flux and StatefulSets cannot recreate what is deleted.
// It returns once the policy is enforced.
func (c *Cluster) blockCreation(ctx context.Context) error {
	var rules []any
	for _, kind := range cloudKinds() {
		resource := strings.Replace(kind.Resource, "persistentvolumes", "persistentvolumeclaims", 1)
		rules = append(rules, object{
			"apiGroups":   []any{kind.Group},
			"apiVersions": []any{"*"},
			"operations":  []any{"CREATE"},
			"resources":   []any{resource},
		})
	}
	err := c.create(ctx, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", object{
		"matchConstraints": object{"resourceRules": rules},
		"validations": []any{object{
			"expression": `request.resource.resource == "services" && object.spec.type != "LoadBalancer"`,
			"message":    "Slipway is destroying this cluster",
		}},
	})
	if apierrors.IsNotFound(err) { // Kubernetes before 1.30. What comes back is deleted again.
		return nil
	}
	if err != nil {
		return err
	}
	binding := object{"policyName": policyName, "validationActions": []any{"Deny"}}
	if err := c.create(ctx, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", binding); err != nil {
		return err
	}
	probe := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: policyName},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
	}
	return wait.PollUntilContextTimeout(ctx, pollInterval/4, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := c.core.Services(metav1.NamespaceDefault).Create(ctx, probe,
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil, nil // A cluster that refuses the probe for a reason of its own cannot be asked.
	})
}

func (c *Cluster) create(ctx context.Context, kind, resource string, spec object) error {
	desired := object{
		"apiVersion": "admissionregistration.k8s.io/v1",
		"kind":       kind,
		"metadata":   object{"name": policyName},
		"spec":       spec,
	}
	_, err := c.dynamic.Resource(admission(resource)).Create(ctx, &unstructured.Unstructured{Object: desired},
		metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create %s %s: %w", kind, policyName, err)
	}
	return nil
}

// allowCreation removes the admission policy from a cluster that has survived a teardown.
func (c *Cluster) allowCreation(ctx context.Context, task *provision.Task) error {
	for _, resource := range []string{"validatingadmissionpolicybindings", "validatingadmissionpolicies"} {
		if err := ignoreGone(c.dynamic.Resource(admission(resource)).Delete(ctx, policyName, metav1.DeleteOptions{})); err != nil {
			return fmt.Errorf("delete %s %s: %w", resource, policyName, err)
		}
	}
	task.Machines.CreationBlocked = false
	return task.Save(ctx, task.Machines)
}

// Revert removes the admission policy that an interrupted teardown has left in a cluster that is kept after all.
func Revert(ctx context.Context, task *provision.Task, connect func(context.Context) (*Cluster, error)) error {
	if !task.Machines.CreationBlocked {
		return nil
	}
	return task.Step("allow load balancers and volumes again", func() error {
		cluster, err := connect(ctx)
		if err != nil {
			return err
		}
		return cluster.allowCreation(ctx, task)
	})
}
