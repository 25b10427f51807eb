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

// mostSuspects bounds the dry runs that narrow one diagnosis down.
const mostSuspects = 64

// Refusal is an apply that the API server has refused as invalid.
type Refusal struct {
	Target        Target
	Desired, Live *unstructured.Unstructured
	Err           error
	// Former is what was applied last, if that is known.
	Former *unstructured.Unstructured
	// MayYield allows leaving fields as others have changed them.
	MayYield bool
}

// Diagnosis tells what stands in the way of an apply. At most one of its fields is set.
type Diagnosis struct {
	// Rivals are fields of the live object that exclude desired ones, as a probe's exec excludes its httpGet. Displace makes room.
	Rivals []fieldpath.Path
	// Irreversible are fields that others have changed, and that cannot be changed back. Without them, Rest can be applied.
	Irreversible []fieldpath.Path
	Rest         *unstructured.Unstructured
	// Immutable tells that the outcome would be valid, but the live object cannot be changed into it.
	Immutable bool
}

// diagnosis is one under way. It tries variants of the apply, each merged here and then sent as a dry run.
type diagnosis struct {
	Refusal
	client *Client
	types  managedfields.TypeConverter
	// live and desired are the objects with their schema, and changed the fields that applying would add or modify.
	live, desired *typed.TypedValue
	changed       *fieldpath.Set
}

// Diagnose finds out why an apply is refused. It changes nothing.
func (r *Rehearsal) Diagnose(ctx context.Context, refusal Refusal) (Diagnosis, error) {
	types, err := r.schema(refusal.Target.GroupVersion())
	if err != nil {
		return Diagnosis{}, fmt.Errorf("read the schema of %s: %w", refusal.Target.GroupVersion(), err)
	}
	d := diagnosis{Refusal: refusal, client: r.client, types: types}
	outcome, err := d.compare()
	if err != nil {
		return Diagnosis{}, err
	}
	inherent, err := d.inherentCauses(ctx, outcome)
	if err != nil {
		return Diagnosis{}, err
	}
	if len(inherent) > 0 {
		rivals, err := narrow(d.rivalSuspects(inherent), func(rivals []fieldpath.Path) error { return d.try(ctx, rivals, nil) })
		if rivals != nil || err != nil {
			return Diagnosis{Rivals: rivals}, err
		}
	}
	drift, err := narrow(d.driftSuspects(), func(drift []fieldpath.Path) error { return d.try(ctx, nil, drift) })
	if drift != nil || err != nil {
		return Diagnosis{Irreversible: drift, Rest: without(d.desired, drift)}, err
	}
	return Diagnosis{Immutable: len(inherent) < len(causes(refusal.Err))}, nil
}

// compare works out what applying would change, and returns the outcome.
func (d *diagnosis) compare() (*unstructured.Unstructured, error) {
	outcome, err := merged(d.types, d.Desired, d.Live)
	if err != nil {
		return nil, err
	}
	var after *typed.TypedValue
	if d.live, err = d.types.ObjectToTyped(&unstructured.Unstructured{Object: declared(d.Live)}, typed.AllowDuplicates); err != nil {
		return nil, UnfitError{err}
	}
	if d.desired, err = d.types.ObjectToTyped(d.Desired); err != nil {
		return nil, UnfitError{err}
	}
	if after, err = d.types.ObjectToTyped(outcome, typed.AllowDuplicates); err != nil {
		return nil, UnfitError{err}
	}
	comparison, err := d.live.Compare(after)
	if err != nil {
		return nil, UnfitError{err}
	}
	d.changed = comparison.Added.Union(comparison.Modified)
	return outcome, nil
}

// inherentCauses returns the causes of the refusal that the outcome would meet as a new object too. The others are about changing it.
func (d *diagnosis) inherentCauses(ctx context.Context, outcome *unstructured.Unstructured) ([]metav1.StatusCause, error) {
	fresh := outcome.DeepCopy()
	fresh.SetUID("")
	_, err := d.client.at(d.Target).Create(ctx, fresh, metav1.CreateOptions{FieldManager: Manager, DryRun: []string{metav1.DryRunAll}})
	if err != nil && !apierrors.IsInvalid(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsForbidden(err) {
		return nil, err
	}
	asNew := causes(err)
	return slices.DeleteFunc(slices.Clone(causes(d.Err)), func(cause metav1.StatusCause) bool { return !slices.Contains(asNew, cause) }), nil
}

// rivalSuspects returns the live fields that are not desired, and stand beside one that applying
// would change. If some of them are where the API server has found fault, it returns only those.
func (d *diagnosis) rivalSuspects(faults []metav1.StatusCause) []fieldpath.Path {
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
			suspect := append(parent.Copy(), fieldpath.PathElement{FieldName: &name})
			all.Insert(suspect)
			if slices.ContainsFunc(faults, func(fault metav1.StatusCause) bool { return liesAt(fault, parent) }) {
				near.Insert(suspect)
			}
		}
	}
	if near.Empty() {
		return paths(all)
	}
	return paths(near)
}

var listIndex = regexp.MustCompile(`\[[^]]*]`)

// liesAt reports whether a fault is in a map or in one of its fields. It does not tell a list's items apart.
func liesAt(fault metav1.StatusCause, path fieldpath.Path) bool {
	place := listIndex.ReplaceAllString(path.String(), "")
	field := "." + listIndex.ReplaceAllString(fault.Field, "")
	return field == place || field[:strings.LastIndex(field, ".")] == place
}

// driftSuspects returns the fields that applying would change, although the release has not changed them.
func (d *diagnosis) driftSuspects() []fieldpath.Path {
	if !d.MayYield {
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
	if byRelease := d.changedByRelease(); byRelease != nil {
		return paths(lost.Difference(byRelease))
	}
	return paths(lost.Intersection(others)) // With nothing to compare, who owns a field tells who has changed it.
}

// changedByRelease returns the desired fields that differ from the former ones, or nil if that is not known.
func (d *diagnosis) changedByRelease() *fieldpath.Set {
	if d.Former == nil || d.Former.GetAPIVersion() != d.Desired.GetAPIVersion() {
		return nil
	}
	former, err := d.types.ObjectToTyped(d.Former)
	if err != nil {
		return nil
	}
	comparison, err := former.Compare(d.desired)
	if err != nil {
		return nil
	}
	return comparison.Added.Union(comparison.Modified)
}

// try sends the outcome of an apply as a dry run, with some live fields removed first and some desired ones left out.
func (d *diagnosis) try(ctx context.Context, removed, leftOut []fieldpath.Path) error {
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

// narrow returns as few suspects as it takes for a trial to pass, or nil if it is invalid even with all.
func narrow(suspects []fieldpath.Path, trial func([]fieldpath.Path) error) ([]fieldpath.Path, error) {
	if len(suspects) == 0 || len(suspects) > mostSuspects {
		return nil, nil
	}
	if err := trial(suspects); apierrors.IsInvalid(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for i := len(suspects) - 1; i >= 0 && len(suspects) > 1; i-- {
		fewer := slices.Delete(slices.Clone(suspects), i, i+1)
		if err := trial(fewer); err == nil {
			suspects = fewer
		} else if !apierrors.IsInvalid(err) {
			return nil, err
		}
	}
	return suspects, nil
}

// Displace makes Slipway the only owner of some fields, so that its next apply removes them in
// the same write that sets their rivals. It changes no value, and fails with a conflict if live is stale.
func (c *Client) Displace(ctx context.Context, t Target, live *unstructured.Unstructured, rivals []fieldpath.Path) (*unstructured.Unstructured, error) {
	displaced := fieldpath.NewSet(rivals...)
	ours := displaced
	var entries []metav1.ManagedFieldsEntry
	for _, entry := range live.GetManagedFields() {
		if isOurs(entry) {
			ours = ours.Union(fieldsOf(entry))
		} else if rest := fieldsOf(entry).RecursiveDifference(displaced); !rest.Empty() {
			entries = append(entries, withFields(entry, rest))
		}
	}
	return c.setOwners(ctx, t, live, append(entries, ourEntry(live, ours)))
}

func fieldSet(object *typed.TypedValue) *fieldpath.Set {
	set, err := object.ToFieldSet()
	if err != nil { // The object has passed its schema already.
		return fieldpath.NewSet()
	}
	return set
}

// childNames returns the keys of the map at a path.
func childNames(set *fieldpath.Set, path fieldpath.Path) (names []string) {
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	for _, element := range slices.AppendSeq(slices.Collect(set.Members.All()), set.Children.All()) {
		if element.FieldName != nil {
			names = append(names, *element.FieldName)
		}
	}
	return names
}

func paths(set *fieldpath.Set) (all []fieldpath.Path) {
	for path := range set.All() {
		all = append(all, path.Copy()) // The iterator reuses its slice.
	}
	return all
}

func without(object *typed.TypedValue, fields []fieldpath.Path) *unstructured.Unstructured {
	content, _ := object.RemoveItems(fieldpath.NewSet(fields...)).AsValue().Unstructured().(map[string]any)
	return (&unstructured.Unstructured{Object: content}).DeepCopy()
}
