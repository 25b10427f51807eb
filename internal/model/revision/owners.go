package revision

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// clusterScoped lists, by API group, Kubernetes' own kinds that have no namespace.
var clusterScoped = map[string][]string{
	"": {"Namespace", "Node", "PersistentVolume"},
	"admissionregistration.k8s.io": {
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	},
	"apiextensions.k8s.io":         {"CustomResourceDefinition"},
	"apiregistration.k8s.io":       {"APIService"},
	"certificates.k8s.io":          {"CertificateSigningRequest", "ClusterTrustBundle"},
	"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
	"networking.k8s.io":            {"IngressClass", "IPAddress", "ServiceCIDR"},
	"node.k8s.io":                  {"RuntimeClass"},
	"rbac.authorization.k8s.io":    {"ClusterRole", "ClusterRoleBinding"},
	"resource.k8s.io":              {"DeviceClass", "DeviceTaintRule", "ResourceSlice"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"storage.k8s.io":               {"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
}

// Canonical returns the same ID for all spellings of one object. A manifest may leave out the default namespace,
// or give one to a kind that has none. Only the cluster knows the latter of a custom kind.
func Canonical(id v1.ObjectID) v1.ObjectID {
	id.Namespace = cmp.Or(id.Namespace, "default")
	if slices.Contains(clusterScoped[id.APIGroup], id.Kind) {
		id.Namespace = ""
	}
	return id
}

// NamespaceOf returns the namespace that an object is or names as its own, or else v1.AnyNamespace.
func NamespaceOf(id v1.ObjectID) string {
	switch {
	case id.IsNamespace():
		return id.Name
	case id.Namespace == "" || Canonical(id).Namespace == "":
		return v1.AnyNamespace
	}
	return id.Namespace
}

// Within reports whether an object is one of some namespaces, or names one of them as its own.
func Within(id v1.ObjectID, namespaces []string) bool {
	return slices.Contains(namespaces, NamespaceOf(id))
}

// Shareable reports whether several units of a cluster may have an object, as long as they agree on it.
func Shareable(id v1.ObjectID) bool { return id.IsNamespace() || id.IsCRD() }

// Owned holds objects by their canonical IDs.
type Owned map[v1.ObjectID]v1.Object

// Owned returns the objects that the agent keeps for a revision, which may be nil or an index. Hooks only run, so they have no owner.
func (r *Revision) Owned() Owned {
	if r == nil {
		return nil
	}
	owned := Owned{}
	for section, object := range Objects(r.Groups) {
		if section.HooksOf == "" {
			owned[Canonical(object.ObjectID)] = object
		}
	}
	return owned
}

// Has reports whether there is an object with a canonical ID.
func (o Owned) Has(id v1.ObjectID) bool {
	_, found := o[id]
	return found
}

// Shares reports whether two units both have an object, and may.
func (o Owned) Shares(other Owned, id v1.ObjectID) bool {
	return Shareable(id) && o.Has(id) && bytes.Equal(o[id].JSON, other[id].JSON)
}

// Claimed returns what a next revision could take from another unit, in order: its new objects, and the shareable ones that change.
func (o Owned) Claimed(next Owned) []v1.ObjectID {
	var ids []v1.ObjectID
	for id := range next {
		if !o.Has(id) || Shareable(id) && !o.Shares(next, id) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, CompareIDs)
	return ids
}

// CompareIDs orders objects by their names.
func CompareIDs(a, b v1.ObjectID) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIGroup, b.APIGroup))
}

// Select returns the groups with only the owned objects whose canonical IDs a function chooses.
// It leaves out a group that loses all of its objects, and keeps a chart's hooks for as long as the chart's group stays.
func Select(groups []v1.ObjectGroup, chosen func(v1.ObjectID) bool) []v1.ObjectGroup {
	selected, emptied := slices.Clone(groups), map[string]bool{}
	for i, group := range selected {
		if group.HooksOf == "" {
			selected[i].Objects = slices.DeleteFunc(slices.Clone(group.Objects), func(o v1.Object) bool { return !chosen(Canonical(o.ObjectID)) })
			emptied[group.Name] = len(selected[i].Objects) == 0 && len(group.Objects) > 0
		}
	}
	return slices.DeleteFunc(selected, func(group v1.ObjectGroup) bool { return emptied[cmp.Or(group.HooksOf, group.Name)] })
}

// OwnerName names a unit of a cluster in a sentence.
func OwnerName(addon string) string {
	if addon == "" {
		return "the cluster's template"
	}
	return "add-on " + addon
}

// Contested returns the objects that two units both have and may not share, in order.
func (o Owned) Contested(other Owned) []v1.ObjectID {
	var ids []v1.ObjectID
	for id := range o {
		if other.Has(id) && !o.Shares(other, id) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, CompareIDs)
	return ids
}

// Lacking returns the objects that a next revision no longer has, in order.
func (o Owned) Lacking(next Owned) []v1.ObjectID {
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(o)), next.Has)
	slices.SortFunc(ids, CompareIDs)
	return ids
}

// TwoOwners says that two units of a cluster have the same objects.
func TwoOwners(one, other string, ids []v1.ObjectID) string {
	const maxNamed = 3
	var names []string
	for _, id := range ids[:min(len(ids), maxNamed)] {
		names = append(names, id.String())
	}
	objects := strings.Join(names, ", ")
	if len(ids) > maxNamed {
		objects += fmt.Sprintf(" and %d more", len(ids)-maxNamed)
	}
	advice := "take it out of one of them"
	if slices.ContainsFunc(ids, Shareable) {
		advice += ", or make a Namespace or a CRD equal in both"
	}
	return fmt.Sprintf("%s and %s both have %s; an object has one owner, so %s", OwnerName(one), OwnerName(other), objects, advice)
}
