package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/revision"
)

const rbacGroup = "rbac.authorization.k8s.io"

// roleIndex finds the roles of a cluster's revisions, when they are first asked for.
type roleIndex struct {
	current, next *revision.Revision
	known         map[*revision.Revision][]role
	// sum is nil until digest is called.
	sum *[sha256.Size]byte
}

type role struct {
	placedObject
	// selectors choose the ClusterRoles whose rules it aggregates.
	selectors []labels.Selector
}

func (x *roleIndex) in(r *revision.Revision) []role {
	if x.known == nil {
		x.known = map[*revision.Revision][]role{}
	}
	roles, known := x.known[r]
	if known {
		return roles
	}
	for _, object := range revision.Objects(r.Groups) {
		if isRole(object.ObjectID) {
			roles = append(roles, role{placedObject{Object: object}, selectorsOf(gjson.ParseBytes(object.JSON))})
		}
	}
	x.known[r] = roles
	return roles
}

func isRole(id v1.ObjectID) bool { return id.Is(rbacGroup, "Role") || id.Is(rbacGroup, "ClusterRole") }

// digest is the same for two indexes only if they give the same answers.
func (x *roleIndex) digest() [sha256.Size]byte {
	if x.sum != nil {
		return *x.sum
	}
	hash := sha256.New()
	for _, r := range []*revision.Revision{x.current, x.next} {
		for _, object := range revision.Objects(r.Groups) {
			if isRole(object.ObjectID) {
				hash.Write(object.JSON)
				fmt.Fprintf(hash, "%q", object.Secrets)
			}
		}
		fmt.Fprintln(hash)
	}
	x.sum = (*[sha256.Size]byte)(hash.Sum(nil))
	return *x.sum
}

const aggregationSelectors = "aggregationRule.clusterRoleSelectors"

func selectorsOf(clusterRole gjson.Result) (selectors []labels.Selector) {
	for _, written := range clusterRole.Get(aggregationSelectors).Array() {
		selectors = append(selectors, selectorOf(written))
	}
	return selectors
}

// selectorOf reads a label selector. One that the API server would refuse selects nothing.
func selectorOf(written gjson.Result) labels.Selector {
	var parsed metav1.LabelSelector
	if json.Unmarshal([]byte(cmp.Or(written.Raw, "{}")), &parsed) != nil {
		return labels.Nothing()
	}
	selector, err := metav1.LabelSelectorAsSelector(&parsed)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

func labelsOf(object gjson.Result) labels.Set {
	set := labels.Set{}
	for key, value := range object.Get("metadata.labels").ForEach {
		set[key.Str] = value.String()
	}
	return set
}

// aggregators names the ClusterRoles that take the rules of one: those of the revision, and those that a label names by convention.
func (x *roleIndex) aggregators(r *revision.Revision, clusterRole gjson.Result) (names []string) {
	set := labelsOf(clusterRole)
	for key, value := range set {
		name, found := strings.CutPrefix(key, rbacGroup+"/aggregate-to-")
		if found && value == "true" {
			names = append(names, name)
		}
	}
	for _, other := range x.in(r) {
		if slices.ContainsFunc(other.selectors, func(s labels.Selector) bool { return s.Matches(set) }) {
			names = append(names, other.Name)
		}
	}
	if names == nil { // The role that takes them may be another tool's.
		for key := range set {
			_, name, found := strings.Cut(key, "aggregate-to-")
			if found && set[key] != "false" {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// rulesOf returns those of a role in the next revision, with all that it aggregates there.
func (x *roleIndex) rulesOf(id v1.ObjectID) (rules []rule) {
	for _, r := range x.in(x.next) {
		if r.ObjectID == id {
			rules = slices.Concat(readRules(r.visible()), x.selected(r.selectors))
		}
	}
	return rules
}

func (x *roleIndex) selected(selectors []labels.Selector) (rules []rule) {
	for _, r := range x.in(x.next) {
		selects := func(s labels.Selector) bool { return s.Matches(labelsOf(gjson.ParseBytes(r.JSON))) }
		if r.Kind == "ClusterRole" && slices.ContainsFunc(selectors, selects) {
			rules = append(rules, readRules(r.visible())...)
		}
	}
	return rules
}

func (c *objectDiff) rbacRisks(roles *roleIndex) []v1.Risk {
	switch {
	case c.touches("/subjects", "/roleRef") && c.after.hasSecretAt("/roleRef"):
		return []v1.Risk{{Kind: v1.SectionRBAC, Text: "a role that comes from a secret, and is hidden", Topic: "hidden", Severe: true}}
	case strings.HasSuffix(c.Kind, "Binding") && c.touches("/subjects", "/roleRef"):
		return c.bindingRisks(roles)
	case c.touches("/rules") && c.after.hasSecretAt("/rules"):
		return []v1.Risk{{Kind: v1.SectionRBAC, Text: "rules that come from a secret, and are hidden", Topic: "hidden", Severe: true}}
	case c.Kind == "Role" && c.touches("/rules"):
		return ruleRisks(gained(readRules(c.before.visible()), readRules(c.after.visible())), "")
	case c.Kind == "ClusterRole" && c.touches("/rules", "/aggregationRule", "/metadata/labels"):
		return c.clusterRoleRisks(roles)
	}
	return nil
}

func ruleRisks(rules []rule, suffix string) (risks []v1.Risk) {
	for _, r := range rules {
		topic := r
		topic.names = nil
		risks = append(risks, v1.Risk{Kind: v1.SectionRBAC, Text: r.String() + suffix, Topic: topic.String(), Severe: r.severe()})
	}
	return risks
}

func (c *objectDiff) clusterRoleRisks(roles *roleIndex) (risks []v1.Risk) {
	before := c.before.visible()
	after := c.after.visible()
	aggregators := roles.aggregators(roles.next, after)
	var former, fresh []string
	if c.before != nil && aggregators != nil {
		former = roles.aggregators(roles.current, before)
	}
	for _, name := range aggregators {
		if !slices.Contains(former, name) {
			fresh = append(fresh, name)
		}
	}
	var gains []rule
	if c.touches("/rules") {
		gains = gained(readRules(before), readRules(after))
	}
	if fresh != nil { // Those gain all of its rules, and not only the new ones.
		gains = gained(nil, readRules(after))
	}
	risks = ruleRisks(gains, "")
	isOwn := func(aggregator string) bool { return strings.HasPrefix(c.Name, aggregator+":") }
	if gains != nil &&
		(fresh != nil || slices.ContainsFunc(aggregators, func(name string) bool { return !isOwn(name) })) { // A part of a role says so by its name.
		text := "aggregated into " + strings.Join(aggregators, ", ")
		if fresh != nil && c.before != nil {
			text = "now " + text
		}
		risks = append(risks, v1.Risk{Kind: v1.SectionRBAC, Text: text, Topic: text})
	}
	for _, written := range after.Get(aggregationSelectors).Array() {
		if slices.ContainsFunc(before.Get(aggregationSelectors).Array(), func(old gjson.Result) bool { return old.Raw == written.Raw }) {
			continue
		}
		selector := selectorOf(written)
		text := "aggregates every ClusterRole"
		if !selector.Empty() {
			text += " with " + selector.String()
		}
		risks = append(risks, v1.Risk{Kind: v1.SectionRBAC, Text: text, Topic: "aggregates", Severe: selector.Empty()})
		risks = append(risks, ruleRisks(gained(nil, roles.selected([]labels.Selector{selector})), " (aggregated)")...)
	}
	return risks
}

// bindingRisks names who gains a role. With another role, all the subjects do.
func (c *objectDiff) bindingRisks(roles *roleIndex) (risks []v1.Risk) {
	before := c.before.visible()
	after := c.after.visible()
	target := v1.ObjectID{APIGroup: rbacGroup, Kind: after.Get("roleRef.kind").Str, Name: after.Get("roleRef.name").Str}
	granted := target.String()
	if target.Kind == "Role" {
		target.Namespace = c.Namespace
	}
	had := c.subjects(before)
	old := before.Get("roleRef.kind").Str + " " + before.Get("roleRef.name").Str
	if c.before != nil && old != granted {
		had, granted = nil, granted+" (in place of "+old+")"
	}
	builtIn := target.Kind == "ClusterRole" &&
		(slices.Contains([]string{"cluster-admin", "admin", "edit"}, target.Name) || strings.HasPrefix(target.Name, "system:"))
	powers := slices.DeleteFunc(roles.rulesOf(target), func(r rule) bool { return !r.severe() })
	which, topic := "", ""
	if builtIn {
		topic = target.Name
	}
	if len(powers) > 0 {
		which, topic = ", which may "+powers[0].String(), powers[0].String()
	}
	if len(powers) > 1 {
		which += ", and more"
	}
	for _, subject := range c.subjects(after) {
		if slices.Contains(had, subject) {
			continue
		}
		risk := v1.Risk{
			Kind:   v1.SectionRBAC,
			Text:   subject + " gets " + granted + which,
			Topic:  topic,
			Severe: len(powers) > 0 || builtIn && !strings.HasPrefix(target.Name, "system:"),
		}
		if slices.Contains(
			[]string{"User system:anonymous", "Group system:unauthenticated", "Group system:authenticated", "Group system:serviceaccounts"},
			subject,
		) {
			risk.Topic, risk.Severe = subject+" "+topic, true
		}
		risks = append(risks, risk)
	}
	return risks
}

func (c *objectDiff) subjects(binding gjson.Result) (names []string) {
	for _, subject := range binding.Get("subjects").Array() {
		id := v1.ObjectID{Kind: subject.Get("kind").Str, Name: cmp.Or(subject.Get("name").Str, subject.Str)}
		if id.Kind == "ServiceAccount" {
			id.Namespace = cmp.Or(subject.Get("namespace").Str, c.Namespace)
		}
		names = append(names, id.String())
	}
	return names
}
