package crossplane

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/crossplane/crossplane-runtime/v2/pkg/xcrd"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

const (
	// depthAnnotation counts the XRs above an XR, so that a Composition which composes its own kind terminates.
	depthAnnotation = "slipway.dev/depth"
	maxDepth        = 10
)

// read gets an object from the cache, or else from the API server: it may be new, have lost its label, or be someone
// else's.
func (p *platform) read(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*object, error) {
	if p.composed.Has(kind) {
		if o, _ := control.Get(ctx, p.composed, kind, namespace, name); o != nil {
			return o, nil
		}
	}
	return control.Get(ctx, p.live, kind, namespace, name)
}

// observe returns the resources that an XR refers to and controls. Its user can write the references, but not the
// owners.
func (in instance) observe(ctx context.Context) (existing []*object, err error) {
	refs, _, _ := unstructured.NestedSlice(in.self.Object, setting(in.d, "resourceRefs")...)
	if refs == nil { // kubectl replace drops them.
		refs = in.m.refs
	}
	for _, item := range refs {
		content, _ := item.(compose.Object)
		ref := &object{Object: content}
		kind := ref.GroupVersionKind()
		namespace := cmp.Or(in.self.GetNamespace(), control.StringField(ref, "namespace"))
		name := control.StringField(ref, "name")
		mapping, err := in.client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		if meta.IsNoMatchError(err) { // The version may have been retired.
			mapping, err = in.client.RESTMapper().RESTMapping(kind.GroupKind())
		}
		var o *object
		if err == nil && name != "" {
			o, err = in.read(ctx, mapping.GroupVersionKind, namespace, name)
		}
		switch {
		case o == nil:
		case metav1.IsControlledBy(o, in.self):
			existing = append(existing, o)
			err = in.watchComposed(ctx, o.GroupVersionKind())
		case in.self.GetDeletionTimestamp() == nil && in.leftBehind(o):
			return nil, fmt.Errorf("it refers to %s, which an earlier XR has left; make this one its controller in metadata.ownerReferences, or remove the reference",
				control.KeyOf(o))
		}
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("read %s %s: %w", kind.Kind, name, err)
		}
	}
	return existing, nil
}

// leftBehind reports whether an object was composed for an XR that is gone, as after a restore. Composing it again
// would create a duplicate.
func (in instance) leftBehind(o *object) bool {
	owner := metav1.GetControllerOfNoCopy(o)
	if xcrd.GetCompositionResourceName(o) == "" {
		return false
	}
	return owner == nil || owner.Kind == in.self.GetKind() && owner.Name == in.self.GetName()
}

// find returns what a function requires.
func (in instance) find(ctx context.Context, s compose.Selector) (found []compose.Object, err error) {
	kind := schema.FromAPIVersionAndKind(s.APIVersion, s.Kind)
	if s.MatchName == nil {
		all, err := control.List(ctx, in.live, kind, client.InNamespace(s.Namespace),
			client.MatchingLabels(s.MatchLabels), client.Limit(revision.MaxObjects+1))
		if err != nil {
			return nil, err
		}
		if len(all) > revision.MaxObjects {
			return nil, fmt.Errorf("it exceeds the limit of %d objects", revision.MaxObjects)
		}
		for i := range all {
			found = append(found, forFunctions(&all[i]))
		}
		return found, nil
	}
	if *s.MatchName == "" {
		return nil, nil
	}
	o, err := control.Get(ctx, in.live, kind, s.Namespace, *s.MatchName)
	if o == nil {
		return nil, err
	}
	return []compose.Object{forFunctions(o)}, nil
}

// locate names the desired resources, and finds each that exists. It fails if the XR may not write one of them.
func (in instance) locate(
	ctx context.Context, resources []compose.Object, existing []*object,
) (targets []target, err error) {
	taken := map[key]string{}
	for _, content := range resources {
		t := target{desired: &object{Object: content}}
		name := xcrd.GetCompositionResourceName(t.desired)
		if err := in.place(t.desired, name); err != nil {
			return nil, fmt.Errorf("resource %s: %w", name, err)
		}
		k := control.KeyOf(t.desired)
		kind := t.desired.GroupVersionKind()
		if other, twice := taken[k]; twice {
			return nil, fmt.Errorf("the resources %s and %s are both %s %s", other, name, k.Kind, nameOf(t.desired))
		}
		taken[k] = name
		i := slices.IndexFunc(existing, func(o *object) bool {
			return control.KeyOf(o) == k && o.GroupVersionKind() == kind
		})
		if i >= 0 {
			t.live = existing[i]
		} else if t.live, err = in.read(ctx, kind, k.Namespace, k.Name); err != nil {
			return nil, fmt.Errorf("resource %s: %w", name, err)
		}
		if t.live != nil && !metav1.IsControlledBy(t.live, in.self) {
			return nil, fmt.Errorf("resource %s: %s %s exists and is not owned by this %s, so it is not taken over",
				name, k.Kind, nameOf(t.live), in.self.GetKind())
		}
		targets = append(targets, t)
	}
	return targets, nil
}

// place checks the scope of a resource, and gives it a name that is the same on every run.
func (in instance) place(desired *object, name string) error {
	namespaced, err := in.client.IsObjectNamespaced(desired)
	switch {
	case meta.IsNoMatchError(err):
		return fmt.Errorf("the cluster does not serve %s of %s; install its provider",
			desired.GetKind(), desired.GetAPIVersion())
	case err != nil:
		return err
	case !namespaced && in.self.GetNamespace() != "":
		return fmt.Errorf("%s is cluster-scoped, and a namespaced XR composes only within its namespace",
			desired.GetKind())
	case !namespaced:
		desired.SetNamespace("")
	case desired.GetNamespace() == "":
		return errors.New("it needs metadata.namespace, since its XR has none")
	}
	if desired.GetName() == "" {
		prefix := desired.GetGenerateName()
		const maxPrefix = 51 // With the suffix it makes a DNS label.
		sum := sha256.Sum256([]byte(string(in.self.GetUID()) + name))
		desired.SetName(fmt.Sprintf("%s%x", prefix[:min(len(prefix), maxPrefix)], sum[:6]))
	}
	if in.definition(desired.GroupVersionKind().GroupKind()) != nil {
		depth, _ := strconv.Atoi(in.self.GetAnnotations()[depthAnnotation])
		if depth >= maxDepth {
			return fmt.Errorf("XRs nest past the limit of %d levels", maxDepth)
		}
		annotate(desired, depthAnnotation, strconv.Itoa(max(depth, 0)+1))
	}
	delete(desired.Object, "status")
	return nil
}

// withResourceRefs sets an XR's references to all resources that it has or will have, and returns it.
func (in instance) withResourceRefs(xr *object, existing []*object, targets []target) *object {
	all := map[key]*object{}
	for _, o := range existing {
		all[control.KeyOf(o)] = o
	}
	for _, t := range targets {
		all[control.KeyOf(t.desired)] = t.desired
	}
	refs := []any{}
	for _, o := range all {
		ref := compose.Object{"apiVersion": o.GetAPIVersion(), "kind": o.GetKind(), "name": o.GetName()}
		if o.GetNamespace() != xr.GetNamespace() {
			ref["namespace"] = o.GetNamespace()
		}
		refs = append(refs, ref)
	}
	slices.SortFunc(refs, func(a, b any) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	control.SetField(xr, refs, setting(in.d, "resourceRefs")...)
	return xr
}

// reclaim finds the XR's resources that the pipeline has not seen, because a reference or an annotation was lost, and
// restores the annotation. If there are any, the pipeline must run again, or its output could overwrite their values.
func (in instance) reclaim(ctx context.Context, existing []*object, targets []target) (overlooked bool, err error) {
	same := func(a, b *object) bool { return a != nil && a.GetUID() == b.GetUID() }
	for _, o := range existing {
		isTarget := slices.ContainsFunc(targets, func(t target) bool { return same(t.live, o) })
		if xcrd.GetCompositionResourceName(o) == "" && !isTarget {
			return false, fmt.Errorf("%s has lost its annotation %s; put that back, or delete it",
				control.KeyOf(o), xcrd.AnnotationKeyCompositionResourceName)
		}
	}
	var errs []error
	for _, t := range targets {
		if t.live == nil {
			continue
		}
		if xcrd.GetCompositionResourceName(t.live) == "" {
			overlooked = true
			named := t.live.DeepCopy()
			xcrd.SetCompositionResourceName(named, xcrd.GetCompositionResourceName(t.desired))
			errs = append(errs, in.client.Patch(ctx, named, client.MergeFrom(t.live)))
		}
		if !slices.ContainsFunc(existing, func(o *object) bool { return same(t.live, o) }) {
			overlooked = true
		}
	}
	return overlooked, errors.Join(errs...)
}

// converge applies every target, even after a failure. Only if none has failed, it deletes what is no longer wanted.
func (in instance) converge(ctx context.Context, existing []*object, targets []target) (created bool, err error) {
	wanted := map[key]bool{}
	var wroteAny bool
	var errs []error
	for _, t := range targets {
		wanted[control.KeyOf(t.desired)] = true
		wrote, applyErr := in.apply(ctx, in.m, t)
		watchErr := in.watchComposed(ctx, t.desired.GroupVersionKind())
		if err := cmp.Or(applyErr, watchErr); err != nil {
			errs = append(errs, fmt.Errorf("resource %s: %w", xcrd.GetCompositionResourceName(t.desired), err))
		}
		created = created || t.live == nil
		wroteAny = wroteAny || wrote
	}
	if wroteAny {
		in.m.writes.Allow()
	}
	if errs != nil {
		return created, errors.Join(errs...)
	}
	for _, o := range existing {
		if wanted[control.KeyOf(o)] {
			continue
		}
		delete(in.m.applied, control.KeyOf(o))
		if err := in.delete(ctx, o); err != nil {
			return created, err
		}
	}
	return created, nil
}
