// Package crd makes Kubernetes APIs of Slipway's documents and of templates,
// and converts a template's objects between its versions.
package crd

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Object is a Kubernetes object, or any other JSON map.
type Object = map[string]any

// ManagedBy is the label that has the value "slipway" on each of these CRDs.
const ManagedBy = "app.kubernetes.io/managed-by"

// The specs are the documents', with what only a resource has.
type (
	templateSpec struct {
		Name string `json:"name" doc:"The template's name, if it is not this resource's. It lets each version be a resource of its own."`
		v1.TemplateSpec
	}
	clusterSpec struct {
		v1.ClusterSpec
		DeletionPolicy string `json:"deletionPolicy" enum:"Detach,Destroy" doc:"Left out, Detach: deleting the resource leaves the cluster on the server. Destroy raises a plan, which needs approval."`
	}
)

// Status is what the status of every kind has.
type Status struct {
	ObservedGeneration int64       `json:"observedGeneration"`
	Conditions         []condition `json:"conditions,omitempty"`
	Workspace          string      `json:"workspace,omitempty"`
	ContentHash        string      `json:"edition,omitempty" doc:"Names the state of this resource that was last sent to the server."`
	Plan               string      `json:"plan,omitempty" doc:"The plan that came of it."`
}

type condition struct {
	Type               string `json:"type" required:"true"`
	Status             string `json:"status" required:"true" enum:"True,False,Unknown"`
	Reason             string `json:"reason"`
	Message            string `json:"message"`
	LastTransitionTime string `json:"lastTransitionTime"`
	ObservedGeneration int64  `json:"observedGeneration"`
}

// What each kind's status has besides, as the server tells it.
type (
	// ClusterStatus is also that of a template's own kind.
	ClusterStatus struct {
		UUID            string `json:"uuid"`
		TemplateVersion int    `json:"templateVersion" doc:"The version that has been released to it."`
		Release         int64  `json:"release"`
		Revision        string `json:"revision"`
		AppliedRevision string `json:"appliedRevision"`
		Infrastructure  string `json:"infrastructure"`
		Sync            string `json:"sync"`
		Health          string `json:"health"`
		Paused          bool   `json:"paused,omitempty"`
	}
	// TemplateStatus is that of one version.
	TemplateStatus struct {
		Clusters  int  `json:"clusters" doc:"How many run this version."`
		Withdrawn bool `json:"withdrawn,omitempty"`
	}
	// AddonStatus counts the clusters that have it.
	AddonStatus struct {
		Clusters int               `json:"clusters"`
		Healthy  int               `json:"healthy" doc:"How many of them are synced and healthy."`
		Versions []v1.AddonVersion `json:"versions,omitempty" doc:"The versions that they have, the oldest first."`
	}
	// CatalogStatus counts records.
	CatalogStatus struct {
		Records int `json:"records"`
		Held    int `json:"held" doc:"How many of them some cluster has."`
	}
	// ProfileStatus has Shturval's shape.
	ProfileStatus struct {
		Manifests v1.ManifestsStatus `json:"extraManifestsStatus"`
		Clusters  int                `json:"clusters"`
	}
)

// Kind is one of Slipway's own, or Shturval's.
type Kind struct {
	schema.GroupVersionKind
	plural, about string
	spec          Object
	status        reflect.Type
	columns       []any
}

func column(name, kind, path string) any { return Object{"name": name, "type": kind, "jsonPath": path} }

func clusterColumns(version string) []any {
	return []any{column("Version", "integer", version), column("Sync", "string", ".status.sync"), column("Health", "string", ".status.health")}
}

// Kinds returns those that every operator with a server installs. There is one for each of v1.StoredKinds that
// Kubernetes does not define, and Shturval's ClusterProfile.
func Kinds() []Kind {
	clusterCount := column("Clusters", "integer", ".status.clusters")
	templates := newKind[templateSpec, TemplateStatus](v1.KindTemplate, "One version of a form, and of the manifests that it fills.",
		column("Version", "integer", ".spec.version"), column("API", "string", ".spec.api.kind"), clusterCount)
	catalogs := newKind[v1.CatalogSpec, CatalogStatus](v1.KindCatalog, "Records that clusters choose from.",
		column("Records", "integer", ".status.records"), column("Held", "integer", ".status.held"))
	clusters := newKind[clusterSpec, ClusterStatus](v1.KindCluster, "A template's form, filled in.",
		column("Template", "string", ".spec.template.name"))
	clusters.columns = append(clusters.columns, clusterColumns(".spec.template.version")...)
	addons := newKind[v1.AddonSpec, AddonStatus](v1.KindAddon, "A template that clusters get by their labels.",
		column("Template", "string", ".spec.template.name"), column("Version", "integer", ".spec.template.version"),
		clusterCount, column("Healthy", "integer", ".status.healthy"))
	policies := newKind[v1.PolicySpec, struct{}](v1.KindPolicy, "The waves in which a change spreads.")
	profiles := newKind[v1.ProfileSpec, ProfileStatus](v1.KindProfile, "Settings that clusters share.", clusterCount)
	shturval := profiles
	shturval.GroupVersionKind = schema.FromAPIVersionAndKind(document.ShturvalAPIVersion, profiles.Kind)
	return []Kind{templates, catalogs, clusters, addons, policies, profiles, shturval}
}

// newKind describes the CRD of a registered kind. Its status has the fields of Status, and those of ExtraStatus.
func newKind[Spec, ExtraStatus any](kind v1.Kind, description string, columns ...any) Kind {
	name := kind.Info().DocumentKind
	return Kind{
		GroupVersionKind: schema.FromAPIVersionAndKind(v1.APIVersion, name),
		plural:           problem.Plural(strings.ToLower(name)),
		about:            description,
		spec:             schemaOf(reflect.TypeFor[Spec]()),
		status:           reflect.TypeFor[ExtraStatus](),
		columns:          columns,
	}
}

// CRD returns the kind's.
func (k Kind) CRD() Object {
	version := k.version()
	version["storage"] = true
	return Plain(k.definition([]any{version}))
}

func (k Kind) definition(versions []any) Object {
	return Object{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": Object{"name": k.plural + "." + k.Group, "labels": Object{ManagedBy: "slipway"}},
		"spec": Object{
			"group": k.Group, "scope": "Namespaced", "versions": versions,
			"names": Object{"kind": k.Kind, "plural": k.plural, "singular": strings.ToLower(k.Kind), "categories": []string{"slipway"}},
		},
	}
}

func (k Kind) version() Object {
	const longestName = 63
	status := schemaOf(reflect.TypeFor[Status]())
	maps.Copy(propertiesOf(status), propertiesOf(schemaOf(k.status)))
	status["default"] = Object{"observedGeneration": -1} // Without it, kstatus takes an object that the operator has not seen for ready.
	root := Object{"type": "object", "description": k.about, "properties": Object{
		"metadata": Object{
			"type":       "object",
			"properties": Object{"name": Object{"type": "string", "maxLength": longestName}},
		},
		"spec":   k.spec,
		"status": status,
	}}
	if k.spec["required"] != nil {
		require(root, "spec")
	}
	if k.status == reflect.TypeFor[TemplateStatus]() { // It counts clusters once it is published.
		root[validations] = []any{
			rule(
				"!has(oldSelf.status.clusters) || self.spec.version != oldSelf.spec.version || self.spec == oldSelf.spec",
				"a published version cannot change; give this one a new number",
			),
		}
	}
	const ready = `.status.conditions[?(@.type=="Ready")].`
	return Object{
		"name": k.Version, "served": true, "storage": false, "subresources": Object{"status": Object{}}, "schema": Object{"openAPIV3Schema": root},
		"additionalPrinterColumns": append(
			slices.Clip(k.columns),
			column("Ready", "string", ready+"status"),
			column("Reason", "string", ready+"reason"),
			Object{
				"name":     "Message",
				"type":     "string",
				"jsonPath": ready + "message",
				"priority": 1,
			},
			column("Age", "date", ".metadata.creationTimestamp"),
		),
	}
}

func propertiesOf(schema Object) Object {
	properties, _ := schema["properties"].(Object)
	return properties
}

// Plain returns a value as Kubernetes' libraries would have read it from JSON.
func Plain(value any) Object {
	object, _ := tree.Value(tree.From(value, v1.Position{})).(Object)
	return object
}
