package forge

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const onGitHub = " /api/v3/repos/platform/fleet"

func fakeGitHub(t *testing.T) *fake { return newFake(t, v1.ForgeGitHub, "/platform/fleet") }

func TestGitHubsAPIFollowsFromItsHost(t *testing.T) {
	t.Parallel()
	for webURL, want := range map[string]string{
		"https://GitHub.com/a/b.git":       "https://api.github.com/repos/a/b https://api.github.com/graphql",
		"https://example.ghe.com/a/b/":     "https://api.example.ghe.com/repos/a/b https://api.example.ghe.com/graphql",
		"https://git.example.org:8443/a/b": "https://git.example.org:8443/api/v3/repos/a/b https://git.example.org:8443/api/graphql",
	} {
		g := must(New(v1.ForgeGitHub, webURL, token))(t).(*repository).dialect.(*github)
		same(t, webURL, g.repo+" "+g.graphQL, want)
	}
}

func TestGitHubListsAllPagesAndTellsForks(t *testing.T) {
	t.Parallel()
	f := fakeGitHub(t)
	const pull = `{"number": %d, "title": "Tune", "user": {"login": "dev"}, "html_url": "page",
		"head": {"label": "x:tune", "sha": "abc", "repo": {"id": 1}}, "base": {"ref": "a&b", "repo": {"id": 1}}}`
	entries := numbered(250, pull)
	entries[248] = strings.Replace(entries[248], `{"id": 1}`, `{"id": 2}`, 1)
	entries[249] = strings.Replace(entries[249], `{"id": 1}`, `null`, 1)
	f.pages("GET"+onGitHub+"/pulls", entries, "state", "open", "base", "a&b")

	pulls := must(f.OpenPullRequests(t.Context(), "a&b"))(t)
	same(t, "the last three", pulls[247:], []PullRequest{
		{248, "Tune", "dev", "page", "abc", "a&b", "refs/pull/248/head", false},
		{249, "Tune", "dev", "page", "abc", "a&b", "refs/pull/249/head", true},
		{250, "Tune", "dev", "page", "abc", "a&b", "refs/pull/250/head", true},
	})
}

func TestGitHubNamesOnlyThePullRequestThatWasMergedAsACommit(t *testing.T) {
	t.Parallel()
	f := fakeGitHub(t)
	const merged = `"merged_at": "2026-01-01T00:00:00Z"`
	f.pages("GET"+onGitHub+"/commits/abc/pulls", []string{
		`{"number": 1, "merged_at": null, "merge_commit_sha": "abc", "base": {"ref": "main"}}`,
		`{"number": 2, ` + merged + `, "merge_commit_sha": "abc", "base": {"ref": "main"}}`,
		`{"number": 3, ` + merged + `, "merge_commit_sha": "abc", "base": {"ref": "staging"}}`,
		`{"number": 4, ` + merged + `, "merge_commit_sha": "squashed", "base": {"ref": "main"}}`,
	})
	f.pages("GET"+onGitHub+"/commits/{sha}/pulls", nil)
	f.pages("GET"+onGitHub+"/pulls", []string{`{"number": 5, ` + merged + `, "merge_commit_sha": "unrelated", "base": {"ref": "main"}}`},
		"state", "closed", "sort", "updated", "direction", "desc")
	for sha, want := range map[string][]int{"abc": {2}, "unrelated": {5}, "direct": nil} {
		same(t, sha, numbers(must(f.MergedBy(t.Context(), "main", sha))(t)), want)
	}
}

func TestGitHubFindsAnAppsOwnCommentOnALaterPage(t *testing.T) {
	t.Parallel()
	f := fakeGitHub(t)
	f.answer("GET /api/v3/user", http.StatusForbidden, `{"message": "Resource not accessible by integration"}`)
	f.answer("POST /api/graphql", http.StatusOK, `{"data": {"viewer": {"databaseId": 9}}}`)
	copies := numbered(150, `{"id": %d, "user": {"id": 8, "login": "other[bot]"}, "body": "`+marker+`\nOld"}`)
	f.pages("GET"+onGitHub+"/issues/7/comments", append(copies, `{"id": 151, "user": {"id": 9}, "body": "`+marker+`\r\nOld"}`))
	f.pages("GET"+onGitHub+"/issues/8/comments", copies)
	f.record("PATCH"+onGitHub+"/issues/comments/{id}", "body")
	f.record("POST"+onGitHub+"/issues/8/comments", "body")

	check(t, f.SetComment(t.Context(), 7, marker, "Old\n"))
	check(t, f.SetComment(t.Context(), 7, marker, "New"))
	check(t, f.SetComment(t.Context(), 8, marker, "New"))
	same(t, "writes", f.written(), []string{"PATCH 151 " + marker + "\nNew", "POST comments " + marker + "\nNew"})
}

func TestGitHubGetsNoCommentFromATokenWithoutAUser(t *testing.T) {
	t.Parallel()
	for _, remaining := range []string{"0", "1"} {
		f := fakeGitHub(t)
		f.answer("GET /api/v3/user", http.StatusForbidden, `{}`)
		f.answer("POST /api/graphql", http.StatusOK, `{"errors": [{}]}`, "X-RateLimit-Remaining", remaining)
		f.pages("GET"+onGitHub+"/issues/7/comments", []string{`{"id": 1, "user": null, "body": "` + marker + `"}`})
		err := f.SetComment(t.Context(), 7, marker, "New")
		fails(t, err, "find the token's user")
		_, limited := errors.AsType[*RateLimitError](err)
		same(t, "a rate limit", limited, remaining == "0")
	}
}

func TestGitHubTrustsOnlyWhatAWriterHasWritten(t *testing.T) {
	t.Parallel()
	f := fakeGitHub(t)
	f.answer("GET /api/v3/user", http.StatusOK, `{"id": 9}`)
	var comments []string
	for i, permission := range []string{"admin", "write", "read", "none"} {
		f.answer("GET"+onGitHub+"/collaborators/"+permission+"/permission", http.StatusOK, `{"permission": "`+permission+`"}`)
		comments = append(comments, fmt.Sprintf(`{"id": %d, "user": {"id": 1, "login": %q}}`, i, permission))
	}
	f.pages("GET"+onGitHub+"/issues/7/comments", append(comments,
		`{"id": 5, "user": {"id": 2, "login": "unknown"}}`,
		`{"id": 6, "user": null}`,
		`{"id": 7, "user": {"id": 1, "login": "admin"}, "created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:01Z"}`,
	))
	same(t, "verdicts", trusted(t, f), []bool{true, true, false, false, false, false, false})
}

func TestGitHubGetsADescriptionThatItTakes(t *testing.T) {
	t.Parallel()
	f := fakeGitHub(t)
	f.record("POST"+onGitHub+"/statuses/abc", "context", "state", "target_url", "description")
	check(t, f.SetStatus(t.Context(), "abc", Status{"slipway/fleet", Failure, "🛑\n" + strings.Repeat("é", 139), "link"}))
	same(t, "writes", f.written(), []string{"POST abc slipway/fleet failure link \uFFFD " + strings.Repeat("é", 137) + "…"})
}
