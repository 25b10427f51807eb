// Package repository reads the checkouts of Git repositories for an import: their files, kustomizations and charts.
// No path in a repository leads outside it.
package repository

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// maxFiles is the limit of one repository.
const maxFiles = 200_000

var errOutside = errors.New("it is outside the repository")

// Tree is a set of files: those of a checkout, or a selection from some. Its paths are clean and have slashes.
type Tree struct {
	files map[string]*file
	// names are sorted. They are listed again after a change.
	names []string
	// top is the folder of a checkout.
	top string
}

type file struct {
	// shown is its path for messages.
	shown string
	load  func() ([]byte, error)
	// reads counts how often it has been imported from.
	reads int
	// isValues is true once it has been read as Helm values.
	isValues bool
}

// NewTree returns an empty tree.
func NewTree() *Tree { return &Tree{files: map[string]*file{}} }

// listTree lists a folder. It follows the links that stay inside; any other is a file that cannot be read.
func listTree(root *os.Root) (*Tree, error) {
	t := NewTree()
	t.top = root.Name()
	var visit func(name string, above []fs.FileInfo) error
	visit = func(name string, above []fs.FileInfo) error {
		if len(t.files) >= maxFiles {
			return fmt.Errorf("%s exceeds the limit of %d files", root.Name(), maxFiles)
		}
		shown := filepath.Join(root.Name(), name)
		info, err := root.Stat(name)
		if err != nil || !info.IsDir() {
			t.files[name] = &file{shown: shown, load: func() ([]byte, error) { return readFile(root, name) }}
			return nil
		}
		if slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			return nil
		}
		entries, err := fs.ReadDir(root.FS(), name)
		if err != nil {
			return fmt.Errorf("list %s: %w", shown, err)
		}
		for _, entry := range entries {
			if entry.Name() == ".git" {
				continue
			}
			if err := visit(path.Join(name, entry.Name()), append(above, info)); err != nil {
				return err
			}
		}
		return nil
	}
	return t, visit(".", nil)
}

func readFile(root *os.Root, name string) ([]byte, error) {
	info, err := root.Stat(name)
	if err != nil {
		return nil, errors.New("it is a link that is broken, or leads outside the repository")
	}
	resolved, _ := filepath.EvalSymlinks(filepath.Join(root.Name(), name)) // It has just been followed.
	switch {
	case slices.Contains(strings.Split(filepath.ToSlash(resolved), "/"), ".git"):
		return nil, errors.New("it is a link into .git, which may hold credentials")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > document.MaxTemplateBytes:
		return nil, fmt.Errorf("it exceeds the limit of %d MiB", document.MaxTemplateBytes>>20)
	}
	return root.ReadFile(name)
}

// Join returns the path that a text names from a folder. One that starts with a slash starts at the root.
func Join(dir, text string) (string, error) {
	if strings.HasPrefix(text, "/") {
		dir = "."
	}
	joined := path.Join(".", dir, text)
	if !fs.ValidPath(joined) {
		return "", fmt.Errorf("%s: %w", v1.QuoteText(text), errOutside)
	}
	return joined, nil
}

// Names returns the paths of the files in and below a folder, sorted. The caller must not change them.
func (t *Tree) Names(dir string) []string {
	if t.names == nil {
		t.names = slices.Sorted(maps.Keys(t.files))
	}
	if dir == "." {
		return t.names
	}
	first, _ := slices.BinarySearch(t.names, dir+"/")
	end, _ := slices.BinarySearch(t.names, dir+"0") // The character after the slash.
	return t.names[first:end]
}

// IsFile reports whether there is such a file.
func (t *Tree) IsFile(name string) bool { return t.files[name] != nil }

// IsDir reports whether there is such a folder, with a file in or below it.
func (t *Tree) IsDir(name string) bool { return len(t.Names(name)) > 0 }

// Copy adds a file of another tree under a name.
func (t *Tree) Copy(name string, from *Tree, original string) {
	t.files[name] = from.files[original]
	t.names = nil
}

// Relative returns a path from a folder that holds it.
func Relative(dir, name string) string { return strings.TrimPrefix(name, dir+"/") }

// Shown returns a file's path for messages.
func (t *Tree) Shown(name string) string {
	if t.files[name] == nil {
		return name
	}
	return t.files[name].shown
}

// Reads tells how often a file has been imported from.
func (t *Tree) Reads(name string) int { return t.files[name].reads }

// ForgetReads starts that count again.
func (t *Tree) ForgetReads() {
	for _, f := range t.files {
		f.reads = 0
	}
}

// ReadFile returns a file as it is saved, and records that it has been imported from.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	if t.files[name] == nil {
		return nil, fs.ErrNotExist
	}
	t.files[name].reads++
	return t.files[name].load()
}

// Peek returns a file as UTF-8 text, or "" if it cannot. It is for searching, and records nothing.
func (t *Tree) Peek(name string) string {
	if t.files[name] == nil {
		return ""
	}
	saved, _ := t.files[name].load() // Whoever imports from it reports that.
	text, problems := document.Text(name, saved)
	if problems != nil {
		return string(saved)
	}
	return string(text)
}

// Documents returns the YAML documents of a file, read as Kubernetes reads them.
func (t *Tree) Documents(name string) ([]*v1.Node, error) {
	saved, err := t.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", t.Shown(name), err)
	}
	return Parse(t.Shown(name), saved)
}

// Parse returns the YAML documents of a text.
func Parse(file string, saved []byte) ([]*v1.Node, error) {
	text, problems := document.Text(file, saved)
	if problems != nil {
		return nil, problems[0]
	}
	documents, problems := engine.Objects(file, text)
	if problems != nil {
		return nil, problems[0]
	}
	documents = slices.DeleteFunc(documents, (*v1.Node).Absent)
	for _, doc := range documents {
		orderByLine(doc)
	}
	return documents, nil
}

// orderByLine puts keys, which the engine has sorted, back in their author's order.
func orderByLine(node *v1.Node) {
	if node.Kind == v1.MapNode {
		slices.SortStableFunc(node.Items, func(a, b *v1.Node) int { return a.At.Line - b.At.Line })
	}
	for _, item := range node.Items {
		orderByLine(item)
	}
}

// Values returns the Helm values in a text. Those of a field get the lines of the file that has the field.
func Values(text *v1.Node) (*v1.Node, error) {
	documents, err := Parse(text.At.File, []byte(text.Text))
	values := &v1.Node{Kind: v1.MapNode}
	if err != nil || slices.ContainsFunc(documents, func(doc *v1.Node) bool { return doc.Kind != v1.MapNode }) {
		return nil, fmt.Errorf("the values at %s are not a map in valid YAML", text.At)
	}
	for _, doc := range documents {
		values = importer.Merge(values, doc.Copy(func(n *v1.Node) { n.At.Line += text.At.Line }))
	}
	return values, nil
}

// Values returns the Helm values in a file.
func (t *Tree) Values(name string) (*v1.Node, error) {
	saved, err := t.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", t.Shown(name), err)
	}
	t.files[name].isValues = true
	values, err := Values(&v1.Node{Text: string(saved), At: v1.Position{File: t.Shown(name)}})
	return values.Without("sops"), err
}

// IsYAML reports whether a file's name is that of YAML.
func IsYAML(name string) bool { return path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" }

// OpenLists replaces each List among some objects with its items.
func OpenLists(documents []*v1.Node) (objects []*v1.Node) {
	for _, doc := range documents {
		if strings.HasSuffix(doc.TextOf("kind"), "List") && doc.Get("items").Is(v1.ListNode) {
			objects = append(objects, OpenLists(doc.Get("items").Items)...)
		} else {
			objects = append(objects, doc)
		}
	}
	return objects
}

// ShownDir returns the path of a checkout's folder for messages.
func (t *Tree) ShownDir(dir string) string { return filepath.Join(t.top, dir) }
