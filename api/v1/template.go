package v1

import (
	"fmt"
	"slices"
	"time"
)

// TemplateDocument is one version of a template.
type TemplateDocument struct {
	Header
	Spec TemplateSpec `json:"spec" required:"true"`
}

// Ref returns the name under which clusters choose this version.
func (t *TemplateDocument) Ref() TemplateRef {
	return TemplateRef{Name: t.Metadata.Name, Version: t.Spec.Version}
}

// TemplateSpec is a form and the bodies that it fills.
type TemplateSpec struct {
	Version        int                `json:"version" required:"true" doc:"From 1. Immutable once published."`
	Comment        string             `json:"comment,omitempty" doc:"What this version changes."`
	API            *TemplateAPI       `json:"api,omitempty" doc:"Makes the template a Kubernetes API of its own, which slipway operator serves."`
	Parameters     []FormField        `json:"parameters,omitempty" doc:"The form that a cluster fills in."`
	Generated      []GeneratedSpec    `json:"generated,omitempty" doc:"Values made once for each cluster."`
	Migrations     []MigrationStep    `json:"migrations,omitempty" doc:"Steps that carry a cluster's values forward."`
	Helpers        *Body              `json:"helpers,omitempty" doc:"Definitions that every body can include."`
	Infrastructure InfrastructureSpec `json:"infrastructure,omitzero"`
	Groups         []Group            `json:"groups,omitempty" doc:"Manifests for the agent."`
	Health         []HealthRuleSpec   `json:"health,omitempty" doc:"How to tell that objects of a custom kind are healthy."`
	DataKinds      []DataKind         `json:"dataKinds,omitempty" doc:"Kinds whose objects hold data, and are deleted only by an approval that names them."`
	IgnoreFields   []IgnoreRule       `json:"ignoreFields,omitempty" doc:"Fields that the agent sets at first, and then leaves to others."`
}

// TemplateRef names a version of a template.
type TemplateRef struct {
	Name    string `json:"name" required:"true"`
	Version int    `json:"version" required:"true"`
}

func (r TemplateRef) String() string { return fmt.Sprintf("%s v%d", r.Name, r.Version) }

// TemplateAPI names the custom resource whose objects are the template's clusters.
type TemplateAPI struct {
	Group  string `json:"group" required:"true" doc:"A domain of your own, such as fleet.example.org."`
	Kind   string `json:"kind" required:"true" doc:"Such as EdgeCluster."`
	Plural string `json:"plural,omitempty" doc:"Left out, the kind in lower case with its plural ending."`
}

// HealthRuleSpec judges the objects of one kind by CEL expressions, in which self is the object.
type HealthRuleSpec struct {
	Source `json:"-"`

	APIGroup string `json:"apiGroup,omitempty" doc:"Empty for Kubernetes' core group."`
	Kind     string `json:"kind" required:"true"`
	Healthy  string `json:"healthy" required:"true" doc:"True once the object is ready."`
	Failed   string `json:"failed,omitempty" doc:"True if it will not become ready. Checked first."`
}

// DataKind is a kind whose objects hold data.
type DataKind struct {
	APIGroup string `json:"apiGroup,omitempty" doc:"Empty for Kubernetes' core group."`
	Kind     string `json:"kind" required:"true"`
}

// IgnoreRule names fields of some objects, which a controller in the cluster fills or changes.
type IgnoreRule struct {
	Source `json:"-"`

	Target PatchTarget `json:"target" required:"true" doc:"The objects, as for a patch."`
	Paths  []string    `json:"paths" required:"true" doc:"JSON pointers, such as /webhooks/*/failurePolicy. A step of * stands for every item or key."`
}

// GeneratedSpec declares a value that is made once for each cluster and then stored.
type GeneratedSpec struct {
	Source `json:"-"`

	Key         string   `json:"key" required:"true" doc:"The name of the value in bodies."`
	Kind        string   `json:"kind" required:"true" enum:"password,uuid,sshKey,ca,certificate"`
	Length      *int     `json:"length,omitempty" doc:"For a password: from 8 to 1024 letters and digits; 32 if left out."`
	CA          string   `json:"ca,omitempty" doc:"For a certificate: the key of the generated ca that signs it. Without one it signs itself."`
	CommonName  string   `json:"commonName,omitempty" doc:"For a ca or a certificate. May hold {{ .key }}."`
	DNSNames    []string `json:"dnsNames,omitempty" doc:"For a certificate. May hold {{ .key }}."`
	IPAddresses []string `json:"ipAddresses,omitempty" doc:"For a certificate. May hold {{ .key }}."`
	Days        *int     `json:"days,omitempty" doc:"How long it is valid: 3650 for a ca and 365 for a certificate if left out."`
}

// InfrastructureSpec tells how a cluster's machines come to be.
type InfrastructureSpec struct {
	Driver   string          `json:"driver,omitempty" enum:"attach,kubeadm,opentofu,cluster-api" doc:"attach, the default, is for a cluster that exists."`
	Sections []DriverSection `json:"sections,omitempty" doc:"Documents for the driver. Under attach they are only rendered."`
}

// Module returns the one that the driver runs, or nil.
func (i InfrastructureSpec) Module() *Module {
	at := slices.IndexFunc(i.Sections, func(s DriverSection) bool { return s.Module != nil })
	if at >= 0 {
		return i.Sections[at].Module
	}
	return nil
}

// Body is template text.
type Body struct {
	Source `json:"-"`

	Body string `json:"body,omitempty" doc:"A Go template."`
	File string `json:"file,omitempty" doc:"A file that holds the body, relative to this document."`
}

// Section is a named body.
type Section struct {
	Name string `json:"name" required:"true"`
	Body
	Verbatim bool `json:"verbatim,omitempty" doc:"The body is plain YAML, not a template."`

	Secrets       map[string]*Node `json:"secrets,omitempty" doc:"What SOPS has hidden in its files, by the tokens that stand there instead. The client fills it in, and the server never shows it."`
	KeepEncrypted bool             `json:"keepEncrypted,omitempty" doc:"Its files are not decrypted, and may hold SOPS ciphertext for a controller or a provider to decrypt."`
}

// DriverSection is a section of documents for the driver, or of the variables of a module.
type DriverSection struct {
	Section
	Module *Module `json:"module,omitempty" doc:"For opentofu: the module to run. The body is then a map of its variables."`
}

// Module is code that the server runs. No part of it is a template, so no value can change what an admin has published.
type Module struct {
	Source `json:"-"`

	Dir     string            `json:"dir,omitempty" doc:"A folder that holds the module, relative to this document."`
	Files   map[string]string `json:"files,omitempty" doc:"The module's files, by their paths."`
	Address string            `json:"source,omitempty" doc:"A module elsewhere: in a registry, with version; in Git, with ?ref=COMMIT; an archive, with ?checksum=sha256:SUM; or in an OCI registry, with ?digest=."`
	Version string            `json:"version,omitempty" doc:"One exact version of a module in a registry."`
	Env     []string          `json:"env,omitempty" doc:"The keys of the body that are environment variables, such as AWS_SECRET_ACCESS_KEY."`
}

// The drivers.
const (
	DriverAttach     = "attach"
	DriverKubeadm    = "kubeadm"
	DriverOpenTofu   = "opentofu"
	DriverClusterAPI = "cluster-api"
)

// MigrationStep carries values from one version of a template to the next. Its
// parts apply in the order drop, rename, map, set.
type MigrationStep struct {
	Source `json:"-"`

	From   int                          `json:"from" required:"true" doc:"The version whose values this step reads."`
	Drop   []string                     `json:"drop,omitempty" doc:"Keys that are gone."`
	Rename map[string]string            `json:"rename,omitempty" doc:"New keys, by old key."`
	Map    map[string]map[string]string `json:"map,omitempty" doc:"For each key, new values by old value."`
	Set    map[string]*Node             `json:"set,omitempty" doc:"Values for the clusters that come from that version and set none."`
}

// Template is a published version.
type Template struct {
	TemplateDocument
	Status TemplateStatus `json:"status"`
}

// TemplateStatus tells who published a version and who uses it.
type TemplateStatus struct {
	Author      string    `json:"author"`
	PublishedAt time.Time `json:"publishedAt"`
	Clusters    int       `json:"clusters"`
	Withdrawn   bool      `json:"withdrawn,omitempty" doc:"It serves the clusters that run it, and takes no others."`
}
