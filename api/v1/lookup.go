package v1

import "strings"

// Lookup is a call of Helm's lookup function. Without a name it lists, and without a namespace it does so in all.
type Lookup struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

// ID returns that of the object which it asks for.
func (l Lookup) ID() ObjectID {
	group, _, grouped := strings.Cut(l.APIVersion, "/")
	if !grouped {
		group = ""
	}
	return ObjectID{APIGroup: group, Kind: l.Kind, Namespace: l.Namespace, Name: l.Name}
}

// LookupRule lets a chart look up some objects outside its namespace.
type LookupRule struct {
	Source `json:"-"`

	Kind      string `json:"kind" required:"true"`
	Namespace string `json:"namespace,omitempty" doc:"* stands for all. Left out for a kind that has no namespace."`
	Name      string `json:"name,omitempty" doc:"Left out, all of the kind."`
}

// Allows reports whether the rule covers an object, or with no name a list.
func (r LookupRule) Allows(id ObjectID) bool {
	return r.Kind == id.Kind && (r.Namespace == id.Namespace || r.Namespace == AnyNamespace) && (r.Name == "" || r.Name == id.Name)
}

// LookupAnswer is what an agent has found for a lookup.
type LookupAnswer struct {
	Lookup
	Objects []LiveObject `json:"objects,omitempty"`
	Error   string       `json:"error,omitempty" doc:"Why it cannot tell."`
}

// LiveObject is an object as a cluster has it.
type LiveObject struct {
	Object
	Foreign bool `json:"foreign,omitempty" doc:"Slipway has never written to it."`
}
