package services_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/refusal"
)

// by returns the server as a new token with some roles has it.
func (s *server) by(name string, planOnly bool, roles ...v1.Role) *server {
	other := *s
	other.ctx = must(s.as(must(s.Access.CreateToken(s.ctx, false, v1.AccessToken{Name: name, Roles: roles, PlanOnly: planOnly})).Token))
	return &other
}

func (s *server) forbidden(err error) {
	s.t.Helper()
	if !errors.Is(err, refusal.ErrForbidden) {
		s.t.Fatalf("got %v, want it forbidden", err)
	}
}

func TestWhatAnOperatorCannotDoTakesARoleOfItsOwn(t *testing.T) {
	prod := member("prod", "v: old")
	with := func(field string) v1.Change {
		return change("", strings.Replace(prod, "values:", field+", values:", 1))
	}
	started := func(options v1.StartOptions) v1.Change {
		request := change("", member("prod", "v: new"))
		request.StartOptions = options
		return request
	}
	for name, test := range map[string]struct {
		request v1.Change
		role    v1.Role
	}{
		"a group":         {with("groups: [{name: own, body: ''}]"), v1.RoleAuthor},
		"a patch":         {with("patches: [{target: {kind: W}, patch: '{v: x}'}]"), v1.RoleAuthor},
		"a draft":         {change("", template(3, "", "", "")), v1.RoleAuthor},
		"a record":        {change("", catalog("a")), v1.RoleAuthor},
		"a label":         {change("", strings.Replace(prod, "env: prod", "env: dev", 1)), v1.RolePolicy},
		"approval mode":   {with("approval: manual"), v1.RolePolicy},
		"a policy's edit": {change("", policy("")), v1.RolePolicy},
		"another policy":  {started(v1.StartOptions{Policy: "fast"}), v1.RolePolicy},
		"an emergency":    {started(v1.StartOptions{Emergency: true}), v1.RoleEmergency},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, canaryFirst, "dev", "prod")
			s.apply(strings.Replace(policy(""), "default", "fast", 1))
			operator := s.by("operator", false, v1.RoleOperator)
			s.forbidden(second(s.Planner.Plan(operator.ctx, test.request)))
			id := must(s.Planner.Plan(s.by("entitled", false, v1.RoleOperator, test.role).ctx, test.request)).ID
			s.forbidden(second(s.Plans.Start(operator.ctx, id, v1.StartOptions{}))) // Nor when someone else has planned it.
		})
	}
}

func TestAnOperatorFillsInForms(t *testing.T) {
	s := running(t, canaryFirst, "dev", "prod")
	operator := s.by("operator", false, v1.RoleOperator)
	patched := func(values string) string {
		return strings.Replace(member("dev", values), "values:", "patches: [{target: {kind: W}, patch: '{x: 1}'}], values:", 1)
	}
	s.apply(patched("v: old"))
	id := operator.propose(simple, policy(canaryFirst), patched("v: new"), member("new", "v: 1"))
	s.forbidden(second(s.Plans.Start(operator.ctx, id, v1.StartOptions{Emergency: true})))
	must(s.Plans.Start(operator.ctx, id, v1.StartOptions{}))
	s.broken("dev")
	s.forbidden(second(s.Rollouts.Resume(operator.ctx, id, v1.ResumeOptions{Force: true})))
	undo := must(operator.undo(id))
	s.forbidden(second(operator.undo(undo.ID)))
}

func TestAPlanOnlyTokenPlansWhatItsRolesCouldDo(t *testing.T) {
	s := newServer(t)
	ci := s.by("ci", true, v1.RoleAuthor)
	id := ci.propose(simple, cluster("a", "v: 1"))
	s.forbidden(second(s.Plans.Start(ci.ctx, id, v1.StartOptions{})))
	s.forbidden(second(ci.try(simple)))
	s.forbidden(second(s.Planner.Plan(s.by("forms", true, v1.RoleOperator).ctx, change("", simple))))
	if plans := must(s.Plans.List(s.ctx, v1.PlanSearch{})).Items; len(plans) != 1 || plans[0].State != v1.PlanProposed {
		t.Errorf("got %+v", plans)
	}
}

func TestAWorkspaceCanRequireASecondPerson(t *testing.T) {
	s, ctx := running(t, "waves: [{name: canary, selector: {matchLabels: {env: dev}}}, {name: prod, approval: manual}]", "dev", "prod"), asAdmin(t)
	must(s.Access.SaveWorkspace(ctx, v1.Workspace{Name: auth.DefaultWorkspace, SeparateApprover: true}))
	author, starter, third := s.by("a", false, v1.RoleAdmin), s.by("b", false, v1.RoleAdmin), s.by("c", false, v1.RoleApprover)
	id := author.propose(member("dev", "v: new, disk: false"), member("prod", "v: new"))
	must(s.Plans.Start(starter.ctx, id, v1.StartOptions{}))
	for range []string{"the plan", "its gate"} {
		s.forbidden(second(author.approve(id)))
		s.forbidden(second(starter.approve(id)))
		must(third.approve(id))
		s.healthy("dev")
	}
	s.expectReleased("prod", "new")
}

func TestWorkspacesShareNothing(t *testing.T) {
	s, ctx := newServer(t), asAdmin(t)
	must(s.Access.SaveWorkspace(ctx, v1.Workspace{Name: "shop"}))
	shop := *s
	shop.ctx, shop.online = s.asCaller(auth.System("admin", "shop")), map[string]string{}
	var waiting [2]string
	for i, w := range []*server{s, &shop} {
		must(w.fromGit(catalog(fmt.Sprint("ip", i)), policy(""), template(1, "{key: h, catalog: machines, autoselect: true}", "", fmt.Sprint(i, " {{ .h.ip }}")), cluster("a", "")))
		w.healthy("a")
		waiting[i] = w.expect(v1.PlanWaiting, cluster("a", "disk: false")).ID
	}
	s.refused(second(shop.approve(waiting[0])), "no plan")
	must(shop.approve(waiting[1]))
	shop.healthy("a")
	s.refused(second(s.Rollouts.Get(ctx, waiting[1])), "no rollout")
	shop.expectReleased("a", "1 ip1")
	s.refused(s.Access.DeleteWorkspace(ctx, "shop"), "has 1 cluster")
	s.ok(errors.Join(s.Clusters.Delete(shop.ctx, "a", false), s.Library.DeleteTemplate(shop.ctx, "t", 0), s.Library.Delete(shop.ctx, v1.DocumentRef{Kind: v1.KindCatalog, Name: "machines"}), s.Library.Delete(shop.ctx, v1.DocumentRef{Kind: v1.KindPolicy, Name: "default"})))

	s.expectReleased("a", "0 ip0")
	s.expectRecords("[{m1 ip0 [a]}] []")
	if s.status("a").OpenPlan != waiting[0] || s.status("a").Source != "git" || len(must(s.Library.Templates(ctx, labels.Everything())))+len(must(s.Library.Policies(ctx, labels.Everything()))) != 2 ||
		len(must(s.Audit.Search(ctx, false, v1.AuditSearch{Action: "delete"}, v1.Page{})).Items) != 0 {
		t.Errorf("got %+v", s.status("a"))
	}
	token := must(s.Access.CreateToken(shop.ctx, false, v1.AccessToken{Name: "t", Roles: []v1.Role{v1.RoleAdmin}})).Token
	s.ok(s.Access.DeleteWorkspace(ctx, "shop"))
	s.refused(second(s.as(token)), "revoked")
	s.refused(second(s.Access.SaveWorkspace(ctx, v1.Workspace{Name: "shop"})), "was deleted")
}

func TestTokensExpireAndRolesFollowTheirBindings(t *testing.T) {
	s, ctx := newServer(t), asAdmin(t)
	token := must(s.Access.CreateToken(ctx, false, v1.AccessToken{Name: "t", Roles: []v1.Role{v1.RoleViewer}, ExpiresAt: s.now.Add(time.Hour)})).Token
	session := must(s.Access.SignIn(ctx, "Ada@Example.org", []string{"ops"}, "")).Token
	roles := func() string { return fmt.Sprint(must(s.Access.Identity(must(s.as(session)))).Roles) }
	group := v1.RoleBinding{Kind: "group", Subject: "ops", Role: v1.RoleOperator}
	s.ok(errors.Join(s.Access.AddMember(ctx, false, group), s.Access.AddMember(ctx, true, v1.RoleBinding{Kind: "user", Subject: "ADA@example.org", Role: v1.RoleViewer}),
		s.Access.AddMember(ctx, false, v1.RoleBinding{Kind: "user", Subject: "ops", Role: v1.RoleAdmin})))
	before := roles()
	s.ok(second(s.Access.RemoveMember(ctx, false, group)))
	if got := before + roles(); got != "[operator viewer][viewer]" {
		t.Errorf("got %s", got)
	}
	must(s.as(token))
	s.now = s.now.Add(time.Hour)
	s.refused(second(s.as(token)), "expired")
	s.ok(second(s.Access.RevokeToken(ctx, true, "ada@example.org", false)))
	s.refused(second(s.as(session)), "revoked")
}

func TestTheAuditLogTellsWhoChangedWhatFromWhat(t *testing.T) {
	s, ctx := newServer(t), asAdmin(t)
	s.apply(template(1, "{key: v, type: string}, {key: pw, type: string, format: password}", "", ""), cluster("a", "v: 1, pw: hunter1"))
	waiting := s.by("ada", false, v1.RoleOperator).expect(v1.PlanWaiting, cluster("a", "v: 2, pw: hunter2, disk: false"))
	must(s.by("grace", false, v1.RoleApprover).approve(waiting.ID))
	if secret := must(s.Clusters.Reveal(s.by("alan", false, v1.RoleReveal).ctx, "a", "pw")); string(secret.Value) != `"hunter2"` {
		t.Errorf("got %s", secret.Value)
	}
	s.refused(second(s.try(cluster("a", "v: refused"))), "pw is required")
	var got []string
	for _, e := range must(s.Audit.Search(ctx, false, v1.AuditSearch{Text: "cluster"}, v1.Page{Limit: 2})).Items {
		got = append(got, e.Actor, e.Action)
		for _, c := range e.Changes {
			got = append(got, fmt.Sprintf("%s:%s→%s", c.Field, c.Before, c.After))
		}
	}
	approval := must(s.Audit.Search(ctx, false, v1.AuditSearch{Plan: waiting.ID, Action: "approve"}, v1.Page{})).Items
	if want := `[alan reveal pw:→ ada update values.disk:→false values.pw:→ values.v:"1"→"2"]`; fmt.Sprint(got) != want || approval[0].Actor != "grace" {
		t.Errorf("\n got %v\nwant %s", got, want)
	}
}

func TestUndoingACompletedRolloutTakesTheRightsOfTheSameChange(t *testing.T) {
	s := newServer(t)
	s.apply(simple, member("dev", "v: old"))
	relabelled := s.apply(strings.Replace(member("dev", "v: old"), "env: dev", "env: prod", 1)).ID
	s.healthy("dev")
	setter := s.by("setter", false, v1.RoleOperator, v1.RolePolicy)
	s.forbidden(second(s.by("operator", false, v1.RoleOperator).undo(relabelled)))
	must(s.Planner.Plan(setter.ctx, v1.Change{Undo: relabelled}))
	s.apply(policy(canaryFirst))
	s.forbidden(second(setter.undo(relabelled)))
}

func TestLeavingAFailedCanaryOutOfTheFilesDoesNotGetRoundIt(t *testing.T) {
	s := running(t, canaryFirst, "dev", "prod")
	must(s.try(member("dev", "v: bad"), member("prod", "v: bad")))
	s.broken("dev")
	id := must(s.try(member("prod", "v: bad"))).ID
	s.pass(time.Minute)
	s.stands(id, v1.RolloutStateHalted, "dev", "Failed Pending")
}

func TestAWriteThatExpectsAReleaseLosesNoWaitingChange(t *testing.T) {
	s := newServer(t)
	s.apply(simple, cluster("a", "v: 1"))
	first, other := change("", manual(cluster("a", "v: 2"))), change("", cluster("a", "v: 3"))
	first.Expect, other.Expect = map[string]int64{"a": 1}, map[string]int64{"a": 1}
	id := must(s.run(first)).ID
	s.refused(second(s.run(other)), "plan "+id+" waits")
}

func TestDeletingAClusterInManualModeTakesAnApprover(t *testing.T) {
	s := newServer(t)
	must(s.approve(must(s.try(simple, manual(cluster("a", "v: 1")))).ID))
	s.forbidden(s.Clusters.Delete(s.by("operator", false, v1.RoleOperator).ctx, "a", false))
	s.ok(s.Clusters.Delete(s.by("both", false, v1.RoleOperator, v1.RoleApprover).ctx, "a", false))
}
