package folder

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io/fs"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// inlineChart replaces `file: NAME` with the chart's archive. NAME is an archive, or a folder that it packs.
func (f *file) inlineChart(chart *v1.Node) {
	name := chart.Get("file")
	if !name.Scalar() {
		return
	}
	path := Beside(name.At, name.Text)
	f.uses = append(f.uses, f.within(path)...)
	packed, err := f.readChart(path)
	if errors.Is(err, fs.ErrNotExist) {
		f.problems.Add(name.At, "file", "file: read %s: %v; fetch a chart with slipway chart pull", path, cause(err))
	} else if err != nil {
		f.problems.Add(name.At, "file", "file: read the chart %s: %v", path, cause(err))
	}
	if chart.Get("archive") == nil {
		encoded := base64.StdEncoding.EncodeToString(packed)
		*name = v1.Node{Key: "archive", Kind: v1.StringNode, Text: encoded, At: v1.Position{File: path}}
	}
}

// within returns a path, and all files below it that could be mistaken for documents.
func (r *reader) within(path string) []string {
	names, _ := r.list([]string{path}) // Whoever reads the path reports what is wrong with it.
	return append(names, path)
}

func (r *reader) readChart(path string) ([]byte, error) {
	info, err := r.Disk().Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return r.pack(path)
	case info.Size() == 0:
		return nil, errors.New("the file is empty")
	}
	return r.readFile(path)
}

// pack archives the files that helm package would. The same files must always give the same bytes, or a published
// version would seem to have changed. So the archive has no times or owners, and is not compressed.
func (r *reader) pack(dir string) ([]byte, error) {
	files, err := r.chartFiles(dir)
	if err != nil {
		return nil, err
	}
	name, err := r.chartName(files)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression) // The level is valid.
	archive := tar.NewWriter(zipped)
	for _, file := range files {
		header := &tar.Header{Name: name + "/" + file.Name, Mode: 0o644, Size: int64(len(file.Data))}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.Data); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	if err := zipped.Close(); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}
