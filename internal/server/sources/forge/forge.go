// Package forge speaks to the service that hosts a repository: GitHub, GitLab or Gitea.
// It lists pull requests, keeps a comment on them, sets commit statuses and verifies webhooks.
package forge

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
)

// Forge is one repository, as one token sees it. It is safe for concurrent use.
// No method waits or tries again: any of them may return a *RateLimitError.
type Forge interface {
	// OpenPullRequests returns all those to a branch, the oldest first. More than 1,000 are an error.
	OpenPullRequests(ctx context.Context, branch string) ([]PullRequest, error)

	// MergedBy returns the pull requests whose merge has moved a branch to a commit, in any style of merging.
	// A direct push has none. A forge moves the branch first and records the merge a moment later,
	// so the answer may be empty for a commit that is seconds old.
	MergedBy(ctx context.Context, branch, sha string) ([]PullRequest, error)

	// Comments returns the conversation of a pull request, the oldest first. More than 5,000 comments are an error.
	Comments(ctx context.Context, number int) ([]Comment, error)

	// SetComment keeps one comment of the token's user whose first line is the marker, such as <!-- slipway/fleet -->.
	// The body follows it. A line that starts with a slash is indented, so that it is no command.
	// Mentions stay as they are, so untrusted text belongs in a code block.
	SetComment(ctx context.Context, number int, marker, body string) error

	// MaxComment returns how many bytes the body for SetComment may have.
	MaxComment() int

	// CanWrite reports whether someone who may push to the repository has written a comment.
	// It is false for one that has been edited, since the forges do not tell by whom.
	CanWrite(ctx context.Context, comment Comment) (bool, error)

	// SetStatus sets a commit's status. GitHub and Gitea take that of a fork's commit, and show it on its pull request.
	// GitLab takes none for a commit that is only in a fork, and that is no error. It also lets the description
	// of a pending status change only once. GitHub keeps at most 1,000 statuses of a commit and context.
	SetStatus(ctx context.Context, sha string, status Status) error
}

// PullRequest is a pull request, or a merge request.
type PullRequest struct {
	Number             int
	Title, Author, URL string
	// Head is the SHA of its newest commit, and Base the name of the branch that it is to be merged into.
	Head, Base string
	// Ref is where the repository itself has the head, also that of a fork. It may lag behind a push.
	Ref string
	// Fork is false only if its commits are on a branch of the repository itself.
	Fork bool
}

// dialect is what differs between the forges.
type dialect interface {
	openPullRequests(ctx context.Context, branch string) ([]PullRequest, error)
	mergedBy(ctx context.Context, branch, sha string) ([]PullRequest, error)
	comments(ctx context.Context, number int) ([]Comment, error)
	addComment(ctx context.Context, number int, text string) error
	editComment(ctx context.Context, number int, id int64, text string) error
	deleteComment(ctx context.Context, number int, id int64) error
	userID(ctx context.Context) (int64, error)
	authorCanPush(ctx context.Context, comment Comment) (bool, error)
	setStatus(ctx context.Context, sha string, status Status) error
}

type repository struct {
	dialect dialect
	// self is the ID of the token's user, once that is known.
	self atomic.Int64
}

const maxPullRequests = 1000

// New returns the forge of a repository, given its web page. It makes no request.
// GitLab must be at the root of its host, since a path before a project reads as a group.
func New(kind v1.ForgeType, webURL, token string) (Forge, error) {
	origin, path, err := parseWebURL(webURL)
	if err != nil {
		return nil, err
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return nil, errors.New("the forge requires a token")
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the forge's token has a space or a character that no token has")
	}
	switch kind {
	case v1.ForgeGitHub:
		if len(path) != 2 {
			return nil, fmt.Errorf("%s is not the page of a repository on GitHub, which is HOST/OWNER/NAME", webURL)
		}
		return &repository{dialect: newGitHub(origin, path, token)}, nil
	case v1.ForgeGitLab:
		return &repository{dialect: newGitLab(origin, path, token)}, nil
	case v1.ForgeGitea:
		return &repository{dialect: newGitea(origin, path, token)}, nil
	}
	return nil, fmt.Errorf("no forge %q; use github, gitlab or gitea", kind)
}

// parseWebURL returns the origin, and at least two segments of the path.
func parseWebURL(webURL string) (*url.URL, []string, error) {
	u, err := url.Parse(trimWebURL(webURL))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, nil, errors.New("the forge's URL must be a repository's web page, such as https://git.example.org/platform/fleet")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, nil, errors.New("the forge's URL must have no user, password, query or fragment")
	case u.Scheme == "http" && !client.IsLoopback(u.Hostname()):
		return nil, nil, fmt.Errorf("%s would get the token in clear text; use https", webURL)
	}
	path := strings.Split(strings.TrimPrefix(u.Path, "/"), "/")
	if len(path) < 2 || slices.ContainsFunc(path, func(s string) bool { return s == "" || s == "." || s == ".." || s == "-" }) {
		return nil, nil, fmt.Errorf("%s is not the page of a repository, which ends in OWNER/NAME", webURL)
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host)}, path, nil
}

func (r *repository) OpenPullRequests(ctx context.Context, branch string) ([]PullRequest, error) {
	pulls, err := r.dialect.openPullRequests(ctx, branch)
	if err != nil {
		return nil, fmt.Errorf("list the open pull requests: %w", err)
	}
	// Older versions of Gitea ignore the filter, and a list that changes between its pages may repeat an entry.
	pulls = slices.DeleteFunc(pulls, func(p PullRequest) bool { return p.Base != branch })
	slices.SortStableFunc(pulls, func(a, b PullRequest) int { return a.Number - b.Number })
	return slices.CompactFunc(pulls, func(a, b PullRequest) bool { return a.Number == b.Number }), nil
}

func (r *repository) MergedBy(ctx context.Context, branch, sha string) ([]PullRequest, error) {
	pulls, err := r.dialect.mergedBy(ctx, branch, sha)
	if err != nil {
		return nil, fmt.Errorf("find the pull request of commit %.12s: %w", sha, err)
	}
	return pulls, nil
}
