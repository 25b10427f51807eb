package plan

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// FindDocument returns the last of some documents that a Ref names, or nil.
func FindDocument(r v1.DocumentRef, documents []v1.StoredDocument) v1.StoredDocument {
	for _, doc := range slices.Backward(documents) {
		if v1.RefOf(doc) == r {
			return doc
		}
	}
	return nil
}

// WhyItWaits gives the reason for NeedsApproval.
func WhyItWaits(s *v1.PlanSummary) string {
	switch {
	case len(s.Destroys) > 0:
		return "it destroys " + problem.Names("cluster", s.Destroys)
	case s.Destructive():
		return "it is destructive"
	case len(s.Overwrites) > 0:
		return "it may replace generated values that a restore has lost, in " + problem.Names("cluster", s.Overwrites)
	case len(s.Takeovers) > 0:
		return "it takes objects over from other tools"
	case s.ApprovalReason != "":
		return s.ApprovalReason
	case s.Repairs:
		return "it repairs machines, which nobody has asked for"
	case len(s.Pruned) > 0:
		return "it prunes " + problem.Count(len(s.Pruned), "document")
	}
	return "of the manual mode of " + problem.Names("cluster", s.Manual)
}

// TakeoverChange returns the takeover of an object as a plan shows it.
func TakeoverChange(t *v1.Takeover, id v1.ObjectID) v1.ObjectChange {
	note := "taken over from " + t.From
	if t.Restarts {
		note += "; its pods restart"
	}
	if t.Omitted > 0 {
		note += "; too long to show: " + problem.Count(t.Omitted, "more field")
	}
	if t.Refusal != "" {
		note += "; the cluster refuses it as things are: " + t.Refusal
	}
	return v1.ObjectChange{Action: v1.ActionUpdate, ObjectID: id, Fields: append([]v1.FieldChange{}, t.Fields...), Note: note}
}
