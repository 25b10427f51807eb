package render

import (
	"reflect"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Spec is all that is stored about what a unit should be: what its user wrote, and beside that what was chosen and generated for it.
// A unit is a cluster's own template, or one of its add-ons.
type Spec struct {
	// Name is as v1.UnitName gives it. An add-on's spec has its cluster's labels, as they were when it was rendered.
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	// ClusterSpec is the document's, so a new field of that is stored, audited and compared with no change here.
	// Four of its fields stay empty: Profile, Answers and Kubernetes below hold them in their stored forms,
	// and the spec of each add-on holds the cluster's settings for that.
	v1.ClusterSpec
	// Addon is nil for the cluster's own template.
	Addon *Binding `json:"addon,omitempty"`

	Profile profile.Pin  `json:"profile,omitzero"`
	Answers form.Answers `json:"answers,omitempty"`
	// Kubernetes is the version that the user has stated, and RenderedFor the one that the revision's charts were given.
	Kubernetes  string `json:"kubernetes,omitempty"`
	RenderedFor string `json:"renderedFor,omitempty"`

	Machines  Machines             `json:"machines,omitzero"`
	Flux      v1.FluxPin           `json:"flux,omitzero"`
	Generated map[string]Generated `json:"generated,omitempty"`
	// Vault holds the value of each {fromVault: …} in its answers, its records and its profile's license.
	Vault form.VaultValues `json:"vault,omitempty"`
	// Observed holds, by group, what its chart has been told about the cluster.
	Observed map[string]Observation `json:"observed,omitempty"`
	// Usage is nil offline, and in a spec that an older release has stored.
	Usage *Usage `json:"usage,omitempty"`
	// Pins are the chosen records as they were when it was rendered, and Records their digest.
	Pins    Pins   `json:"pins,omitempty"`
	Records string `json:"records,omitempty"`
}

// defaultApproval is stored as no value, so that writing it out is no change.
const defaultApproval = "auto"

// newSpec returns what a document gives a spec as it stands. The caller resolves the profile and the values.
func newSpec(doc *v1.ClusterDocument) Spec {
	s := Spec{Name: doc.Metadata.Name, Labels: doc.Metadata.Labels, ClusterSpec: doc.Spec, Kubernetes: doc.Spec.Kubernetes}
	s.ClusterSpec.Profile, s.ClusterSpec.Values, s.ClusterSpec.Kubernetes, s.Addons = "", nil, "", nil
	if s.Approval == defaultApproval {
		s.Approval = ""
	}
	return s
}

// written returns the spec of the cluster's document, without its values.
func (s *Spec) written() v1.ClusterSpec {
	written := s.ClusterSpec
	written.Profile, written.Kubernetes = s.Profile.Name, s.Kubernetes
	return written
}

// specField is a field of v1.ClusterSpec.
type specField struct {
	// name is its key in a document.
	name  string
	index []int
}

// specFields lists them all, in the order of their declaration.
var specFields = listSpecFields()

func listSpecFields() []specField {
	var fields []specField
	for name, field := range tree.LayoutOf(reflect.TypeFor[v1.ClusterSpec]()).Fields {
		fields = append(fields, specField{name: name, index: field.Index})
	}
	slices.SortFunc(fields, func(a, b specField) int { return slices.Compare(a.index, b.index) })
	return fields
}

// in returns the field of a spec. It can be set.
func (f specField) in(spec *v1.ClusterSpec) reflect.Value {
	return reflect.ValueOf(spec).Elem().FieldByIndex(f.index)
}

// isUnset reports whether a field is left out or empty.
func isUnset(value reflect.Value) bool {
	hasLength := value.Kind() == reflect.Slice || value.Kind() == reflect.Map
	return value.IsZero() || hasLength && value.Len() == 0
}

// Manual reports whether every change to the cluster waits for approval.
func (s *Spec) Manual() bool { return s != nil && s.Approval == "manual" }

// Same reports whether two specs say the same. A stored spec may have no pins, so their digest speaks for them.
// Another version of Kubernetes, or another answer of the cluster, is a change only if the revision shows it.
func (s *Spec) Same(other *Spec) bool {
	a, b := *s, *other
	a.Pins, b.Pins, a.RenderedFor, b.RenderedFor = nil, nil, "", ""
	a.Observed, b.Observed = nil, nil
	a.Usage, b.Usage = nil, nil // It follows from the rest.
	return document.Same(a.withoutContext(), b.withoutContext())
}

// Document returns the cluster as its user would write it, with passwords masked.
func (s *Spec) Document() *v1.ClusterDocument {
	doc := &v1.ClusterDocument{Header: v1.KindCluster.Header(s.Name, s.Labels), Spec: s.written()}
	doc.Spec.Values = s.Answers.Written()
	return doc
}

// Secrets returns the cluster's passwords and generated values, by key. One that has several parts is a map of them.
func (s *Spec) Secrets() map[string]any {
	secrets := map[string]any{}
	for key, generated := range s.Generated {
		secrets[key] = generated.Parts
		if len(generated.Parts) == 1 && generated.Kind != chartKind {
			secrets[key] = generated.Parts[PartValue]
		}
	}
	for key, answer := range s.Answers {
		if answer.Secret || form.MaskURLs(answer.Value) != answer.Value {
			secrets[key] = s.Vault.Resolve(answer.Value)
		}
	}
	return secrets
}

// Settings returns what the user has set, by its place in the document. Passwords are not masked.
// The audit log and the guard against overwriting another source's edits both compare these.
func (s *Spec) Settings() map[string]any {
	if s.Addon != nil {
		return s.addonSettings()
	}
	settings := map[string]any{"template": s.Template}
	written := s.written()
	for _, field := range specFields {
		value := field.in(&written)
		if !isUnset(value) {
			settings[field.name] = value.Interface()
		}
	}
	for key, value := range s.Labels {
		settings["labels."+key] = value
	}
	for _, value := range s.Answers.Revealed().Items {
		settings["values."+value.Key] = value
	}
	return settings
}
