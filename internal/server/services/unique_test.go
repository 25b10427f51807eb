package services_test

import (
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const (
	plainDomain  = "{key: d, type: string}"
	uniqueDomain = "{key: d, type: string, unique: true}"
)

func onSecondVersion(name, values string) string {
	return strings.Replace(cluster(name, values), "version: 1", "version: 2", 1)
}

func TestUniqueHoldsAcrossVersions(t *testing.T) {
	for name, test := range map[string]struct{ field1, field2, migration, first, second string }{
		"it becomes unique": {plainDomain, uniqueDomain, "", "d: x", "d: x"},
		"it stops being so": {uniqueDomain, plainDomain, "", "d: x", "d: x"},
		"it gains a format": {uniqueDomain, "{key: d, type: string, unique: true, format: hostname}", "", "d: Shop.org", "d: shop.org"},
		"it is renamed":     {plainDomain, "{key: e, type: string, unique: true}", "migrations: [{from: 1, rename: {d: e}}],", "d: x", "e: x"},
		"it is mapped":      {uniqueDomain, uniqueDomain, "migrations: [{from: 1, map: {d: {x: z}}}],", "d: x", "d: z"},
	} {
		version1, version2 := template(1, test.field1, "", ""), template(2, test.field2, test.migration, "")
		older, newer := cluster("older", test.first), onSecondVersion("newer", test.second)
		t.Run(name+", with the older cluster first", func(t *testing.T) {
			s := newServer(t)
			s.apply(version1, older)
			s.apply(version2)
			s.refused(second(s.try(newer)), "but cluster older has")
			s.apply(onSecondVersion("older", test.second))
		})
		t.Run(name+", with the newer cluster first", func(t *testing.T) {
			s := newServer(t)
			s.apply(version1, version2, newer)
			s.refused(second(s.try(older)), "but cluster newer has")
		})
		t.Run(name+", in two plans at once", func(t *testing.T) {
			s := newServer(t)
			s.apply(version1, version2)
			id := s.propose(older)
			s.apply(newer)
			s.refused(second(s.Plans.Start(s.ctx, id, v1.StartOptions{})), "another cluster has taken")
		})
	}
}

func TestClustersMayShareAValueThatNeitherHasAsUnique(t *testing.T) {
	s := newServer(t)
	s.apply(template(1, plainDomain, "", ""), template(2, uniqueDomain, "", ""), cluster("a", "d: x"), cluster("b", "d: x"))
	s.apply(cluster("c", "d: x"))
	s.refused(second(s.try(onSecondVersion("a", "d: x"))), "d must be unique")
}

func TestADuplicateFromBeforeAVersionBlocksNoOtherChange(t *testing.T) {
	s := newServer(t)
	const v = ", {key: v, type: string}"
	other := strings.NewReplacer("name: t}", "name: u}", "name: t,", "name: u,").Replace
	s.apply(template(1, plainDomain+v, "", "{{ .v }}"), cluster("a", "d: x, v: 1"))
	s.apply(other(template(1, uniqueDomain+v, "", "{{ .v }}")), other(cluster("b", "d: x, v: 1")))
	s.apply(template(2, uniqueDomain+v, "", "{{ .v }}"))
	s.apply(cluster("a", "d: x, v: 2"), other(cluster("b", "d: x, v: 2")))
	s.expectReleased("a", "2")
	s.expectReleased("b", "2")
}
