package plan

import (
	"bytes"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// hookEvent is what a change to an installed chart is, in Helm's words.
type hookEvent string

const (
	upgrade  hookEvent = "upgrade"
	rollback hookEvent = "rollback"
)

func isHooks(s v1.ObjectGroup) bool { return s.HooksOf != "" }

func withoutHooks(groups []v1.ObjectGroup) []v1.ObjectGroup {
	return slices.DeleteFunc(slices.Clone(groups), isHooks)
}

// diffHooks lists the hooks that differ, and those that will run again as they are.
// The agent neither updates nor prunes a hook, so none of this is destructive or needs a grant.
func diffHooks(current, next []v1.ObjectGroup, event hookEvent) (changes []objectDiff) {
	for _, section := range next {
		if !isHooks(section) {
			continue
		}
		before := hooksIn(current, section.Name)
		again := !revision.SameChart(section.HooksOf, current, next)
		_, prefix := hookPhase(section)
		for _, hook := range hooksIn(next, section.Name) {
			change := newDiff(v1.ActionUpdate, hook.ObjectID, hookNote(section, hook.Object, event))
			i := slices.IndexFunc(before, hook.same)
			switch {
			case i < 0:
				change.Action, change.after = v1.ActionCreate, &hook
			case !bytes.Equal(before[i].JSON, hook.JSON):
				change.compareFields(before[i].Object, hook.Object)
				change.before, change.after = &before[i], &hook
			case !again || !revision.RunsOn(hook.Object, prefix+string(event)):
				continue
			}
			changes = append(changes, change)
		}
	}
	for _, section := range current {
		if !isHooks(section) {
			continue
		}
		staying := hooksIn(next, section.Name)
		for _, hook := range hooksIn(current, section.Name) {
			if !slices.ContainsFunc(staying, hook.same) {
				changes = append(changes, newDiff(v1.ActionDelete, hook.ObjectID, hookIsGone))
			}
		}
	}
	return changes
}

const hookIsGone = "not carried out: the hook no longer runs, and what it has left stays"

// diffStandby lists the test and delete hooks that are new or differ, so that what they may do is reviewed with their chart.
func diffStandby(current, next *revision.Revision) (changes []objectDiff) {
	for _, section := range next.Standby {
		group := section.HooksOf
		if current.StandbyOf(group) == nil && revision.SameChart(group, current.Groups, next.Groups) {
			continue // The chart moves here, or was released before these hooks were recorded.
		}
		var before []placedObject
		if recorded := current.StandbyOf(group); recorded != nil {
			before = place([]v1.ObjectGroup{*recorded})
		}
		listed := slices.Concat(hooksIn(next.Groups, group+revision.HooksBefore), hooksIn(next.Groups, group+revision.HooksAfter))
		for _, hook := range place([]v1.ObjectGroup{section}) {
			change := newDiff(v1.ActionCreate, hook.ObjectID, standbyNote(hook.Object, group))
			change.after = &hook
			i := slices.IndexFunc(before, hook.same)
			if slices.ContainsFunc(listed, hook.same) || i >= 0 && bytes.Equal(before[i].JSON, hook.JSON) {
				continue
			}
			if i >= 0 {
				change.Action, change.before = v1.ActionUpdate, &before[i]
				change.compareFields(before[i].Object, hook.Object)
			}
			changes = append(changes, change)
		}
	}
	return changes
}

func standbyNote(hook v1.Object, group string) string {
	if revision.IsTest(hook) {
		return hookRuns + "when " + group + " is tested"
	}
	return hookRuns + deleteOccasion(hook, group) + ", if that is approved"
}

func (p placedObject) same(other placedObject) bool { return p.ObjectID == other.ObjectID }

func hooksIn(groups []v1.ObjectGroup, name string) []placedObject {
	i := slices.IndexFunc(groups, func(s v1.ObjectGroup) bool { return s.Name == name })
	if i >= 0 {
		return place(groups[i : i+1])
	}
	return nil
}

// hookPhase returns "before" or "after", and how the names of the events of a section of hooks begin.
func hookPhase(section v1.ObjectGroup) (when, prefix string) {
	if section.Name == section.HooksOf+revision.HooksBefore {
		return "before", "pre-"
	}
	return "after", "post-"
}

const hookRuns = "a hook, which runs "

func isHookNote(note string) bool { return strings.HasPrefix(note, hookRuns) }

// hookNote says when a hook runs.
func hookNote(section v1.ObjectGroup, hook v1.Object, event hookEvent) string {
	when, prefix := hookPhase(section)
	var occasions []string
	for _, occasion := range [][2]string{{"install", "installed"}, {"upgrade", "changed"}, {"rollback", "rolled back"}} {
		if revision.RunsOn(hook, prefix+occasion[0]) {
			occasions = append(occasions, occasion[1])
		}
	}
	note := hookRuns + when + " " + section.HooksOf + " is " + strings.Join(occasions, " or ")
	if event == rollback && !revision.RunsOn(hook, prefix+string(rollback)) {
		note += ", so not for this undo"
	}
	return note
}
