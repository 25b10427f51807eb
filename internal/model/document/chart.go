package document

import (
	"encoding/base64"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// longestRelease is Helm's limit on a release's name, which leaves charts room for their endings.
const longestRelease = 53

// Chart is a Helm chart in a group. The group names the release, and its body is the values.
type Chart struct {
	tree.Source `json:"-"`

	File        string   `json:"file,omitempty" doc:"The chart's .tgz or folder, relative to this document."`
	Namespace   string   `json:"namespace" required:"true" doc:"The release's namespace, which a group must create if the cluster lacks it."`
	APIVersions []string `json:"apiVersions,omitempty" doc:"What the cluster serves beyond Kubernetes' own APIs, such as monitoring.coreos.com/v1."`
	TrustValues bool     `json:"trustValues,omitempty" doc:"Lets the chart read an answer of the form as YAML or as a template, which is otherwise refused."`
	Archive     string   `json:"archive,omitempty" doc:"The chart's .tgz in base64, as the client sends a file."`
}

// Packed returns the bytes of the archive.
func (c *Chart) Packed() ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.ReplaceAll(c.Archive, " ", "")) // YAML folds lines into spaces.
}

// Origin returns the file or folder that the archive was read from, or "" if it stood in the document.
func (c *Chart) Origin() string {
	if archive := c.Node.Get("archive"); archive != nil && archive.At.Line == 0 {
		return archive.At.File
	}
	return ""
}

func (g Group) checkChart() (problems problem.List) {
	c := g.Chart
	if c == nil {
		return nil
	}
	if len(g.Name) > longestRelease || g.Name != "" && len(validation.IsDNS1123Subdomain(g.Name)) > 0 {
		problems.Add(g.At("name"), "name", "%s cannot name a chart's release; use at most %d lower-case letters, digits, - and dots", problem.Quote(g.Name), longestRelease)
	}
	if c.Namespace != "" && len(validation.IsDNS1123Label(c.Namespace)) > 0 {
		problems.Add(c.At("namespace"), "namespace", "%s is not a namespace; use at most 63 lower-case letters, digits and -", problem.Quote(c.Namespace))
	}
	if _, err := c.Packed(); err != nil {
		problems.Add(c.At("archive"), "archive", "archive must be a .tgz in base64; to name a file, use file")
	}
	if c.File == "" && c.Archive == "" && c.Origin() == "" {
		problems.Add(c.At(), "file", "a chart needs a file; fetch one with slipway chart pull")
	}
	return append(problems, checkInlined(c.Source, c.File, "archive")...)
}
