package gitrepo_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/server/sources/gitrepo"
	"github.com/slipway-fleet/slipway/test/lab"
)

func (o *origin) listen() (net.Listener, int) {
	listener, err := new(net.ListenConfig).Listen(o.Context(), "tcp", "127.0.0.1:0")
	o.must(err)
	return listener, listener.Addr().(*net.TCPAddr).Port
}

// startGitea returns a private repository, and how to reach it by SSH.
func (o *origin) startGitea() (*lab.GiteaRepo, gitrepo.Remote) {
	_, hostKey, hostPublic := o.sshKey("ed25519")
	hostFile, err := os.CreateTemp("", "host-key-") // Gitea runs as another user, who cannot enter the test's folder.
	o.must(err)
	o.Cleanup(func() { o.must(os.Remove(hostFile.Name())) })
	_, err = hostFile.WriteString(hostKey)
	o.must(errors.Join(err, hostFile.Chmod(0o644), hostFile.Close()))
	free, port := o.listen()
	o.must(free.Close())

	gitea, err := lab.StartGitea(o.Context(), "[server]", "DISABLE_SSH = false", "START_SSH_SERVER = true", "BUILTIN_SSH_SERVER_USER = git",
		"SSH_LISTEN_HOST = 127.0.0.1", fmt.Sprint("SSH_LISTEN_PORT = ", port), "SSH_SERVER_HOST_KEYS = "+hostFile.Name())
	o.must(err)
	o.Cleanup(func() { o.must(gitea.Stop()) })
	user, err := gitea.NewUser(o.Context(), "team")
	o.must(err)
	repo, err := user.NewRepo(o.Context(), "fleet")
	o.must(err)
	_, private, public := o.sshKey("ed25519")
	_, err = repo.Call(o.Context(), http.MethodPost, "/keys", map[string]any{"title": "slipway", "key": public, "read_only": true})
	o.must(err)
	return repo, gitrepo.Remote{
		URL:        fmt.Sprintf("ssh://git@127.0.0.1:%d/team/fleet.git", port),
		SSHKey:     strings.ReplaceAll(private, "\n", "\r\n"),
		KnownHosts: fmt.Sprintf("\uFEFF# a comment\r\n[127.0.0.1]:%d %s\r\n", port, hostPublic),
	}
}

func TestAPullRequestIsMergedFromGiteaByHTTPAndSSH(t *testing.T) {
	t.Parallel()
	o, ctx := newOrigin(t), t.Context()
	forge, bySSH := o.startGitea()
	old, err := forge.Commit(ctx, "main", "Start", files{"a": "1\n2\n3\n"})
	o.must(err)
	_, err = forge.Commit(ctx, "topic", "Propose", files{"a": "one\n2\n3\n"})
	o.must(err)
	number, err := forge.OpenPullRequest(ctx, "topic", "Propose")
	o.must(err)
	_, err = forge.Commit(ctx, "main", "Go on", files{"a": "1\n2\nthree\n"})
	o.must(err)

	for _, o.remote = range []gitrepo.Remote{{URL: forge.CloneURL, Password: forge.User.Token}, bySSH} {
		refs, err := o.remote.List(ctx)
		o.must(err)
		sha, _, err := refs.Resolve("main")
		o.must(err)
		repo, dir := o.open(), t.TempDir()
		commit, err := repo.Commit(ctx, sha)
		o.must(err)
		_, descends, err := repo.Since(ctx, old, sha)
		o.must(err)
		o.must(repo.CheckoutMerge(ctx, sha, refs.PullRequests()[number], dir))
		if merged := o.read(dir)["a"]; merged != "one\n2\nthree\n" || !descends || commit.Author != "team <team@example.org>" || commit.Message != "Go on" {
			t.Errorf("%s: %q, %v, %+v", o.remote.URL, merged, descends, commit)
		}
	}

	_, stranger, strangerPublic := o.sshKey("ed25519")
	host, _, _ := strings.Cut(bySSH.KnownHosts, " ssh-")
	for want, change := range map[string]func(*gitrepo.Remote){
		"ssh requires knownHosts":          func(r *gitrepo.Remote) { r.KnownHosts = "" },
		"line 1: illegal base64":           func(r *gitrepo.Remote) { r.KnownHosts = "a b c" },
		"has no key for [127.0.0.1]":       func(r *gitrepo.Remote) { r.KnownHosts = "git.example.org " + strangerPublic },
		"is not the one in knownHosts":     func(r *gitrepo.Remote) { r.KnownHosts = host + " " + strangerPublic },
		"does not accept the sshKey":       func(r *gitrepo.Remote) { r.SSHKey = stranger },
		"private key without a passphrase": func(r *gitrepo.Remote) { r.SSHKey = "hunter2" },
		"Cannot find repository":           func(r *gitrepo.Remote) { r.URL = strings.Replace(r.URL, "fleet", "other", 1) },
	} {
		remote := bySSH
		change(&remote)
		_, err := remote.List(ctx)
		o.refuses(err, want)
	}
}

func TestASilentSSHServerIsLeftWhenTheContextEnds(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	_, private, public := o.sshKey("ed25519")
	listener, port := o.listen()
	defer func() { o.must(listener.Close()) }()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		if socket, err := listener.Accept(); err == nil {
			_, _ = socket.Read(make([]byte, 1))
			cancel()
			<-t.Context().Done()
			_ = socket.Close()
		}
	}()
	remote := gitrepo.Remote{URL: fmt.Sprintf("ssh://127.0.0.1:%d/a", port), SSHKey: private, KnownHosts: fmt.Sprintf("[127.0.0.1]:%d %s", port, public)}
	if _, err := remote.List(ctx); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
