package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// commitSet may hold commits that are known only as the parents of others.
type commitSet map[plumbing.Hash]bool

// Since returns the commits on the first-parent line from sha back to old, the newest first and without old.
// If old is empty or no ancestor of sha, as after a force-push, it returns only sha, and descends is false.
// So it does if old is too far back to be found within the limits.
func (r *Repo) Since(ctx context.Context, old, sha string) (firstParents []string, descends bool, err error) {
	tip, err := parseSHA(sha)
	if err != nil {
		return nil, false, err
	}
	if old == "" {
		return []string{sha}, false, nil
	}
	oldTip, err := parseSHA(old)
	if err != nil {
		return nil, false, err
	}
	err = r.deepen(ctx, []plumbing.Hash{tip}, func() (bool, error) {
		reached, err := r.ancestors(tip)
		if err != nil || !reached[oldTip] {
			return r.hasAll(reached), err
		}
		firstParents, descends, err = r.firstParents(tip, oldTip)
		return descends, err
	})
	if _, isLimit := errors.AsType[limitError](err); err != nil && !isLimit {
		return nil, false, err
	}
	if !descends {
		return []string{sha}, false, nil
	}
	return firstParents, true, nil
}

// firstParents follows first parents until it meets old, an ancestor of old, or the root. ok is false if it lacks a commit on the way.
func (r *Repo) firstParents(tip, old plumbing.Hash) (line []string, ok bool, err error) {
	known, err := r.ancestors(old)
	if err != nil {
		return nil, false, err
	}
	for at := tip; !known[at]; {
		if !r.store.has(at) {
			return nil, false, nil
		}
		line = append(line, at.String())
		parents, err := r.parentsOf(at)
		if err != nil {
			return nil, false, err
		}
		if len(parents) == 0 {
			break
		}
		at = parents[0]
	}
	return line, true, nil
}

// deepen fetches more and more of the history of some commits, until a function has enough.
func (r *Repo) deepen(ctx context.Context, tips []plumbing.Hash, isEnough func() (bool, error)) error {
	for _, depth := range []int{10, 100, 1000, MaxHistory} {
		if enough, err := isEnough(); enough || err != nil {
			return err
		}
		if err := r.fetch(ctx, depth, tips...); err != nil {
			return fmt.Errorf("fetch the history of commit %s: %w", short(tips[0]), err)
		}
	}
	if enough, err := isEnough(); enough || err != nil {
		return err
	}
	return limitError(fmt.Sprintf("the history exceeds the limit of %d commits", MaxHistory))
}

// parentsOf returns none for a commit that has not been fetched.
func (r *Repo) parentsOf(hash plumbing.Hash) ([]plumbing.Hash, error) {
	parents, known := r.parents[hash]
	if known || !r.store.has(hash) {
		return parents, nil
	}
	commit, err := r.commit(hash)
	if err != nil {
		return nil, err
	}
	r.parents[hash] = commit.ParentHashes
	return commit.ParentHashes, nil
}

// ancestors returns some commits, and all that they are known to descend from.
func (r *Repo) ancestors(tips ...plumbing.Hash) (commitSet, error) {
	reached := commitSet{}
	for queue := slices.Clone(tips); len(queue) > 0; queue = queue[1:] {
		if reached[queue[0]] {
			continue
		}
		reached[queue[0]] = true
		parents, err := r.parentsOf(queue[0])
		if err != nil {
			return nil, err
		}
		queue = append(queue, parents...)
	}
	return reached, nil
}

func (r *Repo) hasAll(commits commitSet) bool {
	for hash := range commits {
		if !r.store.has(hash) {
			return false
		}
	}
	return true
}

// mergeBase returns the nearest common ancestor of two commits. Of several it takes the newest, where Git would merge them.
func (r *Repo) mergeBase(ctx context.Context, base, head plumbing.Hash) (plumbing.Hash, error) {
	var nearest []plumbing.Hash
	err := r.deepen(ctx, []plumbing.Hash{head, base}, func() (certain bool, err error) {
		nearest, certain, err = r.nearestCommon(base, head)
		return certain, err
	})
	if _, isLimit := errors.AsType[limitError](err); err != nil && (!isLimit || nearest == nil) {
		return plumbing.ZeroHash, fmt.Errorf("find where the branch starts: %w", err)
	}
	if nearest == nil {
		return plumbing.ZeroHash, errUnrelated
	}
	plumbing.HashesSort(nearest)
	var newest plumbing.Hash
	var newestAt time.Time
	for _, hash := range nearest {
		commit, err := r.commit(hash)
		if err != nil {
			return plumbing.ZeroHash, err
		}
		if newest.IsZero() || commit.Committer.When.After(newestAt) {
			newest, newestAt = hash, commit.Committer.When
		}
	}
	return newest, nil
}

// nearestCommon returns the fetched common ancestors that no other descends from. certain tells that more history would not change them.
func (r *Repo) nearestCommon(a, b plumbing.Hash) (nearest []plumbing.Hash, certain bool, err error) {
	onlyA, err := r.ancestors(a)
	if err != nil {
		return nil, false, err
	}
	onlyB, err := r.ancestors(b)
	if err != nil {
		return nil, false, err
	}
	if onlyB[a] && r.store.has(a) {
		return []plumbing.Hash{a}, true, nil
	}
	common := commitSet{}
	var older []plumbing.Hash
	for hash := range onlyA {
		if onlyB[hash] {
			common[hash] = true
			older = append(older, r.parents[hash]...)
			delete(onlyA, hash)
			delete(onlyB, hash)
		}
	}
	for _, hash := range older {
		delete(common, hash)
	}
	for hash := range common {
		if r.store.has(hash) {
			nearest = append(nearest, hash)
		}
	}
	return nearest, r.hasAll(onlyA) && r.hasAll(onlyB) && r.hasAll(common), nil
}

var errUnrelated = errors.New("the branches have no commit in common")

// IsLasting reports whether an error comes from the commits themselves, so that another try would end the same way.
func IsLasting(err error) bool {
	_, isConflict := errors.AsType[*ConflictError](err)
	_, isLimit := errors.AsType[limitError](err)
	return isConflict || isLimit || errors.Is(err, errUnrelated)
}
