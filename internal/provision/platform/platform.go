// Package platform applies profiles' platform manifests to the management cluster.
package platform

import (
	"context"
	"errors"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	reviews "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/revision"
)

// WorkspaceLabel marks a namespace as that of the cluster with its name in one workspace.
const WorkspaceLabel = "slipway.dev/workspace"

// Cluster is the management cluster. It implements provision.Driver.
type Cluster struct {
	kube    *kube.Client
	reviews reviews.SelfSubjectAccessReviewInterface
	allows  func(apiGroup string) bool
}

// Connect makes no call. Only the API groups that a function allows are written to.
func Connect(config *rest.Config, allows func(apiGroup string) bool) (*Cluster, error) {
	client, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	authorization, err := reviews.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Cluster{client, authorization.SelfSubjectAccessReviews(), allows}, nil
}

// Review says why Slipway could not create objects of a kind in any cluster's namespace, or "" if it could.
func (c *Cluster) Review(ctx context.Context, apiVersion, kind string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	wanted := schema.FromAPIVersionAndKind(apiVersion, kind)
	if _, err := c.locate(ctx, revision.ID{APIGroup: wanted.Group, Kind: kind}, wanted.Version); err != nil {
		return err.Error()
	}
	return ""
}

// locate finds an object's place, if that is in a namespace and Slipway may read and create it. An ID with no namespace asks for all.
func (c *Cluster) locate(ctx context.Context, id revision.ID, version string) (kube.Target, error) {
	c.kube.DoubtKinds()
	target, err := c.kube.Locate(id, version)
	switch {
	case err != nil:
		return target, fmt.Errorf("ask the management cluster: %w", err)
	case !c.allows(id.APIGroup):
		return target, fmt.Errorf("the API group %q is not allowed in platform manifests", id.APIGroup)
	case target.Namespace == "":
		return target, fmt.Errorf("a %s is in no namespace, so it cannot be kept to its cluster's", id.Kind)
	}
	for _, verb := range []string{"get", "create"} {
		review, err := c.reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: id.Namespace, Verb: verb, Group: target.Group, Resource: target.Resource},
		}}, metav1.CreateOptions{})
		if err != nil {
			return target, fmt.Errorf("ask the management cluster: %w", err)
		}
		if !review.Status.Allowed {
			return target, fmt.Errorf("the management cluster does not let Slipway %s %s; grant that to the user of --management-kubeconfig", verb, target.GroupResource())
		}
	}
	return target, nil
}

// Run creates the objects that are not there. Those that are stay as they are.
func (c *Cluster) Run(ctx context.Context, task *provision.Task) error {
	err := task.Step("claim namespace "+task.Cluster, func() error { return c.claim(ctx, task.Cluster, task.Workspace) })
	for section, object := range revision.Objects(task.Revision.Infrastructure) {
		if err == nil && section.Name == revision.PlatformSection {
			err = task.Step("create "+object.ID.String(), func() error { return c.create(ctx, object) })
		}
	}
	return err
}

// claim keeps whoever names a cluster from reaching into a namespace that is someone else's.
func (c *Cluster) claim(ctx context.Context, name, workspace string) error {
	namespaces := c.kube.Core.Namespaces()
	found, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		found, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{WorkspaceLabel: workspace}}}, metav1.CreateOptions{})
	}
	if err == nil && found.Labels[WorkspaceLabel] != workspace {
		return fmt.Errorf("it exists, and is not this cluster's; if it should be, label it %s=%s and run slipway cluster retry %s", WorkspaceLabel, workspace, name)
	}
	return err
}

func (c *Cluster) create(ctx context.Context, object revision.Object) error {
	desired, err := kube.Decode(object, kube.Target{Namespace: object.Namespace})
	if err != nil {
		return err
	}
	target, err := c.locate(ctx, object.ID, desired.GroupVersionKind().Version)
	if err != nil {
		return err
	}
	if _, err := c.kube.Create(ctx, target, desired); err != nil && !apierrors.IsAlreadyExists(err) {
		return errors.New(kube.Explain(object, false, err))
	}
	return nil
}
