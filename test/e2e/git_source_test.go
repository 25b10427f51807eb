package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

const (
	tillSecret = "secret/data/till"
	// The interval is so long that only webhooks can wake the source.
	tillSource = `apiVersion: slipway.dev/v1
kind: GitSource
metadata: {name: fleet}
spec:
  url: %s
  path: fleet
  interval: 1h
  roles: [author, policy]
  password: {fromVault: "secret/data/git#token"}
  webhookSecret: a secret for Gitea
  forge: {type: gitea}
`
	tillPolicy = `apiVersion: slipway.dev/v1
kind: RolloutPolicy
metadata: {name: default}
spec:
  grace: 1s
  waves:
  - {name: canary, selector: {matchLabels: {env: canary}}, soak: 1s}
  - {name: production}
`
)

// till returns the files of a fleet. The API server refuses a port above 65535, which no offline check knows.
func till(version, port int) map[string]string {
	files := map[string]string{"fleet/policy.yaml": tillPolicy, "fleet/template.yaml": fmt.Sprintf(`apiVersion: slipway.dev/v1
kind: Template
metadata: {name: till}
spec:
  version: %d
  parameters: [{key: password, type: string, format: password}]
  groups:
  - name: main
    body: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: till}, data: {version: "%[1]d"}}
      ---
      {apiVersion: v1, kind: Secret, metadata: {name: till}, stringData: {password: "{{ .password }}"}}
      ---
      {apiVersion: v1, kind: Service, metadata: {name: till}, spec: {clusterIP: None, ports: [{port: %d}]}}
`, version, port)}
	for _, name := range []string{"canary", "production"} {
		files["fleet/"+name+".yaml"] = fmt.Sprintf(`apiVersion: slipway.dev/v1
kind: Cluster
metadata: {name: %s, labels: {env: %[1]s}}
spec:
  template: {name: till, version: %d}
  values: {password: {fromVault: "%s#password"}}
`, name, version, tillSecret)
	}
	return files
}

// gitSite is two replicas of a server, with a Vault and a repository in Gitea.
type gitSite struct {
	site
	second site
	vault  *lab.Vault
	repo   *lab.GiteaRepo
}

func newGitSite(t *testing.T) gitSite {
	s, ctx := gitSite{site: newStoppedSite(t), second: newStoppedSite(t)}, context.WithoutCancel(t.Context())
	gitea, err := lab.StartGitea(ctx)
	s.ok(err)
	t.Cleanup(func() { s.ok(gitea.Stop()) })
	developer, err := gitea.NewUser(ctx, "developer")
	s.ok(err)
	bot, err := gitea.NewUser(ctx, "bot")
	s.ok(err)
	s.repo, err = developer.NewRepo(ctx, "fleet")
	s.ok(err)
	s.ok(s.repo.AddCollaborator(ctx, bot, "write"))
	token, err := bot.NewToken(ctx, "write:repository", "write:issue", "read:user")
	s.ok(err)

	s.vault, err = lab.StartVault(ctx, t.TempDir())
	s.ok(err)
	t.Cleanup(s.vault.Kill)
	s.writeSecret("secret/data/git", "token", token)
	tokenFile := filepath.Join(s.Dir, "vault.token")
	s.ok(os.WriteFile(tokenFile, []byte(s.vault.Token), 0o600))

	flags := []string{
		"--database", lab.PostgresURL(t), "--sweep-interval", "500ms",
		"--vault-address", s.vault.URL, "--vault-token-file", tokenFile, "--vault-interval", "1s",
	}
	s.ok(s.Start(ctx, flags...))
	s.second.Token = s.Token
	s.ok(s.second.Start(ctx, append(flags, "--url", s.URL, "--key-file", filepath.Join(s.Dir, "data", "encryption.key"))...))
	s.slipway("workspace", "set", "default", "--allow-vault-path", tillSecret, "--allow-vault-path", "secret/data/git")
	return s
}

// writeSecret tries until Vault has set up its store.
func (s gitSite) writeSecret(path, key, value string) {
	s.Helper()
	written := lab.Eventually(func() bool {
		body := strings.NewReader(fmt.Sprintf(`{"data": {%q: %q}}`, key, value))
		request, err := http.NewRequestWithContext(s.Context(), http.MethodPost, s.vault.URL+"/v1/"+path, body)
		s.ok(err)
		request.Header.Set("X-Vault-Token", s.vault.Token)
		response, err := http.DefaultClient.Do(request)
		s.ok(err)
		s.ok(response.Body.Close())
		return response.StatusCode == http.StatusOK
	})
	if !written {
		s.Fatalf("Vault does not take %s", path)
	}
}

func (s gitSite) source() v1.GitSourceStatus {
	s.Helper()
	source, err := s.client().Sources().Get(s.Context(), "fleet")
	s.ok(err)
	return source.Status
}

// awaitStatus waits until a commit's status in Gitea is no longer pending, and requires a state.
func (s gitSite) awaitStatus(sha, want string) lab.GiteaStatus {
	s.Helper()
	var status lab.GiteaStatus
	lab.Eventually(func() bool {
		statuses, err := s.repo.Statuses(s.Context(), sha)
		s.ok(err)
		status = statuses["slipway/fleet"]
		return status.State != "" && status.State != "pending"
	})
	if status.State != want {
		s.Fatalf("commit %s has the status %+v, want %s\n%s", sha, status, want, s.slipway("get", "sources", "-o", "json"))
	}
	return status
}

// propose opens a pull request. It returns its number, and its one comment once it has been planned.
func (s gitSite) propose(branch, title string, files map[string]string) (int, string) {
	s.Helper()
	head, err := s.repo.Commit(s.Context(), branch, title, files)
	s.ok(err)
	number, err := s.repo.OpenPullRequest(s.Context(), branch, title)
	s.ok(err)
	s.awaitStatus(head, "success")
	comments, err := s.repo.Comments(s.Context(), number)
	s.ok(err)
	if len(comments) != 1 || comments[0].Author != "bot" {
		s.Fatalf("got the comments %+v, want one of the bot", comments)
	}
	return number, comments[0].Body
}

func (s gitSite) merge(number int, style string) string {
	s.Helper()
	sha, err := s.repo.Merge(s.Context(), number, style)
	s.ok(err)
	return sha
}

func (s gitSite) says(text string, wants ...string) {
	s.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			s.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestAMergedPullRequestHaltsAtTheCanaryAndItsRevertRecovers(t *testing.T) {
	parallel(t, 0, 1)
	s, canary, production := newGitSite(t), planes[0], planes[1]
	const oldPassword, newPassword = "the-first-password", "the-second-password"
	encoded := func(password string) string { return base64.StdEncoding.EncodeToString([]byte(password)) }
	s.writeSecret(tillSecret, "password", oldPassword)
	first, err := s.repo.Commit(t.Context(), "main", "Add the till", till(1, 80))
	s.ok(err)

	s.apply(fmt.Sprintf(tillSource, s.repo.CloneURL))
	s.awaitStatus(first, "success")
	s.agent("canary", canary)
	s.agent("production", production)
	s.slipway("wait", "cluster", "canary", "production", "--timeout", "2m")
	s.expect(production, "secret till", ".data.password", encoded(oldPassword))
	// Each replica gets every webhook, so they race for each commit.
	for _, replica := range []site{s.site, s.second} {
		s.ok(s.repo.AddWebhook(t.Context(), strings.Replace(s.source().WebhookURL, s.Listen, replica.Listen, 1), "a secret for Gitea"))
	}
	written := func() string {
		return s.kubectl(production, "get", "configmap/till", "secret/till", "service/till", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
	}
	before := written()

	number, comment := s.propose("port", "Move the till to another port", till(2, 70000))
	s.says(comment, "canary", "production", "Service", "70000")
	s.expect(canary, "configmap till", ".data.version", "1")
	bad := s.merge(number, "squash")
	s.says(s.awaitStatus(bad, "failure").Description, "Halted in wave canary")
	s.expect(canary, "configmap till", ".data.version", "2")
	halted := s.source()
	s.says(fmt.Sprint(halted.State, " at ", halted.Head.SHA, ": ", halted.Error), "Halted at "+bad, "between 1 and 65535")

	number, revertComment := s.propose("revert", "Revert the port", till(1, 80))
	s.says(revertComment, "canary", "70000")
	reverted := s.merge(number, "merge")
	s.awaitStatus(reverted, "success")
	s.expect(canary, "configmap till", ".data.version", "1")
	s.slipway("wait", "cluster", "canary", "production", "--timeout", "2m")
	s.awaitStatus(bad, "failure")
	if status := s.source(); status.State != v1.SourceSynced || status.Commit != reverted || status.Error+status.ForgeError != "" {
		t.Errorf("after the revert the source is %+v", status)
	}
	if after := written(); after != before {
		t.Errorf("production was touched: its objects had the versions %s, and now have %s", before, after)
	}

	s.writeSecret(tillSecret, "password", newPassword)
	s.expect(production, "secret till", ".data.password", encoded(newPassword))
	if got := s.get(canary, "secret till", ".data.password"); got != encoded(newPassword) {
		t.Errorf("production has the new password before the canary, which has %s", got)
	}

	plans, err := s.client().Plans().List(t.Context())
	s.ok(err)
	planned, shown := map[string]int{}, comment+revertComment+s.slipway("audit", "-o", "json")
	for _, plan := range plans {
		planned[plan.Commit.SHA]++
		shown += s.slipway("get", "plan", plan.ID, "-o", "json")
	}
	// The two without a commit have saved the source, and changed the password.
	if diff := cmp.Diff(map[string]int{first: 1, bad: 1, reverted: 1, "": 2}, planned); diff != "" {
		t.Errorf("plans by commit (-want +got):\n%s", diff)
	}
	s.says(s.slipway("cluster", "history", "canary"), v1.Commit{SHA: bad}.Short(), "Move the till to another port")
	for _, secret := range []string{oldPassword, newPassword, encoded(oldPassword), encoded(newPassword)} {
		if strings.Contains(shown, secret) {
			t.Errorf("a comment, a plan or the audit log shows %s", secret)
		}
	}
}
