// Package distribution fetches the releases of Flux, which it keeps in folders, and Helm charts.
package distribution

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render/flux"
)

// Folder holds a folder for each release, named after its version. It implements flux.Source.
type Folder string

// Cache returns the user's own folder, which may not exist yet.
func Cache() (Folder, error) {
	dir, err := os.UserCacheDir()
	return Folder(filepath.Join(dir, "slipway", "flux")), err
}

// Versions names the releases.
func (f Folder) Versions() (versions []string, err error) {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		if version, err := flux.ParseVersion(entry.Name()); err == nil {
			versions = append(versions, flux.Tag(version))
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return versions, err
}

// Files reads a release, whose folder may be named without the v.
func (f Folder) Files(version string) (flux.Files, error) {
	files, err := readRelease(filepath.Join(string(f), version))
	if len(files) == 0 && err == nil {
		return readRelease(filepath.Join(string(f), version[1:]))
	}
	return files, err
}

func readRelease(dir string) (flux.Files, error) {
	files := flux.Files{}
	for _, name := range flux.FileNames() {
		saved, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = add(files, name, saved)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

func add(files flux.Files, name string, saved []byte) error {
	text, problems := document.Text(name, saved)
	if files[name] = string(text); problems != nil {
		return problems[0]
	}
	return nil
}

// Save writes a release whole or not at all. One that is there already must be the same.
func (f Folder) Save(r Release) error {
	dir := filepath.Join(string(f), r.Version)
	switch saved, err := f.Files(r.Version); {
	case err != nil || saved.Digest() == r.Files.Digest():
		return err
	case len(saved) > 0:
		return fmt.Errorf("%s holds other manifests for Flux %s; delete that folder if they are wrong", dir, r.Version)
	}
	if err := os.MkdirAll(string(f), 0o755); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(string(f), ".partial-")
	if err != nil {
		return err
	}
	for name, text := range r.Files {
		err = errors.Join(err, os.WriteFile(filepath.Join(partial, name), []byte(text), 0o644))
	}
	if err == nil {
		err = os.Rename(partial, dir)
	}
	return errors.Join(err, os.RemoveAll(partial))
}
