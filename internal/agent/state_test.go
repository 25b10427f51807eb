package agent

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-fleet/slipway/internal/kube"
)

// testdata/v0.1 has what the agent of that release stored for a chart with a hook, and one of the live objects. Never edit it.
func TestTheStateOfAReleasedAgentIsReadWithoutLoss(t *testing.T) {
	w := newWorld(t)
	read := func(name string) []byte { return must(os.ReadFile("testdata/v0.1/" + name + ".json")) }
	var saved state
	strict := json.NewDecoder(bytes.NewReader(read("state")))
	strict.DisallowUnknownFields()
	w.ok(strict.Decode(&saved))

	config := Config{Cluster: must(kube.Connect(plane.Config)), namespace: w.ns}
	for name, content := range map[string][]byte{
		"slipway-agent-state": read("state"),
		"slipway-agent-release-" + saved.Release.Checksum[:16] + "-0": read("groups"),
	} {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{"json.gz": gzipBytes(content)}}
		must(config.Cluster.Core.Secrets(w.ns).Create(t.Context(), secret, metav1.CreateOptions{}))
	}
	r := newReconciler(config)
	defer r.watcher.Close()
	w.ok(r.load(t.Context()))

	if !r.loaded || len(r.items) != 4 || len(r.leftovers) != 0 || len(r.hookSections) != 1 {
		t.Fatalf("loaded: %t, with %+v", r.loaded, r.inventory)
	}
	if !r.hookSections[0].done() {
		t.Error("the hook would run again")
	}
	for _, it := range r.items {
		if !it.isApplied() || it.UID == "" || !it.Prunable {
			t.Errorf("it has forgotten %+v", it.entry)
		}
	}

	live := &unstructured.Unstructured{}
	w.ok(live.UnmarshalJSON(read("steady")))
	steady := r.items[slices.IndexFunc(r.items, func(it *item) bool { return it.UID == live.GetUID() })]
	desired := must(kube.Decode(steady.Object, kube.Target{Namespace: live.GetNamespace()}))
	if got := kube.Fingerprint(kube.Manager, desired, live); got != steady.Fingerprint {
		t.Errorf("every object would be applied again: the fingerprint was %s, and is %s", steady.Fingerprint, got)
	}
}
