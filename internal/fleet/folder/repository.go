package folder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"helm.sh/helm/v4/pkg/ignore"
)

// Limits on one reading of a repository. A file counts each time that a document or a link leads to it.
const (
	// MaxReadBytes bounds the content that is read.
	MaxReadBytes = 512 << 20
	// minReadBytes is the least that a file counts as.
	minReadBytes = 2 << 10
	// maxSteps bounds the work on paths. Each part of a path is a step, and each path is stepsPerPath more.
	maxSteps     = 40_000_000
	stepsPerPath = 20
	// maxSettingsBytes bounds the files that isSettings names.
	maxSettingsBytes = 1 << 20
	// maxLinks is how many links one path may follow, as in Linux.
	maxLinks = 40
)

var (
	errOutsideRepository = errors.New("it is outside the repository")
	errSubmodule         = errors.New("it is a submodule or in one, and submodules are not fetched; " +
		"commit its files to this repository, or list it in " + IgnoreFile + " if nothing needs it")
	errLFS         = errors.New("it is stored in Git LFS, which is not fetched; commit the file itself")
	errTooMuchWork = fmt.Errorf("the documents and links lead to too many files, or to more than the limit of %d MiB; "+
		"a file counts each time that it is reached", MaxReadBytes>>20)
)

// Repository is a Disk that holds the files of a commit, and nothing else. Its paths are relative to its top.
// It follows links itself, by their text, so it never asks the operating system about a path outside.
// A folder below the top that holds .git is a submodule.
type Repository struct {
	root *os.Root
	// cancelled returns the error of the reading's context.
	cancelled func() error

	mutex        sync.Mutex
	top          *entry
	steps, bytes int64
}

// entry is a file, a folder or a link.
type entry struct {
	fs.FileInfo
	// path has no links.
	path   string
	parent *entry
	target string
	// children is nil until the folder has been listed.
	children map[string]*entry
}

// OpenRepository opens a folder that does not change while it is read. All reading fails once the context ends.
func OpenRepository(ctx context.Context, dir string) (*Repository, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("open the checkout: %w", cause(err))
	}
	info, err := root.Stat(".")
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the checkout: %w", cause(err)), root.Close())
	}
	return &Repository{root: root, cancelled: ctx.Err, top: &entry{FileInfo: info, path: "."}}, nil
}

// Close releases the folder.
func (r *Repository) Close() error { return r.root.Close() }

// Err tells why the reading was cut short, if it was. What was read is then incomplete.
func (r *Repository) Err() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.spend(0, 0)
}

// Count adds content from elsewhere to what has been read, and fails if that exceeds the limit.
func (r *Repository) Count(size int64) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.spend(0, max(size, minReadBytes))
}

func (r *Repository) spend(steps int, size int64) error {
	r.steps += int64(steps)
	r.bytes += size
	if r.steps > maxSteps || r.bytes > MaxReadBytes {
		return errTooMuchWork
	}
	return r.cancelled()
}

// Stat implements Disk.
func (r *Repository) Stat(path string) (fs.FileInfo, error) { return r.stat(path, true) }

// Lstat implements Disk.
func (r *Repository) Lstat(path string) (fs.FileInfo, error) { return r.stat(path, false) }

func (r *Repository) stat(path string, follow bool) (fs.FileInfo, error) {
	found, err := r.find(path, follow)
	if err != nil {
		return nil, err
	}
	return found.FileInfo, nil
}

// Resolve implements Disk.
func (r *Repository) Resolve(path string) (string, error) {
	found, err := r.find(path, true)
	if err != nil {
		return filepath.Clean(path), err
	}
	return found.path, nil
}

// ReadDir implements Disk.
func (r *Repository) ReadDir(path string) ([]fs.DirEntry, error) {
	dir, err := r.find(path, true)
	if err != nil {
		return nil, err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err := r.enter(dir, len(dir.children)); err != nil {
		return nil, readError(path, err)
	}
	var entries []fs.DirEntry
	for _, child := range dir.children {
		entries = append(entries, fs.FileInfoToDirEntry(child.FileInfo))
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

// ReadFile implements Disk.
func (r *Repository) ReadFile(path string) ([]byte, error) {
	found, err := r.find(path, true)
	switch {
	case err != nil:
		return nil, err
	case found.IsDir():
		return nil, readError(path, syscall.EISDIR)
	case !found.Mode().IsRegular():
		return nil, readError(path, errIrregular)
	case found.Size() > maxSettingsBytes && isSettings(path):
		return nil, readError(path, fmt.Errorf("it exceeds the limit of %d MiB", maxSettingsBytes>>20))
	}
	if err := r.Count(found.Size()); err != nil {
		return nil, readError(path, err)
	}
	saved, err := r.root.ReadFile(found.path)
	if err != nil {
		return nil, readError(path, err)
	}
	if isLFSPointer(saved) {
		return nil, readError(path, errLFS)
	}
	return saved, nil
}

// isSettings reports whether a file is parsed outside the budget of the documents. That takes many times its size in memory.
func isSettings(path string) bool {
	return slices.Contains([]string{IgnoreFile, LockFile, ignore.HelmIgnore, chartFile, requirementsFile}, filepath.Base(path))
}

func isLFSPointer(saved []byte) bool {
	const maxPointerBytes = 1024
	return len(saved) < maxPointerBytes && bytes.HasPrefix(saved, []byte("version https://git-lfs.github.com/spec/"))
}

// readError has the path as the caller wrote it, in place of the one on the server.
func readError(path string, err error) error {
	return &fs.PathError{Op: "read", Path: path, Err: cause(err)}
}

// isUnavailable reports whether an error is about something that a user's checkout may have, and the server's lacks.
func isUnavailable(err error) bool {
	return errors.Is(err, errOutsideRepository) || errors.Is(err, errSubmodule)
}

// find follows a link at the end of the path only if follow is set.
func (r *Repository) find(path string, follow bool) (*entry, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err := r.spend(stepsPerPath, 0); err != nil {
		return nil, readError(path, err)
	}
	found, err := r.walk(r.top, path, follow, new(int))
	if err != nil {
		return nil, readError(path, err)
	}
	return found, nil
}

// walk goes along a path from a folder, and counts the links on the way.
func (r *Repository) walk(at *entry, path string, follow bool, links *int) (*entry, error) {
	if filepath.IsAbs(path) {
		return nil, errOutsideRepository
	}
	for more := true; more; {
		var name string
		name, path, more = strings.Cut(path, "/")
		next, err := r.step(at, name)
		if err != nil {
			return nil, err
		}
		if next.target != "" && (more || follow) {
			*links++
			if *links > maxLinks {
				return nil, syscall.ELOOP
			}
			next, err = r.walk(at, next.target, true, links)
			if err != nil {
				return nil, err
			}
		}
		at = next
	}
	return at, nil
}

func (r *Repository) step(dir *entry, name string) (*entry, error) {
	if err := r.enter(dir, 1); err != nil {
		return nil, err
	}
	switch {
	case name == "" || name == ".":
		return dir, nil
	case name == ".." && dir.parent == nil:
		return nil, errOutsideRepository
	case name == "..":
		return dir.parent, nil
	case isInGit(name):
		return nil, errInGit
	case dir.children[name] == nil:
		return nil, syscall.ENOENT
	}
	return dir.children[name], nil
}

// enter lists a folder, once.
func (r *Repository) enter(dir *entry, steps int) error {
	if err := r.spend(steps, 0); err != nil {
		return err
	}
	if !dir.IsDir() {
		return syscall.ENOTDIR
	}
	if dir.children == nil {
		children, err := r.list(dir)
		if err != nil {
			return err
		}
		dir.children = children
	}
	if dir.parent != nil && dir.children[".git"] != nil {
		return errSubmodule
	}
	return nil
}

func (r *Repository) list(dir *entry) (map[string]*entry, error) {
	opened, err := r.root.Open(dir.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }() // It was only read.
	infos, err := opened.Readdir(0)
	if err != nil {
		return nil, err
	}
	children := make(map[string]*entry, len(infos))
	for _, info := range infos {
		child := &entry{FileInfo: info, path: filepath.Join(dir.path, info.Name()), parent: dir}
		if info.Mode()&fs.ModeSymlink != 0 {
			child.target, err = r.root.Readlink(child.path)
			if err != nil {
				return nil, err
			}
		}
		children[info.Name()] = child
	}
	return children, nil
}
