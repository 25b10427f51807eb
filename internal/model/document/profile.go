package document

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// DefaultProfile fills in whatever another profile leaves out, and serves the clusters that name none.
const DefaultProfile = "default-client-cluster-profile"

// Shturval keeps profiles and their Secrets in one namespace, and has an apiVersion of its own for profiles.
const (
	ProfileNamespace   = "kube-system"
	ShturvalAPIVersion = "cluster.shturval.tech/v1beta1"
)

// Profile is the settings that clusters share.
type Profile struct {
	Header
	Spec ProfileSpec `json:"spec"`
}

// ProfileSpec is a ClusterProfile as it is written. An empty list, text or false is a choice; only what is left out is filled in.
type ProfileSpec struct {
	ProfileSettings
	CustomManifests []CustomManifests `json:"customManifests,omitzero" doc:"The Secrets whose manifests a new cluster gets, once."`
	Values          *tree.Node        `json:"values,omitempty" doc:"They beat a template's defaults, and lose to a cluster's values. Edits are planned."`
	Patches         []Patch           `json:"patches,omitzero" doc:"Kustomize patches on the rendered objects. Edits are planned."`
}

// ProfileSettings are what a cluster keeps as they were at its creation. Bodies read them as .Profile.
type ProfileSettings struct {
	License            *tree.Node        `json:"license,omitempty" doc:"For bodies only. It is treated as a password."`
	LoggingEndpoint    *string           `json:"loggingEndpoint,omitempty" doc:"For bodies only."`
	MonitoringEndpoint *string           `json:"monitoringEndpoint,omitempty" doc:"For bodies only."`
	RepositoryConfig   *RepositoryConfig `json:"repositoryConfig,omitempty"`
	TimeZone           *string           `json:"time_zone,omitempty" doc:"An IANA name, such as Europe/Oslo."`
	NTPServers         []string          `json:"ntpServers,omitzero" doc:"With none, hosts keep their own."`

	ClusterAPI   *tree.Node    `json:"clusterAPIConfiguration,omitempty" doc:"Its machineDeployment holds the timeouts of workers."`
	ControlPlane *tree.Node    `json:"kubeadmControlPlaneConfiguration,omitempty" doc:"MachineTemplate, clusterConfiguration, initConfiguration and joinConfiguration."`
	Kubelet      *tree.Node    `json:"kubeletConfiguration,omitempty"`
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
	tree.Source `json:"-"`

	Client      *Selector `json:"clientManifestsSelector,omitempty" doc:"For the cluster itself."`
	Platform    *Selector `json:"platformManifestsSelector,omitempty" doc:"For the cluster's namespace in the management cluster."`
	DeployPhase string    `json:"deployPhase,omitempty" enum:"postsscdeploy" doc:"There is one: after the cluster's other groups are healthy."`
}

func (p *Profile) identity() string { return "profile " + p.Metadata.Name }

func (p *Profile) check() (problems problem.List) {
	for _, patch := range p.Spec.Patches {
		problems.Merge(checkInlined(patch.Source, patch.File, "patch"))
	}
	for _, key := range []string{"values", "clusterAPIConfiguration", "kubeadmControlPlaneConfiguration", "kubeletConfiguration"} {
		if node := p.Node.Get("spec", key); !node.Absent() && node.Kind != tree.Map {
			problems.Add(node.At, "spec."+key, "spec.%s must be a map, not %s", key, node.Kind)
		}
	}
	for _, custom := range p.Spec.CustomManifests {
		for _, selector := range []*Selector{custom.Client, custom.Platform} {
			if _, err := selector.Compile(); err != nil {
				problems.Add(custom.At(), "spec.customManifests", "selector: %v", err)
			}
		}
	}
	return problems
}

// Secret is a Kubernetes Secret that holds manifests for profiles.
type Secret struct {
	Header
	Type       string            `json:"type,omitempty"`
	Immutable  bool              `json:"immutable,omitempty"`
	Data       map[string]string `json:"data,omitempty"`
	StringData map[string]string `json:"stringData,omitempty"`
}

// The labels of which a Secret needs one to count.
const (
	ManifestLabel         = "slipway.dev/manifest"
	ShturvalManifestLabel = "cluster.shturval.tech/manifest"
)

// Counts reports whether a profile can select the Secret.
func (s *Secret) Counts() bool {
	_, ours := s.Metadata.Labels[ManifestLabel]
	_, theirs := s.Metadata.Labels[ShturvalManifestLabel]
	return ours || theirs
}

func (s *Secret) identity() string { return "secret " + s.Metadata.Name }

// check also moves data to stringData, which wins as it does in Kubernetes, and lets go of all that does not count.
func (s *Secret) check() (problems problem.List) {
	encoded, texts := s.Data, map[string]string{}
	if s.Data, s.Type, s.Immutable = nil, "", false; !s.Counts() {
		s.StringData = nil
		problems.Warn(s.At("metadata"), "metadata.labels", "it is ignored, as it has neither the label %s nor %s", ManifestLabel, ShturvalManifestLabel)
		return problems
	}
	for _, key := range slices.Sorted(maps.Keys(encoded)) {
		saved, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded[key]), ""))
		text, mistakes := Text("", saved)
		if texts[key] = string(text); err != nil || mistakes != nil {
			problems.Add(s.At("data", key), "data", "data.%s is not UTF-8 text in base64; plain text belongs in stringData", key)
		}
	}
	maps.Copy(texts, s.StringData)
	s.StringData = texts
	return problems
}

// fromKubernetes returns a ClusterProfile or a Secret, as kubectl prints one, in the form of Slipway's own kinds.
func fromKubernetes(node *tree.Node) *tree.Node {
	metadata := node.Get("metadata").Without("namespace", "annotations", "uid", "resourceVersion", "generation", "creationTimestamp",
		"finalizers", "ownerReferences", "managedFields", "selfLink")
	return node.With("apiVersion", tree.Text(APIVersion)).With("metadata", metadata)
}
