// Package chartlock fetches the charts that documents name by repository and version, and pins them in lock files.
// A stored document has the archive, and never the address.
package chartlock

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/distribution"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// reference is a group's chart that is named by its repository.
type reference struct {
	document, chart *v1.Node
	// index is the group's place in the document.
	index int
	// request may hold credentials. repo is its repository without them.
	request distribution.ChartRequest
	repo    string
}

// references returns those in some documents. One that has problems has no repo.
func references(documents []*v1.Node) (found []reference, problems v1.Problems) {
	for _, doc := range documents {
		if !strings.HasPrefix(doc.TextOf("apiVersion"), "slipway") {
			continue
		}
		for i, group := range doc.Get("spec", "groups").Children() {
			if !group.Get("chart", "repo").Absent() {
				r := reference{document: doc, chart: group.Get("chart"), index: i}
				problems.Merge(r.read())
				found = append(found, r)
			}
		}
	}
	return found, problems
}

func (r *reference) read() (problems v1.Problems) {
	refuse := func(key, format string, args ...any) { problems.Add(r.chart.Where(key), key, format, args...) }
	r.request = distribution.ChartRequest{
		Repository: r.chart.TextOf("repo"), Chart: r.chart.TextOf("name"), Version: strings.TrimSpace(r.chart.TextOf("version")),
	}
	address, err := distribution.ParseRepository(r.request.Repository)
	if err != nil {
		refuse("repo", "repo: %v", err)
	}
	if r.chart.Get("file") != nil || r.chart.Get("archive") != nil {
		refuse("repo", "give a chart's repo or its file, not both")
	}
	if r.request.Chart == "" {
		refuse("name", "a chart with a repo needs a name")
	} else if strings.ContainsAny(r.request.Chart, ":@?# ") || strings.Contains(r.request.Chart, "..") {
		refuse("name", "name must be a chart's name alone, such as external-dns")
	}
	if r.request.Version == "" {
		refuse("version", `a chart with a repo needs a version, or a range such as "^1.16" or "*"`)
	} else if _, err := distribution.ParseRange(r.request.Version); err != nil {
		refuse("version", "version: %v", err)
	}
	if plain := r.chart.Get("plainHTTP"); !plain.Absent() {
		var valid bool
		r.request.FromDocument = true
		r.request.PlainHTTP, valid = tree.ParseBool(plain.Text)
		if !valid {
			refuse("plainHTTP", "plainHTTP must be true or false, not %s", problem.Quote(plain.Text))
		}
	}
	if problems == nil {
		r.repo = distribution.PublicURL(address)
	}
	return problems
}

func (r reference) at() v1.Position { return r.chart.Where("version") }

// isRange reports whether a text matches more than one version, as ^1.16.0 and 1.16 do.
func isRange(version string) bool {
	_, err := semver.NewVersion(version)
	return err != nil || strings.Count(version, ".") < 2
}

// owner names the document, as in Template/edge.
func (r reference) owner() string {
	return r.document.TextOf("kind") + "/" + r.document.TextOf("metadata", "name")
}

// versionOf returns the version of a template, and 0 for any other document.
func versionOf(doc *v1.Node) int {
	version, _ := strconv.Atoi(doc.TextOf("spec", "version")) // Whoever decodes the document reports an invalid one.
	return version
}

// inline puts the archive in the place of the reference, so that the version is the same wherever its chart came from.
// An empty archive stands for one that could not be had.
func (r reference) inline(pin Pin, packed []byte) {
	*r.chart = *r.chart.Without("repo", "name", "version", "plainHTTP")
	if r.chart.Get("archive") != nil {
		return
	}
	origin := v1.Position{File: pin.Name + "-" + pin.Version + ".tgz"}
	*r.chart = *r.chart.With("archive", &v1.Node{Kind: v1.StringNode, Text: base64.StdEncoding.EncodeToString(packed), At: origin})
}
