package plan

import (
	"bytes"
	"slices"

	"github.com/slipway-fleet/slipway/internal/revision"
)

func isHooks(s revision.Section) bool { return s.HooksOf != "" }

func withoutHooks(groups []revision.Section) []revision.Section {
	return slices.DeleteFunc(slices.Clone(groups), isHooks)
}

// diffHooks lists the hooks that differ, and those that will run again as they are.
// The agent neither updates nor prunes a hook, so none of this is destructive or needs a grant.
func diffHooks(current, next []revision.Section) (changes []Change) {
	for _, section := range next {
		if !isHooks(section) {
			continue
		}
		before, again := hooksIn(current, section.Name), !sameRelease(section.HooksOf, current, next)
		for _, hook := range hooksIn(next, section.Name) {
			note, onUpgrade := whenItRuns(section, hook.Object)
			change := Change{Action: revision.Update, ID: hook.ID, Fields: []Field{}, Note: note}
			switch i := slices.IndexFunc(before, hook.same); {
			case i < 0:
				change.Action = revision.Create
			case !bytes.Equal(before[i].JSON, hook.JSON):
				change.Fields = Fields(before[i].JSON, hook.JSON, before[i].Hidden(), hook.Hidden())
			case !again || !onUpgrade:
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
				changes = append(changes, Change{Action: revision.Delete, ID: hook.ID, Fields: []Field{}, Note: "not carried out: the hook no longer runs, and what it has left stays"})
			}
		}
	}
	return changes
}

func (p placed) same(other placed) bool { return p.ID == other.ID }

func hooksIn(groups []revision.Section, name string) []placed {
	if i := slices.IndexFunc(groups, func(s revision.Section) bool { return s.Name == name }); i >= 0 {
		return place(groups[i : i+1])
	}
	return nil
}

// sameRelease reports whether a chart's group and its hooks hold the same in two revisions.
func sameRelease(group string, current, next []revision.Section) bool {
	content := func(groups []revision.Section) (objects [][]byte) {
		for section, object := range revision.Objects(groups) {
			if section.Name == group || section.HooksOf == group {
				objects = append(objects, object.JSON)
			}
		}
		return objects
	}
	return slices.EqualFunc(content(current), content(next), bytes.Equal)
}

func whenItRuns(section revision.Section, hook revision.Object) (note string, onUpgrade bool) {
	when, prefix := "after", "post-"
	if section.Name == section.HooksOf+revision.HooksBefore {
		when, prefix = "before", "pre-"
	}
	onInstall, onUpgrade := hook.RunsOn(prefix+"install"), hook.RunsOn(prefix+"upgrade")
	occasion := "is installed or changed"
	if !onUpgrade {
		occasion = "is installed"
	} else if !onInstall {
		occasion = "is changed"
	}
	return "a hook, which runs " + when + " " + section.HooksOf + " " + occasion, onUpgrade
}
