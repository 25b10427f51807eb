package helm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/helmpath"
	"sigs.k8s.io/yaml"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/fleet/distribution"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// library finds the chart of a release. A record has the chart's own files, but neither its subcharts nor its origin.
type library struct {
	// archives are paths, by the name and version of their charts.
	archives map[string][]string
	// repositories are the URLs that the user has given.
	repositories []string
	// listed has what the indexes of the user's Helm repositories say, by the name and version of a chart.
	listed map[string][]listing
	remote distribution.Charts
	pulled map[distribution.ChartRequest]pull
}

type listing struct{ repository, digest string }

type pull struct {
	chart *distribution.PulledChart
	err   error
}

func newLibrary(places []string) (*library, error) {
	indexes := cmp.Or(os.Getenv("HELM_REPOSITORY_CACHE"), helmpath.CachePath("repository"))
	content := cmp.Or(os.Getenv("HELM_CONTENT_CACHE"), helmpath.CachePath("content"))
	l := &library{archives: map[string][]string{}, listed: map[string][]listing{}, pulled: map[distribution.ChartRequest]pull{}}
	for _, place := range places {
		if strings.Contains(place, "://") {
			l.repositories = append(l.repositories, place)
			continue
		}
		if _, err := os.Stat(place); err != nil {
			return nil, fmt.Errorf("--charts: %w", err)
		}
		l.addArchives(place)
	}
	l.addArchives(indexes)
	l.addArchives(content)
	return l, l.addIndexes(indexes)
}

// addArchives adds a file, or those in and below a folder. What is no chart is passed over.
func (l *library) addArchives(place string) {
	_ = filepath.WalkDir(place, func(name string, entry os.DirEntry, err error) error { // A cache need not exist.
		if err != nil || entry.IsDir() || filepath.Ext(name) != ".tgz" && filepath.Ext(name) != ".chart" {
			return nil
		}
		if loaded, err := loader.LoadFile(name); err == nil {
			l.archives[nameOf(loaded)] = append(l.archives[nameOf(loaded)], name)
		}
		return nil
	})
}

// addIndexes reads the copies that helm repo add and helm repo update have saved.
func (l *library) addIndexes(dir string) error {
	repositories, err := distribution.HelmRepositories()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(repositories)) {
		var index struct {
			Entries map[string][]struct{ Version, Digest string }
		}
		text, err := os.ReadFile(filepath.Join(dir, helmpath.CacheIndexFile(name)))
		if err != nil || yaml.Unmarshal(text, &index) != nil {
			continue // The chart may be elsewhere. If it is not, the user is told where to name it.
		}
		for chart, versions := range index.Entries {
			for _, entry := range versions {
				key := chart + " " + entry.Version
				l.listed[key] = append(l.listed[key], listing{repositories[name], strings.TrimPrefix(entry.Digest, "sha256:")})
			}
		}
	}
	return nil
}

func nameOf(chart *helmchart.Chart) string { return chart.Name() + " " + chart.Metadata.Version }

// find returns how a template is to name a recorded chart, and its archive. It prefers a repository, so that the chart
// can be upgraded; then an archive on this machine; and last the record itself, if the chart has no subcharts.
func (l *library) find(ctx context.Context, recorded *helmchart.Chart, at v1.Position) (found importer.Chart, packed []byte, err error) {
	found = importer.Chart{Name: recorded.Name(), Version: recorded.Metadata.Version}
	key := nameOf(recorded)
	local := l.localArchive(recorded)
	sum := sha256.Sum256(local)
	repositories := slices.Clone(l.repositories)
	for _, entry := range l.listed[key] {
		if local != nil && entry.digest == hex.EncodeToString(sum[:]) {
			found.Repo = entry.repository
			return found, local, nil
		}
		if local == nil {
			repositories = append(repositories, entry.repository)
		}
	}
	var failures []string
	for _, repository := range repositories {
		packed, err := l.pull(ctx, repository, recorded)
		if err == nil {
			found.Repo = repository
			return found, packed, nil
		}
		failures = append(failures, " ("+err.Error()+")")
	}
	if local != nil {
		found.Archive = local
		return found, local, nil
	}
	missing := importer.MissingSubcharts(recorded)
	if missing != nil {
		return found, nil, fmt.Errorf("its record lacks the subcharts %s, and chart %s was not found%s; "+
			"name its archive or its repository with --charts",
			strings.Join(missing, ", "), key, strings.Join(failures, ""))
	}
	found.Dir = at.File
	found.Defaults = tree.From(recorded.Values, at)
	found.Files, err = filesOf(recorded)
	if err != nil {
		return found, nil, err
	}
	packed, err = found.Packed()
	return found, packed, err
}

func (l *library) localArchive(recorded *helmchart.Chart) []byte {
	for _, name := range l.archives[nameOf(recorded)] {
		packed, err := os.ReadFile(name)
		if err == nil && hasTemplatesOf(packed, recorded) {
			return packed
		}
	}
	return nil
}

func (l *library) pull(ctx context.Context, repository string, recorded *helmchart.Chart) ([]byte, error) {
	request := distribution.ChartRequest{Repository: repository, Chart: recorded.Name(), Version: recorded.Metadata.Version}
	result, known := l.pulled[request]
	if !known {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		result.chart, result.err = l.remote.Pull(ctx, request)
		l.pulled[request] = result
	}
	if result.err != nil {
		return nil, result.err
	}
	if !hasTemplatesOf(result.chart.Packed, recorded) {
		return nil, errors.New(importer.WithoutCredentials(repository) + " has another chart of that name and version")
	}
	return result.chart.Packed, nil
}

// hasTemplatesOf tells a chart from another of the same name and version, such as a fork.
func hasTemplatesOf(packed []byte, recorded *helmchart.Chart) bool {
	loaded, err := loader.LoadArchive(bytes.NewReader(packed))
	return err == nil && maps.EqualFunc(templatesOf(loaded), templatesOf(recorded), bytes.Equal)
}

func templatesOf(chart *helmchart.Chart) map[string][]byte {
	files := map[string][]byte{}
	for _, file := range chart.Templates {
		files[file.Name] = file.Data
	}
	return files
}

// filesOf writes a recorded chart out again. Its values have lost their comments.
func filesOf(recorded *helmchart.Chart) (map[string][]byte, error) {
	files := templatesOf(recorded)
	readsFiles := slices.ContainsFunc(slices.Collect(maps.Values(files)), func(text []byte) bool {
		return bytes.Contains(text, []byte(".Files"))
	})
	for _, file := range recorded.Files {
		if readsFiles || strings.HasPrefix(file.Name, "crds/") {
			files[file.Name] = file.Data
		}
	}
	for name := range files {
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("the recorded chart has a file outside its folder: %q", name)
		}
	}
	if recorded.Schema != nil {
		files["values.schema.json"] = recorded.Schema
	}
	for name, content := range map[string]any{"Chart.yaml": recorded.Metadata, "values.yaml": recorded.Values} {
		text, err := tree.Documents(content)
		if err != nil {
			return nil, fmt.Errorf("write the chart's %s: %w", name, err)
		}
		files[name] = []byte(text)
	}
	return files, nil
}
