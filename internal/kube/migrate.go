package kube

import (
	"context"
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
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	// storageSwitchDelay lets the other API servers learn of a new storage version, after one has switched.
	storageSwitchDelay = time.Second
	maxRewriteRounds   = 5
)

// migration moves a CRD's objects to a version that its next definition keeps.
type migration struct {
	client     *Client
	live, next *apiextensionsv1.CustomResourceDefinition
	to         crdVersion
}

// MigrateCRD prepares a live CRD for a definition that drops some of its
// versions, and does nothing for any other. Every step is safe to repeat, and
// nothing is written if an object would lose a field.
func (c *Client) MigrateCRD(ctx context.Context, desired, live *unstructured.Unstructured) error {
	current, err := asCRD(live)
	if err != nil {
		return err
	}
	next, err := asCRD(desired)
	if err != nil {
		return err
	}
	isDropped := func(v crdVersion) bool { return !hasVersion(next, v.Name) }
	if !slices.ContainsFunc(current.Spec.Versions, isDropped) {
		return nil
	}
	m := migration{client: c, live: current, next: next}
	steps := []func(context.Context) error{m.chooseVersion, m.checkNothingIsLost, m.switchStorage, m.rewriteAll, m.recordStored}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return fmt.Errorf("migrate its stored objects: %w", err)
		}
	}
	return nil
}

func hasVersion(crd *apiextensionsv1.CustomResourceDefinition, name string) bool {
	return slices.ContainsFunc(crd.Spec.Versions, func(v crdVersion) bool { return v.Name == name })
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
		return errors.New("the two definitions share no version and a webhook converts between versions; " +
			"first release a CRD that has both the old version and the new")
	}
	return nil
}

// checkNothingIsLost refuses if a stored object does not fit the chosen version
// as the next definition has it: rewriting it would prune a field for good.
// Without a webhook, converting only changes an object's apiVersion.
func (m *migration) checkNothingIsLost(ctx context.Context) error {
	fits, err := m.schemaCheck()
	if err != nil {
		return err
	}
	for _, v := range m.live.Spec.Versions {
		holdsObjects := slices.Contains(m.live.Status.StoredVersions, v.Name)
		if convertsByWebhook(m.live) {
			holdsObjects = v.Name == m.to.Name
		}
		if !holdsObjects {
			continue
		}
		if !v.Served {
			return fmt.Errorf("version %s is not served, so its objects cannot be checked; first release a CRD that serves it", v.Name)
		}
		if err := m.client.each(ctx, objectsOf(m.live, v.Name), fits); err != nil {
			return err
		}
	}
	return nil
}

// schemaCheck returns a check of one object against the chosen version's schema.
func (m *migration) schemaCheck() (func(*unstructured.Unstructured) error, error) {
	if m.to.Schema == nil {
		return nil, fmt.Errorf("version %s has no schema", m.to.Name)
	}
	fields, validator, err := compileSchema(m.to.Schema.OpenAPIV3Schema)
	if err != nil {
		return nil, fmt.Errorf("read the schema of version %s: %w", m.to.Name, err)
	}
	return func(object *unstructured.Unstructured) error {
		delete(object.Object, "status") // Its controller writes that again.
		lost := pruning.PruneWithOptions(object.Object, fields, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
		if len(lost) > 0 {
			return fmt.Errorf("%s would lose %s, which version %s does not have; remove that from the object, or add it to the CRD",
				nameOf(object), strings.Join(lost, ", "), m.to.Name)
		}
		for _, invalid := range validation.ValidateCustomResource(nil, object.Object, validator) {
			// The API server tolerates other errors that an object already has, but cannot apply to one with a wrong type.
			if invalid.Type == field.ErrorTypeTypeInvalid {
				return fmt.Errorf("%s has another type in %s than version %s has; that requires a conversion webhook",
					nameOf(object), invalid.Field, m.to.Name)
			}
		}
		return nil
	}, nil
}

func compileSchema(schema *apiextensionsv1.JSONSchemaProps) (*structural.Structural, validation.SchemaValidator, error) {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(schema, &internal, nil); err != nil {
		return nil, nil, err
	}
	fields, err := structural.NewStructural(&internal)
	if err != nil {
		return nil, nil, err
	}
	validator, _, err := validation.NewSchemaValidator(&internal)
	return fields, validator, err
}

// switchStorage makes the chosen version the live CRD's storage version. The CRD keeps all its other versions.
func (m *migration) switchStorage(ctx context.Context) error {
	stored := m.to
	stored.Served = true
	stored.Storage = true
	versions := []crdVersion{stored}
	oldHash := ""
	for _, v := range m.live.Spec.Versions {
		if v.Name == stored.Name {
			continue
		}
		if v.Storage && v.Served {
			hash, err := m.client.awaitListed(ctx, m.live, v.Name, "")
			if err != nil {
				return err
			}
			oldHash = hash
		}
		v.Storage = false
		versions = append(versions, v)
	}
	if err := m.patchCRD(ctx, map[string]any{"spec": map[string]any{"versions": versions}}); err != nil {
		return fmt.Errorf("make %s the storage version: %w", stored.Name, err)
	}
	if _, err := m.client.awaitListed(ctx, m.live, stored.Name, oldHash); err != nil {
		return err
	}
	select {
	case <-time.After(storageSwitchDelay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// rewriteAll writes every object again, until a whole round finds all of them stored in the chosen version.
func (m *migration) rewriteAll(ctx context.Context) error {
	for range maxRewriteRounds {
		allStored := true
		err := m.client.each(ctx, objectsOf(m.live, m.to.Name), func(object *unstructured.Unstructured) error {
			changed, err := m.rewrite(ctx, object)
			allStored = allStored && !changed
			return err
		})
		if err != nil || allStored {
			return err
		}
	}
	return errors.New("its objects keep changing while they are rewritten")
}

// rewrite stores an object again. It also updates the versions in its managedFields,
// since an entry with a version that is gone breaks server-side apply.
func (m *migration) rewrite(ctx context.Context, object *unstructured.Unstructured) (changed bool, err error) {
	t := objectsOf(m.live, m.to.Name)
	t.Namespace = object.GetNamespace()
	t.Name = object.GetName()
	metadata := map[string]any{"resourceVersion": object.GetResourceVersion()}
	managers := object.GetManagedFields()
	for i, entry := range managers {
		if !hasVersion(m.next, path.Base(entry.APIVersion)) {
			managers[i].APIVersion = object.GetAPIVersion()
			metadata["managedFields"] = managers
		}
	}
	written, err := m.client.mergePatch(ctx, t, map[string]any{"metadata": metadata})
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

// recordStored lets the API server drop the other versions.
func (m *migration) recordStored(ctx context.Context) error {
	status := map[string]any{"storedVersions": []string{m.to.Name}}
	if err := m.patchCRD(ctx, map[string]any{"status": status}, "status"); err != nil {
		return fmt.Errorf("update status.storedVersions: %w", err)
	}
	return nil
}

func (m *migration) patchCRD(ctx context.Context, fields map[string]any, subresource ...string) error {
	crd := CRDs()
	crd.Name = m.live.Name
	_, err := m.client.mergePatch(ctx, crd, fields, subresource...)
	return err
}
