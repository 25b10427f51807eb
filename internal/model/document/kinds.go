// Package document defines the documents that users write, and reads them with
// their positions.
package document

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// APIVersion is the apiVersion of every document.
const APIVersion = "slipway.dev/v1"

// Header is what all documents have.
type Header struct {
	tree.Source `json:"-"`
	// Problems are the mistakes found in reading the document. What could be
	// read is kept, so that later checks can report theirs in the same run.
	Problems problem.List `json:"-"`

	APIVersion string     `json:"apiVersion" required:"true" enum:"slipway.dev/v1"`
	Kind       string     `json:"kind" required:"true"`
	Metadata   Metadata   `json:"metadata" required:"true"`
	Status     *tree.Node `json:"status,omitempty" doc:"Written by the server, and ignored when read."`
}

// Metadata names a document.
type Metadata struct {
	Name   string            `json:"name" required:"true" doc:"Lower-case letters, digits, - and dots; at most 63."`
	Labels map[string]string `json:"labels,omitempty" doc:"Kubernetes-style labels, for selectors."`
}

// NewHeader returns the header of a document that was not read from a file.
func NewHeader(kind, name string, labels map[string]string) Header {
	return Header{APIVersion: APIVersion, Kind: kind, Metadata: Metadata{Name: name, Labels: labels}}
}

// Template is one version of a template.
type Template struct {
	Header
	Spec TemplateSpec `json:"spec" required:"true"`
}

// Ref returns the name under which clusters choose this version.
func (t *Template) Ref() TemplateRef {
	return TemplateRef{Name: t.Metadata.Name, Version: t.Spec.Version}
}

// TemplateSpec is a form and the bodies that it fills.
type TemplateSpec struct {
	Version        int              `json:"version" required:"true" doc:"From 1. Immutable once published."`
	Comment        string           `json:"comment,omitempty" doc:"What this version changes."`
	API            *API             `json:"api,omitempty" doc:"Makes the template a Kubernetes API of its own, which slipway operator serves."`
	Parameters     []form.Field     `json:"parameters,omitempty" doc:"The form that a cluster fills in."`
	Generated      []Generated      `json:"generated,omitempty" doc:"Values made once for each cluster."`
	Migrations     []form.Migration `json:"migrations,omitempty" doc:"Steps that carry a cluster's values forward."`
	Helpers        *Body            `json:"helpers,omitempty" doc:"Definitions that every body can include."`
	Infrastructure Infrastructure   `json:"infrastructure,omitzero"`
	Groups         []Group          `json:"groups,omitempty" doc:"Manifests for the agent."`
	Health         []HealthRule     `json:"health,omitempty" doc:"How to tell that objects of a custom kind are healthy."`
	DataKinds      []DataKind       `json:"dataKinds,omitempty" doc:"Kinds whose objects hold data, and are deleted only by an approval that names them."`
	IgnoreFields   []IgnoreRule     `json:"ignoreFields,omitempty" doc:"Fields that the agent sets at first, and then leaves to others."`
}

// API names the custom resource whose objects are the template's clusters.
type API struct {
	Group  string `json:"group" required:"true" doc:"A domain of your own, such as fleet.example.org."`
	Kind   string `json:"kind" required:"true" doc:"Such as EdgeCluster."`
	Plural string `json:"plural,omitempty" doc:"Left out, the kind in lower case with its plural ending."`
}

// Resource returns the plural and the group, which name its CRD.
func (a API) Resource() schema.GroupResource {
	guess, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: a.Kind})
	return schema.GroupResource{Group: a.Group, Resource: cmp.Or(a.Plural, guess.Resource)}
}

// HealthRule judges the objects of one kind by CEL expressions, in which self is the object.
type HealthRule struct {
	tree.Source `json:"-"`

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
	tree.Source `json:"-"`

	Target Target   `json:"target" required:"true" doc:"The objects, as for a patch."`
	Paths  []string `json:"paths" required:"true" doc:"JSON pointers, such as /webhooks/*/failurePolicy. A step of * stands for every item or key."`
}

// Generated declares a value that is made once for each cluster and then stored.
type Generated struct {
	tree.Source `json:"-"`

	Key         string   `json:"key" required:"true" doc:"The name of the value in bodies."`
	Kind        string   `json:"kind" required:"true" enum:"password,uuid,sshKey,ca,certificate"`
	Length      *int     `json:"length,omitempty" doc:"For a password: from 8 to 1024 letters and digits; 32 if left out."`
	CA          string   `json:"ca,omitempty" doc:"For a certificate: the key of the generated ca that signs it. Without one it signs itself."`
	CommonName  string   `json:"commonName,omitempty" doc:"For a ca or a certificate. May hold {{ .key }}."`
	DNSNames    []string `json:"dnsNames,omitempty" doc:"For a certificate. May hold {{ .key }}."`
	IPAddresses []string `json:"ipAddresses,omitempty" doc:"For a certificate. May hold {{ .key }}."`
	Days        *int     `json:"days,omitempty" doc:"How long it is valid: 3650 for a ca and 365 for a certificate if left out."`
}

// Infrastructure tells how a cluster's machines come to be.
type Infrastructure struct {
	Driver   string          `json:"driver,omitempty" enum:"attach,kubeadm,opentofu,cluster-api" doc:"attach, the default, is for a cluster that exists."`
	Sections []DriverSection `json:"sections,omitempty" doc:"Documents for the driver. Under attach they are only rendered."`
}

// Body is template text.
type Body struct {
	tree.Source `json:"-"`

	Body string `json:"body,omitempty" doc:"A Go template."`
	File string `json:"file,omitempty" doc:"A file that holds the body, relative to this document."`
}

// Section is a named body.
type Section struct {
	Name string `json:"name" required:"true"`
	Body
	Verbatim bool `json:"verbatim,omitempty" doc:"The body is plain YAML, not a template."`
}

// Group is a section of manifests for the agent.
type Group struct {
	Section
	Chart     *Chart   `json:"chart,omitempty" doc:"A Helm chart. The body is then its values, and the group's name that of the release."`
	Mode      string   `json:"mode,omitempty" enum:"sync,once,report" doc:"sync keeps objects as declared; once only creates them; report only shows differences."`
	DependsOn []string `json:"dependsOn,omitempty" doc:"Groups that must be applied and healthy first."`
}

// Catalog is a list of records that clusters choose from.
type Catalog struct {
	Header
	Spec CatalogSpec `json:"spec" required:"true"`
}

// CatalogSpec is a schema and its records.
type CatalogSpec struct {
	Title   string       `json:"title,omitempty"`
	Use     string       `json:"use,omitempty" enum:"exclusive,shared" doc:"Whether a record serves one cluster, the default, or many."`
	Fields  []form.Field `json:"fields,omitempty" doc:"The schema of a record."`
	Records []Record     `json:"records,omitempty" doc:"All records, in the order that autoselect takes them. Left out, the stored ones stay."`
}

// Record is one entry of a catalog.
type Record struct {
	tree.Source `json:"-"`

	Name   string     `json:"name" required:"true"`
	Values *tree.Node `json:"values,omitempty"`
}

// Cluster is a filled form.
type Cluster struct {
	Header
	Spec ClusterSpec `json:"spec" required:"true"`
}

// ClusterSpec holds only what the user set: defaults are never copied in.
type ClusterSpec struct {
	Title    string      `json:"title,omitempty" doc:"What people call it: any text."`
	Template TemplateRef `json:"template" required:"true"`
	Profile  string      `json:"profile,omitempty" doc:"Left out, the default profile."`
	Approval string      `json:"approval,omitempty" enum:"auto,manual" doc:"Under auto, the default, only destructive changes wait for approval; under manual all do."`
	Values   *tree.Node  `json:"values,omitempty" doc:"The template's parameters, by key."`
	Groups   []Group     `json:"groups,omitempty" doc:"This cluster's own extra groups."`
	Patches  []Patch     `json:"patches,omitempty" doc:"This cluster's own kustomize patches: the place for a hotfix."`

	Kubernetes string `json:"kubernetesVersion,omitempty" doc:"The version that charts are rendered for. Left out, the one that the driver builds or the agent reports."`
}

// Patch is a kustomize patch on the rendered objects.
type Patch struct {
	tree.Source `json:"-"`

	Target *Target `json:"target,omitempty" doc:"The objects to patch. A strategic merge patch may name its own instead."`
	Patch  string  `json:"patch,omitempty" doc:"A strategic merge patch or a JSON patch, as YAML or JSON. It is not a template."`
	File   string  `json:"file,omitempty" doc:"A file that holds the patch, relative to this document."`
}

// Target selects objects as kustomize does. The first five are regular expressions that must match whole.
type Target struct {
	Group              string `json:"group,omitempty"`
	Version            string `json:"version,omitempty"`
	Kind               string `json:"kind,omitempty"`
	Namespace          string `json:"namespace,omitempty"`
	Name               string `json:"name,omitempty"`
	LabelSelector      string `json:"labelSelector,omitempty"`
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// TemplateRef names a version of a template.
type TemplateRef struct {
	Name    string `json:"name" required:"true"`
	Version int    `json:"version" required:"true"`
}

func (r TemplateRef) String() string { return fmt.Sprintf("%s v%d", r.Name, r.Version) }

// Test is a cluster that exists only to check what a template makes of it.
type Test struct {
	Header
	Spec TestSpec `json:"spec" required:"true"`
}

// TestSpec is values and what should come of them.
type TestSpec struct {
	Template TemplateRef       `json:"template" required:"true"`
	Cluster  *Metadata         `json:"cluster,omitempty" doc:"The cluster's name and labels; the test's own if left out."`
	Profile  string            `json:"profile,omitempty"`
	Values   *tree.Node        `json:"values,omitempty" doc:"The template's parameters, by key."`
	Set      map[string]string `json:"set,omitempty" doc:"Generated values and dc_ variables, as with render --set."`
	Expect   Expectations      `json:"expect" required:"true"`

	Kubernetes string `json:"kubernetesVersion,omitempty" doc:"The version that charts are rendered for."`
}

// Expectations are what a test asserts.
type Expectations struct {
	tree.Source `json:"-"`

	Objects  []ExpectedObject `json:"objects,omitempty"`
	Count    *int             `json:"count,omitempty" doc:"How many objects there are in all."`
	Errors   []ExpectedError  `json:"errors,omitempty" doc:"The cluster must be refused with exactly these errors."`
	Snapshot string           `json:"snapshot,omitempty" doc:"A file, relative to this document, that holds the whole output. test --update writes it."`
}

// ExpectedObject asserts that an object is there, or is not, and what it holds.
type ExpectedObject struct {
	tree.Source `json:"-"`

	Kind      string                `json:"kind" required:"true"`
	Name      string                `json:"name,omitempty"`
	Namespace string                `json:"namespace,omitempty"`
	Absent    bool                  `json:"absent,omitempty" doc:"No such object may be rendered."`
	Fields    map[string]*tree.Node `json:"fields,omitempty" doc:"Values by JSON pointer; null for a field that must be missing."`
}

// ExpectedError asserts that a cluster is refused.
type ExpectedError struct {
	tree.Source `json:"-"`

	Field    string `json:"field,omitempty" doc:"The parameter or field at fault."`
	Contains string `json:"contains,omitempty" doc:"Text in the message."`
}
