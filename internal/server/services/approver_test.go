package services_test

import (
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// withTwoAdmins returns a workspace that requires a separate approver, as two users have it.
func withTwoAdmins(t *testing.T) (ada, bob *server) {
	s, ctx := newServer(t), asAdmin(t)
	s.apply(template(1, "", "", ""), cluster("a", ""))
	must(s.Access.SaveWorkspace(ctx, v1.Workspace{Name: auth.DefaultWorkspace, SeparateApprover: true}))
	s.ok(s.Access.AddMember(ctx, true, v1.RoleBinding{Kind: "group", Subject: "admins", Role: v1.RoleAdmin}))
	user := func(name string) *server {
		other := *s
		other.ctx = must(s.as(must(s.Access.SignIn(ctx, name, []string{"admins"}, "")).Token))
		return &other
	}
	return user("ada@example.org"), user("bob@example.org")
}

func TestAPersonCannotApproveWithATokenThatTheyMade(t *testing.T) {
	ada, bob := withTwoAdmins(t)
	earlier := ada.by("earlier", false, v1.RoleAdmin)
	id := ada.expect(v1.PlanWaiting, cluster("a", "disk: false")).ID
	global := *ada
	global.ctx = must(ada.as(must(ada.Access.CreateToken(ada.ctx, true, v1.AccessToken{Name: "global", Roles: []v1.Role{v1.RoleAdmin}})).Token))
	for _, hers := range []*server{earlier, &global, earlier.by("second-hand", false, v1.RoleApprover), global.by("local", false, v1.RoleApprover)} {
		ada.forbidden(second(hers.approve(id)))
	}
	must(bob.by("his", false, v1.RoleApprover).approve(id))
}

func TestAPersonCannotApproveWhatTheirTokenAskedFor(t *testing.T) {
	ada, bob := withTwoAdmins(t)
	id := ada.by("maker", false, v1.RoleAdmin).by("author", true, v1.RoleAdmin).propose(cluster("a", "disk: false"))
	must(bob.Plans.Start(bob.by("starter", false, v1.RoleAdmin).ctx, id, v1.StartOptions{}))
	ada.forbidden(second(ada.approve(id)))
	ada.forbidden(second(bob.approve(id)))

	// Giving the name to another's token changes nothing of who asked.
	ada.ok(second(ada.Access.RevokeToken(ada.ctx, false, "author", false)))
	bob.by("author", false, v1.RoleViewer)
	ada.forbidden(second(ada.approve(id)))

	must(ada.by("sibling", false, v1.RoleApprover).approve(id))
}
