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

func readAll(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if len(content) > maxBytes {
		return nil, fmt.Errorf("it passes the limit of %d MiB", maxBytes>>20)
	}
	return content, err
}

// unpack returns the files of releases in a tar.gz, by their folder in it. Nothing is written to disk.
func unpack(packed []byte) (map[string]flux.Files, error) {
	var unpacked []byte
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		unpacked, err = readAll(unzipped)
	}
	folders := map[string]flux.Files{}
	for archive := tar.NewReader(bytes.NewReader(unpacked)); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); errors.Is(err, io.EOF) {
			return folders, nil
		} else if err != nil || header.Typeflag != tar.TypeReg || !slices.Contains(flux.FileNames(), path.Base(header.Name)) {
			continue
		}
		folder := path.Dir(header.Name)
		if folders[folder] == nil {
			folders[folder] = flux.Files{}
		}
		var saved []byte
		if saved, err = readAll(archive); err == nil {
			err = add(folders[folder], path.Base(header.Name), saved)
		}
	}
	return nil, fmt.Errorf("read it as a tar.gz: %w", err)
}
