// Package revision holds all that one cluster should be: its rendered objects,
// their identity and their digests.
package revision

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Limits on one revision.
const (
	MaxBytes   = 64 << 20
	MaxObjects = 10_000
)

// Revision is the immutable result of rendering one unit: a cluster's template, or one of its add-ons.
type Revision struct {
	// Infrastructure is for the driver. It never reaches an agent.
	Infrastructure []v1.ObjectGroup `json:"infrastructure,omitempty"`
	Groups         []v1.ObjectGroup `json:"groups,omitempty"`
	Health         []v1.HealthRule  `json:"health,omitempty"`
	// Standby has a section for each chart, with its test and delete hooks. They reach an agent only when they are to run.
	// A revision that an earlier release of Slipway has stored has none.
	Standby []v1.ObjectGroup `json:"standby,omitempty"`
	// DataKinds are the kinds that the template declares to hold data.
	DataKinds []v1.GroupKind `json:"dataKinds,omitempty"`
	// Blueprint is what the kubeadm driver makes of the infrastructure and the profile.
	Blueprint json.RawMessage `json:"blueprint,omitempty"`
	// DependsOn names the add-ons that come before the one whose revision this is.
	DependsOn []string `json:"dependsOn,omitempty"`
	// Namespaces, unless there are none, are the only ones whose objects it may hold.
	Namespaces []string `json:"namespaces,omitempty"`
}

// PlatformSection is the infrastructure section of a profile's platform manifests. The name of no template's can start so.
const PlatformSection = "_platform"

// Ignores reports whether the field at a JSON pointer is left to others.
func Ignores(o v1.Object, pointer string) bool {
	return slices.ContainsFunc(o.Ignore, func(pattern string) bool { return tree.WithinPattern(pointer, pattern) })
}

// Sections returns the infrastructure sections, then the groups.
func (r *Revision) Sections() []v1.ObjectGroup { return slices.Concat(r.Infrastructure, r.Groups) }

// stored returns all sections that have objects.
func (r *Revision) stored() []v1.ObjectGroup {
	return slices.Concat(r.Infrastructure, r.Groups, r.Standby)
}

// Equal reports whether another revision would have the same digest. If this one has no Standby, gaining that is no change.
func (r *Revision) Equal(other *Revision) bool {
	if r.Standby != nil && !slices.EqualFunc(r.Standby, other.Standby, equalGroups) {
		return false
	}
	return slices.Equal(r.Health, other.Health) && slices.Equal(r.DataKinds, other.DataKinds) &&
		slices.Equal(r.DependsOn, other.DependsOn) && slices.Equal(r.Namespaces, other.Namespaces) &&
		bytes.Equal(r.Blueprint, other.Blueprint) && slices.EqualFunc(r.Sections(), other.Sections(), equalGroups)
}

func equalGroups(s v1.ObjectGroup, other v1.ObjectGroup) bool {
	return s.Name == other.Name && s.Mode == other.Mode && s.HooksOf == other.HooksOf &&
		slices.Equal(s.DependsOn, other.DependsOn) && slices.EqualFunc(s.Objects, other.Objects, equalObjects)
}

func equalObjects(o v1.Object, other v1.Object) bool {
	return bytes.Equal(o.JSON, other.JSON) && slices.Equal(o.Secrets, other.Secrets) && slices.Equal(o.Ignore, other.Ignore)
}

// Objects yields the objects of sections, each with its section.
func Objects(sections []v1.ObjectGroup) iter.Seq2[v1.ObjectGroup, v1.Object] {
	return func(yield func(v1.ObjectGroup, v1.Object) bool) {
		for _, section := range sections {
			for _, object := range section.Objects {
				if !yield(section, object) {
					return
				}
			}
		}
	}
}

// Key makes digests. The server's is secret, so that a digest cannot be used
// to guess a password in what it names. Offline it is empty.
type Key []byte

// Digest names content.
func (k Key) Digest(content []byte) string {
	mac := hmac.New(sha256.New, k)
	mac.Write(content)
	return hex.EncodeToString(mac.Sum(nil))
}
