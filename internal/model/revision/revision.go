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
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Limits on one revision.
const (
	MaxBytes   = 64 << 20
	MaxObjects = 10_000
)

// Revision is the immutable result of rendering one cluster.
type Revision struct {
	// Infrastructure is for the driver. It never reaches an agent.
	Infrastructure []Section    `json:"infrastructure,omitempty"`
	Groups         []Section    `json:"groups,omitempty"`
	Health         []HealthRule `json:"health,omitempty"`
	// DataKinds are the kinds that the template declares to hold data.
	DataKinds []Kind `json:"dataKinds,omitempty"`
	// Blueprint is what the kubeadm driver makes of the infrastructure and the profile.
	Blueprint json.RawMessage `json:"blueprint,omitempty"`
}

// PlatformSection is the infrastructure section of a profile's platform manifests. The name of no template's can start so.
const PlatformSection = "_platform"

// HealthRule judges the objects of one kind by CEL expressions.
type HealthRule struct {
	APIGroup string `json:"apiGroup,omitempty"`
	Kind     string `json:"kind"`
	Healthy  string `json:"healthy"`
	Failed   string `json:"failed,omitempty"`
}

// Mode tells what the agent does about a group's objects.
type Mode string

// The modes of a group.
const (
	Sync   Mode = "sync"
	Once   Mode = "once"
	Report Mode = "report"
)

// Section is the objects of one body, in the author's order.
type Section struct {
	Name      string   `json:"name"`
	Mode      Mode     `json:"mode,omitempty"`
	DependsOn []string `json:"dependsOn,omitempty"`
	// HooksOf names the chart's group whose hooks the objects are. They run in their order, once for each change of that
	// group, as their helm.sh annotations say. Such a section's mode is Once, which is all that an older agent knows of it.
	HooksOf string   `json:"hooksOf,omitempty"`
	Objects []Object `json:"objects"`
}

// Object is one manifest.
type Object struct {
	ID
	// JSON has sorted keys and no spaces, so equal objects have equal bytes.
	JSON json.RawMessage `json:"json,omitempty"`
	// Secrets holds the JSON pointers of the values that came from a secret.
	Secrets []string `json:"secrets,omitempty"`
	// Keep tells that the object is annotated never to be pruned.
	Keep bool `json:"keep,omitempty"`
	// Ignore holds the JSON pointers of the fields that are set only at first, and then left to others. A step of * stands for any.
	Ignore []string `json:"ignore,omitempty"`
}

// ID is what makes an object the same object in another revision. It leaves out
// the version of the API and the group of the template, which may both change.
type ID struct {
	APIGroup  string `json:"apiGroup,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (id ID) String() string {
	if id.Namespace == "" {
		return strings.TrimSpace(id.Kind + " " + id.Name)
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// Path names the object in one word, as Kind/name or Kind/namespace/name.
func (id ID) Path() string { return strings.Replace(id.String(), " ", "/", 1) }

// Is reports whether the object is of a kind in an API group.
func (id ID) Is(apiGroup, kind string) bool { return id.APIGroup == apiGroup && id.Kind == kind }

// IsCRD reports whether the object defines a kind.
func (id ID) IsCRD() bool { return id.Is("apiextensions.k8s.io", "CustomResourceDefinition") }

// IsStatefulSet reports whether the object is one.
func (id ID) IsStatefulSet() bool { return id.Is("apps", "StatefulSet") }

// IsNamespace reports whether the object is one.
func (id ID) IsNamespace() bool { return id.Is("", "Namespace") }

// Holds reports whether the object is the Namespace or the CRD of a live one, whose kind has the given plural.
func (id ID) Holds(other ID, plural string) bool {
	return id.IsNamespace() && other.Namespace == id.Name || id.IsCRD() && id.Name == plural+"."+other.APIGroup
}

// Grant is an approved destructive step on one object, or its takeover, or the word that it is to be kept.
type Grant struct {
	Action Action `json:"action" enum:"delete,replace,keep,adopt"`
	Object ID     `json:"object"`
	// Covers narrows the grant. For a takeover it names the differences that were shown. For the deletion
	// of an object that goes with another, it is the Path of that other.
	Covers string `json:"covers,omitempty"`
	// Since is the number of the release that first carried it. A grant is good for one use.
	Since int64 `json:"since,omitempty"`
}

// Action is what a change does to an object.
type Action string

// The actions. Replace deletes an object and creates it again, because a field that cannot be updated has changed.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	// Abandon leaves something in a cloud that nothing manages from then on. Only a driver asks for that.
	Abandon Action = "abandon"
	// Keep spares an object that leaves the revision. An agent that skips
	// releases may not have seen the one that told it never to prune the object.
	Keep Action = "keep"
	// Adopt takes an object over from the tool that manages it.
	Adopt Action = "adopt"
)

// Hidden returns the pointers of all that must not be shown: what came from a
// secret, and the content of a Secret wherever it came from. A last step of *
// stands for every value of a map whose keys may be shown.
func (o Object) Hidden() []string {
	if o.Is("", "Secret") {
		return append([]string{"/data/*", "/stringData/*"}, o.Secrets...)
	}
	return o.Secrets
}

// Ignores reports whether the field at a JSON pointer is left to others.
func (o Object) Ignores(pointer string) bool {
	return slices.ContainsFunc(o.Ignore, func(pattern string) bool { return tree.WithinPattern(pointer, pattern) })
}

// Sections returns the infrastructure sections, then the groups.
func (r *Revision) Sections() []Section { return slices.Concat(r.Infrastructure, r.Groups) }

// Equal reports whether two revisions would have the same digest.
func (r *Revision) Equal(other *Revision) bool {
	return slices.Equal(r.Health, other.Health) && slices.Equal(r.DataKinds, other.DataKinds) &&
		bytes.Equal(r.Blueprint, other.Blueprint) && slices.EqualFunc(r.Sections(), other.Sections(), Section.equal)
}

func (s Section) equal(other Section) bool {
	return s.Name == other.Name && s.Mode == other.Mode && s.HooksOf == other.HooksOf &&
		slices.Equal(s.DependsOn, other.DependsOn) && slices.EqualFunc(s.Objects, other.Objects, Object.equal)
}

func (o Object) equal(other Object) bool {
	return bytes.Equal(o.JSON, other.JSON) && slices.Equal(o.Secrets, other.Secrets) && slices.Equal(o.Ignore, other.Ignore)
}

// Group returns the name of the template's group that a section comes from. A chart's group may fill several.
func (s Section) Group() string {
	name, _, _ := strings.Cut(s.Name, ":")
	return name
}

// Objects yields the objects of sections, each with its section.
func Objects(sections []Section) iter.Seq2[Section, Object] {
	return func(yield func(Section, Object) bool) {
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
