package validate

import (
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// nameRule returns the rule for a kind's names. Where a kind's own rule is not
// known here, it is the one that every name must meet.
func nameRule(kind string) rule {
	const maxCronJobName = 52
	switch kind {
	case "Namespace", "Service", "StatefulSet":
		return dnsLabel
	case "CronJob":
		return func(name string) []string {
			if len(name) > maxCronJobName {
				return []string{validation.MaxLenError(maxCronJobName)}
			}
			return dnsSubdomain(name)
		}
	case "ConfigMap", "Secret", "ServiceAccount", "Pod", "PodTemplate", "ReplicationController", "Deployment", "DaemonSet",
		"ReplicaSet", "Job", "Ingress", "IngressClass", "NetworkPolicy", "PersistentVolume", "PersistentVolumeClaim",
		"ResourceQuota", "LimitRange", "Endpoints", "EndpointSlice", "HorizontalPodAutoscaler", "PriorityClass",
		"StorageClass", "RuntimeClass", "Lease", "Node", "MutatingWebhookConfiguration",
		"ValidatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding":
		return dnsSubdomain
	}
	return content.IsPathSegmentName
}

func (w *walker) checkName(root *v1.Node) {
	w.checkField(root.Get("metadata"), &tree.Path{Key: "metadata"}, "name", nameRule(root.TextOf("kind")))
}

// checkNames checks the names within a struct of one of the types that have them.
func (w *walker) checkNames(node *v1.Node, t reflect.Type, path *tree.Path) {
	switch t {
	case reflect.TypeFor[metav1.ObjectMeta]():
		w.checkField(node, path, "namespace", dnsLabel)
		w.checkEntries(node, path, "labels", qualifiedName, labelValue)
		annotationKey := func(key string) []string { return qualifiedName(strings.ToLower(key)) }
		w.checkEntries(node, path, "annotations", annotationKey, nil)
	case reflect.TypeFor[metav1.LabelSelector]():
		w.checkEntries(node, path, "matchLabels", qualifiedName, labelValue)
	case reflect.TypeFor[corev1.ServiceSpec]():
		w.checkEntries(node, path, "selector", qualifiedName, labelValue)
	case reflect.TypeFor[corev1.Container](), reflect.TypeFor[corev1.Volume](), reflect.TypeFor[corev1.ServicePort]():
		w.checkField(node, path, "name", dnsLabel)
	case reflect.TypeFor[corev1.ContainerPort]():
		w.checkField(node, path, "name", portName)
	case reflect.TypeFor[corev1.ConfigMap](), reflect.TypeFor[corev1.Secret]():
		for _, key := range []string{"data", "stringData", "binaryData"} {
			w.checkEntries(node, path, key, configMapKey, nil)
		}
	}
}

func (w *walker) checkField(parent *v1.Node, path *tree.Path, key string, check rule) {
	node := parent.Get(key)
	if hole := w.recorder.hole(node); hole != nil {
		hole.text = check
	}
	if !node.Is(v1.StringNode) || node.Text == "" {
		return
	}
	violations := check(node.Text)
	if len(violations) > 0 {
		w.add(node, &tree.Path{Parent: path, Key: key}, "%s is not valid: %s", show(node), brief(violations))
	}
}

func (w *walker) checkEntries(parent *v1.Node, path *tree.Path, key string, keys, values rule) {
	w.checkMap(parent.Get(key), &tree.Path{Parent: path, Key: key}, keys, values)
}

func (w *walker) checkMap(entries *v1.Node, path *tree.Path, keys, values rule) {
	if hole := w.recorder.hole(entries); hole != nil {
		hole.keys, hole.values = keys, values
	}
	if !entries.Is(v1.MapNode) {
		return
	}
	for _, entry := range entries.Items {
		if hole := w.recorder.hole(entry); hole != nil {
			hole.text = values
		}
		name := "from a secret"
		violations := keys(entry.Key)
		if len(violations) == 0 && (values == nil || entry.Kind != v1.StringNode || len(values(entry.Text)) == 0) {
			continue
		}
		if !entries.Secret {
			name = problem.Quote(entry.Key)
		}
		switch {
		case len(violations) > 0:
			w.add(entry, path, "the key %s is not valid: %s", name, brief(violations))
		case entries.Secret:
			w.add(entry, path, "a value is not valid: %s", brief(values(entry.Text)))
		default:
			w.add(entry, &tree.Path{Parent: path, Key: entry.Key},
				"%s is not valid: %s", show(entry), brief(values(entry.Text)))
		}
	}
}

// brief drops the examples and regular expressions from Kubernetes' messages.
func brief(violations []string) string {
	first, _, _ := strings.Cut(violations[0], " (e.g. ")
	return first
}
