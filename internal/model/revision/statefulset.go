package revision

import (
	"fmt"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// mostReplicas bounds the claims that are worked out from one number.
const mostReplicas = 1000

// ClaimsLost returns the claims that a StatefulSet's retention policy deletes when it changes
// from one state to another, each given as JSON. With no next state the StatefulSet is deleted.
func ClaimsLost(set v1.ObjectID, current, next []byte) (claims []v1.ObjectID) {
	policy := gjson.GetBytes(current, "spec.persistentVolumeClaimRetentionPolicy.whenDeleted")
	if next != nil {
		policy = gjson.GetBytes(next, "spec.persistentVolumeClaimRetentionPolicy.whenScaled")
	}
	if policy.Str != "Delete" {
		return nil
	}
	first, end := ordinals(current)
	firstKept, endKept := ordinals(next)
	for _, template := range gjson.GetBytes(current, "spec.volumeClaimTemplates.#.metadata.name").Array() {
		for ordinal := first; ordinal < min(end, first+mostReplicas); ordinal++ {
			if ordinal < firstKept || ordinal >= endKept {
				name := fmt.Sprintf("%s-%s-%d", template.Str, set.Name, ordinal)
				claims = append(claims, v1.ObjectID{Kind: "PersistentVolumeClaim", Namespace: set.Namespace, Name: name})
			}
		}
	}
	return claims
}

// ordinals returns the range of the numbers of a StatefulSet's pods.
func ordinals(set []byte) (first, end int64) {
	if set == nil {
		return 0, 0
	}
	first = gjson.GetBytes(set, "spec.ordinals.start").Int()
	replicas := gjson.GetBytes(set, "spec.replicas")
	if replicas.Type == gjson.Number {
		return first, first + replicas.Int()
	}
	return first, first + 1
}
