package repository

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/slipway-fleet/slipway/internal/cli/importer"
)

// Chart returns the chart in a folder or an archive. Files that it cannot read, such as other clusters' values, are left out,
// and so are those that its .helmignore names.
func (t *Tree) Chart(dir string) (importer.Chart, error) {
	if t.IsFile(dir) {
		return t.packedChart(dir)
	}
	if !t.IsFile(path.Join(dir, "Chart.yaml")) {
		return importer.Chart{}, fmt.Errorf("the repository has no %s", path.Join(dir, "Chart.yaml"))
	}
	chart := importer.Chart{Files: map[string][]byte{}, Dir: path.Dir(t.Shown(path.Join(dir, "Chart.yaml")))}
	chart.IsValuesFile = func(name string) bool { return t.files[path.Join(dir, name)].isValues }
	names, err := t.chartNames(dir)
	if err != nil {
		return importer.Chart{}, err
	}
	readsFiles := slices.ContainsFunc(names, func(name string) bool {
		return Holds(path.Join(dir, "templates"), name) && strings.Contains(t.Peek(name), ".Files")
	})
	var files []*archive.BufferedFile
	for _, name := range names {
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

// chartNames returns the paths of the files that Helm loads from a folder.
func (t *Tree) chartNames(dir string) ([]string, error) {
	file := path.Join(dir, ignore.HelmIgnore)
	if t.IsFile(file) {
		if _, err := t.ReadFile(file); err != nil {
			return nil, fmt.Errorf("read %s: %w", t.Shown(file), err)
		}
	}
	rules, err := ignore.Parse(strings.NewReader(t.Peek(file)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.Shown(file), err)
	}
	rules.AddDefaults()
	return slices.DeleteFunc(slices.Clone(t.Names(dir)), func(name string) bool {
		inner := Relative(dir, name)
		for part := inner; part != "."; part = path.Dir(part) {
			if rules.Ignore(part, entryKind{isDir: part != inner}) {
				return true
			}
		}
		return false
	}), nil
}

// entryKind tells Helm's rules the one thing that they ask of a file.
type entryKind struct {
	fs.FileInfo
	isDir bool
}

func (k entryKind) IsDir() bool { return k.isDir }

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
