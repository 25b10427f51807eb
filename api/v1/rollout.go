package v1

import (
	"time"

	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/rollout"
)

// Rollout is a plan on its way through the fleet.
type Rollout struct {
	ID string `json:"id" doc:"Its plan's."`
	Intent
	State     rollout.State `json:"state" enum:"Progressing,WaitingForApproval,Paused,Halted,Completed,Aborted,Undone,Superseded"`
	Reason    string        `json:"reason,omitempty" doc:"What it is doing, or why it has stopped."`
	Wave      string        `json:"wave,omitempty" doc:"The wave that it has come to."`
	Waves     []Wave        `json:"waves"`
	Author    string        `json:"author"`
	StartedAt time.Time     `json:"startedAt"`
	EndedAt   time.Time     `json:"endedAt,omitzero"`
	RollsBack bool          `json:"rollsBack,omitempty" doc:"It has halted, and is about to be undone."`
	UndoneBy  string        `json:"undoneBy,omitempty" doc:"The plan that undoes it."`
	Log       []string      `json:"log,omitempty" doc:"Who has steered it, and how."`
	Clusters  []Member      `json:"clusters,omitempty" doc:"Not in lists, nor within a plan."`
}

// Wave is one wave that has clusters.
type Wave struct {
	Name     string                `json:"name"`
	Clusters int                   `json:"clusters"`
	Batch    int                   `json:"batch" doc:"How many are released at a time."`
	Soak     string                `json:"soak,omitempty"`
	Gate     bool                  `json:"gate,omitempty" doc:"It waits for approval."`
	OpensAt  time.Time             `json:"opensAt,omitzero" doc:"When its next window opens, unless one is open."`
	Stages   map[rollout.Stage]int `json:"stages,omitempty" doc:"How many clusters are at each stage."`
}

// Member is one cluster in a rollout.
type Member struct {
	Name   string        `json:"name"`
	Wave   string        `json:"wave"`
	Stage  rollout.Stage `json:"stage" enum:"Pending,Released,Passed,Failed,Excused,Skipped,Dropped"`
	Reason string        `json:"reason,omitempty" doc:"What it waits for, or why it has failed or is out."`

	TakeoverPlan string        `json:"takeoverPlan,omitempty" doc:"The plan that must be approved before it can take its release."`
	Excused      []revision.ID `json:"excused,omitempty" doc:"The objects that were failing before, and that this rollout changes in no cluster. They do not count."`
}

// Resume holds the choices in resuming a rollout.
type Resume struct {
	Force bool `json:"force,omitempty" doc:"Go on without the clusters that have failed, even if none of their wave has passed."`
}

// Abort holds the choices in aborting a rollout.
type Abort struct {
	Reason string `json:"reason,omitempty" doc:"Why, for whoever asked for the change."`
}

// Event is the body of a webhook.
type Event struct {
	ID        string    `json:"id"`
	Type      EventType `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	// Text is one line for a chat. It holds no free text of any user's, so it needs no escaping.
	Text string    `json:"text"`
	Data EventData `json:"data"`
}

// EventType tells what has happened.
type EventType string

// The types of event.
const (
	ApprovalNeeded   EventType = "approval.needed"
	RolloutEmergency EventType = "rollout.emergency"
	RolloutHalted    EventType = "rollout.halted"
	RolloutCompleted EventType = "rollout.completed"
)

// EventData tells which plan an event is about.
type EventData struct {
	Server    string `json:"server"`
	Workspace string `json:"workspace"`
	Plan      string `json:"plan"`
	Author    string `json:"author"`
	Intent
	Wave   string `json:"wave,omitempty"`
	Reason string `json:"reason,omitempty"`
}
