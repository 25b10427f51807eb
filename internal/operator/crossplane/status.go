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
func (p *platform) setStatus(ctx context.Context, o *object, m *memory, fields compose.Object, conditions ...compose.Condition) error {
	all := control.MergeConditions(o, conditions...)
	next, status := o.DeepCopy(), compose.Object{"conditions": all}
	maps.Copy(status, fields)
	for name, value := range status {
		control.Put(next, value, "status", name)
	}
	if reflect.DeepEqual(o.Object, next.Object) {
		return nil
	}
	if err := p.client.Status().Patch(ctx, next, client.MergeFromWithOptions(o, client.MergeFromWithOptimisticLock{})); err != nil {
		return client.IgnoreNotFound(err)
	}
	o.Object, m.version = next.Object, next.GetResourceVersion()
	return nil
}

// applyStatus makes a status all that the operator has to say, so that what a function no longer sets goes.
func (in instance) applyStatus(ctx context.Context, status compose.Object) error {
	if in.m.status == control.Digest(status, in.self.Object["status"]) {
		return nil
	}
	next := control.Blank(in.self.GroupVersionKind())
	next.SetNamespace(in.self.GetNamespace())
	next.SetName(in.self.GetName())
	next.SetResourceVersion(in.self.GetResourceVersion())
	control.Put(next, status, "status")
	if err := in.client.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(next), client.ForceOwnership); err != nil {
		return fmt.Errorf("write the status: %w", err)
	}
	in.m.writes.Allow()
	in.m.status, in.m.version = control.Digest(status, next.Object["status"]), next.GetResourceVersion()
	return nil
}

// fail says why an XR or claim is not as it should be. Its readiness stays, as its resources do.
func (in instance) fail(ctx context.Context, cause error) error {
	in.say(in.self, in.m, remark{true, "ComposeResources", cause.Error()})
	conditions := []compose.Condition{{Type: "Synced", Status: "False", Reason: "ReconcileError", Message: cause.Error()}}
	if compose.FindCondition(in.self.Object, "Ready") == nil {
		conditions = append(conditions, compose.Condition{Type: "Ready", Status: "False", Reason: "Creating"})
	}
	in.m.writes.Allow()
	return in.setStatus(ctx, in.self, in.m, nil, conditions...)
}

// verdict is how an XRD or a Composition stands.
type verdict struct {
	// stalled tells that waiting will not help.
	ready, stalled  bool
	reason, message string
	more            []compose.Condition
}

// judge writes a verdict in the form that kstatus reads.
func (p *platform) judge(ctx context.Context, o *object, m *memory, fields compose.Object, v verdict) error {
	word := map[bool]string{true: "True", false: "False"}
	stalled, remarks := compose.Condition{Type: "Stalled", Status: word[v.stalled], Reason: v.reason}, []remark{}
	if v.stalled {
		stalled.Message, remarks = v.message, []remark{{true, v.reason, v.message}}
	}
	p.say(o, m, remarks...)
	status := compose.Object{"observedGeneration": o.GetGeneration()}
	maps.Copy(status, fields)
	return p.setStatus(ctx, o, m, status, append(v.more, stalled, compose.Condition{Type: "Ready", Status: word[v.ready], Reason: v.reason, Message: v.message})...)
}

// remark is an event.
type remark struct {
	warning         bool
	reason, message string
}

// say records the remarks that the last reconcile did not make.
func (p *platform) say(o *object, m *memory, remarks ...remark) {
	for _, r := range remarks {
		if kind := map[bool]string{true: corev1.EventTypeWarning, false: corev1.EventTypeNormal}[r.warning]; !slices.Contains(m.said, r) {
			// The recorder takes events with the same reason and action for repeats, whatever they say.
			p.events.Eventf(o.DeepCopy(), nil, kind, r.reason, fmt.Sprintf("Reconcile-%.4x", control.Digest(r.message)), "%s", control.Brief(r.message))
		}
	}
	m.said = remarks
}
