package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// github is the API of GitHub. Most of it is also Gitea's.
type github struct {
	*api
	// root, repo and graphQL are URLs.
	root, repo, graphQL string
}

func newGitHub(origin *url.URL, path []string, token string) *github {
	root, graphQL := origin.String()+"/api/v3", origin.String()+"/api/graphql" // Enterprise Server.
	host := strings.TrimPrefix(origin.Hostname(), "www.")
	if host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		root = "https://api." + host
		graphQL = root + "/graphql"
	}
	return &github{root: root, repo: root + "/repos" + escapePath(path), graphQL: graphQL, api: &api{
		token:  token,
		header: map[string]string{"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"},
		needs: map[right]string{
			readPulls:     `the permission "Pull requests: read", or the scope repo`,
			writeComments: `the permission "Pull requests: write", or the scope repo`,
			writeStatuses: `the permission "Commit statuses: write", or the scope repo, and a user who may push`,
			readUser:      "a user or an app's installation",
			readMembers:   `the permission "Metadata: read", or the scope repo, and a user who may push`,
		},
	}}
}

type githubUser struct {
	ID    int64
	Login string
}

type githubPull struct {
	Number     int
	Title      string
	User       githubUser
	URL        string `json:"html_url"`
	Head, Base struct {
		Label, Ref, SHA string
		Repo            struct{ ID int64 } // It is null for a fork that was deleted.
	}
	MergedAt string `json:"merged_at"`
	// Until the merge, it is that of a trial.
	MergeCommit string `json:"merge_commit_sha"`
}

func (p githubPull) pullRequest() PullRequest {
	// On Gitea, whoever may read can push to refs/for/BRANCH. Such a head is in the repository, but has no label.
	own := p.Head.Repo.ID > 0 && p.Head.Repo.ID == p.Base.Repo.ID && p.Head.Label != ""
	return PullRequest{
		Number: p.Number, Title: p.Title, Author: p.User.Login, URL: p.URL,
		Head: p.Head.SHA, Base: p.Base.Ref, Ref: fmt.Sprintf("refs/pull/%d/head", p.Number), Fork: !own,
	}
}

func (g *github) openPullRequests(ctx context.Context, branch string) ([]PullRequest, error) {
	return g.listPulls(ctx, "state=open&sort=created&direction=asc&per_page=100&base="+url.QueryEscape(branch))
}

func (g *github) listPulls(ctx context.Context, query string) ([]PullRequest, error) {
	listed, err := list[githubPull](ctx, g.api, g.repo+"/pulls?"+query, maxPullRequests)
	var pulls []PullRequest
	for _, p := range listed {
		pulls = append(pulls, p.pullRequest())
	}
	return pulls, err
}

func (g *github) mergedBy(ctx context.Context, branch, sha string) ([]PullRequest, error) {
	related, err := list[githubPull](ctx, g.api, g.repo+"/commits/"+url.PathEscape(sha)+"/pulls?per_page=100", maxPullRequests)
	if err != nil {
		return nil, err
	}
	if pulls := mergedAs(related, branch, sha); len(pulls) > 0 {
		return pulls, nil
	}
	// For a commit that is not on the default branch, some versions relate only open pull requests to it.
	return g.recentlyMergedAs(ctx, "state=closed&sort=updated&direction=desc&per_page=50&base="+url.QueryEscape(branch), branch, sha)
}

// recentlyMergedAs looks at the first page of a list.
func (g *github) recentlyMergedAs(ctx context.Context, query, branch, sha string) ([]PullRequest, error) {
	var recent []githubPull
	if err := g.call(ctx, readPulls, http.MethodGet, g.repo+"/pulls?"+query, nil, &recent); err != nil {
		return nil, err
	}
	return mergedAs(recent, branch, sha), nil
}

func mergedAs(candidates []githubPull, branch, sha string) []PullRequest {
	var pulls []PullRequest
	for _, p := range candidates {
		if p.MergedAt != "" && p.MergeCommit == sha && p.Base.Ref == branch {
			pulls = append(pulls, p.pullRequest())
		}
	}
	return pulls
}

type githubComment struct {
	ID      int64
	Body    string
	User    githubUser
	Created time.Time `json:"created_at"`
	Updated time.Time `json:"updated_at"`
	// Gitea shows an imported comment as one of whoever has imported it.
	OriginalAuthor string `json:"original_author"`
}

func (g *github) comments(ctx context.Context, number int) ([]Comment, error) {
	listed, err := list[githubComment](ctx, g.api, fmt.Sprintf("%s/issues/%d/comments?per_page=100", g.repo, number), maxComments)
	var comments []Comment
	for _, c := range listed {
		if c.OriginalAuthor != "" {
			c.User = githubUser{Login: c.OriginalAuthor}
		}
		comments = append(comments, Comment{
			ID: c.ID, Author: c.User.Login, Body: c.Body, Edited: edited(c.Created, c.Updated), authorID: c.User.ID,
		})
	}
	return comments, err
}

func (g *github) addComment(ctx context.Context, number int, text string) error {
	address := fmt.Sprintf("%s/issues/%d/comments", g.repo, number)
	return g.call(ctx, writeComments, http.MethodPost, address, map[string]string{"body": text}, nil)
}

func (g *github) editComment(ctx context.Context, _ int, id int64, text string) error {
	address := fmt.Sprintf("%s/issues/comments/%d", g.repo, id)
	return g.call(ctx, writeComments, http.MethodPatch, address, map[string]string{"body": text}, nil)
}

func (g *github) deleteComment(ctx context.Context, _ int, id int64) error {
	return g.call(ctx, writeComments, http.MethodDelete, fmt.Sprintf("%s/issues/comments/%d", g.repo, id), nil, nil)
}

func (g *github) userID(ctx context.Context) (int64, error) {
	var user githubUser
	err := g.call(ctx, readUser, http.MethodGet, g.root+"/user", nil, &user)
	if g.graphQL == "" || !refused(err, http.StatusForbidden, "") {
		return user.ID, err
	}
	// An app's installation may not ask that, but GraphQL names its bot.
	answer, header, err := g.send(ctx, readUser, http.MethodPost, g.graphQL, map[string]string{"query": "{viewer{databaseId}}"})
	if err != nil {
		return 0, err
	}
	id := gjson.GetBytes(answer, "data.viewer.databaseId").Int()
	if id == 0 && exhausted(header) { // GraphQL says so with 200.
		return 0, rateLimit(header)
	}
	return id, nil
}

func (g *github) authorCanPush(ctx context.Context, comment Comment) (bool, error) {
	var answer struct{ Permission string }
	address := g.repo + "/collaborators/" + url.PathEscape(comment.Author) + "/permission"
	if err := g.call(ctx, readMembers, http.MethodGet, address, nil, &answer); err != nil {
		return false, err
	}
	// GitHub reports its role maintain as write. Only Gitea has owner.
	return answer.Permission == "write" || answer.Permission == "admin" || answer.Permission == "owner", nil
}

func (g *github) setStatus(ctx context.Context, sha string, status Status) error {
	const longest = 140
	return g.call(ctx, writeStatuses, http.MethodPost, g.repo+"/statuses/"+url.PathEscape(sha), status.body(longest), nil)
}
