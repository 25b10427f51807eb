package v1

// List is the reply to a request for things of a kind.
type List[T any] struct {
	Items    []T    `json:"items"`
	Total    int    `json:"total,omitempty" doc:"How many match in all. The audit log and the lists of plans and rollouts do not count."`
	Continue string `json:"continue,omitempty" doc:"Asks for the next page, if there is one."`
}

// Page asks for a part of a list.
type Page struct {
	Limit    int    `query:"limit" minimum:"0" maximum:"1000" doc:"Left out, it is 200 for plans, rollouts and the audit log, and all for the rest."`
	Continue string `query:"continue" doc:"From the page before."`
}

// Search narrows a list down.
type Search struct {
	Page
	Selector string `query:"selector" doc:"A label selector, as in kubectl."`
	Text     string `query:"search" doc:"Text in the name."`
}

// ClusterSearch narrows the list of clusters down, and sorts it.
type ClusterSearch struct {
	Search
	Template string `query:"template"`
	Version  int    `query:"version"`
	Sync     string `query:"sync" enum:"Pending,Progressing,Synced,Drifted,Failed,NoData"`
	Health   string `query:"health" enum:"Unknown,Progressing,Healthy,Degraded"`
	Sort     string `query:"sort" doc:"name, template, sync, health or lastSeen, with - first for the reverse."`
}

// PlanSearch narrows the list of plans down.
type PlanSearch struct {
	Page
	State  string `query:"state"`
	Author string `query:"author"`
}

// ChangeEvent is one event of the stream. It says what to read again.
type ChangeEvent struct {
	Kind string `json:"kind,omitempty" doc:"Left out if anything may have changed."`
	Name string `json:"name,omitempty"`
}
