package v1

import (
	"strings"
	"time"
)

// Outlook is what a plan would meet on its way, as things stood when it was made.
type Outlook struct {
	Waves    []RolloutWave `json:"waves,omitempty" doc:"How it would spread under its policy as that was when the plan was made."`
	Canary   []string      `json:"canary,omitempty" doc:"The clusters that go first under the built-in policy."`
	Watched  []WatchedWave `json:"watched,omitempty" doc:"The clusters that have the change already, and must pass before others get it."`
	Failing  []string      `json:"failing,omitempty" doc:"The clusters, among those that it changes or watches, that were failing already."`
	Freeze   *Freeze       `json:"freeze,omitempty" doc:"The freeze that it would wait for."`
	Replaces []WaitingPlan `json:"replaces,omitempty" doc:"The waiting plans that it takes clusters out of, or ends."`
	Keeps    []WaitingPlan `json:"keeps,omitempty" doc:"The waiting plans that it goes ahead of. It leaves out their changes, and they get its own."`
	Starts   []string      `json:"starts,omitempty" doc:"The plans of add-ons that were made with it. Starting it starts them too."`

	Continues []string `json:"continues,omitempty" doc:"The older plans of its source that still carry a part of its commit, and go on as they are."`
}

// WatchedWave is the clusters of one wave that a rollout judges, but does not change.
type WatchedWave struct {
	Name     string   `json:"name"`
	Clusters []string `json:"clusters"`
}

// WaitingPlan is an older plan that waits to change some of a newer one's clusters.
type WaitingPlan struct {
	Plan     string   `json:"plan"`
	Author   string   `json:"author"`
	Clusters []string `json:"clusters,omitempty" doc:"Left out if all of the plan ends."`
	Confirm  bool     `json:"confirm,omitempty" doc:"Someone else's change would be lost, so starting the newer plan requires replace."`
}

// Freeze keeps a workspace's rollouts from releasing.
type Freeze struct {
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
	By     string    `json:"by,omitempty" doc:"A request's is ignored."`
}

// Staleness tells why a plan no longer fits the stored state.
type Staleness struct {
	Reason   string            `json:"reason,omitempty" doc:"Why none of it can be carried out, if so."`
	Clusters map[string]string `json:"clusters,omitempty" doc:"By cluster, why it would be left out."`
	Replan   bool              `json:"replan,omitempty" doc:"The server has the request, and can plan it again."`
}

// Rejection tells who has discarded a plan, and why.
type Rejection struct {
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	At     time.Time `json:"at"`
}

func (r Rejection) String() string {
	return strings.TrimSuffix("rejected by "+r.By+": "+r.Reason, ": ")
}
