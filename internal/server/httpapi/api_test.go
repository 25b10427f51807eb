package httpapi_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/httpapi"
	"github.com/slipway-fleet/slipway/test/lab"
)

// allowed says who may use each route, besides the installation's admin, who may use all but the agents'.
func allowed(op operation) (callers string, listed bool) {
	const readers = "viewer operator author approver policy emergency reveal plan-only admin"
	for callers, ids := range map[string]string{
		readers + " stranger": "get-identity get-ca list-workspaces create-sign-in-link",
		readers: `list-plans get-plan get-plan-objects list-rollouts get-rollout list-policies get-policy list-clusters get-cluster get-history list-templates get-template
			get-overview get-release-changes get-moved get-migration get-document export-template list-archived-catalogs list-flux-releases list-managed list-addons get-addon
			compare-versions list-profiles get-profile list-secrets list-tasks get-task list-catalogs get-catalog watch commander-list-cluster_templates commander-get-cluster_templates commander-list-catalogs
			commander-get-catalogs commander-list-records commander-get-records commander-list-clusters commander-get-cluster commander-list-requests
			list-test-runs get-test-run get-vault list-sources get-source get-pull-request`,
		"operator author plan-only admin": "create-plan replan preview-cluster look-up-files",
		"author plan-only admin":          "preview-record",
		"operator author approver admin":  "start-plan discard-plan pause-rollout resume-rollout abort-rollout retry-vault",
		"operator author admin": `delete-cluster pause-cluster resume-cluster retry-task cancel-tasks check-machines renew-certificates start-tests sync-source
			commander-create-cluster commander-update-cluster commander-delete-cluster`,
		"author admin": `delete-template withdraw-version restore-version delete-catalog restore-catalog release-record delete-profile delete-secret delete-source plan-pull-request
			detach import-flux-release delete-flux-release commander-create-record commander-update-record commander-delete-record`,
		"approver admin":     "approve-plan commander-approve",
		"policy admin":       "delete-policy freeze unfreeze",
		"reveal admin":       "create-agent-token reveal-secret reveal-kubeconfig reveal-state",
		"admin":              "list-members add-member remove-member list-tokens create-token revoke-token list-audit",
		"admin installation": "push-state", // It takes two roles.
		"":                   "save-workspace delete-workspace rotate-key",
		"agent":              "poll-release get-agent-ca report get-dry-run answer-dry-run claim-tests report-tests",
	} {
		if slices.Contains(strings.Fields(ids), op.id) {
			return callers, true
		}
	}
	return "", false
}

var parameter = regexp.MustCompile(`\{\w+\}`)

func TestEveryRouteWithEveryKindOfCaller(t *testing.T) {
	s := withCluster(t)
	s.expect(200, "PUT", "/v1/workspaces/other", "")
	mint := func(name, rest string, headers ...string) string {
		return s.expect(200, "POST", "/v1/tokens", fmt.Sprintf(`{"name": "the-%s", %s}`, name, rest), headers...).TextOf("token")
	}
	tokens := map[string]string{
		"nobody": "", "installation": "admin", "agent": s.expect(200, "POST", "/v1/clusters/a/tokens", "").TextOf("token"),
		"plan-only": mint("plan-only", `"roles": ["admin"], "planOnly": true`),
		"stranger":  mint("stranger", `"roles": ["admin"]`, v1.WorkspaceHeader, "other"),
	}
	for _, role := range v1.Roles() {
		tokens[string(role)] = mint(string(role), fmt.Sprintf(`"roles": [%q]`, role))
	}
	for _, op := range s.routes() {
		callers, listed := allowed(op)
		if !listed {
			t.Errorf("nothing says who may use %s", op.id)
		}
		queries := []string{"?how=forget&from=1&to=1&site=x&template=a&version=1"}
		if callers == "admin" {
			queries = append(queries, "?global=true")
		}
		for i, query := range queries {
			for caller, token := range tokens {
				may := slices.Contains(strings.Fields(callers), caller) && i == 0 || caller == "installation" && callers != "agent"
				status, reply := s.send(op.method, parameter.ReplaceAllString(op.path, "1")+query, token, "{}", v1.WorkspaceHeader, "default")
				if (status == http.StatusUnauthorized) != (caller == "nobody") || (status == http.StatusForbidden) != (!may && caller != "nobody") || status >= 500 || status == 0 {
					t.Errorf("%s %s%s as %s: %d %.200s", op.method, op.path, query, caller, status, reply)
				}
			}
		}
	}
}

func TestAMarkerSecretIsFoundNowhere(t *testing.T) {
	const marker = "marker7f3a9c"
	s := serve(t, httpapi.OIDC{})
	var seen strings.Builder
	send := func(method, path, token, body string) string {
		_, reply := s.send(method, path, token, body)
		seen.WriteString(reply)
		return reply
	}
	documents := func(n, port string) string {
		return strings.Replace(applying(
			`kind: Catalog, metadata: {name: a}, spec: {use: shared, fields: [{key: key, type: string, format: password}], records: [{name: r, values: {key: `+marker+n+`}}]}`,
			`kind: Template, metadata: {name: a}, spec: {version: 1, groups: [{name: g, body: '{apiVersion: v1, kind: Service, metadata: {name: s, annotations:
			  {plain: "{{ .pw }}", encoded: "{{ b64enc .pw }}", record: "{{ .r.key }}"}}, spec: {ports: [{port: {{ if .bad }}{{ .pw }}{{ else }}1{{ end }} }]}}'}],
			  parameters: [{key: pw, type: string, format: password, unique: true, maxLength: 30}, {key: r, catalog: a}, {key: bad, type: boolean}]}`,
			`kind: Cluster, metadata: {name: a}, spec: {template: {name: a, version: 1}, values: {r: r, bad: `+port+`, pw: `+marker+n+`}}`), `{`, `{"source": "git", `, 1)
	}
	send("POST", "/v1/plans", "admin", documents("1", "false"))
	send("POST", "/v1/plans", "admin", documents("2", "false"))
	plan := s.expect(200, "GET", "/v1/rollouts", "").Get("items").Items[0].TextOf("id")
	for _, refused := range []string{documents("3", "true"), documents(strings.Repeat("4", 30), "false"), `{"documents": "` + marker + `"}`, `{"then": ` + marker} {
		if status, _ := s.send("POST", "/v1/plans", "admin", refused); status != http.StatusUnprocessableEntity {
			t.Fatalf("got %d for %s", status, refused)
		}
		send("POST", "/v1/plans", "admin", refused)
	}
	send("POST", "/v1/plans", "admin", `{"undo": "`+plan+`"}`)
	send("GET", "/v1/me", marker, "")
	if got := s.expect(200, "POST", "/v1/clusters/a/secrets/pw/reveal", "").TextOf("value"); got != marker+"2" {
		t.Fatalf("the marker is not stored: %s", got)
	}
	for _, op := range s.routes() {
		for _, name := range []string{"a", plan} {
			if op.method == "GET" {
				send("GET", parameter.ReplaceAllString(strings.Replace(op.path, "{number}", "2", 1), name)+"?from=1&to=1&template=a&version=1", "admin", "")
			}
		}
	}
	send("GET", "/metrics", "", "")
	if got := send("POST", "/v1/previews/cluster", "admin", `{"stored": true, "cluster": `+send("GET", "/v1/clusters/a", "admin", "")+`}`); !strings.Contains(got, `"offers"`) {
		t.Errorf("got %s", got)
	}

	places := map[string]string{"the replies": seen.String(), "the log": s.log.String()}
	files := must(filepath.Glob(filepath.Join(filepath.Dir(s.database), "*")))
	if db.IsURL(s.database) { // Its write-ahead log has all that was written.
		files = must(filepath.Glob(filepath.Join(lab.SharedPostgres(t).Data(), "pg_wal", "0*")))
	}
	for _, file := range files {
		places[file] = string(must(os.ReadFile(file)))
	}
	for place, text := range places {
		if strings.Contains(text, marker) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(marker))) {
			t.Errorf("the marker is in %s: %s", place, regexp.MustCompile(".{0,80}"+marker).FindString(text))
		}
	}
	if len(files) == 0 || !strings.Contains(seen.String(), `"action":"reveal"`) {
		t.Error("the database or the audit log has not been looked at")
	}
}

func TestTheStreamTellsOfChangesInItsWorkspaceOnly(t *testing.T) {
	s := withCluster(t)
	s.expect(200, "PUT", "/v1/workspaces/other", "")
	response, err := s.Client().Do(s.request("GET", "/v1/events", "admin", ""))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	lines := bufio.NewScanner(response.Body)
	next := func() string {
		for lines.Scan() && !strings.HasPrefix(lines.Text(), "data: ") {
			continue
		}
		return lines.Text()
	}
	first := next()
	s.expect(200, "POST", "/v1/plans", applying("kind: Template, metadata: {name: elsewhere}, spec: {version: 1}"), v1.WorkspaceHeader, "other")
	s.expect(204, "POST", "/v1/clusters/a/pause", "")
	if got, want := first+" "+next(), `data: {} data: {"kind":"cluster","name":"a"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestReplies(t *testing.T) {
	send := withCluster(t).send
	for _, test := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"GET", "/healthz", "", 200, "ok"},
		{"GET", "/readyz", "", 200, "ok"},
		{"GET", "/metrics", "", 200, "slipway_http_requests_total"},
		{"GET", "/v1/clusters?selector=env%3Dprod", "", 200, `{"items":[]}`},
		{"GET", "/v1/clusters?selector=%3D%3D", "", 400, "invalid selector"},
		{"GET", "/v1/clusters/b", "", 404, `no cluster \"b\"`},
		{"GET", "/metrics", "", 200, `slipway_clusters{health="Unknown",sync="Pending"} 1`},
		{"GET", "/v1/clusters?sort=size", "", 400, "sort by name"},
		{"GET", "/v1/clusters?continue=%21", "", 400, "continue is not"},
		{"GET", "/v1/templates?limit=1&continue=1", "", 200, `{"items":[],"total":1}`},
		{"POST", "/v1/plans", `{"expect": {"a": 2}}`, 409, "is at release 1, not 2"},
		{"POST", "/v1/tokens", `{"name": "` + strings.Repeat("x", 1<<20) + `"}`, 413, "too large"},
		{"DELETE", "/v1/clusters/a", "", 422, "query.how"},
		{"DELETE", "/v1/templates/t", "", 409, "is used by"},
		{"POST", "/v1/plans", `{"documents": [`, 422, "JSON"},
		{"POST", "/v1/plans", `{"then": "strat"}`, 400, "then must be"},
		{"POST", "/v1/plans", `{"documents": [{}, {"content": 1}]}`, 422, "not a Slipway document"},
		{"POST", "/v1/plans", `{"documents": [{"content": {"apiVersion": "slipway.dev/v1", "kind": "Template", "metadata": {"name": "u"},
		  "spec": {"version": 1, "groups": [{"name": "g", "body": "\n{{ .x }}"}]}}}]}`, 422, `"file":"g","line":2,"field":"x"`},
	} {
		if status, reply := send(test.method, test.path, "admin", test.body); status != test.status || !strings.Contains(reply, test.want) {
			t.Errorf("%s %s %.100s: got %d %.300s", test.method, test.path, test.body, status, reply)
		}
	}
}
