package kube

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// owned creates a ConfigMap with some owners.
func (f *fixture) owned(name string, owners ...*unstructured.Unstructured) *unstructured.Unstructured {
	f.Helper()
	var references []string
	for _, o := range owners {
		references = append(references, fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %q}", o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID()))
	}
	return f.applyAs("test", configMap(name+", ownerReferences: ["+strings.Join(references, ", ")+"]", ""))
}

// expectDependents checks what would be deleted with an object, when those with some names are being deleted too.
func (f *fixture) expectDependents(object *unstructured.Unstructured, leaving []string, want ...string) {
	f.Helper()
	self := MetadataOf(object, object.GetKind(), must(f.Locate(idOf(object))).GroupVersionResource)
	dependents, err := NewOwnerGraph(f.Client).Dependents(f.Context(), self, func(m *Metadata) bool { return slices.Contains(leaving, m.Name) })
	f.ok(err)
	var got []string
	for _, dependent := range dependents {
		got = append(got, dependent.Name)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		f.Errorf("deleting %s would delete %v, want %v", object.GetName(), got, want)
	}
}

func TestAnObjectIsDeletedWithItsLastOwner(t *testing.T) {
	f := newFixture(t)
	a, b := f.owned("a"), f.owned("b")
	f.owned("grandchild", f.owned("child", a))
	f.owned("shared", a, b)
	f.expectDependents(a, nil, "child", "grandchild")
	f.expectDependents(a, []string{"b"}, "child", "grandchild", "shared")
}

func TestAnOwnerWhoseOwnOwnerIsLeavingDoesNotKeepAnObject(t *testing.T) {
	f := newFixture(t)
	a := f.owned("a")
	f.owned("shared", a, f.owned("b", f.owned("root")))
	f.expectDependents(a, []string{"root"}, "shared")
}

func TestANamespaceAndACRDTakeTheirObjectsAndWhatThoseOwn(t *testing.T) {
	f := newFixture(t)
	crd := f.applyAs("test", widgetCRD(widgetVersion("v1", sizeField)))
	f.owned("of-widget", f.applyAs("test", widget("v1", "")))
	f.owned("unrelated")
	f.expectDependents(crd, nil, "of-widget", "w")
	f.expectDependents(f.live("{apiVersion: v1, kind: Namespace, metadata: {name: NS}}"), nil, "of-widget", "unrelated", "w")
}

func TestScalingDownLosesClaimsOnlyUnderADeletePolicy(t *testing.T) {
	f := newFixture(t)
	statefulSet := func(policy string, replicas int) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: NS, name: db}, spec: {replicas: %d,
		  persistentVolumeClaimRetentionPolicy: {whenScaled: %s}, selector: {matchLabels: {app: db}},
		  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: a, image: a}]}},
		  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`, replicas, policy)
	}
	live := f.applyAs(Manager, statefulSet("Retain", 3))
	for i := range 2 { // The third claim does not exist.
		f.applyAs("test", fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: NS, name: data-db-%d},
		  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, i))
	}
	for policy, want := range map[string][]string{"Retain": nil, "Delete": {"data-db-1"}} {
		target, desired := f.object(statefulSet(policy, 1))
		var got []string
		for _, claim := range must(ClaimsLostByUpdate(t.Context(), f.Client, target, desired, live)) {
			got = append(got, claim.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("with %s it loses %v, want %v", policy, got, want)
		}
	}
}
