package crossplane

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/xcrd"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

// claimOf returns the key of an XR's claim, which has no name if there is none.
func claimOf(xr *object) key {
	ref, _, _ := unstructured.NestedStringMap(xr.Object, "spec", "claimRef")
	return key{GroupKind: schema.FromAPIVersionAndKind(ref["apiVersion"], ref["kind"]).GroupKind(), Namespace: ref["namespace"], Name: ref["name"]}
}

func (p *platform) wakeClaim(xr *object) {
	if claim := claimOf(xr); claim.Name != "" {
		p.xrQueue.Add(claim)
	}
}

// claimed returns the name of a claim's XR, and that XR if it exists.
func (in instance) claimed(ctx context.Context) (name string, xr *object, err error) {
	const longestPrefix = 52
	own, sum := in.self.GetName(), sha256.Sum256([]byte(in.self.GetUID()))
	name = cmp.Or(control.Text(in.self, "spec", "resourceRef", "name"), fmt.Sprintf("%s-%x", own[:min(len(own), longestPrefix)], sum[:5]))
	if xr, err = control.Get(ctx, in.own, in.d.GetCompositeGroupVersionKind(), "", name); xr == nil {
		xr, err = control.Get(ctx, in.live, in.d.GetCompositeGroupVersionKind(), "", name)
	}
	return name, xr, err
}

// bind keeps an XR as its claim asks, and shows the claim what has come of it.
func (in instance) bind(ctx context.Context) error {
	name, xr, err := in.claimed(ctx)
	if err != nil {
		return err
	}
	if xr != nil && claimOf(xr) != control.KeyOf(in.self) {
		return fmt.Errorf("%s %s exists and is not this claim's, so it is not taken over", xr.GetKind(), name)
	}
	desired := in.compositeFor(name)
	err = in.edit(ctx, in.self, in.m, func(claim *object) {
		controllerutil.AddFinalizer(claim, finalizer)
		control.Put(claim, compose.Object{"apiVersion": desired.GetAPIVersion(), "kind": desired.GetKind(), "name": name}, "spec", "resourceRef")
		for _, field := range []string{"compositionRef", "compositionRevisionRef"} { // It shows what was chosen for it, unless it chooses itself.
			if chosen := control.Text(cmp.Or(xr, desired), "spec", field, "name"); chosen != "" && control.Text(desired, "spec", field, "name") == "" {
				control.Put(claim, chosen, "spec", field, "name")
			}
		}
	})
	if err != nil {
		return err
	}
	if wrote, err := in.apply(ctx, in.m, target{desired, xr}); wrote || err != nil {
		in.m.writes.Allow()
		in.xrQueue.AddAfter(control.KeyOf(in.self), soon) // The XR wakes it sooner, unless that write has changed nothing.
		return err
	}
	if err := in.copySecret(ctx, xr); err != nil {
		return err
	}
	return in.applyStatus(ctx, in.statusFrom(xr))
}

// notInherited matches the labels and annotations that are about the claim itself.
var notInherited = regexp.MustCompile(`^(.*\.)?(kubernetes\.io|k8s\.io|fluxcd\.io|argoproj\.io)/|^crossplane\.io/(composite|composition-resource-name|paused)$`)

func (in instance) compositeFor(name string) *object {
	claim, xr := in.self, control.Blank(in.d.GetCompositeGroupVersionKind())
	xr.SetName(name)
	for field, entries := range map[string]map[string]string{"labels": claim.GetLabels(), "annotations": claim.GetAnnotations()} {
		for key, value := range entries {
			if !notInherited.MatchString(key) {
				control.Put(xr, value, "metadata", field, key)
			}
		}
	}
	control.Put(xr, claim.GetName(), "metadata", "labels", xcrd.LabelKeyClaimName)
	control.Put(xr, claim.GetNamespace(), "metadata", "labels", xcrd.LabelKeyClaimNamespace)
	spec, _, _ := unstructured.NestedMap(claim.Object, "spec")
	maps.DeleteFunc(spec, func(field string, _ any) bool {
		return slices.Contains([]string{"resourceRef", "resourceRefs", "writeConnectionSecretToRef", "compositeDeletePolicy"}, field) ||
			field == "compositionRef" && in.d.Spec.EnforcedCompositionRef != nil ||
			field == "compositionRevisionRef" && cmp.Or(control.Text(claim, "spec", "compositionUpdatePolicy"), in.d.UpdatePolicy()) != "Manual"
	})
	xr.Object["spec"] = spec
	control.Put(xr, compose.Object{"apiVersion": claim.GetAPIVersion(), "kind": claim.GetKind(), "namespace": claim.GetNamespace(), "name": claim.GetName()}, "spec", "claimRef")
	return xr
}

// copySecret gives the claim's namespace the connection details of its XR.
func (in instance) copySecret(ctx context.Context, xr *object) error {
	name, kind := control.Text(in.self, "spec", "writeConnectionSecretToRef", "name"), schema.GroupVersionKind{Version: "v1", Kind: "Secret"}
	from, _, _ := unstructured.NestedStringMap(xr.Object, "spec", "writeConnectionSecretToRef")
	if name == "" || from["name"] == "" {
		return nil
	}
	source, err := in.read(ctx, kind, from["namespace"], from["name"])
	if source == nil || !metav1.IsControlledBy(source, xr) {
		return err
	}
	secret := compose.ConnectionSecret("", name, nil)
	if data := source.Object["data"]; data != nil {
		secret["data"] = data
	}
	targets, err := in.locate(ctx, []compose.Object{compose.Own(in.self.Object, connectionResource, secret)}, nil)
	if err == nil {
		_, err = in.converge(ctx, nil, targets)
	}
	return err
}

// statusFrom has Synced too, since whoever may see only the claim must learn why its XR fails.
func (in instance) statusFrom(xr *object) compose.Object {
	status, _, _ := unstructured.NestedMap(xr.Object, "status")
	types, _, _ := unstructured.NestedStringSlice(xr.Object, "status", "claimConditionTypes")
	own := compose.Object{}
	maps.Copy(own, status)
	delete(own, "claimConditionTypes")
	conditions := []any{}
	for _, name := range append([]string{"Ready", "Synced"}, types...) {
		if c := compose.FindCondition(xr.Object, name); c != nil {
			c = maps.Clone(c)
			delete(c, "observedGeneration")
			conditions = append(conditions, c)
		}
	}
	if own["conditions"], own["observedGeneration"] = conditions, int64(-1); status["observedGeneration"] == xr.GetGeneration() {
		own["observedGeneration"] = in.self.GetGeneration()
	}
	return own
}

// unbind deletes the XR of a claim that is being deleted. Kubernetes collects its Secret.
func (in instance) unbind(ctx context.Context) error {
	_, xr, err := in.claimed(ctx)
	if xr != nil && claimOf(xr) == control.KeyOf(in.self) {
		if err = in.delete(ctx, xr); control.Text(in.self, "spec", "compositeDeletePolicy") == "Foreground" {
			return err
		}
	}
	if err != nil {
		return err
	}
	return in.release(ctx, in.self, in.m)
}
