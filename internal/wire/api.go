package wire

import (
	"time"

	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/form"
	"github.com/slipway-fleet/slipway/internal/health"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// Error is the body of every failed request, in the form of RFC 9457.
type Error struct {
	Status   int          `json:"status"`
	Detail   string       `json:"detail"`
	Problems problem.List `json:"problems,omitempty" doc:"Every mistake in the documents."`
}

func (e *Error) Error() string { return e.Detail }

// GetStatus returns the HTTP status.
func (e *Error) GetStatus() int { return e.Status }

// List is the reply to a request for all of a kind.
type List[T any] struct {
	Items []T `json:"items"`
}

// Change asks for a plan.
type Change struct {
	Documents []tree.Located      `json:"documents,omitempty"`
	Rotate    map[string][]string `json:"rotate,omitempty" doc:"By cluster, the generated values to make anew."`
	Then      Then                `json:"then,omitempty" enum:"propose,check,start" doc:"propose, the default, stores the plan for review; check stores nothing; start also starts it."`
	Start
}

// Then is what to do with a plan once it is made.
type Then string

// What can be done with a new plan.
const (
	ThenPropose Then = "propose"
	ThenCheck   Then = "check"
	ThenStart   Then = "start"
)

// Start holds the choices in starting a plan.
type Start struct {
	SkipBlocked bool `json:"skipBlocked,omitempty" doc:"Go ahead without the clusters that are blocked or stale."`
}

// Approval approves a plan.
type Approval struct {
	Only []string `json:"only,omitempty" doc:"Grant only the destructive steps on these objects, each as Kind/name or Kind/namespace/name."`
}

// PlanState tells how far a plan has come.
type PlanState string

// The states of a plan. Only a waiting plan holds records and unique values.
const (
	PlanProposed   PlanState = "Proposed"
	PlanWaiting    PlanState = "WaitingForApproval"
	PlanReleased   PlanState = "Released"
	PlanSuperseded PlanState = "Superseded"
	PlanDiscarded  PlanState = "Discarded"
	PlanExpired    PlanState = "Expired"
)

// Plan is a plan with its history. One that was not stored has no ID and no state.
type Plan struct {
	plan.Summary
	State     PlanState `json:"state,omitempty"`
	Author    string    `json:"author,omitempty"`
	Approver  string    `json:"approver,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// Released and Dropped tell what became of each cluster that changes.
	Released []string          `json:"released,omitempty"`
	Dropped  map[string]string `json:"dropped,omitempty" doc:"By cluster, why it was taken out of the plan."`
	Notes    []string          `json:"notes,omitempty" doc:"What this request did to other plans."`
	Warnings problem.List      `json:"warnings,omitempty"`
}

// Template is a published version.
type Template struct {
	document.Template
	Status TemplateStatus `json:"status"`
}

// TemplateStatus tells who published a version and who uses it.
type TemplateStatus struct {
	Author      string    `json:"author"`
	PublishedAt time.Time `json:"publishedAt"`
	Clusters    int       `json:"clusters"`
}

// Catalog is a stored catalog, with passwords masked.
type Catalog struct {
	document.Catalog
	Status CatalogStatus `json:"status"`
}

// CatalogStatus tells who uses each record.
type CatalogStatus struct {
	Records []RecordStatus `json:"records"`
}

// RecordStatus is one record in short.
type RecordStatus struct {
	Name    string   `json:"name"`
	Summary string   `json:"summary" doc:"The values of its identifier fields."`
	Holders []string `json:"holders,omitempty"`
}

// Cluster is a stored cluster, with passwords masked.
type Cluster struct {
	document.Cluster
	Status ClusterStatus `json:"status"`
}

// ClusterStatus is a cluster's state. Sync and health always speak of the newest release.
type ClusterStatus struct {
	UUID            string       `json:"uuid"`
	Release         int64        `json:"release"`
	Revision        string       `json:"revision"`
	AppliedRevision string       `json:"appliedRevision"`
	LastSeen        *time.Time   `json:"lastSeen"`
	Infrastructure  string       `json:"infrastructure" enum:"Attached"`
	Sync            Sync         `json:"sync" enum:"Pending,Progressing,Synced,Drifted,Failed,NoData"`
	Health          health.State `json:"health" enum:"Unknown,Progressing,Healthy,Degraded"`
	Message         string       `json:"message,omitempty"`
	Paused          bool         `json:"paused,omitempty"`
	OpenPlan        string       `json:"openPlan,omitempty" doc:"The plan that waits for approval."`
	Facts           Facts        `json:"facts,omitzero"`

	Values  map[string]Value `json:"values,omitempty" doc:"Every value in force, with who chose it. Not in lists."`
	Grants  []revision.Grant `json:"grants,omitempty" doc:"Approved destructive steps that the agent has not confirmed. Not in lists."`
	Objects []ObjectStatus   `json:"objects,omitempty" doc:"Not in lists."`
}

// Ready reports whether the newest release is synced and healthy.
func (s ClusterStatus) Ready() bool { return s.Sync == Synced && s.Health == health.Healthy }

// Value is a value in force.
type Value struct {
	Value  *tree.Node  `json:"value,omitempty" doc:"Left out for a password."`
	Origin form.Origin `json:"origin"`
}

// TokenRequest asks for a new agent token.
type TokenRequest struct {
	RevokeOthers bool `json:"revokeOthers,omitempty" doc:"End the cluster's earlier tokens."`
	Rebind       bool `json:"rebind,omitempty" doc:"Also let the next agent come from another Kubernetes cluster, such as a rebuilt one."`
}

// Token is all that an agent needs to connect. The server keeps only a hash of it.
type Token struct {
	Token    string `json:"token"`
	URL      string `json:"url" doc:"The server's address for agents."`
	CABundle string `json:"caBundle,omitempty" doc:"PEM, in base64."`
}
