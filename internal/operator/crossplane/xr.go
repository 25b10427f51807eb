package crossplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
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
	// self is the object, as of the last write to it.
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
		return requeue(time.Second, nil)
	}
	in := instance{platform: p, d: d, self: self, m: m}
	isClaim := k.Kind != d.Spec.Names.Kind
	deleting := self.GetDeletionTimestamp() != nil
	wait := resyncInterval
	switch {
	case paused(self):
		condition := compose.Condition{
			Type:    "Synced",
			Status:  "False",
			Reason:  "ReconcilePaused",
			Message: "it has the annotation crossplane.io/paused",
		}
		return requeue(0, p.setStatus(ctx, self, m, nil, condition))
	case isClaim && deleting:
		wait = shortDelay
		err = in.unbind(ctx)
	case isClaim:
		err = in.bind(ctx)
	case deleting:
		wait = shortDelay
		err = in.finalize(ctx)
	default:
		defer p.enqueueClaim(self)
		wait, err = in.compose(ctx)
	}
	if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
		if err := in.fail(ctx, err); err != nil {
			return requeue(wait, err)
		}
	}
	return requeue(wait, err)
}

// compose reconciles an XR, and returns when to do that again. It changes nothing until the pipeline has run, and the
// XR is known to be allowed to write all of its output.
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
	next := in.withChoices(revision, pipeline)
	out, err := in.run(ctx, pipeline, next, existing)
	if err != nil {
		return 0, err
	}
	targets, err := in.locate(ctx, out.Resources, existing)
	if err != nil {
		return 0, err
	}
	// The references come first, so that a crash leaves no object that the XR does not know of.
	if err := in.record(ctx, in.withResourceRefs(next, existing, targets)); err != nil {
		return 0, err
	}
	overlooked, err := in.reclaim(ctx, existing, targets)
	if err != nil || overlooked {
		return shortDelay, err
	}
	created, err := in.converge(ctx, existing, targets)
	if err != nil || created { // New resources are observed before the status covers them.
		return shortDelay, err
	}
	return resyncInterval, in.publish(ctx, out, byRevision(revision)+"composed")
}

// hasSynced reports whether some revision has composed the XR's current spec.
func hasSynced(xr *object) bool {
	generation, _, _ := unstructured.NestedInt64(xr.Object, "status", "observedGeneration")
	return generation == xr.GetGeneration()
}

// record writes the operator's own choices into an XR's spec. If the XR was in sync, it advances observedGeneration
// too, since that is no change by its user.
func (in instance) record(ctx context.Context, next *object) error {
	had := hasSynced(in.self)
	in.m.refs, _, _ = unstructured.NestedSlice(next.Object, setting(in.d, "resourceRefs")...)
	if err := in.edit(ctx, in.self, in.m, func(xr *object) { xr.Object = next.Object }); err != nil {
		return err
	}
	if !had || hasSynced(in.self) {
		return nil
	}
	return in.setStatus(ctx, in.self, in.m, compose.Object{"observedGeneration": in.self.GetGeneration()})
}

// withChoices returns the XR with the choices that have been made for it.
func (in instance) withChoices(revision *object, pipeline *compose.Pipeline) *object {
	next := in.self.DeepCopy()
	controllerutil.AddFinalizer(next, finalizer)
	root := cmp.Or(next.GetLabels()[xcrd.LabelKeyNamePrefixForComposed], next.GetName())
	control.SetField(next, root, "metadata", "labels", xcrd.LabelKeyNamePrefixForComposed)
	control.SetField(next, revision.GetLabels()[xpv1.LabelCompositionName], setting(in.d, "compositionRef", "name")...)
	control.SetField(next, revision.GetName(), setting(in.d, "compositionRevisionRef", "name")...)
	namespace := pipeline.SecretNamespace
	if control.StringField(next, "spec", "claimRef", "name") != "" {
		namespace = cmp.Or(namespace, in.Namespace)
	}
	if in.d.Legacy() && namespace != "" && control.StringField(next, "spec", "writeConnectionSecretToRef", "name") == "" {
		control.SetField(next, compose.Object{"namespace": namespace, "name": string(next.GetUID())}, "spec",
			"writeConnectionSecretToRef")
	}
	return next
}

// run runs the pipeline, and adds the connection Secret of a v1 XR to its output.
func (in instance) run(
	ctx context.Context, pipeline *compose.Pipeline, xr *object, existing []*object,
) (*compose.Output, error) {
	// A template that reads back an earlier random value skips that draw, so the seed changes with what it can read.
	seed := []byte(in.seed + control.Digest(xr.GetUID(), xr.Object["spec"]))
	input := compose.Input{Composite: forFunctions(xr), Find: in.find, Seed: seed}
	var published bool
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
	keys := in.d.Spec.ConnectionSecretKeys
	if len(keys) > 0 {
		maps.DeleteFunc(out.Connection, func(name string, _ []byte) bool { return !slices.Contains(keys, name) })
	}
	ref, _, _ := unstructured.NestedStringMap(xr.Object, "spec", "writeConnectionSecretToRef")
	if in.d.Legacy() && ref["name"] != "" && (published || len(out.Connection) > 0) {
		secret := compose.ConnectionSecret(ref["namespace"], ref["name"], out.Connection)
		out.Resources = append(out.Resources, compose.Own(xr.Object, connectionResource, secret))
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

// publish records the pipeline's results as events, and writes the XR's status.
func (in instance) publish(ctx context.Context, out *compose.Output, message string) error {
	var pending []event
	for _, result := range out.Results {
		text := result.Message
		if result.Step != "" {
			text = "step " + result.Step + ": " + text
		}
		pending = append(pending, event{result.Warning, "ComposeResources", text})
	}
	in.recordEvents(in.self, in.m, pending...)
	var forClaim []any
	for _, c := range out.Conditions[1:] {
		if c.ForClaim {
			forClaim = append(forClaim, c.Type)
		}
	}
	synced := compose.Condition{Type: "Synced", Status: "True", Reason: "ReconcileSuccess", Message: message}
	out.Conditions = append(out.Conditions, synced)
	status := out.Status(func(c compose.Condition) compose.Object { return control.MergeCondition(in.self, c) })
	status["observedGeneration"] = in.self.GetGeneration()
	if in.d.Legacy() && forClaim != nil {
		status["claimConditionTypes"] = forClaim
	}
	return in.applyStatus(ctx, status)
}

// finalize deletes the resources of an XR that is being deleted, and removes its finalizer once they are gone.
func (in instance) finalize(ctx context.Context) error {
	existing, err := in.observe(ctx)
	if err != nil {
		return err
	}
	if len(existing) == 0 || controllerutil.ContainsFinalizer(in.self, metav1.FinalizerOrphanDependents) {
		return in.removeFinalizer(ctx, in.self, in.m)
	}
	var errs []error
	for _, o := range existing {
		errs = append(errs, in.delete(ctx, o))
	}
	deleting := compose.Condition{Type: "Ready", Status: "False", Reason: "Deleting"}
	statusErr := in.setStatus(ctx, in.self, in.m, nil, deleting) // Also if a deletion has failed.
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return statusErr
}
