package plan

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// isMachine reports whether an object stands for one or more machines.
func isMachine(id revision.ID) bool {
	switch id.APIGroup {
	case "cluster.x-k8s.io":
		return slices.Contains([]string{"Machine", "MachineSet", "MachineDeployment", "MachinePool"}, id.Kind)
	case "controlplane.cluster.x-k8s.io":
		return id.Kind == "KubeadmControlPlane"
	case "deckhouse.io":
		return id.Kind == "StaticInstance" || id.Kind == "NodeGroup"
	}
	return id.Kind == "SSHHost"
}

// hostOf returns the address that tells an SSHHost from the others, unless that is secret.
func hostOf(object revision.Object) string {
	if object.Kind != "SSHHost" || slices.ContainsFunc(object.Secrets, func(secret string) bool { return tree.Within("/host", secret) }) {
		return ""
	}
	host, _ := decode(object.JSON)["host"].(string)
	return host
}

// shrinks reports whether a driver's document asks for fewer machines than it
// did: fewer replicas of some pool, or none of a pool that it had.
func shrinks(before, after revision.Object) bool {
	left := pools(decode(after.JSON), "", map[string]int64{})
	for pool, replicas := range pools(decode(before.JSON), "", map[string]int64{}) {
		if left[pool] < replicas {
			return true
		}
	}
	return false
}

func pools(value any, place string, found map[string]int64) map[string]int64 {
	switch value := value.(type) {
	case map[string]any:
		if replicas, ok := value["replicas"].(json.Number); ok {
			found[place], _ = replicas.Int64()
		}
		for key, inner := range value {
			pools(inner, place+"/"+key, found)
		}
	case []any:
		for i, item := range value {
			entry, _ := item.(map[string]any)
			name, named := entry["name"].(string)
			if !named {
				name = strconv.Itoa(i)
			}
			pools(item, place+"/"+name, found)
		}
	}
	return found
}
