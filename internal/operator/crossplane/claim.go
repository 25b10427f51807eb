package crossplane

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"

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
	return key{
		GroupKind: schema.FromAPIVersionAndKind(ref["apiVersion"], ref["kind"]).GroupKind(),
		Namespace: ref["namespace"],
		Name:      ref["name"],
	}
}

func (p *platform) enqueueClaim(xr *object) {
	claim := claimOf(xr)
	if claim.Name != "" {
		p.xrQueue.Add(claim)
	}
}

// boundXR returns the name of a claim's XR, and that XR if it exists.
func (in instance) boundXR(ctx context.Context) (name string, xr *object, err error) {
	const maxPrefix = 52
	own := in.self.GetName()
	sum := sha256.Sum256([]byte(in.self.GetUID()))
	generated := fmt.Sprintf("%s-%x", own[:min(len(own), maxPrefix)], sum[:5])
	name = cmp.Or(control.StringField(in.self, "spec", "resourceRef", "name"), generated)
	kind := in.d.GetCompositeGroupVersionKind()
	if cached, _ := control.Get(ctx, in.own, kind, "", name); cached != nil {
		return name, cached, nil
	}
	xr, err = control.Get(ctx, in.live, kind, "", name) // The cache may not have a new one yet.
	if err != nil {
		return "", nil, err
	}
	return name, xr, nil
}

// bind applies a claim's XR, and copies the XR's status and connection Secret to the claim.
func (in instance) bind(ctx context.Context) error {
	name, xr, err := in.boundXR(ctx)
	if err != nil {
		return err
	}
	if xr != nil && claimOf(xr) != control.KeyOf(in.self) {
		return fmt.Errorf("%s %s exists and is not this claim's, so it is not taken over", xr.GetKind(), name)
	}
	desired := in.compositeFor(name)
	err = in.edit(ctx, in.self, in.m, func(claim *object) {
		controllerutil.AddFinalizer(claim, finalizer)
		ref := compose.Object{"apiVersion": desired.GetAPIVersion(), "kind": desired.GetKind(), "name": name}
		control.SetField(claim, ref, "spec", "resourceRef")
		// The claim shows what was chosen for it, unless it makes the choice itself.
		for _, field := range []string{"compositionRef", "compositionRevisionRef"} {
			chosen := control.StringField(cmp.Or(xr, desired), "spec", field, "name")
			if chosen != "" && control.StringField(desired, "spec", field, "name") == "" {
				control.SetField(claim, chosen, "spec", field, "name")
			}
		}
	})
	if err != nil {
		return err
	}
	wrote, err := in.apply(ctx, in.m, target{desired, xr})
	if wrote || err != nil {
		in.m.writes.Allow()
		// The XR's watch enqueues the claim sooner, unless that write has changed nothing.
		in.xrQueue.AddAfter(control.KeyOf(in.self), shortDelay)
		return err
	}
	if err := in.copySecret(ctx, xr); err != nil {
		return err
	}
	return in.applyStatus(ctx, in.statusFrom(xr))
}

// notInherited matches the labels and annotations that are about the claim itself.
var notInherited = regexp.MustCompile(`^(.*\.)?(kubernetes\.io|k8s\.io|fluxcd\.io|argoproj\.io)/|^crossplane\.io/(composite|composition-resource-name|paused)$`)

// compositeFor returns the XR that a claim asks for.
func (in instance) compositeFor(name string) *object {
	claim := in.self
	xr := control.NewObject(in.d.GetCompositeGroupVersionKind())
	xr.SetName(name)
	metadata := map[string]map[string]string{"labels": claim.GetLabels(), "annotations": claim.GetAnnotations()}
	for field, entries := range metadata {
		for key, value := range entries {
			if !notInherited.MatchString(key) {
				control.SetField(xr, value, "metadata", field, key)
			}
		}
	}
	control.SetField(xr, claim.GetName(), "metadata", "labels", xcrd.LabelKeyClaimName)
	control.SetField(xr, claim.GetNamespace(), "metadata", "labels", xcrd.LabelKeyClaimNamespace)
	spec, _, _ := unstructured.NestedMap(claim.Object, "spec")
	for _, field := range []string{"resourceRef", "resourceRefs", "writeConnectionSecretToRef", "compositeDeletePolicy"} {
		delete(spec, field)
	}
	if in.d.Spec.EnforcedCompositionRef != nil {
		delete(spec, "compositionRef")
	}
	if cmp.Or(control.StringField(claim, "spec", "compositionUpdatePolicy"), in.d.UpdatePolicy()) != "Manual" {
		delete(spec, "compositionRevisionRef")
	}
	xr.Object["spec"] = spec
	ref := compose.Object{
		"apiVersion": claim.GetAPIVersion(), "kind": claim.GetKind(),
		"namespace": claim.GetNamespace(), "name": claim.GetName(),
	}
	control.SetField(xr, ref, "spec", "claimRef")
	return xr
}

// copySecret copies the XR's connection Secret to the claim's namespace.
func (in instance) copySecret(ctx context.Context, xr *object) error {
	name := control.StringField(in.self, "spec", "writeConnectionSecretToRef", "name")
	from, _, _ := unstructured.NestedStringMap(xr.Object, "spec", "writeConnectionSecretToRef")
	if name == "" || from["name"] == "" {
		return nil
	}
	source, err := in.read(ctx, schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, from["namespace"], from["name"])
	if err != nil {
		return err
	}
	if source == nil || !metav1.IsControlledBy(source, xr) {
		return nil
	}
	secret := compose.ConnectionSecret("", name, nil)
	if data := source.Object["data"]; data != nil {
		secret["data"] = data
	}
	targets, err := in.locate(ctx, []compose.Object{compose.Own(in.self.Object, connectionResource, secret)}, nil)
	if err != nil {
		return err
	}
	_, err = in.converge(ctx, nil, targets)
	return err
}

// statusFrom returns a claim's status. It includes Synced, so that a user who sees only the claim learns why its XR
// fails.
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
	own["conditions"] = conditions
	own["observedGeneration"] = int64(-1)
	if status["observedGeneration"] == xr.GetGeneration() {
		own["observedGeneration"] = in.self.GetGeneration()
	}
	return own
}

// unbind deletes the XR of a claim that is being deleted. Kubernetes collects its Secret.
func (in instance) unbind(ctx context.Context) error {
	_, xr, err := in.boundXR(ctx)
	if err != nil {
		return err
	}
	if xr != nil && claimOf(xr) == control.KeyOf(in.self) {
		if err := in.delete(ctx, xr); err != nil {
			return err
		}
		if control.StringField(in.self, "spec", "compositeDeletePolicy") == "Foreground" {
			return nil // The finalizer stays until the XR is gone.
		}
	}
	return in.removeFinalizer(ctx, in.self, in.m)
}
