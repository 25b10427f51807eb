package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// installer matches the field managers of tools that declare whole objects. A takeover puts
// Slipway in their place. Controllers, and edits such as kubectl label, keep what only they set.
var installer = regexp.MustCompile(`(?i)^(kubectl(-client-side-apply|-last-applied|-create|-replace)?|helm[-_.v\d]*|terraform-provider-helm.*|(helm|kustomize)-controller)(\.exe)?$`)

// installed reports whether an entry is an installer's. Flux's controllers also write statuses, which stay theirs.
func installed(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource != "status" && installer.MatchString(entry.Manager)
}

// mark is a label or an annotation by which a tool knows its own objects.
type mark struct{ in, key string }

func (m mark) on(object *unstructured.Unstructured) string {
	value, _, _ := unstructured.NestedString(object.Object, "metadata", m.in, m.key)
	return value
}

// tool is one that marks its objects with the name and namespace of what it installed them as.
type tool struct {
	title           string
	namespace, name mark
}

// tools has Flux before Helm, since a HelmRelease's objects bear the marks of both.
func tools() []tool {
	return []tool{
		{"Flux HelmRelease", mark{"labels", "helm.toolkit.fluxcd.io/namespace"}, mark{"labels", "helm.toolkit.fluxcd.io/name"}},
		{"Flux Kustomization", mark{"labels", "kustomize.toolkit.fluxcd.io/namespace"}, mark{"labels", "kustomize.toolkit.fluxcd.io/name"}},
		{"Helm release", mark{"annotations", "meta.helm.sh/release-namespace"}, mark{"annotations", "meta.helm.sh/release-name"}},
	}
}

// marks returns those that an object bears.
func marks(object *unstructured.Unstructured) []mark {
	all := []mark{{"annotations", "kubectl.kubernetes.io/last-applied-configuration"}, {"labels", "applyset.kubernetes.io/part-of"}}
	if managedBy := (mark{"labels", "app.kubernetes.io/managed-by"}); managedBy.on(object) == "Helm" {
		all = append(all, managedBy)
	}
	for _, t := range tools() {
		all = append(all, t.namespace, t.name)
	}
	return slices.DeleteFunc(all, func(m mark) bool { return m.on(object) == "" })
}

// ManagedBy says in words who manages an object that is not Slipway's.
func ManagedBy(live *unstructured.Unstructured) string {
	for _, t := range tools() {
		if name := t.name.on(live); name != "" {
			return fmt.Sprintf("%s %s/%s", t.title, t.namespace.on(live), name)
		}
	}
	if owner := metav1.GetControllerOf(live); owner != nil {
		return owner.Kind + " " + owner.Name
	}
	var installers, others []string
	for _, entry := range live.GetManagedFields() {
		switch name := entry.Manager; {
		case entry.Subresource != "":
		case !installer.MatchString(name):
			others = append(others, name)
		case strings.HasPrefix(name, "kubectl"):
			installers = append(installers, "kubectl")
		default:
			installers = append(installers, name)
		}
	}
	list := func(names []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
	}
	return cmp.Or(list(installers), list(others), "an unknown tool")
}

// fieldsOf takes a set that cannot be read for an empty one, as the API server does.
func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 == nil || fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
		return fieldpath.NewSet()
	}
	return fields
}

func withFields(entry metav1.ManagedFieldsEntry, fields *fieldpath.Set) metav1.ManagedFieldsEntry {
	text, _ := fields.ToJSON() // Its paths were read from JSON.
	entry.FieldsType, entry.FieldsV1 = "FieldsV1", metav1.NewFieldsV1(string(text))
	return entry
}

// ourEntry returns the one that says that Slipway has applied some fields of an object.
func ourEntry(live *unstructured.Unstructured, fields *fieldpath.Set) metav1.ManagedFieldsEntry {
	entry := metav1.ManagedFieldsEntry{Manager: Manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion()}
	return withFields(entry, fields)
}

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == Manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// Evict leaves Slipway the only owner of the fields that it has applied, so that each really goes
// when a release drops it, and the installers owning nothing. It changes no value, and writes only if it must.
func (c *Client) Evict(ctx context.Context, t Target, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	entries := live.GetManagedFields()
	at := slices.IndexFunc(entries, isOurs)
	if at < 0 {
		return live, nil
	}
	ours, left := fieldsOf(entries[at]), []metav1.ManagedFieldsEntry{}
	for _, entry := range entries {
		switch fields := fieldsOf(entry); {
		case installed(entry) || entry.Manager == "before-first-apply":
		case isOurs(entry) || fields.Intersection(ours).Empty():
			left = append(left, entry)
		case !fields.Difference(ours).Empty():
			left = append(left, withFields(entry, fields.Difference(ours)))
		}
	}
	if reflect.DeepEqual(left, entries) {
		return live, nil
	}
	return c.setOwners(ctx, t, live, left)
}

// setOwners fails with a conflict if the object has changed since it was read.
func (c *Client) setOwners(ctx context.Context, t Target, live *unstructured.Unstructured, entries []metav1.ManagedFieldsEntry) (*unstructured.Unstructured, error) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": live.GetResourceVersion(), "managedFields": entries}})
	if err != nil {
		return nil, err
	}
	return c.at(t).Patch(ctx, t.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: Manager})
}
