package crossplane

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	xpv1 "github.com/crossplane/crossplane/apis/v2/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

// compositionController reconciles Compositions: it creates their revisions, and reports how their XRs take the newest.
type compositionController struct{ *platform }

func (c compositionController) reconcile(ctx context.Context, k key) (reconcile.Result, error) {
	composition, m, err := c.fetch(ctx, crossplaneKind(compositionKind), k)
	if composition == nil || composition.GetDeletionTimestamp() != nil {
		return reconcile.Result{}, err
	}
	revision, err := c.revise(ctx, composition)
	if revision == nil { // Its watch fires when the cache has it.
		return requeue(shortDelay, err)
	}
	ready := compose.FindCondition(composition.Object, "Ready")
	if ready["status"] == "True" && ready["observedGeneration"] == composition.GetGeneration() &&
		control.StringField(composition, "status", "revision") == revision.GetName() {
		return reconcile.Result{}, nil // What fails from now on is not due to this change.
	}
	v, err := c.assess(ctx, revision)
	if err != nil {
		return requeue(0, err)
	}
	return requeue(shortDelay, c.setVerdict(ctx, composition, m, compose.Object{"revision": revision.GetName()}, v))
}

// revise ensures that the newest revision has the Composition's content, and returns it. An older revision with that
// content gets a new number. It returns nil if it has had to write.
func (c compositionController) revise(ctx context.Context, composition *object) (*object, error) {
	content, _ := json.Marshal([]any{composition.GetLabels(), composition.Object["spec"]}) // It was read from JSON.
	hash := fmt.Sprintf("%x", sha256.Sum256(content))
	next := control.NewObject(crossplaneKind(revisionKind))
	next.SetName(composition.GetName() + "-" + hash[:7])
	revisions, err := c.revisionsOf(ctx, composition)
	if err != nil {
		return nil, err
	}
	number := int64(1)
	if len(revisions) > 0 {
		newest := &revisions[0]
		if newest.GetName() == next.GetName() && metav1.IsControlledBy(newest, composition) {
			return newest, nil
		}
		number = numberOf(newest) + 1
	}
	spec, _, _ := unstructured.NestedMap(composition.Object, "spec")
	spec["revision"] = number
	labels := map[string]string{}
	maps.Copy(labels, composition.GetLabels())
	labels[xpv1.LabelCompositionName] = composition.GetName()
	labels[xpv1.LabelCompositionHash] = hash[:63]
	next.SetLabels(labels)
	next.SetOwnerReferences([]metav1.OwnerReference{
		*metav1.NewControllerRef(composition, composition.GroupVersionKind()),
	})
	next.Object["spec"] = spec
	return nil, control.Apply(ctx, c.client, next)
}

// assess returns whether the XRs that follow a revision have been composed by it without failing. A rollout waits for
// that.
func (c compositionController) assess(ctx context.Context, revision *object) (verdict, error) {
	kind := compositeOf(revision)
	d := c.definition(kind.GroupKind())
	if _, err := c.pipeline(revision); err != nil {
		return verdict{reason: "InvalidPipeline", message: err.Error(), stalled: true}, nil
	}
	if d == nil || d.GetCompositeGroupVersionKind() != kind {
		return verdict{
			reason:  "NoDefinition",
			message: fmt.Sprintf("no established XRD makes %s of %s referenceable", kind.Kind, kind.GroupVersion()),
		}, nil
	}
	xrs, err := control.List(ctx, c.own, kind)
	if err != nil {
		return verdict{}, err
	}
	var pending, failing []string
	for i := range xrs {
		xr := &xrs[i]
		chosen, _ := c.choose(ctx, d, xr) // An XR that cannot choose does not follow this revision.
		if chosen == nil || chosen.GetName() != revision.GetName() || paused(xr) || xr.GetDeletionTimestamp() != nil {
			continue
		}
		synced := compose.FindCondition(xr.Object, "Synced")
		message, _ := synced["message"].(string)
		switch {
		case !strings.HasPrefix(message, byRevision(revision)):
			pending = append(pending, nameOf(xr))
		case synced["status"] == "False" && hasSynced(xr):
			failing = append(failing, nameOf(xr))
		}
	}
	slices.Sort(failing)
	switch {
	case failing != nil:
		return verdict{
			reason:  "HarmsCompositeResources",
			message: "this revision fails for " + problem.Names("XR", failing),
			stalled: true,
		}, nil
	case pending != nil:
		return verdict{reason: "Progressing", message: "some XRs have not been composed by this revision yet"}, nil
	}
	return verdict{ready: true, reason: "Available"}, nil
}

// byRevision returns the prefix of the message in an XR's Synced condition.
func byRevision(revision *object) string { return "revision " + revision.GetName() + ": " }
