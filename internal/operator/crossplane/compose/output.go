package compose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/xcrd"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Output is what a pipeline wants for an XR.
type Output struct {
	// Composite has the XR's identity, and the status that functions gave it.
	Composite  Object
	Connection map[string][]byte
	// Conditions start with Ready.
	Conditions []Condition
	// Resources are in the order of their names in the Composition. One that is new may have only a generateName.
	Resources []Object
	Results   []Result
	// SawSecrets is true if the functions were given a Secret, or data from one.
	SawSecrets bool
}

// reserved reports whether functions are forbidden to set a condition.
func reserved(condition string) bool {
	return condition == "Ready" || condition == "Synced" || condition == "Healthy"
}

func (o *Output) set(c Condition) {
	if i := slices.IndexFunc(o.Conditions, func(other Condition) bool { return other.Type == c.Type }); i >= 0 {
		o.Conditions[i] = c
	} else if !reserved(c.Type) {
		o.Conditions = append(o.Conditions, c)
	}
}

func (o *Output) warn(format string, args ...any) {
	o.Results = append(o.Results, Result{
		Problem: v1.Problem{Warning: true, Message: fmt.Sprintf(format, args...)},
	})
}

// finish fills in the XR, the resources and the Ready condition from the last step's desired state.
func (o *Output) finish(observed, desired State) error {
	if len(desired.Resources) > revision.MaxObjects {
		return fmt.Errorf("the XR exceeds the limit of %d resources", revision.MaxObjects)
	}
	xr := view(observed.Composite.Object)
	own := view(clone(desired.Composite.Object))
	own.SetGroupVersionKind(xr.GroupVersionKind())
	own.SetName(xr.GetName())
	own.SetNamespace(xr.GetNamespace())
	o.Composite = own.Object
	o.Connection = desired.Composite.Connection
	var unready []string
	for _, name := range slices.Sorted(maps.Keys(desired.Resources)) {
		resource := view(clone(desired.Resources[name].Object))
		if err := checkResource(resource); err != nil {
			return fmt.Errorf("resource %s: %w", name, err)
		}
		namespace := resource.GetNamespace()
		if xr.GetNamespace() != "" && namespace != "" && namespace != xr.GetNamespace() {
			o.warn("resource %s asks for namespace %s, but stays in that of its XR", name, problem.Quote(namespace))
		}
		old := view(observed.Resources[name].Object)
		if old.GroupVersionKind().GroupKind() == resource.GroupVersionKind().GroupKind() {
			if resource.GetName() != "" && resource.GetName() != old.GetName() {
				o.warn("resource %s keeps the name %s; for a new object, rename the resource in the Composition too",
					name, old.GetName())
			}
			resource.SetName(old.GetName())
			resource.SetNamespace(old.GetNamespace())
		}
		o.Resources = append(o.Resources, Own(xr.Object, name, resource.Object))
		if desired.Resources[name].Ready != Ready {
			unready = append(unready, name)
		}
	}
	o.Conditions = slices.Insert(o.Conditions, 0, readiness(desired.Composite.Ready, unready))
	return nil
}

// checkResource refuses metadata that the accessors of Unstructured would silently drop.
func checkResource(resource *unstructured.Unstructured) error {
	if resource.GetAPIVersion() == "" || resource.GetKind() == "" {
		return errors.New("it needs an apiVersion and a kind")
	}
	metadata, isMap := resource.Object["metadata"].(Object)
	if !isMap && resource.Object["metadata"] != nil {
		return errors.New("metadata must be a map")
	}
	texts := Object{
		"name": metadata["name"], "generateName": metadata["generateName"], "namespace": metadata["namespace"],
	}
	for _, key := range []string{"labels", "annotations"} {
		entries, isMap := metadata[key].(Object)
		if !isMap && metadata[key] != nil {
			return fmt.Errorf("metadata.%s must be a map", key)
		}
		for name, value := range entries {
			texts[key+"["+name+"]"] = value
		}
	}
	for _, place := range slices.Sorted(maps.Keys(texts)) {
		_, isText := texts[place].(string)
		if !isText && texts[place] != nil {
			return fmt.Errorf("metadata.%s must be text; put quotes around it, or convert it to a string", place)
		}
	}
	if err := checkSecret(resource.Object); err != nil {
		return err
	}
	isController := func(r metav1.OwnerReference) bool { return r.Controller != nil && *r.Controller }
	if slices.ContainsFunc(resource.GetOwnerReferences(), isController) {
		return errors.New("it names a controller in metadata.ownerReferences, but its XR is that")
	}
	return nil
}

// checkSecret names an invalid key of a Secret, since the API server's errors about Secrets are not shown.
func checkSecret(object Object) error {
	if !isSecret(object) || object["apiVersion"] != "v1" {
		return nil
	}
	for _, field := range []string{"data", "stringData"} {
		entries, _ := object[field].(Object)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			_, isText := entries[key].(string)
			if !isText && entries[key] != nil {
				return fmt.Errorf("%s.%s must be text; put quotes around it, or convert it to a string", field, key)
			}
		}
	}
	_, err := decodeValues(object["data"])
	return err
}

// Own gives an object the metadata of a resource that an XR has composed, and returns it.
func Own(composite Object, name string, object Object) Object {
	xr := view(composite)
	resource := view(object)
	inherited := xr.GetLabels()
	labels := map[string]string{}
	maps.Copy(labels, resource.GetLabels())
	root := cmp.Or(inherited[xcrd.LabelKeyNamePrefixForComposed], xr.GetName()) // XRs nest.
	labels[xcrd.LabelKeyNamePrefixForComposed] = root
	for key, field := range map[string]string{xcrd.LabelKeyClaimName: "name", xcrd.LabelKeyClaimNamespace: "namespace"} {
		value := cmp.Or(textAt(composite, "spec", "claimRef", field), inherited[key])
		if value != "" {
			labels[key] = value
		}
	}
	if object["metadata"] == nil {
		object["metadata"] = Object{}
	}
	resource.SetLabels(labels)
	xcrd.SetCompositionResourceName(resource, name)
	if resource.GetName() == "" && resource.GetGenerateName() == "" {
		resource.SetGenerateName(root + "-")
	}
	resource.SetNamespace(cmp.Or(xr.GetNamespace(), resource.GetNamespace()))
	resource.SetOwnerReferences(append(resource.GetOwnerReferences(),
		*metav1.NewControllerRef(xr, xr.GroupVersionKind())))
	return object
}

func readiness(declared Readiness, unready []string) Condition {
	const maxNamed = 3
	c := Condition{Type: "Ready", Status: "False", Reason: "Creating", ForClaim: true}
	switch {
	case declared == Unready:
	case declared == Ready || unready == nil:
		c.Status = "True"
		c.Reason = "Available"
	case len(unready) > maxNamed:
		c.Message = fmt.Sprintf("Unready resources: %s, and %d more",
			strings.Join(unready[:maxNamed], ", "), len(unready)-maxNamed)
	default:
		c.Message = "Unready resources: " + strings.Join(unready, ", ")
	}
	return c
}

// Status returns the status that functions have given the XR. show converts each condition.
func (o *Output) Status(show func(Condition) Object) Object {
	status, _ := o.Composite["status"].(Object)
	status = clone(status)
	conditions, _ := status["conditions"].([]any) // A template may write some itself.
	conditions = slices.DeleteFunc(conditions, func(item any) bool {
		written, _ := item.(Object)
		sameType := func(c Condition) bool { return c.Type == written["type"] }
		return reserved(textAt(written, "type")) || slices.ContainsFunc(o.Conditions, sameType)
	})
	for _, c := range o.Conditions {
		conditions = append(conditions, show(c))
	}
	status["conditions"] = conditions
	return status
}

// Since returns the condition as an entry of status.conditions, with the given lastTransitionTime.
func (c Condition) Since(transition string) Object {
	object := Object{"type": c.Type, "status": c.Status, "reason": c.Reason, "lastTransitionTime": transition}
	if c.Message != "" {
		object["message"] = c.Message
	}
	return object
}
