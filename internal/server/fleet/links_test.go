package fleet_test

import (
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

func TestLinksAndTheirSessionsExpire(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	link := func(token string) string {
		code, _, err := must(s.as(token)).NewLink(ctx)
		s.ok(err)
		return code
	}
	lasting := must(s.NewToken(ctx, false, v1.AccessToken{Name: "t", Roles: []v1.Role{v1.RoleViewer}})).Token
	session, late := must(s.RedeemLink(ctx, link(lasting), "")).Token, link(lasting)
	s.now = s.now.Add(11 * time.Hour)
	s.refused(second(s.RedeemLink(ctx, late, "")), "expired")

	renewed := must(s.RedeemLink(ctx, link(session), "")).Token
	s.now = s.now.Add(time.Hour)
	s.refused(second(s.as(session)), "expired")
	s.refused(second(s.as(renewed)), "expired")
}

func TestAUsersLinkKeepsTheirGroups(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	s.ok(s.SetBinding(ctx, false, v1.RoleBinding{Kind: "group", Subject: "ops", Role: v1.RoleOperator}, true))
	code, _, err := must(s.as(must(s.SignIn(ctx, "ada", []string{"ops"}, "")).Token)).NewLink(ctx)
	s.ok(err)
	session := must(s.RedeemLink(ctx, code, "")).Token
	s.ok(must(s.as(session)).May(auth.Change))
	s.ok(second(s.RevokeToken(ctx, true, "ada", false)))
	s.refused(second(s.as(session)), "revoked")
}
