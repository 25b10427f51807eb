package fleet_test

import (
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
)

// withTwoAdmins returns a workspace that requires a separate approver, as two users have it.
func withTwoAdmins(t *testing.T) (ada, bob *server) {
	s, ctx := newServer(t), t.Context()
	s.apply(template(1, "", "", ""), cluster("a", ""))
	must(s.SaveWorkspace(ctx, v1.Workspace{Name: auth.DefaultWorkspace, SeparateApprover: true}))
	s.ok(s.SetBinding(ctx, true, v1.Binding{Kind: "group", Subject: "admins", Role: auth.Admin}, true))
	user := func(name string) *server {
		other := *s
		other.Fleet = must(s.as(must(s.SignIn(ctx, name, []string{"admins"}, "")).Token))
		return &other
	}
	return user("ada@example.org"), user("bob@example.org")
}

func TestAPersonCannotApproveWithATokenThatTheyMade(t *testing.T) {
	ada, bob := withTwoAdmins(t)
	earlier := ada.by("earlier", false, auth.Admin)
	id := ada.expect(v1.PlanWaiting, cluster("a", "disk: false")).ID
	global := *ada
	global.Fleet = must(ada.as(must(ada.NewToken(t.Context(), true, v1.AccessToken{Name: "global", Roles: []auth.Role{auth.Admin}})).Token))
	for _, hers := range []*server{earlier, &global, earlier.by("second-hand", false, auth.Approver), global.by("local", false, auth.Approver)} {
		ada.forbidden(second(hers.approve(id)))
	}
	must(bob.by("his", false, auth.Approver).approve(id))
}

func TestAPersonCannotApproveWhatTheirTokenAskedFor(t *testing.T) {
	ada, bob := withTwoAdmins(t)
	ctx := t.Context()
	id := ada.by("maker", false, auth.Admin).by("author", true, auth.Admin).propose(cluster("a", "disk: false"))
	must(bob.by("starter", false, auth.Admin).Start(ctx, id, v1.Start{}))
	ada.forbidden(second(ada.approve(id)))
	ada.forbidden(second(bob.approve(id)))

	// Giving the name to another's token changes nothing of who asked.
	ada.ok(second(ada.RevokeToken(ctx, false, "author", false)))
	bob.by("author", false, auth.Viewer)
	ada.forbidden(second(ada.approve(id)))

	must(ada.by("sibling", false, auth.Approver).approve(id))
}
