package repository

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render/kustomize"
)

// Built is what a kustomization gives. Overlay is nil if its files alone would not give that in a group, or only list others.
type Built struct {
	Objects []*v1.Node
	Overlay *importer.Overlay
}

// KustomizationIn returns the path of a folder's kustomization file, or "".
func (t *Tree) KustomizationIn(dir string) string {
	for _, name := range kustomize.FileNames() {
		if t.IsFile(path.Join(dir, name)) {
			return path.Join(dir, name)
		}
	}
	return ""
}

// Kustomization returns the kustomization of a folder that has one.
func (t *Tree) Kustomization(dir string) (*v1.Node, error) {
	documents, err := t.Documents(t.KustomizationIn(dir))
	if err != nil {
		return nil, err
	}
	return append(documents, importer.Map())[0], nil
}

// Kustomize builds a folder. changed, unless it is nil, takes the place of its kustomization file.
// As in Flux, a kustomization may name any file of the tree.
func (c *Checkouts) Kustomize(t *Tree, dir string, changed *v1.Node) (Built, error) {
	folder := &editedFolder{Tree: t}
	if changed != nil {
		if err := folder.replace(cmp.Or(t.KustomizationIn(dir), path.Join(dir, "kustomization.yaml")), changed); err != nil {
			return Built{}, err
		}
	}
	reached, problems := kustomize.ReachAnywhere(folder, dir)
	var out kustomize.Output
	if problems == nil {
		out, problems = reached.Build(c.Build)
	}
	if problems != nil {
		first := problems[0]
		first.Position = folder.locate(first.Position)
		first.Message = strings.ReplaceAll(first.Message, "the fleet's folder", "the repository")
		return Built{}, first
	}
	var built Built
	written := writtenObjects(reached.Files)
	for _, object := range out.Objects {
		root := object.Root.Copy(func(*v1.Node) {})
		orderLike(root, written[root.At])
		built.Objects = append(built.Objects, root.Copy(func(n *v1.Node) { n.At = folder.locate(n.At) }))
	}
	if transforms(reached.Files) && !reached.ReadsAnywhere {
		built.Overlay = newOverlay(reached.Top(), dir, reached.Files)
	}
	return built, nil
}

// Reach returns the files that a folder's kustomization reaches, as far as it can be followed.
func (t *Tree) Reach(dir string) []string {
	reached, _ := kustomize.ReachAnywhere(&editedFolder{Tree: t}, dir) // Whoever builds it reports the problems.
	return slices.Sorted(maps.Keys(reached.Files))
}

// writtenObjects returns the documents of some files by where they start.
func writtenObjects(files map[string][]byte) map[v1.Position]*v1.Node {
	written := map[v1.Position]*v1.Node{}
	for name, content := range files {
		documents, _ := document.Parse(name, content) // Not all are YAML.
		for _, doc := range documents {
			written[doc.At] = doc
		}
	}
	return written
}

// orderLike gives the keys of a built object, which kustomize has sorted, the order that their author gave them.
func orderLike(built, written *v1.Node) {
	importer.OrderLike(built, written)
	for i, item := range built.Items {
		if built.Kind == v1.MapNode {
			orderLike(item, written.Get(item.Key))
		} else if i < len(written.Children()) {
			orderLike(item, written.Items[i])
		}
	}
}

// transforms reports whether any kustomization among some files does more than list resources.
func transforms(files map[string][]byte) bool {
	for name, content := range files {
		if !slices.Contains(kustomize.FileNames(), path.Base(name)) {
			continue
		}
		documents, _ := Parse(name, content) // It has been built.
		if len(documents) > 0 && len(documents[0].Without("apiVersion", "kind", "metadata", "resources", "bases").Items) > 0 {
			return true
		}
	}
	return false
}

// newOverlay returns files by their paths from the folder top.
func newOverlay(top, dir string, files map[string][]byte) *importer.Overlay {
	overlay := &importer.Overlay{Dir: path.Clean(Relative(top, dir+"/.")), Files: map[string][]byte{}}
	for name, content := range files {
		overlay.Files[Relative(top, name)] = content
	}
	return overlay
}

// editedFolder is a tree in which one kustomization file may have been replaced. It implements kustomize.Folder.
type editedFolder struct {
	*Tree
	name string
	text []byte
	// origins tells where each line of that text has come from.
	origins map[int]v1.Position
}

func (f *editedFolder) replace(name string, content *v1.Node) (err error) {
	f.name = name
	f.text, err = tree.YAML(content)
	if err != nil {
		return fmt.Errorf("write the kustomization: %w", err)
	}
	reread, err := Parse(name, f.text)
	if err != nil {
		return fmt.Errorf("read the kustomization again: %w", err)
	}
	positions := map[string]v1.Position{}
	for pointer, node := range content.Walk() {
		positions[pointer] = node.At
	}
	f.origins = map[int]v1.Position{}
	for pointer, node := range reread[0].Walk() {
		if positions[pointer].File != "" {
			f.origins[node.At.Line] = positions[pointer]
		}
	}
	return nil
}

// locate turns a position in the folder into one in the user's files.
func (f *editedFolder) locate(at v1.Position) v1.Position {
	if at.File != f.name {
		return v1.Position{File: f.Shown(at.File), Line: at.Line}
	}
	for line := at.Line; line > 0; line-- {
		origin, known := f.origins[line]
		if known {
			return v1.Position{File: origin.File, Line: origin.Line + at.Line - line} // A line within a patch.
		}
	}
	return v1.Position{}
}

func (f *editedFolder) Resolve(name string) (resolved string, isDir bool, err error) {
	if name == f.name || f.IsFile(name) {
		return name, false, nil
	}
	if !f.IsDir(name) {
		return "", false, fs.ErrNotExist
	}
	return name, true, nil
}

func (f *editedFolder) ReadFile(name string) ([]byte, error) {
	if name == f.name {
		return f.text, nil
	}
	return f.Tree.ReadFile(name)
}

func (f *editedFolder) Outside() error { return errOutside }

// Append returns a kustomization with more items in one of its lists.
func Append(kustomization *v1.Node, key string, items ...*v1.Node) *v1.Node {
	if len(items) == 0 {
		return kustomization
	}
	return kustomization.With(key, &v1.Node{Kind: v1.ListNode, Items: slices.Concat(kustomization.Get(key).Children(), items)})
}

// SetNamed returns a kustomization in which an item of a list is changed, or added if none has its name.
func SetNamed(kustomization *v1.Node, key, name string, change func(old *v1.Node) *v1.Node) *v1.Node {
	items := slices.Clone(kustomization.Get(key).Children())
	i := slices.IndexFunc(items, func(item *v1.Node) bool { return item.TextOf("name") == name })
	if i < 0 {
		return Append(kustomization, key, change(importer.Map("name", name)))
	}
	items[i] = change(items[i])
	return kustomization.With(key, &v1.Node{Kind: v1.ListNode, Items: items})
}

// AddComponents adds those that Flux or Argo CD name for a folder.
func (t *Tree) AddComponents(kustomization *v1.Node, dir string, settings importer.Fields) *v1.Node {
	ignoreMissing := settings.Bool("ignoreMissingComponents")
	for _, component := range settings.Take("components").Children() {
		if !ignoreMissing || t.IsDir(path.Join(dir, component.Text)) {
			kustomization = Append(kustomization, "components", component)
		}
	}
	return kustomization
}

// CheckEncrypted fails for a Secret that kustomize has generated from an encrypted file.
// Its keys, and the hash in its name, are others than those of the decrypted one.
func CheckEncrypted(object *v1.Node) error {
	for _, value := range object.Get("data").Children() {
		decoded, _ := base64.StdEncoding.DecodeString(value.Text) // What is not base64 gives nothing.
		if object.TextOf("kind") == "Secret" && importer.IsEncrypted(string(decoded)) {
			return errors.New("it is generated from an encrypted file, so its name and keys are not known; " +
				"import a copy of the repository in which that is decrypted")
		}
	}
	return nil
}
