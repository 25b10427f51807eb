package folder

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render/kustomize"
)

// inlineKustomization adds the files that a group's kustomization reaches.
func (f *file) inlineKustomization(group *v1.Node) {
	k := group.Get("kustomize")
	dir := k.Get("dir")
	if !dir.Scalar() || dir.Text == "" || k.Get("files") != nil || k.Get("binaryFiles") != nil {
		return
	}
	stored := f.reach(group, dir)
	if stored == nil {
		// The command will fail already. Continue as if the group were empty, to find the other mistakes.
		*k = v1.Node{Key: "kustomize", At: k.At}
		return
	}
	k.Items = slices.Concat(stored.Items, k.Without("dir", "links").Items)
}

// reach returns nil after adding problems.
func (f *file) reach(group, dir *v1.Node) *v1.Node {
	path := Beside(dir.At, dir.Text)
	r, ok := f.rootOf(dir, path)
	if !ok {
		return nil
	}
	locate := func(name string) v1.Position {
		if name == "" {
			return dir.At
		}
		return v1.Position{File: f.spelledLike(path, filepath.Join(r.path, name))}
	}
	inner, _ := r.relative(f.Identity(path))
	reached, problems := kustomize.Reach(diskFolder{f.reader, r}, inner)
	for name := range reached.Files {
		f.uses = append(f.uses, locate(name).File)
	}
	for _, p := range problems {
		at := locate(p.File)
		at.Line += p.Line
		p.Position = at
		f.problems = append(f.problems, p)
	}
	if len(problems) > 0 || !f.liftReached(group, reached, locate) {
		return nil
	}
	return reached.Stored(locate)
}

// rootOf returns the fleet's folder that holds the folder which a group names. It reports false after adding a problem.
func (f *file) rootOf(dir *v1.Node, path string) (rootDir, bool) {
	info, err := f.Disk().Stat(path)
	r, inside := f.roots.holding(path)
	switch {
	case err != nil:
		f.problems.Add(dir.At, "dir", "dir: read %s: %v", path, cause(err))
	case !inside:
		f.problems.Add(dir.At, "dir", "dir: %s: %v", problem.Quote(dir.Text), f.roots.errOutside())
	case !info.IsDir():
		f.problems.Add(dir.At, "dir", "dir: %s is a file; name its folder", path)
	default:
		return r, true
	}
	return rootDir{}, false
}

// spelledLike returns a resolved path as the user would write it, who has written the other.
func (r *reader) spelledLike(written, path string) string {
	if filepath.IsAbs(written) {
		return path
	}
	if relative, err := filepath.Rel(r.Identity("."), path); err == nil {
		return relative
	}
	return path
}

// diskFolder implements kustomize.Folder.
type diskFolder struct {
	*reader
	rootDir
}

func (d diskFolder) Outside() error { return roots{d.reader, []rootDir{d.rootDir}}.errOutside() }

func (d diskFolder) Resolve(name string) (resolved string, isDir bool, err error) {
	path, err := d.Disk().Resolve(filepath.Join(d.path, name))
	if err != nil {
		return "", false, cause(err)
	}
	resolved, inside := d.relative(path)
	if !inside {
		return "", false, d.Outside()
	}
	if isInGit(resolved) {
		return "", false, errInGit
	}
	info, err := d.Disk().Stat(path)
	if err != nil {
		return "", false, cause(err)
	}
	return resolved, info.IsDir(), nil
}

func (d diskFolder) ReadFile(name string) ([]byte, error) {
	return d.readRegular(filepath.Join(d.path, name))
}

var errIrregular = errors.New("it is not a regular file")

// readRegular refuses a device, a pipe, and a file that no template could hold.
func (r *reader) readRegular(path string) ([]byte, error) {
	info, err := r.Disk().Stat(path)
	switch {
	case err != nil:
		return nil, cause(err)
	case !info.Mode().IsRegular():
		return nil, errIrregular
	case info.Size() > document.MaxTemplateBytes:
		return nil, fmt.Errorf("it exceeds the limit of %d MiB for one template version", document.MaxTemplateBytes>>20)
	}
	saved, err := r.readFile(path)
	return saved, cause(err)
}
