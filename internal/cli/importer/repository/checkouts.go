package repository

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/cli/importer"
	"github.com/slipway-fleet/slipway/internal/render/kustomize"
)

// Checkouts are the repository that is imported, and the others that it refers to. Nothing is cloned.
type Checkouts struct {
	Own   *Tree
	Build kustomize.Builder

	own    *checkout
	others []*checkout
	roots  []*os.Root
}

type checkout struct {
	*Tree
	urls []string
	// ref is the branch or the commit that is checked out, or "" if that is not known.
	ref string
}

// Open lists a repository, and others that are each given as URL=PATH or URL#REF=PATH.
func Open(dir string, others []string, build kustomize.Builder) (_ *Checkouts, err error) {
	c := &Checkouts{Build: build}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	c.own, err = c.open(dir)
	if err != nil {
		return nil, err
	}
	c.Own = c.own.Tree
	for _, given := range others {
		source, dir, found := strings.Cut(given, "=")
		if !found {
			return nil, errors.New("--repo takes URL=PATH or URL#REF=PATH")
		}
		other, err := c.open(dir)
		if err != nil {
			return nil, err
		}
		if sameFolder(c.roots[0], c.roots[len(c.roots)-1]) {
			other.Tree = c.Own
		}
		address, ref, named := strings.Cut(source, "#")
		other.urls = []string{identify(address)}
		if named {
			other.ref = ref
		}
		c.others = append(c.others, other)
	}
	return c, nil
}

func sameFolder(a, b *os.Root) bool {
	first, err := a.Stat(".")
	if err != nil {
		return false
	}
	second, err := b.Stat(".")
	return err == nil && os.SameFile(first, second)
}

var remoteURL = regexp.MustCompile(`(?m)^\s*url\s*=\s*(\S+)`)

func (c *Checkouts) open(dir string) (*checkout, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("%w; name the top folder of a repository", err)
	}
	c.roots = append(c.roots, root)
	tree, err := listTree(root)
	if err != nil {
		return nil, err
	}
	found := &checkout{Tree: tree}
	head, _ := root.ReadFile(".git/HEAD") // A copy without Git's files is fine.
	found.ref = strings.TrimPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/")
	config, _ := root.ReadFile(".git/config")
	for _, section := range strings.Split(string(config), "[") {
		match := remoteURL.FindStringSubmatch(section)
		if match != nil && strings.HasPrefix(section, "remote") {
			found.urls = append(found.urls, identify(match[1]))
		}
	}
	return found, nil
}

// Close releases the folders.
func (c *Checkouts) Close() {
	for _, root := range c.roots {
		_ = root.Close() // Nothing was written.
	}
}

var addressParts = regexp.MustCompile(`^(?:\w+://)?(?:[^/]*@)?([^/:]+)(?::\d+/|[:/])(.*?)(?:\.git)?/*$`)

// identify returns one text for the HTTPS and SSH addresses of a repository.
func identify(address string) string {
	return strings.ToLower(addressParts.ReplaceAllString(address, "$1/$2"))
}

// Claim records that an address is the imported repository's.
func (c *Checkouts) Claim(address string) { c.own.urls = append(c.own.urls, identify(address)) }

// IsOwn reports whether an address is the imported repository's.
func (c *Checkouts) IsOwn(address string) bool {
	tree, _, _ := c.Find(address, "")
	return tree == c.Own
}

var commit = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

func (c *checkout) isAt(ref string) bool {
	ref = strings.TrimPrefix(ref, "refs/heads/")
	if commit.MatchString(c.ref) && len(ref) >= 7 && strings.HasPrefix(c.ref, ref) {
		return true
	}
	isUnknown := c.ref == "" || commit.MatchString(c.ref)
	return ref == "" || ref == "HEAD" || ref == c.ref || isUnknown && (ref == "main" || ref == "master")
}

// Find returns the checkout of a repository at a ref. If there is only one at another ref, doubt says so.
func (c *Checkouts) Find(address, ref string) (tree *Tree, doubt string, err error) {
	candidates := slices.DeleteFunc(append([]*checkout{c.own}, c.others...), func(other *checkout) bool {
		return !slices.Contains(other.urls, identify(address))
	})
	shown := importer.WithoutCredentials(address)
	if len(candidates) == 0 {
		return nil, "", fmt.Errorf("its files are in another repository; "+
			"name a checkout of that with --repo %s", importer.ShellWord(shown+"=PATH"))
	}
	for _, candidate := range candidates {
		if candidate.isAt(ref) {
			return candidate.Tree, "", nil
		}
	}
	doubt = fmt.Sprintf("it follows %s, but was read from the files as they are checked out; name a checkout of that with --repo %s",
		v1.QuoteText(ref), importer.ShellWord(shown+"#"+ref+"=PATH"))
	return candidates[0].Tree, doubt, nil
}

// Entry is the folder that tells what one cluster runs.
type Entry struct{ Cluster, Dir string }

// Entries reads folders that are each given as NAME=PATH, or as NAME for the whole repository.
func (c *Checkouts) Entries(given []string) (entries []Entry, err error) {
	for _, text := range given {
		name, written, _ := strings.Cut(text, "=")
		dir, err := Join(".", strings.ReplaceAll(written, `\`, "/"))
		switch {
		case err != nil:
			return nil, fmt.Errorf("--cluster: %w", err)
		case importer.Name(name) != name:
			return nil, fmt.Errorf("--cluster: %q is not a valid name; use lower-case letters, digits, - and dots, as in NAME=PATH", name)
		case !c.Own.IsDir(dir):
			return nil, fmt.Errorf("--cluster: the repository has no folder %q; give a path from its top", written)
		case slices.ContainsFunc(entries, func(e Entry) bool { return e.Cluster == name }):
			return nil, fmt.Errorf("--cluster: %s is given twice", name)
		}
		entries = append(entries, Entry{name, dir})
	}
	return entries, nil
}

// ClusterFolders returns the first folders below clusters/ that have YAML files, apart from those for all clusters.
func (t *Tree) ClusterFolders() (dirs []string) {
	for _, name := range t.Names("clusters") {
		dir := path.Dir(name)
		isShared := slices.ContainsFunc(strings.Split(dir, "/"), func(step string) bool {
			return slices.Contains([]string{"base", "bases", "common", "shared", "template", "templates"}, step) || strings.IndexAny(step, "._") == 0
		})
		if IsYAML(name) && dir != "clusters" && !isShared {
			dirs = append(dirs, dir)
		}
	}
	return Outermost(dirs)
}

// Outermost returns the folders that are in none of the others, sorted and each once.
func Outermost(dirs []string) (outer []string) {
	for _, dir := range slices.Sorted(slices.Values(dirs)) {
		if !slices.ContainsFunc(outer, func(other string) bool { return Holds(other, dir) }) {
			outer = append(outer, dir)
		}
	}
	return outer
}

// Holds reports whether a path is a folder, or is below it.
func Holds(dir, name string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// NameEntries names each cluster after its folder, or after the whole path if two folders have one name.
func NameEntries(dirs []string) (entries []Entry) {
	count := map[string]int{}
	for _, dir := range dirs {
		count[importer.Name(path.Base(dir))]++
	}
	for i, dir := range dirs {
		name := importer.Name(path.Base(dir))
		if dir == "." {
			name = "default"
		} else if count[name] > 1 {
			name = importer.Name(Relative("clusters", dir))
		}
		if slices.ContainsFunc(entries, func(e Entry) bool { return e.Cluster == name }) {
			name = fmt.Sprint(name, "-", i+1)
		}
		entries = append(entries, Entry{name, dir})
	}
	return entries
}

// Mentions returns the YAML and JSON files in and below a folder whose text matches a pattern.
func (t *Tree) Mentions(dir string, pattern *regexp.Regexp) []string {
	return slices.DeleteFunc(slices.Clone(t.Names(dir)), func(name string) bool {
		return !IsYAML(name) && path.Ext(name) != ".json" || !pattern.MatchString(t.Peek(name))
	})
}

// ListUnreached lists the old tool's objects that are in files from which nothing has been imported.
func (t *Tree) ListUnreached(fleet *importer.Fleet, mention *regexp.Regexp, counts func(*v1.Node) bool) {
	const message = "nothing that was imported leads to it; if it belongs to a cluster, name that cluster's folder with --cluster NAME=PATH"
	for _, name := range t.Mentions(".", mention) {
		if t.Reads(name) > 0 {
			continue
		}
		documents, err := t.Documents(name)
		if err != nil {
			fleet.List("", importer.Note{Position: v1.Position{File: t.Shown(name), Line: 1}, Effect: importer.NotImported,
				Message: message})
		}
		for _, object := range OpenLists(documents) {
			if counts(object) {
				fleet.Skip("", object, message)
			}
		}
	}
}
