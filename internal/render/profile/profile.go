// Package profile works out what a ClusterProfile gives a cluster: settings and
// manifests, which the cluster keeps, and values and patches, which follow edits.
package profile

import (
	"cmp"
	_ "embed" // For the built-in profile.
	"encoding/json"
	"maps"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/validate"
)

//go:embed default.yaml
var builtIn []byte

// Installation is what the server's admin has set for all profiles.
type Installation struct {
	// Defaults fill in what the default profile leaves out, before the built-in profile does. It may be nil.
	Defaults *v1.ProfileDocument
	// PlatformGroups are the API groups that platform manifests may use. A leading * matches any subgroup. Nil means
	// Cluster API's.
	PlatformGroups []string
	// Review returns why the management cluster would not accept a kind from Slipway, or "". It is nil without a
	// management cluster.
	Review func(apiVersion, kind string) string
}

// Pin records the states of its profile that a cluster uses. Each digest identifies a State.
type Pin struct {
	// Name is empty for the default profile.
	Name string `json:"name,omitempty"`
	// Snapshot is empty in a cluster that is older than profiles, and Overlay if there are no values or patches.
	Snapshot string `json:"snapshot,omitempty"`
	Overlay  string `json:"overlay,omitempty"`
	// Platform is true if the snapshot has platform manifests.
	Platform bool `json:"platform,omitempty"`
}

// Of returns the profile's name, even for the default profile.
func (p Pin) Of() string { return cmp.Or(p.Name, v1.DefaultProfile) }

// State is one half of a filled profile at one moment. It never changes, and clusters share it.
type State struct {
	// A snapshot has these three.
	Settings *v1.Node    `json:"settings,omitempty"`
	Client   []Manifests `json:"client,omitempty"`
	Platform []Manifests `json:"platform,omitempty"`
	// An overlay has these two.
	Values  *v1.Node   `json:"values,omitempty"`
	Patches []v1.Patch `json:"patches,omitempty"`
}

// Digest names the state.
func (s *State) Digest(key revision.Key) string {
	text, _ := json.Marshal(s) // Documents hold only what JSON can.
	return key.Digest(text)
}

// Library is the profiles and Secrets of a workspace. It is not safe for concurrent use.
type Library struct {
	// States holds the stored states, and those of the profiles that have been resolved, by digest.
	States map[string]*State

	installation Installation
	key          revision.Key
	validator    *validate.Validator
	profiles     map[string]*v1.ProfileDocument
	secrets      []*v1.SecretDocument
	// base is the installation's defaults, filled in.
	base     v1.ProfileSpec
	resolved map[string]*Resolved
}

// Resolved is a profile as a cluster would take it now.
type Resolved struct {
	Pin
	Document *v1.ProfileDocument
	Filled   v1.ProfileSpec
	Status   v1.ManifestsStatus
	// Problems say why it cannot be chosen.
	Problems v1.Problems
}

// NewLibrary picks the profiles and Secrets from documents of any kind. Of two with the same name, the later wins.
func NewLibrary(
	documents []v1.StoredDocument, states map[string]*State, installation Installation, key revision.Key,
	validator *validate.Validator,
) *Library {
	l := &Library{
		States: map[string]*State{}, installation: installation, key: key, validator: validator,
		resolved: map[string]*Resolved{},
		profiles: map[string]*v1.ProfileDocument{
			v1.DefaultProfile: {Header: v1.KindProfile.Header(v1.DefaultProfile, nil)},
		},
	}
	maps.Copy(l.States, states)
	nodes, _ := document.Parse("the built-in profile", builtIn) // A test reads it.
	set, _ := document.Decode(nodes)
	l.base = set.Profiles[0].Spec
	if installation.Defaults != nil {
		l.base = fill(installation.Defaults.Spec, l.base)
	}
	for _, doc := range document.Only[*v1.ProfileDocument](documents) {
		l.profiles[doc.Metadata.Name] = doc
	}
	secrets := map[string]*v1.SecretDocument{}
	for _, doc := range document.Only[*v1.SecretDocument](documents) {
		secrets[doc.Metadata.Name] = doc
	}
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		if secrets[name].Selectable() {
			l.secrets = append(l.secrets, secrets[name])
		}
	}
	return l
}

// Names returns the names of all profiles, sorted.
func (l *Library) Names() []string { return slices.Sorted(maps.Keys(l.profiles)) }

// State returns the state with a digest, or an empty one if there is none.
func (l *Library) State(digest string) *State { return cmp.Or(l.States[digest], &State{}) }

// Document returns a profile as it is written, or nil. Unlike Resolve, it is safe for concurrent use.
func (l *Library) Document(name string) *v1.ProfileDocument {
	return l.profiles[cmp.Or(name, v1.DefaultProfile)]
}

// Resolve fills a profile in and selects its Secrets. It returns nil if there is no such profile.
func (l *Library) Resolve(name string) *Resolved {
	name = cmp.Or(name, v1.DefaultProfile)
	doc := l.profiles[name]
	if doc == nil || l.resolved[name] != nil {
		return l.resolved[name]
	}
	defaults := l.profiles[v1.DefaultProfile]
	r := &Resolved{Document: doc, Filled: fill(doc.Spec, fill(defaults.Spec, l.base)), Problems: doc.Problems.Errors()}
	if name != v1.DefaultProfile {
		r.Name = name
		r.Problems.Merge(defaults.Problems.Errors())
	}
	snapshot := &State{Settings: tree.From(r.Filled.ProfileSettings, v1.Position{}).Sorted()}
	l.selectManifests(r, snapshot)
	r.Snapshot = l.keep(snapshot)
	r.Platform = len(snapshot.Platform) > 0
	overlay := &State{Values: r.Filled.Values.Sorted(), Patches: r.Filled.Patches}
	if len(overlay.Values.Children())+len(overlay.Patches) > 0 {
		r.Overlay = l.keep(overlay)
	}
	l.resolved[name] = r
	return r
}

// keep adds a state to States, and returns its digest.
func (l *Library) keep(state *State) string {
	digest := state.Digest(l.key)
	l.States[digest] = state
	return digest
}

// fill fills in what a profile leaves out from another.
func fill(spec, under v1.ProfileSpec) v1.ProfileSpec {
	filled := v1.ProfileSpec{Values: spec.Values, CustomManifests: spec.CustomManifests, Patches: spec.Patches}
	var nowhere v1.Position
	settings := tree.From(spec.ProfileSettings, nowhere).Over(tree.From(under.ProfileSettings, nowhere))
	_ = tree.Decode(settings, &filled.ProfileSettings) // Both were decoded before.
	for _, value := range under.Values.Children() {
		if filled.Values.Get(value.Key).Absent() {
			filled.Values = filled.Values.With(value.Key, value)
		}
	}
	if filled.CustomManifests == nil {
		filled.CustomManifests = under.CustomManifests
	}
	if filled.Patches == nil {
		filled.Patches = under.Patches
	}
	return filled
}
