package services_test

import (
	"context"
	"fmt"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// mintAdmin has a caller make a token that can make others.
func (s *server) mintAdmin(by context.Context, global bool, name string) string {
	return must(s.Access.CreateToken(by, global, v1.AccessToken{Name: name, Roles: []v1.Role{v1.RoleAdmin}})).Token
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
	s, ctx := newServer(t), asAdmin(t)
	s.apply(simple, cluster("a", "v: x"))
	ada, other := must(s.as(s.mintAdmin(s.ctx, true, "ada"))), s.mintAdmin(s.ctx, false, "other")
	ci := s.mintAdmin(ada, false, "ci")
	between := must(s.as(s.mintAdmin(ada, true, "between")))
	spare := s.mintAdmin(between, false, "spare")
	agent := must(s.Clusters.CreateAgentToken(between, "a", v1.AgentTokenRequest{})).Token
	s.expectMade(must(s.Access.RevokeToken(ctx, true, "between", false)), "[spare] [{default a}] false")
	s.refused(second(s.Access.RevokeToken(ctx, false, "ada", true)), "no token")

	s.expectMade(must(s.Access.RevokeToken(ctx, true, "ada", false)), "[ci spare] [{default a}] false")
	s.ok(second(s.as(ci)))
	s.refused(second(s.Access.CreateToken(ada, true, v1.AccessToken{Name: "late", Roles: []v1.Role{v1.RoleAdmin}})), "revoked")
	s.refused(second(s.Access.RevokeToken(ctx, true, "ada", false)), "--cascade")

	s.expectMade(must(s.Access.RevokeToken(ctx, true, "ada", true)), "[ci spare] [{default a}] true")
	s.refused(second(s.as(ci)), "revoked")
	s.refused(second(s.as(spare)), "revoked")
	s.ok(second(s.as(other)))
	s.ok(second(s.as(agent)))
}

func TestACascadeSparesTheCaller(t *testing.T) {
	s, ctx := newServer(t), asAdmin(t)
	s.mintAdmin(s.ctx, false, "old")
	s.ok(s.Access.SetAdminToken(ctx, "first"))
	next := must(s.as(s.mintAdmin(s.ctx, true, "next")))
	s.mintAdmin(next, false, "new")
	s.expectMade(must(s.Access.RevokeToken(next, true, "admin", true)), "[old] [] true")
}

func TestRemovingAnAdminNamesTheirTokens(t *testing.T) {
	s, ctx := newServer(t), asAdmin(t)
	role := v1.RoleBinding{Kind: "user", Subject: "Ada@example.org", Role: v1.RoleAdmin}
	s.ok(s.Access.AddMember(ctx, false, role))
	ci := s.mintAdmin(must(s.as(must(s.Access.SignIn(ctx, "ada@example.org", nil, "")).Token)), false, "ci")
	s.expectMade(must(s.Access.RemoveMember(ctx, false, role)), "[ci] [] false")
	s.expectMade(must(s.Access.RevokeToken(ctx, false, role.Subject, true)), "[ci] [] true")
	s.refused(second(s.as(ci)), "revoked")
}

func TestSigningOutEndsTheLinksAndSessionsThatCameFromIt(t *testing.T) {
	s, ctx := newServer(t), asAdmin(t)
	link := func(token string) string {
		code, _, err := s.Access.CreateLink(must(s.as(token)))
		s.ok(err)
		return code
	}
	login, elsewhere := must(s.Access.SignIn(ctx, "ada", nil, "")).Token, must(s.Access.SignIn(ctx, "ada", nil, "")).Token
	browser := must(s.Access.RedeemLink(ctx, link(login), "")).Token
	further, unused := must(s.Access.RedeemLink(ctx, link(browser), "")).Token, link(browser)
	s.ok(s.Access.SignOut(must(s.as(login))))
	s.refused(second(s.as(browser)), "revoked")
	s.refused(second(s.as(further)), "revoked")
	s.refused(second(s.Access.RedeemLink(ctx, unused, "")), "expired")
	s.ok(second(s.as(elsewhere)))
}
