package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

const admissionGroup, networkingGroup = "admissionregistration.k8s.io", "networking.k8s.io"

// admissionRisks tells of what the API server calls or evaluates: admission webhooks and policies, conversion webhooks and APIServices.
func (c *objectDiff) admissionRisks() (risks []v1.Risk) {
	add := func(topic, text string) {
		risks = append(risks, v1.Risk{Kind: v1.SectionAdmission, Topic: topic, Text: text})
	}
	if c.before == nil {
		for _, text := range c.describeNewAdmission() {
			add("new", text)
		}
		return risks
	}
	for _, field := range c.Fields {
		switch {
		case isMetadata(field) || c.IsCRD() && !tree.Within(field.Path, "/spec/conversion"):
		case path.Base(field.Path) == "caBundle":
			add("caBundle", field.Label+": changed")
		case path.Dir(field.Path) == "/webhooks" && field.Adds():
			add("new", describeWebhook(gjson.ParseBytes(field.After)))
		case path.Dir(field.Path) == "/webhooks" && field.Removes():
			add("removed", "webhook "+gjson.GetBytes(field.Before, "name").Str+" is removed")
		default:
			add(path.Base(field.Path), describeField(field))
		}
	}
	return risks
}

func (c *objectDiff) describeNewAdmission() (lines []string) {
	if c.IsCRD() && gjson.GetBytes(c.after.JSON, "spec.conversion.strategy").Str != "Webhook" {
		return nil
	}
	object := c.after.visible()
	switch {
	case c.IsCRD():
		return []string{"new conversion webhook, which calls " + describeClient(object.Get("spec.conversion.webhook.clientConfig"))}
	case c.Kind == "APIService":
		return []string{"new, served by " + describeClient(object.Get("spec"))}
	case object.Get("spec").Exists():
		return []string{"new: " + object.Get("spec").Raw}
	}
	for _, webhook := range object.Get("webhooks").Array() {
		lines = append(lines, describeWebhook(webhook))
	}
	return lines
}

func describeWebhook(webhook gjson.Result) string {
	var rules []string
	for _, r := range webhook.Get("rules").Array() {
		rules = append(rules, rule{verbs: texts(r.Get("operations")), groups: texts(r.Get("apiGroups")), resources: texts(r.Get("resources"))}.String())
	}
	text := fmt.Sprintf("new webhook %s (failurePolicy %s) sends %s to %s", webhook.Get("name").Str, cmp.Or(webhook.Get("failurePolicy").Str, "Fail"),
		cmp.Or(strings.Join(rules, " and "), "nothing"), describeClient(webhook.Get("clientConfig")))
	for _, key := range []string{"namespaceSelector", "objectSelector"} {
		selector := selectorOf(webhook.Get(key))
		if !selector.Empty() {
			text += ", with " + key + " " + selector.String()
		}
	}
	return text
}

func describeClient(config gjson.Result) string {
	service := config.Get("service")
	if service.Exists() {
		return "Service " + service.Get("namespace").Str + "/" + service.Get("name").Str
	}
	return cmp.Or(config.Get("url").Str, "the API server")
}

// networkRisks tells all that changes in a NetworkPolicy, or in a network plugin's kind of one.
func (c *objectDiff) networkRisks() (risks []v1.Risk) {
	add := func(topic, text string) {
		risks = append(risks, v1.Risk{Kind: v1.SectionNetwork, Topic: topic, Text: text})
	}
	switch {
	case c.before == nil && c.APIGroup == networkingGroup:
		add("new", "new, "+describeNetworkPolicy(c.after.visible().Get("spec")))
	case c.before == nil:
		object := c.after.visible()
		add("new", "new: "+object.Get("spec").Raw+object.Get("specs").Raw)
	default:
		for _, field := range c.Fields {
			if !isMetadata(field) {
				add(path.Base(field.Path), describeField(field))
			}
		}
		if risks != nil && c.APIGroup == networkingGroup { // A field that goes often allows more, which its diff does not tell.
			add("now", describeNetworkPolicyChange(c.before.visible().Get("spec"), c.after.visible().Get("spec")))
		}
	}
	return risks
}

func isNetworkPolicy(c *v1.ObjectChange) bool { return strings.HasSuffix(c.Kind, "NetworkPolicy") }

// deletionRisks tells what a deleted network policy or admission check has enforced.
func (c *objectDiff) deletionRisks() (risks []v1.Risk) {
	switch {
	case c.Is(networkingGroup, "NetworkPolicy"):
		text := "deleted; it was " + describeNetworkPolicy(c.before.visible().Get("spec"))
		return []v1.Risk{{Kind: v1.SectionNetwork, Topic: "deleted", Text: text}}
	case isNetworkPolicy(&c.ObjectChange):
		return []v1.Risk{{Kind: v1.SectionNetwork, Topic: "deleted", Text: "deleted"}}
	case c.APIGroup != admissionGroup:
		return nil
	}
	for _, name := range texts(c.before.visible().Get("webhooks.#.name")) {
		risks = append(risks, v1.Risk{Kind: v1.SectionAdmission, Topic: "removed", Text: "webhook " + name + " is removed"})
	}
	if risks == nil {
		return []v1.Risk{{Kind: v1.SectionAdmission, Topic: "deleted", Text: "deleted"}}
	}
	return risks
}

// limits tells which directions a NetworkPolicy limits, with the API server's defaults.
func limits(spec gjson.Result) (ingress, egress bool) {
	types := texts(spec.Get("policyTypes"))
	if types == nil {
		return true, len(spec.Get("egress").Array()) > 0
	}
	return slices.Contains(types, "Ingress"), slices.Contains(types, "Egress")
}

func describeNetworkPolicyChange(before, after gjson.Result) string {
	text := "now " + describeNetworkPolicy(after)
	hadIngress, hadEgress := limits(before)
	ingress, egress := limits(after)
	if hadIngress && !ingress {
		text += "; it no longer limits ingress"
	}
	if hadEgress && !egress {
		text += "; it no longer limits egress"
	}
	return text
}

func describeNetworkPolicy(spec gjson.Result) string {
	ingress, egress := limits(spec)
	var parts []string
	if ingress {
		parts = append(parts, describeTraffic("ingress", "from", spec.Get("ingress")))
	}
	if egress {
		parts = append(parts, describeTraffic("egress", "to", spec.Get("egress")))
	}
	return "for " + describeSelected("pods", spec.Get("podSelector")) + ": " + strings.Join(parts, "; ")
}

func describeSelected(what string, written gjson.Result) string {
	selector := selectorOf(written)
	if !selector.Empty() {
		return what + " " + strings.ReplaceAll(selector.String(), "app.kubernetes.io/", "")
	}
	return "all " + what
}

func describeTraffic(direction, peersKey string, rules gjson.Result) string {
	var allowed []string
	for _, r := range rules.Array() {
		var peers, ports []string
		for _, peer := range r.Get(peersKey).Array() {
			peers = append(peers, describePeer(peer))
		}
		for _, port := range r.Get("ports").Array() {
			ports = append(ports, describePort(port))
		}
		text := peersKey + " " + cmp.Or(strings.Join(peers, " or "), "anywhere")
		if ports != nil {
			text += " on " + strings.Join(ports, ",")
		}
		allowed = append(allowed, text)
	}
	if allowed == nil {
		return "no " + direction
	}
	return direction + " " + strings.Join(allowed, ", and ")
}

func describePort(port gjson.Result) string {
	text := cmp.Or(port.Get("port").String(), "any port")
	end := port.Get("endPort")
	if end.Exists() {
		text += "-" + end.String()
	}
	protocol := port.Get("protocol").Str
	if protocol != "" && protocol != "TCP" {
		text += "/" + protocol
	}
	return text
}

func describePeer(peer gjson.Result) string {
	pods := peer.Get("podSelector")
	namespaces := peer.Get("namespaceSelector")
	block := peer.Get("ipBlock")
	switch {
	case block.Get("except").Exists():
		return block.Get("cidr").Str + " except " + strings.Join(texts(block.Get("except")), ",")
	case block.Exists():
		return block.Get("cidr").Str
	case !namespaces.Exists() && selectorOf(pods).Empty():
		return "all pods of its namespace"
	case !namespaces.Exists():
		return describeSelected("pods", pods)
	case !pods.Exists():
		return describeSelected("namespaces", namespaces)
	}
	return describeSelected("pods", pods) + " in " + describeSelected("namespaces", namespaces)
}
