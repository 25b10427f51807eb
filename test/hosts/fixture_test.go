//go:build hosts

// Package hosts_test builds real clusters with the real program, on hosts in namespaces. make test-hosts runs it.
package hosts_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/test/lab"
)

// TestMain fetches programs. The lab has no route out, so make first lists the tests outside it.
func TestMain(m *testing.M) {
	ctx := context.Background()
	must(lab.TofuFlags(ctx))
	must(lab.Helm(ctx))
	must(lab.PostgresPrograms(ctx))
	m.Run()
}

// site is a server on the lab's switch, with some hosts.
type site struct {
	*lab.Installation
	t       *testing.T
	flags   []string
	key     ed25519.PrivateKey
	started time.Time
}

// cluster is the one cluster of every test.
const cluster = "oslo-1"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSite(t *testing.T, hosts ...int) *site {
	t.Helper()
	if os.Getenv("LAB_HOSTS") == "" {
		t.Fatal("this must run within the lab; use make test-hosts")
	}
	s := &site{t: t, Installation: &lab.Installation{Program: must(filepath.Abs("../../bin/slipway")), Dir: t.TempDir(), Listen: "10.77.0.1:0"}}
	_, s.key, _ = ed25519.GenerateKey(nil)
	s.write(filepath.Join(os.Getenv("LAB_HOSTS"), "key.pub"), string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(s.key.Public())))))
	s.write(filepath.Join(s.Dir, "key"), string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(s.key, "")))))
	t.Cleanup(func() {
		if t.Failed() {
			s.postMortem()
		}
		s.Stop()
		for _, host := range hosts {
			_ = exec.Command("lab/host.sh", "down", fmt.Sprint(host)).Run() // It may be down already.
			_ = os.RemoveAll(filepath.Join(os.Getenv("LAB_HOSTS"), fmt.Sprint("h", host)))
		}
	})
	var booting sync.WaitGroup
	for _, host := range hosts {
		booting.Go(func() { s.power("up", host) })
	}
	booting.Wait()
	s.flags, s.started = []string{"--bundle", filepath.Join(os.Getenv("LAB"), "bundle")}, time.Now()
	s.ok(s.Start(t.Context(), s.flags...))
	return s
}

// postMortem prints the logs. With LAB_KEEP set it then leaves the hosts up, until the test is interrupted or times out.
func (s *site) postMortem() {
	ctx := context.Background()
	for _, args := range [][]string{{"cluster", "tasks", cluster}, {"cluster", "logs", cluster}, {"describe", "cluster", cluster}} {
		out, _ := s.Command(ctx, args...).CombinedOutput()
		fmt.Printf("$ slipway %s\n%s\n", strings.Join(args, " "), out)
	}
	if os.Getenv("LAB_KEEP") != "" {
		fmt.Println("The hosts stay up, in", os.Getenv("LAB_HOSTS"), "and the server has", s.Env, "and the files in", s.Dir)
		time.Sleep(time.Hour)
	}
}

func (s *site) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) write(path, text string) string {
	s.t.Helper()
	s.ok(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) power(action string, host int) {
	if out, err := exec.Command("lab/host.sh", action, fmt.Sprint(host)).CombinedOutput(); err != nil {
		s.t.Errorf("%s host %d: %v\n%s", action, host, err, out)
	}
}

// on runs a script at a host's console: to break it, or to look at it.
func (s *site) on(host int, script string) string {
	s.t.Helper()
	cmd := exec.Command("lab/host.sh", "sh", fmt.Sprint(host))
	cmd.Stdin = strings.NewReader(script)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("on host %d: %s: %v\n%s", host, script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// part runs one part of a story, which the next depends on.
func (s *site) part(name string, run func()) {
	s.t.Helper()
	start := time.Now()
	run()
	fmt.Printf("%6.1f s  %s\n", time.Since(start).Seconds(), name)
}

func (s *site) slipway(args ...string) string {
	s.t.Helper()
	out, err := s.Run(s.t.Context(), args...)
	s.ok(err)
	return out
}

func (s *site) expect(text string, wants ...string) {
	s.t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			s.t.Fatalf("%q is not in:\n%s", want, text)
		}
	}
}

// fails runs a command that must fail, and returns what it says.
func (s *site) fails(args ...string) string {
	s.t.Helper()
	out, err := s.Command(s.t.Context(), args...).CombinedOutput()
	if err == nil {
		s.t.Fatalf("slipway %v has succeeded:\n%s", args, out)
	}
	return string(out)
}

func (s *site) eventually(what string, within time.Duration, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(within); !holds(); time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("after %s it is not so that %s", within, what)
		}
	}
}

func (s *site) status() v1.ClusterStatus {
	var c v1.Cluster
	s.ok(json.Unmarshal([]byte(s.slipway("get", "cluster", cluster, "-o", "json")), &c))
	return c.Status
}

func (s *site) tasks() []v1.Task {
	var list v1.List[v1.Task]
	s.ok(json.Unmarshal([]byte(s.slipway("cluster", "tasks", cluster, "-o", "json")), &list))
	return list.Items
}

// kubectl only looks, with the kubeconfig that Slipway hands out. It returns a failure as text.
func (s *site) kubectl(args ...string) string {
	config := s.write(filepath.Join(s.Dir, "kubeconfig"), s.slipway("cluster", "kubeconfig", cluster))
	args = append([]string{"--kubeconfig", config, "--cache-dir", config + ".cache", "--request-timeout", "10s"}, args...)
	out, _ := exec.Command(filepath.Join(os.Getenv("LAB"), "bundle/v1.34.3/amd64/bin/kubectl"), args...).CombinedOutput()
	return strings.TrimSpace(string(out))
}

// awaitNodes waits until the cluster has just these hosts as nodes, all ready at a version.
func (s *site) awaitNodes(version string, hosts ...int) {
	s.t.Helper()
	var want, got string
	for _, host := range hosts {
		want += fmt.Sprintf("h%d v%s True;", host, version)
	}
	defer func() {
		if got != want {
			s.t.Log("the nodes are", got)
		}
	}()
	s.eventually("the nodes are "+want, 2*time.Minute, func() bool {
		got = s.kubectl("get", "nodes", "-o", `jsonpath={range .items[*]}{.metadata.name} {.status.nodeInfo.kubeletVersion} {.status.conditions[?(@.type=="Ready")].status};{end}`)
		return got == want
	})
}

// forLab is what these hosts need of any profile. CoreDNS is left out, as the lab has no image of a current one.
const forLab = `
apiVersion: cluster.shturval.tech/v1beta1
kind: ClusterProfile
metadata: {name: default-client-cluster-profile, namespace: kube-system}
spec:
  values: {busybox: "lab.invalid/busybox:1"}
  repositoryConfig: {commonUrl: lab.invalid}
  packages: {bundle: true}
  kubeadmControlPlaneConfiguration:
    initConfiguration: {skipPhases: [addon/kube-proxy, addon/coredns]}
  kubeletConfiguration:
    failSwapOn: false
    cgroupDriver: cgroupfs
    imageGCHighThresholdPercent: 100
    evictionHard: {nodefs.available: "0%", nodefs.inodesFree: "0%", imagefs.available: "0%"}
`
