package v1

import "time"

// VaultStatus tells how the passwords of a workspace are doing that come from Vault or OpenBao. It has no value.
type VaultStatus struct {
	Configured   bool             `json:"configured" doc:"The server has been given a Vault."`
	AllowedPaths []string         `json:"allowedPaths"`
	Items        []VaultReference `json:"items" doc:"Those that clusters use, as of the last poll."`
}

// VaultReference is one {fromVault: …} that clusters use.
type VaultReference struct {
	Reference string     `json:"reference"`
	State     VaultState `json:"state" enum:"Current,Updating,Stopped,Failed"`
	Units     int        `json:"units" doc:"How many clusters, and add-ons of clusters, use it."`
	Behind    int        `json:"behind" doc:"How many of those have another value than the one that was last read."`
	Plans     []string   `json:"plans,omitempty" doc:"The plans that roll that value out, or have been stopped."`
	Error     string     `json:"error,omitempty" doc:"Why it cannot be read, or why its value cannot be planned."`
	ChangedAt time.Time  `json:"changedAt,omitzero" doc:"When the server last saw its value change."`
}

// VaultState sums up how a reference is doing.
type VaultState string

// The states of a reference. It is stopped if the plan for its value was rejected, has halted, or was aborted or undone.
const (
	VaultCurrent  VaultState = "Current"
	VaultUpdating VaultState = "Updating"
	VaultStopped  VaultState = "Stopped"
	VaultFailed   VaultState = "Failed"
)

// VaultRetry has the value of a reference planned again, after its plan was stopped or could not be made.
type VaultRetry struct {
	Reference string `json:"reference"`
}
