package httpapi_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/httpapi"
	"github.com/slipway-fleet/slipway/internal/server/services"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.WithDatabases(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is a server on loopback, whose admin's token is "admin".
type site struct {
	*testing.T
	*httptest.Server
	database string
	services *services.Services

	mutex sync.Mutex
	log   bytes.Buffer
}

func (s *site) Write(text []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.log.Write(text)
}

func serve(t *testing.T, oidc httpapi.OIDC) *site {
	t.Helper()
	s := &site{T: t, Server: httptest.NewUnstartedServer(nil), database: lab.Database(t)}
	log := slog.New(slog.NewTextHandler(s, nil))
	database := must(db.Open(t.Context(), db.Config{Location: s.database, Box: must(seal.New(seal.NewKey()))}))
	address := must(url.Parse("http://" + s.Listener.Addr().String()))
	s.services = services.New(database, services.Config{URL: address, Log: log, Webhooks: []string{"http://127.0.0.1:1"}})
	if err := s.setAdminToken("admin"); err != nil {
		t.Fatal(err)
	}
	s.Config.Handler = httpapi.New(t.Context(), httpapi.Config{Services: s.services, Log: log, OIDC: oidc})
	s.Start()
	t.Cleanup(func() {
		s.Close()
		_ = s.services.DB.Close()
	})
	return s
}

func (s *site) setAdminToken(token string) error {
	return s.services.Access.SetAdminToken(auth.AsServer(s.Context(), auth.Everywhere), token)
}

// request has a token in both headers, and more headers as names and values.
func (s *site) request(method, path, token, body string, headers ...string) *http.Request {
	r := must(http.NewRequestWithContext(s.Context(), method, s.URL+path, strings.NewReader(body)))
	if token != "" {
		headers = append(headers, "Authorization", "Bearer "+token, "X-Auth-Token", token)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func do(c *http.Client, r *http.Request) (status int, reply string) {
	response, err := c.Do(r)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	if response.Header.Get("Content-Type") == "text/event-stream" {
		return response.StatusCode, ""
	}
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (s *site) send(method, path, token, body string, headers ...string) (status int, reply string) {
	return do(s.Client(), s.request(method, path, token, body, headers...))
}

// expect sends a request as the admin, and returns its reply.
func (s *site) expect(want int, method, path, body string, headers ...string) *v1.Node {
	s.Helper()
	status, reply := s.send(method, path, "admin", body, headers...)
	if status != want {
		s.Fatalf("%s %s: got %d, want %d: %s", method, path, status, want, reply)
	}
	var node v1.Node
	_ = node.UnmarshalJSON([]byte(reply))
	return &node
}

const head = "{apiVersion: slipway.dev/v1, "

// applying is the body of a request that starts documents.
func applying(docs ...string) string {
	nodes, problems := document.Parse("f.yaml", []byte(head+strings.Join(docs, "}\n---\n"+head)+"}"))
	if problems != nil {
		panic(problems)
	}
	change := v1.Change{Then: v1.ThenStart}
	for _, node := range nodes {
		change.Documents = append(change.Documents, v1.Locate(node))
	}
	return string(must(json.Marshal(change)))
}

// withCluster returns a server with a cluster named a, made with plain JSON as a script would.
func withCluster(t *testing.T) *site {
	s := serve(t, httpapi.OIDC{})
	s.expect(200, "POST", "/v1/plans", `{"then": "start", "fromTheFuture": 1, "documents": [
	  {"content": {"apiVersion": "slipway.dev/v1", "kind": "Template", "metadata": {"name": "t"}, "spec": {"version": 1}}},
	  {"content": {"apiVersion": "slipway.dev/v1", "kind": "Cluster", "metadata": {"name": "a"}, "spec": {"template": {"name": "t", "version": 1}}}}]}`)
	return s
}

type operation struct{ method, path, id string }

// routes returns the route table, from the server's own description.
func (s *site) routes() (all []operation) {
	for _, path := range s.expect(200, "GET", "/v1/openapi.json", "").Get("paths").Items {
		for _, method := range path.Items {
			if !strings.HasPrefix(path.Key, "/auth/") { // Those come before any right, and have tests of their own.
				all = append(all, operation{strings.ToUpper(method.Key), strings.Replace(path.Key, "{kind}", "catalog", 1), method.TextOf("operationId")})
			}
		}
	}
	return all
}
