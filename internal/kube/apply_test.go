package kube

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-fleet/slipway/test/lab"
)

func TestAnApplyTakesBackAFieldAndNamesWhoHadChangedIt(t *testing.T) {
	f := newFixture(t)
	f.applyAs(Manager, configMap("a", "x: ours"))
	f.applyAs("other", configMap("a", "x: theirs, z: theirs"))

	target, desired := f.object(configMap("a", "x: ours"))
	applied, conflict, err := f.Apply(t.Context(), target, desired)
	f.ok(err)
	expectJSON(t, applied.Object, "data", `{"x":"ours","z":"theirs"}`)
	if want := (Conflict{Managers: []string{"other"}, Fields: []string{".data.x"}}); !reflect.DeepEqual(conflict, want) {
		t.Errorf("got %+v, want %+v", conflict, want)
	}
}

func TestStringDataIsAppliedAsData(t *testing.T) {
	t.Parallel()
	secret := released("{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: b2xk, b: Yg==}, stringData: {a: new}}")
	desired := must(Decode(secret, Target{Namespace: "shop"}))
	expectJSON(t, desired.Object, "data", `{"a":"bmV3","b":"Yg=="}`)
	expectJSON(t, desired.Object, "stringData", "null")
	expectJSON(t, desired.Object, "metadata.namespace", `"shop"`)
}

func TestAMissingNamespaceIsToldFromOtherErrors(t *testing.T) {
	f := newFixture(t)
	for manifest, want := range map[string]bool{
		strings.Replace(configMap("a", ""), "NS", "NS-missing", 1): true,
		configMap("not_a_name", ""):                                false,
	} {
		target, desired := f.object(manifest)
		if _, _, err := f.Apply(t.Context(), target, desired); err == nil || IsMissingNamespace(err) != want {
			t.Errorf("%s: %v", manifest, err)
		}
	}
}

func TestADeleteSparesAnotherObjectOfTheSameName(t *testing.T) {
	f := newFixture(t)
	manifest := configMap("a", "")
	target, _ := f.object(manifest)
	first := f.applyAs(Manager, manifest)
	f.ok(f.Delete(t.Context(), target, first.GetUID()))
	f.ok(f.Delete(t.Context(), target, first.GetUID())) // A repeat succeeds.

	f.applyAs("other", manifest)
	if err := f.Delete(t.Context(), target, first.GetUID()); !apierrors.IsConflict(err) || f.live(manifest) == nil {
		t.Errorf("got %v, want a conflict", err)
	}
}

func TestTheFingerprintChangesOnlyIfAnApplyWouldChangeSomething(t *testing.T) {
	for name, test := range map[string]struct {
		patch   string
		changes bool
	}{
		"another's key":     {`{"data": {"z": "theirs"}}`, false},
		"another's label":   {`{"metadata": {"labels": {"a": "b"}}}`, false},
		"a changed value":   {`{"data": {"x": "theirs"}}`, true},
		"a removed key":     {`{"data": {"x": null}}`, true},
		"lost field owners": {`{"metadata": {"managedFields": [{}]}}`, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			manifest := configMap("a", "x: ours")
			_, desired := f.object(manifest)
			before := Fingerprint(Manager, desired, f.applyAs(Manager, manifest))
			f.ok(plane.Objects.Patch(t.Context(), test.patch, "configmap/a", "-n", f.ns))
			if changed := Fingerprint(Manager, desired, f.live(manifest)) != before; changed != test.changes {
				t.Errorf("the fingerprint has changed: %t", changed)
			}
		})
	}
}

func TestDifferencesAreFoundWithoutWriting(t *testing.T) {
	f := newFixture(t)
	live := f.applyAs(Manager, configMap("a", "same: a, changed: a, dropped: a"))
	target, desired := f.object(configMap("a", "same: a, changed: b, added: a"))
	got := must(f.Differences(t.Context(), target, desired, live))
	if want := []string{"/data/added", "/data/changed", "/data/dropped"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if f.live(configMap("a", "")).GetResourceVersion() != live.GetResourceVersion() {
		t.Error("the object was written")
	}
}

func TestReplicasAreLeftOnlyToAnAutoscaler(t *testing.T) {
	const autoscaler = `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {namespace: NS, name: h},
	  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}}}`
	for name, test := range map[string]struct{ scaledBy, autoscales, want string }{
		"a person's scaling is drift":             {scaledBy: "kubectl", want: "2"},
		"another object's autoscaler is ignored":  {scaledBy: "kubectl", autoscales: "other", want: "2"},
		"an autoscaler that has scaled owns them": {scaledBy: "kube-controller-manager", autoscales: "web", want: "null"},
		"one that has not scaled keeps the count": {scaledBy: Manager, autoscales: "web", want: "5"},
		"KEDA needs no HorizontalPodAutoscaler":   {scaledBy: "keda", want: "null"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			live := f.applyAs(test.scaledBy, deployment("a", "replicas: 5,"))
			if test.autoscales != "" {
				f.applyAs("test", fmt.Sprintf(autoscaler, test.autoscales))
			}
			target, desired := f.object(deployment("a", "replicas: 2,"))
			content, _, err := f.OmitAutoscaledReplicas(t.Context(), target, desired, live)
			f.ok(err)
			expectJSON(t, content.Object, "spec.replicas", test.want)
		})
	}
}

func TestAnIgnoredFieldIsSetAtFirstAndThenLeftAsItIs(t *testing.T) {
	f := newFixture(t)
	omit := func(live *unstructured.Unstructured) map[string]any {
		_, desired := f.object(configMap("a", "ignored: next, enforced: next"))
		OmitUnmanagedFields(desired, live, []string{"/data/ignored"})
		return desired.Object
	}
	expectJSON(t, omit(nil), "data", `{"enforced":"next","ignored":"next"}`)
	// Leaving out a field that only Slipway owns would remove it.
	expectJSON(t, omit(f.applyAs(Manager, configMap("a", "ignored: first"))), "data", `{"enforced":"next","ignored":"first"}`)
	expectJSON(t, omit(f.applyAs("other", configMap("a", "ignored: theirs"))), "data", `{"enforced":"next"}`)
}

func TestOnlyAPlaceholderIsLeftToItsController(t *testing.T) {
	t.Parallel()
	const certificate = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t"
	const apiService = "apiVersion: apiregistration.k8s.io/v1, kind: APIService, "
	const clusterRole = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: []"
	for _, test := range []struct{ manifest, path, want string }{
		{apiService + "spec: {caBundle: Cg==}", "spec.caBundle", "null"},
		{apiService + "spec: {caBundle: " + certificate + "}", "spec.caBundle", `"` + certificate + `"`},
		{clusterRole + ", aggregationRule: {}", "rules", "null"},
		{clusterRole, "rules", "[]"},
		{"apiVersion: v1, kind: Service, spec: {clusterIP: ''}", "spec.clusterIP", "null"},
		{"apiVersion: v1, kind: Service, spec: {clusterIP: None}", "spec.clusterIP", `"None"`},
		{"apiVersion: v1, kind: ConfigMap, data: {a: ''}", "data.a", `""`},
	} {
		desired := parse("{" + test.manifest + "}")
		OmitUnmanagedFields(desired, nil, nil)
		expectJSON(t, desired.Object, test.path, test.want)
	}
}

func TestAnErrorShowsNoSecretInAnyEncoding(t *testing.T) {
	t.Parallel()
	const password, encoded = "open-sesame", "b3Blbi1zZXNhbWU="
	object := released(configMap("a", "dsn: "+password+", public: visible"), "/data/dsn")
	got := Explain(object, false, errors.New(password+" "+encoded+" sesame visible"))
	if want := "(hidden) (hidden) (hidden) visible"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	// The live object may hold a password that the release no longer has.
	got = Explain(released(configMap("a", "")), true, apierrors.NewBadRequest("cannot remove "+password))
	if strings.Contains(got, password) || !strings.Contains(got, "400 BadRequest") {
		t.Errorf("got %q", got)
	}
}

func TestAWatcherReportsOnlyTheObjectsThatItWasGiven(t *testing.T) {
	f := newFixture(t)
	watcher := NewWatcher(f.Client)
	defer watcher.Close()
	target, _ := f.object(configMap("watched", ""))
	f.ok(watcher.Watch(t.Context(), target))
	expectChange := func(version string) {
		t.Helper()
		if !lab.Eventually(func() bool { return watcher.Changed(target) }) {
			t.Fatal("no change is reported")
		}
		if got := watcher.Changes(); !maps.Equal(got, map[Target]string{target: version}) {
			t.Errorf("got %v, want version %q", got, version)
		}
	}

	f.applyAs("other", configMap("other", ""))
	live := f.applyAs("other", configMap("watched", ""))
	expectChange(live.GetResourceVersion())
	f.ok(f.Delete(t.Context(), target, live.GetUID()))
	expectChange("")
}
