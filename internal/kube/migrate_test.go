package kube

import (
	"errors"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const sizeField = "size: {type: string}"

func TestStoredObjectsAreRewrittenBeforeTheirVersionIsDropped(t *testing.T) {
	f := newFixture(t)
	first, next := widgetCRD(widgetVersion("v1", sizeField)), widgetCRD(widgetVersion("v2", sizeField))
	f.applyAs(Manager, first)
	f.applyAs("tenant", widget("v1", "size: s"))
	_, desired := f.object(next)
	for range 2 { // An agent that is interrupted starts over.
		f.ok(f.MigrateCRD(t.Context(), desired, f.live(first)))
	}
	expectJSON(t, f.applyAs(Manager, next).Object, "status.storedVersions", `["v2"]`)

	live := f.live(widget("v2", ""))
	expectJSON(t, live.Object, "spec.size", `"s"`)
	if owner := live.GetManagedFields()[0]; owner.Manager != "tenant" || owner.APIVersion != live.GetAPIVersion() {
		t.Errorf("its owner is %s at %s", owner.Manager, owner.APIVersion)
	}
}

func TestAMigrationThatWouldLoseDataWritesNothing(t *testing.T) {
	f := newFixture(t)
	first := widgetCRD(widgetVersion("v1", sizeField))
	f.applyAs(Manager, first)
	f.applyAs("tenant", widget("v1", "size: s"))
	byWebhook := strings.Replace(widgetCRD(widgetVersion("v2", sizeField)), "scope:", "conversion: {strategy: Webhook}, scope:", 1)
	for next, want := range map[string]string{
		widgetCRD(widgetVersion("v2", "other: {type: string}")): "would lose spec.size",
		widgetCRD(widgetVersion("v2", "size: {type: integer}")): "another type in spec.size",
		byWebhook: "share no version",
	} {
		_, desired := f.object(next)
		if err := f.MigrateCRD(t.Context(), desired, f.live(first)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	expectJSON(t, f.live(first).Object, "metadata.generation", "1")
}

func TestAKindThatIsOnlyNotServedIsNotRemoved(t *testing.T) {
	f := newFixture(t)
	id := v1.ObjectID{APIGroup: f.ns + ".example.org", Kind: "Widget"}
	if _, err := f.Locate(id); !errors.Is(err, ErrUnknownKind) || !must(f.KindRemoved(t.Context(), id)) {
		t.Errorf("a kind with no CRD is not removed: %v", err)
	}
	f.applyAs(Manager, strings.Replace(widgetCRD(widgetVersion("v1", sizeField)), "served: true", "served: false", 1))
	if must(f.KindRemoved(t.Context(), id)) {
		t.Error("its objects would be forgotten")
	}
}
