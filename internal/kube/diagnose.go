package kube

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// maxCandidates bounds the dry runs that narrow one diagnosis down.
const maxCandidates = 64

// Refusal is an apply that the API server has refused as invalid.
type Refusal struct {
	Target        Target
	Desired, Live *unstructured.Unstructured
	Err           error
	// Previous is what was applied last, if that is known.
	Previous *unstructured.Unstructured
	// AllowDrift allows leaving fields as others have changed them.
	AllowDrift bool
}

// Diagnosis says why an apply is refused. At most one of Exclusive, Irreversible and Immutable is set.
type Diagnosis struct {
	// Exclusive are live fields that exclude desired ones, as a probe's exec excludes its httpGet.
	// After Ownership.TakeFields, an apply removes them.
	Exclusive []fieldpath.Path
	// Irreversible are fields that others have changed, and that cannot be changed back. Without them, Rest can be applied.
	Irreversible []fieldpath.Path
	Rest         *unstructured.Unstructured
	// Immutable means that the outcome would be valid, but the live object cannot be changed into it.
	Immutable bool
}

// diagnoser works out one Diagnosis. It tries variants of the apply, each merged here and then sent as a dry run.
type diagnoser struct {
	Refusal
	client *Client
	types  managedfields.TypeConverter
	// live and desired are the objects with their schema, and changed the fields that applying would add or modify.
	live, desired *typed.TypedValue
	changed       *fieldpath.Set
}

// Diagnose finds out why an apply is refused. It changes nothing.
func (r *DryRunner) Diagnose(ctx context.Context, refusal Refusal) (Diagnosis, error) {
	types, err := r.schema(refusal.Target.GroupVersion())
	if err != nil {
		return Diagnosis{}, fmt.Errorf("read the schema of %s: %w", refusal.Target.GroupVersion(), err)
	}
	d := diagnoser{Refusal: refusal, client: r.client, types: types}
	outcome, err := d.compare()
	if err != nil {
		return Diagnosis{}, err
	}
	inherent, err := d.inherentCauses(ctx, outcome)
	if err != nil {
		return Diagnosis{}, err
	}
	if len(inherent) > 0 {
		exclusive, err := narrow(d.exclusiveCandidates(inherent), func(exclusive []fieldpath.Path) error {
			return d.try(ctx, exclusive, nil)
		})
		if exclusive != nil || err != nil {
			return Diagnosis{Exclusive: exclusive}, err
		}
	}
	drift, err := narrow(d.driftCandidates(), func(drift []fieldpath.Path) error { return d.try(ctx, nil, drift) })
	if drift != nil || err != nil {
		return Diagnosis{Irreversible: drift, Rest: without(d.desired, drift)}, err
	}
	return Diagnosis{Immutable: len(inherent) < len(causes(refusal.Err))}, nil
}

// compare works out what applying would change, and returns the outcome.
func (d *diagnoser) compare() (*unstructured.Unstructured, error) {
	outcome, err := merged(d.types, d.Desired, d.Live)
	if err != nil {
		return nil, err
	}
	d.live, err = d.types.ObjectToTyped(&unstructured.Unstructured{Object: comparableContent(d.Live)}, typed.AllowDuplicates)
	if err != nil {
		return nil, SchemaError{err}
	}
	d.desired, err = d.types.ObjectToTyped(d.Desired)
	if err != nil {
		return nil, SchemaError{err}
	}
	after, err := d.types.ObjectToTyped(outcome, typed.AllowDuplicates)
	if err != nil {
		return nil, SchemaError{err}
	}
	comparison, err := d.live.Compare(after)
	if err != nil {
		return nil, SchemaError{err}
	}
	d.changed = comparison.Added.Union(comparison.Modified)
	return outcome, nil
}

// inherentCauses returns the causes of the refusal that the outcome would have as a new object too.
// The others are about changing it.
func (d *diagnoser) inherentCauses(ctx context.Context, outcome *unstructured.Unstructured) ([]metav1.StatusCause, error) {
	fresh := outcome.DeepCopy()
	fresh.SetUID("")
	err := d.client.dryRunCreate(ctx, d.Target, fresh)
	if err != nil && !apierrors.IsInvalid(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsForbidden(err) {
		return nil, err
	}
	asNew := causes(err)
	return slices.DeleteFunc(slices.Clone(causes(d.Err)), func(cause metav1.StatusCause) bool {
		return !slices.Contains(asNew, cause)
	}), nil
}

// exclusiveCandidates returns the live fields that are not desired, and stand beside one that applying
// would change. If some of them are where the API server has found an error, it returns only those.
func (d *diagnoser) exclusiveCandidates(inherent []metav1.StatusCause) []fieldpath.Path {
	all, near := fieldpath.NewSet(), fieldpath.NewSet()
	live, desired := fieldSet(d.live), fieldSet(d.desired)
	for changed := range d.changed.All() {
		parent := changed[:len(changed)-1]
		if len(parent) == 0 || *parent[0].FieldName == "metadata" {
			continue
		}
		wanted := childNames(desired, parent)
		for _, name := range childNames(live, parent) {
			if slices.Contains(wanted, name) {
				continue
			}
			candidate := append(parent.Copy(), fieldpath.PathElement{FieldName: &name})
			all.Insert(candidate)
			if slices.ContainsFunc(inherent, func(cause metav1.StatusCause) bool { return isAt(cause, parent) }) {
				near.Insert(candidate)
			}
		}
	}
	if near.Empty() {
		return paths(all)
	}
	return paths(near)
}

var listIndex = regexp.MustCompile(`\[[^]]*]`)

// isAt reports whether a cause is about a map or one of its fields. It does not tell a list's items apart.
func isAt(cause metav1.StatusCause, path fieldpath.Path) bool {
	place := listIndex.ReplaceAllString(path.String(), "")
	field := "." + listIndex.ReplaceAllString(cause.Field, "")
	return field == place || field[:strings.LastIndex(field, ".")] == place
}

// driftCandidates returns the fields that applying would change, although the release has not changed them.
func (d *diagnoser) driftCandidates() []fieldpath.Path {
	if !d.AllowDrift {
		return nil
	}
	ours, others := fieldpath.NewSet(), fieldpath.NewSet()
	for _, entry := range d.Live.GetManagedFields() {
		if isOurs(entry) {
			ours = fieldsOf(entry)
		} else {
			others = others.Union(fieldsOf(entry))
		}
	}
	lost := d.changed.Leaves().Difference(ours)
	byRelease := d.changedByRelease()
	if byRelease != nil {
		return paths(lost.Difference(byRelease))
	}
	return paths(lost.Intersection(others)) // With nothing to compare, who owns a field tells who has changed it.
}

// changedByRelease returns the desired fields that differ from the previous ones, or nil if that is not known.
func (d *diagnoser) changedByRelease() *fieldpath.Set {
	if d.Previous == nil || d.Previous.GetAPIVersion() != d.Desired.GetAPIVersion() {
		return nil
	}
	previous, err := d.types.ObjectToTyped(d.Previous)
	if err != nil {
		return nil
	}
	comparison, err := previous.Compare(d.desired)
	if err != nil {
		return nil
	}
	return comparison.Added.Union(comparison.Modified)
}

// try sends the outcome of an apply as a dry run, with some live fields removed first and some desired ones left out.
func (d *diagnoser) try(ctx context.Context, removed, leftOut []fieldpath.Path) error {
	live := without(d.live, removed)
	live.SetManagedFields(d.Live.GetManagedFields())
	outcome, err := merged(d.types, without(d.desired, leftOut), live)
	if err != nil {
		return err
	}
	outcome.SetResourceVersion(d.Live.GetResourceVersion())
	_, err = d.client.at(d.Target).Update(ctx, outcome, metav1.UpdateOptions{FieldManager: Manager, DryRun: []string{metav1.DryRunAll}})
	return err
}

// narrow returns as few candidates as it takes for a trial to pass, or nil if it is invalid even with all.
func narrow(candidates []fieldpath.Path, trial func([]fieldpath.Path) error) ([]fieldpath.Path, error) {
	if len(candidates) == 0 || len(candidates) > maxCandidates {
		return nil, nil
	}
	err := trial(candidates)
	if apierrors.IsInvalid(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for i := len(candidates) - 1; i >= 0 && len(candidates) > 1; i-- {
		fewer := slices.Delete(slices.Clone(candidates), i, i+1)
		err := trial(fewer)
		if apierrors.IsInvalid(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		candidates = fewer
	}
	return candidates, nil
}
