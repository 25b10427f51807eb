package fleet_test

import (
	"fmt"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/fleet"
)

// mintAdmin has a caller make a token that can make others.
func (s *server) mintAdmin(by *fleet.Fleet, global bool, name string) string {
	return must(by.NewToken(s.t.Context(), global, v1.AccessToken{Name: name, Roles: []v1.Role{v1.RoleAdmin}})).Token
}

func (s *server) expectMade(made *v1.DerivedTokens, want string) {
	s.t.Helper()
	var names []string
	for _, token := range made.Tokens {
		names = append(names, token.Name)
	}
	if got := fmt.Sprint(names, made.AgentTokens, made.Revoked); got != want {
		s.t.Fatalf("got %s, want %s", got, want)
	}
}

func TestRevokingNamesTheTokensThatWereMadeAndCanRevokeThem(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	s.apply(simple, cluster("a", "v: x"))
	ada, other := must(s.as(s.mintAdmin(s.Fleet, true, "ada"))), s.mintAdmin(s.Fleet, false, "other")
	ci := s.mintAdmin(ada, false, "ci")
	between := must(s.as(s.mintAdmin(ada, true, "between")))
	spare := s.mintAdmin(between, false, "spare")
	agent := must(between.NewAgentToken(ctx, "a", v1.AgentTokenRequest{})).Token
	s.expectMade(must(s.RevokeToken(ctx, true, "between", false)), "[spare] [{default a}] false")
	s.refused(second(s.RevokeToken(ctx, false, "ada", true)), "no token")

	s.expectMade(must(s.RevokeToken(ctx, true, "ada", false)), "[ci spare] [{default a}] false")
	s.ok(second(s.as(ci)))
	s.refused(second(ada.NewToken(ctx, true, v1.AccessToken{Name: "late", Roles: []v1.Role{v1.RoleAdmin}})), "revoked")
	s.refused(second(s.RevokeToken(ctx, true, "ada", false)), "--cascade")

	s.expectMade(must(s.RevokeToken(ctx, true, "ada", true)), "[ci spare] [{default a}] true")
	s.refused(second(s.as(ci)), "revoked")
	s.refused(second(s.as(spare)), "revoked")
	s.ok(second(s.as(other)))
	s.ok(second(s.as(agent)))
}

func TestACascadeSparesTheCaller(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	s.mintAdmin(s.Fleet, false, "old")
	s.ok(s.SetAdminToken(ctx, "first"))
	next := must(s.as(s.mintAdmin(s.Fleet, true, "next")))
	s.mintAdmin(next, false, "new")
	s.expectMade(must(next.RevokeToken(ctx, true, "admin", true)), "[old] [] true")
}

func TestRemovingAnAdminNamesTheirTokens(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	role := v1.RoleBinding{Kind: "user", Subject: "Ada@example.org", Role: v1.RoleAdmin}
	s.ok(s.SetBinding(ctx, false, role, true))
	ci := s.mintAdmin(must(s.as(must(s.SignIn(ctx, "ada@example.org", nil, "")).Token)), false, "ci")
	s.expectMade(must(s.RemoveBinding(ctx, false, role)), "[ci] [] false")
	s.expectMade(must(s.RevokeToken(ctx, false, role.Subject, true)), "[ci] [] true")
	s.refused(second(s.as(ci)), "revoked")
}

func TestSigningOutEndsTheLinksAndSessionsThatCameFromIt(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	link := func(token string) string {
		code, _, err := must(s.as(token)).NewLink(ctx)
		s.ok(err)
		return code
	}
	login, elsewhere := must(s.SignIn(ctx, "ada", nil, "")).Token, must(s.SignIn(ctx, "ada", nil, "")).Token
	browser := must(s.RedeemLink(ctx, link(login), "")).Token
	further, unused := must(s.RedeemLink(ctx, link(browser), "")).Token, link(browser)
	s.ok(must(s.as(login)).SignOut(ctx))
	s.refused(second(s.as(browser)), "revoked")
	s.refused(second(s.as(further)), "revoked")
	s.refused(second(s.RedeemLink(ctx, unused, "")), "expired")
	s.ok(second(s.as(elsewhere)))
}
