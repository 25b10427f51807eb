package fleet

import (
	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// hiddenPrefix starts the text that stands in place of a body, a patch, a file or an archive.
const hiddenPrefix = "(hidden without the role author or reveal, "

// readsBodies reports whether the caller may read the secrets that bodies and patches spell out.
func (f *Fleet) readsBodies() bool {
	return f.by.MayPlan(auth.Publish) || f.by.May(auth.Reveal)
}

// placeholder names a text by a keyed digest, which shows when it changes and finds it again when it is sent back.
func (f *Fleet) placeholder(text string) string {
	const length = 16
	return hiddenPrefix + f.store.Key().Digest([]byte(hiddenPrefix + text))[:length] + ")"
}

// visibleTemplate returns a spec with the texts that the caller may read.
func (f *Fleet) visibleTemplate(spec v1.TemplateSpec) v1.TemplateSpec {
	if f.readsBodies() {
		return spec
	}
	return redact.Value(document.Hider(f.placeholder).Template(spec))
}

// visibleCluster returns a document with the texts that the caller may read.
func (f *Fleet) visibleCluster(doc v1.ClusterDocument) v1.ClusterDocument {
	if !f.readsBodies() {
		doc.Spec = document.Hider(f.placeholder).Cluster(doc.Spec)
	}
	return doc
}

// visibleProfile returns a spec with the texts that the caller may read.
func (f *Fleet) visibleProfile(spec v1.ProfileSpec) v1.ProfileSpec {
	if !f.readsBodies() {
		hider := document.Hider(f.placeholder)
		spec.Patches, spec.Node = hider.Patches(spec.Patches), hider.Node(spec.Node)
	}
	return spec
}
