package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// How the notices of new labels and of a new approval mode begin.
const labelsChange, approvalChanges = "the labels change", "approval changes"

// hookIsSkipped ends the advice about a chart's hook that never runs.
const hookIsSkipped = " is skipped"

// IsSkippedHook reports whether the notice is that advice.
func IsSkippedHook(n v1.Notice) bool {
	return n.Kind == v1.NoticeAdvice && strings.HasSuffix(n.Message, hookIsSkipped)
}

// IsDeclared reports whether a Declaration says the same.
func IsDeclared(n v1.Notice) bool {
	return n.Kind == v1.NoticeDefaultChanged || n.Kind == v1.NoticeTemplateChanged ||
		n.Kind == v1.NoticeSpecChanged && (strings.HasPrefix(n.Message, labelsChange) || strings.HasPrefix(n.Message, approvalChanges))
}

// addNotices compares a settled cluster with what it was.
func (c *Cluster) addNotices() {
	if !c.Prior.Installed() {
		return
	}
	add := func(kind v1.NoticeKind, format string, args ...any) {
		c.Notices = append(c.Notices, v1.Notice{Kind: kind, Message: fmt.Sprintf(format, args...)})
	}
	if c.binding == nil && !maps.Equal(c.Prior.Labels, c.Spec.Labels) {
		add(v1.NoticeSpecChanged, labelsChange+" from {%s} to {%s}", labels.Set(c.Prior.Labels), labels.Set(c.Spec.Labels))
	}
	if c.binding == nil && c.Prior.Approval != c.Spec.Approval {
		add(v1.NoticeSpecChanged, approvalChanges+" to %s", cmp.Or(c.Spec.Approval, "auto"))
	}
	for _, notice := range c.profileNotices() {
		add(v1.NoticeSpecChanged, "%s", notice)
	}
	if c.Prior.Template == c.Spec.Template && c.Version.Document == c.fleet.Stored.Template(c.Spec.Template) {
		return
	}
	way := c.fleet.index.migrationPath(c.Prior.Template, c.Spec.Template)
	for _, key := range slices.Sorted(maps.Keys(c.Prior.Answers)) {
		before := c.Prior.Answers[key]
		now, kept := way.Key(key)
		switch {
		case before.Origin != v1.OriginUser:
		case !kept:
			add(v1.NoticeValueDropped, "the value of %s is dropped by a migration", key)
		case slices.Equal(c.Spec.Answers[now].Texts(), before.Texts()) && !slices.Equal(c.input.Prior[now].Texts(), before.Texts()):
			c.problems.Warn(
				c.input.Where(now),
				now,
				"%s is read as it stands, since %s accepts that; but its migration gives that value another name, as upgrade would",
				now,
				c.Spec.Template,
			)
		}
	}
	from, to := c.Prior.Template, c.Spec.Template
	switch {
	case from.Name != to.Name:
		add(v1.NoticeTemplateChanged, "the template changes from %s to %s", from, to)
	case isDowngrade(from, to):
		add(v1.NoticeDowngrade, "the version goes down, from %s to v%d", from, to.Version)
	}
	for _, key := range slices.Sorted(maps.Keys(c.input.Prior)) {
		before, now := c.input.Prior[key], c.Spec.Answers[key]
		switch {
		case before.Origin == v1.OriginUser && c.Version.Schema.Param(key) == nil:
			add(v1.NoticeValueDropped, "the value of %s is dropped: %s has no such parameter", key, c.Spec.Template)
		case before.Origin != v1.OriginDefault || now.Origin != v1.OriginDefault || slices.Equal(before.Texts(), now.Texts()):
		case before.Secret || now.Secret || now.IsObject():
			add(v1.NoticeDefaultChanged, "the default of %s changed", key)
		default:
			add(v1.NoticeDefaultChanged, "the default of %s changed from %s to %s", key, before.Value.AppendJSON(nil), now.Value.AppendJSON(nil))
		}
	}
}
