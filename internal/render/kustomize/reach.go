package kustomize

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// field is that of every problem.
const field = "kustomize"

// Limits on what one kustomization reaches. Kustomize builds a base again each time that it is named, so each time counts.
const (
	maxKustomizations = 1000
	maxReadBytes      = 64 << 20
	maxEntries        = 20_000
	// maxObjects is low because kustomize compares each object with all others.
	maxObjects = 2000
	// maxParsedNodes bounds the keys and values in all files.
	maxParsedNodes = 2_000_000
	maxProblems    = 50
)

// ErrOutside is the error of a path that leaves the Folder.
var ErrOutside = errors.New("it is outside the fleet's folder")

// Folder holds all that a kustomization may read. Its paths are clean, relative and have slashes.
type Folder interface {
	// Resolve follows symbolic links, and fails if they leave the folder.
	Resolve(name string) (resolved string, isDir bool, err error)
	// ReadFile takes a resolved path.
	ReadFile(name string) ([]byte, error)
	// Outside returns the error for a path that leaves the folder.
	Outside() error
}

// Reached is what a kustomization reaches.
type Reached struct {
	Inputs
	// Generated tells how generators take their files, by the paths of those.
	Generated map[string]GeneratorUse
	// top is the deepest folder that no path leaves.
	top string
	// kustomizations are by their folders.
	kustomizations map[string]*kustomization
	// documents are the resources, generators and patches, in the order in which they take effect.
	documents []origin
	// doubts are mistakes that kustomize may accept. They are reported if it fails.
	doubts v1.Problems
}

// GeneratorUse is a way in which a generator takes a file.
type GeneratorUse int

// A file under files is one value, and one under envs a list of variables.
const (
	NotGenerated GeneratorUse = iota
	AsValue
	AsVariables
)

// Reach follows the kustomization in a folder to all its files, and refuses what Slipway does not build.
// It returns what it has reached even if there are problems.
func Reach(folder Folder, dir string) (*Reached, v1.Problems) { return reach(folder, dir, false) }

// ReachAnywhere is Reach, but lets a kustomization name any file of the Folder, as Flux does.
func ReachAnywhere(folder Folder, dir string) (*Reached, v1.Problems) {
	return reach(folder, dir, true)
}

// Top returns the deepest folder that no path leaves.
func (r *Reached) Top() string { return r.top }

func reach(folder Folder, dir string, anywhere bool) (*Reached, v1.Problems) {
	w := &walker{
		anywhere: anywhere,
		Reached: &Reached{
			Inputs:         Inputs{Files: map[string][]byte{}, Links: map[string]string{}},
			Generated:      map[string]GeneratorUse{},
			kustomizations: map[string]*kustomization{},
		},
		folder: folder,
		parsed: map[string][]*v1.Node{},
		open:   map[string]bool{},
	}
	named := reference{field: "dir", text: dir, from: &kustomization{dir: "."}}
	resolved, isDir, ok := w.resolve(named)
	if ok && !isDir {
		w.refuse(named, "it is a file; name the folder that holds the kustomization")
	} else if ok {
		w.Dir, w.top = resolved, resolved
		clear(w.Links) // The build starts where those lead.
		w.enter(named, resolved, nil)
	}
	return w.Reached, w.problems.Sorted()
}

type walker struct {
	*Reached
	anywhere bool
	folder   Folder
	budget   document.Budget
	problems v1.Problems
	// parsed holds the documents of each YAML file.
	parsed map[string][]*v1.Node
	// open holds the folders on the way to the current one.
	open map[string]bool

	entered, entries, objects, bytes, nodes int
	stopped                                 bool
}

// reference is a path as a kustomization spells it.
type reference struct {
	from        *kustomization
	field, text string
	// within is the document that spells it.
	within *v1.Node
}

func (r reference) at() v1.Position {
	if r.within == nil {
		return v1.Position{File: r.from.file}
	}
	return r.from.find(r.within, r.text).At
}

// find returns the first scalar below a node that is a text, or assigns it to a key. Failing that, it returns the node.
func (k *kustomization) find(within *v1.Node, text string) *v1.Node {
	if k.scalars[within] == nil {
		scalars := map[string]*v1.Node{}
		for _, node := range within.Walk() {
			for _, text := range []string{node.Text, node.Text[strings.Index(node.Text, "=")+1:]} {
				scalars[text] = cmp.Or(scalars[text], node)
			}
		}
		k.scalars[within] = scalars
	}
	return cmp.Or(k.scalars[within][text], within)
}

func (w *walker) report(at v1.Position, format string, args ...any) {
	if !w.stopped {
		w.problems.Add(at, field, format, args...)
	}
	w.stopped = w.stopped || len(w.problems) >= maxProblems
}

func (w *walker) refuse(r reference, why any) {
	if !w.stopped {
		w.report(r.at(), "%s: %s: %v", r.field, problem.Quote(r.text), why)
	}
}

// checkLimits stops the walk once it has exceeded one.
func (w *walker) checkLimits(r reference) {
	check := func(used, limit int, unit string) {
		if used > limit && !w.stopped {
			w.report(r.at(), "the kustomization exceeds the limit of %d %s, in which a base counts each time that it is named", limit, unit)
			w.stopped = true
		}
	}
	check(w.entered, maxKustomizations, "bases and components")
	check(w.entries, maxEntries, "paths and patches")
	check(w.objects, maxObjects, "objects")
	check(w.bytes>>20, maxReadBytes>>20, "MiB")
}

// repository matches what kustomize clones where it expects a folder.
var repository = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@[^/:]+[/:]|github\.com[/:])`)

func isRemote(text string) bool {
	address, err := url.Parse(text)
	return repository.MatchString(text) || err == nil && (address.Scheme == "http" || address.Scheme == "https")
}

// resolve reports false after adding a problem.
func (w *walker) resolve(r reference) (resolved string, isDir, ok bool) {
	name := path.Join(r.from.dir, r.text)
	w.entries++
	w.checkLimits(r)
	var err error
	switch {
	case w.stopped:
		return "", false, false
	case r.text == "":
		err = errors.New("the path is empty")
	case r.from.file != "" && isRemote(r.text):
		err = errors.New("nothing remote is fetched for a kustomization; put a copy in the fleet's folder, and name that")
	case path.IsAbs(r.text):
		err = errors.New("an absolute path may lead outside the fleet's folder; write it relative to the kustomization")
	case name == ".." || strings.HasPrefix(name, "../"):
		err = w.folder.Outside()
	default:
		resolved, isDir, err = w.folder.Resolve(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("no such file or folder")
	}
	if err != nil {
		w.refuse(r, err)
		return "", false, false
	}

	if resolved != name {
		w.Links[name] = resolved
	}
	w.include(resolved)
	climbed := r.from.dir
	for rest := path.Clean(r.text) + "/"; strings.HasPrefix(rest, "../"); rest = rest[len("../"):] {
		climbed = path.Dir(climbed)
	}
	w.include(climbed)
	return resolved, isDir, true
}

// include moves top up until it holds a path.
func (w *walker) include(name string) {
	for !isWithin(name, w.top) {
		w.top = path.Dir(w.top)
	}
}

func isWithin(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// resolveFile is resolve for a reference that cannot name a folder.
func (w *walker) resolveFile(r reference) (name string, ok bool) {
	name, isDir, ok := w.resolve(r)
	if isDir {
		w.refuse(r, "it is a folder, not a file")
	}
	return name, ok && !isDir
}

// read returns a resolved file as it is saved.
func (w *walker) read(r reference, name string) (saved []byte, ok bool) {
	saved, err := w.folder.ReadFile(name)
	if err != nil {
		w.refuse(r, err)
		return nil, false
	}
	if w.Files[name] == nil {
		w.Files[name] = saved
	}
	if !isWithin(name, r.from.dir) && w.anywhere {
		w.ReadsAnywhere = true
	} else if !isWithin(name, r.from.dir) {
		w.refuse(r, "kustomize reads only the files in and below a kustomization's folder; give this file's folder a kustomization, and name that folder")
		return nil, false
	}
	w.bytes += len(saved)
	w.checkLimits(r)
	return saved, !w.stopped
}

// readText reads a resolved file whose encoding and line ends mean nothing.
func (w *walker) readText(r reference, name string) (text []byte, ok bool) {
	saved, ok := w.read(r, name)
	if !ok {
		return nil, false
	}
	text, problems := document.Text(name, saved)
	w.problems.Merge(problems)
	if w.Generated[name] != AsValue {
		w.Files[name] = text
	}
	return text, problems == nil
}

// readYAML returns the documents of a resolved file.
func (w *walker) readYAML(r reference, name string) []*v1.Node {
	text, ok := w.readText(r, name)
	if !ok {
		return nil
	}
	if _, known := w.parsed[name]; !known {
		w.parsed[name] = w.parse(name, text)
	}
	return w.parsed[name]
}

func (w *walker) parse(name string, text []byte) []*v1.Node {
	w.nodes += tree.EstimateNodes(string(text))
	if w.nodes > maxParsedNodes {
		w.report(v1.Position{File: name, Line: 1}, "the kustomization's files exceed the limit of %d keys and values", maxParsedNodes)
		w.stopped = true
		return nil
	}
	documents, problems := w.budget.Parse(name, text)
	for _, p := range problems {
		if strings.Contains(p.Message, "the limit of") {
			w.report(p.Position, "%s", p.Message)
			w.stopped = true
		} else {
			w.doubt(p)
		}
	}
	return documents
}

func (w *walker) doubt(p v1.Problem) {
	if len(w.doubts) < maxProblems {
		w.doubts = append(w.doubts, p)
	}
}

// readData reads a file whose bytes become a value. If the kustomization has Windows line ends, as after a checkout
// there, those of a text are taken for the checkout's too.
func (w *walker) readData(r reference) {
	name, ok := w.resolveFile(r)
	if !ok {
		return
	}
	saved, ok := w.read(r, name)
	if !ok {
		return
	}
	if r.from.hasCRLF && utf8.Valid(saved) && !bytes.Contains(saved, []byte{0}) {
		saved = bytes.ReplaceAll(saved, []byte("\r\n"), []byte("\n"))
	}
	w.Files[name], w.Generated[name] = saved, AsValue
}
