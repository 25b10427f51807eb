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

// Image is the agent's, for one architecture.
type Image struct {
	// Name is the one in the file. Alias is that of all on a shelf, and changes with any of them.
	File, Name, Alias string

	arch, digest string
}

// Shelf holds the images that a server loads onto hosts.
type Shelf struct{ images func() ([]Image, error) }

// NewShelf takes files that Write has made. Without any, it packs the running program into a folder when that is first needed.
func NewShelf(files []string, folder string) (*Shelf, error) {
	s := &Shelf{sync.OnceValues(func() ([]Image, error) {
		if len(files) > 0 {
			return readAll(files)
		}
		own, err := packSelf(folder)
		if err != nil {
			return nil, fmt.Errorf("make the agent's image: %w", err)
		}
		return readAll([]string{own})
	})}
	if len(files) == 0 {
		return s, nil
	}
	_, err := s.images()
	return s, err
}

// For returns the image for an architecture.
func (s *Shelf) For(arch string) (Image, error) {
	images, err := s.images()
	if i := slices.IndexFunc(images, func(image Image) bool { return image.arch == arch }); i >= 0 {
		return images[i], nil
	} else if err != nil {
		return Image{}, err
	}
	return Image{}, fmt.Errorf("the server has no image of the agent for %[1]s; make one with make image ARCH=%[1]s, and pass it as --agent-image", arch)
}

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
	return file, Write(self, runtime.GOARCH, "localhost/slipway:"+runtime.GOARCH, file, gzip.NoCompression)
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
	return Image{File: file, Name: name.String(), arch: config.Architecture, digest: fmt.Sprint(config.RootFS.DiffIDs)}, nil
}

// Program hands the program in the image to a function.
func (i Image) Program(read func(content io.Reader, size int64) error) error {
	image, err := tarball.ImageFromPath(i.File, nil)
	if err != nil {
		return err
	}
	files := mutate.Extract(image)
	defer func() { _ = files.Close() }() // It is only read.
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		if err != nil {
			return fmt.Errorf("find the program in %s: %w", i.File, err)
		}
		if header.Name == programName {
			return read(archive, header.Size)
		}
	}
}
