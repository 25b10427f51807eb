package forge

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const onGitLab = " /api/v4/projects/platform%2Fedge%2Ffleet"

func fakeGitLab(t *testing.T) *fake {
	f := newFake(t, v1.ForgeGitLab, "/platform/edge/fleet")
	f.answer("GET /api/v4/user", http.StatusOK, `{"id": 9}`)
	return f
}

func TestGitLabListsAllPagesAndTellsForks(t *testing.T) {
	t.Parallel()
	f := fakeGitLab(t)
	entries := numbered(103, `{"id": 5000, "iid": %d, "title": "Tune", "author": {"username": "dev"}, "web_url": "page",
		"sha": "abc", "target_branch": "main", "source_project_id": 3, "target_project_id": 3}`)
	entries[101] = strings.Replace(entries[101], `"source_project_id": 3`, `"source_project_id": 4`, 1)
	entries[102] = strings.Replace(entries[102], `"source_project_id": 3`, `"source_project_id": null`, 1)
	f.pages("GET"+onGitLab+"/merge_requests", entries, "state", "opened", "target_branch", "main")

	same(t, "the last three", must(f.OpenPullRequests(t.Context(), "main"))(t)[100:], []PullRequest{
		{101, "Tune", "dev", "page", "abc", "main", "refs/merge-requests/101/head", false},
		{102, "Tune", "dev", "page", "abc", "main", "refs/merge-requests/102/head", true},
		{103, "Tune", "dev", "page", "abc", "main", "refs/merge-requests/103/head", true},
	})
}

func TestGitLabNamesTheMergeRequestOfEachStyleOfMerge(t *testing.T) {
	t.Parallel()
	for fields, want := range map[string][]int{
		`"state": "merged", "sha": "head", "merge_commit_sha": "abc"`:                                  {1},
		`"state": "merged", "sha": "head", "merge_commit_sha": "abc", "squash_commit_sha": "squashed"`: {1},
		`"state": "merged", "sha": "head", "merge_commit_sha": null, "squash_commit_sha": "abc"`:       {1},
		`"state": "merged", "sha": "abc", "merge_commit_sha": null, "squash_commit_sha": null`:         {1},
		`"state": "merged", "sha": "abc", "squash_commit_sha": "squashed"`:                             nil,
		`"state": "merged", "sha": "abc", "target_branch": "staging"`:                                  nil,
		`"state": "opened", "sha": "abc"`:                                                              nil,
	} {
		f := fakeGitLab(t)
		f.pages("GET"+onGitLab+"/repository/commits/abc/merge_requests", []string{`{"iid": 1, "target_branch": "main", ` + fields + `}`})
		same(t, fields, numbers(must(f.MergedBy(t.Context(), "main", "abc"))(t)), want)
	}

	f := fakeGitLab(t)
	f.pages("GET"+onGitLab+"/repository/commits/abc/merge_requests", []string{`{"iid": 1, "target_branch": "main", "state": "locked"}`})
	_, err := f.MergedBy(t.Context(), "main", "abc")
	fails(t, err, "still being merged")
}

func TestGitLabGetsNoLineThatIsAQuickAction(t *testing.T) {
	t.Parallel()
	f := fakeGitLab(t)
	notes := onGitLab + "/merge_requests/7/notes"
	f.pages("GET"+notes, []string{
		`{"id": 1, "author": {"id": 9}, "system": true, "body": "` + marker + `"}`,
		`{"id": 2, "author": {"id": 9}, "body": "` + marker + `\n /merge"}`,
		`{"id": 3, "author": {"id": 9}, "body": "` + marker + `\nAgain"}`,
	}, "sort", "asc")
	f.pages("GET"+onGitLab+"/merge_requests/8/notes", nil)
	f.record("POST"+onGitLab+"/merge_requests/8/notes", "body")
	f.record("PUT"+notes+"/{id}", "body")
	f.record("DELETE" + notes + "/{id}")

	check(t, f.SetComment(t.Context(), 7, marker, "/merge\n"))
	check(t, f.SetComment(t.Context(), 7, marker, "````diff\n```\n/approve\n\r/merge\n\x00/close\n````"))
	check(t, f.SetComment(t.Context(), 8, marker, "/merge"))
	same(t, "writes", f.written(), []string{
		"DELETE 3",
		"PUT 2 " + marker + "\n````diff\n```\n /approve\n /merge\n /close\n````",
		"DELETE 3",
		"POST notes " + marker + "\n /merge",
	})
}

func TestGitLabTrustsOnlyWhatADeveloperHasWritten(t *testing.T) {
	t.Parallel()
	f := fakeGitLab(t)
	f.answer("GET"+onGitLab+"/members/all/1", http.StatusOK, `{"state": "active", "access_level": 30}`)
	f.answer("GET"+onGitLab+"/members/all/2", http.StatusOK, `{"state": "active", "access_level": 20}`)
	f.answer("GET"+onGitLab+"/members/all/3", http.StatusOK, `{"state": "blocked", "access_level": 50}`)
	f.pages("GET"+onGitLab+"/merge_requests/7/notes", append(numbered(4, `{"id": %[1]d, "author": {"id": %[1]d}}`),
		`{"id": 5, "author": {"id": 1}, "created_at": "2026-01-01T00:00:00.990Z", "updated_at": "2026-01-01T00:00:01.010Z"}`,
		`{"id": 6, "author": {"id": 1}, "created_at": "2026-01-01T00:00:00.000Z", "updated_at": "2026-01-01T00:01:00.000Z"}`,
		`{"id": 7, "author": {"id": 1}, "imported": true}`,
	))
	same(t, "verdicts", trusted(t, f), []bool{true, false, false, false, true, false, false})
}

func TestGitLabsStatusFollowsThoughItRefusesSomeTransitions(t *testing.T) {
	t.Parallel()
	f, now := fakeGitLab(t), ""
	f.HandleFunc("POST"+onGitLab+"/statuses/abc", func(w http.ResponseWriter, r *http.Request) {
		body := fieldsOf(r)
		switch state := body["state"]; {
		case len([]rune(body["description"])) > 255 || len(body["target_url"]) > 255:
			http.Error(w, `{"message": {"description": ["is too long"]}}`, http.StatusBadRequest)
		case state == "pending" && (now == "pending" || now == "running"), state == "running" && now == "running":
			http.Error(w, `{"message": "Cannot transition status via :enqueue from :`+now+`"}`, http.StatusBadRequest)
		default:
			now = state
			f.note(fmt.Sprintf("%s %.1s", state, body["description"]))
		}
	})
	for i, state := range []State{Pending, Pending, Pending, Failure, Pending, Success} {
		long := strings.Repeat(fmt.Sprint(i), 300)
		check(t, f.SetStatus(t.Context(), "abc", Status{"slipway/fleet", state, long, long}))
	}
	same(t, "statuses", f.written(), []string{"pending 0", "running 1", "failed 3", "pending 4", "success 5"})

	f.answer("POST"+onGitLab+"/statuses/forked", http.StatusNotFound, `{"message": "404 References for commit Not Found"}`)
	f.answer("POST"+onGitLab+"/statuses/protected", http.StatusForbidden, `{"message": "403 Forbidden"}`)
	check(t, f.SetStatus(t.Context(), "forked", Status{State: Success}))
	fails(t, f.SetStatus(t.Context(), "protected", Status{State: Pending}), "for a protected branch")
	fails(t, f.SetStatus(t.Context(), "unknown", Status{State: Success}), "404")
}
