package e2e

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-fleet/slipway/test/lab"
)

// release gives the cluster the ConfigMaps with the numbers from first up to end, in a namespace.
func (s site) release(namespace string, first, end int) {
	s.Helper()
	file := filepath.Join(s.Dir, "fleet.yaml")
	s.ok(os.WriteFile(file, fmt.Appendf(nil, `
apiVersion: slipway.dev/v1
kind: Template
metadata: {name: t}
spec:
  version: 1
  parameters: [{key: first, type: number}, {key: end, type: number}]
  groups:
    - name: main
      body: |
        {{- range untilStep .first .end 1 }}
        ---
        {apiVersion: v1, kind: ConfigMap, metadata: {name: "c{{ . }}", namespace: %s}}
        {{- end }}
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: c}, spec: {template: {name: t, version: 1}, values: {first: %d, end: %d}}}
`, namespace, first, end), 0o600))
	s.slipway("apply", "-f", file, "--yes")
}

// killAt runs an agent through a proxy, and kills it once the API server has
// carried out its nth such request for a ConfigMap, before it hears the answer.
func (s site) killAt(plane *lab.ControlPlane, method string, n int64) {
	s.Helper()
	target, err := url.Parse(plane.Config.Host)
	s.ok(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(plane.Config)
	s.ok(err)
	var count atomic.Int64
	reached, killed := make(chan struct{}), make(chan struct{})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ModifyResponse = func(response *http.Response) error {
		if r := response.Request; r.Method == method && strings.Contains(r.URL.Path, "/configmaps/") {
			if seen := count.Add(1); seen >= n {
				if seen == n {
					close(reached)
				}
				<-killed
			}
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	defer close(killed)
	through := &lab.ControlPlane{Kubeconfig: filepath.Join(s.Dir, "proxy.kubeconfig")}
	s.ok(os.WriteFile(through.Kubeconfig, fmt.Appendf(nil,
		`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, front.URL), 0o600))

	agent := s.agent("c", through)
	defer agent.Kill()
	select {
	case <-reached:
	case <-time.After(time.Minute):
		s.Fatalf("the agent sent only %d of %d requests", count.Load(), n)
	}
}

func TestAnAgentThatIsKilledConvergesAndDeletesNothingWrongly(t *testing.T) {
	parallel(t, 0)
	s, plane := newSite(t), planes[0]
	s.kubectl(plane, "create", "namespace", "crash")
	s.kubectl(plane, "create", "configmap", "foreign", "-n", "crash")
	s.expect(plane, "configmap kube-root-ca.crt -n crash", ".kind", "ConfigMap")
	foreign := []string{"foreign=", "kube-root-ca.crt="}
	live := func() []string {
		return strings.Fields(s.kubectl(plane, "get", "configmaps", "-n", "crash", "-o", `jsonpath={range .items[*]}{.metadata.name}={.metadata.uid} {end}`))
	}
	// converge lets an agent finish, and checks that exactly the wanted objects are there, each still the one that it was.
	converge := func(first, end int) {
		t.Helper()
		before := live()
		agent := s.agent("c", plane)
		s.slipway("wait", "cluster", "c", "--timeout", "2m")
		agent.Stop()
		after, wanted := live(), slices.Clone(foreign)
		for i := first; i < end; i++ {
			wanted = append(wanted, fmt.Sprintf("c%d=", i))
		}
		for _, name := range wanted {
			named := func(entry string) bool { return strings.HasPrefix(entry, name) }
			if old, now := slices.IndexFunc(before, named), slices.IndexFunc(after, named); now < 0 || old >= 0 && before[old] != after[now] {
				t.Errorf("%s is missing, or has been recreated", name)
			}
		}
		if len(after) != len(wanted) {
			t.Errorf("got %v", after)
		}
	}

	s.release("crash", 0, 60)
	s.killAt(plane, http.MethodPatch, 20)
	if n := len(live()) - len(foreign); n < 20 || n > 40 {
		t.Fatalf("%d objects are there, so the kill was not in the middle of the apply", n)
	}
	s.release("crash", 10, 60) // It drops objects that the killed agent made, but never got to record.
	converge(10, 60)

	s.release("crash", 30, 60)
	s.killAt(plane, http.MethodDelete, 10)
	if n := len(live()) - len(foreign); n != 40 {
		t.Fatalf("%d objects are there, so the kill was not in the middle of the prune", n)
	}
	converge(30, 60)
}

// The server's name resolves nowhere, so only the proxy, which sends all to the server on loopback, can reach it.
func TestTheAgentHonoursProxyVariables(t *testing.T) {
	parallel(t, 1)
	s, plane := newSite(t, "--tls", "--url", "https://slipway.invalid"), planes[1]
	s.kubectl(plane, "create", "namespace", "proxied")
	var tunnels sync.WaitGroup
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server, err := new(net.Dialer).DialContext(r.Context(), "tcp", s.Listen)
		if err != nil || r.Method != http.MethodConnect || r.Host != "slipway.invalid:443" {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		for from, to := range map[net.Conn]net.Conn{client: server, server: client} {
			tunnels.Go(func() {
				_, _ = io.Copy(to, from)
				_ = to.Close()
			})
		}
	}))
	defer tunnels.Wait()
	defer proxy.Close()
	defer s.Stop()
	s.Env = append(s.Env, "HTTPS_PROXY="+proxy.URL)

	s.release("proxied", 0, 1)
	s.agent("c", plane)
	s.expect(plane, "configmap c0 -n proxied", ".kind", "ConfigMap")
}
