package render

import (
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/render/addon"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// An add-on's stored values serve all of its versions. One that takes a password as plain text would show it to every reader.

// givenAsPasswords returns the keys whose values come from an add-on's document, and were written for a version that keeps them secret.
func (p *addonPicker) givenAsPasswords(choice *addon.Choice, settings v1.AddonSettings) map[string]bool {
	given := map[string]bool{}
	for _, layer := range choice.Layers {
		ref := v1.TemplateRef{Name: choice.Template.Name, Version: layer.Version}
		outline := p.index.documents[ref]
		if outline == nil || len(layer.Values.Children()) == 0 {
			continue
		}
		passwords := profile.PasswordsOf(map[v1.TemplateRef]*v1.TemplateDocument{ref: outline})
		for _, value := range layer.Values.Children() {
			given[value.Key] = passwords[value.Key] || form.HoldsMark(value) && p.index.hidesMarked(ref, value.Key)
		}
	}
	for _, value := range settings.Values.Children() {
		delete(given, value.Key)
	}
	return given
}

func (t *templateIndex) hidesMarked(ref v1.TemplateRef, key string) bool {
	version := t.version(ref)
	return version != nil && version.Schema.Param(key) != nil && version.Schema.Param(key).CanHide()
}

// checkPasswordsStayHidden refuses a version of an add-on that would make a password visible.
func (c *Cluster) checkPasswordsStayHidden() {
	const message = "%s is no password in %s, and the stored one is not made visible; give it another value"
	for _, key := range slices.Sorted(maps.Keys(c.Spec.Answers)) {
		now, was := c.Spec.Answers[key], c.input.Prior[key]
		isUnmarked := was.Marked && !form.HoldsMark(c.input.Values.Get(key)) // Its document shows it now.
		if !now.Secret && (c.givenAsPassword[key] || was.Secret && !isUnmarked && slices.Equal(was.Texts(), now.Texts())) {
			c.problems.Add(c.at, key, message, key, c.Spec.Template)
		}
	}
}
