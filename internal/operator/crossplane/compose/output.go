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
	// SawSecrets tells that the functions were given a Secret, or what one holds.
	SawSecrets bool
}

// reserved reports whether a condition is not for functions to set.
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
	o.Results = append(o.Results, Result{Problem: v1.Problem{Warning: true, Message: fmt.Sprintf(format, args...)}})
}

func (o *Output) finish(observed, desired State) error {
	if len(desired.Resources) > revision.MaxObjects {
		return fmt.Errorf("the XR passes the limit of %d resources", revision.MaxObjects)
	}
	xr, own := view(observed.Composite.Object), view(clone(desired.Composite.Object))
	own.SetGroupVersionKind(xr.GroupVersionKind())
	own.SetName(xr.GetName())
	own.SetNamespace(xr.GetNamespace())
	o.Composite, o.Connection = own.Object, desired.Composite.Connection
	var unready []string
	for _, name := range slices.Sorted(maps.Keys(desired.Resources)) {
		resource := view(clone(desired.Resources[name].Object))
		if err := checkResource(resource); err != nil {
			return fmt.Errorf("resource %s: %w", name, err)
		}
		if wanted, home := resource.GetNamespace(), xr.GetNamespace(); home != "" && wanted != "" && wanted != home {
			o.warn("resource %s asks for namespace %s, but stays in that of its XR", name, problem.Quote(wanted))
		}
		if old := view(observed.Resources[name].Object); old.GroupVersionKind().GroupKind() == resource.GroupVersionKind().GroupKind() {
			if wanted := resource.GetName(); wanted != "" && wanted != old.GetName() {
				o.warn("resource %s keeps the name %s; for a new object, rename the resource in the Composition too", name, old.GetName())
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

// checkResource refuses what the accessors of metadata would drop in silence.
func checkResource(resource *unstructured.Unstructured) error {
	if resource.GetAPIVersion() == "" || resource.GetKind() == "" {
		return errors.New("it needs an apiVersion and a kind")
	}
	metadata, isMap := resource.Object["metadata"].(Object)
	if !isMap && resource.Object["metadata"] != nil {
		return errors.New("metadata must be a map")
	}
	texts := Object{"name": metadata["name"], "generateName": metadata["generateName"], "namespace": metadata["namespace"]}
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
		if _, isText := texts[place].(string); !isText && texts[place] != nil {
			return fmt.Errorf("metadata.%s must be text; put quotes around it, or convert it to a string", place)
		}
	}
	if err := checkSecret(resource.Object); err != nil {
		return err
	}
	if slices.ContainsFunc(resource.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.Controller != nil && *r.Controller }) {
		return errors.New("it names a controller in metadata.ownerReferences, but its XR is that")
	}
	return nil
}

// checkSecret names the key at fault, since what the API server says of a Secret is withheld.
func checkSecret(object Object) error {
	if !isSecret(object) || object["apiVersion"] != "v1" {
		return nil
	}
	for _, field := range []string{"data", "stringData"} {
		entries, _ := object[field].(Object)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if _, isText := entries[key].(string); !isText && entries[key] != nil {
				return fmt.Errorf("%s.%s must be text; put quotes around it, or convert it to a string", field, key)
			}
		}
	}
	_, err := decodeValues(object["data"])
	return err
}

// Own gives an object the metadata of a resource that an XR has composed, and returns it.
func Own(composite Object, name string, object Object) Object {
	xr, resource := view(composite), view(object)
	labels, inherited := map[string]string{}, xr.GetLabels()
	maps.Copy(labels, resource.GetLabels())
	root := cmp.Or(inherited[xcrd.LabelKeyNamePrefixForComposed], xr.GetName()) // XRs nest.
	labels[xcrd.LabelKeyNamePrefixForComposed] = root
	for key, field := range map[string]string{xcrd.LabelKeyClaimName: "name", xcrd.LabelKeyClaimNamespace: "namespace"} {
		if value := cmp.Or(textAt(composite, "spec", "claimRef", field), inherited[key]); value != "" {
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
	resource.SetOwnerReferences(append(resource.GetOwnerReferences(), *metav1.NewControllerRef(xr, xr.GroupVersionKind())))
	return object
}

func readiness(opinion Readiness, unready []string) Condition {
	const mostNamed = 3
	c := Condition{Type: "Ready", Status: "False", Reason: "Creating", ForClaim: true}
	switch {
	case opinion == Unready:
	case opinion == Ready || unready == nil:
		c.Status, c.Reason = "True", "Available"
	case len(unready) > mostNamed:
		c.Message = fmt.Sprintf("Unready resources: %s, and %d more", strings.Join(unready[:mostNamed], ", "), len(unready)-mostNamed)
	default:
		c.Message = "Unready resources: " + strings.Join(unready, ", ")
	}
	return c
}

// Status returns what functions have given the XR, with its conditions as a function shows them.
func (o *Output) Status(show func(Condition) Object) Object {
	status, _ := o.Composite["status"].(Object)
	status = clone(status)
	conditions, _ := status["conditions"].([]any) // A template may write some itself.
	conditions = slices.DeleteFunc(conditions, func(item any) bool {
		written, _ := item.(Object)
		return reserved(textAt(written, "type")) || slices.ContainsFunc(o.Conditions, func(c Condition) bool { return c.Type == written["type"] })
	})
	for _, c := range o.Conditions {
		conditions = append(conditions, show(c))
	}
	status["conditions"] = conditions
	return status
}

// Since returns the condition as a status has it.
func (c Condition) Since(transition string) Object {
	object := Object{"type": c.Type, "status": c.Status, "reason": c.Reason, "lastTransitionTime": transition}
	if c.Message != "" {
		object["message"] = c.Message
	}
	return object
}
