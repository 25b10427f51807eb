package services_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func TestADraftIsTriedOnEveryCluster(t *testing.T) {
	s := newServer(t)
	docs := []string{simple}
	for i := range 10 {
		docs = append(docs, cluster(fmt.Sprint("c", i), "v: 1"))
	}
	s.apply(docs...)
	draft := change(v1.ThenPropose, template(2, "{key: v, type: string}, {key: owner, type: string}", "", ""))
	published := must(s.Planner.Plan(s.ctx, draft)).Breaking[0]
	draft.Upgrade = &v1.Upgrade{}
	moved := must(s.Planner.Plan(s.ctx, draft))
	if len(published.WouldBlock) != 10 || len(moved.Blocked) != 10 || moved.Blocked[9].Errors[0].Field != "owner" || moved.State != "" {
		t.Errorf("got %+v and %+v", published, moved)
	}
	s.refused(second(s.Library.Template(s.ctx, "t", 2)), "no version 2")
}

func TestOnlyThoseWhoSetNothingGetANewDefault(t *testing.T) {
	s := newServer(t)
	s.apply(template(1, "{key: n, type: number, default: 6}", "", "{{ .n }}"), template(2, "{key: n, type: number, default: 8}", "", "{{ .n }}"),
		cluster("a", "n: 12"), cluster("b", ""), cluster("c", "n: 6"))
	p := must(s.run(upgradeTo(2)))
	for name, want := range map[string]string{"a": "12", "b": "8", "c": "6"} {
		s.expectReleased(name, want)
	}
	if got := fmt.Sprint(p.Notices); got != "[{{defaultChanged the default of n changed from 6 to 8} [b]}]" {
		t.Errorf("got %s", got)
	}
}

func TestAClusterMovesToAnyVersionOfAnyTemplate(t *testing.T) {
	s := newServer(t)
	const password = "type: string, format: password}"
	s.apply(
		template(1, "{key: pw, "+password+", {key: size, enum: [Small, Big]}", "", "{{ .pw }} {{ .size }}"),
		template(2, "{key: secret, "+password+", {key: size, enum: [Small, Big, Large]}", "migrations: [{from: 1, rename: {pw: secret}, map: {size: {Big: Large}}}],", ""),
		template(3, "{key: token, "+password+", {key: size, enum: [Small, Big, Large]}, {key: tier, type: string}",
			"migrations: [{from: 2, rename: {secret: token}, set: {tier: basic}}],", "{{ .token }} {{ .size }} {{ .tier }}"),
		strings.Replace(template(1, "{key: size, type: string}", "", "other {{ .size }}"), "name: t}", "name: other}", 1),
		cluster("a", "pw: hunter2, size: Big"))
	move := func(request v1.Change, want, notices string) {
		t.Helper()
		p := must(s.run(request))
		if s.expectReleased("a", want); fmt.Sprint(p.Notices) != notices {
			t.Errorf("got %v", p.Notices)
		}
	}
	move(upgradeTo(3), "hunter2 Large basic", "[]")
	move(upgradeTo(1), "hunter2 Big", "[{{downgrade the version goes down, from t v3 to v1} [a]}]")
	move(v1.Change{Upgrade: &v1.Upgrade{From: "t", To: v1.TemplateRef{Name: "other", Version: 1}}}, "other Big",
		"[{{templateChanged the template changes from t v1 to other v1} [a]} {{valueDropped the value of pw is dropped: other v1 has no such parameter} [a]}]")
	s.refused(second(s.run(upgradeTo(3))), "no such cluster")
	s.refused(second(s.run(upgradeTo(4))), "no version 4")
}

func TestAWithdrawnVersionKeepsItsClustersAndTakesNoOthers(t *testing.T) {
	s := newServer(t)
	first := v1.TemplateRef{Name: "t", Version: 1}
	s.apply(simple, simpleV2, cluster("a", "v: 1"), onVersion(2, cluster("b", "v: 1")))
	reviewed := s.propose(cluster("late", "v: 1"))
	s.ok(s.Library.SetWithdrawn(s.ctx, first, true))
	s.apply(simple, cluster("a", "v: 2"))
	s.refused(second(s.try(cluster("new", "v: 1"))), "t v1 is withdrawn")
	s.refused(second(s.run(upgradeTo(1))), "cluster b: t v1 is withdrawn")
	s.refused(second(s.Plans.Start(s.ctx, reviewed, v1.StartOptions{})), "has been withdrawn")
	s.ok(s.Library.SetWithdrawn(s.ctx, first, false))
	s.apply(cluster("new", "v: 1"))
}

func TestOneClustersErrorIsItsOwn(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"), cluster("b", "v: bad"), cluster("c", "v: 3"))
	request := change(v1.ThenStart, "\n"+template(2, "{key: v, type: string}", "", "{{ int .v }}!"))
	request.Upgrade, request.SkipBlocked = &v1.Upgrade{}, true
	p := must(s.run(request))
	s.refused(p.Errors(), "f.yaml:2: cluster b: in main: ")
	for name, want := range map[string]string{"a": "1!", "b": "bad", "c": "3!"} {
		s.expectReleased(name, want)
	}
}
