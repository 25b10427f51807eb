package document

import (
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// maxReleaseNameLength is Helm's limit on a release's name, which leaves charts room for their endings.
const maxReleaseNameLength = 53

func checkChart(g v1.Group) (problems v1.Problems) {
	c := g.Chart
	if c == nil {
		return nil
	}
	if len(g.Name) > maxReleaseNameLength || g.Name != "" && len(validation.IsDNS1123Subdomain(g.Name)) > 0 {
		problems.Add(
			g.At("name"),
			"name",
			"%s cannot name a chart's release; use at most %d lower-case letters, digits, - and dots",
			problem.Quote(g.Name),
			maxReleaseNameLength,
		)
	}
	if c.Namespace != "" && len(validation.IsDNS1123Label(c.Namespace)) > 0 {
		problems.Add(c.At("namespace"), "namespace", "%s is not a namespace; use at most 63 lower-case letters, digits and -", problem.Quote(c.Namespace))
	}
	for _, rule := range c.Lookups {
		if rule.Namespace != "" && rule.Namespace != v1.AnyNamespace && len(validation.IsDNS1123Label(rule.Namespace)) > 0 {
			problems.Add(rule.At("namespace"), "namespace", "%s is not a namespace; name one, or write \"*\" for all", problem.Quote(rule.Namespace))
		}
	}
	if _, err := c.Packed(); err != nil {
		problems.Add(c.At("archive"), "archive", "archive must be a .tgz in base64; to name a file, use file")
	}
	switch {
	case c.Repo != "": // It is not quoted, since it may hold credentials.
		problems.Add(c.At("repo"), "repo", "the server fetches no chart; send its .tgz as archive, as slipway apply does")
	case c.Name != "" || c.Version != "" || c.PlainHTTP:
		problems.Add(c.At(), "repo", "a chart's name, version and plainHTTP need a repo")
	case c.File == "" && c.Archive == "" && c.Origin() == "":
		problems.Add(c.At(), "file", "a chart needs a file, or a repo with a name and a version")
	}
	return append(problems, checkInlined(c.Source, c.File, "archive")...)
}
