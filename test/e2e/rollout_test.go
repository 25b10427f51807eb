package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// shop is a version of a template. The API server refuses a port above 65535, which no offline check knows.
func shop(version, port int, key, migrations string) string {
	return fmt.Sprintf(`---
apiVersion: slipway.dev/v1
kind: Template
metadata: {name: shop}
spec:
  version: %d
  parameters: [{key: %[3]s, type: string}]
  migrations: [%[4]s]
  groups:
  - name: main
    body: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {version: "%[1]d", host: "{{ .%[3]s }}"}}
      ---
      {apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {clusterIP: None, ports: [{port: %[2]d}]}}
`, version, port, key, migrations)
}

const staged = `---
apiVersion: slipway.dev/v1
kind: RolloutPolicy
metadata: {name: default}
spec:
  grace: 1s
  waves:
  - {name: canary, selector: {matchLabels: {env: canary}}, soak: 3s}
  - {name: staging, selector: {matchLabels: {env: staging}}}
  - {name: production, approval: manual}
`

// receiver is a webhook that checks signatures, and fails the first time that it is called.
type receiver struct {
	mutex  sync.Mutex
	calls  int
	events []string
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	body, _ := io.ReadAll(request.Body)
	verifier, _ := standardwebhooks.NewWebhookRaw([]byte("a secret for webhooks"))
	var event v1.Event
	if r.calls++; r.calls == 1 || verifier.Verify(body, request.Header) != nil || json.Unmarshal(body, &event) != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	r.events = append(r.events, fmt.Sprint(event.Type, " ", event.Data.Plan))
}

func (r *receiver) await(t *testing.T, event v1.EventType, plan string) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		r.mutex.Lock()
		events := slices.Clone(r.events)
		r.mutex.Unlock()
		if slices.Contains(events, fmt.Sprint(event, " ", plan)) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("got %v, want %s of %s", events, event, plan)
		}
	}
}

func TestABadVersionHaltsAtTheCanaryAndIsUndone(t *testing.T) {
	parallel(t, 0, 1, 2)
	var webhook receiver
	endpoint := httptest.NewServer(&webhook)
	defer endpoint.Close()
	flags := []string{"--webhook", endpoint.URL, "--sweep-interval", "500ms"}
	s, names := newSite(t, flags...), []string{"canary", "staging", "production"}
	canary, staging, production := planes[0], planes[1], planes[2]
	documents := staged + shop(1, 80, "host", "") + shop(2, 70000, "domain", "{from: 1, rename: {host: domain}}") + shop(3, 8080, "domain", "")
	for _, name := range names {
		documents += fmt.Sprintf("---\n{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: %s, labels: {env: %[1]s}}, spec: {template: {name: shop, version: 1}, values: {host: %[1]s}}}\n", name)
	}
	file := filepath.Join(s.Dir, "fleet.yaml")
	s.ok(os.WriteFile(file, []byte(documents), 0o600))
	s.slipway("apply", "-f", file, "--yes")
	for i, name := range names {
		s.agent(name, planes[i])
	}
	s.slipway(append([]string{"wait", "cluster", "--timeout", "2m"}, names...)...)
	planOf := func(out string) string { return regexp.MustCompile(`Plan (\w+):`).FindStringSubmatch(out)[1] }
	says := func(out string, wants ...string) {
		t.Helper()
		for _, want := range wants {
			if !strings.Contains(out, want) {
				t.Fatalf("want %q in:\n%s", want, out)
			}
		}
	}
	written := func() (versions string) {
		for _, plane := range planes[1:] {
			versions += s.kubectl(plane, "get", "configmap/shop", "service/shop", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
		}
		return versions
	}
	before := written()

	bad := filepath.Join(s.Dir, "bad.yaml")
	s.ok(os.WriteFile(bad, []byte(shop(2, 70000, "domain", "{from: 1, rename: {host: domain}}")), 0o600))
	says(s.exits(1, "plan", "-f", bad, "--upgrade", "--live"), "The dry run is refused in 3 clusters", "between 1 and 65535")

	out := s.exits(1, "upgrade", "shop", "--to", "2", "--yes", "--wait")
	halted := planOf(out)
	says(out, "cluster canary failed in wave canary", "between 1 and 65535", "slipway rollout undo "+halted)
	s.expect(canary, "configmap shop", ".data.version", "2")
	webhook.await(t, v1.EventRolloutHalted, halted)

	s.slipway("rollout", "undo", halted, "--wait", "--timeout", "2m")
	s.expect(canary, "configmap shop", ".data.version", "1")
	says(s.slipway("apply", "-f", file, "--yes"), "No changes.")
	says(s.slipway("cluster", "history", "canary"), "undo of "+halted)
	if after := written(); after != before || strings.Count(s.slipway("cluster", "history", "production"), "shop v") != 1 {
		t.Fatalf("staging or production was touched: %s, then %s", before, after)
	}

	// A good version goes through, though the server is killed during the soak and again at the gate.
	good := planOf(s.slipway("upgrade", "shop", "--to", "3", "--yes"))
	s.expect(canary, "configmap shop", ".data.version", "3")
	crash := func() {
		s.Server.Kill()
		s.ok(s.Start(t.Context(), flags...))
	}
	crash()
	says(s.exits(3, "rollout", "status", "--timeout", "2m"), "staging: staging: Passed", "wave production waits for approval")
	webhook.await(t, v1.EventApprovalNeeded, good)
	s.expect(staging, "service shop", ".spec.ports[0].port", "8080")
	s.expect(production, "service shop", ".spec.ports[0].port", "80")
	crash()
	says(s.slipway("approve", good, "--wait", "--timeout", "2m"), "3 of 3 clusters passed")
	s.expect(production, "configmap shop", ".data", `{"host":"production","version":"3"}`)
	webhook.await(t, v1.EventRolloutCompleted, good)
	if history := s.slipway("cluster", "history", "staging"); strings.Count(history, "shop v3") != 1 {
		t.Errorf("got\n%s", history)
	}
}

func TestWithNoPolicyACanaryGoesFirstAndAnOldFailureIsExcused(t *testing.T) {
	parallel(t, 0, 1)
	s, names := newSite(t), []string{"dev", "prod"}
	file := filepath.Join(s.Dir, "fleet.yaml")
	write := func(version int, host string) {
		documents := shop(1, 70000, "host", "") + shop(2, 70001, "host", "")
		for _, name := range names {
			const cluster = "---\n{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: %s}, spec: {template: {name: shop, version: %d}, values: {host: %s}}}\n"
			documents += fmt.Sprintf(cluster, name, version, host)
		}
		s.ok(os.WriteFile(file, []byte(documents), 0o600))
	}
	write(1, "old")
	s.slipway("apply", "-f", file, "--yes")
	for i, name := range names {
		s.agent(name, planes[i])
		s.expect(planes[i], "configmap shop", ".data.host", "old")
		s.eventually(name+" reports its refused Service", func() bool { return strings.Contains(s.slipway("describe", "cluster", name), "65535") })
	}

	write(1, "new")
	out := s.slipway("apply", "-f", file, "--yes", "--wait", "--timeout", "2m")
	for _, want := range []string{"failing already: clusters dev, prod", "canary: cluster dev", "2 of 2 clusters passed"} {
		if !strings.Contains(out, want) {
			t.Fatalf("want %q in:\n%s", want, out)
		}
	}

	write(2, "new") // That changes the Service, so its failure counts.
	if out := s.exits(1, "apply", "-f", file, "--yes", "--wait", "--timeout", "2m"); !strings.Contains(out, "cluster dev failed in wave canary") {
		t.Fatalf("got\n%s", out)
	}
	s.expect(planes[1], "configmap shop", ".data", `{"host":"new","version":"1"}`)
}
