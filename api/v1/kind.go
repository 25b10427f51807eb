package v1

import "slices"

// Kind is the short name of a kind of document, as commands, routes and the audit log use it.
type Kind string

// The kinds of document. Kinds describes each.
const (
	KindCluster  Kind = "cluster"
	KindAddon    Kind = "addon"
	KindCatalog  Kind = "catalog"
	KindTemplate Kind = "template"
	KindPolicy   Kind = "policy"
	KindProfile  Kind = "profile"
	KindSecret   Kind = "secret"
	KindSource   Kind = "source"
	KindTest     Kind = "test"
)

// KindInfo describes a kind of document.
type KindInfo struct {
	Kind Kind
	// DocumentKind is the value of a document's field kind, such as RolloutPolicy.
	DocumentKind string
	// Plural is the plural of the short name. It names the kind's routes, as in /v1/policies.
	Plural string
	// Noun names the kind in messages, such as "rollout policy".
	Noun string
	// New returns an empty document of the kind.
	New func() Document
	// Local tells that only commands read the kind. A server does not store it.
	Local bool
	// Builtin tells that Kubernetes defines the kind, so Slipway has neither a CRD nor a JSON schema for it.
	Builtin bool
	// NoResource tells that the operator has no CRD for the kind.
	NoResource bool
}

// kinds is the one place in which kinds are registered. A document may use only those of later kinds.
var kinds = []KindInfo{
	{Kind: KindTest, DocumentKind: "TemplateTest", Plural: "tests", Noun: "test", New: newDocument[TestDocument], Local: true},
	{Kind: KindSource, DocumentKind: "GitSource", Plural: "sources", Noun: "source", New: newDocument[GitSourceDocument], NoResource: true},
	{Kind: KindCluster, DocumentKind: "Cluster", Plural: "clusters", Noun: "cluster", New: newDocument[ClusterDocument]},
	{Kind: KindAddon, DocumentKind: "Addon", Plural: "addons", Noun: "add-on", New: newDocument[AddonDocument]},
	{Kind: KindTemplate, DocumentKind: "Template", Plural: "templates", Noun: "template", New: newDocument[TemplateDocument]},
	{Kind: KindCatalog, DocumentKind: "Catalog", Plural: "catalogs", Noun: "catalog", New: newDocument[CatalogDocument]},
	{Kind: KindProfile, DocumentKind: "ClusterProfile", Plural: "profiles", Noun: "profile", New: newDocument[ProfileDocument]},
	{Kind: KindSecret, DocumentKind: "Secret", Plural: "secrets", Noun: "secret", New: newDocument[SecretDocument], Builtin: true},
	{Kind: KindPolicy, DocumentKind: "RolloutPolicy", Plural: "policies", Noun: "rollout policy", New: newDocument[PolicyDocument]},
}

func newDocument[T any, D interface {
	*T
	Document
}]() Document {
	return D(new(T))
}

// Kinds describes every kind. A document may use only those of later kinds, so this is a safe order for deleting.
func Kinds() []KindInfo { return slices.Clone(kinds) }

// StoredKinds returns the kinds that a server stores, in the order of Kinds.
func StoredKinds() []Kind {
	var stored []Kind
	for _, info := range kinds {
		if !info.Local {
			stored = append(stored, info.Kind)
		}
	}
	return stored
}

// LookupKind finds a kind by the value of a document's field kind, such as RolloutPolicy.
func LookupKind(documentKind string) (KindInfo, bool) {
	for _, info := range kinds {
		if info.DocumentKind == documentKind {
			return info, true
		}
	}
	return KindInfo{}, false
}

// Info describes the kind. It is the zero value for one that is not registered.
func (k Kind) Info() KindInfo {
	for _, info := range kinds {
		if info.Kind == k {
			return info
		}
	}
	return KindInfo{}
}

// Header returns the header for a new document of the kind. The labels may be nil.
func (k Kind) Header(name string, labels map[string]string) Header {
	return Header{APIVersion: APIVersion, Kind: k.Info().DocumentKind, Metadata: Metadata{Name: name, Labels: labels}}
}

// DocumentRef names a stored document.
type DocumentRef struct {
	Kind Kind   `json:"kind" enum:"cluster,addon,catalog,template,policy,profile,secret,source"`
	Name string `json:"name"`
}

// RefOf names a document. The kind is empty if the document's is not registered.
func RefOf(doc Document) DocumentRef {
	header := doc.Head()
	info, _ := LookupKind(header.Kind)
	return DocumentRef{Kind: info.Kind, Name: header.Metadata.Name}
}

func (r DocumentRef) String() string { return string(r.Kind) + " " + r.Name }
