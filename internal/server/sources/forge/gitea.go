package forge

import (
	"context"
	"net/http"
	"net/url"
)

// gitea is where Gitea's API differs from GitHub's.
type gitea struct{ *github }

func newGitea(origin *url.URL, path []string, token string) gitea {
	subPath, repo := path[:len(path)-2], path[len(path)-2:]
	root := origin.String() + escapePath(subPath) + "/api/v1"
	return gitea{&github{root: root, repo: root + "/repos" + escapePath(repo), api: &api{
		token: token,
		needs: map[right]string{
			readPulls:     "the scopes read:repository and read:issue, and a user who may read the repository",
			writeComments: "the scope write:issue",
			writeStatuses: "the scope write:repository, and a user who may push",
			readUser:      "the scope read:user",
			readMembers:   "the scope read:repository, and a user who is an administrator of the repository",
		},
	}}}
}

func (g gitea) openPullRequests(ctx context.Context, branch string) ([]PullRequest, error) {
	return g.listPulls(ctx, "state=open&sort=oldest&limit=50&base_branch="+url.QueryEscape(branch))
}

func (g gitea) mergedBy(ctx context.Context, branch, sha string) ([]PullRequest, error) {
	var pull githubPull
	err := g.call(ctx, readPulls, http.MethodGet, g.repo+"/commits/"+url.PathEscape(sha)+"/pull", nil, &pull)
	if err != nil && !notFound(err) {
		return nil, err
	}
	if pulls := mergedAs([]githubPull{pull}, branch, sha); len(pulls) > 0 {
		return pulls, nil
	}
	// 404 is also the answer for a repository that the token may not see, which must not pass for a direct push.
	// And Gitea names only one pull request, though a commit may have been fast-forwarded to several branches.
	return g.recentlyMergedAs(ctx, "state=closed&sort=recentupdate&limit=10&base_branch="+url.QueryEscape(branch), branch, sha)
}
