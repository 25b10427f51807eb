package agent

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes/scheme"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// A group's stage is the length of its longest chain of dependencies. Within a stage, kinds are
// applied in these phases, and deleted in their reverse. A tier is one phase of one stage.
const (
	phaseDefinitions = iota
	phaseFoundations
	phaseWorkloads
	phaseCustomResources
	phaseWebhooks
	phaseCount
)

const (
	admissionGroup = "admissionregistration.k8s.io"
	rbacGroup      = "rbac.authorization.k8s.io"
)

// foundationGroups are the API groups of what workloads need in order to start.
var foundationGroups = []string{"", rbacGroup, "storage.k8s.io", "scheduling.k8s.io", "node.k8s.io"}

func phase(id v1.ObjectID) int {
	switch {
	case id.IsCRD() || id.IsNamespace():
		return phaseDefinitions
	case id.APIGroup == admissionGroup || id.APIGroup == "apiregistration.k8s.io":
		return phaseWebhooks // Last, because one whose Service is not up refuses everything else.
	case slices.Contains(foundationGroups, id.APIGroup) && id.Kind != "Pod" && id.Kind != "ReplicationController":
		return phaseFoundations
	case !strings.Contains(id.APIGroup, ".") || id.APIGroup == "networking.k8s.io":
		return phaseWorkloads
	}
	return phaseCustomResources
}

// isCustom reports whether an object's kind is not one of Kubernetes' own.
func isCustom(id v1.ObjectID) bool {
	return phase(id) == phaseCustomResources && !scheme.Scheme.IsGroupRegistered(id.APIGroup)
}

// isWorkload reports whether an object is a pod, or is of a built-in kind that makes pods.
func isWorkload(id v1.ObjectID) bool {
	switch id.APIGroup {
	case "":
		return id.Kind == "Pod" || id.Kind == "ReplicationController"
	case "apps":
		return id.Kind != "ControllerRevision"
	}
	return id.APIGroup == "batch"
}

func byTier(a, b *item) int { return cmp.Compare(a.Tier, b.Tier) }

// orderedItems returns the objects of groups by tier, and within that as the author wrote them. It leaves out hooks.
func orderedItems(groups []*section) []*item {
	stages := map[string]int{}
	for range groups { // Each round covers one more link of the longest chain.
		for _, group := range groups {
			for _, name := range slices.Concat(group.DependsOn, group.after) {
				stages[group.Name] = max(stages[group.Name], stages[name]+1)
			}
		}
	}
	var items []*item
	for _, group := range groups {
		if group.HooksOf != "" {
			continue
		}
		for _, object := range group.Objects {
			tier := stages[group.Name]*phaseCount + phase(object.ObjectID)
			items = append(items, newItem(object, group, tier))
		}
	}
	slices.SortStableFunc(items, byTier)
	return items
}
