package image

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func TestTheImageRunsTheProgramAsNobodyWithRootCertificates(t *testing.T) {
	program, out := filepath.Join(t.TempDir(), "program"), filepath.Join(t.TempDir(), "image.tar")
	if err := errors.Join(os.WriteFile(program, []byte("program"), 0o600), Write(program, "arm64", "slipway:test", out, 1)); err != nil {
		t.Fatal(err)
	}
	image, err := tarball.ImageFromPath(out, nil)
	if err == nil {
		err = validate.Image(image)
	}
	if err != nil {
		t.Fatal(err)
	}
	config, _ := image.ConfigFile()
	files := map[string][]byte{}
	archive := tar.NewReader(mutate.Extract(image))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		files["/"+header.Name], _ = io.ReadAll(archive)
	}
	if config.Architecture != "arm64" || config.Config.User != "65532:65532" || !bytes.Equal(files[config.Config.Entrypoint[0]], []byte("program")) {
		t.Errorf("got %+v", config)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(files["/etc/ssl/cert.pem"]) {
		t.Error("there are no root certificates")
	}
}
