package plan

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
)

// compareInputs adds what takes the cluster's former documents to tell, and not only its former revision.
func (o *outcome) compareInputs(
	ctx context.Context,
	fleet *render.Fleet,
	c *render.Cluster,
	baseline Baseline,
	current *revision.Revision,
	patched []render.Patched,
) {
	if !c.Prior.Installed() || !c.Spec.Installed() || current == nil {
		return
	}
	former := c.Unchanged
	folder, offline := baseline.(rendered)
	if offline {
		former = func() *render.Cluster { return folder.units[c.Spec.Name] }
	}
	editedInPlace := fleet.Stored.Templates[c.Prior.Template] == nil // Only a folder's version can be.
	if editedInPlace {
		o.declared = slices.DeleteFunc(slices.Clone(o.declared), func(d v1.Declaration) bool { return d.Kind == v1.DeclaredChart })
		old := former()
		if old != nil {
			o.declared = append(o.declared, render.DeclareCharts(old.Charts(), c.Charts())...)
		}
	}
	inputsChange := editedInPlace || c.Prior.Records != c.Spec.Records || slices.ContainsFunc(c.Declared, func(d v1.Declaration) bool {
		return d.Kind != v1.DeclaredSetting
	})
	if inputsChange && (slices.ContainsFunc(patched, mayHide) || c.HasUnmatchedPatch() || c.ReusesPatchedGroup()) {
		o.comparePatches(ctx, c, former(), current, patched)
	}
}

// comparePatches renders the former cluster, which may be nil, to tell what patches hide and which no longer match.
func (o *outcome) comparePatches(ctx context.Context, c, former *render.Cluster, current *revision.Revision, patched []render.Patched) {
	if former == nil {
		return
	}
	formerlyPatched, patched, ok := c.PatchedBeforeAndAfter(ctx, former, current, patched)
	if !ok {
		return
	}
	o.notices = slices.Clone(o.notices)
	o.noticeHiddenChanges(unpatched(current, formerlyPatched), patched)
	lost := c.LostPatches(formerlyPatched)
	for _, patch := range lost {
		notice := patch.Notice()
		if !slices.Contains(o.notices, notice) {
			o.notices = append(o.notices, notice)
		}
	}
	if c.Prior.Template != c.Spec.Template { // A value may turn an object off for a while, and a hotfix must not wait for the profile.
		o.lostByUpgrade = lost
	}
}

// HiddenByPatches names the clusters in which a patch hides a change.
func HiddenByPatches(s *v1.PlanSummary) (clusters []string) {
	for _, notice := range s.Notices {
		if notice.Kind == v1.NoticeHiddenByPatch {
			clusters = append(clusters, notice.Clusters...)
		}
	}
	slices.Sort(clusters)
	return slices.Compact(clusters)
}

// mayHide saves a second render of every cluster whose profile only adds to its objects.
func mayHide(p render.Patched) bool {
	return p.Own || p.Result.JSON == nil || slices.ContainsFunc(fieldsOf(p.Original, p.Result), func(f v1.FieldChange) bool { return !f.Adds() })
}

func fieldsOf(before, after v1.Object) []v1.FieldChange {
	return Fields(before.JSON, after.JSON, before.Hidden(), after.Hidden())
}

// unpatched returns the objects of a revision as they were before any patch.
func unpatched(current *revision.Revision, patched []render.Patched) map[v1.ObjectID]v1.Object {
	objects := map[v1.ObjectID]v1.Object{}
	for _, object := range revision.Objects(current.Sections()) {
		objects[object.ObjectID] = object
	}
	for _, p := range patched {
		objects[p.Original.ObjectID] = p.Original
	}
	return objects
}

// noticeHiddenChanges tells of each field that the plan would change, if a patch did not set it.
func (o *outcome) noticeHiddenChanges(before map[v1.ObjectID]v1.Object, patched []render.Patched) {
	for _, p := range patched {
		old, existed := before[p.Original.ObjectID]
		if !existed || bytes.Equal(old.JSON, p.Original.JSON) {
			continue
		}
		whose := "its profile's patch"
		if p.Own {
			whose = "its patch"
		}
		for _, text := range hiddenChanges(old, p) {
			notice := v1.Notice{Kind: v1.NoticeHiddenByPatch, Message: fmt.Sprintf("%s hides a change to %s: %s", whose, p.Original.ObjectID, text)}
			if !slices.Contains(o.notices, notice) {
				o.notices = append(o.notices, notice)
			}
		}
	}
}

func hiddenChanges(old v1.Object, p render.Patched) (texts []string) {
	if p.Result.JSON == nil {
		return []string{"the patch deletes the object"}
	}
	changes := fieldsOf(old, p.Original)
	for _, undone := range fieldsOf(p.Result, p.Original) { // Both lists are in terms of the new, unpatched object.
		if !slices.ContainsFunc(changes, func(change v1.FieldChange) bool { return fieldsOverlap(undone, change) }) {
			continue
		}
		switch {
		case undone.Hidden:
			texts = append(texts, undone.Label+" keeps the patch's value")
		case undone.Adds():
			texts = append(texts, fmt.Sprintf("%s would get %s, but the patch leaves that out", undone.Label, undone.After))
		case undone.Removes():
			texts = append(texts, fmt.Sprintf("%s would go, but the patch sets %s", undone.Label, undone.Before))
		default:
			texts = append(texts, fmt.Sprintf("%s would be %s, but the patch sets %s", undone.Label, undone.After, undone.Before))
		}
	}
	return texts
}

// fieldsOverlap reports whether two fields that lead to the same object are about the same value, or one about a part of the other.
func fieldsOverlap(f v1.FieldChange, other v1.FieldChange) bool {
	if f.Removes() || other.Removes() { // The path of what is not there tells nothing in a list.
		return f.Label == other.Label && (!strings.HasSuffix(f.Label, "[]") || bytes.Equal(f.Before, other.Before))
	}
	if strings.HasSuffix(f.Label, orderSuffix) != strings.HasSuffix(other.Label, orderSuffix) {
		return false
	}
	return tree.Within(f.Path, other.Path) || tree.Within(other.Path, f.Path)
}
