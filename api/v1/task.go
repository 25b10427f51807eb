package v1

import "time"

// InfrastructureState tells how a cluster's machines stand.
type InfrastructureState string

// The states of a cluster's machines. They follow Deckhouse Commander's.
const (
	// InfrastructureAttached has no machines of Slipway's.
	InfrastructureAttached       InfrastructureState = "Attached"
	InfrastructureNew            InfrastructureState = "New"
	InfrastructureCreating       InfrastructureState = "Creating"
	InfrastructureCreationFailed InfrastructureState = "CreationFailed"
	InfrastructureReady          InfrastructureState = "Ready"
	InfrastructureChanging       InfrastructureState = "Changing"
	InfrastructureChangeFailed   InfrastructureState = "ChangeFailed"
	// InfrastructurePendingChanges has nodes that a check has found missing or wrong, and InfrastructureUnknown hosts that it could not look at.
	InfrastructurePendingChanges InfrastructureState = "PendingChanges"
	InfrastructureUnknown        InfrastructureState = "Unknown"
	InfrastructureDeleting       InfrastructureState = "Deleting"
	InfrastructureDeletionFailed InfrastructureState = "DeletionFailed"
)

// Busy reports whether a task is changing the machines, or is about to.
func (i InfrastructureState) Busy() bool {
	return i == InfrastructureNew || i == InfrastructureCreating || i == InfrastructureChanging || i == InfrastructureDeleting
}

// Failed reports whether the last task that was to change the machines has not.
func (i InfrastructureState) Failed() bool {
	return i == InfrastructureCreationFailed || i == InfrastructureChangeFailed || i == InfrastructureDeletionFailed
}

// Settled reports whether the machines have had all that was released to them.
func (i InfrastructureState) Settled() bool { return !i.Busy() && !i.Failed() }

// NeverBuilt reports whether the machines have never been built in full.
func (i InfrastructureState) NeverBuilt() bool {
	return i == InfrastructureNew || i == InfrastructureCreating || i == InfrastructureCreationFailed
}

// Deleting reports whether the cluster is to be destroyed.
func (i InfrastructureState) Deleting() bool {
	return i == InfrastructureDeleting || i == InfrastructureDeletionFailed
}

// TaskKind tells what a task is for.
type TaskKind string

// The kinds of task.
const (
	TaskInstall TaskKind = "install"
	TaskChange  TaskKind = "change"
	TaskCheck   TaskKind = "check"
	TaskDelete  TaskKind = "delete"
	// TaskRenew renews certificates, and changes nothing else.
	TaskRenew TaskKind = "renew"
	// TaskPlatform applies a profile's platform manifests to the management cluster.
	TaskPlatform TaskKind = "platform"
)

// Converges reports whether a task makes the machines what their release says.
func (k TaskKind) Converges() bool { return k == TaskInstall || k == TaskChange }

// TaskState tells how far a task or one of its steps has come.
type TaskState string

// The states of a task.
const (
	TaskQueued    TaskState = "Queued"
	TaskRunning   TaskState = "Running"
	TaskSucceeded TaskState = "Succeeded"
	TaskFailed    TaskState = "Failed"
	TaskCancelled TaskState = "Cancelled"
)

// Ended reports whether a task will do no more.
func (s TaskState) Ended() bool { return s != TaskQueued && s != TaskRunning }

// TaskOptions are what a person has allowed or asked of one task.
type TaskOptions struct {
	SkipHosts         []string `json:"skipHosts,omitempty" doc:"Hosts to go on without. One that is leaving is not reset."`
	TrustHosts        []string `json:"trustHosts,omitempty" doc:"Hosts whose new SSH host key is to be accepted."`
	RenewCertificates bool     `json:"renewCertificates,omitempty"`
}

// Task is one operation on a cluster's machines.
type Task struct {
	Number int64     `json:"number"`
	Kind   TaskKind  `json:"kind" enum:"install,change,check,delete,platform,renew"`
	State  TaskState `json:"state" enum:"Queued,Running,Succeeded,Failed,Cancelled"`
	Author string    `json:"author"`
	TaskOptions
	Steps     []TaskStep `json:"steps,omitempty" doc:"Those that have begun."`
	Message   string     `json:"message,omitempty" doc:"Why it has failed, or what a check has found."`
	CreatedAt time.Time  `json:"createdAt"`
	EndedAt   time.Time  `json:"endedAt,omitzero"`
}

// TaskStep is one step of a task.
type TaskStep struct {
	Name      string    `json:"name"`
	State     TaskState `json:"state"`
	StartedAt time.Time `json:"startedAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// TaskLog is a task with the next lines of its log.
type TaskLog struct {
	Task
	Lines []LogLine `json:"lines"`
	After int64     `json:"after" doc:"Asks for the lines after these. There are no more once the task has ended and a reply has none."`
}

// LogLine is one line of a task's log. It holds no secret.
type LogLine struct {
	At   time.Time `json:"at"`
	Host string    `json:"host,omitempty"`
	Text string    `json:"text"`
}

// Kubeconfig is an admin's, for a cluster that Slipway has built.
type Kubeconfig struct {
	Text string `json:"kubeconfig"`
}

// MaxStateBytes is the limit on one cluster's state.
const MaxStateBytes = 64 << 20

// TofuState is OpenTofu's, for a cluster whose template has a module.
type TofuState struct {
	Text string `json:"state"`
}

// PushedState describes a state that has replaced a cluster's.
type PushedState struct {
	Lineage      string `json:"lineage"`
	Serial       uint64 `json:"serial"`
	FormerSerial uint64 `json:"formerSerial"`
	Resources    int    `json:"resources"`
}
