package render

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Spec is all that is stored about what a cluster should be: what its user
// wrote, and beside that what was chosen and generated for it.
type Spec struct {
	Name      string               `json:"name"`
	Labels    map[string]string    `json:"labels,omitempty"`
	Template  v1.TemplateRef       `json:"template"`
	Title     string               `json:"title,omitempty"`
	Approval  string               `json:"approval,omitempty"`
	Profile   profile.Pin          `json:"profile,omitzero"`
	Machines  Machines             `json:"machines,omitzero"`
	Flux      v1.FluxPin           `json:"flux,omitzero"`
	Groups    []v1.Group           `json:"groups,omitempty"`
	Patches   []v1.Patch           `json:"patches,omitempty"`
	Answers   form.Answers         `json:"answers,omitempty"`
	Generated map[string]Generated `json:"generated,omitempty"`
	// Usage is nil offline, and in a spec that an older release has stored.
	Usage *Usage `json:"usage,omitempty"`
	// Pins are the chosen records as they were when it was rendered, and Records their digest.
	Pins    Pins   `json:"pins,omitempty"`
	Records string `json:"records,omitempty"`
	// Kubernetes is the version that the user has stated, and RenderedFor the one that the revision's charts were given.
	Kubernetes  string `json:"kubernetes,omitempty"`
	RenderedFor string `json:"renderedFor,omitempty"`
}

// Manual reports whether every change to the cluster waits for approval.
func (s *Spec) Manual() bool { return s != nil && s.Approval == "manual" }

// Same reports whether two specs say the same. A stored spec may have no pins, so their digest speaks for them.
// Another version of Kubernetes is a change only if the revision shows it.
func (s *Spec) Same(other *Spec) bool {
	a, b := *s, *other
	a.Pins, b.Pins, a.RenderedFor, b.RenderedFor = nil, nil, "", ""
	a.Usage, b.Usage = nil, nil // It follows from the rest.
	return document.Same(a, b)
}

// Document returns the cluster as its user would write it, with passwords masked.
func (s *Spec) Document() *v1.ClusterDocument {
	return &v1.ClusterDocument{
		Header: v1.KindCluster.Header(s.Name, s.Labels),
		Spec:   v1.ClusterSpec{Title: s.Title, Template: s.Template, Profile: s.Profile.Name, Approval: s.Approval, Values: s.Answers.Written(), Groups: s.Groups, Patches: s.Patches, Kubernetes: s.Kubernetes},
	}
}

// Secrets returns the cluster's passwords and generated values, by key. One that has several parts is a map of them.
func (s *Spec) Secrets() map[string]any {
	secrets := map[string]any{}
	for key, generated := range s.Generated {
		if secrets[key] = generated.Parts; len(generated.Parts) == 1 && generated.Kind != chartKind {
			secrets[key] = generated.Parts[PartValue]
		}
	}
	for key, answer := range s.Answers {
		if answer.Secret || slices.ContainsFunc(answer.Texts(), redact.HasPassword) {
			secrets[key] = answer.Value
		}
	}
	return secrets
}

// Settings returns what the user has set, by its place in the document. Passwords are not masked.
func (s *Spec) Settings() map[string]any {
	settings := map[string]any{"template": s.Template}
	if s.Title != "" {
		settings["title"] = s.Title
	}
	if s.Profile.Name != "" {
		settings["profile"] = s.Profile.Name
	}
	if s.Manual() {
		settings["approval"] = s.Approval
	}
	if s.Kubernetes != "" {
		settings["kubernetesVersion"] = s.Kubernetes
	}
	if len(s.Groups) > 0 {
		settings["groups"] = s.Groups
	}
	if len(s.Patches) > 0 {
		settings["patches"] = s.Patches
	}
	for key, value := range s.Labels {
		settings["labels."+key] = value
	}
	for _, value := range s.Answers.Revealed().Items {
		settings["values."+value.Key] = value
	}
	return settings
}
