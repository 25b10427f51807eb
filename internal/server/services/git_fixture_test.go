package services_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

// tracking is a server with the source fleet, which follows a repository of a real Gitea through a proxy.
type tracking struct {
	*server
	repo *lab.GiteaRepo
	url  string
	// requests counts what reaches the proxy. While down holds a prefix, it refuses the paths that have it.
	requests atomic.Int64
	down     atomic.Value
}

type repoFiles = map[string]string

const withForge = "forge: {type: gitea}, "

func gitSource(url, token, more string) string {
	return head + fmt.Sprintf(`kind: GitSource, metadata: {name: fleet}, spec: {%s url: %q, path: fleet, prune: true, password: %s}}`, more, url, token)
}

// track applies a first commit with the clusters dev1 and prod1, which are healthy afterwards.
func track(t *testing.T, more string) *tracking {
	t.Helper()
	s := &tracking{server: newServer(t)}
	s.repo = must(lab.SharedGiteaUser(t, "platform").NewRepo(s.ctx, "fleet"))
	gitea := httputil.NewSingleHostReverseProxy(must(url.Parse(lab.SharedGitea(t).URL)))
	s.down.Store("none")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if strings.HasPrefix(r.URL.Path, s.down.Load().(string)) {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		gitea.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	s.url = proxy.URL + must(url.Parse(s.repo.CloneURL)).Path

	first := s.push("Start", repoFiles{
		"fleet/t.yaml": simple, "fleet/dev1.yaml": member("dev1", "v: old"), "fleet/prod1.yaml": member("prod1", "v: old"),
	})
	s.apply(policy("waves: [{name: canary, selector: {matchLabels: {env: dev}}, soak: 5m}]"), s.document(more+"roles: [author],"))
	s.expectSource(v1.SourceSynced, first, "")
	s.healthy("dev1", "prod1")
	return s
}

func (s *tracking) document(more string) string { return gitSource(s.url, s.repo.User.Token, more) }

func (s *tracking) push(message string, files repoFiles) string {
	return must(s.repo.Commit(s.ctx, "main", message, files))
}

func both(values string) repoFiles {
	return repoFiles{"fleet/dev1.yaml": member("dev1", values), "fleet/prod1.yaml": member("prod1", values)}
}

// addonOfItsOwn returns the add-on a for all clusters, with its template.
func addonOfItsOwn(values string) string {
	template := strings.NewReplacer("{name: t}", "{name: a}", "{name: w}", "{name: of-a}", "default: true", "default: false").Replace(simple)
	return template + "\n---\n" + head + "kind: Addon, metadata: {name: a}, spec: {template: {name: a, version: 1}, selector: {}, values: {" + values + "}}}"
}

func (s *tracking) polled() v1.GitSourceStatus {
	s.t.Helper()
	s.ok(s.Git.Poll(s.ctx, "fleet"))
	return must(s.Git.Get(s.ctx, "fleet")).Status
}

// expectSource polls, and checks the state, the applied commit and a part of the error.
func (s *tracking) expectSource(state v1.GitSourceState, commit, why string) v1.GitSourceStatus {
	s.t.Helper()
	got := s.polled()
	if got.State != state || got.Commit != commit || !strings.Contains(got.Error, why) || why == "" && got.Error != "" {
		s.t.Fatalf("got %+v\nwant %s at %s, with the error %q", got, state, commit, why)
	}
	return got
}

func (s *tracking) expectStatus(sha, state, description string) {
	s.t.Helper()
	got := must(s.repo.Statuses(s.ctx, sha))["slipway/fleet"]
	if got.State != state || !strings.Contains(got.Description, description) {
		s.t.Fatalf("commit %s has the status %+v, want %s with %q", sha, got, state, description)
	}
}

// finishRollout has both clusters pass their waves.
func (s *tracking) finishRollout() {
	s.healthy("dev1")
	s.pass(6 * time.Minute)
	s.healthy("dev1", "prod1")
	s.pass(time.Minute)
}

func (s *tracking) eventually(what string, holds func() bool) {
	s.t.Helper()
	err := wait.PollUntilContextTimeout(s.ctx, 50*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		s.t.Fatalf("never came about: %s; the source is %+v", what, must(s.Git.Get(s.ctx, "fleet")).Status)
	}
}

// plansOf counts the plans that a commit has made.
func (s *tracking) plansOf(sha string) (count int) {
	for _, p := range must(s.Plans.List(s.ctx, v1.PlanSearch{})).Items {
		if p.Commit.SHA == sha {
			count++
		}
	}
	return count
}
