package v1

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
)

// ReleaseID names one release of a cluster.
type ReleaseID struct {
	Epoch  int64 `json:"epoch" query:"epoch"`
	Number int64 `json:"number" query:"number"`
	// Plan tells apart two releases that a server numbered alike because it lost data.
	Plan string `json:"plan" query:"plan"`
}

// After reports whether the release is newer than another.
func (s ReleaseID) After(other ReleaseID) bool {
	return s.Epoch > other.Epoch || s.Epoch == other.Epoch && s.Number > other.Number
}

// PollRequest is an agent's long poll. The server answers when it has a release or another change for it.
type PollRequest struct {
	ReleaseID
	Paused bool `query:"paused" doc:"Whether the agent knows the cluster as paused."`
	// Cluster and ClusterUID keep a token from working in the wrong cluster.
	Cluster    string `query:"cluster" doc:"The UUID of the cluster that the agent has served so far, if any."`
	ClusterUID string `query:"site" required:"true" doc:"The UID of the kube-system namespace."`
	// Applied is the plan of the release that the agent enforces, which is not that of ReleaseID if it refused that.
	Applied string `query:"applied"`
	// DryRuns tells that the agent can do dry runs, and DryRun the last that it was offered.
	DryRuns bool   `query:"dryRuns"`
	DryRun  string `query:"dryRun"`
	// Level is the agent's, as in Facts. AddonsVersion is that of the last release that it was offered.
	Level         int    `query:"level"`
	AddonsVersion string `query:"addonsVersion"`
	// AppliedAddons has ADDON=PLAN for the release that the agent enforces of each add-on, between commas.
	AppliedAddons string `query:"appliedAddons"`

	Delta bool `query:"delta" doc:"The agent holds the objects of the releases that it enforces, so the answer may leave those out."`

	Wait int `query:"wait" minimum:"0" maximum:"60" doc:"Seconds to wait for news."`
}

// Release is one revision for one cluster, now. It holds the cluster's groups,
// never its infrastructure sections.
type Release struct {
	ReleaseID
	Cluster  string        `json:"cluster"`
	UUID     string        `json:"uuid"`
	Revision string        `json:"revision"`
	Groups   []ObjectGroup `json:"groups"`
	Health   []HealthRule  `json:"health,omitempty"`
	Grants   []Grant       `json:"grants,omitempty"`
	Paused   bool          `json:"paused,omitempty"`
	// DataKinds are the kinds that the template declares to hold data.
	DataKinds []GroupKind `json:"dataKinds,omitempty"`
	// RolledBack names the charts' groups that an undo has taken back since the release that the agent enforces.
	RolledBack []string `json:"rolledBack,omitempty"`
	// Uninstalls are the charts whose delete hooks the grants name.
	Uninstalls []Uninstall `json:"uninstalls,omitempty"`
	// AsksToAdopt has the agent leave alone, until a grant names it, an object that it did not create and would change.
	AsksToAdopt bool `json:"asksToAdopt,omitempty"`
	// Continues tells that the release which the agent enforces is in the server's
	// history. If not, the server has lost data and no plan has seen what would be pruned.
	Continues bool `json:"continues"`
	// Succeeds is the UUID of a deleted cluster whose place this one takes.
	Succeeds string `json:"succeeds,omitempty"`
	// DryRun names a dry run that waits for the agent. The release itself may be the one that it has.
	DryRun   string `json:"dryRun,omitempty"`
	Checksum string `json:"checksum" doc:"SHA-256 of the revision's digest and of each object's JSON, or of its ID and the base if that is left out."`

	Base string `json:"base,omitempty" doc:"Only in answer to a poll with delta. An object with no JSON is as in this revision, which the agent enforces."`

	// TestRun names a run of tests that waits for the agent, in the same way as DryRun.
	TestRun string `json:"testRun,omitempty"`

	// Namespaces, unless there are none, are the only ones whose objects the release may hold.
	Namespaces []string `json:"namespaces,omitempty"`
	// DependsOn names, in the release of an add-on, those that come before it.
	DependsOn []string `json:"dependsOn,omitempty"`
	// Removed tells an add-on that the cluster no longer gets from one that renders nothing.
	Removed bool `json:"removed,omitempty"`

	// AddonsVersion changes whenever Addons or Moves do. If only that is new, a release has none of its own groups.
	AddonsVersion string `json:"addonsVersion,omitempty"`
	// Addons lists all of the cluster's by name, also those that have been removed.
	Addons []AddonRelease `json:"addons,omitempty"`
	Moves  []Move         `json:"moves,omitempty"`
}

// AddonRelease is the newest release of one add-on in a cluster.
type AddonRelease struct {
	Name    string   `json:"name"`
	Release *Release `json:"release,omitempty" doc:"Left out if the agent enforces it already."`
}

// Move is some objects that are on their way from one owner to another. An owner is an add-on, or "" for the cluster's template.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Taken are those that the releases of both owners have. The new owner's counts.
	Taken []ObjectID `json:"taken,omitempty"`
	// Kept are those that neither has. The old owner keeps them, as it has last released them.
	Kept []ObjectGroup `json:"kept,omitempty"`
}

// ComputeChecksum returns what Checksum should be.
func (r *Release) ComputeChecksum() string {
	sum := sha256.New()
	fmt.Fprintln(sum, r.Revision)
	for _, group := range r.Groups {
		for _, object := range group.Objects {
			if object.JSON == nil && r.Base != "" {
				fmt.Fprintf(sum, "%s %q %q %q %q", r.Base, object.APIGroup, object.Kind, object.Namespace, object.Name)
			}
			fmt.Fprintf(sum, "%s\n", object.JSON)
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Validate refuses a release that is not complete: an empty reply is not an empty cluster.
func (r *Release) Validate() error {
	if r.Number < 1 || r.UUID == "" || r.Revision == "" || r.Checksum != r.ComputeChecksum() {
		return errors.New("the reply is not a complete release")
	}
	for _, addon := range r.Addons {
		if addon.Release == nil {
			continue
		}
		if err := addon.Release.Validate(); err != nil {
			return fmt.Errorf("add-on %s: %w", addon.Name, err)
		}
	}
	return nil
}

// DryRun is a revision that an agent is to try without changing anything.
type DryRun struct {
	// Addon is empty for the cluster's own template.
	Addon  string        `json:"addon,omitempty"`
	Groups []ObjectGroup `json:"groups"`
	// Former is its released groups, which tell what to hide in live objects, and what would go.
	Former []ObjectGroup `json:"former"`
	// AsksToAdopt and Namespaces are as in a release.
	AsksToAdopt bool     `json:"asksToAdopt,omitempty"`
	Namespaces  []string `json:"namespaces,omitempty"`
	Lookups     []Lookup `json:"lookups,omitempty" doc:"What charts ask before they are rendered. There is no revision then."`
}

// DryRunResult is what a cluster would make of a revision. Only its Answers may hold a secret.
type DryRunResult struct {
	Answers  []LookupAnswer `json:"answers,omitempty"`
	Changes  []ObjectChange `json:"changes,omitempty"`
	Refusals []string       `json:"refusals,omitempty"`
}

// SyncState tells whether a cluster's objects are as its release says.
type SyncState string

// The states of sync.
const (
	SyncPending     SyncState = "Pending"
	SyncProgressing SyncState = "Progressing"
	SyncSynced      SyncState = "Synced"
	SyncDrifted     SyncState = "Drifted"
	SyncFailed      SyncState = "Failed"
	SyncNoData      SyncState = "NoData"
)

// ObjectResult is what became of one object.
type ObjectResult string

// The results for an object.
const (
	// ResultApplied is as the release says, or was created once.
	ResultApplied ObjectResult = "Applied"
	// ResultWaiting needs a kind, a namespace or an earlier group that is not there yet.
	ResultWaiting ObjectResult = "Waiting"
	// ResultDiffers is not as the release says and is left so: it is paused, is in a report group, or cannot be changed back.
	ResultDiffers ObjectResult = "Differs"
	// ResultContested is changed back by another manager as often as it is repaired.
	ResultContested ObjectResult = "Contested"
	// ResultNeedsReplacement cannot be updated, and no grant allows replacing it.
	ResultNeedsReplacement ObjectResult = "NeedsReplacement"
	// ResultUnadopted is another tool's and would change, and no grant allows taking it over.
	ResultUnadopted ObjectResult = "Unadopted"
	// ResultFailed was not accepted by the API server.
	ResultFailed ObjectResult = "Failed"
	// ResultDeleting has left the release and is on its way out.
	ResultDeleting ObjectResult = "Deleting"
	// ResultKept has left the release, and stays.
	ResultKept ObjectResult = "Kept"
)

// Report is an agent's account of one release.
type Report struct {
	Addon   string    `json:"addon,omitempty" doc:"The add-on whose release it is about. Left out for that of the cluster's template."`
	Release ReleaseID `json:"release"`
	Sync    SyncState `json:"sync"`
	Health  Health    `json:"health"`
	Message string    `json:"message,omitempty"`
	// Paused tells of a pause that was set in the cluster, which the server cannot know of.
	Paused bool `json:"paused,omitempty"`
	// PollError is why the agent's last poll failed, if it did.
	PollError string `json:"trouble,omitempty"`
	// Unadopted counts the objects with that result.
	Unadopted int `json:"unadopted,omitempty"`
	// Unapproved counts the objects that have Losses.
	Unapproved int `json:"unapproved,omitempty"`
	// Disconnected is why the agent cannot read its state from the cluster. Such a report says nothing else.
	Disconnected string `json:"disconnected,omitempty"`
	// Enforces is the number of the release that the agent enforces, which is higher than the server's if that lost data.
	Enforces  int64          `json:"enforces,omitempty"`
	Objects   []ObjectStatus `json:"objects,omitempty"`
	Confirmed []Grant        `json:"confirmed,omitempty" doc:"The release's grants that are used up."`
	Facts     Facts          `json:"facts"`

	APIVersions []string `json:"apiVersions,omitempty" doc:"What the cluster serves, as Helm lists it: each group version, and each kind in it."`
}

// ObjectStatus is one object's result. Its message never holds a secret.
type ObjectStatus struct {
	ObjectID
	Addon    string       `json:"addon,omitempty" doc:"The add-on that it belongs to. Only in a cluster's status."`
	Group    string       `json:"group,omitempty"`
	Result   ObjectResult `json:"result"`
	Health   Health       `json:"health,omitempty"`
	Message  string       `json:"message,omitempty"`
	Attempts int          `json:"attempts,omitempty" doc:"How often in a row it has failed."`
	Takeover *Takeover    `json:"takeover,omitempty" doc:"Of an object that is Unadopted."`
	Losses   []DataLoss   `json:"losses,omitempty" doc:"The data that its next step would delete, and that no approval has named."`

	Skippable bool `json:"skippable,omitempty" doc:"It is a delete hook that has failed. With an approval, its chart is deleted without it."`
}

// DataLoss is an object that holds data, and would be deleted. The name * stands for all of a kind that go with the same step.
type DataLoss struct {
	ObjectID
	Reason string `json:"reason" doc:"What deleting it costs."`
}

// Takeover is what adopting a live object would do to it. It holds no secret.
type Takeover struct {
	From     string        `json:"from" doc:"Who manages it now."`
	Fields   []FieldChange `json:"fields,omitempty"`
	Omitted  int           `json:"omitted,omitempty" doc:"How many more fields would change than there is room for."`
	Restarts bool          `json:"restarts,omitempty" doc:"The template of its pods would change."`
	Refusal  string        `json:"refusal,omitempty" doc:"Why the cluster would not accept the change as things are."`
	Digest   string        `json:"digest" doc:"Names these differences, for a grant."`
}

// Changes reports whether more would change than the object's owner.
func (t *Takeover) Changes() bool { return len(t.Fields)+t.Omitted > 0 || t.Refusal != "" }

// The levels of agents. AgentLevel is that of this program's.
const (
	LevelGuardsData = 1
	LevelAddons     = 2
	// LevelCharts answers the lookups of charts, and runs their delete hooks and their tests.
	LevelCharts = 3
	AgentLevel  = LevelCharts
)

// AgentBelow reports whether an agent has called, and has not reached a level.
func (f Facts) AgentBelow(level int) bool { return f.Kubernetes != "" && f.Level < level }

// Facts describe a cluster and its agent.
type Facts struct {
	Agent       string `json:"agent,omitempty"`
	Kubernetes  string `json:"kubernetes,omitempty"`
	Nodes       int    `json:"nodes"`
	CPUMillis   int64  `json:"cpuMillis" doc:"Allocatable, over all nodes."`
	MemoryBytes int64  `json:"memoryBytes" doc:"Allocatable, over all nodes."`
	RunsHooks   bool   `json:"runsHooks,omitempty" doc:"The agent knows a chart's hooks. An older one only creates each once."`
	Level       int    `json:"level,omitempty" doc:"From 1 on, the agent guards data that goes with an object, follows ignoreFields and runs rollback hooks. From 2 on it applies add-ons. From 3 on it answers the lookups of charts, and runs their delete hooks and their tests."`
}
