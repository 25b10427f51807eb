package attach

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/agent"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/test/lab"
)

// plane admits the agent's pod only with a quota, as GKE does.
var plane *lab.ControlPlane

func TestMain(m *testing.M) {
	status, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func run(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "slipway-attach-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	flags, err := lab.LimitCriticalPods(dir)
	if err != nil {
		return 0, err
	}
	plane, err = lab.StartCluster(context.Background(), filepath.Join(dir, "kubeconfig"), flags)
	if err != nil {
		return 0, err
	}
	return m.Run(), plane.Stop()
}

// fixture is a driver's view of the cluster. Its agent has a namespace that no other test uses.
type fixture struct {
	*testing.T
	*Cluster
	namespace string
	// withoutQuota gives the manifests of an older Slipway.
	withoutQuota bool
	// onControlPlane asks for a node that the cluster does not have.
	onControlPlane bool
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, namespace: strings.ToLower(rand.Text())}
	task := &provision.Task{
		Save: func(context.Context, provision.Machines) error { return nil },
		AgentToken: func(context.Context, string, string) (*v1.AgentToken, error) {
			return &v1.AgentToken{Token: "a token", URL: "https://slipway.example.org"}, nil
		},
	}
	kubeconfig, err := os.ReadFile(plane.Kubeconfig)
	f.ok(err)
	f.Cluster, err = Agent{Manifests: f.manifests}.Connect(task, string(kubeconfig), false)
	f.ok(err)
	return f
}

func (f *fixture) manifests(token v1.AgentToken, image, _ string) (objects []any, err error) {
	manifests, err := agent.Install{AgentToken: token, Image: image, OnControlPlane: f.onControlPlane}.Manifests()
	f.ok(err)
	text, err := json.Marshal(manifests)
	f.ok(err)
	f.ok(json.Unmarshal([]byte(strings.ReplaceAll(string(text), agent.Namespace, f.namespace)), &objects))
	return slices.DeleteFunc(objects, func(object any) bool { return f.withoutQuota && object.(map[string]any)["kind"] == "ResourceQuota" }), nil
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) kubectl(args ...string) string {
	f.Helper()
	out, err := plane.Kubectl(f.Context(), append(args, "-n", f.namespace)...).CombinedOutput()
	if err != nil {
		f.Fatalf("kubectl %v: %s", args, out)
	}
	return strings.TrimSpace(string(out))
}

// install does what a driver does.
func (f *fixture) install(image string) error {
	f.Helper()
	f.Image = image
	f.ok(f.Install(f.Context()))
	return f.AwaitPod(f.Context())
}

// awaitStatus waits until the cause or the problem has a text.
func (f *fixture) awaitStatus(text string) {
	f.Helper()
	var status PodStatus
	err := wait.PollUntilContextTimeout(f.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (_ bool, err error) {
		status, err = f.PodStatus(ctx)
		return strings.Contains(status.Cause+status.Problem, text), err
	})
	if err != nil {
		f.Fatalf("got %+v, want %q: %v", status, text, err)
	}
}

func (f *fixture) findings() string {
	f.Helper()
	f.task.Findings = nil
	f.ok(f.Inspect(f.Context()))
	return strings.Join(f.task.Findings, "\n")
}

func (f *fixture) expect(got any, want string) {
	f.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		f.Fatalf("got %v, want %q", got, want)
	}
}

func TestARefusedPodFailsTheInstallWithTheCurrentCause(t *testing.T) {
	f := newFixture(t)
	f.withoutQuota = true
	f.expect(f.install("slipway:1"), "insufficient quota to match these scopes")

	f.withoutQuota = false
	f.kubectl("create", "quota", "none", "--hard", "pods=0")
	f.kubectl("wait", "quota/none", "--for", "jsonpath={.status.used.pods}=0")
	f.expect(f.install("slipway:1"), "exceeded quota: none")

	f.kubectl("delete", "quota", "none")
	f.ok(f.install("slipway:1"))
}

func TestARefusedReplicaSetFailsTheInstall(t *testing.T) {
	f := newFixture(t)
	f.kubectl("create", "namespace", f.namespace)
	f.kubectl("create", "quota", "none", "--hard", "count/replicasets.apps=0")
	f.kubectl("wait", "quota/none", "--for", "jsonpath={.status.used}")
	f.expect(f.install("slipway:1"), "exceeded quota: none")
}

func TestAPodOfAnEarlierImageDoesNotCount(t *testing.T) {
	f := newFixture(t)
	f.ok(f.install("slipway:1"))
	old := f.kubectl("get", "pods", "-o", "name")
	f.kubectl("patch", old, "-p", `{"metadata": {"finalizers": ["example.org/hold"]}}`)

	f.Image = "slipway:2"
	f.ok(f.Install(f.Context()))
	if status, err := f.PodStatus(f.Context()); err != nil || status.Exists {
		t.Fatalf("got %+v, %v", status, err)
	}
	f.awaitStatus("has not ended")
	soon, cancel := context.WithTimeout(f.Context(), 2*time.Second)
	defer cancel()
	_, err := f.deployment.AwaitPod(soon, func(context.Context) bool { return true })
	f.expect(err, strings.TrimPrefix(old, "pod/")+" has not ended")

	f.kubectl("patch", old, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	f.ok(f.AwaitPod(f.Context()))
	f.expect(f.kubectl("get", "pods", "-o", "jsonpath={..containers[0].image}"), "slipway:2")
}

func TestAnUnschedulablePodIsInstalledWithAWarning(t *testing.T) {
	f := newFixture(t)
	f.onControlPlane = true
	f.ok(f.install("slipway:1"))
	f.awaitStatus("cannot be scheduled")
	f.ok(f.install("slipway:1"))
	_, log := f.task.Progress()
	f.expect(log, "warning: the agent's pod cannot be scheduled: 0/1 nodes are available")
}

func TestAPodThatCannotPullItsImageIsInstalledWithAWarning(t *testing.T) {
	f := newFixture(t)
	f.ok(f.install("slipway" + lab.ImageMissing))
	f.kubectl("patch", f.kubectl("get", "pods", "-o", "name"), "--subresource=status", "--type=merge", "-p",
		`{"status": {"containerStatuses": [{"name": "agent", "state": {"waiting": {"reason": "ErrImagePull", "message": "not found"}}}]}}`)
	f.ok(f.install("slipway" + lab.ImageMissing))
	_, log := f.task.Progress()
	f.expect(log, "warning: the agent's pod does not start: ErrImagePull: not found")
}

func TestACheckAsksForTheQuotaOnlyIfThePodIsRefused(t *testing.T) {
	f := newFixture(t)
	f.ok(f.install("slipway:1"))
	f.kubectl("delete", "quota", "slipway-agent")
	if got := f.findings(); got != "" {
		t.Fatalf("the agent has its pod, and the check finds: %s", got)
	}

	f.kubectl("delete", "pods", "--all")
	f.awaitStatus("insufficient quota")
	f.expect(f.findings(), "install the agent again with its ResourceQuota")

	f.kubectl("delete", "deployment", "slipway-agent")
	f.expect(f.findings(), "install the agent, which is missing")
}
