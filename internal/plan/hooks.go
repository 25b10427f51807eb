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
				changes = append(changes, newDiff(v1.ActionDelete, hook.ObjectID, "not carried out: the hook no longer runs, and what it has left stays"))
			}
		}
	}
	return changes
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
