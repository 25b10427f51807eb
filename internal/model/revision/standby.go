package revision

import (
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Helm's events for the hooks that stand by.
const (
	PreDelete  = "pre-delete"
	PostDelete = "post-delete"
	Test       = "test"
	// LegacyTest is what Helm 2 called a test.
	LegacyTest = "test-success"
)

// standbyInfix is between the group and the chart in the name of a section of Standby.
const standbyInfix = ":standby:"

// NewStandby returns the empty section of Standby for a group that installs a chart.
func NewStandby(group, chart string) v1.ObjectGroup {
	return v1.ObjectGroup{Name: group + standbyInfix + chart, HooksOf: group, Mode: v1.ModeOnce, Objects: []v1.Object{}}
}

// StandbyChart returns the name of the chart that a section of Standby is for, and false for any other section.
func StandbyChart(section v1.ObjectGroup) (chart string, isStandby bool) {
	return strings.CutPrefix(section.Name, section.HooksOf+standbyInfix)
}

// StandbyOf returns the section of Standby for a group, or nil if the revision records no chart there.
func (r *Revision) StandbyOf(group string) *v1.ObjectGroup {
	i := slices.IndexFunc(r.Standby, func(s v1.ObjectGroup) bool { return s.HooksOf == group })
	if i < 0 {
		return nil
	}
	return &r.Standby[i]
}

// HasGroup reports whether the revision, which may be nil, has a group.
func (r *Revision) HasGroup(group string) bool {
	return r != nil && slices.ContainsFunc(r.Groups, func(s v1.ObjectGroup) bool { return s.Name == group })
}

// IsDeleteHook reports whether a hook runs when its chart is deleted.
func IsDeleteHook(o v1.Object) bool { return RunsOn(o, PreDelete) || RunsOn(o, PostDelete) }

// IsTest reports whether a hook runs when its chart is tested.
func IsTest(o v1.Object) bool { return RunsOn(o, Test) || RunsOn(o, LegacyTest) }

// HasHiddenName reports whether a hook's name is random, or comes from a secret. Its ID then has a stand-in.
func HasHiddenName(o v1.Object) bool { return slices.Contains(o.Secrets, "/metadata/name") }

// Filter returns the objects that a function chooses.
func Filter(objects []v1.Object, chosen func(v1.Object) bool) []v1.Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o v1.Object) bool { return !chosen(o) })
}
