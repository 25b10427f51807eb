package forge

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

const marker = "<!-- slipway/fleet -->"

// sharedUsers are made at their first use. Each test has a repository of its own.
var sharedUsers struct {
	sync.Once
	err                        error
	owner, bot, writer, reader *lab.GiteaUser
}

func TestMain(m *testing.M) {
	lab.RunAtOnce(8)
	os.Exit(lab.WithDatabases(m))
}

// must takes a call's results, and returns what hands a test the value, or fails it.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func fails(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

// giteaRepo returns a new repository, and its forge with the least scopes that serve.
func giteaRepo(t *testing.T) (*lab.GiteaRepo, Forge) {
	t.Helper()
	gitea, g, ctx := lab.SharedGitea(t), &sharedUsers, context.WithoutCancel(t.Context())
	g.Do(func() {
		for name, user := range map[string]**lab.GiteaUser{"owner": &g.owner, "bot": &g.bot, "writer": &g.writer, "reader": &g.reader} {
			if g.err == nil {
				*user, g.err = gitea.NewUser(ctx, name)
			}
		}
	})
	check(t, g.err)
	repo := must(g.owner.NewRepo(ctx, t.Name()))(t)
	for user, permission := range map[*lab.GiteaUser]string{g.bot: "admin", g.writer: "write", g.reader: "read"} {
		check(t, repo.AddCollaborator(ctx, user, permission))
	}
	return repo, giteaAs(t, repo, g.bot, "write:repository", "write:issue", "read:user")
}

func giteaAs(t *testing.T, repo *lab.GiteaRepo, user *lab.GiteaUser, scopes ...string) Forge {
	t.Helper()
	return must(New(v1.ForgeGitea, repo.URL, must(user.NewToken(t.Context(), scopes...))(t)))(t)
}

// propose opens a pull request from a new branch, and returns its number and its head.
func propose(t *testing.T, repo *lab.GiteaRepo, branch string) (int, string) {
	t.Helper()
	head := must(repo.Commit(t.Context(), branch, "Add "+branch, map[string]string{branch: branch}))(t)
	return must(repo.OpenPullRequest(t.Context(), branch, "Add "+branch))(t), head
}

func numbers(pulls []PullRequest) (all []int) {
	for _, p := range pulls {
		all = append(all, p.Number)
	}
	return all
}

func TestGiteaCountsAllThatAReaderCanProposeAsAFork(t *testing.T) {
	t.Parallel()
	repo, forge := giteaRepo(t)
	ctx, reader := t.Context(), repo.As(sharedUsers.reader)
	_, own := propose(t, repo, "own")
	fork := must(repo.Fork(ctx, reader.User))(t)
	forked := must(fork.Commit(ctx, "forked", "Add a file", map[string]string{"a": "a"}))(t)
	must(reader.OpenPullRequest(ctx, "reader:forked", "From a fork"))(t)
	dir := t.TempDir()
	must(reader.Git(ctx, dir, "clone", repo.CloneURL, "."))(t)
	must(reader.Git(ctx, dir, "commit", "--allow-empty", "--message", "Without a fork"))(t)
	must(reader.Git(ctx, dir, "push", "origin", "HEAD:refs/for/main/topic"))(t)
	pushed := must(reader.Git(ctx, dir, "rev-parse", "HEAD"))(t)
	must(reader.Call(ctx, http.MethodPost, "/pulls", map[string]string{"base": "own", "head": "reader:forked", "title": "Elsewhere"}))(t)

	want := []PullRequest{
		{1, "Add own", "owner", repo.URL + "/pulls/1", own, "main", "refs/pull/1/head", false},
		{2, "From a fork", "reader", repo.URL + "/pulls/2", forked, "main", "refs/pull/2/head", true},
		{3, "Without a fork", "reader", repo.URL + "/pulls/3", pushed, "main", "refs/pull/3/head", true},
	}
	same(t, "open", must(forge.OpenPullRequests(ctx, "main"))(t), want)
	paged := must(forge.(*repository).dialect.(gitea).listPulls(ctx, "state=open&sort=oldest&limit=2&base_branch=main"))(t)
	same(t, "in pages of two", paged, want)
	same(t, "the fork's ref", must(repo.Git(ctx, dir, "ls-remote", "origin", want[1].Ref))(t), forked+"\t"+want[1].Ref)

	for _, state := range []State{Pending, Pending, Failure, Success} {
		check(t, forge.SetStatus(ctx, forked, Status{"slipway/fleet", state, "It is\n" + string(state), "https://example.org/plan"}))
		same(t, "statuses", must(repo.Statuses(ctx, forked))(t), map[string]lab.GiteaStatus{
			"slipway/fleet": {State: string(state), Description: "It is " + string(state), URL: "https://example.org/plan"},
		})
	}

	check(t, repo.ClosePullRequest(ctx, 1))
	same(t, "after one is closed", must(forge.OpenPullRequests(ctx, "main"))(t), want[1:])
}

func TestGiteaNamesThePullRequestOfEachStyleOfMerge(t *testing.T) {
	t.Parallel()
	repo, forge := giteaRepo(t)
	ctx := t.Context()
	direct := must(repo.Head(ctx, "main"))(t)
	for _, style := range []string{"merge", "squash", "rebase", "fast-forward-only"} {
		number, head := propose(t, repo, style)
		same(t, "before "+style, numbers(must(forge.MergedBy(ctx, "main", head))(t)), nil)
		sha := must(repo.Merge(ctx, number, style))(t)
		same(t, style, numbers(must(forge.MergedBy(ctx, "main", sha))(t)), []int{number})
		same(t, style+" on another branch", numbers(must(forge.MergedBy(ctx, "other", sha))(t)), nil)
	}
	same(t, "a direct push", numbers(must(forge.MergedBy(ctx, "main", direct))(t)), nil)

	stranger := must(lab.SharedGitea(t).NewUser(ctx, "stranger"))(t)
	_, err := giteaAs(t, repo, stranger, "all").MergedBy(ctx, "main", direct)
	fails(t, err, "a user who may read the repository")
}

func TestGiteaKeepsOneCommentAndLeavesThoseOfOthers(t *testing.T) {
	t.Parallel()
	repo, _ := giteaRepo(t)
	ctx, bot := t.Context(), repo.As(sharedUsers.bot)
	number, _ := propose(t, repo, "change")

	var writes atomic.Int32
	proxy := http.StripPrefix("/git", httputil.NewSingleHostReverseProxy(must(url.Parse(lab.SharedGitea(t).URL))(t)))
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			writes.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	forge := must(New(v1.ForgeGitea, front.URL+"/git/owner/"+repo.Name+".git", bot.User.Token+"\n"))(t)

	copied, quoted := marker+"\nA copy", "> "+marker+"\n> A quotation"
	must(repo.As(sharedUsers.reader).Comment(ctx, number, copied))(t)
	must(bot.Comment(ctx, number, quoted))(t)
	check(t, forge.SetComment(ctx, number, marker, "First"))
	must(bot.Comment(ctx, number, marker+"\nFrom another replica"))(t)
	longest := strings.Repeat("é→🛑x", forge.MaxComment()/10-1) + "The end.\r\n"
	check(t, forge.SetComment(ctx, number, marker, longest))
	before := writes.Load()
	check(t, forge.SetComment(ctx, number, marker, longest))
	fails(t, forge.SetComment(ctx, number, marker, longest+"x"), "exceeds the limit of 64000 bytes")
	same(t, "writes", writes.Load(), before)

	var got []string
	for _, c := range must(forge.Comments(ctx, number))(t) {
		got = append(got, fmt.Sprint(c.Author, " ", c.Own, " ", c.Body))
	}
	same(t, "comments", got, []string{"reader false " + copied, "bot true " + quoted, "bot true " + marker + "\n" + strings.TrimSpace(longest)})
}

func TestGiteaTrustsOnlyWhatAWriterHasWritten(t *testing.T) {
	t.Parallel()
	repo, forge := giteaRepo(t)
	ctx, g := t.Context(), &sharedUsers
	number, head := propose(t, repo, "change")
	for _, user := range []*lab.GiteaUser{g.owner, g.writer, g.reader} {
		must(repo.As(user).Comment(ctx, number, "Plan it"))(t)
	}
	id, edits := must(repo.Comment(ctx, number, "No"))(t), 0
	lab.Eventually(func() bool { // Gitea's times have whole seconds.
		edits++
		check(t, repo.As(g.writer).EditComment(ctx, id, fmt.Sprint("Plan it ", edits)))
		return must(forge.Comments(ctx, number))(t)[3].Edited
	})
	comments := must(forge.Comments(ctx, number))(t)
	var got []bool
	for _, c := range comments {
		got = append(got, must(forge.CanWrite(ctx, c))(t))
	}
	same(t, "the owner's, a writer's, a reader's and an edited one", got, []bool{true, true, false, false})

	_, err := giteaAs(t, repo, g.writer, "all").CanWrite(ctx, comments[0])
	fails(t, err, "an administrator of the repository")
	_, err = giteaAs(t, repo, g.bot, "read:repository", "read:issue").Comments(ctx, number)
	fails(t, err, "requires the scope read:user")
	readOnly := giteaAs(t, repo, g.bot, "read:repository", "read:issue", "read:user")
	fails(t, readOnly.SetComment(ctx, number, marker, "Plan"), "requires the scope write:issue")
	fails(t, readOnly.SetStatus(ctx, head, Status{State: Success}), "requires the scope write:repository")
	_, err = must(New(v1.ForgeGitea, repo.URL, "expired-token"))(t).OpenPullRequests(ctx, "main")
	fails(t, err, "the token is wrong")
}

func TestGiteasWebhooksVerifyAndItsLinksOpen(t *testing.T) {
	t.Parallel()
	repo, _ := giteaRepo(t)
	ctx := t.Context()
	var verdict atomic.Pointer[[]bool]
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A part would not verify.
		verdict.Store(&[]bool{VerifyWebhook(r.Header, body, "secret"), VerifyWebhook(r.Header, body, "other")})
	}))
	t.Cleanup(receiver.Close)
	check(t, repo.AddWebhook(ctx, receiver.URL, "secret"))
	const path = "fleet/a b#c?.yaml"
	sha := must(repo.Commit(ctx, "release/1", "Add a file", map[string]string{path: "its-own-text"}))(t)
	lab.Eventually(func() bool { return verdict.Load() != nil })
	same(t, "with its secret and with another", verdict.Load(), &[]bool{true, false})

	must(repo.Call(ctx, http.MethodPatch, "", map[string]bool{"private": false}))(t)
	for _, link := range []string{
		CommitURL(v1.ForgeGitea, repo.URL, sha),
		FileURL(v1.ForgeGitea, repo.URL, sha, path),
		FileURL(v1.ForgeGitea, repo.URL, "release/1", path),
	} {
		response, err := http.Get(link)
		check(t, err)
		if text := must(io.ReadAll(response.Body))(t); !strings.Contains(string(text), "its-own-text") {
			t.Errorf("%s answers %s, without the file", link, response.Status)
		}
		check(t, response.Body.Close())
	}
}
