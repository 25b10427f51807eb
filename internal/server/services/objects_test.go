package services_test

import (
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

const (
	objectParameter = "{key: extra, type: object, optional: true}"
	objectRefusal   = "may not set or change a parameter of type object"
	renamesObject   = "migrations: [{from: 1, rename: {extra: helm}}],"
)

func TestOnlyAnAuthorChangesAClustersObject(t *testing.T) {
	s := newServer(t)
	form := "{key: v, type: string, optional: true}, " + objectParameter
	s.apply(template(1, form, "", "{{ toJson .extra }}"), template(2, strings.Replace(form, "extra", "helm", 1), renamesObject, "{{ toJson .helm }}"),
		cluster("a", "extra: {x: 1, y: 0.5}"), cluster("b", ""))
	operator, author := s.by("operator", false, v1.RoleOperator), s.by("author", false, v1.RoleAuthor)

	for _, doc := range []string{cluster("a", "extra: {x: 2, y: 0.5}"), cluster("a", ""), cluster("b", "extra: {}"), cluster("new", "extra: {x: 1}")} {
		request := change("", doc)
		s.refused(second(operator.run(request)), objectRefusal)
		s.forbidden(second(s.Plans.Start(operator.ctx, author.propose(doc), v1.StartOptions{})))
		preview := v1.ClusterPreviewRequest{Cluster: request.Documents[0].Content, Stored: !strings.Contains(doc, "name: new")}
		s.refused(second(s.Planner.PreviewCluster(operator.ctx, preview)), objectRefusal)
	}

	operator.apply(cluster("a", "v: other, extra: {y: 0.50, x: 1}"))
	s.ok(second(operator.run(upgradeTo(2))))
	s.expectReleased("a", `{"x":1,"y":0.5}`)
	author.apply(onVersion(2, cluster("a", "helm: {x: 3}")))
	s.expectReleased("a", `{"x":3}`)
}

// withObject returns a version of the add-on dns that shows its object.
func withObject(version int, key string) string {
	doc := withParameter(configMaps("dns", version, "dns={{ toJson ."+key+" }}"), strings.Replace(objectParameter, "extra", key, 1))
	if key != "extra" {
		doc = strings.Replace(doc, "parameters:", renamesObject+" parameters:", 1)
	}
	return withParameter(doc, "{key: size, optional: true, select: [{text: Small, value: {cpu: 1}}]}")
}

func TestOnlyAnAuthorChangesAnAddonsObject(t *testing.T) {
	const values, override = "values: {extra: {x: 1}}", "overrides: [{selector: {matchLabels: {env: dev}}, values: {extra: {x: 2}}}]"
	f := fleetOf(t, simple, policy(allAtOnce), member("dev", "v: a"), member("prod", "v: a"), withObject(1, "extra"), withObject(2, "helm"))
	f.apply(addon("dns", 1, values, override))
	own := func(value any) v1.Change {
		return setting("dns", "prod", v1.AddonSettings{Values: tree.From(map[string]any{"extra": value}, v1.Position{}), Reason: "A trial"})
	}
	requests := map[string]v1.Change{
		"its values":             change("", addon("dns", 1, "values: {extra: {x: 9}}", override)),
		"an override's":          change("", addon("dns", 1, values, strings.Replace(override, "x: 2", "x: 9", 1))),
		"an override's clusters": change("", addon("dns", 1, values, strings.Replace(override, "dev", "prod", 1))),
		"an override's removal":  change("", addon("dns", 1, values)),
		"one for no cluster yet": change("", addon("dns", 1, values, strings.Replace(override, "[", "[{selector: {matchLabels: {env: lab}}, values: {later: {x: 9}}}, ", 1))),
		"a cluster's own":        own(map[string]int{"x": 9}),
		"a cluster's blank":      own(""),
		"a cluster's file":       change("", withSettings(member("prod", "v: a"), "dns: {values: {extra: {x: 9}}, reason: A trial}")),
		"one that is turned off": change("", withSettings(member("prod", "v: a"), "dns: {enabled: false, values: {extra: {x: 9}}, reason: A trial}")),
	}
	operator := f.by("operator", false, v1.RoleOperator)
	for name, request := range requests {
		if _, err := operator.run(request); err == nil || !strings.Contains(err.Error(), objectRefusal) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	f.refused(second(f.ownerOf("dns", v1.RoleOperator, "default").run(requests["its values"])), objectRefusal)

	operator.apply(addon("dns", 1, "values: {extra: {x: 1}, v: a, size: {cpu: 1}}", override))
	f.ok(second(operator.run(promotion("dns", 2, "env=dev"))))
	f.ok(second(operator.run(promotion("dns", 2, ""))))
	f.ok(second(f.ownerOf("dns", v1.RoleAuthor, "default").run(requests["a cluster's own"])))
	f.settle("dev", "prod")
	f.shows(f.textOf("dev", "dns/dns"), `{"x":2}`)
	f.shows(f.textOf("prod", "dns/dns"), `{"x":9}`)
}

func TestAnObjectMayHaveTheKeysOfAPasswordsReference(t *testing.T) {
	const object = `{"env":[{"valueFrom":{"secretKeyRef":{"key":"k","name":"s"}}}],"keep":true,"nested":{"fromEnv":"HOME"}}`
	f := fleetOf(t, simple, policy(allAtOnce), member("dev", "v: a"), withObject(1, "extra"))
	f.apply(addon("dns", 1, "values: {extra: {before: 1}}"))
	f.apply(addon("dns", 1, "values: {extra: "+object+"}"))
	f.settle("dev")
	f.shows(f.textOf("dev", "dns/dns"), object)
	f.mentions(must(f.Addons.Get(f.ctx, "dns")).Spec.Values, "secretKeyRef")
}

func TestAVersionThatDropsAnObjectHidesNoEditOfIt(t *testing.T) {
	dropping := strings.Replace(versioned("dns", 2), "parameters:", "migrations: [{from: 1, drop: [extra]}], parameters:", 1)
	f := fleetOf(t, simple, policy(allAtOnce), member("dev", "v: a"), withObject(1, "extra"), dropping)
	f.apply(addon("dns", 1, "values: {extra: {x: 1}}"))
	operator := f.by("operator", false, v1.RoleOperator)

	disguised := addon("dns", 1, "values: {extra: {x: 9}}", "overrides: [{selector: {matchLabels: {env: none}}, version: 2}]")
	f.refused(second(operator.run(change("", disguised))), objectRefusal)
	f.ok(second(operator.run(promotion("dns", 2, ""))))
}

func TestATextThatSpellsAnObjectDoesNotSetIt(t *testing.T) {
	s := newServer(t)
	s.apply(template(1, "{key: extra, type: string}", "", "{{ .extra }}"), template(2, objectParameter, "", "{{ toJson .extra }}"))
	operator := s.by("operator", false, v1.RoleOperator)
	operator.apply(cluster("a", `extra: '{"x":1}'`))
	s.refused(second(operator.try(onVersion(2, cluster("a", "extra: {x: 1}")))), objectRefusal)
}
