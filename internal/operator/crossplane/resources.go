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
	// depthAnnotation counts the XRs above one, so that a Composition which composes its own kind comes to an end.
	depthAnnotation = "slipway.dev/depth"
	deepest         = 10
)

// read asks the API server if the cache lacks an object: it may be new, have lost its label, or be someone else's.
func (p *platform) read(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*object, error) {
	if p.composed.Has(kind) {
		if o, _ := control.Get(ctx, p.composed, kind, namespace, name); o != nil {
			return o, nil
		}
	}
	return control.Get(ctx, p.live, kind, namespace, name)
}

// observe returns the resources that an XR refers to and controls. Its user can write the references, but not the owners.
func (in instance) observe(ctx context.Context) (existing []*object, err error) {
	refs, _, _ := unstructured.NestedSlice(in.self.Object, setting(in.d, "resourceRefs")...)
	if refs == nil { // kubectl replace drops them.
		refs = in.m.refs
	}
	for _, item := range refs {
		content, _ := item.(compose.Object)
		ref := &object{Object: content}
		kind, namespace, name := ref.GroupVersionKind(), cmp.Or(in.self.GetNamespace(), control.Text(ref, "namespace")), control.Text(ref, "name")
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
			existing, err = append(existing, o), in.watchComposed(ctx, o.GroupVersionKind())
		case in.self.GetDeletionTimestamp() == nil && in.leftBehind(o):
			return nil, fmt.Errorf("it refers to %s, which an earlier XR has left; make this one its controller in metadata.ownerReferences, or remove the reference", control.KeyOf(o))
		}
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("read %s %s: %w", kind.Kind, name, err)
		}
	}
	return existing, nil
}

// leftBehind reports whether an object was composed for an XR that is gone, as after a restore. To compose it anew would make two of one thing.
func (in instance) leftBehind(o *object) bool {
	owner := metav1.GetControllerOfNoCopy(o)
	return xcrd.GetCompositionResourceName(o) != "" && (owner == nil || owner.Kind == in.self.GetKind() && owner.Name == in.self.GetName())
}

// find returns what a function requires.
func (in instance) find(ctx context.Context, s compose.Selector) (found []compose.Object, err error) {
	kind := schema.FromAPIVersionAndKind(s.APIVersion, s.Kind)
	if s.MatchName == nil {
		all, err := control.List(ctx, in.live, kind, client.InNamespace(s.Namespace), client.MatchingLabels(s.MatchLabels), client.Limit(revision.MaxObjects+1))
		for i := range all {
			found = append(found, forFunctions(&all[i]))
		}
		if len(all) > revision.MaxObjects {
			err = fmt.Errorf("it passes the limit of %d objects", revision.MaxObjects)
		}
		return found, err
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

// locate names the desired resources, and finds each that exists. It fails if any is not the XR's to write.
func (in instance) locate(ctx context.Context, resources []compose.Object, existing []*object) (targets []target, err error) {
	taken := map[key]string{}
	for _, content := range resources {
		t := target{desired: &object{Object: content}}
		name := xcrd.GetCompositionResourceName(t.desired)
		if err := in.place(t.desired, name); err != nil {
			return nil, fmt.Errorf("resource %s: %w", name, err)
		}
		k, kind := control.KeyOf(t.desired), t.desired.GroupVersionKind()
		if other, twice := taken[k]; twice {
			return nil, fmt.Errorf("the resources %s and %s are both %s %s", other, name, k.Kind, nameOf(t.desired))
		}
		taken[k] = name
		if i := slices.IndexFunc(existing, func(o *object) bool { return control.KeyOf(o) == k && o.GroupVersionKind() == kind }); i >= 0 {
			t.live = existing[i]
		} else if t.live, err = in.read(ctx, kind, k.Namespace, k.Name); err != nil {
			return nil, fmt.Errorf("resource %s: %w", name, err)
		}
		if t.live != nil && !metav1.IsControlledBy(t.live, in.self) {
			return nil, fmt.Errorf("resource %s: %s %s exists and is not owned by this %s, so it is not taken over", name, k.Kind, nameOf(t.live), in.self.GetKind())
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
		return fmt.Errorf("the cluster does not serve %s of %s; install its provider", desired.GetKind(), desired.GetAPIVersion())
	case err != nil:
		return err
	case !namespaced && in.self.GetNamespace() != "":
		return fmt.Errorf("%s is cluster-scoped, and a namespaced XR composes only within its namespace", desired.GetKind())
	case !namespaced:
		desired.SetNamespace("")
	case desired.GetNamespace() == "":
		return errors.New("it needs metadata.namespace, since its XR has none")
	}
	if prefix := desired.GetGenerateName(); desired.GetName() == "" {
		const longestPrefix = 51 // With the suffix it makes a DNS label.
		sum := sha256.Sum256([]byte(string(in.self.GetUID()) + name))
		desired.SetName(fmt.Sprintf("%s%x", prefix[:min(len(prefix), longestPrefix)], sum[:6]))
	}
	if in.definition(desired.GroupVersionKind().GroupKind()) != nil {
		depth, _ := strconv.Atoi(in.self.GetAnnotations()[depthAnnotation])
		if depth >= deepest {
			return fmt.Errorf("XRs nest past the limit of %d levels", deepest)
		}
		annotate(desired, depthAnnotation, strconv.Itoa(max(depth, 0)+1))
	}
	delete(desired.Object, "status")
	return nil
}

// referring gives an XR the references to all that it has and will have, and returns it.
func (in instance) referring(xr *object, existing []*object, targets []target) *object {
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
	control.Put(xr, refs, setting(in.d, "resourceRefs")...)
	return xr
}

// reclaim finds the XR's resources that the pipeline has not seen, as a reference or an annotation was lost.
// Applying its output could overwrite what it would have read back, so it has to run again.
func (in instance) reclaim(ctx context.Context, existing []*object, targets []target) (overlooked bool, err error) {
	same := func(a, b *object) bool { return a != nil && a.GetUID() == b.GetUID() }
	for _, o := range existing {
		if xcrd.GetCompositionResourceName(o) == "" && !slices.ContainsFunc(targets, func(t target) bool { return same(t.live, o) }) {
			return false, fmt.Errorf("%s has lost its annotation %s; put that back, or delete it", control.KeyOf(o), xcrd.AnnotationKeyCompositionResourceName)
		}
	}
	for _, t := range targets {
		if t.live != nil && xcrd.GetCompositionResourceName(t.live) == "" {
			named := t.live.DeepCopy()
			xcrd.SetCompositionResourceName(named, xcrd.GetCompositionResourceName(t.desired))
			overlooked, err = true, errors.Join(err, in.client.Patch(ctx, named, client.MergeFrom(t.live)))
		}
		overlooked = overlooked || t.live != nil && !slices.ContainsFunc(existing, func(o *object) bool { return same(t.live, o) })
	}
	return overlooked, err
}

// converge applies all that it can, and then, if all went well, deletes what is no longer wanted.
func (in instance) converge(ctx context.Context, existing []*object, targets []target) (created bool, err error) {
	wanted, wroteAny := map[key]bool{}, false
	for _, t := range targets {
		wanted[control.KeyOf(t.desired)] = true
		wrote, failure := in.apply(ctx, in.m, t)
		if failure = cmp.Or(failure, in.watchComposed(ctx, t.desired.GroupVersionKind())); failure != nil {
			err = errors.Join(err, fmt.Errorf("resource %s: %w", xcrd.GetCompositionResourceName(t.desired), failure))
		}
		created, wroteAny = created || t.live == nil, wroteAny || wrote
	}
	if wroteAny {
		in.m.writes.Allow()
	}
	for i := 0; i < len(existing) && err == nil; i++ {
		if !wanted[control.KeyOf(existing[i])] {
			delete(in.m.applied, control.KeyOf(existing[i]))
			err = in.delete(ctx, existing[i])
		}
	}
	return created, err
}
