//go:build hosts

package hosts_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/test/lab"
)

func TestAModuleHandsItsHostsToKubeadm(t *testing.T) {
	s := newSite(t)
	t.Cleanup(func() {
		for _, host := range []string{"1", "4", "5"} {
			_ = exec.Command("lab/host.sh", "down", host).Run() // It is down already, unless the test has failed.
		}
	})
	flags := slices.Concat(s.flags, must(lab.TofuFlags(t.Context())), []string{"--tofu-env", "HOST_SCRIPT=" + must(filepath.Abs("lab/host.sh"))})
	for _, name := range []string{"LAB", "LAB_HOSTS", "PATH"} {
		flags = append(flags, "--tofu-env", name+"="+os.Getenv(name))
	}
	s.Server.Stop()
	s.ok(s.Start(t.Context(), flags...))
	declare := func(values string, flags ...string) []string {
		file := s.write(filepath.Join(s.Dir, cluster+".yaml"), fmt.Sprintf(`%s
---
{apiVersion: slipway.dev/v1, kind: Cluster, metadata: {name: %s}, spec: {template: {name: cloud, version: 1}, values: {%s}}}`, forLab, cluster, values))
		return append([]string{"apply", "--yes", "--wait", "--timeout", "10m", "-f", "testdata/cloud.yaml", "-f", file}, flags...)
	}
	inOrder := func(log string, steps ...string) {
		t.Helper()
		for _, step := range steps {
			s.expect(log, step)
			_, log, _ = strings.Cut(log, step)
		}
	}

	s.part("make three machines, and a cluster of them", func() {
		s.expect(s.slipway(declare("")...), `+ null_resource machine["1"]`, "start the control plane on 10.77.0.11")
		s.awaitNodes("1.34.3", 1, 4, 5)
		s.expect(s.slipway("cluster", "check", cluster), "Succeeded")
	})
	s.part("refuse to replace the only control plane", func() {
		s.expect(s.fails(declare("controlImage: second")...), "every control plane would go at once")
	})
	s.part("replace all workers, one at a time", func() {
		before := s.kubectl("get", "node", "h4", "-o", "jsonpath={.metadata.uid}")
		s.expect(s.fails(declare("workerImage: second")...), "waits for approval", "Host 10.77.0.14", "it is drained first", "one at a time")
		s.slipway(declare("workerImage: second", "--approve")...)
		inOrder(s.slipway("cluster", "logs", cluster), "node/h4 drained", `machine["4"]: Destroying`, "Apply complete", "This node has joined",
			"wait until the workers that stay are ready", "node/h5 drained", `machine["5"]: Destroying`, "This node has joined")
		if s.awaitNodes("1.34.3", 1, 4, 5); s.kubectl("get", "node", "h4", "-o", "jsonpath={.metadata.uid}") == before {
			t.Fatal("the node is the old one")
		}
	})
	s.part("remove a worker", func() {
		s.slipway(declare("workerImage: second, workers: 1", "--approve")...)
		inOrder(s.slipway("cluster", "logs", cluster), "node/h5 drained", `machine["5"]: Destroying`)
		s.awaitNodes("1.34.3", 1, 4)
	})
	s.part("destroy it, once its volume is approved", func() {
		s.on(4, "mkdir /var/data")
		s.on(1, localVolume)
		// The server may reach the hosts only by SSH.
		s.on(1, "iptables -A INPUT -p tcp -s 10.77.0.1 --dport 6443 -j REJECT")
		s.expect(s.fails("delete", "cluster", cluster, "--destroy"), "PersistentVolume data", "its data is lost with the machine")
		s.expect(s.slipway("approve", s.status().OpenPlan, "--wait"), "Deleted cluster")
		if left := must(filepath.Glob(filepath.Join(os.Getenv("LAB_HOSTS"), "h?"))); left != nil {
			t.Fatalf("these machines are left: %v", left)
		}
	})
}
