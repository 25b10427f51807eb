package revision

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The names of the sections that run a chart's hooks are that of its group with one of these endings.
const (
	HooksBefore = ":before"
	HooksAfter  = ":after"
)

// Helm's annotations of a hook: the events on which it runs, and when it is deleted.
const (
	HookEvents   = "helm.sh/hook"
	HookPolicies = "helm.sh/hook-delete-policy"
)

// HookWords splits the text of either annotation, as Helm does.
func HookWords(annotation string) []string {
	return strings.FieldsFunc(strings.ToLower(annotation), func(c rune) bool { return c == ',' || c == ' ' || c == '\n' })
}

func (o Object) hookWords(annotation string) []string {
	return HookWords(gjson.GetBytes(o.JSON, "metadata.annotations."+gjson.Escape(annotation)).Str)
}

// RunsOn reports whether a hook is for an event, such as pre-install.
func (o Object) RunsOn(event string) bool { return slices.Contains(o.hookWords(HookEvents), event) }

// HookPolicy tells when a hook's object is deleted.
type HookPolicy string

// The policies. The first is that of a hook which names none.
const (
	BeforeCreation HookPolicy = "before-hook-creation"
	OnSuccess      HookPolicy = "hook-succeeded"
	OnFailure      HookPolicy = "hook-failed"
)

// HasPolicy reports whether a hook asks to be deleted then.
func (o Object) HasPolicy(policy HookPolicy) bool {
	listed := o.hookWords(HookPolicies)
	return slices.Contains(listed, string(policy)) || len(listed) == 0 && policy == BeforeCreation
}
