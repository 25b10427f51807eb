// Package plan compares what clusters should become with what they are, and
// says what that takes: grouped differences, blocked clusters and destructive steps.
package plan

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/inventory"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
	"github.com/slipway-fleet/slipway/internal/render/profile"
)

// Plan is a summary with all that carrying it out needs.
type Plan struct {
	v1.PlanSummary
	// Addon names the add-on whose own plan it is. AddonPlans are those that come with the clusters' plan, by name.
	Addon      string
	AddonPlans []*Plan
	// Namespaces are those of the objects that it changes, with v1.AnyNamespace for an object that has none.
	Namespaces sets.Set[string]

	Publish       []*v1.TemplateDocument
	Save          []inventory.Contents
	SaveDocuments []v1.StoredDocument
	// ProfileStates has all that the parts name.
	ProfileStates map[string]*profile.State
	// Parts are the units that change, in name order.
	Parts []Part
	// Settled are the clusters that are as they should be already.
	Settled  []Part
	Warnings v1.Problems

	// versions are those that its units are to have.
	versions      sets.Set[v1.TemplateRef]
	grouping      Grouping
	notices       map[v1.Notice]int
	steps         map[string]int
	declared      declarations
	lostByUpgrade []render.LostPatch
	// revisions returns what a cluster has and would have. It is nil unless the plan was made offline.
	revisions func(ctx context.Context, cluster string) (current, next *revision.Revision)
}

// Part is one unit's share of a plan.
type Part struct {
	Spec   *render.Spec      `json:"spec"`
	Claims []inventory.Claim `json:"claims,omitempty"`
	// Revision is the digest of what was rendered. That is what is released, never a second render.
	Revision string     `json:"revision"`
	Grants   []v1.Grant `json:"grants,omitempty"`
	// RemovesMachines tells of a destructive step that the agent needs no grant for.
	RemovesMachines bool `json:"removesMachines,omitempty"`
	// Repairs tells that the driver is to run although its blueprint is the same.
	Repairs bool `json:"mends,omitempty"`
	// Saved names what the driver has kept of its forecast.
	Saved string `json:"saved,omitempty"`
	// FollowsCluster tells that an add-on changes because its cluster does, in the same plan.
	FollowsCluster bool `json:"followsCluster,omitempty"`
	Handover
}

// Handover is what a part does to the ownership of objects in its cluster. All IDs are canonical.
type Handover struct {
	// Claimed are the objects that no other unit may have when the part is released.
	Claimed []v1.ObjectID `json:"claimed,omitempty"`
	// Moves take objects to or from the unit. They hold from when the plan starts, whatever becomes of it.
	Moves revision.Moves `json:"moves,omitempty"`
	// EndedMoves are those whose objects the part deletes.
	EndedMoves revision.Moves `json:"endedMoves,omitempty"`
}

// Baseline is the state that a plan starts from. It is used from many goroutines.
type Baseline interface {
	// Compare takes a cluster's next revision. It returns the one that the
	// cluster has, nil if it is new, and a name under which the next can be found again.
	// An error that is a v1.Problems blocks only that cluster.
	Compare(ctx context.Context, cluster *render.Cluster, next *revision.Revision) (current *revision.Revision, digest string, err error)
	// Built returns what the machines of a cluster with that revision are, which may lag behind it; or nil if they are nothing yet.
	Built(cluster string, current *revision.Revision) (*blueprint.Blueprint, error)
	// Save keeps content that grants refer to, and returns its digest.
	Save(content []byte) (digest string, err error)
	Owners
}

// outcome is what a plan finds for one unit.
type outcome struct {
	Part
	prior    *render.Spec
	changes  []objectDiff
	declared []v1.Declaration
	notices  []v1.Notice
	steps    []string
	problems v1.Problems
	// lostByUpgrade are the profile's patches that the new version leaves with no object.
	lostByUpgrade []render.LostPatch
	// changed tells that the spec or the revision differs, even if no object does.
	changed bool
	// approvalReason is set if it deletes objects which are, or may be, on their way to another owner.
	approvalReason string
	// planName is the add-on whose plan has the unit, or "".
	planName string
	err      error
}

// grant notes what approving the changes allows, and which of them no undo can take back.
func (o *outcome) grant() {
	for _, change := range o.changes {
		switch {
		case change.Destructive && (change.forDriver || change.Action == v1.ActionUpdate):
			o.RemovesMachines = true
		case change.Action == v1.ActionRun:
			o.Grants = append(o.Grants, v1.Grant{Action: change.Action, Object: change.ObjectID, Covers: change.uninstall})
		case change.Destructive:
			o.Grants = append(o.Grants, v1.Grant{Action: change.Action, Object: change.ObjectID, Covers: change.goesWith.Path()})
		case change.kept:
			o.Grants = append(o.Grants, v1.Grant{Action: v1.ActionKeep, Object: change.ObjectID})
		}
		notice := v1.Notice{Kind: v1.NoticeIrreversible, Message: change.irreversible}
		if change.irreversible != "" && !slices.Contains(o.notices, notice) {
			o.notices = append(o.notices, notice)
		}
	}
}
