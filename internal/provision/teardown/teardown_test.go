package teardown_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/provision/teardown"
	"github.com/slipway-fleet/slipway/test/lab"
)

// A teardown takes a whole cluster, so these tests take turns. Its usual course is tested in test/e2e.
var plane *lab.ControlPlane

func TestMain(m *testing.M) { os.Exit(lab.WithCluster(m, &plane)) }

func connect(ctx context.Context) (*teardown.Cluster, error) {
	return teardown.Connect(ctx, plane.Config)
}

func newTask(approved []byte) *provision.Task {
	return &provision.Task{
		Cluster: "north", Approved: approved, Machines: provision.Machines{Kubeconfig: "stored"},
		Save: func(context.Context, provision.Machines) error { return nil },
	}
}

func kubectl(t *testing.T, args string) string {
	out, _ := plane.Kubectl(t.Context(), strings.Fields(args)...).CombinedOutput()
	return string(out)
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	text, _ := got.(string)
	if err, ok := got.(error); ok {
		text = err.Error()
	}
	if !strings.Contains(text, want) {
		t.Fatalf("got %v, want %q", got, want)
	}
}

func TestAClusterThatDoesNotAnswerIsDestroyedOnlyWithApproval(t *testing.T) {
	down := func(context.Context) (*teardown.Cluster, error) { return nil, errors.New("no route") }
	first := newTask(nil)
	expect(t, (&teardown.Teardown{Task: first, Connect: down}).Run(t.Context()), "any that it has stay in the cloud")
	if err := (&teardown.Teardown{Task: newTask(first.Saved), Connect: down}).Run(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestALoadBalancerThatDoesNotGoIsLeftOnlyWithApproval(t *testing.T) {
	expect(t, kubectl(t, "create service loadbalancer stuck --tcp 80"), "created")
	expect(t, kubectl(t, `patch service stuck -p {"metadata":{"finalizers":["service.kubernetes.io/load-balancer-cleanup"]}}`), "patched")
	first := newTask(nil)
	err := (&teardown.Teardown{Task: first, Connect: connect, Timeout: time.Millisecond}).Run(t.Context())
	expect(t, err, "Service default/stuck: its controller has not removed it")

	const another = "create service loadbalancer another --tcp 80 --dry-run=server"
	expect(t, kubectl(t, another), "Slipway is destroying this cluster")
	expect(t, kubectl(t, "create service clusterip inner --tcp 80"), "created")
	if err := teardown.Revert(t.Context(), first, connect); err != nil || first.Machines.CreationBlocked {
		t.Fatalf("got %v with %+v", err, first.Machines)
	}
	for deadline := time.Now().Add(time.Minute); !strings.Contains(kubectl(t, another), "created"); {
		if time.Now().After(deadline) {
			t.Fatal("the cluster that is kept still refuses load balancers")
		}
	}

	if err := (&teardown.Teardown{Task: newTask(first.Saved), Connect: connect, Timeout: time.Millisecond}).Run(t.Context()); err != nil {
		t.Error(err)
	}
}
