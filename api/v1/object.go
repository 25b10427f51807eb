package v1

import (
	"encoding/json"
	"strings"
)

// ObjectID is what makes an object the same object in another revision. It leaves out
// the version of the API and the group of the template, which may both change.
type ObjectID struct {
	APIGroup  string `json:"apiGroup,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (id ObjectID) String() string {
	if id.Namespace == "" {
		return strings.TrimSpace(id.Kind + " " + id.Name)
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// Path names the object in one word, as Kind/name or Kind/namespace/name.
func (id ObjectID) Path() string { return strings.Replace(id.String(), " ", "/", 1) }

// Is reports whether the object is of a kind in an API group.
func (id ObjectID) Is(apiGroup, kind string) bool { return id.APIGroup == apiGroup && id.Kind == kind }

// IsCRD reports whether the object defines a kind.
func (id ObjectID) IsCRD() bool { return id.Is("apiextensions.k8s.io", "CustomResourceDefinition") }

// IsStatefulSet reports whether the object is one.
func (id ObjectID) IsStatefulSet() bool { return id.Is("apps", "StatefulSet") }

// IsNamespace reports whether the object is one.
func (id ObjectID) IsNamespace() bool { return id.Is("", "Namespace") }

// Holds reports whether the object is the Namespace or the CRD of a live one, whose kind has the given plural.
func (id ObjectID) Holds(other ObjectID, plural string) bool {
	return id.IsNamespace() && other.Namespace == id.Name || id.IsCRD() && id.Name == plural+"."+other.APIGroup
}

// Object is one manifest.
type Object struct {
	ObjectID
	// JSON has sorted keys and no spaces, so equal objects have equal bytes.
	JSON json.RawMessage `json:"json,omitempty"`
	// Secrets holds the JSON pointers of the values that came from a secret.
	Secrets []string `json:"secrets,omitempty"`
	// Keep tells that the object is annotated never to be pruned.
	Keep bool `json:"keep,omitempty"`
	// Ignore holds the JSON pointers of the fields that are set only at first, and then left to others. A step of * stands for any.
	Ignore []string `json:"ignore,omitempty"`
}

// Hidden returns the pointers of all that must not be shown: what came from a
// secret, and the content of a Secret wherever it came from. A last step of *
// stands for every value of a map whose keys may be shown.
func (o Object) Hidden() []string {
	if o.Is("", "Secret") {
		return append([]string{"/data/*", "/stringData/*"}, o.Secrets...)
	}
	return o.Secrets
}

// GroupKind names a kind of object.
type GroupKind struct {
	APIGroup string `json:"apiGroup,omitempty"`
	Kind     string `json:"kind"`
}

// ObjectGroup is the objects of one body, in the author's order.
type ObjectGroup struct {
	Name      string    `json:"name"`
	Mode      GroupMode `json:"mode,omitempty"`
	DependsOn []string  `json:"dependsOn,omitempty"`
	// HooksOf names the chart's group whose hooks the objects are. They run in their order, once for each change of that
	// group, as their helm.sh annotations say. Such a group's mode is ModeOnce.
	HooksOf string   `json:"hooksOf,omitempty"`
	Objects []Object `json:"objects"`
}

// Group returns the name of the template's group that a section comes from. A chart's group may fill several.
func (s ObjectGroup) Group() string {
	name, _, _ := strings.Cut(s.Name, ":")
	return name
}

// GroupMode tells what the agent does about a group's objects.
type GroupMode string

// The modes of a group.
const (
	ModeSync   GroupMode = "sync"
	ModeOnce   GroupMode = "once"
	ModeReport GroupMode = "report"
)

// HealthRule judges the objects of one kind by CEL expressions.
type HealthRule struct {
	APIGroup string `json:"apiGroup,omitempty"`
	Kind     string `json:"kind"`
	Healthy  string `json:"healthy"`
	Failed   string `json:"failed,omitempty"`
}

// Grant is an approved destructive step on one object, or its takeover, or the word that it is to be kept.
type Grant struct {
	Action Action   `json:"action" enum:"delete,replace,keep,adopt,run,skip"`
	Object ObjectID `json:"object"`
	// Covers narrows the grant. For a takeover it names the differences that were shown. For the deletion
	// of an object that goes with another, it is the Path of that other. For a delete hook it is the ID of its Uninstall.
	Covers string `json:"covers,omitempty"`
	// Since is the number of the release that first carried it. A grant is good for one use.
	Since int64 `json:"since,omitempty"`
}

// Action is what a change does to an object.
type Action string

// The actions. Replace deletes an object and creates it again, because a field that cannot be updated has changed.
const (
	ActionCreate  Action = "create"
	ActionUpdate  Action = "update"
	ActionReplace Action = "replace"
	ActionDelete  Action = "delete"
	// ActionAbandon leaves something in a cloud that nothing manages from then on. Only a driver asks for that.
	ActionAbandon Action = "abandon"
	// ActionKeep spares an object that leaves the revision. An agent that skips
	// releases may not have seen the one that told it never to prune the object.
	ActionKeep Action = "keep"
	// ActionAdopt takes an object over from the tool that manages it.
	ActionAdopt Action = "adopt"
	// ActionRun runs a delete hook of a chart that leaves.
	ActionRun Action = "run"
	// ActionSkip gives up a delete hook that has failed, and those after it. Only an agent asks for that.
	ActionSkip Action = "skip"
)

// IsWholeStep reports whether a change with this action has no fields, so that naming it tells all of it.
func (a Action) IsWholeStep() bool { return a == ActionDelete || a == ActionRun || a == ActionSkip }
