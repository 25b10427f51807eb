package operator_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/operator/syncer"
	"github.com/slipway-fleet/slipway/internal/server"
)

// served is a world with a real server, to whose default workspace NS is bound. The operator's token has the roles that the manual names.
type served struct {
	*world
	admin      *client.Client
	settings   server.Config
	stopServer func()
}

// newServed is for a test that defines no kind.
func newServed(t *testing.T) *served {
	t.Helper()
	return withServer(newWorldOn(t, plainPlanes))
}

func withServer(w *world) *served {
	t := w.T
	t.Helper()
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &served{world: w, settings: server.Config{Listen: free.Addr().String(), AdminToken: "the token of the first admin", Log: slog.New(slog.DiscardHandler)}}
	s.ok(free.Close())
	s.settings.Data = t.TempDir()
	s.admin = must(client.New(s.as(s.settings.AdminToken)))
	s.startServer()
	t.Cleanup(func() { s.stopServer() })
	token := must(s.admin.Tokens().Create(t.Context(), true, v1.AccessToken{Name: "operator", Roles: []v1.Role{v1.RoleAuthor, v1.RolePolicy}}))
	s.config.Sync = &syncer.Config{Server: s.as(token.Token), Bindings: map[string]string{s.ns: "default"}, Quiet: 200 * time.Millisecond, WebhookListen: "127.0.0.1:0"}
	return s
}

func (s *served) as(token string) client.Config {
	return client.Config{Server: "http://" + s.settings.Listen, Token: func() (string, error) { return token, nil }}
}

func (s *served) startServer() {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- server.Run(ctx, s.settings) }()
	s.stopServer = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil && !errors.Is(err, context.Canceled) {
			s.Errorf("the server ended with: %v", err)
		}
	})
	s.await(func() string { return complaint(s.admin.Auth().Identity(ctx)) })
}

func complaint(_ any, err error) string {
	if err != nil {
		return err.Error()
	}
	return ""
}

// propose applies documents as someone with the console or the commands would.
func (s *served) propose(source, documents string) error {
	_, err := s.admin.Plans().Propose(s.Context(), v1.Change{Source: source, Files: []v1.File{{Name: "f.yaml", Content: []byte(s.own(documents))}}, Then: v1.ThenStart})
	return err
}

// expectStored waits until a gjson path finds a value in what the server answers. An error counts as nothing.
func expectStored[T any](s *served, ask func(context.Context, string) (T, error), name, path, want string) {
	s.Helper()
	s.await(func() string {
		answer, err := ask(s.Context(), name)
		if got := gjson.GetBytes(tree.From(answer, v1.Position{}).AppendJSON(nil), path).String(); got != s.own(want) {
			return fmt.Sprintf("on the server, %s has %s=%q, want %q (%v)", name, path, got, want, err)
		}
		return ""
	})
}

// report plays a cluster's agent, once.
func (s *served) report(cluster string, state v1.Health) {
	s.Helper()
	agent := must(client.New(s.as(must(s.admin.Clusters().CreateAgentToken(s.Context(), cluster, v1.AgentTokenRequest{})).Token)))
	release := must(agent.Agent().Poll(s.Context(), v1.PollRequest{ClusterUID: cluster}))
	s.ok(agent.Agent().Report(s.Context(), v1.Report{Release: release.ReleaseID, Sync: v1.SyncSynced, Health: state}))
}

func (s *served) reason(object, want string) {
	s.Helper()
	s.expect(object, condition("Ready", "reason"), want)
}

func (s *served) approve(object string) {
	s.Helper()
	s.expect(object, condition("ApprovalNeeded", "status"), "True")
	_, id, _ := strings.Cut(s.get(object, condition("ApprovalNeeded", "message")), "slipway approve ")
	must(s.admin.Plans().Approve(s.Context(), id, v1.Approval{}))
}

// own returns a resource of one of Slipway's kinds. Its name may be followed by more metadata.
func own(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: slipway.dev/v1, kind: %s, metadata: {namespace: NS, name: %s}, spec: {%s}}", kind, name, spec)
}

// shop is a template that prints one value.
func shop(version int, more string) string {
	return own("Template", fmt.Sprint("shop-", version), fmt.Sprintf(`name: shop, version: %d, %s
		parameters: [{key: v, type: string, default: plain}, {key: token, type: string, format: password, optional: true}],
		groups: [{name: g, body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {v: {{ .v }}, of: v%[1]d}}"}]`, version, more))
}

func cluster(name, more string) string {
	return own("Cluster", name, "template: {name: shop, version: 1}, "+more)
}

const clusters = "clusters.slipway.dev NS/"
