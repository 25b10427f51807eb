package gitrepo_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/server/sources/gitrepo"
)

func TestOnlyRemoteURLsAreTaken(t *testing.T) {
	t.Parallel()
	const page = "https://git.example.org/team/fleet"
	for url, want := range map[string]string{
		page + ".git": page, "https://user@git.example.org/team/fleet/": page, "ssh://git@git.example.org:2222/team/fleet.git": page,
		"git@git.example.org:team/fleet.git": page, "git.example.org:/team/fleet": page, "git@[2001:db8::1]:a": "https://[2001:db8::1]/a",
		"http://127.0.0.1:3000/a/b.git": "http://127.0.0.1:3000/a/b", "http://localhost/a": "http://localhost/a",
	} {
		isSSH, err := gitrepo.CheckURL(url)
		if got := gitrepo.WebURL(url); got != want || err != nil || isSSH == strings.HasPrefix(url, "http") {
			t.Errorf("%s: %s, %v, %v", url, got, isSSH, err)
		}
	}
	for _, url := range []string{
		"", "/srv/fleet", "../fleet", "./a:b", "C:/fleet", "file:///srv/fleet", "file:/srv/fleet", "git://git.example.org/a", "ext::sh -c a",
		"http://git.example.org/a", "http://127.0.0.1.example.org/a", "https://git.example.org", "https:/git.example.org/a", "git.example.org:--help",
		"https://ci:hunter2@git.example.org/a", "https://ci:hunter2/x@git.example.org/a", "ci:hunter2@git.example.org:a", page + "?token=hunter2",
	} {
		if _, err := gitrepo.CheckURL(url); err == nil || strings.Contains(err.Error(), "hunter2") || gitrepo.WebURL(url) != "" {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestOneRequestListsTheRefs(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	refs, err := o.remote.List(t.Context())
	o.must(err)
	_, _, err = refs.Resolve("main")
	o.refuses(err, "the repository is empty")

	first, second := o.commit(files{"a": "1"}), o.commit(files{"a": "2"})
	o.git("tag", "--annotate", "--message=Release", "v1", first)
	for _, ref := range []string{"heads/both", "tags/both", "pull/7/head", "pull/8/merge", "merge-requests/9/head"} {
		o.git("update-ref", "refs/"+ref, first)
	}
	o.requests.Store(0)
	refs, err = o.remote.List(t.Context())
	o.must(err)
	if o.requests.Load() != 1 || !maps.Equal(refs.PullRequests(), map[int]string{7: first, 9: first}) {
		t.Errorf("%d requests, and the pull requests %v", o.requests.Load(), refs.PullRequests())
	}
	for ref, want := range map[string]string{
		"main": second + " true", "v1": first + " false", "refs/heads/both": first + " true", "refs/tags/v1": first + " false",
		"both": "both a branch and a tag", "master": `no branch or tag "master"`, "refs/heads/v1": "no ref",
	} {
		sha, isBranch, err := refs.Resolve(ref)
		if got := fmt.Sprintln(sha, isBranch, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", ref, got, want)
		}
	}
}

func TestARedirectIsFollowedOnlyWithinItsOrigin(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	sha := o.commit(files{"a": "1"})
	for _, target := range []string{o.remote.URL + "/info/refs?service=git-upload-pack", "file://" + o.dir} {
		elsewhere := httptest.NewServer(http.RedirectHandler(target, http.StatusFound))
		_, err := gitrepo.Remote{URL: elsewhere.URL + "/a", Username: "ci", Password: "hunter2"}.List(t.Context())
		o.refuses(err, "which is not followed")
		elsewhere.Close()
	}
	if o.requests.Load() != 0 {
		t.Error("the other origin got a request")
	}
	o.remote.URL = strings.Replace(o.remote.URL, "/fleet", "/renamed", 1)
	o.must(o.open().Checkout(t.Context(), sha, t.TempDir()))
}

func TestAFailureSaysWhyWithoutThePassword(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	o.commit(files{"a": "1"})
	_, err := o.open().Commit(t.Context(), strings.Repeat("1", 40))
	o.refuses(err, "fetch commit 111111111111: ")
	_, err = o.open().Commit(t.Context(), "main")
	o.refuses(err, "not the full SHA")
	o.remote.Password = "hunter3"
	_, err = o.remote.List(t.Context())
	o.refuses(err, "401 Unauthorized; check the URL, and that the password")

	const advertisement = "application/x-git-upload-pack-advertisement"
	for want, answer := range map[string][2]string{
		"not that of a Git repository": {"text/html", "hunter2"},
		"no access for ***":            {advertisement, "001dERR no access for hunter2"},
		"no list of refs":              {advertisement, "0042" + strings.Repeat("1", 40) + " refs/heads/a\x00shallow\n"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", answer[0])
			fmt.Fprint(w, answer[1])
		}))
		_, err = gitrepo.Remote{URL: server.URL + "/a", Password: "hunter2"}.List(t.Context())
		o.refuses(err, want)
		server.Close()
	}
}

func TestASilentServerIsLeftWhenTheContextEnds(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		_ = http.NewResponseController(w).Flush()
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	if _, err := (gitrepo.Remote{URL: server.URL + "/a"}).List(ctx); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
