package syncer

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crd"
)

// retryAnnotation has a resource sent again whenever its value changes.
const retryAnnotation = "slipway.dev/retry"

// resource is an object that stands for a document, for one pass.
type resource struct {
	// object is the cache's own.
	*object
	name string
	ref  v1.DocumentRef
	// version is a template's.
	version  int
	document crd.Object
	// contentHash names its state: what its user has written, and the passwords that it refers to.
	contentHash string
	// fault keeps it from being sent, and verdict is how it stands.
	fault, verdict verdict
}

func (r *resource) isDeleted() bool { return r.GetDeletionTimestamp() != nil }
func (r *resource) destroys() bool {
	return control.StringField(r.object, "spec", "deletionPolicy") == "Destroy"
}

// isShared reports whether an edit of it is one rollout to many clusters.
func (r *resource) isShared() bool {
	return r.ref.Kind == v1.KindAddon || r.ref.Kind == v1.KindProfile || r.ref.Kind == v1.KindCatalog
}

// hasSettingsFor reports whether it is a cluster that pins an add-on, gives it values or turns it off.
func (r *resource) hasSettingsFor(addon string) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(r.Object, "spec", "addons", addon)
	return found
}

// bookkeeping matches the labels that tools put on what they manage. They say nothing of a cluster.
var bookkeeping = regexp.MustCompile(`^(.*\.)?(fluxcd\.io|argoproj\.io|crossplane\.io)/|^applyset\.kubernetes\.io/`)

// listResources returns the workspace's resources, the oldest first, and whether the caches hold all that there are.
func (p *pass) listResources(ctx context.Context) (all []*resource, complete bool, err error) {
	if !p.definitions.Has(control.CRDKind()) || !p.secrets.Has(secretKind()) {
		return nil, false, nil
	}
	definitions, err := control.List(ctx, p.definitions, control.CRDKind())
	complete = true
	take := func(from *control.Cache, kind schema.GroupVersionKind, needed bool, read func(*resource)) {
		if !from.Has(kind) {
			complete = complete && !needed
			return
		}
		objects, listErr := control.List(ctx, from, kind)
		for i := range objects {
			o := &objects[i]
			if p.Bindings[o.GetNamespace()] == p.workspace.name && (kind != secretKind() || holdsManifests(o)) {
				r := &resource{object: o, name: control.KeyOf(o).String()}
				read(r)
				all = append(all, r)
			}
		}
		err = cmp.Or(err, listErr)
	}
	for kind := range p.kinds {
		take(p.resources, kind, true, func(r *resource) { p.read(ctx, r, r.GetKind(), specOf(r.object)) })
	}
	for i := range definitions {
		definition := &definitions[i]
		if established(definition) {
			take(p.resources, storedKind(definition), p.workspaceOf(definition) == p.workspace.name, p.reader(ctx, definition))
		}
	}
	take(p.secrets, secretKind(), true, func(r *resource) {
		r.ref, r.contentHash = v1.DocumentRef{Kind: v1.KindSecret, Name: r.GetName()}, digest(r.GetUID(), r.GetLabels(), r.Object["data"])
	})
	slices.SortFunc(all, func(a, b *resource) int {
		return cmp.Or(
			a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
			cmp.Compare(a.name, b.name),
			cmp.Compare(a.GetAPIVersion(), b.GetAPIVersion()),
		)
	})
	return all, complete, err
}

func holdsManifests(secret *object) bool {
	return (&v1.SecretDocument{Header: v1.KindSecret.Header(secret.GetName(), secret.GetLabels())}).Selectable()
}

func specOf(o *object) crd.Object {
	spec, _ := o.Object["spec"].(crd.Object)
	own := crd.Object{}
	maps.Copy(own, spec)
	return own
}

// reader reads the objects of a template's CRD as clusters.
func (p *pass) reader(ctx context.Context, definition *object) func(*resource) {
	converter := crd.NewConverter(definition.Object)
	template := definition.GetAnnotations()[crd.TemplateAnnotation]
	return func(r *resource) {
		spec := specOf(r.object)
		version, _ := spec["templateVersion"].(int64)
		delete(spec, "templateVersion")
		delete(spec, crd.KeptField)
		spec["template"], spec["values"] = crd.Object{"name": template, "version": version}, converter.Values(r.Object, int(version))
		p.read(ctx, r, "Cluster", spec)
		if !r.isDeleted() && !converter.Serves(crd.VersionName(int(version))) { // Its values cannot be told yet.
			r.fault = verdict{reason: "UnknownVersion", message: fmt.Sprintf("the template %s has no version %d, or not yet", template, version)}
		}
		if definition.GetLabels()[workspaceLabel] != p.workspace.name {
			r.fault = stalled(
				"OtherWorkspace",
				"this kind is a template of the workspace %s, which its namespace is not bound to",
				definition.GetLabels()[workspaceLabel],
			)
		}
	}
}

func (p *pass) read(ctx context.Context, r *resource, kind string, spec crd.Object) {
	info, _ := v1.LookupKind(kind) // It is that of one of Slipway's CRDs.
	r.ref = v1.DocumentRef{Kind: info.Kind, Name: r.GetName()}
	if r.ref.Kind == v1.KindTemplate {
		version, _, _ := unstructured.NestedInt64(spec, "version")
		r.ref.Name = cmp.Or(control.StringField(r.object, "spec", "name"), r.ref.Name)
		r.version = int(version)
	}
	delete(spec, "name")
	delete(spec, "deletionPolicy")
	labels := r.GetLabels()
	maps.DeleteFunc(labels, func(key, _ string) bool { return bookkeeping.MatchString(key) })
	r.document = crd.Object{"apiVersion": v1.APIVersion, "kind": kind, "metadata": v1.Metadata{Name: r.ref.Name, Labels: labels}, "spec": spec}
	r.contentHash = digest(r.GetUID(), r.document, r.GetAnnotations()[retryAnnotation], r.isDeleted())
	if r.isDeleted() || p.server == nil {
		return
	}
	var states []string
	withPasswords := crd.Object{}
	for _, place := range passwordPlaces() {
		withPasswords[place] = spec[place]
	}
	for _, reference := range references(tree.From(withPasswords, v1.Position{})) {
		name := reference.TextOf("secretKeyRef", "name")
		key := reference.TextOf("secretKeyRef", "key")
		secret, _ := control.Get(ctx, p.secrets, secretKind(), r.GetNamespace(), name) // The cache has them all.
		if secret == nil || control.StringField(secret, "data", key) == "" {
			r.fault = verdict{
				reason:  "NoSecret",
				message: fmt.Sprintf("its namespace has no Secret %s with the key %s", problem.Quote(name), problem.Quote(key)),
			}
			return
		}
		states = append(states, control.StringField(secret, "data", key))
	}
	if states != nil {
		r.contentHash = digest(r.contentHash, states)
	}
}

// passwordPlaces returns the fields of a spec that may hold passwords.
func passwordPlaces() []string {
	return []string{"values", "records", "license", "overrides", "addons"}
}

// references returns the values in a spec that stand for a key of a Secret. A secretKeyRef within an object is data.
func references(spec *v1.Node) (found []*v1.Node) {
	values := []*v1.Node{spec.Get("license")}
	for _, owner := range slices.Concat([]*v1.Node{spec}, spec.Get("records").Children(), spec.Get("overrides").Children(), spec.Get("addons").Children()) {
		values = append(values, owner.Get("values").Children()...)
	}
	for _, value := range values {
		for _, node := range form.References(value) {
			if node.Get("secretKeyRef") != nil {
				found = append(found, node)
			}
		}
	}
	return found
}

// groupFile matches the pointer to a file of a group's folder or kustomization.
var groupFile = regexp.MustCompile(`^/spec/groups/\d+/(kustomize/)?files/`)

// locate returns the document with its passwords. Its errors will name the resource, and the line within a body.
func (p *pass) locate(ctx context.Context, r *resource) (*v1.Node, error) {
	at := v1.Position{File: r.name}
	if r.ref.Kind == v1.KindSecret {
		secret, err := p.secret(ctx, r.GetNamespace(), r.GetName())
		if err != nil {
			return nil, err
		}
		metadata := v1.Metadata{Name: r.GetName(), Labels: r.GetLabels()}
		return tree.From(crd.Object{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": secret.Object["data"]}, at), nil
	}
	doc := tree.From(r.document, at)
	for pointer, node := range doc.Walk() {
		if (node.Key == "body" || groupFile.MatchString(pointer)) && node.Is(v1.StringNode) {
			node.At.File, node.Block = r.name+"#"+pointer, true
		}
	}
	for _, reference := range references(doc.Get("spec")) {
		name := reference.TextOf("secretKeyRef", "name")
		key := reference.TextOf("secretKeyRef", "key")
		secret, err := p.secret(ctx, r.GetNamespace(), name)
		if err != nil {
			return nil, err
		}
		value, _ := base64.StdEncoding.DecodeString(control.StringField(secret, "data", key)) // The API server has encoded it.
		if len(value) == 0 || !utf8.Valid(value) {
			return nil, fmt.Errorf("the Secret %s has no text under the key %s", name, problem.Quote(key))
		}
		*reference = *reference.With("value", &v1.Node{Kind: v1.StringNode, Text: string(value), At: at})
	}
	return doc, nil
}

func (p *pass) secret(ctx context.Context, namespace, name string) (*object, error) {
	secret := control.NewObject(secretKind())
	return secret, p.live.Get(ctx, kubeclient.ObjectKey{Namespace: namespace, Name: name}, secret)
}
