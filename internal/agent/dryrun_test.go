package agent

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestADryRunSaysWhatTheClusterWouldDoAndChangesNothing(t *testing.T) {
	secret := func(value string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, stringData: {k: " + value + "}}"
	}
	w := running(t, ballast(), configMap("edited", "old"), configMap("drifted", "declared"), configMap("going", "1"), secret("hunter1"), claim("slow"))
	w.kubectl("annotate", "configmap", "drifted", PausedAnnotation+"=true")
	w.patch("configmap/drifted", `{"data": {"v": "by hand"}}`)

	request := w.change(group("name: main", ballast(), configMap("edited", "new"), configMap("drifted", "declared"), configMap("new", "1"), secret("hunter2"), claim("fast"),
		"{apiVersion: v1, kind: Service, metadata: {name: bad, namespace: NS}, spec: {ports: [{port: 70000}]}}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: early, namespace: not-there-yet}}"))
	request.Then, request.Live = v1.ThenCheck, 60
	live := must(w.services.Planner.Plan(w.asAdmin(), request)).Live

	var got []string
	for _, change := range live.Groups[0].Changes {
		got = append(got, fmt.Sprint(change.Action, " ", change.Name))
		for _, field := range change.Fields {
			got = append(got, fmt.Sprintf("%s:%s→%s", field.Path, field.Before, field.After))
		}
	}
	want := `update edited /data/v:"old"→"new" update drifted /data/v:"by hand"→"declared" create new update s /data/k:null→null replace data create early delete going`
	if strings.Join(got, " ") != want {
		t.Errorf("\n got %s\nwant %s", strings.Join(got, " "), want)
	}
	if len(live.Refused) != 1 || !strings.Contains(live.Refused[0].Errors.Error(), "must be between 1 and 65535") {
		t.Errorf("got %+v", live.Refused)
	}
	if text := string(must(json.Marshal(live))); strings.Contains(text, "hunter") || strings.Contains(text, "aHVudGVy") {
		t.Errorf("a secret is shown: %s", text)
	}
	w.expectField("configmap/edited", ".data.v", "old")
	w.expectField("configmap/new", ".metadata.name", "")
}
