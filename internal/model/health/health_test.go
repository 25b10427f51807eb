package health_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/health"
)

// object returns one at generation 2.
func object(t *testing.T, kind, rest string) *unstructured.Unstructured {
	t.Helper()
	apiVersion := map[string]string{
		"Widget": "example.org/v1", "HelmRepository": "source.toolkit.fluxcd.io/v1", "Job": "batch/v1", "APIService": "apiregistration.k8s.io/v1",
		"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1",
	}[kind]
	if apiVersion == "" {
		apiVersion = "v1"
	}
	text, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: a, generation: 2}, %s}", apiVersion, kind, rest))
	parsed := &unstructured.Unstructured{}
	if err != nil || parsed.UnmarshalJSON(text) != nil {
		t.Fatalf("%s is no object: %v", rest, err)
	}
	return parsed
}

func TestOnlyACurrentGoodStatusIsHealthy(t *testing.T) {
	const healthy, progressing, degraded = v1.HealthHealthy, v1.HealthProgressing, v1.HealthDegraded
	conditions := func(list string) string { return "status: {conditions: [" + list + "]}" }
	expected := health.Evidence{ExpectsStatus: true}
	for name, test := range map[string]struct {
		kind, rest string
		evidence   health.Evidence
		want       v1.Health
	}{
		"a kind that has no status":      {kind: "Widget", want: healthy},
		"a status that has not come":     {"Widget", "", expected, progressing},
		"a status that is only empty":    {"Widget", "status: {conditions: [], phase: ''}", expected, progressing},
		"a status of other fields":       {"Widget", "status: {address: a}", expected, healthy},
		"ready":                          {"Widget", conditions(`{type: Ready, status: "True", observedGeneration: 2}`), expected, healthy},
		"ready, but before the change":   {"Widget", conditions(`{type: Ready, status: "True", observedGeneration: 1}`), expected, progressing},
		"ready, with an old side note":   {"Widget", conditions(`{type: Ready, status: "True", observedGeneration: 2}, {type: Tested, status: "True", observedGeneration: 1}`), expected, healthy},
		"only old conditions":            {"Widget", conditions(`{type: Deployed, status: "True", observedGeneration: 1}`), expected, progressing},
		"an old generation as text":      {"Widget", `status: {observedGeneration: "1"}`, expected, progressing},
		"the generation as text":         {"Widget", `status: {observedGeneration: "2"}`, expected, healthy},
		"ready, but not synced":          {"Widget", conditions(`{type: Ready, status: "True"}, {type: Synced, status: "False"}`), expected, progressing},
		"a condition that tells failure": {"Widget", conditions(`{type: Available, status: "True"}, {type: Degraded, status: "True"}`), expected, degraded},
		"a route that is not accepted":   {kind: "Widget", rest: `status: {parents: [{conditions: [{type: Accepted, status: "False"}]}]}`, want: progressing},
		"a phase that tells failure":     {kind: "Widget", rest: "status: {phase: Failed}", want: degraded},
		"a phase that is on its way":     {kind: "Widget", rest: "status: {state: provisioning}", want: progressing},
		"Argo CD's health":               {kind: "Widget", rest: "status: {health: {status: Degraded}}", want: degraded},
		"Argo CD's error":                {kind: "Widget", rest: conditions("{type: ComparisonError}"), want: degraded},
		"Argo CD's warning":              {kind: "Widget", rest: conditions("{type: OrphanedResourceWarning}"), want: healthy},
		"Argo CD's failed sync":          {kind: "Widget", rest: "status: {health: {status: Healthy}, operationState: {phase: Failed}}", want: degraded},
		"a repository that is static":    {"HelmRepository", "spec: {type: oci}, status: {}", expected, healthy},
		"an autoscaler with no target":   {kind: "Widget", rest: conditions(`{type: AbleToScale, status: "False"}`), want: progressing},
		"suspended after a failed try":   {"Widget", "spec: {suspend: true}, " + conditions(`{type: Ready, status: "False", reason: InstallFailed}`), expected, progressing},
		"suspended":                      {"Widget", "spec: {suspend: true}, status: {observedGeneration: 1}", expected, healthy},
		"suspended after a failure":      {"Widget", "spec: {suspend: true}, " + conditions(`{type: Stalled, status: "True"}`), expected, degraded},

		"an API that is not checked":   {kind: "APIService", want: progressing},
		"an API that is not available": {kind: "APIService", rest: conditions(`{type: Available, status: "False"}`), want: progressing},
		"a Pod that has failed":        {kind: "Pod", rest: "status: {phase: Failed}", want: degraded},
		"a Pod that has succeeded":     {kind: "Pod", rest: `status: {phase: Succeeded, conditions: [{type: Ready, status: "False"}]}`, want: healthy},
		"a Job that runs":              {kind: "Job", rest: `status: {startTime: "2026-01-01T00:00:00Z"}`, want: progressing},
		"a Job that is suspended":      {kind: "Job", rest: "spec: {suspend: true}", want: healthy},
		"a volume that has failed":     {kind: "PersistentVolume", rest: "status: {phase: Failed}", want: degraded},
		"a claim that lost its volume": {kind: "PersistentVolumeClaim", rest: "status: {phase: Lost}", want: degraded},
		"a claim that waits":           {kind: "PersistentVolumeClaim", rest: "status: {phase: Pending}", want: progressing},
		"a claim that waits for a pod": {"PersistentVolumeClaim", "status: {phase: Pending}", health.Evidence{BindsOnUse: true}, healthy},

		"OnDelete, with no pod ready": {kind: "StatefulSet", rest: "spec: {replicas: 1, updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2}", want: progressing},
		"OnDelete, with old pods ready": {
			kind: "DaemonSet", want: healthy,
			rest: "spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, desiredNumberScheduled: 1, numberReady: 1, updatedNumberScheduled: 0}",
		},
		"paused, with pods that work": {
			kind: "Deployment", want: healthy,
			rest: `spec: {paused: true}, status: {observedGeneration: 2, replicas: 1, conditions: [{type: Available, status: "True"}]}`,
		},
		"paused, with pods that do not": {
			kind: "Deployment", want: progressing,
			rest: `spec: {paused: true}, status: {observedGeneration: 2, replicas: 1, conditions: [{type: Available, status: "False"}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got, why := (health.Judge{}).Of(object(t, test.kind, test.rest), test.evidence); got != test.want {
				t.Errorf("got %s (%s), want %s", got, why, test.want)
			}
		})
	}
}

func TestATemplatesRuleIsNotGivenStaleConditions(t *testing.T) {
	t.Parallel()
	stale := object(t, "Widget", `status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`)
	for rule, want := range map[string]v1.Health{"self.status.conditions[0].status == 'True'": v1.HealthProgressing, "true": v1.HealthHealthy} {
		judge, err := health.NewJudge([]v1.HealthRule{{APIGroup: "example.org", Kind: "Widget", Healthy: rule}})
		if got, _ := judge.Of(stale, health.Evidence{}); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", rule, got, err, want)
		}
	}
}
