package httpapi_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/server/httpapi"
)

// poller is the agent of cluster a, which has its first release.
type poller struct {
	*site
	agent *client.Client
	poll  v1.PollRequest
	// connections counts those that it has opened. stop is the server's shutdown.
	connections atomic.Int64
	stop        func()
}

type protocol struct{ tls, http2, closes bool }

func newPoller(t *testing.T, over protocol) *poller {
	p := &poller{site: withCluster(t), poll: v1.PollRequest{ClusterUID: "a"}}
	stopping, stop := context.WithCancel(t.Context())
	p.stop = stop
	p.Server = httptest.NewUnstartedServer(httpapi.New(stopping, httpapi.Config{Services: p.services, Log: slog.New(slog.DiscardHandler)}))
	t.Cleanup(p.Close)
	if p.EnableHTTP2 = over.http2; over.tls {
		p.StartTLS()
	} else {
		p.Start()
	}
	transport := p.Client().Transport.(*http.Transport).Clone()
	transport.DisableKeepAlives = over.closes
	p.agent = must(client.New(client.Config{Server: p.URL, Token: client.StaticToken(p.newToken()), Transport: transport}))
	first := must(p.call(0))
	p.poll.ReleaseID, p.poll.Cluster = first.ReleaseID, first.UUID
	return p
}

func (p *poller) newToken() string {
	return must(p.admin().Clusters().CreateAgentToken(p.Context(), "a", v1.AgentTokenRequest{})).Token
}

func (p *poller) admin() *client.Client {
	return must(client.New(client.Config{Server: p.URL, Token: client.StaticToken("admin"), Transport: p.Client().Transport}))
}

func (p *poller) call(seconds int) (*v1.Release, error) {
	trace := &httptrace.ClientTrace{ConnectStart: func(string, string) { p.connections.Add(1) }}
	poll := p.poll
	poll.Wait = seconds
	return p.agent.Agent().Poll(httptrace.WithClientTrace(p.Context(), trace), poll)
}

// callDuring does something once the poll waits.
func (p *poller) callDuring(act func()) (release *v1.Release, err error) {
	answered := make(chan struct{})
	go func() {
		release, err = p.call(60)
		close(answered)
	}()
	waits := func(context.Context) (bool, error) {
		_, metrics := p.send("GET", "/metrics", "", "")
		return strings.Contains(metrics, "\nslipway_agent_polls 1\n"), nil
	}
	if err := wait.PollUntilContextTimeout(p.Context(), 5*time.Millisecond, time.Minute, true, waits); err != nil {
		p.Fatal(err)
	}
	act()
	<-answered
	return release, err
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[*v1.Error](err); ok {
		return refused.Status
	}
	return 0
}

func TestAWaitingPollIsAnsweredAndKeepsItsConnection(t *testing.T) {
	for name, over := range map[string]protocol{
		"HTTP/1": {}, "HTTP/1 with TLS": {tls: true}, "HTTP/2": {tls: true, http2: true}, "without keep-alive": {closes: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPoller(t, over)
			if release, err := p.call(1); release != nil || err != nil {
				t.Fatalf("with nothing new, got %v, %v", release, err)
			}
			release, err := p.callDuring(func() {
				p.expect(200, "POST", "/v1/plans", applying("kind: Cluster, metadata: {name: a}, spec: {title: new, template: {name: t, version: 1}}"))
			})
			if err != nil || release.Number != 2 || release.Checksum != release.ComputeChecksum() {
				t.Fatalf("after a change, got %+v, %v", release, err)
			}
			p.poll.ReleaseID = release.ReleaseID
			if _, err := p.callDuring(p.stop); statusOf(err) != http.StatusServiceUnavailable {
				t.Errorf("in a shutdown, got %v", err)
			}
			if opened := p.connections.Load(); opened != 1 && !over.closes {
				t.Errorf("it has opened %d connections", opened)
			}
		})
	}
}

func TestAWaitingPollGetsNothingOnceItsClusterIsDeleted(t *testing.T) {
	p := newPoller(t, protocol{})
	_, err := p.callDuring(func() { p.expect(204, "DELETE", "/v1/clusters/a?how=forget", "") })
	if statusOf(err) != http.StatusUnauthorized {
		t.Errorf("got %v", err)
	}
}
