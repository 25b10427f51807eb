package services_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/seal"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/server/access"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/services"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.WithDatabases(m)) }

var admin = auth.System("admin", auth.DefaultWorkspace)

// server is the services of a real database, with a clock that the test moves.
type server struct {
	*services.Services
	t *testing.T
	// ctx is the admin's.
	ctx            context.Context
	database, keys string
	config         services.Config
	now            time.Time
	// online holds the token of each cluster whose agent is running.
	online map[string]string
}

func asAdmin(t *testing.T) context.Context { return auth.WithCaller(t.Context(), admin) }

func (s *server) asCaller(caller auth.Caller) context.Context { return auth.WithCaller(s.ctx, caller) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newServer returns a test's first server. Servers share nothing, so the test runs beside the others.
func newServer(t *testing.T) *server {
	t.Helper()
	t.Parallel()
	return anotherServer(t)
}

func anotherServer(t *testing.T) *server {
	t.Helper()
	s := &server{t: t, ctx: asAdmin(t), database: lab.Database(t), keys: seal.NewKey(), now: time.Now().UTC().Truncate(time.Second), online: map[string]string{}}
	s.config = services.Config{URL: must(url.Parse("https://slipway.example.org")), CABundle: func() string { return "Y2E=" }}
	s.open()
	t.Cleanup(func() { _ = s.DB.Close() })
	return s
}

// chunkSize is small, so that ordinary tests cross the bounds of transactions. SLIPWAY_TEST_CHUNK_SIZE sets another.
func chunkSize() int {
	size, _ := strconv.Atoi(os.Getenv("SLIPWAY_TEST_CHUNK_SIZE"))
	return cmp.Or(size, 2)
}

func (s *server) openWith(keys string) (*db.DB, error) {
	return db.Open(s.ctx, db.Config{Location: s.database, Box: must(seal.New(keys)), Now: func() time.Time { return s.now }, ChunkSize: chunkSize()})
}

func (s *server) open() {
	s.Services = services.New(must(s.openWith(s.keys)), s.config)
}

func (s *server) restart() {
	_ = s.DB.Close()
	s.open()
}

func change(then v1.Then, docs ...string) v1.Change {
	nodes, problems := document.Parse("f.yaml", []byte(strings.Join(docs, "\n---\n")))
	if problems != nil {
		panic(problems)
	}
	c := v1.Change{Then: then}
	for _, node := range nodes {
		c.Documents = append(c.Documents, v1.Locate(node))
	}
	return c
}

func (s *server) try(docs ...string) (*v1.Plan, error) {
	return s.Planner.Plan(s.ctx, change(v1.ThenStart, docs...))
}

func (s *server) expect(want v1.PlanState, docs ...string) *v1.Plan {
	s.t.Helper()
	p, err := s.try(docs...)
	if err != nil || p.State != want {
		s.t.Fatalf("got %+v, %v; want a plan that is %s", p, err, want)
	}
	return p
}

func (s *server) apply(docs ...string) *v1.Plan {
	s.t.Helper()
	return s.expect(v1.PlanReleased, docs...)
}

func (s *server) propose(docs ...string) string {
	return must(s.Planner.Plan(s.ctx, change(v1.ThenPropose, docs...))).ID
}

func (s *server) approve(id string) (*v1.Plan, error) {
	return s.Plans.Approve(s.ctx, id, v1.Approval{})
}

func (s *server) refused(err error, want string) {
	s.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		s.t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func (s *server) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func second[T any](_ T, err error) error { return err }

// as returns the context of a request with a token.
func (s *server) as(token string) (context.Context, error) {
	caller, err := s.Access.Authenticate(s.ctx, access.Credentials{Token: token})
	return s.asCaller(caller), err
}

func (s *server) poll(token string, poll v1.PollRequest) (*v1.Release, error) {
	agent, err := s.as(token)
	if err != nil {
		return nil, err
	}
	release, wait, err := s.Agents.Poll(agent, poll)
	if wait == nil {
		return release, err
	}
	<-wait.Woken
	return wait.Release()
}

func (s *server) token(cluster string) string {
	return must(s.Clusters.CreateAgentToken(s.ctx, cluster, v1.AgentTokenRequest{})).Token
}

// release returns what a new agent of the cluster would get.
func (s *server) release(cluster string) *v1.Release {
	return must(s.poll(s.token(cluster), v1.PollRequest{ClusterUID: cluster}))
}

// released returns the field v of the first object in the cluster's release.
func (s *server) released(cluster string) string {
	var object struct{ V string }
	s.ok(json.Unmarshal(s.release(cluster).Groups[0].Objects[0].JSON, &object))
	return object.V
}

func (s *server) expectReleased(cluster, want string) {
	s.t.Helper()
	if got := s.released(cluster); got != want {
		s.t.Fatalf("cluster %s has %q, want %q", cluster, got, want)
	}
}

// report is the agent of cluster a reporting.
func (s *server) report(report v1.Report) {
	s.ok(s.Agents.Report(must(s.as(s.token("a"))), report))
}

func (s *server) status(cluster string) v1.ClusterStatus {
	return must(s.Clusters.Get(s.ctx, cluster)).Status
}

const head = "{apiVersion: slipway.dev/v1, "

// template prints one object whose field v is the given text, and a namespace unless disk is false.
func template(version int, parameters, spec, v string) string {
	body := "apiVersion: a/v1\nkind: W\nmetadata: {name: w}\nv: \"" + v + "\"\n{{ if .disk }}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: disk}}\n{{ end }}"
	return fmt.Sprintf(head+`kind: Template, metadata: {name: t}, spec: {version: %d, parameters: [{key: disk, type: boolean, default: true}, %s], %s groups: [{name: main, body: %q}]}}`,
		version, parameters, spec, body)
}

var simple = template(1, "{key: v, type: string}", "", "{{ .v }}")

func cluster(name, values string) string {
	return fmt.Sprintf(head+`kind: Cluster, metadata: {name: %s}, spec: {template: {name: t, version: 1}, values: {%s}}}`, name, values)
}

func manual(cluster string) string {
	return strings.Replace(cluster, "values:", "approval: manual, values:", 1)
}

func catalog(ips ...string) string {
	var records []string
	for i, ip := range ips {
		records = append(records, fmt.Sprintf("{name: m%d, values: {ip: %s}}", i+1, ip))
	}
	return head + "kind: Catalog, metadata: {name: machines}, spec: {fields: [{key: ip, type: string, unique: true}], records: [" + strings.Join(records, ", ") + "]}}"
}

var hosted = template(1, "{key: h, catalog: machines, autoselect: true}", "", "{{ .h.ip }}")
