package lab

import (
	"context"
	"encoding/base64"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
)

// GiteaRepo is a repository, as one user works on it.
type GiteaRepo struct {
	User        *GiteaUser
	Owner, Name string
	// URL is its web page.
	URL, CloneURL string
}

// NewRepo makes a private repository. Its branch main has one commit, with a README.md.
func (u *GiteaUser) NewRepo(ctx context.Context, name string) (*GiteaRepo, error) {
	_, err := u.Call(ctx, http.MethodPost, "/user/repos", map[string]any{
		"name": name, "private": true, "auto_init": true, "readme": "Default", "default_branch": "main",
	})
	return u.repo(name), err
}

func (u *GiteaUser) repo(name string) *GiteaRepo {
	url := u.gitea.URL + "/" + u.Name + "/" + name
	return &GiteaRepo{User: u, Owner: u.Name, Name: name, URL: url, CloneURL: url + ".git"}
}

// As returns the same repository for another user.
func (r *GiteaRepo) As(user *GiteaUser) *GiteaRepo {
	other := *r
	other.User = user
	return &other
}

// Call sends a request to a path below the repository's, such as /branches. A body other than nil goes as JSON.
func (r *GiteaRepo) Call(ctx context.Context, method, path string, body any) (gjson.Result, error) {
	return r.User.Call(ctx, method, "/repos/"+r.Owner+"/"+r.Name+path, body)
}

// AddCollaborator gives a user the permission read, write or admin.
func (r *GiteaRepo) AddCollaborator(ctx context.Context, user *GiteaUser, permission string) error {
	_, err := r.Call(ctx, http.MethodPut, "/collaborators/"+user.Name, map[string]any{"permission": permission})
	return err
}

// Fork makes a fork for a user, who must be allowed to read the repository.
func (r *GiteaRepo) Fork(ctx context.Context, user *GiteaUser) (*GiteaRepo, error) {
	_, err := r.As(user).Call(ctx, http.MethodPost, "/forks", map[string]any{})
	return user.repo(r.Name), err
}

// AddWebhook has pushes, pull requests and comments sent to a URL on loopback.
func (r *GiteaRepo) AddWebhook(ctx context.Context, url, secret string) error {
	_, err := r.Call(ctx, http.MethodPost, "/hooks", map[string]any{
		"type": "gitea", "active": true, "events": []string{"push", "pull_request", "issue_comment"},
		"config": map[string]string{"url": url, "content_type": "json", "secret": secret},
	})
	return err
}

// Commit pushes a commit, and returns its SHA. Files go by their paths, and one with no text is deleted.
// A branch that does not exist starts from main.
func (r *GiteaRepo) Commit(ctx context.Context, branch, message string, files map[string]string) (string, error) {
	return r.push(ctx, branch, message, files, false)
}

// ForcePush is as Commit, but replaces the branch's last commit, as git commit --amend does.
func (r *GiteaRepo) ForcePush(ctx context.Context, branch, message string, files map[string]string) (string, error) {
	return r.push(ctx, branch, message, files, true)
}

func (r *GiteaRepo) push(ctx context.Context, branch, message string, files map[string]string, amend bool) (string, error) {
	dir, err := os.MkdirTemp("", "slipway-clone-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }() // It is a temporary folder.
	if _, err := r.Git(ctx, dir, "clone", "--quiet", r.CloneURL, "."); err != nil {
		return "", err
	}
	if _, err := r.Git(ctx, dir, "switch", branch); err != nil {
		if _, err := r.Git(ctx, dir, "switch", "--create", branch); err != nil {
			return "", err
		}
	}
	for path, text := range files {
		if err := writeOrRemove(filepath.Join(dir, path), text); err != nil {
			return "", err
		}
	}
	commit, refspec := []string{"commit", "--allow-empty", "--message", message}, "HEAD:refs/heads/"+branch
	if amend {
		commit, refspec = append(commit, "--amend"), "+"+refspec
	}
	for _, args := range [][]string{{"add", "--all", "--force"}, commit, {"push", "origin", refspec}} {
		if _, err := r.Git(ctx, dir, args...); err != nil {
			return "", err
		}
	}
	return r.Git(ctx, dir, "rev-parse", "HEAD")
}

func writeOrRemove(path, text string) error {
	if text == "" {
		return os.RemoveAll(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

// Git runs git in a folder, with the user's name and token, and returns what it prints.
func (r *GiteaRepo) Git(ctx context.Context, dir string, args ...string) (string, error) {
	user, programs := r.User, r.User.gitea.programs
	login := base64.StdEncoding.EncodeToString([]byte(user.Name + ":" + user.Token))
	settings := []string{
		"-c", "user.name=" + user.Name,
		"-c", "user.email=" + user.Name + "@example.org",
		"-c", "http." + user.gitea.URL + ".extraHeader=Authorization: Basic " + login,
	}
	cmd := exec.CommandContext(ctx, "git", append(settings, args...)...)
	cmd.Dir = dir
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "PATH=" + programs + ":/usr/bin:/bin"}
	return output(cmd)
}

// Head returns the SHA of a branch's last commit.
func (r *GiteaRepo) Head(ctx context.Context, branch string) (string, error) {
	line, err := r.Git(ctx, os.TempDir(), "ls-remote", "--exit-code", r.CloneURL, "refs/heads/"+branch)
	sha, _, _ := strings.Cut(line, "\t")
	return sha, err
}

// GiteaStatus is a commit status. Its State is pending, success or failure.
type GiteaStatus struct{ State, Description, URL string }

// Statuses returns a commit's latest status for each context.
func (r *GiteaRepo) Statuses(ctx context.Context, sha string) (map[string]GiteaStatus, error) {
	combined, err := r.Call(ctx, http.MethodGet, "/commits/"+sha+"/status", nil)
	statuses := map[string]GiteaStatus{}
	for _, s := range combined.Get("statuses").Array() {
		statuses[s.Get("context").Str] = GiteaStatus{s.Get("status").Str, s.Get("description").Str, s.Get("target_url").Str}
	}
	return statuses, err
}
