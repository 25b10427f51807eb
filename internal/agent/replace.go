package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// resolveInvalid handles an update that the API server has refused as invalid. A replacement is the last resort,
// and only for a field that the release changes. If nothing is applied, the item's result or the error says why.
func (s *objectSync) resolveInvalid(ctx context.Context, content *unstructured.Unstructured, refusal error) (*applyResult, error) {
	it := s.it
	diagnosis, err := s.dryRunner.Diagnose(ctx, kube.Refusal{
		Target:     it.target,
		Desired:    content,
		Live:       s.live,
		Err:        refusal,
		Previous:   it.lastAppliedContent(),
		AllowDrift: !it.neverApplied() && (it.isApplied() || !it.unit.grants.allows(v1.ActionReplace, it.ObjectID)),
	})
	switch {
	case apierrors.IsConflict(err):
		return nil, err
	case err != nil:
		s.Log.Warn("cannot tell why an update is refused", "object", it.ObjectID.String(), "error", it.explain(err))
	case diagnosis.Exclusive != nil:
		taken, err := s.Cluster.Ownership(it.target).TakeFields(ctx, s.live, diagnosis.Exclusive)
		if err != nil {
			return nil, fmt.Errorf("take over the fields that exclude the release's: %w", err)
		}
		s.live = taken
		return s.send(ctx, content)
	case diagnosis.Irreversible != nil:
		return s.applyExceptDrift(ctx, diagnosis, refusal)
	case diagnosis.Immutable && it.isApplied():
		it.retry(s.now, v1.ResultDiffers, "it differs, and cannot be changed back: "+it.explain(refusal))
		return nil, nil
	case diagnosis.Immutable && s.Cluster.ReplacementWouldSucceed(ctx, it.target, content, refusal):
		return nil, s.replace(ctx, refusal)
	}
	return nil, refusal
}

// applyExceptDrift applies all but the fields that someone has changed irreversibly.
func (s *objectSync) applyExceptDrift(ctx context.Context, diagnosis kube.Diagnosis, refusal error) (*applyResult, error) {
	result, err := s.send(ctx, diagnosis.Rest)
	if err != nil {
		return nil, err
	}
	var fields []string
	for _, field := range diagnosis.Irreversible {
		fields = append(fields, field.String())
	}
	drift := "it differs in " + strings.Join(fields, ", ") + ", which cannot be changed back: " + s.it.explain(refusal)
	result.drift = kube.Redact(s.it.Object, drift)
	return result, nil
}

// lastAppliedContent is lastApplied, decoded.
func (it *item) lastAppliedContent() *unstructured.Unstructured {
	object := it.lastApplied()
	if object == nil {
		return nil
	}
	content, _ := kube.Decode(*object, it.target) // It was decoded when it was applied.
	return content
}

// stopsBeingHeadless reports whether the release removes clusterIP: None from a Service.
// The API server would accept that update, and keep the Service headless.
func (s *objectSync) stopsBeingHeadless(content *unstructured.Unstructured) bool {
	if !s.it.Is("", "Service") || !isHeadless(s.live) || isHeadless(content) {
		return false
	}
	serviceType, _, _ := unstructured.NestedString(content.Object, "spec", "type")
	if serviceType == string(corev1.ServiceTypeExternalName) {
		return false
	}
	return s.it.unit.grants.allows(v1.ActionReplace, s.it.ObjectID) || isHeadless(s.it.lastAppliedContent())
}

func isHeadless(service *unstructured.Unstructured) bool {
	if service == nil {
		return false
	}
	address, _, _ := unstructured.NestedString(service.Object, "spec", "clusterIP")
	return address == corev1.ClusterIPNone
}

// replace deletes an object that cannot be updated, if a grant allows that. The pass that sees it gone creates it again.
func (s *objectSync) replace(ctx context.Context, refusal error) error {
	it := s.it
	granted := it.unit.grants.allows(v1.ActionReplace, it.ObjectID)
	self := it.metadata(s.live)
	annotation := keepAnnotation(self)
	switch {
	case annotation != "":
		return fmt.Errorf("it must be replaced, but is annotated %s; remove that to allow it (%s)", annotation, it.explain(refusal))
	case s.isOwn(it.ObjectID):
		return refusal
	case !granted && it.IsCRD(): // Nobody should be asked to delete all objects of a kind as if that were routine.
		return refusal
	case !granted:
		it.retry(s.now, v1.ResultNeedsReplacement, it.explain(refusal)+describeReplacement(self, s.declaredDataKinds()))
		return nil
	}
	if it.IsCRD() {
		allowed, err := s.mayDeleteCRD(ctx)
		if err != nil || !allowed {
			return err
		}
	}
	if err := s.deleteKeepingData(ctx, it, s.live); err != nil {
		return err
	}
	s.Log.Info("deleted, to be replaced", "object", it.ObjectID.String())
	it.forgetRun()
	it.retry(s.now, v1.ResultWaiting, "it is being replaced")
	return nil
}

// describeReplacement returns the end of a message that says what replacing an object would cost, or "".
func describeReplacement(object *kube.Metadata, dataKinds []v1.GroupKind) string {
	if object.IsStatefulSet() {
		return "; its claims stay, and so do the pods that still fit it"
	}
	loss := dataLoss(object, dataKinds)
	if loss == "" {
		return ""
	}
	return "; if it is replaced, " + loss
}

// mayDeleteCRD reports whether a CRD's objects may be deleted with it. They cannot be orphaned.
func (s *objectSync) mayDeleteCRD(ctx context.Context) (bool, error) {
	dependents, err := s.dependents(ctx, s.it.metadata(s.live))
	if err != nil {
		return false, err
	}
	for _, dependent := range dependents {
		isKeptLeftover := func(left *item) bool { return left.UID == dependent.UID && !left.Prunable }
		if isProtected(dependent) || slices.ContainsFunc(s.leftovers, isKeptLeftover) {
			return false, fmt.Errorf("it must be replaced, but that would take %s with it", dependent.ObjectID)
		}
	}
	return s.requireApproval(s.it, dependents, "replacing it"), nil
}
