package crossplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/xcrd"
	xpv1 "github.com/crossplane/crossplane/apis/v2/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

// connectionResource is the name under which a v1 XR's own Secret is composed. Functions do not see it.
const connectionResource = "slipway.dev/connection"

// instance is an XR or a claim, for one reconcile.
type instance struct {
	*platform
	d *compose.Definition
	// self is kept as the last write has left it.
	self *object
	m    *memory
}

func paused(o *object) bool { return o.GetAnnotations()["crossplane.io/paused"] == "true" }

func (p *platform) reconcileInstance(ctx context.Context, k key) (reconcile.Result, error) {
	d := p.definition(k.GroupKind)
	if d == nil {
		return reconcile.Result{}, nil
	}
	self, m, err := p.fetch(ctx, k.WithVersion(d.GetCompositeGroupVersionKind().Version), k)
	if self == nil {
		return reconcile.Result{}, err
	}
	if m.writes.Tokens() < 1 { // Something keeps undoing what it writes.
		return again(time.Second, nil)
	}
	in, wait := instance{p, d, self, m}, poll
	switch isClaim, leaving := k.Kind != d.Spec.Names.Kind, self.GetDeletionTimestamp() != nil; {
	case paused(self):
		return again(0, p.setStatus(ctx, self, m, nil, compose.Condition{Type: "Synced", Status: "False", Reason: "ReconcilePaused", Message: "it has the annotation crossplane.io/paused"}))
	case isClaim && leaving:
		wait, err = soon, in.unbind(ctx)
	case isClaim:
		err = in.bind(ctx)
	case leaving:
		wait, err = soon, in.dismantle(ctx)
	default:
		defer p.wakeClaim(self)
		wait, err = in.compose(ctx)
	}
	if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
		err = cmp.Or(in.fail(ctx, err), err)
	}
	return again(wait, err)
}

// compose changes nothing until the pipeline has run, and all that it wants has been found to be the XR's to write.
func (in instance) compose(ctx context.Context) (wait time.Duration, err error) {
	revision, err := in.choose(ctx, in.d, in.self)
	if err != nil {
		return 0, err
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s%w", byRevision(revision), err)
		}
	}()
	pipeline, err := in.pipeline(revision)
	if err != nil {
		return 0, err
	}
	existing, err := in.observe(ctx)
	if err != nil {
		return 0, err
	}
	next := in.settled(revision, pipeline)
	out, err := in.run(ctx, pipeline, next, existing)
	if err != nil {
		return 0, err
	}
	targets, err := in.locate(ctx, out.Resources, existing)
	if err != nil {
		return 0, err
	}
	// The references come first, so that a crash leaves no object that the XR does not know of.
	if err := in.record(ctx, in.referring(next, existing, targets)); err != nil {
		return 0, err
	}
	if overlooked, err := in.reclaim(ctx, existing, targets); overlooked || err != nil {
		return soon, err
	}
	created, err := in.converge(ctx, existing, targets)
	if err != nil || created { // What is new is observed before the status says anything of it.
		return soon, err
	}
	return poll, in.publish(ctx, out, byRevision(revision)+"composed")
}

// hasSynced reports whether an XR's spec, as its user has left it, has been composed by some revision.
func hasSynced(xr *object) bool {
	generation, _, _ := unstructured.NestedInt64(xr.Object, "status", "observedGeneration")
	return generation == xr.GetGeneration()
}

// record writes the operator's own choices into an XR, which are no change by its user.
func (in instance) record(ctx context.Context, next *object) error {
	had := hasSynced(in.self)
	in.m.refs, _, _ = unstructured.NestedSlice(next.Object, setting(in.d, "resourceRefs")...)
	if err := in.edit(ctx, in.self, in.m, func(xr *object) { xr.Object = next.Object }); err != nil || !had || hasSynced(in.self) {
		return err
	}
	return in.setStatus(ctx, in.self, in.m, compose.Object{"observedGeneration": in.self.GetGeneration()})
}

// settled returns the XR with the choices that have been made for it.
func (in instance) settled(revision *object, pipeline *compose.Pipeline) *object {
	next := in.self.DeepCopy()
	controllerutil.AddFinalizer(next, finalizer)
	control.Put(next, cmp.Or(next.GetLabels()[xcrd.LabelKeyNamePrefixForComposed], next.GetName()), "metadata", "labels", xcrd.LabelKeyNamePrefixForComposed)
	control.Put(next, revision.GetLabels()[xpv1.LabelCompositionName], setting(in.d, "compositionRef", "name")...)
	control.Put(next, revision.GetName(), setting(in.d, "compositionRevisionRef", "name")...)
	namespace := pipeline.SecretNamespace
	if control.Text(next, "spec", "claimRef", "name") != "" {
		namespace = cmp.Or(namespace, in.Namespace)
	}
	if in.d.Legacy() && namespace != "" && control.Text(next, "spec", "writeConnectionSecretToRef", "name") == "" {
		control.Put(next, compose.Object{"namespace": namespace, "name": string(next.GetUID())}, "spec", "writeConnectionSecretToRef")
	}
	return next
}

// run adds the connection Secret of a v1 XR to what the pipeline wants.
func (in instance) run(ctx context.Context, pipeline *compose.Pipeline, xr *object, existing []*object) (*compose.Output, error) {
	// A template that reads back what it has drawn skips those rolls, so the seed moves on with what it can read.
	input, published := compose.Input{Composite: forFunctions(xr), Find: in.find, Seed: []byte(in.seed + control.Digest(xr.GetUID(), xr.Object["spec"]))}, false
	for _, o := range existing {
		input.Seed = append(input.Seed, o.GetUID()...)
		if xcrd.GetCompositionResourceName(o) == connectionResource {
			published = true
		} else {
			input.Observed = append(input.Observed, forFunctions(o))
		}
	}
	out, err := pipeline.Run(ctx, input)
	if err != nil {
		return nil, err
	}
	in.m.sawSecrets = out.SawSecrets
	if keys := in.d.Spec.ConnectionSecretKeys; len(keys) > 0 {
		maps.DeleteFunc(out.Connection, func(name string, _ []byte) bool { return !slices.Contains(keys, name) })
	}
	ref, _, _ := unstructured.NestedStringMap(xr.Object, "spec", "writeConnectionSecretToRef")
	if in.d.Legacy() && ref["name"] != "" && (published || len(out.Connection) > 0) {
		out.Resources = append(out.Resources, compose.Own(xr.Object, connectionResource, compose.ConnectionSecret(ref["namespace"], ref["name"], out.Connection)))
	}
	return out, nil
}

// forFunctions leaves out the managed fields, which are half of an object and of no use to them.
func forFunctions(o *object) compose.Object {
	content := maps.Clone(o.Object)
	metadata, _ := content["metadata"].(compose.Object)
	metadata = maps.Clone(metadata)
	delete(metadata, "managedFields")
	content["metadata"] = metadata
	return content
}

func (in instance) publish(ctx context.Context, out *compose.Output, message string) error {
	var remarks []remark
	for _, result := range out.Results {
		remarks = append(remarks, remark{result.Warning, "ComposeResources", strings.TrimPrefix("step "+result.Step+": ", "step : ") + result.Message})
	}
	in.say(in.self, in.m, remarks...)
	var forClaim []any
	for _, c := range out.Conditions[1:] {
		if c.ForClaim {
			forClaim = append(forClaim, c.Type)
		}
	}
	out.Conditions = append(out.Conditions, compose.Condition{Type: "Synced", Status: "True", Reason: "ReconcileSuccess", Message: message})
	status := out.Status(func(c compose.Condition) compose.Object { return control.Shown(in.self, c) })
	if status["observedGeneration"] = in.self.GetGeneration(); in.d.Legacy() && forClaim != nil {
		status["claimConditionTypes"] = forClaim
	}
	return in.applyStatus(ctx, status)
}

// dismantle deletes the resources of an XR that is being deleted, and lets it go once they are gone.
func (in instance) dismantle(ctx context.Context) error {
	existing, err := in.observe(ctx)
	if err != nil {
		return err
	}
	if len(existing) == 0 || controllerutil.ContainsFinalizer(in.self, metav1.FinalizerOrphanDependents) {
		return in.release(ctx, in.self, in.m)
	}
	for _, o := range existing {
		err = errors.Join(err, in.delete(ctx, o))
	}
	return cmp.Or(err, in.setStatus(ctx, in.self, in.m, nil, compose.Condition{Type: "Ready", Status: "False", Reason: "Deleting"}))
}
