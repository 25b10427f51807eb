package gitrepo

import (
	"context"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Unchanged returns the paths of the files that neither of two branches has touched since they parted.
// It leaves out links, since what those lead to may have changed.
func (r *Repo) Unchanged(ctx context.Context, base, head string) (paths []string, _ error) {
	baseHash, err := parseSHA(base)
	if err != nil {
		return nil, err
	}
	headHash, err := parseSHA(head)
	if err != nil {
		return nil, err
	}
	start, err := r.mergeBase(ctx, baseHash, headHash)
	if err != nil {
		return nil, err
	}
	var trees []files
	for _, hash := range []plumbing.Hash{start, baseHash, headHash} {
		all, err := r.filesOf(ctx, hash)
		if err != nil {
			return nil, err
		}
		trees = append(trees, all)
	}

	for path, original := range trees[0] {
		if original.mode != filemode.Symlink && trees[1][path] == original && trees[2][path] == original {
			paths = append(paths, path)
		}
	}
	return paths, nil
}
