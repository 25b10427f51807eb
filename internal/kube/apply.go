package kube

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Decode returns an object as it is sent to its target.
func Decode(object v1.Object, t Target) (*unstructured.Unstructured, error) {
	desired := &unstructured.Unstructured{}
	if desired.UnmarshalJSON(object.JSON) != nil {
		return nil, errors.New("it is not a Kubernetes object") // The decoder's own error quotes all of it.
	}
	desired.SetNamespace(t.Namespace)
	if text, ok := desired.Object["stringData"].(map[string]any); ok && object.Is("", "Secret") {
		// stringData is never stored, so nobody would own what it sets: a changed key would not be seen, nor a dropped one removed.
		data, _ := desired.Object["data"].(map[string]any)
		if data == nil {
			data = map[string]any{}
		}
		for key, value := range text {
			plain, _ := value.(string)
			data[key] = base64.StdEncoding.EncodeToString([]byte(plain))
		}
		desired.Object["data"] = data
		delete(desired.Object, "stringData")
	}
	return desired, nil
}

// Conflict is another field manager's claim on fields that Slipway sets.
type Conflict struct{ Managers, Fields []string }

// Apply makes an object as desired by server-side apply, taking back the fields
// that others have changed, and tells who those were.
func (c *Client) Apply(ctx context.Context, t Target, desired *unstructured.Unstructured) (*unstructured.Unstructured, Conflict, error) {
	applied, err := c.at(t).Apply(ctx, t.Name, desired, metav1.ApplyOptions{FieldManager: Manager})
	conflict := conflictIn(err)
	if conflict.Managers != nil {
		applied, err = c.at(t).Apply(ctx, t.Name, desired, metav1.ApplyOptions{FieldManager: Manager, Force: true})
	}
	return applied, conflict, err
}

func causes(err error) []metav1.StatusCause {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}

func conflictIn(err error) (conflict Conflict) {
	for _, cause := range causes(err) {
		if cause.Type != metav1.CauseTypeFieldManagerConflict {
			continue
		}
		_, quoted, _ := strings.Cut(cause.Message, `"`) // conflict with "NAME" using v1
		if manager, _, _ := strings.Cut(quoted, `"`); !slices.Contains(conflict.Managers, manager) {
			conflict.Managers = append(conflict.Managers, manager)
		}
		conflict.Fields = append(conflict.Fields, cause.Field)
	}
	return conflict
}

// Foreign reports whether a live object holds something, and Slipway has never
// written to it. One that holds nothing has no field manager to say who made it.
func Foreign(live *unstructured.Unstructured) bool {
	if live == nil {
		return false
	}
	managers := live.GetManagedFields()
	empty := len(managers) == 0 && len(live.Object) <= len([]string{"apiVersion", "kind", "metadata"})
	return !empty && !slices.ContainsFunc(managers, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == Manager })
}

// AppliedSince reports whether Slipway has applied a live object, which may be nil. One that
// holds nothing has no field manager, and counts if it was created at the given time or later.
func AppliedSince(live *unstructured.Unstructured, since time.Time) bool {
	if live == nil || Foreign(live) {
		return false
	}
	return len(live.GetManagedFields()) > 0 || !live.GetCreationTimestamp().Time.Before(since)
}

// Create creates an object. If it exists, it returns the API server's AlreadyExists.
func (c *Client) Create(ctx context.Context, t Target, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return c.at(t).Create(ctx, desired, metav1.CreateOptions{FieldManager: Manager, FieldValidation: metav1.FieldValidationStrict})
}

// SetTTL has Kubernetes delete a Job some seconds after its end. It fails if the Job no longer has this UID.
func (c *Client) SetTTL(ctx context.Context, t Target, uid types.UID, seconds int64) error {
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q}, "spec": {"ttlSecondsAfterFinished": %d}}`, uid, seconds)
	_, err := c.at(t).Patch(ctx, t.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: Manager})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// OnlyReplacing reports whether an update that failed with err would succeed as
// a new object. The API server validates a dry run before it looks for the name,
// so AlreadyExists means that the object itself is valid.
func (c *Client) OnlyReplacing(ctx context.Context, t Target, desired *unstructured.Unstructured, err error) bool {
	if !apierrors.IsInvalid(err) {
		return false
	}
	_, err = c.at(t).Create(ctx, desired, metav1.CreateOptions{FieldManager: Manager, DryRun: []string{metav1.DryRunAll}})
	return apierrors.IsAlreadyExists(err)
}

// ByAdmission reports whether a webhook or an admission policy stopped a write. Only the message tells.
func ByAdmission(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "webhook \"") || strings.Contains(err.Error(), "AdmissionPolicy '"))
}

// MissingNamespace reports whether a write failed only because its namespace is not there, or is on its way out.
func MissingNamespace(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces" ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
