package crossplane

import (
	"cmp"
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
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

func (p *platform) reconcileComposition(ctx context.Context, k key) (reconcile.Result, error) {
	composition, m, err := p.fetch(ctx, crossplaneKind(compositionKind), k)
	if composition == nil || composition.GetDeletionTimestamp() != nil {
		return reconcile.Result{}, err
	}
	revision, err := p.revise(ctx, composition)
	if revision == nil { // Its watch tells when the cache has it.
		return again(soon, err)
	}
	if ready := compose.FindCondition(composition.Object, "Ready"); ready["status"] == "True" && ready["observedGeneration"] == composition.GetGeneration() &&
		control.Text(composition, "status", "revision") == revision.GetName() {
		return reconcile.Result{}, nil // What fails from now on is not due to this change.
	}
	v, err := p.assess(ctx, revision)
	if err != nil {
		return again(0, err)
	}
	return again(soon, p.judge(ctx, composition, m, compose.Object{"revision": revision.GetName()}, v))
}

func numberOf(revision *object) int64 {
	number, _, _ := unstructured.NestedInt64(revision.Object, "spec", "revision")
	return number
}

// revisionsOf returns those of a Composition, the newest first.
func (p *platform) revisionsOf(ctx context.Context, composition *object) ([]object, error) {
	all, err := control.List(ctx, p.own, crossplaneKind(revisionKind), client.MatchingLabels{xpv1.LabelCompositionName: composition.GetName()})
	slices.SortFunc(all, func(a, b object) int {
		return cmp.Or(cmp.Compare(numberOf(&b), numberOf(&a)), cmp.Compare(a.GetName(), b.GetName()))
	})
	return all, err
}

// revise makes the newest revision one with the Composition's content, by a new number if there is an old one with that. It returns nil if it has had to write.
func (p *platform) revise(ctx context.Context, composition *object) (*object, error) {
	content, _ := json.Marshal([]any{composition.GetLabels(), composition.Object["spec"]}) // It was read from JSON.
	hash := fmt.Sprintf("%x", sha256.Sum256(content))
	next := control.Blank(crossplaneKind(revisionKind))
	next.SetName(composition.GetName() + "-" + hash[:7])
	revisions, err := p.revisionsOf(ctx, composition)
	spec, _, _ := unstructured.NestedMap(composition.Object, "spec")
	switch spec["revision"] = int64(1); {
	case err != nil:
		return nil, err
	case len(revisions) > 0 && revisions[0].GetName() == next.GetName() && metav1.IsControlledBy(&revisions[0], composition):
		return &revisions[0], nil
	case len(revisions) > 0:
		spec["revision"] = numberOf(&revisions[0]) + 1
	}
	labels := map[string]string{}
	maps.Copy(labels, composition.GetLabels())
	labels[xpv1.LabelCompositionName], labels[xpv1.LabelCompositionHash] = composition.GetName(), hash[:63]
	next.SetLabels(labels)
	next.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(composition, composition.GroupVersionKind())})
	next.Object["spec"] = spec
	return nil, control.Apply(ctx, p.client, next)
}

// assess tells whether the XRs that follow a revision have taken it without harm. A rollout goes by that.
func (p *platform) assess(ctx context.Context, revision *object) (verdict, error) {
	kind := compositeOf(revision)
	d := p.definition(kind.GroupKind())
	if _, err := p.pipeline(revision); err != nil {
		return verdict{reason: "InvalidPipeline", message: err.Error(), stalled: true}, nil
	}
	if d == nil || d.GetCompositeGroupVersionKind() != kind {
		return verdict{reason: "NoDefinition", message: fmt.Sprintf("no established XRD makes %s of %s referenceable", kind.Kind, kind.GroupVersion())}, nil
	}
	xrs, err := control.List(ctx, p.own, kind)
	var pending, harmed []string
	for i := range xrs {
		xr := &xrs[i]
		if chosen, _ := p.choose(ctx, d, xr); chosen == nil || chosen.GetName() != revision.GetName() || paused(xr) || xr.GetDeletionTimestamp() != nil {
			continue
		}
		synced := compose.FindCondition(xr.Object, "Synced")
		message, _ := synced["message"].(string)
		switch {
		case !strings.HasPrefix(message, byRevision(revision)):
			pending = append(pending, nameOf(xr))
		case synced["status"] == "False" && hasSynced(xr):
			harmed = append(harmed, nameOf(xr))
		}
	}
	slices.Sort(harmed)
	switch {
	case harmed != nil:
		return verdict{reason: "HarmsCompositeResources", message: "this revision fails for " + problem.Names("XR", harmed), stalled: true}, err
	case pending != nil:
		return verdict{reason: "Progressing", message: "some XRs have not been composed by this revision yet"}, err
	}
	return verdict{ready: true, reason: "Available"}, err
}

// byRevision starts the message of an XR's condition Synced.
func byRevision(revision *object) string { return "revision " + revision.GetName() + ": " }
