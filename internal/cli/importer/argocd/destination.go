package argocd

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/cli/importer"
)

// destinations has the name of each cluster, by the whole name or URL that Argo CD knows it by.
type destinations map[string]string

var ownService = regexp.MustCompile(`^kubernetes\.default(?:\.svc(?:\..*)?)?$`)

// clusterOf names the cluster of a destination. Distinct destinations get distinct names.
func (r *reader) clusterOf(destination importer.Fields) string {
	key := cmp.Or(destination.Text("name"), destination.Text("server"))
	wanted := key
	server, err := url.Parse(key)
	if err == nil && server.Host != "" {
		server.Host = strings.TrimSuffix(strings.ToLower(server.Host), ":443")
		server.Path = strings.TrimRight(server.Path, "/")
		key = server.String()
		wanted = server.Hostname()
		if server.Path != "" {
			wanted += "-" + path.Base(server.Path)
		}
	}
	if key == "" || key == inCluster || ownService.MatchString(wanted) {
		return r.host
	}
	if r.clusters[key] != "" {
		return r.clusters[key]
	}
	wanted = nameFromEnd(importer.WithoutCredentials(wanted))
	name := wanted
	taken := slices.Collect(maps.Values(r.clusters))
	for number := 2; slices.Contains(taken, name); number++ {
		name = fmt.Sprintf("%s-%d", wanted, number)
	}
	if name != wanted {
		r.List("", importer.Note{Position: destination.At(), Effect: importer.Dropped, Subject: "Cluster " + name, Field: destination.Path,
			Message: fmt.Sprintf("%s gets this name, since another destination is %s; "+
				"if they are one cluster, write both alike, and import again", importer.WithoutCredentials(key), wanted)})
	}
	r.clusters[key] = name
	return name
}

// nameFromEnd makes a name of a text. Of a long path, such as an ARN, it keeps the end, which tells clusters apart.
func nameFromEnd(text string) string {
	for len(text) > importer.LongestName {
		i := strings.IndexAny(text, ":/_")
		if i < 0 {
			break
		}
		text = text[i+1:]
	}
	return importer.Name(text)
}
