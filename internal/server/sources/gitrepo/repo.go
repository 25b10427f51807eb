package gitrepo

import (
	"context"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

const (
	maxMessageBytes = 1000
	maxNameBytes    = 200
)

// Repo holds what one sync fetches from a remote. It fetches only what it lacks, and is not safe for concurrent use.
// A call that fails leaves it fit for the next.
type Repo struct {
	remote Remote
	store  store
	// hasFiles tells which commits came with their trees. haves are the first of those that were asked for.
	hasFiles map[plumbing.Hash]bool
	haves    []plumbing.Hash
	// parents caches what has been decoded.
	parents map[plumbing.Hash][]plumbing.Hash
}

// Open returns an empty Repo. It does not connect yet.
func (r Remote) Open() *Repo {
	return &Repo{remote: r, hasFiles: map[plumbing.Hash]bool{}, parents: map[plumbing.Hash][]plumbing.Hash{}}
}

// Close removes what has been fetched.
func (r *Repo) Close() error {
	err := r.store.close()
	*r = *r.remote.Open()
	return err
}

// Commit describes a commit. If the Repo lacks it, it fetches it with its files, and without its history.
func (r *Repo) Commit(ctx context.Context, sha string) (v1.Commit, error) {
	hash, err := parseSHA(sha)
	if err != nil {
		return v1.Commit{}, err
	}
	if !r.store.has(hash) {
		if err := r.fetchFiles(ctx, hash); err != nil {
			return v1.Commit{}, err
		}
	}
	commit, err := r.commit(hash)
	if err != nil {
		return v1.Commit{}, err
	}
	author := fmt.Sprintf("%s <%s>", oneLine(commit.Author.Name, maxNameBytes), oneLine(commit.Author.Email, maxNameBytes))
	return v1.Commit{SHA: hash.String(), Author: author, Message: cleanText(commit.Message, maxMessageBytes)}, nil
}

func (r *Repo) fetchFiles(ctx context.Context, hash plumbing.Hash) error {
	if r.hasFiles[hash] {
		return ctx.Err()
	}
	if err := r.fetch(ctx, 1, hash); err != nil {
		return fmt.Errorf("fetch commit %s: %w", short(hash), err)
	}
	if r.hasFiles[hash] && len(r.haves) < maxHaves {
		r.haves = append(r.haves, hash)
	}
	return nil
}

func (r *Repo) commit(hash plumbing.Hash) (*object.Commit, error) {
	var commit object.Commit
	if err := r.store.decode(hash, plumbing.CommitObject, &commit); err != nil {
		return nil, err
	}
	return &commit, nil
}

func parseSHA(sha string) (plumbing.Hash, error) {
	if !plumbing.IsHash(sha) {
		return plumbing.ZeroHash, fmt.Errorf("%s is not the full SHA of a commit", problem.Quote(sha))
	}
	return plumbing.NewHash(sha), nil
}

func short(hash plumbing.Hash) string { return v1.Commit{SHA: hash.String()}.Short() }
