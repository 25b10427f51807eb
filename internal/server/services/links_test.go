package services_test

import (
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

func TestLinksAndTheirSessionsExpire(t *testing.T) {
	s, ctx := newServer(t), asAdmin(t)
	link := func(token string) string {
		code, _, err := s.Access.CreateLink(must(s.as(token)))
		s.ok(err)
		return code
	}
	lasting := must(s.Access.CreateToken(ctx, false, v1.AccessToken{Name: "t", Roles: []v1.Role{v1.RoleViewer}})).Token
	session, late := must(s.Access.RedeemLink(ctx, link(lasting), "")).Token, link(lasting)
	s.now = s.now.Add(11 * time.Hour)
	s.refused(second(s.Access.RedeemLink(ctx, late, "")), "expired")

	renewed := must(s.Access.RedeemLink(ctx, link(session), "")).Token
	s.now = s.now.Add(time.Hour)
	s.refused(second(s.as(session)), "expired")
	s.refused(second(s.as(renewed)), "expired")
}

func TestAUsersLinkKeepsTheirGroups(t *testing.T) {
	s, ctx := newServer(t), asAdmin(t)
	s.ok(s.Access.AddMember(ctx, false, v1.RoleBinding{Kind: "group", Subject: "ops", Role: v1.RoleOperator}))
	code, _, err := s.Access.CreateLink(must(s.as(must(s.Access.SignIn(ctx, "ada", []string{"ops"}, "")).Token)))
	s.ok(err)
	session := must(s.Access.RedeemLink(ctx, code, "")).Token
	s.ok(auth.Require(must(s.as(session)), auth.Change))
	s.ok(second(s.Access.RevokeToken(ctx, true, "ada", false)))
	s.refused(second(s.as(session)), "revoked")
}
