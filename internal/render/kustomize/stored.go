package kustomize

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Stored returns what a document holds in place of the folder, with each file at its path in that.
// Paths start at the deepest folder that has all which is reached, so they do not depend on where the fleet's folder starts.
func (r *Reached) Stored(locate func(name string) v1.Position) *v1.Node {
	shorten := func(name string) string {
		if name == r.top {
			return "."
		}
		return strings.TrimPrefix(name, r.top+"/")
	}
	at := locate("")
	files := &v1.Node{Key: "files", Kind: v1.MapNode, At: at}
	binary := &v1.Node{Key: "binaryFiles", Kind: v1.MapNode, At: at}
	links := &v1.Node{Key: "links", Kind: v1.MapNode, At: at}
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		file := &v1.Node{Key: shorten(name), Kind: v1.StringNode, At: locate(name), Block: true}
		if content := r.Files[name]; isPlainText(content) {
			file.Text, files.Items = string(content), append(files.Items, file)
		} else {
			file.Text, binary.Items = base64.StdEncoding.EncodeToString(content), append(binary.Items, file)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Links)) {
		links.Items = append(links.Items, &v1.Node{Key: shorten(name), Kind: v1.StringNode, Text: shorten(r.Links[name]), At: at})
	}

	stored := &v1.Node{Kind: v1.MapNode, At: at, Items: []*v1.Node{{Key: "dir", Kind: v1.StringNode, Text: shorten(r.Dir), At: at}}}
	for _, part := range []*v1.Node{files, binary, links} {
		if part.Items != nil {
			stored.Items = append(stored.Items, part)
		}
	}
	return stored
}

// isPlainText reports whether a file keeps its bytes in a document that is saved and read again.
func isPlainText(content []byte) bool {
	return utf8.Valid(content) && !bytes.ContainsFunc(content, func(r rune) bool {
		return r == '\ufeff' || unicode.IsControl(r) && r != '\n' && r != '\t'
	})
}

// storedFolder is the Folder of the files in a document.
type storedFolder struct {
	*v1.Kustomization
	// names has the paths of all files, sorted.
	names []string
}

func newStoredFolder(k *v1.Kustomization) storedFolder {
	names := slices.AppendSeq(slices.Collect(maps.Keys(k.Files)), maps.Keys(k.BinaryFiles))
	slices.Sort(names)
	return storedFolder{k, names}
}

func (s storedFolder) Resolve(name string) (resolved string, isDir bool, err error) {
	name = path.Clean(cmp.Or(s.Links[name], name))
	if _, isFile := slices.BinarySearch(s.names, name); isFile {
		return name, false, nil
	}
	next, _ := slices.BinarySearch(s.names, name+"/")
	if name == "." || next < len(s.names) && strings.HasPrefix(s.names[next], name+"/") {
		return name, true, nil
	}
	return "", false, fs.ErrNotExist
}

func (s storedFolder) ReadFile(name string) ([]byte, error) {
	if text, found := s.Files[name]; found {
		return []byte(text), nil
	}
	return base64.StdEncoding.DecodeString(s.BinaryFiles[name])
}

func (storedFolder) Outside() error { return ErrOutside }
