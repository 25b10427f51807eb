package distribution

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/slipway-fleet/slipway/internal/render/flux"
)

// maxBytes bounds an archive, packed and unpacked. One may hold many releases.
const maxBytes = 256 << 20

func readAll(r io.Reader) ([]byte, error) { return readAtMost(r, maxBytes) }

func readAtMost(r io.Reader, limit int64) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(content)) > limit {
		return nil, ownErrorf("it exceeds the limit of %d MiB", limit>>20)
	}
	return content, nil
}

// unpack returns the files of releases in a tar.gz, by their folder in it. Nothing is written to disk.
func unpack(packed []byte) (map[string]flux.Files, error) {
	folders, err := untar(packed)
	if err != nil {
		return nil, fmt.Errorf("read it as a tar.gz: %w", err)
	}
	return folders, nil
}

func untar(packed []byte) (map[string]flux.Files, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	unpacked, err := readAll(unzipped)
	if err != nil {
		return nil, err
	}
	folders := map[string]flux.Files{}
	archive := tar.NewReader(bytes.NewReader(unpacked))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return folders, nil
		}
		if err != nil {
			return nil, err
		}
		if header.Typeflag != tar.TypeReg || !slices.Contains(flux.FileNames(), path.Base(header.Name)) {
			continue
		}
		folder := path.Dir(header.Name)
		if folders[folder] == nil {
			folders[folder] = flux.Files{}
		}
		saved, err := readAll(archive)
		if err != nil {
			return nil, err
		}
		if err := add(folders[folder], path.Base(header.Name), saved); err != nil {
			return nil, err
		}
	}
}
