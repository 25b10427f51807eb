// Package image packs a static slipway program into an OCI image, with no Docker.
//
// The result is one tar file that docker load, podman load, ctr images import,
// kind load image-archive and crane push all read.
package image

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const programName = "slipway"

// Write packs a program into an image, and writes that to the file out. gzip.NoCompression is the fastest compression.
func Write(program, arch, tag, out string, compression int) error {
	reference, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	layer, err := filesystem(program, compression)
	if err != nil {
		return err
	}
	base := mutate.MediaType(empty.Image, types.OCIManifestSchema1)
	base = mutate.ConfigMediaType(base, types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/" + programName}, User: "65532:65532"},
	})
	if err != nil {
		return fmt.Errorf("configure the image: %w", err)
	}
	image, err = mutate.AppendLayers(image, layer)
	if err != nil {
		return fmt.Errorf("add the program to the image: %w", err)
	}
	return tarball.WriteToFile(out, reference, image)
}

// filesystem returns a layer with the program and the public root certificates. It has no timestamps, so the image is
// reproducible.
func filesystem(program string, compression int) (v1.Layer, error) {
	binary, err := os.ReadFile(program)
	if err != nil {
		return nil, fmt.Errorf("read the program: %w", err)
	}
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // A PEM file cannot say that a root is trusted only in part.
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, file := range []struct {
		name    string
		mode    int64
		content []byte
	}{{"etc/", 0o755, nil}, {"etc/ssl/", 0o755, nil}, {"etc/ssl/cert.pem", 0o644, roots}, {programName, 0o755, binary}} {
		if err := w.WriteHeader(&tar.Header{Name: file.name, Mode: file.mode, Size: int64(len(file.content))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(file.content); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer),
		tarball.WithCompressionLevel(compression))
}
