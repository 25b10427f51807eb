package gitrepo

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// maxMergeBytes bounds a file that is merged by lines. A larger one that both sides have changed is a conflict.
const maxMergeBytes = 16 << 20

// ConflictError is the error of a merge that a person must resolve.
type ConflictError struct {
	// Files are sorted.
	Files []string
}

func (e *ConflictError) Error() string {
	const maxShown = 10
	var names []string
	for _, name := range e.Files[:min(len(e.Files), maxShown)] {
		names = append(names, problem.Quote(name))
	}
	if len(e.Files) > maxShown {
		names = append(names, fmt.Sprintf("and %d more", len(e.Files)-maxShown))
	}
	return "the branches conflict in " + strings.Join(names, ", ") + "; merge or rebase, and push again"
}

// CheckoutMerge is Checkout for the tree that merging head into base gives. It returns a *ConflictError if there is none.
// It follows a file that was renamed only if that side has not also edited it.
func (r *Repo) CheckoutMerge(ctx context.Context, base, head, dir string) error {
	baseHash, err := parseSHA(base)
	if err != nil {
		return err
	}
	headHash, err := parseSHA(head)
	if err != nil {
		return err
	}
	ours, err := r.filesOf(ctx, baseHash)
	if err != nil {
		return err
	}
	theirs, err := r.filesOf(ctx, headHash)
	if err != nil {
		return err
	}
	start, err := r.mergeBase(ctx, baseHash, headHash)
	if err != nil {
		return err
	}
	original, err := r.filesOf(ctx, start)
	if err != nil {
		return err
	}
	merged, err := r.merge(ctx, original, ours, theirs)
	if err != nil {
		return err
	}
	return r.write(ctx, merged, dir)
}

func (r *Repo) merge(ctx context.Context, original, ours, theirs files) (files, error) {
	for _, side := range []files{original, ours, theirs} {
		if err := r.checkSize(side); err != nil {
			return nil, err
		}
	}
	conflicts := slices.Concat(followRenames(original, ours, theirs), followRenames(original, theirs, ours))
	merged := maps.Clone(ours)
	maps.Copy(merged, theirs)
	for name := range merged {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		result, ok, err := r.mergeFile(original[name], ours[name], theirs[name])
		switch {
		case err != nil:
			return nil, fmt.Errorf("merge %s: %w", problem.Quote(name), err)
		case !ok:
			conflicts = append(conflicts, name)
		case result == file{}:
			delete(merged, name)
		default:
			merged[name] = result
		}
	}
	conflicts = append(conflicts, merged.alsoFolders()...)
	if len(conflicts) > 0 {
		slices.Sort(conflicts)
		return nil, &ConflictError{slices.Compact(conflicts)}
	}
	return merged, nil
}

// alsoFolders returns the files that the paths of others lead through.
func (all files) alsoFolders() (names []string) {
	for name := range all {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if all.has(dir) {
				names = append(names, dir)
			}
		}
	}
	return names
}

func (all files) has(name string) bool { return all[name] != file{} }

// followRenames repeats one side's renames in the original and on the other side. It returns the files that the other has removed.
func followRenames(original, renamer, other files) (conflicts []string) {
	removed, added := original.missingIn(renamer), renamer.missingIn(original)
	for hash, names := range removed {
		if len(names) != 1 || len(added[hash]) != 1 {
			continue
		}
		from, to := names[0], added[hash][0]
		switch {
		case other.has(to):
		case !other.has(from):
			conflicts = append(conflicts, from)
		default:
			original[to], other[to] = original[from], other[from]
			delete(original, from)
			delete(other, from)
		}
	}
	return conflicts
}

// missingIn returns the paths that others lack, by their content. An empty file is not told from another by that.
func (all files) missingIn(others files) map[plumbing.Hash][]string {
	missing := map[plumbing.Hash][]string{}
	for name, f := range all {
		if !others.has(name) {
			missing[f.hash] = append(missing[f.hash], name)
		}
	}
	delete(missing, plumbing.ComputeHash(plumbing.BlobObject, nil))
	return missing
}

// changed returns the value that one side has changed, or both alike. It reports false if they differ.
func changed[T comparable](original, ours, theirs T) (T, bool) {
	if ours == original {
		return theirs, true
	}
	return ours, theirs == original || theirs == ours
}

// mergeFile reports false for a conflict.
func (r *Repo) mergeFile(original, ours, theirs file) (merged file, ok bool, err error) {
	if merged, ok := changed(original, ours, theirs); ok {
		return merged, true, nil
	}
	var texts []string
	for _, f := range []file{original, ours, theirs} {
		if !f.mode.IsFile() || f.mode == filemode.Symlink || r.store.objects[f.hash].size > maxMergeBytes {
			return file{}, false, nil
		}
		content, err := r.store.read(f.hash, plumbing.BlobObject)
		if err != nil {
			return file{}, false, err
		}
		texts = append(texts, string(content))
	}
	text, ok := mergeText(texts[0], texts[1], texts[2])
	if !ok {
		return file{}, false, nil
	}
	hash, err := r.store.addBytes(plumbing.BlobObject, []byte(text))
	return file{filemode.Regular, hash}, true, err // A checkout has no executable files.
}

// mergeText merges by lines. As in Git, changes conflict also if no line lies between them, and a binary file is not merged.
func mergeText(original, ours, theirs string) (string, bool) {
	if text, ok := changed(original, ours, theirs); ok {
		return text, true
	}
	if slices.ContainsFunc([]string{original, ours, theirs}, func(text string) bool { return strings.Contains(text, "\x00") }) {
		return "", false
	}
	ourEdits, theirEdits := udiff.Lines(original, ours), udiff.Lines(original, theirs)
	for _, our := range ourEdits {
		touches := func(their udiff.Edit) bool { return our != their && our.Start <= their.End && their.Start <= our.End }
		if slices.ContainsFunc(theirEdits, touches) {
			return "", false
		}
	}
	edits, ok := udiff.Merge(ourEdits, theirEdits)
	if !ok {
		return "", false
	}
	text, err := udiff.Apply(original, edits)
	return text, err == nil
}
