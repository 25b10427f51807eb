package v1

import (
	"encoding/base64"
	"strings"
)

// Chart is a Helm chart in a group. The group names the release, and its body is the values.
type Chart struct {
	Source `json:"-"`

	File        string       `json:"file,omitempty" doc:"The chart's .tgz or folder, relative to this document."`
	Repo        string       `json:"repo,omitempty" doc:"In place of file: a Helm repository, or oci://REGISTRY/PATH without the chart's name. The client fetches the chart, and pins it in slipway.lock."`
	Name        string       `json:"name,omitempty" doc:"With repo: the chart's name."`
	Version     string       `json:"version,omitempty" doc:"With repo: a version, or a range such as ^1.16."`
	PlainHTTP   bool         `json:"plainHTTP,omitempty" doc:"With repo: the registry has no TLS."`
	Namespace   string       `json:"namespace" required:"true" doc:"The release's namespace, which a group must create if the cluster lacks it."`
	APIVersions []string     `json:"apiVersions,omitempty" doc:"What the cluster serves beyond Kubernetes' own APIs, such as monitoring.coreos.com/v1."`
	Lookups     []LookupRule `json:"lookups,omitempty" doc:"What the chart's lookup may read outside its namespace."`
	TrustValues bool         `json:"trustValues,omitempty" doc:"Lets the chart read an answer of the form as YAML or as a template, which is otherwise refused."`
	Archive     string       `json:"archive,omitempty" doc:"The chart's .tgz in base64, as the client sends a file."`
}

// Packed returns the bytes of the archive.
func (c *Chart) Packed() ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.ReplaceAll(c.Archive, " ", "")) // YAML folds lines into spaces.
}

// Origin returns the file or folder that the archive was read from, or "" if it stood in the document.
func (c *Chart) Origin() string {
	archive := c.Node.Get("archive")
	if archive != nil && archive.At.Line == 0 {
		return archive.At.File
	}
	return ""
}
