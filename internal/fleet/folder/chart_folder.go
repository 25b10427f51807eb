package folder

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"
)

// requirementsFile is where Helm 2 kept a part of a chart's metadata.
const requirementsFile = "requirements.yaml"

// chartFolder collects the files that Helm's loader would. That reads only from the operating system, and follows any link.
type chartFolder struct {
	*reader
	dir   string
	rules *ignore.Rules
	files []*archive.BufferedFile
	size  int64
}

func (r *reader) chartFiles(dir string) ([]*archive.BufferedFile, error) {
	saved, err := r.readFile(filepath.Join(dir, ignore.HelmIgnore))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, inChart(ignore.HelmIgnore, err)
	}
	rules, err := ignore.Parse(bytes.NewReader(saved))
	if err != nil {
		return nil, inChart(ignore.HelmIgnore, err)
	}
	rules.AddDefaults()
	c := chartFolder{reader: r, dir: dir, rules: rules}
	if err := c.addFolder(".", nil); err != nil {
		return nil, err
	}
	return c.files, nil
}

// chartName has Helm load the files. A server loads only the metadata here, since Helm does not limit what subcharts unpack to.
// It loads the rest within limits, as it does with any archive.
func (r *reader) chartName(files []*archive.BufferedFile) (string, error) {
	if r.Repository != nil {
		files = slices.DeleteFunc(slices.Clone(files), func(f *archive.BufferedFile) bool { return f.Name != chartFile && f.Name != requirementsFile })
	}
	chart, err := loader.LoadFiles(files)
	if err != nil {
		return "", err
	}
	return chart.Name(), nil
}

func inChart(name string, err error) error { return fmt.Errorf("%s: %s", name, cause(err).Error()) }

// addFolder takes a path within the chart, and the identities of the folders that have led to it.
func (c *chartFolder) addFolder(name string, above []string) error {
	dir := filepath.Join(c.dir, name)
	identity := c.Identity(dir)
	if slices.Contains(above, identity) {
		return inChart(name, syscall.ELOOP)
	}
	entries, err := c.Disk().ReadDir(dir)
	if err != nil {
		return inChart(name, err)
	}
	for _, entry := range entries {
		if err := c.add(path.Join(name, entry.Name()), entry, append(above, identity)); err != nil {
			return err
		}
	}
	return nil
}

func (c *chartFolder) add(name string, entry fs.DirEntry, above []string) error {
	file := filepath.Join(c.dir, name)
	info, err := c.Disk().Stat(file)
	if isUnavailable(err) {
		if link, _ := entry.Info(); link != nil && c.rules.Ignore(name, link) {
			return nil
		}
	}
	switch {
	case err != nil:
		return inChart(name, err)
	case c.rules.Ignore(name, info):
		return nil
	case info.IsDir():
		return c.addFolder(name, above)
	case !info.Mode().IsRegular():
		return inChart(name, errIrregular)
	}
	c.size += info.Size()
	if c.size > archive.MaxDecompressedChartSize {
		return fmt.Errorf("it exceeds Helm's limit of %d MiB", archive.MaxDecompressedChartSize>>20)
	}
	saved, err := c.readFile(file)
	if err != nil {
		return inChart(name, err)
	}
	c.files = append(c.files, &archive.BufferedFile{Name: name, Data: bytes.TrimPrefix(saved, []byte("\uFEFF"))})
	return nil
}
