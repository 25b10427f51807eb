// Package document reads the documents that users write, with their positions, and checks them. Their types are in api/v1.
package document

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// APIResource returns the plural and the group, which name its CRD.
func APIResource(a v1.TemplateAPI) schema.GroupResource {
	guess, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: a.Kind})
	return schema.GroupResource{Group: a.Group, Resource: cmp.Or(a.Plural, guess.Resource)}
}
