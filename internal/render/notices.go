package render

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-fleet/slipway/internal/form"
)

// Notice is something about a change that its objects do not show.
type Notice struct {
	Kind    NoticeKind `json:"kind" enum:"defaultChanged,downgrade,templateChanged,valueDropped,irreversible"`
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
	Irreversible    NoticeKind = "irreversible"
)

// notice compares a settled cluster with what it was.
func (c *Cluster) notice() {
	if c.Prior == nil || c.Prior.Template == c.Spec.Template && c.Version.Document == c.fleet.Stored.Templates[c.Spec.Template] {
		return
	}
	add := func(kind NoticeKind, format string, args ...any) {
		c.Notices = append(c.Notices, Notice{kind, fmt.Sprintf(format, args...)})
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
