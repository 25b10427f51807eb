package v1

import "time"

// Rollout is a plan on its way through the fleet.
type Rollout struct {
	ID string `json:"id" doc:"Its plan's."`
	Intent
	State     RolloutState    `json:"state" enum:"Progressing,WaitingForApproval,Paused,Halted,Completed,Aborted,Undone,Superseded"`
	Reason    string          `json:"reason,omitempty" doc:"What it is doing, or why it has stopped."`
	Wave      string          `json:"wave,omitempty" doc:"The wave that it has come to."`
	Waves     []RolloutWave   `json:"waves"`
	Author    string          `json:"author"`
	StartedAt time.Time       `json:"startedAt"`
	EndedAt   time.Time       `json:"endedAt,omitzero"`
	RollsBack bool            `json:"rollsBack,omitempty" doc:"It has halted, and is about to be undone."`
	UndoneBy  string          `json:"undoneBy,omitempty" doc:"The plan that undoes it."`
	Log       []string        `json:"log,omitempty" doc:"Who has steered it, and how."`
	Clusters  []RolloutMember `json:"clusters,omitempty" doc:"Not in lists, nor within a plan."`
}

// RolloutWave is one wave that has clusters.
type RolloutWave struct {
	Name     string               `json:"name"`
	Clusters int                  `json:"clusters"`
	Batch    int                  `json:"batch" doc:"How many are released at a time."`
	Soak     string               `json:"soak,omitempty"`
	Gate     bool                 `json:"gate,omitempty" doc:"It waits for approval."`
	OpensAt  time.Time            `json:"opensAt,omitzero" doc:"When its next window opens, unless one is open."`
	Stages   map[RolloutStage]int `json:"stages,omitempty" doc:"How many clusters are at each stage."`
}

// RolloutMember is one cluster in a rollout.
type RolloutMember struct {
	Name   string       `json:"name"`
	Addon  string       `json:"addon,omitempty"`
	Wave   string       `json:"wave"`
	Stage  RolloutStage `json:"stage" enum:"Pending,Released,Passed,Failed,Excused,Skipped,Dropped"`
	Reason string       `json:"reason,omitempty" doc:"What it waits for, or why it has failed or is out."`

	TakeoverPlan string     `json:"takeoverPlan,omitempty" doc:"The plan that must be approved before it can take its release."`
	Excused      []ObjectID `json:"excused,omitempty" doc:"The objects that were failing before, and that this rollout changes in no cluster. They do not count."`
}

// ResumeOptions holds the choices in resuming a rollout.
type ResumeOptions struct {
	Force bool `json:"force,omitempty" doc:"Go on without the clusters that have failed, even if none of their wave has passed."`
}

// AbortOptions holds the choices in aborting a rollout.
type AbortOptions struct {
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
	EventApprovalNeeded   EventType = "approval.needed"
	EventRolloutEmergency EventType = "rollout.emergency"
	EventRolloutHalted    EventType = "rollout.halted"
	EventRolloutCompleted EventType = "rollout.completed"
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

// RolloutState tells how a rollout stands.
type RolloutState string

// Ended reports whether a rollout will never release anything again.
func (s RolloutState) Ended() bool {
	return s != RolloutStateProgressing && s != RolloutStateWaiting && s != RolloutStatePaused && s != RolloutStateHalted
}

// The states of a rollout. The last four are final.
const (
	RolloutStateProgressing RolloutState = "Progressing"
	RolloutStateWaiting     RolloutState = "WaitingForApproval"
	RolloutStatePaused      RolloutState = "Paused"
	RolloutStateHalted      RolloutState = "Halted"
	RolloutStateCompleted   RolloutState = "Completed"
	RolloutStateAborted     RolloutState = "Aborted"
	RolloutStateUndone      RolloutState = "Undone"
	RolloutStateSuperseded  RolloutState = "Superseded"
)

// RolloutStage tells how far one cluster has come.
type RolloutStage string

// The stages of a cluster. Only StagePassed counts as a success.
const (
	StagePending RolloutStage = "Pending"
	// StageReleased has the release, and has not yet been healthy on it for its wave's soak.
	StageReleased RolloutStage = "Released"
	StagePassed   RolloutStage = "Passed"
	StageFailed   RolloutStage = "Failed"
	// StageExcused has failed, and someone has told the rollout to go on without it.
	StageExcused RolloutStage = "Excused"
	// StageSkipped was left behind: offline, paused, blocked or stale.
	StageSkipped RolloutStage = "Skipped"
	// StageDropped was taken by a newer plan, was deleted, or was not reached before the rollout ended.
	StageDropped RolloutStage = "Dropped"
)
