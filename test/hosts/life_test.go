//go:build hosts

package hosts_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// declare returns the arguments that apply a cluster of the example's template, with all that it needs.
func (s *site) declare(values string, more ...string) []string {
	const example = "../../examples/machines/"
	file := s.write(filepath.Join(s.Dir, cluster+".yaml"), fmt.Sprintf(`%s
---
apiVersion: slipway.dev/v1
kind: Cluster
metadata: {name: %s}
spec: {template: {name: kubeadm, version: 1}, profile: oslo, values: {sshKey: {fromFile: key}, %s}, %s}`, forLab, cluster, values, strings.Join(more, ", ")))
	return []string{"apply", "--yes", "-f", example + "templates", "-f", example + "machines.yaml", "-f", example + "profile.yaml", "-f", file}
}

func (s *site) change(values string, flags ...string) string {
	s.t.Helper()
	return s.slipway(slices.Concat(s.declare(values), flags, []string{"--wait", "--timeout", "20m"})...)
}

func TestTheLifeOfACluster(t *testing.T) {
	s := newSite(t, 1, 2, 3, 4, 5)
	s.part("create one control plane and two workers, while the server is killed", func() {
		s.expect(s.slipway(s.declare(`kubernetes: "1.33", controlPlanes: [vm-1], workers: [vm-4, vm-5]`)...), "start the control plane on 10.77.0.11")
		s.eventually("kubeadm init is under way", 2*time.Minute, func() bool { return strings.Contains(s.slipway("cluster", "logs", cluster), "[kubelet-start]") })
		s.Server.Kill()
		s.ok(s.Start(t.Context(), s.flags...))
		s.eventually("the task is resumed", time.Minute, func() bool { return strings.Contains(s.slipway("cluster", "logs", cluster), "is resumed") })
		s.slipway("wait", "cluster", cluster)
		s.awaitNodes("1.33.4", 1, 4, 5)
		s.expect(s.slipway("describe", "cluster", cluster), "Deployment default/hello", "ConfigMap kube-public/welcome")
		s.expect(s.kubectl("get", "pods", "-n", "slipway-system", "-o", "wide"), "Running", "h1")
		s.expect(s.kubectl("get", "daemonset", "-n", "kube-system", "kube-proxy"), "NotFound")
		s.expect(s.on(4, "date +%Z; sysctl net.core.somaxconn; cat /etc/systemd/timesyncd.conf.d/*"), "CE", "8192", "NTP=ntp.example.org")
	})
	s.part("refuse a skipped minor, and change a manifest with no task", func() {
		s.expect(s.fails(s.declare(`kubernetes: 1.35.0, controlPlanes: [vm-1], workers: [vm-4, vm-5]`)...), "cannot skip a minor version")
		s.change(`kubernetes: Automatic, controlPlanes: [vm-1], workers: [vm-4, vm-5], busybox: "lab.invalid/busybox:1"`)
		if tasks := s.tasks(); len(tasks) != 1 {
			t.Fatalf("got %+v", tasks)
		}
	})
	s.part("grow to three control planes", func() {
		s.change(`kubernetes: "1.33", controlPlanes: [vm-1, vm-2, vm-3], workers: [vm-4, vm-5]`)
		s.awaitNodes("1.33.4", 1, 2, 3, 4, 5)
	})
	s.part("lose the first, and still sync", func() {
		s.power("down", 1)
		own := `groups: [{name: after, body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: after}}"}]`
		s.slipway(s.declare(`kubernetes: "1.33", controlPlanes: [vm-1, vm-2, vm-3], workers: [vm-4, vm-5]`, own)...)
		s.eventually("the release is applied", 4*time.Minute, func() bool { return s.status().Sync == v1.SyncSynced })
		s.expect(s.kubectl("get", "configmap", "after", "-o", "name"), "configmap/after")
	})
	s.part("refuse to take a second member out of etcd", func() {
		s.slipway(append(s.declare(`kubernetes: "1.33", controlPlanes: [vm-1, vm-2], workers: [vm-4, vm-5]`), "--approve")...)
		s.expect(s.fails("wait", "cluster", cluster), "--skip-host 10.77.0.11")
		s.expect(s.fails("cluster", "retry", cluster, "--skip-host", "10.77.0.11"), "etcd would lose its majority, as it does not run on 10.77.0.11")
		s.on(3, "pgrep -x etcd")
	})
	s.part("remove the lost control plane and a worker", func() {
		args := s.declare(`kubernetes: "1.33", controlPlanes: [vm-2, vm-3], workers: [vm-4]`)
		s.expect(s.fails(args...), "waits for approval", "drain host 10.77.0.15")
		s.slipway(append(args, "--approve")...)
		s.expect(s.fails("wait", "cluster", cluster), "--skip-host 10.77.0.11")
		s.expect(s.slipway("describe", "catalog", "machines"), "10.77.0.15  oslo-1")
		s.slipway("cluster", "retry", cluster, "--skip-host", "10.77.0.11")
		s.slipway("wait", "cluster", cluster)
		s.awaitNodes("1.33.4", 2, 3, 4)
		s.expectClean(5)
	})
	s.part("make that worker the third control plane", func() {
		s.eventually("its record is free", time.Minute, func() bool {
			return !strings.Contains(s.slipway("describe", "catalog", "machines"), "10.77.0.15  oslo-1")
		})
		s.change(`kubernetes: "1.33", controlPlanes: [vm-2, vm-3, vm-5], workers: [vm-4]`)
		s.awaitNodes("1.33.4", 2, 3, 4, 5)
	})
	s.part("upgrade from 1.33 to 1.34", func() {
		s.expect(s.change(`kubernetes: "1.34", controlPlanes: [vm-2, vm-3, vm-5], workers: [vm-4]`), "10.77.0.12, then 10.77.0.13, then 10.77.0.15, then 10.77.0.14")
		s.awaitNodes("1.34.3", 2, 3, 4, 5)
		s.expect(s.slipway("cluster", "check", cluster), "Succeeded")
		if status := s.status(); status.Infrastructure != v1.InfrastructureReady {
			t.Fatalf("got %+v", status.Machines)
		}
	})
	s.part("renew the expired certificates of all three control planes, after etcd has lost its majority to them", func() {
		for _, host := range []int{2, 3, 5} {
			s.on(host, expireControlPlane+"; sleep 1; kill $(pgrep -x etcd)")
		}
		s.expect(s.fails("cluster", "check", cluster), "expired on")
		s.eventually("they are renewed", 10*time.Minute, func() bool { return s.status().Infrastructure == v1.InfrastructureReady })
		s.awaitNodes("1.34.3", 2, 3, 4, 5)
	})
	s.part("destroy it, but for a dead host", func() {
		s.power("down", 3)
		s.expect(s.fails("delete", "cluster", cluster, "--destroy"), "--skip-host 10.77.0.13")
		s.slipway("delete", "cluster", cluster, "--destroy", "--skip-host", "10.77.0.13")
		s.expectClean(2, 4, 5)
	})
	s.part("reuse the hosts, but for one that is still the old cluster's", func() {
		s.power("up", 3)
		s.expect(s.fails(append(s.declare(`kubernetes: "1.33", controlPlanes: [vm-4], workers: [vm-2, vm-3]`), "--wait")...), "10.77.0.13: it belongs to another cluster")
		s.power("down", 3)
		s.change(`kubernetes: "1.33", controlPlanes: [vm-4], workers: [vm-2, vm-5]`, "--approve")
		s.awaitNodes("1.33.4", 2, 4, 5)
	})
}

func (s *site) expectClean(hosts ...int) {
	s.t.Helper()
	for _, host := range hosts {
		left := s.on(host, `ls -d /etc/kubernetes /var/lib/{slipway,kubelet,etcd/member,cni} /etc/cni/net.d/* /etc/sysctl.d/90-slipway.conf 2> /dev/null || true
			ip -o link | grep cni0 || true; iptables-save | grep -E 'KUBE|CNI' || true; ctr -n k8s.io containers ls -q; ps -eo comm | grep -E 'kube|etcd|slipway|pause' || true`)
		if left != "" {
			s.t.Fatalf("host %d still has:\n%s", host, left)
		}
	}
}

// The time from apply to ready nodes, with nothing else going on.
func TestTheTimeToReady(t *testing.T) {
	s := newSite(t, 1, 4, 5)
	s.part("from apply to three ready nodes", func() {
		s.slipway(s.declare(`kubernetes: "1.33", controlPlanes: [vm-1], workers: [vm-4, vm-5]`)...)
		s.eventually("the hosts have joined", 5*time.Minute, func() bool { return s.status().Infrastructure == v1.InfrastructureReady })
		s.awaitNodes("1.33.4", 1, 4, 5)
	})
	s.part("and on to a healthy Deployment", func() { s.slipway("wait", "cluster", cluster) })
	for _, step := range s.tasks()[0].Steps {
		fmt.Printf("%6.1f s to %4.1f s  %s\n", step.StartedAt.Sub(s.started).Seconds(), step.EndedAt.Sub(s.started).Seconds(), step.Name)
	}
}
