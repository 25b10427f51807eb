package compose

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/xcrd"
	xpv1 "github.com/crossplane/crossplane/apis/v2/apiextensions/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// Definition is an XRD of either version.
type Definition struct {
	xpv1.CompositeResourceDefinition
}

// ReadDefinition decodes an XRD. It checks only what the API server would not find in the CRDs that are made from it.
func ReadDefinition(object Object) (*Definition, error) {
	d := &Definition{}
	version := view(object).GetAPIVersion()
	if view(object).GetKind() != xpv1.CompositeResourceDefinitionKind || version != Group+"/v1" &&
		version != Group+"/v2" {
		return nil, fmt.Errorf("this is not a CompositeResourceDefinition of %s/v1 or v2", Group)
	}
	object = clone(object)
	delete(object, "status")
	const strict = true
	converter := runtime.DefaultUnstructuredConverter
	if err := converter.FromUnstructuredWithValidation(object, &d.CompositeResourceDefinition, strict); err != nil {
		return nil, err
	}
	if d.Spec.Scope == nil && version == Group+"/v2" {
		d.Spec.Scope = new(xpv1.CompositeResourceScopeNamespaced)
	}
	referenceable := slices.DeleteFunc(slices.Clone(d.Spec.Versions),
		func(v xpv1.CompositeResourceDefinitionVersion) bool { return !v.Referenceable })
	switch {
	case len(referenceable) != 1 || !referenceable[0].Served:
		return nil, errors.New("exactly one of spec.versions must be referenceable, and that one served")
	case d.OffersClaim() && !d.Legacy():
		return nil, errors.New("only an XRD of the scope LegacyCluster can have spec.claimNames")
	}
	return d, nil
}

// Legacy reports whether its XRs are those of v1, which keep the settings of their composition in spec itself.
func (d *Definition) Legacy() bool {
	return d.Spec.Scope == nil || *d.Spec.Scope == xpv1.CompositeResourceScopeLegacyCluster
}

// Namespaced reports whether its XRs are namespaced.
func (d *Definition) Namespaced() bool {
	return !d.Legacy() && *d.Spec.Scope == xpv1.CompositeResourceScopeNamespaced
}

// UpdatePolicy returns the default compositionUpdatePolicy of its XRs, or "".
func (d *Definition) UpdatePolicy() string {
	return string(ptr.Deref(d.Spec.DefaultCompositionUpdatePolicy, ""))
}

// CRDs returns the CRD of its XRs, and then the CRD of its claims if it offers any.
func (d *Definition) CRDs() (crds []Object, err error) {
	makers := []func(*xpv1.CompositeResourceDefinition) (*apiextensionsv1.CustomResourceDefinition, error){xcrd.ForCompositeResource}
	if d.OffersClaim() {
		makers = append(makers, xcrd.ForCompositeResourceClaim)
	}
	for _, makeCRD := range makers {
		crd, err := makeCRD(d.DeepCopy())
		if err != nil {
			return nil, err
		}
		// No owner: deleting the XRD in the foreground would take the CRD with it, and so every XR.
		crd.OwnerReferences = nil
		crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
		for i := range crd.Spec.Versions {
			adapt(&crd.Spec.Versions[i], len(crds) > 0)
		}
		object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(crd)
		if err != nil {
			return nil, err
		}
		delete(object, "status")
		crds = append(crds, object)
	}
	return crds, nil
}

// adapt drops a column that only Crossplane fills. It defaults observedGeneration, so that kstatus sees that an XR has
// not been composed yet.
func adapt(version *apiextensionsv1.CustomResourceDefinitionVersion, ofClaims bool) {
	isResponsive := func(c apiextensionsv1.CustomResourceColumnDefinition) bool { return c.Name == "RESPONSIVE" }
	version.AdditionalPrinterColumns = slices.DeleteFunc(version.AdditionalPrinterColumns, isResponsive)
	properties := version.Schema.OpenAPIV3Schema.Properties
	if ofClaims {
		ref := properties["spec"].Properties["resourceRef"]
		ref.XValidations = append(ref.XValidations, apiextensionsv1.ValidationRule{
			Rule: "self.name == oldSelf.name", Message: "it cannot change, since its XR would be left behind",
		})
		properties["spec"].Properties["resourceRef"] = ref
	}
	status := properties["status"]
	status.Properties["observedGeneration"] = apiextensionsv1.JSONSchemaProps{Type: "integer", Format: "int64"}
	if len(status.Required)+len(status.XValidations)+len(status.OneOf) == 0 {
		status.Default = &apiextensionsv1.JSON{Raw: json.RawMessage(`{"observedGeneration":-1}`)}
	}
	properties["status"] = status
}
