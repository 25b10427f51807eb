package kube

import (
	"fmt"
	"reflect"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-fleet/slipway/test/lab"
)

// refused applies a manifest that the API server must refuse as invalid. previous is what was applied before.
func (f *fixture) refused(previous, manifest string) Refusal {
	f.Helper()
	target, desired := f.object(manifest)
	_, _, err := f.Apply(f.Context(), target, desired)
	if !apierrors.IsInvalid(err) {
		f.Fatalf("got %v, want a refusal", err)
	}
	_, last := f.object(previous)
	return Refusal{Target: target, Desired: desired, Live: f.live(manifest), Err: err, Previous: last, AllowDrift: true}
}

func TestOnlyAValidObjectWithAnImmutableFieldCanBeReplaced(t *testing.T) {
	for name, test := range map[string]struct {
		next                   string
		immutable, replaceable bool
	}{
		"another selector":      {deployment("b", ""), true, true},
		"an invalid value":      {deployment("a", "replicas: -1,"), false, false},
		"both of those at once": {deployment("b", "replicas: -1,"), true, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.applyAs(Manager, deployment("a", ""))
			refusal := f.refused(deployment("a", ""), test.next)
			diagnosis := must(NewDryRunner(f.Client).Diagnose(t.Context(), refusal))
			replaceable := f.ReplacementWouldSucceed(t.Context(), refusal.Target, refusal.Desired, refusal.Err)
			if !reflect.DeepEqual(diagnosis, Diagnosis{Immutable: test.immutable}) || replaceable != test.replaceable {
				t.Errorf("got %+v, replaceable: %t", diagnosis, replaceable)
			}
		})
	}
}

func TestAFieldThatExcludesADesiredOneIsRemovedInPlace(t *testing.T) {
	f := newFixture(t)
	first, next := deployment("a", ""), deployment("a", "strategy: {type: Recreate},")
	f.applyAs(Manager, first)
	refusal := f.refused(first, next)
	diagnosis := must(NewDryRunner(f.Client).Diagnose(t.Context(), refusal))
	if got := fmt.Sprint(diagnosis.Exclusive); got != "[.spec.strategy.rollingUpdate]" {
		t.Fatalf("got %+v", diagnosis)
	}
	_, err := f.Ownership(refusal.Target).TakeFields(t.Context(), refusal.Live, diagnosis.Exclusive)
	f.ok(err)
	expectJSON(t, f.applyAs(Manager, next).Object, "spec.strategy", `{"type":"Recreate"}`)
}

func TestDriftThatCannotBeReversedIsLeftOutOfTheApply(t *testing.T) {
	f := newFixture(t)
	f.applyAs(Manager, widgetCRD(widgetVersion("v1",
		"colour: {type: string}, size: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf}]}")))
	desired := widget("v1", "size: 1, colour: red")
	f.applyAs(Manager, desired)
	f.applyAs("other", widget("v1", "size: 2, colour: blue"))
	refusal := f.refused(desired, desired)

	var diagnosis Diagnosis
	published := lab.Eventually(func() bool { // The API server publishes a schema a little after it serves it.
		var err error
		diagnosis, err = NewDryRunner(f.Client).Diagnose(t.Context(), refusal)
		return err == nil
	})
	if !published || fmt.Sprint(diagnosis.Irreversible) != "[.spec.size]" {
		t.Fatalf("got %+v", diagnosis)
	}
	expectJSON(t, diagnosis.Rest.Object, "spec", `{"colour":"red"}`)
}
