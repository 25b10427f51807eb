package v1

// SourceResource is the Kubernetes object that a document comes from.
type SourceResource struct {
	Name        string `json:"name" doc:"Such as EdgeCluster shop/oslo-1. A document that comes from one is read-only for all but its source."`
	ContentHash string `json:"edition,omitempty" doc:"The source's own name for this state of it."`
}

// ManagedDocument is a document that a source manages, or has planned.
type ManagedDocument struct {
	DocumentRef
	Source      string         `json:"source"`
	Resource    SourceResource `json:"resource,omitzero"`
	OpenRecords bool           `json:"openRecords,omitempty" doc:"It is a catalog whose records the source leaves to others."`
	File        string         `json:"file,omitempty" doc:"Its file in the repository of a Git source."`
	FileURL     string         `json:"fileURL,omitempty" doc:"That file's web page, if it is known."`

	Edited      bool   `json:"edited,omitempty" doc:"An undo or an edit has changed it since. Only in a search by source, as are the next two."`
	Plan        string `json:"plan,omitempty" doc:"The source's plan that waits to change it."`
	PlannedHash string `json:"planned,omitempty" doc:"The edition in that plan."`
}

// ManagedSearch narrows the list of those down.
type ManagedSearch struct {
	Source string `query:"source"`
	Kind   string `query:"kind" enum:"cluster,addon,catalog,template,policy,profile,secret,source"`
	Name   string `query:"name"`
}
