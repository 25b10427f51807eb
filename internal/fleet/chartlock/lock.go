package chartlock

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// FileName is that of a lock file.
const FileName = folder.LockFile

const lockHeader = "# The charts that the documents in and below this folder name by repo. slipway writes this file; commit it.\n"

// Pin is one version of a chart.
type Pin struct {
	v1.Source `json:"-"`

	Repo    string `json:"repo" required:"true"`
	Name    string `json:"name" required:"true"`
	Version string `json:"version" required:"true"`
	// Digest is that of the archive.
	Digest string `json:"digest" required:"true"`
	// Ranges are those that stand for this version.
	Ranges []Range `json:"ranges,omitempty"`
}

// Range is a version as documents write it, where that is not the pinned version itself.
type Range struct {
	Range string `json:"range" required:"true"`
	// For limits it to one document, and Since to a template's versions from that one on. So a bump changes no published version.
	For   string `json:"for,omitempty"`
	Since int    `json:"since,omitempty"`
}

func compareRanges(a, b Range) int {
	return cmp.Or(cmp.Compare(a.Range, b.Range), cmp.Compare(a.For, b.For), cmp.Compare(a.Since, b.Since))
}

// lock is one lock file.
type lock struct {
	Charts []Pin `json:"charts"`

	path    string
	changed bool
	// problems tell why it could not be read. It is then never written.
	problems v1.Problems
}

var digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func readLock(disk folder.Disk, path string) *lock {
	l := &lock{path: path}
	saved, err := disk.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return l
	}
	if err != nil {
		l.problems.Add(v1.Position{}, "", "read the lock: %v", err)
		return l
	}
	if conflict := bytes.Index(append([]byte("\n"), saved...), []byte("\n<<<<<<< ")); conflict >= 0 {
		at := v1.Position{File: path, Line: 1 + bytes.Count(saved[:conflict], []byte("\n"))}
		l.problems.Add(at, "", "the lock has a merge conflict; keep the charts of both sides, and run slipway chart lock")
		return l
	}
	nodes, problems := document.Parse(path, saved)
	for _, node := range nodes {
		var part lock
		problems.Merge(tree.Decode(node, &part))
		l.Charts = append(l.Charts, part.Charts...)
	}
	l.problems = slices.Concat(problems, l.check())
	return l
}

// check refuses what would leave a reference with two meanings, as a merge of two branches may.
func (l *lock) check() (problems v1.Problems) {
	type rangeOfChart struct {
		repo, name string
		Range
	}
	digests, versions := map[[3]string]string{}, map[rangeOfChart]string{}
	for _, pin := range l.Charts {
		key := [3]string{pin.Repo, pin.Name, pin.Version}
		if pin.Digest != "" && !digestPattern.MatchString(pin.Digest) {
			problems.Add(pin.At("digest"), "digest", "digest must be sha256: and 64 hex digits")
		} else if cmp.Or(digests[key], pin.Digest) != pin.Digest {
			problems.Add(pin.At("digest"), "digest", "%s %s is pinned to two digests; remove one", pin.Name, pin.Version)
		}
		digests[key] = pin.Digest
		for _, r := range pin.Ranges {
			key := rangeOfChart{pin.Repo, pin.Name, r}
			if cmp.Or(versions[key], pin.Version) != pin.Version {
				problems.Add(pin.At("ranges"), "ranges", "%s %s is pinned to both %s and %s; remove one", pin.Name, r.Range, versions[key], pin.Version)
			}
			versions[key] = pin.Version
		}
	}
	return problems
}

// find returns a reference's pin, and the range that leads to it if there is one. Of several ranges the most specific counts.
func (l *lock) find(r reference) (found Pin, by Range, ok bool) {
	for _, pin := range l.Charts {
		if pin.Repo != r.repo || pin.Name != r.request.Chart {
			continue
		}
		if !isRange(r.request.Version) && sameVersion(pin.Version, r.request.Version) && (!ok || pin.Version == r.request.Version) {
			found, ok = pin, true
		}
		for _, each := range pin.Ranges {
			applies := each.Range == r.request.Version && (each.For == "" || each.For == r.owner() && each.Since <= versionOf(r.document))
			if applies && (!ok || compareRanges(each, by) > 0) {
				found, by, ok = pin, each, true
			}
		}
	}
	return found, by, ok
}

func sameVersion(a, b string) bool { return strings.TrimPrefix(a, "v") == strings.TrimPrefix(b, "v") }

func samePin(a, b Pin) bool { return a.Repo == b.Repo && a.Name == b.Name && a.Version == b.Version }

// add pins a version, and lets a range stand for it unless that is zero. It refuses another digest for a pinned version.
func (l *lock) add(pin Pin, by Range) error {
	i := slices.IndexFunc(l.Charts, func(other Pin) bool { return samePin(pin, other) })
	if i >= 0 && l.Charts[i].Digest != pin.Digest {
		return l.mismatch(l.Charts[i], pin.Digest)
	}
	if i < 0 {
		i = len(l.Charts)
		pin.Ranges = nil
		l.Charts = append(l.Charts, pin)
	}
	for j, other := range l.Charts {
		if other.Repo == pin.Repo && other.Name == pin.Name {
			l.Charts[j].Ranges = slices.DeleteFunc(slices.Clone(other.Ranges), func(r Range) bool { return r == by })
		}
	}
	if by != (Range{}) {
		l.Charts[i].Ranges = append(l.Charts[i].Ranges, by)
	}
	l.changed = true
	return nil
}

func (l *lock) mismatch(pin Pin, digest string) error {
	return fmt.Errorf("%s %s in %s has the digest %s, but %s pins %s; find out why it has changed, and to accept it remove that pin",
		pin.Name, pin.Version, pin.Repo, digest, cmp.Or(pin.At("digest").String(), l.path), pin.Digest)
}

// write saves the lock in an order that does not depend on how it came to be.
func (l *lock) write() error {
	slices.SortFunc(l.Charts, func(a, b Pin) int {
		return cmp.Or(cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	})
	for _, pin := range l.Charts {
		slices.SortFunc(pin.Ranges, compareRanges)
	}
	text, err := tree.Documents(l)
	if err == nil {
		err = replaceFile(l.path, []byte(lockHeader+text))
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", l.path, err)
	}
	l.changed = false
	return nil
}

// replaceFile writes a file whole or not at all. One that exists keeps its mode, and a link to it stays a link.
func replaceFile(path string, content []byte) error {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	err := renameio.WriteFile(path, content, 0o644, renameio.WithTempDir(filepath.Dir(path)), renameio.WithExistingPermissions())
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err // Its path is that of the temporary file.
	}
	return err
}

// lockPath returns the lock of a document's file: the nearest in its folder or above it, up to the top of the fleet's folder or of a Git repository.
// So it is the same whichever path has led to the document. If there is none, it belongs in the outermost of the paths that
// holds the file, or else beside the file.
func (f *Folder) lockPath(file string) string {
	dir := f.options.Identity(filepath.Dir(file))
	place := dir
	for {
		if f.exists(filepath.Join(dir, FileName)) {
			return f.shortest(filepath.Join(dir, FileName))
		}
		if slices.ContainsFunc(f.paths, func(path string) bool { return f.options.Identity(path) == dir }) {
			place = dir
		}
		if f.exists(filepath.Join(dir, folder.IgnoreFile)) {
			return f.shortest(filepath.Join(dir, FileName))
		}
		if f.exists(filepath.Join(dir, ".git")) || dir == filepath.Dir(dir) {
			return f.shortest(filepath.Join(place, FileName))
		}
		dir = filepath.Dir(dir)
	}
}

func (f *Folder) exists(path string) bool {
	_, err := f.options.Disk().Lstat(path)
	return err == nil
}

// shortest returns a resolved path as a message should have it.
func (f *Folder) shortest(path string) string {
	relative, err := filepath.Rel(f.options.Identity("."), path)
	if err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}
