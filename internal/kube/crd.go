package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// CRDs is all CustomResourceDefinitions, as a target to watch.
func CRDs() Target {
	return Target{GroupVersionResource: apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")}
}

const (
	pollEvery     = 20 * time.Millisecond
	servedWithin  = 10 * time.Second
	storageSettle = time.Second
	mostRewrites  = 5
)

// Defines returns the API group and kind that a CRD defines.
func Defines(crd *unstructured.Unstructured) (group, kind string) {
	group, _, _ = unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	return group, kind
}

func asCRD(object *unstructured.Unstructured) (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	return crd, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, crd)
}

// AwaitServed waits until the API server lists a CRD's kind at every version that it serves.
func (c *Client) AwaitServed(ctx context.Context, object *unstructured.Unstructured) error {
	crd, err := asCRD(object)
	for i := 0; err == nil && i < len(crd.Spec.Versions); i++ {
		if version := crd.Spec.Versions[i]; version.Served {
			err = c.awaitListed(ctx, crd, version.Name, func(metav1.APIResource) bool { return true })
		}
	}
	c.DoubtKinds()
	return err
}

func (c *Client) awaitListed(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition, version string, ready func(metav1.APIResource) bool) error {
	err := wait.PollUntilContextTimeout(ctx, pollEvery, servedWithin, true, func(context.Context) (bool, error) {
		list, err := c.discovery.ServerResourcesForGroupVersion(crd.Spec.Group + "/" + version)
		return err == nil && slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == crd.Spec.Names.Plural && ready(r) }), nil
	})
	if err != nil {
		return fmt.Errorf("wait for version %s to be served: %w", version, err)
	}
	return nil
}

// migration moves a CRD's objects to a version that its next definition keeps.
type migration struct {
	*Client
	crd        Target
	live, next *apiextensionsv1.CustomResourceDefinition
	to         apiextensionsv1.CustomResourceDefinitionVersion
}

// MigrateCRD readies a live CRD for a definition that drops some of its
// versions, and does nothing for any other. Every step is safe to repeat, and
// nothing is written if an object would lose a field.
func (c *Client) MigrateCRD(ctx context.Context, t Target, desired, live *unstructured.Unstructured) (err error) {
	m := migration{Client: c, crd: t}
	if m.live, err = asCRD(live); err != nil {
		return err
	}
	if m.next, err = asCRD(desired); err != nil {
		return err
	}
	if !slices.ContainsFunc(m.live.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !hasVersion(m.next, v.Name) }) {
		return nil
	}
	for _, step := range []func(context.Context) error{m.chooseVersion, m.checkNothingIsLost, m.bridge, m.rewriteAll, m.recordStored} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("migrate its stored objects: %w", err)
		}
	}
	return nil
}

func hasVersion(crd *apiextensionsv1.CustomResourceDefinition, name string) bool {
	return slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == name })
}

func convertsByWebhook(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

// chooseVersion prefers the next storage version. Where a webhook converts, only
// a version that both definitions have is known to be one that it can make.
func (m *migration) chooseVersion(context.Context) error {
	webhook := convertsByWebhook(m.live) || convertsByWebhook(m.next)
	for _, v := range m.next.Spec.Versions {
		if (!webhook || hasVersion(m.live, v.Name)) && (m.to.Name == "" || v.Storage) {
			m.to = v
		}
	}
	if m.to.Name == "" {
		return errors.New("the two definitions share no version and a webhook converts between versions; first release a CRD that has both the old version and the new")
	}
	return nil
}

func (m *migration) objects(version string) Target {
	return Target{GroupVersionResource: schema.GroupVersionResource{Group: m.live.Spec.Group, Version: version, Resource: m.live.Spec.Names.Plural}}
}

// checkNothingIsLost refuses if the API server, which without a webhook only
// changes an object's apiVersion, would prune one of its fields.
func (m *migration) checkNothingIsLost(ctx context.Context) error {
	if convertsByWebhook(m.live) || m.to.Schema == nil {
		return nil
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(m.to.Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return err
	}
	kept, err := structural.NewStructural(&props)
	if err != nil {
		return err
	}
	for _, v := range m.live.Spec.Versions {
		if v.Name == m.to.Name || !slices.Contains(m.live.Status.StoredVersions, v.Name) {
			continue
		}
		if !v.Served {
			return fmt.Errorf("objects may be stored in version %s, which is not served, so they cannot be checked; first release a CRD that serves it", v.Name)
		}
		err := m.each(ctx, m.objects(v.Name), func(object *unstructured.Unstructured) error {
			delete(object.Object, "status") // Its controller writes that again.
			if lost := pruning.PruneWithOptions(object.Object, kept, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}); len(lost) > 0 {
				return fmt.Errorf("%s would lose %s, which version %s does not have; remove that from the object, or add it to the CRD",
					nameOf(object), strings.Join(lost, ", "), m.to.Name)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func nameOf(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + path.Join(object.GetNamespace(), object.GetName())
}

// bridge gives the live CRD all its versions and the chosen one, as the one to store in.
func (m *migration) bridge(ctx context.Context) error {
	stored := m.to
	stored.Served, stored.Storage = true, true
	versions := []apiextensionsv1.CustomResourceDefinitionVersion{stored}
	outdated := "" // Discovery's opaque name for a storage version that is to change.
	for _, v := range m.live.Spec.Versions {
		if v.Name == stored.Name {
			continue
		}
		if v.Storage && v.Served {
			if err := m.awaitListed(ctx, m.live, v.Name, func(r metav1.APIResource) bool { outdated = r.StorageVersionHash; return true }); err != nil {
				return err
			}
		}
		v.Storage = false
		versions = append(versions, v)
	}
	if err := m.merge(ctx, m.crd, map[string]any{"spec": map[string]any{"versions": versions}}); err != nil {
		return err
	}
	if err := m.awaitListed(ctx, m.live, stored.Name, func(r metav1.APIResource) bool { return r.StorageVersionHash != outdated || outdated == "" }); err != nil {
		return err
	}
	select { // One API server has switched; the others learn of it by the same watch.
	case <-time.After(storageSettle):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// rewriteAll writes every object again, until a whole round finds all of them stored in the chosen version.
func (m *migration) rewriteAll(ctx context.Context) error {
	for range mostRewrites {
		settled := true
		err := m.each(ctx, m.objects(m.to.Name), func(object *unstructured.Unstructured) error {
			changed, err := m.rewrite(ctx, object)
			settled = settled && !changed
			return err
		})
		if err != nil || settled {
			return err
		}
	}
	return errors.New("its objects keep changing while they are rewritten")
}

// rewrite also moves the object's field managers on: one that names a version that is gone breaks server-side apply.
func (m *migration) rewrite(ctx context.Context, object *unstructured.Unstructured) (changed bool, err error) {
	t := m.objects(m.to.Name)
	t.Namespace, t.Name = object.GetNamespace(), object.GetName()
	metadata := map[string]any{"resourceVersion": object.GetResourceVersion()}
	managers := object.GetManagedFields()
	for i, entry := range managers {
		if !hasVersion(m.next, path.Base(entry.APIVersion)) {
			managers[i].APIVersion, metadata["managedFields"] = object.GetAPIVersion(), managers
		}
	}
	patch, err := json.Marshal(map[string]any{"metadata": metadata})
	if err != nil {
		return false, err
	}
	written, err := m.at(t).Patch(ctx, t.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: Manager})
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case apierrors.IsConflict(err): // Someone else's write has stored it anew, but may have left a manager behind.
		return metadata["managedFields"] != nil, nil
	case err != nil:
		return false, fmt.Errorf("rewrite %s: %s", nameOf(object), withoutValues(err))
	}
	return written.GetResourceVersion() != object.GetResourceVersion(), nil
}

func (m *migration) recordStored(ctx context.Context) error {
	return m.merge(ctx, m.crd, map[string]any{"status": map[string]any{"storedVersions": []string{m.to.Name}}}, "status")
}

func (c *Client) merge(ctx context.Context, t Target, fields map[string]any, subresource ...string) error {
	patch, err := json.Marshal(fields)
	if err == nil {
		_, err = c.at(t).Patch(ctx, t.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: Manager}, subresource...)
	}
	return err
}
