package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// gitlab is the API of GitLab.
type gitlab struct {
	*api
	// root and project are URLs.
	root, project string
}

func newGitLab(origin *url.URL, path []string, token string) *gitlab {
	root := origin.String() + "/api/v4"
	return &gitlab{root: root, project: root + "/projects/" + url.PathEscape(strings.Join(path, "/")), api: &api{
		token: token,
		needs: map[right]string{
			readPulls:     "the scope api, and the role Reporter",
			writeComments: "the scope api, and the role Reporter",
			writeStatuses: "the scope api, and the role Developer or, for a protected branch, one that may merge to it",
			readUser:      "the scope api",
			readMembers:   "the scope api, and the role Reporter",
		},
	}}
}

type gitlabUser struct {
	ID       int64
	Username string
}

type mergeRequest struct {
	IID               int
	Title, State, SHA string
	Author            gitlabUser
	URL               string `json:"web_url"`
	TargetBranch      string `json:"target_branch"`
	SourceProject     int64  `json:"source_project_id"`
	TargetProject     int64  `json:"target_project_id"`
	MergeCommit       string `json:"merge_commit_sha"`
	SquashCommit      string `json:"squash_commit_sha"`
}

func (m mergeRequest) pullRequest() PullRequest {
	return PullRequest{
		Number: m.IID, Title: m.Title, Author: m.Author.Username, URL: m.URL,
		Head: m.SHA, Base: m.TargetBranch, Ref: fmt.Sprintf("refs/merge-requests/%d/head", m.IID),
		Fork: m.SourceProject == 0 || m.SourceProject != m.TargetProject,
	}
}

func (g *gitlab) openPullRequests(ctx context.Context, branch string) ([]PullRequest, error) {
	query := "state=opened&order_by=created_at&sort=asc&per_page=100&target_branch=" + url.QueryEscape(branch)
	listed, err := list[mergeRequest](ctx, g.api, g.project+"/merge_requests?"+query, maxPullRequests)
	var pulls []PullRequest
	for _, m := range listed {
		pulls = append(pulls, m.pullRequest())
	}
	return pulls, err
}

func (g *gitlab) mergedBy(ctx context.Context, branch, sha string) ([]PullRequest, error) {
	address := g.project + "/repository/commits/" + url.PathEscape(sha) + "/merge_requests?per_page=100"
	related, err := list[mergeRequest](ctx, g.api, address, maxPullRequests)
	if err != nil {
		return nil, err
	}
	var pulls []PullRequest
	for _, m := range related {
		if m.TargetBranch != branch {
			continue
		}
		if m.State == "locked" {
			return nil, fmt.Errorf("merge request %d is still being merged", m.IID)
		}
		// A fast-forward names no commit of its own, and may have been rebased, so any that GitLab relates to it counts.
		if m.State == "merged" && cmp.Or(m.MergeCommit, m.SquashCommit, sha) == sha {
			pulls = append(pulls, m.pullRequest())
		}
	}
	return pulls, nil
}

type note struct {
	ID               int64
	Body             string
	Author           gitlabUser
	System, Imported bool
	Created          time.Time `json:"created_at"`
	Updated          time.Time `json:"updated_at"`
}

func (g *gitlab) notes(number int) string {
	return fmt.Sprintf("%s/merge_requests/%d/notes", g.project, number)
}

func (g *gitlab) comments(ctx context.Context, number int) ([]Comment, error) {
	notes, err := list[note](ctx, g.api, g.notes(number)+"?order_by=created_at&sort=asc&per_page=100", maxComments)
	var comments []Comment
	for _, n := range notes {
		if n.System { // GitLab has written it in someone's name, and it may quote anyone.
			continue
		}
		if n.Imported {
			n.Author.ID = 0
		}
		comments = append(comments, Comment{
			ID: n.ID, Author: n.Author.Username, Body: n.Body, Edited: edited(n.Created, n.Updated), authorID: n.Author.ID,
		})
	}
	return comments, err
}

func (g *gitlab) addComment(ctx context.Context, number int, text string) error {
	return g.call(ctx, writeComments, http.MethodPost, g.notes(number), map[string]string{"body": text}, nil)
}

func (g *gitlab) editComment(ctx context.Context, number int, id int64, text string) error {
	return g.call(ctx, writeComments, http.MethodPut, fmt.Sprintf("%s/%d", g.notes(number), id), map[string]string{"body": text}, nil)
}

func (g *gitlab) deleteComment(ctx context.Context, number int, id int64) error {
	return g.call(ctx, writeComments, http.MethodDelete, fmt.Sprintf("%s/%d", g.notes(number), id), nil, nil)
}

func (g *gitlab) userID(ctx context.Context) (int64, error) {
	var user gitlabUser
	err := g.call(ctx, readUser, http.MethodGet, g.root+"/user", nil, &user)
	return user.ID, err
}

func (g *gitlab) authorCanPush(ctx context.Context, comment Comment) (bool, error) {
	const developer = 30
	var member struct {
		State       string
		AccessLevel int `json:"access_level"`
	}
	address := fmt.Sprintf("%s/members/all/%d", g.project, comment.authorID) // "all" adds the members of its groups.
	if err := g.call(ctx, readMembers, http.MethodGet, address, nil, &member); err != nil {
		return false, err
	}
	return member.State == "active" && member.AccessLevel >= developer, nil
}

func (g *gitlab) setStatus(ctx context.Context, sha string, status Status) error {
	const longest = 255
	body := status.body(longest)
	if len(body.URL) > longest {
		body.URL = ""
	}
	// A status is a job, which cannot enter the state that it has, or go back. So a second pending one starts
	// the job, with its description, and a third is dropped. A job that has ended is followed by a new one.
	states := map[State][]string{Pending: {"pending", "running"}, Success: {"success"}, Failure: {"failed"}}
	for _, body.State = range states[status.State] {
		err := g.call(ctx, writeStatuses, http.MethodPost, g.project+"/statuses/"+url.PathEscape(sha), body, nil)
		if refused(err, http.StatusNotFound, "References for commit") { // It is on none of the project's branches.
			return nil
		}
		if status.State != Pending || !refused(err, http.StatusBadRequest, "Cannot transition status") {
			return err
		}
	}
	return nil
}
