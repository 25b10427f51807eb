package forge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	maxComments = 5000
	// GitHub takes 65,536 characters, GitLab 1,000,000, and Gitea states no limit. The least of those serves all.
	// The rest of it is for the marker, and for indenting lines.
	maxBody, maxText = 64_000, 65_536
)

// Comment is a comment in the conversation of a pull request.
type Comment struct {
	ID           int64
	Author, Body string
	// Own tells that the token's user has written it. If it is Edited, others may have changed its text.
	Own, Edited bool

	// authorID is not positive if the account is deleted, or if the comment was imported from another forge.
	authorID int64
}

// edited allows for GitLab, whose two times have milliseconds, and need not be equal for a new comment.
func edited(created, updated time.Time) bool { return updated.Sub(created) >= time.Second }

func (r *repository) Comments(ctx context.Context, number int) ([]Comment, error) {
	comments, err := r.dialect.comments(ctx, number)
	if err != nil {
		return nil, fmt.Errorf("list the comments of pull request %d: %w", number, err)
	}
	self, err := r.userID(ctx)
	if err != nil {
		return nil, fmt.Errorf("find the token's user: %w", err)
	}
	for i := range comments {
		comments[i].Own = comments[i].authorID == self
	}
	return slices.CompactFunc(comments, func(a, b Comment) bool { return a.ID == b.ID }), nil
}

func (r *repository) userID(ctx context.Context) (int64, error) {
	if known := r.self.Load(); known != 0 {
		return known, nil
	}
	id, err := r.dialect.userID(ctx)
	if err != nil {
		return 0, err
	}
	if id <= 0 {
		return 0, errors.New("the forge names none")
	}
	r.self.Store(id)
	return id, nil
}

func (r *repository) MaxComment() int { return maxBody }

func (r *repository) SetComment(ctx context.Context, number int, marker, body string) error {
	if marker == "" || marker != normalize(marker) || strings.Contains(marker, "\n") || marker[0] == '/' {
		return fmt.Errorf("%q cannot mark a comment", marker)
	}
	text := indentCommands(normalize(marker + "\n" + body))
	if len(body) > maxBody || len(text) > maxText {
		return fmt.Errorf("the comment for pull request %d exceeds the limit of %d bytes", number, maxBody)
	}
	comments, err := r.Comments(ctx, number)
	if err != nil {
		return err
	}
	marked := slices.DeleteFunc(comments, func(c Comment) bool {
		first, _, _ := strings.Cut(normalize(c.Body), "\n")
		return !c.Own || first != marker
	})
	switch {
	case len(marked) == 0:
		err = r.dialect.addComment(ctx, number, text)
	case normalize(marked[0].Body) != text:
		err = r.dialect.editComment(ctx, number, marked[0].ID, text)
	}
	if err != nil {
		return fmt.Errorf("comment on pull request %d: %w", number, err)
	}
	// Two servers may have added one each. The later one would go on showing an old plan.
	for _, extra := range marked[min(1, len(marked)):] {
		if err := r.dialect.deleteComment(ctx, number, extra.ID); err != nil && !notFound(err) {
			return fmt.Errorf("delete a repeated comment on pull request %d: %w", number, err)
		}
	}
	return nil
}

// normalize drops what a forge may drop when it stores a text.
func normalize(text string) string {
	text = strings.NewReplacer("\r", "", "\x00", "").Replace(text)
	return strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD"))
}

// indentCommands keeps GitLab from running a line such as /merge with the token's rights. A code block is not enough:
// some versions find its end with a regular expression, which a longer fence misleads. GitLab drops carriage returns
// before it looks, so the text must have none.
func indentCommands(text string) string { return strings.ReplaceAll(text, "\n/", "\n /") }

func (r *repository) CanWrite(ctx context.Context, comment Comment) (bool, error) {
	if comment.Edited || comment.authorID <= 0 {
		return false, nil
	}
	can, err := r.dialect.authorCanPush(ctx, comment)
	if err != nil && !notFound(err) {
		return false, fmt.Errorf("find the rights of %s: %w", comment.Author, err)
	}
	return can, nil
}
