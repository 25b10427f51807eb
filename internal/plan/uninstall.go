package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

// A chart's delete hooks may erase all that it has stored. So each is a destructive step, and they are planned only
// if the chart really leaves the cluster: none of it moves, and none of it is kept. The agent checks that again.

const hooksAreFinal = "what a chart's delete hooks do cannot be undone; to delete the chart without them, approve with --no-hooks"

// planUninstalls adds the delete hooks of the charts that leave a unit, or says why they will not run.
// It takes all planned units of the cluster.
func (m *maker) planUninstalls(ctx context.Context, u *plannedUnit, units []*plannedUnit) error {
	if u.current == nil {
		return nil
	}
	leaves := func(group string) bool { return !u.next.HasGroup(group) }
	standby := u.current.Standby
	if standby == nil && slices.ContainsFunc(u.current.Groups, func(s v1.ObjectGroup) bool { return leaves(s.Group()) }) {
		var unknown []string
		standby, unknown = m.stored().RecoverStandby(ctx, u.prior, u.current)
		for _, group := range unknown {
			if leaves(group) {
				u.noteHooksWithheld(group, "its release has not recorded whether it has any, and it no longer renders as it was released")
			}
		}
	}

	for _, section := range standby {
		group := section.HooksOf
		hooks := revision.Filter(section.Objects, revision.IsDeleteHook)
		if len(hooks) == 0 {
			continue
		}
		if next := u.next.StandbyOf(group); next != nil {
			if next.Name != section.Name {
				u.noteHooksWithheld(group, "the group gets another chart, which is an upgrade as in Helm; to run them, give that a new group")
			}
			continue
		}
		uninstall := v1.Uninstall{Group: group, Hooks: hooks, Namespaces: u.current.Namespaces}
		var obstacle string
		uninstall.Objects, obstacle = u.objectsDeletedWith(group)
		if obstacle == "" {
			obstacle = u.obstacleToHooks(section, units)
		}
		if obstacle != "" {
			u.noteHooksWithheld(group, obstacle)
			continue
		}
		if err := m.addUninstall(u, uninstall); err != nil {
			return fmt.Errorf("save the delete hooks of group %s: %w", group, err)
		}
	}
	return nil
}

// objectsDeletedWith returns the objects of a chart that leaves, or else what keeps it from leaving whole.
func (u *plannedUnit) objectsDeletedWith(group string) (ids []v1.ObjectID, obstacle string) {
	staying := u.next.Owned()
	for section, object := range revision.Objects(u.current.Groups) {
		if section.Group() != group || isHooks(section) {
			continue
		}
		id := revision.Canonical(object.ObjectID)
		placed := placedObject{object, section.Mode}
		mark := revision.KeepMark(placed.annotation)
		moves := staying.Has(id) || u.spared.Has(id)
		switch {
		case moves && id.IsNamespace():
		case moves:
			return nil, object.ObjectID.String() + " has another owner from now on"
		case section.Mode != v1.ModeSync:
			return nil, "the group's mode is " + string(section.Mode) + ", so its objects stay"
		case mark == "":
			ids = append(ids, object.ObjectID)
		case !outlivesHooks(placed):
			return nil, object.ObjectID.String() + " is annotated " + mark
		}
	}
	if ids == nil {
		return nil, "none of its objects is deleted"
	}
	return ids, ""
}

// outlivesHooks reports whether a kept object is only configuration that a chart leaves behind. Kyverno keeps its ConfigMap so.
func outlivesHooks(object placedObject) bool {
	return (object.Is("", "ConfigMap") || object.Is("", "Secret")) && object.annotation(revision.PruneAnnotation) != "false"
}

// obstacleToHooks says why the delete hooks of a chart cannot run although its objects are deleted, or returns "".
func (u *plannedUnit) obstacleToHooks(standby v1.ObjectGroup, units []*plannedUnit) string {
	chart, _ := revision.StandbyChart(standby)
	for _, other := range units {
		for _, installed := range other.c.Charts() {
			if installed.Name == chart && !hasChart(other.current, installed) {
				return "the chart moves to group " + installed.Group + " of " + revision.OwnerName(other.Spec.AddonName())
			}
		}
	}
	if u.c.Withheld != "" {
		return "the chart may be meant for add-on " + u.c.Withheld
	}
	if u.c.HasAgentWithoutDeleteHooks() {
		return "the cluster's agent is too old for them; upgrade it first"
	}
	for _, hook := range revision.Filter(standby.Objects, revision.IsDeleteHook) {
		if revision.HasHiddenName(hook) {
			return "the name of a " + hook.Kind + " among them is random or secret, so no approval can name it"
		}
		if u.current.Namespaces != nil && !revision.Within(hook.ObjectID, u.current.Namespaces) {
			return hook.ObjectID.String() + " is outside the namespaces that the version's publisher is limited to"
		}
	}
	return ""
}

// hasChart reports whether a revision, which may be nil, has a chart in its group. One that has not recorded its charts counts as having it.
func hasChart(r *revision.Revision, chart render.ChartVersion) bool {
	if !r.HasGroup(chart.Group) {
		return false
	}
	standby := r.StandbyOf(chart.Group)
	return r.Standby == nil || standby != nil && standby.Name == revision.NewStandby(chart.Group, chart.Name).Name
}

// addUninstall makes a step of each hook. Their grants name the saved uninstall, so what runs is what was planned.
func (m *maker) addUninstall(u *plannedUnit, uninstall v1.Uninstall) error {
	content, err := json.Marshal(uninstall)
	if err != nil {
		return err
	}
	digest, err := m.baseline.Save(content)
	if err != nil {
		return err
	}
	for _, hook := range uninstall.Hooks {
		u.changes = slices.DeleteFunc(u.changes, func(c objectDiff) bool { return c.ObjectID == hook.ObjectID && c.Note == hookIsGone })
		step := newDiff(v1.ActionRun, hook.ObjectID, "a delete hook, which runs "+deleteOccasion(hook, uninstall.Group)+"; it may erase the chart's data")
		step.Destructive = true
		step.irreversible = hooksAreFinal
		step.uninstall = digest
		u.changes = append(u.changes, step)
	}
	return nil
}

// deleteOccasion says when a delete hook runs.
func deleteOccasion(hook v1.Object, group string) string {
	when := "before and after "
	switch {
	case !revision.RunsOn(hook, revision.PostDelete):
		when = "before "
	case !revision.RunsOn(hook, revision.PreDelete):
		when = "after "
	}
	return when + group + " is deleted"
}

// withholdDeleteHooks tells of the charts that leave on the way from one revision to another, and have delete hooks.
func (o *outcome) withholdDeleteHooks(current, next *revision.Revision, why string) {
	for _, section := range current.Standby {
		leaves := current.HasGroup(section.HooksOf) && !next.HasGroup(section.HooksOf)
		if leaves && slices.ContainsFunc(section.Objects, revision.IsDeleteHook) {
			o.noteHooksWithheld(section.HooksOf, why)
		}
	}
}

func (o *outcome) noteHooksWithheld(group, why string) {
	notice := v1.Notice{Kind: v1.NoticeAdvice, Message: "the delete hooks of " + group + " will not run: " + why}
	o.notices = append(slices.Clip(o.notices), notice)
}
