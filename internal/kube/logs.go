package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const (
	// tailLines and maxReadBytes bound what is read of one container's log, and maxLogBytes what is returned of a pod's.
	tailLines    = 50
	maxReadBytes = 256 << 10
	maxLogBytes  = 8 << 10
)

// webToken matches the token of a service account, which no Secret holds.
var webToken = regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]+`)

// authorization matches the header as curl -v prints it, which has a password in base64 with its user.
var authorization = regexp.MustCompile(`(?i)(authorization: *(?:basic|bearer) +)\S+`)

// LogTail returns the last lines of the log of a Pod, or of a Job's newest pod.
// It masks the secrets of some objects, and those of every Secret that the pod is given.
func (c *Client) LogTail(ctx context.Context, owner *unstructured.Unstructured, secrets []v1.Object) (string, error) {
	pod, err := c.podOf(ctx, owner)
	if pod == nil {
		return "", err
	}
	given, err := c.secretsOf(ctx, pod)
	if err != nil {
		return "", err
	}

	var log strings.Builder
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, container := range containers {
		text, err := c.containerLog(ctx, pod, container.Name)
		if err != nil && log.Len() > 0 { // It has not started, and the log of the one before tells why.
			break
		}
		if err != nil {
			return "", err
		}
		if len(containers) > 1 && text != "" {
			fmt.Fprintf(&log, "==> container %s <==\n", container.Name)
		}
		log.WriteString(text)
	}

	// It is cut only afterwards, so that no secret is cut in two.
	text := webToken.ReplaceAllString(mask(slices.Concat(secrets, given), log.String()), "(hidden)")
	text = authorization.ReplaceAllString(text, "${1}(hidden)")
	if len(text) > maxLogBytes {
		text = "…" + text[len(text)-maxLogBytes:]
	}
	return strings.ToValidUTF8(text, ""), nil
}

// podOf returns nil if there is none.
func (c *Client) podOf(ctx context.Context, owner *unstructured.Unstructured) (*corev1.Pod, error) {
	options := metav1.ListOptions{LabelSelector: batchv1.ControllerUidLabel + "=" + string(owner.GetUID())}
	if owner.GetKind() == "Pod" {
		options = metav1.ListOptions{FieldSelector: "metadata.name=" + owner.GetName()}
	}
	pods, err := c.Core.Pods(owner.GetNamespace()).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("find its pod: %w", err)
	}
	if len(pods.Items) == 0 {
		return nil, nil
	}
	newest := slices.MaxFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return &newest, nil
}

// containerLog returns whole lines.
func (c *Client) containerLog(ctx context.Context, pod *corev1.Pod, container string) (string, error) {
	options := &corev1.PodLogOptions{Container: container, TailLines: new(int64(tailLines)), LimitBytes: new(int64(maxReadBytes))}
	result := c.Core.Pods(pod.Namespace).GetLogs(pod.Name, options).Do(ctx)
	if err := result.Error(); err != nil {
		return "", err
	}
	read, _ := result.Raw() // Its error has been checked.
	text := string(read)
	if len(text) >= maxReadBytes { // The last line may end within a secret.
		return text[:strings.LastIndexByte(text, '\n')+1] + "…\n", nil
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text, nil
}

// secretsOf reads the Secrets that a pod has as volumes or in its environment.
func (c *Client) secretsOf(ctx context.Context, pod *corev1.Pod) ([]v1.Object, error) {
	var objects []v1.Object
	for _, name := range secretNames(pod) {
		secret, err := c.Core.Secrets(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read the Secret %s, to mask it: %w", name, err)
		}
		content := map[string]string{}
		for key, value := range secret.Data {
			content[key] = strings.TrimSpace(string(value))
		}
		encoded, _ := json.Marshal(map[string]any{"stringData": content}) // It holds only strings.
		objects = append(objects, v1.Object{ObjectID: v1.ObjectID{Kind: "Secret", Name: name}, JSON: encoded})
	}
	return objects, nil
}

func secretNames(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				names = append(names, source.Secret.Name)
			}
		}
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, source := range container.EnvFrom {
			if source.SecretRef != nil {
				names = append(names, source.SecretRef.Name)
			}
		}
		for _, variable := range container.Env {
			if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
				names = append(names, variable.ValueFrom.SecretKeyRef.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
