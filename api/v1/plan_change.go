package v1

import "encoding/json"

// ChangeGroup is the clusters that change the same fields of the same objects.
type ChangeGroup struct {
	Addon       string         `json:"addon,omitempty" doc:"The add-on whose objects they are."`
	Clusters    []string       `json:"clusters"`
	Destructive bool           `json:"destructive"`
	Changes     []ObjectChange `json:"changes"`
}

// ObjectChange is what happens to one object.
type ObjectChange struct {
	Action Action `json:"action" enum:"create,update,replace,delete,abandon,run,skip"`
	ObjectID
	Destructive bool              `json:"destructive"`
	Fields      []FieldChange     `json:"fields"`
	Note        string            `json:"note,omitempty" doc:"Why the change is destructive, or why the agent will not carry it out."`
	Elsewhere   map[string]string `json:"elsewhere,omitempty" doc:"By cluster, the object's name where that differs: all of them if the change is destructive, a deletion or has risks, else one."`
	Risks       []Risk            `json:"risks,omitempty"`
	Folded      bool              `json:"folded,omitempty" doc:"The plan's review tells all of it."`
}

// FieldChange is one difference within an object.
type FieldChange struct {
	Path   string          `json:"path" doc:"A JSON pointer."`
	Label  string          `json:"label,omitempty" doc:"The path for people, with list items by their merge key."`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	Hidden bool            `json:"hidden" doc:"It came from a secret, so before and after are left out."`
	Varies bool            `json:"varies" doc:"The values differ within the group; those shown are its first cluster's."`
	Others []FieldExample  `json:"others,omitempty" doc:"A cluster for each of the first 20 other pairs of values."`
	Folded bool            `json:"folded,omitempty" doc:"The plan's review tells of it."`
}

// Adds reports whether the field is new.
func (f FieldChange) Adds() bool { return string(f.Before) == "null" }

// Removes reports whether the field goes.
func (f FieldChange) Removes() bool { return string(f.After) == "null" }

// FieldExample is a field's values in one cluster.
type FieldExample struct {
	Cluster string          `json:"cluster"`
	Before  json.RawMessage `json:"before"`
	After   json.RawMessage `json:"after"`
}

// Risk is something about a change that a reviewer must not miss.
type Risk struct {
	Kind     SectionKind `json:"kind" enum:"secrets,rbac,admission,network,privileges,images,restarts"`
	Text     string      `json:"text"`
	Topic    string      `json:"topic,omitempty" doc:"The same for risks that differ only in a name or a value."`
	Severe   bool        `json:"severe,omitempty" doc:"It can give control of a node or of the cluster."`
	Clusters []string    `json:"clusters,omitempty" doc:"Left out if it holds for all of the group."`
}

// PlanObjects is what a plan does to the objects of one cluster.
type PlanObjects struct {
	Cluster string       `json:"cluster"`
	Objects []PlanObject `json:"objects"`
}

// PlanObject is one of them. It has its manifests only if they were asked for.
type PlanObject struct {
	Action Action `json:"action" enum:"create,update,replace,delete,run,skip"`
	ObjectID
	Note   string   `json:"note,omitempty"`
	Before string   `json:"before,omitempty" doc:"The manifest as YAML, with secrets masked."`
	After  string   `json:"after,omitempty"`
	Lines  []string `json:"lines,omitempty" doc:"All lines of both, each after a space, + or -."`
}
