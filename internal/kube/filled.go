package kube

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// filledField is a field that Kubernetes or a well-known injector fills.
type filledField struct {
	// pointer is a JSON pointer, in which a step of * stands for any.
	pointer string
	// isPlaceholder reports whether the desired value only stands in for the controller's.
	isPlaceholder func(objectField) bool
}

// filledFields returns the fields of an object that a controller fills. Any other value in a release is enforced, even if it is empty.
func filledFields(desired *unstructured.Unstructured) []filledField {
	labels, annotations := desired.GetLabels(), desired.GetAnnotations()
	caBundle := func(f objectField) bool { return !holdsCertificate(f.desired()) || asksForCA(annotations) }
	switch desired.GroupVersionKind().GroupKind().String() {
	case "ClusterRole.rbac.authorization.k8s.io":
		if desired.Object["aggregationRule"] != nil {
			return []filledField{{"/rules", always}}
		}
	case "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io":
		return []filledField{
			{"/webhooks/*/clientConfig/caBundle", caBundle},
			// Istio and kube-webhook-certgen start with Ignore, and set Fail once the webhook answers.
			{"/webhooks/*/failurePolicy", setBy("pilot-discovery", "kube-webhook-certgen")},
			// AKS leaves its own namespaces out of every webhook.
			{"/webhooks/*/namespaceSelector", func(f objectField) bool { return isEmpty(f) && setBy("admissionsenforcer")(f) }},
		}
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return []filledField{{"/spec/conversion/webhook/clientConfig/caBundle", caBundle}}
	case "APIService.apiregistration.k8s.io":
		return []filledField{{"/spec/caBundle", caBundle}}
	case "Service":
		return whenEmpty("/spec/clusterIP", "/spec/clusterIPs", "/spec/ipFamilies", "/spec/ports/*/nodePort", "/spec/healthCheckNodePort")
	case "Endpoints":
		return whenEmpty("/subsets")
	case "ServiceAccount":
		return whenEmpty("/secrets")
	case "Pod":
		return whenEmpty("/spec/nodeName")
	case "Lease.coordination.k8s.io":
		return whenEmpty("/spec/*")
	case "PersistentVolume":
		return whenEmpty("/spec/claimRef", "/spec/claimRef/uid", "/spec/claimRef/resourceVersion")
	case "PersistentVolumeClaim":
		return append(whenEmpty("/spec/volumeName"), filledField{"/spec/resources/requests/storage", hasGrown})
	case "Deployment.apps":
		return []filledField{{"/metadata/annotations/deployment.kubernetes.io~1revision", always}}
	case "Secret":
		// A TLS Secret must have its keys, so the empty ones stay until they are filled.
		kind := desired.Object["type"]
		if kind == "kubernetes.io/tls" || kind == "kubernetes.io/service-account-token" {
			return []filledField{{"/data/*", func(f objectField) bool { return isEmpty(f) && len(f.managers()) > 0 }}}
		}
	case "ConfigMap":
		if asksForCA(annotations) || labels["config.openshift.io/inject-trusted-cabundle"] == "true" {
			return whenEmpty("/data/ca-bundle.crt", "/data/service-ca.crt")
		}
	}
	return nil
}

func always(objectField) bool { return true }

func whenEmpty(pointers ...string) (fields []filledField) {
	for _, pointer := range pointers {
		fields = append(fields, filledField{pointer, isEmpty})
	}
	return fields
}

func isEmpty(f objectField) bool {
	switch value := f.desired().(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	default:
		return value == nil || value == "" || value == int64(0)
	}
}

func setBy(managers ...string) func(objectField) bool {
	return func(f objectField) bool {
		return slices.ContainsFunc(f.managers(), func(manager string) bool { return slices.Contains(managers, manager) })
	}
}

// hasGrown reports whether someone has made a claim larger than desired. No claim can shrink.
func hasGrown(f objectField) bool {
	desiredText, _ := f.desired().(string)
	liveText, _ := f.live().(string)
	desired, err := resource.ParseQuantity(desiredText)
	if err != nil {
		return false
	}
	live, err := resource.ParseQuantity(liveText)
	return err == nil && live.Cmp(desired) > 0 && len(f.managers()) > 0
}

// holdsCertificate tells a real CA bundle from a placeholder such as Cg==.
func holdsCertificate(value any) bool {
	encoded, _ := value.(string)
	bundle, _ := base64.StdEncoding.DecodeString(encoded) // What is not base64 holds none.
	return bytes.Contains(bundle, []byte("-----BEGIN CERTIFICATE-----"))
}

// asksForCA reports whether annotations ask cert-manager or OpenShift to inject a CA bundle.
func asksForCA(annotations map[string]string) bool {
	for key := range annotations {
		if strings.HasPrefix(key, "cert-manager.io/inject-") || key == "service.beta.openshift.io/inject-cabundle" {
			return true
		}
	}
	return false
}
