// Package platform applies the platform manifests of profiles to the management cluster, where each cluster has a
// namespace.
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

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/provision"
)

// WorkspaceLabel holds the workspace of the cluster that a namespace belongs to. The namespace has the cluster's name.
const WorkspaceLabel = "slipway.dev/workspace"

// OwnerAnnotation holds the UUID of the cluster that owns an object. The object is deleted with that cluster.
const OwnerAnnotation = "slipway.dev/cluster-uuid"

// Cluster is the management cluster. It implements provision.Driver.
type Cluster struct {
	Kube    *kube.Client
	reviews reviews.SelfSubjectAccessReviewInterface
	// Allows reports whether Slipway may write objects of an API group.
	Allows func(apiGroup string) bool
}

// Connect creates the clients, and sends no request. Only the API groups that allows accepts are written to.
func Connect(config *rest.Config, allows func(apiGroup string) bool) (*Cluster, error) {
	client, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	authorization, err := reviews.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connect to the management cluster: %w", err)
	}
	return &Cluster{Kube: client, reviews: authorization.SelfSubjectAccessReviews(), Allows: allows}, nil
}

// Review returns why Slipway could not create objects of a kind in every cluster's namespace, or "" if it could.
func (c *Cluster) Review(ctx context.Context, apiVersion, kind string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	wanted := schema.FromAPIVersionAndKind(apiVersion, kind)
	if _, err := c.locate(ctx, v1.ObjectID{APIGroup: wanted.Group, Kind: kind}, wanted.Version); err != nil {
		return err.Error()
	}
	return ""
}

// Place resolves an object's ID to its API resource. It refuses cluster-scoped kinds.
func (c *Cluster) Place(id v1.ObjectID, version ...string) (kube.Target, error) {
	c.Kube.MarkKindsStale()
	target, err := c.Kube.Locate(id, version...)
	switch {
	case err != nil:
		return target, fmt.Errorf("ask the management cluster: %w", err)
	case target.Namespace == "":
		return target, fmt.Errorf("a %s is in no namespace, so it cannot be kept to its cluster's", id.Kind)
	}
	return target, nil
}

// locate is Place for a platform manifest. It also checks that Slipway may get and create the object.
// An ID without a namespace checks that for all namespaces.
func (c *Cluster) locate(ctx context.Context, id v1.ObjectID, version string) (kube.Target, error) {
	target, err := c.Place(id, version)
	if err != nil {
		return target, err
	}
	if !c.Allows(id.APIGroup) {
		return target, fmt.Errorf("the API group %q is not allowed in platform manifests", id.APIGroup)
	}
	for _, verb := range []string{"get", "create"} {
		access := &authorizationv1.SelfSubjectAccessReview{}
		access.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Namespace: id.Namespace, Verb: verb, Group: target.Group, Resource: target.Resource,
		}
		review, err := c.reviews.Create(ctx, access, metav1.CreateOptions{})
		if err != nil {
			return target, fmt.Errorf("ask the management cluster: %w", err)
		}
		if !review.Status.Allowed {
			return target,
				fmt.Errorf("the management cluster does not let Slipway %s %s; grant that to the user of --management-kubeconfig",
					verb, target.GroupResource())
		}
	}
	return target, nil
}

// Run creates the platform objects that are missing. It never updates an existing one.
func (c *Cluster) Run(ctx context.Context, task *provision.Task) error {
	if err := c.Claim(ctx, task); err != nil {
		return err
	}
	for section, object := range revision.Objects(task.Revision.Infrastructure) {
		if section.Name != revision.PlatformSection {
			continue
		}
		if err := task.Step("create "+object.ObjectID.String(), func() error { return c.create(ctx, object) }); err != nil {
			return err
		}
	}
	return nil
}

// Claim creates the cluster's namespace. It fails if that exists without the workspace's label, so that nobody gains
// access to another team's namespace by naming a cluster after it.
func (c *Cluster) Claim(ctx context.Context, task *provision.Task) error {
	name := task.Cluster
	namespaces := c.Kube.Core.Namespaces()
	return task.Step("claim namespace "+name, func() error {
		found, err := namespaces.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			meta := metav1.ObjectMeta{
				Name:        name,
				Labels:      map[string]string{WorkspaceLabel: task.Workspace},
				Annotations: map[string]string{OwnerAnnotation: task.UUID},
			}
			found, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
		if found.Labels[WorkspaceLabel] != task.Workspace {
			return fmt.Errorf("it exists, and is not this cluster's; if it should be, label it %s=%s and run slipway cluster retry %s",
				WorkspaceLabel, task.Workspace, name)
		}
		return nil
	})
}

func (c *Cluster) create(ctx context.Context, object v1.Object) error {
	desired, err := kube.Decode(object, kube.Target{Namespace: object.Namespace})
	if err != nil {
		return err
	}
	target, err := c.locate(ctx, object.ObjectID, desired.GroupVersionKind().Version)
	if err != nil {
		return err
	}
	if _, err := c.Kube.Create(ctx, target, desired); err != nil && !apierrors.IsAlreadyExists(err) {
		return errors.New(kube.Explain(object, false, err))
	}
	return nil
}
