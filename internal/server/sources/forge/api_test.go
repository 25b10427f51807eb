package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestABadAddressOrTokenIsRefusedWithoutRepeatingASecret(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ kind, webURL, token, want string }{
		{"gitea", "http://git.example.org/a/b", token, "use https"},
		{"gitea", "https://user:" + token + "@git.example.org/a/b", token, "no user, password"},
		{"gitea", "https://user:" + token + "%@git.example.org/a/b", token, "a repository's web page"},
		{"gitea", "git@git.example.org:a/b.git", token, "a repository's web page"},
		{"gitea", "https://git.example.org/a", token, "OWNER/NAME"},
		{"gitea", "https://git.example.org/a/../b", token, "OWNER/NAME"},
		{"gitlab", "https://git.example.org/a/b/-/tree/main", token, "OWNER/NAME"},
		{"github", "https://git.example.org/a/b/tree/main", token, "OWNER/NAME"},
		{"github", "https://git.example.org/a/b", " \n", "requires a token"},
		{"github", "https://git.example.org/a/b", token + "\nX: y", "no token has"},
		{"other", "https://git.example.org/a/b", token, "use github, gitlab or gitea"},
	} {
		_, err := New(v1.ForgeType(c.kind), c.webURL, c.token)
		fails(t, err, c.want)
		same(t, "it has the token", strings.Contains(fmt.Sprint(err), token), false)
	}
}

func TestTheTokenGoesToNoOtherOrigin(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("it got %s", r.URL) }))
	t.Cleanup(other.Close)
	f := fakeGitHub(t)
	f.answer("GET"+onGitHub+"/issues/7/comments", http.StatusTemporaryRedirect, "", "Location", other.URL+"/?token="+token)
	f.HandleFunc("GET"+onGitHub+"/pulls", func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		if page == 0 {
			w.Header().Set("Link", "<"+other.URL+`/pulls?page=2>; rel="next"`)
		}
		fmt.Fprintf(w, `[{"number": %d, "base": {"ref": "main"}}]`, max(page, 1))
	})

	same(t, "pull requests", numbers(must(f.OpenPullRequests(t.Context(), "main"))(t)), []int{1, 2})
	_, err := f.Comments(t.Context(), 7)
	fails(t, err, `token=[token]": the forge redirects there`)
}

func TestARenamedRepositoryIsFollowedUnlessAWriteWouldBeLost(t *testing.T) {
	t.Parallel()
	f := fakeGitHub(t)
	f.answer("POST"+onGitHub+"/statuses/kept", http.StatusTemporaryRedirect, "", "Location", "/renamed")
	f.answer("POST"+onGitHub+"/statuses/lost", http.StatusMovedPermanently, "", "Location", "/renamed")
	f.record("/renamed", "state")
	check(t, f.SetStatus(t.Context(), "kept", Status{State: Success}))
	fails(t, f.SetStatus(t.Context(), "lost", Status{State: Success}), "has moved")
	same(t, "writes", f.written(), []string{"POST renamed success"})
}

func TestARateLimitSaysUntilWhen(t *testing.T) {
	t.Parallel()
	clock := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC) // The forge's is far off.
	reset := strconv.FormatInt(clock.Add(10*time.Minute).Unix(), 10)
	for name, c := range map[string]struct {
		status int
		body   string
		header []string
		want   time.Duration
	}{
		"GitHub's primary":   {403, `{}`, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset}, 10 * time.Minute},
		"GitHub's secondary": {403, `{}`, []string{"Retry-After", "120", "X-RateLimit-Remaining", "9", "X-RateLimit-Reset", reset}, 2 * time.Minute},
		"only a message":     {403, `{"message": "A secondary rate limit"}`, []string{"X-RateLimit-Reset", reset}, time.Minute},
		"GitLab's":           {429, "Retry later", []string{"RateLimit-Remaining", "0", "RateLimit-Reset", reset}, 10 * time.Minute},
		"a date":             {429, "", []string{"Retry-After", clock.Add(5 * time.Minute).Format(http.TimeFormat)}, 5 * time.Minute},
		"a year":             {429, "", []string{"Retry-After", "31536000"}, time.Hour},
		"no header":          {429, "", nil, time.Minute},
		"no limit":           {403, `{}`, []string{"X-RateLimit-Remaining", "9", "X-RateLimit-Reset", reset}, 0},
	} {
		f := fakeGitHub(t)
		f.answer("/", c.status, c.body, append(c.header, "Date", clock.Format(http.TimeFormat))...)
		_, err := f.OpenPullRequests(t.Context(), "main")
		var got time.Duration
		if limit, ok := errors.AsType[*RateLimitError](err); ok {
			got = time.Until(limit.Until).Round(time.Minute)
		}
		same(t, name, got, c.want)
	}
}

func TestABadAnswerIsAnErrorAndNeverAShortList(t *testing.T) {
	t.Parallel()
	const next = `</?page=2>; rel="next"`
	for want, serve := range map[string]func(*fake){
		"exceeds the limit of 1000":   func(f *fake) { f.pages("/", numbered(1001, `{"number": %d}`)) },
		"exceeds the limit of 64 MiB": func(f *fake) { f.answer("/", 200, `[{}]`+strings.Repeat(" ", 4<<20), "Link", next) },
		"check the forge's type":      func(f *fake) { f.answer("/", 200, "<html>Sign in</html>") },
		"502 Bad Gateway":             func(f *fake) { f.answer("/", 502, "<html>"+token) },
		"(No [token] here); the token requires the permission": func(f *fake) {
			f.answer("/", 403, `{"message": "No `+token+`\nhere"}`)
		},
	} {
		f := fakeGitHub(t)
		serve(f)
		pulls, err := f.OpenPullRequests(t.Context(), "main")
		fails(t, err, want)
		same(t, "pull requests", pulls, nil)
		same(t, "it has the token", strings.Contains(fmt.Sprint(err), token), false)
	}
}

func TestACallEndsWithItsContext(t *testing.T) {
	t.Parallel()
	f := fakeGitHub(t)
	ctx, cancel := context.WithCancel(t.Context())
	f.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	_, err := f.OpenPullRequests(ctx, "main")
	same(t, "canceled", errors.Is(err, context.Canceled), true)
}

func TestLinksEscapeNames(t *testing.T) {
	t.Parallel()
	const repo = "https://git.example.org/a/b"
	same(t, "GitHub", CommitURL(v1.ForgeGitHub, repo+".git", "abc"), repo+"/commit/abc")
	same(t, "GitLab", CommitURL(v1.ForgeGitLab, repo+"/", "abc"), repo+"/-/commit/abc")
	same(t, "GitHub", FileURL(v1.ForgeGitHub, repo, "v/1", "c d/#e"), repo+"/blob/v/1/c%20d/%23e")
	same(t, "GitLab", FileURL(v1.ForgeGitLab, repo, "main", "c?"), repo+"/-/blob/main/c%3F")
	same(t, "no page", FileURL(v1.ForgeGitHub, "", "main", "c"), "")
}
