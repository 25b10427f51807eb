package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
	"github.com/slipway-fleet/slipway/internal/provision/platform"
	"github.com/slipway-fleet/slipway/internal/provision/teardown"
)

// placed is an object of the revision, resolved in the management cluster. live is nil until it has been applied.
type placed struct {
	v1.Object
	target        kube.Target
	desired, live *unstructured.Unstructured
}

// each resolves every object in a namespace and visits it. It continues after a failure, and returns all errors.
func (r *run) each(ctx context.Context, namespace string, visit func(placed) error) error {
	var errs []error
	for _, object := range r.objects {
		p, err := r.place(ctx, object, namespace)
		if err == nil {
			err = visit(p)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s %s: %s", object.Kind, object.Name, kube.Explain(object, false, err)))
		}
	}
	return errors.Join(errs...)
}

// place resolves an object and reads its live state. It refuses an object that this cluster may not write.
func (r *run) place(ctx context.Context, object v1.Object, namespace string) (p placed, err error) {
	p.Object = object
	// Any other kind would let an author run pods in the management cluster, or give out rights there.
	if !r.Management.Allows(object.APIGroup) && !object.Is("", "Secret") && !object.Is("", "ConfigMap") {
		return p,
			fmt.Errorf("the API group %q is not allowed in the management cluster; see the server's --platform-api-group",
				object.APIGroup)
	}
	if p.desired, err = kube.Decode(object, kube.Target{Namespace: namespace}); err != nil {
		return p, err
	}
	if err := unstructured.SetNestedField(p.desired.Object, r.UUID, "metadata", "annotations", platform.OwnerAnnotation); err != nil {
		return p, err
	}
	object.Namespace = namespace
	if p.target, err = r.Management.Place(object.ObjectID, p.desired.GroupVersionKind().Version); err != nil {
		return p, err
	}
	if p.live, err = r.Management.Kube.Get(ctx, p.target); err != nil {
		return p, err
	}
	if p.live != nil && namespace == r.Cluster && !r.owns(p.live) {
		return p, fmt.Errorf("it exists, and was not made for this cluster; to take it over, annotate it %s=%s",
			platform.OwnerAnnotation, r.UUID)
	}
	return p, nil
}

func (r *run) owns(live metav1.Object) bool {
	return live.GetAnnotations()[platform.OwnerAnnotation] == r.UUID
}

// dryRun applies all objects as a server-side dry run.
func (r *run) dryRun(ctx context.Context, namespace string) error {
	return r.each(ctx, namespace, func(p placed) error {
		_, _, err := r.Management.Kube.DryRun(ctx, p.target, p.desired, p.live)
		return err
	})
}

func (r *run) apply(ctx context.Context) error {
	return r.Step("apply the objects", func() error {
		if err := r.dryRun(ctx, r.Cluster); err != nil {
			return err
		}
		r.applied = r.obsolete()
		r.Machines.Made = true
		for _, object := range r.objects {
			if !object.Keep || object.ObjectID == r.cluster() {
				r.applied = append(r.applied, object.ObjectID)
			}
		}
		if err := r.save(ctx); err != nil {
			return err
		}
		return r.each(ctx, r.Cluster, func(p placed) error {
			desired, _, err := r.Management.Kube.OmitAutoscaledReplicas(ctx, p.target, p.desired, p.live)
			if err != nil {
				return err
			}
			applied, _, err := r.Management.Kube.Apply(ctx, p.target, desired)
			if err != nil {
				return err
			}
			if p.live == nil || p.live.GetResourceVersion() != applied.GetResourceVersion() {
				r.Log("", "applied %s %s", p.Kind, p.Name)
			}
			return nil
		})
	})
}

// prune deletes what the revision no longer has. That comes last, as machines need their old templates until they are
// replaced.
func (r *run) prune(ctx context.Context) error { return r.remove(ctx, r.obsolete()) }

// remove deletes the objects that this cluster still owns, one at a time, and waits until each is gone.
func (r *run) remove(ctx context.Context, ids []v1.ObjectID) error {
	for _, id := range ids {
		err := r.await(ctx, "delete "+id.Kind+" "+id.Name, func() ([]string, error) {
			target, err := r.Management.Place(id)
			if err != nil {
				return nil, err
			}
			live, err := r.Management.Kube.Get(ctx, target)
			if err != nil {
				return nil, err
			}
			if live == nil || !r.owns(live) {
				return nil, nil
			}
			if live.GetDeletionTimestamp() == nil {
				return []string{"it is being deleted"}, r.Management.Kube.Delete(ctx, target, live.GetUID())
			}
			held := "it is held by " + strings.Join(live.GetFinalizers(), ", ")
			return append(conditions(live, "Deleting", metav1.ConditionTrue), held), nil
		})
		if err != nil {
			return err
		}
		r.applied = slices.DeleteFunc(r.applied, func(other v1.ObjectID) bool { return other == id })
		if err := r.save(ctx); err != nil {
			return err
		}
	}
	return nil
}

// destroy deletes the Cluster before the other objects: its providers need those, credentials among them, until the
// last machine has gone.
func (r *run) destroy(ctx context.Context) error {
	cleanup := teardown.Teardown{
		Task:    r.Task,
		Connect: r.connectForTeardown,
		Timeout: teardown.DefaultTimeout,
		Then:    "have Cluster API delete the machines",
	}
	defer cleanup.Close(ctx)
	if err := cleanup.Run(ctx); err != nil {
		return err
	}
	r.Machines.Made = false
	r.Machines.Kubeconfig = ""
	if err := r.save(ctx); err != nil {
		return err
	}
	ids := slices.Clone(r.applied)
	i := slices.Index(ids, r.cluster())
	if i > 0 {
		ids[0], ids[i] = ids[i], ids[0]
	}
	if err := r.remove(ctx, ids); err != nil {
		return err
	}
	return r.Step("delete namespace "+r.Cluster, func() error {
		namespaces := r.Management.Kube.Core.Namespaces()
		found, err := namespaces.Get(ctx, r.Cluster, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return err
		case !r.owns(found):
			r.Log("", "it was not made for this cluster, and stays")
			return nil
		}
		return namespaces.Delete(ctx, r.Cluster, *metav1.NewPreconditionDeleteOptions(string(found.UID)))
	})
}

// inspect adds a finding for each thing that another apply would change. It changes nothing in the cluster.
func (r *run) inspect(ctx context.Context) error {
	return r.Step("check the objects and the agent", func() error {
		err := r.each(ctx, r.Cluster, func(p placed) error {
			if p.live == nil {
				r.Findings = append(r.Findings, fmt.Sprintf("create %s %s, which is missing", p.Kind, p.Name))
				return nil
			}
			if p.ObjectID == r.cluster() {
				for _, line := range unsettled(p.live, true) {
					r.Log("", "warning: %s", line)
				}
			}
			differences, err := r.Management.Kube.Differences(ctx, p.target, p.desired, p.live)
			if len(differences) > 0 {
				r.Findings = append(r.Findings,
					fmt.Sprintf("restore %s of %s %s", strings.Join(differences, ", "), p.Kind, p.Name))
			}
			return err
		})
		if err != nil {
			return err
		}
		cluster, err := r.connect(ctx)
		if err != nil {
			return err
		}
		return cluster.Inspect(ctx)
	})
}
