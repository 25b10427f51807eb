package crossplane

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// installer installs Crossplane's kinds, unless Crossplane itself runs in the cluster.
type installer struct{ *platform }

//go:embed kinds.yaml
var kindsYAML []byte

// ErrCrossplane is the error for a cluster in which Crossplane itself controls the kinds of this package.
var ErrCrossplane = errors.New("Crossplane runs in this cluster, so Slipway's operator stands back") //nolint:staticcheck // It starts with a name.

// install creates or updates Crossplane's kinds, and waits until they are served.
func (i installer) install(ctx context.Context) error {
	list, problems := engine.Objects("kinds.yaml", kindsYAML)
	if problems != nil {
		return problems
	}
	for _, item := range list[0].Get("items").Items {
		content, _ := tree.Value(item).(compose.Object)
		object := &unstructured.Unstructured{Object: content}
		err := control.Apply(ctx, i.client, object)
		isCRD := object.GroupVersionKind() == control.CRDKind()
		if isCRD && err == nil {
			err = i.cluster.AwaitServed(ctx, object)
		} else if !isCRD && meta.IsNoMatchError(err) { // Admission policies came with Kubernetes 1.30.
			err = nil
		}
		if err != nil {
			return fmt.Errorf("install %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// checkNoCrossplane fails if Crossplane has installed its kinds, or is about to.
func (i installer) checkNoCrossplane(ctx context.Context) error {
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(control.CRDKind())
	err := i.live.Get(ctx, client.ObjectKey{Name: "compositeresourcedefinitions." + compose.Group}, crd)
	byCrossplane := slices.ContainsFunc(crd.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, "crossplane")
	})
	switch {
	case client.IgnoreNotFound(err) != nil:
		return fmt.Errorf("look for Crossplane: %w", err)
	case err == nil && (byCrossplane || crd.Labels["app.kubernetes.io/managed-by"] != "slipway"):
		return fmt.Errorf("%w: the CRD %s is not Slipway's, and two controllers would fight over every XR",
			ErrCrossplane, crd.Name)
	case err == nil: // From now on any tenant could make a Deployment of that name.
		return nil
	}
	var deployments appsv1.DeploymentList
	err = i.live.List(ctx, &deployments, client.MatchingFields{"metadata.name": "crossplane"})
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("look for Crossplane: %w", err)
	}
	for _, d := range deployments.Items {
		if *d.Spec.Replicas > 0 {
			return fmt.Errorf("%w: there is the Deployment %s/%s, and two controllers would fight over every XR",
				ErrCrossplane, d.Namespace, d.Name)
		}
	}
	return nil
}

// watchForCrossplane stops the operator if Crossplane is installed later.
func (i installer) watchForCrossplane(ctx context.Context) error {
	const every = 10 * time.Second
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(every):
			if err := i.checkNoCrossplane(ctx); errors.Is(err, ErrCrossplane) {
				return err
			}
		}
	}
}
