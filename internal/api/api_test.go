package api_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slipway-fleet/slipway/internal/api"
	"github.com/slipway-fleet/slipway/internal/fleet"
	"github.com/slipway-fleet/slipway/internal/seal"
	"github.com/slipway-fleet/slipway/internal/store"
)

type call func(method, path, token, body string) (status int, reply string)

// serve returns a server with one cluster, made with plain JSON as a script would.
func serve(t *testing.T) call {
	t.Helper()
	box, _ := seal.New(seal.NewKey())
	s, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "db"), box)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	f := fleet.New(s, fleet.Config{URL: &url.URL{}, Now: time.Now})
	if err := f.SetAdminToken(t.Context(), "admin"); err != nil {
		t.Fatal(err)
	}
	handler := api.New(t.Context(), f, slog.New(slog.DiscardHandler), "test")
	send := func(method, path, token, body string) (int, string) {
		request, reply := httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body)), httptest.NewRecorder()
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		handler.ServeHTTP(reply, request)
		return reply.Code, reply.Body.String()
	}
	if status, reply := send("POST", "/v1/plans", "admin", `{"then": "start", "fromTheFuture": 1, "documents": [
	  {"content": {"apiVersion": "slipway.dev/v1", "kind": "Template", "metadata": {"name": "t"}, "spec": {"version": 1}}},
	  {"content": {"apiVersion": "slipway.dev/v1", "kind": "Cluster", "metadata": {"name": "a"}, "spec": {"template": {"name": "t", "version": 1}}}}]}`); status != http.StatusOK {
		t.Fatal(status, reply)
	}
	return send
}

func TestEveryRouteNeedsItsOwnKindOfToken(t *testing.T) {
	send := serve(t)
	var description struct{ Paths map[string]map[string]any }
	var agent struct{ Token string }
	_, text := send("GET", "/v1/openapi.json", "", "")
	_, token := send("POST", "/v1/clusters/a/tokens", "admin", "")
	if json.Unmarshal([]byte(text), &description) != nil || json.Unmarshal([]byte(token), &agent) != nil || len(description.Paths) < 10 {
		t.Fatal(text, token)
	}
	for route, methods := range description.Paths {
		right, wrong := "admin", agent.Token
		if strings.HasPrefix(route, "/agent_api/") {
			right, wrong = wrong, right
		}
		for method := range methods {
			method, path := strings.ToUpper(method), regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, "x")
			for token, want := range map[string]int{"": http.StatusUnauthorized, "guess": http.StatusUnauthorized, wrong: http.StatusForbidden} {
				if status, _ := send(method, path, token, "{}"); status != want {
					t.Errorf("%s %s with %q: got %d, want %d", method, route, token, status, want)
				}
			}
			if status, reply := send(method, path, right, "{}"); status == http.StatusUnauthorized || status == http.StatusForbidden || status >= 500 {
				t.Errorf("%s %s with its own token: %d %s", method, route, status, reply)
			}
		}
	}
}

func TestReplies(t *testing.T) {
	send := serve(t)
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
		{"DELETE", "/v1/clusters/a", "", 422, "query.how"},
		{"DELETE", "/v1/templates/t", "", 409, "is used by"},
		{"POST", "/v1/plans", `{"documents": [`, 422, "JSON"},
		{"POST", "/v1/plans", `{"then": "strat"}`, 400, "then must be"},
		{"POST", "/v1/plans", `{"documents": [{}, {"content": 1}]}`, 422, "not a Slipway document"},
		{"POST", "/v1/plans", `{"documents": [{"content": {"apiVersion": "slipway.dev/v1", "kind": "Template", "metadata": {"name": "u"},
		  "spec": {"version": 1, "groups": [{"name": "g", "body": "\n{{ .x }}"}]}}}]}`, 422, `"file":"g","line":2,"field":"x"`},
	} {
		if status, reply := send(test.method, test.path, "admin", test.body); status != test.status || !strings.Contains(reply, test.want) {
			t.Errorf("%s %s %s: got %d %.300s", test.method, test.path, test.body, status, reply)
		}
	}
}
