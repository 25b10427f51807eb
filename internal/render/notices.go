package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-fleet/slipway/internal/model/form"
)

// Notice is something about a change that its objects do not show.
type Notice struct {
	Kind    NoticeKind `json:"kind" enum:"defaultChanged,downgrade,templateChanged,valueDropped,specChanged,irreversible,advice,hiddenByPatch"`
	Message string     `json:"message"`
}

// NoticeKind tells notices apart for programs.
type NoticeKind string

// The kinds of notice.
const (
	DefaultChanged  NoticeKind = "defaultChanged"
	Downgrade       NoticeKind = "downgrade"
	TemplateChanged NoticeKind = "templateChanged"
	ValueDropped    NoticeKind = "valueDropped"
	SpecChanged     NoticeKind = "specChanged"
	Irreversible    NoticeKind = "irreversible"
	Advice          NoticeKind = "advice"
	HiddenByPatch   NoticeKind = "hiddenByPatch"
)

// How the notices of new labels and of a new approval mode begin.
const labelsChange, approvalChanges = "the labels change", "approval changes"

// hookIsSkipped ends the advice about a chart's hook that never runs.
const hookIsSkipped = " is skipped"

// IsSkippedHook reports whether the notice is that advice.
func (n Notice) IsSkippedHook() bool {
	return n.Kind == Advice && strings.HasSuffix(n.Message, hookIsSkipped)
}

// IsDeclared reports whether a Declaration says the same.
func (n Notice) IsDeclared() bool {
	return n.Kind == DefaultChanged || n.Kind == TemplateChanged ||
		n.Kind == SpecChanged && (strings.HasPrefix(n.Message, labelsChange) || strings.HasPrefix(n.Message, approvalChanges))
}

// notice compares a settled cluster with what it was.
func (c *Cluster) notice() {
	if c.Prior == nil {
		return
	}
	add := func(kind NoticeKind, format string, args ...any) {
		c.Notices = append(c.Notices, Notice{kind, fmt.Sprintf(format, args...)})
	}
	if !maps.Equal(c.Prior.Labels, c.Spec.Labels) {
		add(SpecChanged, labelsChange+" from {%s} to {%s}", labels.Set(c.Prior.Labels), labels.Set(c.Spec.Labels))
	}
	if c.Prior.Approval != c.Spec.Approval {
		add(SpecChanged, approvalChanges+" to %s", cmp.Or(c.Spec.Approval, "auto"))
	}
	for _, notice := range c.profileNotices() {
		add(SpecChanged, "%s", notice)
	}
	if c.Prior.Template == c.Spec.Template && c.Version.Document == c.fleet.Stored.Templates[c.Spec.Template] {
		return
	}
	way := c.fleet.way(c.Prior.Template, c.Spec.Template)
	for _, key := range slices.Sorted(maps.Keys(c.Prior.Answers)) {
		before := c.Prior.Answers[key]
		switch now, kept := way.Key(key); {
		case before.Origin != form.FromUser:
		case !kept:
			add(ValueDropped, "the value of %s is dropped by a migration", key)
		case slices.Equal(c.Spec.Answers[now].Texts(), before.Texts()) && !slices.Equal(c.input.Prior[now].Texts(), before.Texts()):
			c.problems.Warn(c.input.Where(now), now, "%s is read as it stands, since %s accepts that; but its migration gives that value another name, as upgrade would", now, c.Spec.Template)
		}
	}
	switch from, to := c.Prior.Template, c.Spec.Template; {
	case from.Name != to.Name:
		add(TemplateChanged, "the template changes from %s to %s", from, to)
	case goesDown(from, to):
		add(Downgrade, "the version goes down, from %s to v%d", from, to.Version)
	}
	for _, key := range slices.Sorted(maps.Keys(c.input.Prior)) {
		switch before, now := c.input.Prior[key], c.Spec.Answers[key]; {
		case before.Origin == form.FromUser && c.Version.Schema.Param(key) == nil:
			add(ValueDropped, "the value of %s is dropped: %s has no such parameter", key, c.Spec.Template)
		case before.Origin != form.FromDefault || now.Origin != form.FromDefault || slices.Equal(before.Texts(), now.Texts()):
		case before.Secret || now.Secret:
			add(DefaultChanged, "the default of %s changed", key)
		default:
			add(DefaultChanged, "the default of %s changed from %s to %s", key, before.Value.AppendJSON(nil), now.Value.AppendJSON(nil))
		}
	}
}
