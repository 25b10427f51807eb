package v1

import (
	"fmt"
	"slices"
	"time"
)

// Change asks for a plan.
type Change struct {
	// StartOptions comes first, so that a server knows an emergency before it has read the documents.
	StartOptions

	Documents []LocatedNode       `json:"documents,omitempty" doc:"In a template, a map with the one key sha256 may stand for a file that /v1/files/lookup has found."`
	Files     []File              `json:"files,omitempty" doc:"More documents, for the server to read."`
	Rotate    map[string][]string `json:"rotate,omitempty" doc:"By cluster, the generated values to make anew."`
	Upgrade   *Upgrade            `json:"upgrade,omitempty"`
	Refresh   *Refresh            `json:"refresh,omitempty"`
	Flux      *FluxUpdate         `json:"flux,omitempty"`
	Records   *RecordEdits        `json:"records,omitempty"`
	Addon     *AddonChange        `json:"addon,omitempty" doc:"It goes with no other change."`
	Undo      string              `json:"undo,omitempty" doc:"The rollout to undo. It goes with no other change."`
	Import    bool                `json:"import,omitempty" doc:"The documents are exported templates: their authors and withdrawals are kept, and stored catalogs are left alone."`

	RotateSelected *Rotation `json:"rotateSelected,omitempty" doc:"In place of rotate."`

	Unhold *Unhold          `json:"unhold,omitempty"`
	Expect map[string]int64 `json:"expect,omitempty" doc:"By cluster, the release that the change was written against, or 0 for none. If it has another, the reply is 409."`

	Source    string `json:"source,omitempty" doc:"Marks the documents as managed by this source, such as a Git repository."`
	Prune     bool   `json:"prune,omitempty" doc:"Also deletes what the source manages and the documents lack."`
	Overwrite bool   `json:"overwrite,omitempty" doc:"Lets the source overwrite edits from elsewhere."`

	Resources map[string]SourceResource `json:"resources,omitempty" doc:"By kind and name, as in 'cluster oslo-1', where the source has each document from."`
	Others    map[string]string         `json:"others,omitempty" doc:"The source's clusters that the documents leave out, each with why it is not as the source has it, if it is not. Those of earlier waves count in the rollout."`
	Destroy   []string                  `json:"destroy,omitempty" doc:"The source's clusters to destroy, which needs approval. It goes with no documents."`

	Live int  `json:"live,omitempty" doc:"Has the agents try the change in a dry run, and waits this many seconds for them."`
	Then Then `json:"then,omitempty" enum:"propose,check,start" doc:"propose, the default, stores the plan for review; check stores nothing; start also starts it."`
}

// AddDocuments adds documents to the change. It adds none if one cannot be encoded.
func (c *Change) AddDocuments(documents ...Document) error {
	located := make([]LocatedNode, len(documents))
	for i, doc := range documents {
		node, err := NewNode(doc)
		if err != nil {
			return fmt.Errorf("add %s: %w", RefOf(doc), err)
		}
		located[i] = LocatedNode{Content: node}
	}
	c.Documents = append(c.Documents, located...)
	return nil
}

// Upgrade moves clusters to a version, with their values migrated.
type Upgrade struct {
	To       TemplateRef `json:"to,omitzero" doc:"Left out, each template among the documents moves to its newest version there."`
	From     string      `json:"from,omitempty" doc:"The template whose clusters move, if it is another."`
	Selector string      `json:"selector,omitempty"`
	Clusters []string    `json:"clusters,omitempty" doc:"The clusters that move, whatever their templates. It goes with to alone."`
}

// Rotation makes generated values anew in the clusters that match a selector and have them.
type Rotation struct {
	Selector string   `json:"selector"`
	Keys     []string `json:"keys"`
}

// RecordEdits edits some records of a catalog, and leaves the others alone.
type RecordEdits struct {
	Catalog string      `json:"catalog"`
	Import  *RecordFile `json:"import,omitempty"`
	Add     []Record    `json:"add,omitempty"`
	Change  []Record    `json:"change,omitempty" doc:"Each takes the place of the record with its name."`
	Archive []string    `json:"archive,omitempty"`
	Restore []string    `json:"restore,omitempty"`
}

// Unhold releases clusters that a restore from backup has held, as the backup has them. It goes with no other change.
type Unhold struct {
	Clusters []string `json:"clusters,omitempty" doc:"Left out, all of the workspace."`
}

// Then is what to do with a plan once it is made.
type Then string

// What can be done with a new plan.
const (
	ThenPropose Then = "propose"
	ThenCheck   Then = "check"
	ThenStart   Then = "start"
)

// StartOptions holds the choices in starting a plan. Those that are left out stay as they were when it was made.
type StartOptions struct {
	SkipBlocked bool   `json:"skipBlocked,omitempty" doc:"Go ahead without the clusters that are blocked or stale."`
	Policy      string `json:"policy,omitempty" doc:"The rollout policy, in place of default."`
	Emergency   bool   `json:"emergency,omitempty" doc:"Release to all clusters at once, with no waves or windows."`
	Message     string `json:"message,omitempty" doc:"Why, for the history."`
	Replace     bool   `json:"replace,omitempty" doc:"Go ahead although that cancels a change of someone else's that waits."`
}

// Intent tells why a plan was made, and how it is to spread.
type Intent struct {
	Addon     string `json:"addon,omitempty" doc:"The one add-on that it changes. Left out if it changes clusters themselves."`
	Cause     string `json:"cause,omitempty" doc:"What made it, such as apply or upgrade."`
	Message   string `json:"message,omitempty"`
	Source    string `json:"source,omitempty"`
	Undoes    string `json:"undoes,omitempty" doc:"The rollout that it undoes."`
	Policy    string `json:"policy,omitempty"`
	Emergency bool   `json:"emergency,omitempty"`
	Commit    Commit `json:"commit,omitzero" doc:"Set if a Git source has made it."`
}

// Approval approves a plan, or the wave at which its rollout waits.
type Approval struct {
	Only []string `json:"only,omitempty" doc:"Grant only the destructive steps on these objects, each as Kind/name or Kind/namespace/name."`
	Wave string   `json:"wave,omitempty" doc:"Approve nothing but this wave, so that a repeated request cannot open the next."`

	NoHooks bool `json:"noHooks,omitempty" doc:"Grant no delete hook: charts that leave are deleted without them."`
}

// PlanState tells how far a plan has come.
type PlanState string

// The states of a plan. One that waits or rolls out holds records and unique values.
const (
	PlanProposed   PlanState = "Proposed"
	PlanWaiting    PlanState = "WaitingForApproval"
	PlanRollingOut PlanState = "RollingOut"
	PlanReleased   PlanState = "Released"
	PlanAborted    PlanState = "Aborted"
	PlanSuperseded PlanState = "Superseded"
	PlanDiscarded  PlanState = "Discarded"
	PlanExpired    PlanState = "Expired"
)

// Plan is a plan with its history. One that was not stored has no ID and no state.
type Plan struct {
	PlanSummary
	Intent
	Outlook
	State     PlanState `json:"state,omitempty"`
	Author    string    `json:"author,omitempty"`
	Starter   string    `json:"starter,omitempty"`
	Approver  string    `json:"approver,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	Rollout   *Rollout  `json:"rollout,omitempty" doc:"There is one once it has begun, if it changes a cluster that exists. In lists, only while it rolls out."`
	Live      *LiveDiff `json:"live,omitempty" doc:"Only in the reply to the request that asked for it."`

	Stale     *Staleness `json:"stale,omitempty" doc:"Set if it has not begun, and no longer fits the stored state. Not in lists."`
	Rejection *Rejection `json:"rejection,omitempty"`
	// Released and Dropped tell what became of each cluster that changes.
	Released []string          `json:"released,omitempty"`
	Dropped  map[string]string `json:"dropped,omitempty" doc:"By cluster, why it was taken out of the plan."`
	Notes    []string          `json:"notes,omitempty" doc:"What this request did besides."`
	Warnings Problems          `json:"warnings,omitempty"`

	AddonPlans []*Plan `json:"addonPlans,omitempty" doc:"The plans of add-ons that the same request has made. Their groups and blocked clusters also follow this plan's own. Not in lists."`
	NotStarted string  `json:"notStarted,omitempty" doc:"Why one of those could not be started with the first."`
}

// AddAddonPlan adds a plan that the same request has made, so that whoever checks Groups or Blocked misses nothing.
func (p *Plan) AddAddonPlan(other *Plan) {
	p.AddonPlans = append(p.AddonPlans, other)
	p.Groups = append(slices.Clip(p.Groups), other.Groups...)
	p.Blocked = append(slices.Clip(p.Blocked), other.Blocked...)
}

// Split returns the plan without those of add-ons, and then each of them.
func (p *Plan) Split() []*Plan {
	own := *p
	own.AddonPlans = nil
	for _, other := range p.AddonPlans {
		own.Groups = own.Groups[:len(own.Groups)-len(other.Groups)]
		own.Blocked = own.Blocked[:len(own.Blocked)-len(other.Blocked)]
	}
	return append([]*Plan{&own}, p.AddonPlans...)
}

// Waits reports whether an approval is due: of the plan, or at a gate of its rollout.
func (p *Plan) Waits() bool {
	return p.State == PlanWaiting || p.Rollout != nil && p.Rollout.State == RolloutStateWaiting
}

// WaitsToBegin reports whether that approval comes before the first cluster is changed.
func (p *Plan) WaitsToBegin() bool {
	return p.State == PlanWaiting || p.Waits() && len(p.Released) == len(p.Created)
}

// LiveDiff is what the clusters themselves say of a plan, after a dry run.
type LiveDiff struct {
	Groups    []ChangeGroup     `json:"groups" doc:"What would change in the live objects."`
	Unchanged int               `json:"unchanged"`
	Refused   []BlockedCluster  `json:"refused,omitempty" doc:"The clusters that would not accept some object."`
	Unasked   map[string]string `json:"unasked,omitempty" doc:"By cluster, why there is no answer."`
}

// DroppedClusters returns the clusters that a plan goes on without. One that has ended unreleased is shown as it was planned.
func (p *Plan) DroppedClusters() map[string]string {
	switch p.State {
	case PlanSuperseded, PlanDiscarded, PlanExpired, PlanAborted:
		return nil
	default:
		return p.Dropped
	}
}
