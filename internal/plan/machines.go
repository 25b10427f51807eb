package plan

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// isMachine reports whether an object stands for one or more machines.
func isMachine(id revision.ID) bool {
	switch id.APIGroup {
	case "cluster.x-k8s.io":
		return slices.Contains([]string{"Cluster", "Machine", "MachineSet", "MachineDeployment", "MachinePool"}, id.Kind)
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
	return gjson.GetBytes(object.JSON, "host").Str
}

// shrinks reports whether a document asks for fewer machines than it
// did: fewer replicas of some pool, or none of a pool that it had.
func shrinks(before, after revision.Object) bool {
	left := pools(gjson.ParseBytes(after.JSON), "", map[string]int64{})
	for pool, replicas := range pools(gjson.ParseBytes(before.JSON), "", map[string]int64{}) {
		if left[pool] < replicas {
			return true
		}
	}
	return false
}

func pools(value gjson.Result, place string, found map[string]int64) map[string]int64 {
	for key, inner := range value.ForEach {
		if key.Str == "replicas" && inner.Type == gjson.Number {
			found[place] = inner.Int()
		} else if inner.Type == gjson.JSON {
			pools(inner, place+"/"+cmp.Or(key.Str, inner.Get("name").Str, key.String()), found)
		}
	}
	return found
}
