package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Checkout writes a commit's files to a folder that is empty or does not exist. The caller removes that, also after an error.
//
// Links are written as they are, and may point outside. A submodule becomes a folder that holds only .git, and a file
// in Git LFS stays a pointer. fleet.ReadCheckout refuses all three where a document needs them.
func (r *Repo) Checkout(ctx context.Context, sha, dir string) error {
	hash, err := parseSHA(sha)
	if err != nil {
		return err
	}
	all, err := r.filesOf(ctx, hash)
	if err != nil {
		return err
	}
	return r.write(ctx, all, dir)
}

func (r *Repo) write(ctx context.Context, all files, dir string) error {
	if err := r.checkSize(all); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("create the checkout: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("open the checkout: %w", err)
	}
	defer func() { _ = root.Close() }() // Each file has been closed.
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := r.writeFile(root, name, all[name]); err != nil {
			return fmt.Errorf("check out %s: %w", problem.Quote(name), withoutPath(err))
		}
	}
	return nil
}

func (r *Repo) checkSize(all files) error {
	var size int64
	for _, f := range all {
		size += r.store.objects[f.hash].size
	}
	if size > MaxBytes {
		return exceeds("the repository", MaxBytes)
	}
	if len(all) > MaxFiles {
		return errTooManyFiles
	}
	return nil
}

func (r *Repo) writeFile(root *os.Root, name string, f file) error {
	if f.mode == filemode.Submodule {
		if err := root.MkdirAll(name, 0o700); err != nil {
			return err
		}
		return root.WriteFile(name+"/.git", nil, 0o600)
	}
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	if f.mode == filemode.Symlink {
		return r.writeLink(root, name, f.hash)
	}
	content, err := r.store.reader(f.hash, plumbing.BlobObject)
	if err != nil {
		return err
	}
	created, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(created, content)
	return errors.Join(err, created.Close())
}

func (r *Repo) writeLink(root *os.Root, name string, hash plumbing.Hash) error {
	if r.store.objects[hash].size > maxPathBytes {
		return fmt.Errorf("the link's target exceeds the limit of %d bytes", maxPathBytes)
	}
	target, err := r.store.read(hash, plumbing.BlobObject)
	if err != nil {
		return err
	}
	return root.Symlink(string(target), name)
}

// withoutPath drops the server's temporary folder from an error.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	if failed, ok := errors.AsType[*os.LinkError](err); ok {
		return failed.Err
	}
	return err
}
