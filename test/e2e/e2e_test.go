// Package e2e tests the built program, as separate processes, against real API servers.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

var (
	program string
	planes  [3]*lab.ControlPlane
)

func TestMain(m *testing.M) {
	allowAllToWait()
	status, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func run(m *testing.M) (status int, err error) {
	dir, err := os.MkdirTemp("", "slipway-e2e-")
	if err != nil {
		return 0, err
	}
	defer func() {
		for _, plane := range planes {
			if plane != nil {
				err = errors.Join(err, plane.Stop())
			}
		}
		err = errors.Join(err, os.RemoveAll(dir))
	}()
	ctx := context.Background()
	var starts errgroup.Group
	starts.Go(func() (err error) {
		program, err = lab.Build(ctx, dir)
		return err
	})
	for i := range planes {
		starts.Go(func() (err error) {
			planes[i], err = lab.StartCluster(ctx, filepath.Join(dir, fmt.Sprint(i, ".kubeconfig")), nil)
			return err
		})
	}
	if err := starts.Wait(); err != nil {
		return 0, err
	}
	return lab.WithDatabases(m), nil
}

// site is a running server, for one test.
type site struct {
	*testing.T
	*lab.Installation
}

func newSite(t *testing.T, flags ...string) site {
	t.Helper()
	s := newStoppedSite(t)
	s.ok(s.Start(t.Context(), flags...))
	return s
}

func newStoppedSite(t *testing.T) site {
	s := site{t, &lab.Installation{Program: program, Dir: t.TempDir(), WebhookSecret: "a secret for webhooks"}}
	t.Cleanup(func() {
		s.Stop()
		logs, _ := filepath.Glob(filepath.Join(s.Dir, "*.log"))
		for i := 0; i < len(logs) && t.Failed(); i++ {
			text, _ := os.ReadFile(logs[i])
			t.Logf("%s:\n%s", filepath.Base(logs[i]), text)
		}
	})
	return s
}

// ownCluster starts one for a test that destroys what it finds there.
func ownCluster(t *testing.T) *lab.ControlPlane {
	s := site{T: t}
	plane, err := lab.StartCluster(context.WithoutCancel(t.Context()), filepath.Join(t.TempDir(), "kubeconfig"), nil)
	s.ok(err)
	t.Cleanup(func() { s.ok(plane.Stop()) })
	return plane
}

func (s site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) slipway(args ...string) string {
	s.Helper()
	out, err := s.Installation.Run(s.Context(), args...)
	s.ok(err)
	return out
}

func (s site) agent(cluster string, in *lab.ControlPlane) *lab.Process {
	s.Helper()
	agent, err := s.StartAgent(s.Context(), cluster, in)
	s.ok(err)
	return agent
}

func (s site) kubectl(plane *lab.ControlPlane, args ...string) string {
	s.Helper()
	out, err := plane.Kubectl(s.Context(), args...).CombinedOutput()
	if err != nil {
		s.Fatalf("kubectl %v: %s", args, out)
	}
	return string(out)
}

// exits runs a command that must end with a status, and returns all that it prints.
func (s site) exits(status int, args ...string) string {
	s.Helper()
	cmd := s.Command(s.Context(), args...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		s.Fatalf("slipway %v ended with %s, want %d:\n%s", args, cmd.ProcessState, status, out)
	}
	return string(out)
}

// get returns a JSONPath of an object, given as kubectl takes it, or "" if that is missing.
func (s site) get(plane *lab.ControlPlane, object, path string) string {
	s.Helper()
	value, err := plane.Objects.Get(s.Context(), path, strings.Fields(object)...)
	s.ok(err)
	return value
}

// expect waits until a JSONPath of an object, given as kubectl takes it, has a value.
func (s site) expect(plane *lab.ControlPlane, object, path, want string) {
	s.Helper()
	if !lab.Eventually(func() bool { return s.get(plane, object, path) == want }) {
		s.Fatalf("%s has %s=%q, want %q", object, path, s.get(plane, object, path), want)
	}
}

// status returns a cluster's status. It asks the server directly, since starting the program is too slow for polling.
func (s site) status(cluster string) v1.ClusterStatus {
	s.Helper()
	found, err := s.client().Clusters().Get(s.Context(), cluster)
	s.ok(err)
	return found.Status
}

// expectGone waits until an object, given as kubectl takes it, no longer exists.
func (s site) expectGone(plane *lab.ControlPlane, object string) {
	s.Helper()
	s.expect(plane, object, ".metadata.name", "")
}

// awaitSynced waits until a cluster has its newest revision, healthy or not.
func (s site) awaitSynced(cluster string) {
	s.Helper()
	synced := func() bool {
		status := s.status(cluster)
		return status.Sync == v1.SyncSynced && status.AppliedRevision == status.Revision
	}
	if !lab.Eventually(synced) {
		s.Fatal(s.slipway("describe", "cluster", cluster))
	}
}

func (s site) edit(file, old, text string) {
	s.Helper()
	content, err := os.ReadFile(file)
	s.ok(errors.Join(err, os.WriteFile(file, []byte(strings.Replace(string(content), old, text, 1)), 0o600)))
}

func TestTheExampleReachesRealClustersAndSurvivesACrash(t *testing.T) {
	parallel(t, 0, 1)
	s, dev, production := newSite(t, "--tls"), planes[0], planes[1]
	fleet := filepath.Join(s.Dir, "fleet")
	s.ok(os.CopyFS(fleet, os.DirFS("../../examples/fleet")))
	s.ok(os.Remove(filepath.Join(fleet, "clusters/staging.yaml")))

	s.slipway("apply", "-f", fleet, "--yes")
	s.agent("dev", dev)
	s.agent("production", production)
	s.slipway("wait", "cluster", "dev", "production", "--timeout", "2m")
	s.expect(dev, "addresspool load-balancers", ".spec.cidr", "10.10.0.0/24")
	s.expect(dev, "namespace sandbox", `.metadata.labels.pod-security\.kubernetes\.io/enforce`, "baseline")
	s.expect(production, "addresspool load-balancers", ".spec.domain", "lb.example.org")
	s.expect(production, "resourcequota team -n shop", ".spec.hard.pods", "400")
	s.expect(production, "networkpolicies -n search", ".items[*].metadata.name", "egress ingress")

	s.edit(filepath.Join(fleet, "clusters/production.yaml"), "Large", "Medium")
	s.slipway("apply", "-f", fleet, "--yes", "--wait", "--timeout", "2m")
	s.expect(production, "resourcequota team -n shop", ".status.hard.pods", "100")

	// Leave a plan waiting too, then crash.
	s.edit(filepath.Join(fleet, "clusters/dev.yaml"), ", sandbox", "")
	if _, err := s.Installation.Run(t.Context(), "apply", "-f", fleet, "--yes"); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Fatalf("got %v", err)
	}
	lastSeen := regexp.MustCompile(`"(lastSeen|message)": ".*",?`)
	state := func() (all string) {
		for _, kind := range []string{"templates", "catalogs", "plans", "clusters"} {
			all += s.slipway("get", kind, "-o", "json")
		}
		return strings.Join(strings.Fields(lastSeen.ReplaceAllString(all, "")), " ")
	}
	before, token := state(), s.kubectl(dev, "get", "secret", "metrics-token", "-n", "platform", "-o", "jsonpath={.data.token}")
	s.Server.Kill()
	s.kubectl(production, "delete", "rolebinding", "team", "-n", "shop")
	s.expect(production, "rolebinding team -n shop", ".subjects[0].name", "shop")

	s.ok(s.Start(t.Context(), "--tls"))
	if diff := cmp.Diff(before, state()); diff != "" {
		t.Errorf("the crash changed what is stored:\n%s", diff)
	}
	s.slipway("approve", regexp.MustCompile(`plan (\w+) waits`).FindStringSubmatch(s.slipway("get", "cluster", "dev"))[1], "--wait", "--timeout", "2m")
	s.expectGone(dev, "namespace sandbox")
	s.expect(dev, "secret metrics-token -n platform", ".data.token", token)
	if out := s.slipway("apply", "-f", fleet, "--yes"); out != "No changes." {
		t.Errorf("got %s", out)
	}
}
