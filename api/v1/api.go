package v1

import (
	"time"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/health"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render/flux"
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
	Withdrawn   bool      `json:"withdrawn,omitempty" doc:"It serves the clusters that run it, and takes no others."`
}

// Catalog is a stored catalog, with passwords masked.
type Catalog struct {
	document.Catalog
	Status CatalogStatus `json:"status"`
}

// CatalogStatus tells who uses each record.
type CatalogStatus struct {
	Records  []RecordStatus `json:"records"`
	Archived []string       `json:"archived,omitempty" doc:"The records that can be restored."`
}

// RecordStatus is one record in short.
type RecordStatus struct {
	Name     string    `json:"name"`
	Summary  string    `json:"summary" doc:"The values of its identifier fields."`
	Holders  []string  `json:"holders,omitempty" doc:"The holdings, as text for people."`
	Holdings []Holding `json:"holdings,omitempty"`
}

// Holding is a cluster's hold on a record.
type Holding struct {
	Cluster string `json:"cluster"`
	State   string `json:"state,omitempty" enum:"forgotten,reserved,leaving" doc:"Left out while the cluster's release has the record."`
}

func (h Holding) String() string {
	if h.State == "" {
		return h.Cluster
	}
	return h.Cluster + " (" + h.State + ")"
}

// Cluster is a stored cluster, with passwords masked.
type Cluster struct {
	document.Cluster
	Status ClusterStatus `json:"status"`
}

// ClusterStatus is a cluster's state. Sync and health always speak of the newest release.
type ClusterStatus struct {
	UUID            string         `json:"uuid"`
	Release         int64          `json:"release"`
	Revision        string         `json:"revision"`
	AppliedRevision string         `json:"appliedRevision"`
	LastSeen        *time.Time     `json:"lastSeen"`
	Infrastructure  Infrastructure `json:"infrastructure" enum:"Attached,New,Creating,CreationFailed,Ready,Changing,ChangeFailed,PendingChanges,Unknown,Deleting,DeletionFailed"`
	Sync            Sync           `json:"sync" enum:"Pending,Progressing,Synced,Drifted,Failed,NoData"`
	Health          health.State   `json:"health" enum:"Unknown,Progressing,Healthy,Degraded"`
	Message         string         `json:"message,omitempty"`
	Paused          bool           `json:"paused,omitempty"`
	Held            bool           `json:"held,omitempty" doc:"After a restore it gets no release until an admin lets it."`
	Deleted         bool           `json:"deleted,omitempty"`
	OpenPlan        string         `json:"openPlan,omitempty" doc:"The plan that waits to change it, for approval or for its wave."`
	Unadopted       int            `json:"unadopted,omitempty" doc:"How many objects are left to other tools until their takeover is approved."`
	TakeoverPlan    string         `json:"takeoverPlan,omitempty" doc:"The open plan, if it asks for that approval."`
	Unapproved      int            `json:"unapproved,omitempty" doc:"How many objects stay because they would take data with them that no approval has named."`
	Site            string         `json:"site,omitempty" doc:"The UID of the kube-system namespace in the Kubernetes cluster that it is bound to."`
	Source          string         `json:"source,omitempty" doc:"The source that manages it. Not in lists."`
	Resource        string         `json:"resource,omitempty" doc:"The Kubernetes resource that it comes from, which makes it read-only here. Not in lists."`
	Machines        *Machines      `json:"machines,omitempty" doc:"Of a cluster that Slipway builds."`
	Flux            flux.Pin       `json:"flux,omitzero" doc:"The release that its FluxInstance is pinned to."`
	Warnings        []string       `json:"warnings,omitempty"`
	Facts           Facts          `json:"facts,omitzero"`

	Values  map[string]Value `json:"values,omitempty" doc:"Every value in force, with who chose it. Not in lists."`
	Grants  []revision.Grant `json:"grants,omitempty" doc:"Approved destructive steps that the agent has not confirmed. Not in lists."`
	Objects []ObjectStatus   `json:"objects,omitempty" doc:"Not in lists."`

	Generated []GeneratedValue `json:"generated,omitempty" doc:"The generated values in use. Not in lists."`
}

// GeneratedValue describes one that can be rotated, without its content.
type GeneratedValue struct {
	Key       string    `json:"key"`
	Kind      string    `json:"kind" doc:"The declared kind, or the function that a chart has called."`
	ExpiresAt time.Time `json:"expiresAt,omitzero" doc:"Of a certificate."`
	RenewAt   time.Time `json:"renewAt,omitzero" doc:"When a third of the certificate's life is left."`
	CA        bool      `json:"ca,omitempty" doc:"It is a CA, whose renewal needs approval."`
}

// Glance is a cluster in short, for a view of the whole fleet.
type Glance struct {
	Name           string         `json:"name"`
	Template       string         `json:"template"`
	Version        int            `json:"version"`
	Labels         string         `json:"labels,omitempty" doc:"As in env=prod,site=oslo, in any order."`
	Sync           Sync           `json:"sync" enum:"Pending,Progressing,Synced,Drifted,Failed,NoData"`
	Health         health.State   `json:"health" enum:"Unknown,Progressing,Healthy,Degraded"`
	Infrastructure Infrastructure `json:"infrastructure" enum:"Attached,New,Creating,CreationFailed,Ready,Changing,ChangeFailed,PendingChanges,Unknown,Deleting,DeletionFailed"`
	Paused         bool           `json:"paused,omitempty"`
	Held           bool           `json:"held,omitempty"`
	LastSeen       time.Time      `json:"lastSeen,omitzero"`
}

// Machines tells of those that Slipway builds.
type Machines struct {
	Driver             string    `json:"driver,omitempty"`
	Kubernetes         string    `json:"kubernetes" doc:"The version that is released."`
	Message            string    `json:"message,omitempty" doc:"Why a task has failed, or what a check has found."`
	CertificatesExpire time.Time `json:"certificatesExpire,omitzero"`
}

// Ready reports whether the newest release is on the machines, synced and healthy.
func (s ClusterStatus) Ready() bool {
	return s.Infrastructure.Settled() && s.Sync == Synced && s.Health == health.Healthy
}

// PastRelease is one entry of a cluster's history.
type PastRelease struct {
	Stamp
	Intent
	Revision string               `json:"revision"`
	Template document.TemplateRef `json:"template"`
	At       time.Time            `json:"at"`
	Author   string               `json:"author"`
	Approver string               `json:"approver,omitempty"`
	Changed  []string             `json:"changed,omitempty" doc:"What differs in the spec from the release before."`
}

// ReleaseChanges tells how a release differs from the one before. It holds no secret.
type ReleaseChanges struct {
	Spec    []AuditChange `json:"spec"`
	Objects []plan.Change `json:"objects"`
}

// Value is a value in force.
type Value struct {
	Value   *tree.Node  `json:"value,omitempty" doc:"Left out for a password."`
	Origin  form.Origin `json:"origin"`
	Catalog string      `json:"catalog,omitempty" doc:"The catalog whose records it names, if it does."`
}

// TokenRequest asks for a new agent token.
type TokenRequest struct {
	RevokeOthers bool `json:"revokeOthers,omitempty" doc:"End the cluster's earlier tokens."`
	Rebind       bool `json:"rebind,omitempty" doc:"Also let the next agent come from another Kubernetes cluster, such as a rebuilt one."`

	Site    string `json:"site,omitempty" doc:"Binds the cluster now to the Kubernetes cluster whose kube-system namespace has this UID."`
	Current string `json:"current,omitempty" doc:"A token that the agent has. While that is good, it is returned in place of a new one."`
}

// Token is all that an agent needs to connect. The server keeps only a hash of it.
type Token struct {
	Token      string `json:"token"`
	URL        string `json:"url" doc:"The server's address for agents."`
	CABundle   string `json:"caBundle,omitempty" doc:"PEM, in base64."`
	AgentImage string `json:"agentImage,omitempty" doc:"The agent's image in a registry, if the server has been told of one."`
}

// CABundle is what verifies the server now.
type CABundle struct {
	PEM string `json:"pem" doc:"Empty if the server speaks plain HTTP, and has been given no CA."`
}
