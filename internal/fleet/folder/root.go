package folder

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
)

// IgnoreFile marks the top of a fleet's folder, and lists what is not read as documents, as .gitignore would.
const IgnoreFile = ".slipwayignore"

// LockFile pins the charts that documents name by repo.
const LockFile = "slipway.lock"

// rootDir is a fleet's folder: all that the folders and kustomizations of groups may read.
type rootDir struct {
	// path is resolved.
	path string
	// ignored is nil if it has no IgnoreFile.
	ignored gitignore.Matcher
}

// roots are those of the paths that a command names, the outermost first.
type roots struct {
	*reader
	dirs []rootDir
}

// findRoots returns, for each path, the nearest folder at or above it that has an IgnoreFile, up to the top of a Git repository.
// Without one, it is the folder that the path names or lies in. For standard input that is the working directory.
func (r *reader) findRoots(paths []string) (all roots, problems v1.Problems) {
	var found []rootDir
	for _, path := range paths {
		if info, err := r.Disk().Stat(path); path == "-" || err != nil || !info.IsDir() {
			path = filepath.Dir(path)
		}
		root := rootDir{path: r.Identity(path)}
		for dir := root.path; ; dir = filepath.Dir(dir) {
			name := filepath.Join(dir, IgnoreFile)
			saved, err := r.readFile(name)
			if err == nil {
				text, invalid := document.Text(name, saved)
				problems.Merge(invalid)
				root = rootDir{path: dir, ignored: matcher(strings.Split(string(text), "\n"))}
				break
			}
			if _, statErr := r.Disk().Lstat(name); statErr == nil && !errors.Is(err, fs.ErrNotExist) {
				problems.Add(v1.Position{File: name}, "", "%v", cause(err))
			}
			if _, err := r.Disk().Lstat(filepath.Join(dir, ".git")); err == nil || dir == filepath.Dir(dir) {
				break
			}
		}
		if !slices.ContainsFunc(found, func(other rootDir) bool { return other.path == root.path }) {
			found = append(found, root)
		}
	}
	slices.SortStableFunc(found, func(a, b rootDir) int { return len(a.path) - len(b.path) })
	return roots{r, found}, problems.Sorted()
}

// matcher reads the lines of a .gitignore.
func matcher(lines []string) gitignore.Matcher {
	var patterns []gitignore.Pattern
	for _, line := range lines {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			if rest, dotted := strings.CutPrefix(line, "./"); dotted {
				line = "/" + rest
			}
			patterns = append(patterns, gitignore.ParsePattern(line, nil))
		}
	}
	return gitignore.NewMatcher(patterns)
}

// relative returns the path, with slashes, of a resolved one. It reports false if that is outside.
func (r rootDir) relative(path string) (string, bool) {
	inner, err := filepath.Rel(r.path, path)
	return filepath.ToSlash(inner), err == nil && filepath.IsLocal(inner)
}

// holding returns the root that a file or folder is in, once its links are followed.
func (all roots) holding(path string) (rootDir, bool) {
	path = all.Identity(path)
	for _, r := range all.dirs {
		if _, inside := r.relative(path); inside {
			return r, true
		}
	}
	return rootDir{}, false
}

// ignores reports whether an IgnoreFile lists a file or folder.
func (all roots) ignores(path string, isDir bool) bool {
	if !slices.ContainsFunc(all.dirs, func(r rootDir) bool { return r.ignored != nil }) {
		return false
	}
	path = filepath.Join(all.Identity(filepath.Dir(path)), filepath.Base(path))
	return slices.ContainsFunc(all.dirs, func(r rootDir) bool {
		inner, inside := r.relative(path)
		return inside && r.ignored != nil && r.ignored.Match(strings.Split(inner, "/"), isDir)
	})
}

var errInGit = errors.New("it is a part of .git, which may hold credentials")

// isInGit takes a path within a fleet's folder.
func isInGit(inner string) bool { return strings.Contains("/"+strings.ToLower(inner)+"/", "/.git/") }

// checkReadable tells why a group may not have a file.
func (all roots) checkReadable(path string) error {
	root, inside := all.holding(path)
	if !inside {
		return all.errOutside()
	}
	if inner, _ := root.relative(all.Identity(path)); isInGit(inner) {
		return errInGit
	}
	return nil
}

// errOutside is the error of a path that leaves the fleet's folder.
func (all roots) errOutside() error {
	var paths []string
	for _, r := range all.dirs {
		paths = append(paths, r.path)
	}
	if slices.Contains(paths, ".") {
		return errOutsideRepository
	}
	return errors.New("it is outside the fleet's folder, " + strings.Join(paths, " and ") +
		"; move it in there, or put an empty " + IgnoreFile + " in a folder that holds both, which makes that the fleet's folder")
}
