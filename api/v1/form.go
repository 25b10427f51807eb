package v1

import (
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// File holds documents as they were saved.
type File struct {
	Name    string `json:"name" doc:"For errors."`
	Content []byte `json:"content"`
}

// Text is documents as YAML.
type Text struct {
	YAML string `json:"yaml"`
}

// ClusterTrial asks what some values would make of a cluster.
type ClusterTrial struct {
	Cluster  *tree.Node        `json:"cluster" doc:"A Cluster document."`
	Stored   bool              `json:"stored,omitempty" doc:"It is an edit of the stored cluster with that name."`
	Draft    *File             `json:"draft,omitempty" doc:"A template to use in place of the one that the cluster names. The cluster is then only a sample."`
	Searches map[string]string `json:"searches,omitempty" doc:"By key, text in the records that the field is to offer."`
}

// RecordTrial asks what some values would make of a record.
type RecordTrial struct {
	Catalog string          `json:"catalog,omitempty"`
	Draft   *File           `json:"draft,omitempty" doc:"A catalog to use in place of a stored one."`
	Record  document.Record `json:"record" doc:"With the name of a stored record, it is an edit of that."`
}

// Preview is a form as some values leave it. It holds no secret.
type Preview struct {
	Entries       []form.Entry     `json:"entries"`
	Problems      problem.List     `json:"problems,omitempty" doc:"Those of the values, and of what they render."`
	DraftProblems problem.List     `json:"draftProblems,omitempty" doc:"Those that the draft has whatever the values."`
	Sections      []PreviewSection `json:"sections,omitempty" doc:"What a draft renders, if there is no error."`
	Charts        []PreviewChart   `json:"charts,omitempty" doc:"Those in a draft's groups that have no error."`
}

// Migration is the way from one version of a template to another, field by field.
type Migration struct {
	Fields []form.FieldMove `json:"fields" doc:"A field that is not listed has no place in the other version."`
}

// PreviewChart is what a group's chart says of itself.
type PreviewChart struct {
	Group       string `json:"group"`
	Name        string `json:"name"`
	Version     string `json:"version"`
	AppVersion  string `json:"appVersion,omitempty"`
	Description string `json:"description,omitempty"`
	Defaults    string `json:"defaults,omitempty" doc:"The text of its values.yaml."`
}

// PreviewSection is the objects of one section or group.
type PreviewSection struct {
	Name string `json:"name"`
	Text
}
