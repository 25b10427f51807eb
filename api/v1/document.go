package v1

// APIVersion is the apiVersion of every document.
const APIVersion = "slipway.dev/v1"

// Document is a pointer to a document of any kind, such as a *ClusterDocument.
type Document interface {
	Head() *Header
}

// Header is what all documents have.
type Header struct {
	Source `json:"-"`
	// Problems are the mistakes found in reading the document. What could be
	// read is kept, so that later checks can report theirs in the same run.
	Problems Problems `json:"-"`

	APIVersion string   `json:"apiVersion" required:"true" enum:"slipway.dev/v1"`
	Kind       string   `json:"kind" required:"true"`
	Metadata   Metadata `json:"metadata" required:"true"`
	Status     *Node    `json:"status,omitempty" doc:"Written by the server, and ignored when read."`
}

// Head returns the header of a document of any kind.
func (h *Header) Head() *Header { return h }

// Metadata names a document.
type Metadata struct {
	Name   string            `json:"name" required:"true" doc:"Lower-case letters, digits, - and dots; at most 63."`
	Labels map[string]string `json:"labels,omitempty" doc:"Kubernetes-style labels, for selectors."`
}

// StoredDocument is a document that is stored as it was written, and replaced as a whole: an add-on, a policy, a profile, a Secret or a source.
type StoredDocument interface {
	Document
	// Content returns all that is not in its header.
	Content() any
}
