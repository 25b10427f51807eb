package compose

import (
	"cmp"
	"encoding/base64"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

type connectionDetail struct {
	v1.Source `json:"-"`

	Name      string `json:"name" required:"true"`
	Type      string `json:"type" required:"true" enum:"FromConnectionSecretKey,FromFieldPath,FromValue"`
	SecretKey string `json:"fromConnectionSecretKey"`
	FieldPath string `json:"fromFieldPath"`
	Value     string `json:"value"`
}

func (d connectionDetail) check() v1.Problems {
	field := map[string]string{
		"FromConnectionSecretKey": "fromConnectionSecretKey", "FromFieldPath": "fromFieldPath", "FromValue": "value",
	}[d.Type]
	return need(d.Source, "a connection detail of type "+d.Type, field)
}

// extract adds the detail to into, unless its source does not exist yet.
func (d connectionDetail) extract(from Resource, into map[string][]byte) {
	switch d.Type {
	case "FromValue":
		into[d.Name] = []byte(d.Value)
	case "FromConnectionSecretKey":
		if value, found := from.Connection[d.SecretKey]; found {
			into[d.Name] = value
		}
	default:
		if value, err := fieldpath.Pave(from.Object).GetValue(d.FieldPath); err == nil {
			into[d.Name] = []byte(textOf(value))
		}
	}
}

// secretRef names the Secret that patch-and-transform composes of the connection details.
type secretRef struct {
	Name      string  `json:"name"`
	Namespace string  `json:"namespace"`
	Patches   []patch `json:"patches"`
}

// compose adds the connection Secret of a v2 XR, which has spec.crossplane. The operator writes that of a v1 XR.
func (s secretRef) compose(p patcher) error {
	xr := p.Observed.Composite.Object
	details := p.response.Desired.Composite.Connection
	if len(details) == 0 || valueAt(xr, "spec", "crossplane") == nil {
		return nil
	}
	own, _ := valueAt(xr, "spec", "writeConnectionSecretToRef").(Object)
	ref := Object{
		"name":      cmp.Or(textAt(own, "name"), s.Name, view(xr).GetName()+"-connection"),
		"namespace": cmp.Or(textAt(own, "namespace"), s.Namespace),
	}
	for i := range s.Patches {
		patch := &s.Patches[i]
		err := patch.apply(xr, ref)
		if err != nil && (patch.required() || patch.combines() || !fieldpath.IsNotFound(err)) {
			return v1.NewProblem(patch.At(), "", "%s: %v", patch.name, err)
		}
	}
	secret := ConnectionSecret(textAt(ref, "namespace"), textAt(ref, "name"), details)
	p.response.Desired.Resources[view(xr).GetName()+"-connection-secret"] = Resource{Object: secret, Ready: Ready}
	return nil
}

// ConnectionSecret returns a Secret that holds connection details.
func ConnectionSecret(namespace, name string, details map[string][]byte) Object {
	data := Object{}
	for key, value := range details {
		data[key] = base64.StdEncoding.EncodeToString(value)
	}
	secret := view(Object{
		"apiVersion": "v1", "kind": "Secret", "type": "connection.crossplane.io/v1alpha1", "data": data,
	})
	secret.SetName(name)
	secret.SetNamespace(namespace)
	return secret.Object
}
