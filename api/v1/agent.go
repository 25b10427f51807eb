// Package v1 holds what the server, its client and the agent exchange. Fields
// may be added, and readers ignore those that they do not know.
package v1

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
)

// Stamp names one release of a cluster.
type Stamp struct {
	Epoch  int64 `json:"epoch" db:"epoch" query:"epoch"`
	Number int64 `json:"number" db:"number" query:"number"`
	// Plan tells apart two releases that a server numbered alike because it lost data.
	Plan string `json:"plan" db:"plan" query:"plan"`
}

// After reports whether the release is newer than another.
func (s Stamp) After(other Stamp) bool {
	return s.Epoch > other.Epoch || s.Epoch == other.Epoch && s.Number > other.Number
}

// Poll is an agent asking for news. The server answers when it has some.
type Poll struct {
	Stamp
	Paused bool `query:"paused" doc:"Whether the agent knows the cluster as paused."`
	// Cluster and Site keep a token from working in the wrong cluster.
	Cluster string `query:"cluster" doc:"The UUID of the cluster that the agent has served so far, if any."`
	Site    string `query:"site" required:"true" doc:"The UID of the kube-system namespace."`
	// Applied is the plan of the release that the agent enforces, which is not the stamp's if it refused that.
	Applied string `query:"applied"`
	// DryRuns tells that the agent can do dry runs, and DryRun the last that it was offered.
	DryRuns bool   `query:"dryRuns"`
	DryRun  string `query:"dryRun"`
	Wait    int    `query:"wait" minimum:"0" maximum:"60" doc:"Seconds to wait for news."`
}

// Release is one revision for one cluster, now. It holds the cluster's groups,
// never its infrastructure sections.
type Release struct {
	Stamp
	Cluster  string                `json:"cluster"`
	UUID     string                `json:"uuid"`
	Revision string                `json:"revision"`
	Groups   []revision.Section    `json:"groups"`
	Health   []revision.HealthRule `json:"health,omitempty"`
	Grants   []revision.Grant      `json:"grants,omitempty"`
	Paused   bool                  `json:"paused,omitempty"`
	// DataKinds are the kinds that the template declares to hold data.
	DataKinds []revision.Kind `json:"dataKinds,omitempty"`
	// RolledBack names the charts' groups that an undo has taken back since the release that the agent enforces.
	RolledBack []string `json:"rolledBack,omitempty"`
	// AsksToAdopt has the agent leave alone, until a grant names it, an object that it did not create and would change.
	AsksToAdopt bool `json:"asksToAdopt,omitempty"`
	// Continues tells that the release which the agent enforces is in the server's
	// history. If not, the server has lost data and no plan has seen what would be pruned.
	Continues bool `json:"continues"`
	// Succeeds is the UUID of a deleted cluster whose place this one takes.
	Succeeds string `json:"succeeds,omitempty"`
	// DryRun names a dry run that waits for the agent. The release itself may be the one that it has.
	DryRun   string `json:"dryRun,omitempty"`
	Checksum string `json:"checksum" doc:"SHA-256 of the revision's digest and of each object's JSON."`
}

// Sum returns what Checksum should be.
func (r *Release) Sum() string {
	sum := sha256.New()
	fmt.Fprintln(sum, r.Revision)
	for _, object := range revision.Objects(r.Groups) {
		fmt.Fprintf(sum, "%s\n", object.JSON)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Check refuses a release that is not whole: an empty reply is not an empty cluster.
func (r *Release) Check() error {
	if r.Number < 1 || r.UUID == "" || r.Revision == "" || r.Checksum != r.Sum() {
		return errors.New("the reply is not a complete release")
	}
	return nil
}

// DryRun is a revision that an agent is to try without changing anything.
type DryRun struct {
	Groups []revision.Section `json:"groups"`
	// Former is the cluster's released groups, which tell what to hide in live objects, and what would go.
	Former []revision.Section `json:"former"`
	// AsksToAdopt is as in a release.
	AsksToAdopt bool `json:"asksToAdopt,omitempty"`
}

// DryRunResult is what a cluster would make of a revision. It holds no secret.
type DryRunResult struct {
	Changes  []plan.Change `json:"changes,omitempty"`
	Refusals []string      `json:"refusals,omitempty"`
}

// Sync tells whether a cluster's objects are as its release says.
type Sync string

// The states of sync.
const (
	Pending     Sync = "Pending"
	Progressing Sync = "Progressing"
	Synced      Sync = "Synced"
	Drifted     Sync = "Drifted"
	Failed      Sync = "Failed"
	NoData      Sync = "NoData"
)

// Result is what became of one object.
type Result string

// The results for an object.
const (
	// Applied is as the release says, or was created once.
	Applied Result = "Applied"
	// Waiting needs a kind, a namespace or an earlier group that is not there yet.
	Waiting Result = "Waiting"
	// Differs is not as the release says and is left so: it is paused, is in a report group, or cannot be changed back.
	Differs Result = "Differs"
	// Contested is changed back by another manager as often as it is repaired.
	Contested Result = "Contested"
	// NeedsReplacement cannot be updated, and no grant allows replacing it.
	NeedsReplacement Result = "NeedsReplacement"
	// Unadopted is another tool's and would change, and no grant allows taking it over.
	Unadopted Result = "Unadopted"
	// Refused was not accepted by the API server.
	Refused Result = "Failed"
	// Deleting has left the release and is on its way out.
	Deleting Result = "Deleting"
	// Kept has left the release, and stays.
	Kept Result = "Kept"
)

// Report is an agent's account of one release.
type Report struct {
	Release Stamp        `json:"release"`
	Sync    Sync         `json:"sync"`
	Health  health.State `json:"health"`
	Message string       `json:"message,omitempty"`
	// Paused tells of a pause that was set in the cluster, which the server cannot know of.
	Paused bool `json:"paused,omitempty"`
	// Trouble is why the agent's last poll failed, if it did.
	Trouble string `json:"trouble,omitempty"`
	// Unadopted counts the objects with that result.
	Unadopted int `json:"unadopted,omitempty"`
	// Unapproved counts the objects that have Losses.
	Unapproved int `json:"unapproved,omitempty"`
	// Disconnected is why the agent cannot read its state from the cluster. Such a report says nothing else.
	Disconnected string `json:"disconnected,omitempty"`
	// Enforces is the number of the release that the agent enforces, which is higher than the server's if that lost data.
	Enforces  int64            `json:"enforces,omitempty"`
	Objects   []ObjectStatus   `json:"objects,omitempty"`
	Confirmed []revision.Grant `json:"confirmed,omitempty" doc:"The release's grants that are used up."`
	Facts     Facts            `json:"facts"`
}

// ObjectStatus is one object's result. Its message never holds a secret.
type ObjectStatus struct {
	revision.ID
	Group    string       `json:"group,omitempty"`
	Result   Result       `json:"result"`
	Health   health.State `json:"health,omitempty"`
	Message  string       `json:"message,omitempty"`
	Attempts int          `json:"attempts,omitempty" doc:"How often in a row it has failed."`
	Takeover *Takeover    `json:"takeover,omitempty" doc:"Of an object that is Unadopted."`
	Losses   []Loss       `json:"losses,omitempty" doc:"The data that its next step would delete, and that no approval has named."`
}

// Loss is an object that holds data, and would be deleted. The name * stands for all of a kind that go with the same step.
type Loss struct {
	revision.ID
	Reason string `json:"reason" doc:"What deleting it costs."`
}

// Takeover is what adopting a live object would do to it. It holds no secret.
type Takeover struct {
	From     string       `json:"from" doc:"Who manages it now."`
	Fields   []plan.Field `json:"fields,omitempty"`
	Omitted  int          `json:"omitted,omitempty" doc:"How many more fields would change than there is room for."`
	Restarts bool         `json:"restarts,omitempty" doc:"The template of its pods would change."`
	Refusal  string       `json:"refusal,omitempty" doc:"Why the cluster would not accept the change as things are."`
	Digest   string       `json:"digest" doc:"Names these differences, for a grant."`
}

// Changes reports whether more would change than the object's owner.
func (t *Takeover) Changes() bool { return len(t.Fields)+t.Omitted > 0 || t.Refusal != "" }

// Change returns the takeover of an object as a plan shows it.
func (t *Takeover) Change(id revision.ID) plan.Change {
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
	return plan.Change{Action: revision.Update, ID: id, Fields: append([]plan.Field{}, t.Fields...), Note: note}
}

// AgentLevel is the Level of this program's agent.
const AgentLevel = 1

// OlderAgent reports whether an agent has called, and lacks something that this program's has.
func (f Facts) OlderAgent() bool { return f.Kubernetes != "" && f.Level < AgentLevel }

// Facts describe a cluster and its agent.
type Facts struct {
	Agent       string `json:"agent,omitempty"`
	Kubernetes  string `json:"kubernetes,omitempty"`
	Nodes       int    `json:"nodes"`
	CPUMillis   int64  `json:"cpuMillis" doc:"Allocatable, over all nodes."`
	MemoryBytes int64  `json:"memoryBytes" doc:"Allocatable, over all nodes."`
	RunsHooks   bool   `json:"runsHooks,omitempty" doc:"The agent knows a chart's hooks. An older one only creates each once."`
	Level       int    `json:"level,omitempty" doc:"From 1 on, the agent guards data that goes with an object, follows ignoreFields and runs rollback hooks."`
}
