package masking

import (
	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
)

// maskedSecrets returns the masks among the secrets of a document's groups, sections and patches.
func maskedSecrets(doc *v1.Node) (masks []*v1.Node) {
	for _, owner := range hidden.Owners(doc.Get("spec")) {
		for _, value := range owner.Get("secrets").Children() {
			if hidden.IsMask(value) {
				masks = append(masks, value)
			}
		}
	}
	return masks
}

// unmaskSecrets puts the stored secret in place of each mask.
func (v View) unmaskSecrets(doc *v1.Node, stored []*v1.Node) (problems v1.Problems) {
	byID := map[[2]string]*v1.Node{}
	for _, spec := range stored {
		for _, owner := range hidden.Owners(spec) {
			for _, value := range owner.Get("secrets").Children() {
				byID[[2]string{value.Key, hidden.Mask(v.Key, value.Key, value).TextOf("id")}] = value
			}
		}
	}
	for _, mask := range maskedSecrets(doc) {
		value := byID[[2]string{mask.Key, mask.TextOf("id")}]
		if value == nil {
			problems.Add(mask.At, "secrets", "secrets: there is no such stored value to keep; apply the document that names the encrypted file")
			continue
		}
		at := mask.At
		*mask = *value.Copy(func(n *v1.Node) { n.At = at })
	}
	return problems
}
