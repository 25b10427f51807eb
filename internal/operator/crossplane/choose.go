package crossplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	xpv1 "github.com/crossplane/crossplane/apis/v2/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

// setting returns the path to one of Crossplane's own fields in an XR.
func setting(d *compose.Definition, keys ...string) []string {
	if d.Legacy() {
		return append([]string{"spec"}, keys...)
	}
	return append([]string{"spec", "crossplane"}, keys...)
}

// choose returns the CompositionRevision that an XR uses.
func (p *platform) choose(ctx context.Context, d *compose.Definition, xr *object) (*object, error) {
	composition, err := p.chooseComposition(ctx, d, xr)
	if err != nil {
		return nil, err
	}
	revisions, err := p.revisionsOf(ctx, composition)
	if err != nil {
		return nil, err
	}
	pinned := control.StringField(xr, setting(d, "compositionRevisionRef", "name")...)
	if pinned != "" && control.StringField(xr, setting(d, "compositionUpdatePolicy")...) == "Manual" {
		if i := slices.IndexFunc(revisions, func(r object) bool { return r.GetName() == pinned }); i >= 0 {
			return &revisions[i], nil
		}
		return nil, fmt.Errorf("it is pinned to %s, which is no revision of the Composition %s",
			pinned, composition.GetName())
	}
	wanted := cmp.Or(d.Spec.DefaultCompositionRevisionSelector, &metav1.LabelSelector{})
	own, given, _ := unstructured.NestedStringMap(xr.Object,
		setting(d, "compositionRevisionSelector", "matchLabels")...)
	if given {
		wanted = &metav1.LabelSelector{MatchLabels: own}
	}
	selector, err := metav1.LabelSelectorAsSelector(wanted)
	if err != nil {
		return nil, fmt.Errorf("read the selector of revisions: %w", err)
	}
	for i := range revisions {
		if selector.Matches(labels.Set(revisions[i].GetLabels())) {
			return &revisions[i], nil
		}
	}
	return nil, fmt.Errorf("the Composition %s has no revision with the labels {%s}", composition.GetName(), selector)
}

// chooseComposition takes the first of these that is set: the XRD's enforced Composition, the XR's reference, the XR's
// selector, and the XRD's default. Of several matches, it takes the first by name.
func (p *platform) chooseComposition(ctx context.Context, d *compose.Definition, xr *object) (*object, error) {
	enforced := cmp.Or(d.Spec.EnforcedCompositionRef, &xpv1.CompositionReference{})
	name := cmp.Or(enforced.Name, control.StringField(xr, setting(d, "compositionRef", "name")...))
	wanted, selects, _ := unstructured.NestedStringMap(xr.Object, setting(d, "compositionSelector", "matchLabels")...)
	if name != "" {
		wanted = nil
	} else if !selects && d.Spec.DefaultCompositionRef != nil {
		name = d.Spec.DefaultCompositionRef.Name
	}
	all, err := control.List(ctx, p.own, crossplaneKind(compositionKind), client.MatchingLabels(wanted))
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(c object) bool {
		return compositeOf(&c) != xr.GroupVersionKind() || name != "" && c.GetName() != name
	})
	kind := xr.GetKind() + " of " + xr.GetAPIVersion()
	switch {
	case len(all) > 0:
		return new(slices.MinFunc(all, func(a, b object) int { return cmp.Compare(a.GetName(), b.GetName()) })), nil
	case name != "":
		return nil, fmt.Errorf("there is no Composition %s for %s", name, kind)
	case len(wanted) > 0:
		return nil, fmt.Errorf("no Composition for %s has the labels {%s}", kind, labels.Set(wanted))
	default:
		return nil, fmt.Errorf("there is no Composition for %s", kind)
	}
}

// compiled is a revision's pipeline, or why it has none.
type compiled struct {
	version  string
	pipeline *compose.Pipeline
	err      error
}

// pipeline compiles a revision, once for each of its resource versions.
func (p *platform) pipeline(revision *object) (*compose.Pipeline, error) {
	kept, _ := p.pipelines.Load(revision.GetName())
	c, _ := kept.(compiled)
	if c.version != revision.GetResourceVersion() {
		pipeline, problems := compose.Compile(tree.From(revision.Object, v1.Position{}), p.Functions)
		c = compiled{version: revision.GetResourceVersion(), pipeline: pipeline}
		if pipeline == nil {
			c.err = errors.New(strings.ReplaceAll(problems.Error(), "\n", "; "))
		}
		p.pipelines.Store(revision.GetName(), c)
	}
	return c.pipeline, c.err
}

// revisionsOf returns the revisions of a Composition, the newest first.
func (p *platform) revisionsOf(ctx context.Context, composition *object) ([]object, error) {
	all, err := control.List(ctx, p.own, crossplaneKind(revisionKind),
		client.MatchingLabels{xpv1.LabelCompositionName: composition.GetName()})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b object) int {
		return cmp.Or(cmp.Compare(numberOf(&b), numberOf(&a)), cmp.Compare(a.GetName(), b.GetName()))
	})
	return all, nil
}

func numberOf(revision *object) int64 {
	number, _, _ := unstructured.NestedInt64(revision.Object, "spec", "revision")
	return number
}
