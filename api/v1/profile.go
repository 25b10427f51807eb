package v1

// Profile is a stored profile, with passwords masked. The default one is filled in.
type Profile struct {
	ProfileDocument
	Status ProfileStatus `json:"status"`
}

// ProfileStatus tells whether a profile can be chosen, and who has it.
type ProfileStatus struct {
	Manifests ManifestsStatus `json:"extraManifestsStatus"`
	Clusters  int             `json:"clusters"`
	Behind    []string        `json:"behind,omitempty" doc:"The clusters that have an earlier state of it."`
}

// ManifestSecret is a stored Secret without its content.
type ManifestSecret struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Keys   []string          `json:"keys"`
}

// Refresh gives clusters their profiles as those are now.
type Refresh struct {
	Clusters []string `json:"clusters,omitempty"`
	Profile  string   `json:"profile,omitempty" doc:"All clusters that have this profile."`
}

// DefaultProfile fills in whatever another profile leaves out, and serves the clusters that name none.
const DefaultProfile = "default-client-cluster-profile"

// ProfileDocument is the settings that clusters share.
type ProfileDocument struct {
	Header
	Spec ProfileSpec `json:"spec"`
}

// Content implements StoredDocument.
func (p *ProfileDocument) Content() any { return p.Spec }

// ProfileSpec is a ClusterProfile as it is written. An empty list, text or false is a choice; only what is left out is filled in.
type ProfileSpec struct {
	ProfileSettings
	CustomManifests []CustomManifests `json:"customManifests,omitzero" doc:"The Secrets whose manifests a new cluster gets, once."`
	Values          *Node             `json:"values,omitempty" doc:"They beat a template's defaults, and lose to a cluster's values. Edits are planned."`
	Patches         []Patch           `json:"patches,omitzero" doc:"Kustomize patches on the rendered objects. Edits are planned."`
}

// ProfileSettings are what a cluster keeps as they were at its creation. Bodies read them as .Profile.
type ProfileSettings struct {
	License            *Node             `json:"license,omitempty" doc:"For bodies only. It is treated as a password."`
	LoggingEndpoint    *string           `json:"loggingEndpoint,omitempty" doc:"For bodies only."`
	MonitoringEndpoint *string           `json:"monitoringEndpoint,omitempty" doc:"For bodies only."`
	RepositoryConfig   *RepositoryConfig `json:"repositoryConfig,omitempty"`
	TimeZone           *string           `json:"time_zone,omitempty" doc:"An IANA name, such as Europe/Oslo."`
	NTPServers         []string          `json:"ntpServers,omitzero" doc:"With none, hosts keep their own."`

	ClusterAPI   *Node         `json:"clusterAPIConfiguration,omitempty" doc:"Its machineDeployment holds the timeouts of workers."`
	ControlPlane *Node         `json:"kubeadmControlPlaneConfiguration,omitempty" doc:"MachineTemplate, clusterConfiguration, initConfiguration and joinConfiguration."`
	Kubelet      *Node         `json:"kubeletConfiguration,omitempty"`
	Node         *NodeSettings `json:"nodeSettings,omitempty"`
	Packages     *Packages     `json:"packages,omitempty"`
}

// RepositoryConfig tells where images come from.
type RepositoryConfig struct {
	CommonURL *string `json:"commonUrl,omitempty" doc:"The image repository, unless clusterConfiguration names one."`
}

// NodeSettings are for the operating system of every host.
type NodeSettings struct {
	Sysctls       map[string]string `json:"sysctls,omitzero"`
	KernelModules []string          `json:"kernelModules,omitzero"`
	Files         []NodeFile        `json:"files,omitzero"`
}

// NodeFile is a file on a host. What it replaces is put back when it goes.
type NodeFile struct {
	Path    string `json:"path" required:"true"`
	Mode    string `json:"mode,omitempty" doc:"In octal; 0644 if left out."`
	Content string `json:"content,omitempty"`
}

// Packages tells where containerd and Kubernetes come from. By default that is their official packages.
type Packages struct {
	Bundle           *bool   `json:"bundle,omitempty" doc:"Take programs and images from the server's --bundle folder."`
	KubernetesMirror *string `json:"kubernetesMirror,omitempty" doc:"A URL in place of https://pkgs.k8s.io."`
	ContainerdMirror *string `json:"containerdMirror,omitempty" doc:"A URL in place of https://download.docker.com."`
}

// CustomManifests selects Secrets. A selector that is left out selects none.
type CustomManifests struct {
	Source `json:"-"`

	Client      *LabelSelector `json:"clientManifestsSelector,omitempty" doc:"For the cluster itself."`
	Platform    *LabelSelector `json:"platformManifestsSelector,omitempty" doc:"For the cluster's namespace in the management cluster."`
	DeployPhase string         `json:"deployPhase,omitempty" enum:"postsscdeploy" doc:"There is one: after the cluster's other groups are healthy."`
}

// SecretDocument is a Kubernetes Secret that holds manifests for profiles.
type SecretDocument struct {
	Header
	Type       string            `json:"type,omitempty"`
	Immutable  bool              `json:"immutable,omitempty"`
	Data       map[string]string `json:"data,omitempty"`
	StringData map[string]string `json:"stringData,omitempty"`
}

// Selectable reports whether a profile can select the Secret.
func (s *SecretDocument) Selectable() bool {
	_, ours := s.Metadata.Labels[ManifestLabel]
	_, theirs := s.Metadata.Labels[ShturvalManifestLabel]
	return ours || theirs
}

// Content implements StoredDocument.
func (s *SecretDocument) Content() any { return map[string]any{"stringData": s.StringData} }

// The labels of which a Secret needs one to count.
const (
	ManifestLabel         = "slipway.dev/manifest"
	ShturvalManifestLabel = "cluster.shturval.tech/manifest"
)

// ManifestsStatus tells whether a profile can be chosen, in Shturval's shape.
type ManifestsStatus struct {
	Selections []SelectionStatus `json:"manifestsStatus"`
	Ready      Readiness         `json:"ready"`
}

// Readiness is a condition.
type Readiness struct {
	Status  string `json:"status" enum:"True,False"`
	Message string `json:"message,omitempty"`
}

// SelectionStatus is that of one entry of customManifests.
type SelectionStatus struct {
	Client      []SecretStatus `json:"clientManifestsStatus,omitempty"`
	DeployPhase string         `json:"deployPhase"`
	Platform    []SecretStatus `json:"platformManifestsStatus,omitempty"`
}

// SecretStatus is that of one selected Secret.
type SecretStatus struct {
	SecretRef SecretRef `json:"secretRef"`
	Status    string    `json:"status" enum:"valid,invalid"`
	Message   string    `json:"message,omitempty"`
}

// SecretRef names a Secret.
type SecretRef struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}
