package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
)

// startSlowApply returns once tofu has made some resources, has not stored them, and works on another.
func (c cloud) startSlowApply() (release func()) {
	hold := filepath.Join(c.dir, "hold")
	c.ok(os.WriteFile(hold, nil, 0o600))
	release = func() { _ = os.Remove(hold) }
	c.Cleanup(release)
	c.slipway(c.declare("slow: 1")...)
	c.eventually("the slow resource is being made", func() bool { return c.has("begun") })
	return release
}

func (c cloud) expectLogins(want int) {
	c.Helper()
	if got := strings.Count(c.read(filepath.Join(c.dir, "logins")), "once"); got != want {
		c.Fatalf("the resource was made %d times, want %d", got, want)
	}
}

func TestAKilledTofuMakesNothingTwiceWithoutApproval(t *testing.T) {
	parallel(t, 0)
	c := newCloud(t, planes[0])
	release := c.startSlowApply()
	pid, err := strconv.Atoi(strings.TrimSpace(c.read(filepath.Join(c.dir, "pid"))))
	c.ok(err)
	c.ok(syscall.Kill(pid, syscall.SIGKILL))
	release()

	c.awaitMachines("north", "CreationFailed")
	c.contains(c.exits(1, "cluster", "retry", "north"), "perhaps a second time, which nobody has approved")
	plan := c.openPlan("north")
	c.contains(c.slipway("describe", "plan", plan), "null_resource login", "it may be made twice")
	c.expectLogins(1)
	c.slipway("approve", plan)
	c.awaitMachines("north", "Ready")
	c.expectLogins(2)
}

func TestAStateThatAnotherServerHasLeftIsPushed(t *testing.T) {
	parallel(t)
	c := newCloud(t, ownCluster(t))
	release := c.startSlowApply()
	c.contains(c.exits(1, "cluster", "state", "north", "--push", c.file("early.tfstate", "{}")), "a task works on cluster north")
	c.Server.Kill()
	runs, rescued := filepath.Join(c.Dir, "data/tofu/runs"), ""
	c.eventually("tofu has left its state", func() bool {
		if found, _ := filepath.Glob(runs + "/*/errored.tfstate"); found != nil {
			rescued = c.read(found[0])
		}
		return gjson.Valid(rescued)
	})
	release()
	c.ok(os.Rename(runs, runs+".elsewhere")) // The next server is like a replica, which has another folder.
	c.ok(c.Start(t.Context(), c.flags...))
	c.contains(c.awaitMachines("north", "CreationFailed"), "perhaps a second time", "slipway cluster state north --push FILE")
	stale := c.openPlan("north")

	push := []string{"cluster", "state", "north", "--push", c.file("errored.tfstate", "\ufeff"+rescued)}
	admin := c.Env
	c.Env = append(c.Env[:len(c.Env):len(c.Env)], "SLIPWAY_TOKEN="+c.slipway("token", "create", "reader", "--role", "reveal"))
	c.contains(c.exits(1, push...), "approve")
	c.Env = admin
	c.contains(c.slipway(push...), "with 4 resources")
	c.contains(c.exits(1, push...), "only a newer state is taken")
	c.contains(c.slipway("audit", "--kind", "cluster"), "push state")
	c.contains(c.exits(1, "approve", stale), "superseded")

	c.contains(c.exits(1, "cluster", "retry", "north"), "would now replace null_resource slow[0], which nobody has approved")
	c.slipway("approve", c.openPlan("north"))
	c.awaitMachines("north", "Ready")
	c.expectLogins(1)
}

// inTheCloud is what a cluster's users have had it make. The finalizer is the one that a cloud's controller adds.
const inTheCloud = `
{apiVersion: v1, kind: Service, metadata: {name: web, finalizers: [service.kubernetes.io/load-balancer-cleanup]}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: inner}, spec: {ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: example.org/db, volumeMounts: [{name: data, mountPath: /data}]}]}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: archive}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 9Gi}, persistentVolumeReclaimPolicy: Retain, csi: {driver: example.org, volumeHandle: vol-123}}`

func TestADestroyListsVolumesAndDeletesLoadBalancersFirst(t *testing.T) {
	parallel(t)
	c := newCloud(t, ownCluster(t))
	c.slipway(c.declare("")...)
	c.awaitMachines("north", "Ready")
	c.kubectl(c.plane, "create", "-f", c.file("objects.yaml", inTheCloud))
	c.expect(c.plane, "statefulset db", ".status.readyReplicas", "1")
	destroy := []string{"delete", "cluster", "north", "--destroy"}

	t.Log("an approval lapses when the cluster is kept")
	c.contains(c.exits(3, destroy...), "5Gi of claim default/data-db-0: the volume is deleted", "9Gi, stored as vol-123: it is retained", "delete Service default/web")
	lapsed := c.openPlan("north")
	c.slipway("cluster", "cancel", "north")
	c.awaitMachines("north", "Ready")
	c.contains(c.exits(1, "approve", lapsed), "superseded")
	c.expect(c.plane, "service web", ".metadata.deletionTimestamp", "")

	t.Log("so does one that a freeze has held up")
	c.exits(3, destroy...)
	c.slipway("workspace", "freeze", "--for", "1h", "-m", "A sale")
	c.slipway("approve", c.openPlan("north"))
	c.slipway("cluster", "cancel", "north")
	c.slipway("workspace", "unfreeze")
	c.awaitMachines("north", "Ready")
	if open := c.openPlan("north"); open != "" {
		t.Fatalf("plan %s is still open", open)
	}

	t.Log("a change, such as new credentials, still reaches a cluster whose destroy waits")
	c.ok(os.Rename(filepath.Join(c.dir, "disk"), filepath.Join(c.dir, "elsewhere")))
	c.contains(c.exits(3, destroy...), "local_file disk  DESTRUCTIVE abandon", "it is not found", "destroy the 2 resources that OpenTofu finds", "5Gi")
	c.slipway(c.declare("note: other")...)
	c.ok(os.Rename(filepath.Join(c.dir, "elsewhere"), filepath.Join(c.dir, "disk")))
	if out := c.exits(3, "cluster", "retry", "north"); strings.Contains(out, "not found") {
		t.Fatalf("it still misses a resource:\n%s", out)
	}

	t.Log("the machines stay until the cloud's controller has let go")
	plan := c.openPlan("north")
	c.contains(c.slipway("approve", plan), "is queued")
	c.eventually("the load balancer is being deleted", func() bool {
		return c.get(c.plane, "service web", ".metadata.deletionTimestamp") != ""
	})
	if !c.has("disk") {
		t.Fatal("the machines have gone first")
	}
	c.kubectl(c.plane, "patch", "service", "web", "--type", "merge", "-p", `{"metadata": {"finalizers": null}}`)
	c.contains(c.exits(0, "cluster", "logs", "north", "--follow"), "deleting PersistentVolume pvc-", "3 destroyed")
	c.contains(c.kubectl(c.plane, "get", "persistentvolumes,services", "-o", "name"), "persistentvolume/archive", "service/inner")
	c.eventually("the plan has ended", func() bool {
		return gjson.Get(c.slipway("get", "plan", plan, "-o", "json"), "state").Str != "RollingOut"
	})
	if c.has("disk") || strings.Contains(c.slipway("get", "clusters"), "north") {
		t.Error("the cluster is still there")
	}
}

func TestAClusterThatARestoreHasForgottenIsNotMadeTwiceUnasked(t *testing.T) {
	parallel(t, 1)
	c := newCloud(t, planes[1])
	data, backup := filepath.Join(c.Dir, "data"), filepath.Join(c.Dir, "backup")
	c.slipway("backup", "--data", data, backup)
	c.slipway(c.declare("")...)
	c.awaitMachines("north", "Ready")
	c.Server.Stop()
	c.slipway("restore", "--data", data, "--replace", backup)
	c.ok(c.Start(t.Context(), c.flags...))
	c.contains(c.exits(3, c.declare("")...), "north-forgotten-", "its machines are made a second time")
	c.expectLogins(1)
}
