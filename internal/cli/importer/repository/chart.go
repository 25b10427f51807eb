package repository

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/slipway-fleet/slipway/internal/cli/importer"
)

// Chart returns the chart in a folder or an archive. Files that it cannot read, such as other clusters' values, are left out.
func (t *Tree) Chart(dir string) (importer.Chart, error) {
	if t.IsFile(dir) {
		return t.packedChart(dir)
	}
	if !t.IsFile(path.Join(dir, "Chart.yaml")) {
		return importer.Chart{}, fmt.Errorf("the repository has no %s", path.Join(dir, "Chart.yaml"))
	}
	chart := importer.Chart{Files: map[string][]byte{}, Dir: path.Dir(t.Shown(path.Join(dir, "Chart.yaml")))}
	readsFiles := slices.ContainsFunc(t.Names(path.Join(dir, "templates")), func(name string) bool {
		return strings.Contains(t.Peek(name), ".Files")
	})
	var files []*archive.BufferedFile
	for _, name := range t.Names(dir) {
		inner := Relative(dir, name)
		top, _, _ := strings.Cut(inner, "/")
		isPart := slices.Contains([]string{"Chart.yaml", "requirements.yaml", "values.yaml", "values.schema.json", "templates", "crds", "charts"}, top)
		if !isPart && !readsFiles {
			continue
		}
		saved, err := t.ReadFile(name)
		if err != nil {
			return importer.Chart{}, fmt.Errorf("read %s: %w", t.Shown(name), err)
		}
		chart.Files[inner] = bytes.TrimPrefix(saved, []byte("\ufeff"))
		files = append(files, &archive.BufferedFile{Name: inner, Data: chart.Files[inner]})
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return importer.Chart{}, fmt.Errorf("%s is not a valid chart; helm lint tells why", chart.Dir)
	}
	missing := importer.MissingSubcharts(loaded)
	if missing != nil {
		return importer.Chart{}, fmt.Errorf("its chart lacks the subcharts %s; run helm dependency build in %s, and import again",
			strings.Join(missing, ", "), chart.Dir)
	}
	chart.Name = loaded.Name()
	chart.Version = loaded.Metadata.Version
	return chart, nil
}

func (t *Tree) packedChart(name string) (importer.Chart, error) {
	packed, err := t.ReadFile(name)
	if err != nil {
		return importer.Chart{}, fmt.Errorf("read %s: %w", t.Shown(name), err)
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(packed))
	if err != nil {
		return importer.Chart{}, errors.New(t.Shown(name) + " is not the archive of a chart")
	}
	return importer.Chart{Name: loaded.Name(), Version: loaded.Metadata.Version, Archive: packed}, nil
}
