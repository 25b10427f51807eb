package plan

import (
	"path"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// immutable lists, by API group and kind, the fields that the API server will
// not update. A change that this misses is reported by the agent, and comes
// back as a plan of its own.
var immutable = map[[2]string][]string{
	{"apps", "Deployment"}:  {"/spec/selector"},
	{"apps", "DaemonSet"}:   {"/spec/selector"},
	{"apps", "ReplicaSet"}:  {"/spec/selector"},
	{"apps", "StatefulSet"}: {"/spec/selector", "/spec/serviceName", "/spec/volumeClaimTemplates", "/spec/podManagementPolicy"},
	{"batch", "Job"}:        {"/spec/selector", "/spec/template", "/spec/completionMode", "/spec/podFailurePolicy"},
	{"", "PersistentVolumeClaim"}: {
		"/spec/storageClassName",
		"/spec/accessModes",
		"/spec/volumeMode",
		"/spec/volumeName",
		"/spec/selector",
		"/spec/dataSource",
		"/spec/dataSourceRef",
	},
	{"", "Service"}:       {"/spec/clusterIP"},
	{"", "Secret"}:        {"/type"},
	{"", "ResourceQuota"}: {"/spec/scopes"},

	{"rbac.authorization.k8s.io", "RoleBinding"}:         {"/roleRef"},
	{"rbac.authorization.k8s.io", "ClusterRoleBinding"}:  {"/roleRef"},
	{"storage.k8s.io", "StorageClass"}:                   {"/provisioner", "/parameters", "/reclaimPolicy", "/volumeBindingMode"},
	{"scheduling.k8s.io", "PriorityClass"}:               {"/value", "/preemptionPolicy"},
	{"networking.k8s.io", "IngressClass"}:                {"/spec/controller"},
	{"node.k8s.io", "RuntimeClass"}:                      {"/handler"},
	{"apiextensions.k8s.io", "CustomResourceDefinition"}: {"/spec/scope"},
}

// onlySpelling reports whether the API server takes both values for the same: a default that is spelled out, or an equal quantity.
func onlySpelling(field v1.FieldChange) bool {
	before := gjson.ParseBytes(field.Before).Str
	after := gjson.ParseBytes(field.After).Str
	name := path.Base(field.Path)
	if name == "storage" {
		a, invalid := resource.ParseQuantity(before)
		b, invalidToo := resource.ParseQuantity(after)
		return invalid == nil && invalidToo == nil && a.Equal(b)
	}
	fallback := map[string]string{
		"type": "Opaque", "podManagementPolicy": "OrderedReady", "volumeMode": "Filesystem", "completionMode": "NonIndexed",
		"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate", "preemptionPolicy": "PreemptLowerPriority",
	}[name]
	return fallback != "" && (field.Adds() && after == fallback || field.Removes() && before == fallback)
}

// mayBeAssigned reports whether a field comes or goes that the cluster fills in by itself. A chart that looks its object up
// repeats that value. If it is another, the agent finds out, and asks for the replacement.
func mayBeAssigned(field v1.FieldChange) bool {
	const headless = `"None"`
	assigned := field.Path == "/spec/volumeName" || field.Path == "/spec/clusterIP"
	return assigned && (field.Adds() && string(field.After) != headless || field.Removes() && string(field.Before) != headless)
}

// immutableField returns a changed field that forces a replacement, or "".
func immutableField(before v1.Object, changed []v1.FieldChange) string {
	fixed := immutable[[2]string{before.APIGroup, before.Kind}]
	if (before.Is("", "Secret") || before.Is("", "ConfigMap")) && gjson.GetBytes(before.JSON, "immutable").Bool() {
		fixed = append([]string{"/data", "/stringData", "/binaryData", "/immutable"}, fixed...)
	}
	for _, field := range changed {
		for _, pointer := range fixed {
			if tree.Within(field.Path, pointer) && !onlySpelling(field) && !mayBeAssigned(field) {
				return pointer
			}
		}
	}
	return ""
}
