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
	if err != nil {
		return "", fmt.Errorf("find the cache folder: %w", err)
	}
	return Folder(filepath.Join(dir, "slipway", "flux")), nil
}

// Versions lists the releases. A folder that does not exist has none.
func (f Folder) Versions() (versions []string, err error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if version, err := flux.ParseVersion(entry.Name()); err == nil {
			versions = append(versions, flux.Tag(version))
		}
	}
	return versions, nil
}

// Files reads a release, whose folder may be named without the v.
func (f Folder) Files(version string) (flux.Files, error) {
	files, err := readRelease(filepath.Join(string(f), version))
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return readRelease(filepath.Join(string(f), version[1:]))
	}
	return files, nil
}

func readRelease(dir string) (flux.Files, error) {
	files := flux.Files{}
	for _, name := range flux.FileNames() {
		saved, err := os.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if err := add(files, name, saved); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func add(files flux.Files, name string, saved []byte) error {
	text, problems := document.Text(name, saved)
	if problems != nil {
		return problems[0]
	}
	files[name] = string(text)
	return nil
}

// Save writes a release atomically. If the folder has that version already, it must have the same files.
func (f Folder) Save(r Release) error {
	dir := filepath.Join(string(f), r.Version)
	saved, err := f.Files(r.Version)
	switch {
	case err != nil:
		return err
	case saved.Digest() == r.Files.Digest():
		return nil
	case len(saved) > 0:
		return fmt.Errorf("%s holds other manifests for Flux %s; delete that folder if they are wrong", dir, r.Version)
	}
	return f.write(dir, r.Files)
}

// write writes the files to a temporary folder, and renames that to dir.
func (f Folder) write(dir string, files flux.Files) error {
	if err := os.MkdirAll(string(f), 0o755); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(string(f), ".partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(partial) }() // Versions ignores one that is left.
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(partial, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return os.Rename(partial, dir)
}
