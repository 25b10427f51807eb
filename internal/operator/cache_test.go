package operator_test

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/test/lab"
)

// This is a test of package control, but needs this package's API servers.
func TestACacheHoldsAKindOnlyWhileItIsWatchedAndServed(t *testing.T) {
	w := newWorldOn(t, plainPlanes)
	m := must(manager.New(w.plane.Config, manager.Options{Metrics: metrics.Options{BindAddress: "0"}}))
	objects := must(control.NewCache(m, cache.Options{}))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- m.Start(ctx) }()
	defer func() {
		cancel()
		w.ok(<-ended)
	}()
	w.apply(documents(lab.OpenCRD("NS.test", "v1", "Disk", "disks"), "{apiVersion: NS.test/v1, kind: Disk, metadata: {name: d, namespace: NS}}"))
	kind := schema.GroupVersionKind{Group: w.own("NS.test"), Version: "v1", Kind: "Disk"}
	expectHas := func(want bool) {
		t.Helper()
		if !lab.Eventually(func() bool { return objects.Has(kind) == want }) {
			t.Fatalf("Has is not %t", want)
		}
	}
	watch := func() {
		t.Helper()
		w.await(func() string { return complaint(nil, objects.Watch(ctx, kind, func(*control.Object, bool) {})) })
		expectHas(true)
	}

	watch()
	w.ok(objects.Forget(ctx, kind.GroupKind(), "v1"))
	if disks := must(control.List(ctx, objects, kind)); len(disks) != 1 {
		t.Errorf("got %v", disks)
	}
	w.ok(objects.Forget(ctx, kind.GroupKind(), "v2"))
	if _, err := control.List(ctx, objects, kind); err == nil {
		t.Error("a kind that is not watched reads as empty")
	}

	watch()
	w.delete("customresourcedefinitions.apiextensions.k8s.io disks.NS.test")
	expectHas(false)
}
