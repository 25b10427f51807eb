package kube

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Decode returns an object as it is sent to its target. Its error never quotes the object.
func Decode(object v1.Object, t Target) (*unstructured.Unstructured, error) {
	desired := &unstructured.Unstructured{}
	if desired.UnmarshalJSON(object.JSON) != nil {
		return nil, errors.New("it is not a Kubernetes object") // The decoder's own error quotes all of it.
	}
	desired.SetNamespace(t.Namespace)
	if object.Is("", "Secret") {
		moveStringData(desired)
	}
	return desired, nil
}

// moveStringData turns a Secret's stringData into data. stringData is never stored, so nobody
// would own what it sets: a changed key would not be seen, and a dropped one not be removed.
func moveStringData(secret *unstructured.Unstructured) {
	stringData, ok := secret.Object["stringData"].(map[string]any)
	if !ok {
		return
	}
	data, _ := secret.Object["data"].(map[string]any)
	if data == nil {
		data = map[string]any{}
	}
	for key, value := range stringData {
		plain, _ := value.(string)
		data[key] = base64.StdEncoding.EncodeToString([]byte(plain))
	}
	secret.Object["data"] = data
	delete(secret.Object, "stringData")
}

// Conflict names the other field managers that had changed fields which Slipway sets, and those fields.
type Conflict struct{ Managers, Fields []string }

// Apply does a server-side apply. It takes back the fields that others have changed, and returns who those were.
func (c *Client) Apply(
	ctx context.Context, t Target, desired *unstructured.Unstructured,
) (*unstructured.Unstructured, Conflict, error) {
	applied, err := c.at(t).Apply(ctx, t.Name, desired, metav1.ApplyOptions{FieldManager: Manager})
	conflict := conflictIn(err)
	if conflict.Managers != nil {
		applied, err = c.at(t).Apply(ctx, t.Name, desired, metav1.ApplyOptions{FieldManager: Manager, Force: true})
	}
	return applied, conflict, err
}

func conflictIn(err error) (conflict Conflict) {
	for _, cause := range causes(err) {
		if cause.Type != metav1.CauseTypeFieldManagerConflict {
			continue
		}
		_, quoted, _ := strings.Cut(cause.Message, `"`) // conflict with "NAME" using v1
		manager, _, _ := strings.Cut(quoted, `"`)
		if !slices.Contains(conflict.Managers, manager) {
			conflict.Managers = append(conflict.Managers, manager)
		}
		conflict.Fields = append(conflict.Fields, cause.Field)
	}
	return conflict
}

// Create creates an object. If that exists, it returns the API server's AlreadyExists.
func (c *Client) Create(ctx context.Context, t Target, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return c.at(t).Create(ctx, desired, metav1.CreateOptions{FieldManager: Manager, FieldValidation: metav1.FieldValidationStrict})
}

// SetTTL has Kubernetes delete a Job some seconds after its end. It fails if the Job no longer has this UID.
func (c *Client) SetTTL(ctx context.Context, t Target, uid types.UID, seconds int64) error {
	_, err := c.mergePatch(ctx, t, map[string]any{
		"metadata": map[string]any{"uid": uid},
		"spec":     map[string]any{"ttlSecondsAfterFinished": seconds},
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// ReplacementWouldSucceed reports whether an update that failed with updateErr would succeed as
// a new object. The API server validates a dry run before it looks for the name,
// so AlreadyExists means that the object itself is valid.
func (c *Client) ReplacementWouldSucceed(ctx context.Context, t Target, desired *unstructured.Unstructured, updateErr error) bool {
	if !apierrors.IsInvalid(updateErr) {
		return false
	}
	return apierrors.IsAlreadyExists(c.dryRunCreate(ctx, t, desired))
}

func (c *Client) dryRunCreate(ctx context.Context, t Target, object *unstructured.Unstructured) error {
	_, err := c.at(t).Create(ctx, object, metav1.CreateOptions{FieldManager: Manager, DryRun: []string{metav1.DryRunAll}})
	return err
}
