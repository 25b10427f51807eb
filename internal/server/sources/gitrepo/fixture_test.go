package gitrepo_test

import (
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-fleet/slipway/internal/server/sources/gitrepo"
)

// files are by their paths. A text that starts with "-> " is a symbolic link, and an empty one deletes.
type files map[string]string

// origin is a repository that git http-backend serves to the user ci.
type origin struct {
	*testing.T
	dir             string
	remote          gitrepo.Remote
	requests, bytes atomic.Int64
}

type countingWriter struct {
	http.ResponseWriter
	bytes *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.bytes.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

func newOrigin(t *testing.T) *origin {
	t.Helper()
	program, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	o := &origin{T: t, dir: t.TempDir()}
	o.git("init", "--initial-branch=main")
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Root: "/fleet", Env: []string{"GIT_PROJECT_ROOT=" + o.dir, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.requests.Add(1)
		switch user, password, _ := r.BasicAuth(); {
		case user != "ci" || password != "hunter2":
			http.Error(w, password, http.StatusUnauthorized)
		case r.URL.Path == "/renamed/info/refs":
			http.Redirect(w, r, "/fleet/info/refs?"+r.URL.RawQuery, http.StatusMovedPermanently)
		default:
			backend.ServeHTTP(countingWriter{w, &o.bytes}, r)
		}
	}))
	t.Cleanup(server.Close)
	o.remote = gitrepo.Remote{URL: server.URL + "/fleet", Username: "ci", Password: "hunter2"}
	return o
}

// withEachServer runs a test against Git with its defaults, and as forges set it up.
func withEachServer(t *testing.T, test func(*origin)) {
	t.Helper()
	for name, allowed := range map[string]string{"plain": "false", "filtering": "true"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newOrigin(t)
			o.git("config", "uploadpack.allowFilter", allowed)
			o.git("config", "uploadpack.allowAnySHA1InWant", allowed)
			test(o)
		})
	}
}

func (o *origin) command(input, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(o.Context(), program, args...)
	cmd.Dir, cmd.Stdin = o.dir, strings.NewReader(input)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(o.dir, ".git"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Dév", "GIT_AUTHOR_EMAIL=dev@example.org", "GIT_COMMITTER_NAME=Dév", "GIT_COMMITTER_EMAIL=dev@example.org",
	}
	return cmd
}

func (o *origin) run(input, program string, args ...string) string {
	o.Helper()
	var stderr strings.Builder
	cmd := o.command(input, program, args...)
	cmd.Stderr = &stderr
	printed, err := cmd.Output()
	if err != nil {
		o.Fatalf("%s %v: %v: %s%s", program, args, err, printed, &stderr)
	}
	return strings.TrimSpace(string(printed))
}

func (o *origin) git(args ...string) string {
	o.Helper()
	return o.run("", "git", args...)
}

func (o *origin) commit(changes files, flags ...string) string {
	o.Helper()
	for name, text := range changes {
		path := filepath.Join(o.dir, name)
		o.must(os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			o.must(os.Symlink(target, path))
		} else if text == "" {
			o.must(os.Remove(path))
		} else {
			o.must(os.WriteFile(path, []byte(text), 0o644))
		}
	}
	o.git("add", "--all")
	o.git(append([]string{"commit", "--allow-empty", "--message=Change"}, flags...)...)
	return o.git("rev-parse", "HEAD")
}

// extend adds empty commits to the current branch.
func (o *origin) extend(count int) string {
	o.Helper()
	branch := o.git("symbolic-ref", "HEAD")
	commit := "commit " + branch + "\ncommitter A <a@example.org> 1800000000 +0000\ndata <<.\n" + branch + "\n.\n"
	o.run(commit+"from "+branch+"^0\n"+strings.Repeat(commit, count-1), "git", "fast-import", "--quiet")
	return o.git("rev-parse", "HEAD")
}

func (o *origin) open() *gitrepo.Repo {
	repo := o.remote.Open()
	o.Cleanup(func() { o.must(repo.Close()) })
	return repo
}

func (o *origin) must(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o *origin) refuses(err error, want string) {
	o.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
		o.Errorf("got %v, want %s", err, want)
	}
}

// read returns the files in a folder, apart from a .git at its top.
func (o *origin) read(dir string) files {
	o.Helper()
	found := files{}
	o.must(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == ".git":
			return fs.SkipDir
		case err != nil || entry.IsDir():
			return err
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(filepath.Join(dir, name))
			found[name] = "-> " + target
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		found[name] = string(content)
		return err
	}))
	return found
}
