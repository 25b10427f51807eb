package agent

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

const twoHundred = "{{ range 200 }}\n---\n" + `{apiVersion: v1, kind: ConfigMap, metadata: {name: "c{{ . }}", namespace: NS, labels: {many: "yes"}}}` + "\n{{ end }}"

// stallAt holds the agent's writes of ConfigMaps from the nth on, until resume is called.
func (w *world) stallAt(method string, n int64) (reached <-chan struct{}, resume func()) {
	var count atomic.Int64
	stalled, resumed := make(chan struct{}), make(chan struct{})
	w.locked(func() {
		w.atCluster = func(r *http.Request) *http.Response {
			if r.Method != method || !strings.Contains(r.URL.Path, "/configmaps/") {
				return nil
			}
			if seen := count.Add(1); seen >= n {
				if seen == n {
					close(stalled)
				}
				select {
				case <-resumed:
				case <-r.Context().Done():
				}
			}
			return nil
		}
	})
	return stalled, func() { close(resumed) }
}

// awaitFetch runs a change, and waits until the agent has had its release.
func (w *world) awaitFetch(change func()) {
	var fetched atomic.Bool
	w.interceptServer(func(out http.ResponseWriter, in *http.Request) bool {
		if in.Method != http.MethodGet {
			return false
		}
		out.Header().Set("Connection", "close")
		w.handler.ServeHTTP(out, in)
		fetched.Store(fetched.Load() || out.Header().Get("Content-Type") != "")
		return true
	})
	change()
	w.eventually("the agent has fetched the release", fetched.Load)
}

func TestAPassYieldsToANewerRelease(t *testing.T) {
	t.Parallel()
	t.Run("that came while the agent was down", func(t *testing.T) {
		w := running(t, ballast())
		reached, resume := w.stallAt(http.MethodPatch, 79)
		w.release(ballast(), twoHundred)
		<-reached
		w.stopAgent()
		resume()
		w.undo()
		w.written("")

		w.startAgent()
		w.await(v1.SyncSynced)
		if created := w.written("PATCH .*/configmaps/"); created != nil {
			t.Errorf("it has created %d objects that were taken back", len(created))
		}
		if left := w.kubectl("get", "configmaps", "-l", "many", "-o", "name"); left != "" {
			t.Errorf("these were created before the restart, and are not pruned:\n%s", left)
		}
	})
	t.Run("while it applies", func(t *testing.T) {
		w := running(t, ballast())
		reached, resume := w.stallAt(http.MethodPatch, 20)
		w.release(ballast(), twoHundred)
		<-reached
		w.awaitFetch(w.undo)
		resume()
		w.await(v1.SyncSynced)
		if created := w.written("PATCH .*/configmaps/c"); len(created) > 100 {
			t.Errorf("it has created %d of the 200", len(created))
		}
	})
	t.Run("while it prunes", func(t *testing.T) {
		w := running(t, ballast(), twoHundred)
		reached, resume := w.stallAt(http.MethodDelete, 20)
		w.approve(w.waiting(ballast()).ID)
		<-reached
		w.awaitFetch(w.undo)
		resume()
		w.await(v1.SyncSynced)
		if deleted := w.deleted(); len(deleted) > 100 {
			t.Errorf("it has deleted %d of the 200", len(deleted))
		}
	})
}

func TestAnAgentThatCannotReachItsAPIServerSaysSo(t *testing.T) {
	w := running(t, configMap("a", "1"))
	facts := w.status().Facts
	w.stopAgent()
	w.release(configMap("a", "2"))

	var reachable atomic.Bool
	cut := rest.CopyConfig(plane.Config)
	cut.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if !reachable.Load() {
				return nil, errors.New("no route to host")
			}
			return next.RoundTrip(r)
		})
	})
	config := w.config()
	config.Cluster = must(kube.Connect(cut))
	w.runAgent(config)
	w.await(v1.SyncFailed)
	if status := w.status(); !strings.Contains(status.Message, "API server") || !strings.Contains(status.Message, "no route to host") || status.Facts != facts {
		t.Errorf("got %+v", status)
	}
	reachable.Store(true)
	w.await(v1.SyncSynced)
}

func TestAStrayAgentDoesNotLeaveAWorkingClusterFailed(t *testing.T) {
	w := running(t, configMap("a", "1"))
	w.awaitReady()
	if err := w.config().Server.Agent().Report(t.Context(), v1.Report{Disconnected: "no route to host", Sync: v1.SyncFailed}); err != nil {
		t.Fatal(err)
	}
	w.await(v1.SyncFailed)
	w.interceptServer(nil) // The right agent calls again.
	w.awaitReady()
	w.awaitObject("a", v1.ResultApplied, "")
}
