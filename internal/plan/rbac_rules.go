package plan

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// rule is a PolicyRule. It has either groups and resources, or URLs.
type rule struct{ verbs, groups, resources, names, urls []string }

func readRules(role gjson.Result) (rules []rule) {
	for _, written := range role.Get("rules").Array() {
		verbs := texts(written.Get("verbs"))
		urls := texts(written.Get("nonResourceURLs"))
		if urls != nil {
			rules = append(rules, rule{verbs: verbs, urls: urls})
		}
		resources := texts(written.Get("resources"))
		if resources != nil {
			rules = append(
				rules,
				rule{verbs: verbs, groups: texts(written.Get("apiGroups")), resources: resources, names: texts(written.Get("resourceNames"))},
			)
		}
	}
	return rules
}

func (r rule) String() string {
	text := strings.Join(r.verbs, ",") + " on "
	if r.urls != nil {
		return text + "URL " + strings.Join(r.urls, ",")
	}
	text += strings.Join(r.resources, ",")
	if !slices.Equal(r.groups, []string{""}) {
		groups := slices.Clone(r.groups)
		i := slices.Index(groups, "")
		if i >= 0 {
			groups[i] = "core"
		}
		text += " in " + strings.Join(groups, ",")
	}
	if r.names != nil {
		text += " named " + strings.Join(r.names, ",")
	}
	return text
}

func hasAny(list []string, wanted ...string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return item == "*" || slices.Contains(wanted, item) })
}

// severe reports whether a rule has a wildcard, or is a known way to more rights than it names.
func (r rule) severe() bool {
	writes := hasAny(r.verbs, "create", "update", "patch")
	return hasAny(r.verbs, "escalate", "bind", "impersonate") || hasAny(r.resources) || hasAny(r.groups) || hasAny(r.urls) ||
		hasAny(r.groups, "") && r.names == nil && hasAny(r.resources, "secrets", "pods/exec", "pods/attach", "nodes/proxy", "serviceaccounts/token") ||
		writes && hasAny(r.groups, rbacGroup, admissionGroup)
}

// allows follows the API server's matching. The name is "" for all objects.
func (r rule) allows(verb, group, resource, name string) bool {
	_, subresource, _ := strings.Cut(resource, "/")
	return hasAny(r.verbs, verb) && hasAny(r.groups, group) && hasAny(r.resources, resource, "*/"+subresource) &&
		(r.names == nil || slices.Contains(r.names, name))
}

func (r rule) allowsURL(verb, url string) bool {
	return hasAny(r.verbs, verb) && slices.ContainsFunc(r.urls, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return pattern == url || open && strings.HasPrefix(url, prefix)
	})
}

// gained returns what each of the new rules allows that none of the old ones did. So a rule that is only moved, split or narrowed is no gain.
func gained(old, rules []rule) (gains []rule) {
	const mostChecks = 100_000
	isNew := old == nil
	for _, r := range rules {
		switch {
		case isNew || len(old)*len(r.verbs)*(len(r.urls)+len(r.groups)*len(r.resources)*(1+len(r.names))) > mostChecks:
			if !slices.ContainsFunc(old, func(o rule) bool { return o.String() == r.String() }) {
				gains = append(gains, r)
			}
		case r.urls != nil:
			gains = append(gains, r.urlsBeyond(old)...)
		default:
			gains = append(gains, r.resourcesBeyond(old)...)
		}
		if !isNew { // A role often repeats itself.
			old = append(old, r)
		}
	}
	return gains
}

func (r rule) urlsBeyond(old []rule) (gains []rule) {
	for _, url := range r.urls {
		verbs := slices.DeleteFunc(slices.Clone(r.verbs), func(verb string) bool {
			return slices.ContainsFunc(old, func(o rule) bool { return o.allowsURL(verb, url) })
		})
		if len(verbs) > 0 {
			gains = append(gains, rule{verbs: verbs, urls: []string{url}})
		}
	}
	return gains
}

func (r rule) resourcesBeyond(old []rule) (gains []rule) {
	for _, group := range r.groups {
		for _, resource := range r.resources {
			gain := r.beyond(old, group, resource)
			i := slices.IndexFunc(gains, func(g rule) bool {
				return g.groups[0] == group && slices.Equal(g.verbs, gain.verbs) && slices.Equal(g.names, gain.names)
			})
			if i >= 0 {
				gains[i].resources = append(gains[i].resources, resource)
			} else if gain.verbs != nil {
				gains = append(gains, gain)
			}
		}
	}
	return gains
}

// beyond returns the verbs and names that the rule adds for one resource.
func (r rule) beyond(old []rule, group, resource string) rule {
	gain, names := rule{groups: []string{group}, resources: []string{resource}}, r.names
	if names == nil {
		names = []string{""}
	}
	for _, verb := range r.verbs {
		for _, name := range names {
			if slices.ContainsFunc(old, func(o rule) bool { return o.allows(verb, group, resource, name) }) {
				continue
			}
			if !slices.Contains(gain.verbs, verb) {
				gain.verbs = append(gain.verbs, verb)
			}
			if name != "" && !slices.Contains(gain.names, name) {
				gain.names = append(gain.names, name)
			}
		}
	}
	return gain
}
