package kube

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// installerName matches the field managers of tools that declare whole objects. A takeover puts
// Slipway in their place. Controllers, and edits such as kubectl label, keep what only they set.
var installerName = regexp.MustCompile(`(?i)^(kubectl(-client-side-apply|-last-applied|-create|-replace)?|` +
	`helm[-_.v\d]*|terraform-provider-helm.*|(helm|kustomize|argocd)-controller)(\.exe)?$`)

// isInstaller reports whether an entry is an installer's. Flux's controllers also write statuses, which stay theirs.
func isInstaller(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource != "status" && installerName.MatchString(entry.Manager)
}

// marker is a label or an annotation by which a tool knows its own objects.
type marker struct{ section, key string }

func (m marker) valueOn(object *unstructured.Unstructured) string {
	value, _, _ := unstructured.NestedString(object.Object, "metadata", m.section, m.key)
	return value
}

// tool is an installer that puts the name and namespace of its release on each object.
type tool struct {
	title           string
	namespace, name marker
}

// tools has Flux before Helm, since a HelmRelease's objects have the markers of both.
func tools() []tool {
	return []tool{
		{"Flux HelmRelease", marker{"labels", "helm.toolkit.fluxcd.io/namespace"}, marker{"labels", "helm.toolkit.fluxcd.io/name"}},
		{"Flux Kustomization", marker{"labels", "kustomize.toolkit.fluxcd.io/namespace"}, marker{"labels", "kustomize.toolkit.fluxcd.io/name"}},
		{"Helm release", marker{"annotations", "meta.helm.sh/release-namespace"}, marker{"annotations", "meta.helm.sh/release-name"}},
	}
}

// markersOf returns the markers that an object has.
func markersOf(object *unstructured.Unstructured) []marker {
	all := []marker{{"annotations", "kubectl.kubernetes.io/last-applied-configuration"}, {"labels", "applyset.kubernetes.io/part-of"}}
	all = append(all, marker{"annotations", "argocd.argoproj.io/tracking-id"})
	managedBy := marker{"labels", "app.kubernetes.io/managed-by"}
	if managedBy.valueOn(object) == "Helm" {
		all = append(all, managedBy)
	}
	for _, t := range tools() {
		all = append(all, t.namespace, t.name)
	}
	return slices.DeleteFunc(all, func(m marker) bool { return m.valueOn(object) == "" })
}

// ManagedBy says in words who manages an object that is not Slipway's.
func ManagedBy(live *unstructured.Unstructured) string {
	for _, t := range tools() {
		name := t.name.valueOn(live)
		if name != "" {
			return fmt.Sprintf("%s %s/%s", t.title, t.namespace.valueOn(live), name)
		}
	}
	owner := metav1.GetControllerOf(live)
	if owner != nil {
		return owner.Kind + " " + owner.Name
	}
	var installers, others []string
	for _, entry := range live.GetManagedFields() {
		name := entry.Manager
		switch {
		case entry.Subresource != "":
		case !installerName.MatchString(name):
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
