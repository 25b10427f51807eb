package attach

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/client-go/rest"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Installer applies the agent's manifests to one cluster.
type Installer struct {
	Kube *kube.Client
	apps appsv1.AppsV1Interface
}

// NewInstaller creates the clients, and sends no request.
func NewInstaller(config *rest.Config) (*Installer, error) {
	cluster, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.UserAgent = kube.Manager
	config.QPS = -1 // Callers pace their own requests.
	config.Timeout = 30 * time.Second
	config.WarningHandler = rest.NoWarnings{}
	apps, err := appsv1.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	return &Installer{Kube: cluster, apps: apps}, nil
}

// Apply applies the agent's manifests in their order, and returns the Deployment among them.
// If its pod was refused before, the cluster tries again at once. The errors hold no token.
func (i *Installer) Apply(ctx context.Context, manifests []any) (*Deployment, error) {
	deployment, err := i.each(manifests, func(object v1.Object, target kube.Target) error {
		desired, err := kube.Decode(object, target)
		if err != nil {
			return err
		}
		_, _, err = i.Kube.Apply(ctx, target, desired)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := deployment.retryRefused(ctx); err != nil {
		return nil, err
	}
	return deployment, nil
}

// inspect returns the step that would restore the agent's manifests, or "" if none is needed.
// Most clusters do not need the ResourceQuota, and the first release created none. So a missing one counts only while
// the pod is refused.
func (i *Installer) inspect(ctx context.Context, manifests []any) (finding string, err error) {
	var lacksQuota, lacksOther bool
	deployment, err := i.each(manifests, func(object v1.Object, target kube.Target) error {
		live, err := i.Kube.Get(ctx, target)
		if err != nil || live != nil {
			return err
		}
		if object.Is("", "ResourceQuota") {
			lacksQuota = true
		} else {
			lacksOther = true
		}
		return nil
	})
	switch {
	case err != nil:
		return "", err
	case lacksOther:
		return "install the agent, which is missing", nil
	case !lacksQuota:
		return "", nil
	}
	status, err := deployment.PodStatus(ctx)
	if err != nil || !status.refused {
		return "", err
	}
	return "install the agent again with its ResourceQuota, because " + status.Cause, nil
}

// each visits the manifests in their order, and returns the Deployment among them.
func (i *Installer) each(manifests []any, visit func(v1.Object, kube.Target) error) (*Deployment, error) {
	var deployment *Deployment
	for _, manifest := range manifests {
		node := tree.From(manifest, v1.Position{})
		kind := schema.FromAPIVersionAndKind(node.TextOf("apiVersion"), node.TextOf("kind"))
		object := v1.Object{
			ObjectID: v1.ObjectID{
				APIGroup: kind.Group, Kind: kind.Kind,
				Namespace: node.TextOf("metadata", "namespace"), Name: node.TextOf("metadata", "name"),
			},
			JSON: node.AppendJSON(nil),
		}
		target, err := i.Kube.Locate(object.ObjectID, kind.Version)
		if err == nil {
			err = visit(object, target)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s", object.ObjectID, kube.Explain(object, false, err))
		}
		if object.Is("apps", "Deployment") {
			deployment = &Deployment{installer: i, namespace: target.Namespace, name: target.Name}
		}
	}
	if deployment == nil {
		return nil, errors.New("the agent's manifests have no Deployment")
	}
	return deployment, nil
}
