package services_test

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

const fleetURL = "https://git.example.org/platform/fleet.git"

func TestASourceHasAtMostTheRolesOfWhoeverSavesIt(t *testing.T) {
	s := newServer(t)
	author := s.asCaller(auth.Caller{Name: "author", Workspace: auth.DefaultWorkspace, Roles: []v1.Role{v1.RoleAuthor}})
	save := func(roles string) error {
		return second(s.Planner.Plan(author, change(v1.ThenStart, gitSource(fleetURL, "x", "roles: ["+roles+"],"))))
	}
	s.refused(save("admin"), "has the role admin")
	s.refused(save("author, policy"), "has the role policy")
	s.ok(save("operator"))
	s.ok(save("author"))
	fromVault := gitSource(fleetURL, "{fromVault: secret/data/shop#token}", "roles: [author],")
	s.refused(second(s.Planner.Plan(author, change(v1.ThenStart, fromVault))), "would send a value from Vault")

	proposed := s.propose(gitSource(fleetURL, "x", "roles: [admin],"))
	s.refused(second(s.Plans.Start(author, proposed, v1.StartOptions{})), "requires the role admin")
	must(s.Plans.Start(s.ctx, proposed, v1.StartOptions{}))
	ref := v1.DocumentRef{Kind: v1.KindSource, Name: "fleet"}
	s.refused(save("author"), "has the role admin")
	s.refused(s.Library.Delete(author, ref), "has the role admin")
	s.ok(s.Library.Delete(s.ctx, ref))
}

func TestASourcesPasswordsAreShownNowhereAndKeptOnlyForTheirURL(t *testing.T) {
	s := newServer(t)
	with := func(url, password, forgeURL string) string {
		return gitSource(url, password, "roles: [author], ageKey: "+password+", webhookSecret: "+password+
			", forge: {type: gitea, url: '"+forgeURL+"', token: "+password+"}, chartLogins: [{repo: 'oci://example.org/c', password: "+password+"}],")
	}
	created, edited := s.apply(with(fleetURL, "hunter2", "")), s.apply(with(fleetURL, "{secret: true, value: hunter3}", ""))
	editable := must(s.Library.Document(s.ctx, v1.DocumentRef{Kind: v1.KindSource, Name: "fleet"}, 0)).YAML
	shown := string(must(json.Marshal([]any{
		created, edited, editable, must(s.Git.List(s.ctx, labels.Everything())), must(s.Audit.Search(s.ctx, false, v1.AuditSearch{}, v1.Page{})),
	})))
	if strings.Contains(shown, "hunter") {
		t.Errorf("a password is shown: %s", shown)
	}
	if p := must(s.try(editable)); !p.Empty() {
		t.Errorf("applying it as it is shown changes %+v", p.Edits)
	}
	s.refused(second(s.try(with("https://other.example.org/fleet.git", "{keep: true}", ""))), "spec.password: there is no stored one to keep for this URL")
	s.refused(second(s.try(with(fleetURL, "{keep: true}", "https://other.example.org/a/b"))), "spec.forge.token: there is no stored one")
}

func TestASourceNamesNoLocalPathAndNoPlainHTTP(t *testing.T) {
	s := newServer(t)
	for url, why := range map[string]string{
		"/srv/fleet":                           "reads no local path",
		"file:///srv/fleet":                    "reads no local path",
		"../fleet":                             "reads no local path",
		"git://git.example.org/fleet":          "must be like https://",
		"http://git.example.org/fleet":         "only on loopback",
		"https://token@git.example.org/fleet":  "holds a login",
		"git@git.example.org:platform/fleet":   "ssh needs sshKey",
		"ssh://git:pw@git.example.org/a/fleet": "must not hold a password",
	} {
		s.refused(second(s.try(gitSource(url, "x", "roles: [author],"))), why)
	}
	for more, why := range map[string]string{
		"roles: [autor],": `did you mean "author"`,
		"roles: [author], signingKeys: [nonsense],":     "must be a public key",
		"roles: [author], ageKey: {fromVault: no-key},": "spec.ageKey: fromVault:",
		"roles: [viewer],":                              "can change nothing",
		"roles: [],":                                    "roles",
		"":                                              "roles",
		"roles: [author], interval: 10ms,":              "from 1s to 24h",
		"roles: [author], ageKey: {fromEnv: K},":        "only the slipway command reads fromEnv",
	} {
		s.refused(second(s.try(gitSource(fleetURL, "x", more))), why)
	}
	outside := strings.Replace(gitSource(fleetURL, "x", "roles: [author],"), "path: fleet", "path: a/../../b", 1)
	s.refused(second(s.try(outside)), "not within the repository")
}

func TestAWorkspaceIsNotDeletedFromUnderItsSource(t *testing.T) {
	s := newServer(t)
	must(s.Access.SaveWorkspace(s.ctx, v1.Workspace{Name: "shop"}))
	inShop := s.asCaller(auth.System("admin", "shop"))
	must(s.Planner.Plan(inShop, change(v1.ThenStart, gitSource(fleetURL, "x", "roles: [author],"))))
	s.refused(s.Access.DeleteWorkspace(s.ctx, "shop"), "has a Git source")
	s.ok(s.Library.Delete(inShop, v1.DocumentRef{Kind: v1.KindSource, Name: "fleet"}))
	s.ok(s.Access.DeleteWorkspace(s.ctx, "shop"))
}
