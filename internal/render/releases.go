package render

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// Release is a group's chart, with what the group says of it.
type Release struct {
	*archive
	Group    string
	settings *v1.Chart
}

// archive is a packed chart.
type archive struct {
	chartFacts
	digest string
	// Load returns the same each time. A chart whose facts are in the cache is loaded only if it must be rendered.
	Load func() (*chart.Chart, v1.Problems)
}

// chartFacts are what loading a chart finds.
type chartFacts struct {
	chart.Info
	// Problems name files by their paths within the chart.
	Problems v1.Problems
}

// archives holds each chart once, however many versions and clusters have it, so that they share its renders too.
type archives struct {
	cache *Cache
	// known are by origin and content, and nil for one that is not base64. bytes is what they take once they are loaded.
	known map[[2]string]*archive
	bytes int
}

// maxChartBytes bounds the charts that are loaded together, each of which may be a thousand times its archive.
const maxChartBytes = 256 << 20

// release returns nil for a group that has no chart, or whose chart has errors.
func (a *archives) release(group v1.Group, problems *v1.Problems) *Release {
	if group.Chart == nil {
		return nil
	}
	origin := cmp.Or(group.Chart.Origin(), group.Name)
	key := [2]string{origin, group.Chart.Archive}
	found, known := a.known[key]
	if !known && a.bytes > maxChartBytes {
		const message = "the charts of one plan exceed the limit of %d MiB in memory; plan fewer templates at a time"
		problems.Add(group.Chart.At(), "chart", message, maxChartBytes>>20)
		return nil
	}
	if !known {
		found = a.open(group.Chart, origin)
		a.known[key] = found
	}
	if found == nil {
		return nil
	}

	located := slices.Clone(found.Problems)
	for i := range located {
		located[i].File = origin + located[i].File
	}
	problems.Merge(located)
	if located.Failed() {
		return nil
	}
	return &Release{found, group.Name, group.Chart}
}

func (a *archives) open(settings *v1.Chart, origin string) *archive {
	packed, err := settings.Packed()
	if err != nil || len(packed) == 0 { // The document has been refused.
		return nil
	}
	opened := &archive{
		digest: v1.FileDigest(settings.Archive),
		Load:   sync.OnceValues(func() (*chart.Chart, v1.Problems) { return chart.Load(packed, origin) }),
	}
	key := a.cache.key("chart", opened.digest)
	if !a.cache.get(key, &opened.chartFacts) {
		loaded, problems := opened.Load()
		for _, p := range problems {
			p.File = strings.TrimPrefix(p.File, origin)
			opened.Problems = append(opened.Problems, p)
		}
		if loaded != nil {
			opened.Info = loaded.Info
			a.cache.put(key, opened.chartFacts)
		}
	}
	a.bytes += opened.Size
	return opened
}

// Releases returns the charts of a known version, less those that have errors.
func (f *Fleet) Releases(ref v1.TemplateRef) []*Release {
	return releasesOf(f.index.version(ref).groups)
}

func releasesOf(groups []section) (releases []*Release) {
	for _, group := range groups {
		if group.release != nil {
			releases = append(releases, group.release)
		}
	}
	return releases
}
