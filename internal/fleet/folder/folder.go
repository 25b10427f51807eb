// Package folder reads a fleet folder. It is the only code that opens a path or
// reads a variable named in a document. A server gives it a Repository, and it then reads nothing else.
package folder

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/fleet/sops"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/parallel"
)

// stdinName is the file name in messages about standard input.
const stdinName = "<stdin>"

// file is one file of a fleet folder.
type file struct {
	*reader
	name      string
	documents []*v1.Node
	problems  v1.Problems
	roots     roots
	// isOwn tells that it may be meant for Slipway.
	isOwn bool
	// uses holds the files that the documents name, and leavesOut the files and folders that they exclude from those.
	uses, leavesOut []string
	// suspects holds the files that it seems to name, if it does not parse.
	suspects []string
	// hasMasks tells that MaskHidden has replaced a value.
	hasMasks bool
}

// maxSuspects bounds the work on a file that does not parse.
const maxSuspects = 10_000

var fileReference = regexp.MustCompile(`\b(?:file|dir|fromFile|snapshot)"?: *["']?([^\s"',}]+)`)

// Read returns the documents in files, folders and "-", with their bodies and
// passwords filled in. A file that a document names is not itself a document,
// and neither is one under the paths in except, or one that an IgnoreFile lists.
func (o Options) Read(paths []string, stdin io.Reader, except ...string) ([]*v1.Node, v1.Problems) {
	r := &reader{Options: o, stdin: stdin}
	all, problems := r.findRoots(paths)
	names, unlisted := r.listExcept(paths, all.ignores)
	problems.Merge(unlisted)
	var files []file
	used := map[string]bool{}
	excepted, _ := r.list(except) // Whoever reads those reports their problems.
	for _, name := range excepted {
		used[r.Identity(name)] = true
	}
	budget := r.newBudget()
	for _, f := range parallel.Map(names, func(name string) file { return r.read(name, all, budget) }) {
		files = append(files, f)
		for _, name := range f.uses {
			used[r.Identity(name)] = true
		}
	}
	strays := newStrays(all, paths, files)
	files = slices.DeleteFunc(files, func(f file) bool {
		return len(used) > 0 && used[r.Identity(f.name)] && len(f.uses) == 0 || strays.passesOver(f)
	})
	var documents []*v1.Node
	for _, f := range r.withoutSuspects(files) {
		documents = append(documents, f.documents...)
		problems.Merge(f.problems)
	}
	if slices.ContainsFunc(files, func(f file) bool { return f.hasMasks }) {
		problems.Warn(v1.Position{}, sops.Field, "placeholders stand for what SOPS has hidden; pass --reveal for the real values")
	}
	if len(documents) == 0 && len(problems) == 0 && o.Repository == nil {
		problems.Add(v1.Position{}, "",
			"no documents in %s; start a fleet folder with slipway init", strings.Join(paths, ", "))
	}
	return documents, problems
}

// Read reads the user's files with no options.
func Read(paths []string, stdin io.Reader, except ...string) ([]*v1.Node, v1.Problems) {
	return Options{}.Read(paths, stdin, except...)
}

// newBudget holds a repository to the limit of a request.
func (r *reader) newBudget() *document.Budget {
	if r.Repository != nil {
		return &document.Budget{MaxNodes: document.MaxRequestNodes}
	}
	return new(document.Budget)
}

// withoutSuspects leaves out the files that another, which does not parse, seems to name.
func (r *reader) withoutSuspects(files []file) []file {
	suspected := map[string]bool{}
	for _, f := range files {
		for _, name := range f.suspects {
			suspected[r.Identity(name)] = suspected[r.Identity(name)] || r.Identity(name) != r.Identity(f.name)
		}
	}
	return slices.DeleteFunc(files, func(f file) bool { return len(suspected) > 0 && !f.isOwn && suspected[r.Identity(f.name)] })
}

// Manifests returns the objects in files and folders of plain Kubernetes YAML.
func Manifests(paths []string) (objects []*v1.Node, problems v1.Problems) {
	r := &reader{stdin: strings.NewReader("")}
	names, problems := r.list(paths)
	for _, name := range names {
		f := r.parse(name, new(document.Budget))
		objects = append(objects, f.documents...)
		problems.Merge(f.problems)
	}
	return objects, problems
}

// Text is a file as UTF-8 with Unix line ends.
type Text struct {
	Name string
	Text []byte
}

// Texts returns a file, standard input, or the YAML and JSON files in a folder.
func Texts(path string, stdin io.Reader) (texts []Text, problems v1.Problems) {
	r := &reader{stdin: stdin}
	names, problems := r.list([]string{path})
	for _, name := range names {
		saved, unread := r.load(name)
		if unread != nil {
			problems.Merge(unread)
			continue
		}
		text, invalid := document.Text(name, saved)
		if invalid != nil {
			problems.Merge(invalid)
			continue
		}
		texts = append(texts, Text{name, text})
	}
	return texts, problems
}

func (r *reader) load(name string) (saved []byte, problems v1.Problems) {
	saved, err := r.readFile(name)
	if err != nil {
		problems.Add(v1.Position{File: name}, "", "%v", cause(err))
	}
	return saved, problems
}

func (r *reader) read(name string, all roots, budget *document.Budget) file {
	f := r.parse(name, budget)
	f.roots = all
	for _, doc := range f.documents {
		f.inline(doc)
	}
	return f
}

func (r *reader) parse(name string, budget *document.Budget) file {
	saved, problems := r.load(name)
	f := file{reader: r, name: name, problems: problems, isOwn: true}
	if problems != nil {
		return f
	}
	if encrypted := sops.Parse(name, saved); encrypted != nil && !encrypted.IsForCluster() {
		f.parseEncrypted(encrypted, saved, budget)
		return f
	}
	f.documents, f.problems = budget.Parse(name, saved)
	f.isOwn = slices.ContainsFunc(f.documents, IsOwnDocument) || f.problems != nil && namesOwnAPIVersion(name, saved)
	if f.problems != nil {
		f.suspect(saved)
	}
	return f
}

// suspect notes the files that a document seems to name. One that cannot be read still has bodies, which would be reported as stray documents.
func (f *file) suspect(saved []byte) {
	for _, match := range fileReference.FindAllSubmatch(saved, maxSuspects) {
		if path := string(match[1]); f.isOwn || !filepath.IsAbs(path) { // Another tool's file may name /.
			f.suspects = append(f.suspects, f.within(Beside(v1.Position{File: f.name}, path))...)
		}
	}
}

// list expands folders to their YAML and JSON files, each file once. Hidden
// files and folders, such as .git and editors' copies, are skipped.
func (r *reader) list(paths []string) (names []string, problems v1.Problems) {
	return r.listExcept(paths, func(string, bool) bool { return false })
}

// listExcept is list, less the files and folders below the paths that a function skips.
func (r *reader) listExcept(paths []string, skips func(path string, isFolder bool) bool) (names []string, problems v1.Problems) {
	seen := map[string]bool{}
	var visit func(path string, named bool)
	visit = func(path string, named bool) {
		wanted := named || slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
		info, err := r.Disk().Stat(path)
		isFolder := err == nil && info.IsDir()
		wanted = wanted || isUnavailable(err) // It may be a folder, and leaving that out would prune its documents.
		if !wanted && !isFolder || !named && skips(path, isFolder) || seen[r.Identity(path)] {
			return
		}
		seen[r.Identity(path)] = true
		var entries []fs.DirEntry
		if isFolder {
			entries, err = r.Disk().ReadDir(path)
		} else if err == nil {
			names = append(names, path)
		}
		if err != nil {
			problems.Add(v1.Position{File: path}, "", "%v", cause(err))
		}
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") {
				visit(filepath.Join(path, entry.Name()), false)
			}
		}
	}
	for _, path := range paths {
		if path != "-" {
			visit(path, true)
		} else if !slices.Contains(names, stdinName) {
			names = append(names, stdinName)
		}
	}
	return names, problems
}

// cause drops the operation and path that a message already has.
func cause(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// Beside returns the path that a document means by a name, which may have been
// written on Windows.
func Beside(doc v1.Position, name string) string {
	name = filepath.FromSlash(strings.ReplaceAll(name, `\`, "/"))
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(doc.File), name)
}
