package kubeadm

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-fleet/slipway/internal/blueprint"
)

// What the driver does to hosts is tested on real ones, in test/hosts.

func TestEveryScriptIsValidShell(t *testing.T) {
	files, _ := filepath.Glob("scripts/*.sh")
	for _, file := range files {
		if out, err := exec.Command("sh", "-n", file).CombinedOutput(); err != nil {
			t.Errorf("%s: %s", file, out)
		}
	}
	if len(files) == 0 {
		t.Error("there are no scripts")
	}
}

func TestAHostKeepsItsOwnContainerdSettings(t *testing.T) {
	want := &blueprint.Blueprint{Registry: blueprint.Registry{Auths: map[string]string{"r.example.org": "dTpw"}}}
	for own, parts := range map[string][]string{
		`disabled_plugins = ["cri", "zfs"]`:   {"disabled_plugins = ['zfs']", "version = 2", "sandbox_image = 'pause:1'", "SystemdCgroup = true", "auth = 'dTpw'"},
		"version = 3\nroot = '/data/runtime'": {"root = '/data/runtime'", "sandbox = 'pause:1'", "'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]"},
	} {
		files, err := containerdFiles(want, own, "pause:1")
		for _, part := range parts {
			if got := files[containerdConfig].content; err != nil || !strings.Contains(got, part) {
				t.Errorf("%q is not in %s (%v)", part, got, err)
			}
		}
	}
}

func TestOnlyTheLabelsAndTaintsThatWereGivenAreTakenAway(t *testing.T) {
	before := blueprint.Host{Host: "a", Labels: map[string]string{"old": "x"}, Taints: []blueprint.Taint{{Key: "old", Effect: "NoSchedule"}}}
	r := &run{state: state{Nodes: map[string]node{"a": {Host: before}}}}
	live := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7", Labels: map[string]string{"old": "x", "theirs": "y"}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "old", Effect: "NoSchedule"}, {Key: "theirs", Effect: "NoExecute"}}},
	}
	if patch := r.nodePatch(&host{node: node{Host: before}}, live); patch != nil {
		t.Errorf("got %s for a node that is as it should be", patch)
	}
	after := blueprint.Host{Host: "a", Labels: map[string]string{"new": "z"}, Taints: []blueprint.Taint{{Key: "new", Effect: "NoSchedule"}}}
	const want = `{"metadata":{"labels":{"new":"z","old":null},"resourceVersion":"7"},"spec":{"taints":[{"key":"theirs","effect":"NoExecute"},{"key":"new","effect":"NoSchedule"}]}}`
	if got := r.nodePatch(&host{node: node{Host: after}}, live); string(got) != want {
		t.Errorf("got %s", got)
	}
}
