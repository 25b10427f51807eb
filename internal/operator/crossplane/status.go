package crossplane

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

// setStatus sets some fields and conditions, and leaves the others.
func (p *platform) setStatus(
	ctx context.Context, o *object, m *memory, fields compose.Object, conditions ...compose.Condition,
) error {
	all := control.MergeConditions(o, conditions...)
	next := o.DeepCopy()
	status := compose.Object{"conditions": all}
	maps.Copy(status, fields)
	for name, value := range status {
		control.SetField(next, value, "status", name)
	}
	if reflect.DeepEqual(o.Object, next.Object) {
		return nil
	}
	patch := client.MergeFromWithOptions(o, client.MergeFromWithOptimisticLock{})
	if err := p.client.Status().Patch(ctx, next, patch); err != nil {
		return client.IgnoreNotFound(err)
	}
	o.Object = next.Object
	m.version = next.GetResourceVersion()
	return nil
}

// applyStatus writes the whole status with server-side apply, so that a field which a function no longer sets is
// removed.
func (in instance) applyStatus(ctx context.Context, status compose.Object) error {
	if in.m.status == control.Digest(status, in.self.Object["status"]) {
		return nil
	}
	next := control.NewObject(in.self.GroupVersionKind())
	next.SetNamespace(in.self.GetNamespace())
	next.SetName(in.self.GetName())
	next.SetResourceVersion(in.self.GetResourceVersion())
	control.SetField(next, status, "status")
	err := in.client.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(next), client.ForceOwnership)
	if err != nil {
		return fmt.Errorf("write the status: %w", err)
	}
	in.m.writes.Allow()
	in.m.status = control.Digest(status, next.Object["status"])
	in.m.version = next.GetResourceVersion()
	return nil
}

// fail reports an error in an event and in the Synced condition. Ready stays as it is, like the resources.
func (in instance) fail(ctx context.Context, cause error) error {
	in.recordEvents(in.self, in.m, event{true, "ComposeResources", cause.Error()})
	conditions := []compose.Condition{
		{Type: "Synced", Status: "False", Reason: "ReconcileError", Message: cause.Error()},
	}
	if compose.FindCondition(in.self.Object, "Ready") == nil {
		conditions = append(conditions, compose.Condition{Type: "Ready", Status: "False", Reason: "Creating"})
	}
	in.m.writes.Allow()
	return in.setStatus(ctx, in.self, in.m, nil, conditions...)
}

// verdict is the status of an XRD or a Composition.
type verdict struct {
	// stalled is true if waiting will not help.
	ready, stalled  bool
	reason, message string
	more            []compose.Condition
}

// setVerdict writes a verdict in the form that kstatus reads.
func (p *platform) setVerdict(ctx context.Context, o *object, m *memory, fields compose.Object, v verdict) error {
	word := map[bool]string{true: "True", false: "False"}
	stalled := compose.Condition{Type: "Stalled", Status: word[v.stalled], Reason: v.reason}
	var pending []event
	if v.stalled {
		stalled.Message = v.message
		pending = []event{{true, v.reason, v.message}}
	}
	p.recordEvents(o, m, pending...)
	status := compose.Object{"observedGeneration": o.GetGeneration()}
	maps.Copy(status, fields)
	ready := compose.Condition{Type: "Ready", Status: word[v.ready], Reason: v.reason, Message: v.message}
	return p.setStatus(ctx, o, m, status, append(v.more, stalled, ready)...)
}

// event is a Kubernetes Event about the reconciled object.
type event struct {
	warning         bool
	reason, message string
}

// recordEvents records the events that the last reconcile did not record.
func (p *platform) recordEvents(o *object, m *memory, pending ...event) {
	for _, r := range pending {
		if slices.Contains(m.lastEvents, r) {
			continue
		}
		kind := corev1.EventTypeNormal
		if r.warning {
			kind = corev1.EventTypeWarning
		}
		// The recorder merges events with the same reason and action, whatever their messages are.
		action := fmt.Sprintf("Reconcile-%.4x", control.Digest(r.message))
		p.events.Eventf(o.DeepCopy(), nil, kind, r.reason, action, "%s", control.ShortMessage(r.message))
	}
	m.lastEvents = pending
}
