package image

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Image is the agent's image for one architecture.
type Image struct {
	// Name is the tag in File. Alias is shared by all images of a Shelf, and changes when any of them does.
	File, Name, Alias string

	arch, digest string
}

// Shelf holds the images that a server loads onto hosts.
type Shelf struct{ images func() ([]Image, error) }

// NewShelf reads image files that Write has produced. Without any files, it packs the running program into folder on
// first use.
func NewShelf(files []string, folder string) (*Shelf, error) {
	if len(files) > 0 {
		images, err := readAll(files)
		if err != nil {
			return nil, err
		}
		return &Shelf{images: func() ([]Image, error) { return images, nil }}, nil
	}
	return &Shelf{images: sync.OnceValues(func() ([]Image, error) {
		own, err := packSelf(folder)
		if err != nil {
			return nil, fmt.Errorf("make the agent's image: %w", err)
		}
		return readAll([]string{own})
	})}, nil
}

// For returns the image for an architecture.
func (s *Shelf) For(arch string) (Image, error) {
	images, err := s.images()
	if err != nil {
		return Image{}, err
	}
	for _, image := range images {
		if image.arch == arch {
			return image, nil
		}
	}
	return Image{},
		fmt.Errorf("the server has no image of the agent for %[1]s; make one with make image ARCH=%[1]s, and pass it as --agent-image",
			arch)
}

// packSelf writes an image of the running program into folder, and returns the file's path.
func packSelf(folder string) (string, error) {
	const self = "/proc/self/exe" // It is still this program after an upgrade has replaced the file.
	program, err := elf.Open(self)
	if err == nil {
		defer func() { _ = program.Close() }() // It is only read.
	}
	if err != nil || slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", errors.New("this server is no static Linux build; pass it the output of make image as --agent-image")
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	file := filepath.Join(folder, "agent-image.tar")
	if err := Write(self, runtime.GOARCH, "localhost/slipway:"+runtime.GOARCH, file, gzip.NoCompression); err != nil {
		return "", err
	}
	return file, nil
}

func readAll(files []string) (images []Image, err error) {
	digests := sha256.New()
	for _, file := range files {
		image, err := read(file)
		if err != nil {
			return nil, fmt.Errorf("read the agent's image %s: %w", file, err)
		}
		images = append(images, image)
		fmt.Fprintln(digests, image.digest)
	}
	for i := range images { // No registry is at localhost, so nothing else can be pulled under this name.
		images[i].Alias = fmt.Sprintf("localhost/slipway-agent:%x", digests.Sum(nil)[:6])
	}
	return images, nil
}

func read(file string) (Image, error) {
	manifest, err := tarball.LoadManifest(func() (io.ReadCloser, error) { return os.Open(file) })
	if err != nil {
		return Image{}, err
	}
	if len(manifest) != 1 || len(manifest[0].RepoTags) == 0 {
		return Image{}, errors.New("it must hold one image, with a name")
	}
	image, err := tarball.ImageFromPath(file, nil)
	if err != nil {
		return Image{}, err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return Image{}, err
	}
	name, err := reference.ParseDockerRef(manifest[0].RepoTags[0])
	if err != nil {
		return Image{}, err
	}
	return Image{
		File: file, Name: name.String(), arch: config.Architecture, digest: fmt.Sprint(config.RootFS.DiffIDs),
	}, nil
}

// Program calls read with the executable that the image contains.
func (i Image) Program(read func(content io.Reader, size int64) error) error {
	image, err := tarball.ImageFromPath(i.File, nil)
	if err != nil {
		return fmt.Errorf("read the agent's image %s: %w", i.File, err)
	}
	files := mutate.Extract(image)
	defer func() { _ = files.Close() }() // It is only read.
	archive := tar.NewReader(files)
	for {
		header, err := archive.Next()
		if err != nil {
			return fmt.Errorf("find the program in %s: %w", i.File, err)
		}
		if header.Name == programName {
			return read(archive, header.Size)
		}
	}
}
