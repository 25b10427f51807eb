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
