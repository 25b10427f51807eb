package kube

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestAnObjectIsForeignUntilSlipwayHasWrittenIt(t *testing.T) {
	f := newFixture(t)
	live := f.applyAs("kubectl", configMap("a", "x: a"))
	if !IsForeign(live) || ManagedBy(live) != "kubectl" {
		t.Errorf("foreign: %t, managed by %s", IsForeign(live), ManagedBy(live))
	}
	if IsForeign(f.applyAs(Manager, configMap("a", "x: a"))) {
		t.Error("it is still foreign")
	}
}

func TestATakeoverReplacesInstallersAndKeepsControllers(t *testing.T) {
	f := newFixture(t)
	f.applyAs("helm", configMap("a, annotations: {meta.helm.sh/release-name: shop}", "kept: a, dropped: a"))
	live := f.applyAs("injector", configMap("a", "injected: a"))
	target, desired := f.object(configMap("a", "kept: b"))
	const want = `{"injected":"a","kept":"b"}`

	_, preview, err := NewDryRunner(f.Client).TakeOver(t.Context(), target, desired, live)
	f.ok(err)
	expectJSON(t, preview, "data", want)

	// This would be a conflict if the preview had written the object.
	_, err = f.Ownership(target).TakeFromInstallers(t.Context(), live, true)
	f.ok(err)
	applied := f.applyAs(Manager, configMap("a", "kept: b"))
	expectJSON(t, applied.Object, "data", want)
	expectJSON(t, applied.Object, "metadata.annotations", "null")
}

func TestATakeoverKeepsReplicasThatTheReleaseDoesNotSet(t *testing.T) {
	f := newFixture(t)
	live := f.applyAs("helm", deployment("a", "replicas: 5,"))
	target, _ := f.object(deployment("a", ""))
	_, err := f.Ownership(target).TakeFromInstallers(t.Context(), live, true)
	f.ok(err)
	expectJSON(t, f.applyAs(Manager, deployment("a", "")).Object, "spec.replicas", "5")
}

func TestOwnersAreNotChangedInAnObjectThatHasChanged(t *testing.T) {
	f := newFixture(t)
	stale := f.applyAs("helm", configMap("a", "x: a"))
	f.applyAs("helm", configMap("a", "x: hotfix"))
	target, _ := f.object(configMap("a", ""))
	if _, err := f.Ownership(target).TakeFromInstallers(t.Context(), stale, true); !apierrors.IsConflict(err) {
		t.Errorf("got %v, want a conflict", err)
	}
}

func TestAFieldWithNoCoOwnerIsRemovedWhenTheReleaseDropsIt(t *testing.T) {
	f := newFixture(t)
	f.applyAs("other", configMap("a", "shared: a, theirs: a"))
	live := f.applyAs(Manager, configMap("a", "shared: a, ours: a"))
	target, _ := f.object(configMap("a", ""))
	_, err := f.Ownership(target).RemoveCoOwners(t.Context(), live)
	f.ok(err)
	expectJSON(t, f.applyAs(Manager, configMap("a", "ours: a")).Object, "data", `{"ours":"a","theirs":"a"}`)
}
