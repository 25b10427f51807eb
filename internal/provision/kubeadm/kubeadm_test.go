package kubeadm

import (
	"os/exec"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-fleet/slipway/internal/render/blueprint"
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
