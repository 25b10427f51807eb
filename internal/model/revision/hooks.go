package revision

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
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

func hookWords(o v1.Object, annotation string) []string {
	return HookWords(gjson.GetBytes(o.JSON, "metadata.annotations."+gjson.Escape(annotation)).Str)
}

// RunsOn reports whether a hook is for an event, such as pre-install.
func RunsOn(o v1.Object, event string) bool { return slices.Contains(hookWords(o, HookEvents), event) }

// onlyRollsBack reports whether a hook runs for neither an install nor an upgrade.
func onlyRollsBack(o v1.Object) bool {
	return !slices.ContainsFunc([]string{"pre-install", "post-install", "pre-upgrade", "post-upgrade"}, func(event string) bool {
		return RunsOn(o, event)
	})
}

// chartContent returns what a chart's group installs, with the hooks that run whenever that changes.
func chartContent(group string, sections []v1.ObjectGroup) (content []v1.ObjectGroup) {
	for _, section := range sections {
		if section.HooksOf == group {
			section.Objects = slices.DeleteFunc(slices.Clone(section.Objects), onlyRollsBack)
		}
		if (section.Name == group || section.HooksOf == group) && len(section.Objects) > 0 {
			content = append(content, section)
		}
	}
	return content
}

// SameChart reports whether a chart's group installs the same in two revisions, so that none of its hooks runs.
func SameChart(group string, a, b []v1.ObjectGroup) bool {
	return slices.EqualFunc(chartContent(group, a), chartContent(group, b), func(x, y v1.ObjectGroup) bool {
		return x.Name == y.Name && slices.EqualFunc(x.Objects, y.Objects, func(o, p v1.Object) bool { return bytes.Equal(o.JSON, p.JSON) })
	})
}

// ChartDigest names what SameChart compares. It has no key, so it is not for those who may not read the objects.
func ChartDigest(group string, sections []v1.ObjectGroup) string {
	sum := sha256.New()
	for section, object := range Objects(chartContent(group, sections)) {
		fmt.Fprintf(sum, "%s %s\n", section.Name, object.JSON)
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// HookPolicy tells when a hook's object is deleted.
type HookPolicy string

// The policies. The first is that of a hook which names none.
const (
	BeforeCreation HookPolicy = "before-hook-creation"
	OnSuccess      HookPolicy = "hook-succeeded"
	OnFailure      HookPolicy = "hook-failed"
)

// HasPolicy reports whether a hook asks to be deleted then.
func HasPolicy(o v1.Object, policy HookPolicy) bool {
	listed := hookWords(o, HookPolicies)
	return slices.Contains(listed, string(policy)) || len(listed) == 0 && policy == BeforeCreation
}
