package lab

import (
	"context"
	"fmt"
	"net/http"
	"strings"
)

// OpenPullRequest opens one to main, and returns its number. The head is a branch, or OWNER:BRANCH for that of a fork.
func (r *GiteaRepo) OpenPullRequest(ctx context.Context, head, title string) (int, error) {
	pull, err := r.Call(ctx, http.MethodPost, "/pulls", map[string]any{"base": "main", "head": head, "title": title})
	return int(pull.Get("number").Int()), err
}

// Merge merges a pull request, and returns the SHA that main then has.
// The style is merge, squash, rebase, rebase-merge or fast-forward-only.
func (r *GiteaRepo) Merge(ctx context.Context, number int, style string) (string, error) {
	var err error
	Eventually(func() bool { // Gitea looks for conflicts in the background, and refuses until it is done.
		_, err = r.Call(ctx, http.MethodPost, fmt.Sprintf("/pulls/%d/merge", number), map[string]any{"Do": style})
		return err == nil || !strings.Contains(err.Error(), "try again later")
	})
	if err != nil {
		return "", err
	}
	return r.Head(ctx, "main")
}

// ClosePullRequest closes one without a merge.
func (r *GiteaRepo) ClosePullRequest(ctx context.Context, number int) error {
	_, err := r.Call(ctx, http.MethodPatch, fmt.Sprintf("/pulls/%d", number), map[string]any{"state": "closed"})
	return err
}

// GiteaComment is a comment on a pull request.
type GiteaComment struct {
	ID           int64
	Author, Body string
}

// Comment writes one on a pull request, and returns its ID.
func (r *GiteaRepo) Comment(ctx context.Context, number int, body string) (int64, error) {
	comment, err := r.Call(ctx, http.MethodPost, fmt.Sprintf("/issues/%d/comments", number), map[string]any{"body": body})
	return comment.Get("id").Int(), err
}

// EditComment replaces a comment's text. Whoever may write to the repository may edit anyone's.
func (r *GiteaRepo) EditComment(ctx context.Context, id int64, body string) error {
	_, err := r.Call(ctx, http.MethodPatch, fmt.Sprintf("/issues/comments/%d", id), map[string]any{"body": body})
	return err
}

// Comments returns those of a pull request, the oldest first.
func (r *GiteaRepo) Comments(ctx context.Context, number int) ([]GiteaComment, error) {
	list, err := r.Call(ctx, http.MethodGet, fmt.Sprintf("/issues/%d/comments", number), nil)
	if err != nil {
		return nil, err
	}
	var comments []GiteaComment
	for _, c := range list.Array() {
		comments = append(comments, GiteaComment{c.Get("id").Int(), c.Get("user.login").Str, c.Get("body").Str})
	}
	return comments, nil
}
