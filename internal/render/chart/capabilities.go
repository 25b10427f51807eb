package chart

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
)

// DefaultKubernetes is the version that charts are rendered for until a cluster's own is known.
const DefaultKubernetes = "v1.37.0"

// Kubernetes returns a version as an API server reports it: v1.34.0 for 1.34.
func Kubernetes(version string) (string, error) {
	parsed, err := common.ParseKubeVersion(version)
	if err != nil || parsed.Major != "1" {
		return "", fmt.Errorf("%q is not a version of Kubernetes, such as 1.34 or v1.34.3", version)
	}
	rest, _ := strings.CutPrefix(parsed.Version, "v1."+parsed.Minor)
	if !strings.HasPrefix(rest, ".") {
		rest = ".0"
	}
	return "v1." + parsed.Minor + rest, nil
}

// Minor returns the second number of a version that Kubernetes has returned.
func Minor(version string) int {
	minor, _ := strconv.Atoi(strings.Split(version, ".")[1]) // It has been parsed.
	return minor
}

func capabilitiesOf(in Input) (*common.Capabilities, error) {
	version, err := common.ParseKubeVersion(in.Kubernetes)
	if err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *version
	served := ServedBy(Minor(in.Kubernetes))
	for api, serves := range in.Served {
		if serves {
			served.Insert(api)
		} else {
			served.Delete(api)
		}
	}
	capabilities.APIVersions = slices.Concat(sets.List(served), in.APIVersions)
	return capabilities, nil
}

// IsBuiltIn reports whether an entry of .Capabilities.APIVersions is in one of Kubernetes' own groups.
func IsBuiltIn(api string) bool {
	group, _, _ := strings.Cut(api, "/")
	return group == "v1" || scheme.Scheme.IsGroupRegistered(group)
}

// ServedBy returns the APIs that a minor version serves by default, as Helm discovers them in a cluster: each group
// version, and each kind in it. Kubernetes' Go types record when they were introduced and removed.
func ServedBy(minor int) sets.Set[string] {
	const betasOffSince = 24
	served := []string{"apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1/APIService"}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		object := reflect.New(goType).Interface()
		_, stored := object.(metav1.Object)
		if !stored || strings.Contains(kind.Version, "alpha") {
			continue
		}
		introduced := 0
		removed := minor + 1
		if lifecycle, ok := object.(interface{ APILifecycleIntroduced() (int, int) }); ok {
			_, introduced = lifecycle.APILifecycleIntroduced()
		}
		if lifecycle, ok := object.(interface{ APILifecycleRemoved() (int, int) }); ok {
			_, removed = lifecycle.APILifecycleRemoved()
		}
		enabled := !strings.Contains(kind.Version, "beta") || 0 < introduced && introduced < betasOffSince
		if enabled && introduced <= minor && minor < removed {
			served = append(served, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
		}
	}
	return sets.New(served...)
}

// clusterWide are the kinds of Kubernetes' own groups that have no namespace.
var clusterWide = strings.Fields(`APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle ComponentStatus
	CSIDriver CSINode CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IngressClass IPAddress MutatingAdmissionPolicy
	MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume PodSecurityPolicy PriorityClass
	PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass StorageVersionMigration ValidatingAdmissionPolicy
	ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`)
