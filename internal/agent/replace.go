package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// overcome deals with an update that the API server has refused as invalid. A replacement is the last
// resort, and only for a field that the release changes. If nothing is applied, the item or the error says why.
func (l *look) overcome(ctx context.Context, content *unstructured.Unstructured, refusal error) (*written, error) {
	it := l.it
	diagnosis, err := l.rehearsal.Diagnose(ctx, kube.Refusal{
		Target: it.target, Desired: content, Live: l.live, Err: refusal,
		Former: l.formerContent(), MayYield: it.Fingerprint != "" && (it.current() || !l.granted(v1.ActionReplace, it.ObjectID)),
	})
	switch {
	case apierrors.IsConflict(err):
		return nil, err
	case err != nil:
		l.Log.Warn("cannot tell why an update is refused", "object", it.ObjectID.String(), "error", it.explain(err))
	case diagnosis.Rivals != nil:
		displaced, err := l.Cluster.Displace(ctx, it.target, l.live, diagnosis.Rivals)
		if err != nil {
			return nil, err
		}
		l.live = displaced
		return l.send(ctx, content)
	case diagnosis.Irreversible != nil:
		return l.applyAround(ctx, diagnosis, refusal)
	case diagnosis.Immutable && it.current():
		it.retry(l.now, v1.ResultDiffers, "it differs, and cannot be changed back: "+it.explain(refusal))
		return nil, nil
	case diagnosis.Immutable && l.Cluster.OnlyReplacing(ctx, it.target, content, refusal):
		return nil, l.replace(ctx, refusal)
	}
	return nil, refusal
}

// stopsBeingHeadless reports whether the release takes clusterIP: None out of a Service. The API server would accept that, and keep it.
func (l *look) stopsBeingHeadless(content *unstructured.Unstructured) bool {
	headless := func(service *unstructured.Unstructured) bool {
		if service == nil {
			return false
		}
		address, _, _ := unstructured.NestedString(service.Object, "spec", "clusterIP")
		return address == corev1.ClusterIPNone
	}
	if !l.it.Is("", "Service") || !headless(l.live) || headless(content) {
		return false
	}
	kind, _, _ := unstructured.NestedString(content.Object, "spec", "type")
	return kind != string(corev1.ServiceTypeExternalName) && (l.granted(v1.ActionReplace, l.it.ObjectID) || headless(l.formerContent()))
}

// formerContent returns what the agent has last applied, or nil if that is not known.
func (l *look) formerContent() *unstructured.Unstructured {
	object := l.it.lastApplied()
	if object == nil {
		return nil
	}
	former, _ := kube.Decode(*object, l.it.target) // It was decoded when it was applied.
	return former
}

// applyAround applies all but the fields that someone has changed for good.
func (l *look) applyAround(ctx context.Context, diagnosis kube.Diagnosis, refusal error) (*written, error) {
	result, err := l.send(ctx, diagnosis.Rest)
	if err != nil {
		return nil, err
	}
	var fields []string
	for _, field := range diagnosis.Irreversible {
		fields = append(fields, field.String())
	}
	result.drift = kube.Redact(l.it.Object, "it differs in "+strings.Join(fields, ", ")+
		", which cannot be changed back: "+l.it.explain(refusal))
	return result, nil
}

// replace deletes an object that cannot be updated, if a grant names it. Its deletion brings the next look.
func (l *look) replace(ctx context.Context, refusal error) error {
	it, granted := l.it, l.granted(v1.ActionReplace, l.it.ObjectID)
	self := it.metadata(l.live)
	switch mark := keepMark(self); {
	case mark != "":
		return fmt.Errorf("it must be replaced, but is annotated %s; remove that to allow it (%s)", mark, it.explain(refusal))
	case l.isOwn(it.ObjectID) || !granted && it.IsCRD(): // Nobody should be asked to delete all objects of a kind as if that were routine.
		return refusal
	case !granted:
		it.retry(l.now, v1.ResultNeedsReplacement, it.explain(refusal)+l.costOfReplacing(self))
		return nil
	}
	if it.IsCRD() {
		if allowed, err := l.mayEmptyKind(ctx); !allowed {
			return err
		}
	}
	if err := l.deleteSparingData(ctx, it, l.live); err != nil {
		return err
	}
	l.Log.Info("deleted, to be replaced", "object", it.ObjectID.String())
	it.Done, it.Work, it.Failure = false, "", ""
	it.retry(l.now, v1.ResultWaiting, "it is being replaced")
	return nil
}

func (l *look) costOfReplacing(self *kube.Metadata) string {
	if self.IsStatefulSet() {
		return "; its claims stay, and so do the pods that still fit it"
	}
	if cost := costOf(self, l.release.DataKinds); cost != "" {
		return "; if it is replaced, " + cost
	}
	return ""
}

// mayEmptyKind reports whether a CRD's objects may go with it. They cannot be orphaned.
func (l *look) mayEmptyKind(ctx context.Context) (bool, error) {
	dependents, err := l.dependents(ctx, l.it.metadata(l.live))
	if err != nil {
		return false, err
	}
	for _, dependent := range dependents {
		if mustStay(dependent) || slices.ContainsFunc(l.leftovers, func(left *item) bool { return left.UID == dependent.UID && !left.Prunable }) {
			return false, errors.New("it must be replaced, but that would take " + dependent.ObjectID.String() + " with it")
		}
	}
	return l.approved(l.unnamedLosses(l.it, dependents), "replacing it"), nil
}

// approved reports whether a step loses nothing that no grant names. Otherwise it asks for that.
func (l *look) approved(losses []v1.DataLoss, step string) bool {
	if losses == nil {
		return true
	}
	l.it.retry(l.now, v1.ResultDiffers, step+" would delete "+listLosses(losses)+", which no approval has named")
	l.it.losses = losses
	return false
}
