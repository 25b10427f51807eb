package agent

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestItKeepsEnforcingWhileTheServerIsOffline(t *testing.T) {
	w := newWorld(t)
	w.spec = "generated: [{key: seed, kind: password}],"
	// Two objects that do not compress, so that the release needs several Secrets.
	noise := `{{ $s := .seed }}{{ range 7000 }}{{ $s = sha512sum $s }}{{ $s }}{{ end }}`
	w.release(configMap("a", "<1 & 2>"), configMap("big-1", noise), configMap("big-2", strings.Replace(noise, ".seed", "upper .seed", 1)), configMap("big-3", strings.Replace(noise, ".seed", "lower .seed", 1)))
	w.startAgent()
	w.await(v1.SyncSynced)
	if secrets := w.agentSecrets(); len(secrets) < 3 {
		t.Errorf("the release fits in %v", secrets)
	}

	w.interceptServer(func(out http.ResponseWriter, _ *http.Request) bool {
		out.WriteHeader(http.StatusBadGateway)
		return true
	})
	w.startAgent()
	w.kubectl("delete", "configmap/a")
	w.awaitField("configmap/a", ".data.v", "<1 & 2>")

	w.release(configMap("a", "2"), configMap("big-1", ""), configMap("big-2", ""))
	w.interceptServer(nil)
	w.await(v1.SyncSynced)
	if secrets := w.agentSecrets(); len(secrets) != 2 {
		t.Errorf("the old release is still in %v", secrets)
	}
}

func TestASilentAgentBecomesNoData(t *testing.T) {
	w := running(t, configMap("a", "1"))
	w.stopAgent()
	seen := *w.status().LastSeen
	later := w.servicesAt(func() time.Time { return time.Now().Add(4 * time.Minute) })
	defer func() { w.ok(later.DB.Close()) }()
	s := must(later.Clusters.Get(w.asAdmin(), "c")).Status
	// Its last call may have been stored since.
	if s.Sync != v1.SyncNoData || s.Ready() || s.LastSeen.Before(seen) || s.LastSeen.After(time.Now()) {
		t.Errorf("got %+v", s)
	}
}

func TestADeadAPIServerIsNotReportedAsSynced(t *testing.T) {
	w := running(t, configMap("a", "1"))
	e, now := w.byHand(), time.Now()
	next := e.reconcile(t.Context(), now)
	w.locked(func() {
		w.atCluster = func(*http.Request) *http.Response { return answer(http.StatusServiceUnavailable, "") }
	})
	e.reconcile(t.Context(), next)
	if report := e.report(e.template); next.Sub(now) > probeInterval || report.Sync != v1.SyncFailed || !strings.Contains(report.Message, "API server") {
		t.Errorf("after %s: %+v", next.Sub(now), report)
	}
}

func answer(code int, body string) *http.Response {
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	recorder.WriteHeader(code)
	fmt.Fprint(recorder, body)
	return recorder.Result()
}

func TestATokenIsGoodForOneCluster(t *testing.T) {
	t.Parallel()
	t.Run("another cluster's token changes nothing here", func(t *testing.T) {
		w := running(t, configMap("a", "1"))
		w.stopAgent()
		change := v1.Change{Then: v1.ThenStart}
		if err := json.Unmarshal([]byte(`[{"content": {"apiVersion": "slipway.dev/v1", "kind": "Cluster", "metadata": {"name": "other"},
		  "spec": {"template": {"name": "t", "version": 1}, "groups": [{"name": "own", "body": "{apiVersion: v1, kind: Namespace, metadata: {name: other}}"}]}}}]`), &change.Documents); err != nil {
			t.Fatal(err)
		}
		must(w.services.Planner.Plan(w.asAdmin(), change))
		w.token = must(w.services.Clusters.CreateAgentToken(w.asAdmin(), "other", v1.AgentTokenRequest{})).Token
		w.written("")
		w.startAgent()
		w.eventually("it says why", func() bool { return strings.Contains(w.logged(), "this token is for cluster other") })
		if s := must(w.services.Clusters.Get(w.asAdmin(), "other")).Status; s.Sync != v1.SyncPending || s.LastSeen != nil || w.written("") != nil {
			t.Errorf("got %+v", s)
		}
	})
	t.Run("a token that has been used elsewhere is refused", func(t *testing.T) {
		w := newWorld(t)
		w.release(configMap("a", "1"))
		config := w.config()
		must(config.Server.Agent().Poll(t.Context(), v1.PollRequest{ClusterUID: "another-kubernetes-cluster"}))
		if err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), "--rebind") || w.written("") != nil {
			t.Fatalf("got %v", err)
		}
		w.token = must(w.services.Clusters.CreateAgentToken(w.asAdmin(), "c", v1.AgentTokenRequest{Rebind: true})).Token
		w.startAgent()
		w.await(v1.SyncSynced)
	})
	t.Run("a cluster that is forgotten is not pruned, and can join again", func(t *testing.T) {
		w := running(t, configMap("a", "1"))
		if err := w.services.Clusters.Delete(w.asAdmin(), "c", true); err != nil {
			t.Fatal(err)
		}
		w.release(configMap("b", "1"))
		w.eventually("its token is refused", func() bool { return strings.Contains(w.logged(), "revoked") })
		w.token = ""
		w.startAgent()
		w.await(v1.SyncSynced)
		w.awaitObject("a", v1.ResultKept, "")
		w.expectDeleted()
	})
}

func TestSecretsStayOutOfStatusesAndLogs(t *testing.T) {
	const old, marker = "OldMarkerPassw0rd", "NewMarkerPassw0rd"
	pod := `{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: NS}, spec: {containers: [{name: a, image: a, env: [{name: DSN, value: "db://app:{{ .pw }}@db"}]}]}}`
	w := newWorld(t)
	w.spec, w.values = "parameters: [{key: pw, type: string, format: password}],", "pw: "+old
	w.release(pod)
	w.startAgent()
	w.await(v1.SyncSynced)

	// The real API server quotes the Pod, old and new. For the Secret, a stand-in quotes the request as a webhook might.
	w.locked(func() {
		w.atCluster = func(r *http.Request) *http.Response {
			if r.Method != http.MethodPatch || !strings.HasSuffix(r.URL.Path, "/secrets/s") {
				return nil
			}
			echo := string(must(io.ReadAll(r.Body))) + fmt.Sprintf(" %s %x", marker, marker)
			return answer(http.StatusBadRequest, fmt.Sprintf(`{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 400, "reason": "BadRequest", "message": %q}`, echo))
		}
	})
	w.values = "pw: " + marker
	secret := `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, stringData: {a: ` + marker + `, b: %s}}`
	_, invalid := w.propose(group("name: main", fmt.Sprintf(secret, "1")))
	p := w.planned(v1.PlanReleased, group("name: main", pod, fmt.Sprintf(secret, `"1"`)))
	w.awaitObject("s", v1.ResultFailed, "400 BadRequest")
	w.awaitObject("p", v1.ResultNeedsReplacement, "spec")
	w.eventually("a plan waits", func() bool { return w.status().OpenPlan != "" })

	said := string(must(json.Marshal([]any{w.status(), p, must(w.services.Plans.List(w.asAdmin(), v1.PlanSearch{})), invalid.Error()}))) + w.logged()
	for _, text := range []string{old, marker, base64.StdEncoding.EncodeToString([]byte(marker)), fmt.Sprintf("%x", marker)} {
		if strings.Contains(said, text) {
			t.Errorf("%s is in %s", text, said)
		}
	}
}

func TestAPolicyThatLocksTheAgentOutCanBeTakenBack(t *testing.T) {
	policy := []string{
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: NS}, spec: {validations: [{expression: "false"}],
		  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets]}]}}}`,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: NS}, spec: {policyName: NS, validationActions: [Deny],
		  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + agentNamespace + `}}}}}`,
	}
	w := newWorld(t)
	w.release(append(policy, ballast())...)
	w.startAgent() // The policy may come into force before the agent has reported that it is synced.
	w.eventually("the policy is in force", func() bool {
		out, _ := w.run("", "create", "secret", "generic", "probe", "-n", agentNamespace, "--dry-run=server")
		return strings.Contains(out, "denied request")
	})
	w.kubectl("delete", "configmap/ballast-0")
	w.awaitField("configmap/ballast-0", ".kind", "ConfigMap")
	w.await(v1.SyncFailed)

	w.release(ballast())
	w.await(v1.SyncSynced)
}
