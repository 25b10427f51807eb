package gitrepo

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

const (
	maxPathBytes = 1024
	maxPathDepth = 64
)

var errTooManyFiles error = limitError(fmt.Sprintf("the repository exceeds the limit of %d files or folders", MaxFiles))

// file is a file, a link or a submodule. Its zero value stands for none.
type file struct {
	mode filemode.FileMode
	hash plumbing.Hash
}

// files are by their paths. No path leads through another.
type files map[string]file

// treeReader lists a tree within the limits. A subtree counts each time that it is named.
type treeReader struct {
	store     *store
	files     files
	folders   int
	treeBytes int64
}

// filesOf lists a commit's files, which it fetches if need be.
func (r *Repo) filesOf(ctx context.Context, hash plumbing.Hash) (files, error) {
	if err := r.fetchFiles(ctx, hash); err != nil {
		return nil, err
	}
	commit, err := r.commit(hash)
	if err != nil {
		return nil, err
	}
	reader := treeReader{store: &r.store, files: files{}}
	if err := reader.read(ctx, "", commit.TreeHash); err != nil {
		return nil, fmt.Errorf("commit %s: %w", short(hash), err)
	}
	return reader.files, nil
}

func (t *treeReader) read(ctx context.Context, dir string, hash plumbing.Hash) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if hash.String() == emptyTree { // Git knows it without storing it.
		return nil
	}
	t.treeBytes += t.store.objects[hash].size
	if t.treeBytes > MaxBytes {
		return exceeds("the repository", MaxBytes)
	}
	var tree object.Tree
	if err := t.store.decode(hash, plumbing.TreeObject, &tree); err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, entry := range tree.Entries {
		if seen[entry.Name] {
			return fmt.Errorf("the path %s is unsafe: the commit has it twice", problem.Quote(path.Join(dir, entry.Name)))
		}
		seen[entry.Name] = true
		if err := t.add(ctx, dir, entry); err != nil {
			return err
		}
	}
	return nil
}

const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

func (t *treeReader) add(ctx context.Context, dir string, entry object.TreeEntry) error {
	name := entry.Name
	if dir != "" {
		name = dir + "/" + entry.Name
	}
	switch {
	case entry.Name == "." || entry.Name == ".." || strings.EqualFold(entry.Name, ".git") || strings.Contains(entry.Name, "/"):
		return fmt.Errorf("the path %s is unsafe, and Git would refuse it too", problem.Quote(name))
	case len(name) > maxPathBytes || strings.Count(name, "/") >= maxPathDepth:
		return fmt.Errorf("the path %s exceeds the limit of %d bytes or %d levels", problem.Quote(name), maxPathBytes, maxPathDepth)
	case entry.Mode == filemode.Dir:
		t.folders++
	default:
		t.files[name] = file{entry.Mode, entry.Hash}
	}
	if len(t.files) > MaxFiles || t.folders > MaxFiles {
		return errTooManyFiles
	}
	if entry.Mode == filemode.Dir {
		return t.read(ctx, name, entry.Hash)
	}
	return nil
}
