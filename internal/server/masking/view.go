package masking

import (
	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/hidden"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
)

// hiddenPrefix starts the text that stands in place of a body, a patch, a file or an archive.
const hiddenPrefix = "(hidden without the role author or reveal, "

// View returns documents with only the texts that one caller may read.
type View struct {
	Caller auth.Caller
	Key    revision.Key
}

// ViewOf returns that of a transaction's caller.
func ViewOf(tx *db.Tx) View { return View{tx.Caller, tx.Key()} }

// ReadsBodies reports whether the caller may read the secrets that bodies and patches spell out.
func (v View) ReadsBodies() bool { return v.Caller.MayPlan(auth.Publish) || v.Caller.May(auth.Reveal) }

// placeholder names a text by a keyed digest, which shows when it changes and finds it again when it is sent back.
func (v View) placeholder(text string) string {
	const length = 16
	return hiddenPrefix + v.Key.Digest([]byte(hiddenPrefix + text))[:length] + ")"
}

// Template hides the bodies of a template. What SOPS has hidden is masked for every caller, as passwords are.
func (v View) Template(spec v1.TemplateSpec) v1.TemplateSpec {
	spec = hidden.Masks(v.Key).Template(spec)
	if v.ReadsBodies() {
		return spec
	}
	return redact.Value(document.Hider(v.placeholder).Template(spec))
}

// Cluster hides a cluster's own groups and patches.
func (v View) Cluster(doc v1.ClusterDocument) v1.ClusterDocument {
	doc.Spec = hidden.Masks(v.Key).Cluster(doc.Spec)
	if !v.ReadsBodies() {
		doc.Spec = document.Hider(v.placeholder).Cluster(doc.Spec)
	}
	return doc
}

// Profile hides a profile's patches and files.
func (v View) Profile(spec v1.ProfileSpec) v1.ProfileSpec {
	spec.Patches = hidden.Masks(v.Key).Patches(spec.Patches)
	if !v.ReadsBodies() {
		hider := document.Hider(v.placeholder)
		spec.Patches = hider.Patches(spec.Patches)
		spec.Node = hider.Node(spec.Node)
	}
	return spec
}

// Fields hides the defaults of passwords from whoever could not have written them.
func (v View) Fields(fields []v1.FormField) []v1.FormField {
	if v.Caller.MayPlan(auth.Publish) {
		return fields
	}
	return redact.Value(form.WithoutPasswords(fields))
}
