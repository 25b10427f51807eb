package v1

import "strings"

// AddonDocument binds a template to clusters by label. In each of them it has its own releases, health and history.
type AddonDocument struct {
	Header
	Spec AddonSpec `json:"spec" required:"true"`
}

// Content implements StoredDocument.
func (a *AddonDocument) Content() any { return a.Spec }

// AddonSpec tells which clusters get an add-on, at which version and with which values.
type AddonSpec struct {
	Source `json:"-"`

	Template  TemplateRef     `json:"template" required:"true" doc:"A template with no infrastructure."`
	Selector  *LabelSelector  `json:"selector" required:"true" doc:"The clusters that get it. {} is every cluster."`
	Values    *Node           `json:"values,omitempty" doc:"The template's parameters, by key."`
	Overrides []AddonOverride `json:"overrides,omitempty" doc:"All that match a cluster apply, in order."`
	DependsOn []string        `json:"dependsOn,omitempty" doc:"Add-ons that are applied and healthy before this one, and removed after it."`
	Policy    string          `json:"policy,omitempty" doc:"Its rollout policy. Left out, the default one."`
}

// AddonOverride gives some of an add-on's clusters another version or other values.
type AddonOverride struct {
	Source `json:"-"`

	Selector *LabelSelector `json:"selector" required:"true"`
	Version  int            `json:"version,omitempty"`
	Values   *Node          `json:"values,omitempty" doc:"Each replaces the value that has its key."`
}

// AddonSettings are one cluster's last word on an add-on.
type AddonSettings struct {
	Version int    `json:"version,omitempty" doc:"Pins the add-on to this version."`
	Values  *Node  `json:"values,omitempty" doc:"Each replaces the value that has its key."`
	Enabled *bool  `json:"enabled,omitempty" doc:"false turns the add-on off. true cannot add one whose selector does not match."`
	Reason  string `json:"reason,omitempty" doc:"Why, for lists and plans."`
}

// Disabled reports whether the settings turn the add-on off.
func (s AddonSettings) Disabled() bool { return s.Enabled != nil && !*s.Enabled }

// IsZero reports whether nothing is set.
func (s AddonSettings) IsZero() bool {
	return s.Version == 0 && s.Values.Absent() && s.Enabled == nil && s.Reason == ""
}

// UnitName names what is released to a cluster as one piece: CLUSTER for its own template, and CLUSTER/ADDON for an add-on.
func UnitName(cluster, addon string) string {
	if addon == "" {
		return cluster
	}
	return cluster + "/" + addon
}

// SplitUnit is the reverse of UnitName.
func SplitUnit(unit string) (cluster, addon string) {
	cluster, addon, _ = strings.Cut(unit, "/")
	return cluster, addon
}

// AddonChange changes one add-on without its document. It does one of three things: upgrade, set or remove.
type AddonChange struct {
	Name     string                   `json:"name"`
	Version  int                      `json:"version,omitempty" doc:"The version to move to. Pinned clusters stay."`
	Selector string                   `json:"selector,omitempty" doc:"With version, moves only the clusters with these labels, by an override."`
	Settings map[string]AddonSettings `json:"settings,omitempty" doc:"By cluster, its new settings. {} removes them."`
	Remove   bool                     `json:"remove,omitempty" doc:"Deletes the add-on, and removes it from every cluster after approval."`
}

// AddonAction is what a plan does to an add-on in a cluster.
type AddonAction string

// The actions. AddonConfigure only stores a cluster's settings for an add-on that it does not get.
const (
	AddonInstall   AddonAction = "install"
	AddonUpdate    AddonAction = "update"
	AddonRemove    AddonAction = "remove"
	AddonConfigure AddonAction = "configure"
)

// PlanAddon is what a plan does to one add-on, with the clusters that it holds for.
type PlanAddon struct {
	Name     string      `json:"name"`
	Action   AddonAction `json:"action" enum:"install,update,remove,configure"`
	Version  int         `json:"version,omitempty"`
	Clusters []string    `json:"clusters"`
}

// Addon is a stored add-on, with passwords masked.
type Addon struct {
	AddonDocument
	Status AddonStatus `json:"status"`
}

// AddonStatus tells where an add-on runs.
type AddonStatus struct {
	Versions   []AddonVersion   `json:"versions" doc:"The versions that clusters have, the oldest first."`
	Exceptions []AddonException `json:"exceptions,omitempty" doc:"The clusters that have settings of their own."`
	Plans      []string         `json:"plans,omitempty" doc:"Its plans that wait or roll out."`
	Source     string           `json:"source,omitempty" doc:"The source that manages it."`
	Deleted    bool             `json:"deleted,omitempty" doc:"Its document is gone, and some clusters still have it."`
	Clusters   []AddonInCluster `json:"clusters,omitempty" doc:"Not in lists."`
}

// AddonVersion counts the clusters on one version of an add-on.
type AddonVersion struct {
	Version  int `json:"version"`
	Clusters int `json:"clusters"`
	Healthy  int `json:"healthy" doc:"How many are synced and healthy."`
	Failing  int `json:"failing" doc:"How many have failed to sync, or are degraded."`
}

// AddonException is a cluster's own settings for an add-on.
type AddonException struct {
	Cluster string `json:"cluster"`
	AddonSettings
}

// AddonInCluster is an add-on's state in one cluster, in short.
type AddonInCluster struct {
	Cluster string    `json:"cluster"`
	Version int       `json:"version"`
	Sync    SyncState `json:"sync" enum:"Pending,Progressing,Synced,Drifted,Failed,NoData"`
	Health  Health    `json:"health" enum:"Unknown,Progressing,Healthy,Degraded"`
	Plan    string    `json:"plan" doc:"The plan that has released it, which is the one to undo."`
}

// UnitStatus is the state of a cluster's template or of one of its add-ons. Sync and health speak of the newest release.
type UnitStatus struct {
	Name     string    `json:"name" doc:"The add-on's, or for the cluster's own template that of the template."`
	Version  int       `json:"version"`
	Sync     SyncState `json:"sync" enum:"Pending,Progressing,Synced,Drifted,Failed,NoData"`
	Health   Health    `json:"health" enum:"Unknown,Progressing,Healthy,Degraded"`
	Release  int64     `json:"release"`
	Plan     string    `json:"plan" doc:"The plan that has released it."`
	OpenPlan string    `json:"openPlan,omitempty" doc:"The plan that waits to change it."`
	Message  string    `json:"message,omitempty"`
	Reason   string    `json:"reason,omitempty" doc:"Why the cluster has settings of its own for it."`
}

// AddonRole narrows a role down to one add-on.
type AddonRole struct {
	Addon      string   `json:"addon,omitempty" doc:"The one add-on that the role is for. Its holder may also read the workspace."`
	Namespaces []string `json:"namespaces,omitempty" doc:"With addon, the namespaces whose objects the holder may change. * is the whole cluster."`
}

// AnyNamespace in an AddonRole lifts its limit to namespaces.
const AnyNamespace = "*"
