package chartlock

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/distribution"
	"github.com/slipway-fleet/slipway/internal/fleet/folder"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// PullTimeout bounds the download of one chart.
const PullTimeout = 10 * time.Minute

// Folder is the documents under some paths, with their locks.
type Folder struct {
	paths     []string
	documents []*v1.Node
	// notices gets a line for each change of a file.
	notices io.Writer

	options folder.Options
	cache   cache
	charts  distribution.Charts
	// locks is by path, and lockPaths by the folder of a document.
	locks     map[string]*lock
	lockPaths map[string]string
	pulls     map[distribution.ChartRequest]pull
	// pending holds the notices that wait until their lock is written.
	pending map[*lock][]string
}

type pull struct {
	version, digest string
	packed          []byte
	err             error
}

// Open takes the documents that were read from some paths.
func Open(paths []string, documents []*v1.Node, notices io.Writer) *Folder {
	return open(paths, documents, notices, userCache())
}

// OpenInRepository takes the documents that a server has read from a path. Only Inline may be called, and it refuses a chart that has no pin.
func OpenInRepository(repository *folder.Repository, path string, documents []*v1.Node, confinement distribution.Confinement, cacheDir string) *Folder {
	f := open([]string{path}, documents, io.Discard, cache(cacheDir))
	f.options.Repository = repository
	f.charts.Confinement = &confinement
	return f
}

func open(paths []string, documents []*v1.Node, notices io.Writer, archives cache) *Folder {
	return &Folder{
		paths: paths, documents: documents, notices: notices, cache: archives,
		locks: map[string]*lock{}, lockPaths: map[string]string{},
		pulls: map[distribution.ChartRequest]pull{}, pending: map[*lock][]string{},
	}
}

// Inline gives each chart that has a repo its archive instead, in place. A pinned chart comes from the cache if it is there.
// A chart that has no pin gets one, which only Save writes.
func (f *Folder) Inline(ctx context.Context) v1.Problems {
	found, problems := references(f.documents)
	for _, r := range found {
		pin, packed, unresolved := f.resolve(ctx, r)
		problems.Merge(unresolved)
		if repository := f.options.Repository; repository != nil && repository.Count(int64(len(packed))) != nil {
			break // The repository keeps the error.
		}
		r.inline(pin, packed)
	}
	return problems
}

// CheckRanges refuses the ranges that have no pin. Each fresh checkout would take another version for one.
func (f *Folder) CheckRanges() v1.Problems {
	found, _ := references(f.documents) // Inline reports those.
	return f.checkPins(slices.DeleteFunc(found, func(r reference) bool { return !isRange(r.request.Version) }))
}

// Save writes the locks that have changed.
func (f *Folder) Save() (problems v1.Problems) {
	for _, l := range f.sortedLocks() {
		if !l.changed {
			continue
		}
		if err := l.write(); err != nil {
			problems.Add(v1.Position{}, "", "%v; every chart must be pinned, so run slipway chart lock where it can write, and commit the lock", err)
			continue
		}
		for _, notice := range f.pending[l] {
			fmt.Fprintln(f.notices, problem.Printable(notice))
		}
		delete(f.pending, l)
	}
	return problems
}

// Lock pins and caches every chart, removes the pins that no document uses, and returns how many remain in use.
func (f *Folder) Lock(ctx context.Context) (pinned int, problems v1.Problems) {
	found, problems := references(f.documents)
	for _, r := range found {
		_, _, unresolved := f.resolve(ctx, r)
		problems.Merge(unresolved)
	}
	if problems == nil {
		f.prune(found)
	}
	return f.countPins(found), append(problems, f.Save()...)
}

// Prune removes the pins that no document uses. It needs no network.
func (f *Folder) Prune() v1.Problems {
	found, problems := references(f.documents)
	if problems == nil {
		f.prune(found)
	}
	return f.Save()
}

// Check reports the charts that have no pin. It needs no network, and writes nothing.
func (f *Folder) Check() (pinned int, problems v1.Problems) {
	found, problems := references(f.documents)
	return f.countPins(found), append(problems, f.checkPins(found)...)
}

func (f *Folder) checkPins(found []reference) (problems v1.Problems) {
	for _, r := range found {
		l := f.lockOf(r.document)
		_, _, ok := l.find(r)
		problems.Merge(l.problems)
		if !ok && r.repo != "" && l.problems == nil {
			problems.Add(r.at(), "version", "%s %s is not pinned in %s; run slipway chart lock, and commit the lock", r.request.Chart, r.request.Version, l.path)
		}
	}
	return problems
}

func (f *Folder) countPins(found []reference) int {
	digests := map[string]bool{}
	for _, r := range found {
		if pin, _, ok := f.lockOf(r.document).find(r); ok {
			digests[pin.Digest] = true
		}
	}
	return len(digests)
}

func (f *Folder) lockOf(doc *v1.Node) *lock {
	dir := filepath.Dir(doc.At.File)
	path, known := f.lockPaths[dir]
	if !known {
		path = f.lockPath(doc.At.File)
		f.lockPaths[dir] = path
	}
	if f.locks[path] == nil {
		f.locks[path] = readLock(f.options.Disk(), path)
	}
	return f.locks[path]
}

func (f *Folder) sortedLocks() []*lock {
	return slices.SortedFunc(maps.Values(f.locks), func(a, b *lock) int { return strings.Compare(a.path, b.path) })
}

// resolve returns a reference's pin and its archive.
func (f *Folder) resolve(ctx context.Context, r reference) (pin Pin, packed []byte, problems v1.Problems) {
	l := f.lockOf(r.document)
	if r.repo == "" || l.problems != nil {
		return pin, nil, l.problems
	}
	pin, _, pinned := l.find(r)
	if !pinned && f.options.Repository != nil {
		return pin, nil, f.checkPins([]reference{r})
	}
	var err error
	if pinned {
		packed, err = f.archive(ctx, l, r, pin)
	} else {
		pin, packed, err = f.pin(ctx, l, r, r.request.Version, Range{Range: r.request.Version})
	}
	if err != nil {
		problems.Add(r.at(), "chart", "%v", err)
	}
	return pin, packed, problems
}

func (f *Folder) archive(ctx context.Context, l *lock, r reference, pin Pin) ([]byte, error) {
	if packed := f.cache.load(pin.Digest); packed != nil {
		return packed, nil
	}
	got := f.pull(ctx, r, pin.Version)
	if got.err != nil {
		return nil, got.err
	}
	if got.digest != pin.Digest {
		return nil, l.mismatch(pin, got.digest)
	}
	f.cache.store(got.digest, got.packed)
	if f.options.Repository != nil {
		f.cache.trim(maxServerCacheBytes)
	}
	return got.packed, nil
}

// pin fetches the newest version that is wanted and adds it to a lock, with the range that is to stand for it.
func (f *Folder) pin(ctx context.Context, l *lock, r reference, wanted string, by Range) (Pin, []byte, error) {
	got := f.pull(ctx, r, wanted)
	if got.err != nil {
		return Pin{}, nil, got.err
	}
	pin := Pin{Repo: r.repo, Name: r.request.Chart, Version: got.version, Digest: got.digest}
	if !isRange(by.Range) && sameVersion(by.Range, pin.Version) {
		by = Range{}
	}
	if err := l.add(pin, by); err != nil {
		return Pin{}, nil, err
	}
	f.cache.store(got.digest, got.packed)
	notice := fmt.Sprintf("Pinned %s %s (%s) in %s.", pin.Name, pin.Version, pin.Digest, l.path)
	if !slices.Contains(f.pending[l], notice) {
		f.pending[l] = append(f.pending[l], notice)
	}
	return pin, got.packed, nil
}

// pull downloads each chart once, however many groups name it.
func (f *Folder) pull(ctx context.Context, r reference, wanted string) pull {
	request := r.request
	request.Version = wanted
	if got, known := f.pulls[request]; known {
		return got
	}
	ctx, cancel := context.WithTimeout(ctx, PullTimeout)
	defer cancel()
	pulled, err := f.charts.Pull(ctx, request)
	got := pull{err: err}
	if err == nil {
		got = pull{version: pulled.Listed, digest: pulled.Digest, packed: pulled.Packed}
	}
	f.pulls[request] = got
	return got
}

// prune removes the pins and ranges that no reference uses, from each lock whose whole folder has been read.
func (f *Folder) prune(found []reference) {
	for _, doc := range f.documents {
		f.lockOf(doc)
	}
	used := map[*lock]*lock{}
	for _, l := range f.locks {
		used[l] = &lock{}
	}
	for _, r := range found {
		l := f.lockOf(r.document)
		if pin, by, ok := l.find(r); ok {
			_ = used[l].add(pin, by) // The lock has one digest for the version.
		}
	}
	for l, kept := range used {
		if l.problems != nil || !f.hasRead(filepath.Dir(l.path)) || entries(kept) == entries(l) {
			continue
		}
		for _, pin := range l.Charts {
			if !slices.ContainsFunc(kept.Charts, func(other Pin) bool { return samePin(pin, other) }) {
				f.pending[l] = append(f.pending[l], fmt.Sprintf("Removed %s %s, which nothing uses, from %s.", pin.Name, pin.Version, l.path))
			}
		}
		l.Charts, l.changed = append([]Pin{}, kept.Charts...), true
	}
}

func entries(l *lock) (n int) {
	for _, pin := range l.Charts {
		n += 1 + len(pin.Ranges)
	}
	return n
}

// hasRead reports whether one of the paths holds a folder.
func (f *Folder) hasRead(dir string) bool {
	return slices.ContainsFunc(f.paths, func(path string) bool {
		relative, err := filepath.Rel(folder.Identity(path), folder.Identity(dir))
		return err == nil && filepath.IsLocal(relative)
	})
}
