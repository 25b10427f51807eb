package agent

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// editReleases passes each release that the server sends through a function, which holds the world's lock.
func (w *world) editReleases(edit func(*v1.Release)) {
	server := w.handler
	w.interceptServer(func(out http.ResponseWriter, in *http.Request) bool {
		if !strings.HasSuffix(in.URL.Path, "/release") {
			return false
		}
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, in)
		maps.Copy(out.Header(), answer.Header())
		out.WriteHeader(answer.Code)
		var release v1.Release
		if answer.Code == http.StatusOK && json.Unmarshal(answer.Body.Bytes(), &release) == nil {
			w.locked(func() { edit(&release) })
			_ = json.NewEncoder(out).Encode(release) // The agent may have stopped.
		}
		return true
	})
}

func TestItFetchesOnlyTheObjectsThatItLacks(t *testing.T) {
	w := running(t, configMap("same", "1"), configMap("edited", "1"))
	var sent []string
	w.editReleases(func(release *v1.Release) {
		for _, object := range revision.Objects(release.Groups) {
			if object.JSON != nil {
				sent = append(sent, object.Name)
			}
		}
	})
	expectSent := func(value string, want ...string) {
		t.Helper()
		w.awaitField("configmap/edited", ".data.v", value)
		w.await(v1.SyncSynced)
		w.locked(func() {
			if !slices.Equal(sent, want) {
				t.Errorf("for %s it got %v, want %v", value, sent, want)
			}
			sent = nil
		})
	}
	releaseWhileStopped := func(value string) {
		w.stopAgent()
		w.release(configMap("same", "1"), configMap("edited", value))
		w.locked(func() { sent = nil })
	}

	w.release(configMap("same", "1"), configMap("edited", "running"))
	expectSent("running", "edited")

	releaseWhileStopped("restarted")
	w.startAgent()
	expectSent("restarted", "edited")

	releaseWhileStopped("without-objects")
	w.kubectl("delete", "secrets", "-n", agentNamespace, "-l", chunkLabel)
	w.startAgent()
	expectSent("without-objects", "same", "edited")

	releaseWhileStopped("without-state")
	w.kubectl("delete", "secrets", "-n", agentNamespace, "--all")
	w.startAgent()
	expectSent("without-state", "same", "edited")
	w.expectDeleted()
}

func TestItFetchesTheWholeReleaseIfADeltaDoesNotFit(t *testing.T) {
	w := running(t, configMap("a", "1"))
	w.editReleases(func(release *v1.Release) {
		if release.Base != "" { // As from a server for which the agent's plan stands for another revision, which has the new value.
			release.Base = "another"
			release.Groups[0].Objects[0].JSON = nil
			release.Checksum = release.ComputeChecksum()
		}
	})
	w.release(configMap("a", "2"))
	w.awaitField("configmap/a", ".data.v", "2")
	w.expectDeleted()
	if !strings.Contains(w.logged(), "builds on revision another") {
		t.Error("the log does not tell why")
	}
}
