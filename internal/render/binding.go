package render

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Binding is what the spec of an add-on has beyond that of a cluster.
type Binding struct {
	// Off tells that the cluster does not get the add-on. Its spec then only keeps values, in case it returns.
	Off       bool     `json:"off,omitempty"`
	DependsOn []string `json:"dependsOn,omitempty"`
	// Choice is the digest of what the add-on's document has given the cluster.
	Choice string `json:"choice,omitempty"`
	// Settings are the cluster's own, and Passwords the keys of their values that are.
	Settings  v1.AddonSettings  `json:"settings,omitzero"`
	Passwords profile.Passwords `json:"passwords,omitempty"`
	// Edited tells that the settings are not as the cluster's source has written them.
	Edited bool `json:"edited,omitempty"`
}

// ShownSettings returns the cluster's own settings, with passwords masked.
func (b *Binding) ShownSettings() v1.AddonSettings {
	shown := b.Settings
	shown.Values = b.Passwords.MaskValues(shown.Values)
	shown.Reason = v1.RedactURLs(shown.Reason)
	return shown
}

// AbsentAddon returns the spec of an add-on that its cluster has never had.
func AbsentAddon(unit string) *Spec { return &Spec{Name: unit, Addon: &Binding{Off: true}} }

// Cluster returns the name of the unit's cluster.
func (s *Spec) Cluster() string {
	if s.Addon == nil {
		return s.Name
	}
	cluster, _ := v1.SplitUnit(s.Name)
	return cluster
}

// AddonName returns "" for a cluster's own template.
func (s *Spec) AddonName() string {
	if s.Addon == nil {
		return ""
	}
	_, name := v1.SplitUnit(s.Name)
	return name
}

// Installed reports whether there is a spec, and it is not that of an add-on which is off.
func (s *Spec) Installed() bool { return s != nil && (s.Addon == nil || !s.Addon.Off) }

// UnitID returns the cluster's UUID, followed as in v1.UnitName by the add-on's name.
func (s *Spec) UnitID() string { return v1.UnitName(s.UUID(), s.AddonName()) }

// Attribute marks problems as the unit's, in place.
func (s *Spec) Attribute(problems v1.Problems) v1.Problems {
	for i := range problems {
		problems[i].Addon = s.AddonName()
	}
	return problems.Of(s.Cluster())
}

// withoutContext leaves out what an add-on's spec only notes of its cluster and its document. That matters only if the rest changes.
func (s Spec) withoutContext() Spec {
	if s.Addon != nil {
		binding := *s.Addon
		binding.Choice, binding.Passwords = "", nil
		s.Labels, s.Approval, s.Kubernetes, s.Addon = nil, "", "", &binding
		s.Generated = maps.Clone(s.Generated)
		delete(s.Generated, clusterUUID)
		delete(s.Generated, clusterSSHKey)
	}
	return s
}

// addonSettings is Settings for an add-on. The cluster's own values count once more, since a later version may lack their keys.
func (s *Spec) addonSettings() map[string]any {
	settings := map[string]any{}
	own := s.Addon.Settings
	for place, value := range map[string]any{
		"dependsOn": s.Addon.DependsOn, "pinned version": own.Version, "enabled": own.Enabled, "reason": own.Reason, OwnValuesSetting: own.Values,
	} {
		if !isUnset(reflect.ValueOf(value)) {
			settings[place] = value
		}
	}
	if s.Installed() {
		settings["template"] = s.Template
		for _, value := range s.Answers.Revealed().Items {
			settings["values."+value.Key] = value
		}
	}
	return settings
}

// OwnValuesSetting is the place in Settings of a cluster's own values for an add-on. They may hold passwords.
const OwnValuesSetting = "own values"

// declareBindings compares how an add-on applies to a cluster in two specs. The prior one may be nil.
func declareBindings(prior, next *Spec) (declared []v1.Declaration) {
	describe := func(s *Spec) [4]string {
		binding := cmp.Or(cmp.Or(s, &Spec{}).Addon, &Binding{})
		texts := [4]string{"", "", v1.RedactURLs(binding.Settings.Reason), strings.Join(binding.DependsOn, ", ")}
		if binding.Settings.Version != 0 {
			texts[0] = strconv.Itoa(binding.Settings.Version)
		}
		if binding.Settings.Disabled() {
			texts[1] = "false"
		}
		return texts
	}
	before, after := describe(prior), describe(next)
	for i, name := range []string{"pinned version", "enabled", "reason", "dependsOn"} {
		if before[i] != after[i] {
			declared = append(declared, v1.Declaration{Kind: v1.DeclaredSetting, Name: name, Before: before[i], After: after[i]})
		}
	}
	return declared
}

// Exception says how the cluster's own settings set an add-on apart, and why; or returns "".
func (s *Spec) Exception() string {
	if s.Addon == nil {
		return ""
	}
	own, text := s.Addon.Settings, "add-on "+s.AddonName()
	switch {
	case own.Disabled():
		text += " is turned off"
	case own.Version != 0:
		text += fmt.Sprintf(" is pinned to v%d", own.Version)
	case len(own.Values.Children()) > 0:
		text += " has values of the cluster's own"
	default:
		return ""
	}
	return v1.RedactURLs(strings.TrimSuffix(text+": "+own.Reason, ": "))
}
