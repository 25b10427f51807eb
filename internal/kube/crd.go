package kube

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

// CRDs returns the target of all CustomResourceDefinitions.
func CRDs() Target {
	return Target{GroupVersionResource: apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")}
}

const (
	discoveryPollInterval = 20 * time.Millisecond
	servedTimeout         = 10 * time.Second
)

// Defines returns the API group and kind that a CRD defines.
func Defines(crd *unstructured.Unstructured) (group, kind string) {
	group, _, _ = unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	return group, kind
}

// crdVersion is one version in a CRD.
type crdVersion = apiextensionsv1.CustomResourceDefinitionVersion

func asCRD(object *unstructured.Unstructured) (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, crd); err != nil {
		return nil, fmt.Errorf("read CRD %s: %w", object.GetName(), err)
	}
	return crd, nil
}

// Serves reports whether a CRD serves a version.
func Serves(object *unstructured.Unstructured, version string) bool {
	crd, err := asCRD(object)
	return err == nil && slices.ContainsFunc(crd.Spec.Versions, func(v crdVersion) bool { return v.Served && v.Name == version })
}

// AwaitServed waits until discovery lists a CRD's kind at every version that it serves. Locate then finds the kind.
func (c *Client) AwaitServed(ctx context.Context, object *unstructured.Unstructured) error {
	defer c.MarkKindsStale()
	crd, err := asCRD(object)
	if err != nil {
		return err
	}
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		if _, err := c.awaitListed(ctx, crd, version.Name, ""); err != nil {
			return err
		}
	}
	return nil
}

// awaitListed waits until discovery lists a version of a CRD's kind, and returns its hash of the storage version.
// If oldHash is set, it also waits until the hash is another.
func (c *Client) awaitListed(
	ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition, version, oldHash string,
) (string, error) {
	var hash string
	isListed := func(context.Context) (bool, error) {
		list, err := c.discovery.ServerResourcesForGroupVersion(crd.Spec.Group + "/" + version)
		if err != nil { // The version is not served yet.
			return false, nil
		}
		for _, resource := range list.APIResources {
			if resource.Name == crd.Spec.Names.Plural {
				hash = resource.StorageVersionHash
				return oldHash == "" || hash != oldHash, nil
			}
		}
		return false, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, discoveryPollInterval, servedTimeout, true, isListed); err != nil {
		return "", fmt.Errorf("wait for version %s to be served: %w", version, err)
	}
	return hash, nil
}

// FindOfKind returns the kind and name of the first object of a CRD's kind that matches, or "".
func (c *Client) FindOfKind(
	ctx context.Context, object *unstructured.Unstructured, matches func(*unstructured.Unstructured) bool,
) (found string, err error) {
	crd, err := asCRD(object)
	if err != nil {
		return "", err
	}
	served := slices.IndexFunc(crd.Spec.Versions, func(v crdVersion) bool { return v.Served })
	if served < 0 {
		return "", nil
	}
	err = c.each(ctx, objectsOf(crd, crd.Spec.Versions[served].Name), func(object *unstructured.Unstructured) error {
		if found == "" && matches(object) {
			found = nameOf(object)
		}
		return nil
	})
	return found, err
}

func objectsOf(crd *apiextensionsv1.CustomResourceDefinition, version string) Target {
	resource := schema.GroupVersionResource{Group: crd.Spec.Group, Version: version, Resource: crd.Spec.Names.Plural}
	return Target{GroupVersionResource: resource}
}

func nameOf(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + path.Join(object.GetNamespace(), object.GetName())
}
