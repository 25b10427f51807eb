package agent

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// A format is added only when an agent could not read what another has written.
// One that knows no add-ons would prune their objects, so it must refuse a state that has any.
const (
	formatPlain  = 1
	formatAddons = 2
)

// state is what the agent must know again after a restart.
// It is stored in clusters, so every later agent must be able to read its JSON.
type state struct {
	Format int `json:"format"`
	// The release of the cluster's template.
	storedRelease
	Addons    []storedAddon       `json:"addons,omitempty"`
	Moves     []storedMove        `json:"moves,omitempty"`
	Inventory []*entry            `json:"inventory"`
	Hooks     map[string]*hookRun `json:"hooks,omitempty"`

	Uninstalls map[string]*uninstallRecord `json:"uninstalls,omitempty"`
}

// storedRelease is the release of one unit.
type storedRelease struct {
	// Release is stored without its groups, which are in Chunks further Secrets.
	Release    v1.Release `json:"release"`
	AcceptedAt time.Time  `json:"acceptedAt,omitzero"`
	Chunks     int        `json:"chunks"`
	Spent      []v1.Grant `json:"spent,omitempty"`
}

type storedAddon struct {
	Name string `json:"name"`
	storedRelease
}

// storedMove is a v1.Move. The objects that it keeps are stored as those of a release are.
type storedMove struct {
	From  string        `json:"from"`
	To    string        `json:"to"`
	Taken []v1.ObjectID `json:"taken,omitempty"`
	Kept  storedRelease `json:"kept"`
}

// parts returns all that has objects in chunks.
func (s *state) parts() []*storedRelease {
	parts := []*storedRelease{&s.storedRelease}
	for i := range s.Addons {
		parts = append(parts, &s.Addons[i].storedRelease)
	}
	for i := range s.Moves {
		parts = append(parts, &s.Moves[i].Kept)
	}
	return parts
}

// isWhole reports whether all objects of the state have been read, undamaged.
func (s *state) isWhole() bool {
	return !slices.ContainsFunc(s.parts(), func(part *storedRelease) bool { return !part.isWhole() })
}

func (s *storedRelease) isWhole() bool { return s.Release.Checksum == s.Release.ComputeChecksum() }

// entry is the agent's own record of an object that it made. Nothing else is
// proof of that: labels and annotations get copied.
type entry struct {
	v1.ObjectID
	UID types.UID `json:"uid"`
	// Addon is its owner, or "" for the cluster's template.
	Addon string `json:"addon,omitempty"`
	// Prunable means that the object is deleted when it leaves the release.
	Prunable bool `json:"prunable,omitempty"`
	// Adopted means that it existed before the agent applied it.
	// It may hold more than the release did, so deleting it requires a grant.
	Adopted bool `json:"adopted,omitempty"`
	// TakenOver means that the agent has replaced its installers, or is going to, and so removes them as field owners.
	TakenOver bool `json:"takenOver,omitempty"`
	// HoldsSecret and Autoscaled describe the object when it was last applied.
	HoldsSecret bool `json:"holdsSecret,omitempty"`
	Autoscaled  bool `json:"autoscaled,omitempty"`
	// Digest is the hash of what was last applied, and Fingerprint that of the live object after that apply.
	Digest      string `json:"digest,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	// Drift describes what that apply had to leave as someone else has set it.
	Drift string `json:"drift,omitempty"`
	// Done means that a Job has completed, or that an object which is created once has been healthy.
	// It need not exist any more.
	Done bool `json:"done,omitempty"`
	// JobDigest is the hash of the spec that a Job was given, and Failure says why it has failed.
	JobDigest string `json:"work,omitempty"`
	Failure   string `json:"failure,omitempty"`
	// Statusless means that the agent has stopped waiting for a status, since no object of the kind has one.
	Statusless bool `json:"statusless,omitempty"`
	// Tier is its place in the order of applying. The inventory is in that order too.
	Tier int `json:"tier"`
	// Leaving is set once the object has left the release.
	Leaving leavingRecord `json:"leaving,omitzero"`
}

// leavingRecord is what the agent remembers of an object that has left the release.
type leavingRecord struct {
	// Release orders leftovers by when they left. It is the sum of all units' release numbers then.
	Release int64 `json:"release,omitempty"`
	// Group is the one that it was in. It is "" if that is not known, as in the state of a v0.1 agent.
	Group string `json:"group,omitempty"`
	// UsedBy holds that group, and those that may need the object.
	UsedBy []string `json:"usedBy,omitempty"`
	// DataKinds are those that its last release declared.
	DataKinds []v1.GroupKind `json:"dataKinds,omitempty"`
	// Unconfirmed means that the agent may have created the object, at NotBefore or later, and stopped before recording that.
	Unconfirmed bool      `json:"unconfirmed,omitempty"`
	NotBefore   time.Time `json:"notBefore,omitzero"`

	// RunsPods means that pods are deleted with it, so it may be an operator.
	RunsPods bool `json:"runsPods,omitempty"`
	// Awaits holds the dependents that a controller must still finalize. They were deleted at DeletedAt.
	Awaits    []awaitedObject `json:"awaits,omitempty"`
	DeletedAt time.Time       `json:"deletedAt,omitzero"`
	// AwaitsMore means that there were more of them than Awaits has room for.
	AwaitsMore bool `json:"awaitsMore,omitempty"`
	// Emptied means that those in a Namespace have been deleted ahead of it.
	Emptied bool `json:"emptied,omitempty"`
}

// awaitedObject is an object whose finalizers have not run yet.
type awaitedObject struct {
	ID     v1.ObjectID `json:"id"`
	Target kube.Target `json:"target"`
	UID    types.UID   `json:"uid"`
}

// hookRun is how far a section of hooks has come with one change. It is saved before each step that must not be repeated.
type hookRun struct {
	// Change is the hash of the chart's objects and hooks.
	Change string `json:"change"`
	// Installed means that the section's install is over, or was another tool's. From then on a change is an upgrade.
	Installed bool `json:"installed,omitempty"`
	// Rollback means that the change is an undo.
	Rollback bool `json:"rollback,omitempty"`
	Done     bool `json:"done,omitempty"`
	// Next is the index of the current hook. Cleared means that any earlier
	// object of its name is gone, and Started that this attempt's has been created.
	Next    int  `json:"next,omitempty"`
	Cleared bool `json:"cleared,omitempty"`
	Started bool `json:"started,omitempty"`
	// Failure says why the current hook has failed, if it has.
	Failure string `json:"failure,omitempty"`
}

// uninstallRecord is how far the delete hooks of a chart have come.
type uninstallRecord struct {
	Pre  hookRun `json:"pre,omitzero"`
	Post hookRun `json:"post,omitzero"`
	// Stopped says why the rest of them will never run, if so.
	Stopped string `json:"stopped,omitempty"`
	// Running is the Job or Pod that may not have ended. It is deleted if the hooks are stopped.
	Running v1.ObjectID `json:"running,omitzero"`
}

// isRecorded reports whether the entry belongs in the saved inventory.
func (e *entry) isRecorded() bool { return e.UID != "" || e.Leaving.Unconfirmed }

// neverApplied reports whether the agent has no record of applying the object.
func (e *entry) neverApplied() bool { return e.Fingerprint == "" }

// forgetApply makes the next apply of the object its first.
func (e *entry) forgetApply() {
	e.Digest = ""
	e.Fingerprint = ""
	e.Drift = ""
	e.forgetRun()
}

// forgetRun lets a Job run again.
func (e *entry) forgetRun() {
	e.Done = false
	e.JobDigest = ""
	e.Failure = ""
}

// mayBeUsedBy reports whether a group may need the object. Any group may, if the object's own is not known.
func (l leavingRecord) mayBeUsedBy(group string) bool {
	return l.Group == "" || slices.Contains(l.UsedBy, group)
}

// goTo makes a hook the current one, from its start.
func (r *hookRun) goTo(next int) {
	*r = hookRun{Change: r.Change, Installed: r.Installed, Rollback: r.Rollback, Next: next}
}
