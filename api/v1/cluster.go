package v1

import "time"

// ClusterDocument is a filled form.
type ClusterDocument struct {
	Header
	Spec ClusterSpec `json:"spec" required:"true"`
}

// ClusterSpec holds only what the user set: defaults are never copied in.
type ClusterSpec struct {
	Title    string      `json:"title,omitempty" doc:"What people call it: any text."`
	Template TemplateRef `json:"template" required:"true"`
	Profile  string      `json:"profile,omitempty" doc:"Left out, the default profile."`
	Approval string      `json:"approval,omitempty" enum:"auto,manual" doc:"Under auto, the default, only destructive changes wait for approval; under manual all do."`
	Values   *Node       `json:"values,omitempty" doc:"The template's parameters, by key."`
	Groups   []Group     `json:"groups,omitempty" doc:"This cluster's own extra groups."`
	Patches  []Patch     `json:"patches,omitempty" doc:"This cluster's own kustomize patches: the place for a hotfix."`

	Addons map[string]AddonSettings `json:"addons,omitempty" doc:"By add-on, this cluster's own version or values, or that it is turned off."`

	Kubernetes string `json:"kubernetesVersion,omitempty" doc:"The version that charts are rendered for. Left out, the one that the driver builds or the agent reports."`
}

// Patch is a kustomize patch on the rendered objects.
type Patch struct {
	Source `json:"-"`

	Target *PatchTarget `json:"target,omitempty" doc:"The objects to patch. A strategic merge patch may name its own instead."`
	Patch  string       `json:"patch,omitempty" doc:"A strategic merge patch or a JSON patch, as YAML or JSON. It is not a template."`
	File   string       `json:"file,omitempty" doc:"A file that holds the patch, relative to this document."`

	Secrets map[string]*Node `json:"secrets,omitempty" doc:"What SOPS has hidden in its file, as for a group."`
}

// PatchTarget selects objects as kustomize does. The first five are regular expressions that must match whole.
type PatchTarget struct {
	Group              string `json:"group,omitempty"`
	Version            string `json:"version,omitempty"`
	Kind               string `json:"kind,omitempty"`
	Namespace          string `json:"namespace,omitempty"`
	Name               string `json:"name,omitempty"`
	LabelSelector      string `json:"labelSelector,omitempty"`
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// Health is the health of an object, or of all in a cluster.
type Health string

// The states of health.
const (
	HealthUnknown     Health = "Unknown"
	HealthProgressing Health = "Progressing"
	HealthHealthy     Health = "Healthy"
	HealthDegraded    Health = "Degraded"
)

// Cluster is a stored cluster, with passwords masked.
type Cluster struct {
	ClusterDocument
	Status ClusterStatus `json:"status"`
}

// ClusterStatus is a cluster's state. Sync and health always speak of the newest releases, and are the worst of its template's and its add-ons'.
type ClusterStatus struct {
	UUID            string              `json:"uuid"`
	Release         int64               `json:"release"`
	Revision        string              `json:"revision"`
	AppliedRevision string              `json:"appliedRevision"`
	LastSeen        *time.Time          `json:"lastSeen"`
	Infrastructure  InfrastructureState `json:"infrastructure" enum:"Attached,New,Creating,CreationFailed,Ready,Changing,ChangeFailed,PendingChanges,Unknown,Deleting,DeletionFailed"`
	Sync            SyncState           `json:"sync" enum:"Pending,Progressing,Synced,Drifted,Failed,NoData"`
	Health          Health              `json:"health" enum:"Unknown,Progressing,Healthy,Degraded"`
	Message         string              `json:"message,omitempty"`
	Paused          bool                `json:"paused,omitempty"`
	Held            bool                `json:"held,omitempty" doc:"After a restore it gets no release until an admin lets it."`
	Deleted         bool                `json:"deleted,omitempty"`
	OpenPlan        string              `json:"openPlan,omitempty" doc:"The plan that waits to change it, for approval or for its wave."`
	Unadopted       int                 `json:"unadopted,omitempty" doc:"How many objects are left to other tools until their takeover is approved."`
	TakeoverPlan    string              `json:"takeoverPlan,omitempty" doc:"The open plan, if it asks for that approval."`
	Unapproved      int                 `json:"unapproved,omitempty" doc:"How many objects stay because they would take data with them that no approval has named."`
	ClusterUID      string              `json:"site,omitempty" doc:"The UID of the kube-system namespace in the Kubernetes cluster that it is bound to."`
	Source          string              `json:"source,omitempty" doc:"The source that manages it. Not in lists."`
	Resource        string              `json:"resource,omitempty" doc:"The Kubernetes resource that it comes from, which makes it read-only here. Not in lists."`
	Machines        *Machines           `json:"machines,omitempty" doc:"Of a cluster that Slipway builds."`
	Flux            FluxPin             `json:"flux,omitzero" doc:"The release that its FluxInstance is pinned to."`
	Warnings        []string            `json:"warnings,omitempty"`
	Facts           Facts               `json:"facts,omitzero"`
	Addons          []UnitStatus        `json:"addons,omitempty" doc:"The add-ons that it has."`
	Template        *UnitStatus         `json:"template,omitempty" doc:"Its own template apart from the add-ons, if it has any."`

	Values  map[string]EffectiveValue `json:"values,omitempty" doc:"Every value in force, with who chose it. Not in lists."`
	Grants  []Grant                   `json:"grants,omitempty" doc:"Approved destructive steps that the agent has not confirmed. Not in lists."`
	Objects []ObjectStatus            `json:"objects,omitempty" doc:"Not in lists."`

	Generated []GeneratedValue `json:"generated,omitempty" doc:"The generated values in use. Not in lists."`
}

// Ready reports whether the newest release is on the machines, synced and healthy.
func (s ClusterStatus) Ready() bool {
	return s.Infrastructure.Settled() && s.Sync == SyncSynced && s.Health == HealthHealthy
}

// GeneratedValue describes one that can be rotated, without its content.
type GeneratedValue struct {
	Addon     string    `json:"addon,omitempty"`
	Key       string    `json:"key"`
	Kind      string    `json:"kind" doc:"The declared kind, or the function that a chart has called."`
	ExpiresAt time.Time `json:"expiresAt,omitzero" doc:"Of a certificate."`
	RenewAt   time.Time `json:"renewAt,omitzero" doc:"When a third of the certificate's life is left."`
	CA        bool      `json:"ca,omitempty" doc:"It is a CA, whose renewal needs approval."`
}

// ClusterSummary is a cluster in short, for a view of the whole fleet.
type ClusterSummary struct {
	Name           string              `json:"name"`
	Template       string              `json:"template"`
	Version        int                 `json:"version"`
	Labels         string              `json:"labels,omitempty" doc:"As in env=prod,site=oslo, in any order."`
	Sync           SyncState           `json:"sync" enum:"Pending,Progressing,Synced,Drifted,Failed,NoData"`
	Health         Health              `json:"health" enum:"Unknown,Progressing,Healthy,Degraded"`
	Infrastructure InfrastructureState `json:"infrastructure" enum:"Attached,New,Creating,CreationFailed,Ready,Changing,ChangeFailed,PendingChanges,Unknown,Deleting,DeletionFailed"`
	Paused         bool                `json:"paused,omitempty"`
	Held           bool                `json:"held,omitempty"`
	LastSeen       time.Time           `json:"lastSeen,omitzero"`
}

// Machines tells of those that Slipway builds.
type Machines struct {
	Driver             string    `json:"driver,omitempty"`
	Kubernetes         string    `json:"kubernetes" doc:"The version that is released."`
	Message            string    `json:"message,omitempty" doc:"Why a task has failed, or what a check has found."`
	CertificatesExpire time.Time `json:"certificatesExpire,omitzero"`
}

// PastRelease is one entry of a cluster's history.
type PastRelease struct {
	ReleaseID
	Intent
	Revision string      `json:"revision"`
	Template TemplateRef `json:"template"`
	At       time.Time   `json:"at"`
	Author   string      `json:"author"`
	Approver string      `json:"approver,omitempty"`
	Changed  []string    `json:"changed,omitempty" doc:"What differs in the spec from the release before."`
}

// ReleaseChanges tells how a release differs from the one before. It holds no secret.
type ReleaseChanges struct {
	Spec    []AuditChange  `json:"spec"`
	Objects []ObjectChange `json:"objects"`
}

// EffectiveValue is a value in force.
type EffectiveValue struct {
	Value   *Node       `json:"value,omitempty" doc:"Left out for a password."`
	Origin  ValueOrigin `json:"origin"`
	Catalog string      `json:"catalog,omitempty" doc:"The catalog whose records it names, if it does."`
}
